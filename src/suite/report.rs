//! The results of `suite`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json::SuiteJson;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::record::CommitId;
use crate::model::suite::{Cluster, LostTest, SuiteRun};
use crate::model::test::{Counts, Status, TestId, TestResult};
use crate::model::verdict::Outcome;
use crate::os::text::shell_word;
use crate::ui::failures::{cluster_names, counts_in_words, placed_message, show_clusters};
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields, notices, text};

/// The base, as a report tells of it.
pub struct Compared {
    pub commit: CommitId,
    /// Those that fail here and failed there.
    pub already_failing: BTreeSet<TestId>,
}

pub struct SuiteReport {
    pub run: SuiteRun,
    pub base: Option<Compared>,
    /// Of the failures that block, then of those that were there already.
    pub clusters: [Vec<Cluster>; 2],
    pub weakened: Vec<LostTest>,
    pub notices: Vec<Notice>,
    pub denied: Vec<NoticeKind>,
    pub hints: Vec<String>,
    pub seconds: f64,
}

impl SuiteReport {
    pub fn was_failing(&self, test: &TestId) -> bool {
        self.base.as_ref().is_some_and(|base| base.already_failing.contains(test))
    }

    pub fn blocking(&self) -> impl Iterator<Item = &TestResult> {
        self.run.failures().filter(|failure| !self.was_failing(&failure.test))
    }

    pub fn counts(&self) -> Counts {
        self.run.counts()
    }

    pub fn outcome(&self) -> Outcome {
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
}

/// What a pasted log says.
pub struct LogReport {
    pub failures: Vec<(String, TestResult)>,
    pub flaky: Vec<String>,
    pub clusters: Vec<Cluster>,
    pub counts: Counts,
    pub hints: Vec<String>,
}

impl Report for SuiteReport {
    fn outcome(&self) -> Outcome {
        SuiteReport::outcome(self)
    }

    fn show(&self, terminal: &Terminal) {
        let failures: Vec<_> =
            self.run.failures().map(|failure| (failure.test.to_string(), failure)).collect();
        let [blocking, old] = &self.clusters;
        show_clusters(blocking, &failures, terminal);
        for cluster in old {
            let fact = format!(
                "already failing on the base: {}\n{}",
                cluster.summary,
                cluster_names(cluster, terminal)
            );
            terminal.warning("Known", &fact);
        }
        for result in &self.run.results {
            match result.status {
                _ if result.flaky => show_flaky(&result.test.to_string(), Some(result), terminal),
                _ if !terminal.is_verbose() => {}
                Status::Passed => terminal.good("passed", &result.test.to_string()),
                Status::Skipped => terminal.neutral("skipped", &result.test.to_string()),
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
                "bring the tests back; if a reviewer means them to go, `--allow NAME` lets each \
                 pass with a notice",
            );
        }
        notices::show_denial(self.outcome(), &self.notices, &self.denied, terminal);
    }

    fn json(&self) -> Value {
        fields(SuiteJson::from(self))
    }
}

fn show_summary(report: &SuiteReport, terminal: &Terminal) {
    let mut fact = counts_in_words(report.counts());
    if let Some(base) = report.base.as_ref().filter(|_| report.run.failures().next().is_some()) {
        let new = report.blocking().count();
        let old = base.already_failing.len();
        fact +=
            &format!(" ({new} newly broken since {}, {old} already failing)", base.commit.short());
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

fn show_flaky(name: &str, case: Option<&TestResult>, terminal: &Terminal) {
    let how = case
        .map(|case| format!("\n{}", text::first_line(&placed_message(case))))
        .unwrap_or_default();
    let word = shell_word(name);
    let fact = format!(
        "{name} failed, and passed when run again{how}\n`cargo keep flake {word}` finds out why"
    );
    terminal.warning("Flaky", &fact);
}

impl Report for LogReport {
    fn outcome(&self) -> Outcome {
        if self.failures.is_empty() { Outcome::Pass } else { Outcome::Fail }
    }

    fn show(&self, terminal: &Terminal) {
        let failures: Vec<_> =
            self.failures.iter().map(|(name, case)| (name.clone(), case)).collect();
        show_clusters(&self.clusters, &failures, terminal);
        self.flaky.iter().for_each(|name| show_flaky(name, None, terminal));
        let tone = if failures.is_empty() { Tone::Good } else { Tone::Bad };
        terminal.status(
            "Summary",
            tone,
            &format!("{}, as the log has it; nothing was run", counts_in_words(self.counts)),
        );
        self.hints.iter().for_each(|hint| terminal.help(hint));
    }

    fn json(&self) -> Value {
        fields(SuiteJson::from(self))
    }
}
