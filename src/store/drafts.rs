//! `.keep/drafts.json`: which files in the project are drafts of kept tests.
//!
//! It is in `.keep/` so that drafts can be committed for a reviewer on another machine, and so that a file
//! is never taken for a draft, and removed as one, because of its name alone.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{KeepFiles, Store, json};
use crate::model::id::Id;
use crate::model::manifest::SCHEMA_VERSION;

const PATH: &str = ".keep/drafts.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    schema_version: u32,
    drafts: BTreeSet<Id>,
}

impl Store {
    pub fn drafts(&self) -> Result<BTreeSet<Id>> {
        let stored: Option<Stored> =
            self.read(PATH)?.map(|bytes| json::parse(&bytes, PATH)).transpose()?;
        Ok(stored.map(|stored| stored.drafts).unwrap_or_default())
    }

    pub fn save_drafts(&self, drafts: BTreeSet<Id>) -> Result<()> {
        if drafts.is_empty() {
            return self.remove(PATH);
        }
        self.write(PATH, &json::render(&Stored { schema_version: SCHEMA_VERSION, drafts }))
    }
}
