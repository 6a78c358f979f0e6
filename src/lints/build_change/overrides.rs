//! Ways to put other code behind a dependency without touching its entry.

use std::collections::BTreeMap;

use toml::Value;

use super::manifest::Source;
use super::settings::{Rule, Settings};
use super::sources::differs;
use super::tree::{Tree, entries, get, join, read_toml, show, strings, within};
use super::{BuildChange, Sides};

const PATCH: Rule = Rule {
    id: "dependency-patched",
    effect: "so a dependency comes from somewhere else",
    reports_removal: true,
};

pub fn changes(sides: &Sides) -> Vec<BuildChange> {
    let mut found =
        settings(sides, &sides.before.tree).changes_to(&settings(sides, &sides.after.tree));
    found.extend(edited_copies(sides));
    found
}

fn settings(sides: &Sides, tree: &Tree) -> Settings {
    let mut settings = Settings::default();
    for layer in tree.layers() {
        let patches = entries(layer.table.get("patch")).flat_map(|(registry, patches)| {
            entries(Some(patches))
                .map(move |(key, entry)| (format!("patch.{registry}.{key}"), key, entry))
        });
        let replacements = entries(layer.table.get("replace"))
            .map(|(key, entry)| (format!("replace.{key}"), key, entry));
        for (name, key, entry) in patches.chain(replacements) {
            let spec = key.rsplit('#').next().and_then(|spec| spec.split([':', '@']).next());
            let package = entry.get("package").and_then(Value::as_str).or(spec).unwrap_or(key);
            if !sides.is_unrelated(package) {
                let revision = ["rev", "tag", "branch"].into_iter().find_map(|key| entry.get(key));
                let revision = revision.map(|it| format!(" at {}", show(it))).unwrap_or_default();
                let value = format!("{package} from {}{revision}", Source::of(entry, &layer.base));
                settings.set(PATCH, name, value, &layer.path);
            }
        }
    }
    for config in &tree.configs {
        for dir in strings(config.table.get("paths")) {
            let dir = join(&config.base, dir);
            settings.set(PATCH, format!("paths[{dir}]"), "in use".into(), &config.path);
        }
        for (source, table) in entries(config.table.get("source")) {
            for (key, value) in entries(Some(table)) {
                let value = match (key.as_str(), value.as_str()) {
                    ("directory" | "local-registry", Some(dir)) => join(&config.base, dir),
                    _ => show(value),
                };
                settings.set(PATCH, format!("source.{source}.{key}"), value, &config.path);
            }
        }
    }
    settings
}

/// The directory of the vendored or overriding package that holds `path`.
fn copy_holding(tree: &Tree, path: &str) -> Option<String> {
    tree.layers().find_map(|layer| {
        let vendored = entries(layer.table.get("source")).find_map(|(_, source)| {
            let dir = join(&layer.base, source.get("directory")?.as_str()?);
            Some(join(&dir, within(&dir, path)?.split_once('/')?.0))
        });
        let patches = entries(layer.table.get("patch")).flat_map(|(_, it)| entries(Some(it)));
        let patched = patches
            .chain(entries(layer.table.get("replace")))
            .filter_map(|(_, it)| it.get("path")?.as_str());
        let mut dirs =
            patched.chain(strings(layer.table.get("paths"))).map(|it| join(&layer.base, it));
        vendored.or_else(|| dirs.find(|dir| within(dir, path).is_some()))
    })
}

/// An update changes a copy together with its entry in the lock file; an edit does not.
fn edited_copies(sides: &Sides) -> Vec<BuildChange> {
    let (before, after) = (sides.before, sides.after);
    let mut by_dir: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    for path in sides
        .changed
        .iter()
        .filter(|path| !path.ends_with(".md") && !path.ends_with("-checksum.json"))
    {
        if let Some(dir) =
            copy_holding(&after.tree, path).filter(|_| copy_holding(&before.tree, path).is_some())
        {
            by_dir.entry(dir).or_default().push(path);
        }
    }
    let edit = |(dir, paths): (String, Vec<&String>)| {
        let manifest = read_toml(before.tree.files, &join(&dir, "Cargo.toml"))?;
        let name = get(&manifest, &["package", "name"])?.as_str()?;
        // Local packages that the subjects use directly are judged by their role.
        if after.role(name).is_some()
            || sides.is_unrelated(name)
            || before.locked(name) != after.locked(name)
        {
            return None;
        }
        Some(BuildChange {
            rule: "vendored-edited",
            path: paths.into_iter().find(|path| differs(sides, path))?.clone(),
            message: format!(
                "the copy of the dependency `{name}` was edited, \
                 while `Cargo.lock` says that it is the same"
            ),
        })
    };
    by_dir.into_iter().filter_map(edit).collect()
}
