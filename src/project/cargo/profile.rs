//! The profile that tests are built with.

use std::collections::BTreeSet;

use toml::Value;

use super::graph::BuildGraph;
use super::value::{entries, lookup};

/// The `test` profile and the profiles that it inherits from.
pub struct TestProfile<'a> {
    /// Each table with its file. Earlier ones override later ones.
    tables: Vec<(&'a Value, &'a str)>,
    /// Whether the defaults are those of `release`, and not those of `dev`.
    pub is_release: bool,
}

impl<'a> TestProfile<'a> {
    pub fn read(graph: &'a BuildGraph) -> Self {
        let mut tables = Vec::new();
        let mut seen = BTreeSet::new();
        let mut name = "test";
        while seen.insert(name) {
            let files = graph.cargo_files().rev();
            let own: Vec<_> = files
                .filter_map(|file| Some((lookup(&file.table, &["profile", name])?, &*file.path)))
                .collect();
            let default = if matches!(name, "release" | "bench") { "release" } else { "dev" };
            name = own
                .iter()
                .find_map(|(table, _)| table.get("inherits")?.as_str())
                .unwrap_or(default);
            tables.extend(own);
        }
        Self { tables, is_release: seen.contains("release") }
    }

    /// The package specs that have settings of their own.
    pub fn package_specs(&self) -> impl Iterator<Item = &'a str> {
        let packages = self.tables.iter().flat_map(|(table, _)| entries(table.get("package")));
        packages.map(|(spec, _)| spec.as_str())
    }

    /// The value of a setting, for one package spec or for the profile itself, and the file that sets it.
    pub fn get(&self, spec: Option<&str>, key: &str) -> Option<(&'a Value, &'a str)> {
        self.tables.iter().find_map(|&(table, path)| match spec {
            Some(spec) => Some((table.get("package")?.get(spec)?.get(key)?, path)),
            None => Some((table.get(key)?, path)),
        })
    }
}
