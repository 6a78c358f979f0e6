//! The results of `fix` and `report --list` at the terminal.

use serde_json::Value;

use super::RunReport;
use super::json::{AccountJson, DiagnosedJson, ListedRunJson, RepairedJson, RunsJson};
use crate::model::problem::count;
use crate::model::repair::{FailingTest, Journal, RunState, RunSummary};
use crate::model::test::TestResult;
use crate::model::verdict::Outcome;
use crate::os::text::shell_word;
use crate::ui::failures::{counts_in_words, show_clusters};
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields, notices, text};

fn show_reading(journal: &Journal, reading: &RunSummary, terminal: &Terminal) {
    let case = |red: &FailingTest| TestResult {
        location: red.location.clone(),
        ..TestResult::new(&red.name, red.status, &red.message)
    };
    let cases: Vec<TestResult> = reading.red.iter().map(case).collect();
    let failures: Vec<_> = cases.iter().map(|case| (case.test.name.clone(), case)).collect();
    show_clusters(&reading.clusters, &failures, terminal);
    for (red, why) in reading.red.iter().filter_map(|red| Some((red, journal.dispute_of(red)?))) {
        terminal.warning("Disputed", format!("{}: {why}", red.name));
    }
    for (test, why) in &reading.left_alone {
        terminal.warning("Left alone", format!("{test}: {why}"));
    }
    for test in reading.flaky.iter().filter(|test| !reading.left_alone.contains_key(*test)) {
        terminal.warning("Flaky", test);
    }
    notices::show(&reading.notices, &[], terminal);
    let place = reading
        .environment
        .as_ref()
        .map(|environment| format!("\n{environment}"))
        .unwrap_or_default();
    let [kept, own] = [reading.kept, reading.suite].map(counts_in_words);
    let excused = reading.left_alone.keys().filter(|test| !reading.flaky.contains(test)).count();
    let place = if excused > 0 {
        format!("\n{excused} of the failed are left alone{place}")
    } else {
        place
    };
    let tone = if reading.red.is_empty() { Tone::Good } else { Tone::Bad };
    terminal.status("Summary", tone, &format!("kept tests: {kept}\nthe suite: {own}{place}"));
}

impl Report for RunReport {
    fn outcome(&self) -> Outcome {
        self.journal.state.outcome()
    }

    fn show(&self, terminal: &Terminal) {
        let journal = &self.journal;
        let id = &self.journal.id;
        journal.now.iter().for_each(|reading| show_reading(journal, reading, terminal));
        if journal.state == RunState::Fixed {
            let fact = format!("the change of run {id} to {}", journal.files.join(", "));
            match journal.files.is_empty() {
                true => terminal
                    .warning("Unchanged", "the tests passed with no change, so they may be flaky"),
                false => terminal.good("Applied", &fact),
            }
            return terminal.help(format!(
                "read the change before you commit it; `cargo keep report {id}` tells how it came \
                 about"
            ));
        }
        let verb = if journal.state == RunState::Held { "Held" } else { "Stopped" };
        terminal
            .bad(verb, format!("run {id}: {}\nthe working tree is untouched", journal.ending()));
        let mut ways = vec![format!("to see what was tried: cargo keep report {id}")];
        if journal.state == RunState::Red {
            let flag = if journal.task().is_none() { " --retry-disputed" } else { "" };
            let agent = if journal.agent.contains(' ') { "..." } else { &journal.agent };
            ways.push(format!("to go on: cargo keep fix --resume {id} --agent {agent}{flag}"));
        }
        let apply = |patch: &String| {
            format!(
                "to take the change as it is, at the top of the project: git apply {}",
                shell_word(patch)
            )
        };
        ways.extend(self.patch.iter().map(apply));
        terminal.help(&ways.join("\n"));
    }

    fn json(&self) -> Value {
        let error = (self.outcome() == Outcome::Error).then(|| self.journal.ending());
        fields(RepairedJson { error, account: AccountJson::of_run(self) })
    }
}

/// What `fix --dry-run` found.
pub struct DryRunReport(pub RunReport);

impl Report for DryRunReport {
    fn outcome(&self) -> Outcome {
        Outcome::Fail
    }

    fn show(&self, terminal: &Terminal) {
        let journal = &self.0.journal;
        journal.now.iter().for_each(|reading| show_reading(journal, reading, terminal));
        let fact = journal.task().map_or("all that is red is disputed".into(), |task| {
            format!(
                "an agent would start with the cause of {}: {}",
                count(task.tests.len(), "test"),
                text::first_line(&task.summary)
            )
        });
        terminal.neutral("Dry run", &fact);
    }

    fn json(&self) -> Value {
        let reading = self.0.journal.now.clone().unwrap_or_default();
        fields(DiagnosedJson::new(&self.0, &reading))
    }
}

impl Report for Vec<RunReport> {
    fn show(&self, terminal: &Terminal) {
        if self.is_empty() {
            terminal.neutral("Empty", "no repair has been run here; `cargo keep fix` starts one");
        }
        for RunReport { journal, .. } in self {
            let tone = if journal.state == RunState::Fixed { Tone::Good } else { Tone::Warning };
            let cycles = count(journal.cycles.len(), "cycle");
            let fact = format!(
                "{}  {}  {cycles}, {} red",
                journal.id,
                journal.started,
                journal.red().len()
            );
            terminal.status(journal.state.name(), tone, &fact);
        }
    }

    fn json(&self) -> Value {
        let runs = self.iter().map(|run| ListedRunJson::new(&run.journal));
        fields(RunsJson { runs: runs.collect() })
    }
}
