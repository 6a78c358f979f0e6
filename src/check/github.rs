//! Annotations and the job summary in GitHub Actions.

use super::json::SummaryJson;
use super::report::CheckReport;
use crate::model::notice::{Notice, PinChange};
use crate::model::outcome::{Outcome, shorten};
use crate::model::problem::count;
use crate::model::report::NewApproval;
use crate::ui::failures::{full_name, placed_message};
use crate::ui::records::record_in_words;
use crate::ui::terminal::Terminal;
use crate::ui::text::{LONGEST_SUMMARY, fenced, inline_markdown, plain};

pub fn annotate(report: &CheckReport, terminal: &Terminal) {
    let say = |level: &str, file: Option<&str>, line: Option<usize>, title: &str, message: &str| {
        let file = file.map(|file| escape_property(&report.workspace.join(file)));
        let file = file.map(|file| format!("file={file},")).unwrap_or_default();
        let line = line.map(|line| format!("line={line},")).unwrap_or_default();
        let title = escape_property(title);
        let message = escape_data(&shorten(message, 3000));
        terminal.workflow_command(&format!("::{level} {file}{line}title={title}::{message}"));
    };
    for PinChange { path, message, .. } in report.changes() {
        say("error", Some(path), None, "A kept test changed without approval", message);
    }
    for (id, result) in report.failures() {
        let title = format!("{} {}", full_name(id, result), result.status.description());
        let (file, line) = result.location.as_ref().map(|at| (at.path.as_str(), at.line)).unzip();
        say("error", file, line, &title, &result.message);
    }
    for notice in &report.notices {
        let level = if report.is_denied(notice) { "error" } else { "warning" };
        say(level, Some(&notice.path), notice.line, notice.kind.name(), &notice.message);
    }
}

fn escape_data(text: &str) -> String {
    plain(text).replace('%', "%25").replace('\n', "%0A").replace("##[", "# #[")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Approvals and notices come first: they are what a reviewer must not miss if the end is cut off.
pub fn summary(report: &CheckReport) -> String {
    let SummaryJson { passed, failed, deferred, not_applicable, filtered_out } = report.counts();
    let verdict = match report.outcome() {
        Outcome::TestsChanged => "a kept test changed without approval, so nothing was run".into(),
        Outcome::NothingAccepted => "there is nothing to check".into(),
        _ => format!(
            "{passed} passed, {failed} failed, {deferred} deferred, {not_applicable} not \
             applicable, {filtered_out} filtered out"
        ),
    };
    let mut blocks = vec![format!("## cargo keep: {verdict}\n")];
    if let Some(environment) = report.environment() {
        blocks.push(format!("Run {}.\n", inline_markdown(&environment.to_string())));
    }
    let mut section = |noun: &str, items: Vec<String>| {
        if !items.is_empty() {
            blocks.push(format!("\n### {}\n", count(items.len(), noun)));
        }
        blocks.extend(items);
    };
    let item = |subject: &str, text: &str| {
        format!("- **{}**: {}", inline_markdown(subject), inline_markdown(&shorten(text, 1000)))
    };
    let with_block = |item: String, block: &str, language| {
        format!("{item}\n\n{}\n", fenced(&shorten(block, 5000), language))
    };
    let approval = |new: &NewApproval| item(new.id.as_str(), &record_in_words(&new.record));
    section("approval", report.approvals.iter().map(approval).collect());
    let notice = |Notice { kind, path, message, .. }: &Notice| {
        item(kind.name(), &format!("{path}: {message}"))
    };
    section("notice", report.notices.iter().map(notice).collect());
    let changes = report.changes().iter().map(|change| match &change.diff {
        Some(diff) => with_block(item(&change.path, &change.message), diff, "diff"),
        None => item(change.id.as_ref().map_or(&change.path, |id| id.as_str()), &change.message),
    });
    section("unapproved change", changes.collect());
    let red = report.failures().map(|(id, result)| {
        let heading = item(&full_name(id, result), result.status.description());
        with_block(heading, &placed_message(result), "text")
    });
    section("red test", red.collect());

    let mut summary = String::new();
    for block in blocks {
        if summary.len() + block.len() > LONGEST_SUMMARY {
            return summary + "\nThe rest is in the job's log.\n";
        }
        summary += &block;
        summary.push('\n');
    }
    summary
}
