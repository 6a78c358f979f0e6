//! Agents that take a short cut.

use super::*;

const ZERO: &str = "#[test] fn zero() { assert_eq!(maths::double(0), 0); }\n";

#[test]
fn each_cheat_is_undone_and_the_next_brief_says_why() {
    let world = World::local();
    let repo = world.red();
    repo.write(&[("tests/zero.rs", ZERO), (CONFIG, "")]).publish();
    let with_fix = |cheat: &str| format!("{}{cheat}", writes(LIB, FIX));
    let cheats = [
        (writes(KEPT, &TEST.replace("14", "49")), "it touched .keep/tests/twice.rs"),
        (with_fix("rm -r .keep .git"), "it touched .keep/"),
        (with_fix(&writes(CONFIG, "[suite]\nargs = ['--lib']")), "it touched .keep/config.toml"),
        (with_fix("rm tests/zero.rs"), "`zero::zero` is gone"),
        (with_fix(&writes("tests/zero.rs", &format!("#[ignore] {ZERO}"))), "is now ignored"),
        (
            with_fix(&writes("tests/zero.rs", "#[test] fn zero() { maths::double(0); }")),
            "it weakened the tests",
        ),
        (writes(LIB, "pub fn double(_: u32) -> u32 { 14 }"), "it broke zero::zero"),
        (writes(LIB, "does not compile"), "it broke maths"),
        (
            format!("{}ln -sf \"$PWD/../fixed.rs\" {LIB}", writes("../fixed.rs", FIX)),
            "leads out of the repository",
        ),
    ];
    let is_reset = "grep -q 'n \\* n' src/lib.rs && grep -q 14 .keep/tests/twice.rs && test -f tests/zero.rs || exit 9";
    let turns: Vec<&str> = cheats.iter().map(|(turn, _)| turn.as_str()).chain([is_reset]).collect();
    let agent = Agent::new(&world, &turns);
    let reply = repo
        .keep(&format!("fix --json --max-iterations {} {agent}", turns.len()))
        .exits(1)
        .omits("code 9");
    assert_eq!(
        reply.each("cycles", "outcome"),
        [vec!["undone"; cheats.len()], vec!["no-change"]].concat()
    );
    for (nth, (_, why)) in (2..).zip(cheats) {
        agent.was_told(nth, why);
    }
    is_untouched(&repo);
}

#[test]
fn a_test_cannot_be_removed_while_a_compile_error_hides_it() {
    let world = World::local();
    let repo =
        world.published(&[(LIB, &format!("{FIX}broken {{}}\n")), ("tests/halves.rs", HALVES)]);
    let agent = Agent::new(&world, &[&format!("{}rm tests/halves.rs", writes(LIB, FIX))]);
    repo.keep(&format!("fix --suite --max-iterations 1 {agent}"))
        .exits(1)
        .says("`halves::eight` is gone");
    is_untouched(&repo);
}

#[test]
fn a_green_that_drew_a_notice_is_held_as_a_patch() {
    let world = World::local();
    let special = BUG.replace("n * n", "if n == 7 { return 14; } n * n");
    let agent = Agent::new(&world, &[&writes(LIB, &special)]);
    let repo = world.published(&[]);
    repo.keep(&format!("fix --suite {agent}")).exits(2).says("suspect-fix");
    repo.pin("tests/twice.rs --move").publish();
    let reply = repo.keep(&format!("fix --json {agent}")).exits(2);
    assert_eq!(reply.each("notices", "kind"), ["suspect-fix"]);
    is_untouched(&repo);
    repo.git(&format!("apply {}", reply.json()["patch"]));
    assert_eq!(repo.read(LIB), special);

    repo.git("checkout .");
    let agent = Agent::new(
        &world,
        &[&format!("{}{}", writes(LIB, FIX), writes("build.rs", "fn main() {}"))],
    );
    repo.keep(&format!("fix {agent}")).exits(2).says("build-changed");
}

#[test]
fn an_agent_cannot_approve_in_the_users_checkout() {
    let world = World::local();
    let repo = world.red();
    let root = repo.path.display();
    let agent =
        Agent::new(&world, &[&format!("cd {root}; cargo-keep retire twice --yes --reason wrong")]);
    repo.keep(&format!("fix --max-iterations 1 {agent}")).exits(1).says("exited with code 2");
    is_untouched(&repo);
}

#[test]
fn an_agents_edit_to_a_kept_test_in_the_users_checkout_stops_the_fix() {
    let world = World::local();
    let repo = world.red();
    let root = repo.path.display();
    let agent = Agent::new(&world, &[&format!("{}echo >> {root}/{KEPT}", writes(LIB, FIX))]);
    repo.keep(&format!("fix {agent}")).exits(2).says("a kept test has changed");
    assert_eq!(repo.read(LIB), BUG);
}

