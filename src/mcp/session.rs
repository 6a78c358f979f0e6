//! One client's session: its run, and the one piece of work that goes on while it waits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::replies;
use super::tools::{self, Call, SignalKind};
use crate::approval::dispute;
use crate::in_place::TestIndex;
use crate::model::event::{Event, Observer};
use crate::model::id::Id;
use crate::model::outcome::SandboxKind;
use crate::model::pin::StoreArea;
use crate::model::problem::{NoEngine, problem};
use crate::model::repair::{MOST_CYCLES, RunState};
use crate::os::locked;
use crate::repair::mcp_driver::{self, EditsReady, unfinished_run};
use crate::repair::{RepairOutcome, RepairRequest, all_runs, run_named};
use crate::store::findings::Reported;
use crate::store::journal::Client;
use crate::workspace::{Frontend, Invocation, Settings, TestPlace, Workspace};
use crate::{inbox, status};

/// Some clients give up on a call after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
const POLL: Duration = Duration::from_millis(25);

pub struct McpSession {
    /// The place from which the workspace is found.
    start: Mutex<PathBuf>,
    sandbox: Option<SandboxKind>,
    quiet_after: Duration,
    state: Mutex<SessionState>,
    work: Mutex<Option<JoinHandle<Result<Value>>>>,
}

#[derive(Default)]
struct SessionState {
    client: Option<Arc<Client>>,
    run: Option<Id>,
    /// The candidates that this client has submitted.
    submitted: Vec<Id>,
    progress: String,
}

impl McpSession {
    pub fn new(invocation: &Invocation, quiet_after: Duration) -> Self {
        let start = Mutex::new(invocation.start.to_owned());
        let sandbox = invocation.settings.sandbox;
        Self { start, sandbox, quiet_after, state: Mutex::default(), work: Mutex::default() }
    }

