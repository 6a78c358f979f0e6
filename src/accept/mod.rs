//! `accept`, `restore` and `approve`. The last two can also be spelled as options of the first.

use anyhow::Context as _;
use serde_json::Value;

use crate::agent::{self, AgentArgs};
use crate::approval::{self, KeepEditsArgs};
use crate::check::{self, CheckArgs, CheckReport};
use crate::model::id::Id;
use crate::model::outcome::Outcome;
use crate::ui::terminal::Terminal;
use crate::ui::{Reply, Report, merged, reply};
use crate::workspace::{Invocation, Workspace};
use crate::{inbox, review};

/// Keep the candidates that are marked real, pinned by their hashes
#[derive(clap::Args, Default)]
#[command(group = clap::ArgGroup::new("of_edits").args(["force", "rename_package", "rename_module"]).multiple(true).requires("keep_edits"))]
pub struct AcceptArgs {
    /// Act on only these [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Do not run the tests afterwards
    #[arg(long)]
    no_check: bool,
    /// Start no agent to turn answers and rewrite notes into new candidates
    #[arg(long)]
    no_answers: bool,
    #[command(flatten)]
    agent: AgentArgs,
    /// The same as `cargo keep restore`
    #[arg(long, requires = "ids", conflicts_with = "keep_edits", help_heading = OTHER_SPELLINGS)]
    again: bool,
    /// The same as `cargo keep approve`, which takes the options below
    #[arg(long, help_heading = OTHER_SPELLINGS)]
    keep_edits: bool,
    #[command(flatten, next_help_heading = OTHER_SPELLINGS)]
    edits: KeepEditsArgs,
}

const OTHER_SPELLINGS: &str = "To restore or approve";

/// Put kept tests back as they were accepted
#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The tests to restore [default: those that have changed]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Do not run the tests afterwards
    #[arg(long)]
    no_check: bool,
}

/// Review edits to kept tests, try them on their bugs, and approve them
#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The tests to review [default: all that have been edited]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    edits: KeepEditsArgs,
}

pub fn accept(invocation: &Invocation, args: AcceptArgs) -> Reply {
    let AcceptArgs { ids, no_check, edits, .. } = args;
    if args.keep_edits {
        return approve(invocation, ApproveArgs { ids, edits });
    } else if args.again {
        return restore(invocation, RestoreArgs { ids, no_check });
    }
    let workspace = &invocation.workspace()?;
    let mut report = inbox::accept(workspace, &ids)?;
    if !args.no_answers {
        let agent = agent::chosen(workspace, &args.agent)?;
        review::follow_up(workspace, &ids, agent, &mut report)
            .context("the marks were acted on, but answers and notes got no new tests")?;
    }
    let kept = if no_check { Vec::new() } else { report.kept.clone() };
    and_check(workspace, report, &kept)
}

/// Accepts `ids` as the command does with no options, except that it starts no agent.
pub fn accept_marked(invocation: &Invocation, ids: Vec<String>) -> Reply {
    accept(invocation, AcceptArgs { ids, no_answers: true, ..AcceptArgs::default() })
}

pub fn restore(invocation: &Invocation, args: RestoreArgs) -> Reply {
    let workspace = &invocation.workspace()?;
    let (log, ids) = approval::restore(workspace, &args.ids)?;
    and_check(workspace, log, if args.no_check { &[] } else { &ids })
}

pub fn approve(invocation: &Invocation, args: ApproveArgs) -> Reply {
    reply(approval::keep_edits(
        &invocation.workspace()?,
        invocation.terminal,
        &args.ids,
        args.edits,
    )?)
}

fn and_check(workspace: &Workspace<'_>, first: impl Report + 'static, ids: &[Id]) -> Reply {
    let to_check = CheckArgs { ids: ids.iter().map(Id::to_string).collect(), ..Default::default() };
    let check = (!ids.is_empty()).then(|| check::check(workspace, &to_check));
    let check =
        check.transpose().context("the pins are in place, but the tests could not be run")?;
    reply(ReportAndCheck { first: Box::new(first), check })
}

/// A command's report and the check that followed it. Red is expected there, so it does not set the exit code.
struct ReportAndCheck {
    first: Box<dyn Report>,
    check: Option<CheckReport>,
}

impl Report for ReportAndCheck {
    fn outcome(&self) -> Outcome {
        match self.check.as_ref().map(Report::outcome) {
            Some(Outcome::TestsChanged) => Outcome::TestsChanged,
            _ => self.first.outcome(),
        }
    }

    fn show(&self, terminal: &Terminal) {
        self.first.show(terminal);
        if let Some(report) = &self.check {
            let help = "red is expected until the code is fixed; `cargo keep prompt` prints a brief \
                        for whoever fixes it";
            check::show(report, terminal, help);
        }
    }

    fn json(&self) -> Value {
        merged(self.first.json(), self.check.as_ref().map(Report::json).unwrap_or_default())
    }
}
