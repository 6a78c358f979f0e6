//! The one path by which any test runs: plan, place, build, supervise, judge.
//! It does not know why it is asked.

mod build;
mod built;
pub mod causes;
mod confirm;
mod dependencies;
mod environment;
mod execute;
mod explain;
mod freshness;
mod image;
mod job;
mod judge;
mod lints;
mod mirror;
mod overlay;
mod own;
mod passes;
mod plan;
mod proof;
mod prune;
mod repository;
mod run_by_tests;
mod services;
mod session;
mod signs;
mod unification;
mod vendored;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::model::candidate::TRIAL_RUNS;
use crate::model::digest::Digest;
use crate::model::event::{Event, Observer};
use crate::model::problem::problem;
use crate::model::verdict::{Case, Environment, FileResult, SandboxKind, Status};
use crate::os::file;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::os::lock::Lock;
use crate::project::Project;
use crate::project::cargo::toolchain::Toolchain;
use crate::project::cargo::{cargo_home, threads};
use crate::project::tree::Snapshot;
use crate::sandbox::{self, CacheAccess, Sandbox, SandboxConfig};
use crate::store::config::Config;
use confirm::Lessons;
pub use execute::FIRST_ARGUMENT;
pub use job::Job;
use job::Prepared;
use mirror::Mirror;
pub use own::{Lab, Observation, Subject, Suite};
pub use services::Held;
use session::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A verdict, as quickly as it can be had. With `recall`, a tree that has passed is not run again.
    Verdict { recall: bool },
    /// One test at a time, this many times, with no second look and no record.
    Trial(usize),
}

pub struct Run {
    /// In the order of the jobs.
    pub files: Vec<FileResult>,
    pub environment: Environment,
    pub cached: bool,
    /// Of the tree's content.
    pub tree: Digest,
    pub hints: BTreeSet<String>,
}

impl Run {
    pub fn red_cases(&self) -> Vec<&Case> {
        let cases = self.files.iter().flat_map(|file| &file.cases);
        cases.filter(|case| case.status.is_red()).collect()
    }
}

/// Holds a checkout's copy and build cache, which one run at a time may use.
pub struct Runner<'a> {
    project: &'a Project,
    home: &'a UserDirs,
    checkout: &'a CheckoutDirs,
    observer: &'a dyn Observer,
    _lock: Lock,
}

struct Limits {
    timeout: u32,
    build_timeout: u32,
    jobs: usize,
}

/// What stays the same throughout one run.
struct Context<'a> {
    project: &'a Project,
    checkout: &'a CheckoutDirs,
    observer: &'a dyn Observer,
    snapshot: &'a Snapshot,
    config: &'a Config,
    limits: Limits,
    toolchain: Toolchain,
    sandbox: Box<dyn Sandbox>,
    services: services::Roster,
    failed_last: BTreeSet<Digest>,
}

impl Context<'_> {
    /// A path in the tree, as the sandbox sees it.
    fn in_sandbox(&self, path: &str) -> String {
        format!("{}/{}", self.sandbox.info().paths.copy, self.snapshot.files.rooted(path))
    }

    fn vendor(&self) -> PathBuf {
        vendor_of(self.checkout)
    }
}

fn vendor_of(checkout: &CheckoutDirs) -> PathBuf {
    checkout.cache.join("vendor")
}

impl<'a> Runner<'a> {
    /// Waits for its turn.
    pub fn open(
        project: &'a Project,
        home: &'a UserDirs,
        checkout: &'a CheckoutDirs,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let lock = Lock::take(&checkout.cache_lock, "the build cache", observer)?;
        // What is inside is writable by its group, so the directory itself is closed to others.
        file::make_dir(&checkout.cache)?;
        let closed =
            std::fs::set_permissions(&checkout.cache, std::fs::Permissions::from_mode(0o700));
        closed.with_context(|| format!("cannot use {}", checkout.cache.display()))?;
        Ok(Self { project, home, checkout, observer, _lock: lock })
    }

