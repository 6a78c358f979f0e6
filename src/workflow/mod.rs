//! The steps that a user names: add, triage, accept, check, prove. It knows nothing of the terminal.

mod accept;
pub mod add;
pub mod agent;
pub mod approve;
mod arnx;
mod brief;
mod candidate;
mod causes;
pub mod check;
pub mod clean;
pub mod demo;
pub mod dispute;
pub mod doctor;
mod drafts;
pub mod edits;
mod equip;
pub mod flake;
mod gather;
pub mod guard;
mod hold;
pub mod init;
mod notices;
mod patches;
mod product_copies;
mod promote;
pub mod push;
pub mod repair;
mod reported;
mod resolve;
pub mod review;
mod status;
pub mod suite;
mod teeth;
pub mod triage;
mod trial;

use std::cell::Cell;
use std::path::Path;

use anyhow::Result;

use crate::audit::trunk::Trunk;
use crate::audit::{self, Audit, Scope};
use crate::model::event::Observer;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::problem::NoEngine;
use crate::model::record::{Author, CommitId, Record};
use crate::model::verdict::SandboxKind;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::os::lock::Lock;
use crate::project::Project;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::{Job, Purpose, Run, Runner};
use crate::sandbox::docker::Engine;
use crate::store::Store;
use crate::store::config::Config;
pub use crate::store::findings::Reported;
use crate::store::ledger::{Ledger, LocalRecord};
use crate::store::user_config::UserConfig;

/// Whoever drives a workflow.
pub trait Frontend: Observer {
    /// Whether a person is there to be asked.
    fn is_interactive(&self) -> bool;

    /// Asks that person whether tests may run without a container.
    fn may_run_locally(&self, why: &NoEngine) -> Result<bool>;
}

/// What every step is given, whatever the project.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub frontend: &'a dyn Frontend,
    /// The user's explicit choice.
    pub sandbox: Option<SandboxKind>,
}

/// One workspace, with its `.keep/` and this machine's records of it.
///
/// There are two locks. The cache lock is long, and is held by a [`Runner`]. The store lock is short, and
/// nothing waits for the cache lock while it holds the store lock.
pub struct Workspace<'a> {
    project: Project,
    home: UserDirs,
    checkout: CheckoutDirs,
    store: Store,
    ledger: Ledger,
    frontend: &'a dyn Frontend,
    sandbox: Cell<Option<SandboxKind>>,
}

impl<'a> Workspace<'a> {
    /// For the workspace that holds `start`.
    pub fn open(start: &Path, settings: Settings<'a>) -> Result<Self> {
        Self::of(Project::locate(start)?, settings)
    }

    fn of(project: Project, settings: Settings<'a>) -> Result<Self> {
        let (home, workspace) = (UserDirs::locate()?, project.workspace_root());
        Ok(Self {
            checkout: home.checkout(&workspace),
            store: Store::new(&workspace),
            ledger: Ledger::new(&home),
            home,
            project,
            frontend: settings.frontend,
            sandbox: Cell::new(settings.sandbox),
        })
    }

    fn lock_store(&self) -> Result<Lock> {
        Lock::take(&self.checkout.store_lock, ".keep/", self.frontend)
    }

