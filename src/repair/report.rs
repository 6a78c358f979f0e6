//! `cargo keep report`: a run or a check as Markdown, JSON, or one HTML page that needs nothing else.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::RunReport;
use super::json::AccountJson;
use super::start::journal_named;
use crate::check::{self, CheckArgs, CheckReport};
use crate::model::problem::count;
use crate::model::repair::{FailingTest, Journal, RunSummary};
use crate::model::test::Counts;
use crate::model::verdict::{Outcome, shorten};
use crate::os::file;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::template::render_own;
use crate::ui::terminal::Terminal;
use crate::ui::{Reply, Report, fields, in_envelope, merged, reply};
use crate::workspace::Workspace;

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

/// What `report` tells of.
enum ReportSubject {
    Run(Box<RunReport>),
    Check { outcome: Outcome, ending: String, reading: Box<RunSummary> },
}

pub fn report(workspace: &Workspace<'_>, args: ReportArgs) -> Reply {
    if args.list {
        return reply(all_runs(workspace)?);
    }
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str());
    let by_name = extension.and_then(|name| clap::ValueEnum::from_str(name, true).ok());
    let format = args.format.or(args.html.then_some(ReportFormat::Html)).or(by_name);
    let rendered = render(
        &subject(workspace, args.run.as_deref())?,
        format.unwrap_or(ReportFormat::Markdown),
    )?;
    let Some(path) = args.output else { return reply(rendered) };
    file::write(&path, rendered.text.as_bytes(), file::WriteMode::Durable)?;
    reply(ActionLog::of(StepKind::Wrote, path.display().to_string()))
}

/// Newest first.
pub fn all_runs(workspace: &Workspace<'_>) -> Result<Vec<RunReport>> {
    let journals = workspace.journals();
    let with_dir = |journal: Journal| {
        let dir = journals.dir(&journal.id);
        RunReport::new(journal, &dir)
    };
    Ok(journals.all()?.into_iter().map(with_dir).collect())
}

pub fn run_named(workspace: &Workspace<'_>, typed: &str) -> Result<RunReport> {
    let journal = journal_named(workspace, typed)?;
    let dir = workspace.journals().dir(&journal.id);
    Ok(RunReport::new(journal, &dir))
}

/// `typed` is the start of a run's id, or `check`. Without it: the newest run, or else a check.
fn subject(workspace: &Workspace<'_>, typed: Option<&str>) -> Result<ReportSubject> {
    let run = match typed {
        Some("check") => None,
        Some(typed) => Some(run_named(workspace, typed)?),
        None => all_runs(workspace)?.into_iter().next(),
    };
    match run {
        Some(run) => Ok(ReportSubject::Run(Box::new(run))),
        None => check::check(workspace, &CheckArgs::default()).map(of_check),
    }
}

fn of_check(check: CheckReport) -> ReportSubject {
    let kept = Counts::of(check.tests().map(|(_, result)| result));
    let mut reading = RunSummary { kept, ..RunSummary::default() };
    for (file, result) in check.tests().filter(|(_, result)| result.is_red()) {
        let name = result.test.to_string();
        if file.deferred {
            reading.left_alone.insert(name, "it is deferred".into());
        } else {
            reading.red.push(FailingTest {
                name,
                id: Some(file.result.id.clone()),
                status: result.status,
                message: shorten(&result.message, 3000),
                location: result.location.clone(),
                log: String::new(),
            });
        }
    }
    reading
        .unproven
        .push("the project's own tests were not run; `cargo keep suite` runs them".into());
    let skipped = reading.kept.skipped;
    if skipped > 0 {
        reading.unproven.push(format!("{} kept for another platform", count(skipped, "test")));
    }
    let ending = match check.outcome() {
        Outcome::TestsChanged => format!("nothing was run, since {}", check.changes_in_words()),
        Outcome::NothingAccepted => "no test is kept".into(),
        Outcome::Pass => "each kept test that blocks ran as it was accepted, and passed".into(),
        _ => format!("{} red", count(reading.red.len(), "kept test")),
    };
    let outcome = check.outcome();
    let reading = Box::new(RunSummary {
        environment: check.environment().cloned(),
        notices: check.notices,
        ..reading
    });
    ReportSubject::Check { outcome, ending, reading }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ReportFormat {
    #[value(alias = "md")]
    Markdown,
    Json,
    Html,
}

fn facts(subject: &ReportSubject) -> Value {
    fields(match subject {
        ReportSubject::Run(run) => AccountJson::of_run(run),
        ReportSubject::Check { outcome, ending, reading } => {
            AccountJson::of_check(*outcome, ending, reading)
        }
    })
}

/// What the two templates share, beyond the JSON.
fn layout(subject: &ReportSubject) -> Value {
    let (title, before, after) = match subject {
        ReportSubject::Run(run) => (
            format!("run {}", run.journal.id),
            run.journal.before.as_ref(),
            run.journal.now.as_ref(),
        ),
        ReportSubject::Check { reading, .. } => ("check".into(), None, Some(&**reading)),
    };
    let counts = match (before, after) {
        (Some(before), Some(after)) => vec![
            ("Kept, before", before.kept),
            ("Kept, after", after.kept),
            ("Suite, before", before.suite),
            ("Suite, after", after.suite),
        ],
        (_, after) => Vec::from_iter(after.map(|after| ("Kept", after.kept))),
    };
    let after = after.cloned().unwrap_or_default();
    let left_alone: Vec<String> =
        after.left_alone.iter().map(|(test, why)| format!("{test}: {why}")).collect();
    let lists =
        [("Flaky", after.flaky), ("Left alone", left_alone), ("Not proven", after.unproven)];
    json!({ "title": title, "counts": counts, "lists": lists })
}

struct Rendered {
    text: String,
    facts: Value,
}

fn render(subject: &ReportSubject, format: ReportFormat) -> Result<Rendered> {
    let facts = facts(subject);
    let variables = merged(facts.clone(), layout(subject));
    let text = match format {
        ReportFormat::Markdown => {
            render_own("report.md", include_str!("../../templates/report.md"), &variables)?
        }
        ReportFormat::Html => {
            render_own("report.html", include_str!("../../templates/report.html"), &variables)?
        }
        ReportFormat::Json => in_envelope("report", Outcome::Pass, facts.clone()),
    };
    Ok(Rendered { text, facts })
}

impl Report for Rendered {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.text);
    }

    fn json(&self) -> Value {
        self.facts.clone()
    }
}
