//! `cargo keep discard`: taking candidates out of the inbox with no decision about their findings.

use anyhow::Result;

use crate::model::candidate::Candidate;
use crate::model::digest::Digest;
use crate::model::names::choose_whole;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

/// Take candidates out of the inbox; the project's own files stay as they are
#[derive(clap::Args)]
pub struct DiscardArgs {
    /// The candidates to discard
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Discard every candidate
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

pub fn discard(workspace: &Workspace<'_>, args: &DiscardArgs) -> Result<ActionLog> {
    let store = workspace.lock()?;
    let candidates = store.inbox()?.candidates;
    let chosen = choose_whole(
        &args.ids,
        &Vec::from_iter(candidates.iter().map(Candidate::names)),
        "candidate",
    )?;
    if chosen.is_empty() {
        return Ok(ActionLog::of(StepKind::Unchanged, "the inbox has no candidate"));
    }
    let mut log = ActionLog::default();
    for Candidate { id, test_files, placement, .. } in
        candidates.iter().filter(|it| chosen.contains(&it.id))
    {
        // After `add --move` this is the only copy, so the ledger keeps it.
        workspace.ledger.add_test_files(test_files)?;
        store.remove_candidate(id)?;
        let saved = workspace.ledger.blobs().path(&Digest::of(&test_files.test));
        let rest = if placement.in_place.is_some() {
            String::new()
        } else {
            format!("; its text stays in {}", saved.display())
        };
        log.step(StepKind::Removed, format!("`{id}` from the inbox{rest}"));
    }
    Ok(log)
}
