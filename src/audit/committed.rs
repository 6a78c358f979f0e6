//! Reads `.keep/` as a commit has it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::model::digest::Digest;
use crate::model::manifest::Manifest;
use crate::model::mode::Mode;
use crate::model::path::{self, WorkspacePath};
use crate::model::record::CommitId;
use crate::project::Project;
use crate::project::git::{CommitEntry, Git};
use crate::store::{DIR, FileLookup, KeepFiles, MANIFEST, format};

pub struct Committed {
    git: Git,
    listed: BTreeMap<WorkspacePath, CommitEntry>,
}

impl Committed {
    /// Lists the `.keep/` of `commit`. It gives `None` without a commit, or without git.
    pub fn open(project: &Project, commit: Option<&CommitId>) -> Result<Option<Self>> {
        let Some((git, commit)) = project.git.as_ref().zip(commit) else { return Ok(None) };
        let files = git.list_commit(commit, &project.workspace.join(DIR))?.into_iter();
        let listed = files.map(|entry| (entry.path.in_workspace(&project.workspace), entry));
        Ok(Some(Self { git: git.clone(), listed: listed.collect() }))
    }

    /// Reads the manifest of a commit other than the checked one. A damaged one is read as empty.
    pub fn manifest_at(project: &Project, commit: &CommitId) -> Result<Manifest> {
        parse_committed(&file_at(project, commit, MANIFEST)?.unwrap_or_default())
    }
}

impl KeepFiles for Committed {
    fn find(&self, path: &str) -> Result<FileLookup> {
        Ok(match self.listed.get(path) {
            Some(CommitEntry { mode: Some(Mode::File | Mode::Executable), id, .. }) => {
                self.git.blob(id)?.map_or(FileLookup::Missing, FileLookup::File)
            }
            _ if path::ancestors(path).any(|above| self.listed.contains_key(above)) => {
                FileLookup::NotAFile
            }
            _ => FileLookup::Missing,
        })
    }
}

/// Reads a file of `commit`, by its path from the workspace root.
pub(super) fn file_at(project: &Project, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
    project.git.as_ref().map_or(Ok(None), |git| git.file_at(commit, &project.workspace.join(path)))
}

/// Parses a manifest from history. History cannot be mended, so one that was committed damaged must not
/// block for ever. Its records are in the commit before it.
pub(super) fn parse_committed(bytes: &[u8]) -> Result<Manifest> {
    let name = format!("a committed version of {MANIFEST}");
    Ok(format::parse_unless_damaged(bytes, &name)?.unwrap_or_default())
}

/// Returns the hashes of the records that any of `commits` holds.
pub(super) fn hashes_at<'a>(
    project: &Project,
    commits: impl IntoIterator<Item = &'a CommitId>,
) -> Result<BTreeSet<Digest>> {
    let mut hashes = BTreeSet::new();
    for commit in BTreeSet::from_iter(commits) {
        hashes.extend(Committed::manifest_at(project, commit)?.hashes());
    }
    Ok(hashes)
}

/// Returns those of `wanted` that any of `commits` holds. It parses only manifests in which one is spelled out.
pub(super) fn held_by<'a>(
    project: &Project,
    commits: impl IntoIterator<Item = &'a CommitId>,
    wanted: &BTreeSet<Digest>,
) -> Result<BTreeSet<Digest>> {
    let mut missing = wanted.clone();
    for commit in BTreeSet::from_iter(commits) {
        if missing.is_empty() {
            break;
        }
        let bytes = file_at(project, commit, MANIFEST)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        if missing.iter().any(|hash| text.contains(hash.as_str())) {
            missing = &missing - &parse_committed(&bytes)?.hashes();
        }
    }
    Ok(wanted - &missing)
}
