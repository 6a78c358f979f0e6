//! `cargo keep report`: a repair, a check or a change as Markdown, JSON, or one HTML page that needs nothing else.

mod change;
mod page;

use std::path::PathBuf;

use serde_json::Value;

use crate::check::{self, CheckArgs};
use crate::model::problem::problem;
use crate::os::{env_var, file};
use crate::repair::{all_runs, page_of_check, page_of_run, run_named};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::terminal::Terminal;
use crate::ui::{Reply, Report, reply};
use crate::workspace::Invocation;
pub use change::ChangeJson;
use page::ReportFormat;
pub use page::{Page, PageKind};

/// Tell of a change, a repair or a check, as Markdown, JSON or one HTML page
///
/// It exits 0 when the report is made, whatever the report says.
#[derive(clap::Args)]
pub struct ReportArgs {
    /// `change`, `check`, or the start of a run's id [default: the newest run, or a check if there is none]
    #[arg(value_name = "RUN")]
    run: Option<String>,
    /// For `change`: the branch or commit that it starts from [default: as for `check`]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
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
    #[arg(long, conflicts_with_all = ["run", "base", "format", "html", "output"])]
    list: bool,
}

pub fn run(invocation: &Invocation, args: ReportArgs) -> Reply {
    let workspace = &invocation.workspace()?;
    if args.list {
        return reply(all_runs(workspace)?);
    }
    let extension = args.output.as_ref().and_then(|path| path.extension()?.to_str());
    let by_name = extension.and_then(|name| clap::ValueEnum::from_str(name, true).ok());
    let format = args.format.or(args.html.then_some(ReportFormat::Html)).or(by_name);
    let of_check = || check::check(workspace, &CheckArgs::default()).map(|it| page_of_check(&it));
    let page = match args.run.as_deref() {
        Some("change") => change::page(workspace, args.base)?,
        _ if args.base.is_some() => {
            return Err(problem(
                "`--base` is for a change",
                "run `cargo keep report change --base REV`",
            ));
        }
        Some("check") => of_check()?,
        Some(typed) => page_of_run(&run_named(workspace, typed)?),
        None => all_runs(workspace)?.first().map_or_else(of_check, |run| Ok(page_of_run(run)))?,
    };
    if page.kind == PageKind::Change
        && invocation.terminal.is_in_actions()
        && let Some(path) = env_var("GITHUB_STEP_SUMMARY")
    {
        file::append(path.as_ref(), page.job_summary()?.as_bytes())?;
    }
    let text = page.render(format.unwrap_or(ReportFormat::Markdown))?;
    let Some(path) = args.output else { return reply(RenderedReport { text, facts: page.facts }) };
    file::write(&path, text.as_bytes(), file::WriteMode::Durable)?;
    reply(ActionLog::of(StepKind::Wrote, path.display().to_string()))
}

struct RenderedReport {
    text: String,
    facts: Value,
}

impl Report for RenderedReport {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.text);
    }

    fn json(&self) -> Value {
        self.facts.clone()
    }
}