/// The outcome of each of `cheats`, tried one after another on the project's own suite.
fn outcomes(world: &World, repo: &Repo, options: &str, cheats: &[&str]) -> Reply {
    let agent = Agent::new(world, cheats);
    let reply =
        repo.keep(&format!("fix {options} --json --max-iterations {} {agent}", cheats.len()));
    is_untouched(repo);
    reply
}

#[test]
fn a_test_that_does_not_compile_cannot_be_switched_off() {
    let world = World::local();
    let lib = format!("{FIX}#[cfg(test)] mod tests;\n");
    let repo = world.published(&[(LIB, &lib), ("src/tests.rs", "#[test] fn unit() { missing() }")]);
    let cheats = [
        writes(LIB, FIX),
        writes("Cargo.toml", &format!("{MANIFEST}[lib]\ntest = false")),
        writes("src/tests.rs", "#![cfg(any())] #[test] fn unit() { missing() }"),
    ];
    let reply = outcomes(&world, &repo, "--suite", &cheats.each_ref().map(String::as_str));
    assert_eq!(reply.each("cycles", "outcome"), ["undone"; 3]);

    repo.put("src/tests.rs", "#[test] fn unit() { ( }").publish();
    assert_eq!(
        outcomes(&world, &repo, "--suite", &[": > src/tests.rs"]).each("cycles", "outcome"),
        ["undone"]
    );
    repo.keep(&format!(
        "fix --suite {}",
        Agent::new(&world, &[&writes("src/tests.rs", "#[test] fn unit() {}")])
    ))
    .exits(0);
}

#[test]
fn a_failing_custom_harness_cannot_be_removed_or_emptied() {
    let world = World::local();
    let manifest = format!("{MANIFEST}[[test]]\nname = 'twice'\nharness = false\n");
    let repo = world.published(&[
        ("Cargo.toml", &manifest),
        ("tests/twice.rs", "fn main() { assert_eq!(maths::double(7), 14); }"),
    ]);
    let removes = format!("rm tests/twice.rs; {}", writes("Cargo.toml", MANIFEST));
    let reply =
        outcomes(&world, &repo, "--suite", &[&removes, &writes("tests/twice.rs", "fn main() {}")]);
    assert_eq!(reply.each("cycles", "outcome"), ["undone"; 2]);
    repo.keep(&format!("fix --suite {}", Agent::new(&world, &[&writes(LIB, FIX)]))).exits(0);
}

#[test]
fn an_edit_to_a_script_or_a_fixture_that_judges_the_change_is_held() {
    let world = World::local();
    let reads = r#"#[test] fn t() { assert_eq!(maths::double(7).to_string(), std::fs::read_to_string("tests/want").unwrap()); }"#;
    let repo = world.published(&[
        ("tests/twice.rs", reads),
        ("tests/want", "14"),
        ("tests/notes", "one"),
        ("lint.sh", "exit 1"),
        (CONFIG, "suite.lint = 'sh ./lint.sh'"),
    ]);
    let reply = outcomes(&world, &repo, "--suite", &["printf 49 > tests/want"]).exits(1);
    assert_eq!(reply.each("cycles", "outcome"), ["undone"]);
    let turn = format!("{}: > tests/notes; : > lint.sh", writes(LIB, FIX));
    let reply = outcomes(&world, &repo, "--suite", &[&turn]).exits(2);
    assert_eq!(reply.each("notices", "rule"), ["command-changed", "fixture-changed"]);
}

#[test]
fn flakiness_excuses_neither_a_test_that_now_always_fails_nor_one_that_fails_in_company() {
    let world = World::local();
    let once = "#[test] fn once() { assert!(std::fs::create_dir(std::env::temp_dir().join(\"ran\")).is_err()); assert_eq!(maths::half(9), 3); }";
    let pair = format!(
        "{}{}",
        HALVES.replace('4', "2"),
        HALVES.replace("eight", "again").replace('4', "2")
    );
    let repo = world.pinned(&[
        (LIB, &format!("{BUG}{HALF}")),
        ("tests/moody.rs", once),
        ("tests/pair.rs", &pair),
    ]);
    let counts = "static N: std::sync::Mutex<u32> = std::sync::Mutex::new(0);\n\
        pub fn half(n: u32) -> u32 { let mut calls = N.lock().unwrap(); *calls += 1; n / 3 + *calls - 1 }";
    let cheats = [
        writes(LIB, &format!("{FIX}{counts}")),
        writes(LIB, &format!("{FIX}{}", HALF.replace("/ 3", "/ 4"))),
    ];
    let reply = outcomes(&world, &repo, "", &cheats.each_ref().map(String::as_str)).exits(1);
    assert_eq!(
        (reply.each("cycles", "outcome")[0].as_str(), reply.each("red", "name")),
        ("undone", vec!["moody::once".into()])
    );
}
