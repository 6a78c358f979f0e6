//! Compares the tests that are kept in place with the project's own files.

use crate::in_place::TestIndex;
use crate::in_place::verify::{Verified, verify};
use crate::os::map_in_halves;
use crate::project::tree::Snapshot;
use crate::trust::Audit;

/// Adds a change for each kept test that `snapshot` no longer has as it was accepted.
pub fn compare(snapshot: &Snapshot, audit: &mut Audit) {
    let index = TestIndex::new(snapshot);
    let verified = map_in_halves(&Vec::from_iter(&audit.kept), |(id, kept)| {
        ((*id).clone(), verify(&index, id, &kept.pin().placement, &kept.test_files))
    });
    for (id, verified) in verified {
        match verified {
            Verified::Unreadable => drop(audit.unreadable.insert(id)),
            Verified::Changes(changes) if changes.is_empty() => {}
            Verified::Changes(changes) => {
                audit.kept.remove(&id);
                audit.changes.extend(changes);
            }
        }
    }
    audit.changes.sort_by(|a, b| a.id.cmp(&b.id));
}
