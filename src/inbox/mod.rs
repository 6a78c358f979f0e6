//! The inbox: `add` brings candidates in, `triage` marks them, and `accept` keeps those that are marked real.

mod accept;
mod add;
mod arnx;
mod candidate_run;
mod change;
mod discard;
mod history;
mod import_findings;
mod in_place;
mod questions;
pub mod report;
mod select;
mod submission;
mod terminal;
mod triage;

use anyhow::Result;

use crate::in_place::TestIndex;
use crate::model::candidate::{Candidate, Mark};
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::SavedMeanwhile;
use crate::project::source;
use crate::project::tree::Tree;
use crate::workspace::Workspace;
pub use accept::accept;
pub use add::{AddArgs, AddOptions, PlacementArgs, add, add_to_inbox};
use candidate_run::CandidateRunner;
use change::Base;
pub use discard::{DiscardArgs, discard};
pub use import_findings::submit;
use in_place::Freshness;
pub use in_place::{add_named, count_keepable, try_change};
use report::{Finding, InboxReport};
use submission::{Intake, Placed, read_source};
pub use submission::{Submission, TestSource};
pub use terminal::{describe_mark, describe_trial, show_finding};
pub use triage::{TriageArgs, Triaged, triage};

/// Lists every candidate, each with a trial that this machine made of its present bytes. Files that were
/// dropped in, edited, or brought by a pull request are run first.
fn list(workspace: &Workspace<'_>) -> Result<InboxReport> {
    let inbox = workspace.lock()?.inbox()?;
    let mut report = InboxReport::default();
    if inbox.candidates.is_empty() && inbox.dropped.is_empty() {
        return Ok(report);
    }
    let config = &workspace.config()?;
    let snapshot = &workspace.snapshot(&Tree::Working, config)?;
    let index = TestIndex::new(snapshot);
    let mut all_tried = inbox.dropped.is_empty();
    for mut candidate in inbox.candidates {
        let old_files = candidate.test_files.clone();
        let freshness = in_place::refresh(workspace, &index, &mut candidate)?;
        if freshness != Freshness::Current {
            workspace.ledger.add_test_files(&old_files)?;
        }
        match freshness {
            Freshness::Current => {}
            Freshness::Updated => workspace.lock()?.save_candidate(&candidate)?,
            Freshness::Gone => {
                workspace.lock()?.remove_candidate(&candidate.id)?;
                report.refused.push(format!(
                    "`{}` is no longer in {}",
                    candidate.name(),
                    candidate.placement.path
                ));
            }
        }
        all_tried &= is_tried(workspace, &candidate);
    }
    if !all_tried {
        let runner = workspace.runner()?;
        report.refused.extend(run_untried(&CandidateRunner {
            workspace,
            runner,
            config,
            snapshot,
        })?);
    }
    let decisions = workspace.store.settled()?;
    let candidates = workspace.lock()?.inbox()?.candidates;
    for candidate in candidates {
        report.findings.push(Finding::new(candidate, None, &index, &decisions));
    }
    Ok(report)
}

fn is_tried(workspace: &Workspace<'_>, candidate: &Candidate) -> bool {
    candidate.trial.as_ref().is_some_and(|trial| workspace.ledger.saw(trial))
}

/// Runs and saves the candidates that have no trial, and returns the reason for each file that it refuses.
fn run_untried(runner: &CandidateRunner<'_>) -> Result<Vec<String>> {
    let workspace = runner.workspace;
    let inbox = workspace.lock()?.inbox()?;
    let mut intake = Intake::new(workspace, runner.snapshot)?;
    let mut untried = inbox.candidates;
    untried.retain(|candidate| !is_tried(workspace, candidate));
    let mut moved = Vec::new();
    let mut refused = Vec::new();
    for path in inbox.dropped {
        let file = workspace.project.workspace_root().join(&path);
        if file.is_symlink() {
            refused.push(format!("{path} is a symlink"));
            continue;
        }
        let options = PlacementArgs::default();
        let submission = read_source(workspace, &file).map(|source| Submission { source, options });
        match submission.and_then(|submission| intake.place(&submission)) {
            Ok(Placed::New(candidate)) => {
                if path != *StoreArea::Inbox.path(&candidate.id, TestFileRef::Test) {
                    moved.push(path);
                }
                untried.push(*candidate);
            }
            Ok(Placed::Kept(id)) => refused.push(format!("{path} is kept already, as `{id}`")),
            Err(error) => refused.push(format!("{error:#}")),
        }
    }
    for candidate in &mut untried {
        let finding = source::leading_doc_comment(&candidate.test_files.source());
        if !finding.is_empty() {
            candidate.finding = finding;
        }
        // A mark that came with someone else's trial is their word, not this person's.
        candidate.marking.take_if(|marking| marking.mark == Mark::Real);
    }
    runner.run_here(&mut untried)?;
    untried.sort_by_key(|candidate| candidate.placement.in_place.is_some());
    let copies = untried.partition_point(|candidate| candidate.placement.in_place.is_none());
    let (copied, in_place) = untried.split_at_mut(copies);
    runner.run_on_past(copied, None, &[])?;
    if !in_place.is_empty() {
        let base = Base::find(workspace, runner.config, runner.snapshot, None)?;
        runner.run_on_past(in_place, base.as_ref().map(|base| &base.snapshot), &[])?;
    }
    let store = workspace.lock()?;
    let saved = untried.iter().map(|candidate| store.save_candidate(candidate));
    for outcome in saved.chain(moved.iter().map(|path| store.remove(path))) {
        match outcome {
            Err(error) if error.is::<SavedMeanwhile>() => {
                refused.push(format!("{error}; run the command again"))
            }
            other => other?,
        }
    }
    Ok(refused)
}

/// Says why `mark` makes no sense for the candidate, if it does not.
fn objection(candidate: &Candidate, mark: Mark) -> Option<String> {
    let has_run = candidate.trial.as_ref().is_some_and(|trial| !trial.tests.is_empty());
    (mark == Mark::Real && !has_run)
        .then(|| format!("`{}` has not run here, so there are no test names to pin", candidate.id))
}
