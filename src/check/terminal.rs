//! The result of `check` at the terminal.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json::{CheckJson, SummaryJson};
use super::report::{CheckReport, CheckResult, MOST_NAMED};
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::outcome::Outcome;
use crate::model::problem::count;
use crate::model::test::{Proof, Status};
use crate::ui::failures::{full_name, placed_message, show_clusters, show_failure};
use crate::ui::terminal::{Terminal, Tone};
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
        fields(CheckJson::new(self))
    }
}

pub fn show(report: &CheckReport, terminal: &Terminal, when_red: &str) {
    if !report.changes().is_empty() {
        return show_changes(report, terminal);
    }
    let SummaryJson { passed, failed, deferred, not_applicable, filtered_out } = report.counts();
    let left_out = [
        (deferred, "deferred"),
        (not_applicable, "not applicable"),
        (filtered_out, "filtered out"),
    ];
    let left_out: String =
        left_out.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect();
    let CheckResult::Ran { environment, cached, seconds, .. } = &report.result else {
        notices::show(&report.notices, &report.denied, terminal);
        if report.pins == 0 {
            terminal.warning("Nothing", "is kept, so there is nothing to check");
            terminal.help("keep the tests of a fix: `cargo keep add`, then `cargo keep accept`");
            report.hints.iter().for_each(|hint| terminal.help(hint));
        } else {
            let pins = count(report.pins, "pin");
            terminal.good("Checked", format!("{pins}; no test was run{left_out}"));
        }
        return notices::show_denial(report.outcome(), &report.notices, &report.denied, terminal);
    };

    let is_red = report.blocking().next().is_some();
    if is_red {
        terminal.good("Checked", count(report.pins, "pin"));
        terminal.good("Ran", format!("{} {environment}", count(report.tests().count(), "test")));
    }
    // A library that does not compile fails every test with one message, which is worth reading once.
    let mut explained = BTreeSet::new();
    let clusters =
        if terminal.is_verbose() || report.shows_output { &[][..] } else { &report.clusters };
    let failures =
        Vec::from_iter(report.failures().map(|(id, result)| (full_name(id, result), result)));
    show_clusters(clusters, &failures, terminal);
    let grouped = BTreeSet::from_iter(clusters.iter().flat_map(|cluster| &cluster.tests));
    for (file, result) in report.tests() {
        let id = &file.result.id;
        let name = full_name(id, result);
        let status = result.status.description();
        match result.status {
            _ if grouped.contains(&name) => {}
            _ if report.shows_output && (result.has_passed() || result.status.shows_a_bug()) => {
                let (verb, tone) = if result.has_passed() {
                    (status.into(), Tone::Good)
                } else {
                    (status.to_uppercase(), Tone::Bad)
                };
                terminal.status(&verb, tone, &name);
                terminal.detail(placed_message(result));
                terminal.detail(&result.output);
            }
            Status::Passed if file.deferred && !file.result.is_red() => {
                let undo = format!("cargo keep defer --undo {id}");
                terminal
                    .neutral("Deferred", format!("{name} passes now; `{undo}` guards it again"));
            }
            Status::Passed | Status::NotApplicable if terminal.is_verbose() => {
                terminal.good(status, &name)
            }
            Status::Passed | Status::NotApplicable => {}
            _ if file.deferred => terminal.neutral("Deferred", format!("{name} is still red")),
            _ if !result.status.shows_a_bug()
                && !explained.insert((&result.message, &result.output)) =>
            {
                terminal.bad(&status.to_uppercase(), format!("{name}, for the same reason"));
            }
            _ => show_failure(&name, result, terminal),
        }
    }
    notices::show(&report.notices, &report.denied, terminal);
    let time = format!(" in {seconds:.1}s");
    let printed =
        report.tests().filter(|(_, it)| it.has_passed() && it.proof == Proof::Printed).count();
    let left_out = match printed {
        0 => left_out,
        n => format!(
            "{left_out}; {n} of them, as a doctest or a custom harness, with no proof of completion"
        ),
    };
    if is_red {
        terminal.bad("Summary", format!("{passed} passed, {failed} failed{left_out}{time}"));
        report.hints.iter().for_each(|hint| terminal.help(hint));
        if report.tests().any(|(_, result)| result.has_own_compile_error())
            && report.files().iter().any(|file| !file.is_in_place && file.result.is_red())
        {
            terminal.help(
                "if the API changed on purpose, `cargo keep edit --broken` makes drafts to bring \
                 up to date",
            );
        }
        let otherwise = if report.hints.is_empty() { "" } else { "if that is not the cause, " };
        terminal.help(format!("{otherwise}{when_red}"));
    } else {
        let how = if *cached { ", cached from an earlier run on the same code" } else { &time };
        terminal.good("Passed", format!("{} {environment}{how}{left_out}", count(passed, "test")));
    }
    notices::show_denial(report.outcome(), &report.notices, &report.denied, terminal);
}

fn show_changes(report: &CheckReport, terminal: &Terminal) {
    for change in report.changes() {
        let subject = change.id.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        terminal.bad("CHANGED", format!("{subject}{}", change.message));
        change.diff.iter().for_each(|diff| terminal.diff(diff));
    }
    let what = match report.changes().iter().all(|change| change.cosmetic) {
        true => "only formatting or comments changed, but a copied file is pinned byte for byte",
        false => "a kept test has changed without approval",
    };
    terminal.bad("Refused", format!("{what}, so nothing was run"));

    let restore = report.restoring_command();
    let mut ways = Vec::from_iter(restore.map(|it| format!("to restore what was accepted: {it}")));
    let is_gone = |change: &PinChange| {
        [ChangeKind::Deleted, ChangeKind::RecordDropped].contains(&change.kind)
    };
    if !report.changes().iter().all(is_gone) {
        ways.push("for a reviewer, to approve an edit: cargo keep approve".into());
    }
    let removals = [ChangeKind::Deleted, ChangeKind::RecordDropped, ChangeKind::Unapproved];
    let removed = report.changed_ids(|change| removals.contains(&change.kind));
    if !removed.is_empty() {
        let removed = if removed.len() <= MOST_NAMED { removed.join(" ") } else { "ID...".into() };
        ways.push(format!(
            "for a reviewer, to approve a removal: cargo keep retire {removed} --reason TEXT"
        ));
    }
    ways.push("(restore and approve are also `accept --again` and `accept --keep-edits`)".into());
    terminal.help(ways.join("\n"));
}
