//! The result of `check` at the terminal.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json::CheckJson;
use super::report::{CheckReport, CheckResult};
use crate::model::id::Id;
use crate::model::notice::ChangeKind;
use crate::model::problem::count;
use crate::model::test::{Status, TestResult};
use crate::model::verdict::Outcome;
use crate::ui::failures::{full_name, show_case};
use crate::ui::terminal::Terminal;
use crate::ui::{Report, fields, notices};

const FIX_THE_CODE: &str = "fix the code, not the test; `cargo keep prompt` prints a brief";

impl Report for CheckReport {
    fn outcome(&self) -> Outcome {
        CheckReport::outcome(self)
    }

    fn show(&self, terminal: &Terminal) {
        show(self, terminal, FIX_THE_CODE);
    }

    fn json(&self) -> Value {
        fields(CheckJson::from(self))
    }
}

pub fn show(report: &CheckReport, terminal: &Terminal, when_red: &str) {
    if !report.changes().is_empty() {
        return show_changes(report, terminal);
    }
    let CheckResult::Ran { environment, cached, seconds, .. } = &report.result else {
        notices::show(&report.notices, &report.denied, terminal);
        if report.pins == 0 {
            terminal.warning("Nothing", "is kept, so there is nothing to check");
            terminal.help(
                "keep a test that fails on a bug: `cargo keep add FILE`, then `cargo keep accept`",
            );
            report.hints.iter().for_each(|hint| terminal.help(hint));
        } else {
            terminal.good(
                "Checked",
                format!("{}; no test was run{}", count(report.pins, "pin"), left_out(report)),
            );
        }
        return notices::show_denial(report.outcome(), &report.notices, &report.denied, terminal);
    };

    let is_red = report.blocking().next().is_some();
    if is_red {
        terminal.good("Checked", &count(report.pins, "pin"));
        terminal.good("Ran", format!("{} {environment}", count(report.tests().count(), "test")));
    }
    // A library that does not compile fails every test with one message, which is worth reading once.
    let mut explained = BTreeSet::new();
    for (file, case) in report.tests() {
        let name = full_name(&file.result.id, case);
        match case.status {
            Status::Passed if file.deferred && !file.result.is_red() => {
                terminal.neutral(
                    "Deferred",
                    format!(
                        "{name} passes now; `cargo keep defer --undo {}` guards it again",
                        file.result.id
                    ),
                );
            }
            Status::Passed | Status::NotApplicable if terminal.is_verbose() => {
                terminal.good(case.status.description(), &name)
            }
            Status::Passed | Status::NotApplicable => {}
            _ if file.deferred => terminal.neutral("Deferred", format!("{name} is still red")),
            _ if !case.status.shows_a_bug() && !explained.insert((&case.message, &case.output)) => {
                terminal.bad(
                    &case.status.description().to_uppercase(),
                    format!("{name}, for the same reason"),
                );
            }
            _ => show_case(&name, case, terminal),
        }
    }
    notices::show(&report.notices, &report.denied, terminal);
    let counts = report.counts();
    if is_red {
        let summary =
            format!("{} passed, {} failed{}", counts.passed, counts.failed, left_out(report));
        terminal.bad("Summary", format!("{summary} in {seconds:.1}s"));
        report.hints.iter().for_each(|hint| terminal.help(hint));
        let is_in_a_test = |case: &TestResult| {
            case.status == Status::NoBuild
                && case.location.as_ref().is_some_and(|at| at.path.starts_with(".keep/"))
        };
        if report.tests().any(|(_, case)| is_in_a_test(case)) {
            terminal.help(
                "if the API changed on purpose, `cargo keep edit --broken` makes drafts to bring \
                 up to date",
            );
        }
        let otherwise = if report.hints.is_empty() { "" } else { "if that is not the cause, " };
        terminal.help(format!("{otherwise}{when_red}"));
    } else {
        let how = if *cached {
            ", cached from an earlier run on the same code".to_owned()
        } else {
            format!(" in {seconds:.1}s")
        };
        terminal.good(
            "Passed",
            format!("{} {environment}{how}{}", count(counts.passed, "test"), left_out(report)),
        );
    }
    notices::show_denial(report.outcome(), &report.notices, &report.denied, terminal);
}

fn left_out(report: &CheckReport) -> String {
    let counts = report.counts();
    let left_out = [
        (counts.deferred, "deferred"),
        (counts.not_applicable, "not applicable"),
        (report.filtered_out, "filtered out"),
    ];
    left_out.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect()
}

fn show_changes(report: &CheckReport, terminal: &Terminal) {
    for change in report.changes() {
        let subject = change.id.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        terminal.bad("CHANGED", format!("{subject}{}", change.message));
        change.diff.iter().for_each(|diff| terminal.diff(diff));
    }
    let ids: BTreeSet<&str> =
        report.changes().iter().filter_map(|change| change.id.as_ref()).map(Id::as_str).collect();
    let is_cosmetic = report.changes().iter().all(|change| change.cosmetic);
    let what = if is_cosmetic {
        "only formatting or comments changed, but a pin is of exact bytes"
    } else {
        "what was approved has changed"
    };
    terminal.bad("Refused", format!("{what}, so nothing was run"));

    let named = if ids.len() <= 4 {
        ids.iter().copied().collect::<Vec<_>>().join(" ")
    } else {
        "ID...".into()
    };
    let has =
        |kinds: &[ChangeKind]| report.changes().iter().any(|change| kinds.contains(&change.kind));
    let mut ways = Vec::new();
    if !ids.is_empty() {
        ways.push(format!("to restore what was accepted: cargo keep accept --again {named}"));
    }
    ways.push("for a reviewer, to approve an edit: cargo keep accept --keep-edits".into());
    if has(&[ChangeKind::Deleted, ChangeKind::RecordDropped, ChangeKind::Unapproved]) {
        ways.push(format!(
            "for a reviewer, to approve a removal: cargo keep retire {named} --reason TEXT"
        ));
    }
    terminal.help(&ways.join("\n"));
}
