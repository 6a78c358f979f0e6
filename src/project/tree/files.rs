//! The files of a tree, named by their content and read only when asked for.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{FileContent, FileEdits};
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::path;
use crate::model::problem::problem;
use crate::project::git::{Git, ObjectFormat};
use crate::project::{Project, as_text};

#[derive(Clone)]
pub struct Entry {
    pub mode: Mode,
    /// The git blob id of its bytes, or of a link's target.
    pub id: String,
    pub(super) source: Source,
}

#[derive(Clone)]
pub(super) enum Source {
    Disk,
    Blob(Git),
    /// A file that git-lfs holds outside the commit.
    Elsewhere(Arc<PathBuf>),
    /// A file that `.gitattributes` converts, by its path in a temporary checkout.
    CheckedOut(Arc<TempDir>, String),
    Memory(Arc<[u8]>),
}

/// Paths are from the root of the tree. Those of path dependencies outside it start with `..`.
pub struct Files {
    /// The root's absolute path, without its first `/`.
    root: String,
    /// `.keep/` is not part of the code under test.
    store: String,
    pub format: ObjectFormat,
    entries: BTreeMap<String, Entry>,
}

impl Files {
    pub(super) fn new(project: &Project) -> Result<Self> {
        Ok(Self {
            root: path::join("", as_text(&project.root)?),
            store: project.in_tree(".keep"),
            format: project.git.as_ref().map(Git::format).unwrap_or_default(),
            entries: BTreeMap::new(),
        })
    }

    pub(super) fn wants(&self, path: &str) -> bool {
        !path::is_within(path, &self.store) && !self.entries.contains_key(path)
    }

    pub(super) fn insert(&mut self, path: String, entry: Entry) {
        if self.wants(&path) {
            self.entries.insert(path, entry);
        }
    }

    pub(super) fn replace_content(&mut self, path: &str, id: String, source: Source) {
        if let Some(entry) = self.entries.get_mut(path) {
            (entry.id, entry.source) = (id, source);
        }
    }

    pub(super) fn apply(&mut self, changes: &FileEdits) {
        for (path, change) in changes {
            self.entries.remove(path);
            if let Some((mode, bytes)) = change {
                let source = Source::Memory(bytes[..].into());
                self.insert(
                    path.clone(),
                    Entry { mode: *mode, id: self.format.id_of(bytes), source },
                );
            }
        }
    }

