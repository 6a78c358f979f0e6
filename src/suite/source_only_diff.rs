//! Guards tests that no run could list, as when the code did not compile.

use std::collections::BTreeSet;

use super::compare::{SuiteDifference, SuiteSide, as_notice, changed_files, of_listed};
use crate::model::notice::Notice;
use crate::model::path::{self, WorkspacePath};
use crate::model::suite::{LossKind, LostTest};
use crate::model::test::{Location, TargetKind, TestTarget};
use crate::project::source::{self, text_scan};
use crate::project::tree::Snapshot;

/// Finds the weakened tests that the changed sources show by themselves.
pub fn compare(then: &Snapshot, now: &Snapshot) -> SuiteDifference {
    let changed = changed_files(then, now);
    let spelled_out = |snapshot: &Snapshot| {
        let of_file = |file: &WorkspacePath| {
            let target = TestTarget { root: file.clone(), ..target_of(file) };
            let names = source::test_names(&snapshot.source(file).unwrap_or_default());
            names.into_iter().map(move |(name, is_ignored)| (target.test(&name), is_ignored))
        };
        let may_have_tests = |file: &&WorkspacePath| {
            path::is_rust(file) && !file.split('/').any(|it| it == "benches")
        };
        changed.iter().filter(may_have_tests).flat_map(of_file).collect::<Vec<_>>()
    };
    of_listed([then, now], [&spelled_out(then), &spelled_out(now)], &changed)
}

fn target_of(file: &str) -> TestTarget {
    TestTarget::named(TargetKind::Test, path::stem(file))
}

/// The tests that `then` spells out and `now` does not run, where the change can be why.
pub fn switched_off(then: &Snapshot, now: SuiteSide<'_>) -> Vec<Notice> {
    let changed = changed_files(then, now.snapshot);
    let listed = now.run.listed();
    let texts = |file: &WorkspacePath| {
        [then, now.snapshot].map(|side| side.source(file).unwrap_or_default())
    };
    let is_a_switch = |file: &&WorkspacePath| match texts(file) {
        [old, new] if path::is_rust(file) => text_scan::switches_off(&old, &new),
        _ => {
            let manifest = then.layout.workspace.join(file);
            then.layout.selects_other_tests(&now.snapshot.layout, &manifest)
        }
    };
    let switches: Vec<&WorkspacePath> = changed.iter().filter(is_a_switch).collect();
    let running = listed.iter().filter(|(_, is_ignored)| !is_ignored);
    let running: BTreeSet<&str> = running.flat_map(|(test, _)| test.name.split("::")).collect();
    let mut found = Vec::new();
    for file in then.files.under(&then.layout.workspace).filter(|file| path::is_rust(file)) {
        let file = file.in_workspace(&then.layout.workspace);
        let reaches = |switch: &&WorkspacePath| match path::file_name(switch) {
            "Cargo.toml" | "lib.rs" | "main.rs" | "mod.rs" => file.is_within(&switch.parent()),
            _ => **switch == file || path::is_within(&file, switch.trim_end_matches(".rs")),
        };
        let is_switched = switches.iter().any(reaches);
        if !is_switched && !changed.contains(&file) {
            continue;
        }
        let [old, new] = texts(&file);
        // Where the old file parses, `compare` can tell a test that is gone from one that was renamed.
        let is_unread = source::test_names(&old).is_empty();
        for name in text_scan::tests(&old).into_iter().filter(|name| !running.contains(name)) {
            let kind = match text_scan::tests(&new).contains(&name) {
                true if is_switched && !now.run.has_unbuilt_target() => LossKind::NotBuilt,
                false if is_unread => LossKind::Gone,
                _ => continue,
            };
            let index = old.lines().position(|line| line.contains(&format!("fn {name}")));
            let location = Some(Location { path: file.clone(), line: index.unwrap_or(0) + 1 });
            found.push(as_notice(&LostTest { test: target_of(&file).test(name), kind, location }));
        }
    }
    found
}
