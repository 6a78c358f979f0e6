//! The copy in which tests run. It is kept between runs and restored before each, so that the cost
//! of a run follows what changed and cargo's build cache stays valid.
//!
//! Each sync compares the directory itself with the index. So whatever a build, a test or an interrupted sync
//! left there is found and put back, and every file that is written gets the time of now.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::overlay::{CARGO_HOME, Overlay, OverlayContent};
use super::untracked_inputs::InputHints;
use crate::model::mode::Mode;
use crate::model::path::{self, MirrorPath, RepoPath};
use crate::os::file_stat::FileStat;
use crate::os::home::CheckoutDirs;
use crate::os::{cache, file, random_token};
use crate::project::cargo::layout::Package;
use crate::project::tree::{Files, Snapshot};

#[derive(Serialize, Deserialize)]
struct IndexEntry {
    id: String,
    mode: Mode,
    /// For a file that we overlay: the blob id of the original, which decides whether build scripts must
    /// rerun. It is `""` if the tree has no such file.
    original_id: Option<String>,
    stat: FileStat,
    hints: InputHints,
    /// The number of the sync that last wrote or touched it.
    written_in: u64,
}

/// A point in the copy's history. It is counted, so it does not depend on the clock.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// Differs once the index has been lost, since the count then starts again.
    index_id: String,
    syncs: u64,
}

struct WantedFile<'a> {
    id: std::borrow::Cow<'a, str>,
    mode: Mode,
    original_id: Option<&'a str>,
    source: FileSource<'a>,
}

impl WantedFile<'_> {
    fn is(&self, entry: &IndexEntry) -> bool {
        (&*self.id, self.mode, self.original_id)
            == (&entry.id, entry.mode, entry.original_id.as_deref())
    }
}

enum FileSource<'a> {
    Tree(&'a RepoPath),
    Overlay(&'a OverlayContent<'a>),
}

/// The paths that changed since the last build.
#[derive(Default)]
pub struct ChangedPaths {
    /// The tree changed there.
    pub changed: BTreeSet<MirrorPath>,
    /// The paths in `changed` that were added or removed.
    pub added_or_removed: BTreeSet<MirrorPath>,
    /// A build or a test wrote there, and that was undone.
    pub restored: BTreeSet<MirrorPath>,
}

pub struct Mirror {
    root: PathBuf,
    index_path: PathBuf,
    index: HashMap<MirrorPath, IndexEntry>,
    revision: Revision,
    changed_paths: ChangedPaths,
    unsaved: bool,
    /// A file changed on disk between being hashed and being copied.
    pub raced: bool,
}

impl Mirror {
    /// Cargo does not look for a workspace above a directory named `target/package`, so the copy cannot become
    /// part of one that happens to hold the cache.
    pub fn root_of(checkout: &CheckoutDirs) -> PathBuf {
        checkout.cache.join("copy/target/package")
    }

    pub fn open(checkout: &CheckoutDirs) -> Result<Self> {
        let index_path = checkout.cache.join("copy/files");
        let (revision, index) = match cache::load(&index_path) {
            Some(saved) => saved,
            None => (Revision { index_id: random_token()?, syncs: 0 }, HashMap::new()),
        };
        Ok(Self {
            root: Self::root_of(checkout),
            index_path,
            index,
            revision,
            changed_paths: ChangedPaths::default(),
            unsaved: false,
            raced: false,
        })
    }

    /// The latest revision in which a file was written.
    pub fn revision(&self) -> Revision {
        let syncs = self.index.values().map(|entry| entry.written_in).max().unwrap_or(0);
        Revision { syncs, ..self.revision.clone() }
    }

    /// The files that were written or touched after `revision`: all of them, if that is unknown.
    pub fn written_since(&self, revision: Option<&Revision>) -> impl Iterator<Item = &MirrorPath> {
        let known = revision.filter(|revision| revision.index_id == self.revision.index_id);
        let syncs = known.map_or(0, |revision| revision.syncs);
        let written = self.index.iter().filter(move |(_, entry)| entry.written_in > syncs);
        written.map(|(path, _)| path)
    }

