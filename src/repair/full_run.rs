//! One full run of a tree: the kept tests, the suite, and the lint and type-check commands.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{RepairInputs, restore};
use crate::in_place::TestIndex;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::notice::Notice;
use crate::model::problem::ServiceFailure;
use crate::model::record::CommitId;
use crate::model::repair::Goal;
use crate::model::suite::SuiteRun;
use crate::model::test::{FileResult, Status, TestId, TestResult};
use crate::os::cache;
use crate::project::tree::{FileEdits, Snapshot};
use crate::prove::{OldCodeRunner, confirm_new_helpers};
use crate::runner::{Purpose, retry};
use crate::store::journal::{RepairTrees, RunDir};
use crate::suite::compare::{SuiteSide, compare};
use crate::suite::plan::{self, SuiteChoice};
use crate::suite::{SuiteSnapshot, examine_base, note_flaky};
use crate::workspace::Workspace;

pub struct FullRun {
    pub snapshot: Snapshot,
    pub results: FullResults,
}

#[derive(Default, Serialize, Deserialize)]
pub struct FullResults {
    pub kept: Vec<FileResult>,
    /// A notice for each kept test that passed with changed helpers, and could not be tried on its bug.
    pub unproven_helpers: Vec<Notice>,
    pub suite: Option<SuiteRun>,
    /// The tests that were flaky, and did not simply pass in a second run of the whole suite either.
    pub still_flaky: Vec<TestId>,
    /// The service that did not start. Then there is nothing else.
    pub service: Option<TestResult>,
}

impl FullRun {
    pub fn side(&self) -> Option<SuiteSide<'_>> {
        self.results.suite.as_ref().map(|run| SuiteSide { snapshot: &self.snapshot, run })
    }

    /// Maps the name of each test that has moved since `earlier` to the name that it had there.
    pub fn old_names(&self, earlier: &FullRun) -> BTreeMap<TestId, TestId> {
        let sides = earlier.side().zip(self.side());
        sides.map(|(then, now)| compare(then, now).was_called).unwrap_or_default()
    }

    pub fn kept_file(&self, id: &Id) -> Option<&FileResult> {
        self.results.kept.iter().find(|file| file.id == *id)
    }

    pub fn own(&self) -> &[TestResult] {
        self.results.suite.as_ref().map_or(&[], |run| &run.results)
    }

    /// The results of the kept tests, each with the id of its file.
    pub fn kept(&self) -> impl Iterator<Item = (&Id, &TestResult)> {
        self.results.kept.iter().flat_map(|file| file.tests.iter().map(|result| (&file.id, result)))
    }
}

/// The parts of a repair that every full run in it shares.
pub struct FullRunner<'a> {
    pub workspace: &'a Workspace<'a>,
    pub inputs: &'a RepairInputs,
    pub goal: &'a Goal,
    pub dir: &'a RunDir,
}

impl FullRunner<'_> {
    fn choice(&self) -> SuiteChoice {
        SuiteChoice { lint: true, e2e: self.goal.e2e, ..SuiteChoice::default() }
    }

    fn cache_path(&self, snapshot: &Snapshot) -> PathBuf {
        self.dir.result(&Digest::of_json(&(snapshot.files.digest(), self.inputs.digest())))
    }

    /// Rebuilds the working tree as it was at the start of the repair, with `change` on top.
    pub fn tree_with(
        &self,
        head: &Option<CommitId>,
        trees: &RepairTrees,
        change: FileEdits,
    ) -> Result<Snapshot> {
        let mut all = restore(&trees.origin, self.dir)?;
        all.extend(change);
        self.workspace.patched(head, all, &self.inputs.config)
    }

    /// Gives the results of a tree that a change is compared with. A verdict never comes from the cache.
    pub fn cached_or_run(&self, snapshot: Snapshot) -> Result<FullRun> {
        match cache::load(&self.cache_path(&snapshot)) {
            Some(results) => Ok(FullRun { snapshot, results }),
            None => self.run(snapshot, &[]),
        }
    }

    /// Runs everything, starting with the targets that failed in `last`, and then those that were skipped.
    pub fn run(&self, snapshot: Snapshot, last: &[TestResult]) -> Result<FullRun> {
        let results = self.run_tests(&snapshot, last).or_else(|error| {
            let Some(ServiceFailure { name, why, log }) = error.downcast_ref() else {
                return Err(error);
            };
            let message = format!("service `{name}` {why}\n{log}");
            let result = TestResult::new(name, Status::NotRun, message);
            let service = Some(TestResult { output: log.clone(), ..result });
            Ok(FullResults { service, ..FullResults::default() })
        })?;
        cache::save(&self.cache_path(&snapshot), &results)?;
        Ok(FullRun { snapshot, results })
    }

    /// The runner starts with the kept tests that failed last.
    fn run_tests(&self, snapshot: &Snapshot, last: &[TestResult]) -> Result<FullResults> {
        let Self { workspace, inputs: RepairInputs { audit, config, jobs }, .. } = self;
        let runner = workspace.runner()?;
        let mut suite = plan::plan(&config.suite, snapshot, &self.choice())?;
        let mut open: Vec<_> = last.iter().filter(|result| !result.has_passed()).collect();
        open.sort_by_key(|result| !result.is_red() || result.status == Status::NotRun);
        suite.first = open.into_iter().map(|result| result.test.target.clone()).collect();
        let purpose = Purpose::Verdict { use_cache: false };
        let mut kept = match jobs.is_empty() {
            true => Vec::new(),
            false => workspace.run_tests(&runner, snapshot, config, jobs, purpose)?.files,
        };
        let today = &TestIndex::new(snapshot);
        let on_old_code = OldCodeRunner { workspace, runner: &runner, config, today };
        let unproven_helpers =
            confirm_new_helpers(on_old_code, &workspace.trunk()?, audit, &mut kept)?;
        let run = workspace.run_suite(&runner, snapshot, config, &suite, false)?;
        note_flaky(workspace, &run)?;
        // A test that fails once in each sandbox, as on a file that it leaves, looks flaky in any one run.
        let mut still_flaky: Vec<TestId> = run.flaky().map(|result| result.test.clone()).collect();
        if !still_flaky.is_empty() {
            let again = workspace.run_suite(&runner, snapshot, config, &suite, false)?;
            let expected = again.failures().map(|result| result.test.clone()).collect();
            // Names may differ from run to run, as in some JUnit reports.
            let ran_again = |test: &TestId| again.results.iter().any(|result| result.test == *test);
            still_flaky
                .retain(|test| ran_again(test) && retry::recurs(test, &again.results, &expected));
        }
        Ok(FullResults { kept, unproven_helpers, suite: Some(run), still_flaky, service: None })
    }

    pub fn suite_of_base(&self) -> Result<Option<SuiteSnapshot>> {
        let Some(base) = &self.goal.base else { return Ok(None) };
        let runner = self.workspace.runner()?;
        let config = &self.inputs.config;
        Ok(Some(examine_base(self.workspace, &runner, base, config, &self.choice())?.0))
    }
}
