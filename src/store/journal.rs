//! The directories of repairs, outside the repository. Each has `journal.json`, the logs of each cycle, the
//! patch, and the bytes from which its trees can be put together again.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::json;
use super::ledger::Patch;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::SCHEMA_VERSION;
use crate::model::problem::problem;
use crate::model::repair::{Journal, RunState};
use crate::os::home::CheckoutDirs;
use crate::os::lock::Lock;
use crate::os::{file, random_token};

const JOURNAL: &str = "journal.json";
pub const PATCH: &str = "change.patch";

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    schema_version: u32,
    #[serde(flatten)]
    value: T,
}

/// The two trees of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trees {
    /// The working tree at the start, as changes to its commit.
    pub origin: Patch,
    /// The change so far, on top of that.
    pub change: Patch,
    /// Of the config at the start.
    pub config: Digest,
}

/// The claim of a client that is between two calls.
#[derive(Serialize, Deserialize)]
struct Lease {
    client: Id,
    name: String,
    until: SystemTime,
}

/// Someone who drives runs. Their claims end when this is dropped, or its process dies.
pub struct Client {
    id: Id,
    pub name: String,
    quiet_after: Duration,
    path: PathBuf,
    _alive: Lock,
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = file::remove(&self.path);
    }
}

pub struct Journals {
    root: PathBuf,
}

impl Journals {
    pub fn new(checkout: &CheckoutDirs) -> Self {
        Self { root: checkout.repairs.clone() }
    }

    pub fn client(&self, name: &str, quiet_after: Duration) -> Result<Client> {
        let id = Id::slug(&random_token()?);
        let path = self.root.join(format!(".clients/{id}"));
        let alive = Lock::try_take(&path)?.ok_or_else(|| anyhow::anyhow!("`{id}` is in use"))?;
        Ok(Client { id, name: name.to_owned(), quiet_after, path, _alive: alive })
    }

    pub fn dir(&self, id: &Id) -> RunDir {
        RunDir { path: self.root.join(id.as_str()) }
    }

    /// For logs that belong to no run.
    pub fn spare(&self, purpose: &str) -> RunDir {
        RunDir { path: self.root.join(format!(".{purpose}")) }
    }

    /// Newest first. A run that nobody holds any longer is given as interrupted.
    pub fn all(&self) -> Result<Vec<Journal>> {
        let mut journals = Vec::new();
        for entry in std::fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let dir = RunDir { path: entry.path() };
            if let Some(mut journal) = dir.journal()? {
                if journal.state == RunState::Running && !dir.is_held()? {
                    journal.state = RunState::Interrupted;
                }
                journals.push(journal);
            }
        }
        journals.sort_by(|a, b| b.started.cmp(&a.started));
        Ok(journals)
    }
}

#[derive(Clone)]
pub struct RunDir {
    path: PathBuf,
}

impl RunDir {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        file::write(&self.path.join(name), bytes, file::Kind::Durable)
    }

    /// Gives its path from the directory. The same words get the same file.
    pub fn save_log(&self, test: &str, text: &str) -> Result<String> {
        let name = format!("logs/{}-{}.log", Id::slug(test), &Digest::of(text).short()[..8]);
        file::write(&self.path.join(&name), text.as_bytes(), file::Kind::Cache).map(|()| name)
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.path.join(name);
        let parse = |bytes: Vec<u8>| json::parse::<Stored<T>>(&bytes, &path.display().to_string());
        Ok(file::read_if_present(&path)?.map(parse).transpose()?.map(|stored| stored.value))
    }

    fn save(&self, name: &str, value: impl Serialize) -> Result<()> {
        self.write(name, &json::render(&Stored { schema_version: SCHEMA_VERSION, value }))
    }

    pub fn journal(&self) -> Result<Option<Journal>> {
        self.load(JOURNAL)
    }

    pub fn save_journal(&self, journal: &Journal) -> Result<()> {
        self.save(JOURNAL, journal)
    }

    pub fn trees(&self) -> Result<Option<Trees>> {
        self.load("work/trees.json")
    }

    pub fn save_trees(&self, trees: &Trees) -> Result<()> {
        self.save("work/trees.json", trees)
    }

    /// Holds the bytes that [`Trees`] names.
    pub fn blobs(&self) -> super::ledger::Blobs {
        super::ledger::Blobs(self.path.join("work/bytes"))
    }

    /// Where a result is cached.
    pub fn result(&self, key: &Digest) -> PathBuf {
        self.path.join("work/results").join(key.short())
    }

    pub fn forget_results(&self) -> Result<()> {
        file::remove(&self.path.join("work/results"))
    }

    /// Leaves what a report needs.
    pub fn forget_work(&self) -> Result<()> {
        file::remove(&self.path.join("work"))
    }

    /// The other client that holds the run between calls, and for how much longer.
    fn lock_holder(&self, me: Option<&Client>) -> Result<Option<(String, Duration)>> {
        let lease = self.load::<Lease>("lease.json")?;
        let Some(lease) = lease.filter(|lease| me.is_none_or(|me| me.id != lease.client)) else {
            return Ok(None);
        };
        let sign = self.path.with_file_name(".clients").join(lease.client.as_str());
        let is_alive = sign.exists() && Lock::try_take(&sign)?.is_none();
        let left = lease.until.duration_since(SystemTime::now()).ok().filter(|_| is_alive);
        Ok(left.map(|left| (lease.name, left)))
    }

    fn is_held(&self) -> Result<bool> {
        Ok(Lock::try_take(&self.path.join("busy"))?.is_none() || self.lock_holder(None)?.is_some())
    }

    /// The right to work on the run, for as long as the lock is held.
    pub fn claim(&self, client: &Client) -> Result<Lock> {
        let id = self.path.file_name().unwrap_or_default().display();
        // Whoever only looks holds the lock for an instant.
        let mut tries = (0..10).map(|nth| {
            std::thread::sleep(Duration::from_millis(nth * 2));
            Lock::try_take(&self.path.join("busy"))
        });
        let lock = tries.find_map(Result::transpose).transpose()?;
        match (lock, self.lock_holder(Some(client))?) {
            (_, Some((name, left))) => Err(problem(
                format!("run {id} belongs to another client, {name}"),
                format!(
                    "it is free once that client pauses it, or is quiet for {} s more",
                    left.as_secs() + 1
                ),
            )),
            (None, None) => Err(problem(
                format!("run {id} belongs to another client, which is working on it"),
                "wait for that to end",
            )),
            (Some(lock), None) => self.renew(client).map(|()| lock),
        }
    }

    /// Notes that `client` is not quiet, unless the run has gone to another meanwhile.
    pub fn renew(&self, client: &Client) -> Result<()> {
        if self.lock_holder(Some(client))?.is_some() {
            return Ok(());
        }
        let until = SystemTime::now() + client.quiet_after;
        self.save(
            "lease.json",
            Lease { client: client.id.clone(), name: client.name.clone(), until },
        )
    }

    pub fn release(&self) -> Result<()> {
        file::remove(&self.path.join("lease.json"))
    }
}
