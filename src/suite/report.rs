//! The results of `suite`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json::SuiteJson;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::outcome::Outcome;
use crate::model::record::CommitId;
use crate::model::suite::{Cluster, LostTest, SuiteRun};
use crate::model::test::{Counts, Status, TestId, TestResult};
use crate::os::text::shell_word;
use crate::ui::failures::{cluster_names, counts_in_words, placed_message, show_clusters};
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields, notices, text};

pub struct SuiteReport {
    pub run: SuiteRun,
    pub base: Option<CommitId>,
    /// The tests that fail here and failed on the base.
    pub already_failing: BTreeSet<TestId>,
    /// The clusters of the failures that block.
    pub new_clusters: Vec<Cluster>,
    pub old_clusters: Vec<Cluster>,
    pub weakened: Vec<LostTest>,
    pub notices: Vec<Notice>,
    pub denied: Vec<NoticeKind>,
    pub hints: Vec<String>,
    pub seconds: f64,
}

impl SuiteReport {
    pub fn blocking(&self) -> impl Iterator<Item = &TestResult> {
        self.run.failures().filter(|failure| !self.already_failing.contains(&failure.test))
    }
}

/// The results that a pasted log holds.
pub struct LogReport {
    pub failures: Vec<(String, TestResult)>,
    pub flaky: Vec<String>,
    pub clusters: Vec<Cluster>,
    pub counts: Counts,
    pub hints: Vec<String>,
}

impl Report for SuiteReport {
    fn outcome(&self) -> Outcome {
        if !self.weakened.is_empty() {
            Outcome::TestsChanged
        } else if self.blocking().next().is_some() {
            Outcome::Fail
        } else if self.notices.iter().any(|notice| self.denied.contains(&notice.kind)) {
            Outcome::Error
        } else if self.run.results.iter().all(|result| result.status == Status::Skipped) {
            Outcome::NothingAccepted
        } else {
            Outcome::Pass
        }
    }

    fn show(&self, terminal: &Terminal) {
        let failures: Vec<_> =
            self.run.failures().map(|failure| (failure.test.to_string(), failure)).collect();
        show_clusters(&self.new_clusters, &failures, terminal);
        for cluster in &self.old_clusters {
            let names = cluster_names(cluster, terminal);
            let fact = format!("already failing on the base: {}\n{names}", cluster.summary);
            terminal.warning("Known", &fact);
        }
        for result in &self.run.results {
            match result.status {
                _ if result.flaky => show_flaky(&result.test.to_string(), Some(result), terminal),
                _ if !terminal.is_verbose() => {}
                Status::Passed => terminal.good("passed", result.test.to_string()),
                Status::Skipped => terminal.neutral("skipped", result.test.to_string()),
                _ => {}
            }
        }
        for loss in &self.weakened {
            let place = loss.location.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
            terminal.bad("WEAKENED", format!("{} {}{place}", loss.test, loss.kind.description()));
        }
        notices::show(&self.notices, &self.denied, terminal);
        show_summary(self, terminal);
        self.hints.iter().for_each(|hint| terminal.help(hint));
        if !self.weakened.is_empty() {
            terminal.help(
                "bring the tests back; if they are meant to go, add `\"NAME\" = \"the reason\"` under \
                 [suite.removed] in .keep/config.toml, or pass `--allow NAME`",
            );
        }
        notices::show_denial(self.outcome(), &self.notices, &self.denied, terminal);
    }

    fn json(&self) -> Value {
        fields(SuiteJson::new(self))
    }
}

fn show_summary(report: &SuiteReport, terminal: &Terminal) {
    let mut fact = counts_in_words(report.run.counts());
    if let Some(base) = report.base.as_ref().filter(|_| report.run.failures().next().is_some()) {
        let new = report.blocking().count();
        let old = report.already_failing.len();
        fact += &format!(" ({new} newly broken since {}, {old} already failing)", base.short());
    }
    fact += &format!(" {} in {:.1}s", report.run.environment, report.seconds);
    let unproven = report.run.unproven_passes();
    if unproven > 0 {
        fact += &format!(
            "\n{unproven} of those passed with no proof of completion: doctests, custom harnesses \
             and commands have none"
        );
    }
    match report.outcome() {
        Outcome::NothingAccepted => terminal.warning("Nothing", format!("ran: {fact}")),
        Outcome::Pass => terminal.good("Summary", &fact),
        _ => terminal.bad("Summary", &fact),
    }
}

fn show_flaky(name: &str, result: Option<&TestResult>, terminal: &Terminal) {
    let mut fact = format!("{name} failed, and passed when run again");
    if let Some(result) = result {
        fact += &format!("\n{}", text::first_line(&placed_message(result)));
    }
    fact += &format!("\n`cargo keep flake {}` finds out why", shell_word(name));
    terminal.warning("Flaky", &fact);
}

impl Report for LogReport {
    fn outcome(&self) -> Outcome {
        if self.failures.is_empty() { Outcome::Pass } else { Outcome::Fail }
    }

    fn show(&self, terminal: &Terminal) {
        let failures: Vec<_> =
            self.failures.iter().map(|(name, result)| (name.clone(), result)).collect();
        show_clusters(&self.clusters, &failures, terminal);
        self.flaky.iter().for_each(|name| show_flaky(name, None, terminal));
        let tone = if failures.is_empty() { Tone::Good } else { Tone::Bad };
        let counts = counts_in_words(self.counts);
        terminal.status("Summary", tone, format!("{counts}, as the log has it; nothing was run"));
        self.hints.iter().for_each(|hint| terminal.help(hint));
    }

    fn json(&self) -> Value {
        fields(SuiteJson::from(self))
    }
}
