use super::{Context, Reply, reply};

/// Show where things stand, and the one command to run next
#[derive(clap::Args)]
pub struct Status;

impl Status {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.status()?)
    }
}
