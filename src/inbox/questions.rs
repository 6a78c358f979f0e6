//! Triage at a terminal: one candidate at a time, and one key for each.

use anyhow::Result;

use super::objection;
use super::report::Finding;
use super::terminal::show_finding;
use super::triage::{NEXT_STEP, Triaged, save_answer, save_mark};
use crate::model::candidate::{Candidate, Mark};
use crate::model::problem::count;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::terminal::Terminal;
use crate::ui::{ask, source};
use crate::workspace::Workspace;

const LEGEND: &str = "r  real      it shows a bug; keep the test
i  intended  the code is right, and must stay as it is
n  noise     it is not worth keeping
w  rewrite   the bug may be real, but the test is wrong
s  skip   b  back   v  view in a pager   q  quit";

const SHORT_LEGEND: &str = "r real  i intended  n noise  w rewrite  s skip  b back  q quit";

enum Choice {
    /// A mark with its note, or `None` for a skip.
    Next(Option<(Mark, String)>),
    Back,
    Quit,
}

/// Saves each mark as it is made, and ends by offering to accept those that were made now.
pub fn ask_for_marks(
    workspace: &Workspace<'_>,
    terminal: &Terminal,
    findings: &[&Finding],
) -> Result<Triaged> {
    let mut findings = Vec::from_iter(findings.iter().map(|&finding| (finding.clone(), false)));
    let total = findings.len();
    let mut position = 0;
    while let Some((finding, is_marked)) = findings.get_mut(position) {
        let package = &finding.candidate.placement.package;
        terminal.blank();
        terminal.neutral("Candidate", format!("{} of {total}, in package {package}", position + 1));
        show_finding(finding, terminal);
        terminal.blank();
        if let (Some(question), None) = (finding.candidate.question(), &finding.answer) {
            terminal.warning("Question", question);
            let answer = ask::line(terminal, "Your answer (Enter for none)", true)?;
            finding.answer = Some(answer).filter(|answer| !answer.is_empty());
            finding.answer.iter().try_for_each(|answer| {
                save_answer(workspace, &finding.candidate, answer.clone())
            })?;
        }
        let legend = if position == 0 { LEGEND } else { SHORT_LEGEND };
        let enter = finding.candidate.mark().map_or("skip", Mark::name);
        terminal.detail(format!(
            "{legend}\nPress a key for {}, or Enter for {enter}.",
            finding.candidate.id
        ));
        match ask_for_choice(terminal, &finding.candidate)? {
            Choice::Next(mark) => {
                match &mark {
                    Some((mark, _)) => terminal
                        .good("Marked", format!("{} as {}", finding.candidate.id, mark.name())),
                    None => terminal.neutral(
                        "Skipped",
                        format!("{}; it is not kept until you mark it real", finding.candidate.id),
                    ),
                }
                *is_marked = mark.is_some();
                finding.candidate = save_mark(workspace, &finding.candidate, mark)?;
                position += 1;
            }
            Choice::Back => position = position.saturating_sub(1),
            Choice::Quit => break,
        }
    }
    let marked = Vec::from_iter(
        findings.iter().filter(|(_, is_marked)| *is_marked).map(|(it, _)| &it.candidate),
    );
    let real = marked.iter().filter(|candidate| candidate.mark() == Some(Mark::Real)).count();
    let question = format!("Keep the {} that you marked real?", count(real, "test"));
    if real > 0 && position == total && ask::confirm(terminal, &question)? {
        return Ok(Triaged::ToAccept(
            marked.iter().map(|candidate| candidate.id.to_string()).collect(),
        ));
    }
    let mut log = ActionLog::of(StepKind::Finished, format!("{} of {total} marked", marked.len()));
    log.help.extend((!marked.is_empty()).then(|| NEXT_STEP.into()));
    Ok(Triaged::Done(Box::new(log)))
}

/// Enter takes the mark that the candidate has, and skips one that has none.
fn ask_for_choice(terminal: &Terminal, candidate: &Candidate) -> Result<Choice> {
    loop {
        let mark = match ask::key()? {
            Some('r') => Some((Mark::Real, String::new())),
            Some('i') => {
                Some((Mark::Intended, ask::line(terminal, "Why is it right? (optional)", true)?))
            }
            Some('n') => Some((Mark::Noise, String::new())),
            Some('w') => {
                Some((Mark::Rewrite, ask::line(terminal, "What should it check?", false)?))
            }
            Some('\n') => candidate.mark().map(|mark| (mark, candidate.note().to_owned())),
            Some('s') => None,
            Some('b') => return Ok(Choice::Back),
            Some('q') | None => return Ok(Choice::Quit),
            Some('v') => {
                source::page(&candidate.test_files.source())?;
                continue;
            }
            _ => continue,
        };
        match mark.as_ref().and_then(|(mark, _)| objection(candidate, *mark)) {
            Some(why) => terminal.bad("Refused", why),
            None => return Ok(Choice::Next(mark)),
        }
    }
}
