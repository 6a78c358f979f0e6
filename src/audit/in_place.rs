//! Compares the tests that are kept in place with the project's own files.

use anyhow::Result;

use super::AuditScope;
use crate::in_place::TestIndex;
use crate::in_place::verify::{Verified, verify};
use crate::project::tree::{Snapshot, Tree};
use crate::store::config::Config;
use crate::trust::Audit;

/// Adds a change for each kept test that the checked tree no longer has as it was accepted.
pub fn compare(scope: &AuditScope<'_>, audit: &mut Audit) -> Result<()> {
    if audit.kept.values().all(|kept| kept.pin().placement.in_place.is_none()) {
        return Ok(());
    }
    let commit = scope.trunk.tip.clone().filter(|_| !scope.is_working_tree);
    // A config that is wrong is reported where it is needed, and must not hide an edit.
    let config = Config::load(scope.files).unwrap_or_default();
    let tree = commit.map_or(Tree::Working, Tree::Commit);
    let snapshot =
        Snapshot::take(scope.project, scope.checkout, &tree, &config.include_patterns())?;
    let index = TestIndex::new(&snapshot);
    audit.kept.retain(|id, kept| {
        match verify(&index, id, &kept.pin().placement, &kept.test_files) {
            Verified::Unreadable => {
                audit.unreadable.insert(id.clone());
                true
            }
            Verified::Changes(changes) => {
                let holds = changes.is_empty();
                audit.changes.extend(changes);
                holds
            }
        }
    });
    audit.changes.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(())
}
