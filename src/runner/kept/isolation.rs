//! Runs each new failure of a kept test in isolation, so that a shared binary or a parallel test cannot
//! cause it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::job::PlacedTest;
use super::plan::PlannedTest;
use super::round::{self, TestRun};
use crate::model::candidate::{CandidateStatus, TRIAL_RUNS};
use crate::model::digest::Digest;
use crate::model::test::{FileResult, Status, TestId, TestTarget};
use crate::os::cache;
use crate::os::home::CheckoutDirs;
use crate::runner::retry::{Attempt, Harness, Retried, retry};
use crate::runner::session::Session;

/// The most candidates that each get a binary of their own from the start.
const FEW_CANDIDATES: usize = 16;
/// The further passes that a file needs alone before its failure is blamed on the other tests. One pass
/// could be a flaky test's second chance.
const EXTRA_PASSES: usize = 2;

/// The findings of earlier runs, by the digest of each kept file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IsolationHistory {
    /// The files that fail only beside others.
    isolated: BTreeSet<Digest>,
    /// The files that did not compile last time, and would break a shared binary again.
    unbuilt: BTreeSet<Digest>,
    /// The [`fingerprint`] of each file that failed alone. The same failure needs no retry.
    red: BTreeMap<Digest, Digest>,
}

impl IsolationHistory {
    fn path(checkout: &CheckoutDirs) -> PathBuf {
        checkout.runs.join("lessons")
    }

    pub fn load(checkout: &CheckoutDirs) -> Self {
        cache::load(&Self::path(checkout)).unwrap_or_default()
    }

    pub fn save(&self, checkout: &CheckoutDirs) -> Result<()> {
        if *self == Self::load(checkout) {
            Ok(())
        } else {
            cache::save(&Self::path(checkout), self)
        }
    }

    pub fn failed_last(&self) -> BTreeSet<Digest> {
        self.red.keys().cloned().collect()
    }

    fn plan<'a>(&self, test: &'a PlacedTest<'a>) -> PlannedTest<'a> {
        let is_isolated = self.isolated.contains(&test.digest);
        let own_binary =
            is_isolated || test.unshareable.is_some() || self.unbuilt.contains(&test.digest);
        PlannedTest {
            test,
            own_binary,
            exclusive: is_isolated || test.exclusive,
            ..PlannedTest::isolated(test)
        }
    }

    fn record(&mut self, run: &TestRun<'_>) {
        let test = &run.member.test.digest;
        self.red.remove(test);
        self.unbuilt.remove(test);
        match run.result.not_run_reason() {
            Some(reason) if reason.has_own_compile_error() => {
                self.unbuilt.insert(test.clone());
            }
            None if run.result.is_red() => {
                self.red.insert(test.clone(), fingerprint(&run.result));
            }
            _ => {}
        }
    }
}

fn fingerprint(result: &FileResult) -> Digest {
    Digest::of_json(&result.failures())
}

impl Attempt for TestRun<'_> {
    fn id(&self) -> TestId {
        TestTarget::kept(&self.result.id).test("")
    }

    fn status(&self) -> Status {
        if self.result.is_red() { Status::Failed } else { Status::Passed }
    }
}

struct SentinelHarness<'h, 's, 't> {
    session: &'h mut Session<'s>,
    history: &'h mut IsolationHistory,
    members: Vec<PlannedTest<'t>>,
}

impl<'t> Harness for SentinelHarness<'_, '_, 't> {
    type Output = TestRun<'t>;

    fn run_all(&mut self) -> Result<Vec<TestRun<'t>>> {
        round::run(self.session, &self.members)
    }

    fn run_alone(&mut self, failed: &[&TestRun<'t>]) -> Result<Vec<TestRun<'t>>> {
        run_isolated(self.session, failed.iter().copied())
    }

    fn is_doubtful(&self, failure: &TestRun<'t>) -> bool {
        let known = self.history.red.get(&failure.member.test.digest);
        failure.ran_with_others && known != Some(&fingerprint(&failure.result))
    }
}

fn run_isolated<'r, 't: 'r>(
    session: &mut Session<'_>,
    runs: impl Iterator<Item = &'r TestRun<'t>>,
) -> Result<Vec<TestRun<'t>>> {
    let isolated =
        |run: &TestRun<'t>| PlannedTest { own_binary: true, exclusive: true, ..run.member };
    let members: Vec<_> = runs.map(isolated).collect();
    round::run(session, &members)
}

