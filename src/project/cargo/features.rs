//! The features that are on in local packages when the tests of one member are built.

use std::collections::{BTreeMap, BTreeSet};

use super::dependency::{Dependency, DependencyKind};
use super::graph::{BuildGraph, TestedPackage};
use super::layout::Package;

/// A package's name and an entry of a feature list. The empty entry means that the package is built.
type FeatureRequest = (String, String);

/// The features other than `default`, by the name of each local package that is built.
pub fn enabled(graph: &BuildGraph, tested: &TestedPackage) -> BTreeMap<String, BTreeSet<String>> {
    let start = tested.features.iter().map(String::as_str).chain(["", "default"]);
    let mut requests: BTreeSet<FeatureRequest> =
        start.map(|entry| (tested.package.clone(), entry.to_owned())).collect();
    let mut known = 0;
    while known < requests.len() {
        known = requests.len();
        for (name, entry) in requests.clone() {
            if let Some(package) = graph.used_package(&name) {
                requests.extend(implied(graph, tested, package, &entry, &requests));
            }
        }
    }
    let mut enabled: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, entry) in requests {
        let package = graph.used_package(&name);
        let features = enabled.entry(name).or_default();
        if entry != "default" && package.is_some_and(|package| package.has_feature(&entry)) {
            features.insert(entry);
        }
    }
    enabled
}

/// The requests that follow directly from one entry of a feature list.
fn implied(
    graph: &BuildGraph,
    tested: &TestedPackage,
    package: &Package,
    entry: &str,
    known: &BTreeSet<FeatureRequest>,
) -> Vec<FeatureRequest> {
    let own = |entry: &str| (package.name.clone(), entry.to_owned());
    let dependencies = package.all_dependencies.iter().filter(|dependency| {
        dependency.kind != DependencyKind::Dev || package.name == tested.package
    });
    let request = |dependency: &Dependency, entry: &str| {
        Some((graph.local_name(dependency)?.to_owned(), entry.to_owned()))
    };
    let build = |dependency: &Dependency| {
        let entries = dependency.features.iter().map(String::as_str).chain([""]);
        entries.filter_map(|entry| request(dependency, entry)).collect::<Vec<_>>()
    };
    if entry.is_empty() {
        return dependencies.filter(|dependency| !dependency.is_optional).flat_map(build).collect();
    }
    if let Some(key) = entry.strip_prefix("dep:") {
        return dependencies.filter(|dependency| dependency.key == key).flat_map(build).collect();
    }
    let Some((target, feature)) = entry.split_once('/') else {
        return match package.features.get(entry) {
            Some(list) => list.iter().map(|entry| own(entry)).collect(),
            None => vec![own(&format!("dep:{entry}"))],
        };
    };
    if target == package.name {
        return vec![own(feature)];
    }
    let key = target.trim_end_matches('?');
    let activation = own(&format!("dep:{key}"));
    let mut implied = Vec::new();
    for dependency in dependencies.filter(|dependency| dependency.key == key) {
        if dependency.is_optional && key == target {
            implied.extend([activation.clone(), own(key)]);
        }
        if !dependency.is_optional || known.contains(&activation) {
            implied.extend(request(dependency, feature));
        }
    }
    implied
}
