use super::{Context, Reply, reply};
use crate::os::variable;
use crate::workflow::agent::DISPUTES_VARIABLE;
use crate::workflow::dispute;

/// Say that a kept test is wrong, for a reviewer to settle; no verdict changes
#[derive(clap::Args)]
pub struct Dispute {
    /// The kept test
    id: String,
    /// Why it is wrong
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

impl Dispute {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(match variable(DISPUTES_VARIABLE) {
            Some(notes) => dispute::leave_for_fix(notes.as_ref(), &self.id, &self.reason)?,
            None => context.keep()?.dispute(&self.id, &self.reason)?,
        })
    }
}
