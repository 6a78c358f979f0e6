//! The native sandbox at both of its levels, and `cargo keep` inside a coding agent's sandbox.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::services::fixtures::{API, WEB};
use crate::support::*;

const CONFIG: &str = ".keep/config.toml";
const NAMESPACES: &str = "(namespaces;";
const LANDLOCK: &str = "(Landlock,";
const DENY_NAMESPACES: &str = "echo 0 > /proc/sys/user/max_user_namespaces";
const READ_ONLY: &str =
    r#"for dir in "$CARGO_KEEP_HOME" .git $ALSO; do mount -o bind,ro "$dir" "$dir"; done"#;

/// A way to start `cargo keep`: the commands that wrap it, and the level that it then has.
struct Shell {
    wrapper: String,
    level: &'static str,
    is_root: bool,
}

impl Shell {
    /// Runs `script` first, in a user namespace in which no other can be made.
    fn confined(options: &str, script: &str) -> Self {
        let wrapper =
            format!(r#"unshare -Urm {options} sh -ec '{DENY_NAMESPACES}; {script}; exec "$@"' sh"#);
        Self { wrapper, level: LANDLOCK, is_root: rustix::process::geteuid().is_root() }
    }

    fn both() -> [Self; 2] {
        let landlock = Self::confined("", ":");
        [Self { wrapper: String::new(), level: NAMESPACES, ..landlock }, landlock]
    }

    /// Root tries each level as another user too, who gets the world and a view of the toolchain.
    fn all(world: &World) -> Vec<Self> {
        let top = world.path().parent().unwrap().display();
        let as_nobody = |shell: Self| {
            let script = format!(
                "sysroot=$(rustc --print sysroot); mkdir -p {top}/rust; cp {BIN} {top}; chown -hR 65534:65534 {top}
                mount -o bind,ro $sysroot {top}/rust; export PATH={top}:{top}/rust/bin:/usr/bin:/bin CARGO_HOME=$HOME/cargo
                exec setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\""
            );
            Self {
                wrapper: format!("unshare -m sh -ec '{script}' sh {}", shell.wrapper),
                is_root: false,
                ..shell
            }
        };
        let others = Self::both().into_iter().filter(|shell| shell.is_root).map(as_nobody);
        Self::both().into_iter().chain(others).collect()
    }

    fn command(&self, repo: &Repo, args: &str) -> Command {
        repo.with("CARGO_KEEP_SANDBOX", "")
            .command("env", &format!("{} cargo-keep {args}", self.wrapper))
    }

    fn keep(&self, repo: &Repo, args: &str) -> Reply {
        let output = self.command(repo, args).stdin(Stdio::null()).output().unwrap();
        Reply::new(format!("{} cargo-keep {args}", self.wrapper), output)
    }
}

/// Gives a world whose engine does not answer, if this machine has both levels.
fn world() -> Option<World> {
    let world = World::local();
    if !cfg!(target_os = "linux") || !has_tool("unshare") || !has_tool("setpriv") {
        return None;
    }
    let place = world.dir("anywhere", &[]);
    if place.run("unshare", "-Urm true").code != Some(0) {
        skip("unprivileged user namespaces");
        return None;
    }
    Some(world)
}

/// The usual crate, fixed, with a kept test that runs `body` once the bug is gone.
fn with_body(world: &World, body: &str) -> Repo {
    let test = format!("#[test] fn t() {{ assert_eq!(maths::double(7), 14); {body} }}");
    let repo = world.pinned(&[("tests/twice.rs", &test)]);
    repo.put("src/lib.rs", FIX);
    repo
}

/// Each probe passes if the thing is out of reach. In the local sandbox it must fail, or it proves nothing.
#[test]
fn each_level_shuts_out_what_it_claims_to() {
    let Some(world) = world() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let probes = format!(
        r#"#[test] fn listener() {{ assert!(std::net::TcpStream::connect("{}").is_err()); }}
        #[test] fn processes() {{ assert!(std::fs::read("/proc/{}/stat").is_err()); }}
        #[test] fn home() {{ assert!(std::fs::read("@ROOT@/../laptop/home/secret").is_err()); }}
        #[test] fn repository() {{ assert!(std::fs::write("@ROOT@/written", "").is_err()); }}
        #[test] fn build_cache() {{ assert!(std::fs::write(std::env::current_exe().unwrap().with_file_name("x"), "").is_err()); }}
        #[test] fn privileges() {{
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            assert!(status.contains("CapEff:\t0000000000000000") && status.contains("NoNewPrivs:\t1"));
            for path in ["/usr/bin/env", "/proc/sys/vm/swappiness"] {{
                assert!(std::fs::File::options().append(true).open(path).is_err(), "{{path}}");
            }}
        }}"#,
        listener.local_addr().unwrap(),
        std::process::id(),
    );
    let repo = world.committed(&[("tests/probes.rs", &probes), ("../laptop/home/secret", "")]);
    let outside = repo.keep("add tests/probes.rs --json").exits(0).json();
    assert_eq!(outside["candidates"][0]["failures"].as_array().unwrap().len(), 6);
    repo.remove("written").keep("accept --no-check").exits(0);
    for shell in Shell::all(&world) {
        let reply = shell.keep(&repo, "check --no-cache").says(shell.level);
        match shell.level {
            NAMESPACES => reply.exits(0),
            _ => reply.exits(1).says("::listener").says("::processes").says("4 passed, 2 failed"),
        };
        assert!(!repo.has("written"));
    }
}

