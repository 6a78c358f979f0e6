//! Opens a run: a new one on the working tree, or one that was left.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;

use super::full_run::FullRunner;
use super::{Repair, RepairInputs, RunReport, restore};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::names::{self, ChosenTest};
use crate::model::problem::{help_for, problem};
use crate::model::repair::{Driver, Goal, Journal, MOST_CYCLES, RunState, USUAL_CYCLES};
use crate::model::test::TestTarget;
use crate::os::{file, random_token};
use crate::project::tree::{FileEdits, Tree};
use crate::store::journal::{RepairTrees, RunDir};
use crate::suite::read_log;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::{Workspace, patches};

/// The options that say what a run is to repair.
#[derive(clap::Args, Default)]
pub struct RepairRequest {
    /// Repair only these kept tests; with `--suite`, they may be the project's own
    #[arg(value_name = "TEST")]
    pub tests: Vec<String>,
    /// Repair only the tests of this package
    #[arg(short, long = "package", value_name = "NAME")]
    pub packages: Vec<String>,
    /// Let the agent edit or remove this test of the project's own, such as one that expects the old behaviour
    #[arg(long, value_name = "NAME")]
    pub allow: Vec<String>,
    /// Repair the project's own failing tests too
    #[arg(long)]
    pub suite: bool,
    /// As `--suite`, but leave alone what fails where this branch left REV
    #[arg(long, visible_alias = "baseline", value_name = "REV")]
    pub base: Option<String>,
    /// As `--suite`, but only for the failures in this log, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    pub from_log: Option<PathBuf>,
    /// As `--suite`, with the config's end-to-end command
    #[arg(long)]
    pub e2e: bool,
    /// How many cycles the agent gets, from 1 to 30 [default: 5]
    #[arg(long = "max-iterations", value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_CYCLES as u64))]
    pub max_cycles: Option<usize>,
    /// Work also on tests that are disputed
    #[arg(long)]
    pub retry_disputed: bool,
    /// Continue a run, named by the start of its id [default: the newest unfinished one]
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "",
          conflicts_with_all = ["tests", "packages", "suite", "base", "from_log", "e2e", "dry_run", "print_prompt"])]
    pub resume: Option<String>,
}

impl RepairRequest {
    pub fn covers_suite(&self) -> bool {
        self.suite || self.e2e || self.base.is_some() || self.from_log.is_some()
    }

    /// Finds the run that this request names, or else a new one, which is not stored yet.
    pub fn journal(&self, workspace: &Workspace<'_>, driver: Driver) -> Result<Journal> {
        let Some(typed) = &self.resume else { return self.new_journal(workspace, driver) };
        let mut journal = match typed.as_str() {
            "" => {
                let can_go_on = |run: &Journal| {
                    run.driver == driver && (run.state.is_open() || run.state == RunState::Red)
                };
                let newest = workspace.journals().all()?.into_iter().find(can_go_on);
                newest.ok_or_else(|| problem("there is no run to continue", "start a new one"))?
            }
            typed => journal_named(workspace, typed)?,
        };
        let refusal = match (journal.state, journal.driver) {
            (RunState::Fixed | RunState::Aborted, _) => {
                Some(format!("is {}", journal.state.name()))
            }
            (_, Driver::Mcp) if driver != Driver::Mcp => {
                Some("is an MCP client's, which edits the working tree".into())
            }
            (_, Driver::Fix) if driver != Driver::Fix => {
                Some("was started by `cargo keep fix`".into())
            }
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(problem(format!("run {} {refusal}", journal.id), "start a new run"));
        }
        journal.goal.allowed.extend(self.allow.clone());
        if self.retry_disputed {
            journal.disputes.clear();
        }
        if self.max_cycles.is_some() || journal.cycles.len() >= journal.goal.max_cycles {
            journal.goal.max_cycles =
                journal.cycles.len() + self.max_cycles.unwrap_or(USUAL_CYCLES);
        }
        Ok(Journal { state: RunState::Running, ending: String::new(), ..journal })
    }

    /// Spells out the kept tests among `tests`. The others can be found only once the suite has run.
    fn full_names(&self, workspace: &Workspace<'_>) -> Result<Vec<String>> {
        let audit = workspace.audit(&workspace.lock()?)?;
        let known = audit.names(audit.kept.keys());
        let full_name = |typed: &String| match names::choose(typed, &known, "kept test") {
            Ok(ChosenTest { id, test }) => {
                Ok(TestTarget::kept(&id).test(&test.unwrap_or_default()).to_string())
            }
            Err(_) if self.covers_suite() && !typed.starts_with("kept/") => Ok(typed.clone()),
            Err(error) => {
                let help = help_for(&error).unwrap_or_default()
                    + "\nfor one of the project's own tests, add `--suite`";
                Err(problem(error.to_string(), help))
            }
        };
        self.tests.iter().map(full_name).collect()
    }

