//! All that an agent is shown.

use anyhow::Result;

use super::{FileContent, FileEdits, Files};

/// A tree, and the files of `.keep/` that go with it.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    pub files: &'a Files,
    pub store: &'a FileEdits,
}

impl Content<'_> {
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(path, _)| path).chain(self.store.keys().map(String::as_str))
    }

    pub(super) fn version(&self, path: &str) -> Result<FileContent> {
        self.store.get(path).map_or_else(|| self.files.version(path), |held| Ok(held.clone()))
    }

    pub fn has(&self, path: &str, found: &FileContent) -> bool {
        match (self.files.get(path), found) {
            (Some(entry), Some((mode, bytes))) => {
                entry.mode == *mode && entry.id == self.files.format.id_of(bytes)
            }
            (Some(_), None) => false,
            (None, _) => self.store.get(path).unwrap_or(&None) == found,
        }
    }
}

impl<'a> From<&'a Files> for Content<'a> {
    fn from(files: &'a Files) -> Self {
        static NONE: FileEdits = FileEdits::new();
        Self { files, store: &NONE }
    }
}
