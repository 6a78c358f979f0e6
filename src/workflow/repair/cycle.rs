//! Judging one turn of an agent, by what it changed and never by what it says.

use anyhow::Result;

use super::{Repair, rules};
use crate::model::event::Event;
use crate::model::path;
use crate::model::problem::Problem;
use crate::model::repair::{Cycle, CycleOutcome, Driver};
use crate::model::suite::Cluster;
use crate::model::verdict::shorten;
use crate::project::tree::{Content, FileEdits, changes};
use crate::store::journal;
use crate::workflow::patches;

const LONGEST_DIFF: usize = 60_000;
const MOST_REMARKS: usize = 8;

/// What an agent's turn left.
pub struct Attempt {
    pub task: Cluster,
    pub hypothesis: String,
    /// To the tree as the last cycle left it.
    pub step: FileEdits,
    pub remarks: Vec<String>,
    /// Run the tests even if nothing has changed.
    pub insists: bool,
}

impl Repair<'_, '_> {
    /// `store` has the files of `.keep/` as the agent was shown them.
    pub(super) fn cycle(&mut self, attempt: Attempt, store: &FileEdits) -> Result<()> {
        let Attempt { task, hypothesis, step, remarks, insists } = attempt;
        let red: Vec<String> = self.journal.red().iter().map(|red| red.name.clone()).collect();
        let mut shown = step.clone();
        shown.retain(|file, _| !path::is_outside(file));
        let diff = changes::patch(Content { files: &self.now.snapshot.files, store }, &shown)?;
        let mut objections = rules::trespasses(&step);
        if objections.is_empty() && (insists || !step.is_empty()) {
            objections = self.try_out(&step)?;
        }
        let mut turned_green = red.clone();
        turned_green.retain(|name| self.journal.red().iter().all(|red| red.name != *name));
        let outcome = match self.journal.driver {
            Driver::Fix if !objections.is_empty() => CycleOutcome::Undone,
            Driver::Mcp if !objections.is_empty() => CycleOutcome::Refused,
            _ if self.journal.red().is_empty() => CycleOutcome::Green,
            _ if !turned_green.is_empty() => CycleOutcome::Progress,
            _ if step.is_empty() => CycleOutcome::NoChange,
            _ => CycleOutcome::NoProgress,
        };
        let more = objections.len().saturating_sub(MOST_REMARKS);
        objections.truncate(MOST_REMARKS);
        objections.extend((more > 0).then(|| format!("and {more} more like these")));
        let cycle = Cycle {
            number: self.journal.cycles.len() + 1,
            task,
            red,
            hypothesis,
            files: step.into_keys().collect(),
            diff: shorten(&String::from_utf8_lossy(&diff), LONGEST_DIFF),
            outcome,
            turned_green,
            remarks: [objections, remarks].concat(),
        };
        self.keep.frontend.notify(Event::Cycled(&cycle));
        self.journal.cycles.push(cycle);
        self.save()
    }

    /// Runs everything with `step` on top, and takes it into the change unless there are objections.
    fn try_out(&mut self, step: &FileEdits) -> Result<Vec<String>> {
        let mut change = self.change()?;
        change.extend(step.clone());
        let measured = self.tree_with(&change).and_then(|snapshot| {
            self.keep.measure(snapshot, &self.ground, &self.journal.goal, &self.dir, self.now.own())
        });
        let measured = match measured {
            Err(error) if error.downcast_ref::<Problem>().is_some_and(|it| it.is_of_the_tree) => {
                return Ok(vec![format!("with it, the tests cannot be run: {error:#}")]);
            }
            other => other?,
        };
        let reading = self.reading(&measured)?;
        let objections = [self.weakenings(&measured), self.breakages(&measured, &reading)].concat();
        if objections.is_empty() {
            let change = measured.snapshot.changes_from(&self.origin.snapshot)?;
            self.dir.write(
                journal::PATCH,
                &changes::patch((&self.origin.snapshot.files).into(), &change)?,
            )?;
            self.trees.change = patches::store(&change, &self.dir.blobs())?;
            self.journal.files = change.into_keys().collect();
            (self.now, self.journal.now, self.was_just_run) = (measured, Some(reading), true);
        }
        Ok(objections)
    }
}
