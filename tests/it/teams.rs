//! Merges, merge requests and CI.

use crate::history::commented;
use crate::support::*;

#[test]
fn two_branches_that_each_keep_a_test_merge_without_editing_json() {
    let world = World::local();
    let repo = world.published(&[]);
    for name in ["a", "b"] {
        repo.git(&format!("switch -qc {name} main"));
        repo.pin(&format!("tests/twice.rs --id {name}"))
            .put("../no.rs", &format!("{TEST}// {name}"))
            .keep(&format!("add ../no.rs --id no-{name}"))
            .exits(0);
        repo.keep(&format!("triage --mark no-{name}=noise")).exits(0);
        repo.keep("accept").exits(0);
        repo.commit();
    }
    repo.run("git", "merge a").exits(1);
    repo.keep("check").exits(2).says("cargo keep resolve");
    repo.keep("resolve").exits(0);
    assert!(
        repo.read(".keep/decisions.json").contains("no-a")
            && repo.read(".keep/decisions.json").contains("no-b")
    );
    assert_eq!(
        repo.commit().put("src/lib.rs", FIX).keep("check --json").exits(0).each("tests", "id"),
        ["a", "b"]
    );
}

/// Stops in a merge of two branches that have each approved an edit of `twice`.
fn merging_two_edits(world: &World) -> Repo {
    let repo = world.green();
    for n in [1, 2] {
        repo.git(&format!("switch -qc side{n} main"));
        repo.put(KEPT, &commented(n)).keep(APPROVE).exits(0);
        repo.commit();
    }
    repo.run("git", "merge side1").exits(1);
    repo
}

#[test]
fn the_other_side_of_an_unfinished_merge_cannot_be_dropped() {
    let world = World::local();
    let repo = merging_two_edits(&world);
    repo.git("checkout --ours .keep");
    repo.git("add -A");
    repo.keep("check --pins-only").exits(4).says("was dropped from the manifest");
}

#[test]
fn an_aborted_merge_takes_its_approvals_along() {
    let world = World::local();
    let repo = merging_two_edits(&world);
    repo.keep("resolve").exits(0);
    for n in [3, 4] {
        repo.put(KEPT, &commented(n)).keep(APPROVE).exits(0);
    }
    repo.git("add -A");
    repo.git("merge --abort");
    repo.keep("check --pins-only").exits(0);

    repo.put(KEPT, &commented(5)).keep(APPROVE).exits(0);
    repo.git("checkout .keep");
    repo.keep("check --pins-only").exits(4).says("made in this worktree");
}

#[test]
fn two_edits_of_one_test_need_an_approval_that_joins_them() {
    let world = World::local();
    let repo = merging_two_edits(&world);
    repo.keep("resolve").exits(0).says("both sides changed `twice`");
    let refusal = repo.put(KEPT, &commented(2)).commit().keep("check").exits(4);
    refusal.says("two newest records").omits("cargo keep restore");
    repo.keep_with_input("hook stop", "{}").exits(2).says("a reviewer").omits("cargo keep restore");
    repo.keep("accept --again twice").exits(2).says("two versions");
    repo.keep(APPROVE).exits(0).says("-// Remark 1.").says("joins");
    repo.keep("check").exits(0);
}

#[test]
fn a_cherry_pick_brings_only_its_own_test() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.git("switch -qc topic");
    repo.pin("tests/twice.rs --id a")
        .commit()
        .pin("tests/twice.rs --id b")
        .commit()
        .git("switch -q main");
    repo.run("git", "cherry-pick topic").exits(1);
    repo.keep("resolve").exits(0);
    assert_eq!(repo.commit().keep("check --json").exits(1).each("tests", "id"), ["b"]);
}

