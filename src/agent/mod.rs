//! The user's own coding agent: which one it is, and one turn of it in the scratch copy.

use std::fs::File;
use std::num::NonZeroU32;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::audit::author::AGENTS;
use crate::model::event::Event;
use crate::model::outcome::shorten;
use crate::model::pin::StoreArea;
use crate::model::problem::{nearest, problem};
use crate::os::child::{self, ChildEnd};
use crate::os::{file, text};
use crate::project::git::REPOSITORY_VARIABLES;
use crate::project::tree::{FileEdits, Scratch, changes};
use crate::store::DIR;
use crate::store::user_config::UserConfig;
use crate::ui::text::prefixed;
use crate::workspace::Workspace;

/// Names the file that holds the prompt, for an agent that does not read standard input.
pub const PROMPT_VARIABLE: &str = "CARGO_KEEP_PROMPT";
/// Names the file in which `cargo keep dispute` leaves word for the loop.
pub const DISPUTES_VARIABLE: &str = "CARGO_KEEP_DISPUTES";

/// Starts the line in which an agent says what it takes the cause to be.
pub const HYPOTHESIS: &str = "HYPOTHESIS:";

/// Starts the line in which an agent that cannot run commands disputes a test.
pub const DISPUTE: &str = "DISPUTE";

/// The number of bytes at the end of an agent's output that are searched for those lines.
const LOG_READ: u64 = 8 << 20;

/// Each may edit files, and run cargo where it has a setting for just that. `$@` is the files to look at.
const PRESETS: [(&str, &str); 4] = [
    ("claude", "claude -p --permission-mode acceptEdits --allowedTools 'Bash(cargo *)'"),
    ("codex", "codex exec --sandbox workspace-write -"),
    ("gemini", "gemini --approval-mode auto_edit --skip-trust -p 'Carry out the task above.'"),
    (
        "aider",
        "aider --message-file \"$CARGO_KEEP_PROMPT\" --yes-always --no-auto-commits --no-dirty-commits \
         --no-gitignore --no-check-update --no-show-model-warnings --no-detect-urls --no-analytics \
         --no-pretty \"$@\" </dev/null",
    ),
];

const ELSEWHERE: &str =
    "it starts in a scratch copy, so it must be on PATH or named by its whole path";

#[derive(clap::Args, Default)]
pub struct AgentArgs {
    /// claude, codex, gemini, aider, or a shell command that reads its prompt on standard input [default: `agent` in your own settings]
    #[arg(long, value_name = "NAME|COMMAND")]
    agent: Option<String>,
    /// How long one turn of the agent may take [default: `agent-timeout` in your own settings, else 1800]
    #[arg(long, value_name = "SECONDS")]
    agent_timeout: Option<NonZeroU32>,
}

pub struct Agent {
    pub name: String,
    line: String,
    timeout: Duration,
}

/// An agent's statements in one turn, and how the turn ended. Its edits are found by looking at the copy.
#[derive(Default)]
pub struct AgentTurn {
    pub hypothesis: String,
    /// The disputed tests, each with the reason.
    pub disputes: Vec<(String, String)>,
    /// A description of the agent's failure, if it failed.
    pub agent_error: Option<String>,
}

/// Takes the agent from the command line or the user's own settings, and never from the repository.
pub fn chosen(workspace: &Workspace<'_>, choice: &AgentArgs) -> Result<Option<Agent>> {
    let user = UserConfig::load(&workspace.home.config)?;
    let seconds = choice.agent_timeout.unwrap_or(user.agent_timeout);
    let timeout = Duration::from_secs(seconds.get().into());
    let chosen = choice.agent.clone().or(user.agent).filter(|line| !line.trim().is_empty());
    Ok(chosen.map(|chosen| {
        let preset = PRESETS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(chosen.trim()));
        // A command may hold a key, and the name goes into reports.
        let (name, line) = preset.unwrap_or(("your agent command", &chosen));
        Agent { name: name.to_owned(), line: line.to_owned(), timeout }
    }))
}

pub fn required(workspace: &Workspace<'_>, choice: &AgentArgs) -> Result<Agent> {
    chosen(workspace, choice)?.ok_or_else(|| {
        let help = format!(
            "pass `--agent` one of {}, or a shell command that reads its prompt on standard input\n\
             to choose for good, put `agent = \"NAME\"` in {}\n\
             `--print-prompt` gives the text to paste into any agent",
            PRESETS.map(|(name, _)| name).join(", "),
            workspace.home.config.display()
        );
        problem("no coding agent is chosen", help)
    })
}

/// The files of `.keep/` that an agent gets to see, by their paths in the tree.
pub fn visible_store(workspace: &Workspace<'_>) -> Result<FileEdits> {
    let _store = workspace.lock()?;
    let dir = workspace.project.workspace.join(DIR);
    let inbox = workspace.project.workspace.join(StoreArea::Inbox.dir());
    let paths = file::list(&workspace.project.root.join(&dir))?.into_iter();
    let paths = paths.map(|name| dir.join(&name)).filter(|path| !path.starts_with(inbox.as_str()));
    paths.map(|path| Ok((path.clone(), changes::read(&workspace.project.root, &path)?))).collect()
}