#[test]
fn a_test_has_what_tests_usually_need() {
    let Some(world) = world() else { return };
    let body = r#"assert!(std::env::var("HOST_ONLY").is_err());
        let listener = std::net::TcpListener::bind("localhost:0").unwrap();
        std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        for dir in [std::env::temp_dir(), env!("CARGO_TARGET_TMPDIR").into(), std::env::var("HOME").unwrap().into(), ".".into()] {
            std::fs::create_dir(dir.join("inner")).unwrap();
            std::fs::write(dir.join("scratch"), "").unwrap();
            std::fs::rename(dir.join("scratch"), dir.join("inner/moved")).unwrap();
        }
        let script = "head -c1 /dev/urandom > /dev/null && id -un && git init -q inner && cargo locate-project";
        assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());"#;
    let repo = with_body(&world, body).with("HOST_ONLY", "1");
    repo.put("../laptop/.cargo/config.toml", "term.quiet = true");
    for shell in Shell::all(&world) {
        shell.keep(&repo, "check --no-cache").exits(0).says(shell.level);
    }
}

#[test]
fn memory_and_processes_are_limited() {
    let Some(world) = world() else { return };
    let hogs = r#"use std::{thread, time::Duration};
        #[test] fn memory() { assert_eq!(maths::double(7), 14); let _held = vec![1u8; 300 << 20]; thread::sleep(Duration::MAX) }
        #[test] fn threads() {
            assert_eq!(maths::double(7), 14);
            for _ in 0..12_000 {
                thread::Builder::new().stack_size(1 << 16).spawn(|| thread::sleep(Duration::MAX)).expect("no more threads");
            }
            thread::sleep(Duration::MAX)
        }"#;
    let repo = world.pinned(&[("tests/twice.rs", hogs)]);
    repo.put("src/lib.rs", FIX).put(CONFIG, "memory = 200\njobs = 1");
    for shell in Shell::all(&world) {
        let reply = shell.keep(&repo, "check --json").exits(1);
        let statuses = reply.each("tests", "status");
        assert_eq!(statuses[0], "crashed", "{}", shell.wrapper);
        // The kernel refuses a thread, unless the supervisor kills the test first.
        let is_refused_first = shell.level == NAMESPACES && !shell.is_root;
        let may_be_killed = statuses[1] == "crashed" && !is_refused_first;
        assert!(statuses[1] == "failed" || may_be_killed, "{statuses:?} in {}", shell.wrapper);
    }
}