#[test]
fn a_merge_request_finds_its_base_and_a_shallow_clone_is_never_a_pass() {
    let world = World::local();
    let repo = world.green();
    let base = repo.git("rev-parse HEAD");
    repo.git("switch -qc topic");
    repo.remove(".keep").put("src/lib.rs", BUG).publish();
    let fresh = crate::history::forger(&repo);
    fresh.git("checkout -q --orphan afresh");
    fresh.put("tests/twice.rs", "#[test] fn t() {}").keep("add tests/twice.rs").exits(0);
    fresh.keep("triage --mark twice=real").exits(0);
    fresh.keep("accept --no-check").exits(0);
    repo.git("symbolic-ref HEAD refs/heads/topic");
    repo.publish();

    let (whole, shallow) = (
        world.clone("whole", "-b topic"),
        world.clone("shallow", "-b topic --depth 1 --no-single-branch"),
    );
    for (name, value) in [
        ("GITHUB_BASE_REF", "main"),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
        ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &base),
    ] {
        whole.with(name, value).keep("check").exits(4);
        shallow.with(name, value).keep("check").exits(2).says("fetch-depth: 0");
    }
    world
        .clone("narrow", "-b topic --depth 1")
        .with("GITHUB_BASE_REF", "main")
        .keep("check")
        .exits(2)
        .says("fetch-depth: 0");
}

#[test]
fn in_actions_there_are_annotations_and_a_summary_and_a_test_can_inject_neither() {
    let world = World::local();
    let repo = world.green();
    repo.git("switch -qc topic");
    repo.put(KEPT, &commented(1))
        .keep("accept --keep-edits --yes --reason '<img src=x> | [a](b)'")
        .exits(0);
    let shouts = r###"pub fn double(_: u32) -> u32 { println!("::stop-commands::x"); panic!("a\n  ::error::forged ##[error]forged\n```") }"###;
    repo.put("src/lib.rs", shouts).publish();

    let summary = world.path().join("summary.md");
    let job = world
        .clone("ci", "-b topic")
        .with("GITHUB_ACTIONS", "true")
        .with("GITHUB_BASE_REF", "main");
    let job = job.with("GITHUB_STEP_SUMMARY", summary.to_str().unwrap());
    for args in ["check --verbose", "check --json", "prompt", "show twice"] {
        let printed = job.keep(args).says("forged").omits("##[").text();
        let commands: Vec<&str> =
            printed.lines().map(str::trim_start).filter(|line| line.starts_with("::")).collect();
        let expected: &[&str] = if args.starts_with("check") {
            &["::error file=src/lib.rs,line=1,", "::warning file=.keep/accepted-tests.json,"]
        } else {
            &[]
        };
        assert!(
            commands.len() == expected.len()
                && commands.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
            "{printed}"
        );
    }
    let summary = std::fs::read_to_string(summary).unwrap();
    for expected in
        ["1 approval", "&lt;img src=x&gt; \\| \\[a\\](b)", "unverified-approval", "````text"]
    {
        assert!(summary.contains(expected), "{summary}");
    }
}

#[test]
fn partitions_cover_every_test_once_and_a_new_test_moves_no_other() {
    let world = World::local();
    let repo = world.published(&[]);
    let names = ["a", "b", "c", "d", "e", "f"];
    for name in names {
        repo.put(&format!("tests/{name}.rs"), TEST);
    }
    repo.pin(&names.map(|name| format!("tests/{name}.rs")).join(" ")).put("src/lib.rs", FIX);
    let parts = || {
        ["1/2", "2/2"].map(|part| {
            repo.keep(&format!("check --json --partition {part}")).exits(0).each("tests", "id")
        })
    };
    let before = parts();
    let mut all = before.concat();
    all.sort();
    assert!(all == names && before.iter().all(|part| !part.is_empty()), "{before:?}");
    repo.put("src/lib.rs", BUG).pin("tests/twice.rs").put("src/lib.rs", FIX);
    assert_eq!(
        parts().map(|part| part.into_iter().filter(|id| id != "twice").collect::<Vec<_>>()),
        before
    );
    repo.keep("check --partition 3/2").exits(2);
}
