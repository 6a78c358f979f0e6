use super::{Context, Reply, reply};

/// Copy a kept test into the project's own suite, and leave its pin in place
#[derive(clap::Args)]
pub struct Promote {
    /// The kept test
    id: String,
}

impl Promote {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.promote(&self.id)?)
    }
}
