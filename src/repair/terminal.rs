//! The results of `fix` and `report --list` at the terminal.

use serde_json::Value;

use super::RunReport;
use super::json::{DiagnosedJson, RepairedJson, RunsJson};
use super::report::ReportSubject;
use crate::model::outcome::Outcome;
use crate::model::problem::count;
use crate::model::repair::{CycleOutcome, FailingTest, Journal, RunState};
use crate::model::test::TestResult;
use crate::os::text::shell_word;
use crate::ui::failures::{counts_in_words, show_clusters};
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields, notices, text};

fn show_summary(journal: &Journal, terminal: &Terminal) {
    let Some(summary) = &journal.now else { return };
    let as_result = |red: &FailingTest| TestResult {
        location: red.location.clone(),
        ..TestResult::new(&red.name, red.status, &red.message)
    };
    let results: Vec<TestResult> = summary.red.iter().map(as_result).collect();
    let failures = Vec::from_iter(results.iter().map(|result| (result.test.name.clone(), result)));
    show_clusters(&summary.clusters, &failures, terminal);
    for (red, why) in summary.red.iter().filter_map(|red| Some((red, journal.dispute_of(red)?))) {
        terminal.warning("Disputed", format!("{}: {why}", red.name));
    }
    for (test, why) in &summary.left_alone {
        terminal.warning("Left alone", format!("{test}: {why}"));
    }
    for test in summary.flaky.iter().filter(|test| !summary.left_alone.contains_key(*test)) {
        terminal.warning("Flaky", test);
    }
    notices::show(&summary.notices, &[], terminal);
    let [kept, own] = [summary.kept, summary.suite].map(counts_in_words);
    let mut fact = format!("kept tests: {kept}\nthe suite: {own}");
    let excused = summary.left_alone.keys().filter(|test| !summary.flaky.contains(test)).count();
    if excused > 0 {
        fact += &format!("\n{excused} of the failed are left alone");
    }
    if let Some(environment) = &summary.environment {
        fact += &format!("\n{environment}");
    }
    terminal.status("Summary", if summary.red.is_empty() { Tone::Good } else { Tone::Bad }, fact);
}

impl Report for RunReport {
    fn outcome(&self) -> Outcome {
        self.journal.state.outcome()
    }

    fn show(&self, terminal: &Terminal) {
        let journal = &self.journal;
        let id = &self.journal.id;
        show_summary(journal, terminal);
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
            let agent = if journal.agent.contains(' ') { "COMMAND" } else { &journal.agent };
            ways.push(format!("to continue: cargo keep fix --resume {id} --agent {agent}{flag}"));
            if journal.cycles.iter().any(|cycle| cycle.outcome == CycleOutcome::Undone) {
                ways.push(
                    "if a test of yours expects the old behaviour, add `--allow NAME`".into(),
                );
            }
        }
        if let Some(patch) = &self.patch {
            // A green change with no notice is held only for what has happened to the working tree.
            let may_clash = journal.state == RunState::Held
                && journal.now.as_ref().is_some_and(|now| now.notices.is_empty());
            let (aim, apply) = match may_clash {
                true => {
                    ("merge the change, with conflict markers", "git add -u && git apply --3way")
                }
                false => ("take the change as it is", "git apply"),
            };
            ways.push(format!(
                "to {aim}, at the top of the project: {apply} {}",
                shell_word(patch)
            ));
        }
        terminal.help(ways.join("\n"));
    }

    fn json(&self) -> Value {
        fields(RepairedJson::new(ReportSubject::of_run(self)))
    }
}

/// The result of `fix --dry-run`.
pub struct DryRunReport(pub RunReport);

impl Report for DryRunReport {
    fn outcome(&self) -> Outcome {
        Outcome::Fail
    }

    fn show(&self, terminal: &Terminal) {
        let journal = &self.0.journal;
        show_summary(journal, terminal);
        let fact = journal.task().map_or("all that is red is disputed".into(), |task| {
            let tests = count(task.tests.len(), "test");
            let cause = text::first_line(&task.summary);
            format!("an agent would start with the cause of {tests}: {cause}")
        });
        terminal.neutral("Dry run", &fact);
    }

    fn json(&self) -> Value {
        fields(DiagnosedJson::new(ReportSubject::of_run(&self.0)))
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
            let Journal { id, started, .. } = journal;
            let fact =
                format!("{id}  {}  {cycles}, {} red", text::when(started), journal.red().len());
            terminal.status(journal.state.name(), tone, &fact);
        }
    }

    fn json(&self) -> Value {
        fields(RunsJson::new(self))
    }
}
