//! Opening a run: a new one on the working tree, or one that was left.

use std::path::PathBuf;

use anyhow::Result;

use super::{Ground, Repair, restore};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::model::repair::{Driver, Goal, Journal, RunReport, RunState, USUAL_CYCLES};
use crate::model::report::{ActionLog, CheckReport};
use crate::os::{file, random_token};
use crate::project::tree::{FileEdits, Tree};
use crate::runner::Job;
use crate::store::config::Config;
use crate::store::journal::{Journals, RunDir, Trees};
use crate::workflow::{Workspace, patches};

#[derive(Default)]
pub struct RepairRequest {
    pub suite: bool,
    pub base: Option<String>,
    pub from_log: Option<PathBuf>,
    pub e2e: bool,
    pub max_cycles: Option<usize>,
    /// Work also on the tests that are disputed.
    pub retry_disputed: bool,
    /// The start of the id of a run to go on with. Empty is the newest that can go on.
    pub resume: Option<String>,
}

impl RepairRequest {
    fn covers_suite(&self) -> bool {
        self.suite || self.e2e || self.base.is_some() || self.from_log.is_some()
    }
}

/// What came of asking for a repair.
pub enum Start<T = Box<RunReport>> {
    /// The pins do not hold, or there are none.
    Refused(Box<CheckReport>),
    /// Nothing is red.
    Idle(ActionLog),
    Ran(T),
}

