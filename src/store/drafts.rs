//! `.keep/drafts.json`: which files in the project are drafts of kept tests.
//!
//! It is in `.keep/` so that drafts can be committed for a reviewer on another machine, and so that a file
//! is never taken for a draft, and removed as one, because of its name alone.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{LockedStore, Store, format, load};
use crate::model::id::Id;

const PATH: &str = ".keep/drafts.json";

#[derive(Default)]
pub struct Drafts {
    pub ids: BTreeSet<Id>,
}

impl Store {
    pub fn drafts(&self) -> Result<BTreeSet<Id>> {
        Ok(load::<Drafts>(self, PATH)?.unwrap_or_default().ids)
    }
}

impl LockedStore {
    pub fn save_drafts(&self, ids: BTreeSet<Id>) -> Result<()> {
        if ids.is_empty() {
            return self.remove(PATH);
        }
        self.write(PATH, &format::render(&Drafts { ids }))
    }
}
