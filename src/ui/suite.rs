//! The result of `suite`, in words.

use serde_json::Value;

use super::terminal::{Terminal, Tone};
use super::{Report, check, fields, notices, text, wire};
use crate::model::problem::count;
use crate::model::suite::{Cluster, Counts, Ending, LogReport, SuiteReport};
use crate::model::verdict::{Case, Outcome};

/// More tests of one cluster than this are counted, not named.
const MOST_NAMED: usize = 12;

impl Report for SuiteReport {
    fn outcome(&self) -> Outcome {
        SuiteReport::outcome(self)
    }

    fn show(&self, terminal: &Terminal) {
        let failures: Vec<_> =
            self.run.failures().map(|(test, case)| (test.to_string(), case)).collect();
        let [blocking, old] = &self.clusters;
        show_clusters(blocking, &failures, terminal);
        for cluster in old {
            let fact = format!(
                "already failing on the base: {}\n{}",
                cluster.summary,
                names(cluster, terminal)
            );
            terminal.status("Known", Tone::Warning, &fact);
        }
        for result in &self.run.results {
            match &result.ending {
                Ending::Flaky(case) => show_flaky(&result.test.to_string(), Some(case), terminal),
                Ending::Passed if terminal.is_verbose() => {
                    terminal.status("passed", Tone::Good, &result.test.to_string())
                }
                Ending::Skipped if terminal.is_verbose() => {
                    terminal.status("skipped", Tone::Neutral, &result.test.to_string())
                }
                _ => {}
            }
        }
        for loss in &self.weakened {
            let place = loss.location.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
            terminal.status(
                "WEAKENED",
                Tone::Bad,
                &format!("{} {}{place}", loss.test, loss.kind.words()),
            );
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
        fields(wire::own::Suite::from(self))
    }
}

fn show_summary(report: &SuiteReport, terminal: &Terminal) {
    let mut fact = in_words(report.counts());
    if let Some(base) = report.base.as_ref().filter(|_| report.run.failures().next().is_some()) {
        let (new, old) = (report.blocking().count(), base.already_failing.len());
        fact +=
            &format!(" ({new} newly broken since {}, {old} already failing)", base.commit.short());
    }
    fact += &format!(" {} in {:.1}s", report.run.environment, report.seconds);
    let unproven =
        report.run.results.iter().filter(|it| it.ending == Ending::Passed && !it.is_proven).count();
    if unproven > 0 {
        fact += &format!(
            "\n{unproven} of those passed with no proof of completion: doctests, custom harnesses \
             and commands have none"
        );
    }
    match report.outcome() {
        Outcome::NothingAccepted => {
            terminal.status("Nothing", Tone::Warning, &format!("ran: {fact}"))
        }
        Outcome::Pass => terminal.status("Summary", Tone::Good, &fact),
        _ => terminal.status("Summary", Tone::Bad, &fact),
    }
}

pub(super) fn in_words(Counts { passed, failed, flaky, skipped, not_run }: Counts) -> String {
    let flaky = if flaky > 0 { format!(", {flaky} flaky") } else { String::new() };
    format!("{passed} passed, {failed} failed{flaky}, {skipped} skipped, {not_run} not run")
}

fn show_flaky(name: &str, case: Option<&Case>, terminal: &Terminal) {
    let how = case
        .map(|case| format!("\n{}", text::first_line(&check::placed_message(case))))
        .unwrap_or_default();
    let word = crate::os::text::shell_word(name);
    let fact = format!(
        "{name} failed, and passed when run again{how}\n`cargo keep flake {word}` finds out why"
    );
    terminal.status("Flaky", Tone::Warning, &fact);
}

fn names(cluster: &Cluster, terminal: &Terminal) -> String {
    let shown = if terminal.is_verbose() { usize::MAX } else { MOST_NAMED };
    let mut names: Vec<String> = cluster.tests.iter().take(shown).cloned().collect();
    let more = cluster.tests.len() - names.len();
    names.extend((more > 0).then(|| format!("and {more} more; `--verbose` lists them")));
    names.join("\n")
}

/// Each with its tests, and the first of them in full.
pub(super) fn show_clusters(
    clusters: &[Cluster],
    failures: &[(String, &Case)],
    terminal: &Terminal,
) {
    for cluster in clusters {
        let first = failures.iter().find(|(name, _)| cluster.tests.first() == Some(name));
        match (first, cluster.tests.len()) {
            (Some((name, case)), 1) => check::show_case(name, case, terminal),
            (_, tests) => {
                let place =
                    cluster.location.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
                let fact =
                    format!("{} with one cause: {place}{}", count(tests, "test"), cluster.summary);
                terminal.status("FAILED", Tone::Bad, &fact);
                terminal.faint(&names(cluster, terminal));
                first.inspect(|(_, case)| check::explain_case(case, terminal));
            }
        }
    }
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
            &format!("{}, as the log has it; nothing was run", in_words(self.counts)),
        );
        self.hints.iter().for_each(|hint| terminal.help(hint));
    }

    fn json(&self) -> Value {
        fields(wire::own::Suite::from(self))
    }
}
