//! The copy in which an agent works. It is a repository of its own, so nothing that the agent does with git
//! reaches the user's. It lasts from one turn to the next for the sake of its `target/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::disk::Scanner;
use super::{BTreeMap, FileEdits, Files, TreeContent, changes};
use crate::model::event::Observer;
use crate::model::path::{self, MirrorPath, RepoPath};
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
    project: Project,
    /// The file in which the hashes of its files are saved.
    stamps: PathBuf,
    _lock: Lock,
}

impl Scratch {
    /// Waits until no other agent is working on this checkout.
    pub fn open(
        project: &Project,
        checkout: &CheckoutDirs,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let lock = Lock::take(&checkout.scratch_lock, "its coding agent", observer)?;
        // Cargo does not look for a workspace above `target/package`.
        let top = checkout.scratch().join("target/package");
        let root = top.join(project.root.strip_prefix("/")?);
        Ok(Self {
            top,
            project: Project { root, workspace: project.workspace.clone(), git: None },
            stamps: checkout.scratch().join("stamps"),
            _lock: lock,
        })
    }

    pub fn root(&self) -> PathBuf {
        self.project.root.clone()
    }

    pub fn workspace(&self) -> PathBuf {
        self.project.workspace_root()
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
        let target = content.files.to_mirror_path(&self.project.workspace.join("target"));
        let git = content.files.to_mirror_path(&".git".into());
        let mut pending = vec![MirrorPath::default()];
        while let Some(dir) = pending.pop() {
            for entry in std::fs::read_dir(self.top.join(&*dir)).into_iter().flatten().flatten() {
                let at = dir.join(&entry.file_name().to_string_lossy());
                match entry.file_type()?.is_dir() {
                    true if dirs.contains(at.as_str()) => pending.push(at),
                    true if at == target || at == git => {}
                    false if wanted.contains(&at) => {}
                    _ => file::remove(&entry.path())?,
                }
            }
        }
        for path in self.differences(content, content.paths())? {
            let rooted = content.files.to_mirror_path(&path);
            match content.files.get(&path) {
                Some(entry) => changes::create(&self.top, &rooted, entry.mode, |to| {
                    content.files.copy(&path, to)
                })?,
                None => {
                    changes::write(&self.top, &BTreeMap::from([(rooted, content.version(&path)?)]))?
                }
            }
        }
        let tracked =
            content.paths().filter(|at| !path::is_outside(at) && !content.files.is_bulky(at));
        let tracked = Vec::from_iter(tracked.map(RepoPath::as_str));
        Git::recreate(&self.root(), &tracked, "The project as it stands")?;
        file::write(
            &self.root().join(".git/info/exclude"),
            self.litter().join("\n").as_bytes(),
            file::WriteMode::Cache,
        )
    }

    /// The patterns of the files that are no part of a change.
    fn litter(&self) -> Vec<String> {
        let target = format!("/{}", self.project.workspace.join("target"));
        LITTER.iter().chain(&[NOTES]).map(|pattern| (*pattern).to_owned()).chain([target]).collect()
    }

    /// Lists those of `paths` at which the copy differs from `content`. It reads only files whose stat is new.
    fn differences<'p>(
        &self,
        content: TreeContent<'_>,
        paths: impl Iterator<Item = &'p RepoPath>,
    ) -> Result<Vec<RepoPath>> {
        let mut found = Files::new(&self.project)?;
        found.format = content.files.format;
        let mut scanner = Scanner::new(self.stamps.clone());
        let mut different = Vec::new();
        for path in paths {
            let is_same = if path.is_within(&found.store) {
                content.has(path, &changes::read(&self.top, &content.files.to_mirror_path(path))?)
            } else {
                scanner.add_file(&mut found, path)?;
                let [is, was] = [&found, content.files]
                    .map(|files| files.get(path).map(|it| (it.mode, &it.id)));
                is == was
            };
            different.extend((!is_same).then(|| path.clone()));
        }
        scanner.save(true);
        // The files of a directory that has become a symlink are gone, whatever the symlink leads to.
        different.extend(found.links().flat_map(|link| found.under(link)).cloned());
        Ok(different)
    }

    /// Reads the differences between the copy and `content`, whatever was staged or committed in it.
    pub fn changes(&self, content: TreeContent<'_>) -> Result<FileEdits> {
        file::make_dir(&self.root())?;
        let listed = Git::list_unignored(&self.root(), &self.litter())?;
        // Cargo writes a lock file wherever it is run, and a project that has none does not want one.
        let is_new_work = |path: &RepoPath| {
            content.files.get(path).is_none()
                && path::file_name(path) != "Cargo.lock"
                && !self.is_built(path)
        };
        let mut paths =
            BTreeSet::from_iter(listed.into_iter().map(RepoPath::new).filter(is_new_work));
        paths.extend(content.paths().cloned());
        let mut found = FileEdits::new();
        for path in self.differences(content, paths.iter())? {
            let version = changes::read(&self.top, &content.files.to_mirror_path(&path))?;
            if !content.has(&path, &version) {
                found.insert(path, version);
            }
        }
        Ok(found)
    }

    fn is_built(&self, file: &str) -> bool {
        let is_output = |dir| self.root().join(dir).join("CACHEDIR.TAG").exists();
        path::ancestors(path::parent(file)).filter(|dir| !dir.is_empty()).any(is_output)
    }
}
