//! Reads and writes `.keep/`, the ledger and the run records. It never runs git, cargo or Docker.

pub mod config;
pub mod decisions;
mod drafts;
pub mod findings;
pub mod format;
#[cfg(test)]
mod fuzz;
pub mod inbox;
pub mod journal;
pub mod json;
pub mod ledger;
pub mod runs;
pub mod schemas;
pub mod user_config;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::model::event::Observer;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::mode::Mode;
use crate::model::path::PackagePath;
use crate::model::pin::{StoreArea, TestFileRef, TestFiles};
use crate::model::problem::problem;
use crate::model::problem::{LARGEST_FILE, too_large};
use crate::os::lock::Lock;
use crate::os::user_file::{self, Seen};
use crate::os::{file, locked, temporary, text};
use format::StoredFile;

pub const DIR: &str = ".keep";
pub const MANIFEST: &str = ".keep/accepted-tests.json";
pub const SIGNERS: &str = ".keep/allowed_signers";
/// The files that stop git from converting or ignoring pinned files.
const GIT_SETTINGS: [(&str, &str); 2] = [
    (".keep/.gitattributes", include_str!("../../templates/gitattributes")),
    (".keep/.gitignore", include_str!("../../templates/gitignore")),
];

/// The result of looking for a regular file.
pub enum FileLookup {
    Missing,
    /// The path is a symlink or a directory, or one of its parents is a symlink.
    NotAFile,
    File(Vec<u8>),
}

impl FileLookup {
    pub fn into_bytes(self) -> Option<Vec<u8>> {
        if let Self::File(bytes) = self { Some(bytes) } else { None }
    }
}

/// The files of a `.keep/`, on disk or in a commit, by their paths from the workspace root.
pub trait KeepFiles: Sync {
    fn find(&self, path: &str) -> Result<FileLookup>;

    /// Reads an optional file. Anything but a regular file at its path is an error.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.find(path)? {
            FileLookup::Missing => Ok(None),
            FileLookup::File(bytes) => Ok(Some(bytes)),
            FileLookup::NotAFile => Err(problem(
                format!("{path} is a symlink or a directory, or lies behind a symlink"),
                "put a regular file there, inside real directories",
            )),
        }
    }

    fn manifest(&self) -> Result<Manifest> {
        Ok(load(self, MANIFEST)?.unwrap_or_default())
    }
}

/// Reads one of the JSON files in `.keep/`, if it exists.
fn load<T: StoredFile>(files: &(impl KeepFiles + ?Sized), path: &str) -> Result<Option<T>> {
    Ok(files.read(path)?.map(|bytes| format::parse(&bytes, path)).transpose()?)
}

/// Read access to `.keep/` in the working tree. [`Store::lock`] gives write access.
#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    /// Each file that people edit, as this command first read it or last wrote it.
    seen: Arc<Mutex<HashMap<String, Seen>>>,
}

/// Read and write access to `.keep/`. No other process writes to it until this is dropped.
pub struct LockedStore {
    store: Store,
    _lock: Lock,
}

impl std::ops::Deref for LockedStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl KeepFiles for Store {
    fn find(&self, path: &str) -> Result<FileLookup> {
        if file::first_symlink_ancestor(&self.root, path).is_some() {
            return Ok(FileLookup::NotAFile);
        }
        let full = self.root.join(path);
        let found = match std::fs::symlink_metadata(&full) {
            Err(error) if file::is_absent(&error) => Ok(FileLookup::Missing),
            Err(error) => Err(error).with_context(|| format!("cannot read {path}")),
            Ok(metadata) if !metadata.is_file() => Ok(FileLookup::NotAFile),
            Ok(metadata) if metadata.len() > LARGEST_FILE => Err(too_large(path)),
            Ok(_) => file::read(&full).map(FileLookup::File),
        }?;
        if let FileLookup::File(bytes) = &found
            && !is_ours_alone(path)
        {
            let seen = Seen::of(Some(bytes));
            locked(&self.seen).entry(path.to_owned()).or_insert(seen);
        }
        Ok(found)
    }
}

/// Whether only we write to `path`, always under the lock and from what was read under it.
fn is_ours_alone(path: &str) -> bool {
    path.ends_with(".json") && path.matches('/').count() <= 2
}

impl Store {
    pub fn new(workspace: &Path) -> Self {
        Self { root: workspace.to_owned(), seen: Arc::default() }
    }

    /// Removes the half-written files that a killed command left. Those of one test go when it is next listed.
    pub fn sweep(&self) {
        for dir in [DIR, StoreArea::Kept.dir(), StoreArea::Inbox.dir()] {
            file::join_no_symlinks(&self.root, &format!("{dir}/"))
                .iter()
                .for_each(|dir| temporary::sweep_files_in(dir));
        }
    }

    /// Waits for the store lock. It is not re-entrant: a second call waits for the first to be dropped.
    pub fn lock(&self, lock_path: &Path, observer: &dyn Observer) -> Result<LockedStore> {
        let lock = Lock::take(lock_path, ".keep/", observer)?;
        Ok(LockedStore { store: self.clone(), _lock: lock })
    }

