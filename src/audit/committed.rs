//! `.keep/` as a commit has it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::model::digest::Digest;
use crate::model::manifest::Manifest;
use crate::model::mode::Mode;
use crate::model::path;
use crate::model::record::CommitId;
use crate::project::Project;
use crate::project::git::{Git, Listed};
use crate::store::{DIR, Found, KeepFiles, MANIFEST, json};

pub struct Committed {
    git: Git,
    /// By path from the workspace root.
    listed: BTreeMap<String, Listed>,
}

impl Committed {
    pub fn new(project: &Project, git: &Git, commit: &CommitId) -> Result<Self> {
        let listed = git.list_commit(commit, &project.in_tree(DIR))?;
        let listed = listed
            .into_iter()
            .map(|entry| (path::relative(&project.workspace, &entry.path), entry));
        Ok(Self { git: git.clone(), listed: listed.collect() })
    }

    /// The manifest of a commit other than the checked one. If it is damaged it vouches for nothing.
    pub fn manifest_at(project: &Project, commit: &CommitId) -> Result<Manifest> {
        let bytes = project
            .git
            .as_ref()
            .map(|git| git.file_at(commit, &project.in_tree(MANIFEST)))
            .transpose()?;
        in_history(&bytes.flatten().unwrap_or_default())
    }
}

impl KeepFiles for Committed {
    fn find(&self, path: &str) -> Result<Found> {
        Ok(match self.listed.get(path) {
            Some(Listed { mode: Some(Mode::File | Mode::Executable), id, .. }) => {
                self.git.blob(id)?.map_or(Found::Nothing, Found::File)
            }
            _ if path::ancestors(path).any(|above| self.listed.contains_key(above)) => {
                Found::NotAFile
            }
            _ => Found::Nothing,
        })
    }
}

/// History cannot be mended, so a manifest that was committed damaged must not block for ever. What it held
/// before the damage is in the commit before.
pub(super) fn in_history(bytes: &[u8]) -> Result<Manifest> {
    let name = format!("a committed version of {MANIFEST}");
    Ok(json::parse_unless_damaged(bytes, &name)?.unwrap_or_default())
}

/// The records that any of `commits` holds.
pub(super) fn hashes_at(project: &Project, commits: &[CommitId]) -> Result<BTreeSet<Digest>> {
    let mut hashes = BTreeSet::new();
    for commit in commits.iter().collect::<BTreeSet<_>>() {
        hashes.extend(Committed::manifest_at(project, commit)?.hashes());
    }
    Ok(hashes)
}
