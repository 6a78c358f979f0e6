//! One full run of a tree: the kept tests, the suite, and the lint and type-check commands.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::RepairInputs;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::ServiceFailure;
use crate::model::repair::Goal;
use crate::model::suite::SuiteRun;
use crate::model::test::{FileResult, Status, TestId, TestResult};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::runner::{Purpose, retry};
use crate::store::journal::RunDir;
use crate::suite::compare::SuiteSide;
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
    pub suite: Option<SuiteRun>,
    /// Those that were flaky, and did not simply pass in a second run of the whole suite either.
    pub still_flaky: Vec<TestId>,
    /// One that did not start. Then there is nothing else.
    pub service: Option<TestResult>,
}

impl FullRun {
    pub fn side(&self) -> Option<SuiteSide<'_>> {
        self.results.suite.as_ref().map(|run| SuiteSide { snapshot: &self.snapshot, run })
    }

    pub fn own(&self) -> &[TestResult] {
        self.results.suite.as_ref().map_or(&[], |run| &run.results)
    }

    /// The results of the kept tests, each with the id of its file.
    pub fn kept(&self) -> impl Iterator<Item = (&Id, &TestResult)> {
        self.results.kept.iter().flat_map(|file| file.tests.iter().map(|result| (&file.id, result)))
    }
}

fn choice(goal: &Goal) -> SuiteChoice {
    SuiteChoice { lint: true, e2e: goal.e2e, ..SuiteChoice::default() }
}

fn key(snapshot: &Snapshot, inputs: &RepairInputs) -> Digest {
    Digest::of_json(&(snapshot.files.digest(), inputs.digest()))
}

/// For the trees that a change is compared with. A verdict never comes from here.
pub fn cached_or_run_fully(
    workspace: &Workspace<'_>,
    snapshot: Snapshot,
    inputs: &RepairInputs,
    goal: &Goal,
    dir: &RunDir,
) -> Result<FullRun> {
    match cache::load(&dir.result(&key(&snapshot, inputs))) {
        Some(results) => Ok(FullRun { snapshot, results }),
        None => run_fully(workspace, snapshot, inputs, goal, dir, &[]),
    }
}

/// What failed in `last` goes first, and then what was skipped.
pub fn run_fully(
    workspace: &Workspace<'_>,
    snapshot: Snapshot,
    inputs: &RepairInputs,
    goal: &Goal,
    dir: &RunDir,
    last: &[TestResult],
) -> Result<FullRun> {
    let results = match run_everything(workspace, &snapshot, inputs, goal, last) {
        Ok(results) => results,
        Err(error) => {
            let Some(ServiceFailure { name, why, log }) = error.downcast_ref() else {
                return Err(error);
            };
            let case =
                TestResult::new(name, Status::NotRun, format!("service `{name}` {why}\n{log}"));
            FullResults {
                service: Some(TestResult { output: log.clone(), ..case }),
                ..FullResults::default()
            }
        }
    };
    cache::save(&dir.result(&key(&snapshot, inputs)), &results)?;
    Ok(FullRun { snapshot, results })
}

/// The runner starts with the kept tests that failed last.
fn run_everything(
    workspace: &Workspace<'_>,
    snapshot: &Snapshot,
    inputs: &RepairInputs,
    goal: &Goal,
    last: &[TestResult],
) -> Result<FullResults> {
    let runner = workspace.runner()?;
    let RepairInputs { config, jobs, .. } = inputs;
    let mut suite = plan::plan(&config.suite, snapshot, &choice(goal))?;
    let mut open: Vec<_> = last.iter().filter(|result| !result.has_passed()).collect();
    open.sort_by_key(|result| !result.is_red() || result.status == Status::NotRun);
    suite.first = open.into_iter().map(|result| result.test.target.clone()).collect();
    let kept = match jobs.is_empty() {
        true => Vec::new(),
        false => {
            workspace
                .run_tests(&runner, snapshot, config, jobs, Purpose::Verdict { use_cache: false })?
                .files
        }
    };
    let run = workspace.run_suite(&runner, snapshot, config, &suite, false)?;
    note_flaky(workspace, &run)?;
    // A test that fails once in each sandbox, as on a file that it leaves, looks flaky in any one run.
    let mut still_flaky: Vec<TestId> = run.flaky().map(|result| result.test.clone()).collect();
    if !still_flaky.is_empty() {
        let again = workspace.run_suite(&runner, snapshot, config, &suite, false)?;
        let expected = again.failures().map(|result| result.test.clone()).collect();
        still_flaky.retain(|test| retry::recurs(test, &again.results, &expected));
    }
    Ok(FullResults { kept, suite: Some(run), still_flaky, service: None })
}

pub fn suite_of_base(
    workspace: &Workspace<'_>,
    inputs: &RepairInputs,
    goal: &Goal,
) -> Result<Option<SuiteSnapshot>> {
    let examine =
        |base| examine_base(workspace, &workspace.runner()?, base, &inputs.config, &choice(goal));
    Ok(goal.base.as_ref().map(examine).transpose()?.map(|(examined, _)| examined))
}
