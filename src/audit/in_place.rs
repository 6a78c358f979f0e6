//! Compares the tests that are kept in place with the project's own files.

use std::collections::BTreeSet;

use anyhow::Result;

use super::AuditScope;
use crate::in_place::TestIndex;
use crate::in_place::verify::{Verified, verify};
use crate::model::manifest::Manifest;
use crate::os::map_in_halves;
use crate::project::tree::{Snapshot, Tree};
use crate::store::config::Config;
use crate::trust::Audit;

/// Makes the work of reading the checked tree, and in it the crates that `manifest` has tests in.
pub fn reader<'a>(
    scope: &AuditScope<'a>,
    manifest: &Manifest,
) -> impl FnOnce() -> Result<Snapshot> + use<'a> {
    let AuditScope { project, checkout, .. } = *scope;
    let commit = scope.trunk.tip.clone().filter(|_| !scope.is_working_tree);
    // A config that is wrong is reported where it is needed, and must not hide an edit.
    let config = Config::load(scope.files).unwrap_or_default();
    let placements = manifest.records().map(|(_, record)| &record.pin().placement);
    let targets = BTreeSet::from_iter(
        placements.filter(|it| it.in_place.is_some()).map(|it| it.target.clone()),
    );
    move || {
        let tree = commit.map_or(Tree::Working, Tree::Commit);
        let snapshot = Snapshot::take(project, checkout, &tree, &config.include_patterns())?;
        // Their outlines stay in memory for the next index.
        for krate in
            TestIndex::new(&snapshot).crates.iter().filter(|it| targets.contains(&it.target.name))
        {
            krate.modules();
        }
        Ok(snapshot)
    }
}

/// Adds a change for each kept test that `snapshot` no longer has as it was accepted.
pub fn compare(snapshot: &Snapshot, audit: &mut Audit) {
    let index = TestIndex::new(snapshot);
    let verified = map_in_halves(&Vec::from_iter(&audit.kept), |(id, kept)| {
        ((*id).clone(), verify(&index, id, &kept.pin().placement, &kept.test_files))
    });
    for (id, verified) in verified {
        match verified {
            Verified::Unreadable => drop(audit.unreadable.insert(id)),
            Verified::Changes(changes) if changes.is_empty() => {}
            Verified::Changes(changes) => {
                audit.kept.remove(&id);
                audit.changes.extend(changes);
            }
        }
    }
    audit.changes.sort_by(|a, b| a.id.cmp(&b.id));
}