#[test]
fn no_process_is_left_when_we_are_killed() {
    let Some(world) = world() else { return };
    let mark = format!("{}/sleeper", world.path().display());
    let body = format!(
        r#"let script = "while sleep 1; do :; done";
        std::process::Command::new("setsid").args(["sh", "-c", script, "{mark}"]).spawn().unwrap();
        loop {{ std::thread::park() }}"#
    );
    let repo = with_body(&world, &body);
    for shell in Shell::all(&world) {
        let mut check = shell.command(&repo, "check").stdout(Stdio::null()).spawn().unwrap();
        wait_until("the test's child runs", || crate::faults::is_running(&mark));
        check.kill().and_then(|()| check.wait()).unwrap();
        wait_until("the test's child is gone", || !crate::faults::is_running(&mark));
    }
}

#[test]
fn a_service_shares_the_tests_loopback() {
    let Some(world) = world() else { return };
    let repo = world.committed(&[WEB, &[(CONFIG, API)]].concat());
    repo.pin("tests/twice.rs").put("src/lib.rs", FIX);
    for shell in Shell::all(&world) {
        shell.keep(&repo, "check --no-cache").exits(0).says(shell.level);
    }
}

#[test]
fn only_the_user_chooses_the_sandbox_and_docker_by_name_never_falls_back() {
    let Some(world) = world() else { return };
    let repo = world.green().with("CARGO_KEEP_SANDBOX", "");
    let used = || repo.keep("check --json").exits(0).json()["sandbox"].take();
    let set = |text| std::fs::write(repo.keep_home.join("config.toml"), text).unwrap();
    assert_eq!(used(), "native");
    repo.keep("check --sandbox docker").exits(2).says("no container engine");
    repo.put(CONFIG, "image = 'rust:1.70'").keep("check").exits(2).says("--sandbox native");
    repo.keep("doctor").exits(2);
    repo.remove(CONFIG);
    set("local-without-engine = true");
    assert_eq!(used(), "local");
    set("local-without-engine = true\nsandbox = 'native'");
    assert_eq!(used(), "native");
    repo.put(CONFIG, "sandbox = 'local'").keep("check").exits(2).says("sandbox");
}

#[test]
fn doctor_tells_the_level_and_why() {
    let Some(world) = world() else { return };
    let repo = world.green();
    let [namespaces, landlock] = Shell::both();
    namespaces.keep(&repo, "doctor").exits(0).says("native sandbox: namespaces");
    let reply = landlock.keep(&repo, "doctor").exits(0).says("Landlock");
    reply.says("user namespaces do not work").says("a limit in /proc/sys/user");
    // As on Ubuntu, a user namespace can be made but not used.
    let wrapper = landlock.wrapper.replace("max_user_namespaces", "max_mnt_namespaces");
    let reply = Shell { wrapper, ..landlock }.keep(&repo, "doctor").exits(0);
    reply.says("Landlock").says("cannot make a namespace for mounts");
    std::fs::remove_dir_all(repo.keep_home.join("cache")).unwrap();
    Shell::confined("", READ_ONLY).keep(&repo, "doctor").exits(0).says("target/cargo-keep/cache");
}

#[test]
fn a_repair_in_the_native_sandbox_has_a_journal_of_format_2() {
    let Some(world) = world() else { return };
    let repo = world.red().with("CARGO_KEEP_SANDBOX", "native");
    repo.keep(&format!("fix {}", Agent::new(&world, &[&writes("src/lib.rs", FIX)]))).exits(0);
    assert_eq!(crate::in_place_commands::journal_version(&repo), 2);
    assert_eq!(repo.keep("report --json").exits(0).json()["sandbox"], "native");
}

