//! The name and file by which a person finds a kept test.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::in_place::{TestIndex, locate};
use crate::model::id::Id;
use crate::model::path::WorkspacePath;
use crate::model::pin::{BuildLocation, StoreArea, TestFileRef};

#[derive(Serialize, JsonSchema)]
pub struct TestPlace {
    /// The module path and name of a test in place, or the id of a copied file.
    pub name: String,
    pub path: WorkspacePath,
    /// The line at which a test in place starts, if the tree has it.
    pub line: Option<usize>,
    pub in_place: bool,
}

impl TestPlace {
    /// Follows a test in place through moves and renames. One that the tree lacks is given as it was accepted.
    pub fn of(index: &TestIndex<'_>, id: &Id, placement: &BuildLocation, text: &str) -> Self {
        let Some(pinned) = &placement.in_place else {
            let path = StoreArea::Kept.path(id, TestFileRef::Test);
            return Self { name: id.to_string(), path, line: None, in_place: false };
        };
        let layout = &index.snapshot.layout;
        let (name, file, line) = match locate(index, placement, text).site() {
            Some(site) => (site.name(), site.file().clone(), Some(site.line())),
            None => {
                let file = placement.path.under(&layout.dir_of(&placement.package));
                (pinned.name.clone(), file, None)
            }
        };
        Self { name, path: file.in_workspace(&layout.workspace), line, in_place: true }
    }
}

impl fmt::Display for TestPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` in {}", self.name, self.path)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
