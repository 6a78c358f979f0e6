//! What earlier runs in this checkout showed. Callers hold the cache lock while they write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::record::CommitId;
use crate::model::suite::TestId;
use crate::model::verdict::FileResult;
use crate::os::cache;
use crate::os::home::CheckoutDirs;

/// The latest result of a kept test in the working tree.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Latest {
    /// The bytes and placement that were run.
    pub of: Digest,
    /// The content of the tree that they were run in.
    pub tree: Digest,
    pub result: FileResult,
}

/// A test that was seen failing here, and whose fix has not reached the trunk.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SeenRed {
    pub of: Digest,
    pub result: FileResult,
    /// The merge base when it was first seen green. The fix is in the change until that moves.
    pub green_since: Option<CommitId>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunHistory {
    pub latest: BTreeMap<Id, Latest>,
    pub red: BTreeMap<Id, SeenRed>,
    /// The project's own tests that have failed and then passed.
    pub flaky: BTreeSet<String>,
}

/// The project's own tests, as they were in the latest green run of one selection.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct GreenSuite {
    pub head: Option<CommitId>,
    /// The sources and snapshots that differed from `head`, with `None` for one that was gone.
    pub changed: BTreeMap<String, Option<Vec<u8>>>,
    /// Each test, and whether it was ignored.
    pub tests: Vec<(TestId, bool)>,
}

pub struct Runs {
    path: PathBuf,
}

impl Runs {
    pub fn new(checkout: &CheckoutDirs) -> Self {
        Self { path: checkout.runs.join("seen") }
    }

    pub fn load(&self) -> RunHistory {
        cache::load(&self.path).unwrap_or_default()
    }

    fn green_path(&self, selection: &Digest) -> PathBuf {
        self.path.with_file_name("green").join(selection.short())
    }

    pub fn green(&self, selection: &Digest) -> Option<GreenSuite> {
        cache::load(&self.green_path(selection))
    }

    pub fn save_green(&self, selection: &Digest, green: &GreenSuite) -> Result<()> {
        cache::save(&self.green_path(selection), green)
    }

    pub fn update(&self, change: impl FnOnce(&mut RunHistory)) -> Result<RunHistory> {
        let before = self.load();
        let mut seen = before.clone();
        change(&mut seen);
        if seen != before {
            cache::save(&self.path, &seen)?;
        }
        Ok(seen)
    }
}
