//! The end of a run, and the one place where its change reaches the working tree.

use anyhow::{Context, Result};
use changes::Rebased;

use super::full_run::run_fully;
use super::{Repair, RepairInputs, uncommitted_changes};
use crate::check::NothingRan;
use crate::model::problem::count;
use crate::model::repair::{Driver, RunState};
use crate::os::{file, interrupt};
use crate::project::tree::{Content, FileEdits, Snapshot, Tree, changes};
use crate::store::runs::LatestResult;

impl Repair<'_> {
    /// Ends the run if there is nothing more for an agent to do. False if there is.
    pub fn finish_if_done(&mut self) -> Result<bool> {
        let journal = &self.journal;
        let red = count(self.journal.red().len(), "test");
        if !journal.state.is_open() {
            return Ok(true);
        } else if journal.red().is_empty() {
            self.conclude()?;
        } else if journal.task().is_none() {
            self.end(RunState::Red, format!("all that is still red is disputed: {red}"))?;
        } else if journal.cycles.len() >= journal.goal.max_cycles {
            self.end(
                RunState::Red,
                format!("after {}, {red} still red", count(journal.cycles.len(), "cycle")),
            )?;
        }
        Ok(!self.journal.state.is_open())
    }

    fn conclude(&mut self) -> Result<()> {
        let held = match self.journal.driver {
            _ if self.has_notices() => Some("the change drew a notice".to_owned()),
            Driver::Fix => self.apply()?,
            Driver::Mcp => None,
        };
        let excused = self.journal.now.as_ref().map_or(0, |now| now.left_alone.len());
        let aside = if excused > 0 {
            format!(" apart from {} left alone", count(excused, "test"))
        } else {
            String::new()
        };
        let Some(why) = held else {
            self.note_results()?;
            return self.end(
                RunState::Fixed,
                format!("one full run was green{aside}, and the change is in the working tree"),
            );
        };
        self.end(RunState::Held, format!("one full run was green{aside}, but {why}"))
    }

    /// So that `status` knows of them.
    fn note_results(&self) -> Result<()> {
        let _runner = self.workspace.runner()?;
        let tree = self.now.snapshot.files.digest();
        let results = self.inputs.jobs.iter().filter_map(|job| {
            let result = self.now.results.kept.iter().find(|it| it.id == job.id)?.clone();
            Some((job.id.clone(), LatestResult { of: job.digest(), tree: tree.clone(), result }))
        });
        self.workspace.runs().update(|seen| seen.latest.extend(results)).map(drop)
    }

    fn has_notices(&self) -> bool {
        self.journal.now.as_ref().is_some_and(|now| !now.notices.is_empty())
    }

    /// Gives the reason if the working tree was left alone.
    fn apply(&mut self) -> Result<Option<String>> {
        let inputs = match RepairInputs::load(self.workspace) {
            Err(error) if error.is::<NothingRan>() => {
                return Ok(Some("a kept test has changed in the working tree meanwhile".into()));
            }
            other => other?,
        };
        let working = self.workspace.snapshot(&Tree::Working, &inputs.config)?;
        let change =
            match changes::rebase(&self.change()?, &self.origin.snapshot.files, &working.files)? {
                Rebased::Merged(change) => change,
                Rebased::Conflicts(files) => {
                    return Ok(Some(format!(
                        "the same lines have changed meanwhile in {}",
                        files.join(", ")
                    )));
                }
            };
        let was_run = self.was_just_run
            && inputs.digest() == self.inputs.digest()
            && working.files.digest() == self.origin.snapshot.files.digest();
        self.inputs = inputs;
        if !was_run && !self.is_green_on(&working, &change)? {
            return Ok(Some(
                "it is not green together with what has changed in the working tree meanwhile"
                    .into(),
            ));
        }
        let root = &self.workspace.project.root;
        let mut before = FileEdits::new();
        for path in change.keys() {
            let found = changes::read(root, path)?;
            if !Content::from(&working.files).has(path, &found) {
                return Ok(Some(format!("{path} is not as it was when the tests ran")));
            }
            before.insert(path.clone(), found);
        }
        // Half of a change would be worse than none.
        interrupt::with_signals_deferred(|| {
            let Err(error) = changes::write(root, &change, file::WriteMode::Durable) else {
                return Ok(None);
            };
            changes::write(root, &before, file::WriteMode::Durable)
                .context("the change is only half applied")?;
            Ok(Some(format!("it could not be applied: {error:#}")))
        })
    }

    /// Success is a run of the very tree that the user ends up with.
    fn is_green_on(&mut self, working: &Snapshot, change: &FileEdits) -> Result<bool> {
        let workspace = self.workspace;
        let config = &self.inputs.config;
        let mut all = uncommitted_changes(workspace, working, config)?;
        all.extend(change.clone());
        let merged = workspace.snapshot(&Tree::Patched(working.head.clone(), all), config)?;
        let full_run =
            run_fully(workspace, merged, &self.inputs, &self.journal.goal, &self.dir, &[])?;
        Ok(self.counted(&full_run)?.red.is_empty())
    }
}