    fn new_journal(&self, workspace: &Workspace<'_>, driver: Driver) -> Result<Journal> {
        let log = self.from_log.as_deref().map(|path| read_log(workspace, path)).transpose()?;
        let disputes = if self.retry_disputed {
            Vec::new()
        } else {
            workspace.disputes(&workspace.lock()?)?
        };
        Ok(Journal {
            id: Id::slug(&random_token()?[..8]),
            started: format!("{:.3}", jiff::Timestamp::now()),
            driver,
            agent: String::new(),
            goal: Goal {
                suite: self.covers_suite(),
                base: self.base.as_deref().map(|base| workspace.fork_point(base)).transpose()?,
                logged: log
                    .into_iter()
                    .flat_map(|log| log.failures)
                    .map(|(name, _)| name)
                    .collect(),
                only: self.full_names(workspace)?,
                packages: self.packages.clone(),
                allowed: self.allow.clone(),
                e2e: self.e2e,
                max_cycles: self.max_cycles.unwrap_or(USUAL_CYCLES),
            },
            state: RunState::Running,
            ending: String::new(),
            head: None,
            before: None,
            now: None,
            cycles: Vec::new(),
            disputes: disputes.into_iter().map(|open| (open.id.to_string(), open.reason)).collect(),
            files: Vec::new(),
        })
    }
}

pub enum RepairOutcome<T = RunReport> {
    /// Nothing is red.
    Idle(ActionLog),
    Ran(Box<T>),
}

pub fn journal_named(workspace: &Workspace<'_>, typed: &str) -> Result<Journal> {
    let all = workspace.journals().all()?;
    let chosen = Id::choose(typed, all.iter().map(|journal| &journal.id), "run").ok();
    all.into_iter().find(|journal| Some(&journal.id) == chosen.as_ref()).ok_or_else(|| {
        let message = format!("`{typed}` is not the start of the id of one run");
        problem(message, "`cargo keep report --list` lists the runs")
    })
}

/// Measures the run's trees, which for a new run are the working tree.
pub fn open_repair<'w>(
    workspace: &'w Workspace<'w>,
    inputs: RepairInputs,
    mut journal: Journal,
    dir: RunDir,
) -> Result<Repair<'w>> {
    let config = &inputs.config;
    let trees = match dir.trees()? {
        Some(trees) => trees,
        None => {
            let working = workspace.snapshot(&Tree::Working, config)?;
            let uncommitted = working.changes_from(&workspace.committed(&working, config)?)?;
            let origin = patches::store(&uncommitted, &dir.blobs())?;
            journal.head = working.head;
            RepairTrees { origin, change: Default::default(), config: Digest::of_json(config) }
        }
    };
    let runner = FullRunner { workspace, inputs: &inputs, goal: &journal.goal, dir: &dir };
    let measure = |change| runner.cached_or_run(runner.tree_with(&journal.head, &trees, change)?);
    // The base goes first, so that the build cache is left as the next cycle needs it.
    let on_base = if journal.before.is_none() { runner.suite_of_base()? } else { None };
    let origin = measure(FileEdits::new())?;
    let now = measure(restore(&trees.change, &dir)?)?;
    let mut repair =
        Repair { workspace, inputs, journal, dir, trees, origin, now, was_just_run: false };
    if repair.journal.before.is_none() {
        repair.journal.before = Some(repair.first_summary(on_base)?);
    }
    repair.journal.now = Some(repair.summary(&repair.now)?);
    repair.try_nearby_inputs().map(|()| repair)
}

/// Stores the run and measures it. A new one that does not get that far, or finds nothing red, leaves no trace.
pub fn start_repair<'w>(
    workspace: &'w Workspace<'w>,
    inputs: RepairInputs,
    journal: Journal,
) -> Result<RepairOutcome<Repair<'w>>> {
    let dir = workspace.journals().dir(&journal.id);
    let is_new = journal.before.is_none();
    dir.save_journal(&journal)?;
    match open_repair(workspace, inputs, journal, dir.clone()) {
        Ok(repair) if !is_new || !repair.journal.red().is_empty() => {
            repair.save().map(|()| RepairOutcome::Ran(Box::new(repair)))
        }
        Err(error) if !is_new => Err(error),
        opened => {
            file::remove(dir.path())?;
            opened.map(|repair| RepairOutcome::Idle(repair.idle()))
        }
    }
}

impl Repair<'_> {
    pub fn idle(&self) -> ActionLog {
        let mut log = ActionLog::default();
        let now = self.journal.now.clone().unwrap_or_default();
        for (test, why) in &now.left_alone {
            log.step(StepKind::Skipped, format!("{test}: {why}"));
        }
        if !self.journal.goal.logged.is_empty() {
            now.unproven.iter().for_each(|line| log.step(StepKind::Skipped, line));
        }
        let place = now.environment.map_or(String::new(), |sandbox| format!(" {sandbox}"));
        log.step(StepKind::Finished, format!("there is nothing to fix, going by a run{place}"));
        log
    }
}
