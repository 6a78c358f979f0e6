//! The user's project: its Cargo workspace, its git repository and the trees in it.
//! It knows nothing of pins.

pub mod cargo;
pub mod file_role;
pub mod git;
pub mod source;
pub mod tree;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::digest::Digest;
use crate::model::path::{self, RepoPath};
use crate::model::problem::problem;
use crate::os::file;
use git::Git;

#[derive(Clone)]
pub struct Project {
    /// The root of every tree: the top of the repository or, without one, the workspace.
    pub root: PathBuf,
    /// The directory of the workspace's root manifest.
    pub workspace: RepoPath,
    pub git: Option<Git>,
}

impl Project {
    /// The workspace that holds `start`, which is a directory or a `Cargo.toml`.
    pub fn locate(start: &Path) -> Result<Self> {
        let start = start
            .canonicalize()
            .map_err(|error| file::unreadable(start, &error, "name an existing Cargo.toml"))?;
        let dir = if start.is_dir() { &start } else { start.parent().unwrap_or(&start) };
        let workspace = match cargo::workspace_root(dir) {
            Some(root) => root,
            None => only_workspace_below(dir)?,
        };
        let git = Git::discover(&workspace)?;
        let root = git.as_ref().map_or(workspace.as_path(), Git::root).to_owned();
        let workspace = RepoPath::new(path::relative(as_text(&root)?, as_text(&workspace)?));
        Ok(Self { root, workspace, git })
    }

    /// Opens a workspace of the repository, whether or not the working tree has it.
    pub fn within(git: Git, workspace: RepoPath) -> Self {
        Self { root: git.root().to_owned(), workspace, git: Some(git) }
    }

    /// Gives the same workspace in the worktree that holds `dir`, if that belongs to this repository.
    pub fn in_worktree_of(&self, dir: &Path) -> Option<Self> {
        let other = Git::discover(&dir.canonicalize().ok()?).ok()??;
        other
            .is_same_repository(self.git.as_ref()?)
            .then(|| Self::within(other, self.workspace.clone()))
    }

    pub fn workspace_root(&self) -> PathBuf {
        self.root.join(&*self.workspace).components().collect()
    }

    /// Converts the path of a file on disk. A symlink at its end is not followed.
    pub fn path_of(&self, file: &Path) -> Result<RepoPath> {
        let file = std::path::absolute(file)?;
        let real = match (file.parent(), file.file_name()) {
            (Some(dir), Some(name)) => dir.canonicalize().map(|dir| dir.join(name)),
            _ => file.canonicalize(),
        };
        let real = real.with_context(|| format!("cannot open {}", file.display()))?;
        Ok(RepoPath::new(path::relative(as_text(&self.root)?, as_text(&real)?)))
    }

    /// Tells this worktree from every other, also from a new clone at the same path.
    pub fn worktree_identity(&self) -> Digest {
        let dir = self.git.as_ref().map_or(self.root.as_path(), Git::dir);
        let found = std::fs::metadata(dir).ok();
        let born = found.as_ref().and_then(|found| found.created().ok());
        // With a birth time the directory is known wherever it is moved to. Inodes alone are reused.
        let place = born.is_none().then(|| dir.to_string_lossy());
        Digest::of_json(&(
            found.map(|found| found.ino()),
            format!("{born:?}"),
            place,
            &self.workspace,
        ))
    }
}

pub fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        problem(
            format!("the path {} is not UTF-8", path.display()),
            "rename it; cargo needs that too",
        )
    })
}

/// Finds the one workspace that keeps tests, from the top of a repository whose Rust is in a subdirectory.
fn only_workspace_below(dir: &Path) -> Result<PathBuf> {
    let found =
        Git::discover(dir)?.map(|git| git.dirs_holding(".keep/.gitattributes")).transpose()?;
    match found.as_deref() {
        Some([only]) => Ok(only.clone()),
        _ => Err(problem(
            format!("there is no Cargo.toml in {} or above it", dir.display()),
            "run this inside a Cargo project, or pass `--manifest-path`",
        )),
    }
}
