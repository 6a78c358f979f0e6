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
use crate::os::file;
use crate::os::home::{CheckoutDirs, IN_TARGET, UserDirs};
use crate::project::Project;
use crate::project::tree::{FileEdits, Snapshot, Tree};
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
        let mut home = UserDirs::locate()?;
        let workspace = project.workspace_root();
        let spare = home.in_target(&workspace);
        let is_read_only = home.is_read_only();
        let ledger = Ledger::new(&home, &spare, is_read_only);
        let mut checkout = home.checkout(&workspace);
        if is_read_only {
            prepare_target(&project)?;
            home = spare;
            let CheckoutDirs { repairs, store_lock, .. } = checkout;
            let store_lock = if store_lock.exists() { store_lock } else { workspace.clone() };
            checkout = CheckoutDirs { repairs, store_lock, ..home.checkout(&workspace) };
        }
        Ok(Self {
            checkout,
            store: Store::new(&workspace),
            ledger,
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

    /// Takes a snapshot of `head` with `edits`. No edits hold a bulky file, so those are as the working tree has them.
    pub fn patched(
        &self,
        head: &Option<CommitId>,
        edits: FileEdits,
        config: &Config,
    ) -> Result<Snapshot> {
        let mut snapshot = self.snapshot(&Tree::Patched(head.clone(), edits), config)?;
        snapshot.files.share_bulky_files(&self.snapshot(&Tree::Working, config)?.files);
        Ok(snapshot)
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

/// Readies the directory that stands in for a read-only home. No commit may supply it, since it holds results.
fn prepare_target(project: &Project) -> Result<()> {
    let dir = project.workspace.join(IN_TARGET);
    if project.git.as_ref().map_or(Ok(false), |git| git.supplies(&dir))? {
        let message = format!("the home directory is read-only, and git tracks {dir}");
        return Err(problem(message, "set CARGO_KEEP_HOME to a directory that you can write to"));
    }
    let ignore = project.workspace_root().join(IN_TARGET).join(".gitignore");
    if !ignore.exists() {
        // If this is read-only too, the commands that only read still work.
        let _ = file::write(&ignore, b"*\n", file::WriteMode::Cache);
    }
    Ok(())
}
