//! One full run of a tree: the kept tests, the suite, and the lint and type-check commands.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Ground;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::ServiceFailure;
use crate::model::repair::Goal;
use crate::model::suite::{Ending, OwnResult, SuiteRun, TestId};
use crate::model::verdict::{Case, FileResult, Status};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::runner::Purpose;
use crate::store::journal::RunDir;
use crate::workflow::Workspace;
use crate::workflow::suite::Examined;
use crate::workflow::suite::compare::Side;
use crate::workflow::suite::plan::{self, Choice};

pub struct Measured {
    pub snapshot: Snapshot,
    pub results: Results,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub kept: Vec<FileResult>,
    pub suite: Option<SuiteRun>,
    /// Those that were flaky, and did not simply pass in a second run of the whole suite either.
    pub unsteady: Vec<TestId>,
    /// One that did not start. Then there is nothing else.
    pub service: Option<Case>,
}

impl Measured {
    pub fn side(&self) -> Option<Side<'_>> {
        self.results.suite.as_ref().map(|run| Side { snapshot: &self.snapshot, run })
    }

    pub fn own(&self) -> &[OwnResult] {
        self.results.suite.as_ref().map_or(&[], |run| &run.results)
    }

    pub fn kept(&self) -> impl Iterator<Item = (&Id, &Case)> {
        self.results.kept.iter().flat_map(|file| file.cases.iter().map(|case| (&file.id, case)))
    }
}

/// Unlike its id, this cannot be the name of one of the project's own tests.
pub fn kept_name(id: &Id, case: &Case) -> String {
    format!("kept/{id}::{}", case.name)
}

fn choice(goal: &Goal) -> Choice {
    Choice { lint: true, e2e: goal.e2e, ..Choice::default() }
}

fn key(snapshot: &Snapshot, ground: &Ground) -> Digest {
    Digest::of_json(&(snapshot.files.digest(), ground.digest()))
}

impl Workspace<'_> {
    /// For the trees that a change is compared with. A verdict never comes from here.
    pub(super) fn recall_or_measure(
        &self,
        snapshot: Snapshot,
        ground: &Ground,
        goal: &Goal,
        dir: &RunDir,
    ) -> Result<Measured> {
        match cache::load(&dir.result(&key(&snapshot, ground))) {
            Some(results) => Ok(Measured { snapshot, results }),
            None => self.measure(snapshot, ground, goal, dir, &[]),
        }
    }

    /// What failed in `last` goes first, and then what was skipped.
    pub(super) fn measure(
        &self,
        snapshot: Snapshot,
        ground: &Ground,
        goal: &Goal,
        dir: &RunDir,
        last: &[OwnResult],
    ) -> Result<Measured> {
        let results = match self.run_everything(&snapshot, ground, goal, last) {
            Ok(results) => results,
            Err(error) => {
                let Some(ServiceFailure { name, why, log }) = error.downcast_ref() else {
                    return Err(error);
                };
                let case =
                    Case::synthetic(name, Status::NotRun, format!("service `{name}` {why}\n{log}"));
                Results {
                    service: Some(Case { output: log.clone(), ..case }),
                    ..Results::default()
                }
            }
        };
        cache::save(&dir.result(&key(&snapshot, ground)), &results)?;
        Ok(Measured { snapshot, results })
    }

    /// The runner starts with the kept tests that failed last.
    fn run_everything(
        &self,
        snapshot: &Snapshot,
        ground: &Ground,
        goal: &Goal,
        last: &[OwnResult],
    ) -> Result<Results> {
        let (runner, Ground { config, jobs, .. }) = (self.runner()?, ground);
        let mut suite = plan::plan(&config.suite, snapshot, &choice(goal))?;
        let mut open: Vec<_> = last.iter().filter(|it| it.ending != Ending::Passed).collect();
        open.sort_by_key(|it| it.failure().is_none_or(|case| case.status == Status::NotRun));
        suite.first = open.into_iter().map(|it| it.test.unit.clone()).collect();
        let kept = match jobs.is_empty() {
            true => Vec::new(),
            false => {
                self.run(&runner, snapshot, config, jobs, Purpose::Verdict { recall: false })?.files
            }
        };
        let run = self.run_suite(&runner, snapshot, config, &suite, false)?;
        self.note_flaky(&run)?;
        // A test that fails once in each sandbox, as on a file that it leaves, looks flaky in any one run.
        let flaky = run.results.iter().filter(|it| matches!(it.ending, Ending::Flaky(_)));
        let mut unsteady: Vec<TestId> = flaky.map(|it| it.test.clone()).collect();
        if !unsteady.is_empty() {
            let again = self.run_suite(&runner, snapshot, config, &suite, false)?.results;
            // Which of two that collide is the one to fail may differ from run to run.
            let recurs = |test: &TestId, it: &OwnResult| match it.ending {
                Ending::Flaky(_) => it.test.unit == test.unit,
                _ => it.test == *test && it.ending != Ending::Passed,
            };
            unsteady.retain(|test| again.iter().any(|it| recurs(test, it)));
        }
        Ok(Results { kept, suite: Some(run), unsteady, service: None })
    }

    pub(super) fn suite_of_base(&self, ground: &Ground, goal: &Goal) -> Result<Option<Examined>> {
        let examine =
            |base| self.examine_base(&self.runner()?, base, &ground.config, &choice(goal));
        Ok(goal.base.as_ref().map(examine).transpose()?.map(|(examined, _)| examined))
    }
}