    fn runner(&self) -> Result<Runner<'_>> {
        Runner::open(&self.project, &self.home, &self.checkout, self.frontend)
    }

    fn snapshot(&self, tree: &Tree, config: &Config) -> Result<Snapshot> {
        let include: Vec<&str> = config.include.iter().map(|pattern| pattern.0.as_str()).collect();
        Snapshot::take(&self.project, &self.checkout, tree, &include)
    }

    fn run(
        &self,
        runner: &Runner<'_>,
        snapshot: &Snapshot,
        config: &Config,
        jobs: &[Job],
        purpose: Purpose,
    ) -> Result<Run> {
        let run = self.in_sandbox(|kind| runner.run(kind, snapshot, config, jobs, purpose))?;
        if !run.cached {
            self.prune(runner)?;
        }
        Ok(run)
    }

    /// Works in the sandbox that the user chose, else in Docker, else locally if the user has agreed to that.
    fn in_sandbox<T>(&self, work: impl Fn(SandboxKind) -> Result<T>) -> Result<T> {
        let user = UserConfig::load(&self.home.config)?;
        match work(self.sandbox_kind()) {
            Err(error) if self.sandbox.get().is_none() && self.falls_back(&error, &user)? => {
                self.sandbox.set(Some(SandboxKind::Local));
                work(SandboxKind::Local)
            }
            other => other,
        }
    }

    /// The sandbox that runs have used, or will try first.
    fn sandbox_kind(&self) -> SandboxKind {
        self.sandbox.get().unwrap_or(SandboxKind::Docker)
    }

    fn prune(&self, runner: &Runner<'_>) -> Result<()> {
        let limit = UserConfig::load(&self.home.config)?.cache_limit;
        for pruned in runner.prune(u64::from(limit.get()) << 20)? {
            // What an engine holds for it goes too. If none answers, `clean` can see to that later.
            let _ = Engine::connect(&self.home).and_then(|engine| engine.remove_all(&pruned.label));
        }
        Ok(())
    }

    fn falls_back(&self, error: &anyhow::Error, user: &UserConfig) -> Result<bool> {
        match (error.downcast_ref::<NoEngine>(), user.local_without_engine) {
            (Some(_), Some(answer)) => Ok(answer),
            (Some(why), None) if self.frontend.is_interactive() => {
                let answer = self.frontend.may_run_locally(why)?;
                UserConfig::save_local_without_engine(&self.home.config, answer)?;
                Ok(answer)
            }
            _ => Ok(false),
        }
    }

    fn head(&self) -> Result<Option<CommitId>> {
        Ok(self.project.git.as_ref().map(|git| git.head()).transpose()?.flatten())
    }

    fn trunk(&self) -> Result<Trunk> {
        Trunk::find(&self.project, None, None)
    }

    fn scope<'s>(&'s self, trunk: &'s Trunk) -> Scope<'s> {
        Scope {
            project: &self.project,
            checkout: &self.checkout,
            ledger: &self.ledger,
            files: &self.store,
            trunk,
            is_working_tree: true,
        }
    }

    /// The working tree's pins. They stay as they are for as long as the lock is held.
    fn audit(&self, trunk: &Trunk) -> Result<(Audit, Lock)> {
        let lock = self.lock_store()?;
        Ok((audit::audit(&self.scope(trunk))?, lock))
    }

    fn author(&self) -> Result<Author> {
        audit::person::author(&self.project, self.frontend.is_interactive())
    }

    /// Adds records, whose files are in place already. The order means that wherever this is cut short, the
    /// manifest holds no approval that the ledger lacks, and the ledger demands no record that it lacks.
    fn record(&self, mut manifest: Manifest, records: &[(Id, Record)]) -> Result<()> {
        for (id, record) in records {
            self.ledger.add_record(record)?;
            manifest.insert(id, record.clone());
        }
        self.store.save_manifest(&manifest)?;
        let branch = audit::branch_of(&self.project)?;
        let made = records.iter().map(|(id, record)| LocalRecord {
            id: id.clone(),
            hash: record.hash.clone(),
            branch: branch.clone(),
        });
        self.ledger.add_made(&self.project.worktree_identity(), made)
    }
}

/// The ids that a person meant, or all of `known` if none was typed.
fn choose_all<'a>(
    typed: &[String],
    known: impl IntoIterator<Item = &'a Id> + Clone,
    noun: &str,
) -> Result<std::collections::BTreeSet<Id>> {
    if typed.is_empty() {
        return Ok(known.into_iter().cloned().collect());
    }
    typed.iter().map(|typed| Id::choose(typed, known.clone(), noun)).collect()
}
