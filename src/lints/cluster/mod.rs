//! Groups failures by what caused them.

mod cause;
mod failure_site;
mod normalize;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::outcome::shorten;
use crate::model::suite::{Cluster, ClusterKind};
use crate::model::test::TestResult;
use crate::project::source::syntax::{ReadFile, with_file_readers};
use cause::{ClusterKey, FailureCause};
use failure_site::{SourceLookup, TestedFunction};

const MAX_SUMMARY_LEN: usize = 200;

/// Clusters `failures`, largest first. Each is labelled `target::test`, and its result is
/// named as the harness lists it. Without sources, assertions are told apart by their words alone.
pub fn cluster(failures: &[(String, &TestResult)], source: ReadFile<'_>) -> Vec<Cluster> {
    let mut clusters = with_file_readers([source], |[source]| {
        let mut code = SourceLookup::new(source);
        let mut groups: BTreeMap<ClusterKey, Vec<(&str, FailureCause)>> = BTreeMap::new();
        for (label, result) in failures {
            let cause = FailureCause::of(label, result, &mut code);
            groups.entry(cause.key.clone()).or_default().push((label, cause));
        }
        let keys: Vec<ClusterKey> = groups.keys().cloned().collect();
        let mut joined: BTreeMap<&ClusterKey, Vec<(&str, FailureCause)>> = BTreeMap::new();
        for (key, members) in keys.iter().zip(groups.into_values()) {
            joined.entry(root_cause(key, &keys, &mut code)).or_default().extend(members);
        }
        joined.into_iter().filter_map(|(key, members)| describe(key, members)).collect::<Vec<_>>()
    });
    clusters.sort_by(|a, b| b.tests.len().cmp(&a.tests.len()).then_with(|| a.tests.cmp(&b.tests)));
    clusters
}

/// The group that explains `key`: if `total` calls `add` and the tests of both fail, `add` is to blame.
fn root_cause<'k>(
    key: &'k ClusterKey,
    keys: &'k [ClusterKey],
    code: &mut SourceLookup<'_>,
) -> &'k ClusterKey {
    let Some(subject) = &key.subject else { return key };
    let peers = keys.iter().filter(|other| other.kind == key.kind && other.detail == key.detail);
    let peers: Vec<(&ClusterKey, &TestedFunction)> =
        peers.filter_map(|peer| Some((peer, peer.subject.as_ref()?))).collect();
    let mut reached = peers.clone();
    reached.retain(|(_, other)| code.depends(subject, other));
    reached.retain(|(_, other)| !peers.iter().any(|(_, further)| code.depends(other, further)));
    if let [(only, _)] = reached[..] { only } else { key }
}

fn describe(key: &ClusterKey, mut members: Vec<(&str, FailureCause)>) -> Option<Cluster> {
    members.sort_by_key(|(label, _)| *label);
    let (_, first) = members.first()?;
    let lines: BTreeSet<&str> = members.iter().map(|(_, cause)| cause.line.as_str()).collect();
    let words =
        if lines.len() == 1 { first.line.clone() } else { normalize::common_prefix(&lines) };
    let summary = match (&key.subject, key.kind) {
        (Some(subject), _) if words.is_empty() => format!("checks of `{subject}` failed"),
        (Some(subject), _) => format!("`{subject}`: {words}"),
        (None, ClusterKind::MissingVariable) if !key.detail.is_empty() => {
            format!("`{}` is not set", key.detail)
        }
        (None, ClusterKind::MissingFile) if !key.detail.is_empty() => {
            format!("`{}` is not there", key.detail)
        }
        _ if words.is_empty() => normalize::shape(&first.line),
        _ => words,
    };
    let is_shared = members.iter().all(|(_, cause)| cause.location == first.location);
    Some(Cluster {
        kind: key.kind,
        summary: shorten(&summary, MAX_SUMMARY_LEN),
        location: first.location.clone().filter(|_| is_shared),
        tests: members.iter().map(|(label, _)| (*label).to_owned()).collect(),
    })
}
