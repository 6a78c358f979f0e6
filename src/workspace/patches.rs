//! Uncommitted changes, between the form in which they are stored and the one in which they are run.

use anyhow::Result;

use crate::model::mode::Mode;
use crate::model::path::RepoPath;
use crate::project::tree::FileEdits;
use crate::store::ledger::{Blobs, Patch, PatchedFile};

pub fn store(changes: &FileEdits, blobs: &Blobs) -> Result<Patch> {
    let stored = |(mode, bytes): &(Mode, Vec<u8>)| {
        blobs.add(bytes).map(|sha256| PatchedFile { mode: *mode as u32, sha256 })
    };
    let files = changes.iter().map(|(path, file)| (path.clone(), file.as_ref().map(stored)));
    files.map(|(path, file)| Ok((path, file.transpose()?))).collect()
}

/// `None` if some of the bytes are gone.
pub fn restore(patch: Patch, blobs: &Blobs) -> Option<FileEdits> {
    let restored = |(path, file): (RepoPath, Option<PatchedFile>)| match file {
        Some(file) => Some((path, Some((Mode::from_bits(file.mode)?, blobs.get(&file.sha256)?)))),
        None => Some((path, None)),
    };
    patch.into_iter().map(restored).collect()
}
