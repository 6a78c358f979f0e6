//! The features that are on in local packages when a subject's tests are built.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::Graph;
use super::manifest::{Dependency, Kind, Package};
use super::tree::{entries, get, strings};
use super::{BuildChange, Sides, Subject};

pub fn changes(sides: &Sides, subjects: &[Subject]) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for subject in subjects {
        let (before, after) = (enabled(sides.before, subject), enabled(sides.after, subject));
        for (_, package) in sides.kept_packages() {
            let (Some(old), Some(now)) = (before.get(&package.name), after.get(&package.name))
            else {
                continue;
            };
            let on = now.difference(old).map(|feature| format!("`{feature}` is now on"));
            let off = old.difference(now).map(|feature| format!("`{feature}` is now off"));
            let switched = on.chain(off).collect::<Vec<_>>().join(", ");
            if switched.is_empty() {
                continue;
            }
            // The switch may be in the manifest of a package that depends on this one.
            let manifests = [package].into_iter().chain(sides.after.used().map(|(it, _)| it));
            let path = manifests.map(Package::manifest_path).find(|path| sides.has_changed(path));
            found.push(BuildChange {
                rule: "features-changed",
                path: path.unwrap_or_else(|| sides.after.tree.root_manifest.path.clone()),
                message: format!(
                    "the tests build `{}` with other features: {switched}",
                    package.name
                ),
            });
        }
    }
    found
}

/// The features of each local package that is built.
fn enabled(graph: &Graph, subject: &Subject) -> BTreeMap<String, BTreeSet<String>> {
    // The empty request stands for building the package at all.
    let start = subject.features.iter().map(String::as_str).chain(["", "default"]);
    let mut requests: BTreeSet<_> =
        start.map(|it| (subject.package.clone(), it.to_owned())).collect();
    loop {
        let implied: Vec<_> = requests
            .iter()
            .filter_map(|(name, request)| {
                Some(implications(graph, subject, graph.package(name)?, request, &requests))
            })
            .flatten()
            .collect();
        let known = requests.len();
        requests.extend(implied);
        if requests.len() == known {
            break;
        }
    }
    let mut enabled: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, request) in requests {
        let counts = request != "default"
            && graph.package(&name).is_some_and(|it| has_feature(it, &request));
        enabled.entry(name).or_default().extend(counts.then_some(request));
    }
    enabled
}

/// An optional dependency is a feature too, unless `dep:` names it somewhere.
fn has_feature(package: &Package, name: &str) -> bool {
    let mut table = entries(package.table.get("features"));
    let is_optional = package.dependencies.iter().any(|it| it.is_optional && it.key == name);
    get(&package.table, &["features", name]).is_some()
        || (is_optional
            && !table.any(|(_, list)| {
                strings(Some(list)).any(|it| it.strip_prefix("dep:") == Some(name))
            }))
}

/// What one entry of a feature list asks for in turn, as pairs of package and entry.
fn implications(
    graph: &Graph,
    subject: &Subject,
    package: &Package,
    request: &str,
    known: &BTreeSet<(String, String)>,
) -> Vec<(String, String)> {
    let own = |request: &str| (package.name.clone(), request.to_owned());
    let dependencies = package
        .dependencies
        .iter()
        .filter(|it| it.kind != Kind::Dev || package.name == subject.package);
    let ask = |dependency: &Dependency, request: &str| {
        Some((graph.local_name(dependency)?.to_owned(), request.to_owned()))
    };
    let build = |dependency: &Dependency| {
        let requests = dependency.features.iter().map(String::as_str).chain([""]);
        requests.filter_map(|request| ask(dependency, request)).collect::<Vec<_>>()
    };
    if request.is_empty() {
        return dependencies.filter(|it| !it.is_optional).flat_map(build).collect();
    }
    if let Some(key) = request.strip_prefix("dep:") {
        return dependencies.filter(|it| it.key == key).flat_map(build).collect();
    }
    let Some((target, feature)) = request.split_once('/') else {
        return match get(&package.table, &["features", request]) {
            Some(list) => strings(Some(list)).map(own).collect(),
            None => vec![own(&format!("dep:{request}"))],
        };
    };
    if target == package.name {
        return vec![own(feature)];
    }
    let key = target.trim_end_matches('?');
    let activation = own(&format!("dep:{key}"));
    let mut implied = Vec::new();
    for dependency in dependencies.filter(|it| it.key == key) {
        if dependency.is_optional && key == target {
            implied.extend([activation.clone(), own(key)]);
        }
        if !dependency.is_optional || known.contains(&activation) {
            implied.extend(ask(dependency, feature));
        }
    }
    implied
}
