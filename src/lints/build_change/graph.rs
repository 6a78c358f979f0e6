//! Which packages the subjects are built from, on one side of a change.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

use super::Subject;
use super::manifest::{Dependency, Kind, Package, Source};
use super::tree::{Tree, entries, join, list, read_toml, strings, within};

/// Why a package is built. One with several roles has the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Product,
    BuildTime,
    TestOnly,
}

pub struct Graph<'a> {
    pub tree: Tree<'a>,
    local: &'a [(String, String)],
    subjects: &'a [Subject],
    used: BTreeMap<String, (Package, Role)>,
    lock: OnceCell<Vec<Value>>,
}

impl<'a> Graph<'a> {
    pub fn read(
        tree: Tree<'a>,
        local: &'a [(String, String)],
        subjects: &'a [Subject],
    ) -> Graph<'a> {
        let mut graph =
            Graph { tree, local, subjects, used: BTreeMap::new(), lock: OnceCell::new() };
        let mut pending: BTreeSet<_> =
            subjects.iter().map(|it| (Role::Product, it.package.clone())).collect();
        while let Some((role, name)) = pending.pop_first() {
            let dir =
                local.iter().find(|(known, _)| *known == name && !graph.used.contains_key(known));
            let Some(package) = dir.and_then(|(_, it)| Package::read(&graph.tree, &name, it))
            else {
                continue;
            };
            for dependency in graph.built_dependencies(&package) {
                let role = role.max(match dependency.kind {
                    Kind::Normal => Role::Product,
                    Kind::Build => Role::BuildTime,
                    Kind::Dev => Role::TestOnly,
                });
                pending.extend(graph.local_name(dependency).map(|name| (role, name.to_owned())));
            }
            graph.used.insert(name, (package, role));
        }
        graph
    }

    /// Dev-dependencies are built only for the packages whose tests run.
    pub fn built_dependencies<'p>(
        &self,
        package: &'p Package,
    ) -> impl Iterator<Item = &'p Dependency> + use<'p> {
        let is_subject = self.subjects.iter().any(|subject| subject.package == package.name);
        package.dependencies.iter().filter(move |it| is_subject || it.kind != Kind::Dev)
    }

    /// The local package that a dependency leads to, directly or through a patch.
    pub fn local_name(&self, dependency: &Dependency) -> Option<&'a str> {
        let is_in = |source: &Source, dir: &str| matches!(source, Source::Path(it) if it == dir);
        let is_patched_to = |dir: &str| {
            self.tree.layers().any(|layer| {
                entries(layer.table.get("patch"))
                    .flat_map(|(_, patches)| entries(Some(patches)))
                    .any(|(_, patch)| is_in(&Source::of(patch, &layer.base), dir))
            })
        };
        let found = self.local.iter().find(|(name, dir)| {
            *name == dependency.package && (is_in(&dependency.source, dir) || is_patched_to(dir))
        });
        found.map(|(name, _)| name.as_str())
    }

    pub fn used(&self) -> impl Iterator<Item = (&Package, Role)> {
        self.used.values().map(|(package, role)| (package, *role))
    }

    pub fn package(&self, name: &str) -> Option<&Package> {
        self.used.get(name).map(|(package, _)| package)
    }

    pub fn role(&self, name: &str) -> Option<Role> {
        self.used.get(name).map(|(_, role)| *role)
    }

    /// The name of the innermost local package that holds `path`.
    pub fn owner(&self, path: &str) -> Option<&str> {
        let holders = self.local.iter().filter(|(_, dir)| within(dir, path).is_some());
        holders.max_by_key(|(_, dir)| dir.len()).map(|(name, _)| name.as_str())
    }

    /// The entries of `Cargo.lock` for a package.
    pub fn locked(&self, name: &str) -> Vec<&Value> {
        let lock = self.lock.get_or_init(|| {
            let table = read_toml(self.tree.files, &join(self.tree.workspace, "Cargo.lock"));
            list(table.unwrap_or_default().get("package")).to_vec()
        });
        lock.iter().filter(|it| it.get("name").and_then(Value::as_str) == Some(name)).collect()
    }

    /// Whether the subjects are known not to depend on a package. Without a lock file to follow,
    /// any package from a registry may be behind another one.
    pub fn is_unrelated(&self, name: &str) -> bool {
        let direct = self.used().flat_map(|(package, _)| self.built_dependencies(package));
        let mut pending: Vec<&str> = direct.map(|it| it.package.as_str()).collect();
        let mut reached: BTreeSet<&str> = self.used.keys().map(String::as_str).collect();
        let mut is_complete = true;
        while let Some(next) = pending.pop() {
            if reached.insert(next) {
                let entries = self.locked(next);
                is_complete &= !entries.is_empty();
                let needs = entries.into_iter().flat_map(|it| strings(it.get("dependencies")));
                pending.extend(needs.filter_map(|need| need.split(' ').next()));
            }
        }
        !reached.contains(name) && is_complete
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.local.iter().any(|(known, _)| known == name)
    }
}
