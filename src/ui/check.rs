//! The result of `check`, and of the pre-push hook, in words.

use std::collections::BTreeSet;

use serde_json::Value;

use super::terminal::{Terminal, Tone};
use super::{Report, fields, notices, wire};
use crate::model::id::Id;
use crate::model::notice::ChangeKind;
use crate::model::problem::count;
use crate::model::report::{CheckReport, PushedRef};
use crate::model::verdict::{Case, Outcome, Status, shorten};

const FIX_THE_CODE: &str = "fix the code, not the test; `cargo keep prompt` prints a brief";
const FIRST_LINES: usize = 20;
const LAST_LINES: usize = 12;

impl Report for CheckReport {
    fn outcome(&self) -> Outcome {
        CheckReport::outcome(self)
    }

    fn show(&self, terminal: &Terminal) {
        show(self, terminal, FIX_THE_CODE);
    }

    fn json(&self) -> Value {
        fields(wire::Check::from(self))
    }
}

pub(super) fn show(report: &CheckReport, terminal: &Terminal, when_red: &str) {
    if !report.changes.is_empty() {
        return show_changes(report, terminal);
    }
    let Some(environment) = &report.environment else {
        notices::show(&report.notices, &report.denied, terminal);
        if report.pins == 0 {
            terminal.status("Nothing", Tone::Warning, "is kept, so there is nothing to check");
            terminal.help(
                "keep a test that fails on a bug: `cargo keep add FILE`, then `cargo keep accept`",
            );
            report.hints.iter().for_each(|hint| terminal.help(hint));
        } else {
            terminal.status(
                "Checked",
                Tone::Good,
                &format!("{}; no test was run{}", count(report.pins, "pin"), left_out(report)),
            );
        }
        return notices::show_denial(report.outcome(), &report.notices, &report.denied, terminal);
    };

    let is_red = report.blocking().next().is_some();
    if is_red {
        terminal.status("Checked", Tone::Good, &count(report.pins, "pin"));
        terminal.status(
            "Ran",
            Tone::Good,
            &format!("{} {environment}", count(report.cases().count(), "test")),
        );
    }
    // A library that does not compile fails every test with one message, which is worth reading once.
    let mut explained = BTreeSet::new();
    for (file, case) in report.cases() {
        let name = full_name(&file.result.id, case);
        match case.status {
            Status::Passed if file.deferred && !file.result.is_red() => {
                terminal.status(
                    "Deferred",
                    Tone::Neutral,
                    &format!(
                        "{name} passes now; `cargo keep defer --undo {}` guards it again",
                        file.result.id
                    ),
                );
            }
            Status::Passed | Status::NotApplicable if terminal.is_verbose() => {
                terminal.status(case.status.words(), Tone::Good, &name)
            }
            Status::Passed | Status::NotApplicable => {}
            _ if file.deferred => {
                terminal.status("Deferred", Tone::Neutral, &format!("{name} is still red"))
            }
            _ if !case.status.shows_a_bug() && !explained.insert((&case.message, &case.output)) => {
                terminal.status(
                    &case.status.words().to_uppercase(),
                    Tone::Bad,
                    &format!("{name}, for the same reason"),
                );
            }
            _ => show_case(&name, case, terminal),
        }
    }
    notices::show(&report.notices, &report.denied, terminal);
    let tally = report.tally();
    if is_red {
        let counts =
            format!("{} passed, {} failed{}", tally.passed, tally.failed, left_out(report));
        terminal.status("Summary", Tone::Bad, &format!("{counts} in {:.1}s", report.seconds));
        report.hints.iter().for_each(|hint| terminal.help(hint));
        let is_in_a_test = |case: &Case| {
            case.status == Status::NoBuild
                && case.location.as_ref().is_some_and(|at| at.path.starts_with(".keep/"))
        };
        if report.cases().any(|(_, case)| is_in_a_test(case)) {
            terminal.help(
                "if the API changed on purpose, `cargo keep edit --broken` makes drafts to bring \
                 up to date",
            );
        }
        let otherwise = if report.hints.is_empty() { "" } else { "if that is not the cause, " };
        terminal.help(&format!("{otherwise}{when_red}"));
    } else {
        let how = if report.cached {
            ", cached from an earlier run on the same code".to_owned()
        } else {
            format!(" in {:.1}s", report.seconds)
        };
        terminal.status(
            "Passed",
            Tone::Good,
            &format!("{} {environment}{how}{}", count(tally.passed, "test"), left_out(report)),
        );
    }
    notices::show_denial(report.outcome(), &report.notices, &report.denied, terminal);
}

pub(super) fn full_name(id: &Id, case: &Case) -> String {
    if case.name.is_empty() { id.to_string() } else { format!("{id}::{}", case.name) }
}

pub(super) fn placed_message(case: &Case) -> String {
    case.location
        .as_ref()
        .map_or_else(|| case.message.clone(), |location| format!("{location}: {}", case.message))
}

pub(super) fn show_case(name: &str, case: &Case, terminal: &Terminal) {
    terminal.status(&case.status.words().to_uppercase(), Tone::Bad, name);
    explain_case(case, terminal);
}

