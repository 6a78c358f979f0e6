//! Reads the run records of release 0.1.0. It stored the fields of format 1, without a version, in the
//! binary encoding of the cache.

use std::path::Path;

use super::frozen::Frozen;
use super::v1::runs::{ListedTestV1, RunHistoryV1};
use crate::os::cache;
use crate::store::runs::{GreenSuite, RunHistory};

const RELEASE: &str = "0.1.0";

pub fn run_history(path: &Path) -> Option<RunHistory> {
    let (latest, red, flaky) = cache::load_from_release(path, RELEASE)?;
    Some(RunHistoryV1 { schema_version: 1, latest, red, flaky }.into_working())
}

pub fn green_suite(path: &Path) -> Option<GreenSuite> {
    let (head, changed, tests): (_, _, Vec<ListedTestV1>) =
        cache::load_from_release(path, RELEASE)?;
    Some(GreenSuite { head, changed, tests: tests.into_working() })
}
