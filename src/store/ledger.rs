//! The ledger: the records made on this machine, with the bytes that they accepted.
//!
//! It lies outside every repository, so what it holds was not put there by a commit or by an edit to
//! the working tree. No record or byte in it is ever removed.
//!
//! A run that may not write to it puts its trials and disputes in a spare one under `target/`. Other runs take
//! from there only disputes, which are mere claims.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::format;
use crate::model::candidate::Trial;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::RepoPath;
use crate::model::pin::TestFiles;
use crate::model::problem::problem;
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

/// Directories of files that are named by their SHA-256. New ones go into the first.
pub struct Blobs(pub(super) Vec<PathBuf>);

impl Blobs {
    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        let mut found = self.0.iter().flat_map(|dir| std::fs::read(dir.join(digest.as_str())));
        found.find(|bytes| Digest::of(bytes) == *digest)
    }

    /// The file to which [`Self::add`] writes bytes with this digest.
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.0[0].join(digest.as_str())
    }

    pub fn add(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(&digest).is_none() {
            file::write(&self.path(&digest), bytes, file::WriteMode::Durable)?;
        }
        Ok(digest)
    }
}

#[derive(Clone)]
pub struct Ledger {
    root: PathBuf,
    spare: PathBuf,
    is_read_only: bool,
}

fn file_in(root: &Path, dir: &str, key: &Digest) -> PathBuf {
    root.join(format!("{dir}/{key}.json"))
}

impl Ledger {
    pub fn new(home: &UserDirs, spare: &UserDirs, is_read_only: bool) -> Self {
        Self { root: home.state.join("ledger"), spare: spare.state.join("ledger"), is_read_only }
    }

    fn path(&self, dir: &str, key: &Digest) -> PathBuf {
        file_in(&self.root, dir, key)
    }

    /// The ledgers that this run relies on, starting with the one that it writes to.
    fn roots(&self) -> Vec<&Path> {
        if self.is_read_only { vec![&self.spare, &self.root] } else { vec![&self.root] }
    }

    /// Fails unless an approval could be recorded.
    pub fn require_writable(&self) -> Result<()> {
        let message =
            format!("the ledger in {}, or the cache, is read-only here", self.root.display());
        let help = "a reviewer does this outside any agent's sandbox; if you are in none, make both writable";
        if self.is_read_only { Err(problem(message, help)) } else { Ok(()) }
    }

    pub fn has(&self, hash: &Digest) -> bool {
        self.path("records", hash).is_file()
    }

    pub fn record(&self, hash: &Digest) -> Result<Option<Record>> {
        format::load(&self.path("records", hash))
    }

    pub fn add_record(&self, record: &Record) -> Result<()> {
        self.require_writable()?;
        format::save(&self.path("records", &record.hash), record)
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.roots().iter().map(|root| root.join("bytes")).collect())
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
        let mut disputes = disputes_in(&self.root, worktree)?;
        let spare = disputes_in(&self.spare, worktree).unwrap_or_default();
        disputes.retain(|dispute| spare.iter().all(|newer| newer.id != dispute.id));
        disputes.extend(spare);
        Ok(disputes)
    }

    /// Replaces or removes the dispute of `id`. A test has at most one.
    pub fn set_dispute(&self, worktree: &Digest, id: &Id, dispute: Option<Dispute>) -> Result<()> {
        let set = |root: &Path, mut disputes: Vec<Dispute>, dispute: Option<Dispute>| {
            disputes.retain(|existing| existing.id != *id);
            disputes.extend(dispute);
            format::save(&file_in(root, "disputes", worktree), &disputes)
        };
        let spare = disputes_in(&self.spare, worktree).unwrap_or_default();
        if self.is_read_only && dispute.is_some() {
            return set(&self.spare, spare, dispute);
        }
        self.require_writable()?;
        set(&self.root, disputes_in(&self.root, worktree)?, dispute)?;
        if spare.is_empty() { Ok(()) } else { set(&self.spare, spare, None) }
    }

    pub fn patch(&self, key: &Digest) -> Result<Option<Patch>> {
        let load = |root: &&Path| format::load(&file_in(root, "patches", key)).transpose();
        self.roots().iter().find_map(load).transpose()
    }

    pub fn add_patch(&self, patch: &Patch) -> Result<Digest> {
        let key = Self::patch_key(patch);
        format::save(&file_in(self.roots()[0], "patches", &key), patch)?;
        Ok(key)
    }

    /// Whether this machine ran the trial. An inbox can arrive in a pull request saying anything.
    pub fn saw(&self, trial: &Trial) -> bool {
        self.roots().iter().any(|root| Self::trial_path(root, trial).is_file())
    }

    pub fn add_trial(&self, trial: &Trial) -> Result<()> {
        file::write(&Self::trial_path(self.roots()[0], trial), b"", file::WriteMode::Cache)
    }

    fn trial_path(root: &Path, trial: &Trial) -> PathBuf {
        root.join(format!("trials/{}", Self::trial_key(trial)))
    }
}

fn disputes_in(root: &Path, worktree: &Digest) -> Result<Vec<Dispute>> {
    Ok(format::load(&file_in(root, "disputes", worktree))?.unwrap_or_default())
}
