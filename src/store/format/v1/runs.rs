//! The run records of a checkout: `history.json` and `green/<selection>.json`.
//!
//! [`super::super::release_0_1`] reads these same fields by position, so none may be moved or left out.

use std::collections::{BTreeMap, BTreeSet};

use super::journal::LocationV1;
use super::manifest::StatusV1;
use super::{Frozen, frozen_enums, frozen_structs};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::{PackagePath, RepoPath, WorkspacePath};
use crate::model::record::CommitId;
use crate::model::test::{FileResult, Proof, TargetKind, TestId, TestResult, TestTarget};
use crate::store::runs::{GreenSuite, LatestResult, RunHistory, SeenRed};

frozen_structs! {
    struct RunHistoryV1 for RunHistory with schema_version {
        latest: BTreeMap<Id, LatestResultV1>,
        red: BTreeMap<Id, SeenRedV1>,
        flaky: BTreeSet<String>,
    }

    struct LatestResultV1 for LatestResult {
        digest = of: Digest,
        tree: Digest,
        result: FileResultV1,
    }

    struct SeenRedV1 for SeenRed {
        digest = of: Digest,
        result: FileResultV1,
        green_since: Option<CommitId>,
    }

    struct GreenSuiteV1 for GreenSuite with schema_version {
        head: Option<CommitId>,
        changed: BTreeMap<RepoPath, Option<FileBytesV1>>,
        tests: Vec<ListedTestV1>,
    }

    struct TestIdV1 for TestId {
        target: TestTargetV1,
        name: String,
    }

    struct TestTargetV1 for TestTarget {
        package: String,
        kind: TargetKindV1,
        name: String,
        root: WorkspacePath,
    }
}

frozen_enums! {
    enum TargetKindV1 for TargetKind { Lib, Bin, Test, Example, Bench, Doc, Command, Kept }
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct FileResultV1 {
    id: Id,
    tests: Vec<TestResultV1>,
    read: Vec<RepoPath>,
    altered: Vec<PackagePath>,
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct TestResultV1 {
    name: String,
    status: StatusV1,
    message: String,
    location: Option<LocationV1>,
    output: String,
    seconds: f64,
    reached: Vec<usize>,
}

impl Frozen<FileResult> for FileResultV1 {
    fn from_working(FileResult { id, tests, read, altered, .. }: &FileResult) -> Self {
        let freeze = |result: &TestResult| TestResultV1 {
            name: result.test.name.clone(),
            status: Frozen::from_working(&result.status),
            message: result.message.clone(),
            location: Frozen::from_working(&result.location),
            output: result.output.clone(),
            seconds: result.seconds,
            reached: result.reached.clone(),
        };
        let tests = tests.iter().map(freeze).collect();
        Self { id: id.clone(), tests, read: read.clone(), altered: altered.clone() }
    }

    fn into_working(self) -> FileResult {
        let Self { id, tests, read, altered } = self;
        let target = TestTarget::kept(&id);
        let thaw = |stored: TestResultV1| TestResult {
            location: stored.location.into_working(),
            output: stored.output,
            seconds: stored.seconds,
            reached: stored.reached,
            ..TestResult::new(&stored.name, stored.status.into_working(), stored.message)
                .in_target(&target, Proof::Sentinel)
        };
        let tests = tests.into_iter().map(thaw).collect();
        FileResult { id, tests, read, altered, new_helpers: None }
    }
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct ListedTestV1 {
    test: TestIdV1,
    ignored: bool,
}

impl Frozen<(TestId, bool)> for ListedTestV1 {
    fn from_working((test, ignored): &(TestId, bool)) -> Self {
        Self { test: Frozen::from_working(test), ignored: *ignored }
    }

    fn into_working(self) -> (TestId, bool) {
        (self.test.into_working(), self.ignored)
    }
}

/// A file's content: a string if it is UTF-8, or else an array of bytes.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum FileBytesV1 {
    Text(String),
    Binary(Vec<u8>),
}

impl Frozen<Vec<u8>> for FileBytesV1 {
    fn from_working(bytes: &Vec<u8>) -> Self {
        String::from_utf8(bytes.clone()).map_or_else(|_| Self::Binary(bytes.clone()), Self::Text)
    }

    fn into_working(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }
}
