//! `cargo keep report`: a run or a check as Markdown, JSON, or one HTML page that needs nothing else.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use serde_json::{Value, json};

use super::RunReport;
use super::classify::classify_kept;
use super::json::AccountJson;
use super::start::journal_named;
use crate::check::{self, CheckArgs, CheckReport};
use crate::model::outcome::{Environment, Outcome, shorten};
use crate::model::problem::count;
use crate::model::repair::{Journal, RunState, RunSummary};
use crate::os::file;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::template::render_own;
use crate::ui::terminal::Terminal;
use crate::ui::{Reply, Report, fields, in_envelope, merged, reply};
use crate::workspace::Workspace;

const MARKDOWN_TEMPLATE: &str = include_str!("../../templates/report.md");
const HTML_TEMPLATE: &str = include_str!("../../templates/report.html");

/// Tell of a repair or a check, as Markdown, JSON or one HTML page
///
/// It exits 0 when the report is made, whatever the report says.
#[derive(clap::Args)]
pub struct ReportArgs {
    /// The start of a run's id, or `check` [default: the newest run, or a check if there is none]
    #[arg(value_name = "RUN")]
    run: Option<String>,
    /// The form to give it in [default: from the name of the output file, else markdown]
    #[arg(long, ignore_case = true)]
    format: Option<ReportFormat>,
    /// The same as `--format html`
    #[arg(long, conflicts_with = "format")]
    html: bool,
    /// Write it to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the runs
    #[arg(long, conflicts_with_all = ["run", "format", "html", "output"])]
    list: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    #[value(alias = "md")]
    Markdown,
    Json,
    Html,
}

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

pub fn report(workspace: &Workspace<'_>, args: ReportArgs) -> Reply {
    if args.list {
        return reply(all_runs(workspace)?);
    }
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str());
    let by_name = extension.and_then(|name| clap::ValueEnum::from_str(name, true).ok());
    let format = args.format.or(args.html.then_some(ReportFormat::Html)).or(by_name);
    let format = format.unwrap_or(ReportFormat::Markdown);
    let run = match args.run.as_deref() {
        Some("check") => None,
        Some(typed) => Some(run_named(workspace, typed)?),
        None => all_runs(workspace)?.into_iter().next(),
    };
    let rendered = match run {
        Some(run) => render(ReportSubject::of_run(&run), format)?,
        None => render_check(&check::check(workspace, &CheckArgs::default())?, format)?,
    };
    let Some(path) = args.output else { return reply(rendered) };
    file::write(&path, rendered.text.as_bytes(), file::WriteMode::Durable)?;
    reply(ActionLog::of(StepKind::Wrote, path.display().to_string()))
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

fn render_check(check: &CheckReport, format: ReportFormat) -> Result<RenderedReport> {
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
    render(ReportSubject { run: None, outcome, ending, after: Some(&summary) }, format)
}

/// Makes the variables that the two templates share, beyond the JSON.
fn layout(subject: ReportSubject<'_>) -> Value {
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
    json!({ "title": title, "counts": counts, "lists": lists })
}

struct RenderedReport {
    text: String,
    facts: Value,
}

fn render(subject: ReportSubject<'_>, format: ReportFormat) -> Result<RenderedReport> {
    let facts = fields(AccountJson::new(subject));
    let variables = merged(facts.clone(), layout(subject));
    let text = match format {
        ReportFormat::Markdown => render_own("report.md", MARKDOWN_TEMPLATE, &variables)?,
        ReportFormat::Html => render_own("report.html", HTML_TEMPLATE, &variables)?,
        ReportFormat::Json => in_envelope("report", Outcome::Pass, facts.clone()),
    };
    Ok(RenderedReport { text, facts })
}

impl Report for RenderedReport {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.text);
    }

    fn json(&self) -> Value {
        self.facts.clone()
    }
}
