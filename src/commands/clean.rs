use super::{Context, Reply, reply};

/// Remove this project's containers, volumes, images and caches; never the ledger
#[derive(clap::Args)]
pub struct Clean;

impl Clean {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.clean()?)
    }
}
