//! Putting the bug back, and finding the tests of past fixes.

use crate::in_place::{HELPER, SEVEN, SUMS, TWO, kept, lib, on_a_branch};
use crate::support::*;

#[test]
fn a_helper_that_follows_a_rename_passes_quietly_unless_it_would_pass_on_the_bug() {
    let world = World::local();
    kept(&world);
    // This clone has neither the ledger nor the branch.
    let repo = world.clone("other", "");
    let helper = HELPER.replace("maths::double", "maths::twice");
    repo.put("src/lib.rs", &lib("twice", '+')).put(SUMS, &[&helper, SEVEN].concat());
    repo.keep("check --deny all").exits(0);
    repo.put(SUMS, &["fn doubles(n: u32, _: u32) { maths::twice(n); }\n", SEVEN].concat());
    for operator in ['+', '*'] {
        repo.put("src/lib.rs", &lib("twice", operator));
        repo.keep("check").exits(1).says("passes with its bug put back");
    }
}

#[test]
fn new_helpers_draw_a_notice_where_the_bug_cannot_be_put_back() {
    let world = World::local();
    let repo = kept(&world);
    let rewritten = "pub fn double(n: u32, by: u32) -> u32 { by.wrapping_mul(n) }\n";
    repo.put("src/lib.rs", rewritten)
        .put(SUMS, &[&HELPER.replace("(n)", "(n, 2)"), SEVEN].concat());
    assert_eq!(repo.keep("check --json").exits(0).each("notices", "kind"), ["support-changed"]);
    repo.keep(&format!("{APPROVE} seven")).exits(0);
    repo.keep("check --deny all").exits(0);
}

#[test]
fn one_approval_takes_a_burst_of_edits_and_shows_their_rename_once() {
    let tests =
        |name: &str| {
            String::from_iter([3, 4, 5].map(|n| {
                format!("#[test] fn t{n}() {{ assert_eq!(maths::{name}({n}), 2 * {n}) }}\n")
            }))
        };
    let world = World::local();
    let repo = on_a_branch(&world, &[], &[(SUMS, &tests("double"))]);
    repo.keep("add").exits(0);
    repo.keep("accept --no-check").exits(0);
    repo.commit().put("src/lib.rs", &lib("twice", '+'));
    repo.put(SUMS, &tests("twice").replace("(4), 2 * 4", "(2), 4"))
        .keep(APPROVE)
        .exits(2)
        .says("`t4` passes on the bug");
    let approved = repo.put(SUMS, &tests("twice")).keep(APPROVE).exits(0);
    assert_eq!(approved.text().matches("only by the same rename: `double` to `twice`").count(), 2);
    assert_eq!(repo.keep("prove --json").exits(0).each("proofs", "status"), ["proven"; 3]);
}

#[test]
fn a_copied_file_is_proven_on_todays_code_after_a_rename() {
    let world = World::local();
    let repo = world.published(&[("src/lib.rs", &lib("double", '*'))]);
    repo.pin("--move tests/twice.rs").put("src/lib.rs", &lib("double", '+')).publish();
    repo.put("src/lib.rs", &lib("twice", '+')).replace(KEPT, "::double", "::twice");
    assert_eq!(repo.keep(&format!("{APPROVE} --json")).exits(0).each("edits", "teeth"), ["proven"]);
    assert!(repo.read(PINS).contains("\"schema_version\": 1"));
}

#[test]
fn a_change_is_judged_in_ci_without_writing_to_the_project() {
    let world = World::local();
    let repo = on_a_branch(&world, &[], &[(SUMS, &[HELPER, TWO, SEVEN].concat())]);
    let summary = world.path().join("summary.md");
    let in_ci =
        repo.with("GITHUB_ACTIONS", "true").with("GITHUB_STEP_SUMMARY", summary.to_str().unwrap());
    repo.commit();
    assert_eq!(
        in_ci.keep("prove --change --json").exits(0).each("candidates", "base"),
        ["passes", "fixed"]
    );
    let summary = std::fs::read_to_string(summary).unwrap();
    assert!(summary.contains("1 of 2") && summary.contains("does not guard this fix"), "{summary}");
    assert_eq!(repo.git("status --porcelain --ignored"), "");
}

#[test]
fn history_offers_the_tests_that_caught_a_bug_and_does_not_try_one_twice() {
    let world = World::local();
    let repo = world.published(&[("src/lib.rs", &lib("double", '*')), ("tests/twice.rs", "")]);
    let commit = |subject: &str, source: &str, tests: &[&str]| {
        repo.put("src/lib.rs", source).put(SUMS, &tests.concat()).git("add -A");
        repo.git(&format!("commit -qm '{subject}'"));
    };
    let fixed = lib("double", '+');
    commit("Add, do not multiply", &fixed, &[HELPER, SEVEN]);
    commit("Break the build", &format!("{fixed}pub fn half() {{ nothing }}"), &[HELPER, SEVEN]);
    commit("Mend the build", &format!("{fixed}pub fn half() {{}}"), &[HELPER, SEVEN, TWO]);
    let added = repo.keep("add --history --json").exits(0);
    assert_eq!(added.each("candidates", "name"), ["seven"]);
    assert_eq!(added.each("candidates", "finding"), ["Add, do not multiply"]);
    let again =
        repo.keep("add --history --verbose").exits(0).says("the tests of 1 could not be built");
    assert_eq!(again.text().matches("--test=sums").count(), 3, "only today's three runs are left");
    repo.keep("accept --no-check").exits(0);
    repo.keep("prove").exits(0).says("Proven");
}
