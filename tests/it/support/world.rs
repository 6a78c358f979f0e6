use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::{CRATE, FIX, Files, Repo, engine, skip};

/// A temporary folder that holds a test's projects, remotes and machines, and is gone afterwards.
pub struct World {
    _folder: tempfile::TempDir,
    root: PathBuf,
    pub sandbox: &'static str,
    repos: RefCell<Vec<Repo>>,
}

impl World {
    fn new(sandbox: &'static str) -> Self {
        let folder = tempfile::Builder::new().prefix("keep-test").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let settings = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n\
                        [protocol \"file\"]\nallow = always\n[core]\neditor = true\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        std::fs::write(root.join("gitconfig"), settings).unwrap();
        Self { _folder: folder, root, sandbox, repos: RefCell::default() }
    }

    /// For what is the same in every sandbox.
    pub fn local() -> Self {
        Self::new("local")
    }

    /// Docker where there is an engine.
    pub fn either() -> Self {
        Self::new(if engine().is_some() { "docker" } else { "local" })
    }

    /// `None`, and a word that the test is skipped, where there is no engine.
    pub fn docker() -> Option<Self> {
        if engine().is_none() {
            skip("a container engine on this machine");
        }
        engine().map(|_| Self::new("docker"))
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A folder on the machine whose ledger and caches are called `machine`.
    pub fn folder_on(&self, machine: &str, name: &str, files: Files) -> Repo {
        let repo = Repo::new(&self.root, name, machine, self.sandbox);
        super::tools::seed_tools(&repo.keep_home);
        repo.write(files);
        self.repos.borrow_mut().push(repo.clone());
        repo
    }

    pub fn folder(&self, name: &str, files: Files) -> Repo {
        self.folder_on("laptop", name, files)
    }

    /// The usual crate with `files` on top, committed, and with no remote.
    pub fn committed(&self, files: Files) -> Repo {
        let repo = self.folder("project", &[CRATE, &[(".gitignore", "/target\n")], files].concat());
        repo.git("init -q");
        repo.commit();
        repo
    }

    /// The same, pushed to a remote.
    pub fn published(&self, files: Files) -> Repo {
        let repo = self.committed(files);
        repo.git("init -q --bare ../origin.git");
        repo.git("remote add origin ../origin.git");
        repo.publish();
        repo
    }

    /// The same, with `tests/twice.rs` kept and red.
    pub fn red(&self, files: Files) -> Repo {
        let repo = self.published(files);
        repo.pin("tests/twice.rs").publish();
        repo
    }

    pub fn green(&self) -> Repo {
        let repo = self.red(&[]);
        repo.put("src/lib.rs", FIX).publish();
        repo
    }

    /// The remote, as another machine clones it.
    pub fn clone(&self, name: &str, options: &str) -> Repo {
        let repo = self.folder_on(&format!("{name}-machine"), name, &[]);
        repo.git(&format!("clone -q {options} file://{}/origin.git .", self.root.display()));
        repo
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for repo in
            self.repos.take().iter().filter(|repo| self.sandbox == "docker" && repo.path.is_dir())
        {
            repo.keep("clean");
        }
    }
}
