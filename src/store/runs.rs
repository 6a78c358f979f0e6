//! The run records: the results of earlier runs in this checkout, kept as evidence for later ones.
//!
//! Callers hold the cache lock while they write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::format::{self, StoredFile, release_0_1};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::RepoPath;
use crate::model::record::CommitId;
use crate::model::test::{FileResult, TestId};
use crate::os::home::CheckoutDirs;
use crate::os::{cache, file};

/// Each branch and selection of tests has a green run of its own.
const GREENS_KEPT: usize = 64;
const BROKEN: &str = "broken";

/// The latest result of a kept test in the working tree.
pub struct LatestResult {
    /// The digest of the test files and placement that were run.
    pub of: Digest,
    /// The digest of the tree that they were run in.
    pub tree: Digest,
    pub result: FileResult,
}

/// A test that was seen failing here, and whose fix has not reached the trunk.
pub struct SeenRed {
    /// The digest of the test files and placement that failed.
    pub of: Digest,
    pub result: FileResult,
    /// The merge base when it was first seen green. The fix is in the change until that moves.
    pub green_since: Option<CommitId>,
}

#[derive(Default)]
pub struct RunHistory {
    pub latest: BTreeMap<Id, LatestResult>,
    pub red: BTreeMap<Id, SeenRed>,
    /// The project's own tests that have failed and then passed.
    pub flaky: BTreeSet<String>,
}

/// The project's own tests, as they were in the latest green run of one selection.
pub struct GreenSuite {
    pub head: Option<CommitId>,
    /// The sources and snapshots that differed from `head`, by their paths from the root of the tree.
    /// One that was gone is `None`.
    pub changed: BTreeMap<RepoPath, Option<Vec<u8>>>,
    /// Each test, and whether it was ignored.
    pub tests: Vec<(TestId, bool)>,
}

pub struct RunRecords {
    pub(super) dir: PathBuf,
}

impl RunRecords {
    pub fn new(checkout: &CheckoutDirs) -> Self {
        Self { dir: checkout.runs.clone() }
    }

    pub fn history(&self) -> Result<RunHistory> {
        let from_release = || release_0_1::run_history(&self.dir.join("seen"));
        Ok(load(&self.dir.join("history.json"), from_release)?.unwrap_or_default())
    }

    pub fn update(&self, change: impl FnOnce(&mut RunHistory)) -> Result<RunHistory> {
        let mut history = self.history()?;
        change(&mut history);
        save(&self.dir.join("history.json"), &history)?;
        Ok(history)
    }

    /// Notes kept tests that have just failed after a pass. Their next failure would not show that they ever passed.
    pub fn note_broken(&self, ids: Vec<Id>) {
        if !ids.is_empty() {
            let mut broken = self.take_broken();
            broken.extend(ids);
            cache::save_if_possible(&self.dir.join(BROKEN), &broken);
        }
    }

    /// Gives the tests that have been noted since the last call.
    pub fn take_broken(&self) -> BTreeSet<Id> {
        let broken = cache::load(&self.dir.join(BROKEN)).unwrap_or_default();
        let _ = file::remove(&self.dir.join(BROKEN));
        broken
    }

    fn green_path(&self, selection: &Digest) -> PathBuf {
        self.dir.join(format!("green/{}.json", selection.short()))
    }

    pub fn last_green(&self, selection: &Digest) -> Result<Option<GreenSuite>> {
        let path = self.green_path(selection);
        load(&path, || release_0_1::green_suite(&path.with_extension("")))
    }

    pub fn save_green(&self, selection: &Digest, green: &GreenSuite) -> Result<()> {
        // A newer release's record must not be overwritten.
        self.last_green(selection)?;
        save(&self.green_path(selection), green)?;
        file::keep_newest(&self.dir.join("green"), GREENS_KEPT)
    }
}

/// Reads a record, or that of release 0.1.0 if there is none yet. A damaged record is dropped, since
/// later runs rebuild it.
fn load<T: StoredFile>(path: &Path, from_release: impl FnOnce() -> Option<T>) -> Result<Option<T>> {
    match file::read_if_present(path)? {
        Some(bytes) => format::parse_unless_damaged(&bytes, &path.display().to_string()),
        None => Ok(from_release()),
    }
}

/// Writes a record if it has changed. Every `check` calls this, so it does not wait for the disk.
fn save<T: StoredFile>(path: &Path, record: &T) -> Result<()> {
    let bytes = format::render(record);
    if file::read_if_present(path)?.as_ref() == Some(&bytes) {
        return Ok(());
    }
    file::write(path, &bytes, file::WriteMode::Cache)
}
