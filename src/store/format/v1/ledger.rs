//! The JSON files of the ledger.

use std::collections::BTreeMap;

use super::manifest::AuthorV1;
use super::{Frozen, frozen_structs};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::RepoPath;
use crate::model::report::Dispute;
use crate::store::format::StoredFile;
use crate::store::ledger::{Branch, LocalRecord, PatchedFile};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct LedgerFileV1<F> {
    schema_version: u32,
    value: F,
}

impl<W: StoredFile, F: Frozen<W>> Frozen<W> for LedgerFileV1<F> {
    fn from_working(working: &W) -> Self {
        Self { schema_version: working.version(), value: F::from_working(working) }
    }

    fn into_working(self) -> W {
        self.value.into_working()
    }
}

pub type PatchV1 = BTreeMap<RepoPath, Option<PatchedFileV1>>;

frozen_structs! {
    struct PatchedFileV1 for PatchedFile {
        mode: u32,
        sha256: Digest,
    }

    struct LocalRecordV1 for LocalRecord {
        id: Id,
        hash: Digest,
        branch: BranchV1,
    }

    struct BranchV1 for Branch {
        name: String,
        origin: Option<Digest>,
    }

    struct DisputeV1 for Dispute {
        id: Id,
        record: Digest,
        reason: String,
        by: AuthorV1,
    }
}
