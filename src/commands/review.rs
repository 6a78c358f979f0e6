use super::agent::AgentOptions;
use super::{Context, Reply, reply};
use crate::model::assignment::Assignment;
use crate::os::{file, text};
use crate::ui::brief::{self, Prompt};
use crate::workflow::review::ReviewRequest;

const LARGEST_FINDING: u64 = 1 << 20;

/// Have your coding agent write a candidate for each bug that it suspects
#[derive(clap::Args)]
pub struct Review {
    /// Review what has changed since this branch left REV [default: the trunk, or else the last commit]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Write a test for this finding in place of reviewing the change; `-` reads standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    finding: Option<String>,
    #[command(flatten)]
    agent: AgentOptions,
    /// Print the prompt, to paste into any agent, and start none
    #[arg(long)]
    print_prompt: bool,
}

impl Review {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        let keep = context.keep()?;
        let agent = (!self.print_prompt).then(|| keep.agent(&self.agent.choice())).transpose()?;
        let finding = match self.finding.as_deref() {
            Some("-") => Some(text::decode(
                &file::read_input("-".as_ref(), LARGEST_FINDING)?,
                "the finding",
            )?),
            _ => self.finding,
        };
        let mut commission = keep.commission(&ReviewRequest { base: self.base, finding })?;
        match agent {
            Some(agent) => reply(keep.review(commission, &agent, &brief::assignment)?),
            None => {
                commission.task.is_pasted = true;
                reply(Prompt(brief::assignment(Assignment::Write(&commission.task))?))
            }
        }
    }
}
