//! Questions for a person at a terminal. Enter alone never agrees to anything.

use anyhow::{Context, Result};
use dialoguer::{Confirm, Input};

use super::terminal::Terminal;
use super::text;

const UNHEARD: &str = "cannot read an answer from the terminal";

pub fn confirm(terminal: &Terminal, question: &str) -> Result<bool> {
    terminal.end_progress();
    // Waiting for Enter keeps the rest of a typed "yes" from reaching the shell.
    Confirm::new()
        .with_prompt(text::plain(question))
        .default(false)
        .wait_for_newline(true)
        .interact()
        .context(UNHEARD)
}

pub fn line(terminal: &Terminal, question: &str, may_be_empty: bool) -> Result<String> {
    terminal.end_progress();
    let answer: String =
        Input::new().with_prompt(question).allow_empty(may_be_empty).interact().context(UNHEARD)?;
    Ok(answer.trim().to_owned())
}
