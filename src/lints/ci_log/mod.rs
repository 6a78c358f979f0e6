//! Reads test results from a log of `cargo test` or nextest.

mod cargo;
mod clean;
mod compiler;
mod libtest_run;
mod nextest;
mod result;
mod split_runs;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use crate::model::test::TestResult;
pub use clean::without_escapes;
pub use result::failed;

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
}

pub fn read(text: &str) -> CiLog {
    let text = clean::clean(text);
    let lines: Vec<&str> = text.lines().collect();
    let mut log = CiLog::default();
    let lines = nextest::read(&lines, &mut log);
    let runs = split_runs::find(&lines);
    let outside = split_runs::outside(&lines, &runs);
    compiler::read(&outside, &mut log);
    cargo::read(&lines, &outside, &runs, &mut log);
    // The jobs of a matrix repeat each other.
    let mut seen = HashSet::new();
    log.failures.retain(|(name, result)| {
        seen.insert((name.clone(), result.location.as_ref().map(ToString::to_string)))
    });
    log.is_recognised |= !log.failures.is_empty();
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
