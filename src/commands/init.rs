use super::{Context, Reply, reply};
use crate::workflow::init::InitRequest;

/// Write the config, and optionally a hook, a CI workflow or files for agents
#[derive(clap::Args)]
pub struct Init {
    /// Install the pre-push hook; one that is there already keeps working
    #[arg(long)]
    hook: bool,
    /// Write a GitHub workflow, and print the lines for CODEOWNERS
    #[arg(long)]
    ci: bool,
    /// Install a skill, the MCP entry and Claude Code's hooks, beside the settings that are there
    #[arg(long)]
    agents: bool,
    /// Have the workflow install cargo-keep from this git repository [default: from the registry]
    #[arg(long, value_name = "URL", requires = "ci")]
    install_from: Option<String>,
}

impl Init {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        reply(context.keep()?.init(&InitRequest {
            hook: self.hook,
            ci: self.ci,
            agents: self.agents,
            ci_git: self.install_from,
        })?)
    }
}
