//! What a person said in triage, as a task for an agent.

use anyhow::Result;

use super::empty_review_task;
use super::task::Topic;
use super::writing::{place_of_rewrite, write_tests};
use crate::agent::Agent;
use crate::inbox::report::AcceptReport;
use crate::model::candidate::Mark;
use crate::model::path;
use crate::model::problem::count;
use crate::workspace::Workspace;

/// Turns the answers and rewrite notes among `ids`, or all of them, into new candidates. Without an agent
/// they wait.
pub fn follow_up(
    workspace: &Workspace<'_>,
    ids: &[String],
    agent: Option<Agent>,
    report: &mut AcceptReport,
) -> Result<()> {
    let named: Vec<_> = report
        .kept
        .iter()
        .chain(&report.decided)
        .chain(report.waiting.iter().map(|it| &it.0))
        .collect();
    let is_chosen = |id| ids.is_empty() || named.contains(&&id);
    let mut answers = workspace.store.settled()?.answers;
    answers.retain(|answer| answer.pending && is_chosen(answer.id.clone()));
    let mut rewrites = workspace.store.inbox()?.candidates;
    rewrites.retain(|it| it.mark() == Some(Mark::Rewrite) && is_chosen(it.id.clone()));
    let waiting = count(answers.len() + rewrites.len(), "note");
    let agent = match agent {
        _ if answers.is_empty() && rewrites.is_empty() => return Ok(()),
        Some(agent) => agent,
        None => {
            report.hints.push(format!(
                "`cargo keep accept --agent NAME` turns {waiting} from triage into new \
                 candidates"
            ));
            return Ok(());
        }
    };
    let mut review_task = empty_review_task(workspace)?;
    for it in &answers {
        let id = it.id.to_string();
        let question = it.question.clone();
        let answer = it.answer.clone();
        review_task.task.topics.push(Topic::Answer { id, question, answer });
    }
    for it in &rewrites {
        let path = path::relative(
            &workspace.project.workspace,
            &place_of_rewrite(it, &review_task.snapshot),
        );
        let id = it.id.to_string();
        let source = it.test_files.source();
        let note = it.note().to_owned();
        review_task.task.topics.push(Topic::Rewrite { id, path, source, note });
    }
    (review_task.rewrites, review_task.admit_options.must_be_seen) = (rewrites, true);
    let written = write_tests(workspace, review_task, &agent)?;
    report
        .waiting
        .retain(|(id, _)| written.added.findings.iter().all(|new| new.candidate.id != *id));
    let has_tests = !written.added.findings.is_empty();
    report.followed_up = Some(written);
    if !has_tests {
        report.hints.push(format!(
            "the next `accept` tries again with {waiting}, unless you pass `--no-answers`"
        ));
    } else if !answers.is_empty() {
        let store = workspace.lock()?;
        let mut decisions = store.settled()?;
        decisions
            .answers
            .iter_mut()
            .filter(|it| answers.contains(it))
            .for_each(|it| it.pending = false);
        store.save_settled(decisions)?;
    }
    Ok(())
}
