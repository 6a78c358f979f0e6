//! `flake --logs`: what differs between a CI run that passed and one that failed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::lints::ci_log::CiLog;
use crate::model::problem::problem;
use crate::os::text::shell_word;
use crate::suite::read_results;
use crate::ui::failures::placed_message;
use crate::ui::terminal::Terminal;
use crate::ui::{Report, fields};

const MOST_SHOWN: usize = 12;

#[derive(Serialize, JsonSchema)]
pub struct LogComparison {
    /// The tests that fail only in the failing log.
    failures: Vec<LoggedFailure>,
    /// The number of tests that ran, in the passing log and in the failing one.
    ran: [usize; 2],
    /// The lines about the job, such as versions and settings, that the other log lacks.
    only_in_passing: Vec<String>,
    only_in_failing: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct LoggedFailure {
    name: String,
    message: String,
}

pub fn compare(passing_path: &Path, failing_path: &Path) -> Result<LogComparison> {
    let [passing, failing] = &[read_results(passing_path)?, read_results(failing_path)?];
    let new = failing
        .failures
        .iter()
        .filter(|(name, _)| passing.failures.iter().all(|(other, _)| other != name));
    let failures = Vec::from_iter(new.map(|(name, result)| LoggedFailure {
        name: name.clone(),
        message: placed_message(result),
    }));
    if failures.is_empty() {
        let message = format!(
            "no test fails in {} that does not in {}",
            failing_path.display(),
            passing_path.display()
        );
        return Err(problem(message, "name the passing log first, and the failing one second"));
    }
    let only_in = |log: &CiLog, other: &CiLog| {
        let mut seen = BTreeSet::from_iter(other.job_lines.iter().map(|line| lasting_words(line)));
        let lines = log.job_lines.iter().filter(|line| seen.insert(lasting_words(line)));
        Vec::from_iter(lines.filter(|line| !is_about_a_failure(line, failing)).cloned())
    };
    Ok(LogComparison {
        failures,
        ran: [passing, failing].map(|log| log.passed + log.failures.len() + log.flaky.len()),
        only_in_passing: only_in(passing, failing),
        only_in_failing: only_in(failing, passing),
    })
}

/// The words of a line, except those that differ in any two runs: times, durations and hashes.
fn lasting_words(line: &str) -> Vec<&str> {
    let varies = |word: &&str| {
        let digits = word.matches(|c: char| c.is_ascii_digit()).count();
        let is_duration = word.starts_with(|c: char| c.is_ascii_digit())
            && word.trim_end_matches([']', ')', ',']).ends_with(['s', 'm']);
        let has_hash = word.split(|c: char| !c.is_ascii_hexdigit()).any(|run| run.len() >= 8);
        is_duration
            || digits > 0 && has_hash
            || digits >= 4 && word.contains(':')
            || word.matches('-').count() == 2 && digits == 8
    };
    line.split_whitespace().filter(|word| !varies(word)).collect()
}

/// Whether the line is an effect of the failure, and so no clue to its cause.
fn is_about_a_failure(line: &str, log: &CiLog) -> bool {
    line.starts_with("error: test ")
        || line.starts_with("`--")
        || line.starts_with("error: ") && line.ends_with(" failed:")
        || log.failures.iter().any(|(_, result)| line.ends_with(&format!(" {}", result.test.name)))
}

impl Report for LogComparison {
    fn show(&self, terminal: &Terminal) {
        for LoggedFailure { name, message } in self.failures.iter().take(MOST_SHOWN) {
            terminal.bad("FAILED", format!("{name}, only in the failing log"));
            terminal.detail(message);
        }
        let [passing, failing] = self.ran;
        terminal.neutral(
            "Ran",
            format!("{passing} in the passing log, and {failing} in the failing one"),
        );
        for (log, lines) in [("passing", &self.only_in_passing), ("failing", &self.only_in_failing)]
        {
            let shown =
                if terminal.is_verbose() { lines.len() } else { lines.len().min(MOST_SHOWN) };
            if shown > 0 {
                terminal.neutral("Only in", format!("the {log} log:"));
                terminal.detail(lines[..shown].join("\n"));
            }
            if shown < lines.len() {
                terminal.faint(format!("({} more; `--verbose` shows all)", lines.len() - shown));
            }
        }
        if self.only_in_passing.is_empty() && self.only_in_failing.is_empty() {
            terminal.neutral("Same", "the logs show no difference in versions or settings");
        }
        terminal.help(format!(
            "to look for the cause by experiment: cargo keep flake {}",
            shell_word(&self.failures[0].name)
        ));
    }

    fn json(&self) -> Value {
        fields(self)
    }
}
