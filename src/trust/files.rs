//! Rule 1: each pinned file is a regular file and matches its pin.

use std::collections::BTreeMap;

use super::change;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::path::WorkspacePath;
use crate::model::pin::{Pin, StoreArea, TestFiles, as_stored};
use crate::store::FileLookup;

/// Takes the files of `pin` out of `files`. It returns those that match, and a change for each other one.
pub fn compare(
    files: &mut BTreeMap<WorkspacePath, FileLookup>,
    id: &Id,
    pin: &Pin,
) -> (TestFiles, Vec<PinChange>) {
    let mut test_files = TestFiles::default();
    let mut changes = Vec::new();
    for (part, digest) in pin.parts() {
        let path = StoreArea::Kept.path(id, part);
        let (kind, message) = match files.remove(&path) {
            None | Some(FileLookup::Missing) => (ChangeKind::Deleted, "was deleted"),
            Some(FileLookup::NotAFile) => (
                ChangeKind::NotAFile,
                "is a symlink or a directory, not the file that was accepted",
            ),
            Some(FileLookup::File(bytes)) => {
                let bytes = as_stored(part, bytes);
                if Digest::of(&bytes) == *digest {
                    test_files.insert(part, bytes);
                    continue;
                }
                (ChangeKind::Edited, "was edited")
            }
        };
        changes.push(change(Some(id), &path, kind, format!("{path} {message}")));
    }
    (test_files, changes)
}
