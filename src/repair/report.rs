//! The facts of a repair or a check, as `cargo keep report` gives them.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::json;

use super::RunReport;
use super::classify::classify_kept;
use super::json::AccountJson;
use super::start::journal_named;
use crate::check::CheckReport;
use crate::model::outcome::{Environment, Outcome, shorten};
use crate::model::problem::count;
use crate::model::repair::{Journal, RunState, RunSummary};
use crate::report::{Page, PageKind};
use crate::ui::{Report, fields};
use crate::workspace::Workspace;

const LONGEST_DIFF: usize = 200_000;

/// The run or the check that a report describes.
#[derive(Clone, Copy)]
pub struct ReportSubject<'a> {
    /// The run, or `None` for a check.
    pub run: Option<&'a RunReport>,
    pub outcome: Outcome,
    pub ending: &'a str,
    pub after: Option<&'a RunSummary>,
}

impl<'a> ReportSubject<'a> {
    pub fn of_run(run: &'a RunReport) -> Self {
        let after = run.journal.now.as_ref();
        Self { run: Some(run), outcome: run.outcome(), ending: run.journal.ending(), after }
    }

    pub fn journal(self) -> Option<&'a Journal> {
        self.run.map(|run| &run.journal)
    }

    pub fn state(self) -> Option<RunState> {
        self.journal().map(|journal| journal.state)
    }

    pub fn before(self) -> Option<&'a RunSummary> {
        self.journal()?.before.as_ref()
    }

    /// Gives the latest summary, which is empty if nothing has been run yet.
    pub fn summary(self) -> &'a RunSummary {
        static EMPTY: LazyLock<RunSummary> = LazyLock::new(RunSummary::default);
        self.after.unwrap_or(&EMPTY)
    }

    pub fn environment(self) -> Option<&'a Environment> {
        self.after?.environment.as_ref()
    }
}

/// Lists the runs, newest first.
pub fn all_runs(workspace: &Workspace<'_>) -> Result<Vec<RunReport>> {
    let journals = workspace.journals().all()?;
    Ok(journals.into_iter().map(|journal| with_dir(workspace, journal)).collect())
}

pub fn run_named(workspace: &Workspace<'_>, typed: &str) -> Result<RunReport> {
    Ok(with_dir(workspace, journal_named(workspace, typed)?))
}

fn with_dir(workspace: &Workspace<'_>, journal: Journal) -> RunReport {
    let dir = workspace.journals().dir(&journal.id);
    RunReport::new(journal, &dir)
}

pub fn page_of_run(run: &RunReport) -> Page {
    page(ReportSubject::of_run(run))
}

pub fn page_of_check(check: &CheckReport) -> Page {
    let files = check.files().iter().map(|file| (&file.result, file.deferred));
    let (mut summary, red) = classify_kept(files);
    for test in red {
        summary.red.push(test.to_failing(shorten(&test.result.message, 3000), String::new()));
    }
    summary.environment = check.environment().cloned();
    summary.notices.clone_from(&check.notices);
    let not_run = "the project's own tests were not run; `cargo keep suite` runs them";
    summary.unproven.push(not_run.into());
    let skipped = summary.kept.skipped;
    if skipped > 0 {
        summary.unproven.push(format!("{} kept for another platform", count(skipped, "test")));
    }
    let outcome = check.outcome();
    let ending = &match outcome {
        Outcome::TestsChanged => format!("nothing was run, since {}", check.changes_in_words()),
        Outcome::NothingAccepted => "no test is kept".into(),
        Outcome::Pass => "each kept test that blocks ran as it was accepted, and passed".into(),
        _ => format!("{} red", count(summary.red.len(), "kept test")),
    };
    page(ReportSubject { run: None, outcome, ending, after: Some(&summary) })
}

fn page(subject: ReportSubject<'_>) -> Page {
    let title = subject.journal().map_or("check".into(), |journal| format!("run {}", journal.id));
    let counts = match (subject.before(), subject.after) {
        (Some(before), Some(after)) => vec![
            ("Kept, before", before.kept),
            ("Kept, after", after.kept),
            ("Suite, before", before.suite),
            ("Suite, after", after.suite),
        ],
        (_, after) => Vec::from_iter(after.map(|after| ("Kept", after.kept))),
    };
    let RunSummary { flaky, left_alone, unproven, .. } = subject.summary();
    let left_alone = Vec::from_iter(left_alone.iter().map(|(test, why)| format!("{test}: {why}")));
    let lists = [("Flaky", flaky), ("Left alone", &left_alone), ("Not proven", unproven)];
    let patch =
        subject.run.and_then(|run| std::fs::read(run.patch.as_ref()?).ok()).unwrap_or_default();
    let diff = shorten(&String::from_utf8_lossy(&patch), LONGEST_DIFF);
    let layout = json!({ "title": title, "diff": diff, "counts": counts, "lists": lists });
    Page { kind: PageKind::Run, facts: fields(AccountJson::new(subject)), layout }
}