impl Workspace<'_> {
    pub(in crate::workflow) fn journals(&self) -> Journals {
        Journals::new(&self.checkout)
    }

    /// The inner error is for pins that do not hold.
    pub(super) fn ground(&self) -> Result<Result<Ground, Box<CheckReport>>> {
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        if !audit.changes.is_empty() {
            return Ok(Err(Box::new(CheckReport {
                changes: audit.changes,
                ..CheckReport::default()
            })));
        }
        let jobs = audit
            .kept
            .iter()
            .map(|(id, it)| Job::kept(id, &it.head.record.pin, it.test_files.clone()));
        Ok(Ok(Ground { jobs: jobs.collect(), config: Config::load(&self.store)?, audit }))
    }

    /// The same, and also refused if `request` leaves nothing to check.
    pub(super) fn ground_for(
        &self,
        request: &RepairRequest,
    ) -> Result<Result<Ground, Box<CheckReport>>> {
        let is_empty = |ground: &Ground| {
            ground.jobs.is_empty() && !request.covers_suite() && request.resume.is_none()
        };
        let hints = vec!["`--suite` repairs the project's own tests".into()];
        Ok(match self.ground()? {
            Ok(ground) if is_empty(&ground) => {
                Err(Box::new(CheckReport { hints, ..CheckReport::default() }))
            }
            other => other,
        })
    }

    /// The run that `request` names, or else a new one, which is not stored yet.
    pub(super) fn journal_for(&self, request: &RepairRequest, driver: Driver) -> Result<Journal> {
        let Some(typed) = &request.resume else { return self.new_journal(request, driver) };
        let mut journal = match typed.as_str() {
            "" => {
                let can_go_on = |it: &Journal| {
                    it.driver == driver && (it.state.is_open() || it.state == RunState::Red)
                };
                let newest = self.journals().all()?.into_iter().find(can_go_on);
                newest.ok_or_else(|| problem("there is no run to go on with", "start a new one"))?
            }
            typed => self.journal_named(typed)?,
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
        if request.retry_disputed {
            journal.disputes.clear();
        }
        if request.max_cycles.is_some() || journal.cycles.len() >= journal.goal.max_cycles {
            journal.goal.max_cycles =
                journal.cycles.len() + request.max_cycles.unwrap_or(USUAL_CYCLES);
        }
        Ok(Journal { state: RunState::Running, ending: String::new(), ..journal })
    }

    pub(super) fn journal_named(&self, typed: &str) -> Result<Journal> {
        let mut all = self.journals().all()?;
        let chosen = Id::choose(typed, all.iter().map(|journal| &journal.id), "run");
        let found = chosen.ok().and_then(|id| all.iter().position(|journal| journal.id == id));
        found.map(|at| all.swap_remove(at)).ok_or_else(|| {
            problem(
                format!("`{typed}` is not the start of the id of one run"),
                "`cargo keep report --list` lists the runs",
            )
        })
    }

    fn new_journal(&self, request: &RepairRequest, driver: Driver) -> Result<Journal> {
        let log = request.from_log.as_deref().map(|path| self.read_log(path)).transpose()?;
        let disputes = if request.retry_disputed { Vec::new() } else { self.disputes()? };
        Ok(Journal {
            id: Id::slug(&random_token()?[..8]),
            started: format!("{:.3}", jiff::Timestamp::now()),
            driver,
            agent: String::new(),
            goal: Goal {
                suite: request.covers_suite(),
                base: request.base.as_deref().map(|base| self.fork_point(base)).transpose()?,
                logged: log
                    .into_iter()
                    .flat_map(|log| log.failures)
                    .map(|(name, _)| name)
                    .collect(),
                e2e: request.e2e,
                max_cycles: request.max_cycles.unwrap_or(USUAL_CYCLES),
            },
            state: RunState::Running,
            ending: String::new(),
            head: None,
            before: None,
            now: None,
            cycles: Vec::new(),
            disputes: disputes.into_iter().map(|it| (it.id.to_string(), it.reason)).collect(),
            files: Vec::new(),
        })
    }

    /// Measures the run's trees, which for a new run are the working tree.
    pub(super) fn open_repair(
        &self,
        ground: Ground,
        mut journal: Journal,
        dir: RunDir,
    ) -> Result<Repair<'_, '_>> {
        let config = &ground.config;
        let trees = match dir.trees()? {
            Some(trees) => trees,
            None => {
                let working = self.snapshot(&Tree::Working, config)?;
                let origin =
                    patches::store(&self.uncommitted_changes(&working, config)?, &dir.blobs())?;
                journal.head = working.head;
                Trees { origin, change: Default::default(), config: Digest::of_json(config) }
            }
        };
        let measure = |change: &FileEdits| {
            let snapshot = self.tree_of_run((&journal, &dir, &trees), change, config)?;
            self.recall_or_measure(snapshot, &ground, &journal.goal, &dir)
        };
        // The base goes first, so that the build cache is left as the next cycle needs it.
        let on_base = if journal.before.is_none() {
            self.suite_of_base(&ground, &journal.goal)?
        } else {
            None
        };
        let (origin, now) = (measure(&FileEdits::new())?, measure(&restore(&trees.change, &dir)?)?);
        let mut repair =
            Repair { keep: self, ground, journal, dir, trees, origin, now, was_just_run: false };
        if repair.journal.before.is_none() {
            repair.journal.before = Some(repair.first_reading(on_base)?);
        }
        repair.journal.now = Some(repair.reading(&repair.now)?);
        Ok(repair)
    }

    /// Stores the run and measures it. A new one that does not get that far, or finds nothing red, leaves no trace.
    pub(super) fn start_repair(
        &self,
        ground: Ground,
        journal: Journal,
    ) -> Result<Result<Repair<'_, '_>, ActionLog>> {
        let (dir, is_new) = (self.journals().dir(&journal.id), journal.before.is_none());
        dir.save_journal(&journal)?;
        match self.open_repair(ground, journal, dir.clone()) {
            Ok(repair) if !is_new || !repair.journal.red().is_empty() => {
                repair.save().map(|()| Ok(repair))
            }
            Err(error) if !is_new => Err(error),
            opened => {
                file::remove(dir.path())?;
                opened.map(|repair| Err(repair.idle()))
            }
        }
    }
}

impl Repair<'_, '_> {
    pub(super) fn idle(&self) -> ActionLog {
        let (mut done, now) = (ActionLog::default(), self.journal.now.clone().unwrap_or_default());
        for (test, why) in &now.left_alone {
            done.step("Skipped", format!("{test}: {why}"));
        }
        now.unproven
            .iter()
            .filter(|_| !self.journal.goal.logged.is_empty())
            .for_each(|it| done.step("Skipped", it));
        let place =
            now.environment.map(|environment| format!(" {environment}")).unwrap_or_default();
        done.step("Finished", format!("there is nothing to fix, going by a run{place}"));
        done
    }
}
