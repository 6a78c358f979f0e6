//! Reads pinned files, as they are now and as they were accepted.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{AuditScope, signers};
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::path::{self, WorkspacePath};
use crate::model::pin::{Pin, StoreArea, TestFileRef, TestFiles, as_stored};
use crate::model::problem::problem;
use crate::os::map_in_halves;
use crate::store::{FileLookup, SIGNERS};
use crate::trust::Audit;
use crate::trust::facts::AllowedSigners;

/// Adds the files that `records` pin to `files`.
pub fn read_files(
    scope: &AuditScope<'_>,
    records: &Manifest,
    files: &mut BTreeMap<WorkspacePath, FileLookup>,
) -> Result<()> {
    let paths = records.records().flat_map(|(id, record)| {
        record.pin().parts().map(|(part, _)| StoreArea::Kept.path(id, part))
    });
    let mut paths = Vec::from_iter(paths.filter(|path| !files.contains_key(path)));
    paths.sort();
    paths.dedup();
    let found = map_in_halves(&paths, |path| scope.files.find(path));
    for (path, found) in paths.into_iter().zip(found) {
        files.insert(path, found?);
    }
    Ok(())
}

/// Adds a diff to each change that edits a file. The verdict does not depend on this.
pub fn add_diffs(scope: &AuditScope<'_>, audit: &mut Audit) -> Result<()> {
    for change in &mut audit.changes {
        if change.kind == ChangeKind::SignersChanged {
            let checked = signers::own_list(scope)?;
            let [old, new] =
                [&audit.signers, &checked].map(|list| list.as_ref().map(AllowedSigners::as_bytes));
            change.diff = Some(diff::unified(SIGNERS, old, new));
        } else if change.kind == ChangeKind::Edited
            && let Some(id) = change.id.clone()
            && let Some(baseline) = audit.approved[&id].last()
        {
            add_diff(scope, &id, baseline.pin(), change)?;
        }
    }
    Ok(())
}

fn add_diff(scope: &AuditScope<'_>, id: &Id, pin: &Pin, change: &mut PinChange) -> Result<()> {
    let edited = pin.parts().find(|(part, _)| StoreArea::Kept.path(id, *part) == change.path);
    if let Some((part, digest)) = edited
        && let FileLookup::File(now) = scope.files.find(&change.path)?
        && let Some(accepted) = accepted_bytes(scope, id, part, digest)?
    {
        let now = as_stored(part, now);
        change.diff = Some(diff::unified(&change.path, Some(&accepted), Some(&now)));
        change.cosmetic = path::is_rust(&change.path) && diff::is_cosmetic(&accepted, &now);
        if change.cosmetic {
            change.message += ", in formatting or comments only";
        }
    }
    Ok(())
}

/// Looks for the bytes with `digest` in the tree, the ledger and git. The digest vouches for any source.
fn accepted_bytes(
    scope: &AuditScope<'_>,
    id: &Id,
    part: TestFileRef<'_>,
    digest: &Digest,
) -> Result<Option<Vec<u8>>> {
    let path = StoreArea::Kept.path(id, part);
    let if_matching =
        |bytes| Some(as_stored(part, bytes)).filter(|bytes| Digest::of(bytes) == *digest);
    let in_place = scope.files.find(&path)?.into_bytes().and_then(if_matching);
    if let Some(bytes) = in_place.or_else(|| scope.ledger.blobs().get(digest)) {
        return Ok(Some(bytes));
    }
    let Some(git) = &scope.project.git else { return Ok(None) };
    for tip in scope.trunk.tip.iter().chain(&scope.trunk.merging).chain(&scope.trunk.tips) {
        for version in git.versions_of(&scope.project.workspace.join(&path), tip, None)? {
            if let Some(bytes) = git.blob(&version)?.and_then(if_matching) {
                return Ok(Some(bytes));
            }
        }
    }
    Ok(None)
}

/// Returns the files as they were when `pin` was made.
pub fn accepted_test_files(scope: &AuditScope<'_>, id: &Id, pin: &Pin) -> Result<TestFiles> {
    let mut test_files = TestFiles::default();
    for (part, digest) in pin.parts() {
        let Some(bytes) = accepted_bytes(scope, id, part, digest)? else {
            let path = StoreArea::Kept.path(id, part);
            return Err(problem(
                format!("neither the ledger nor this clone has the accepted bytes of {path}"),
                "fetch the commit that added them; in a shallow clone, `git fetch --unshallow`",
            ));
        };
        test_files.insert(part, bytes);
    }
    Ok(test_files)
}
