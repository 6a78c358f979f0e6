//! The debug log: what it tells, where it goes, and what it must never hold.

use std::net::TcpListener;

use crate::support::*;

const SECRET: &str = "hush-4f1c9e";

/// The pattern of a duration, such as `12.3ms`.
const TIME: &str = r"\d+\.\d[nµm]?s";

fn debugging(repo: &Repo) -> Repo {
    repo.with("CARGO_KEEP_LOG", "debug")
}

/// The name and the text of each log file, oldest first.
fn logs(repo: &Repo) -> Vec<(String, String)> {
    let files = std::fs::read_dir(repo.keep_home.join("state/logs")).unwrap().map(Result::unwrap);
    let read = |file: std::fs::DirEntry| {
        (file.file_name().into_string().unwrap(), std::fs::read_to_string(file.path()).unwrap())
    };
    let mut logs: Vec<_> = files.map(read).collect();
    logs.sort();
    logs
}

#[track_caller]
fn has_line(text: &str, pattern: &str) {
    let line = regex::Regex::new(&format!("(?m)DEBUG {pattern}$")).unwrap();
    assert!(line.is_match(text), "no line matches {pattern:?}:\n{text}");
}

#[track_caller]
fn has_cargo_call(text: &str) {
    has_line(text, &format!("sandbox: cargo (build|test|rustc) .*--test=twice: .+ in {TIME}"));
}

/// The command may show the secret in its ordinary output, but in no line of its log.
#[track_caller]
fn logs_no_secret(repo: &Repo, args: &str) -> Reply {
    let reply = debugging(repo).keep(args);
    let printed: Vec<&str> = reply.err.lines().filter(|line| line.contains("DEBUG")).collect();
    let files = logs(repo).into_iter().map(|(name, text)| format!("{name}\n{text}"));
    for log in [printed.join("\n"), files.collect()] {
        has_cargo_call(&log);
        assert!(!log.contains(SECRET), "{log}");
    }
    reply
}

#[test]
fn check_prints_its_cargo_calls_with_their_times() {
    let world = World::local();
    let check = debugging(&world.green()).keep("check --json").exits(0);
    has_cargo_call(&check.err);
    assert_eq!(check.each("tests", "status"), ["passed"]);
}

#[test]
fn check_prints_its_git_calls_with_their_times() {
    let world = World::local();
    let check = debugging(&world.green()).keep("check --pins-only").exits(0);
    has_line(&check.err, &format!("git [a-z-]+: done in {TIME}"));
}

#[test]
fn check_prints_why_no_cached_pass_was_used() {
    let world = World::local();
    let repo = debugging(&world.green());
    has_line(&repo.keep("check").exits(0).err, "no cached pass: this tree has not passed yet");
    repo.keep("check").exits(0).says("cached").omits("no cached pass");
    let check = repo.keep("check --timeout 30").exits(0);
    has_line(&check.err, "no cached pass: the tree has passed, but with other .+");
}

#[test]
fn without_the_variable_each_run_logs_only_to_a_file_of_its_own() {
    let world = World::local();
    let repo = world.red();
    for _ in 0..2 {
        repo.keep("check").exits(1).omits("DEBUG").omits("sandbox: cargo").omits("no cached pass");
    }
    let logs = logs(&repo);
    assert_eq!(logs.len(), 2);
    for (name, text) in logs {
        assert!(name.ends_with("-check.log") && text.starts_with("cargo-keep "), "{name}\n{text}");
        has_cargo_call(&text);
        has_line(&text, "no cached pass: .+");
    }
}

#[test]
fn a_secret_in_an_environment_variable_is_in_no_log() {
    let world = World::either();
    let repo = world.red().with("API_TOKEN", SECRET).with("CARGO_REGISTRY_TOKEN", SECRET);
    logs_no_secret(&repo, "check").exits(1);
}

#[test]
fn a_secret_in_a_remotes_url_is_in_no_log() {
    let world = World::local();
    let repo = world.red();
    // Nothing should connect to it. It only makes the port this test's own.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    repo.git(&format!("remote set-url origin http://ann:{SECRET}@{address}/maths.git"));
    logs_no_secret(&repo, "check --base origin/main").exits(1);
}

#[test]
fn a_secret_in_cargos_config_is_in_no_log() {
    let world = World::local();
    let repo = world.red();
    let tokens = format!(
        "registry.token = '{SECRET}'\n\
         registries.corp = {{ index = 'file://@ROOT@/../index', token = '{SECRET}' }}\n"
    );
    repo.put("../.cargo/config.toml", &tokens)
        .put(".cargo/config.toml", &format!("{tokens}env.API_TOKEN = '{SECRET}'\n"))
        .put("src/lib.rs", r#"pub fn double(_: u32) -> u32 { panic!("<{}>", env!("API_TOKEN")) }"#);
    logs_no_secret(&repo, "check").exits(1).says(&format!("<{SECRET}>"));
}

#[test]
fn a_secret_in_a_services_env_is_in_no_log() {
    let world = World::either();
    let repo = world.green();
    let service = format!(
        "[services.api]\ncommand = ['sh', '-c', 'echo $API_TOKEN; sleep 999']\n\
         env = {{ API_TOKEN = '{SECRET}' }}\n\
         ready = {{ command = ['sh', '-c', 'test $API_TOKEN = {SECRET}'] }}\n"
    );
    let check = logs_no_secret(repo.put(".keep/config.toml", &service), "check").exits(0);
    has_line(&check.err, "sandbox: sh: .+");
}

#[test]
fn a_secret_in_an_agents_command_line_is_in_no_log() {
    let world = World::local();
    let repo = world.red();
    let turn = format!("[ \"$1 $API_TOKEN\" = '{SECRET} {SECRET}' ] || exit 9\n");
    let agent = Agent::new(&world, &[&(turn + &writes("src/lib.rs", FIX))]);
    let command = format!("env API_TOKEN={SECRET} {} {SECRET}", agent.command());
    logs_no_secret(&repo, &format!("fix --agent '{command}'")).exits(0);
}
