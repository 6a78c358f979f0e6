//! The Cargo workspace that a command works on, with its `.keep/` and what this machine has recorded of it.
//! Features take a [`Workspace`] and get their trees, pins and runs from it.

mod invocation;
pub mod patches;
mod pins;
mod running;
mod test_place;

use std::cell::Cell;
use std::path::Path;

use anyhow::Result;

use crate::audit::trunk::Trunk;
use crate::model::outcome::SandboxKind;
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::project::Project;
use crate::project::tree::{Snapshot, Tree};
use crate::store::Store;
use crate::store::config::Config;
use crate::store::journal::Journals;
use crate::store::ledger::Ledger;
use crate::store::runs::RunRecords;
pub use invocation::{Frontend, Invocation, Settings};
pub use test_place::TestPlace;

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
        Snapshot::take(&self.project, &self.checkout, tree, &config.include_patterns())
    }

    /// Takes a snapshot of the commit that `working` stands on.
    pub fn committed(&self, working: &Snapshot, config: &Config) -> Result<Snapshot> {
        self.snapshot(&Tree::Patched(working.head.clone(), Default::default()), config)
    }

    pub fn head(&self) -> Result<Option<CommitId>> {
        Ok(self.project.git.as_ref().map(|git| git.head()).transpose()?.flatten())
    }

    pub fn commit(&self, revision: &str) -> Result<CommitId> {
        let Some(git) = &self.project.git else {
            let root = self.project.root.display();
            let message = format!("there is no `{revision}`: {root} is not in a git repository");
            return Err(problem(message, "leave out the revision"));
        };
        git.commit(revision)
    }

    /// Finds the merge base of HEAD and `base`, so that tests which the trunk has gained since do not look lost.
    pub fn fork_point(&self, base: &str) -> Result<CommitId> {
        let base = self.commit(base)?;
        let Some((git, head)) = self.project.git.as_ref().zip(self.head()?) else {
            return Ok(base);
        };
        Ok(git.merge_base(&head, std::slice::from_ref(&base))?.unwrap_or(base))
    }

    pub fn trunk(&self) -> Result<Trunk> {
        Trunk::find(&self.project, None, None)
    }
}
