//! Questions for a person at a terminal. Enter alone never answers yes.

use anyhow::{Context, Result};
use console::{Key, Term};
use dialoguer::{Confirm, Input};

use super::terminal::Terminal;
use super::text;

const CANNOT_READ: &str = "cannot read an answer from the terminal";

pub fn confirm(terminal: &Terminal, question: &str) -> Result<bool> {
    terminal.end_progress();
    // Waiting for Enter keeps the rest of a typed "yes" from reaching the shell.
    let confirm = Confirm::new().default(false).wait_for_newline(true);
    confirm.with_prompt(text::plain(question)).interact().context(CANNOT_READ)
}

pub fn line(terminal: &Terminal, question: &str, may_be_empty: bool) -> Result<String> {
    terminal.end_progress();
    let answer: String = Input::new()
        .with_prompt(question)
        .allow_empty(may_be_empty)
        .interact()
        .context(CANNOT_READ)?;
    Ok(answer.trim().to_owned())
}

/// Waits for a character, and returns it in lower case. Escape and Ctrl-C give `None`.
pub fn key() -> Result<Option<char>> {
    loop {
        match Term::stderr().read_key_raw() {
            Ok(Key::Char(key)) => return Ok(Some(key.to_ascii_lowercase())),
            Ok(Key::Enter) => return Ok(Some('\n')),
            Ok(Key::Escape | Key::CtrlC) => return Ok(None),
            Ok(_) => {}
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => return Ok(None),
            Err(error) => return Err(error).context("cannot read a key from the terminal"),
        }
    }
}
