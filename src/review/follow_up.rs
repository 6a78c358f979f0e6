//! Turns the answers and rewrite notes from triage into a task for an agent.

use anyhow::Result;

use super::writing::{module_of_rewrite, place_of_rewrite, write_tests};
use super::{Topic, empty_review_task};
use crate::agent::Agent;
use crate::inbox::report::AcceptReport;
use crate::model::candidate::{Answer, Mark};
use crate::model::id::Id;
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
    let left = report.waiting.iter().map(|left| &left.id);
    let named: Vec<_> = report.kept.iter().chain(&report.decided).chain(left).collect();
    let is_chosen = |id: &Id| ids.is_empty() || named.contains(&id);
    let mut answers = workspace.store.settled()?.answers;
    answers.retain(|answer| answer.pending && is_chosen(&answer.id));
    let mut rewrites = workspace.store.inbox()?.candidates;
    rewrites
        .retain(|candidate| candidate.mark() == Some(Mark::Rewrite) && is_chosen(&candidate.id));
    if answers.is_empty() && rewrites.is_empty() {
        return Ok(());
    }
    let notes = count(answers.len() + rewrites.len(), "note");
    let Some(agent) = agent else {
        let command = "cargo keep accept --agent NAME";
        report.hints.push(format!("`{command}` turns {notes} from triage into new candidates"));
        return Ok(());
    };
    let mut review = empty_review_task(workspace)?;
    for Answer { id, question, answer, .. } in answers.iter().cloned() {
        review.task.topics.push(Topic::Answer { id, question, answer });
    }
    for candidate in &rewrites {
        let place = place_of_rewrite(candidate, &review.snapshot);
        let module = module_of_rewrite(candidate, &review.snapshot);
        let helpers = candidate.test_files.helpers().map(|(_, source)| format!("{source}\n"));
        review.task.topics.push(Topic::Rewrite {
            id: candidate.id.clone(),
            path: place.in_workspace(&workspace.project.workspace).into(),
            module: module.map(|file| file.in_workspace(&workspace.project.workspace).into()),
            source: helpers.chain([candidate.test_files.source()]).collect(),
            note: candidate.note().to_owned(),
        });
    }
    let in_place = rewrites.iter().filter(|old| old.placement.in_place.is_some());
    let in_place = Vec::from_iter(in_place.map(|old| (old.id.clone(), old.placement.path.clone())));
    review.rewrites = rewrites;
    review.add_options.must_be_seen = true;
    let written = write_tests(workspace, review, &agent)?;
    let new = &written.added.findings;
    report.waiting.retain(|left| new.iter().all(|finding| finding.candidate.id != left.id));
    for (id, old) in in_place {
        if new.iter().any(|finding| finding.candidate.id == id) {
            report.hints.push(format!(
                "the new version of `{id}` is a file of its own; the old one is still in {old}"
            ));
        }
    }
    let has_tests = !new.is_empty();
    report.followed_up = Some(written);
    if !has_tests {
        let hint =
            format!("the next `accept` tries again with {notes}, unless you pass `--no-answers`");
        report.hints.push(hint);
    } else if !answers.is_empty() {
        let store = workspace.lock()?;
        let mut decisions = store.settled()?;
        for answer in decisions.answers.iter_mut().filter(|answer| answers.contains(answer)) {
            answer.pending = false;
        }
        store.save_settled(decisions)?;
    }
    Ok(())
}
