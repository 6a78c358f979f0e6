//! The copy in which an agent works. It is a repository of its own, so nothing that the agent does with git
//! reaches the user's. It lasts from one turn to the next for the sake of its `target/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{BTreeMap, FileEdits, TreeContent, changes};
use crate::model::path::{self, MirrorPath, RepoPath};
use crate::model::problem::problem;
use crate::os::file;
use crate::os::home::CheckoutDirs;
use crate::os::lock::Lock;
use crate::project::Project;
use crate::project::git::Git;

/// The directory in the copy for the prompt, the logs and disputes.
const NOTES: &str = ".keep-agent";

/// The files that tools leave behind, which are no part of a change.
const LITTER: &[&str] =
    &[".aider*", "**/.claude/settings.local.json", "*.snap.new", "*.pending-snap", ".DS_Store"];

pub struct Scratch {
    /// The stand-in for `/`, so that paths which leave the tree lead where they do outside.
    top: PathBuf,
    root: MirrorPath,
    workspace: RepoPath,
    _lock: Lock,
}

impl Scratch {
    pub fn open(project: &Project, checkout: &CheckoutDirs) -> Result<Self> {
        let lock = Lock::try_take(&checkout.scratch_lock)?.ok_or_else(|| {
            problem("an agent is at work on this checkout already", "wait for that command to end")
        })?;
        Ok(Self {
            // Cargo does not look for a workspace above `target/package`.
            top: checkout.cache.join("scratch/target/package"),
            root: MirrorPath::default().join(crate::project::as_text(&project.root)?),
            workspace: project.workspace.clone(),
            _lock: lock,
        })
    }

    pub fn root(&self) -> PathBuf {
        self.top.join(&*self.root)
    }

    pub fn workspace(&self) -> PathBuf {
        self.root().join(&*self.workspace).components().collect()
    }

    /// The directory for notes, from the workspace root.
    pub fn notes(&self) -> &'static Path {
        Path::new(NOTES)
    }

    /// Makes the copy hold `content` and nothing else but build output, as its one commit.
    pub fn materialize(&self, content: TreeContent<'_>) -> Result<()> {
        let wanted: BTreeSet<MirrorPath> =
            content.paths().map(|at| content.files.to_mirror_path(at)).collect();
        let dirs: BTreeSet<&str> =
            wanted.iter().flat_map(|file| path::ancestors(path::parent(file))).collect();
        let target = content.files.to_mirror_path(&self.workspace.join("target"));
        let mut pending = vec![MirrorPath::default()];
        while let Some(dir) = pending.pop() {
            for entry in std::fs::read_dir(self.top.join(&*dir)).into_iter().flatten().flatten() {
                let at = dir.join(&entry.file_name().to_string_lossy());
                match entry.file_type()?.is_dir() {
                    true if dirs.contains(at.as_str()) => pending.push(at),
                    true if at == target => {}
                    false if wanted.contains(&at) => {}
                    _ => file::remove(&entry.path())?,
                }
            }
        }
        for path in content.paths() {
            let rooted = content.files.to_mirror_path(path);
            if !content.has(path, &changes::read(&self.top, &rooted)?) {
                let one = BTreeMap::from([(rooted, content.version(path)?)]);
                changes::write(&self.top, &one, file::WriteMode::Cache)?;
            }
        }
        let tracked: Vec<&str> =
            content.paths().map(RepoPath::as_str).filter(|at| !path::is_outside(at)).collect();
        Git::create(&self.root(), Some(&tracked), "The project as it stands")?;
        self.hide_litter()
    }

    fn hide_litter(&self) -> Result<()> {
        let lines =
            [&[NOTES, &format!("/{}", self.workspace.join("target"))], LITTER].concat().join("\n");
        file::write(
            &self.root().join(".git/info/exclude"),
            lines.as_bytes(),
            file::WriteMode::Cache,
        )
    }

    /// Reads the differences between the copy and `content`, whatever was staged or committed in it.
    pub fn changes(&self, content: TreeContent<'_>) -> Result<FileEdits> {
        file::remove(&self.root().join(".git"))?;
        file::make_dir(&self.root())?;
        Git::create(&self.root(), Some(&[]), "Nothing")?;
        self.hide_litter()?;
        let target = self.workspace.join("target");
        let listed = Git::discover(&self.root())?.map(|git| git.list_working("", &[&target]));
        let listed = listed.transpose()?.unwrap_or_default();
        // Cargo writes a lock file wherever it is run, and a project that has none does not want one.
        let is_new_work =
            |path: &String| path::file_name(path) != "Cargo.lock" && !self.is_built(path);
        let mut paths: BTreeSet<_> =
            listed.into_iter().filter(is_new_work).map(RepoPath::new).collect();
        paths.extend(content.paths().cloned());
        let mut found = FileEdits::new();
        for path in &paths {
            let version = changes::read(&self.top, &content.files.to_mirror_path(path))?;
            if !content.has(path, &version) {
                found.insert(path.to_owned(), version);
            }
        }
        Ok(found)
    }

    fn is_built(&self, file: &str) -> bool {
        let is_output = |dir| self.root().join(dir).join("CACHEDIR.TAG").exists();
        path::ancestors(path::parent(file)).filter(|dir| !dir.is_empty()).any(is_output)
    }
}
