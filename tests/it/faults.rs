//! Tests that misbehave, runs that are cut short, and things that break. Each ends soon, names its cause and
//! leaves nothing behind.

use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn with_body(repo: &Repo, body: &str) {
    repo.put("src/lib.rs", &format!("pub fn double(n: u32) -> u32 {{ {body} }}"));
}

/// A test that says when it runs, by a file in the copy, and then hangs.
const HANGS: &str = r#"std::fs::write("running", "").unwrap(); loop { std::thread::park() }"#;

fn start(repo: &Repo, args: &str) -> Child {
    repo.command(BIN, args)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(child: Child) -> Reply {
    Reply::new("cargo keep".into(), child.wait_with_output().unwrap())
}

fn start_and_hang(repo: &Repo) -> Child {
    let marks = || {
        walkdir::WalkDir::new(repo.keep_home.join("cache/checkouts"))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_name() == "running")
    };
    marks().for_each(|mark| std::fs::remove_file(mark.path()).unwrap());
    with_body(repo, HANGS);
    let child = start(repo, "check");
    wait_until("the test runs", || marks().next().is_some());
    child
}

/// Whether a process on this machine, in a container or not, has `word` in its command line or its folder.
pub fn is_running(word: &str) -> bool {
    let describe = |process: std::path::PathBuf| {
        let command =
            String::from_utf8_lossy(&std::fs::read(process.join("cmdline")).unwrap_or_default())
                .into_owned();
        command + &std::fs::read_link(process.join("cwd")).unwrap_or_default().to_string_lossy()
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .any(|process| describe(process.path()).contains(word))
}

fn nothing_is_left(world: &World, repo: &Repo) {
    wait_until("every process has ended", || !is_running(world.path().to_str().unwrap()));
    wait_until("every container is gone", || {
        world.sandbox == "local" || containers_of(repo).is_empty()
    });
}

#[test]
fn a_signal_ends_the_run_and_all_that_it_started() {
    for world in [World::either(), World::local()] {
        let repo = world.green();
        for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
            let child = start_and_hang(&repo);
            assert!(!cfg!(target_os = "linux") || is_running(world.path().to_str().unwrap()));
            assert_eq!(
                world.sandbox == "docker",
                world.sandbox == "docker" && containers_of(&repo).len() >= 2
            );
            kill_process(Pid::from_child(&child), signal).unwrap();
            let output = child.wait_with_output().unwrap();
            assert_eq!(output.status.signal(), Some(signal.as_raw()));
            assert_eq!(
                String::from_utf8_lossy(&output.stderr).contains("interrupted by SIG"),
                signal != Signal::KILL
            );
            nothing_is_left(&world, &repo);
        }
        repo.put("src/lib.rs", FIX).keep("check").exits(0);
        assert_eq!(repo.git("status --porcelain --ignored"), "");
    }
}

#[test]
fn an_accept_that_is_killed_at_any_stage_leaves_keep_whole_and_can_be_finished() {
    let world = World::local();
    let repo = world.published(&[]);
    let stages = [".keep/tests/ID0.rs", ".keep/tests/ID3.rs", PINS];
    for (round, stage) in ["a", "b", "c"].into_iter().zip(stages) {
        let files: Vec<String> = (0..4).map(|n| format!("tests/{round}{n}.rs")).collect();
        for file in &files {
            repo.put(file, TEST);
        }
        repo.keep(&format!("add {}", files.join(" "))).exits(0);
        let mut child = start(&repo, "accept --no-check");
        let has_begun = || {
            std::fs::read_to_string(repo.path.join(stage.replace("ID", round)))
                .is_ok_and(|text| stage != PINS || text.contains("\"c0\""))
        };
        while !has_begun() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(matches!(repo.keep("check --pins-only").code, Some(0 | 3)));
        repo.keep("accept --no-check").exits(0).omits("Waiting");
    }
    repo.keep("check --pins-only").exits(0).says("12 pins");
}

