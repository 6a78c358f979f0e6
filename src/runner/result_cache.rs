//! The cached results of earlier runs: trees whose kept tests passed, and suites to compare with.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::copy::dependencies::Dependencies;
use super::session::Session;
use super::{Job, RunContext, Suite};
use crate::model::digest::Digest;
use crate::model::record::CommitId;
use crate::model::suite::SuiteRun;
use crate::model::test::FileResult;
use crate::os::file_stat::FileStat;
use crate::os::{cache, file};

const PASSES_KEPT: usize = 32;
const SUITES_KEPT: usize = 12;

#[derive(Serialize, Deserialize)]
struct CachedPass {
    /// The digest of the lock file that cargo arrived at, which the tree may not hold.
    lock: Digest,
    /// The commit, if the code asks git about it. For other code, committing a tree does not alter it.
    head: Option<Option<CommitId>>,
    files: Vec<FileResult>,
}

/// The place in the cache for one tree and one selection of kept tests.
pub struct CacheKey {
    dir: PathBuf,
    tree: String,
    name: String,
}

/// Hashes `subject` with both configs, the sandbox and this executable.
fn key(context: &RunContext<'_>, subject: &impl Serialize) -> Digest {
    let info = context.sandbox.info();
    let cargo_config = context.snapshot.cargo_config.for_host(&info.compiler.host).to_string();
    // Two builds of one version of this program may judge differently.
    let executable = std::env::current_exe().ok().and_then(|exe| FileStat::of(&exe));
    let program = (env!("CARGO_PKG_VERSION"), executable);
    let sandbox = (&info.identity, &context.services.images);
    Digest::of_json(&(subject, context.config, cargo_config, sandbox, program))
}

/// The path at which a run of the project's own tests is cached, to be compared with later ones. It
/// never stands in for a verdict on the tree that is asked about.
pub fn path_of_suite(context: &RunContext<'_>, suite: &Suite) -> PathBuf {
    let key = key(context, &(context.snapshot.files.digest(), &context.snapshot.head, suite));
    context.checkout.runs.join("suites").join(key.short())
}

pub fn save_suite(path: &Path, run: &SuiteRun) -> Result<()> {
    cache::save(path, run)?;
    path.parent().map_or(Ok(()), |dir| file::keep_newest(dir, SUITES_KEPT))
}

impl CacheKey {
    pub fn new(context: &RunContext<'_>, tree: &Digest, jobs: &[Job]) -> Self {
        let pins: Vec<_> =
            jobs.iter().map(|job| (&job.id, job.digest(), &job.tests, &job.writable)).collect();
        let key = key(context, &(tree, pins));
        Self {
            dir: context.checkout.runs.join("passes"),
            tree: tree.short().to_owned(),
            name: format!("{}-{key}", tree.short()),
        }
    }

    pub fn load(&self, context: &RunContext<'_>) -> Option<Vec<FileResult>> {
        let lock = || Some(Digest::of(Dependencies::saved(context)?.resolution.lock));
        let why = match cache::load::<CachedPass>(&self.dir.join(&self.name)) {
            None if self.passes_of_tree().is_ok_and(|passes| !passes.is_empty()) => {
                "the tree has passed, but with other pins, config, sandbox or cargo-keep"
            }
            None => "this tree has not passed yet",
            Some(pass) if lock().as_ref() != Some(&pass.lock) => "the dependencies have changed",
            Some(CachedPass { head: Some(head), .. }) if head != context.snapshot.head => {
                "the code asks git, and HEAD has moved"
            }
            Some(pass) => return Some(pass.files),
        };
        tracing::debug!("no cached pass: {why}");
        None
    }

    /// Caches a green run. A red one evicts every pass of its tree, whatever the selection was.
    pub fn save(&self, session: &Session<'_>, files: &[FileResult]) -> Result<()> {
        if files.iter().any(FileResult::is_red) {
            return self.passes_of_tree()?.iter().try_for_each(|pass| file::remove(pass));
        }
        let Some(resolution) = session.resolution().filter(|_| !session.mirror.raced) else {
            return Ok(());
        };
        let pass = CachedPass {
            lock: Digest::of(&resolution.lock),
            head: session.uses_git().then(|| session.context.snapshot.head.clone()),
            files: files.to_vec(),
        };
        cache::save(&self.dir.join(&self.name), &pass)?;
        file::keep_newest(&self.dir, PASSES_KEPT)
    }

    fn passes_of_tree(&self) -> Result<Vec<PathBuf>> {
        let names = file::list(&self.dir)?.into_iter().filter(|name| name.starts_with(&self.tree));
        Ok(names.map(|name| self.dir.join(name)).collect())
    }
}
