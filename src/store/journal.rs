//! The directories of repairs, outside the repository. Each has `journal.json`, the logs of each cycle, the
//! patch, and the bytes from which its trees can be put together again.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::format;
use super::ledger::{Blobs, Patch};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::nearby::NearbyTable;
use crate::model::problem::problem;
use crate::model::repair::{Journal, RunState};
use crate::os::home::CheckoutDirs;
use crate::os::lock::Lock;
use crate::os::{file, random_token, temporary};

const JOURNAL: &str = "journal.json";
const NEARBY: &str = "nearby.json";
const TREES: &str = "work/trees.json";
const LEASE: &str = "lease.json";
const RUNS_KEPT: usize = 50;
pub const PATCH: &str = "change.patch";

/// The two trees of a run.
#[derive(Clone)]
pub struct RepairTrees {
    /// The working tree at the start, as changes to its commit.
    pub origin: Patch,
    /// The change so far, on top of that.
    pub change: Patch,
    /// The digest of the config at the start.
    pub config: Digest,
}

/// The claim of a client that is between two calls.
pub struct Lease {
    pub client: Id,
    pub name: String,
    pub until: SystemTime,
}

/// A process that drives runs. Its claims end when this is dropped, or the process dies.
pub struct Client {
    id: Id,
    pub name: String,
    idle_timeout: Duration,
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

    pub fn client(&self, name: &str, idle_timeout: Duration) -> Result<Client> {
        self.prune()?;
        let id = Id::slug(&random_token()?);
        let path = self.root.join(format!(".clients/{id}"));
        let alive = Lock::try_take(&path)?.ok_or_else(|| anyhow::anyhow!("`{id}` is in use"))?;
        Ok(Client { id, name: name.to_owned(), idle_timeout, path, _alive: alive })
    }

    /// Removes the oldest runs that nobody is working on, and the locks of clients that were killed.
    fn prune(&self) -> Result<()> {
        let is_settled =
            |lock: &PathBuf| file::age(lock).is_some_and(|age| age > Duration::from_secs(60));
        file::entries(&self.root.join(".clients"))
            .filter(is_settled)
            .for_each(|lock| temporary::sweep(&lock));
        let old = self.all().unwrap_or_default().into_iter().skip(RUNS_KEPT);
        old.filter(|run| run.state != RunState::Running)
            .try_for_each(|run| file::remove(self.dir(&run.id).path()))
    }

    pub fn dir(&self, id: &Id) -> RunDir {
        RunDir { path: self.root.join(id.as_str()) }
    }

    /// A directory for logs that belong to no run.
    pub fn spare(&self, purpose: &str) -> RunDir {
        RunDir { path: self.root.join(format!(".{purpose}")) }
    }

    /// Lists the journals, newest first. A running one that no client holds is reported as interrupted.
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
        file::write(&self.path.join(name), bytes, file::WriteMode::Durable)
    }

    /// Saves a log, and returns its path from this directory. The same text gets the same file.
    pub fn save_log(&self, test: &str, text: &str) -> Result<String> {
        let name = format!("logs/{}-{}.log", Id::slug(test), &Digest::of(text).short()[..8]);
        file::write(&self.path.join(&name), text.as_bytes(), file::WriteMode::Cache).map(|()| name)
    }

    pub fn journal(&self) -> Result<Option<Journal>> {
        format::load(&self.path.join(JOURNAL))
    }

    pub fn save_journal(&self, journal: &Journal) -> Result<()> {
        format::save(&self.path.join(JOURNAL), journal)
    }

    /// The nearby inputs of the change, if it is green.
    pub fn nearby(&self) -> Result<Vec<NearbyTable>> {
        Ok(format::load(&self.path.join(NEARBY))?.unwrap_or_default())
    }

    pub fn save_nearby(&self, tables: Vec<NearbyTable>) -> Result<()> {
        format::save(&self.path.join(NEARBY), &tables)
    }

    pub fn trees(&self) -> Result<Option<RepairTrees>> {
        format::load(&self.path.join(TREES))
    }

    pub fn save_trees(&self, trees: &RepairTrees) -> Result<()> {
        format::save(&self.path.join(TREES), trees)
    }

    /// The file contents that [`RepairTrees`] names.
    pub fn blobs(&self) -> Blobs {
        Blobs(vec![self.path.join("work/bytes")])
    }

    /// The path at which a result is cached.
    pub fn result(&self, key: &Digest) -> PathBuf {
        self.path.join("work/results").join(key.short())
    }

    pub fn forget_results(&self) -> Result<()> {
        file::remove(&self.path.join("work/results"))
    }

    /// Removes everything that a report does not need.
    pub fn forget_work(&self) -> Result<()> {
        file::remove(&self.path.join("work"))
    }

    /// Finds the other client that holds the run between calls, and the seconds left, rounded up.
    fn lock_holder(&self, me: Option<&Client>) -> Result<Option<(String, u64)>> {
        let lease = format::load::<Lease>(&self.path.join(LEASE))?;
        let Some(lease) = lease.filter(|lease| me.is_none_or(|me| me.id != lease.client)) else {
            return Ok(None);
        };
        let client_lock = self.path.with_file_name(".clients").join(lease.client.as_str());
        let is_alive = client_lock.exists() && Lock::try_take(&client_lock)?.is_none();
        let left = lease.until.duration_since(SystemTime::now()).ok().filter(|_| is_alive);
        Ok(left.map(|left| (lease.name, left.as_secs() + 1)))
    }

    fn is_held(&self) -> Result<bool> {
        Ok(Lock::try_take(&self.path.join("busy"))?.is_none() || self.lock_holder(None)?.is_some())
    }

    /// Claims the run for `client`, for as long as the returned lock is held.
    pub fn claim(&self, client: &Client) -> Result<Lock> {
        let id = self.path.file_name().unwrap_or_default().display();
        // `is_held` takes the lock for an instant, so one failed try proves nothing.
        let mut tries = (0..10).map(|nth| {
            std::thread::sleep(Duration::from_millis(nth * 2));
            Lock::try_take(&self.path.join("busy"))
        });
        let lock = tries.find_map(Result::transpose).transpose()?;
        match (lock, self.lock_holder(Some(client))?) {
            (_, Some((name, left))) => Err(problem(
                format!("run {id} belongs to another client, {name}"),
                format!("it is free once that client pauses it, or is quiet for {left} s more"),
            )),
            (None, None) => Err(problem(
                format!("run {id} belongs to another client, which is working on it"),
                "wait for that to end",
            )),
            (Some(lock), None) => self.renew(client).map(|()| lock),
        }
    }

    /// Extends the lease of `client`, unless another client has taken the run meanwhile.
    pub fn renew(&self, client: &Client) -> Result<()> {
        if self.lock_holder(Some(client))?.is_some() {
            return Ok(());
        }
        let until = SystemTime::now() + client.idle_timeout;
        let lease = Lease { client: client.id.clone(), name: client.name.clone(), until };
        format::save(&self.path.join(LEASE), &lease)
    }

    pub fn release(&self) -> Result<()> {
        file::remove(&self.path.join(LEASE))
    }
}
