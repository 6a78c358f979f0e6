//! `.keep/inbox/`: `<id>.rs`, its support files in `<id>/`, and what is known of it in `<id>.json`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{KeepFiles, Store, json};
use crate::model::candidate::{Candidate, Marking, Trial};
use crate::model::id::Id;
use crate::model::manifest::SCHEMA_VERSION;
use crate::model::pin::{Placement, StoreArea};
use crate::os::file;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sheet {
    schema_version: u32,
    placement: Placement,
    finding: String,
    trial: Option<Trial>,
    marking: Option<Marking>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    must_be_seen: bool,
}

#[derive(Default)]
pub struct Inbox {
    pub candidates: Vec<Candidate>,
    /// Rust files that were dropped in by hand, by their paths from the workspace root.
    pub dropped: Vec<String>,
}

fn sheet_path(id: &Id) -> String {
    format!("{}/{id}.json", StoreArea::Inbox.dir())
}

impl Store {
    /// A trial or a mark of bytes that have changed since is left out.
    pub fn inbox(&self) -> Result<Inbox> {
        let mut inbox = Inbox::default();
        let names = file::list(&file::join_no_symlinks(&self.root, StoreArea::Inbox.dir())?)?;
        for stem in names
            .iter()
            .filter(|name| !name.contains('/'))
            .filter_map(|name| name.strip_suffix(".rs"))
        {
            match stem.parse().ok().map(|id| self.candidate(&id)).transpose()?.flatten() {
                Some(candidate) => inbox.candidates.push(candidate),
                None => inbox.dropped.push(format!("{}/{stem}.rs", StoreArea::Inbox.dir())),
            }
        }
        Ok(inbox)
    }

    pub fn candidate(&self, id: &Id) -> Result<Option<Candidate>> {
        let path = sheet_path(id);
        let (Some(bytes), Some(test_files)) =
            (self.read(&path)?, self.test_files(StoreArea::Inbox, id)?)
        else {
            return Ok(None);
        };
        let Sheet { placement, finding, trial, marking, must_be_seen, .. } =
            json::parse(&bytes, &path)?;
        let digest = test_files.digest(&placement);
        Ok(Some(Candidate {
            id: id.clone(),
            test_files,
            placement,
            finding,
            trial: trial.filter(|trial| trial.of == digest),
            marking: marking.filter(|marking| marking.of == digest),
            must_be_seen,
        }))
    }

    pub fn save_candidate(&self, candidate: &Candidate) -> Result<()> {
        self.save_test_files(StoreArea::Inbox, &candidate.id, &candidate.test_files)?;
        let Candidate { placement, finding, trial, marking, must_be_seen, .. } = candidate.clone();
        let sheet = Sheet {
            schema_version: SCHEMA_VERSION,
            placement,
            finding,
            trial,
            marking,
            must_be_seen,
        };
        self.write(&sheet_path(&candidate.id), &json::render(&sheet))
    }

    pub fn remove_candidate(&self, id: &Id) -> Result<()> {
        self.remove_test_files(StoreArea::Inbox, id)?;
        self.remove(&sheet_path(id))
    }
}