    /// Reads every regular file of `id`, pinned or not. It gives `None` if the test file is missing.
    pub fn test_files(&self, area: StoreArea, id: &Id) -> Result<Option<TestFiles>> {
        let path = area.path(id, TestFileRef::Test);
        let Some(test) = self.find(&path)?.into_bytes() else { return Ok(None) };
        let mut test_files = TestFiles::default();
        test_files.insert(TestFileRef::Test, text::decode(&test, &path)?.into_bytes());
        for path in self.support_paths(area, id)? {
            let part = TestFileRef::Support(&path);
            if let FileLookup::File(bytes) = self.find(&area.path(id, part))? {
                test_files.insert(part, bytes);
            }
        }
        Ok(Some(test_files))
    }

    fn support_paths(&self, area: StoreArea, id: &Id) -> Result<Vec<PackagePath>> {
        let dir = self.root.join(area.dir()).join(id.as_str());
        let listed = file::list(&dir)?;
        listed
            .iter()
            .filter(|path| temporary::is_half_written(path))
            .for_each(|path| temporary::sweep(&dir.join(path)));
        let is_junk =
            |path: &String| temporary::is_half_written(path) || path.ends_with(".DS_Store");
        let paths = listed.into_iter().filter(|path| !is_junk(path));
        Ok(paths.filter_map(|path| path.try_into().ok()).collect())
    }
}

impl LockedStore {
    /// Writes a file in `.keep/`, which is made on first use.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        for (name, text) in GIT_SETTINGS {
            if matches!(self.find(name)?, FileLookup::Missing) {
                file::write(&self.root.join(name), text.as_bytes(), file::WriteMode::Durable)?;
            }
        }
        let full = file::join_no_symlinks(&self.root, path)?;
        if !full.is_symlink() && full.is_dir() {
            // Only an empty directory is replaced: files in it may be someone's work.
            std::fs::remove_dir(&full)
                .with_context(|| format!("cannot write {path}, which is a directory"))?;
        }
        self.replace(path, Some(bytes))
    }

    /// Removes a file, or a directory with all that is in it.
    pub fn remove(&self, path: &str) -> Result<()> {
        let full = file::join_no_symlinks(&self.root, path)?;
        file::list(&full)?
            .iter()
            .try_for_each(|name| self.replace(&format!("{path}/{name}"), None))?;
        self.replace(path, None)?;
        file::remove(&full)
    }

    fn replace(&self, path: &str, bytes: Option<&[u8]>) -> Result<()> {
        let full = file::join_no_symlinks(&self.root, path)?;
        let now = Seen::at(&full)?;
        let mut all = locked(&self.seen);
        // Nothing is lost where the file is gone.
        let seen = all.get(path).copied().filter(|_| now != Seen::ABSENT).unwrap_or(now);
        user_file::replace(&full, seen, bytes.map(|bytes| (Mode::File, bytes)))?;
        match bytes.filter(|_| !is_ours_alone(path)) {
            Some(bytes) => all.insert(path.to_owned(), Seen::of(Some(bytes))),
            None => all.remove(path),
        };
        Ok(())
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.write(MANIFEST, &format::render(manifest))
    }

    /// Makes the files under `id` exactly those of `test_files`.
    pub fn save_test_files(&self, area: StoreArea, id: &Id, test_files: &TestFiles) -> Result<()> {
        for (part, bytes) in test_files.parts() {
            let path = area.path(id, part);
            let link = file::first_symlink_ancestor(&self.root, &path);
            if let Some(link) = link.filter(|link| *link != self.root.join(DIR)) {
                file::remove(&link)?;
            }
            if !matches!(self.find(&path), Ok(FileLookup::File(stored)) if stored == bytes) {
                self.write(&path, bytes)?;
            }
        }
        for path in self.support_paths(area, id)? {
            if !test_files.support.contains_key(&path) {
                self.remove(&area.path(id, TestFileRef::Support(&path)))?;
            }
        }
        Ok(())
    }

    pub fn remove_test_files(&self, area: StoreArea, id: &Id) -> Result<()> {
        self.remove(&area.path(id, TestFileRef::Test))?;
        self.remove(&format!("{}/{id}", area.dir()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::event::Event;

    struct Silent;

    impl Observer for Silent {
        fn notify(&self, _: Event<'_>) {}
    }

    #[test]
    fn a_locked_store_holds_the_lock_until_it_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let lock_path = dir.path().join("lock");
        let store = Store::new(dir.path()).lock(&lock_path, &Silent).unwrap();
        store.write(SIGNERS, b"key").unwrap();
        assert_eq!(store.read(SIGNERS).unwrap().unwrap(), b"key");
        assert!(Lock::try_take(&lock_path).unwrap().is_none());
        drop(store);
        // This waits, since a child that another test is starting may share the lock for a moment.
        Lock::take(&lock_path, "it", &Silent).unwrap();
    }
}
