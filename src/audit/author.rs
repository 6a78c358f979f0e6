//! Identifies the author of a record: a person, and perhaps the coding agent that they run.

use anyhow::Result;

use crate::model::record::Author;
use crate::os::env_var;
use crate::project::Project;

/// Environment variables that coding agents set in their shells. They can be unset, so they are only hints.
pub const AGENTS: &[(&str, &str)] = &[
    ("CLAUDECODE", "Claude Code"),
    ("CLAUDE_CODE_CHILD_SESSION", "Claude Code"),
    ("CODEX_THREAD_ID", "Codex"),
    ("CODEX_SANDBOX", "Codex"),
    ("CODEX_SANDBOX_NETWORK_DISABLED", "Codex"),
    ("CODEX_CI", "Codex"),
    ("GEMINI_CLI", "Gemini CLI"),
    ("CURSOR_AGENT", "Cursor"),
    ("COPILOT_CLI", "Copilot CLI"),
    ("OPENCODE", "opencode"),
    ("ANTIGRAVITY_AGENT", "Antigravity"),
    ("AI_AGENT", "a coding agent"),
];

/// The coding agent in whose shell we seem to be.
pub fn agent() -> Option<&'static str> {
    AGENTS.iter().find(|(name, _)| env_var(name).is_some()).map(|(_, agent)| *agent)
}

/// Returns the author of a record made now. Editors set some of the agents' environment variables in a
/// person's terminal too, so `at_terminal` outweighs them.
pub fn author(project: &Project, at_terminal: bool) -> Result<Author> {
    let setting = |key| project.git.as_ref().map_or(Ok(None), |git| git.setting(key));
    let name =
        setting("user.name")?.or_else(|| env_var("USER")).unwrap_or_else(|| "unknown".into());
    Ok(Author {
        name: setting("user.email")?.map_or(name.clone(), |email| format!("{name} <{email}>")),
        at: format!("{:.0}", jiff::Timestamp::now()),
        agent: agent().filter(|_| !at_terminal).map(str::to_owned),
    })
}
