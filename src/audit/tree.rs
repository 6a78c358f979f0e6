//! Reads the checked tree while the pins are being judged.

use std::collections::BTreeSet;

use anyhow::Result;

use super::AuditScope;
use crate::in_place::TestIndex;
use crate::model::manifest::Manifest;
use crate::project::tree::{Snapshot, Tree};
use crate::store::config::Config;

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
