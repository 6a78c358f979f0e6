//! The way through, and each exit code.

use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn every_exit_code_is_reached_in_docker() {
    let Some(world) = World::docker() else { return };
    let repo = world.published(&[]);
    assert_eq!(repo.keep("check --json").exits(3).json()["result"], "nothing-accepted");

    repo.pin("tests/twice.rs");
    repo.keep("check")
        .exits(1)
        .says(".keep/tests/twice.rs:4: assertion")
        .says("left: 49")
        .says("in Docker")
        .omits("/keep/copy");

    repo.replace(KEPT, "14", "49");
    let refused = repo.keep("check --json").exits(4);
    assert_eq!(refused.each("changed", "id"), ["twice"]);
    assert!(refused.each("tests", "id").is_empty());
    repo.keep("check")
        .says("+    assert_eq!(maths::double(7), 49);")
        .says("restore twice")
        .says("--keep-edits");
    repo.keep("accept --again twice").exits(0).says("red is expected");
    assert_eq!(repo.read(KEPT), TEST);

    repo.put("src/lib.rs", FIX);
    let green = repo.within("src").run("cargo", "keep check --json").exits(0);
    assert_eq!(
        (green.each("tests", "status"), green.json()["sandbox"].as_str()),
        (vec!["passed".into()], Some("docker"))
    );

    let no_engine =
        repo.with("DOCKER_HOST", &format!("unix://{}/gone.sock", world.path().display()));
    let failed =
        no_engine.keep("check --json").exits(2).says("gone.sock").says("--sandbox local").json();
    assert_eq!(
        (&failed["result"], &failed["exit_code"], &failed["command"]),
        (&"error".into(), &2.into(), &"check".into())
    );
    no_engine.keep("check --sandbox local").exits(0).says("local sandbox");
}

#[test]
fn a_bad_config_gets_its_line_and_the_nearest_key() {
    let world = World::local();
    let repo = world.green();
    repo.put(".keep/config.toml", "\ntimeot = 5\n")
        .keep("check")
        .exits(2)
        .says(".keep/config.toml:2")
        .says("`timeout`");
}

#[test]
fn an_edited_test_outranks_a_missing_engine_and_a_bad_config() {
    let world = World::local();
    let repo = world.green();
    repo.put(".keep/config.toml", "\ntimeot = 5\n");
    repo.replace(KEPT, "14", "49").keep("check --sandbox docker --base nowhere").exits(4);
}

#[test]
fn the_pin_is_the_files_sha256_and_only_keep_is_written() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.pin("tests/twice.rs").keep("check").exits(1);
    let hash: String = Sha256::digest(TEST).iter().map(|byte| format!("{byte:02x}")).collect();
    assert!(repo.read(PINS).contains(&hash));
    assert_eq!(repo.git("status --porcelain --ignored"), "?? .keep/");
}

#[test]
fn a_commit_is_checked_apart_from_the_working_tree() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).git("update-index --skip-worktree src/lib.rs");
    repo.keep("check").exits(0);
    repo.keep("check --rev HEAD").exits(1);
    repo.keep("check --rev HEAD~1").exits(3);
    repo.keep("check --rev=--output=x").exits(2).says("is not a commit");
}

#[test]
fn a_selection_is_counted_and_every_pin_is_still_verified() {
    let world = World::local();
    let repo = world.red();
    repo.put("tests/other.rs", "#[test] fn t() { assert_eq!(maths::double(1), 2); }");
    repo.pin("tests/other.rs").put("src/lib.rs", "pub fn double(n: u32) -> u32 { n + 1 }");
    repo.keep("check OTH").exits(0).says("1 filtered out");
    repo.keep("check -p maths").exits(1).says("1 passed, 1 failed");
    repo.keep("check -p math").exits(2).says("did you mean `maths`?");
    repo.keep("check twiec").exits(2).says("did you mean `twice`?");
    repo.keep("check --pins-only").exits(0).says("no test was run");
    repo.replace(KEPT, "14", "8").keep("check other").exits(4);
}

#[test]
fn a_hang_is_a_failure_after_the_timeout() {
    let world = World::either();
    let repo = world.green();
    repo.put("src/lib.rs", "pub fn double(_: u32) -> u32 { loop { std::thread::park() } }");
    assert_eq!(
        repo.keep("check --timeout 1 --json").exits(1).each("tests", "status"),
        ["timed-out"]
    );
    repo.put(".keep/config.toml", "timeout = 1")
        .keep("check")
        .exits(1)
        .says("still running after 1 s");
}

