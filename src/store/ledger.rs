//! The records made on this machine, with the bytes that they accepted.
//!
//! It lies outside every repository, so what it holds was not put there by a commit or by an edit to
//! the working tree. No record or byte in it is ever removed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::json;
use crate::model::candidate::Trial;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::SCHEMA_VERSION;
use crate::model::pin::TestFiles;
use crate::model::record::Record;
use crate::model::report::Dispute;
use crate::os::file;
use crate::os::home::UserDirs;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    schema_version: u32,
    value: T,
}

/// A record that was made in one worktree, and so must stay in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalRecord {
    pub id: Id,
    pub hash: Digest,
    pub branch: Branch,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branch {
    /// In full or, on a detached HEAD, the commit. Empty without git.
    pub name: String,
    /// Tells it from another branch of the same name, where git keeps a log of it.
    pub origin: Option<Digest>,
}

/// Uncommitted changes: each path from the root of the tree, with `None` for one that is gone.
pub type Patch = BTreeMap<String, Option<PatchedFile>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PatchedFile {
    /// As git writes it: 100644, 100755 or 120000, in octal.
    pub mode: u32,
    pub sha256: Digest,
}

/// A directory of files that are named by their SHA-256.
pub struct Blobs(pub(super) PathBuf);

impl Blobs {
    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        std::fs::read(self.0.join(digest.as_str()))
            .ok()
            .filter(|bytes| Digest::of(bytes) == *digest)
    }

    pub fn add(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(&digest).is_none() {
            file::write(&self.0.join(digest.as_str()), bytes, file::Kind::Durable)?;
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

    fn load<T: DeserializeOwned>(&self, dir: &str, key: &Digest) -> Result<Option<T>> {
        let path = self.root.join(format!("{dir}/{key}.json"));
        let parse = |bytes: Vec<u8>| json::parse::<Stored<T>>(&bytes, &path.display().to_string());
        Ok(file::read_if_present(&path)?.map(parse).transpose()?.map(|stored| stored.value))
    }

    fn save(&self, dir: &str, key: &Digest, value: impl Serialize) -> Result<()> {
        let bytes = json::render(&Stored { schema_version: SCHEMA_VERSION, value });
        file::write(&self.root.join(format!("{dir}/{key}.json")), &bytes, file::Kind::Durable)
    }

    pub fn has(&self, hash: &Digest) -> bool {
        self.root.join(format!("records/{hash}.json")).is_file()
    }

    pub fn record(&self, hash: &Digest) -> Result<Option<Record>> {
        self.load("records", hash)
    }

    pub fn add_record(&self, record: &Record) -> Result<()> {
        self.save("records", &record.hash, record)
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.root.join("bytes"))
    }

    pub fn add_test_files(&self, test_files: &TestFiles) -> Result<()> {
        test_files.parts().try_for_each(|(_, bytes)| self.blobs().add(bytes).map(drop))
    }

    pub fn made_in(&self, worktree: &Digest) -> Result<Vec<LocalRecord>> {
        Ok(self.load("worktrees", worktree)?.unwrap_or_default())
    }

    pub fn add_made(
        &self,
        worktree: &Digest,
        new: impl IntoIterator<Item = LocalRecord>,
    ) -> Result<()> {
        let mut made = self.made_in(worktree)?;
        made.extend(new);
        self.save("worktrees", worktree, made)
    }

    pub fn disputes(&self, worktree: &Digest) -> Result<Vec<Dispute>> {
        Ok(self.load("disputes", worktree)?.unwrap_or_default())
    }

    /// A test has at most one, so `dispute` takes the place of any that `id` has.
    pub fn set_dispute(&self, worktree: &Digest, id: &Id, dispute: Option<Dispute>) -> Result<()> {
        let mut disputes = self.disputes(worktree)?;
        disputes.retain(|held| held.id != *id);
        disputes.extend(dispute);
        self.save("disputes", worktree, disputes)
    }

    pub fn patch(&self, key: &Digest) -> Result<Option<Patch>> {
        self.load("patches", key)
    }

    pub fn add_patch(&self, patch: &Patch) -> Result<Digest> {
        let key = Digest::of_json(patch);
        self.save("patches", &key, patch)?;
        Ok(key)
    }

    /// Whether this machine ran the trial. An inbox can arrive in a pull request saying anything.
    pub fn saw(&self, trial: &Trial) -> bool {
        self.trial_path(trial).is_file()
    }

    pub fn add_trial(&self, trial: &Trial) -> Result<()> {
        file::write(&self.trial_path(trial), b"", file::Kind::Cache)
    }

    fn trial_path(&self, trial: &Trial) -> PathBuf {
        self.root.join(format!("trials/{}", Digest::of_json(trial)))
    }
}
