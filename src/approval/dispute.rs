//! `cargo keep dispute`: the honest way out for whoever thinks that a test is wrong. It changes no verdict.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::agent::{DISPUTE, DISPUTES_VARIABLE};
use crate::model::id::Id;
use crate::model::names;
use crate::model::problem::problem;
use crate::model::record::Author;
use crate::model::report::Dispute;
use crate::os::{env_var, file};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::{Invocation, Workspace};

/// Say that a kept test is wrong, for a reviewer to settle; no verdict changes
#[derive(clap::Args)]
pub struct DisputeArgs {
    /// The kept test
    id: String,
    /// Why it is wrong
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "undo")]
    reason: Option<String>,
    /// Dismiss the dispute, so that `fix` works on the test again
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
}

pub fn run_dispute(invocation: &Invocation, args: &DisputeArgs) -> Result<ActionLog> {
    match (&args.reason, env_var(DISPUTES_VARIABLE)) {
        (None, _) => dismiss(&invocation.workspace()?, &args.id),
        (Some(reason), Some(notes)) => leave_for_fix(notes.as_ref(), &args.id, reason),
        (Some(reason), None) => dispute(&invocation.workspace()?, &args.id, reason),
    }
}

pub fn require_a_reason(reason: &str) -> Result<()> {
    if reason.trim().is_empty() {
        return Err(problem("a dispute needs a reason", "say what is wrong with the test"));
    }
    Ok(())
}

fn noted(test: &str) -> ActionLog {
    let help = "leave this test and its code as they are; a reviewer sees the dispute in `cargo keep status`";
    ActionLog::of(StepKind::Disputed, format!("`{test}`; its verdict does not change"))
        .with_help(help)
}

/// Appends the dispute to `notes`, for an agent that `fix` started and that may be unable to write outside its
/// copy. The line is the one that the agent could also have printed.
fn leave_for_fix(notes: &Path, test: &str, reason: &str) -> Result<ActionLog> {
    require_a_reason(reason)?;
    let line = format!("{DISPUTE} {test}: {reason}").replace(['\n', '\r'], " ");
    file::append(notes, format!("{line}\n").as_bytes()).map(|()| noted(test))
}

pub fn dispute(workspace: &Workspace<'_>, id: &str, reason: &str) -> Result<ActionLog> {
    dispute_as(workspace, workspace.author()?, id, reason).map(|id| noted(id.as_str()))
}

fn dismiss(workspace: &Workspace<'_>, id: &str) -> Result<ActionLog> {
    let store = workspace.lock()?;
    let disputes = workspace.disputes(&store)?;
    let audit = workspace.audit(&store)?;
    let id = names::choose(
        id,
        &audit.names(disputes.iter().map(|dispute| &dispute.id)),
        "disputed test",
    )?
    .id;
    workspace.ledger.set_dispute(&workspace.project.worktree_identity(), &id, None)?;
    Ok(ActionLog::of(StepKind::Dismissed, format!("the dispute of `{id}`")))
}

/// Notes a dispute in the name of `by`, and returns the full id of the test.
pub fn dispute_as(workspace: &Workspace<'_>, by: Author, id: &str, reason: &str) -> Result<Id> {
    require_a_reason(reason)?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let newest = audit.approved.iter().filter_map(|(id, records)| Some((id, records.last()?)));
    let kept: BTreeMap<_, _> = newest.filter(|(_, record)| !record.is_retired()).collect();
    let id = names::choose(id, &audit.names(kept.keys().copied()), "kept test")?.id;
    let record = kept[&id].hash.clone();
    let dispute = Dispute { id: id.clone(), record, reason: reason.to_owned(), by };
    workspace.ledger.set_dispute(&workspace.project.worktree_identity(), &id, Some(dispute))?;
    Ok(id)
}
