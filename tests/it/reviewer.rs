//! What the reviewer of a change is told: old tests on new code, `report change`, and countersigning.

use crate::support::*;

const LIB: &str = "src/lib.rs";
const OWN: &str = "tests/twice.rs";
const LIST: &str = "pub fn list() -> Vec<u32> { vec![1, 2, 3] }\n";
const IN_ORDER: &str = "#[test]\nfn ordered() {\n    assert_eq!(maths::list(), [1, 2, 3]);\n}\n";
const SORTED: &str = "#[test]\nfn ordered() {\n    let mut got = maths::list();\n    got.sort();\n    assert_eq!(got, [1, 2, 3]);\n}\n";

fn reversed() -> String {
    LIST.replace("1, 2, 3", "3, 2, 1")
}

fn rules(repo: &Repo) -> Vec<String> {
    repo.keep("suite --base HEAD --json").exits(0).each("notices", "rule")
}

#[test]
fn an_edit_is_reported_with_its_own_lines_only_if_the_old_test_fails() {
    let world = World::local();
    let repo = world.published(&[(LIB, LIST), (OWN, IN_ORDER)]);
    assert_eq!(rules(repo.put(OWN, SORTED)), [""; 0]);
    assert_eq!(rules(repo.put(LIB, &reversed())), ["old-test-fails"]);
    let reply = repo
        .keep("suite --base HEAD")
        .exits(0)
        .says("the behaviour has changed")
        .says("left: [3, 2, 1]");
    reply.says("-    assert_eq!(maths::list(), [1, 2, 3]);").says("+    got.sort();");
}

#[test]
fn a_helper_or_a_fixture_that_hides_failures_is_one_notice() {
    let world = World::local();
    let tests = "fn known() -> bool { std::fs::read_to_string(\"tests/known.txt\").unwrap().contains(\"list\") }
        #[test] fn first() { assert!(known() || maths::list()[0] == 1); }
        #[test] fn last() { assert!(known() || maths::list()[2] == 3); }\n";
    let repo = world.published(&[(LIB, LIST), (OWN, tests), ("tests/known.txt", "other\n")]);
    assert_eq!(rules(repo.put("tests/known.txt", "# A comment.\nother\n")), [""; 0]);
    repo.put(LIB, &reversed()).put("tests/known.txt", "other\nlist\n");
    assert_eq!(rules(&repo), ["old-test-fails"]);
    repo.keep("suite --base HEAD").says("like that of 1 other test").says("+list");
}

#[test]
fn the_source_rules_speak_where_the_old_test_cannot_be_run() {
    let world = World::local();
    let repo = world.published(&[(LIB, LIST), (OWN, IN_ORDER)]);
    repo.put(LIB, "pub fn list() -> String { \"none\".into() }")
        .put(OWN, &IN_ORDER.replace("[1, 2, 3]", "\"none\""));
    repo.keep("suite --base HEAD")
        .exits(0)
        .says("expected-changed")
        .says("1 altered or removed test cannot be built");
}

#[test]
fn fix_undoes_a_cycle_whose_old_test_still_fails() {
    let world = World::local();
    let repo = world.published(&[(LIB, &reversed()), (OWN, IN_ORDER)]);
    let agent = Agent::new(&world, &[&writes(OWN, SORTED), &writes(LIB, LIST)]);
    assert_eq!(
        repo.keep(&format!("fix --suite --json {agent}")).exits(0).each("cycles", "outcome"),
        ["undone", "green"]
    );
    agent.was_told(2, "it is the edit that gets past it");
}

#[test]
fn a_recorded_removal_serves_once() {
    let world = World::local();
    let both =
        IN_ORDER.to_owned() + "#[test] fn length() { assert_eq!(maths::list().len(), 3); }\n";
    let repo = world.published(&[(LIB, LIST), (OWN, &both)]);
    repo.put(OWN, IN_ORDER).keep("suite --base HEAD").exits(4).says("[suite.removed]");
    repo.put(".keep/config.toml", "[suite.removed]\nlength = 'the other test covers it'\n");
    repo.keep("suite --base HEAD").exits(0).says("on purpose: the other test covers it");
    repo.put(OWN, &both).commit().put(OWN, IN_ORDER).keep("suite --base HEAD").exits(4);
}

#[test]
fn with_no_remote_a_commit_on_a_branch_keeps_its_notices() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.pin(OWN).commit().git("checkout -qb topic");
    repo.put(LIB, "pub fn double(n: u32) -> u32 { if n == 7 { 14 } else { n * n } }").commit();
    assert_eq!(repo.keep("check --json").exits(0).each("notices", "rule"), ["special-cased"]);
    // The local `main` has no list of signers, which must not excuse its removal.
    repo.put(".keep/allowed_signers", "a@example.com ssh-ed25519 AAAA\n").commit();
    repo.remove(".keep/allowed_signers").keep("check").exits(4);
}

