//! `cargo keep triage`: marking candidates, by options or at a terminal.

use anyhow::{Context, Result};
use strum::VariantArray;

use super::questions::ask_for_marks;
use super::report::{Finding, InboxReport};
use super::terminal::show_warnings;
use super::{AddArgs, objection};
use crate::model::candidate::{Answer, Candidate, Mark, Marking};
use crate::model::id::Id;
use crate::model::names;
use crate::model::problem::{count, problem};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::ask;
use crate::ui::terminal::Terminal;
use crate::ui::{Report, reply};
use crate::workspace::{Invocation, Workspace};

pub(super) const NEXT_STEP: &str = "`cargo keep accept` acts on the marks";

/// Read each candidate, and say whether it shows a real bug
#[derive(clap::Args)]
pub struct TriageArgs {
    /// Go through only these candidates, marked or not [default: those that nobody has marked]
    #[arg(value_name = "ID", conflicts_with = "mark")]
    ids: Vec<String>,
    /// Mark a candidate as real, intended, noise or rewrite, without being asked
    #[arg(long, value_name = "ID=MARK", value_parser = marking)]
    mark: Vec<(String, Mark)>,
    /// A note to go with the marks; for rewrite, what the test should check
    #[arg(long, value_name = "TEXT", requires = "mark", allow_hyphen_values = true)]
    note: Option<String>,
    /// Answer the question of a candidate without being asked
    #[arg(long, value_name = "ID=TEXT", value_parser = answering, conflicts_with = "ids")]
    answer: Vec<(String, String)>,
}

fn marking(text: &str) -> Result<(String, Mark), String> {
    let (id, typed) = text.split_once('=').ok_or("write it as ID=MARK")?;
    let typed = typed.trim().to_lowercase();
    let marks = Mark::VARIANTS.iter().filter(|mark| mark.name().starts_with(&typed));
    match Vec::from_iter(marks)[..] {
        [mark] => Ok((id.trim().to_owned(), *mark)),
        _ => Err("the marks are real, intended, noise and rewrite".into()),
    }
}

fn answering(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(_, answer)| !answer.trim().is_empty());
    let (id, answer) = parts.ok_or("write it as ID=TEXT")?;
    Ok((id.trim().to_owned(), answer.trim().to_owned()))
}

fn named<'a>(findings: &'a [Finding], typed: &str) -> Result<&'a Finding> {
    let known = Vec::from_iter(findings.iter().map(|finding| finding.candidate.names()));
    let id = names::choose(typed, &known, "candidate")?.id;
    let found = findings.iter().find(|finding| finding.candidate.id == id);
    found.with_context(|| format!("`{id}` is gone"))
}

pub enum Triaged {
    Done(Box<dyn Report>),
    /// The person at the terminal wants these candidates to be accepted now.
    ToAccept(Vec<String>),
}

pub fn triage(invocation: &Invocation, args: &TriageArgs) -> Result<Triaged> {
    let workspace = &invocation.workspace()?;
    let disputes = workspace.disputes(&workspace.lock()?)?;
    let mut inbox = InboxReport { disputes, ..super::list(workspace)? };
    let is_plain = args.ids.is_empty() && args.mark.is_empty() && args.answer.is_empty();
    if is_plain && inbox.findings.is_empty() && invocation.terminal.is_interactive() {
        inbox.findings = offer_to_find(workspace, invocation.terminal)?;
    }
    let findings = &inbox.findings;
    if !args.mark.is_empty() || !args.answer.is_empty() {
        return reply(mark_all(workspace, args, findings)?).map(Triaged::Done);
    }
    let chosen = args.ids.iter().map(|typed| named(findings, typed));
    let mut chosen = chosen.collect::<Result<Vec<_>>>()?;
    if invocation.terminal.is_interactive() && !findings.is_empty() {
        if chosen.is_empty() {
            chosen.extend(findings.iter().filter(|finding| finding.candidate.marking.is_none()));
        }
        if chosen.is_empty() {
            // With all of them marked, a second look is what was asked for.
            chosen.extend(findings);
        }
        show_warnings(&inbox, invocation.terminal);
        return ask_for_marks(workspace, invocation.terminal, &chosen);
    }
    let ids: Vec<Id> = chosen.iter().map(|finding| finding.candidate.id.clone()).collect();
    inbox.findings.retain(|finding| ids.is_empty() || ids.contains(&finding.candidate.id));
    reply(inbox).map(Triaged::Done)
}

