//! Who is at the keyboard.

use anyhow::Result;

use crate::model::record::Author;
use crate::os::variable;
use crate::project::Project;

/// Variables that coding agents set in their shells. Any of them can be unset, so they are hints only.
const AGENTS: &[(&str, &str)] = &[
    ("CLAUDECODE", "Claude Code"),
    ("CLAUDE_CODE_CHILD_SESSION", "Claude Code"),
    ("CODEX_THREAD_ID", "Codex"),
    ("CODEX_SANDBOX", "Codex"),
    ("CODEX_SANDBOX_NETWORK_DISABLED", "Codex"),
    ("CODEX_CI", "Codex"),
    ("GEMINI_CLI", "Gemini CLI"),
    ("CURSOR_AGENT", "Cursor"),
    ("AI_AGENT", "a coding agent"),
];

/// The coding agent in whose shell we seem to be.
pub fn agent() -> Option<&'static str> {
    AGENTS.iter().find(|(name, _)| variable(name).is_some()).map(|(_, agent)| *agent)
}

/// Editors set some of the agents' variables in a person's terminal too, so `at_terminal` outweighs them.
pub fn author(project: &Project, at_terminal: bool) -> Result<Author> {
    let setting =
        |key| anyhow::Ok(project.git.as_ref().map(|git| git.setting(key)).transpose()?.flatten());
    let name =
        setting("user.name")?.or_else(|| variable("USER")).unwrap_or_else(|| "unknown".into());
    Ok(Author {
        name: setting("user.email")?.map_or(name.clone(), |email| format!("{name} <{email}>")),
        at: format!("{:.0}", jiff::Timestamp::now()),
        agent: agent().filter(|_| !at_terminal).map(str::to_owned),
    })
}
