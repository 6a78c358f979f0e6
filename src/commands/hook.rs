use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Reply, reply};
use crate::model::report::ActionLog;
use crate::os::{file, variable};
use crate::workflow::agent::PROMPT_VARIABLE;
use crate::workflow::guard;
use crate::workflow::push::{self, Update};

const LARGEST_CALL: u64 = 64 << 20;

/// What hooks call
#[derive(clap::Args)]
pub struct Hook {
    #[command(subcommand)]
    event: Event,
}

#[derive(clap::Subcommand)]
enum Event {
    /// Check the commits being pushed, which git lists on standard input
    PrePush {
        /// The remote's name and URL, as git passes them
        #[arg(value_name = "REMOTE", allow_hyphen_values = true)]
        _remote: Vec<std::ffi::OsString>,
    },
    /// For Claude Code: refuse an edit to .keep/, and the commands that are a reviewer's
    PreToolUse,
    /// For Claude Code: send the agent back if a kept test has changed, or passed before and fails now
    Stop,
}

/// What Claude Code writes to a hook, as far as it matters here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    cwd: PathBuf,
    tool_name: String,
    tool_input: Value,
    /// The agent has been sent back once already.
    stop_hook_active: bool,
}

impl Hook {
    pub(super) fn run(self, context: &Context<'_>) -> Reply {
        // To Claude Code, exit 2 is a refusal. So trouble of our own must not end in an error.
        match self.event {
            Event::PrePush { .. } => {
                return reply(push::check_push(context.start, &updates()?, context.settings)?);
            }
            Event::PreToolUse => before_tool(&call().unwrap_or_default())?,
            // The loop that started this agent judges its work.
            Event::Stop if variable(PROMPT_VARIABLE).is_some() => {}
            Event::Stop if call().is_none_or(|call| call.stop_hook_active) => {}
            Event::Stop => match context.keep().and_then(|keep| keep.objection_to_stopping()) {
                Ok(objection) => objection.map_or(Ok(()), Err)?,
                Err(trouble) => {
                    context.terminal.aside("Skipped", &format!("the kept tests: {trouble:#}"))
                }
            },
        }
        reply(ActionLog::default())
    }
}

fn call() -> Option<Call> {
    serde_json::from_slice(&file::read_input("-".as_ref(), LARGEST_CALL).ok()?).ok()
}

fn before_tool(call: &Call) -> Result<()> {
    let text = |key: &str| call.tool_input[key].as_str();
    let edits = ["Edit", "Write", "MultiEdit", "NotebookEdit"].contains(&call.tool_name.as_str());
    match (text("command"), text("file_path").or(text("notebook_path"))) {
        (Some(line), _) => guard::allow_command(&call.cwd, line),
        (_, Some(file)) if edits => guard::allow_edit(&call.cwd, file),
        _ => Ok(()),
    }
}

fn updates() -> Result<Vec<Update>> {
    let stdin = std::io::stdin();
    let listed = if stdin.is_terminal() {
        String::new()
    } else {
        std::io::read_to_string(&stdin).context("cannot read what is being pushed")?
    };
    // pre-commit reads git's list itself, and passes on its first ref in variables.
    if let Some(remote_ref) =
        variable("PRE_COMMIT_REMOTE_BRANCH").filter(|_| listed.trim().is_empty())
    {
        let local = variable("PRE_COMMIT_TO_REF")
            .or_else(|| variable("PRE_COMMIT_LOCAL_BRANCH"))
            .unwrap_or_else(|| "HEAD".into());
        return Ok(vec![Update { local, remote_ref, remote: variable("PRE_COMMIT_FROM_REF") }]);
    }
    if stdin.is_terminal() {
        return Err(crate::model::problem::problem(
            "git's list of what is being pushed did not arrive on standard input",
            "with lefthook, set `use_stdin: true`; by hand, run `cargo keep check --rev HEAD`",
        ));
    }
    Ok(listed.lines().filter_map(Update::parse).collect())
}
