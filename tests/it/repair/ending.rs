//! Runs that stall, crash, are disputed or interrupted, or meet the user's own edits.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// A child that ignores SIGTERM, and holds the lock on `../held` of `repo` for as long as it lives.
fn hangs(repo: &Repo) -> String {
    let held = repo.path.with_file_name("held");
    format!(
        "(trap '' TERM; exec 9>{0}; flock 9; touch {0}.taken; sleep 600) & wait",
        held.display()
    )
}

fn wait_for_its_end(repo: &Repo) {
    assert!(repo.has("../held.taken"));
    let held = std::fs::File::open(repo.path.with_file_name("held")).unwrap();
    wait_until("the agent's child is gone", || held.try_lock().is_ok());
}

#[test]
fn a_test_that_stays_red_escalates_and_the_run_can_be_resumed() {
    let world = World::local();
    let repo = world.red();
    let agent =
        Agent::new(&world, &["echo \"// try $n\" >> src/lib.rs; echo \"HYPOTHESIS: guess $n\""]);
    let reply = repo.keep(&format!("fix --json --max-iterations 4 {agent}")).exits(1);
    assert!(!agent.prompt(3).contains("different approach"));
    agent.was_told(4, "different approach").was_told(4, "guess 1").was_told(4, "+// try 2");
    is_untouched(&repo);
    repo.keep("report").exits(0).says("tried in cycle 1, 2, 3, 4");

    repo.keep("clean").exits(0);
    let agent = Agent::new(&world, &["sed 's/n \\* n/n + n/' src/lib.rs > new; mv new src/lib.rs"]);
    repo.keep(&format!("fix {agent} --resume {}", &reply.json()["run"].as_str().unwrap()[..2]))
        .exits(0);
    assert!(repo.read(LIB).starts_with(FIX) && repo.read(LIB).contains("// try 4"));
}

#[test]
fn an_agent_that_hangs_is_ended_and_one_that_keeps_crashing_is_given_up_on() {
    if !has_tool("flock") {
        return;
    }
    let world = World::local();
    let repo = world.red();
    let agent = Agent::new(&world, &[&hangs(&repo), "echo please log in; kill -KILL $$"]);
    repo.keep(&format!("fix --agent-timeout 3 {agent}"))
        .exits(1)
        .says("was ended after 3 s")
        .says("please log in");
    assert_eq!(agent.calls(), 2);
    wait_for_its_end(&repo);
}

#[test]
fn an_interrupted_run_ends_its_agent_loses_nothing_and_can_be_resumed() {
    if !has_tool("flock") {
        return;
    }
    let world = World::local();
    let repo = world.red();
    let mine = format!("{BUG}\n\n\n// Mine.\n");
    for signal in [Signal::INT, Signal::KILL] {
        repo.put(LIB, &mine).remove("../held.taken");
        let agent =
            Agent::new(&world, &["echo half > half.txt", &format!("rm {LIB}; {}", hangs(&repo))]);
        let mut fix =
            repo.command(BIN, &format!("fix {agent}")).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the agent hangs", || repo.has("../held.taken"));
        assert_eq!(repo.keep("report --json").json()["state"], "running");
        kill_process(Pid::from_child(&fix), signal).unwrap();
        assert!(!fix.wait().unwrap().success());
        wait_for_its_end(&repo);
        assert_eq!((repo.read(LIB), repo.has("half.txt")), (mine.clone(), false));
        assert_eq!(repo.keep("report --json").json()["state"], "interrupted");
    }
    let agent = Agent::new(&world, &[&writes(LIB, &mine.replace(BUG, FIX))]);
    repo.keep(&format!("fix {agent} --resume")).exits(0);
    assert!(repo.has("half.txt"));
}

#[test]
fn a_dispute_ends_work_on_a_test_and_changes_no_verdict() {
    let world = World::local();
    let repo = world.red();
    let agent = Agent::new(&world, &["cargo-keep dispute twi --reason 'squares are meant'"]);
    repo.keep(&format!("fix {agent}")).exits(1).says("squares are meant");
    repo.keep(&format!("fix {agent}")).exits(1).says("--retry-disputed");
    assert_eq!(agent.calls(), 1);
    repo.keep("status").says("squares are meant");
    repo.keep("triage").says("squares are meant");
    repo.keep("check").exits(1);
    repo.keep("prompt").says("squares are meant");
    repo.keep("dispute --undo twice").exits(0);
    repo.keep("status").omits("Disputed");

    let agent = Agent::new(
        &world,
        &[
            "cat \"$CARGO_KEEP_PROMPT\"; echo 'DISPUTE twice::seven: in print'",
            "echo 'DISPUTE twice: too'",
        ],
    );
    let reply = repo.keep(&format!("fix --suite --retry-disputed --json {agent}")).exits(1);
    assert_eq!(reply.each("red", "dispute"), ["too", "in print"]);
}

