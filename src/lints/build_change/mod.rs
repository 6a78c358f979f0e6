//! Changes to how the project is built that alter what a kept test means.
//!
//! Each side is reduced to what cargo would make of it, and the results are compared, so another
//! spelling of the same thing is no change.

mod config;
mod features;
mod graph;
mod manifest;
mod overrides;
mod packages;
mod profile;
mod rustflags;
mod settings;
mod sources;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashSet;

use graph::Graph;
use tree::Tree;

/// One tree. Paths are separated by `/` and relative to the root of the repository.
pub trait Files {
    fn read(&self, path: &str) -> Option<String>;
    /// May be long, so it is asked for only when a manifest changed.
    fn paths(&self) -> Vec<&str>;
}

/// A package that owns kept tests, with the features that they pin.
#[derive(Clone, Debug)]
pub struct Subject {
    pub package: String,
    pub features: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BuildChange {
    pub rule: &'static str,
    pub path: String,
    pub message: String,
}

pub struct Comparison<'a> {
    pub before: &'a dyn Files,
    pub after: &'a dyn Files,
    /// Paths that were added, removed or altered.
    pub changed: &'a [String],
    /// The directory of the root `Cargo.toml`, empty at the root of the repository.
    pub workspace: &'a str,
    /// The name and directory of every local package. One outside the repository starts with `../`.
    pub packages_before: &'a [(String, String)],
    pub packages_after: &'a [(String, String)],
    pub subjects: &'a [Subject],
}

/// What the change does to the build of the subjects.
pub fn build_changes(c: &Comparison) -> Vec<BuildChange> {
    if c.changed.is_empty() || c.subjects.is_empty() {
        return Vec::new();
    }
    let before = Graph::read(Tree::new(c.before, c.workspace), c.packages_before, c.subjects);
    let after = Graph::read(Tree::new(c.after, c.workspace), c.packages_after, c.subjects);
    let sides = Sides { before: &before, after: &after, changed: c.changed };
    let mut found = packages::changes(&sides);
    found.extend(features::changes(&sides, c.subjects));
    found.extend(profile::changes(&sides));
    found.extend(config::changes(&sides));
    found.extend(overrides::changes(&sides));
    found.extend(sources::changes(&sides));
    let mut seen = HashSet::new();
    found.retain(|change| seen.insert(change.clone()));
    found
}

/// The directories, after the change, of the subjects and of the local packages that they are built
/// from. Test-only and build-time dependencies are not among them.
pub fn product_dirs(c: &Comparison) -> Vec<String> {
    let graph = Graph::read(Tree::new(c.after, c.workspace), c.packages_after, c.subjects);
    let used = graph.used().filter(|(_, role)| *role == graph::Role::Product);
    let mut dirs: Vec<_> = used.map(|(package, _)| package.dir.clone()).collect();
    dirs.sort();
    dirs
}

struct Sides<'a> {
    before: &'a Graph<'a>,
    after: &'a Graph<'a>,
    changed: &'a [String],
}

impl Sides<'_> {
    fn has_changed(&self, path: &str) -> bool {
        self.changed.iter().any(|changed| changed == path)
    }

    /// The local packages that the subjects use on both sides: before, then after.
    fn kept_packages(&self) -> impl Iterator<Item = (&manifest::Package, &manifest::Package)> {
        self.after.used().filter_map(|(now, _)| {
            self.before.role(&now.name)?;
            Some((self.before.package(&now.name)?, now))
        })
    }

    /// Whether the subjects are known not to depend on a package, on either side.
    fn is_unrelated(&self, name: &str) -> bool {
        self.before.is_unrelated(name) && self.after.is_unrelated(name)
    }
}
