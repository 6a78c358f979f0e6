//! The end of a run, and the one place where its change reaches the working tree.

use anyhow::Result;
use changes::{HalfApplied, Rebased};

use super::{Repair, RepairInputs, restore};
use crate::check::NothingRan;
use crate::model::problem::count;
use crate::model::repair::{Driver, RunState};
use crate::project::tree::{FileEdits, Snapshot, Tree, TreeContent, changes};
use crate::store::runs::LatestResult;

impl Repair<'_> {
    /// Ends the run if there is nothing more for an agent to do. False if there is.
    pub fn finish_if_done(&mut self) -> Result<bool> {
        let journal = &self.journal;
        let red = count(self.journal.red().len(), "test");
        if !journal.state.is_open() {
            return Ok(true);
        } else if journal.red().is_empty() {
            if journal.doubts().is_empty() {
                self.conclude()?;
            }
        } else if journal.task().is_none() {
            self.end(RunState::Red, format!("all that is still red is disputed: {red}"))?;
        } else if journal.cycles.len() >= journal.goal.max_cycles {
            let cycles = count(journal.cycles.len(), "cycle");
            self.end(RunState::Red, format!("after {cycles}, {red} still red"))?;
        }
        Ok(!self.journal.state.is_open())
    }

    fn conclude(&mut self) -> Result<()> {
        let now = self.journal.now.clone().unwrap_or_default();
        let held = match self.journal.driver {
            _ if !now.notices.is_empty() => Some("the change drew a notice".to_owned()),
            Driver::Fix => self.apply()?,
            Driver::Mcp => None,
        };
        let mut ending = "one full run was green".to_owned();
        if !now.left_alone.is_empty() {
            ending += &format!(" apart from {} left alone", count(now.left_alone.len(), "test"));
        }
        if let Some(why) = held {
            return self.end(RunState::Held, format!("{ending}, but {why}"));
        }
        self.note_results()?;
        self.end(RunState::Fixed, format!("{ending}, and the change is in the working tree"))
    }

    /// Records the kept tests' results, so that `status` knows of them.
    fn note_results(&self) -> Result<()> {
        let _runner = self.workspace.runner()?;
        let tree = self.now.snapshot.files.digest();
        let results = self.inputs.jobs.iter().filter_map(|job| {
            let result = self.now.kept_file(&job.id)?.clone();
            Some((job.id.clone(), LatestResult { of: job.digest(), tree: tree.clone(), result }))
        });
        self.workspace.runs().update(|seen| seen.latest.extend(results)).map(drop)
    }

    /// Writes the change to the working tree, or gives the reason for leaving that alone.
    fn apply(&mut self) -> Result<Option<String>> {
        let inputs = match RepairInputs::load(self.workspace) {
            Err(error) if error.is::<NothingRan>() => {
                return Ok(Some("a kept test has changed in the working tree meanwhile".into()));
            }
            other => other?,
        };
        let working = self.workspace.snapshot(&Tree::Working, &inputs.config)?;
        let origin = &self.origin.snapshot.files;
        let change = restore(&self.trees.change, &self.dir)?;
        let change = match changes::rebase(&change, origin, &working.files)? {
            Rebased::Merged(change) => change,
            Rebased::Conflicts(files) => {
                let files = files.join(", ");
                return Ok(Some(format!("the same lines have changed meanwhile in {files}")));
            }
        };
        let was_run = self.was_just_run
            && inputs.digest() == self.inputs.digest()
            && working.files.digest() == origin.digest();
        self.inputs = inputs;
        if !was_run && !self.is_green_on(&working, &change)? {
            let why =
                "it is not green together with what has changed in the working tree meanwhile";
            return Ok(Some(why.into()));
        }
        let root = &self.workspace.project.root;
        let mut before = FileEdits::new();
        for path in change.keys() {
            let found = changes::read(root, path)?;
            if !TreeContent::from(&working.files).has(path, &found) {
                return Ok(Some(format!("{path} is not as it was when the tests ran")));
            }
            before.insert(path.clone(), found);
        }
        match changes::apply(root, &before, &change) {
            Err(error) if !error.is::<HalfApplied>() => {
                Ok(Some(format!("it could not be applied: {error:#}")))
            }
            other => other.map(|()| None),
        }
    }

    /// Success is a run of the very tree that the user ends up with.
    fn is_green_on(&self, working: &Snapshot, change: &FileEdits) -> Result<bool> {
        let config = &self.inputs.config;
        let mut all = working.changes_from(&self.workspace.committed(working, config)?)?;
        all.extend(change.clone());
        let merged = self.workspace.patched(&working.head, all, config)?;
        if !self.inputs.altered_tests(&merged).is_empty() {
            return Ok(false);
        }
        let full_run = self.runner().run(merged, &[])?;
        Ok(self.classify(&full_run)?.red.is_empty() && self.helper_notices(&full_run).is_empty())
    }
}
