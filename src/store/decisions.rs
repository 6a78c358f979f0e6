//! `.keep/decisions.json`: findings that were marked intended or noise.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{KeepFiles, Store, json};
use crate::model::candidate::Decision;
use crate::model::manifest::SCHEMA_VERSION;

pub const PATH: &str = ".keep/decisions.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    schema_version: u32,
    decisions: Vec<Decision>,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Decision>> {
    json::parse(bytes, PATH).map(|stored: Stored| stored.decisions)
}

impl Store {
    pub fn decisions(&self) -> Result<Vec<Decision>> {
        Ok(self.read(PATH)?.as_deref().map(parse).transpose()?.unwrap_or_default())
    }

    /// Of two decisions on one test, the later in `decisions` stands.
    pub fn save_decisions(&self, mut decisions: Vec<Decision>) -> Result<()> {
        decisions.reverse();
        decisions.sort_by(|a, b| (&a.id, &a.sha256).cmp(&(&b.id, &b.sha256)));
        decisions.dedup_by(|a, b| (&a.id, &a.sha256) == (&b.id, &b.sha256));
        self.write(PATH, &json::render(&Stored { schema_version: SCHEMA_VERSION, decisions }))
    }
}
