//! `cargo keep init`: the config, and on request the other files that a project needs.

use anyhow::Result;

use super::workflow::{self, CiService};
use super::{agent_files, push_hook};
use crate::model::problem::problem;
use crate::store::{KeepFiles, config};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

/// Write the config, and optionally a hook, a CI job or files for agents
#[derive(clap::Args)]
pub struct InitArgs {
    /// Install the pre-push hook; one that is there already keeps working
    #[arg(long)]
    hook: bool,
    /// Write a CI job, and print the lines for CODEOWNERS [default: github]
    #[arg(long, value_name = "SERVICE", num_args = 0..=1, default_missing_value = "github")]
    ci: Option<CiService>,
    /// Install a skill, hooks and the MCP entry for Claude Code and Codex, beside the settings that are there
    #[arg(long)]
    agents: bool,
    /// The git repository from which the CI job installs cargo-keep
    #[arg(long, value_name = "URL", requires = "ci")]
    install_from: Option<String>,
}

/// Leaves alone whatever is there already, so running it twice changes nothing.
pub fn init(workspace: &Workspace<'_>, args: &InitArgs) -> Result<ActionLog> {
    let store = workspace.lock()?;
    let mut log = ActionLog::default();
    let git = || {
        workspace.project.git.as_ref().ok_or_else(|| {
            let root = workspace.project.root.display();
            problem(format!("{root} is not in a git repository"), "run `git init` first")
        })
    };
    // This goes first, since its arguments may be refused.
    if let Some(service) = args.ci {
        workflow::write(workspace, git()?, service, args.install_from.as_deref(), &mut log)?;
    }
    if args.agents {
        agent_files::install(workspace, &mut log)?;
    }
    if args.hook {
        push_hook::install(git()?, &mut log)?;
    }
    if store.read(config::PATH)?.is_some() {
        log.step(StepKind::Unchanged, config::PATH);
    } else {
        store.write(config::PATH, include_bytes!("../../templates/config.toml"))?;
        log.step(StepKind::Wrote, config::PATH);
    }
    Ok(log)
}
