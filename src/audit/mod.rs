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
mod tree;
pub mod trunk;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::model::manifest::Manifest;
use crate::model::notice::PinChange;
use crate::model::problem::problem;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::os::{joined, text};
use crate::project::Project;
use crate::project::tree::Snapshot;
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
    pub home: &'a UserDirs,
    pub checkout: &'a CheckoutDirs,
    pub ledger: &'a Ledger,
    pub files: &'a dyn KeepFiles,
    pub trunk: &'a Trunk,
    /// Whether the files are the working tree's, not a commit's.
    pub is_working_tree: bool,
}

pub fn audit(scope: &AuditScope<'_>) -> Result<Audit> {
    Ok(audit_with_tree(scope, false)?.0)
}

/// Also gives the checked tree if that was read: for tests in place, or because the caller `will_run` tests on it.
pub fn audit_with_tree(
    scope: &AuditScope<'_>,
    will_run: bool,
) -> Result<(Audit, Option<Snapshot>)> {
    let manifest = scope.files.manifest()?;
    let has_tests_in_place =
        manifest.records().any(|(_, record)| record.pin().placement.in_place.is_some());
    let reads_tree = has_tests_in_place || will_run && !manifest.tests.is_empty();
    let (audit, tree) = std::thread::scope(|threads| {
        // Reading the project's files takes as long as judging the pins.
        let tree = reads_tree.then(|| threads.spawn(tree::reader(scope, &manifest)));
        (gather(scope, manifest).map(trust::judge), tree.map(joined))
    });
    let mut audit = audit?;
    pins::add_diffs(scope, &mut audit)?;
    // Copied files are judged without the tree, and a tree that cannot be read must not hide an edit to one.
    let tree = if has_tests_in_place { tree.transpose()? } else { tree.and_then(Result::ok) };
    if let Some(tree) = tree.as_ref().filter(|_| has_tests_in_place) {
        in_place::compare(tree, &mut audit);
    }
    if scope.is_working_tree && !audit.changes.is_empty() {
        require_checked_out(scope.project, &audit.changes)?;
    }
    Ok((audit, tree))
}

/// Fails if `changes` are only files that a sparse checkout leaves out. Nobody has removed those.
fn require_checked_out(project: &Project, changes: &[PinChange]) -> Result<()> {
    let Some(git) = &project.git else { return Ok(()) };
    let left_out = BTreeSet::from_iter(git.list_sparse()?);
    let paths =
        BTreeSet::from_iter(changes.iter().map(|change| project.workspace.join(&change.path)));
    if !paths.iter().all(|path| left_out.contains(path) && !git.root().join(path).exists()) {
        return Ok(());
    }
    let dirs = Vec::from_iter(BTreeSet::from_iter(
        paths.iter().map(|path| text::shell_word(&path.parent())),
    ));
    let help = format!(
        "run `git sparse-checkout add {}` at the top of the repository, or `cargo keep check --rev HEAD`",
        dirs.join(" ")
    );
    Err(problem("this sparse checkout leaves out kept tests", help))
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
