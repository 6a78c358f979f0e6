//! The files of a tree, named by their content and read only when asked for.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Bound;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{FileContent, FileEdits};
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::path::{self, MirrorPath, RepoPath};
use crate::model::problem::{LARGEST_FILE, problem, too_large};
use crate::os::temporary::TempDir;
use crate::project::git::{Git, ObjectFormat};
use crate::project::source::module_tree::{self, ModuleFilter};
use crate::project::{Project, as_text};

/// The number of symlinks that Linux follows before it calls them a loop.
const MOST_LINKS: usize = 40;
const LARGEST_STORED: u64 = 16 << 20;

#[derive(Clone)]
pub struct TreeEntry {
    pub mode: Mode,
    /// The git blob id of its bytes, or of a link's target.
    pub id: String,
    pub(super) source: BlobSource,
}

#[derive(Clone)]
pub(super) enum BlobSource {
    /// A file on disk, of this size.
    Disk(u64),
    Git(Git),
    /// A file that git-lfs holds outside the commit.
    Lfs(Arc<PathBuf>),
    /// A file that `.gitattributes` converts, by its path in a temporary checkout.
    CheckedOut(Arc<TempDir>, String),
    Memory(Arc<[u8]>),
}

#[derive(Clone)]
pub struct Files {
    root: MirrorPath,
    /// The path of `.keep/`, which is not part of the code under test.
    pub(super) store: RepoPath,
    pub format: ObjectFormat,
    pub(super) entries: BTreeMap<RepoPath, TreeEntry>,
}

impl Files {
    pub(super) fn new(project: &Project) -> Result<Self> {
        Ok(Self {
            root: MirrorPath::default().join(as_text(&project.root)?),
            store: project.workspace.join(".keep"),
            format: project.git.as_ref().map(Git::format).unwrap_or_default(),
            entries: BTreeMap::new(),
        })
    }

    pub(super) fn wants(&self, path: &RepoPath) -> bool {
        !path.is_within(&self.store) && !self.entries.contains_key(path)
    }

    pub(super) fn insert(&mut self, path: RepoPath, entry: TreeEntry) {
        if !path.is_within(&self.store) {
            self.entries.entry(path).or_insert(entry);
        }
    }

    pub(super) fn apply(&mut self, changes: &FileEdits) {
        for (path, change) in changes {
            self.entries.remove(path);
            if let Some((mode, bytes)) = change {
                let source = BlobSource::Memory(bytes[..].into());
                let id = self.format.id_of(bytes);
                self.insert(path.clone(), TreeEntry { mode: *mode, id, source });
            }
        }
    }

    /// Git still lists the files of a directory that has been replaced by a symlink.
    pub(super) fn remove_files_behind_links(&mut self) {
        let behind: Vec<_> = self.links().flat_map(|link| self.under(link)).cloned().collect();
        for path in &behind {
            self.entries.remove(path);
        }
    }

    pub fn get(&self, path: &RepoPath) -> Option<&TreeEntry> {
        self.entries.get(path)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&RepoPath, &TreeEntry)> {
        self.entries.iter()
    }

    pub fn links(&self) -> impl Iterator<Item = &RepoPath> {
        self.iter().filter(|(_, entry)| entry.mode == Mode::Link).map(|(path, _)| path)
    }

    pub fn is_link(&self, path: &RepoPath) -> bool {
        self.get(path).is_some_and(|entry| entry.mode == Mode::Link)
    }