    pub fn hints(&self) -> impl Iterator<Item = (&MirrorPath, InputHints)> {
        self.index.iter().map(|(path, entry)| (path, entry.hints))
    }

    /// The product sources that look for programs in the build directory, each with its package.
    pub fn sources_that_find_programs<'s>(
        &self,
        Snapshot { files, layout, .. }: &'s Snapshot,
    ) -> impl Iterator<Item = (RepoPath, &'s Package)> {
        self.hints().filter(|(_, hints)| hints.finds_programs).filter_map(|(file, _)| {
            let file = files.to_repo_path(file);
            let owner = layout.owner(&file).filter(|package| package.has_source(&file))?;
            Some((file, owner))
        })
    }

    pub fn sync(&mut self, files: &Files, overlay: &Overlay<'_>) -> Result<()> {
        file::make_dir(&self.root)?;
        self.revision.syncs += 1;
        let mut wanted = wanted(files, overlay);
        let index = &mut self.index;
        for (path, entry) in index.extract_if(|path, _| !wanted.contains_key(path)) {
            file::join_no_symlinks(&self.root, &path).and_then(|gone| file::remove(&gone)).ok();
            self.unsaved = true;
            if entry.original_id.as_deref() != Some("") {
                self.changed_paths.added_or_removed.insert(path.clone());
                self.changed_paths.changed.insert(path);
            }
        }
        for right in self.remove_what_is_wrong(&wanted)? {
            wanted.remove(&right);
        }

        let mut missing: Vec<_> = wanted.into_iter().collect();
        missing.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut dir_made = None;
        for (path, wanted) in &missing {
            if dir_made != Some(path::parent(path)) {
                self.make_dirs(path::parent(path))?;
                dir_made = Some(path::parent(path));
            }
            let entry = self
                .write(path, wanted, files)
                .with_context(|| format!("cannot copy /{path} into {}", self.root.display()))?;
            let original_id =
                |entry: &IndexEntry| entry.original_id.clone().unwrap_or_else(|| entry.id.clone());
            let was = self.index.get(path).map(original_id).unwrap_or_default();
            let is = original_id(&entry);
            if was != is {
                self.changed_paths.changed.insert(path.clone());
                if was.is_empty() || is.is_empty() {
                    self.changed_paths.added_or_removed.insert(path.clone());
                }
            }
            self.index.insert(path.clone(), entry);
            self.unsaved = true;
        }
        Ok(())
    }

    /// Leaves only real directories that are wanted and files that are right, and names those files.
    fn remove_what_is_wrong(
        &mut self,
        wanted: &HashMap<MirrorPath, WantedFile<'_>>,
    ) -> Result<Vec<MirrorPath>> {
        let mut dirs: HashSet<&str> = HashSet::new();
        for path in wanted.keys() {
            let _ = path::ancestors(path::parent(path)).all(|dir| dirs.insert(dir));
        }
        let mut right = Vec::new();
        let mut pending = vec![MirrorPath::default()];
        while let Some(dir) = pending.pop() {
            let context = || format!("cannot list {}", self.root.join(&*dir).display());
            for entry in fs::read_dir(self.root.join(&*dir)).with_context(context)? {
                let entry = entry.with_context(context)?;
                let found = entry.metadata().with_context(context)?;
                let slash = if dir.is_empty() { "" } else { "/" };
                let path =
                    MirrorPath::new([&dir, slash, &entry.file_name().to_string_lossy()].concat());
                let untouched =
                    self.index.get(&path).filter(|entry| entry.stat == FileStat::new(&found));
                if untouched.zip(wanted.get(&path)).is_some_and(|(entry, wanted)| wanted.is(entry))
                {
                    right.push(path);
                } else if found.is_dir()
                    && dirs.contains(path.as_str())
                    && found.mode() & 0o777 == DIR_MODE
                {
                    pending.push(path);
                } else if !(found.is_file() && path.starts_with(CARGOS_OWN)) {
                    let is_empty = found.is_dir() && is_empty(&entry.path());
                    if untouched.is_none() && !is_empty && !path::is_within(&path, CARGO_HOME) {
                        self.changed_paths.restored.insert(path);
                    }
                    file::remove(&entry.path())?;
                }
            }
        }
        Ok(right)
    }

    fn make_dirs(&self, dir: &str) -> Result<()> {
        let missing = path::ancestors(dir).take_while(|at| {
            !fs::symlink_metadata(self.root.join(at)).is_ok_and(|found| found.is_dir())
        });
        file::join_no_symlinks(&self.root, &format!("{dir}/"))?;
        for dir in missing.collect::<Vec<_>>().iter().rev().map(|at| self.root.join(at)) {
            let made = fs::create_dir(&dir)
                .and_then(|()| fs::set_permissions(&dir, fs::Permissions::from_mode(DIR_MODE)));
            made.with_context(|| format!("cannot create {}", dir.display()))?;
        }
        Ok(())
    }

    fn write(&mut self, path: &str, wanted: &WantedFile<'_>, files: &Files) -> Result<IndexEntry> {
        let full = self.root.join(path);
        let mut id = wanted.id.to_string();
        let mut hints = InputHints::default();
        match wanted.source {
            FileSource::Overlay(OverlayContent::Link(target)) => {
                std::os::unix::fs::symlink(target, &full)?
            }
            FileSource::Overlay(OverlayContent::Pinned(Mode::Link, target)) => {
                std::os::unix::fs::symlink(link_text(path, target), &full)?
            }
            FileSource::Tree(link) if wanted.mode == Mode::Link => {
                let mut target = Vec::new();
                files.copy(link, &mut target)?;
                std::os::unix::fs::symlink(link_text(path, &target), &full)?
            }
            _ => {
                // Group-writable, since a container that root starts runs as another user of root's group.
                let mode = if wanted.mode == Mode::Executable { 0o775 } else { 0o664 };
                let mut copy =
                    File::options().write(true).create_new(true).mode(mode).open(&full)?;
                copy.set_permissions(fs::Permissions::from_mode(mode))?;
                match wanted.source {
                    FileSource::Tree(original) => files.copy(original, &mut copy)?,
                    FileSource::Overlay(OverlayContent::Bytes(bytes)) => {
                        std::io::Write::write_all(&mut copy, bytes)?
                    }
                    FileSource::Overlay(OverlayContent::Pinned(_, bytes)) => {
                        std::io::Write::write_all(&mut copy, bytes)?
                    }
                    FileSource::Overlay(OverlayContent::Cached(cached)) => {
                        std::io::copy(&mut File::open(cached)?, &mut copy)?;
                    }
                    FileSource::Overlay(_) => {}
                }
                if matches!(wanted.source, FileSource::Tree(original) if files.is_on_disk(original))
                {
                    id = files.format.blob_id(copy.metadata()?.len(), File::open(&full)?)?;
                    self.raced |= id != wanted.id;
                }
                if InputHints::are_read_from(path) {
                    hints = InputHints::of(path, &String::from_utf8_lossy(&fs::read(&full)?));
                }
            }
        }
        let stat = FileStat::new(&fs::symlink_metadata(&full)?);
        let original_id = wanted.original_id.map(str::to_owned);
        Ok(IndexEntry {
            id,
            mode: wanted.mode,
            original_id,
            stat,
            hints,
            written_in: self.revision.syncs,
        })
    }

    /// Takes note of writes that a sandbox found in a copy of its own, and is about to undo.
    pub fn note_restored(&mut self, paths: Vec<String>) {
        let mut paths: Vec<_> = paths.into_iter().map(MirrorPath::new).collect();
        paths.retain(|path| !path::is_within(path, CARGO_HOME));
        for path in &paths {
            if let Some(entry) = self.index.get_mut(path) {
                entry.written_in = self.revision.syncs;
                self.unsaved = true;
            }
        }
        self.changed_paths.restored.extend(paths);
    }

    /// Gives the time of now to the files that `stale` picks for what has changed, and saves the index. No
    /// build may run before this: until then, an interruption makes the next sync find the same changes.
    pub fn touch_stale_and_save(
        &mut self,
        stale: impl FnOnce(&Self, &ChangedPaths) -> BTreeSet<MirrorPath>,
    ) -> Result<()> {
        let changed_paths = std::mem::take(&mut self.changed_paths);
        for path in stale(self, &changed_paths) {
            if let Some(entry) = self.index.get_mut(&path).filter(|entry| entry.mode != Mode::Link)
            {
                let touch = || {
                    let opened = File::options().write(true).open(self.root.join(&*path))?;
                    opened.set_modified(std::time::SystemTime::now())?;
                    opened.metadata()
                };
                entry.stat = FileStat::new(
                    &touch().with_context(|| format!("cannot touch the copy of /{path}"))?,
                );
                entry.written_in = self.revision.syncs;
                self.unsaved = true;
            }
        }
        if std::mem::take(&mut self.unsaved) {
            cache::save(&self.index_path, &(&self.revision, &self.index))?;
            // Only then is a write by the build or by a test sure to show in the stamp.
            self.index.values().for_each(|entry| entry.stat.wait_out_a_coarse_tick());
        }
        Ok(())
    }
}

