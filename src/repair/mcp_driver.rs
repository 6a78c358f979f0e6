//! The loop one step at a time, for an agent that is running already and edits the working tree.

use anyhow::Result;

use super::cycle::AgentAttempt;
use super::start::{RepairOutcome, RepairRequest, journal_named, open_repair, start_repair};
use super::{Repair, RepairInputs, RunReport, dispute_in};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::model::repair::{BRIEF, Driver, Journal, RunState};
use crate::os::lock::Lock;
use crate::project::tree::{FileEdits, Tree};
use crate::store::config;
use crate::store::journal::{Client, RunDir};
use crate::workspace::Workspace;

/// An agent's word that its edits are ready to be judged.
pub struct EditsReady {
    pub hypothesis: String,
    /// Rely on no earlier result, not even of the tree that the run began with.
    pub restart: bool,
}

/// The run that is open; or the newest, if the working tree may still have edits that it did not let pass. A
/// new run would take those for the state to compare with.
pub fn unfinished_run(workspace: &Workspace<'_>) -> Result<Option<Journal>> {
    let head = workspace.head()?;
    let mut journals = workspace.journals().all()?.into_iter();
    Ok(journals.find(|run| run.driver == Driver::Mcp).filter(|run| match run.state {
        RunState::Held => run.head == head,
        RunState::Red => run.head == head && run.was_just_rejected(),
        state => state.is_open(),
    }))
}

/// Two runs would judge each other's edits, so one that is unfinished is continued.
pub fn start(
    workspace: &Workspace<'_>,
    client: &Client,
    mut request: RepairRequest,
) -> Result<RepairOutcome> {
    let one_at_a_time =
        Lock::take(workspace.journals().spare("start").path(), "its runs", workspace.frontend)?;
    if let Some(open) = unfinished_run(workspace)? {
        let goal = &open.goal;
        let id = open.id.to_string();
        let asks_more = request.suite && !goal.suite
            || request.e2e && !goal.e2e
            || request.base.is_some() && goal.base.is_none();
        let why = match &request.resume {
            Some(asked) if !id.starts_with(asked) => Some("is unfinished"),
            _ if asks_more => Some("is unfinished, and was started with other options"),
            None if open.before.is_some() && open.head != workspace.head()? => {
                Some("is unfinished, and began on another commit")
            }
            _ => None,
        };
        if let Some(why) = why {
            let help = format!("pass only `run: \"{id}\"` to continue it, or call abort");
            return Err(problem(format!("run {id} {why}"), help));
        }
        request.resume = Some(id);
    }
    let inputs = RepairInputs::load_for(workspace, &request)?;
    let mut journal = request.journal(workspace, Driver::Mcp)?;
    journal.agent.clone_from(&client.name);
    let dir = workspace.journals().dir(&journal.id);
    let _claim = dir.claim(client)?;
    dir.save_journal(&journal)?;
    drop(one_at_a_time);
    Ok(match start_repair(workspace, inputs, journal)? {
        RepairOutcome::Ran(repair) => RepairOutcome::Ran(repair.hand_back(client, false)?),
        RepairOutcome::Idle(log) => RepairOutcome::Idle(log),
    })
}

