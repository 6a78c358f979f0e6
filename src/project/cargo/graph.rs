//! The packages that are built for the tests of some members.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::config::CargoFile;
use super::dependency::{Dependency, DependencyKind, overrides};
use super::layout::Package;
use super::value::{items, strings};
use crate::model::path::RepoPath;
use crate::project::tree::Snapshot;

/// A package whose tests run, with the features that they are built with.
#[derive(Clone, Debug)]
pub struct TestedPackage {
    pub package: String,
    pub features: Vec<String>,
}

/// The reason why a package is built. A package with several has the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PackageRole {
    Product,
    BuildTime,
    TestOnly,
}

pub struct BuildGraph<'a> {
    pub snapshot: &'a Snapshot,
    pub tested: &'a [TestedPackage],
    /// The tree's config files. Later ones override earlier ones.
    pub configs: Vec<CargoFile>,
    patched_dirs: Vec<RepoPath>,
    used: BTreeMap<&'a str, (&'a Package, PackageRole)>,
    lock: OnceCell<Table>,
}

impl<'a> BuildGraph<'a> {
    pub fn new(snapshot: &'a Snapshot, tested: &'a [TestedPackage]) -> Self {
        let mut graph = Self {
            snapshot,
            tested,
            configs: CargoFile::configs_in_tree(&snapshot.files, &snapshot.layout.workspace),
            patched_dirs: Vec::new(),
            used: BTreeMap::new(),
            lock: OnceCell::new(),
        };
        let overrides = graph.cargo_files().flat_map(|file| overrides(&snapshot.files, file));
        let patches = overrides.filter(|entry| entry.is_patch);
        graph.patched_dirs = patches.filter_map(|patch| patch.source.dir().cloned()).collect();
        let mut pending: BTreeSet<_> =
            tested.iter().map(|tested| (PackageRole::Product, tested.package.as_str())).collect();
        while let Some((role, name)) = pending.pop_first() {
            let is_new = !graph.used.contains_key(name);
            let Some(package) = graph.local(name).filter(|_| is_new) else { continue };
            for dependency in graph.built_dependencies(package) {
                let role = role.max(match dependency.kind {
                    DependencyKind::Normal => PackageRole::Product,
                    DependencyKind::Build => PackageRole::BuildTime,
                    DependencyKind::Dev => PackageRole::TestOnly,
                });
                pending.extend(graph.local_name(dependency).map(|name| (role, name)));
            }
            graph.used.insert(name, (package, role));
        }
        graph
    }

    /// The root manifest, then the config files that override it.
    pub fn cargo_files(&self) -> impl DoubleEndedIterator<Item = &CargoFile> {
        [&self.snapshot.layout.root_manifest].into_iter().chain(&self.configs)
    }

    /// The dependencies of a package, with dev-dependencies only if its tests run.
    pub fn built_dependencies<'p>(
        &self,
        package: &'p Package,
    ) -> impl Iterator<Item = &'p Dependency> + use<'p> {
        let is_tested = self.tested.iter().any(|tested| tested.package == package.name);
        let all = package.all_dependencies.iter();
        all.filter(move |dependency| is_tested || dependency.kind != DependencyKind::Dev)
    }

    /// The local package of this name, whether or not it is built.
    pub fn local(&self, name: &str) -> Option<&'a Package> {
        self.snapshot.layout.packages.iter().find(|package| package.name == name)
    }

    /// The name of the local package that a dependency leads to, directly or through a patch.
    pub fn local_name(&self, dependency: &Dependency) -> Option<&'a str> {
        let found = self.snapshot.layout.packages.iter().find(|Package { name, dir, .. }| {
            *name == dependency.package
                && (dependency.source.dir() == Some(dir) || self.patched_dirs.contains(dir))
        });
        found.map(|package| package.name.as_str())
    }

    /// The local packages that are built.
    pub fn used(&self) -> impl Iterator<Item = &'a Package> {
        self.used.values().map(|(package, _)| *package)
    }

    pub fn used_package(&self, name: &str) -> Option<&'a Package> {
        self.used.get(name).map(|(package, _)| *package)
    }

    pub fn role(&self, name: &str) -> Option<PackageRole> {
        self.used.get(name).map(|(_, role)| *role)
    }

    /// The entries of `Cargo.lock` for a package.
    pub fn locked(&self, name: &str) -> Vec<&Value> {
        let lock = self.lock.get_or_init(|| {
            let path = self.snapshot.layout.workspace.join("Cargo.lock");
            self.snapshot.files.toml(&path).unwrap_or_default()
        });
        let entries = items(lock.get("package")).iter();
        entries.filter(|entry| entry.get("name").and_then(Value::as_str) == Some(name)).collect()
    }

    /// Whether the tested packages are known not to depend on a package. Without a lock file to follow,
    /// any package from a registry may depend on it.
    pub fn is_unrelated(&self, name: &str) -> bool {
        let direct = self.used().flat_map(|package| self.built_dependencies(package));
        let mut pending: Vec<&str> = direct.map(|dependency| dependency.package.as_str()).collect();
        let mut reached: BTreeSet<&str> = self.used.keys().copied().collect();
        let mut is_complete = true;
        while let Some(next) = pending.pop() {
            if reached.insert(next) {
                let entries = self.locked(next);
                is_complete &= !entries.is_empty();
                let ids = entries.into_iter().flat_map(|entry| strings(entry.get("dependencies")));
                pending.extend(ids.filter_map(|id| id.split(' ').next()));
            }
        }
        !reached.contains(name) && is_complete
    }
}
