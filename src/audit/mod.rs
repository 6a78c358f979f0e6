//! Pins against files and history; approvals and signatures. It knows nothing of how tests run.
//!
//! `docs/trust.md` states the five rules. `pins` holds rule 1, `history` rules 2 and 5, `standing` rule 3,
//! and `signers` rule 4.

mod committed;
mod history;
pub mod person;
mod pins;
pub mod signature;
pub mod signers;
mod standing;
pub mod trunk;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::id::Id;
use crate::model::manifest::{Entry, Manifest};
use crate::model::notice::{Change, ChangeKind, Notice};
use crate::model::pin::TestFiles;
use crate::model::record::{Action, Record};
use crate::model::report::Approval;
use crate::os::home::CheckoutDirs;
use crate::project::Project;
use crate::store::ledger::Ledger;
use crate::store::{KeepFiles, MANIFEST};
pub use committed::Committed;
pub use history::branch_of;
pub use pins::accepted_test_files;
use signers::Signers;
use trunk::Trunk;

/// A `.keep/` and all that it is judged against.
pub struct Scope<'a> {
    pub project: &'a Project,
    pub checkout: &'a CheckoutDirs,
    pub ledger: &'a Ledger,
    pub files: &'a dyn KeepFiles,
    pub trunk: &'a Trunk,
    /// The files are the working tree's, not a commit's.
    pub is_working_tree: bool,
}

/// A test that is exactly as it was approved, and is not retired.
pub struct Kept {
    pub head: Record,
    pub test_files: TestFiles,
}

pub struct Audit {
    /// As the tree has it.
    pub manifest: Manifest,
    /// As it ought to be: without altered records, and with the dropped ones.
    pub whole: Manifest,
    /// For each test, the newest records that count. There is one, unless a merge brought two together.
    pub approved: BTreeMap<Id, Vec<Record>>,
    pub kept: BTreeMap<Id, Kept>,
    pub signers: Option<Signers>,
    /// If there are any, nothing may run.
    pub changes: Vec<Change>,
    pub notices: Vec<Notice>,
    /// Those made since the merge base with the trunk.
    pub approvals: Vec<Approval>,
}

pub fn audit(scope: &Scope<'_>) -> Result<Audit> {
    let manifest = scope.files.manifest()?;
    let owed = history::owed(scope, &manifest)?;
    let mut whole = Manifest { signers: manifest.signers.clone(), ..Manifest::default() };
    let mut changes = Vec::new();
    for (id, record) in manifest.records() {
        if record.is_intact(id) {
            whole.insert(id, record.clone());
            continue;
        }
        changes.push(change(
            id,
            ChangeKind::RecordAltered,
            "its record in the manifest was altered".into(),
        ));
        scope
            .ledger
            .record(&record.hash)?
            .into_iter()
            .filter(|original| original.is_intact(id))
            .for_each(|original| whole.insert(id, original));
    }
    for (id, record, holder) in owed.dropped {
        if !changes.iter().any(|change| change.id.as_ref() == Some(&id)) {
            let message = format!(
                "its `{}` record, which {holder}, was dropped",
                record.record.action.name()
            );
            changes.push(change(&id, ChangeKind::RecordDropped, message));
        }
        whole.insert(&id, record);
    }

    let signers = Signers::in_force(scope)?;
    changes.extend(
        signers
            .as_ref()
            .map(|signers| signers.unapproved_change(scope, &manifest))
            .transpose()?
            .flatten(),
    );
    let judge = standing::Judge::new(scope, signers.as_ref());
    let (mut approved, mut kept, mut notices) = (BTreeMap::new(), BTreeMap::new(), owed.notices);
    for (id, entry) in &whole.tests {
        let standing = judge.entry(id, entry)?;
        changes.extend(standing.change);
        notices.extend(standing.notices);
        let was_dropped_whole = !manifest.tests.contains_key(id);
        if let Some(newest) =
            standing.approved.last().filter(|record| !record.is_retired() && !was_dropped_whole)
        {
            let compared = pins::compare(scope, id, &newest.record.pin)?;
            match compared {
                Ok(test_files) => {
                    drop(kept.insert(id.clone(), Kept { head: newest.clone(), test_files }))
                }
                Err(differences) => changes.extend(differences),
            }
        }
        approved.insert(id.clone(), standing.approved);
    }
    kept.retain(|id, _| !changes.iter().any(|change| change.id.as_ref() == Some(id)));
    changes.sort_by(|a, b| a.id.cmp(&b.id));
    let approvals = approvals_in_change(scope, &whole)?;
    Ok(Audit { manifest, whole, approved, kept, signers, changes, notices, approvals })
}

impl Audit {
    /// The manifest with the entries of `ids` made whole, and all else left as the tree has it.
    pub fn repaired<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Manifest {
        let mut manifest = self.manifest.clone();
        for id in ids {
            manifest.tests.remove(id);
            manifest
                .tests
                .extend(self.whole.tests.get(id).map(|entry| (id.clone(), entry.clone())));
        }
        manifest
    }

    /// Every id that has, or ought to have, an entry.
    pub fn ids(&self) -> std::collections::BTreeSet<&Id> {
        self.manifest.tests.keys().chain(self.whole.tests.keys()).collect()
    }

    /// The records that a new one for `id` must follow.
    pub fn heads(&self, id: &Id) -> Vec<&Record> {
        self.whole.tests.get(id).map(Entry::heads).unwrap_or_default()
    }

    /// The last state of `id` that someone approved.
    pub fn baseline(&self, id: &Id) -> Option<&Record> {
        self.approved.get(id)?.last()
    }
}

fn change(id: &Id, kind: ChangeKind, message: String) -> Change {
    Change {
        id: Some(id.clone()),
        path: MANIFEST.into(),
        kind,
        message,
        diff: None,
        cosmetic: false,
    }
}

fn approvals_in_change(scope: &Scope<'_>, whole: &Manifest) -> Result<Vec<Approval>> {
    let mut approvals: Vec<_> = whole
        .records()
        .filter(|(_, r)| !matches!(r.record.action, Action::Accept | Action::Undo))
        .collect();
    if !approvals.is_empty() {
        let before = committed::hashes_at(scope.project, scope.trunk.merge_base.as_slice())?;
        approvals.retain(|(_, record)| !before.contains(&record.hash));
    }
    Ok(approvals
        .into_iter()
        .map(|(id, record)| Approval { id: id.clone(), record: record.clone() })
        .collect())
}
