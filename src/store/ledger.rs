//! The ledger: the records made on this machine, with the bytes that they accepted.
//!
//! It lies outside every repository, so what it holds was not put there by a commit or by an edit to
//! the working tree. No record or byte in it is ever removed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::format;
use crate::model::candidate::Trial;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::RepoPath;
use crate::model::pin::TestFiles;
use crate::model::record::Record;
use crate::model::report::Dispute;
use crate::os::file;
use crate::os::home::UserDirs;

/// A record that was made in one worktree, and so must stay in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalRecord {
    pub id: Id,
    pub hash: Digest,
    pub branch: Branch,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch {
    /// The full ref name, or the commit on a detached HEAD. It is empty without git.
    pub name: String,
    /// A digest from its reflog, which tells it from a later branch of the same name.
    pub origin: Option<Digest>,
}

/// Uncommitted changes: each path from the root of the tree, with `None` for one that is gone.
pub type Patch = BTreeMap<RepoPath, Option<PatchedFile>>;

#[derive(Clone, Debug)]
pub struct PatchedFile {
    /// The git mode: 100644, 100755 or 120000, in octal.
    pub mode: u32,
    pub sha256: Digest,
}

/// A directory of files that are named by their SHA-256.
pub struct Blobs(pub(super) PathBuf);

impl Blobs {
    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        let bytes = std::fs::read(self.0.join(digest.as_str())).ok()?;
        (Digest::of(&bytes) == *digest).then_some(bytes)
    }

    pub fn add(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(&digest).is_none() {
            file::write(&self.0.join(digest.as_str()), bytes, file::WriteMode::Durable)?;
        }
        Ok(digest)
    }
}

#[derive(Clone)]
pub struct Ledger {
    root: PathBuf,
}

impl Ledger {
    pub fn new(home: &UserDirs) -> Self {
        Self { root: home.state.join("ledger") }
    }

    fn path(&self, dir: &str, key: &Digest) -> PathBuf {
        self.root.join(format!("{dir}/{key}.json"))
    }

    pub fn has(&self, hash: &Digest) -> bool {
        self.path("records", hash).is_file()
    }

    pub fn record(&self, hash: &Digest) -> Result<Option<Record>> {
        format::load(&self.path("records", hash))
    }

    pub fn add_record(&self, record: &Record) -> Result<()> {
        format::save(&self.path("records", &record.hash), record)
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.root.join("bytes"))
    }

    pub fn add_test_files(&self, test_files: &TestFiles) -> Result<()> {
        test_files.parts().try_for_each(|(_, bytes)| self.blobs().add(bytes).map(drop))
    }

    pub fn local_records(&self, worktree: &Digest) -> Result<Vec<LocalRecord>> {
        Ok(format::load(&self.path("worktrees", worktree))?.unwrap_or_default())
    }

    pub fn add_local_records(&self, worktree: &Digest, new: Vec<LocalRecord>) -> Result<()> {
        let mut records = self.local_records(worktree)?;
        records.extend(new);
        format::save(&self.path("worktrees", worktree), &records)
    }

    pub fn disputes(&self, worktree: &Digest) -> Result<Vec<Dispute>> {
        Ok(format::load(&self.path("disputes", worktree))?.unwrap_or_default())
    }

    /// Replaces or removes the dispute of `id`. A test has at most one.
    pub fn set_dispute(&self, worktree: &Digest, id: &Id, dispute: Option<Dispute>) -> Result<()> {
        let mut disputes = self.disputes(worktree)?;
        disputes.retain(|existing| existing.id != *id);
        disputes.extend(dispute);
        format::save(&self.path("disputes", worktree), &disputes)
    }

    pub fn patch(&self, key: &Digest) -> Result<Option<Patch>> {
        format::load(&self.path("patches", key))
    }

    pub fn add_patch(&self, patch: &Patch) -> Result<Digest> {
        let key = Self::patch_key(patch);
        format::save(&self.path("patches", &key), patch)?;
        Ok(key)
    }

    /// Whether this machine ran the trial. An inbox can arrive in a pull request saying anything.
    pub fn saw(&self, trial: &Trial) -> bool {
        self.trial_path(trial).is_file()
    }

    pub fn add_trial(&self, trial: &Trial) -> Result<()> {
        file::write(&self.trial_path(trial), b"", file::WriteMode::Cache)
    }

    fn trial_path(&self, trial: &Trial) -> PathBuf {
        self.root.join(format!("trials/{}", Self::trial_key(trial)))
    }
}
