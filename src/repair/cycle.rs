//! Judges one turn of an agent, by what it changed and never by what it says.

use anyhow::Result;

use super::{Repair, restore, rules};
use crate::model::event::Event;
use crate::model::outcome::shorten;
use crate::model::path;
use crate::model::problem::TreeProblem;
use crate::model::repair::{Cycle, CycleOutcome, Driver};
use crate::model::suite::Cluster;
use crate::project::tree::{FileEdits, TreeContent, changes};
use crate::store::journal;
use crate::ui::text::first_line;
use crate::workspace::patches;

const LONGEST_DIFF: usize = 60_000;
const MOST_REMARKS: usize = 8;

/// The edits and remarks from one turn of an agent.
pub struct AgentAttempt {
    pub task: Cluster,
    pub hypothesis: String,
    /// The edits to the tree as the last cycle left it.
    pub step: FileEdits,
    pub remarks: Vec<String>,
    /// Run the tests even if nothing has changed.
    pub force_run: bool,
}

impl Repair<'_> {
    /// `store` has the files of `.keep/` as the agent was shown them.
    pub fn cycle(&mut self, attempt: AgentAttempt, store: &FileEdits) -> Result<()> {
        let AgentAttempt { task, hypothesis, step, remarks, force_run } = attempt;
        let red: Vec<String> = self.journal.red().iter().map(|red| red.name.clone()).collect();
        let mut shown = step.clone();
        shown.retain(|file, _| !path::is_outside(file));
        let diff = changes::patch(TreeContent { files: &self.now.snapshot.files, store }, &shown)?;
        let mut objections = rules::forbidden_edits(&step);
        let bulky = step.keys().filter(|file| self.now.snapshot.files.is_bulky(file));
        objections.extend(
            bulky.map(|file| {
                format!("it changed {file}, which is too large to be part of a repair")
            }),
        );
        if objections.is_empty() && (force_run || !step.is_empty()) {
            objections = self.run_with_step(&step)?;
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
        if objections.len() > MOST_REMARKS {
            let more = objections.split_off(MOST_REMARKS).len();
            objections.push(format!("and {more} more like these"));
        }
        let cycle = Cycle {
            number: self.journal.cycles.len() + 1,
            task,
            red,
            hypothesis,
            files: step.into_keys().map(String::from).collect(),
            diff: shorten(&String::from_utf8_lossy(&diff), LONGEST_DIFF),
            outcome,
            turned_green,
            remarks: [objections, remarks].concat(),
        };
        let mut fact = format!("{}: {}", cycle.number, cycle.outcome.description());
        for remark in &cycle.remarks {
            fact += &format!("\n{}", first_line(remark));
        }
        self.workspace.frontend.notify(Event::Aside { verb: "Cycle", fact: &fact });
        self.journal.cycles.push(cycle);
        self.save()
    }

    /// Runs everything with `step` on top, and takes it into the change unless there are objections.
    fn run_with_step(&mut self, step: &FileEdits) -> Result<Vec<String>> {
        let mut change = restore(&self.trees.change, &self.dir)?;
        change.extend(step.clone());
        let runner = self.runner();
        let snapshot = runner.tree_with(&self.journal.head, &self.trees, change);
        let mut altered = snapshot.as_ref().map_or(Vec::new(), |it| self.inputs.altered_tests(it));
        if !altered.is_empty() {
            // The origin of a resumed run may be older than an edit that has been approved since.
            let at_origin = self.inputs.altered_tests(&self.origin.snapshot);
            altered.retain(|objection| !at_origin.contains(objection));
        }
        if !altered.is_empty() {
            return Ok(altered);
        }
        let full_run = match snapshot.and_then(|snapshot| runner.run(snapshot, self.now.own())) {
            Err(error) if error.is::<TreeProblem>() => {
                return Ok(vec![format!("with it, the tests cannot be run: {error:#}")]);
            }
            other => other?,
        };
        let summary = self.summary(&full_run)?;
        let objections =
            [self.weakenings(&full_run)?, self.breakages(&full_run, &summary)].concat();
        if objections.is_empty() {
            let change = full_run.snapshot.changes_from(&self.origin.snapshot)?;
            let patch = changes::patch((&self.origin.snapshot.files).into(), &change)?;
            self.dir.write(journal::PATCH, &patch)?;
            self.trees.change = patches::store(&change, &self.dir.blobs())?;
            self.journal.files = change.into_keys().map(String::from).collect();
            self.journal.now = Some(summary);
            self.now = full_run;
            self.was_just_run = true;
            self.try_nearby_inputs()?;
        }
        Ok(objections)
    }
}