    /// Lists the files inside `dir`, at any depth.
    pub fn under<'a>(&'a self, dir: &RepoPath) -> impl Iterator<Item = &'a RepoPath> + use<'a> {
        let is_root = dir.is_empty();
        // `0` is the character after `/`.
        let [start, end] = ['/', '0'].map(|last| RepoPath::new(format!("{dir}{last}")));
        let range = match is_root {
            true => (Bound::Unbounded, Bound::Unbounded),
            false => (Bound::Included(start), Bound::Excluded(end)),
        };
        let paths = self.entries.range(range).map(|(path, _)| path);
        paths.filter(move |path| !(is_root && path::is_outside(path)))
    }

    /// Lists the data files beside `file` whose names differ from its own only after the first dot.
    pub fn of_same_case(&self, file: &RepoPath) -> Vec<RepoPath> {
        let stem = path::file_name(file).split('.').next().unwrap_or_default();
        let start = file.parent().join(&format!("{stem}."));
        let following = self.entries.range(start.clone()..).map(|(path, _)| path);
        let same = following.take_while(|other| !stem.is_empty() && other.starts_with(&*start));
        // insta leaves a `.snap.new` beside a snapshot that did not match.
        let is_data = |other: &RepoPath| !path::is_rust(other) && !other.ends_with(".new");
        same.filter(|other| is_data(other) && other.parent() == file.parent()).cloned().collect()
    }

    pub fn to_mirror_path(&self, path: &RepoPath) -> MirrorPath {
        match path::is_outside(path) || path.is_empty() || self.root.is_empty() {
            true => self.root.join(path),
            false => MirrorPath::new(format!("{}/{path}", self.root)),
        }
    }

    pub fn to_repo_path(&self, path: &MirrorPath) -> RepoPath {
        RepoPath::new(path.relative_to(&self.root))
    }

    pub fn on_disk(&self, path: &RepoPath) -> PathBuf {
        PathBuf::from(format!("/{}", self.to_mirror_path(path)))
    }

    /// Resolves a path that a file in `dir` spells out, which may be relative or absolute.
    pub fn resolve_relative(&self, dir: &RepoPath, written: &str) -> RepoPath {
        match written.starts_with('/') {
            true => self.resolve_absolute(written),
            false => self.resolve_absolute(&self.to_mirror_path(dir).join(written)),
        }
    }

    /// Resolves a path from the top of the host's file system, where `..` stays at the top.
    pub fn resolve_absolute(&self, absolute: &str) -> RepoPath {
        let plain = path::join("", absolute);
        let parts: Vec<_> = plain.split('/').skip_while(|part| *part == "..").collect();
        self.to_repo_path(&MirrorPath::new(parts.join("/")))
    }

    /// Follows every symlink in `path`.
    pub fn resolve_links(&self, path: &RepoPath) -> RepoPath {
        let mut path = path.clone();
        for _ in 0..MOST_LINKS {
            let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
            let mut entries = ends.filter_map(|end| self.entries.get_key_value(&path[..end]));
            let Some((link, _)) = entries.find(|(_, entry)| entry.mode == Mode::Link) else {
                break;
            };
            let Ok(Some((_, written))) = self.version(link) else { break };
            let target = self.resolve_relative(&link.parent(), &String::from_utf8_lossy(&written));
            path = self.resolve_relative(&target, path[link.len()..].trim_start_matches('/'));
        }
        path
    }

    /// Follows the symlinks in the directories of `path`, and not one at its end.
    pub fn resolve_parent_links(&self, path: &RepoPath) -> RepoPath {
        self.resolve_links(&path.parent()).join(path::file_name(path))
    }

    /// Whether it is read from a file that may change at any moment.
    pub fn is_on_disk(&self, path: &RepoPath) -> bool {
        self.get(path).is_some_and(|entry| matches!(entry.source, BlobSource::Disk(_)))
    }

    pub fn is_file(&self, path: &RepoPath) -> bool {
        self.get(&self.resolve_links(path)).is_some()
    }

    /// Reads the bytes that opening `path` would give.
    pub fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        Ok(self.version(&self.resolve_links(path))?.map(|(_, bytes)| bytes))
    }

    /// Reads the file or symlink at `path` itself.
    pub fn version(&self, path: &RepoPath) -> Result<FileContent> {
        let Some(entry) = self.get(path) else { return Ok(None) };
        if self.size_on_disk(path) > LARGEST_FILE {
            return Err(too_large(path));
        }
        let mut bytes = Limited(Vec::new());
        match self.copy(path, &mut bytes) {
            Err(_) if bytes.0.len() as u64 > LARGEST_FILE => Err(too_large(path)),
            copied => copied.map(|()| Some((entry.mode, bytes.0))),
        }
    }

    /// The size of a file that is read from the disk, and 0 for any other.
    pub fn size_on_disk(&self, path: &RepoPath) -> u64 {
        if let Some(TreeEntry { source: BlobSource::Disk(size), .. }) = self.get(path) {
            *size
        } else {
            0
        }
    }

    /// Whether it is a file on disk that is too large to be stored as part of a change.
    pub fn is_bulky(&self, path: &RepoPath) -> bool {
        self.size_on_disk(path) > LARGEST_STORED
    }

    /// Takes over the bulky files of `working`.
    pub fn share_bulky_files(&mut self, working: &Files) {
        let bulky = working.iter().filter(|(path, _)| working.is_bulky(path));
        self.entries.extend(bulky.map(|(path, entry)| (path.clone(), entry.clone())));
    }

    pub fn text(&self, path: &RepoPath) -> Option<String> {
        crate::os::text::decode(&self.read(path).ok()??, path).ok()
    }

    pub fn toml(&self, path: &RepoPath) -> Option<toml::Table> {
        self.text(path)?.parse().ok()
    }

    /// Whether `file`, which has no symlink in its path, is a module of the crate at `root`.
    pub fn module_reaches(&self, root: &RepoPath, file: &RepoPath, filter: ModuleFilter) -> bool {
        let resolve = |path: &str| self.resolve_links(&RepoPath::new(path)).into();
        module_tree::reaches(root, file, filter, &resolve, &|path| self.text(&RepoPath::new(path)))
    }

    /// Writes out a file's bytes, or a link's target.
    pub fn copy(&self, path: &RepoPath, to: &mut dyn Write) -> Result<()> {
        let entry = self.get(path).with_context(|| format!("{path} is not in the tree"))?;
        let from_file = |file: &std::path::Path, to: &mut dyn Write| {
            std::io::copy(&mut std::fs::File::open(file)?, to).map(drop)
        };
        let copied = match &entry.source {
            BlobSource::Disk(_) if entry.mode == Mode::Link => {
                std::fs::read_link(self.on_disk(path))
                    .and_then(|target| to.write_all(target.as_os_str().as_encoded_bytes()))
            }
            BlobSource::Disk(_) => from_file(&self.on_disk(path), to),
            BlobSource::Lfs(file) => from_file(file, to),
            BlobSource::CheckedOut(dir, name) => from_file(&dir.path().join(name), to),
            BlobSource::Memory(bytes) => to.write_all(bytes),
            BlobSource::Git(git) if git.copy_blob(&entry.id, to)? => Ok(()),
            BlobSource::Git(_) => {
                return Err(problem(
                    format!("git does not have the content of {path}"),
                    "run `git fetch`",
                ));
            }
        };
        copied.with_context(|| format!("cannot copy {path}"))
    }

    pub(super) fn differences(&self, other: &Files) -> Vec<RepoPath> {
        let mut paths = Vec::new();
        let mut others = other.iter().peekable();
        for (path, entry) in self.iter() {
            while let Some((gone, _)) = others.next_if(|(other, _)| *other < path) {
                paths.push(gone.clone());
            }
            let other = others.next_if(|(other, _)| *other == path);
            if other.is_none_or(|(_, it)| (it.mode, &it.id) != (entry.mode, &entry.id)) {
                paths.push(path.clone());
            }
        }
        paths.extend(others.map(|(gone, _)| gone.clone()));
        paths
    }

    /// Hashes all of the content.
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

/// A buffer that takes no more once it is past [`LARGEST_FILE`].
struct Limited(Vec<u8>);

impl Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() as u64 > LARGEST_FILE { Ok(0) } else { self.0.write(bytes) }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
