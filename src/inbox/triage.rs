//! `cargo keep triage`: marking candidates, by options or at a terminal.

use anyhow::Result;
use strum::VariantArray;

use super::dialogue::{self, TriageChoice};
use super::objection;
use super::report::{Finding, InboxReport};
use crate::model::candidate::{Answer, Candidate, Mark, Marking};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::{Reply, reply};
use crate::workspace::{Invocation, Workspace};

const NEXT_STEP: &str = "`cargo keep accept` acts on the marks";

/// Read each candidate and mark it: real, intended, noise or rewrite
#[derive(clap::Args)]
pub struct TriageArgs {
    /// Go through only these candidates, marked or not [default: those that nobody has marked]
    #[arg(value_name = "ID", conflicts_with = "mark")]
    ids: Vec<String>,
    /// Mark a candidate without being asked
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
    match Mark::VARIANTS
        .iter()
        .copied()
        .filter(|mark| mark.name().starts_with(&typed))
        .collect::<Vec<_>>()[..]
    {
        [mark] => Ok((id.trim().to_owned(), mark)),
        _ => Err("the marks are real, intended, noise and rewrite".into()),
    }
}

fn answering(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('=').map(|(id, answer)| (id.trim().to_owned(), answer.trim().to_owned()));
    parts.filter(|(_, answer)| !answer.is_empty()).ok_or("write it as ID=TEXT")
}

fn named<'a>(inbox: &'a InboxReport, typed: &str) -> Result<&'a Finding> {
    let id =
        Id::choose(typed, inbox.findings.iter().map(|finding| &finding.candidate.id), "candidate")?;
    inbox
        .findings
        .iter()
        .find(|finding| finding.candidate.id == id)
        .ok_or_else(|| anyhow::anyhow!("`{id}` is gone"))
}

pub fn triage(invocation: &Invocation, args: &TriageArgs) -> Reply {
    let workspace = &invocation.workspace()?;
    let disputes = workspace.disputes(&workspace.lock()?)?;
    let mut inbox = InboxReport { disputes, ..super::list(workspace)? };
    if !args.mark.is_empty() || !args.answer.is_empty() {
        reply(mark_all(args, workspace, &inbox)?)
    } else if invocation.terminal.is_interactive() && !inbox.findings.is_empty() {
        reply(ask(args, invocation, workspace, &inbox)?)
    } else {
        let chosen = args.ids.iter().map(|typed| Ok(named(&inbox, typed)?.candidate.id.clone()));
        let chosen = chosen.collect::<Result<Vec<_>>>()?;
        inbox
            .findings
            .retain(|finding| chosen.is_empty() || chosen.contains(&finding.candidate.id));
        reply(inbox)
    }
}

fn mark_all(
    args: &TriageArgs,
    workspace: &Workspace<'_>,
    inbox: &InboxReport,
) -> Result<ActionLog> {
    let note = args.note.as_deref().unwrap_or_default().trim();
    let checked = |(typed, mark): &(String, Mark)| -> Result<(&Candidate, Mark)> {
        let candidate = &named(inbox, typed)?.candidate;
        if *mark == Mark::Rewrite && note.is_empty() {
            return Err(problem(
                "a test cannot be rewritten without knowing what it should check",
                "say that with `--note TEXT`",
            ));
        }
        objection(candidate, *mark)
            .map_or(Ok((candidate, *mark)), |why| Err(problem(why, "correct it and add it again")))
    };
    let mut log = ActionLog::default().with_help(NEXT_STEP);
    let marks = args.mark.iter().map(checked).collect::<Result<Vec<_>>>()?;
    for (typed, answer) in &args.answer {
        let candidate = &named(inbox, typed)?.candidate;
        save_answer(workspace, candidate, answer)?;
        log.step(StepKind::Answered, format!("the question of {}", candidate.id));
    }
    for (candidate, mark) in marks {
        save_mark(workspace, &candidate.id, &candidate.digest(), mark, note)?;
        log.step(StepKind::Marked, format!("{} as {}", candidate.id, mark.name()));
    }
    Ok(log)
}

fn ask(
    args: &TriageArgs,
    invocation: &Invocation,
    workspace: &Workspace<'_>,
    inbox: &InboxReport,
) -> Result<ActionLog> {
    let terminal = invocation.terminal;
    let mut findings =
        args.ids.iter().map(|typed| named(inbox, typed)).collect::<Result<Vec<_>>>()?;
    if findings.is_empty() {
        // With all of them marked, a second look is what was asked for.
        let all_marked = inbox.findings.iter().all(|finding| finding.candidate.marking.is_some());
        findings.extend(
            inbox
                .findings
                .iter()
                .filter(|finding| all_marked || finding.candidate.marking.is_none()),
        );
    }
    dialogue::show_asides(inbox, terminal);
    let mut marked = 0;
    'findings: for (position, finding) in (1..).zip(&findings) {
        let candidate = &finding.candidate;
        dialogue::present(finding, position, findings.len(), terminal);
        if let Some(answer) = dialogue::put_question(finding, terminal)? {
            save_answer(workspace, candidate, &answer)?;
        }
        dialogue::show_legend(terminal);
        loop {
            let (mark, note) = match dialogue::choose(terminal)? {
                TriageChoice::Mark(mark, note) => (mark, note),
                TriageChoice::Skip => break,
                TriageChoice::Quit => break 'findings,
            };
            if let Some(why) = objection(candidate, mark) {
                terminal.bad("Refused", &why);
                continue;
            }
            save_mark(workspace, &candidate.id, &candidate.digest(), mark, &note)?;
            terminal.good("Marked", format!("{} as {}", candidate.id, mark.name()));
            marked += 1;
            break;
        }
    }
    Ok(ActionLog::of(StepKind::Finished, format!("{marked} of {} marked", findings.len()))
        .with_help(NEXT_STEP))
}

/// Notes the answer to the question of `candidate`, which is then not asked again.
fn save_answer(workspace: &Workspace<'_>, candidate: &Candidate, answer: &str) -> Result<()> {
    let question = candidate.question().ok_or_else(|| {
        problem(
            format!("`{}` asks no question", candidate.id),
            "`--mark ID=rewrite --note TEXT` says what it should check",
        )
    })?;
    let id = candidate.id.clone();
    let answer = answer.to_owned();
    let by = workspace.author()?;
    let store = workspace.lock()?;
    let mut decisions = store.settled()?;
    decisions.answers.push(Answer { id, question, answer, by, pending: true });
    store.save_settled(decisions)
}

/// Marks the candidate, provided that it is still the one that was `shown`.
fn save_mark(
    workspace: &Workspace<'_>,
    id: &Id,
    shown: &Digest,
    mark: Mark,
    note: &str,
) -> Result<()> {
    let store = workspace.lock()?;
    let candidate = store.candidate(id)?.filter(|candidate| candidate.digest() == *shown);
    let mut candidate = candidate.ok_or_else(|| {
        problem(
            format!("`{id}` changed while it was being triaged"),
            "run `cargo keep triage` again",
        )
    })?;
    candidate.marking = Some(Marking { of: shown.clone(), mark, note: note.to_owned() });
    store.save_candidate(&candidate)
}
