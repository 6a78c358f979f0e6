use std::time::Duration;

use super::{Context, Reply, reply};
use crate::mcp;
use crate::model::problem::problem;
use crate::model::report::ActionLog;

/// Serve the repair loop to an agent over MCP, on standard input and output
#[derive(clap::Args)]
pub struct Mcp {
    /// How long this client may be quiet before another can take its run
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    quiet_after: u32,
}

impl Mcp {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        if context.terminal.is_json() {
            return Err(problem("standard output carries the protocol", "leave out `--json`"));
        }
        mcp::serve(mcp::Setup {
            start: context.start.to_owned(),
            sandbox: context.settings.sandbox,
            quiet_after: Duration::from_secs(self.quiet_after.into()),
        })?;
        reply(ActionLog::default())
    }
}
