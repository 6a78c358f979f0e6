//! A tree is the code that a run is about: the working tree, a commit, or a commit with edits.

pub mod changes;
mod commit;
mod content;
mod disk;
mod files;
mod scratch;

use std::collections::BTreeMap;

use anyhow::Result;

use super::Project;
use super::cargo::config::CargoConfig;
use super::cargo::layout::Layout;
use crate::model::mode::Mode;
use crate::model::path::{self, RepoPath, WorkspacePath};
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::os::home::CheckoutDirs;
pub use content::TreeContent;
use disk::Scanner;
pub use files::Files;
pub use scratch::Scratch;

const LARGEST_CHANGE: u64 = 128 << 20;

/// A file's bytes or a link's target, with `None` for one that is not there.
pub type FileContent = Option<(Mode, Vec<u8>)>;

pub type FileEdits = BTreeMap<RepoPath, FileContent>;

pub enum Tree {
    Working,
    Commit(CommitId),
    /// A working tree as it once was.
    Patched(Option<CommitId>, FileEdits),
}

/// A tree's content at one moment, with all that cargo needs from outside it.
pub struct Snapshot {
    pub files: Files,
    pub layout: Layout,
    pub cargo_config: CargoConfig,
    /// The commit that it is, or that it stands on.
    pub head: Option<CommitId>,
}

impl Snapshot {
    /// `include` names ignored files to take as well, from the workspace root. No commit has those, nor
    /// path dependencies outside the repository, so they come from the disk for every kind of tree.
    pub fn take(
        project: &Project,
        checkout: &CheckoutDirs,
        tree: &Tree,
        include: &[&str],
    ) -> Result<Self> {
        let mut files = Files::new(project)?;
        let mut scanner = Scanner::new(checkout.cache.join("stamps"));
        let head = match tree {
            Tree::Working => {
                scanner.add_working_tree(&mut files, project)?;
                project.git.as_ref().map(|git| git.head()).transpose()?.flatten()
            }
            Tree::Commit(commit) | Tree::Patched(Some(commit), _) => {
                commit::add(&mut files, project, commit)?;
                Some(commit.clone())
            }
            Tree::Patched(None, _) => None,
        };
        if let Tree::Patched(_, changes) = tree {
            files.apply(changes);
        }
        // An ignored lock file still says which versions the user builds with.
        scanner.add_file(&mut files, &project.workspace.join("Cargo.lock"))?;
        for pattern in include {
            scanner.add_matching(&mut files, &project.workspace, pattern)?;
        }
        scanner.add_linked_sources(&mut files)?;

        let cargo_config = CargoConfig::read(&files, &project.workspace)?;
        for dir in &cargo_config.vendored {
            // A vendored crate's own ignore file may hide files that its checksum list demands.
            scanner.add_everything(&mut files, dir)?;
        }
        let mut reach = |files: &mut Files, dir: &RepoPath| scanner.add_outside_package(files, dir);
        let layout =
            Layout::read(&mut files, &project.workspace, &cargo_config.patched, &mut reach)?;
        scanner.save(matches!(tree, Tree::Working));
        Ok(Self { files, layout, cargo_config, head })
    }

    /// This tree with `edits` on top. It reads nothing more from the disk.
    pub fn edited(&self, edits: &FileEdits) -> Result<Self> {
        let mut files = self.files.clone();
        files.apply(edits);
        Self::of_files(files, &self.layout.workspace, self.head.clone())
    }

    fn of_files(mut files: Files, workspace: &RepoPath, head: Option<CommitId>) -> Result<Self> {
        let cargo_config = CargoConfig::read(&files, workspace)?;
        let layout =
            Layout::read(&mut files, workspace, &cargo_config.patched, &mut |_, _| Ok(()))?;
        Ok(Self { files, layout, cargo_config, head })
    }

    /// A tree of `sources` that has no directory on disk.
    #[cfg(test)]
    pub fn in_memory(workspace: &str, sources: &BTreeMap<String, String>) -> Self {
        let project =
            Project { root: "/nowhere".into(), workspace: RepoPath::new(workspace), git: None };
        let mut files = Files::new(&project).unwrap();
        let edit = |(path, text): (&String, &String)| {
            (RepoPath::new(path), Some((Mode::File, text.clone().into_bytes())))
        };
        files.apply(&sources.iter().map(edit).collect());
        Self::of_files(files, &project.workspace, None).unwrap()
    }

    pub fn source(&self, path: &WorkspacePath) -> Option<String> {
        self.files.text(&self.layout.workspace.join(path))
    }

    /// Reads the edits that turn `other` into this, except those to [bulky](Files::is_bulky) files.
    pub fn changes_from(&self, other: &Snapshot) -> Result<FileEdits> {
        let mut paths = self.differences(other);
        paths.retain(|path| !self.files.is_bulky(path) && !other.files.is_bulky(path));
        if paths.iter().map(|path| self.files.size_on_disk(path)).sum::<u64>() > LARGEST_CHANGE {
            let message =
                format!("the uncommitted files come to more than {} MiB", LARGEST_CHANGE >> 20);
            return Err(problem(
                message,
                "commit them, or list those that tests do not need in .gitignore",
            ));
        }
        let with_version =
            |path: RepoPath| self.files.version(&path).map(|version| (path, version));
        paths.into_iter().map(with_version).collect()
    }

    /// Lists the paths in the repository at which the two differ, in order.
    pub fn differences(&self, other: &Snapshot) -> Vec<RepoPath> {
        let mut paths = self.files.differences(&other.files);
        paths.retain(|path| !path::is_outside(path));
        paths
    }
}
