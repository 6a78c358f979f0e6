//! Finds changes to how the project is built that alter what a kept test means.
//!
//! The two sides are compared as `project::cargo` models them, so another spelling of the same thing is
//! no change.

mod config;
mod features;
mod overrides;
mod packages;
mod profile;
mod rustflags;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};

use crate::model::path::RepoPath;
use crate::project::cargo::graph::{BuildGraph, PackageRole, TestedPackage};
use crate::project::cargo::layout::Package;
use crate::project::tree::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BuildChange {
    pub rule: &'static str,
    pub path: RepoPath,
    pub message: String,
}

/// The build of the tested packages before and after a change.
pub struct BuildComparison<'a> {
    before: BuildGraph<'a>,
    after: BuildGraph<'a>,
    /// The paths that were added, removed or altered.
    changed: &'a [RepoPath],
}

impl<'a> BuildComparison<'a> {
    pub fn new(
        snapshots: [&'a Snapshot; 2],
        changed: &'a [RepoPath],
        tested: &'a [TestedPackage],
    ) -> Self {
        let [before, after] = snapshots.map(|snapshot| BuildGraph::new(snapshot, tested));
        Self { before, after, changed }
    }

    /// The changes to the build. `keep_configs` is the text of `.keep/config.toml` on each side, which a
    /// snapshot leaves out.
    pub fn changes(&self, keep_configs: &[Option<String>; 2]) -> Vec<BuildChange> {
        if self.changed.is_empty() || self.after.tested.is_empty() {
            return Vec::new();
        }
        let mut found = packages::changes(self);
        found.extend(features::changes(self));
        found.extend(profile::changes(self));
        found.extend(config::changes(self, keep_configs));
        found.extend(overrides::changes(self));
        found.extend(sources::changes(self));
        let mut seen = HashSet::new();
        found.retain(|change| seen.insert(change.clone()));
        found
    }

    /// The directories, after the change, of the tested packages and of the local packages that they are
    /// built from. Test-only and build-time dependencies are not among them.
    pub fn product_dirs(&self) -> BTreeSet<RepoPath> {
        let is_product =
            |package: &&Package| self.after.role(&package.name) == Some(PackageRole::Product);
        self.after.used().filter(is_product).map(|package| package.dir.clone()).collect()
    }

    fn has_changed(&self, path: &RepoPath) -> bool {
        self.changed.contains(path)
    }

    /// The first of `paths` that changed, or else the root manifest.
    fn changed_file(&self, mut paths: impl Iterator<Item = RepoPath>) -> RepoPath {
        let root = &self.after.snapshot.layout.root_manifest.path;
        paths.find(|path| self.has_changed(path)).unwrap_or_else(|| root.clone())
    }

    /// The local packages that are built on both sides, each as it was and as it is.
    fn common_packages(&self) -> impl Iterator<Item = (&Package, &Package)> {
        self.after.used().filter_map(|now| Some((self.before.used_package(&now.name)?, now)))
    }

    /// Whether the tested packages are known not to depend on a package, on either side.
    fn is_unrelated(&self, name: &str) -> bool {
        self.before.is_unrelated(name) && self.after.is_unrelated(name)
    }
}
