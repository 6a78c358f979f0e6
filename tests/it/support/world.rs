use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{CRATE, FIX, Files, Repo, Template, engine, skip};

static RED: Template = Template::new(|world| _ = world.pinned(&[]));
static GREEN: Template = Template::new(|world| _ = world.red().put("src/lib.rs", FIX).publish());

/// A temporary directory that holds a test's projects, remotes and machines, and is gone afterwards.
pub struct World {
    /// It holds `root`, and beside it the `TMPDIR` of every command.
    dir: tempfile::TempDir,
    root: PathBuf,
    pub sandbox: &'static str,
    repos: RefCell<Vec<Repo>>,
}

impl World {
    fn new(sandbox: &'static str) -> Self {
        let dir = tempfile::Builder::new().prefix("keep-test").tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("world");
        std::fs::create_dir(&root).unwrap();
        let settings = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n\
                        [protocol \"file\"]\nallow = always\n[core]\neditor = true\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        std::fs::write(root.join("gitconfig"), settings).unwrap();
        Self { dir, root, sandbox, repos: RefCell::default() }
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

    /// A directory on the machine whose ledger and caches are called `machine`.
    pub fn dir_on(&self, machine: &str, name: &str, files: Files) -> Repo {
        let repo = Repo::new(&self.root, name, machine, self.sandbox);
        super::tools::seed_tools(&repo.keep_home);
        repo.write(files);
        self.repos.borrow_mut().push(repo.clone());
        repo
    }

    pub fn dir(&self, name: &str, files: Files) -> Repo {
        self.dir_on("laptop", name, files)
    }

    /// The usual crate with `files` on top, committed, and with no remote.
    pub fn committed(&self, files: Files) -> Repo {
        let repo = self.dir("project", &[CRATE, &[(".gitignore", "/target\n")], files].concat());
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

    /// The same, with `tests/twice.rs` kept and red. The pin is made in this worktree, so rule 5 holds it, the
    /// test has been seen red, and the build cache is warm.
    pub fn pinned(&self, files: Files) -> Repo {
        let repo = self.published(files);
        repo.pin("tests/twice.rs").publish();
        repo
    }

    /// Copies `template` into this world, and returns its project.
    pub fn copy(&self, template: &Template) -> Repo {
        template.write_to(&self.root);
        let repo = self.dir("project", &[]);
        repo.git("update-index -q --refresh");
        repo
    }

    /// A copy of `pinned(&[])`, which needs no build. [`Template`] says what a copy lacks.
    pub fn red(&self) -> Repo {
        self.copy(&RED)
    }

    /// The same, with the fix pushed.
    pub fn green(&self) -> Repo {
        self.copy(&GREEN)
    }

    /// The remote, as another machine clones it.
    pub fn clone(&self, name: &str, options: &str) -> Repo {
        let repo = self.dir_on(&format!("{name}-machine"), name, &[]);
        repo.git(&format!("clone -q {options} file://{}/origin.git .", self.root.display()));
        repo
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.sandbox == "docker" {
            // Only a checkout that has a cache can have anything in the engine.
            let has_run = |repo: &&Repo| repo.keep_home.join("cache/checkouts").is_dir();
            for repo in self.repos.take().iter().filter(has_run).filter(|repo| repo.path.is_dir()) {
                repo.keep("clean");
            }
        }
        // A test may have left a directory that its owner cannot enter, which `TempDir` would skip in silence.
        if std::fs::remove_dir_all(self.dir.path()).is_err() {
            let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.dir.path()).output();
        }
    }
}
