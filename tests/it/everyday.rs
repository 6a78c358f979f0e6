//! The small things that people try in their first minutes.

use crate::support::*;

const TWO: &str = "#[test] fn good() { println!(\"seen {}\", maths::double(2)) }\n#[test] fn bad() { assert_eq!(maths::double(7), 14) }\n";

#[test]
fn restore_approve_and_discard_are_commands() {
    let world = World::local();
    let repo = world.green();
    repo.keep("restore").exits(0).says("no kept test has changed");
    repo.put(KEPT, "").keep("restore --json").exits(0).json();
    assert_eq!(repo.read(KEPT), TEST);
    repo.put(KEPT, &format!("{TEST}// Seven.\n")).keep("approve --yes --json").exits(0).json();
    repo.keep("accept --force").exits(2);
    repo.put("tests/a.rs", TWO).put("tests/b.rs", TEST).keep("add tests/a.rs tests/b.rs").exits(0);
    repo.keep("discard").exits(2);
    repo.keep("discard a::bad").exits(2).says("only one of the tests in `a`");
    repo.keep("discard a --json").exits(0).json();
    assert_eq!(repo.keep("status --json").each("candidates", "id"), ["b"]);
    repo.keep("discard --all").exits(0).says("`b`").says("ledger/bytes/");
    assert!(repo.has("tests/a.rs") && !repo.has(".keep/inbox/b.rs"));
}

#[test]
fn every_name_that_is_printed_is_accepted() {
    let world = World::local();
    let inline = format!(
        "{BUG}#[cfg(test)] mod tests {{ #[test] fn inner() {{ assert_eq!(super::double(3), 6) }} }}"
    );
    let repo = world.committed(&[("tests/two.rs", TWO), ("src/lib.rs", &inline)]);
    repo.pin("tests/two.rs").pin("inner --id other");
    let copied = ["two::bad", "kept/two::bad", "bad", ".keep/tests/two.rs"];
    let in_place =
        ["other::inner", "tests::inner", "maths::tests::inner", "src/lib.rs::tests::inner"];
    for (id, names) in [("two", copied), ("other", in_place)] {
        for name in names {
            assert_eq!(repo.keep(&format!("show {name} --json")).exits(0).json()["id"], id);
        }
        repo.keep(&format!("flake {} --under twice --budget 1", names[1])).exits(1);
        repo.keep(&format!("dispute {} --reason why", names[1])).exits(0).says(id);
    }
    repo.keep("show two::bat").exits(2).says("did you mean `two::bad`?");
    repo.keep("retire two::bad --yes --reason one").exits(2).says("only one of the tests in `two`");
    repo.keep("check elsewhere::tests::inner").exits(2);
}

#[test]
fn one_test_of_a_file_can_be_run_and_its_pass_is_not_the_files() {
    let world = World::local();
    let repo = world.pinned(&[("tests/twice.rs", TWO)]);
    repo.keep("check twice::good").exits(0).says("1 filtered out").omits("seen");
    repo.keep("check good --no-capture").exits(0).says("seen 4\n");
    assert_eq!(repo.keep("status --json").each("tests", "state"), ["unchecked"]);
    repo.keep("check").exits(1).omits("stack backtrace");
    repo.with("RUST_BACKTRACE", "1").keep("check bad").exits(1).says("stack backtrace");
}

#[test]
fn many_failures_with_one_cause_are_shown_once() {
    let world = World::local();
    let tests = String::from_iter(
        (1..=5).map(|n| format!("#[test] fn t{n}() {{ maths::double({n}); }}\n")),
    );
    let repo = world.pinned(&[
        ("tests/twice.rs", &tests),
        ("src/lib.rs", "pub fn double(_: u32) { panic!(\"no\") }"),
    ]);
    let check = repo.keep("check").exits(1).says("5 tests with one cause").says("twice::t5");
    assert_eq!(check.out.matches("FAILED").count(), 1);
    assert_eq!(repo.keep("check -v").out.matches("FAILED").count(), 5);
}

#[test]
fn a_mistyped_path_gets_a_suggestion() {
    let world = World::local();
    let repo = world.committed(&[]);
    for command in ["add test/twcie.rs", "add tests/twcie.rs:3", "add --findings tests/twcie.rs"] {
        repo.keep(command).exits(2).says("did you mean tests/twice.rs?").omits("os error");
    }
}

#[test]
fn a_test_that_never_failed_is_not_plain_green() {
    let world = World::local();
    let repo = world.green();
    repo.keep("add tests/twice.rs --id later").exits(0);
    repo.keep("triage --mark later=real").exits(0);
    repo.keep("accept").exits(0);
    repo.keep("check").exits(0);
    repo.keep("status").says("later (never seen to fail)").omits("twice (never");
}

#[test]
fn the_prompt_has_the_answer_and_the_note() {
    let world = World::local();
    let repo =
        world.committed(&[("tests/twice.rs", &format!("//! Question: May it wrap?\n//!\n{TEST}"))]);
    repo.keep("add tests/twice.rs").exits(0);
    repo.keep("triage --answer 'twice=No, saturate' --mark twice=real --note 'see the spec'")
        .exits(0);
    repo.keep("accept").exits(0);
    repo.keep("prompt").exits(0).says("No, saturate").says("see the spec");
}

