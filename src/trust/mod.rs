//! Judges pins and approvals. [`judge`] is a pure function, and `audit` gathers its facts.
//!
//! `docs/trust.md` states the five rules. `files` holds rule 1, `required` rules 2 and 5, and
//! `validity` rules 3 and 4.

pub mod facts;
mod files;
mod required;
#[cfg(test)]
mod tests;
mod validity;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::id::Id;
use crate::model::manifest::{Manifest, ManifestEntry};
use crate::model::names::TestNames;
use crate::model::notice::{ChangeKind, Notice, NoticeKind, PinChange};
use crate::model::path::WorkspacePath;
use crate::model::pin::{Pin, TestFiles};
use crate::model::record::Record;
use crate::model::report::NewApproval;
use crate::store::MANIFEST;
use facts::{AllowedSigners, Facts};

/// A test that is exactly as it was approved, and is not retired.
pub struct Kept {
    pub head: Record,
    /// The bytes that were hashed, which are the ones that will run.
    pub test_files: TestFiles,
}

impl Kept {
    pub fn pin(&self) -> &Pin {
        self.head.pin()
    }
}

/// The approvals of one test that hold only because a reviewer can see them.
pub struct Unverified {
    /// The oldest comes first.
    pub approvals: Vec<Record>,
    /// The newest record that needs no review.
    pub since: Record,
}

/// The verdict on a `.keep/`.
#[derive(Default)]
pub struct Audit {
    /// The manifest as the tree has it.
    pub manifest: Manifest,
    /// The manifest as it ought to be: without altered records, and with the dropped ones.
    pub restored: Manifest,
    /// The newest valid records of each test. There is one, unless a merge brought two together.
    pub approved: BTreeMap<Id, Vec<Record>>,
    pub kept: BTreeMap<Id, Kept>,
    /// Those of `kept` that are in a file which does not parse. Only running them can give a verdict.
    pub unreadable: BTreeSet<Id>,
    /// The keys that may approve, if the project requires signatures.
    pub signers: Option<AllowedSigners>,
    /// The violations of the rules. If there are any, nothing may run.
    pub changes: Vec<PinChange>,
    pub notices: Vec<Notice>,
    pub unverified: BTreeMap<Id, Unverified>,
    /// The approvals that were made since the merge base with the trunk.
    pub approvals: Vec<NewApproval>,
}

pub fn judge(mut facts: Facts) -> Audit {
    let mut audit = Audit::default();
    required::restore(&facts, &mut audit);
    audit.changes.extend(validity::unapproved_signers(&facts));
    for (id, entry) in &audit.restored.tests {
        let status = validity::of_entry(&facts, id, entry);
        audit.changes.extend(status.change);
        audit.notices.extend(status.notices);
        audit.unverified.extend(status.unverified.map(|it| (id.clone(), it)));
        if let Some(head) = status.approved.last()
            && !head.is_retired()
            && facts.manifest.tests.contains_key(id)
        {
            let (test_files, changes) = files::compare(&mut facts.files, id, head.pin());
            audit.kept.insert(id.clone(), Kept { head: head.clone(), test_files });
            audit.changes.extend(changes);
        }
        audit.approved.insert(id.clone(), status.approved);
    }
    for id in audit.changes.iter().flat_map(|change| &change.id) {
        audit.kept.remove(id);
    }
    audit.changes.sort_by(|a, b| a.id.cmp(&b.id));
    for (id, record) in audit.restored.records() {
        if record.action().is_approval() && !facts.at_merge_base.contains(&record.hash) {
            audit.approvals.push(NewApproval { id: id.clone(), record: record.clone() });
        }
    }
    Audit { manifest: facts.manifest, signers: facts.signers.map(|lists| lists.trusted), ..audit }
}

impl Audit {
    /// Gives the names by which each of `ids` can be chosen.
    pub fn names<'a>(&'a self, ids: impl IntoIterator<Item = &'a Id>) -> Vec<TestNames<'a>> {
        let of = |id| {
            let pin = self.baseline(id).map(Record::pin);
            TestNames {
                id,
                placement: pin.map(|pin| &pin.placement),
                tests: pin.map_or(&[], |pin| &pin.tests),
            }
        };
        ids.into_iter().map(of).collect()
    }

    /// Returns the manifest with the entries of `ids` restored, and all others as the tree has them.
    pub fn repaired<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Manifest {
        let mut manifest = self.manifest.clone();
        for id in ids {
            match self.restored.tests.get(id) {
                Some(entry) => manifest.tests.insert(id.clone(), entry.clone()),
                None => manifest.tests.remove(id),
            };
        }
        manifest
    }

    /// Every id that has, or ought to have, an entry.
    pub fn ids(&self) -> BTreeSet<&Id> {
        self.manifest.tests.keys().chain(self.restored.tests.keys()).collect()
    }

    /// The records that a new one for `id` must follow.
    pub fn heads(&self, id: &Id) -> Vec<&Record> {
        self.restored.tests.get(id).map(ManifestEntry::heads).unwrap_or_default()
    }

    /// The last state of `id` that someone approved.
    pub fn baseline(&self, id: &Id) -> Option<&Record> {
        self.approved.get(id)?.last()
    }
}

fn change(id: Option<&Id>, path: &str, kind: ChangeKind, message: String) -> PinChange {
    PinChange {
        id: id.cloned(),
        path: WorkspacePath::new(path),
        kind,
        message,
        diff: None,
        cosmetic: false,
    }
}

fn notice(kind: NoticeKind, rule: &str, message: String) -> Notice {
    Notice { kind, rule: rule.into(), path: MANIFEST.into(), line: None, message }
}
