//! What is asked at a real terminal.

use rexpect::session::{PtySession, spawn_command};

use crate::support::*;

pub fn at_terminal(repo: &Repo, args: &str) -> PtySession {
    spawn_command(
        repo.with("NO_COLOR", "1").with("TERM", "xterm").command(BIN, args),
        Some(180_000),
    )
    .unwrap()
}

/// Keys are sent only once the terminal is raw. Before that, it would hold them back until a line ends.
pub fn press(session: &mut PtySession, keys: &str) {
    let terminal = session.process().get_file_handle().unwrap();
    wait_until("a key is awaited", || {
        !rustix::termios::tcgetattr(&terminal)
            .unwrap()
            .local_modes
            .contains(rustix::termios::LocalModes::ICANON)
    });
    session.send(keys).unwrap();
    session.flush().unwrap();
}

#[test]
fn triage_shows_each_finding_and_saves_each_mark_as_it_is_made() {
    let world = World::local();
    let sleepy = "#[test]\nfn t() {\n    std::thread::sleep(std::time::Duration::ZERO);\n    assert!(maths::double(3) == 6); // \x1b[2J\n}";
    let repo =
        world.committed(&[("tests/u.rs", sleepy), ("tests/v.rs", TEST), ("tests/w.rs", TEST)]);
    repo.keep("add tests/twice.rs tests/u.rs tests/v.rs tests/w.rs").exits(0);
    let marks = || repo.keep("triage --json").each("candidates", "mark_is_default");

    let mut session = at_terminal(&repo, "triage");
    for shown in [
        "1 of 4",
        "Doubling squares.",
        "4 |     assert_eq!(maths::double(7), 14);",
        "left: 49",
        "by default, and not yet read",
        "q  quit",
    ] {
        session.exp_string(shown).unwrap();
    }
    press(&mut session, "r");
    for shown in ["2 of 4", "^ hint:", "\\u{1b}[2J", "q quit"] {
        session.exp_string(shown).unwrap();
    }
    assert_eq!(marks(), ["false", "true", "true", "true"]);
    press(&mut session, "w");
    session.exp_string("What should it check?").unwrap();
    session.send_line("no sleep").unwrap();
    session.exp_string("3 of 4").unwrap();
    press(&mut session, "r");
    session.exp_string("4 of 4").unwrap();
    press(&mut session, "b");
    session.exp_string("3 of 4").unwrap();
    press(&mut session, "s");
    session.exp_string("4 of 4").unwrap();
    press(&mut session, "b");
    session.exp_string("3 of 4").unwrap();
    session.exp_string("Enter for skip").unwrap();
    press(&mut session, "\r");
    session.exp_string("4 of 4").unwrap();
    press(&mut session, "q");
    session.exp_string("2 of 4 marked").unwrap();
    session.exp_eof().unwrap();

    assert_eq!(repo.keep("triage --json").each("candidates", "note"), ["", "no sleep", "", ""]);
    assert_eq!(
        repo.keep("accept --no-check --json").json()["kept"],
        serde_json::json!(["twice", "w"])
    );
}

#[test]
fn one_triage_takes_a_branch_from_new_tests_to_kept_ones_and_enter_alone_keeps_nothing() {
    let world = World::local();
    let repo = world.published(&[("tests/twice.rs", "")]).with("PAGER", "sed s/seven/paged/");
    repo.put("src/lib.rs", FIX).put("tests/twice.rs", TEST);
    for (is_first, answer, end, code) in
        [(true, "\r", "1 of 1 marked", 3), (false, "y\r", "Passed", 0)]
    {
        let mut session = at_terminal(&repo, "triage");
        if is_first {
            session.exp_string("Run the 1 new test").unwrap();
            press(&mut session, "y\r");
        }
        session.exp_string("Enter for real").unwrap();
        press(&mut session, "v");
        session.exp_string("fn paged").unwrap();
        press(&mut session, "\r");
        session.exp_string("Keep the 1 test").unwrap();
        press(&mut session, answer);
        session.exp_string(end).unwrap();
        session.exp_eof().unwrap();
        repo.keep("check").exits(code);
    }
}

#[test]
fn messages_are_wrapped_for_a_terminal_and_source_is_coloured() {
    let world = World::local();
    let repo = world.committed(&[]).with("NO_COLOR", "1");
    let narrow = repo.command("sh", "-c 'stty cols 50 rows 20; cargo-keep add tests/twice.rs'");
    let printed = spawn_command(narrow, Some(180_000)).unwrap().exp_eof().unwrap();
    assert!(printed.contains("help: a test that fails may still be wrong; read\r\n"), "{printed}");
    repo.keep("show twice --color always")
        .says("\x1b[35mfn\x1b[0m seven")
        .says("\x1b[32m14\x1b[0m")
        .says("\x1b[2m//! Doubling");
}

#[test]
fn an_approval_is_asked_for_and_enter_does_not_give_it() {
    let world = World::local();
    // An editor may set this in a person's terminal.
    let repo = world.green().with("CLAUDECODE", "1");
    repo.put(KEPT, &format!("{TEST}// Seven and seven.\n"));
    for (answer, then, code) in [("\r", "not approved", 4), ("yes\r", "Reason", 0)] {
        let mut session = at_terminal(&repo, "accept --keep-edits --yes");
        for shown in ["+// Seven and seven.", "would catch the bug again", "Approve 1 edit?"] {
            session.exp_string(shown).unwrap();
        }
        press(&mut session, answer);
        session.exp_string(then).unwrap();
        if code == 0 {
            session.send_line("a comment").unwrap();
        }
        session.exp_eof().unwrap();
        repo.keep("check --pins-only").exits(code);
    }
    repo.keep("show twice").says("a comment").omits("in the shell of");
}

#[test]
fn with_no_other_sandbox_a_terminal_is_asked_about_running_locally_until_it_agrees() {
    let world = World::local();
    let repo = world.green().with("CARGO_KEEP_SANDBOX", "");
    repo.put(".keep/config.toml", "image = 'rust:1.70'").keep("check").exits(2).says("no.sock");
    for (answer, then) in [("\r", "error:"), ("y\r", "local sandbox")] {
        let mut session = at_terminal(&repo, "check");
        session.exp_string("keep/config.toml").unwrap();
        session.exp_string("no engine answers?").unwrap();
        press(&mut session, answer);
        session.exp_string(then).unwrap();
        session.exp_eof().unwrap();
    }
    repo.keep("check").exits(0).says("local sandbox");
    repo.keep("check --sandbox docker").exits(2);
}
