//! The MCP server, spoken to over its pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

pub struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    pub fn new(repo: &Repo, name: &str, options: &str) -> Self {
        let mut command = repo.command(BIN, &format!("mcp {options}"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { replies: BufReader::new(server.stdout.take().unwrap()), server };
        let info = json!({ "name": name, "version": "1" });
        client.ask(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info }),
        );
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        self.read()
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn attempt(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let mut result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        match result["structuredContent"].take() {
            _ if result["isError"] == true => Err(result["content"][0]["text"].to_string()),
            reply if reply["state"] == "still waiting" => self.attempt("wait", json!({})),
            reply => Ok(reply),
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.attempt(tool, arguments).unwrap()
    }

    #[track_caller]
    pub fn is_refused(&mut self, tool: &str, arguments: Value, words: &str) {
        let refusal = self.attempt(tool, arguments).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }

    pub fn signal(&mut self) -> Value {
        self.call("signal", json!({ "hypothesis": "it squares" }))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

#[test]
fn a_call_that_is_out_of_turn_or_out_of_bounds_is_refused() {
    let world = World::local();
    let repo = world.red();
    let mut client = Client::new(&repo, "first", "");
    client.is_refused("signal", json!({ "hypothesis": "x" }), "start_run");
    client.is_refused("start_run", json!({ "max_iterations": 31 }), "30");
    client.is_refused("start_run", json!({ "suit": true }), "did you mean `suite`?");
}

#[test]
fn a_client_drives_a_repair_under_the_same_rules_and_into_the_same_journal() {
    let world = World::local();
    let repo = world.red();
    repo.write(&[("tests/zero.rs", "#[test] fn zero() { assert_eq!(maths::double(0), 0); }")])
        .publish();
    let mut client = Client::new(&repo, "first", "");
    let started = client.call("start_run", json!({}));
    assert_eq!(started["task"]["tests"], json!(["kept/twice::seven"]));
    assert!(
        std::fs::read_to_string(started["task"]["brief"].as_str().unwrap())
            .unwrap()
            .contains("call `signal`")
    );
    let failure = client.call("failure", json!({ "test": "twice" }));
    assert!(
        std::fs::read_to_string(failure["log"].as_str().unwrap()).unwrap().contains("left: 49")
    );

    repo.put(KEPT, &TEST.replace("14", "49"));
    client.is_refused("signal", json!({ "hypothesis": "x" }), "cargo keep restore twice");
    repo.git("checkout .");
    repo.put(".keep/config.toml", "[suite]\nargs = ['--lib']");
    client.is_refused("signal", json!({ "hypothesis": "x" }), "config.toml has changed");
    repo.remove(".keep/config.toml").put("src/lib.rs", FIX).remove("tests/zero.rs");
    for kind in ["rerun", "restart"] {
        let refused = client.call("signal", json!({ "hypothesis": "x", "kind": kind }));
        assert_eq!(
            (&refused["state"], &refused["last_cycle"]["outcome"]),
            (&json!("running"), &json!("refused"))
        );
    }
    repo.git("checkout tests");
    assert_eq!(client.signal()["state"], "fixed");
    assert_eq!(client.call("status", json!({}))["run"]["state"], "fixed");
    assert_eq!(client.call("list_runs", json!({}))["runs"][0]["cycles"], 3);
    assert_eq!(client.call("start_run", json!({}))["state"], "nothing-to-fix");
    repo.keep("report").exits(0).says("it squares").says("is gone");
}

#[test]
fn a_held_run_is_not_freed_by_continuing_it() {
    let world = World::local();
    let repo = world.pinned(&[]);
    let mut client = Client::new(&repo, "first", "");
    let run = client.call("start_run", json!({}))["run"].take();
    repo.put("src/lib.rs", &BUG.replace("n * n", "if n == 7 { return 14; } n * n"));
    assert_eq!(client.signal()["state"], "held");
    client.is_refused("start_run", json!({ "suite": true }), "other options");
    assert_eq!(client.call("start_run", json!({}))["run"], run);
    assert_eq!(client.signal()["state"], "held");
    client.call("start_run", json!({ "run": run }));
    repo.put("src/lib.rs", FIX);
    assert_eq!(client.signal()["state"], "fixed");
}

#[test]
fn one_client_owns_a_run_until_it_pauses_goes_quiet_or_is_gone() {
    let world = World::local();
    let repo = world.red();
    let (mut first, mut second) =
        (Client::new(&repo, "first", ""), Client::new(&repo, "second", ""));
    let run = first.call("start_run", json!({}))["run"].take();
    second.is_refused("start_run", json!({}), "another client, first");
    assert_eq!(first.call("pause", json!({}))["state"], "paused");
    assert_eq!(second.call("start_run", json!({}))["run"], run);
    first.is_refused("signal", json!({ "hypothesis": "x" }), "another client, second");
    drop(second);
    let mut quiet = Client::new(&repo, "quiet", "--quiet-after 0");
    assert_eq!(quiet.call("start_run", json!({}))["run"], run);
    assert_eq!(first.call("start_run", json!({}))["run"], run);
    first.is_refused("abort", json!({}), "confirm");
    assert_eq!(first.call("abort", json!({ "confirm": true }))["state"], "aborted");
    quiet.is_refused("signal", json!({ "hypothesis": "x" }), "has ended");
}

#[test]
fn a_client_has_no_tool_that_approves() {
    let world = World::local();
    let repo = world.red();
    let mut client = Client::new(&repo, "first", "");
    let tools = client.ask("tools/list", json!({}))["tools"].take();
    let names: Vec<&str> =
        tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names.join(" "),
        "status submit_candidate start_run wait failure signal dispute pause abort list_runs"
    );
}

#[test]
fn a_client_waits_for_its_candidate_to_reach_the_inbox() {
    let world = World::local();
    let repo = world.red();
    let mut client = Client::new(&repo, "first", "");
    let gate = world.path().join("gate");
    let source = format!(
        "#[test] fn t() {{ while std::fs::metadata({gate:?}).is_err() {{ std::thread::yield_now() }} panic!() }}"
    );
    let params =
        json!({ "name": "submit_candidate", "arguments": { "id": "slow", "source": source } });
    client.send(json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params }));
    wait_until("the server says that it is still waiting", || {
        let wait = json!({ "name": "wait", "arguments": { "seconds": 0 } });
        client.ask("tools/call", wait)["structuredContent"]["state"] == "still waiting"
    });
    client.is_refused("start_run", json!({}), "call wait");
    std::fs::write(gate, "").unwrap();
    assert_eq!(client.read()["structuredContent"]["status"], "confirmed");
    assert!(repo.has(".keep/inbox/slow.rs") && !repo.has(".keep/tests/slow.rs"));
}

#[test]
fn a_client_can_dispute() {
    let world = World::local();
    let repo = world.red();
    let mut client = Client::new(&repo, "first", "");
    client.call("start_run", json!({}));
    assert_eq!(
        client.call("dispute", json!({ "test": "twice", "reason": "squares are meant" }))["state"],
        "red"
    );
    repo.keep("status").says("by first: squares are meant");
}

#[test]
fn a_client_may_add_fields_needs_no_file_of_ours_and_is_followed_into_a_worktree() {
    let world = World::local();
    let repo = world.red();
    repo.git("worktree add -q ../linked -b topic");
    let linked = world.dir("linked", &[]);
    let mut client = Client::new(&repo, "first", "");
    client.is_refused("status", json!({ "cwd": world.path() }), "not in a worktree");
    let started =
        client.call("start_run", json!({ "wait_for_previous": true, "cwd": linked.path }));
    assert!(started["task"]["brief_text"].as_str().unwrap().contains("left: 49"));
    assert!(
        client.call("failure", json!({ "test": "twice" }))["log_text"]
            .as_str()
            .unwrap()
            .contains("left: 49")
    );
    linked.put("src/lib.rs", FIX);
    assert_eq!(client.signal()["state"], "fixed");
}
