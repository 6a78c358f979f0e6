//! `suite --from-log`: the failures in a log of `cargo test` or nextest.

use std::path::Path;

use anyhow::Result;

use super::clusters;
use super::report::LogReport;
use crate::lints::ci_log;
use crate::model::problem::problem;
use crate::model::test::{Counts, Status};
use crate::os::{file, text};
use crate::workspace::Workspace;

const LARGEST_LOG: u64 = 256 << 20;

/// The path `-` is standard input.
pub fn read_log(workspace: &Workspace<'_>, path: &Path) -> Result<LogReport> {
    let name = path.display().to_string();
    let log = ci_log::read(&text::decode_lossily(&file::read_input(path, LARGEST_LOG)?));
    if !log.is_recognised {
        return Err(problem(
            format!("{name} has no results of `cargo test` or nextest in it"),
            "save both standard output and standard error, as with `cargo test > test.log 2>&1`",
        ));
    }
    if log.is_cut_short && log.failures.is_empty() {
        return Err(problem(
            format!("{name} ends before its run does, and shows no failure up to there"),
            "save the whole log",
        ));
    }
    let snapshot = workspace.working_tree()?;
    let not_run = log.failures.iter().filter(|(_, result)| result.status == Status::NotRun).count();
    let failed = log.failures.len() - not_run;
    let flaky = log.flaky.len();
    let cut = log.is_cut_short.then_some("the log ends before its run does, so there may be more");
    let named = log.failures.iter().map(|(name, result)| (name.clone(), result));
    Ok(LogReport {
        counts: Counts { passed: log.passed, failed, flaky, skipped: log.skipped, not_run },
        clusters: clusters(named, &snapshot),
        failures: log.failures,
        flaky: log.flaky,
        hints: cut.into_iter().map(String::from).collect(),
    })
}
