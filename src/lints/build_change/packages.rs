//! Changes to the targets and dependencies of the local packages that are built.

use std::collections::BTreeMap;

use super::{BuildChange, BuildComparison};
use crate::project::cargo::dependency::Dependency;
use crate::project::cargo::graph::BuildGraph;
use crate::project::cargo::layout::{Package, Target};

pub fn changes(sides: &BuildComparison) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for (old, now) in sides.common_packages() {
        let mut report = |rule, what: String| {
            let message = format!("{what}, so the tests may run other code");
            found.push(BuildChange { rule, path: now.manifest(), message });
        };
        for change in target_changes(sides, old, now) {
            report("target-changed", change);
        }
        for dependency in sides.after.built_dependencies(now) {
            if let Some(swap) = swap(sides, old, dependency) {
                report("dependency-swapped", swap);
            } else if let Some(name) = shadowed_name(sides, old, now, dependency) {
                let package = &dependency.package;
                let what = format!("the new dependency `{package}` takes the name `{name}`");
                report("dependency-shadows", what);
            }
        }
    }
    found
}

fn target_changes(sides: &BuildComparison, old: &Package, now: &Package) -> Vec<String> {
    let name = &now.name;
    let manifest = now.manifest();
    if old.dir != now.dir {
        let was = old.manifest();
        return vec![format!("the package `{name}` moved from `{was}` to `{manifest}`")];
    }
    if !sides.has_changed(&manifest) {
        return Vec::new();
    }
    let shown = |target: &Target| target.path.relative_to(&now.dir);
    let moved = |from, to| format!("is now built from `{}`, not `{}`", shown(to), shown(from));
    let mut found = Vec::new();
    match (&old.lib, &now.lib) {
        (Some(was), Some(lib)) => {
            let library = format!("the library of `{name}`");
            if was.path != lib.path {
                found.push(format!("{library} {}", moved(was, lib)));
            }
            if was.name != lib.name {
                found.push(format!("{library} is now called `{}`, not `{}`", lib.name, was.name));
            }
            if old.is_proc_macro != now.is_proc_macro {
                found.push(format!("`proc-macro` is now {} for `{name}`", now.is_proc_macro));
            }
        }
        (Some(_), None) => found.push(format!("`{name}` no longer has a library")),
        (None, _) => {}
    }
    for (binary, was) in BTreeMap::from_iter(old.bins.iter().map(|bin| (&bin.name, bin))) {
        match now.bins.iter().find(|bin| bin.name == *binary) {
            Some(bin) if bin != was => {
                found.push(format!("the binary `{binary}` {}", moved(was, bin)))
            }
            None if sides.after.snapshot.files.is_file(&was.path) => {
                found.push(format!("`{}` is no longer built as the binary `{binary}`", shown(was)));
            }
            _ => {}
        }
    }
    found
}

/// Describes how a dependency's name came to mean another package or source, if it did.
fn swap(sides: &BuildComparison, old: &Package, now: &Dependency) -> Option<String> {
    let earlier = sides.before.built_dependencies(old);
    let earlier: Vec<_> = earlier.filter(|was| was.crate_name() == now.crate_name()).collect();
    let is_local = |graph: &BuildGraph, dependency: &Dependency| {
        dependency.source.dir().is_some() && graph.local_name(dependency).is_some()
    };
    // A local package that moved is reported once, as itself.
    let is_same = |was: &&Dependency| {
        was.package == now.package
            && (was.source == now.source
                || is_local(&sides.before, was) && is_local(&sides.after, now))
    };
    let was = earlier.first().filter(|_| !earlier.iter().any(is_same))?;
    Some(format!(
        "the dependency `{}` was `{}` from {} and is now `{}` from {}",
        now.key, was.package, was.source, now.package, now.source
    ))
}

/// The name that a new dependency takes from the standard library or from the package's own library.
fn shadowed_name(
    sides: &BuildComparison,
    old: &Package,
    now: &Package,
    dependency: &Dependency,
) -> Option<String> {
    let local = sides.after.local_name(dependency).and_then(|name| sides.after.used_package(name));
    // A package may depend on itself, to switch features on for its tests.
    let is_itself = local.is_some_and(|local| local.name == now.name);
    if is_itself || old.all_dependencies.iter().any(|was| was.key == dependency.key) {
        return None;
    }
    let is_renamed = dependency.key != dependency.package;
    let lib = local.filter(|_| !is_renamed).and_then(|local| local.lib.as_ref());
    let name = lib.map_or_else(|| dependency.crate_name(), |lib| lib.name.clone());
    let is_taken = ["std", "core", "alloc", "test"].contains(&name.as_str())
        || old.lib.iter().chain(&now.lib).any(|own| own.name == name);
    is_taken.then_some(name)
}
