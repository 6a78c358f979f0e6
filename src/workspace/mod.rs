//! The Cargo workspace that a command works on, with its `.keep/` and what this machine has recorded of it.
//! Features take a [`Workspace`] and get their trees, pins and runs from it.

mod invocation;
pub mod patches;
mod pins;
mod running;

use std::cell::Cell;
use std::path::Path;

use anyhow::Result;

use crate::audit::trunk::Trunk;
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::model::verdict::SandboxKind;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::project::Project;
use crate::project::tree::{Snapshot, Tree};
use crate::store::Store;
use crate::store::config::Config;
use crate::store::journal::Journals;
use crate::store::ledger::Ledger;
use crate::store::runs::RunRecords;
pub use invocation::{Frontend, Invocation, Settings};

/// One Cargo workspace, opened for a command.
///
/// There are two locks. The cache lock is long, and is held by a [`Runner`]. The store lock is short, and
/// nothing waits for the cache lock while it holds the store lock.
pub struct Workspace<'a> {
    pub project: Project,
    pub home: UserDirs,
    pub checkout: CheckoutDirs,
    pub store: Store,
    pub ledger: Ledger,
    pub frontend: &'a dyn Frontend,
    sandbox: Cell<Option<SandboxKind>>,
}

impl<'a> Workspace<'a> {
    /// Opens the workspace that holds `start`.
    pub fn open(start: &Path, settings: Settings<'a>) -> Result<Self> {
        Self::of(Project::locate(start)?, settings)
    }

    pub fn of(project: Project, settings: Settings<'a>) -> Result<Self> {
        let home = UserDirs::locate()?;
        let workspace = project.workspace_root();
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

    pub fn config(&self) -> Result<Config> {
        Config::load(&self.store)
    }

    pub fn runs(&self) -> RunRecords {
        RunRecords::new(&self.checkout)
    }

    pub fn journals(&self) -> Journals {
        Journals::new(&self.checkout)
    }

    pub fn working_tree(&self) -> Result<Snapshot> {
        self.snapshot(&Tree::Working, &self.config()?)
    }

    pub fn snapshot(&self, tree: &Tree, config: &Config) -> Result<Snapshot> {
        let include: Vec<&str> = config.include.iter().map(|pattern| pattern.0.as_str()).collect();
        Snapshot::take(&self.project, &self.checkout, tree, &include)
    }

    pub fn head(&self) -> Result<Option<CommitId>> {
        Ok(self.project.git.as_ref().map(|git| git.head()).transpose()?.flatten())
    }

    pub fn commit(&self, revision: &str) -> Result<CommitId> {
        let git = self.project.git.as_ref().ok_or_else(|| {
            problem(
                format!(
                    "there is no `{revision}`: {} is not in a git repository",
                    self.project.root.display()
                ),
                "leave out the revision",
            )
        })?;
        git.commit(revision)
    }

    /// Where the working tree's history left `base`. What the trunk has gained since is not lost here.
    pub fn fork_point(&self, base: &str) -> Result<CommitId> {
        let base = self.commit(base)?;
        let Some(git) = &self.project.git else { return Ok(base) };
        let fork = git
            .head()?
            .map(|head| git.merge_base(&head, std::slice::from_ref(&base)))
            .transpose()?;
        Ok(fork.flatten().unwrap_or(base))
    }

    pub fn trunk(&self) -> Result<Trunk> {
        Trunk::find(&self.project, None, None)
    }
}