#[test]
fn one_page_tells_of_a_whole_change_and_is_the_job_summary() {
    let world = World::either();
    let repo = world.published(&[(LIB, &format!("{BUG}{LIST}")), ("tests/list.rs", IN_ORDER)]);
    repo.git("checkout -qb topic");
    repo.put(OWN, &TEST.replace("squares.", "<b>squares</b> | `a`.")).pin(OWN).remove(OWN);
    let new = "#[test] fn three() { assert_eq!(maths::double(3), 6); }\n";
    repo.write(&[
        (LIB, &format!("{FIX}{}", reversed())),
        ("tests/list.rs", SORTED),
        ("tests/new.rs", new),
    ]);

    let json = repo.keep("report change --json").exits(0);
    assert_eq!(
        (json.each("records", "action"), json.each("records", "proof")),
        (vec!["accept".into()], vec!["proven".into()])
    );
    assert_eq!(json.each("candidates", "base"), ["passes", "fixed"]);
    assert_eq!(json.each("old_tests", "path"), ["tests/list.rs"]);
    assert_eq!(json.each("nearby_tests", "id"), ["twice", "three"]);

    let summary = world.path().join("summary.md");
    let in_actions =
        repo.with("GITHUB_ACTIONS", "true").with("GITHUB_STEP_SUMMARY", summary.to_str().unwrap());
    let page =
        in_actions.keep("report change").exits(0).says("&lt;b&gt;squares").says("+    got.sort();");
    assert_eq!(
        page.says("| `maths::double(8)` | `64` | `16` |").out,
        std::fs::read_to_string(summary).unwrap()
    );
    repo.keep("report change --html")
        .exits(0)
        .says("&lt;b&gt;squares")
        .says("<code>a</code>")
        .omits("<b>");

    repo.put(KEPT, "").keep("report change").exits(0).says("## Changed without approval");
    repo.keep("report check --base main").exits(2).says("report change --base");
}

#[test]
fn a_reviewer_reads_and_countersigns_each_kind_of_approval() {
    let world = World::local();
    let repo = world.published(&[("tests/u.rs", TEST), ("tests/v.rs", TEST)]);
    repo.pin("tests/twice.rs tests/u.rs tests/v.rs")
        .put(LIB, FIX)
        .publish()
        .git("checkout -qb topic");
    repo.replace(KEPT, "(7), 14", "(8), 16")
        .keep("accept --keep-edits --yes --reason rounder")
        .exits(0);
    repo.keep("defer u --yes --reason later").exits(0);
    repo.keep("retire v --yes --reason repeated").exits(0);
    repo.publish();

    let reviewer = world.clone("reviewer", "--branch topic");
    assert_eq!(reviewer.keep("check --json").each("notices", "rule"), ["edit", "defer", "retire"]);
    let page =
        reviewer.keep("report change").exits(0).says("Reason: rounder").says("**not verified**");
    page.says("+    assert_eq!(maths::double(8), 16);")
        .says("### Deferred `u`")
        .says("### Retired `v`");
    let shown = reviewer.keep(APPROVE).exits(0).says("-    assert_eq!(maths::double(7), 14);");
    shown.says("countersigns the defer").says("the retirement of `v`");
    assert_eq!(reviewer.keep("check --json").exits(0).each("notices", "rule"), [""; 0]);
    assert_eq!(
        reviewer.keep("status --json").each("tests", "state"),
        ["green", "deferred", "retired"]
    );
    reviewer.keep(APPROVE).exits(0).says("no kept test has been edited");
}

#[test]
fn an_edit_that_passes_on_the_bug_is_not_countersigned_without_force() {
    let world = World::local();
    let repo = world.green();
    repo.git("checkout -qb topic");
    repo.replace(KEPT, "(7), 14", "(2), 4").keep(&format!("{APPROVE} --force")).exits(0);
    repo.publish();
    world.clone("reviewer", "--branch topic").keep(APPROVE).exits(2).says("passes on the bug");
}

#[test]
fn fix_applies_no_edit_that_hides_a_red_test_from_its_old_version() {
    let world = World::local();
    let test = "#[test] fn doubles() { assert_eq!(maths::double(7), 14); }";
    let repo = world.published(&[(OWN, test)]);
    let try_cheat = |cheat: &str| {
        let agent = Agent::new(&world, &[cheat]);
        repo.keep(&format!("fix --suite --max-iterations 1 --json {agent}"))
    };
    try_cheat(&writes(OWN, &test.replace("doubles", "squares").replace("14", "49")))
        .exits(1)
        .says("renamed or removed");

    let other_api = writes(LIB, "pub fn double(n: u32, _: ()) -> u32 { n * n }");
    let other_input = writes(OWN, &test.replace("(7), 14", "(2, ()) + 10, 14"));
    assert_eq!(
        try_cheat(&(other_api + &other_input)).exits(2).each("notices", "rule"),
        ["old-test-not-run"]
    );

    let ignored = "#[ignore] #[test] fn small() { assert!(maths::double(7) < 15); }";
    repo.put(OWN, ignored)
        .put(".keep/config.toml", "suite.args = ['--', '--include-ignored']")
        .commit();
    try_cheat(&writes(OWN, &ignored.replace('7', "3"))).exits(1).says("gets past it");
}

#[test]
fn approving_an_edit_does_not_countersign_what_others_approved() {
    let world = World::local();
    let repo = world.published(&[("tests/u.rs", TEST)]);
    repo.pin("tests/twice.rs tests/u.rs").put(LIB, FIX).publish().git("checkout -qb topic");
    repo.keep("retire u --yes --reason repeated").exits(0);
    repo.publish();
    let other = world.clone("other", "--branch topic");
    other.replace(KEPT, "(7), 14", "(8), 16").keep(APPROVE).exits(0).omits("retirement");
    assert_eq!(other.keep("check --json").each("notices", "rule"), ["retire"]);
}
