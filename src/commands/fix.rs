use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;

use super::agent::AgentOptions;
use super::{Context, Reply, reply};
use crate::model::assignment::Assignment;
use crate::model::repair::MOST_CYCLES;
use crate::os::interrupt::Guard;
use crate::ui::brief::{self, Prompt};
use crate::ui::repair::Diagnosis;
use crate::ui::terminal::announce_help;
use crate::workflow::repair::{RepairRequest, Start};

/// Have your coding agent repair the red tests in a scratch copy
///
/// The change reaches your working tree only after one full run of the kept tests, the suite and the
/// lint and type-check commands is green. Otherwise it is saved as a patch.
#[derive(clap::Args)]
pub struct Fix {
    #[command(flatten)]
    agent: AgentOptions,
    /// Repair the project's own failing tests too
    #[arg(long)]
    suite: bool,
    /// As `--suite`, but leave alone what fails where this branch left REV
    #[arg(long, visible_alias = "baseline", value_name = "REV")]
    base: Option<String>,
    /// As `--suite`, but only for the failures in this log, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    from_log: Option<PathBuf>,
    /// As `--suite`, with the config's end-to-end command
    #[arg(long)]
    e2e: bool,
    /// How many cycles the agent gets, from 1 to 30 [default: 5]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_CYCLES as u64))]
    max_iterations: Option<usize>,
    /// Work also on tests that are disputed
    #[arg(long)]
    retry_disputed: bool,
    /// Go on with a run, named by the start of its id [default: the newest that can go on]
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "",
          conflicts_with_all = ["suite", "base", "from_log", "e2e", "dry_run", "print_prompt"])]
    resume: Option<String>,
    /// Print what is red and why, and start no agent
    #[arg(long)]
    dry_run: bool,
    /// Print the first brief, to paste into any agent, and start none
    #[arg(long, conflicts_with = "dry_run")]
    print_prompt: bool,
}

fn deliver<T>(start: Start<T>, ran: impl FnOnce(T) -> Reply) -> Reply {
    match start {
        Start::Refused(check) => reply(*check),
        Start::Idle(done) => reply(done),
        Start::Ran(result) => ran(result),
    }
}

impl Fix {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let Self {
            suite,
            base,
            from_log,
            e2e,
            max_iterations: max_cycles,
            retry_disputed,
            resume,
            ..
        } = self;
        let request =
            RepairRequest { suite, base, from_log, e2e, max_cycles, retry_disputed, resume };
        let keep = context.keep()?;
        if self.dry_run || self.print_prompt {
            return deliver(keep.diagnose(&request)?, |(run, task)| {
                match task.filter(|_| self.print_prompt) {
                    Some(task) => reply(Prompt(brief::assignment(Assignment::Repair(&task))?)),
                    None => reply(Diagnosis(run)),
                }
            });
        }
        let _hint = Guard::new(|| {
            announce_help("`cargo keep fix --resume --agent ...` goes on from the last cycle")
        });
        deliver(keep.fix(&request, keep.agent(&self.agent.choice()), &brief::assignment)?, |run| {
            reply(*run)
        })
    }
}