pub(super) fn explain_case(case: &Case, terminal: &Terminal) {
    if let Some(output) = case.compiler_output() {
        return terminal.detail(&excerpt(output, terminal));
    }
    terminal.detail(&excerpt(&placed_message(case), terminal));
    let printed = without_its_panic(case);
    let printed = printed.trim();
    if terminal.is_verbose() {
        terminal.faint(&case.output);
    } else if !case.message.contains(printed) {
        terminal.faint(&excerpt(printed, terminal));
    }
}

/// What a test printed, except the panic that is its message.
fn without_its_panic(case: &Case) -> String {
    let opening = case.message.lines().next().unwrap_or_default();
    let output = format!("\n{}", case.output);
    let mut reports = output.split("\nthread '");
    let mut printed = reports.next().unwrap_or_default().to_owned();
    for report in reports {
        match report.split_once(&case.message) {
            Some((_, after)) => printed += after,
            None if report.contains(opening) => {}
            None => printed += &format!("\nthread '{report}"),
        }
    }
    printed
}

/// The start and the end of a long text, since the cause of a failure may be at either.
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

fn left_out(report: &CheckReport) -> String {
    let tally = report.tally();
    let counts = [
        (tally.deferred, "deferred"),
        (tally.not_applicable, "not applicable"),
        (report.filtered_out, "filtered out"),
    ];
    counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!(", {n} {what}")).collect()
}

fn show_changes(report: &CheckReport, terminal: &Terminal) {
    for change in &report.changes {
        let subject = change.id.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        terminal.status("CHANGED", Tone::Bad, &format!("{subject}{}", change.message));
        change.diff.iter().for_each(|diff| terminal.diff(diff));
    }
    let ids: BTreeSet<&str> =
        report.changes.iter().filter_map(|change| change.id.as_ref()).map(Id::as_str).collect();
    let is_cosmetic = report.changes.iter().all(|change| change.cosmetic);
    let what = if is_cosmetic {
        "only formatting or comments changed, but a pin is of exact bytes"
    } else {
        "what was approved has changed"
    };
    terminal.status("Refused", Tone::Bad, &format!("{what}, so nothing was run"));

    let named = if ids.len() <= 4 {
        ids.iter().copied().collect::<Vec<_>>().join(" ")
    } else {
        "ID...".into()
    };
    let has =
        |kinds: &[ChangeKind]| report.changes.iter().any(|change| kinds.contains(&change.kind));
    let mut ways = Vec::new();
    ways.extend(
        (!ids.is_empty())
            .then(|| format!("to restore what was accepted: cargo keep accept --again {named}")),
    );
    ways.push("for a reviewer, to approve an edit: cargo keep accept --keep-edits".into());
    if has(&[ChangeKind::Deleted, ChangeKind::RecordDropped, ChangeKind::Unapproved]) {
        ways.push(format!(
            "for a reviewer, to approve a removal: cargo keep retire {named} --reason TEXT"
        ));
    }
    terminal.help(&ways.join("\n"));
}

impl Report for Vec<PushedRef> {
    fn outcome(&self) -> Outcome {
        let ranked = [Outcome::TestsChanged, Outcome::Fail, Outcome::Error];
        ranked
            .into_iter()
            .find(|outcome| self.iter().any(|pushed| pushed.outcome() == *outcome))
            .unwrap_or(Outcome::Pass)
    }

    fn show(&self, terminal: &Terminal) {
        for pushed in self.iter().filter(|pushed| {
            pushed.check.outcome() != Outcome::NothingAccepted || !pushed.lost.is_empty()
        }) {
            let workspace = Some(&pushed.check.workspace)
                .filter(|dir| !dir.is_empty())
                .map(|dir| format!(" in {dir}"));
            terminal.status(
                "Pushing",
                Tone::Neutral,
                &format!("{}{}", pushed.name, workspace.unwrap_or_default()),
            );
            if !pushed.lost.is_empty() {
                let lost: Vec<&str> = pushed.lost.iter().map(Id::as_str).collect();
                terminal.status(
                    "Refused",
                    Tone::Bad,
                    &format!(
                        "the remote keeps records that this commit lacks: {}",
                        lost.join(", ")
                    ),
                );
                terminal.help(
                    "merge or rebase onto the remote's branch; to remove a whole workspace, \
                     retire its tests and push that first",
                );
            } else if pushed.outcome() == Outcome::Pass && pushed.check.outcome() == Outcome::Fail {
                show(&pushed.check, terminal, "they must be green before this reaches the trunk");
                terminal.status(
                    "Warning",
                    Tone::Warning,
                    "only tests that are new on this branch are red, so it is pushed as work in \
                     progress",
                );
            } else {
                show(
                    &pushed.check,
                    terminal,
                    "this is the commit being pushed, not the working tree; commit the fix and \
                     push again",
                );
            }
        }
        if self.outcome() != Outcome::Pass {
            terminal.status("Blocked", Tone::Bad, "nothing was pushed");
        }
    }

    fn json(&self) -> Value {
        let refs = self.iter().map(|pushed| wire::PushedRef {
            name: &pushed.name,
            lost: &pushed.lost,
            check: (&pushed.check).into(),
        });
        fields(wire::Push { refs: refs.collect() })
    }
}
