//! The records of earlier runs: trees that passed, and suites to compare with.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::dependencies::Dependencies;
use super::{Context, Job, Suite};
use crate::model::digest::Digest;
use crate::model::record::CommitId;
use crate::model::suite::SuiteRun;
use crate::model::verdict::FileResult;
use crate::os::file_stat::FileStat;
use crate::os::{cache, file};

const KEPT: usize = 32;
const SUITES_KEPT: usize = 12;

#[derive(Serialize, Deserialize)]
struct Pass {
    /// The lock file that cargo arrived at, which the tree may not hold.
    lock: Digest,
    /// The commit, for code that asks git about it. For any other, committing a tree does not alter it.
    head: Option<Option<CommitId>>,
    files: Vec<FileResult>,
}

/// The place in the record for one tree and one selection of tests.
pub struct Slot {
    dir: PathBuf,
    tree: String,
    name: String,
}

/// Of `subject`, with all else that bears on a run.
fn key(context: &Context<'_>, subject: &impl Serialize) -> Digest {
    let info = context.sandbox.info();
    let cargo_config = context.snapshot.cargo_config.for_host(&info.compiler.host).to_string();
    // Two builds of one version of this program may judge differently.
    let program = (
        env!("CARGO_PKG_VERSION"),
        std::env::current_exe().ok().and_then(|exe| FileStat::of(&exe)),
    );
    let sandbox = (&info.identity, &context.services.images);
    Digest::of_json(&(subject, context.config, cargo_config, sandbox, program))
}

fn keep_newest(dir: &Path, kept: usize) -> Result<()> {
    let mut all: Vec<PathBuf> = file::list(dir)?.iter().map(|name| dir.join(name)).collect();
    all.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|found| found.modified()).ok())
    });
    all.iter().skip(kept).try_for_each(|old| file::remove(old))
}

/// Where a run of the project's own tests is kept, to be compared with later ones. It never stands in for
/// a verdict on the tree that is asked about.
pub fn place_of_suite(context: &Context<'_>, suite: &Suite) -> PathBuf {
    let key = key(context, &(context.snapshot.files.digest(), &context.snapshot.head, suite));
    context.checkout.runs.join("suites").join(key.short())
}

pub fn record_suite(place: &Path, run: &SuiteRun) -> Result<()> {
    cache::save(place, run)?;
    place.parent().map_or(Ok(()), |dir| keep_newest(dir, SUITES_KEPT))
}

impl Slot {
    pub fn new(context: &Context<'_>, tree: &Digest, jobs: &[Job]) -> Self {
        let pins: Vec<_> =
            jobs.iter().map(|job| (&job.id, job.digest(), &job.tests, &job.writable)).collect();
        let key = key(context, &(tree, pins));
        Self {
            dir: context.checkout.runs.join("passes"),
            tree: tree.short().to_owned(),
            name: format!("{}-{key}", tree.short()),
        }
    }

    pub fn recall(&self, context: &Context<'_>) -> Option<Vec<FileResult>> {
        let pass: Pass = cache::load(&self.dir.join(&self.name))?;
        let same_lock = Digest::of(Dependencies::saved(context)?.resolution.lock) == pass.lock;
        (same_lock && pass.head.is_none_or(|head| head == context.snapshot.head))
            .then_some(pass.files)
    }

    pub fn record(
        &self,
        lock: &[u8],
        head: Option<Option<CommitId>>,
        files: &[FileResult],
    ) -> Result<()> {
        cache::save(
            &self.dir.join(&self.name),
            &Pass { lock: Digest::of(lock), head, files: files.to_vec() },
        )?;
        keep_newest(&self.dir, KEPT)
    }

    /// Forgets every pass of this tree, whatever the selection was.
    pub fn evict(&self) -> Result<()> {
        let names = file::list(&self.dir)?;
        names
            .iter()
            .filter(|name| name.starts_with(&self.tree))
            .try_for_each(|name| file::remove(&self.dir.join(name)))
    }
}
