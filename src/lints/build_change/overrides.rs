//! Changes that put other code behind a dependency without editing its entry: patches, replaced sources
//! and edits to vendored files.

use std::collections::BTreeMap;

use super::settings::{SettingRule, WatchedSettings};
use super::sources::differs;
use super::{BuildChange, BuildComparison};
use crate::model::path::RepoPath;
use crate::project::cargo::dependency::overrides;
use crate::project::cargo::graph::BuildGraph;
use crate::project::cargo::manifest::package_key;
use crate::project::cargo::value::{canonical_text, entries, strings};

const PATCH: SettingRule =
    SettingRule::new("dependency-patched", "so a dependency comes from somewhere else");

/// The settings on one side that redirect dependencies, and the directories that they lead to.
#[derive(Default)]
struct Redirections {
    settings: WatchedSettings,
    /// The directories that hold one package in each subdirectory.
    vendor_dirs: Vec<RepoPath>,
    package_dirs: Vec<RepoPath>,
}

pub fn changes(sides: &BuildComparison) -> Vec<BuildChange> {
    let before = Redirections::read(sides, &sides.before);
    let after = Redirections::read(sides, &sides.after);
    let mut found = before.settings.changes_to(&after.settings);
    let mut edited: BTreeMap<RepoPath, Vec<&RepoPath>> = BTreeMap::new();
    for path in sides.changed {
        let is_code = !path.ends_with(".md") && !path.ends_with("-checksum.json");
        if is_code
            && before.package_dir(path).is_some()
            && let Some(dir) = after.package_dir(path)
        {
            edited.entry(dir).or_default().push(path);
        }
    }
    found.extend(edited.iter().filter_map(|(dir, paths)| edited_copy(sides, dir, paths)));
    found
}

impl Redirections {
    fn read(sides: &BuildComparison, graph: &BuildGraph) -> Self {
        let files = &graph.snapshot.files;
        let mut found = Self::default();
        for file in graph.cargo_files() {
            for entry in overrides(files, file) {
                found.package_dirs.extend(entry.source.dir().cloned());
                if !sides.is_unrelated(&entry.package) {
                    let revision = entry.revision.map_or(String::new(), |id| format!(" at {id}"));
                    let value = format!("{} from {}{revision}", entry.package, entry.source);
                    found.settings.set(PATCH, entry.key, value, &file.path);
                }
            }
        }
        for config in &graph.configs {
            for dir in strings(config.table.get("paths")) {
                let dir = files.resolve_relative(&config.base, dir);
                found.settings.set(PATCH, format!("paths[{dir}]"), "in use".into(), &config.path);
                found.package_dirs.push(dir);
            }
            for (source, table) in entries(config.table.get("source")) {
                for (key, value) in entries(Some(table)) {
                    let value = match (key.as_str(), value.as_str()) {
                        ("directory" | "local-registry", Some(dir)) => {
                            files.resolve_relative(&config.base, dir).into()
                        }
                        _ => canonical_text(value),
                    };
                    if key == "directory" {
                        found.vendor_dirs.push(RepoPath::new(&value));
                    }
                    let name = format!("source.{source}.{key}");
                    found.settings.set(PATCH, name, value, &config.path);
                }
            }
        }
        found
    }

    /// The directory of the vendored or overriding package that holds `file`.
    fn package_dir(&self, file: &RepoPath) -> Option<RepoPath> {
        let holds = |dir: &&RepoPath| file.is_within(dir);
        let mut vendor_dirs = self.vendor_dirs.iter().filter(holds);
        vendor_dirs
            .find_map(|dir| Some(dir.join(file.relative_to(dir).split_once('/')?.0)))
            .or_else(|| self.package_dirs.iter().find(holds).cloned())
    }
}

/// Reports an edit to the copy of a dependency. An update also changes its entry in the lock file.
fn edited_copy(
    sides: &BuildComparison,
    dir: &RepoPath,
    paths: &[&RepoPath],
) -> Option<BuildChange> {
    let manifest = sides.before.snapshot.files.toml(&dir.join("Cargo.toml"))?;
    let name = package_key(&manifest, "name")?.as_str()?;
    // Local packages that the tested ones use directly are judged by their role.
    if sides.after.role(name).is_some()
        || sides.is_unrelated(name)
        || sides.before.locked(name) != sides.after.locked(name)
    {
        return None;
    }
    Some(BuildChange {
        rule: "vendored-edited",
        path: paths.iter().copied().find(|path| differs(sides, path))?.clone(),
        message: format!(
            "the copy of the dependency `{name}` was edited, \
             while `Cargo.lock` says that it is the same"
        ),
    })
}