    pub fn run(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        jobs: &[Job],
        purpose: Purpose,
    ) -> Result<Run> {
        let mut lessons = Lessons::load(self.checkout);
        let failed_last = lessons.failed_last();
        let context =
            Context { failed_last, ..self.context(kind, snapshot, config, CacheAccess::Read)? };
        let (environment, tree) =
            (context.sandbox.info().environment.clone(), snapshot.files.digest());
        let slot = passes::Slot::new(&context, &tree, jobs);
        if let Some(files) =
            (purpose == Purpose::Verdict { recall: true }).then(|| slot.recall(&context)).flatten()
        {
            return Ok(Run { files, environment, cached: true, tree, hints: BTreeSet::new() });
        }

        let mut session = Session::start(&context)?;
        self.observer.notify(Event::Starting { files: jobs.len(), environment: &environment });
        let (mut files, mut tests) = (Vec::new(), Vec::new());
        for job in jobs {
            match Prepared::new(job, snapshot, &context.sandbox.info().compiler) {
                Ok(test) => tests.push(test),
                Err(verdict) => files.push(job.synthetic(&verdict)),
            }
        }
        for (test, why) in tests.iter().filter_map(|test| Some((test, test.obstacle.as_ref()?))) {
            self.observer.notify(Event::Detail(&format!(
                "`{}` gets a binary of its own: {why}",
                test.job.id
            )));
        }
        files.extend(match purpose {
            Purpose::Verdict { .. } => confirm::together(&mut session, &tests, &mut lessons)?,
            Purpose::Trial(times) => confirm::repeat(&mut session, &tests, times, &mut lessons)?,
        });
        files.sort_by_cached_key(|file| jobs.iter().position(|job| job.id == file.id));
        anyhow::ensure!(
            files.iter().map(|file| &file.id).eq(jobs.iter().map(|job| &job.id)),
            "a test was lost on its way through the run"
        );

        let may_lack_features = |test: &&Prepared<'_>| {
            files.iter().filter(|file| file.id == test.job.id).any(|file| match file.obstacle() {
                Some(case) => matches!(case.status, Status::NoBuild | Status::Missing),
                None => purpose == Purpose::Trial(TRIAL_RUNS) && !file.is_red(),
            })
        };
        unification::note_features(&mut session, tests.iter().filter(may_lack_features))?;

        lessons.save(self.checkout)?;
        match (&session.dependencies, purpose) {
            (_, Purpose::Trial(_)) => {}
            _ if files.iter().any(FileResult::is_red) => slot.evict()?,
            (Some(dependencies), _) if !session.mirror.raced => {
                slot.record(
                    &dependencies.resolution.lock,
                    session.asks_git().then(|| snapshot.head.clone()),
                    &files,
                )?;
            }
            _ => {}
        }
        Ok(Run { files, environment, cached: false, tree, hints: session.hints })
    }

    /// Keeps all caches within `limit` bytes, and gives the checkouts whose caches were removed.
    pub fn prune(&self, limit: u64) -> Result<Vec<CheckoutDirs>> {
        prune::prune(self.home, self.checkout, limit)
    }

    fn context(
        &self,
        kind: SandboxKind,
        snapshot: &'a Snapshot,
        config: &'a Config,
        cache_access: CacheAccess,
    ) -> Result<Context<'a>> {
        let toolchain = Toolchain::find(self.project, &snapshot.files)?;
        let cargo_home = cargo_home()
            .ok_or_else(|| problem("cannot find cargo's home folder", "set CARGO_HOME"))?;
        let setup = SandboxConfig {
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
        let sandbox = sandbox::open(kind, setup, self.observer)?;
        Ok(Context {
            project: self.project,
            checkout: self.checkout,
            observer: self.observer,
            snapshot,
            config,
            limits: Limits {
                timeout: config.timeout.get(),
                build_timeout: config.build_timeout.get(),
                jobs,
            },
            toolchain,
            services: services::Roster::new(config, &*sandbox, self.observer)?,
            sandbox,
            failed_last: BTreeSet::new(),
        })
    }
}
