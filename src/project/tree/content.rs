//! The files that an agent is shown.

use anyhow::Result;

use super::{FileContent, FileEdits, Files};
use crate::model::path::RepoPath;

/// A tree, and the files of `.keep/` that go with it.
#[derive(Clone, Copy)]
pub struct TreeContent<'a> {
    pub files: &'a Files,
    pub store: &'a FileEdits,
}

impl TreeContent<'_> {
    pub(super) fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.iter().map(|(path, _)| path).chain(self.store.keys())
    }

    pub(super) fn version(&self, path: &RepoPath) -> Result<FileContent> {
        self.store.get(path).map_or_else(|| self.files.version(path), |held| Ok(held.clone()))
    }

    pub fn has(&self, path: &RepoPath, found: &FileContent) -> bool {
        match (self.files.get(path), found) {
            (Some(entry), Some((mode, bytes))) => {
                entry.mode == *mode && entry.id == self.files.format.id_of(bytes)
            }
            (Some(_), None) => false,
            (None, _) => self.store.get(path).unwrap_or(&None) == found,
        }
    }
}

impl<'a> From<&'a Files> for TreeContent<'a> {
    fn from(files: &'a Files) -> Self {
        static NONE: FileEdits = FileEdits::new();
        Self { files, store: &NONE }
    }
}
