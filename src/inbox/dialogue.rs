//! Triage at a terminal: one finding, one keystroke.

use anyhow::{Context, Result};
use console::{Key, Term};

use super::report::{Finding, InboxReport};
use super::terminal::show_whole;
use crate::model::candidate::Mark;
use crate::ui::ask;
use crate::ui::records::show_disputes;
use crate::ui::terminal::Terminal;

const LEGEND: &str = "r  real      a bug; keep the test
i  intended  the code is right, and must stay as it is
n  noise     not worth keeping
w  rewrite   the finding may be right, but the test is not
s  skip      leave it as it is          q  quit";

pub enum TriageChoice {
    Mark(Mark, String),
    Skip,
    Quit,
}

pub fn show_asides(inbox: &InboxReport, terminal: &Terminal) {
    show_disputes(&inbox.disputes, terminal);
    inbox.refused.iter().for_each(|why| terminal.warning("Skipped", why));
}

pub fn present(finding: &Finding, position: usize, total: usize, terminal: &Terminal) {
    terminal.blank();
    terminal.neutral(
        "Finding",
        format!("{position} of {total}, in package {}", finding.candidate.placement.package),
    );
    show_whole(finding, terminal);
    terminal.blank();
}

/// `None` if the finding asks nothing new, or the person passes.
pub fn put_question(finding: &Finding, terminal: &Terminal) -> Result<Option<String>> {
    let Some(question) = finding.candidate.question().filter(|_| finding.answer.is_none()) else {
        return Ok(None);
    };
    terminal.warning("Question", &question);
    Ok(Some(ask::line(terminal, "Your answer (Enter passes)", true)?)
        .filter(|answer| !answer.is_empty()))
}

pub fn show_legend(terminal: &Terminal) {
    terminal.detail(LEGEND);
}

/// Waits for a key of the legend. Enter is none of them.
pub fn choose(terminal: &Terminal) -> Result<TriageChoice> {
    loop {
        let pressed = match Term::stderr().read_key_raw() {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => Key::CtrlC,
            other => other.context("cannot read a key from the terminal")?,
        };
        let key = match pressed {
            Key::Char(key) => key.to_ascii_lowercase(),
            Key::Escape | Key::CtrlC => 'q',
            _ => continue,
        };
        return Ok(match key {
            'r' => TriageChoice::Mark(Mark::Real, String::new()),
            'i' => TriageChoice::Mark(
                Mark::Intended,
                ask::line(terminal, "Why is it right? (optional)", true)?,
            ),
            'n' => TriageChoice::Mark(Mark::Noise, String::new()),
            'w' => TriageChoice::Mark(
                Mark::Rewrite,
                ask::line(terminal, "What should it check?", false)?,
            ),
            's' => TriageChoice::Skip,
            'q' => TriageChoice::Quit,
            _ => continue,
        });
    }
}
