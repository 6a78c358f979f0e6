//! The one retry policy, which tells a real failure from a flaky one and from a clash between tests.
//!
//! A failure first runs alone, where the harness can do that. If it fails alone too, it is real. Otherwise
//! everything runs once more as it first did, and the failure is flaky unless it [`recurs`].

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::model::test::{Status, TestId, TestResult};

/// The result of the smallest thing that a harness can run again: one test, or one kept file.
pub trait Attempt {
    fn id(&self) -> TestId;
    fn status(&self) -> Status;
}

impl Attempt for TestResult {
    fn id(&self) -> TestId {
        self.test.clone()
    }

    fn status(&self) -> Status {
        self.status
    }
}

/// One way to run tests and to learn their results. There is one for each kind of proof that a test ran.
pub(super) trait Harness {
    type Output: Attempt;

    /// Runs every test once.
    fn run_all(&mut self) -> Result<Vec<Self::Output>>;

    /// Runs each of `failed` with nothing beside it, and leaves out any that cannot be run like that.
    fn run_alone(&mut self, failed: &[&Self::Output]) -> Result<Vec<Self::Output>>;

    /// Whether another run could end differently from `failure`.
    fn is_doubtful(&self, failure: &Self::Output) -> bool;
}

/// The meaning of a result, once it has been retried.
#[derive(Debug, PartialEq)]
pub(super) enum Retried<T> {
    /// The result stands as it is.
    Final,
    Flaky,
    /// The test fails each time beside the others. This holds its pass alone.
    PassesOnlyAlone(T),
}

/// Retries the doubtful failures among `results`, which are from one [`Harness::run_all`].
pub(super) fn retry<T: Attempt>(
    harness: &mut impl Harness<Output = T>,
    mut results: Vec<T>,
) -> Result<Vec<(T, Retried<T>)>> {
    let failures = results.iter().filter(|result| result.status().is_red());
    let doubtful: Vec<&T> = failures.filter(|failure| harness.is_doubtful(failure)).collect();
    let mut unexplained: BTreeSet<TestId> = doubtful.iter().map(|failure| failure.id()).collect();
    let mut passes_alone = BTreeMap::new();
    for alone in harness.run_alone(&doubtful)? {
        let id = alone.id();
        if alone.status() == Status::Passed {
            passes_alone.insert(id, alone);
            continue;
        }
        unexplained.remove(&id);
        // Alone, a test's output is its own, so that is the failure to show.
        if alone.status().is_red()
            && alone.status() != Status::NotRun
            && let Some(first) = results.iter_mut().find(|first| first.id() == id)
        {
            *first = alone;
        }
    }

    let mut again = if unexplained.is_empty() { Vec::new() } else { harness.run_all()? };
    let failed = results.iter().filter(|result| result.status().is_red()).map(T::id);
    let expected: BTreeSet<TestId> =
        failed.filter(|id| !id.is_whole_target() && !passes_alone.contains_key(id)).collect();
    let mut seen = BTreeSet::new();
    let mut retried = Vec::new();
    for result in results {
        let id = result.id();
        let meaning = if !unexplained.contains(&id) || !result.status().is_red() {
            Retried::Final
        } else if recurs(&id, &again, &expected) {
            passes_alone.remove(&id).map_or(Retried::Final, Retried::PassesOnlyAlone)
        } else {
            Retried::Flaky
        };
        retried.push((result, meaning));
        seen.insert(id);
    }
    // The first run may have ended before it came to these.
    again.retain(|result| !seen.contains(&result.id()));
    retried.extend(again.into_iter().map(|result| (result, Retried::Final)));
    Ok(retried)
}

/// Whether the failure of `test` shows again in a second run, in which `expected` were bound to fail.
///
/// When two tests clash, the one that fails may differ from run to run. So any unexpected failure in the
/// same target counts.
pub fn recurs(test: &TestId, again: &[impl Attempt], expected: &BTreeSet<TestId>) -> bool {
    // A target that ends well may have no result of its own.
    let mut has_run = test.is_whole_target();
    for result in again {
        let id = result.id();
        has_run |= id == *test;
        let has_failed = if id == *test {
            result.status() != Status::Passed
        } else {
            result.status().is_red() && id.target == test.target && !expected.contains(&id)
        };
        if has_failed {
            return true;
        }
    }
    !has_run
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Results are written `+a` for a pass and `-a` for a failure. With no name, it is the whole target's.
    fn results(script: &str) -> Vec<TestResult> {
        let result = |word: &str| {
            let status = if word.starts_with('+') { Status::Passed } else { Status::Failed };
            TestResult::new(&word[1..], status, "")
        };
        script.split_whitespace().map(result).collect()
    }

    struct Scripted {
        alone: &'static str,
        again: Option<&'static str>,
    }

    impl Harness for Scripted {
        type Output = TestResult;

        fn run_all(&mut self) -> Result<Vec<TestResult>> {
            Ok(results(self.again.take().expect("no further run is needed")))
        }

        fn run_alone(&mut self, _: &[&TestResult]) -> Result<Vec<TestResult>> {
            Ok(results(self.alone))
        }

        fn is_doubtful(&self, failure: &TestResult) -> bool {
            failure.test.name != "known"
        }
    }

    #[track_caller]
    fn check(first: &str, alone: &'static str, again: Option<&'static str>, expected: &str) {
        let retried = retry(&mut Scripted { alone, again }, results(first)).unwrap();
        let describe = |(result, meaning): (TestResult, Retried<TestResult>)| match meaning {
            Retried::Final => format!("{} {}", result.test.name, result.status.description()),
            Retried::Flaky => format!("{} flaky", result.test.name),
            Retried::PassesOnlyAlone(_) => format!("{} clashes", result.test.name),
        };
        assert_eq!(retried.into_iter().map(describe).collect::<Vec<_>>().join(", "), expected);
    }

    #[test]
    fn a_failure_alone_needs_no_second_run() {
        check("-a +b -known", "-a", None, "a failed, b passed, known failed");
    }

    #[test]
    fn a_failure_that_does_not_recur_is_flaky() {
        check("-a +b", "+a", Some("+a +b"), "a flaky, b passed");
        check("-a -b", "+a -b", Some("+a -b"), "a flaky, b failed");
        check("-a -b", "", Some("+a -b"), "a flaky, b failed");
    }

    #[test]
    fn a_clash_is_not_flaky_whichever_test_it_fails() {
        check("-a +b", "+a", Some("-a +b"), "a clashes, b passed");
        check("-a +b", "+a", Some("+a -b"), "a clashes, b passed");
        check("-a +b", "", Some("+a -b"), "a failed, b passed");
    }

    #[test]
    fn a_failure_that_the_second_run_did_not_reach_stands() {
        check("-a", "", Some(""), "a failed");
    }

    #[test]
    fn tests_that_only_the_second_run_reached_are_reported() {
        check("-", "", Some("+a"), " flaky, a passed");
        check("-", "", Some("-a"), " failed, a failed");
    }
}
