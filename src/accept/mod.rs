//! `cargo keep accept`, which is three commands in one: keeping candidates, restoring kept tests, and approving
//! edits.

use anyhow::Context as _;
use serde_json::Value;

use crate::agent::{self, AgentArgs};
use crate::approval::{self, KeepEditsArgs};
use crate::check::{self, CheckArgs, CheckReport};
use crate::model::id::Id;
use crate::model::outcome::Outcome;
use crate::ui::terminal::Terminal;
use crate::ui::{Reply, Report, merged, reply};
use crate::workspace::Invocation;
use crate::{inbox, review};

/// Keep and pin the candidates marked real; or restore or approve kept tests
#[derive(clap::Args)]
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
    /// Restore the files and records of these kept tests as they were accepted
    #[arg(long, requires = "ids", conflicts_with = "keep_edits")]
    again: bool,
    /// Show the edits to kept tests and their drafts, run them here and on their bugs, and approve them
    #[arg(long)]
    keep_edits: bool,
    #[command(flatten)]
    edits: KeepEditsArgs,
}

pub fn run(invocation: &Invocation, args: AcceptArgs) -> Reply {
    let workspace = &invocation.workspace()?;
    if args.keep_edits {
        return reply(approval::keep_edits(workspace, invocation.terminal, &args.ids, args.edits)?);
    }
    let (first, ids): (Box<dyn Report>, _) = if args.again {
        let (log, ids) = approval::restore(workspace, &args.ids)?;
        (Box::new(log), ids)
    } else {
        let mut report = inbox::accept(workspace, &args.ids)?;
        if !args.no_answers {
            let agent = agent::chosen(workspace, &args.agent)?;
            review::follow_up(workspace, &args.ids, agent, &mut report)
                .context("the marks were acted on, but answers and notes got no new tests")?;
        }
        let ids = report.kept.clone();
        (Box::new(report), ids)
    };
    let to_check = CheckArgs { ids: ids.iter().map(Id::to_string).collect(), ..Default::default() };
    let check = (!args.no_check && !ids.is_empty()).then(|| check::check(workspace, &to_check));
    let check =
        check.transpose().context("the pins are in place, but the tests could not be run")?;
    reply(ReportAndCheck { first, check })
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
            let help = "red is expected until the bug is fixed; `cargo keep prompt` prints a brief \
                        for whoever fixes it";
            check::show(report, terminal, help);
        }
    }

    fn json(&self) -> Value {
        merged(self.first.json(), self.check.as_ref().map(Report::json).unwrap_or_default())
    }
}
