//! The rules, tried on facts that are written out by hand.

mod properties;
mod rules;

use super::facts::Facts;
use super::{Audit, judge};
use crate::model::id::Id;
use crate::model::notice::ChangeKind;
use crate::model::path::WorkspacePath;
use crate::model::pin::{BuildLocation, StoreArea, TestFileRef, TestFiles};
use crate::model::record::{Action, Author, Record, RecordContent};
use crate::store::FileLookup;

fn id(name: &str) -> Id {
    name.to_owned().try_into().unwrap()
}

fn path_of(id: &Id) -> WorkspacePath {
    StoreArea::Kept.path(id, TestFileRef::Test)
}

/// Makes a record that pins the test `text`.
fn record(id: &Id, action: Action, text: &str, parents: &[&Record]) -> Record {
    let location = BuildLocation {
        package: "app".into(),
        path: "tests/t.rs".to_owned().try_into().unwrap(),
        target: "t".into(),
        module: None,
        features: Vec::new(),
        platform: None,
        in_place: None,
    };
    let files = TestFiles { test: text.into(), ..TestFiles::default() };
    let content = RecordContent {
        action,
        parents: parents.iter().map(|parent| parent.hash.clone()).collect(),
        by: Author { name: "Ann".into(), at: "2026-01-01T00:00:00Z".into(), agent: None },
        reason: String::new(),
        finding: String::new(),
        pin: files.pin(location, vec!["t".into()], Vec::new()),
        deferred: action == Action::Defer,
        witness: None,
        teeth: None,
    };
    Record::seal(id, content)
}

fn write(facts: &mut Facts, id: &Id, text: &str) {
    facts.files.insert(path_of(id), FileLookup::File(text.into()));
}

fn changes(audit: &Audit) -> Vec<ChangeKind> {
    audit.changes.iter().map(|change| change.kind).collect()
}
