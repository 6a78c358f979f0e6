//! The results of a test's asserted expressions for inputs near its own, before and after a fix.

use serde::Serialize;

use super::id::Id;

/// The rule for a nearby input that worked before the fix, and now gives another result.
pub const CHANGED: &str = "nearby-changed";
/// The rule for a nearby input that still panics where the bug did.
pub const PANICS: &str = "nearby-panics";

#[derive(Clone, Debug, Serialize)]
pub struct NearbyTable {
    pub id: Id,
    /// The test's own input that shows its bug.
    pub own: Option<NearbyRow>,
    /// The rows that are shown come first.
    pub rows: Vec<NearbyRow>,
    /// The reason why rows are missing.
    pub remark: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NearbyRow {
    pub input: String,
    pub before: String,
    pub after: String,
    pub shown: bool,
}

impl NearbyTable {
    pub fn only_shown(mut self) -> Self {
        self.rows.retain(|row| row.shown);
        self
    }
}