#[test]
fn junit_holds_failures_as_text_and_is_never_left_stale() {
    let world = World::local();
    let repo = world.green();
    let failures = |code| {
        repo.keep("check --junit ../junit.xml").exits(code);
        let xml = repo.read("../junit.xml");
        let document = roxmltree::Document::parse(&xml).unwrap();
        let failed = document
            .descendants()
            .filter(|node| node.has_tag_name("failure") || node.has_tag_name("error"));
        failed.map(|node| node.attribute("message").unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert!(failures(0).is_empty());
    repo.put("src/lib.rs", r#"pub fn double(_: u32) -> u32 { panic!("]]><b>&\0\x1b[2J") }"#);
    assert!(failures(1)[0].contains("]]><b>&"));
    repo.put(".keep/config.toml", "=");
    assert!(failures(2)[0].contains("config.toml"));
    repo.remove(KEPT);
    assert!(failures(4)[0].contains("was deleted"));
}

#[test]
fn the_prompt_has_the_red_test_what_is_intended_and_the_rules() {
    let world = World::local();
    let wrong =
        "//! Zero doubles to one.\n// ```\n#[test] fn t() { assert_eq!(maths::double(0), 1); }";
    let repo = world
        .published(&[("tests/zero.rs", wrong), ("tests/twice.rs", &format!("{TEST}// ```\n"))]);
    repo.keep("prompt").exits(3);
    repo.keep("add tests/twice.rs tests/zero.rs").exits(0);
    repo.keep("triage --mark zero=intended --note 'zero stays zero'").exits(0);
    repo.keep("accept --no-check").exits(0);
    let prompt =
        repo.keep("prompt").exits(0).says("Doubling squares.").says("````rust").says("left: 49");
    prompt.says("Zero doubles to one.").says("zero stays zero").says("Do not touch `.keep/`");

    repo.put(".keep/prompt.md", "{% for test in tests %}Mend {{ test.id }}.{% endfor %}");
    assert_eq!(repo.keep("prompt").exits(0).out, "Mend twice.\n");
    repo.put("../own.md", "{{ nonsense }}")
        .keep("prompt --template ../own.md")
        .exits(2)
        .says("template")
        .says("`nonsense` is undefined");
    repo.remove(".keep/prompt.md").put("src/lib.rs", FIX).keep("check").exits(0);
    repo.keep("prompt").exits(0).says("nothing to fix");
}

#[test]
fn status_names_the_next_command_all_the_way_through() {
    let world = World::local();
    let repo = world.published(&[]);
    let next = |command: &str| {
        assert_eq!(repo.keep("--json").exits(0).json()["next"], format!("cargo keep {command}"))
    };
    next("add");
    repo.keep("add tests/twice.rs").exits(0);
    next("triage");
    repo.keep("show tw").exits(0).says("by default, and not yet read");
    repo.keep("triage --mark twice=real").exits(0);
    next("accept");
    repo.keep("accept").exits(0).says("red is expected").omits("without being read");
    next("prompt");
    repo.keep("show twice")
        .exits(0)
        .says("Doubling squares.")
        .says("accept by Tester")
        .says("left: 49")
        .says("First failed on commit");
    repo.put("src/lib.rs", FIX);
    next("check");
    repo.keep("check").exits(0);
    assert_eq!(repo.keep("status --json").each("tests", "state"), ["green"]);
    repo.remove(KEPT);
    next("check");
}

#[test]
fn bad_usage_is_exit_2_and_still_json() {
    let world = World::local();
    let repo = world.dir("empty", &[]);
    assert_eq!(repo.keep("check --json --nonsense").exits(2).json()["command"], "check");
    repo.keep("check").exits(2).says("no Cargo.toml");
    repo.with("CARGO_KEEP_SANDBOX", "none")
        .keep("check")
        .exits(2)
        .says("`docker`, `native` or `local`");
}

#[test]
fn the_demo_runs_with_an_engine() {
    let world = World::either();
    let place = world.dir("anywhere", &[]).with("CARGO_KEEP_SANDBOX", "");
    place.keep("demo").exits(0).says("(exit code 4)").says(if world.sandbox == "docker" {
        "in Docker"
    } else {
        "local"
    });
}

#[test]
fn the_demo_runs_without_an_engine() {
    let world = World::local();
    let place = world.dir("anywhere", &[]).with("CARGO_KEEP_SANDBOX", "");
    let socket = format!("unix://{}/gone.sock", world.path().display());
    place
        .with("DOCKER_HOST", &socket)
        .keep("demo")
        .exits(0)
        .says("since no container engine answered");
}
