//! Rules 2 and 5: no record of an ancestor commit, or of this worktree, is dropped or altered.

use std::collections::BTreeSet;

use super::facts::{Facts, LocalRecordFacts, MadeOnBranch};
use super::{Audit, change, notice};
use crate::model::id::Id;
use crate::model::notice::{ChangeKind, NoticeKind};
use crate::model::record::Record;
use crate::store::MANIFEST;

/// Fills in `audit.restored`, and reports each record that the tree's manifest has altered or lost.
pub fn restore(facts: &Facts, audit: &mut Audit) {
    let mut present = BTreeSet::new();
    audit.restored.signers = facts.manifest.signers.clone();
    for (id, record) in facts.manifest.records() {
        if record.is_intact(id) {
            present.insert(&record.hash);
            audit.restored.insert(id, record.clone());
            continue;
        }
        let message = "its record in the manifest was altered".into();
        audit.changes.push(change(Some(id), MANIFEST, ChangeKind::RecordAltered, message));
        if let Some(original) = facts.ledger_copies.get(id, &record.hash)
            && original.is_intact(id)
        {
            audit.restored.insert(id, original.clone());
        }
    }
    for (id, record) in facts.committed.records() {
        if present.insert(&record.hash) {
            restore_dropped(audit, id, record, "an earlier commit holds");
        }
    }
    for local in facts.local.iter().filter(|local| !present.contains(&local.hash)) {
        judge_missing_local(facts, local, audit);
    }
    audit.notices.dedup();
}

fn judge_missing_local(facts: &Facts, local: &LocalRecordFacts, audit: &mut Audit) {
    let LocalRecordFacts { id, hash, made_on, is_held_elsewhere } = local;
    let mut warn = |rule: &str, place: &str| {
        let message = format!("a record of `{id}` was made on {place}");
        audit.notices.push(notice(NoticeKind::PinElsewhere, rule, message));
    };
    match (made_on, is_held_elsewhere) {
        (MadeOnBranch::Current, false) => {
            if let Some(record) = facts.ledger_copies.get(id, hash)
                && !is_of_aborted_merge(facts, audit, id, record)
            {
                restore_dropped(audit, id, record, "was made in this worktree");
            }
        }
        (MadeOnBranch::Current, true) => warn(
            "held-elsewhere",
            "this branch, and now only another branch, a remote or a stash has it",
        ),
        // An uncommitted record follows a switch to another branch, and may be dropped there.
        (MadeOnBranch::Other(name), false) => warn(
            "held-nowhere",
            &format!("branch {name}, and now only the ledger has it; restore or retire it there"),
        ),
        (MadeOnBranch::Abandoned, _) => warn(
            "held-nowhere",
            "this machine, and committed only on a branch that is gone; if that was a mistake, `git reflog` finds the commit",
        ),
        (MadeOnBranch::Other(_), true) | (MadeOnBranch::Gone, _) => {}
    }
}

/// Whether `record` joins two versions of which one is not on this branch, or follows a record that does.
fn is_of_aborted_merge(facts: &Facts, audit: &Audit, id: &Id, record: &Record) -> bool {
    let parents = &record.content.parents;
    let mut absent = parents.iter().filter(|hash| audit.restored.get(id, hash).is_none());
    absent.any(|hash| match facts.ledger_copies.get(id, hash) {
        Some(parent) => parent.is_intact(id) && is_of_aborted_merge(facts, audit, id, parent),
        None => parents.len() > 1,
    })
}

/// Puts a dropped record back. Only the first change to each test is reported.
fn restore_dropped(audit: &mut Audit, id: &Id, record: &Record, source: &str) {
    if !audit.changes.iter().any(|change| change.id.as_ref() == Some(id)) {
        let message = format!(
            "its `{}` record, which {source}, was dropped from the manifest",
            record.action().name()
        );
        audit.changes.push(change(Some(id), MANIFEST, ChangeKind::RecordDropped, message));
    }
    audit.restored.insert(id, record.clone());
}
