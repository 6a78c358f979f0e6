//! `fix`: going round with an agent that we start in the scratch copy.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::cycle::AgentAttempt;
use super::start::{RepairOutcome, RepairRequest, open_repair, start_repair};
use super::terminal::DryRunReport;
use super::{Repair, RepairInputs, RunReport, dispute_in};
use crate::agent::{self, Agent, AgentArgs};
use crate::model::repair::{CycleOutcome, Driver, RunState};
use crate::model::suite::Cluster;
use crate::os::file;
use crate::os::interrupt::SignalGuard;
use crate::project::tree::{Scratch, TreeContent};
use crate::ui::terminal::announce_help;
use crate::ui::{Prompt, Reply, reply};
use crate::workspace::Workspace;

/// An agent that fails this often in a row without an edit is broken, and is not started again.
const MAX_AGENT_ERRORS: usize = 2;

/// Have your coding agent repair the red tests in a scratch copy
///
/// The change reaches your working tree only after one full run of the kept tests, the suite and the
/// lint and type-check commands is green. Otherwise it is saved as a patch.
#[derive(clap::Args)]
pub struct FixArgs {
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    request: RepairRequest,
    /// Print what is red and why, and start no agent
    #[arg(long)]
    dry_run: bool,
    /// Print the first brief, to paste into any agent, and start none
    #[arg(long, conflicts_with = "dry_run")]
    print_prompt: bool,
}

pub fn fix(workspace: &Workspace<'_>, args: &FixArgs) -> Reply {
    // That no agent is chosen matters only once the pins are known to hold.
    let inputs = RepairInputs::load_for(workspace, &args.request)?;
    if args.dry_run || args.print_prompt {
        return diagnose(workspace, inputs, args);
    }
    let _hint = SignalGuard::new(|| {
        announce_help("`cargo keep fix --resume --agent NAME` continues from the last cycle")
    });
    run_cycles(workspace, inputs, args)
}

/// Reports what is red, or the prompt that an agent would get first. No run is stored.
fn diagnose(workspace: &Workspace<'_>, inputs: RepairInputs, args: &FixArgs) -> Reply {
    let dir = workspace.journals().spare("diagnosis");
    file::remove(dir.path())?;
    let journal = args.request.journal(workspace, Driver::Fix)?;
    let repair = open_repair(workspace, inputs, journal, dir)?;
    if repair.journal.red().is_empty() {
        return reply(repair.idle());
    }
    match repair.journal.task().filter(|_| args.print_prompt) {
        Some(cause) => {
            let logs = repair.dir.path().display().to_string();
            reply(Prompt(repair.task(cause, None, logs)?.prompt()?))
        }
        None => reply(DryRunReport(RunReport::new(repair.journal, &repair.dir))),
    }
}

fn run_cycles(workspace: &Workspace<'_>, inputs: RepairInputs, args: &FixArgs) -> Reply {
    let agent = &agent::required(workspace, &args.agent)?;
    let scratch = Scratch::open(&workspace.project, &workspace.checkout, workspace.frontend)?;
    let mut journal = args.request.journal(workspace, Driver::Fix)?;
    journal.agent.clone_from(&agent.name);
    let client = workspace.journals().client("cargo keep fix", Duration::ZERO);
    // Journals lie beside the ledger, and its error says what to do where they are read-only.
    let client = client.or_else(|error| workspace.ledger.require_writable().and(Err(error)))?;
    let _claim = workspace.journals().dir(&journal.id).claim(&client)?;
    let mut repair = match start_repair(workspace, inputs, journal)? {
        RepairOutcome::Ran(repair) => repair,
        RepairOutcome::Idle(log) => return reply(log),
    };
    let mut agent_errors = 0;
    while !repair.finish_if_done()? {
        let Some(cause) = repair.journal.task() else { break };
        let did_fail = repair.hand_over(cause, agent, &scratch)?;
        agent_errors = if did_fail { agent_errors + 1 } else { 0 };
        if agent_errors == MAX_AGENT_ERRORS {
            let log = repair.agent_log(repair.journal.cycles.len());
            let why = format!("the agent keeps failing and changes nothing; see {}", log.display());
            repair.end(RunState::Red, why)?;
        }
    }
    reply(RunReport::new(repair.journal, &repair.dir))
}

impl Repair<'_> {
    fn agent_log(&self, cycle: usize) -> PathBuf {
        self.dir.path().join(format!("cycle-{cycle}/agent.log"))
    }

    /// One cycle. True if the agent failed and did nothing.
    fn hand_over(&mut self, cause: Cluster, agent: &Agent, scratch: &Scratch) -> Result<bool> {
        let store = agent::visible_store(self.workspace)?;
        let content = TreeContent { files: &self.now.snapshot.files, store: &store };
        scratch.materialize(content)?;
        let notes = scratch.workspace().join(scratch.notes());
        for red in self.journal.red() {
            let log = file::read(&self.dir.path().join(&red.log))?;
            file::write(&notes.join(&red.log), &log, file::WriteMode::Cache)?;
        }
        let task = self.task(cause, Some(Driver::Fix), scratch.notes().display().to_string())?;
        let prompt = task.prompt()?;
        self.dir.write(&format!("cycle-{}/brief.md", task.cycle), prompt.as_bytes())?;
        let log = self.agent_log(task.cycle);
        let title = format!("cycle {} of {}: {}", task.cycle, task.max_cycles, task.cause.summary);
        let files = self.likely_files(&task);
        let turn =
            agent::take_turn(self.workspace, agent, scratch, (&title, &prompt), &files, &log)?;

        let step = scratch.changes(content)?;
        let mut remarks = Vec::from_iter(turn.agent_error.clone());
        for (test, reason) in &turn.disputes {
            remarks.push(match dispute_in(self.workspace, &mut self.journal, test, reason) {
                Ok(()) => format!("the agent disputed {test}: {reason}"),
                Err(error) => format!("a dispute was not taken: {error:#}"),
            });
        }
        let task = task.cause;
        let hypothesis = turn.hypothesis;
        self.cycle(AgentAttempt { task, hypothesis, step, remarks, force_run: false }, &store)?;
        Ok(turn.agent_error.is_some()
            && self.journal.last_outcome() == Some(CycleOutcome::NoChange))
    }
}
