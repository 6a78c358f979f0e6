//! The one pipeline by which any test runs: copy the tree, build, list, run, retry.
//! It does not know why it is asked.
//!
//! [`Runner::run`] takes kept tests through it, [`Runner::suite`] the project's own, and
//! [`Runner::examine`] one test under changed conditions.

mod build_output;
mod cargo;
pub mod causes;
mod copy;
mod environment;
mod experiment;
mod image;
mod kept;
mod list;
mod prune;
mod remap_paths;
mod result_cache;
pub mod retry;
mod services;
mod session;
mod suite;
mod verdict;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::in_place::TestIndex;
use crate::model::digest::Digest;
use crate::model::event::Observer;
use crate::model::outcome::SandboxKind;
use crate::model::path::{RepoPath, SandboxPath};
use crate::model::problem::problem;
use crate::model::test::TestResult;
use crate::os::file;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::os::lock::Lock;
use crate::project::Project;
use crate::project::cargo::toolchain::InstalledToolchain;
use crate::project::cargo::{cargo_home, threads};
use crate::project::tree::Snapshot;
use crate::sandbox::{self, CacheAccess, Sandbox, SandboxConfig};
use crate::store::config::Config;
use copy::mirror::Mirror;
pub use experiment::{ExperimentRunner, ExperimentSubject, Observation};
pub use kept::{FIRST_ARGUMENT, Job, KeptRun, Purpose, VariantRun, Variation};
pub use services::RunningService;
pub use suite::Suite;

/// The holder of a checkout's copy and build cache, which one run at a time may use.
pub struct Runner<'a> {
    project: &'a Project,
    home: &'a UserDirs,
    checkout: &'a CheckoutDirs,
    observer: &'a dyn Observer,
    lock: Lock,
}

/// The reason that a step of the pipeline could not be taken.
enum RunError {
    /// The project is at fault, as with a broken manifest. This is the result of each test that it stops.
    Project(Box<TestResult>),
    /// The machine or the sandbox is at fault, so no test has a result.
    Infrastructure(anyhow::Error),
}

impl From<anyhow::Error> for RunError {
    fn from(error: anyhow::Error) -> Self {
        Self::Infrastructure(error)
    }
}

impl From<TestResult> for RunError {
    fn from(result: TestResult) -> Self {
        Self::Project(result.into())
    }
}

impl RunError {
    fn into_test_result(self) -> Result<TestResult> {
        match self {
            Self::Project(result) => Ok(*result),
            Self::Infrastructure(error) => Err(error),
        }
    }
}

/// The time limits in seconds, and the number of tests that run at once.
struct Limits {
    timeout: u32,
    build_timeout: u32,
    jobs: usize,
}

/// The inputs that stay the same throughout one run.
struct RunContext<'a> {
    project: &'a Project,
    checkout: &'a CheckoutDirs,
    observer: &'a dyn Observer,
    snapshot: &'a Snapshot,
    index: TestIndex<'a>,
    config: &'a Config,
    limits: Limits,
    toolchain: InstalledToolchain,
    sandbox: Box<dyn Sandbox>,
    services: services::ServicePlan,
    /// The digests of the kept tests that failed last time, which run first.
    failed_last: BTreeSet<Digest>,
    /// Whether the run is no verdict, so that code which was lent to the tree may be taken out again.
    is_trial: bool,
    /// The number of packages that a build may need, once they have been resolved.
    packages: Cell<usize>,
}

impl RunContext<'_> {
    /// Converts a path in the tree to the path at which the sandbox sees its copy.
    fn in_sandbox(&self, path: &RepoPath) -> SandboxPath {
        self.sandbox.info().paths.copy.join(&self.snapshot.files.to_mirror_path(path))
    }

    fn workspace_in_sandbox(&self) -> SandboxPath {
        self.in_sandbox(&self.snapshot.layout.workspace)
    }

    fn vendor(&self) -> PathBuf {
        vendor_of(self.checkout)
    }
}

fn vendor_of(checkout: &CheckoutDirs) -> PathBuf {
    checkout.cache.join("vendor")
}

impl<'a> Runner<'a> {
    /// Waits for the cache lock.
    pub fn open(
        project: &'a Project,
        home: &'a UserDirs,
        checkout: &'a CheckoutDirs,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let lock = Lock::take(&checkout.cache_lock, "the build cache", observer)?;
        // The files inside are writable by their group, so the directory itself is closed to others.
        file::make_dir(&checkout.cache)?;
        std::fs::set_permissions(&checkout.cache, std::fs::Permissions::from_mode(0o700))
            .with_context(|| format!("cannot use {}", checkout.cache.display()))?;
        Ok(Self { project, home, checkout, observer, lock })
    }

    /// Whether another command held the cache when this one asked for it.
    pub fn has_waited(&self) -> bool {
        self.lock.has_waited
    }

    fn context(
        &self,
        kind: SandboxKind,
        snapshot: &'a Snapshot,
        config: &'a Config,
        cache_access: CacheAccess,
    ) -> Result<RunContext<'a>> {
        let toolchain = InstalledToolchain::find_cached(
            self.project,
            &snapshot.files,
            &self.checkout.cache.join("toolchain"),
        )?;
        let cargo_home = cargo_home()
            .ok_or_else(|| problem("cannot find cargo's home directory", "set CARGO_HOME"))?;
        let sandbox_config = SandboxConfig {
            home: self.home.clone(),
            checkout: self.checkout.clone(),
            copy: Mirror::root_of(self.checkout),
            vendor: vendor_of(self.checkout),
            private: std::env::home_dir()
                .into_iter()
                .chain([cargo_home.clone(), self.project.root.clone(), self.home.state.clone()])
                .collect(),
            cargo_home,
            sysroot: toolchain.sysroot.clone(),
            rustc: toolchain.rustc.clone(),
            cargo: toolchain.cargo.clone(),
            memory: config.memory.get(),
            image: image::source(snapshot, config, self.checkout)?,
            cache_access,
        };
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs =
            config.jobs.map(usize::from).or_else(|| threads::limit(snapshot, cpus)).unwrap_or(cpus);
        let sandbox = sandbox::open(kind, sandbox_config, self.observer)?;
        Ok(RunContext {
            project: self.project,
            checkout: self.checkout,
            observer: self.observer,
            snapshot,
            index: TestIndex::new(snapshot),
            config,
            limits: Limits {
                timeout: config.timeout.get(),
                build_timeout: config.build_timeout.get(),
                jobs,
            },
            toolchain,
            services: services::ServicePlan::new(config, &*sandbox, self.observer)?,
            sandbox,
            failed_last: BTreeSet::new(),
            is_trial: false,
            packages: Cell::new(0),
        })
    }
}
