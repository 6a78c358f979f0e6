//! Format 2 is format 1 with one more field in a placement, `in_place`. The field is left out when it is empty, so
//! a file that has none is still format 1, with the same bytes and hashes.
//!
//! Format 2 of a journal has one more kind of notice, `support-changed`, and one more sandbox, `native`. Its goal
//! may have `only`, `packages` and `allowed`.

use super::frozen::{Frozen, frozen_enums, frozen_structs};
use crate::model::manifest::Manifest;
use crate::model::notice::NoticeKind;
use crate::model::outcome::NativeLevel;
use crate::model::path::PackagePath;
use crate::model::pin::{InPlace, TestForm};
use crate::model::record::{CommitId, Record};
use crate::model::repair::Journal;
use crate::store::inbox::CandidateMetadata;

frozen_structs! {
    /// A test that stays in the project's own file, as it was when it was accepted.
    #[serde(rename = "InPlace", deny_unknown_fields)]
    struct InPlaceV2 for InPlace {
        form: TestFormV2,
        /// Its module path and name.
        name: String,
        /// Each `cfg(...)` on it or around it, and each macro call around it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        conditions: Vec<String>,
        /// The tests that are not this one, though they are like it: `path::name` for one with such a text, and
        /// `path::name#hash` for one that had its file and name.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        twins: Vec<String>,
        /// The pinned files that are part of the test, so that an edit to one is an edit to it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        fixtures: Vec<PackagePath>,
        /// The commit that fixed its bug, if it was found in history.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fixed_by: Option<CommitId>,
    }
}

frozen_enums! {
    #[serde(rename = "TestForm")]
    enum TestFormV2 for TestForm { Function, MacroCall, Doctest, Harness }
    #[serde(rename = "NativeLevel")]
    enum NativeLevelV2 for NativeLevel { Namespaces, Landlock }
}

pub fn in_record(record: &Record) -> bool {
    record.pin().placement.in_place.is_some()
}

pub fn in_manifest(manifest: &Manifest) -> bool {
    manifest.records().any(|(_, record)| in_record(record))
}

pub fn in_journal(journal: &Journal) -> bool {
    let goal = &journal.goal;
    [&goal.only, &goal.packages, &goal.allowed].iter().any(|names| !names.is_empty())
        || journal.before.iter().chain(&journal.now).any(|run| {
            run.notices.iter().any(|notice| notice.kind == NoticeKind::SupportChanged)
                || run.environment.as_ref().is_some_and(|sandbox| sandbox.level.is_some())
        })
}

pub fn in_candidate(candidate: &CandidateMetadata) -> bool {
    candidate.placement.in_place.is_some()
}
