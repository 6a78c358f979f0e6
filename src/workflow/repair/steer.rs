//! The loop one step at a time, for an agent that is running already and edits the working tree.

use std::time::Duration;

use anyhow::Result;

use super::cycle::Attempt;
use super::{Repair, RepairRequest, Start, report};
use crate::model::assignment::Assignment;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::model::repair::{BRIEF, Driver, Journal, RunReport, RunState};
use crate::os::lock::Lock;
use crate::project::tree::{FileEdits, Tree};
use crate::store::config;
use crate::store::journal::{Client, RunDir};
use crate::workflow::Workspace;
use crate::workflow::agent::Briefing;

/// An agent's word that its edits are ready to be judged.
pub struct Signal {
    pub hypothesis: String,
    /// Rely on no earlier result, not even of the tree that the run began with.
    pub restart: bool,
}

impl Workspace<'_> {
    pub fn client(&self, name: &str, quiet_after: Duration) -> Result<Client> {
        self.journals().client(name, quiet_after)
    }

    /// The run that is open; or the newest, if the working tree may still have edits that it did not let pass. A
    /// new run would take those for the state to compare with.
    pub fn unfinished_run(&self) -> Result<Option<Journal>> {
        let head = self.head()?;
        let newest = self.journals().all()?.into_iter().find(|it| it.driver == Driver::Mcp);
        Ok(newest.filter(|it| match it.state {
            RunState::Held => it.head == head,
            RunState::Red => it.head == head && it.was_just_rejected(),
            state => state.is_open(),
        }))
    }

    /// Two runs would judge each other's edits, so one that is unfinished is continued.
    pub fn steer_start(
        &self,
        client: &Client,
        request: RepairRequest,
        briefing: Briefing<'_>,
    ) -> Result<Start> {
        let one_at_a_time =
            Lock::take(self.journals().spare("start").path(), "its runs", self.frontend)?;
        let mut request = request;
        if let Some(open) = self.unfinished_run()? {
            let (goal, id) = (&open.goal, open.id.to_string());
            let asks_more = request.suite && !goal.suite
                || request.e2e && !goal.e2e
                || request.base.is_some() && goal.base.is_none();
            let why = match &request.resume {
                Some(asked) if !id.starts_with(asked) => Some("is unfinished"),
                _ if asks_more => Some("is unfinished, and was started with other options"),
                None if open.before.is_some() && open.head != self.head()? => {
                    Some("is unfinished, and began on another commit")
                }
                _ => None,
            };
            if let Some(why) = why {
                return Err(problem(
                    format!("run {id} {why}"),
                    format!("pass only `run: \"{id}\"` to continue it, or call abort"),
                ));
            }
            request.resume = Some(id);
        }
        let ground = match self.ground_for(&request)? {
            Ok(ground) => ground,
            Err(check) => return Ok(Start::Refused(check)),
        };
        let journal =
            Journal { agent: client.name.clone(), ..self.journal_for(&request, Driver::Mcp)? };
        let dir = self.journals().dir(&journal.id);
        let _claim = dir.claim(client)?;
        dir.save_journal(&journal)?;
        drop(one_at_a_time);
        Ok(match self.start_repair(ground, journal)? {
            Ok(repair) => Start::Ran(repair.hand_back(client, briefing, false)?),
            Err(idle) => Start::Idle(idle),
        })
    }

    pub fn steer_signal(
        &self,
        client: &Client,
        run: &Id,
        signal: Signal,
        briefing: Briefing<'_>,
    ) -> Result<Start> {
        let (journal, dir, _claim) = self.claim(client, run, false)?;
        let ground = match self.ground()? {
            Ok(ground) => ground,
            Err(check) => return Ok(Start::Refused(check)),
        };
        if dir.trees()?.is_some_and(|trees| trees.config != Digest::of_json(&ground.config)) {
            return Err(problem(
                format!("{} has changed since the run began", config::PATH),
                "put it back; if a person changed it, abort the run and start a new one",
            ));
        }
        if signal.restart {
            dir.forget_results()?;
        }
        let mut repair = self.open_repair(ground, journal, dir)?;
        let working = self.snapshot(&Tree::Working, &repair.ground.config)?;
        let step = working.changes_from(&repair.now.snapshot)?;
        let last = || Some(repair.journal.cycles.last()?.task.clone());
        let first = || repair.journal.before.as_ref()?.clusters.first().cloned();
        let task = repair.journal.task().or_else(last).or_else(first);
        let task =
            task.ok_or_else(|| problem("nothing was red when this run began", "abort it"))?;
        let (hypothesis, remarks) = (signal.hypothesis, Vec::new());
        repair
            .cycle(Attempt { task, hypothesis, step, remarks, insists: true }, &FileEdits::new())?;
        repair.hand_back(client, briefing, true).map(Start::Ran)
    }

    pub fn steer_dispute(
        &self,
        client: &Client,
        run: &Id,
        test: &str,
        reason: &str,
        briefing: Briefing<'_>,
    ) -> Result<Start> {
        let (mut journal, dir, _claim) = self.claim(client, run, false)?;
        self.dispute_in(&mut journal, test, reason)?;
        dir.save_journal(&journal)?;
        Ok(match self.ground()? {
            Ok(ground) => Start::Ran(
                self.open_repair(ground, journal, dir)?.hand_back(client, briefing, false)?,
            ),
            Err(check) => Start::Refused(check),
        })
    }

    /// Pauses or aborts the run. The working tree stays as it is.
    pub fn steer_stop(&self, client: &Client, run: &Id, state: RunState) -> Result<RunReport> {
        let (journal, dir, _claim) = self.claim(client, run, state == RunState::Aborted)?;
        let journal =
            Journal { state, ending: format!("{} by {}", state.name(), client.name), ..journal };
        dir.save_journal(&journal)?;
        dir.release()?;
        if state == RunState::Aborted {
            dir.forget_work()?;
        }
        Ok(report(journal, &dir))
    }

    /// Any call shows that the client has not gone quiet.
    pub fn steer_renew(&self, client: &Client, run: &Id) -> Result<()> {
        let dir = self.journals().dir(run);
        match dir.journal()? {
            Some(journal) if journal.state == RunState::Running => dir.renew(client),
            _ => Ok(()),
        }
    }

    fn claim(
        &self,
        client: &Client,
        run: &Id,
        is_to_abort: bool,
    ) -> Result<(Journal, RunDir, Lock)> {
        let dir = self.journals().dir(run);
        let claim = dir.claim(client)?;
        let journal = self.journal_named(run.as_str())?;
        let can_go_on = matches!(journal.state, RunState::Held | RunState::Red);
        if !(journal.state.is_open() || is_to_abort && can_go_on) {
            dir.release()?;
            let message = format!("run {run} has ended: {}", journal.ending);
            return Err(problem(message, "call start_run"));
        }
        Ok((Journal { state: RunState::Running, ending: String::new(), ..journal }, dir, claim))
    }
}

impl Repair<'_, '_> {
    /// A green counts only if `is_judged`, which says that the working tree itself has just been run.
    fn hand_back(
        mut self,
        client: &Client,
        briefing: Briefing<'_>,
        is_judged: bool,
    ) -> Result<Box<RunReport>> {
        // The agent may have gone on editing while the tests ran.
        let is_current = is_judged
            && self
                .keep
                .snapshot(&Tree::Working, &self.ground.config)?
                .differences(&self.now.snapshot)
                .is_empty();
        let may_end =
            is_current && !self.journal.was_just_rejected() || !self.journal.red().is_empty();
        if !(may_end && self.settle()?) {
            if let Some(cause) = self.journal.task() {
                let task =
                    self.task(cause, Some(Driver::Mcp), self.dir.path().display().to_string())?;
                self.dir.write(BRIEF, briefing(Assignment::Repair(&task))?.as_bytes())?;
            }
            self.dir.renew(client)?;
        }
        Ok(Box::new(report(self.journal, &self.dir)))
    }
}
