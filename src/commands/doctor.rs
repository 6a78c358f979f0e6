use super::{Context, Reply, reply};
use crate::workflow::doctor;

/// Check the engine, toolchain, git, config, hook and cache
#[derive(clap::Args)]
pub struct Doctor;

impl Doctor {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(doctor::examine(context.start, context.settings)?)
    }
}
