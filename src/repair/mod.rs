//! The repair loop. An agent edits; everything else is done here, and the same way whoever drives it.
//!
//! `start` opens a run, `task` says what to work on, `cycle` judges a change by what `full_run` and `rules`
//! find, and `finish` ends the run. `cli_driver` loops with an agent that it starts, and `mcp_driver` takes one
//! step for each call of an agent that is running already.

mod classify;
mod cli_driver;
mod cycle;
mod finish;
mod full_run;
mod in_place;
pub mod json;
pub mod mcp_driver;
mod report;
mod rules;
mod start;
mod task;
mod terminal;

use anyhow::Result;

use crate::approval::{dispute_as, require_a_reason};
use crate::check::{CheckReport, CheckResult, NothingRan, kept_jobs};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::nearby::NearbyTable;
use crate::model::problem::problem;
use crate::model::record::Author;
use crate::model::repair::{FailingTest, Journal, RunState};
use crate::project::tree::FileEdits;
use crate::runner::Job;
use crate::store::config::Config;
use crate::store::journal::{self, RepairTrees, RunDir};
use crate::store::ledger::Patch;
use crate::trust::Audit;
use crate::workspace::{Workspace, patches};
pub use cli_driver::{FixArgs, fix};
use full_run::{FullRun, FullRunner};
pub use report::{all_runs, page_of_check, page_of_run, run_named};
pub use start::{RepairOutcome, RepairRequest};

/// A run that is open, with the trees that it is about.
struct Repair<'w> {
    workspace: &'w Workspace<'w>,
    inputs: RepairInputs,
    journal: Journal,
    dir: RunDir,
    trees: RepairTrees,
    origin: FullRun,
    /// The origin with the change so far.
    now: FullRun,
    /// The results of `now` are from this process, and not from the record.
    was_just_run: bool,
}

/// The pins and config for every tree of a run. They are read from the user's `.keep/`, never from an agent's copy.
struct RepairInputs {
    audit: Audit,
    config: Config,
    jobs: Vec<Job>,
}

impl RepairInputs {
    /// Fails with [`NothingRan`] if the pins do not hold.
    fn load(workspace: &Workspace<'_>) -> Result<Self> {
        let store = workspace.lock()?;
        let audit = workspace.audit(&store)?;
        if !audit.changes.is_empty() {
            return Err(NothingRan(CheckReport::new(CheckResult::Refused(audit.changes))).into());
        }
        Ok(Self { jobs: kept_jobs(&audit).collect(), config: workspace.config()?, audit })
    }

    /// Like [`Self::load`], but also fails if `request` leaves nothing to check.
    fn load_for(workspace: &Workspace<'_>, request: &RepairRequest) -> Result<Self> {
        let inputs = Self::load(workspace)?;
        if inputs.jobs.is_empty() && !request.covers_suite() && request.resume.is_none() {
            let hints = vec!["`--suite` repairs the project's own tests".into()];
            let report = CheckReport { hints, ..CheckReport::new(CheckResult::NothingKept) };
            return Err(NothingRan(report).into());
        }
        Ok(inputs)
    }

    fn digest(&self) -> Digest {
        let heads: Vec<_> = self.audit.kept.values().map(|kept| &kept.head.hash).collect();
        Digest::of_json(&(heads, &self.config))
    }
}

fn restore(patch: &Patch, dir: &RunDir) -> Result<FileEdits> {
    patches::restore(patch.clone(), &dir.blobs()).ok_or_else(|| {
        problem(format!("files are missing from {}", dir.path().display()), "start a new run")
    })
}

impl Repair<'_> {
    fn runner(&self) -> FullRunner<'_> {
        let Self { workspace, inputs, journal, dir, .. } = self;
        FullRunner { workspace, inputs, goal: &journal.goal, dir }
    }

    fn save(&self) -> Result<()> {
        self.dir.save_trees(&self.trees)?;
        self.dir.save_journal(&self.journal)
    }

    fn end(&mut self, state: RunState, why: String) -> Result<()> {
        self.journal.state = state;
        self.journal.ending = why;
        self.save()?;
        self.dir.release()?;
        if state == RunState::Fixed { self.dir.forget_work() } else { Ok(()) }
    }
}

/// A run, with where its files are.
pub struct RunReport {
    pub journal: Journal,
    pub dir: String,
    /// The file that holds the change, if there is one.
    pub patch: Option<String>,
    pub nearby: Vec<NearbyTable>,
}

impl RunReport {
    fn new(journal: Journal, dir: &RunDir) -> Self {
        let patch = dir.path().join(journal::PATCH).display().to_string();
        let patch = (!journal.files.is_empty()).then_some(patch);
        // A report is worth making without these.
        let nearby = dir.nearby().unwrap_or_default();
        Self { journal, dir: dir.path().display().to_string(), patch, nearby }
    }
}

/// Disputes a test, which ends the run's work on it. `typed` is a kept test's id, or any red test's name.
fn dispute_in(
    workspace: &Workspace<'_>,
    journal: &mut Journal,
    typed: &str,
    reason: &str,
) -> Result<()> {
    require_a_reason(reason)?;
    let by = Author { agent: Some(journal.agent.clone()), ..workspace.author()? };
    let test = match journal.red_named(typed) {
        Some(FailingTest { id: None, name, .. }) => name.clone(),
        red => {
            let id = red.and_then(|red| red.id.as_ref()).map_or(typed, Id::as_str);
            dispute_as(workspace, by, id, reason)?.to_string()
        }
    };
    journal.disputes.insert(test, reason.to_owned());
    Ok(())
}