/// Asks whether to run the tests that the change has and nobody has looked at, and gives them as `add` does.
fn offer_to_find(workspace: &Workspace<'_>, terminal: &Terminal) -> Result<Vec<Finding>> {
    let tests = super::count_keepable(workspace)?;
    let question = format!("Run the {} of this change?", count(tests, "new test"));
    if tests == 0 || !ask::confirm(terminal, &question)? {
        return Ok(Vec::new());
    }
    Ok(super::add(workspace, AddArgs::default())?.findings)
}

fn mark_all(workspace: &Workspace<'_>, args: &TriageArgs, all: &[Finding]) -> Result<ActionLog> {
    let note = args.note.as_deref().unwrap_or_default().trim();
    let mut marks = Vec::new();
    for (typed, mark) in &args.mark {
        let candidate = &named(all, typed)?.candidate;
        if *mark == Mark::Rewrite && note.is_empty() {
            let message = "a test cannot be rewritten without knowing what it should check";
            return Err(problem(message, "say that with `--note TEXT`"));
        } else if let Some(why) = objection(candidate, *mark) {
            return Err(problem(why, "correct it and add it again"));
        }
        marks.push((candidate, *mark));
    }
    let mut log = ActionLog::default().with_help(NEXT_STEP);
    for (typed, answer) in &args.answer {
        let candidate = &named(all, typed)?.candidate;
        save_answer(workspace, candidate, answer.clone())?;
        log.step(StepKind::Answered, format!("the question of {}", candidate.id));
    }
    for (candidate, mark) in marks {
        save_mark(workspace, candidate, Some((mark, note.to_owned())))?;
        log.step(StepKind::Marked, format!("{} as {}", candidate.id, mark.name()));
    }
    Ok(log)
}

/// Notes the answer to the question of `candidate`, which is then not asked again.
pub(super) fn save_answer(
    workspace: &Workspace<'_>,
    candidate: &Candidate,
    answer: String,
) -> Result<()> {
    let id = candidate.id.clone();
    let Some(question) = candidate.question() else {
        let help = "`--mark ID=rewrite --note TEXT` says what it should check";
        return Err(problem(format!("`{id}` asks no question"), help));
    };
    let by = workspace.author()?;
    let store = workspace.lock()?;
    let mut decisions = store.settled()?;
    decisions.answers.push(Answer { id, question, answer, by, pending: true });
    store.save_settled(decisions)
}

/// Gives the candidate a mark and a note, provided that it is still the one that was `shown`. `None` is a skip,
/// after which it is not marked real.
pub(super) fn save_mark(
    workspace: &Workspace<'_>,
    shown: &Candidate,
    mark: Option<(Mark, String)>,
) -> Result<Candidate> {
    let store = workspace.lock()?;
    let of = shown.digest();
    let Some(mut candidate) = store.candidate(&shown.id)?.filter(|now| now.digest() == of) else {
        let message = format!("`{}` changed while it was being triaged", shown.id);
        return Err(problem(message, "run `cargo keep triage` again"));
    };
    match mark {
        Some((mark, note)) => candidate.marking = Some(Marking { of, mark, note }),
        None => {
            candidate.marking.take_if(|marking| marking.mark == Mark::Real);
            candidate.must_be_seen = true;
        }
    }
    store.save_candidate(&candidate).map(|()| candidate)
}
