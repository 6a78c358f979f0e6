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

use super::{Workspace, patches};
use crate::audit::Audit;
use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::model::repair::{Journal, RunReport, RunState};
use crate::project::tree::{FileEdits, Snapshot, Tree};
use crate::runner::Job;
use crate::store::config::Config;
pub use crate::store::journal::Client;
use crate::store::journal::{self, RunDir, Trees};
use crate::store::ledger::Patch;
pub use begin::{RepairRequest, Start};
use measure::Measured;
pub use steer::Signal;

/// A run that is open, with the trees that it is about.
struct Repair<'k, 'a> {
    keep: &'k Workspace<'a>,
    ground: Ground,
    journal: Journal,
    dir: RunDir,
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

impl Workspace<'_> {
    /// What turns its commit into `working`.
    fn uncommitted_changes(&self, working: &Snapshot, config: &Config) -> Result<FileEdits> {
        working.changes_from(
            &self.snapshot(&Tree::Patched(working.head.clone(), FileEdits::new()), config)?,
        )
    }

    /// The working tree as it was at the start of a run, with `change` on top.
    fn tree_of_run(
        &self,
        (journal, dir, trees): (&Journal, &RunDir, &Trees),
        change: &FileEdits,
        config: &Config,
    ) -> Result<Snapshot> {
        let mut all = restore(&trees.origin, dir)?;
        all.extend(change.clone());
        self.snapshot(&Tree::Patched(journal.head.clone(), all), config)
    }
}

fn restore(patch: &Patch, dir: &RunDir) -> Result<FileEdits> {
    patches::restore(patch.clone(), &dir.blobs()).ok_or_else(|| {
        problem(format!("files are missing from {}", dir.path().display()), "start a new run")
    })
}

impl Repair<'_, '_> {
    fn tree_with(&self, change: &FileEdits) -> Result<Snapshot> {
        self.keep.tree_of_run((&self.journal, &self.dir, &self.trees), change, &self.ground.config)
    }

    fn change(&self) -> Result<FileEdits> {
        restore(&self.trees.change, &self.dir)
    }

    fn save(&self) -> Result<()> {
        self.dir.save_trees(&self.trees)?;
        self.dir.save_journal(&self.journal)
    }

    fn end(&mut self, state: RunState, why: impl Into<String>) -> Result<()> {
        (self.journal.state, self.journal.ending) = (state, why.into());
        self.save()?;
        self.dir.release()?;
        if state == RunState::Fixed { self.dir.forget_work() } else { Ok(()) }
    }
}

fn report(journal: Journal, dir: &RunDir) -> RunReport {
    let patch = dir.path().join(journal::PATCH).display().to_string();
    RunReport {
        patch: (!journal.files.is_empty()).then_some(patch),
        dir: dir.path().display().to_string(),
        journal,
    }
}