/// Runs the files together, and retries each new failure. A flaky file stays red, and one that fails only
/// beside others is green.
pub fn run_with_retry(
    session: &mut Session<'_>,
    tests: &[PlacedTest<'_>],
    history: &mut IsolationHistory,
) -> Result<Vec<FileResult>> {
    let members = tests.iter().map(|test| history.plan(test)).collect();
    let mut harness = SentinelHarness { session, history, members };
    let first = harness.run_all()?;
    let mut retried = retry(&mut harness, first)?;
    for _ in 0..EXTRA_PASSES {
        let clashing =
            retried.iter().filter(|(_, meaning)| matches!(meaning, Retried::PassesOnlyAlone(_)));
        for alone in run_isolated(session, clashing.map(|(run, _)| run))? {
            if alone.result.is_red()
                && let Some((_, meaning)) =
                    retried.iter_mut().find(|(run, _)| run.id() == alone.id())
            {
                *meaning = Retried::Flaky;
            }
        }
    }
    let mut results = Vec::new();
    for (mut run, meaning) in retried {
        if !matches!(meaning, Retried::Final) {
            history.isolated.insert(run.member.test.digest.clone());
        }
        match meaning {
            Retried::Final => {}
            Retried::PassesOnlyAlone(pass) => run = pass,
            Retried::Flaky => {
                for failure in run.result.tests.iter_mut().filter(|result| result.is_red()) {
                    failure.message += "\nit passed when it was run again, so it is flaky";
                }
            }
        }
        history.record(&run);
        results.push(run.result);
    }
    Ok(results)
}

/// Runs each file `times` times, one test at a time, on a copy that is restored in between.
pub fn repeat(
    session: &mut Session<'_>,
    tests: &[PlacedTest<'_>],
    times: usize,
    history: &mut IsolationHistory,
) -> Result<Vec<FileResult>> {
    // A few candidates are expected to fail, and a failure counts only in a binary of its own. Many at
    // once are an import or a mass edit, and mostly pass.
    let plan = |test| match tests.len() {
        ..=FEW_CANDIDATES => PlannedTest::isolated(test),
        _ => PlannedTest { exclusive: true, ..history.plan(test) },
    };
    let mut runs = round::run(session, &tests.iter().map(plan).collect::<Vec<_>>())?;
    let doubtful: Vec<_> =
        runs.extract_if(.., |run| run.ran_with_others && run.result.is_red()).collect();
    runs.extend(run_isolated(session, doubtful.iter())?);
    runs.iter().for_each(|run| history.record(run));
    for number in 2..=times.max(TRIAL_RUNS) {
        session.tries_one_process = number == times;
        let runnable = runs.iter().filter(|run| run.result.not_run_reason().is_none());
        let due = runnable.filter(|run| number <= times || repeats_failure(run));
        let due = Vec::from_iter(due.map(|run| run.member));
        if due.is_empty() {
            break;
        }
        for again in round::run(session, &due)? {
            if let Some(run) = runs.iter_mut().find(|run| run.result.id == again.result.id) {
                run.result.tests.extend(again.result.tests);
                run.result.read.extend(again.result.read);
                run.result.altered.extend(again.result.altered);
            }
        }
    }
    Ok(runs.into_iter().map(|run| run.result).collect())
}

/// A timeout is not repeated, since each would take the whole limit.
fn repeats_failure(run: &TestRun<'_>) -> bool {
    run.member.test.job.repeats_failure
        && CandidateStatus::of(&run.result) == CandidateStatus::Confirmed
        && run.result.tests.iter().all(|result| result.status != Status::TimedOut)
}

/// Runs the files together, with no retry, and learns nothing from their results.
pub fn run_once(
    session: &mut Session<'_>,
    tests: &[PlacedTest<'_>],
    history: &IsolationHistory,
) -> Result<Vec<FileResult>> {
    let runs = round::run(session, &Vec::from_iter(tests.iter().map(|test| history.plan(test))))?;
    Ok(runs.into_iter().map(|run| run.result).collect())
}
