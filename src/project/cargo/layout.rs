//! The local packages of a tree and where their sources are.

use std::collections::{BTreeMap, BTreeSet};

use super::config::CargoFile;
use super::dependency::Dependency;
use crate::model::path::{self, RepoPath};
use crate::model::test::TargetKind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub name: String,
    /// The root source file.
    pub path: RepoPath,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub dir: RepoPath,
    pub edition: String,
    pub is_member: bool,
    pub lib: Option<Target>,
    pub is_proc_macro: bool,
    /// Whether the library is also built for other languages to load or link.
    pub has_foreign_lib: bool,
    pub bins: Vec<Target>,
    pub examples: Vec<Target>,
    pub build_script: Option<RepoPath>,
    pub features: BTreeMap<String, Vec<String>>,
    /// The dependencies of every kind and for every platform.
    pub all_dependencies: Vec<Dependency>,
    /// The names by which source code refers to the normal dependencies.
    pub dependencies: BTreeSet<String>,
    pub dev_dependencies: BTreeSet<String>,
    /// The manifest's `[[test]]` tables, with the features that each requires.
    pub tests: Vec<(Target, Vec<String>)>,
    /// Whether cargo builds the files in `tests/` that have no `[[test]]` table.
    pub discovers_tests: bool,
    pub has_doctests: bool,
    /// The kind and name of each target with `harness = false`.
    pub custom_harnesses: Vec<(TargetKind, String)>,
}

impl Package {
    pub fn manifest(&self) -> RepoPath {
        self.dir.join("Cargo.toml")
    }

    /// The library, then the binaries.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.lib.iter().chain(&self.bins)
    }

    /// Whether it has a feature. An optional dependency is one too, unless `dep:` names it somewhere.
    pub fn has_feature(&self, name: &str) -> bool {
        let is_optional =
            |dependency: &Dependency| dependency.is_optional && dependency.key == name;
        let mut entries = self.features.values().flatten();
        self.features.contains_key(name)
            || self.all_dependencies.iter().any(is_optional)
                && !entries.any(|entry| entry.strip_prefix("dep:") == Some(name))
    }

    /// The paths of the built binaries and examples, from a profile's output directory.
    pub fn program_files(&self) -> impl Iterator<Item = String> {
        let bins = self.bins.iter().map(|bin| bin.name.clone());
        let examples = self.examples.iter().map(|example| format!("examples/{}", example.name));
        // A manifest is free to give a name that would lead somewhere else.
        bins.chain(examples).filter(|file| {
            !file.is_empty() && path::join("", file) == *file && !path::is_outside(file)
        })
    }
}

#[derive(Debug, Default)]
pub struct Layout {
    /// The directory of the root manifest.
    pub workspace: RepoPath,
    pub root_manifest: CargoFile,
    pub packages: Vec<Package>,
    /// Every manifest that was reached, virtual ones included.
    pub manifests: BTreeSet<RepoPath>,
    /// A manifest that cannot be read, with the reason.
    pub broken: Option<(RepoPath, String)>,
    pub has_default_members: bool,
    /// The settings in each manifest that decide which tests are built.
    pub(super) test_selection: BTreeMap<RepoPath, Vec<Option<toml::Value>>>,
}

impl Layout {
    pub fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.is_member)
    }

    pub fn member(&self, name: &str) -> Option<&Package> {
        self.members().find(|package| package.name == name)
    }

    /// The directory of the member `name`, or the root if there is no such member.
    pub fn dir_of(&self, name: &str) -> RepoPath {
        self.member(name).map(|package| package.dir.clone()).unwrap_or_default()
    }

    /// Whether `manifest` selects other tests for `cargo test` here than it does in `other`.
    pub fn selects_other_tests(&self, other: &Layout, manifest: &RepoPath) -> bool {
        self.test_selection.get(manifest) != other.test_selection.get(manifest)
    }

    /// The package with the deepest directory that holds `file`.
    pub fn owner(&self, file: &RepoPath) -> Option<&Package> {
        let holding = self.packages.iter().filter(|package| file.is_within(&package.dir));
        holding.max_by_key(|package| package.dir.len())
    }
}
