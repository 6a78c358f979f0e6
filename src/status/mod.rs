//! `cargo keep status` and `cargo keep show`: where things stand, without running anything.

pub mod json;
mod report;

use anyhow::Result;

use crate::check::latest;
use crate::inbox::finding;
use crate::model::candidate::Mark;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::store::decisions;
use crate::store::runs::RunHistory;
use crate::trust::Audit;
use crate::workspace::Workspace;
use report::ShowReport;
pub use report::{KeptState, StatusReport};

/// Show one kept test or candidate: its finding, source, records and latest failure
#[derive(clap::Args)]
pub struct ShowArgs {
    /// Its id, or the start of it
    id: String,
}

fn state(audit: &Audit, seen: &RunHistory, tree: &Digest, id: &Id) -> KeptState {
    match (audit.kept.get(id), latest(audit, seen, id).filter(|latest| latest.tree == *tree)) {
        (None, _) if audit.changes.iter().any(|change| change.id.as_ref() == Some(id)) => {
            KeptState::Changed
        }
        (None, _) => KeptState::Retired,
        (Some(kept), _) if kept.head.content.deferred => KeptState::Deferred,
        (_, None) => KeptState::Unchecked,
        (_, Some(latest)) if latest.result.is_red() => KeptState::Red,
        (_, Some(_)) => KeptState::Green,
    }
}

pub fn status(workspace: &Workspace<'_>) -> Result<StatusReport> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let inbox = store.inbox()?;
    let seen = workspace.runs().history()?;
    let drafts = store.drafts()?;
    let tree = workspace.working_tree()?.files.digest();
    let describe = |id: &Id| {
        (
            id.clone(),
            state(&audit, &seen, &tree, id),
            audit.baseline(id).map(|record| record.content.finding.clone()).unwrap_or_default(),
        )
    };
    let tests: Vec<_> = audit.ids().into_iter().map(describe).collect();
    let disputes = workspace.disputes(&store)?;

    let any = |wanted: KeptState| tests.iter().any(|(_, state, _)| *state == wanted);
    let candidates = &inbox.candidates;
    let rewrite = candidates.iter().find(|candidate| candidate.mark() == Some(Mark::Rewrite));
    let (command, why) = if !audit.changes.is_empty() {
        ("check".into(), "a pin has changed; this shows the diff and the ways out")
    } else if !inbox.dropped.is_empty()
        || candidates.iter().any(|candidate| candidate.marking.is_none())
    {
        ("triage".into(), "the inbox has findings that nobody has looked at")
    } else if candidates.iter().any(|candidate| candidate.mark() != Some(Mark::Rewrite)) {
        ("accept".into(), "the marks are made")
    } else if !drafts.is_empty() {
        ("accept --keep-edits".into(), "once the drafts are ready")
    } else if let Some(dispute) = disputes.first() {
        (
            format!("show {}", dispute.id),
            "it is disputed; edit, defer or retire it, or stand by it with `dispute --undo`",
        )
    } else if any(KeptState::Unchecked) {
        ("check".into(), "not every test has run on the code as it is now")
    } else if any(KeptState::Red) {
        ("prompt".into(), "it prints the brief for whoever fixes the code")
    } else if let Some(candidate) = rewrite {
        (format!("show {}", candidate.id), "it waits to be rewritten")
    } else if audit.kept.is_empty() {
        ("add FILE".into(), "with a test that fails on a bug")
    } else {
        ("add FILE".into(), "for the next bug; commit .keep/ with each fix")
    };
    Ok(StatusReport {
        tests,
        dropped_in: inbox.dropped.len(),
        inbox: inbox.candidates,
        drafts: drafts.into_iter().collect(),
        disputes,
        flaky: seen.flaky.into_iter().collect(),
        next: (format!("cargo keep {command}"), why),
    })
}

pub fn show(workspace: &Workspace<'_>, ShowArgs { id: typed }: &ShowArgs) -> Result<ShowReport> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let candidates = store.inbox()?.candidates;
    let mut known = audit.ids();
    known.extend(candidates.iter().map(|candidate| &candidate.id));
    let decisions = store.settled()?.decisions;
    let decided = decisions.iter().find(|it| it.id.as_str() == typed);
    let id = Id::choose(typed, known, "kept test or candidate").map_err(|error| match decided {
        Some(it) => problem(
            format!("`{typed}` was decided to be {}", it.mark.name()),
            format!("{} has the decision", decisions::PATH),
        ),
        None => error,
    })?;
    let snapshot = workspace.working_tree()?;
    if let Some(candidate) =
        candidates.into_iter().find(|candidate| candidate.id == id && !audit.ids().contains(&id))
    {
        return Ok(ShowReport::Candidate(Box::new(finding(
            candidate,
            None,
            &snapshot.layout,
            &store.settled()?,
        ))));
    }
    let seen = workspace.runs().history()?;
    Ok(ShowReport::Kept {
        state: state(&audit, &seen, &snapshot.files.digest(), &id),
        records: audit.restored.tests.get(&id).map(|entry| entry.0.clone()).unwrap_or_default(),
        source: store.test_files(StoreArea::Kept, &id)?.map(|test_files| test_files.source()),
        latest: latest(&audit, &seen, &id).map(|latest| latest.result.clone()),
        id,
    })
}