pub fn signal(
    workspace: &Workspace<'_>,
    client: &Client,
    run: &Id,
    signal: EditsReady,
) -> Result<RepairOutcome> {
    let (journal, dir, _claim) = claim(workspace, client, run, false)?;
    let inputs = RepairInputs::load(workspace)?;
    if dir.trees()?.is_some_and(|trees| trees.config != Digest::of_json(&inputs.config)) {
        return Err(problem(
            format!("{} has changed since the run began", config::PATH),
            "put it back; if a person changed it, abort the run and start a new one",
        ));
    }
    if signal.restart {
        dir.forget_results()?;
    }
    let mut repair = open_repair(workspace, inputs, journal, dir)?;
    let working = workspace.snapshot(&Tree::Working, &repair.inputs.config)?;
    let step = working.changes_from(&repair.now.snapshot)?;
    let last = || Some(repair.journal.cycles.last()?.task.clone());
    let first = || repair.journal.before.as_ref()?.clusters.first().cloned();
    let task = repair.journal.task().or_else(last).or_else(first);
    let task = task.ok_or_else(|| problem("nothing was red when this run began", "abort it"))?;
    let hypothesis = signal.hypothesis;
    let attempt = AgentAttempt { task, hypothesis, step, remarks: Vec::new(), force_run: true };
    repair.cycle(attempt, &FileEdits::new())?;
    repair.hand_back(client, true).map(RepairOutcome::Ran)
}

pub fn dispute(
    workspace: &Workspace<'_>,
    client: &Client,
    run: &Id,
    test: &str,
    reason: &str,
) -> Result<RepairOutcome> {
    let (mut journal, dir, _claim) = claim(workspace, client, run, false)?;
    dispute_in(workspace, &mut journal, test, reason)?;
    dir.save_journal(&journal)?;
    let repair = open_repair(workspace, RepairInputs::load(workspace)?, journal, dir)?;
    repair.hand_back(client, false).map(RepairOutcome::Ran)
}

/// Pauses or aborts the run. The working tree stays as it is.
pub fn stop(
    workspace: &Workspace<'_>,
    client: &Client,
    run: &Id,
    state: RunState,
) -> Result<RunReport> {
    let (journal, dir, _claim) = claim(workspace, client, run, state == RunState::Aborted)?;
    let journal =
        Journal { state, ending: format!("{} by {}", state.name(), client.name), ..journal };
    dir.save_journal(&journal)?;
    dir.release()?;
    if state == RunState::Aborted {
        dir.forget_work()?;
    }
    Ok(RunReport::new(journal, &dir))
}

/// Any call shows that the client has not gone quiet.
pub fn renew(workspace: &Workspace<'_>, client: &Client, run: &Id) -> Result<()> {
    let dir = workspace.journals().dir(run);
    match dir.journal()? {
        Some(journal) if journal.state == RunState::Running => dir.renew(client),
        _ => Ok(()),
    }
}

fn claim(
    workspace: &Workspace<'_>,
    client: &Client,
    run: &Id,
    is_to_abort: bool,
) -> Result<(Journal, RunDir, Lock)> {
    let dir = workspace.journals().dir(run);
    let claim = dir.claim(client)?;
    let journal = journal_named(workspace, run.as_str())?;
    let can_go_on = matches!(journal.state, RunState::Held | RunState::Red);
    if !(journal.state.is_open() || is_to_abort && can_go_on) {
        dir.release()?;
        let message = format!("run {run} has ended: {}", journal.ending);
        return Err(problem(message, "call start_run"));
    }
    Ok((Journal { state: RunState::Running, ending: String::new(), ..journal }, dir, claim))
}

impl Repair<'_> {
    /// A green counts only if `is_judged`, which says that the working tree itself has just been run.
    fn hand_back(mut self, client: &Client, is_judged: bool) -> Result<Box<RunReport>> {
        // The agent may have gone on editing while the tests ran.
        let working = || self.workspace.snapshot(&Tree::Working, &self.inputs.config);
        let is_current = is_judged && working()?.differences(&self.now.snapshot).is_empty();
        let may_end =
            is_current && !self.journal.was_just_rejected() || !self.journal.red().is_empty();
        if !(may_end && self.finish_if_done()?) {
            if let Some(cause) = self.journal.task() {
                let task =
                    self.task(cause, Some(Driver::Mcp), self.dir.path().display().to_string())?;
                self.dir.write(BRIEF, task.prompt()?.as_bytes())?;
            }
            self.dir.renew(client)?;
        }
        Ok(Box::new(RunReport::new(self.journal, &self.dir)))
    }
}
