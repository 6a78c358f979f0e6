//! The repair loop. An agent edits; everything else is done here, and the same way whoever drives it.
//!
//! `begin` opens a run, `task` says what to work on, `cycle` judges a change by what `measure` and `rules`
//! find, and `finish` ends the run. `drive` goes round with an agent that it starts, and `steer` takes one
//! step for each call of an agent that is running already.

mod account;
mod begin;
mod cycle;
mod drive;
mod finish;
mod measure;
mod reading;
mod rules;
mod steer;
mod task;

use anyhow::Result;

use super::{Keep, patches};
use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::model::repair::{Journal, RunReport, RunState};
use crate::project::tree::{Changes, Snapshot, Tree};
use crate::runner::Job;
use crate::store::config::Config;
pub use crate::store::journal::Client;
use crate::store::journal::{self, RunFolder, Trees};
use crate::store::ledger::Patch;
use crate::trust::Audit;
pub use begin::{RepairRequest, Start};
use measure::Measured;
pub use steer::Signal;

/// A run that is open, with the trees that it is about.
struct Repair<'k, 'a> {
    keep: &'k Keep<'a>,
    ground: Ground,
    journal: Journal,
    folder: RunFolder,
    trees: Trees,
    origin: Measured,
    /// The origin with the change so far.
    now: Measured,
    /// The results of `now` are from this process, and not from the record.
    was_just_run: bool,
}

/// What every tree of a run is measured with. It is read from the user's `.keep/`, never from an agent's copy.
struct Ground {
    audit: Audit,
    config: Config,
    jobs: Vec<Job>,
}

impl Ground {
    fn digest(&self) -> Digest {
        let heads: Vec<_> = self.audit.kept.values().map(|kept| &kept.head.hash).collect();
        Digest::of_json(&(heads, &self.config))
    }
}

impl Keep<'_> {
    /// What turns its commit into `working`.
    fn uncommitted_changes(&self, working: &Snapshot, config: &Config) -> Result<Changes> {
        working.changes_from(
            &self.snapshot(&Tree::Patched(working.head.clone(), Changes::new()), config)?,
        )
    }

    /// The working tree as it was at the start of a run, with `change` on top.
    fn tree_of_run(
        &self,
        (journal, folder, trees): (&Journal, &RunFolder, &Trees),
        change: &Changes,
        config: &Config,
    ) -> Result<Snapshot> {
        let mut all = restore(&trees.origin, folder)?;
        all.extend(change.clone());
        self.snapshot(&Tree::Patched(journal.head.clone(), all), config)
    }
}

fn restore(patch: &Patch, folder: &RunFolder) -> Result<Changes> {
    patches::restore(patch.clone(), &folder.blobs()).ok_or_else(|| {
        problem(format!("files are missing from {}", folder.path().display()), "start a new run")
    })
}

impl Repair<'_, '_> {
    fn tree_with(&self, change: &Changes) -> Result<Snapshot> {
        self.keep.tree_of_run(
            (&self.journal, &self.folder, &self.trees),
            change,
            &self.ground.config,
        )
    }

    fn change(&self) -> Result<Changes> {
        restore(&self.trees.change, &self.folder)
    }

    fn save(&self) -> Result<()> {
        self.folder.save_trees(&self.trees)?;
        self.folder.save_journal(&self.journal)
    }

    fn end(&mut self, state: RunState, why: impl Into<String>) -> Result<()> {
        (self.journal.state, self.journal.ending) = (state, why.into());
        self.save()?;
        self.folder.release()?;
        if state == RunState::Fixed { self.folder.forget_work() } else { Ok(()) }
    }
}

fn report(journal: Journal, folder: &RunFolder) -> RunReport {
    let patch = folder.path().join(journal::PATCH).display().to_string();
    RunReport {
        patch: (!journal.files.is_empty()).then_some(patch),
        folder: folder.path().display().to_string(),
        journal,
    }
}