/// Runs the agent once. It is asked to look at `files` first, which are paths from the workspace root.
pub fn take_turn(
    workspace: &Workspace<'_>,
    agent: &Agent,
    scratch: &Scratch,
    (task, prompt): (&str, &str),
    files: &[String],
    log: &Path,
) -> Result<AgentTurn> {
    let notes = scratch.workspace().join(scratch.notes());
    let prompt_file = notes.join("prompt.md");
    let disputes = notes.join("disputes");
    file::write(&prompt_file, prompt.as_bytes(), file::WriteMode::Cache)?;
    log.parent().map(file::make_dir).transpose()?;
    let opened = File::create(log).with_context(|| format!("cannot write {}", log.display()))?;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", &agent.line, "agent"]).args(files.iter().map(|file| format!("./{file}")));
    command.current_dir(scratch.workspace()).stdin(File::open(&prompt_file)?);
    for name in REPOSITORY_VARIABLES.iter().chain(&["OLDPWD", "CLAUDE_PROJECT_DIR"]) {
        command.env_remove(name);
    }
    // An agent may refuse to start inside what it takes for a shell of its own.
    for (name, _) in AGENTS.iter().filter(|(name, _)| !name.starts_with("CODEX_SANDBOX")) {
        command.env_remove(name);
    }
    command.env(PROMPT_VARIABLE, &prompt_file).env(DISPUTES_VARIABLE, &disputes);
    // With `AI_AGENT` set, no approval can be given from its shell.
    command.env("AI_AGENT", "1");
    workspace.frontend.notify(Event::Handed { agent: &agent.name, task });
    let ended = child::run_bounded(&mut command, &opened, agent.timeout)
        .context("cannot start the agent")?;

    let printed = String::from_utf8_lossy(&file::read_end(log, LOG_READ)?).into_owned();
    let agent_error = match ended {
        ChildEnd::Exited(status) => match (status.code(), status.signal()) {
            (Some(0), _) => None,
            (Some(126 | 127), _) if printed.lines().count() < 3 => {
                let help = nearest(&agent.line, PRESETS.map(|(name, _)| name))
                    .filter(|_| !agent.line.contains(' '))
                    .map_or(ELSEWHERE.into(), |name| format!("did you mean `{name}`?"));
                return Err(problem(
                    format!("cannot start {}: {}", agent.name, printed.trim()),
                    help,
                ));
            }
            (Some(code), _) => Some(format!("exited with code {code}")),
            (None, signal) => Some(format!("was ended by signal {}", signal.unwrap_or(0))),
        },
        ChildEnd::TimedOut => Some(format!("was ended after {} s", agent.timeout.as_secs())),
        ChildEnd::Flooded => Some("was ended for printing without end".into()),
    };
    let left = text::decode_lossily(&file::read_if_present(&disputes)?.unwrap_or_default());
    let lines: Vec<&str> = printed.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let last = shorten(&lines[lines.len().saturating_sub(3)..].join(" / "), 300);
    let last = prefixed("; its last words: ", &last);
    let agent_error = agent_error.map(|how| format!("the agent {how}{last}"));
    Ok(AgentTurn { agent_error, ..read_turn(&format!("{printed}\n{left}"), prompt) })
}

/// Some agents print their prompt, so a line of that is not theirs.
fn read_turn(printed: &str, prompt: &str) -> AgentTurn {
    let mut turn = AgentTurn::default();
    for line in printed.lines().map(str::trim) {
        let bare = line.trim_start_matches(['*', '`', '#', '-', ' ']);
        let tidy = |words: &str| shorten(words.trim_matches(['*', ' ']), 2000);
        if let Some(words) = bare.strip_prefix(HYPOTHESIS).filter(|_| !prompt.contains(line)) {
            turn.hypothesis = tidy(words);
        } else if let Some(rest) = bare.strip_prefix(DISPUTE).filter(|_| !prompt.contains(line))
            && let Some((test, why)) = rest.strip_prefix(' ').and_then(|rest| rest.split_once(": "))
        {
            turn.disputes.push((test.trim_matches('`').to_owned(), tidy(why)));
        }
    }
    turn
}

#[cfg(test)]
mod tests {
    use super::read_turn;

    #[test]
    fn an_echo_of_the_prompt_is_neither_a_hypothesis_nor_a_dispute() {
        let prompt = "HYPOTHESIS: the cause\nDISPUTE ID: why\n";
        let turn =
            read_turn(&format!("**HYPOTHESIS:** a sum\nDISPUTE `a::b`: wrong\n{prompt}"), prompt);
        assert_eq!(
            (&*turn.hypothesis, turn.disputes),
            ("a sum", vec![("a::b".into(), "wrong".into())])
        );
    }
}