    /// git still lists the files of a directory that has been replaced by a link.
    pub(super) fn drop_what_lies_behind_links(&mut self) {
        let behind: Vec<String> =
            self.links().flat_map(|link| self.below(link)).map(str::to_owned).collect();
        behind.iter().for_each(|path| drop(self.entries.remove(path)));
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.entries.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|(_, entry)| entry.mode == Mode::Link).map(|(path, _)| path)
    }

    /// The paths inside `dir`, at any depth.
    pub fn below<'a>(&'a self, dir: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        // `0` is the character after `/`.
        let range = match dir {
            "" => (Bound::Unbounded, Bound::Unbounded),
            _ => (Bound::Included(format!("{dir}/")), Bound::Excluded(format!("{dir}0"))),
        };
        let everything = dir.is_empty();
        let paths = self.entries.range(range).map(|(path, _)| path.as_str());
        paths.filter(move |path| !(everything && path::is_outside(path)))
    }

    /// The absolute path on the host, without its first `/`. A copy uses it below its own root, so that
    /// relative paths between the tree and what lies outside it keep working.
    pub fn rooted(&self, path: &str) -> String {
        match path::is_outside(path) || path.is_empty() || self.root.is_empty() {
            true => path::join(&self.root, path),
            false => format!("{}/{path}", self.root),
        }
    }

    /// The reverse of [`Self::rooted`].
    pub fn unrooted(&self, rooted: &str) -> String {
        path::relative(&self.root, rooted)
    }

    pub fn on_disk(&self, path: &str) -> PathBuf {
        PathBuf::from(format!("/{}", self.rooted(path)))
    }

    /// Where a path that a file in `dir` spells out, relative or absolute, leads.
    pub fn locate(&self, dir: &str, written: &str) -> String {
        let from = if written.starts_with('/') { String::new() } else { self.rooted(dir) };
        // Like the system, treat `..` at the top as the top.
        let rooted = path::join(&from, written);
        self.unrooted(
            rooted
                .split('/')
                .skip_while(|part| *part == "..")
                .collect::<Vec<_>>()
                .join("/")
                .as_str(),
        )
    }

    /// `path` with every link in it followed.
    pub fn real(&self, path: &str) -> String {
        let mut path = path.to_owned();
        // As many as Linux follows before it calls them a loop.
        for _ in 0..40 {
            let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
            let is_link =
                |end: &usize| self.get(&path[..*end]).is_some_and(|entry| entry.mode == Mode::Link);
            let Some(end) = ends.into_iter().find(is_link) else { break };
            let Ok(target) = self.link_target(&path[..end]) else { break };
            path = self.locate(&target, path[end..].trim_start_matches('/'));
        }
        path
    }

    fn link_target(&self, link: &str) -> Result<String> {
        let mut written = Vec::new();
        self.copy(link, &mut written)?;
        Ok(self.locate(path::parent(link), &String::from_utf8_lossy(&written)))
    }

    /// Whether it is read from a file that may change at any moment.
    pub fn is_on_disk(&self, path: &str) -> bool {
        self.get(path).is_some_and(|entry| matches!(entry.source, Source::Disk))
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.get(&self.real(path)).is_some()
    }

    /// The bytes that opening `path` would give.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let (real, mut bytes) = (self.real(path), Vec::new());
        self.get(&real).map(|_| self.copy(&real, &mut bytes).map(|()| bytes)).transpose()
    }

    /// What stands at `path` itself, with no link followed.
    pub fn version(&self, path: &str) -> Result<FileContent> {
        let mut bytes = Vec::new();
        self.get(path)
            .map(|entry| self.copy(path, &mut bytes).map(|()| (entry.mode, bytes)))
            .transpose()
    }

    pub fn text(&self, path: &str) -> Option<String> {
        crate::os::text::decode(&self.read(path).ok()??, path).ok()
    }

    pub fn toml(&self, path: &str) -> Option<toml::Table> {
        self.text(path)?.parse().ok()
    }

    /// Writes out a file's bytes, or a link's target.
    pub fn copy(&self, path: &str, to: &mut dyn Write) -> Result<()> {
        let entry = self.get(path).with_context(|| format!("{path} is not in the tree"))?;
        let from_file = |file: &std::path::Path, to: &mut dyn Write| {
            std::io::copy(&mut std::fs::File::open(file)?, to).map(drop)
        };
        let copied = match &entry.source {
            Source::Disk if entry.mode == Mode::Link => std::fs::read_link(self.on_disk(path))
                .and_then(|target| to.write_all(target.as_os_str().as_encoded_bytes())),
            Source::Disk => from_file(&self.on_disk(path), to),
            Source::Elsewhere(file) => from_file(file, to),
            Source::CheckedOut(dir, name) => from_file(&dir.path().join(name), to),
            Source::Memory(bytes) => to.write_all(bytes),
            Source::Blob(git) if git.copy_blob(&entry.id, to)? => Ok(()),
            Source::Blob(_) => {
                return Err(problem(
                    format!("git does not have the content of {path}"),
                    "run `git fetch`",
                ));
            }
        };
        copied.with_context(|| format!("cannot copy {path}"))
    }

    pub(super) fn differences(&self, other: &Files) -> Vec<String> {
        let same = |entry: &Entry, other: Option<&Entry>| {
            other.is_some_and(|o| (o.mode, &o.id) == (entry.mode, &entry.id))
        };
        let altered = self.iter().filter(|(path, entry)| !same(entry, other.get(path)));
        let gone = other.iter().filter(|(path, _)| self.get(path).is_none());
        let mut paths: Vec<String> = altered.chain(gone).map(|(path, _)| path.to_owned()).collect();
        paths.sort();
        paths
    }

    /// One digest for all of the content.
    pub fn digest(&self) -> Digest {
        let mut listing = Vec::with_capacity(self.entries.len() * 80);
        // Release 0.1.0 could pass on a stale build. With this, none of its results is about any tree.
        listing.extend_from_slice(b"fresh\0");
        for (path, entry) in self.iter() {
            listing.extend_from_slice(&(entry.mode as u32).to_le_bytes());
            listing.extend_from_slice(entry.id.as_bytes());
            listing.extend_from_slice(path.as_bytes());
            listing.push(0);
        }
        Digest::of(listing)
    }
}
