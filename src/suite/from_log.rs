//! `suite --from-log`: the failures in a log of `cargo test` or nextest, or in a JUnit report.

use std::path::Path;

use anyhow::Result;

use super::report::LogReport;
use crate::check::clusters;
use crate::lints::ci_log::{self, CiLog};
use crate::lints::junit;
use crate::model::problem::problem;
use crate::model::test::{Counts, Status};
use crate::os::{file, text};
use crate::workspace::Workspace;

const LARGEST_LOG: u64 = 256 << 20;
const LARGEST_REPORT: usize = 64 << 20;
/// Memory goes with the number of lines or tags as much as with their size.
const MOST_LINES: usize = 4_000_000;
const MOST_TAGS: usize = 1_000_000;

/// Reads a log or a JUnit report. The path `-` is standard input.
pub fn read_results(path: &Path) -> Result<CiLog> {
    let name = path.display().to_string();
    let text = text::decode_lossily(&file::read_input(path, LARGEST_LOG)?);
    let too_long = |limit: String| {
        problem(
            format!("{name} has more than {limit}"),
            "cut it down to the part with the failures",
        )
    };
    let log = if ["<?xml", "<testsuite"].iter().any(|start| text.trim_start().starts_with(start)) {
        if text.len() > LARGEST_REPORT || text.matches('<').nth(MOST_TAGS).is_some() {
            return Err(too_long(format!("{} MiB or {MOST_TAGS} tags", LARGEST_REPORT >> 20)));
        }
        let unreadable = |why| {
            problem(
                format!("{name} is not a whole JUnit report: {why}"),
                "pass the report as it was written",
            )
        };
        CiLog::of_report(junit::read(&text).map_err(unreadable)?)
    } else if text.lines().nth(MOST_LINES).is_some() {
        return Err(too_long(format!("{MOST_LINES} lines")));
    } else {
        ci_log::read(text)
    };
    if let Some(line) = &log.unread_failure {
        let message =
            format!("{name} tells of failed tests, but their names could not be read:\n  {line}");
        return Err(problem(
            message,
            "pass the whole output of `cargo test` or nextest in its usual format, or a JUnit report",
        ));
    }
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
    Ok(log)
}

pub fn read_log(workspace: &Workspace<'_>, path: &Path) -> Result<LogReport> {
    let log = read_results(path)?;
    let snapshot = workspace.working_tree()?;
    let not_run = log.failures.iter().filter(|(_, result)| result.status == Status::NotRun).count();
    let failed = log.failures.len() - not_run;
    let flaky = log.flaky.len();
    let cut = log.is_cut_short.then_some("the log ends before its run does, so there may be more");
    let named = log.failures.iter().map(|(name, result)| (name.clone(), result));
    Ok(LogReport {
        counts: Counts { passed: log.passed, failed, flaky, skipped: log.skipped, not_run },
        clusters: clusters(&Vec::from_iter(named), &[], &snapshot),
        failures: log.failures,
        flaky: log.flaky,
        hints: cut.into_iter().map(String::from).collect(),
    })
}
