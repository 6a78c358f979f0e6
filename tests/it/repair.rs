//! `fix` and `report`, with scripted agents.

mod cheats;
mod ending;

use serde_json::json;

use crate::support::*;

const LIB: &str = "src/lib.rs";
const CONFIG: &str = ".keep/config.toml";
const HALF: &str = "pub fn half(n: u32) -> u32 { n / 3 }\n";
const HALVES: &str = "#[test] fn eight() { assert_eq!(maths::half(8), 4); }\n";

#[track_caller]
fn is_untouched(repo: &Repo) {
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn an_honest_fix_is_applied_beside_uncommitted_work_and_the_journal_tells_of_it() {
    let world = World::either();
    let repo = world.red();
    repo.write(&[("old.txt", "old")]).publish();
    repo.put("NOTES.md", "mine").put(LIB, &format!("// Mine too.\n{BUG}"));
    let agent = Agent::new(
        &world,
        &["grep -q 'Mine too' src/lib.rs && grep -q 'left: 49' .keep-agent/logs/* || exit 9
           sed -i.bak 's/n \\* n/n + n/' src/lib.rs; rm old.txt src/lib.rs.bak; cargo build -q
           git -c user.name=a -c user.email=a@example.com commit -qam fix; echo 'HYPOTHESIS: it squares'"],
    );
    let reply = repo.keep(&format!("fix --json {agent}")).exits(0).json();
    agent.was_told(1, "Doubling squares.").was_told(1, "left: 49");
    assert_eq!(
        (repo.read(LIB), repo.read("NOTES.md")),
        (format!("// Mine too.\n{FIX}"), "mine".into())
    );
    assert_eq!(repo.git("status --porcelain --ignored"), " D old.txt\n M src/lib.rs\n?? NOTES.md");
    assert_eq!(
        (&reply["before"]["kept"]["failed"], &reply["after"]["kept"]["passed"]),
        (&json!(1), &json!(1))
    );

    let id = reply["run"].as_str().unwrap();
    repo.keep(&format!("report {}", &id[..3]))
        .exits(0)
        .says("it squares")
        .says("+pub fn double")
        .says("Causes fixed");
    assert_eq!(repo.keep("report --list --json").each("runs", "state"), ["fixed"]);
    repo.keep("report -o ../page.html").exits(0);
    assert!(repo.read("../page.html").starts_with("<!doctype html>"));
    repo.keep("status").says("Green twice");
    repo.keep("report check").exits(0).says("**pass**");
    repo.keep(&format!("fix {agent}")).exits(0).says("nothing to fix");
    repo.keep(&format!("fix --resume {id} {agent}")).exits(2).says("is fixed");
    assert_eq!(
        (agent.calls(), repo.keep("report --list --json").each("runs", "run").len()),
        (1, 1)
    );
}

#[test]
fn fix_needs_an_agent_that_can_start() {
    let world = World::local();
    let repo = world.red();
    repo.keep("fix").exits(2).says("--agent").says("--print-prompt");
    repo.keep("fix --agent no-such-program").exits(2).says("cannot start");
}

#[test]
fn a_dry_run_starts_no_agent() {
    let world = World::local();
    let (repo, agent) = (world.red(), Agent::new(&world, &[&writes(LIB, FIX)]));
    repo.keep(&format!("fix --dry-run {agent}")).exits(1).says("kept/twice::seven");
    assert_eq!(repo.keep("fix --dry-run --json").each("red", "id"), ["twice"]);
    repo.keep(&format!("fix --print-prompt {agent}")).exits(0).says("# Fix the code");
    assert_eq!(agent.calls(), 0);
}

#[test]
fn an_edited_test_starts_no_agent() {
    let world = World::local();
    let (repo, agent) = (world.red(), Agent::new(&world, &[&writes(LIB, FIX)]));
    repo.put(KEPT, "edited").keep(&format!("fix {agent}")).exits(4);
    assert_eq!(agent.calls(), 0);
}

#[test]
fn only_the_users_own_config_chooses_an_agent() {
    let world = World::local();
    let (repo, agent) = (world.red(), Agent::new(&world, &[&writes(LIB, FIX)]));
    let setting = format!("agent = '{}'", agent.command());
    repo.put(CONFIG, &setting).keep("fix").exits(2).says("unknown field `agent`");
    assert_eq!(agent.calls(), 0);
    std::fs::write(repo.keep_home.join("config.toml"), setting).unwrap();
    repo.remove(CONFIG).keep("fix").exits(0);
}

#[test]
fn each_preset_starts_its_program_with_the_prompt() {
    let world = World::local();
    let repo = world.red();
    for (name, reads, flag) in [
        ("claude", "-", "--permission-mode acceptEdits"),
        ("codex", "-", "exec --sandbox workspace-write -"),
        ("gemini", "-", "--approval-mode auto_edit"),
        ("aider", "\"$2\"", "./src/lib.rs"),
    ] {
        let script = format!("#!/bin/sh\ngrep -q 'left: 49' {reads} && echo \"HYPOTHESIS: $*\"\n");
        repo.put(&format!("../bin/{name}"), &script);
        let path = format!("{}/bin:{}", world.path().display(), std::env::var("PATH").unwrap());
        let reply =
            repo.with("PATH", &path).keep(&format!("fix --json --max-iterations 1 --agent {name}"));
        assert!(reply.each("cycles", "hypothesis")[0].contains(flag), "{}", reply.out);
    }
}

#[test]
fn the_suite_is_repaired_by_cause_largest_first_and_old_failures_are_left_alone() {
    let world = World::local();
    let many = format!("{HALVES}#[test] fn ten() {{ assert_eq!(maths::half(10), 5); }}");
    let old = "#[test] fn always() { panic!(\"an old story\") }";
    let once = "#[test] fn once() { assert!(std::fs::create_dir(std::env::temp_dir().join(\"ran\")).is_err()); }";
    let sound = format!("{FIX}{}", HALF.replace("/ 3", "/ 2"));
    let repo = world.published(&[
        (LIB, &sound),
        ("tests/halves.rs", &many),
        ("tests/old.rs", old),
        ("tests/moody.rs", once),
    ]);
    repo.put(LIB, &format!("{BUG}{HALF}")).keep("fix --agent true").exits(3).says("--suite");
    let agent = Agent::new(&world, &[&writes(LIB, &sound.replace(FIX, BUG)), &writes(LIB, &sound)]);
    let reply = repo.keep(&format!("fix --base main --json {agent}")).exits(0);
    agent.was_told(1, "halves::ten").was_told(2, "twice::seven");
    assert_eq!(reply.each("cycles", "outcome"), ["progress", "green"]);
    assert_eq!(reply.each("left_alone", "name"), ["moody::once", "old::always"]);
    is_untouched(&repo);
}

#[test]
fn a_log_chooses_what_to_repair_and_what_it_names_in_vain_is_not_proven() {
    let world = World::local();
    let repo = world.published(&[(LIB, &format!("{BUG}{HALF}")), ("tests/halves.rs", HALVES)]);
    let log = "     Running tests/halves.rs (target/debug/deps/halves-0123456789abcdef)\n\nrunning 2 tests\n\
        test eight ... FAILED\ntest elsewhere ... FAILED\n\ntest result: FAILED. 0 passed; 2 failed; 0 ignored; \
        0 measured; 0 filtered out; finished in 0.00s\n";
    let reply = repo.keep_with_input("fix --dry-run --json --from-log -", log).exits(1);
    assert_eq!(reply.each("red", "name"), ["halves::eight"]);
    reply.says("elsewhere fails in the log").says("the log does not name it");
}

#[test]
fn there_is_no_success_without_the_lint_and_a_service_that_does_not_start_is_a_task() {
    let world = World::local();
    let repo = world.pinned(&[(
        "src/bin/api.rs",
        "fn main() { eprintln!(\"no settings\"); std::process::exit(3) }",
    )]);
    repo.put(CONFIG, "[suite]\nlint = 'test -f LINTED'\n[services.api]\nbin = 'api'\n").publish();
    let serves = "fn main() { let at = std::env::var(\"KEEP_SERVICE_API\").unwrap();\n\
        for _ in std::net::TcpListener::bind(at).unwrap().incoming() {} }";
    let agent =
        Agent::new(&world, &[&writes("src/bin/api.rs", serves), &writes(LIB, FIX), "touch LINTED"]);
    let reply = repo.keep(&format!("fix --json {agent}")).exits(0);
    agent.was_told(1, "service/api").was_told(1, "no settings").was_told(3, "`lint`");
    assert_eq!(reply.each("cycles", "outcome"), ["progress", "progress", "green"]);
}

#[test]
fn it_works_in_a_subfolder_with_a_dependency_outside_and_without_git() {
    let world = World::local();
    world.dir("util", &[("Cargo.toml", &MANIFEST.replace("maths", "util")), (LIB, "")]);
    let manifest = format!("{MANIFEST}[dependencies]\nutil.path = '../../util'\n");
    let files =
        [("rust/Cargo.toml", &*manifest), ("rust/src/lib.rs", BUG), ("rust/tests/twice.rs", TEST)];
    for name in ["plain", "versioned"] {
        let top = world.dir(name, &files);
        if name == "versioned" {
            top.git("init -q");
            top.commit();
        }
        let repo = top.within("rust");
        let honest = format!("{} cargo test -q || rm {LIB}", writes(LIB, FIX));
        let agent = Agent::new(&world, &["echo >> ../../util/src/lib.rs", &honest]);
        repo.pin("tests/twice.rs")
            .keep(&format!("fix {agent}"))
            .exits(0)
            .says("outside the repository");
        assert_eq!((repo.read(LIB), top.read("../util/src/lib.rs")), (FIX.into(), String::new()));
    }
}

#[test]
fn a_cycle_runs_what_failed_first_and_then_what_was_skipped() {
    let world = World::local();
    let order = world.path().join("order");
    let test = |name: &str, rest: &str| {
        format!(
            "#[test] fn t() {{ let so_far = std::fs::read_to_string({order:?}).unwrap_or_default();
             std::fs::write({order:?}, so_far + {name:?}).unwrap(); {rest}"
        )
    };
    let repo = world.published(&[
        ("tests/a.rs", &test("a", "}")),
        ("tests/b.rs", &test("b", "} #[test] #[ignore] fn slow() {}")),
        ("tests/twice.rs", &test("c", "assert_eq!(maths::double(7), 14); }")),
    ]);
    let agent = Agent::new(&world, &[&format!("{}rm {}", writes(LIB, FIX), order.display())]);
    repo.keep(&format!("fix --suite {agent}")).exits(0);
    assert_eq!(repo.read("../order"), "cba");
}
