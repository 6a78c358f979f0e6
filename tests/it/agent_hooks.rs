//! `init --agents`, and the hooks that it installs, called as Claude Code calls them.

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn init_merges_into_what_is_there_and_a_second_run_changes_nothing() {
    let world = World::local();
    let own = json!({ "z": 1, "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "mine" }] }] } });
    let repo = world.committed(&[
        (SETTINGS, &format!("\u{feff}{own:#}\n").replace('\n', "\r\n")),
        (".mcp.json", "["),
    ]);
    repo.keep("init --agents").exits(2).says(".mcp.json");
    assert_eq!(repo.git("status --porcelain"), "");

    repo.put(".mcp.json", r#"{"mcpServers": {"other": {}}}"#)
        .keep("init --agents")
        .exits(0)
        .says("CARGO_KEEP_SANDBOX=local");
    let [settings, servers] = [SETTINGS, ".mcp.json"]
        .map(|name| serde_json::from_str::<Value>(&repo.read(name)).unwrap());
    assert!(repo.read(SETTINGS).starts_with("{\r\n  \"z\": 1"));
    assert_eq!(settings["hooks"]["Stop"][0], own["hooks"]["Stop"][0]);
    assert_eq!(
        servers["mcpServers"],
        json!({ "other": {}, "cargo-keep": { "command": "cargo-keep", "args": ["mcp"] } })
    );
    assert!(repo.read(".agents/skills/cargo-keep/SKILL.md").starts_with("---\nname: cargo-keep\n"));
    repo.commit().keep("init --agents").exits(0).omits("Wrote");
    assert_eq!(repo.git("status --porcelain"), "");

    // The installed line itself, from somewhere else, on a changed pin.
    repo.pin("tests/twice.rs").put(KEPT, "");
    let line = format!(
        "cd /; echo '{{}}' | {}",
        settings["hooks"]["Stop"][1]["hooks"][0]["command"].as_str().unwrap()
    );
    let project = repo.with("CLAUDE_PROJECT_DIR", repo.path.to_str().unwrap());
    project
        .run("sh", &format!("-c {}", shlex::try_quote(&line).unwrap()))
        .exits(2)
        .says("accept --again twice");
}

#[test]
fn edits_to_kept_files_and_a_reviewers_commands_are_refused_and_nothing_else() {
    let world = World::local();
    let repo = world.folder("project", &[(KEPT, TEST)]);
    repo.link("alias", ".keep/tests");
    let ask = |tool: &str, input: Value| {
        let call = json!({ "cwd": repo.path, "tool_name": tool, "tool_input": input });
        let reply = repo.keep_with_input("hook pre-tool-use", &call.to_string());
        assert_eq!(reply.out, "");
        reply.code
    };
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
            ask("Write", json!({ "file_path": repo.path.join(file) })),
            Some(code),
            "{file}"
        );
    }
    assert_eq!(ask("Read", json!({ "file_path": KEPT })), Some(0));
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
    ] {
        assert_eq!(ask("Bash", json!({ "command": line })), Some(code), "{line}");
    }
    repo.keep_with_input("hook pre-tool-use", "not JSON").exits(0);
}

#[test]
fn an_agent_is_sent_back_once_for_what_it_broke_and_not_for_what_was_red() {
    let world = World::local();
    let repo = world.red(&[]);
    let stop = |repo: &Repo, again: bool| {
        repo.keep_with_input("hook stop", &json!({ "stop_hook_active": again }).to_string())
    };
    stop(&repo, false).exits(0);
    repo.put("src/lib.rs", FIX).publish().put("src/lib.rs", BUG);
    stop(&repo, false).exits(2).says("passed before and fail now: twice");
    stop(repo.commit(), false).exits(2);
    stop(&repo, true).exits(0);
    stop(&repo.with("CARGO_KEEP_SANDBOX", "docker"), false).exits(0).says("no container engine");
    repo.keep("dispute twice --reason wrong").exits(0);
    stop(&repo, false).exits(0);
}
