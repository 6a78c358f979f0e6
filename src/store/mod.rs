//! `.keep/`, the ledger and the records of runs: their formats and how they are written.
//! It knows nothing of git, cargo or Docker.

pub mod config;
pub mod decisions;
mod drafts;
pub mod findings;
#[cfg(test)]
mod fuzz;
pub mod inbox;
pub mod journal;
pub mod json;
pub mod ledger;
pub mod runs;
pub mod schemas;
pub mod user_config;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::path::RelPath;
use crate::model::pin::{StoreArea, TestFileRef, TestFiles};
use crate::model::problem::problem;
use crate::os::file;

pub const DIR: &str = ".keep";
pub const MANIFEST: &str = ".keep/accepted-tests.json";
pub const SIGNERS: &str = ".keep/allowed_signers";
/// What makes git carry pinned files as they are.
const FOR_GIT: [(&str, &str); 2] = [
    (".keep/.gitattributes", include_str!("../../templates/gitattributes")),
    (".keep/.gitignore", include_str!("../../templates/gitignore")),
];

/// The largest file that is kept or read from `.keep/`.
pub const LARGEST_FILE: u64 = 64 << 20;

/// What stands at a path where a regular file belongs.
pub enum Found {
    Nothing,
    /// A link or a directory, there or on the way there.
    NotAFile,
    File(Vec<u8>),
}

/// The files of a `.keep/`, on disk or in a commit, by their paths from the workspace root.
pub trait KeepFiles {
    fn find(&self, path: &str) -> Result<Found>;

    /// An optional file. Anything else in its place is an error.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.find(path)? {
            Found::Nothing => Ok(None),
            Found::File(bytes) => Ok(Some(bytes)),
            Found::NotAFile => Err(problem(
                format!("{path} is a link or a folder, or lies behind a link"),
                "put a regular file there, inside real folders",
            )),
        }
    }

    fn manifest(&self) -> Result<Manifest> {
        Ok(self
            .read(MANIFEST)?
            .map(|bytes| json::parse(&bytes, MANIFEST))
            .transpose()?
            .unwrap_or_default())
    }
}

/// `.keep/` in the working tree. Callers hold the store lock while they write.
#[derive(Clone)]
pub struct Store {
    root: PathBuf,
}

impl KeepFiles for Store {
    fn find(&self, path: &str) -> Result<Found> {
        if file::link_on_the_way(&self.root, path).is_some() {
            return Ok(Found::NotAFile);
        }
        let full = self.root.join(path);
        match std::fs::symlink_metadata(&full) {
            Err(error) if file::is_absent(&error) => Ok(Found::Nothing),
            Err(error) => Err(error).with_context(|| format!("cannot read {path}")),
            Ok(found) if !found.is_file() => Ok(Found::NotAFile),
            Ok(found) if found.len() > LARGEST_FILE => Err(too_large(path)),
            Ok(_) => file::read(&full).map(Found::File),
        }
    }
}

pub fn too_large(path: &str) -> anyhow::Error {
    problem(
        format!("{path} is larger than {} MiB, the limit for one file", LARGEST_FILE >> 20),
        "cut it down to what the test needs",
    )
}

impl Store {
    pub fn new(workspace: &Path) -> Self {
        Self { root: workspace.to_owned() }
    }

    /// Writes a file in `.keep/`, which is made on first use.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        for (name, text) in FOR_GIT {
            if matches!(self.find(name)?, Found::Nothing) {
                file::write(&self.root.join(name), text.as_bytes(), file::Kind::Durable)?;
            }
        }
        let full = file::join_no_symlinks(&self.root, path)?;
        if !full.is_symlink() && full.is_dir() {
            // Only an empty directory gives way: what a full one holds may be someone's work.
            std::fs::remove_dir(&full)
                .with_context(|| format!("cannot write {path}, which is a folder"))?;
        }
        file::write(&full, bytes, file::Kind::Durable)
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        file::remove(&file::join_no_symlinks(&self.root, path)?)
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.write(MANIFEST, &json::render(manifest))
    }

    /// Every regular file that stands under `id`, listed by a pin or not. `None` without the test.
    pub fn test_files(&self, area: StoreArea, id: &Id) -> Result<Option<TestFiles>> {
        let path = area.path(id, TestFileRef::Test);
        let Found::File(test) = self.find(&path)? else {
            return Ok(None);
        };
        let mut test_files = TestFiles::default();
        test_files.insert(TestFileRef::Test, crate::os::text::decode(&test, &path)?.into_bytes());
        for path in self.support_paths(area, id)? {
            if let Found::File(bytes) = self.find(&area.path(id, TestFileRef::Support(&path)))? {
                test_files.insert(TestFileRef::Support(&path), bytes);
            }
        }
        Ok(Some(test_files))
    }

    fn support_paths(&self, area: StoreArea, id: &Id) -> Result<Vec<RelPath>> {
        let listed = file::list(&self.root.join(area.dir()).join(id.as_str()))?;
        let litter = |path: &String| path.contains(file::TEMPORARY) || path.ends_with(".DS_Store");
        Ok(listed
            .into_iter()
            .filter(|path| !litter(path))
            .filter_map(|path| path.try_into().ok())
            .collect())
    }

    /// Makes the files under `id` exactly those of `test_files`.
    pub fn save_test_files(&self, area: StoreArea, id: &Id, test_files: &TestFiles) -> Result<()> {
        for (part, bytes) in test_files.parts() {
            let path = area.path(id, part);
            let link = file::link_on_the_way(&self.root, &path);
            if let Some(link) = link.filter(|link| *link != self.root.join(DIR)) {
                file::remove(&link)?;
            }
            if !matches!(self.find(&path), Ok(Found::File(held)) if held == bytes) {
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
