//! `restore`: putting back what was accepted. This weakens nothing, so it needs no approval.

use anyhow::Result;

use super::drafts::discard_drafts;
use crate::audit;
use crate::in_place::TestIndex;
use crate::in_place::restore::restored_files;
use crate::model::id::Id;
use crate::model::names::choose_all;
use crate::model::pin::StoreArea;
use crate::model::problem::{SavedMeanwhile, problem};
use crate::model::record::{Action, Record};
use crate::project::tree::{FileEdits, TreeContent, changes};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

/// Puts back the files and records of `ids`, or of all that have changed, as they were last approved. It returns
/// the ids that run again.
pub fn restore(workspace: &Workspace<'_>, ids: &[String]) -> Result<(ActionLog, Vec<Id>)> {
    let trunk = workspace.trunk()?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let ids = match ids {
        [] => audit.changes.iter().filter_map(|change| change.id.clone()).collect(),
        _ => choose_all(ids, &audit.names(audit.ids()), "kept test")?,
    };
    if ids.is_empty() {
        return Ok((ActionLog::of(StepKind::Unchanged, "no kept test has changed"), Vec::new()));
    }
    let mut log = ActionLog::default();
    let mut records = Vec::new();
    let mut restored = Vec::new();
    for id in &ids {
        let heads = audit.heads(id);
        let approved = audit.approved.get(id).map_or(&[][..], Vec::as_slice);
        let Some(baseline) = approved.last() else {
            if !heads.is_empty() {
                return Err(problem(
                    format!("no record of `{id}` counts, so there is nothing to go back to"),
                    "approve it with `cargo keep approve`, or retire it",
                ));
            }
            log.step(StepKind::Removed, format!("the entry of `{id}`, which was never accepted"));
            continue;
        };
        if approved.iter().any(|other| other.content.pin != baseline.content.pin) {
            return Err(problem(
                format!("two versions of `{id}` were approved, on two sides of a merge"),
                "put the version that you want in place, then join them with `cargo keep approve`",
            ));
        }
        // Records that do not count cannot be dropped either, once they are committed. They are undone.
        let is_newest = heads == [baseline];
        if !is_newest {
            let reason = "restored as it was last approved";
            let by = workspace.author()?;
            let mut content = baseline.content.followed_by(Action::Undo, &heads, by, reason);
            content.deferred = false;
            records.push((id.clone(), Record::seal(id, content)));
        }
        if is_newest && baseline.is_retired() {
            log.step(StepKind::Restored, format!("the records of `{id}`, which stays retired"));
            log.help.push("to keep a retired test again, add it; it gets another id".into());
        } else {
            let scope = workspace.scope(&store, &trunk);
            let test_files = audit::accepted_test_files(&scope, id, &baseline.content.pin)?;
            restored.push((id.clone(), &baseline.content.pin.placement, test_files));
            log.step(StepKind::Restored, format!("`{id}` as it was accepted"));
        }
    }
    if restored.iter().any(|(_, placement, _)| placement.in_place.is_some()) {
        let snapshot = workspace.working_tree()?;
        let tests = restored.iter().map(|(_, placement, test_files)| (*placement, test_files));
        let edits = restored_files(&TestIndex::new(&snapshot), tests)?;
        let mut before = FileEdits::new();
        for file in edits.keys() {
            let old = snapshot.files.version(file)?;
            // The outlines from which the edits were made are of the bytes that the snapshot hashed.
            if !TreeContent::from(&snapshot.files).has(file, &old) {
                return Err(SavedMeanwhile(file.to_string()).into());
            }
            old.as_ref().map(|(_, bytes)| workspace.ledger.blobs().add(bytes)).transpose()?;
            before.insert(file.clone(), old);
        }
        changes::apply(&workspace.project.root, &before, &edits)?;
    }
    for (id, _, test_files) in &restored {
        // What is overwritten may be someone's work, so the ledger keeps it.
        if let Ok(Some(edited)) = store.test_files(StoreArea::Kept, id) {
            workspace.ledger.add_test_files(&edited)?;
        }
        store.save_test_files(StoreArea::Kept, id, test_files)?;
    }
    workspace.record(&store, audit.repaired(&ids), &records)?;
    discard_drafts(workspace, &store, &audit, &ids, &mut log)?;
    Ok((log, restored.into_iter().map(|(id, ..)| id).collect()))
}
