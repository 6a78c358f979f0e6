use super::{Context, Reply, reply};

/// Show one kept test or candidate: its finding, source, records and latest failure
#[derive(clap::Args)]
pub struct Show {
    /// Its id, or the start of it
    id: String,
}

impl Show {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.show(&self.id)?)
    }
}
