//! `fix`: going round with an agent that we start in the scratch copy.

use std::time::Duration;

use anyhow::Result;

use super::cycle::Attempt;
use super::{Repair, RepairRequest, Start, report};
use crate::model::assignment::{Assignment, RepairTask};
use crate::model::repair::{CycleOutcome, Driver, Journal, RunReport, RunState};
use crate::model::suite::Cluster;
use crate::os::file;
use crate::project::tree::{Content, Scratch};
use crate::workflow::Workspace;
use crate::workflow::agent::{Agent, Briefing, ELSEWHERE};

/// An agent that fails this often in a row without an edit is broken, and is not started again.
const MOST_MISHAPS: usize = 2;

impl Workspace<'_> {
    /// What is red, and the task that an agent would get first. No run is stored.
    pub fn diagnose(
        &self,
        request: &RepairRequest,
    ) -> Result<Start<(Box<RunReport>, Option<RepairTask>)>> {
        let ground = match self.ground_for(request)? {
            Ok(ground) => ground,
            Err(check) => return Ok(Start::Refused(check)),
        };
        let dir = self.journals().spare("diagnosis");
        file::remove(dir.path())?;
        let repair = self.open_repair(ground, self.journal_for(request, Driver::Fix)?, dir)?;
        if repair.journal.red().is_empty() {
            return Ok(Start::Idle(repair.idle()));
        }
        let logs = repair.dir.path().display().to_string();
        let task = repair.journal.task().map(|cause| repair.task(cause, None, logs)).transpose()?;
        Ok(Start::Ran((Box::new(report(repair.journal, &repair.dir)), task)))
    }

    /// That no agent is chosen matters only once the pins are known to hold.
    pub fn fix(
        &self,
        request: &RepairRequest,
        agent: Result<Agent>,
        briefing: Briefing<'_>,
    ) -> Result<Start> {
        let ground = match self.ground_for(request)? {
            Ok(ground) => ground,
            Err(check) => return Ok(Start::Refused(check)),
        };
        let (agent, scratch) = (agent?, Scratch::open(&self.project, &self.checkout)?);
        let journal =
            Journal { agent: agent.name.clone(), ..self.journal_for(request, Driver::Fix)? };
        let client = self.journals().client("cargo keep fix", Duration::ZERO)?;
        let _claim = self.journals().dir(&journal.id).claim(&client)?;
        let mut repair = match self.start_repair(ground, journal)? {
            Ok(repair) => repair,
            Err(idle) => return Ok(Start::Idle(idle)),
        };
        let mut mishaps = 0;
        while !repair.settle()? {
            let Some(cause) = repair.journal.task() else { break };
            let is_mishap = repair.hand_over(cause, &agent, &scratch, briefing)?;
            mishaps = if is_mishap { mishaps + 1 } else { 0 };
            if mishaps == MOST_MISHAPS {
                repair.end(
                    RunState::Red,
                    format!("the agent keeps failing before it changes anything ({ELSEWHERE})"),
                )?;
            }
        }
        Ok(Start::Ran(Box::new(report(repair.journal, &repair.dir))))
    }
}

impl Repair<'_, '_> {
    /// One cycle. True if the agent failed and did nothing.
    fn hand_over(
        &mut self,
        cause: Cluster,
        agent: &Agent,
        scratch: &Scratch,
        briefing: Briefing<'_>,
    ) -> Result<bool> {
        let store = self.keep.store_for_agent()?;
        let content = Content { files: &self.now.snapshot.files, store: &store };
        scratch.lay_out(content)?;
        let notes = scratch.workspace().join(scratch.notes());
        for red in self.journal.red() {
            let log = file::read(&self.dir.path().join(&red.log))?;
            file::write(&notes.join(&red.log), &log, file::Kind::Cache)?;
        }
        let task = self.task(cause, Some(Driver::Fix), scratch.notes().display().to_string())?;
        let prompt = briefing(Assignment::Repair(&task))?;
        self.dir.write(&format!("cycle-{}/brief.md", task.cycle), prompt.as_bytes())?;
        let log = self.dir.path().join(format!("cycle-{}/agent.log", task.cycle));
        let title = format!("cycle {} of {}: {}", task.cycle, task.max_cycles, task.cause.summary);
        let turn =
            self.keep.turn(agent, scratch, (&title, &prompt), &self.likely_files(&task), &log)?;

        let step = scratch.changes(content)?;
        let mut remarks = Vec::from_iter(turn.mishap.clone());
        for (test, reason) in &turn.disputes {
            remarks.push(match self.keep.dispute_in(&mut self.journal, test, reason) {
                Ok(()) => format!("the agent disputed {test}: {reason}"),
                Err(error) => format!("a dispute was not taken: {error:#}"),
            });
        }
        let (task, hypothesis) = (task.cause, turn.hypothesis);
        self.cycle(Attempt { task, hypothesis, step, remarks, insists: false }, &store)?;
        let did_nothing =
            self.journal.cycles.last().is_some_and(|it| it.outcome == CycleOutcome::NoChange);
        Ok(turn.mishap.is_some() && did_nothing)
    }
}
