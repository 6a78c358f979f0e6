//! The settings of the test profile that change what code does.

use std::collections::BTreeSet;

use toml::Value;

use super::tree::{Tree, entries, get, show};
use super::{BuildChange, Sides};

/// Each key with its default in the dev profile and in the release profile.
const KEYS: &[(&str, &str, &str)] = &[
    ("overflow-checks", "true", "false"),
    ("debug-assertions", "true", "false"),
    ("opt-level", "0", "3"),
    ("panic", "unwind", "unwind"),
];

pub fn changes(sides: &Sides) -> Vec<BuildChange> {
    let (before, after) = (Profile::read(&sides.before.tree), Profile::read(&sides.after.tree));
    let specs: BTreeSet<_> = before.overridden().chain(after.overridden()).collect();
    let specs = specs.into_iter().filter(|spec| {
        let name = spec.split(['@', ':']).next().unwrap_or(spec);
        let is_idle_member = sides.after.is_local(name) && sides.after.role(name).is_none();
        *spec == "*" || !(is_idle_member || sides.is_unrelated(name))
    });
    let mut found = Vec::new();
    for spec in [None].into_iter().chain(specs.map(Some)) {
        for &(key, dev, release) in KEYS {
            if spec.is_some() && before.lookup(spec, key).or(after.lookup(spec, key)).is_none() {
                continue;
            }
            let (old, old_path) = before.effective(spec, key, dev, release);
            let (now, path) = after.effective(spec, key, dev, release);
            if old == now {
                continue;
            }
            let scope = match spec {
                None => String::new(),
                Some("*") => " for dependencies".to_owned(),
                Some(spec) => format!(" for `{spec}`"),
            };
            let path = [path, old_path].into_iter().flatten().find(|path| sides.has_changed(path));
            found.push(BuildChange {
                rule: "profile-changed",
                path: path.unwrap_or(&sides.after.tree.root_manifest.path).to_owned(),
                message: format!(
                    "`{key}`{scope} changed from `{old}` to `{now}` in test builds, \
                     so the same code can behave differently"
                ),
            });
        }
    }
    found
}

/// The test profile and those that it inherits from.
struct Profile<'a> {
    /// Each table with its file, the one that wins first.
    tables: Vec<(&'a Value, &'a str)>,
    is_release: bool,
}

impl<'a> Profile<'a> {
    fn read(tree: &'a Tree) -> Profile<'a> {
        let mut tables = Vec::new();
        let mut seen = BTreeSet::new();
        let mut name = "test";
        while seen.insert(name) {
            let mut own: Vec<_> = tree
                .layers()
                .filter_map(|layer| {
                    Some((get(&layer.table, &["profile", name])?, layer.path.as_str()))
                })
                .collect();
            own.reverse();
            let inherits = own.iter().find_map(|(table, _)| table.get("inherits")?.as_str());
            name = inherits.unwrap_or(if matches!(name, "release" | "bench") {
                "release"
            } else {
                "dev"
            });
            tables.extend(own);
        }
        Profile { tables, is_release: seen.contains("release") }
    }

    fn overridden(&self) -> impl Iterator<Item = &'a str> {
        let packages = self.tables.iter().flat_map(|(table, _)| entries(table.get("package")));
        packages.map(|(spec, _)| spec.as_str())
    }

    fn lookup(&self, spec: Option<&str>, key: &str) -> Option<(&'a Value, &'a str)> {
        self.tables.iter().find_map(|&(table, path)| match spec {
            Some(spec) => Some((table.get("package")?.get(spec)?.get(key)?, path)),
            None => Some((table.get(key)?, path)),
        })
    }

    /// The value in force, and the file that sets it.
    fn effective(
        &self,
        spec: Option<&str>,
        key: &str,
        dev: &str,
        release: &str,
    ) -> (String, Option<&'a str>) {
        match self.lookup(spec, key).or_else(|| self.lookup(None, key)) {
            Some((value, path)) => (show(value), Some(path)),
            None => (if self.is_release { release } else { dev }.to_owned(), None),
        }
    }
}
