//! Gathers the facts that `trust` judges, from `.keep/`, git, the ledger and `ssh-keygen`.
//!
//! Other commits are read, and signatures are verified, only where the verdict can depend on them.

mod approvals;
pub mod author;
mod committed;
mod history;
mod in_place;
mod local;
mod pins;
pub mod signature;
pub mod signers;
pub mod trunk;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::manifest::Manifest;
use crate::os::home::CheckoutDirs;
use crate::os::joined;
use crate::project::Project;
use crate::store::KeepFiles;
use crate::store::ledger::Ledger;
use crate::trust::facts::Facts;
use crate::trust::{self, Audit};
pub use committed::Committed;
pub use local::branch_of;
pub use pins::accepted_test_files;
use trunk::Trunk;

/// A `.keep/` and the sources of the facts about it.
pub struct AuditScope<'a> {
    pub project: &'a Project,
    pub checkout: &'a CheckoutDirs,
    pub ledger: &'a Ledger,
    pub files: &'a dyn KeepFiles,
    pub trunk: &'a Trunk,
    /// Whether the files are the working tree's, not a commit's.
    pub is_working_tree: bool,
}

pub fn audit(scope: &AuditScope<'_>) -> Result<Audit> {
    let manifest = scope.files.manifest()?;
    let has_tests_in_place =
        manifest.records().any(|(_, record)| record.pin().placement.in_place.is_some());
    let (audit, tree) = std::thread::scope(|threads| {
        // Reading the project's files takes as long as judging the pins.
        let tree = has_tests_in_place.then(|| threads.spawn(in_place::reader(scope, &manifest)));
        (gather(scope, manifest).map(trust::judge), tree.map(joined))
    });
    let mut audit = audit?;
    pins::add_diffs(scope, &mut audit)?;
    if let Some(tree) = tree {
        in_place::compare(&tree?, &mut audit);
    }
    Ok(audit)
}

fn gather(scope: &AuditScope<'_>, manifest: Manifest) -> Result<Facts> {
    let mut files = BTreeMap::new();
    let mut intact = std::thread::scope(|threads| {
        let hashes = threads.spawn(|| manifest.hashes());
        pins::read_files(scope, &manifest, &mut files).map(|()| joined(hashes))
    })?;
    let mut facts = Facts { manifest, files, ..Facts::default() };
    for (id, record) in facts.manifest.records() {
        if !intact.contains(&record.hash)
            && let Some(original) = scope.ledger.record(&record.hash)?
        {
            facts.ledger_copies.insert(id, original);
        }
    }
    facts.committed = history::missing_records(scope, &facts.manifest, &intact)?;
    if scope.is_working_tree {
        intact.extend(facts.committed.hashes());
        local::gather(scope, &intact, &mut facts)?;
    }
    approvals::gather(scope, &mut facts)?;
    if facts.records().any(|(_, record)| record.action().is_approval()) {
        facts.at_merge_base = committed::hashes_at(scope.project, &scope.trunk.merge_base)?;
    }
    pins::read_files(scope, &facts.committed, &mut facts.files)?;
    pins::read_files(scope, &facts.ledger_copies, &mut facts.files)?;
    Ok(facts)
}
