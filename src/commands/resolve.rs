use super::{Context, Reply, reply};

/// Merge a manifest that git left in conflict, entry by entry
#[derive(clap::Args)]
pub struct Resolve;

impl Resolve {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.resolve()?)
    }
}
