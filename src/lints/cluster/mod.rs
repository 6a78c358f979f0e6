//! Grouping failures by what caused them.

mod cause;
mod shape;
mod subject;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use cause::{Cause, Key};
use subject::{Code, Subject};

use crate::model::suite::{Cluster, ClusterKind};
use crate::model::verdict::{Case, shorten};
use crate::project::source::syntax::{Source, with_sources};

const LONGEST_SUMMARY: usize = 200;

/// Largest first, whatever the order of `failures`. Each is labelled `target::test`, and its case is
/// named as the harness lists it. Without sources, assertions are told apart by their words alone.
pub fn cluster(failures: &[(String, &Case)], source: Source<'_>) -> Vec<Cluster> {
    let mut clusters = with_sources([source], |[source]| {
        let mut code = Code::new(source);
        let mut groups: BTreeMap<Key, Vec<(&str, Cause)>> = BTreeMap::new();
        for (label, case) in failures {
            let cause = Cause::of(label, case, &mut code);
            groups.entry(cause.key.clone()).or_default().push((label, cause));
        }
        let keys: Vec<Key> = groups.keys().cloned().collect();
        let mut joined: BTreeMap<&Key, Vec<(&str, Cause)>> = BTreeMap::new();
        for (key, members) in keys.iter().zip(groups.into_values()) {
            joined.entry(root(key, &keys, &mut code)).or_default().extend(members);
        }
        joined.into_iter().filter_map(|(key, members)| describe(key, members)).collect::<Vec<_>>()
    });
    clusters.sort_by(|a, b| b.tests.len().cmp(&a.tests.len()).then_with(|| a.tests.cmp(&b.tests)));
    clusters
}

/// The group that explains `key`: if `total` calls `add` and the tests of both fail, `add` is to blame.
fn root<'k>(key: &'k Key, keys: &'k [Key], code: &mut Code<'_>) -> &'k Key {
    let Some(subject) = &key.subject else { return key };
    let peers = keys.iter().filter(|other| other.kind == key.kind && other.detail == key.detail);
    let peers: Vec<(&Key, &Subject)> =
        peers.filter_map(|it| Some((it, it.subject.as_ref()?))).collect();
    let mut reached = peers.clone();
    reached.retain(|(_, other)| code.depends(subject, other));
    reached.retain(|(_, other)| !peers.iter().any(|(_, further)| code.depends(other, further)));
    if let [(only, _)] = reached[..] { only } else { key }
}

fn describe(key: &Key, mut members: Vec<(&str, Cause)>) -> Option<Cluster> {
    members.sort_by_key(|(label, _)| *label);
    let (_, first) = members.first()?;
    let lines: BTreeSet<&str> = members.iter().map(|(_, cause)| cause.line.as_str()).collect();
    let words = if lines.len() == 1 { first.line.clone() } else { shape::shared(&lines) };
    let summary = match (&key.subject, key.kind) {
        (Some(subject), _) if words.is_empty() => format!("checks of `{subject}` failed"),
        (Some(subject), _) => format!("`{subject}`: {words}"),
        (None, ClusterKind::MissingVariable) if !key.detail.is_empty() => {
            format!("`{}` is not set", key.detail)
        }
        (None, ClusterKind::MissingFile) if !key.detail.is_empty() => {
            format!("`{}` is not there", key.detail)
        }
        _ if words.is_empty() => shape::shape(&first.line),
        _ => words,
    };
    let is_shared = members.iter().all(|(_, cause)| cause.location == first.location);
    Some(Cluster {
        kind: key.kind,
        summary: shorten(&summary, LONGEST_SUMMARY),
        location: first.location.clone().filter(|_| is_shared),
        tests: members.iter().map(|(label, _)| (*label).to_owned()).collect(),
    })
}
