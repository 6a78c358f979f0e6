//! The formats of the files that we store, and the one reader and writer of them.
//!
//! A file is written from frozen types, which live only here, so a change to a working type cannot
//! change a stored byte or a hash. A change to a format goes into a new module beside [`v1`], and
//! raises the version of that one file.

pub(super) mod frozen;
pub(super) mod release_0_1;
#[cfg(test)]
mod tests;
pub(super) mod v1;
mod v2;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::decisions::Decisions;
use super::drafts::Drafts;
use super::inbox::CandidateMetadata;
use super::journal::{Lease, RepairTrees};
use super::json::{self, ParseError};
use super::ledger::{LocalRecord, Patch};
use super::runs::{GreenSuite, RunHistory};
use crate::model::manifest::Manifest;
use crate::model::nearby::NearbyTable;
use crate::model::record::Record;
use crate::model::repair::Journal;
use crate::model::report::Dispute;
use crate::os::file;
use frozen::Frozen;
use v1::ledger::LedgerFileV1;

/// A working type that is stored as one JSON file.
pub trait StoredFile: Sized {
    type Format: Frozen<Self> + Serialize + DeserializeOwned;
    /// The newest `schema_version` that is read.
    const VERSION: u32;

    /// The `schema_version` that is written, which is the lowest that can hold this value.
    fn version(&self) -> u32;
}

macro_rules! stored_files {
    ($($working:ty => version $version:literal $(if $is_needed:path)?, $format:ty;)+) => {$(
        impl StoredFile for $working {
            type Format = $format;
            const VERSION: u32 = $version;

            fn version(&self) -> u32 {
                $(if !$is_needed(self) {
                    return $version - 1;
                })?
                $version
            }
        }
    )+};
}

stored_files! {
    Manifest => version 2 if v2::in_manifest, v1::manifest::ManifestV1;
    CandidateMetadata => version 2 if v2::in_candidate, v1::inbox::CandidateMetadataV1;
    Decisions => version 1, v1::inbox::DecisionsV1;
    Drafts => version 1, v1::inbox::DraftsV1;
    Record => version 2 if v2::in_record, LedgerFileV1<v1::manifest::RecordV1>;
    Vec<LocalRecord> => version 1, LedgerFileV1<Vec<v1::ledger::LocalRecordV1>>;
    Vec<Dispute> => version 1, LedgerFileV1<Vec<v1::ledger::DisputeV1>>;
    Patch => version 1, LedgerFileV1<v1::ledger::PatchV1>;
    Journal => version 2 if v2::in_journal, v1::journal::JournalV1;
    RepairTrees => version 1, v1::journal::TreesV1;
    Vec<NearbyTable> => version 1, LedgerFileV1<Vec<v1::journal::NearbyTableV1>>;
    Lease => version 1, v1::journal::LeaseV1;
    RunHistory => version 1, v1::runs::RunHistoryV1;
    GreenSuite => version 1, v1::runs::GreenSuiteV1;
}

/// Parses a stored file. `name` is how an error refers to it.
pub fn parse<T: StoredFile>(bytes: &[u8], name: &str) -> Result<T, ParseError> {
    json::read::<T::Format>(bytes, name, T::VERSION).map(Frozen::into_working)
}

/// Parses a stored file, and gives `None` if it is damaged. A newer format is still an error.
pub fn parse_unless_damaged<T: StoredFile>(bytes: &[u8], name: &str) -> Result<Option<T>> {
    match parse(bytes, name) {
        Ok(value) => Ok(Some(value)),
        Err(ParseError::Damaged(_)) => Ok(None),
        Err(ParseError::Newer(error)) => Err(error),
    }
}

pub(super) fn render<T: StoredFile>(value: &T) -> Vec<u8> {
    json::render(&T::Format::from_working(value))
}

/// Reads a stored file outside the repository, if it exists.
pub(super) fn load<T: StoredFile>(path: &Path) -> Result<Option<T>> {
    let bytes = file::read_if_present(path)?;
    Ok(bytes.map(|bytes| parse(&bytes, &path.display().to_string())).transpose()?)
}

pub(super) fn save<T: StoredFile>(path: &Path, value: &T) -> Result<()> {
    file::write(path, &render(value), file::WriteMode::Durable)
}
