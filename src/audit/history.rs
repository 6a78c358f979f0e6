//! Finds the records that the manifests of ancestor commits hold.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::AuditScope;
use super::committed::parse_committed;
use crate::model::digest::Digest;
use crate::model::manifest::Manifest;
use crate::model::record::CommitId;
use crate::os::{cache, file, joined};
use crate::project::git::Git;
use crate::store::MANIFEST;

/// A map from each record's hash to the blob id of a version of the manifest that holds it.
type RecordSources = BTreeMap<Digest, String>;

const FEW_VERSIONS: usize = 8;
const CACHED_WALKS: usize = 8;
const CACHED_REPOSITORIES: usize = 100;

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
    if let Some(other) = &scope.trunk.merging {
        sources.extend(in_ancestors(scope, git, other)?);
    }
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
    // The worktrees of a repository share their walks.
    let repository = git.common_dir().canonicalize().unwrap_or_default();
    let key = Digest::of_json(&(repository.to_string_lossy(), &scope.project.workspace));
    let cache_path = scope.home.walks().join(key.short());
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
    let versions = git.versions_of(&scope.project.workspace.join(MANIFEST), tip, start)?;
    sources.extend(in_versions(git, &versions)?);
    if !git.is_shallow() {
        walks.insert(0, (tip.clone(), sources.clone()));
        walks.truncate(CACHED_WALKS);
        cache::save_if_possible(&cache_path, &walks);
        let _ = file::keep_newest(&scope.home.walks(), CACHED_REPOSITORIES);
    }
    Ok(sources)
}

fn read_version(git: &Git, version: &str) -> Result<Manifest> {
    parse_committed(&git.blob(version)?.unwrap_or_default())
}

/// `versions` has the newest first. Unpacking them is most of the work, so two gits share a long list.
fn in_versions(git: &Git, versions: &[String]) -> Result<RecordSources> {
    if versions.len() <= FEW_VERSIONS {
        return read_in_turn(git, versions.iter());
    }
    std::thread::scope(|threads| {
        let odd =
            threads.spawn(|| read_in_turn(&git.with_own_reader(), versions[1..].iter().step_by(2)));
        let mut sources = read_in_turn(git, versions.iter().step_by(2))?;
        sources.extend(joined(odd)?);
        Ok(sources)
    })
}

/// Most versions are the newest with some records removed. So one is parsed only if it has a line that no version
/// with all of its records intact has had.
fn read_in_turn<'a>(
    git: &Git,
    versions: impl Iterator<Item = &'a String>,
) -> Result<RecordSources> {
    let mut sources = RecordSources::new();
    let mut known_lines = HashSet::<Vec<u8>>::new();
    // The two buffers take turns, since fresh memory for each version would cost as much as reading it.
    let mut known = Vec::new();
    let mut bytes = Vec::new();
    for version in versions {
        bytes.clear();
        git.copy_blob(version, &mut bytes)?;
        if !new_lines(&known, &bytes).all(|line| known_lines.contains(line)) {
            let hashes = parse_committed(&bytes)?.hashes();
            // The text is what counts, since a key that is repeated hides records from the parser.
            let read = HashSet::<&str>::from_iter(hashes.iter().map(Digest::as_str));
            let text = String::from_utf8_lossy(&bytes);
            let mut written = text
                .split("\"hash\"")
                .skip(1)
                .map(|rest| rest.split('"').nth(1).unwrap_or_default());
            let is_intact = !read.is_empty() && written.all(|hash| read.contains(hash));
            sources.extend(hashes.into_iter().map(|hash| (hash, version.clone())));
            if !is_intact {
                continue;
            }
            known_lines.extend(new_lines(&known, &bytes).map(<[u8]>::to_vec));
        }
        std::mem::swap(&mut known, &mut bytes);
    }
    Ok(sources)
}

/// The lines of `new`, except for some of those at its start and its end that `old` has too.
fn new_lines<'a>(old: &[u8], new: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    const CHUNK: usize = 1024;
    let head =
        old.chunks_exact(CHUNK).zip(new.chunks_exact(CHUNK)).take_while(|(a, b)| a == b).count()
            * CHUNK;
    let tails = old[head..].rchunks_exact(CHUNK).zip(new[head..].rchunks_exact(CHUNK));
    let end = new.len() - tails.take_while(|(a, b)| a == b).count() * CHUNK;
    let start = new[..head].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    let end = new[end..].iter().position(|byte| *byte == b'\n').map_or(new.len(), |at| end + at);
    // A record that ends a list has no comma.
    new[start..end].split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b",").unwrap_or(line))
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
            sources.extend(in_versions(git, std::slice::from_ref(&other.id))?);
        }
    }
    Ok(sources)
}