const DIR_MODE: u32 = 0o775;
/// Cargo's locks and its record of downloads, which is slow to make again.
const CARGOS_OWN: &str = ".cargo/.";

fn is_empty(dir: &Path) -> bool {
    WalkDir::new(dir).into_iter().flatten().all(|entry| entry.file_type().is_dir())
}

fn wanted<'a>(files: &'a Files, overlay: &'a Overlay<'a>) -> HashMap<MirrorPath, WantedFile<'a>> {
    let mut wanted = HashMap::with_capacity(files.iter().len() + overlay.0.len());
    for (path, entry) in files.iter() {
        let source = FileSource::Tree(path);
        let file =
            WantedFile { id: (&entry.id).into(), mode: entry.mode, original_id: None, source };
        wanted.insert(files.to_mirror_path(path), file);
    }
    for (path, placed) in &overlay.0 {
        // What we place takes the room of whatever the tree has above it, at it or below it.
        let original = wanted.remove(path);
        let (id, mode) = match &placed.content {
            OverlayContent::Absent => continue,
            OverlayContent::Bytes(bytes) => (files.format.id_of(bytes), Mode::File),
            OverlayContent::Pinned(mode, bytes) => (files.format.id_of(bytes), *mode),
            OverlayContent::Cached(cached) => (cached.display().to_string(), Mode::File),
            OverlayContent::Link(target) => (target.clone(), Mode::Link),
        };
        let in_tree = files.to_repo_path(path);
        let inside = files.under(&in_tree).map(|file| files.to_mirror_path(file));
        for displaced in path.parent().ancestors().chain(inside) {
            wanted.remove(&displaced);
        }
        let original = original.and(files.get(&in_tree)).map_or("", |entry| entry.id.as_str());
        let original_id = (!placed.is_data).then_some(original);
        wanted.insert(
            path.clone(),
            WantedFile {
                id: id.into(),
                mode,
                original_id,
                source: FileSource::Overlay(&placed.content),
            },
        );
    }
    wanted
}

/// The target of the link at `link` in the copy, as it is `written` unless that would lead out of the copy.
fn link_text(link: &str, written: &[u8]) -> String {
    let written = String::from_utf8_lossy(written);
    let dir = path::parent(link);
    let target = path::join(if written.starts_with('/') { "" } else { dir }, &written);
    if !written.starts_with('/') && !path::is_outside(&target) {
        return written.into_owned();
    }
    // Like the system, treat `..` at the top as the top.
    let inside: Vec<&str> = target.split('/').skip_while(|part| *part == "..").collect();
    format!("./{}", path::relative(dir, &inside.join("/")))
}
