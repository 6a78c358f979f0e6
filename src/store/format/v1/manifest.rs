//! `.keep/accepted-tests.json`. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use super::{Frozen, frozen_enums, frozen_structs};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::{Manifest, ManifestEntry, SignersChange};
use crate::model::path::PackagePath;
use crate::model::pin::{BuildLocation, Pin};
use crate::model::record::{
    Action, Author, CommitId, FailsOnBug, Record, RecordContent, Signature, Witness,
};
use crate::model::test::{Failure, Status};
use crate::store::format::v2::InPlaceV2;

/// The records of one test, each after those that it follows.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename = "Entry")]
pub struct ManifestEntryV1(Vec<RecordV1>);

impl Frozen<ManifestEntry> for ManifestEntryV1 {
    fn from_working(working: &ManifestEntry) -> Self {
        Self(Frozen::from_working(&working.0))
    }

    fn into_working(self) -> ManifestEntry {
        ManifestEntry(self.0.into_working())
    }
}

frozen_structs! {
    #[serde(rename = "Manifest", deny_unknown_fields)]
    struct ManifestV1 for Manifest with schema_version {
        tests: BTreeMap<Id, ManifestEntryV1>,
        /// Approved changes to `.keep/allowed_signers`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        signers: Vec<SignersChangeV1>,
    }

    #[serde(rename = "Record", deny_unknown_fields)]
    struct RecordV1 for Record {
        hash: Digest,
        record = content: RecordContentV1,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<SignatureV1>,
    }

    #[serde(rename = "Content", deny_unknown_fields)]
    struct RecordContentV1 for RecordContent {
        action: ActionV1,
        /// The hashes of the records that this one follows: none for an accept, several for a join.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        after = parents: Vec<Digest>,
        by: AuthorV1,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        finding: String,
        pin: PinV1,
        /// Carried from record to record, so that an edit leaves a deferred test deferred.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        deferred: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        witness: Option<WitnessV1>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        teeth: Option<FailsOnBugV1>,
    }

    /// Who made a record, and when.
    #[serde(rename = "Author", deny_unknown_fields)]
    struct AuthorV1 for Author {
        name: String,
        at: String,
        /// The coding agent in whose shell it was made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        agent: Option<String>,
    }

    #[serde(rename = "Pin", deny_unknown_fields)]
    struct PinV1 for Pin {
        sha256: Digest,
        /// Helpers, fixtures and snapshots.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        files: BTreeMap<PackagePath, Digest>,
        /// Those of `files` that the test itself writes to. A run that alters any other one fails.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        writable: Vec<PackagePath>,
        /// The tests that ran at accept. One that was ignored then stays out.
        tests: Vec<String>,
        placement: BuildLocationV1,
    }

    /// Where a test goes in the copy, and how it is built there.
    #[serde(rename = "Placement", deny_unknown_fields)]
    struct BuildLocationV1 for BuildLocation {
        package: String,
        path: PackagePath,
        /// The name of its test target or, with `module`, of its module.
        target: String,
        /// The source file whose child module the test is, so that it reaches private items.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        module: Option<PackagePath>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        features: Vec<String>,
        /// A `cfg(...)` expression or target triple, outside of which the test does not apply.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        platform: Option<String>,
        /// The test stays in the project's file at `path`. Only format 2 has this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        in_place: Option<InPlaceV2>,
    }

    /// The code on which a test was seen to fail, and how it failed.
    #[serde(rename = "Witness", deny_unknown_fields)]
    struct WitnessV1 for Witness {
        /// Absent where the project had no commit.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        commit: Option<CommitId>,
        /// Uncommitted changes on top of the commit, held by the ledger of the machine that saw them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        changes: Option<Digest>,
        failures: Vec<FailureV1>,
    }

    /// How a test failed, briefly enough to be committed.
    #[serde(rename = "Failure", deny_unknown_fields)]
    struct FailureV1 for Failure {
        test: String,
        status: StatusV1,
        message: String,
        /// The line of the last check that it reached in the test file.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        line: Option<usize>,
    }

    /// An SSH signature over the hashes of everything that one approval covered.
    #[serde(rename = "Signature", deny_unknown_fields)]
    struct SignatureV1 for Signature {
        covers: Vec<Digest>,
        /// The armoured signature's base64, on one line.
        sshsig: String,
    }

    /// The approval of one version of `allowed_signers` in place of another. `None` is no file.
    #[serde(rename = "SignersChange", deny_unknown_fields)]
    struct SignersChangeV1 for SignersChange {
        from: Option<Digest>,
        to: Option<Digest>,
        by: AuthorV1,
        reason: String,
        signature: Option<SignatureV1>,
    }
}

frozen_enums! {
    #[serde(rename = "Action")]
    enum ActionV1 for Action { Accept, Edit, Defer, Undo, Retire }

    #[serde(rename = "Status")]
    enum StatusV1 for Status {
        Passed,
        Failed,
        Crashed,
        TimedOut,
        /// The process ended, or claimed success, without proof that the test reached its end.
        LeftEarly,
        NoBuild,
        /// A pinned name is not in the binary, or the test's package or module is gone.
        Missing,
        /// The build or the run changed a pinned file in the copy.
        Tampered,
        NotRun,
        NotApplicable,
        // Only the project's own tests are skipped, and their results are not stored.
        #[serde(skip_deserializing)]
        #[schemars(skip)]
        Skipped,
    }

    /// Whether a test still fails on its bug.
    #[serde(rename = "Teeth", tag = "result", deny_unknown_fields)]
    enum FailsOnBugV1 for FailsOnBug {
        Proven,
        /// It passes on the bug. In a record, this means that `--force` was given.
        Toothless,
        Unproven { why: String },
    }
}
