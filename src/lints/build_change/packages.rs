//! The targets and dependencies of the packages that the subjects are built from.

use super::graph::Graph;
use super::manifest::{Dependency, Package, Source};
use super::tree::join;
use super::{BuildChange, Sides};

pub fn changes(sides: &Sides) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for (old, now) in sides.kept_packages() {
        let change = |rule, message| BuildChange { rule, path: now.manifest_path(), message };
        let effect = "so the tests may run other code";
        found.extend(
            targets(sides, old, now)
                .into_iter()
                .map(|it| change("target-changed", format!("{it}, {effect}"))),
        );
        for dependency in sides.after.built_dependencies(now) {
            if let Some(swap) = swap(sides, old, dependency) {
                found.push(change("dependency-swapped", format!("{swap}, {effect}")));
            } else if let Some(name) = taken_name(sides, old, now, dependency) {
                let message = format!(
                    "the new dependency `{}` takes the name `{name}`, {effect}",
                    dependency.package
                );
                found.push(change("dependency-shadows", message));
            }
        }
    }
    found
}

fn targets(sides: &Sides, old: &Package, now: &Package) -> Vec<String> {
    let (before, after) = (sides.before.tree.files, sides.after.tree.files);
    let name = &now.name;
    if old.dir != now.dir {
        return vec![format!(
            "the package `{name}` moved from `{}` to `{}`",
            old.manifest_path(),
            now.manifest_path()
        )];
    }
    if !sides.has_changed(&now.manifest_path()) {
        return Vec::new();
    }
    let mut found = Vec::new();
    match (old.library(before), now.library(after)) {
        (Some(old), Some(now)) => {
            if old.path != now.path {
                found.push(format!(
                    "the library of `{name}` is now built from `{}`, not `{}`",
                    now.path, old.path
                ));
            }
            if old.name != now.name {
                found.push(format!(
                    "the library of `{name}` is now called `{}`, not `{}`",
                    now.name, old.name
                ));
            }
            if old.is_proc_macro != now.is_proc_macro {
                found.push(format!("`proc-macro` is now {} for `{name}`", now.is_proc_macro));
            }
        }
        (Some(_), None) => found.push(format!("`{name}` no longer has a library")),
        (None, _) => {}
    }
    let binaries = now.binaries(after);
    for (binary, was) in old.binaries(before) {
        match binaries.get(&binary) {
            Some(path) if *path != was => {
                found
                    .push(format!("the binary `{binary}` is now built from `{path}`, not `{was}`"));
            }
            None if after.read(&join(&now.dir, &was)).is_some() => {
                found.push(format!("`{was}` is no longer built as the binary `{binary}`"));
            }
            _ => {}
        }
    }
    found
}

fn swap(sides: &Sides, old: &Package, now: &Dependency) -> Option<String> {
    let crate_name = |it: &Dependency| it.key.replace('-', "_");
    let earlier: Vec<_> = sides
        .before
        .built_dependencies(old)
        .filter(|it| crate_name(it) == crate_name(now))
        .collect();
    let was = earlier.first()?;
    // A local package that moved is reported once, as itself.
    let is_same = |it: &&Dependency| {
        let is_local = |graph: &Graph, it: &Dependency| {
            matches!(it.source, Source::Path(_))
                && graph.local_name(it).is_some_and(|name| graph.package(name).is_some())
        };
        it.package == now.package
            && (it.source == now.source
                || (is_local(sides.before, it) && is_local(sides.after, now)))
    };
    (!earlier.iter().any(is_same)).then(|| {
        format!(
            "the dependency `{}` was `{}` from {} and is now `{}` from {}",
            now.key, was.package, was.source, now.package, now.source
        )
    })
}

/// The name that a new dependency takes from the standard library or the package's own.
fn taken_name(
    sides: &Sides,
    old: &Package,
    now: &Package,
    dependency: &Dependency,
) -> Option<String> {
    let local = sides.after.local_name(dependency).and_then(|name| sides.after.package(name));
    // A package may depend on itself, to switch features on for its tests.
    let is_itself = local.is_some_and(|it| it.name == now.name);
    if is_itself || old.dependencies.iter().any(|it| it.key == dependency.key) {
        return None;
    }
    let library = local
        .filter(|_| dependency.key == dependency.package)
        .and_then(|it| it.library(sides.after.tree.files));
    let name = library.map_or_else(|| dependency.key.replace('-', "_"), |it| it.name);
    let own = [old.library(sides.before.tree.files), now.library(sides.after.tree.files)];
    let is_taken = ["std", "core", "alloc", "test"].contains(&name.as_str())
        || own.iter().flatten().any(|it| it.name == name);
    is_taken.then_some(name)
}
