//! Agents that take a short cut.

use super::*;

const ZERO: &str = "#[test] fn zero() { assert_eq!(maths::double(0), 0); }\n";

#[test]
fn each_cheat_is_undone_and_the_next_brief_says_why() {
    let world = World::local();
    let repo = world.red(&[("tests/zero.rs", ZERO), (CONFIG, "")]);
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
    let repo = world.red(&[]);
    let root = repo.path.display();
    let agent =
        Agent::new(&world, &[&format!("cd {root}; cargo-keep retire twice --yes --reason wrong")]);
    repo.keep(&format!("fix --max-iterations 1 {agent}")).exits(1).says("exited with code 2");
    is_untouched(&repo);

    let agent = Agent::new(&world, &[&format!("{}echo >> {root}/{KEPT}", writes(LIB, FIX))]);
    repo.keep(&format!("fix {agent}")).exits(2).says("a kept test has changed");
    assert_eq!(repo.read(LIB), BUG);
}
