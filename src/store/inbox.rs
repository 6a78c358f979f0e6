//! `.keep/inbox/` holds each candidate as `<id>.rs`, support files in `<id>/`, and `<id>.json`.

use anyhow::Result;

use super::{KeepFiles, LockedStore, Store, format, load};
use crate::model::candidate::{Candidate, Marking, Trial};
use crate::model::id::Id;
use crate::model::pin::{BuildLocation, StoreArea};
use crate::os::file;

/// The part of a candidate that `<id>.json` holds.
pub struct CandidateMetadata {
    pub placement: BuildLocation,
    pub finding: String,
    pub trial: Option<Trial>,
    pub marking: Option<Marking>,
    pub must_be_seen: bool,
}

#[derive(Default)]
pub struct InboxContents {
    pub candidates: Vec<Candidate>,
    /// Rust files that were dropped in by hand, by their paths from the workspace root.
    pub dropped: Vec<String>,
}

fn metadata_path(id: &Id) -> String {
    format!("{}/{id}.json", StoreArea::Inbox.dir())
}

impl Store {
    pub fn inbox(&self) -> Result<InboxContents> {
        let mut inbox = InboxContents::default();
        let names = file::list(&file::join_no_symlinks(&self.root, StoreArea::Inbox.dir())?)?;
        let top_level = names.iter().filter(|name| !name.contains('/'));
        for stem in top_level.filter_map(|name| name.strip_suffix(".rs")) {
            match stem.parse().ok().map(|id| self.candidate(&id)).transpose()?.flatten() {
                Some(candidate) => inbox.candidates.push(candidate),
                None => {
                    let path = format!("{}/{stem}.rs", StoreArea::Inbox.dir());
                    // Reading it here is what guards it against being overwritten after a later save.
                    let _ = self.find(&path);
                    inbox.dropped.push(path);
                }
            }
        }
        Ok(inbox)
    }

    /// Reads a candidate. Its trial and mark are left out if its files have changed since they were made.
    pub fn candidate(&self, id: &Id) -> Result<Option<Candidate>> {
        // This comes first, so that an inbox behind a symlink is an error and is not taken for empty.
        let Some(metadata) = load(self, &metadata_path(id))? else { return Ok(None) };
        let Some(test_files) = self.test_files(StoreArea::Inbox, id)? else { return Ok(None) };
        let CandidateMetadata { placement, finding, trial, marking, must_be_seen } = metadata;
        let digest = test_files.digest(&placement);
        let trial = trial.filter(|trial| trial.of == digest);
        let marking = marking.filter(|marking| marking.of == digest);
        let id = id.clone();
        Ok(Some(Candidate { id, test_files, placement, finding, trial, marking, must_be_seen }))
    }
}

impl LockedStore {
    pub fn save_candidate(&self, candidate: &Candidate) -> Result<()> {
        self.save_test_files(StoreArea::Inbox, &candidate.id, &candidate.test_files)?;
        let Candidate { placement, finding, trial, marking, must_be_seen, .. } = candidate.clone();
        let metadata = CandidateMetadata { placement, finding, trial, marking, must_be_seen };
        self.write(&metadata_path(&candidate.id), &format::render(&metadata))
    }

    pub fn remove_candidate(&self, id: &Id) -> Result<()> {
        self.remove_test_files(StoreArea::Inbox, id)?;
        self.remove(&metadata_path(id))
    }
}