#[test]
fn a_refusal_by_a_sandbox_is_no_bug() {
    let Some(world) = world() else { return };
    let binds = r#"#[test] fn t() { let it = std::net::TcpListener::bind("127.0.0.1:0");
        assert!(it.and_then(|it| std::net::TcpStream::connect(it.local_addr()?)).is_ok()); }"#;
    let reads = r#"#[test] fn t() { std::fs::read("@ROOT@/Cargo.toml").unwrap(); }"#;
    let repo = world.committed(&[("tests/binds.rs", binds), ("tests/reads.rs", reads)]);
    let offline = Shell::confined("--net", ":");
    offline.keep(&repo, "add tests/binds.rs").says("forbids the loopback").omits("Confirmed");
    let reads = offline.keep(&repo, "add tests/reads.rs");
    reads.says("No verdict").says("Landlock may have refused").omits("Confirmed");
    offline.keep(&repo, "flake reads --budget 1").exits(2).says("has no verdict");
    offline.keep(&repo, "add tests/twice.rs").exits(0).says("Confirmed");

    let parses = TEST.replace("14);", "14, \"127.0.0.1 gives Permission denied\");");
    offline.keep(repo.put("tests/parses.rs", &parses), "add tests/parses.rs").says("Confirmed");
    repo.remove("tests/parses.rs").remove("tests/binds.rs").commit().put("src/lib.rs", FIX);
    offline.keep(&repo, "suite --base HEAD").exits(2).says("has no verdict");

    let repo = world.dir("kept", CRATE);
    repo.put(
        "tests/twice.rs",
        &TEST.replace("14);", "14); std::fs::read(\"@ROOT@/Cargo.toml\").unwrap();"),
    );
    repo.pin("tests/twice.rs").keep("check").exits(1);
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
    offline.keep(&repo, "check").exits(2).says("has no verdict");
    offline.keep(&repo, "suite").exits(2).says("Landlock may have refused");
}

#[test]
fn what_the_skill_teaches_works_in_an_agents_sandbox() {
    let Some(world) = world() else { return };
    let repo = world.red();
    let agent = Shell::confined("", READ_ONLY);
    agent.keep(&repo, "check").exits(1);
    agent.keep(&repo, "prompt").exits(0).says("seven");
    agent.keep(repo.put(KEPT, ""), "check").exits(4);
    agent.keep(&repo, "accept --again twice --no-check").exits(0);
    repo.put("src/lib.rs", &format!("{FIX}#[test] fn five() {{ assert_eq!(double(5), 10); }}"));
    let taught = [
        "check",
        "status",
        "show twice",
        "suite --base HEAD",
        "prove --nearby twice",
        "flake five",
        "add",
    ];
    for args in taught {
        agent.keep(&repo, args).exits(0);
    }
    assert!(!repo.git("status --porcelain").contains("target"));
}

#[test]
fn of_what_an_agents_sandbox_records_only_a_dispute_gets_out() {
    let Some(world) = world() else { return };
    let repo = world.red();
    let agent = Shell::confined("", READ_ONLY);
    agent.keep(repo.put("tests/more.rs", TEST), "add tests/more.rs").exits(0);
    for refused in ["accept --no-check", "approve", "retire twice", "fix --agent true"] {
        agent.keep(&repo, refused).exits(2).says("is read-only here");
    }
    assert!(!repo.has(".keep/tests/more.rs"));
    agent.keep(&repo, "dispute twice --reason 'it wants too much'").exits(0);
    repo.keep("status").says("it wants too much");
    repo.keep("dispute twice --undo").exits(0);
    repo.keep("status").omits("it wants too much");

    repo.put("src/lib.rs", FIX);
    let is_cached =
        |shell: &Shell| shell.keep(&repo, "check --json").exits(0).json()["cached"] == true;
    assert!(!is_cached(&agent) && is_cached(&agent));
    assert!(!is_cached(&Shell::confined("", ":")));

    repo.git("add --force target/cargo-keep/state");
    agent.keep(&repo, "check").exits(2).says("git tracks target/cargo-keep");
}

#[test]
fn commands_that_only_read_write_nothing() {
    let Some(world) = world() else { return };
    let repo = world.green().with("ALSO", ".");
    let _ = std::fs::remove_dir_all(repo.keep_home.join("state/locks"));
    let reader = Shell::confined("", &format!("{READ_ONLY}; cd \"$PWD\""));
    for args in ["status", "show twice", "check --pins-only"] {
        reader.keep(&repo, args).exits(0);
    }
}
