//! Reads test results from a log of `cargo test` or nextest.

mod cargo;
mod clean;
mod compiler;
mod libtest_run;
mod nextest;
mod prefix;
mod result;
mod split_runs;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use crate::model::outcome::shorten;
use crate::model::test::{Status, TestResult};
pub use clean::without_escapes;
pub use result::failed;

const MOST_JOB_LINES: usize = 20_000;
/// The last two are of libtest's and nextest's JSON formats.
const SIGNS_OF_FAILURE: [&str; 5] = [
    "test result: FAILED",
    "error: test failed, to rerun",
    "error: test run failed",
    r#""event": "failed""#,
    r#""event":"failed""#,
];

#[derive(Debug, Default, PartialEq)]
pub struct CiLog {
    /// Each failure, named `target::test`, or by the test alone where the log does not tell its target.
    pub failures: Vec<(String, TestResult)>,
    /// Tests that failed and then passed on a retry. They are not among the passed.
    pub flaky: Vec<String>,
    pub passed: usize,
    pub skipped: usize,
    /// Whether any of it came from a test run or a failed build.
    pub is_recognised: bool,
    /// Whether a run lacks its summary, so that the counts leave tests out.
    pub is_cut_short: bool,
    /// The first line that tells of failed tests, if no failure could be read.
    pub unread_failure: Option<String>,
    /// The first lines that are not a test's, such as those with versions and settings.
    pub job_lines: Vec<String>,
}

impl CiLog {
    /// Takes the tests of a JUnit report, each with its class.
    pub fn of_report(tests: Vec<(String, TestResult)>) -> Self {
        let mut log = Self { is_recognised: !tests.is_empty(), ..Self::default() };
        for (class, result) in tests {
            let name =
                qualified(Some(&*class).filter(|class| !class.is_empty()), &result.test.name);
            match result.status {
                _ if result.flaky => log.flaky.push(name),
                Status::Passed => log.passed += 1,
                Status::Skipped => log.skipped += 1,
                _ => log.failures.push((name, result)),
            }
        }
        log
    }
}

pub fn read(text: impl Into<String>) -> CiLog {
    let text = clean::clean(text.into());
    let mut log = CiLog::default();
    let lines = nextest::read(&prefix::bare_lines(&text), &mut log);
    let runs = split_runs::find(&lines);
    let outside = split_runs::outside(&lines, &runs);
    compiler::read(&outside, &mut log);
    cargo::read(&lines, &outside, &runs, &mut log);
    let job_lines = outside.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    log.job_lines = job_lines.take(MOST_JOB_LINES).map(|line| shorten(line, 200)).collect();
    // The jobs of a matrix repeat each other.
    let mut seen = HashSet::new();
    log.failures.retain(|(name, result)| {
        seen.insert((name.clone(), result.location.as_ref().map(ToString::to_string)))
    });
    log.is_recognised |= !log.failures.is_empty();
    if log.failures.is_empty() && log.flaky.is_empty() {
        let unread =
            outside.iter().find(|line| SIGNS_OF_FAILURE.iter().any(|sign| line.contains(sign)));
        log.unread_failure = unread.map(|line| shorten(line.trim(), 200));
    }
    log
}

/// Each test's result in the stdout of one or more libtest runs, under the name that `--list` gives.
/// A test that started and never reported is left out.
pub fn results(stdout: &str) -> Vec<TestResult> {
    let text = without_escapes(stdout);
    let lines: Vec<&str> = text.lines().collect();
    split_runs::find(&lines).iter().flat_map(libtest_run::LibtestRun::results).collect()
}

fn qualified(target: Option<&str>, test: &str) -> String {
    target.map_or_else(|| test.to_owned(), |target| format!("{target}::{test}"))
}
