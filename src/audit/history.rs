//! Finds the records that the manifests of ancestor commits hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::AuditScope;
use super::committed::parse_committed;
use crate::model::digest::Digest;
use crate::model::manifest::Manifest;
use crate::model::record::CommitId;
use crate::os::cache;
use crate::project::git::Git;
use crate::store::MANIFEST;

/// A map from each record's hash to the blob id of a version of the manifest that holds it.
type RecordSources = BTreeMap<Digest, String>;

const CACHED_WALKS: usize = 8;

/// Returns the intact records of ancestor commits whose hashes are not in `known`.
pub fn missing_records(
    scope: &AuditScope<'_>,
    manifest: &Manifest,
    known: &BTreeSet<Digest>,
) -> Result<Manifest> {
    let mut committed = Manifest::default();
    let (Some(git), Some(tip)) = (&scope.project.git, &scope.trunk.tip) else {
        return Ok(committed);
    };
    let mut sources = in_ancestors(scope, git, tip)?;
    if !manifest.tests.is_empty() {
        sources.extend(before_move(scope, git, tip)?);
    }
    sources.retain(|hash, _| !known.contains(hash));
    for version in BTreeSet::from_iter(sources.values()) {
        for (id, record) in read_version(git, version)?.intact_records() {
            if !known.contains(&record.hash) {
                committed.insert(id, record.clone());
            }
        }
    }
    Ok(committed)
}

/// Walks the history of the manifest. That is slow in a large repository, so each walk starts from
/// where an earlier one ended.
fn in_ancestors(scope: &AuditScope<'_>, git: &Git, tip: &CommitId) -> Result<RecordSources> {
    // Release 0.1.0 saved its walks as `history`, and those passed over newer formats.
    let cache_path = scope.checkout.runs.join("ancestors");
    // A shallow clone may have been deepened since.
    let mut walks: Vec<(CommitId, RecordSources)> =
        cache::load(&cache_path).filter(|_| !git.is_shallow()).unwrap_or_default();
    if let Some(index) = walks.iter().position(|(walked, _)| walked == tip) {
        return Ok(walks.swap_remove(index).1);
    }
    let mut start = None;
    let mut sources = RecordSources::new();
    for (walked, found) in &walks {
        if git.is_ancestor(walked, tip)? {
            start = Some(walked);
            sources.clone_from(found);
            break;
        }
    }
    for version in git.versions_of(&scope.project.workspace.join(MANIFEST), tip, start)? {
        add_version(git, &version, &mut sources)?;
    }
    if !git.is_shallow() {
        walks.insert(0, (tip.clone(), sources.clone()));
        walks.truncate(CACHED_WALKS);
        cache::save_if_possible(&cache_path, &walks);
    }
    Ok(sources)
}

fn read_version(git: &Git, version: &str) -> Result<Manifest> {
    parse_committed(&git.blob(version)?.unwrap_or_default())
}

fn add_version(git: &Git, version: &str, sources: &mut RecordSources) -> Result<()> {
    let hashes = read_version(git, version)?.hashes();
    sources.extend(hashes.into_iter().map(|hash| (hash, version.to_owned())));
    Ok(())
}

/// Finds the records of a workspace that has moved since the merge base. Otherwise moving it would be a
/// way to drop them.
fn before_move(scope: &AuditScope<'_>, git: &Git, tip: &CommitId) -> Result<RecordSources> {
    let mut sources = RecordSources::new();
    let Some(base) = &scope.trunk.merge_base else { return Ok(sources) };
    let manifest = format!("{}:{}", base.as_str(), scope.project.workspace.join(MANIFEST));
    if git.copy_blob(&manifest, &mut std::io::sink())? {
        return Ok(sources);
    }
    for other in
        git.list_commit(base, &"".into())?.iter().filter(|file| file.path.ends_with(MANIFEST))
    {
        let still_exists = match scope.is_working_tree {
            true => git.root().join(&other.path).exists(),
            false => git.file_at(tip, &other.path)?.is_some(),
        };
        if !still_exists {
            add_version(git, &other.id, &mut sources)?;
        }
    }
    Ok(sources)
}