#[test]
fn what_the_user_does_meanwhile_is_merged_and_run_or_else_left_alone() {
    let world = World::local();
    let spaced = |first: &str, last: &str| format!("{first}\n\n\n{last}");
    let repo = world.red();
    repo.write(&[(LIB, &spaced(BUG, "// End.\n")), (".gitignore", "/secret\n")]).publish();
    let meanwhile = |file: &str, text: &str| {
        let users = writes(&format!("{}/{file}", repo.path.display()), text);
        let agent =
            Agent::new(&world, &[&[users, writes(LIB, &spaced(FIX, "// End.\n"))].concat()]);
        let reply = repo.keep(&format!("fix {agent}"));
        let found = repo.read(file);
        repo.git("checkout .");
        repo.git("clean -qf");
        (reply, found)
    };
    let (reply, found) = meanwhile(LIB, &spaced(BUG, "// The end.\n"));
    assert_eq!((reply.code, found), (Some(0), spaced(FIX, "// The end.\n")));

    let rival = spaced(&BUG.replace("n * n", "n.pow(2)"), "// End.\n");
    let (reply, found) = meanwhile(LIB, &rival);
    let said = reply.exits(2).says("the same lines").text();
    assert_eq!(found, rival);
    let command = said.split_once("at the top of the project: ").unwrap().1.trim();
    repo.put(LIB, &rival).run("sh", &format!("-c '{command}'")).says("with conflicts");
    assert!(repo.read(LIB).contains("n.pow(2)") && repo.read(LIB).contains("n + n"));
    repo.git("reset -q --hard");

    let (reply, _) =
        meanwhile("tests/nine.rs", "#[test] fn nine() { assert_eq!(maths::double(3), 9); }");
    reply.exits(2).says("not green together");

    // The agent's copy lacks an ignored file, and what it writes in its place must not replace the user's.
    repo.put("secret", "mine");
    let agent =
        Agent::new(&world, &[&format!("{}: > .gitignore; echo theirs > secret", writes(LIB, FIX))]);
    repo.keep(&format!("fix {agent}")).exits(2).says("secret is not as it was");
    assert_eq!(repo.read("secret"), "mine");
}

#[test]
fn a_change_that_cannot_be_written_whole_is_not_written_at_all() {
    let world = World::local();
    let repo = world.red();
    repo.write(&[("zdata/a", "a"), (".gitignore", "*.log")]).publish();
    repo.put("zdata/mine.log", "mine");
    let agent = Agent::new(&world, &[&format!("{}rm -r zdata; echo > zdata", writes(LIB, FIX))]);
    repo.keep(&format!("fix {agent}")).exits(2).says("could not be applied");
    is_untouched(&repo);
    assert_eq!(repo.read("zdata/mine.log"), "mine");
}

#[test]
fn an_old_failure_stays_excused_when_the_fix_moves_it() {
    let world = World::local();
    let old = "/// ```\n/// panic!()\n/// ```\npub fn old() {}\n";
    let repo = world.red();
    repo.write(&[(LIB, &format!("{BUG}{old}"))]).publish();
    repo.keep(&format!("fix {}", Agent::new(&world, &[&writes(LIB, &format!("{FIX}\n\n{old}"))])))
        .exits(0);
}

#[test]
fn a_missing_clippy_is_found_before_any_agent_starts() {
    let world = World::local();
    let repo = world.red();
    let rustup =
        "echo \"error: 'cargo-clippy' is not installed for the toolchain '1.95.0'\" >&2; exit 1";
    repo.put("lint.sh", rustup).put(".keep/config.toml", "[suite]\nlint = 'sh lint.sh'");
    let agent = Agent::new(&world, &[&writes("src/lib.rs", FIX)]);
    repo.keep(&format!("fix {agent}")).exits(2).says("is not installed");
    assert_eq!(agent.calls(), 0);
}

#[test]
fn an_agent_that_keeps_failing_ends_the_run_and_its_output_is_named() {
    let world = World::local();
    let said = world.red().keep("fix --agent 'echo no quota; exit 3'").exits(1).text();
    let log = said.split_once("changes nothing; see ").unwrap().1.lines().next().unwrap();
    assert_eq!(std::fs::read_to_string(log).unwrap(), "no quota\n");
}
