//! Failed tests at the terminal, one by one or grouped by cause.

use super::terminal::Terminal;
use crate::model::id::Id;
use crate::model::outcome::shorten;
use crate::model::problem::count;
use crate::model::suite::Cluster;
use crate::model::test::{Counts, TestResult};

const FIRST_LINES: usize = 20;
const LAST_LINES: usize = 12;

/// More tests of one cluster than this are counted, not named.
const MOST_NAMED: usize = 12;

pub fn full_name(id: &Id, result: &TestResult) -> String {
    let name = &result.test.name;
    if name.is_empty() || name == id.as_str() { id.to_string() } else { format!("{id}::{name}") }
}

pub fn placed_message(result: &TestResult) -> String {
    let place = result.location.as_ref().map(|at| format!("{at}: "));
    place.unwrap_or_default() + &result.message
}

pub fn show_failure(name: &str, result: &TestResult, terminal: &Terminal) {
    terminal.bad(&result.status.description().to_uppercase(), name);
    explain_failure(result, terminal);
}

pub fn explain_failure(result: &TestResult, terminal: &Terminal) {
    if let Some(output) = result.compiler_output() {
        return terminal.detail(excerpt(output, terminal));
    }
    terminal.detail(excerpt(&placed_message(result), terminal));
    if terminal.is_verbose() {
        terminal.faint(&result.output);
    } else if let Some(printed) = other_output(result) {
        terminal.faint(excerpt(&printed, terminal));
    }
}

/// Returns what a test printed besides its message, if anything.
pub fn other_output(result: &TestResult) -> Option<String> {
    let opening = result.message.lines().next().unwrap_or_default();
    let output = format!("\n{}", result.output);
    let mut reports = output.split("\nthread '");
    let mut printed = reports.next().unwrap_or_default().to_owned();
    for report in reports {
        match report.split_once(&result.message) {
            // Before Rust 1.73 the location followed the message on its last line.
            Some((_, after)) => printed += after.trim_start_matches(|it| it != '\n'),
            None if report.contains(opening) => {}
            None => printed += &format!("\nthread '{report}"),
        }
    }
    Some(printed.trim().to_owned()).filter(|printed| !result.message.contains(printed))
}

/// Keeps the start and the end of a long text, since the cause of a failure may be at either.
fn excerpt(text: &str, terminal: &Terminal) -> String {
    if terminal.is_verbose() {
        return text.to_owned();
    }
    let mut lines: Vec<String> = text.lines().map(|line| shorten(line, 300)).collect();
    if lines.len() > FIRST_LINES + LAST_LINES + 1 {
        let middle = FIRST_LINES..lines.len() - LAST_LINES;
        let gap = format!("({} more; `--verbose` shows all)", count(middle.len(), "line"));
        lines.splice(middle, [gap]);
    }
    lines.join("\n")
}

/// Shows each cluster with the names of its tests, and its first failure in full.
pub fn show_clusters(
    clusters: &[Cluster],
    failures: &[(String, &TestResult)],
    terminal: &Terminal,
) {
    for cluster in clusters {
        let first = failures.iter().find(|(name, _)| cluster.tests.first() == Some(name));
        if let (Some((name, result)), 1) = (first, cluster.tests.len()) {
            show_failure(name, result, terminal);
            continue;
        }
        let tests = count(cluster.tests.len(), "test");
        let place = cluster.location.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
        terminal.bad("FAILED", format!("{tests} with one cause: {place}{}", cluster.summary));
        terminal.faint(cluster_names(cluster, terminal));
        first.inspect(|(_, result)| explain_failure(result, terminal));
    }
}

pub fn cluster_names(cluster: &Cluster, terminal: &Terminal) -> String {
    let shown = if terminal.is_verbose() { usize::MAX } else { MOST_NAMED };
    let mut names: Vec<String> = cluster.tests.iter().take(shown).cloned().collect();
    let more = cluster.tests.len() - names.len();
    if more > 0 {
        names.push(format!("and {more} more; `--verbose` lists them"));
    }
    names.join("\n")
}

pub fn counts_in_words(Counts { passed, failed, flaky, skipped, not_run }: Counts) -> String {
    let flaky = if flaky > 0 { format!(", {flaky} flaky") } else { String::new() };
    format!("{passed} passed, {failed} failed{flaky}, {skipped} skipped, {not_run} not run")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::test::Status;

    #[test]
    fn other_output_leaves_out_the_panic_in_both_formats() {
        for panic in ["src/a.rs:3:1:\noff by one", "'off by one', src/a.rs:3:1"] {
            let output = format!("before\nthread 't' panicked at {panic}\nafter");
            let result =
                TestResult { output, ..TestResult::new("t", Status::Failed, "off by one") };
            assert_eq!(other_output(&result).unwrap(), "before\nafter");
        }
    }
}
