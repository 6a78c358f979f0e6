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
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "undo")]
    reason: Option<String>,
    /// Dismiss the dispute, so that `fix` works on the test again
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
}

impl Dispute {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(match (&self.reason, variable(DISPUTES_VARIABLE)) {
            (None, _) => context.keep()?.dismiss_dispute(&self.id)?,
            (Some(reason), Some(notes)) => {
                dispute::leave_for_fix(notes.as_ref(), &self.id, reason)?
            }
            (Some(reason), None) => context.keep()?.dispute(&self.id, reason)?,
        })
    }
}