#[test]
fn fix_takes_one_test_or_package_and_leaves_the_rest() {
    let world = World::local();
    let repo = world.pinned(&[("tests/never.rs", &TEST.replace("14", "99"))]);
    repo.pin("tests/never.rs").publish();
    repo.keep("fix twise --dry-run").exits(2).says("did you mean `twice`?");
    repo.keep("fix --suite kept/twise --dry-run").exits(2).says("did you mean `twice`?");
    repo.keep("fix -p math --dry-run").exits(2).says("did you mean `maths`?");
    repo.keep("fix --suite nothing::here --dry-run").exits(2).says("has no test");
    repo.keep("fix -p maths --dry-run").exits(1).omits("were chosen");
    let agent = Agent::new(&world, &[&writes("src/lib.rs", FIX)]);
    repo.keep(&format!("fix twice::seven {agent}"))
        .exits(0)
        .says("kept/never::seven: it is not among")
        .says("Doubling squares.");
    assert!(!agent.prompt(1).contains("99"));
    repo.keep("report --format html")
        .says("<span class=\"added\">+pub fn double")
        .says(" UTC, with")
        .omits("`");
}

#[test]
fn fix_may_update_an_outdated_test_only_if_allowed() {
    let world = World::local();
    let stale = "#[test] fn squares() { assert_eq!(maths::double(3), 9); }\n";
    let repo = world.pinned(&[("tests/stale.rs", stale)]);
    let agent = Agent::new(
        &world,
        &[&(writes("src/lib.rs", FIX) + &writes("tests/stale.rs", &stale.replace('9', "6")))],
    );
    repo.keep(&format!("fix {agent} --max-iterations 1"))
        .exits(1)
        .says("weakened")
        .says("--allow NAME");
    repo.keep(&format!("fix {agent} --max-iterations 1 --allow twice::seven"))
        .exits(1)
        .says("weakened");
    repo.keep(&format!("fix {agent} --allow stale::squares")).exits(0);
    agent.was_told(3, "allowed you to update `stale::squares`");
    repo.keep("report").says("was allowed to change");
}

#[test]
fn two_ci_logs_are_compared() {
    let world = World::local();
    let repo = world.committed(&[]);
    for (name, source, setting) in [("failing", BUG, "TZ: Asia/Tokyo"), ("passing", FIX, "TZ: UTC")]
    {
        let log =
            repo.put("src/lib.rs", source).run("sh", "-c 'cargo test --no-fail-fast 2>&1'").out;
        repo.put(&format!("../{name}"), &format!("rustc 1.95.0\n{setting}\n{log}"));
    }
    let compared = repo.keep("flake --logs ../passing ../failing --json").exits(0);
    assert_eq!(compared.each("failures", "name"), ["twice::seven"]);
    assert_eq!(compared.json()["only_in_passing"], serde_json::json!(["TZ: UTC"]));
    assert_eq!(compared.json()["only_in_failing"], serde_json::json!(["TZ: Asia/Tokyo"]));
    repo.keep("flake --logs ../failing ../passing").exits(2).says("passing log first");
}

#[test]
fn findings_may_have_nulls_and_extra_keys_but_no_typos() {
    let world = World::local();
    let repo = world.committed(&[]);
    let add = |more: &str| {
        let findings = format!(
            r#"{{"schema_version": 1, "tool": "x", "findings": [{{"file": "tests/twice.rs", {more}}}]}}"#
        );
        repo.put("findings.json", &findings).keep("add --findings findings.json")
    };
    add(r#""finding": null, "features": null, "severity": 3"#).exits(0);
    add(r#""findng": "x""#).exits(2).says("did you mean `finding`?");
}

#[test]
fn an_altered_finding_is_shown_before_it_is_approved() {
    let world = World::local();
    let repo = world.green();
    repo.replace(PINS, "Doubling squares.", "Nothing much.").keep("check").exits(4);
    repo.keep("approve --yes").says("Doubling squares.").says("Nothing much.");
}

#[test]
fn configure_can_start_afresh_and_finds_the_guide_in_dot_claude() {
    let world = World::local();
    let repo = world.committed(&[
        (".claude/CLAUDE.md", "# Ours\n"),
        (".keep/config.toml", "[suite]\nlint = 'old'\n"),
    ]);
    repo.keep("suite --configure").exits(0);
    assert!(repo.read(".claude/CLAUDE.md").contains("- Lint: `old`"));
    repo.keep("suite --configure --reset").exits(0);
    assert!(!repo.read(".keep/config.toml").contains("old"));
}

#[test]
fn a_crate_that_would_publish_its_records_is_warned() {
    let world = World::local();
    let repo = world.committed(&[("Cargo.toml", &format!("{MANIFEST}description = 'Sums'\n"))]);
    repo.keep("add tests/twice.rs").exits(0);
    repo.keep("accept --no-check").exits(0).says("exclude = [\".keep\"]");
    repo.keep("doctor").says("would upload .keep/");
    repo.replace("Cargo.toml", "description", "exclude = [\".keep\"]\ndescription")
        .keep("doctor")
        .omits("would upload");
}
