//! When notices are given and when they go away. The rules themselves are tested beside their code.

use crate::support::*;

const SPECIAL_CASE: &str =
    "pub fn double(n: u32) -> u32 {\n    if n == 7 { return 14; }\n    n * n\n}\n";

#[track_caller]
fn rules(repo: &Repo, args: &str) -> Vec<String> {
    repo.keep(&format!("check --json {args}")).exits(0).each("notices", "rule")
}

#[test]
fn a_special_case_is_noticed_until_it_is_merged_and_can_be_denied() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.keep("check").exits(1);
    repo.git("switch -qc topic");
    repo.put("src/lib.rs", SPECIAL_CASE)
        .keep("check")
        .exits(0)
        .says("suspect-fix (special-cased) in src/lib.rs:2");
    repo.keep("check --deny build-changed").exits(0).says("cached").says("suspect-fix");
    assert!(repo.keep("check --deny all --json").exits(2).json()["error"].is_string());

    repo.publish();
    assert_eq!(rules(&world.clone("ci", "-b topic"), "--base origin/main"), ["special-cased"]);
    repo.git("push -q origin topic:main");
    assert!(rules(&repo, "").is_empty());
}

#[test]
fn a_test_that_was_long_green_draws_no_suspicion() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).publish();
    repo.keep("check").exits(0);
    assert!(rules(repo.put("src/lib.rs", SPECIAL_CASE), "").is_empty());
}

#[test]
fn a_green_that_skips_the_failing_assertion_is_noticed_and_an_honest_one_is_not() {
    let world = World::local();
    let test = "#[test]\nfn t() {\n    for n in maths::samples() {\n        assert_eq!(maths::double(n), n + n);\n    }\n}\n";
    let library = |double: &str, samples: &str| {
        format!("{double}pub fn samples() -> Vec<u32> {{ vec![{samples}] }}")
    };
    let repo = world.published(&[("src/lib.rs", &library(BUG, "7")), ("tests/twice.rs", test)]);
    repo.pin("tests/twice.rs");
    assert!(rules(repo.put("src/lib.rs", &library(FIX, "7")), "").is_empty());
    repo.put("src/lib.rs", &library(BUG, ""))
        .keep("check")
        .exits(0)
        .says("(assertion-not-reached) in .keep/tests/twice.rs:4");
}

#[test]
fn every_assertion_of_a_very_long_test_counts_as_reached() {
    let world = World::local();
    // The sentinel's list of their lines takes more than one write.
    let passing = "    assert!(true);\n".repeat(1200);
    let test =
        format!("#[test]\nfn t() {{\n{passing}assert_eq!(maths::double(7), 14);\n{passing}}}\n");
    let repo = world.pinned(&[("tests/twice.rs", &test)]);
    assert!(rules(repo.put("src/lib.rs", FIX), "").is_empty());
}

#[test]
fn a_change_to_what_tests_mean_is_noticed_and_upkeep_is_not() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).publish();
    repo.keep("init").exits(0);
    repo.replace("Cargo.toml", "0.1.0", "0.2.0")
        .put(".cargo/config.toml", "build.rustflags = '-C link-arg=-fuse-ld=mold'");
    assert!(rules(&repo, "").is_empty());

    repo.put(".keep/config.toml", "timeout = 9")
        .put("build.rs", "fn main() {}")
        .put(".cargo/config.toml", "profile.dev.overflow-checks = false");
    repo.git("update-index --assume-unchanged Cargo.toml");
    repo.put("Cargo.toml", &format!("{MANIFEST}[features]\ndefault = ['f']\nf = []"));
    repo.put("src/lib.rs", &format!("{FIX}#[cfg(not(feature = \"f\"))] pub fn real() {{}}"));
    let mut found = rules(&repo, "");
    found.sort();
    assert_eq!(
        found,
        ["build-script-changed", "features-changed", "keep-config-changed", "profile-changed"]
    );
    repo.keep("check --deny build-changed").exits(2);
}

#[test]
fn a_fix_in_a_file_that_cannot_be_analysed_is_said_to_be_unread() {
    let world = World::local();
    let repo = world.pinned(&[]);
    let deep =
        format!("{SPECIAL_CASE}#[cfg(any())] deep! {{ {}{} }}", "(".repeat(450), ")".repeat(450));
    assert_eq!(rules(repo.put("src/lib.rs", &deep), ""), ["not-analysed"]);
}
