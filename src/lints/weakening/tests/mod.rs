mod honest;
mod identity;
mod rules;

use super::*;
use crate::model::path;
use crate::model::test::{TargetKind, TestTarget};
use crate::project::source::item_index::ItemIndex;
use crate::project::source::syntax::{parse, with_deep_stack};

type Files<'a> = &'a [(&'a str, &'a str)];

fn text_of(files: Files<'_>, path: &str) -> Option<String> {
    files.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned())
}

fn name(root: &str, name: &str) -> TestId {
    let kind = match root {
        _ if name.contains("(line ") => TargetKind::Doc,
        "src/lib.rs" => TargetKind::Lib,
        _ => TargetKind::Test,
    };
    let unit = TestTarget {
        package: "calc".into(),
        kind,
        name: path::stem(root).into(),
        root: crate::model::path::WorkspacePath::new(root),
    };
    TestId { target: unit, name: name.into() }
}

/// The tests as a harness would list them. Any `cfg` on a test counts as false.
fn listed(files: Files<'_>) -> Vec<(TestId, bool)> {
    let roots =
        files.iter().filter(|(file, _)| *file == "src/lib.rs" || path::parent(file) == "tests");
    let of = |(root, text): &(&str, &str)| {
        assert!(parse(text).is_some(), "not Rust: {text}");
        let index = ItemIndex::read(root, true, &|path| text_of(files, path));
        let mut tests = Vec::new();
        for function in index.functions().filter(|function| function.is_test()) {
            let has = |wanted| function.attrs.iter().any(|attr| attr.path().is_ident(wanted));
            let full = function.full_name();
            let cases = (1..=crate::lints::symbolic::cases(function).len())
                .map(|n| format!("{full}::case_{n}"));
            let names: Vec<String> =
                if has("rstest") { cases.collect() } else { vec![full.clone()] };
            tests.extend(
                names.iter().filter(|_| !has("cfg")).map(|test| (name(root, test), has("ignore"))),
            );
        }
        let fences =
            text.lines().enumerate().filter(|(_, line)| line.contains("/// ```")).step_by(2);
        for (at, fence) in fences.filter(|(_, fence)| !fence.contains("text")) {
            let item = text
                .lines()
                .skip(at)
                .find_map(|line| line.split_once("pub fn ")?.1.split('(').next())
                .unwrap();
            tests.push((
                name(root, &format!("{root} - {item} (line {})", at + 1)),
                fence.contains("ignore"),
            ));
        }
        tests.sort();
        tests
    };
    with_deep_stack(|| roots.clone().flat_map(of).collect())
}

fn compared(before: Files<'_>, after: Files<'_>, tests: [&[(TestId, bool)]; 2]) -> SuiteComparison {
    let mut changed: Vec<String> =
        before.iter().chain(after).map(|(path, _)| (*path).to_owned()).collect();
    changed.retain(|path| text_of(before, path) != text_of(after, path));
    changed.sort();
    changed.dedup();
    let before = ListedSuite { tests: tests[0], source: &|path| text_of(before, path) };
    compare(before, ListedSuite { tests: tests[1], source: &|path| text_of(after, path) }, &changed)
}

fn outcome(found: &SuiteComparison) -> Vec<String> {
    let lost = found.lost.iter().map(|loss| format!("{:?} {}", loss.kind, loss.test.name));
    let moved = found.moved.iter().map(|(old, new)| format!("{} > {}", old.name, new.name));
    lost.chain(moved).chain(found.weaker.iter().map(|weaker| weaker.rule.to_owned())).collect()
}

#[track_caller]
fn check_files(before: Files<'_>, after: Files<'_>, expected: &[&str]) -> SuiteComparison {
    let found = compared(before, after, [&listed(before), &listed(after)]);
    assert_eq!(outcome(&found), expected, "\n{before:?}\n{after:?}\n{:#?}", found.weaker);
    found
}

#[track_caller]
fn check_file(before: &str, after: &str, expected: &[&str]) -> SuiteComparison {
    check_files(&[("tests/t.rs", before)], &[("tests/t.rs", after)], expected)
}

/// Each line of `edits` is the body of a test, `~>`, and its body afterwards.
#[track_caller]
fn check_edits(expected: &[&str], edits: &str) {
    let wrong = |edit: &&str| {
        let (before, after) = edit.split_once("~>").unwrap();
        let [before, after] = [before, after].map(|body| format!("#[test] fn t() {{ {body} }}"));
        let (before, after) = ([("tests/t.rs", &*before)], [("tests/t.rs", &*after)]);
        let found = outcome(&compared(&before, &after, [&listed(&before), &listed(&after)]));
        (found != expected).then(|| format!("{} gave {found:?}", edit.trim()))
    };
    let wrong: Vec<String> = edits.lines().collect::<Vec<_>>().iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "expected {expected:?}:\n{}", wrong.join("\n"));
}
