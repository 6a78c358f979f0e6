//! The inbox: `add` brings candidates in, `triage` marks them, and `accept` keeps those that are marked real.

mod accept;
mod add;
mod arnx;
mod candidate_run;
mod dialogue;
mod import_findings;
pub mod json;
pub mod report;
mod submission;
mod terminal;
mod triage;

use anyhow::Result;

use crate::lints::hints;
use crate::model::candidate::{Candidate, Mark};
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::test::FileResult;
use crate::project::cargo::layout::Layout;
use crate::project::source;
use crate::project::tree::Tree;
use crate::store::decisions::Decisions;
use crate::workspace::Workspace;
pub use accept::accept;
pub use add::{AddArgs, AdmitOptions, PlacementArgs, Submission, add, add_to_inbox};
use candidate_run::run_candidates;
pub use import_findings::submit;
use report::{Finding, InboxReport};
pub use submission::TestSource;
use submission::{Intake, read_source, to_candidate, used_ids};
pub use terminal::{mark_in_words, show_whole};
pub use triage::{TriageArgs, triage};

pub fn finding(
    candidate: Candidate,
    result: Option<FileResult>,
    layout: &Layout,
    decisions: &Decisions,
) -> Finding {
    let crates: Vec<String> =
        layout.members().filter_map(|package| Some(package.lib.as_ref()?.name.clone())).collect();
    let hints = hints::hints(&candidate.test_files.source(), &crates);
    Finding { answer: decisions.answer_to(&candidate), candidate, hints, result }
}

/// Every candidate, each with a trial that this machine made of its present bytes. Files that were dropped
/// in, edited, or brought by a pull request are run first.
pub fn list(workspace: &Workspace<'_>) -> Result<InboxReport> {
    let read = || workspace.lock()?.inbox();
    let is_tried = |candidate: &Candidate| {
        candidate.trial.as_ref().is_some_and(|trial| workspace.ledger.saw(trial))
    };
    let inbox = read()?;
    let mut report = InboxReport::default();
    if inbox.candidates.is_empty() && inbox.dropped.is_empty() {
        return Ok(report);
    }
    let needs_a_run = !inbox.dropped.is_empty() || !inbox.candidates.iter().all(is_tried);
    let runner = needs_a_run.then(|| workspace.runner()).transpose()?;
    let config = workspace.config()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    if let Some(runner) = runner {
        let inbox = read()?;
        let mut used_ids = used_ids(workspace)?;
        let mut untried: Vec<Candidate> =
            inbox.candidates.into_iter().filter(|candidate| !is_tried(candidate)).collect();
        let mut picked_up = Vec::new();
        for path in inbox.dropped {
            let file = workspace.project.workspace_root().join(&path);
            let source = if file.is_symlink() {
                Err(anyhow::anyhow!("{path} is a link"))
            } else {
                read_source(workspace, &file)
            };
            match source.and_then(|source| {
                to_candidate(
                    workspace,
                    &source,
                    &PlacementArgs::default(),
                    &snapshot,
                    &mut used_ids,
                )
            }) {
                Ok(Intake::New(candidate)) => {
                    if path != StoreArea::Inbox.path(&candidate.id, TestFileRef::Test) {
                        picked_up.push(path);
                    }
                    untried.push(*candidate);
                }
                Ok(Intake::AlreadyKept(id)) => {
                    report.refused.push(format!("{path} is kept already, as `{id}`"))
                }
                Err(error) => report.refused.push(format!("{error:#}")),
            }
        }
        for candidate in &mut untried {
            let words = source::leading_doc_comment(&candidate.test_files.source());
            candidate.finding =
                if words.is_empty() { std::mem::take(&mut candidate.finding) } else { words };
            // A mark that came with someone else's trial is their word, not this person's.
            candidate.marking.take_if(|marking| marking.mark == Mark::Real);
        }
        run_candidates(workspace, &runner, &snapshot, &config, &mut untried, None, &[])?;
        let store = workspace.lock()?;
        untried.iter().try_for_each(|candidate| store.save_candidate(candidate))?;
        picked_up.iter().try_for_each(|path| store.remove(path))?;
    }
    let decisions = workspace.store.settled()?;
    report.findings = read()?
        .candidates
        .into_iter()
        .map(|candidate| finding(candidate, None, &snapshot.layout, &decisions))
        .collect();
    Ok(report)
}

/// Why `mark` makes no sense for the candidate, if it does not.
pub fn objection(candidate: &Candidate, mark: Mark) -> Option<String> {
    let has_run = candidate.trial.as_ref().is_some_and(|trial| !trial.tests.is_empty());
    (mark == Mark::Real && !has_run)
        .then(|| format!("`{}` has not run here, so there are no test names to pin", candidate.id))
}