    fn workspace(&self) -> Result<Workspace<'_>> {
        Workspace::open(&locked(&self.start), Settings { frontend: self, sandbox: self.sandbox })
    }

    /// Moves to the worktree that holds `dir`. A run stays with the worktree in which it was started.
    pub fn follow(&self, dir: &Path) -> Result<()> {
        let here = self.workspace()?.project;
        let Some(there) = here.in_worktree_of(dir) else {
            let message =
                format!("{} is not in a worktree of {}", dir.display(), here.root.display());
            let is_here = dir.canonicalize().is_ok_and(|dir| dir.starts_with(&here.root));
            return if is_here { Ok(()) } else { Err(problem(message, "leave out `cwd`")) };
        };
        if there.root != here.root {
            if locked(&self.work).is_some() {
                return Err(problem("your last call has not finished", "call wait, without `cwd`"));
            }
            *locked(&self.start) = there.workspace_root();
            *locked(&self.state) = SessionState::default();
        }
        Ok(())
    }

    fn client(&self, workspace: &Workspace<'_>, name: &str) -> Result<Arc<Client>> {
        let mut state = locked(&self.state);
        let connect = || workspace.journals().client(name, self.quiet_after).map(Arc::new);
        let client = state.client.take().map_or_else(connect, Ok)?;
        Ok(state.client.insert(client).clone())
    }

    fn run(&self) -> Result<Id> {
        locked(&self.state).run.clone().ok_or_else(|| problem("you have no run", "call start_run"))
    }

    pub fn answer(
        self: Arc<Self>,
        call: Call,
        name: &str,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Value> {
        let workspace = &self.workspace()?;
        let client = self.client(workspace, name)?;
        let run = self.run();
        run.iter().try_for_each(|run| mcp_driver::renew(workspace, &client, run))?;
        match call {
            Call::Status(tools::Nothing {}) => {
                let run = run.ok().map(|run| run_named(workspace, run.as_str())).transpose()?;
                Ok(replies::status(&status::status(workspace)?, run.as_ref(), &places(workspace)?))
            }
            Call::Runs(tools::Nothing {}) => Ok(replies::runs(&all_runs(workspace)?)),
            Call::Failure(args) => {
                let run = run_named(workspace, run?.as_str())?;
                replies::failure(&run, &args.test, &places(workspace)?)
            }
            Call::Wait(_) if locked(&self.work).is_none() => {
                Ok(replies::run(&run_named(workspace, run?.as_str())?))
            }
            Call::Wait(tools::Wait { seconds }) => {
                let limit = seconds.map_or(LONGEST_WAIT, Duration::from_secs);
                self.wait(limit.min(LONGEST_WAIT), is_cancelled)
            }
            call => {
                let mut work = locked(&self.work);
                let session = self.clone();
                if work.as_ref().is_some_and(|work| !work.is_finished()) {
                    return Err(problem("your last call has not finished", "call wait"));
                }
                *work = Some(std::thread::spawn(move || session.carry_out(call, &client)));
                drop(work);
                self.wait(LONGEST_WAIT, is_cancelled)
            }
        }
    }

    /// A result that nobody waits for any longer stays for the next `wait`.
    fn wait(&self, limit: Duration, is_cancelled: &dyn Fn() -> bool) -> Result<Value> {
        let started = Instant::now();
        while !is_cancelled() {
            if let Some(work) = locked(&self.work).take_if(|work| work.is_finished()) {
                return work.join().unwrap_or_else(|_| Err(anyhow!("the work ended in a panic")));
            }
            if started.elapsed() + POLL >= limit {
                break;
            }
            std::thread::sleep(POLL);
        }
        Ok(replies::still_waiting(&locked(&self.state).progress))
    }

    fn submit(&self, workspace: &Workspace<'_>, args: tools::Submit) -> Result<Value> {
        let tools::Submit { source, finding, id, question, package, features, module, base } = args;
        let source = Some(source);
        let module = module.map(Into::into);
        let reported =
            Reported { id, finding, question, source, file: None, package, features, module };
        let own = locked(&self.state).submitted.clone();
        let report = inbox::submit(workspace, reported, base.as_deref(), own)?;
        let ids = report.findings.iter().map(|finding| finding.candidate.id.clone());
        locked(&self.state).submitted.extend(ids);
        Ok(replies::submitted(&report))
    }

    fn carry_out(&self, call: Call, client: &Client) -> Result<Value> {
        let workspace = &self.workspace()?;
        let stop = |run: Id, state| mcp_driver::stop(workspace, client, &run, state).map(Box::new);
        let step = match call {
            Call::Submit(args) => return self.submit(workspace, args),
            Call::Start(tools::Start { run, suite, base, e2e, max_iterations: max_cycles }) => {
                if let Some(cycles) = max_cycles.filter(|n| !(1..=MOST_CYCLES).contains(n)) {
                    let help = format!("choose from 1 to {MOST_CYCLES}");
                    return Err(problem(format!("max_iterations is {cycles}"), help));
                }
                let defaults = RepairRequest::default();
                let request =
                    RepairRequest { suite, base, e2e, max_cycles, resume: run, ..defaults };
                mcp_driver::start(workspace, client, request)?
            }
            Call::Signal(tools::Signal { hypothesis, kind }) => {
                if hypothesis.trim().is_empty() {
                    let help = "say what you take the cause to be";
                    return Err(problem("a signal needs a hypothesis", help));
                }
                let signal = EditsReady { hypothesis, restart: kind == SignalKind::Restart };
                mcp_driver::signal(workspace, client, &self.run()?, signal)?
            }
            Call::Dispute(tools::DisputeTest { test, reason }) => match self.run() {
                Ok(run) if run_named(workspace, run.as_str())?.journal.state.is_open() => {
                    mcp_driver::dispute(workspace, client, &run, &test, &reason)?
                }
                _ => return Ok(replies::steps("disputed", &dispute(workspace, &test, &reason)?)),
            },
            Call::Abort(tools::Abort { confirm: false }) => {
                let help = "pass `confirm: true`, or call pause";
                return Err(problem("an aborted run cannot be continued", help));
            }
            Call::Abort(_) => {
                let run =
                    unfinished_run(workspace)?.map_or_else(|| self.run(), |run| Ok(run.id))?;
                RepairOutcome::Ran(stop(run, RunState::Aborted)?)
            }
            Call::Pause(_) => RepairOutcome::Ran(stop(self.run()?, RunState::Paused)?),
            Call::Status(_) | Call::Runs(_) | Call::Failure(_) | Call::Wait(_) => {
                return Err(anyhow!("this call is answered at once"));
            }
        };
        match step {
            RepairOutcome::Ran(run) => {
                locked(&self.state).run = Some(run.journal.id.clone());
                Ok(replies::run(&run))
            }
            RepairOutcome::Idle(log) => Ok(replies::steps("nothing-to-fix", &log)),
        }
    }
}

/// Finds each kept test in the working tree, including those that have changed.
fn places(workspace: &Workspace<'_>) -> Result<BTreeMap<Id, TestPlace>> {
    let snapshot = workspace.working_tree()?;
    let index = TestIndex::new(&snapshot);
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let place = |id: &Id| {
        let placement = &audit.baseline(id)?.pin().placement;
        let files = store.test_files(StoreArea::Kept, id).ok().flatten().unwrap_or_default();
        Some((id.clone(), TestPlace::of(&index, id, placement, &files.source())))
    };
    Ok(audit.ids().into_iter().filter_map(place).collect())
}

impl Observer for McpSession {
    fn notify(&self, event: Event<'_>) {
        locked(&self.state).progress = match event {
            Event::Waiting(what) => format!("waiting for another cargo keep to finish with {what}"),
            Event::Compiled { name, .. } => format!("compiled {name}"),
            Event::Tested { done, of } => format!("{done} of {of} tests have run"),
            _ => return,
        };
    }
}

impl Frontend for McpSession {
    fn is_interactive(&self) -> bool {
        false
    }

    fn may_run_locally(&self, _: &NoEngine, _: &Path) -> Result<bool> {
        Ok(false)
    }
}