#[test]
fn the_engine_going_away_is_no_verdict() {
    let Some(world) = World::docker() else { return };
    let (proxy, open) = (world.path().join("proxy.sock"), Arc::new(Mutex::new(Some(Vec::new()))));
    let (listener, connections) = (UnixListener::bind(&proxy).unwrap(), open.clone());
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let mut connections = connections.lock().unwrap();
            let Some(connections) = connections.as_mut() else { return };
            let far = UnixStream::connect(engine().unwrap().trim_start_matches("unix://")).unwrap();
            for (mut from, mut to) in [(&near, &far), (&far, &near)]
                .map(|(from, to)| (from.try_clone().unwrap(), to.try_clone().unwrap()))
            {
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut to)
                        .and_then(|_| to.shutdown(std::net::Shutdown::Write))
                });
            }
            connections.extend([near, far]);
        }
    });
    let repo = world.green();
    let child = start_and_hang(&repo.with("DOCKER_HOST", &format!("unix://{}", proxy.display())));
    open.lock()
        .unwrap()
        .take()
        .unwrap()
        .iter()
        .for_each(|connection| drop(connection.shutdown(std::net::Shutdown::Both)));
    finish(child).exits(2).says("engine went away");
    nothing_is_left(&world, &repo);
}

#[test]
fn a_flood_of_bytes_that_are_no_text_is_capped() {
    let world = World::either();
    let repo = world.green();
    with_body(
        &repo,
        "use std::io::Write; for _ in 0..20_000 { std::io::stdout().write_all(&[0xff; 65536]).unwrap() } n * n",
    );
    let check = repo.keep("check --json --junit ../junit.xml").exits(1).says("bytes left out");
    assert!(check.out.len() < 300_000 && check.each("tests", "message")[0].contains("left: 49"));
    assert!(repo.read("../junit.xml").len() < 300_000);
}

#[test]
fn a_child_that_holds_the_pipe_and_ignores_signals_neither_hides_the_verdict_nor_survives() {
    for world in [World::either(), World::local()] {
        let repo = world.green();
        let spawn = r#"std::process::Command::new("setsid").args(["sh", "-c", "trap '' TERM; sleep 600"]).spawn().unwrap();"#;
        let spawn = if cfg!(target_os = "linux") {
            spawn.to_owned()
        } else {
            spawn.replace("\"setsid\"", "\"env\"")
        };
        for (result, code) in [("n + n", 0), ("n * n", 1)] {
            with_body(&repo, &format!("{spawn} {result}"));
            repo.keep("check").exits(code).omits("TIMED OUT");
            assert!(!is_running(world.path().to_str().unwrap()));
        }
    }
}

#[test]
fn eating_memory_and_forking_without_end_stop_at_the_containers_limits() {
    let Some(world) = World::docker() else { return };
    let repo = world.green();
    repo.put(".keep/config.toml", "memory = 128");
    // Each stops by itself well past the limit, so a limit that does not work fails the test and no more.
    with_body(
        &repo,
        "let all: Vec<_> = (0..1024).map(|_| vec![1u8; 1 << 20]).collect(); std::hint::black_box(all); n + n",
    );
    repo.keep("check").exits(1).says("memory limit");
    let forks = r#"extern "C" { fn fork() -> i32; fn pause() -> i32; }
        for _ in 0..6000 { match unsafe { fork() } { 0 => loop { unsafe { pause() }; }, ..0 => panic!("no more processes"), _ => {} } } n + n"#;
    with_body(repo.remove(".keep/config.toml"), forks);
    repo.keep("check").exits(1).says("no more processes");
    nothing_is_left(&world, &repo);
}

#[test]
fn a_build_that_never_ends_is_no_verdict() {
    let world = World::either();
    let repo = world.green();
    repo.put("build.rs", "fn main() { loop { std::thread::park() } }")
        .put(".keep/config.toml", "build-timeout = 2");
    repo.keep("check").exits(2).says("did not finish in 2 s").says("build-timeout");
    nothing_is_left(&world, &repo);
}

