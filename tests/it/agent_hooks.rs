//! `init --agents`, and the hooks that it installs, called as Claude Code calls them.

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";
const SERVERS: &str = r#"{"mcpServers": {"other": {}}}"#;

fn own_settings() -> Value {
    json!({ "z": 1, "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "mine" }] }] } })
}

/// The usual crate with the user's own settings, as a Windows editor saves them, and `servers` in `.mcp.json`.
fn with_settings(world: &World, servers: &str) -> Repo {
    let settings = format!("\u{feff}{:#}\n", own_settings()).replace('\n', "\r\n");
    world.committed(&[(SETTINGS, &settings), (".mcp.json", servers)])
}

#[test]
fn init_writes_nothing_if_one_file_cannot_be_merged() {
    let world = World::local();
    let repo = with_settings(&world, "[");
    repo.keep("init --agents").exits(2).says(".mcp.json");
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn init_merges_into_what_is_there() {
    let world = World::local();
    let repo = with_settings(&world, SERVERS);
    repo.keep("init --agents").exits(0).says("CARGO_KEEP_SANDBOX=local");
    let [settings, servers] = [SETTINGS, ".mcp.json"]
        .map(|name| serde_json::from_str::<Value>(&repo.read(name)).unwrap());
    assert!(repo.read(SETTINGS).starts_with("{\r\n  \"z\": 1"));
    assert_eq!(settings["hooks"]["Stop"][0], own_settings()["hooks"]["Stop"][0]);
    assert_eq!(
        servers["mcpServers"],
        json!({ "other": {}, "cargo-keep": { "command": "cargo-keep", "args": ["mcp"] } })
    );
    assert!(repo.read(".codex/hooks.json").contains("cargo-keep hook stop"));
    let codex: toml::Table = repo.read(".codex/config.toml").parse().unwrap();
    assert_eq!(codex["mcp_servers"]["cargo-keep"]["command"].as_str(), Some("cargo-keep"));
    assert!(repo.read(".agents/skills/cargo-keep/SKILL.md").starts_with("---\nname: cargo-keep\n"));
}

#[test]
fn a_second_init_changes_nothing() {
    let world = World::local();
    let repo = with_settings(&world, SERVERS);
    repo.keep("init --agents").exits(0);
    repo.commit().keep("init --agents").exits(0).omits("Wrote");
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn the_installed_stop_hook_finds_a_changed_pin_from_another_directory() {
    let world = World::local();
    let repo = with_settings(&world, SERVERS);
    repo.keep("init --agents").exits(0);
    let settings: Value = serde_json::from_str(&repo.read(SETTINGS)).unwrap();
    repo.pin("tests/twice.rs").put(KEPT, "");
    let line = format!(
        "cd /; echo '{{}}' | {}",
        settings["hooks"]["Stop"][1]["hooks"][0]["command"].as_str().unwrap()
    );
    let project = repo.with("CLAUDE_PROJECT_DIR", repo.path.to_str().unwrap());
    project
        .run("sh", &format!("-c {}", shlex::try_quote(&line).unwrap()))
        .exits(2)
        .says("cargo keep restore twice");
}

/// Returns the exit code of the hook for one call of a tool.
#[track_caller]
fn ask(repo: &Repo, tool: &str, input: Value) -> Option<i32> {
    let call = json!({ "cwd": repo.path, "tool_name": tool, "tool_input": input });
    let reply = repo.keep_with_input("hook pre-tool-use", &call.to_string());
    assert_eq!(reply.out, "");
    reply.code
}

#[test]
fn of_all_files_only_the_kept_ones_may_not_be_written() {
    let world = World::local();
    let repo = world.dir("project", &[(KEPT, TEST)]);
    repo.link("alias", ".keep/tests");
    for (file, code) in [
        (KEPT, 2),
        (PINS, 2),
        ("src/../.keep/x", 2),
        ("alias/new.rs", 2),
        (".keep/inbox/a.json", 2),
        (".keep/inbox/a.rs", 0),
        ("src/keep.rs", 0),
        ("logs/.keep", 0),
    ] {
        assert_eq!(
            ask(&repo, "Write", json!({ "file_path": repo.path.join(file) })),
            Some(code),
            "{file}"
        );
    }
    for (file, code) in [(KEPT, 2), ("src/lib.rs", 0)] {
        let patch =
            format!("*** Begin Patch\n*** Update File: {file}\n+rm -r .keep\n*** End Patch");
        assert_eq!(ask(&repo, "apply_patch", json!({ "command": patch })), Some(code));
    }
    assert_eq!(ask(&repo, "Read", json!({ "file_path": KEPT })), Some(0));
}

#[test]
fn a_shell_line_is_refused_only_if_it_edits_pins_or_acts_as_a_reviewer() {
    let world = World::local();
    let repo = world.dir("project", &[(KEPT, TEST)]);
    for (line, code) in [
        ("cargo keep accept --keep-edits --yes", 2),
        ("true && CI=1 ~/.cargo/bin/cargo-keep --sandbox local retire twice", 2),
        ("bash -c 'cargo +stable keep defer twice'", 2),
        ("cargo keep triage --mark=a=real", 2),
        ("echo x >> .keep/tests/twice.rs", 2),
        ("cd .keep && sed -i s/14/49/ tests/twice.rs", 2),
        ("git rm -r .keep", 2),
        ("cp a.rs .keep/tests/twice.rs", 2),
        (
            "cp .keep/tests/twice.rs a.rs; cat .keep/config.toml 2>&1; sed -n 1p .keep/tests/twice.rs",
            0,
        ),
        ("cargo keep accept --again twice; cargo keep triage; cargo keep check accept", 0),
        ("git add .keep && git commit -m 'cargo keep accept; rm .keep'", 0),
        ("cargo keep dispute twice --reason retire", 0),
        ("cargo keep approve --yes", 2),
        ("cargo keep restore twice", 0),
        ("(cd .keep; touch tests/a.rs)", 2),
        ("perl -pi -e s/a/b/ .keep/tests/twice.rs", 2),
        ("cat > notes <<\\END\ncargo keep accept\nEND", 0),
        ("(cd .keep; ls); touch a; cd .keep && ls 2>&1 >&2 >/dev/null && cd - && touch b", 0),
        ("cd .keep; cd \"$OLDPWD\"; touch a; cd .keep; touch ~/a", 0),
        ("rustfmt --check .keep/tests/twice.rs; perl -Mstrict -ne print .keep/tests/twice.rs", 0),
        (
            "tee copy.rs < .keep/tests/twice.rs; sed -i s,.keep/tests,x, README.md; git rm --cached .keep/x",
            0,
        ),
    ] {
        assert_eq!(ask(&repo, "Bash", json!({ "command": line })), Some(code), "{line}");
    }
}

#[test]
fn a_call_that_is_not_json_is_let_through() {
    let world = World::local();
    let repo = world.dir("project", &[(KEPT, TEST)]);
    repo.keep_with_input("hook pre-tool-use", "not JSON").exits(0);
}

#[test]
fn an_agent_is_sent_back_once_for_what_it_broke_and_not_for_what_was_red() {
    let world = World::local();
    let repo = world.pinned(&[]);
    let stop = |repo: &Repo, again: bool| {
        repo.keep_with_input("hook stop", &json!({ "stop_hook_active": again }).to_string())
    };
    stop(&repo, false).exits(0);
    // The fix was never committed, and the agent has seen the test fail again.
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
    repo.put("src/lib.rs", BUG).keep("check").exits(1);
    stop(&repo, false).exits(2).says("passed before and fail now: twice");
    stop(&repo, false).exits(0);
    repo.put("src/lib.rs", FIX).publish().put("src/lib.rs", BUG);
    stop(&repo, false).exits(2).says("passed before and fail now: twice");
    stop(repo.commit(), false).exits(2);
    stop(&repo, true).exits(0);
    stop(&repo.with("CARGO_KEEP_SANDBOX", "docker"), false).exits(0).says("no container engine");
    repo.keep("dispute twice --reason wrong").exits(0);
    stop(&repo, false).exits(0);
}

#[test]
fn the_stop_hook_judges_the_worktree_that_the_agent_is_in() {
    let world = World::local();
    let repo = world.green();
    repo.git("worktree add -q ../linked -b topic");
    let linked = world.dir("linked", &[(KEPT, "")]);
    let stop = |dir: &std::path::Path| {
        repo.keep_with_input("hook stop", &json!({ "cwd": dir, "new_field": 1 }).to_string())
    };
    stop(&linked.path.join("src")).exits(2).says("a kept test has changed");
    stop(world.path()).exits(0);
}
