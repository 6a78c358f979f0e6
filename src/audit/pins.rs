//! Files against their pins.

use anyhow::Result;

use super::Scope;
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::notice::{Change, ChangeKind};
use crate::model::path;
use crate::model::pin::{Pin, StoreArea, TestFileRef, TestFiles, as_stored};
use crate::model::problem::problem;
use crate::store::Found;

/// The pinned bytes, which are the ones that will run; or how the files differ from them.
pub fn compare(scope: &Scope<'_>, id: &Id, pin: &Pin) -> Result<Result<TestFiles, Vec<Change>>> {
    let (mut test_files, mut changes) = (TestFiles::default(), Vec::new());
    for (part, digest) in pin.parts() {
        let path = StoreArea::Kept.path(id, part);
        let (kind, message, now) = match scope.files.find(&path)? {
            Found::Nothing => (ChangeKind::Deleted, "was deleted", None),
            Found::NotAFile => (
                ChangeKind::NotAFile,
                "is a link or a folder, not the file that was accepted",
                None,
            ),
            Found::File(bytes) => match as_stored(part, bytes) {
                bytes if Digest::of(&bytes) == *digest => {
                    test_files.insert(part, bytes);
                    continue;
                }
                bytes => (ChangeKind::Edited, "was edited", Some(bytes)),
            },
        };
        let accepted =
            now.as_ref().map(|_| accepted_bytes(scope, id, part, digest)).transpose()?.flatten();
        let versions = accepted.as_deref().zip(now.as_deref());
        let cosmetic = path::is_rust(&path)
            && versions.is_some_and(|(accepted, now)| diff::is_cosmetic(accepted, now));
        changes.push(Change {
            id: Some(id.clone()),
            message: format!(
                "{path} {message}{}",
                if cosmetic { ", in formatting or comments only" } else { "" }
            ),
            diff: versions.map(|(accepted, now)| diff::unified(&path, Some(accepted), Some(now))),
            path,
            kind,
            cosmetic,
        });
    }
    Ok(if changes.is_empty() { Ok(test_files) } else { Err(changes) })
}

/// From wherever they can be had: their digest is what vouches for them.
fn accepted_bytes(
    scope: &Scope<'_>,
    id: &Id,
    part: TestFileRef<'_>,
    digest: &Digest,
) -> Result<Option<Vec<u8>>> {
    let path = StoreArea::Kept.path(id, part);
    let if_right =
        |bytes| Some(as_stored(part, bytes)).filter(|bytes| Digest::of(bytes) == *digest);
    let in_place =
        if let Found::File(bytes) = scope.files.find(&path)? { if_right(bytes) } else { None };
    if let Some(bytes) = in_place.or_else(|| scope.ledger.blobs().get(digest)) {
        return Ok(Some(bytes));
    }
    let Some(git) = &scope.project.git else {
        return Ok(None);
    };
    // In the middle of a merge, the other side's files are not among HEAD's ancestors yet.
    for tip in
        scope.trunk.tip.iter().chain(&git.find_commit("MERGE_HEAD")?).chain(&scope.trunk.tips)
    {
        for version in git.versions_of(&scope.project.in_tree(&path), tip, None)? {
            if let Some(bytes) = git.blob(&version)?.and_then(if_right) {
                return Ok(Some(bytes));
            }
        }
    }
    Ok(None)
}

/// The files as they were when `pin` was made.
pub fn accepted_test_files(scope: &Scope<'_>, id: &Id, pin: &Pin) -> Result<TestFiles> {
    let mut test_files = TestFiles::default();
    for (part, digest) in pin.parts() {
        let bytes = accepted_bytes(scope, id, part, digest)?.ok_or_else(|| {
            problem(
                format!(
                    "neither the ledger nor this clone has the accepted bytes of {}",
                    StoreArea::Kept.path(id, part)
                ),
                "fetch the commit that added them; in a shallow clone, `git fetch --unshallow`",
            )
        })?;
        test_files.insert(part, bytes);
    }
    Ok(test_files)
}