#[test]
fn a_damaged_cache_costs_only_time() {
    let world = World::either();
    let repo = world.pinned(&[
        ("Cargo.toml", &format!("{MANIFEST}[dependencies]\nitoa = '1'")),
        ("src/lib.rs", &format!("{BUG}pub use itoa;")),
    ]);
    let spoil = |is_chosen: &dyn Fn(&str) -> bool| {
        let found = ["cache", "state/runs"]
            .into_iter()
            .flat_map(|folder| walkdir::WalkDir::new(repo.keep_home.join(folder)))
            .flatten();
        let files: Vec<_> = found
            .filter(|entry| {
                entry.file_type().is_file() && is_chosen(entry.path().to_str().unwrap())
            })
            .collect();
        assert!(!files.is_empty());
        files.iter().for_each(|file| std::fs::write(file.path(), b"\x7fELF spoiled").unwrap());
    };
    let choices: [&dyn Fn(&str) -> bool; 4] = [
        &|_| true,
        &|file| file.contains("/copy/"),
        &|file| file.contains("deps/twice-") && !file.ends_with(".d"),
        &|file| file.contains("libitoa"),
    ];
    for (round, is_chosen) in choices.into_iter().enumerate() {
        repo.put("src/lib.rs", &format!("{FIX}pub use itoa; // {round}")).keep("check").exits(0);
        spoil(is_chosen);
        repo.keep("check --no-cache").exits(0);
    }
}

#[test]
fn a_full_disk_is_no_verdict_and_says_so() {
    let world = World::local();
    let repo = world.green();
    // A mount namespace of its own keeps the small disk private, and needs no root.
    let on_small_disk = |size: &str| {
        let script = format!(
            "mkdir -p ../small && mount -t tmpfs -o size={size} none ../small && CARGO_KEEP_HOME=../small exec cargo-keep check"
        );
        repo.command("unshare", "--map-root-user --mount sh -c")
            .arg(script)
            .stdin(Stdio::null())
            .output()
            .map(|output| Reply::new(size.into(), output))
    };
    if !on_small_disk("200m").is_ok_and(|reply| reply.code == Some(0)) {
        return skip("a private mount namespace");
    }
    for size in ["8k", "200k", "1300k"] {
        let reply = on_small_disk(size).unwrap().exits(2);
        assert!(reply.err.contains("disk"), "{}", reply.text());
    }
    assert_eq!(repo.git("status --porcelain --ignored"), "");
}

fn wait_until_blocked(child: &mut Child) {
    let lines = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(lines.map_while(Result::ok).any(|line| {
        line.contains("waiting for another cargo keep to finish with the build cache")
    }));
}

#[test]
fn a_check_that_had_to_wait_runs_the_tree_as_it_is_afterwards() {
    let world = World::local();
    let repo = world.green();
    let mut holder = start_and_hang(&repo);
    let mut check = start(repo.put("src/lib.rs", BUG), "check");
    wait_until_blocked(&mut check);
    repo.put("src/sums.rs", FIX).put("src/lib.rs", "mod sums; pub use sums::double;");
    holder.kill().and_then(|()| holder.wait()).unwrap();
    finish(check).exits(0).says("Passed 1 test");
}

#[test]
fn eight_commands_at_once_wait_their_turn_and_say_so() {
    let world = World::local();
    let repo = world.green();
    repo.put("src/lib.rs", BUG);
    for name in ["a", "b", "c", "d"] {
        repo.keep(&format!("add tests/twice.rs --id {name}")).exits(0);
    }
    let mut holder = start_and_hang(&repo.with("CARGO_KEEP_SANDBOX", "local"));
    repo.put("src/lib.rs", FIX);
    let mut children = [
        "accept a",
        "check",
        "accept b",
        "check --no-cache",
        "accept c",
        "check",
        "accept d",
        "check",
    ]
    .map(|args| start(&repo, args));
    children.iter_mut().for_each(wait_until_blocked);
    holder.kill().and_then(|()| holder.wait()).unwrap();
    children.into_iter().for_each(|child| drop(finish(child).exits(0)));
    repo.keep("check").exits(0).says("5 tests");
}

#[test]
fn nothing_is_written_through_a_link() {
    let world = World::local();
    let repo = world.committed(&[("../victim/file", "mine")]);
    for (link, target) in [(".keep", "../victim"), (".keep/inbox", "../../victim")] {
        repo.link(link, target).keep("add tests/twice.rs").exits(2).says("link");
        repo.remove(".keep");
    }
    repo.link(".keep/config.toml", "../../victim/file").keep("init").exits(2).says("link");
    repo.remove(".keep").keep("add tests/twice.rs").exits(0);
    repo.link(KEPT, "../../../victim/file").keep("accept --no-check").exits(0);
    assert_eq!(
        (
            repo.read("../victim/file").as_str(),
            std::fs::read_dir(world.path().join("victim")).unwrap().count()
        ),
        ("mine", 1)
    );
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_code() {
    let world = World::local();
    let mut child = start(&world.red(), "check");
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
