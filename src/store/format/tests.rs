use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::*;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::record::CommitId;
use crate::model::test::{FileResult, Location, Proof, Status, TargetKind, TestResult, TestTarget};
use crate::store::runs::{LatestResult, RunRecords, SeenRed};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
const FORMAT_2: &str = "../format-2";
const MANIFEST: &str = "keep/accepted-tests.json";

fn fixture(name: &str) -> Vec<u8> {
    file::read(&Path::new(FIXTURES).join(name)).unwrap()
}

fn rendered_again<T: StoredFile>(bytes: &[u8]) -> Vec<u8> {
    render(&parse::<T>(bytes, "fixture").unwrap())
}

#[test]
fn each_fixture_renders_back_to_the_same_bytes() {
    let mut names = file::list(Path::new(FIXTURES)).unwrap();
    let newer = file::list(&Path::new(FIXTURES).join(FORMAT_2)).unwrap();
    names.extend(newer.iter().map(|name| format!("{FORMAT_2}/{name}")));
    names.retain(|name| name.ends_with(".json"));
    assert!(names.len() >= 4, "{names:?}");
    for name in names {
        let bytes = fixture(&name);
        let rendered = match name.as_str() {
            _ if name.ends_with(MANIFEST) => rendered_again::<Manifest>(&bytes),
            "keep/decisions.json" => rendered_again::<Decisions>(&bytes),
            _ if name.contains("keep/inbox/") => rendered_again::<CandidateMetadata>(&bytes),
            "journal.json" => rendered_again::<Journal>(&bytes),
            _ if name.contains("/records/") => rendered_again::<Record>(&bytes),
            _ if name.contains("/worktrees/") => rendered_again::<Vec<LocalRecord>>(&bytes),
            _ if name.contains("/disputes/") => rendered_again::<Vec<Dispute>>(&bytes),
            _ if name.contains("/patches/") => rendered_again::<Patch>(&bytes),
            _ => panic!("add the type of {name} here"),
        };
        assert_eq!(str::from_utf8(&rendered), str::from_utf8(&bytes), "{name}");
    }
}

#[test]
fn each_record_in_the_fixture_matches_its_hash() {
    let manifest: Manifest = parse(&fixture(MANIFEST), MANIFEST).unwrap();
    assert!(manifest.records().count() > manifest.tests.len());
    for (id, record) in manifest.records() {
        assert_eq!(record.content.hash(id), record.hash, "{id}");
    }
}

#[test]
fn a_test_that_the_release_saw_red_is_still_known_as_red() {
    let records = RunRecords { dir: Path::new(FIXTURES).join("machine/runs") };
    let failures = records.history().unwrap().red[&Id::slug("twice")].result.failures();
    assert_eq!((failures[0].test.as_str(), failures[0].line), ("seven", Some(4)));
}

#[test]
fn a_newer_version_is_never_forgiven() {
    let mut same_fields: Value = serde_json::from_slice(&fixture(MANIFEST)).unwrap();
    same_fields["schema_version"] = (Manifest::VERSION + 1).into();
    let other_fields = serde_json::json!({ "schema_version": Manifest::VERSION + 1, "pins": [] });
    for bytes in [same_fields, other_fields].map(|value| value.to_string().into_bytes()) {
        assert!(matches!(parse::<Manifest>(&bytes, MANIFEST), Err(ParseError::Newer(_))));
        let error = parse_unless_damaged::<Manifest>(&bytes, MANIFEST).unwrap_err();
        assert!(error.to_string().contains("has schema_version 3"), "{error}");
    }
}

#[test]
fn garbage_is_damaged_and_can_be_forgiven() {
    let wrong_shape = br#"{ "schema_version": 1, "tests": 7 }"#;
    for bytes in [&b""[..], b"not JSON", b"\xff\xfe\xfd", b"{}", b"<<<<<<< ours\n", wrong_shape] {
        assert!(matches!(parse::<Manifest>(bytes, MANIFEST), Err(ParseError::Damaged(_))));
        assert_eq!(parse_unless_damaged::<Manifest>(bytes, MANIFEST).unwrap(), None);
    }
}

fn commit() -> Option<CommitId> {
    Some("a".repeat(40).try_into().unwrap())
}

/// Checks that a file is JSON whose only version is that of its format.
#[track_caller]
fn assert_plain_json(path: &Path) {
    let text = std::fs::read_to_string(path).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["schema_version"], 1);
    assert!(!text.contains(env!("CARGO_PKG_VERSION")), "{text}");
}

#[test]
fn the_run_history_survives_being_saved_and_loaded() {
    let dir = tempfile::tempdir().unwrap();
    let records = RunRecords { dir: dir.path().to_owned() };
    let id = Id::slug("overflow");
    let failure = TestResult {
        location: Some(Location { path: "src/lib.rs".into(), line: 3 }),
        output: "left: 1\nright: 2".into(),
        seconds: 0.25,
        reached: vec![4, 9],
        ..TestResult::new("wraps", Status::Failed, "it wrapped")
    };
    let result = FileResult {
        new_helpers: None,
        id: id.clone(),
        tests: vec![failure.in_target(&TestTarget::kept(&id), Proof::Sentinel)],
        read: vec!["tests/data/".into()],
        altered: vec!["tests/out.txt".to_owned().try_into().unwrap()],
    };
    let [files, tree] = ["files", "tree"].map(Digest::of);
    let latest = LatestResult { of: files.clone(), tree: tree.clone(), result: result.clone() };
    let red = SeenRed { of: files.clone(), result: result.clone(), green_since: commit() };
    let saved = RunHistory {
        latest: [(id.clone(), latest)].into(),
        red: [(id.clone(), red)].into(),
        flaky: ["calc::racy".to_owned()].into(),
    };
    records.update(|history| *history = saved).unwrap();

    assert_plain_json(&dir.path().join("history.json"));
    let loaded = records.history().unwrap();
    let latest = &loaded.latest[&id];
    assert_eq!((&latest.of, &latest.tree, &latest.result), (&files, &tree, &result));
    let red = &loaded.red[&id];
    assert_eq!((&red.of, &red.result, &red.green_since), (&files, &result, &commit()));
    assert_eq!(Vec::from_iter(loaded.flaky), ["calc::racy"]);
}

#[test]
fn the_last_green_run_survives_being_saved_and_loaded() {
    let dir = tempfile::tempdir().unwrap();
    let records = RunRecords { dir: dir.path().to_owned() };
    let selection = Digest::of("selection");
    let target = TestTarget::named(TargetKind::Lib, "calc");
    let saved = GreenSuite {
        head: commit(),
        changed: BTreeMap::from([
            ("text.rs".into(), Some(b"fn f() {}".to_vec())),
            ("binary.snap".into(), Some(vec![0xff, 0])),
            ("gone.rs".into(), None),
        ]),
        tests: vec![(target.test("runs"), false), (target.test("is_ignored"), true)],
    };
    records.save_green(&selection, &saved).unwrap();

    assert_plain_json(&dir.path().join(format!("green/{}.json", selection.short())));
    let GreenSuite { head, changed, tests } = records.last_green(&selection).unwrap().unwrap();
    assert_eq!((head, changed, tests), (saved.head, saved.changed, saved.tests));
    assert!(records.last_green(&Digest::of("another selection")).unwrap().is_none());
}
