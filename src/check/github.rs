//! Annotations and the job summary in GitHub Actions.

use super::report::CheckReport;
use crate::model::path;
use crate::model::problem::count;
use crate::model::verdict::{Outcome, shorten};
use crate::ui::failures::{full_name, placed_message};
use crate::ui::records::record_in_words;
use crate::ui::terminal::Terminal;
use crate::ui::text::{fenced, inline_markdown, plain};

/// GitHub rejects a summary over 1 MiB outright.
const LONGEST_SUMMARY: usize = 900_000;

pub fn annotate(report: &CheckReport, terminal: &Terminal) {
    let say = |level: &str, place: Option<(&str, Option<usize>)>, title: &str, message: &str| {
        let data = |text: &str| {
            plain(text).replace('%', "%25").replace('\n', "%0A").replace("##[", "# #[")
        };
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let file = place
            .map(|(file, _)| format!("file={},", property(&path::join(&report.workspace, file))))
            .unwrap_or_default();
        let line = place
            .and_then(|(_, line)| line)
            .map(|line| format!("line={line},"))
            .unwrap_or_default();
        terminal.workflow_command(&format!(
            "::{level} {file}{line}title={}::{}",
            property(title),
            data(&shorten(message, 3000))
        ));
    };
    for change in report.changes() {
        say(
            "error",
            Some((&change.path, None)),
            "A kept test changed without approval",
            &change.message,
        );
    }
    for (file, case) in report.tests().filter(|(file, case)| case.status.is_red() && !file.deferred)
    {
        let title = format!("{} {}", full_name(&file.result.id, case), case.status.description());
        say(
            "error",
            case.location.as_ref().map(|at| (at.path.as_str(), Some(at.line))),
            &title,
            &case.message,
        );
    }
    for notice in &report.notices {
        let level = if report.is_denied(notice) { "error" } else { "warning" };
        say(level, Some((&notice.path, notice.line)), notice.kind.name(), &notice.message);
    }
}

/// Approvals and notices come first: they are what a reviewer must not miss if the end is cut off.
pub fn summary(report: &CheckReport) -> String {
    let counts = report.counts();
    let verdict = match report.outcome() {
        Outcome::TestsChanged => {
            "a kept test changed without approval, so nothing was run".to_owned()
        }
        Outcome::NothingAccepted => "there is nothing to check".to_owned(),
        _ => format!(
            "{} passed, {} failed, {} deferred, {} not applicable, {} filtered out",
            counts.passed,
            counts.failed,
            counts.deferred,
            counts.not_applicable,
            report.filtered_out
        ),
    };
    let mut blocks = vec![format!("## cargo keep: {verdict}\n")];
    blocks.extend(
        report
            .environment()
            .map(|environment| format!("Run {}.\n", inline_markdown(&environment.to_string()))),
    );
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
    section(
        "approval",
        report
            .approvals
            .iter()
            .map(|approval| item(approval.id.as_str(), &record_in_words(&approval.record)))
            .collect(),
    );
    section(
        "notice",
        report
            .notices
            .iter()
            .map(|notice| item(notice.kind.name(), &format!("{}: {}", notice.path, notice.message)))
            .collect(),
    );
    let changes = report.changes().iter().map(|change| match &change.diff {
        Some(diff) => with_block(item(&change.path, &change.message), diff, "diff"),
        None => item(change.id.as_ref().map_or(&change.path, |id| id.as_str()), &change.message),
    });
    section("unapproved change", changes.collect());
    let red = report.tests().filter(|(file, case)| case.status.is_red() && !file.deferred);
    let red = red.map(|(file, case)| {
        with_block(
            item(&full_name(&file.result.id, case), case.status.description()),
            &placed_message(case),
            "text",
        )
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
