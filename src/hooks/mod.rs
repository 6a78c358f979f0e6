//! `cargo keep hook`: what git's pre-push hook and a coding agent's hooks call.

mod agent_hooks;
mod in_place;
pub mod lefthook;
mod pre_push;
mod push_report;

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::agent::PROMPT_VARIABLE;
use crate::os::{env_var, file};
use crate::project::Project;
use crate::ui::action_log::ActionLog;
use crate::ui::{Reply, reply};
use crate::workspace::{Invocation, Workspace};
use agent_hooks::objection_to_stopping;
pub use push_report::PushJson;

const LARGEST_CALL: u64 = 64 << 20;

/// What hooks call
#[derive(clap::Args)]
pub struct HookArgs {
    #[command(subcommand)]
    event: HookEvent,
}

#[derive(clap::Subcommand)]
enum HookEvent {
    /// Check the commits being pushed, which git lists on standard input
    PrePush {
        /// The remote's name and URL, as git passes them
        #[arg(value_name = "REMOTE", allow_hyphen_values = true)]
        _remote: Vec<std::ffi::OsString>,
    },
    /// For a coding agent: refuse an edit to .keep/ or a kept test, and the commands that are a reviewer's
    PreToolUse,
    /// For a coding agent: send the agent back if a kept test has changed, or passed before and fails now
    Stop,
}

/// The fields that we use of the JSON that Claude Code or Codex writes to a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct HookInput {
    cwd: PathBuf,
    tool_name: String,
    tool_input: Value,
    /// The agent has been sent back once already.
    stop_hook_active: bool,
}

pub fn run(invocation: &Invocation, args: &HookArgs) -> Reply {
    let terminal = invocation.terminal;
    // To an agent, exit 2 is a refusal. So trouble of our own must not end in an error.
    match args.event {
        HookEvent::PrePush { .. } => return reply(pre_push::check_push(invocation)?),
        HookEvent::PreToolUse => before_tool(invocation, &call().unwrap_or_default())?,
        // The loop that started this agent judges its work.
        HookEvent::Stop if env_var(PROMPT_VARIABLE).is_some() => {}
        HookEvent::Stop => match call()
            .filter(|call| !call.stop_hook_active)
            .map(|call| before_stop(invocation, &call))
        {
            Some(Ok(Some(objection))) => return Err(objection),
            Some(Err(error)) => terminal.aside("Skipped", &format!("the kept tests: {error:#}")),
            _ => {}
        },
    }
    reply(ActionLog::default())
}

fn call() -> Option<HookInput> {
    serde_json::from_slice(&file::read_input("-".as_ref(), LARGEST_CALL).ok()?).ok()
}

/// The hook's command names the checkout in which the agent began. It may since have moved to another worktree.
fn before_stop(invocation: &Invocation, call: &HookInput) -> Result<Option<anyhow::Error>> {
    let first = Project::locate(invocation.start)?;
    objection_to_stopping(&Workspace::of(
        first.in_worktree_of(&call.cwd).unwrap_or(first),
        invocation.settings,
    )?)
}

fn before_tool(invocation: &Invocation, call: &HookInput) -> Result<()> {
    let text = |key: &str| call.tool_input[key].as_str();
    let edits = ["Edit", "Write", "MultiEdit", "NotebookEdit"].contains(&call.tool_name.as_str());
    match (text("command"), text("file_path").or(text("notebook_path"))) {
        (Some(patch), _) if call.tool_name == "apply_patch" => {
            let marks =
                ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
            let mut files = patch
                .lines()
                .filter_map(|line| marks.iter().find_map(|mark| line.strip_prefix(mark)));
            files.try_for_each(|file| agent_hooks::allow_edit(&call.cwd, file))
        }
        (Some(line), _) => agent_hooks::allow_command(&call.cwd, line),
        (_, Some(file)) if edits => {
            agent_hooks::allow_edit(&call.cwd, file)?;
            let file = call.cwd.join(file);
            let changes = in_place::changes_by_edit(invocation.settings, &file, &call.tool_input);
            agent_hooks::allow_changes(&changes.unwrap_or_default())
        }
        _ => Ok(()),
    }
}
