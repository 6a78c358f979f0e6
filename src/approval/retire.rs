//! `cargo keep retire` and `cargo keep defer`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::consent::{ApprovalArgs, obtain, require_a_person, sign, unchanged_heads};
use super::drafts::discard_drafts;
use crate::model::id::Id;
use crate::model::names::choose_whole;
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::model::record::{Action, Record, RecordContent};
use crate::trust::Audit;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::{Invocation, Workspace};

/// Approve the removal of kept tests
#[derive(clap::Args)]
pub struct RetireArgs {
    /// The kept tests, whether or not they are still in the tree
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    approval: ApprovalArgs,
}

/// Let a known bug stay red without blocking; its test is still pinned and run
#[derive(clap::Args)]
pub struct DeferArgs {
    /// The kept tests
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// End the deferral, which needs no approval
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    approval: ApprovalArgs,
}

/// The newest records of each kept test, as they were when a person was asked about it.
type PendingApproval = BTreeMap<Id, Vec<Record>>;

pub fn retire(invocation: &Invocation, args: RetireArgs) -> Result<ActionLog> {
    let question = "Retire, and stop checking for this bug?";
    ask_and_apply(invocation, Action::Retire, &args.ids, args.approval, question)
}

pub fn defer(invocation: &Invocation, args: DeferArgs) -> Result<ActionLog> {
    if !args.undo {
        let question = "Let this stay red without blocking?";
        return ask_and_apply(invocation, Action::Defer, &args.ids, args.approval, question);
    }
    let workspace = &invocation.workspace()?;
    let pending = choose_for(workspace, Action::Undo, &args.ids)?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let (records, log) = next_records(workspace, &audit, Action::Undo, &pending, "")?;
    workspace.record(&store, audit.repaired(pending.keys()), &records)?;
    Ok(log)
}

fn ask_and_apply(
    invocation: &Invocation,
    action: Action,
    ids: &[String],
    args: ApprovalArgs,
    question: &str,
) -> Result<ActionLog> {
    let terminal = invocation.terminal;
    require_a_person(terminal)?;
    let workspace = &invocation.workspace()?;
    workspace.ledger.require_writable()?;
    let pending = choose_for(workspace, action, ids)?;
    for (id, heads) in pending.iter().filter(|_| terminal.is_interactive()) {
        let finding = heads.last().map_or("", |head| &head.content.finding);
        terminal.warning("Test", format!("{id}\n{finding}").trim_end());
    }
    let approval = obtain(terminal, args, question, true)?;

    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let (mut records, mut log) =
        next_records(workspace, &audit, action, &pending, &approval.reason)?;
    let ids: BTreeSet<Id> = pending.into_keys().collect();
    let manifest =
        sign(workspace, &store, &audit, audit.repaired(&ids), &mut records, None, &approval)?;
    workspace.record(&store, manifest, &records)?;
    if action == Action::Retire {
        for id in &ids {
            if let Ok(Some(test_files)) = store.test_files(StoreArea::Kept, id) {
                workspace.ledger.add_test_files(&test_files)?;
            }
            store.remove_test_files(StoreArea::Kept, id)?;
        }
        discard_drafts(workspace, &store, &audit, &ids, &mut log)?;
    }
    Ok(log)
}

/// Finds the kept tests that `ids` name, and fails if `action` does not apply to one of them.
fn choose_for(
    workspace: &Workspace<'_>,
    action: Action,
    ids: &[String],
) -> Result<PendingApproval> {
    let audit = workspace.audit(&workspace.lock()?)?;
    let mut chosen = PendingApproval::new();
    for id in choose_whole(ids, &audit.names(audit.restored.tests.keys()), "kept test")? {
        let has_changed = audit.changes.iter().any(|change| change.id.as_ref() == Some(&id));
        let is_deferred = audit.kept.get(&id).map(|kept| kept.head.content.deferred);
        let refuse = |why: &str, help: &str| Err(problem(format!("`{id}` {why}"), help));
        match (action, is_deferred) {
            (Action::Retire, _) if has_changed => Ok(()),
            // A deferral would cover whatever came before it, unseen.
            _ if has_changed => {
                refuse("has changed since it was approved", "`cargo keep check` shows the ways out")
            }
            (_, None) => refuse("is retired", "`cargo keep add` can keep it again under a new id"),
            (Action::Defer, Some(true)) => {
                refuse("is deferred already", "`cargo keep defer --undo` ends that")
            }
            (Action::Undo, Some(false)) => {
                refuse("is not deferred", "`cargo keep status` shows which tests are")
            }
            _ => Ok(()),
        }?;
        chosen.insert(id.clone(), audit.heads(&id).into_iter().cloned().collect());
    }
    Ok(chosen)
}

/// Makes the record of `action` for each test.
fn next_records(
    workspace: &Workspace<'_>,
    audit: &Audit,
    action: Action,
    pending: &PendingApproval,
    reason: &str,
) -> Result<(Vec<(Id, Record)>, ActionLog)> {
    let by = workspace.author()?;
    let mut records = Vec::new();
    let mut log = ActionLog::default();
    for (id, heads) in pending {
        let heads = unchanged_heads(audit, id, heads)?;
        let Some(from) = audit.baseline(id).or(heads.last().copied()) else { continue };
        let content = from.content.followed_by(action, &heads, by.clone(), reason);
        let content = RecordContent { deferred: action == Action::Defer, ..content };
        records.push((id.clone(), Record::seal(id, content)));
        let is_in_place = from.pin().placement.in_place.is_some();
        let (step, effect) = match action {
            Action::Retire if is_in_place => {
                (StepKind::Retired, "its entry stays in the manifest, and its file is not touched")
            }
            Action::Retire => (StepKind::Retired, "its entry stays in the manifest"),
            Action::Defer => (StepKind::Deferred, "it is still pinned and run, and does not block"),
            _ => (StepKind::Resumed, "it blocks again while it is red"),
        };
        log.step(step, format!("`{id}`; {effect}"));
    }
    Ok((records, log))
}
