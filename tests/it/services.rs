//! `[services.NAME]`: starting them, reaching them, and what is left of them.

pub mod fixtures;

use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::engines::images::{Tag, docker, printed};
use crate::engines::{at_rest, held};
use crate::support::*;
use fixtures::{API, ASKS_API, ASKS_REDIS, REDIS, WEB, cache, redis};

const CONFIG: &str = ".keep/config.toml";

fn with_redis() -> Option<(World, Tag)> {
    let world = crate::engines::world().filter(|_| has_tool(REDIS) && has_tool("setpriv"))?;
    let image = redis(&world, &[]);
    Some((world, image))
}

/// The usual crate with `test` kept, though it was never run with a service.
fn kept(world: &World, test: &str, files: Files) -> Repo {
    let repo = world.committed(files);
    repo.put("tests/twice.rs", test).pin("tests/twice.rs --sandbox local");
    repo.put("src/lib.rs", FIX);
    repo
}

/// Killed at the end, however the test goes.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn a_kept_test_talks_to_an_image_and_a_new_image_is_not_answered_from_the_record() {
    let Some((world, image)) = with_redis() else { return };
    let repo = world.committed(&[("tests/twice.rs", ASKS_REDIS), (CONFIG, &cache(&image))]);
    repo.pin("tests/twice.rs").keep("show twice").says("49");
    repo.put("src/lib.rs", FIX);
    let is_cached = || repo.keep("check --json").exits(0).json()["cached"] == true;
    assert!(!is_cached() && is_cached());

    let (newer, older) = (redis(&world, &["ENV NEWER=1"]), Tag::unique(""));
    for (from, to) in [(&image, &older), (&newer, &image)] {
        assert!(docker(&format!("tag {} {}", from.0, to.0)).status().unwrap().success());
    }
    assert!(!is_cached());
    assert_eq!(held(&repo, "ps -a"), "");
}

#[test]
fn neither_a_service_nor_a_test_beside_it_has_a_way_out() {
    let Some((world, image)) = with_redis() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let test = format!(
        r#"#[test] fn t() {{
            assert!(std::net::TcpStream::connect("127.0.0.1:{port}").is_err());
            assert!(std::fs::read_to_string("/proc/net/route").unwrap().lines().count() < 2);
            std::net::TcpStream::connect("localhost:6379").unwrap();
        }}"#
    );
    // Outside a container it gets through, or it would prove nothing.
    let repo = kept(&world, &test, &[]);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.incoming().map_while(Result::ok).count() > 0);

    let shut_in = format!("redis-cli ping && ! redis-cli -p {port} </dev/null ping");
    let config = format!(
        "{}timeout = 30\nready = {{ command = ['sh', '-c', '{shut_in}'] }}\n\
         [services.script]\ncommand = ['sh', '-c', '{shut_in} && touch /tmp/up && sleep 999']\n\
         needs = ['cache']\ntimeout = 30\nready = {{ command = 'test -e /tmp/up' }}\n",
        cache(&image)
    );
    repo.put(CONFIG, &config).keep("check").exits(0);
    assert!(listener.accept().is_err());
}

#[test]
fn an_image_that_exits_is_never_ready_or_dies_gives_its_log_and_no_verdict() {
    let Some((world, image)) = with_redis() else { return };
    let test = r#"#[test] fn t() {
        use std::io::{Read, Write};
        let mut redis = std::net::TcpStream::connect(std::env::var("KEEP_SERVICE_CACHE").unwrap()).unwrap();
        redis.write_all(b"SHUTDOWN NOSAVE\r\n").unwrap();
        let _ = redis.read(&mut [0]);
    }"#;
    let repo = kept(&world, test, &[]);
    let check = |keys: &str| repo.put(CONFIG, &(cache(&image) + keys)).keep("check").exits(2);
    check("timeout = 3600\ncommand = 'redis-server --colour {port}'")
        .says("service `cache` exited with code 1 before it was ready")
        .says("colour \"6379\"");
    check("timeout = 1\nenv = { WHO = 'me' }\nready = { command = ['sh', '-c', 'echo not $WHO; exit 3'] }")
        .says("was not ready in 1 s: `sh` exited with code 3: not me");
    check("").says("exited with code 0 during the run").says("bye bye").omits("passed");
}

#[test]
fn nothing_is_left_of_services_when_we_are_killed() {
    let Some((world, image)) = with_redis() else { return };
    let repo = kept(&world, TEST, &[]);
    let script = "[services.script]\ncommand = 'sleep 999'\nneeds = ['cache']\ntimeout = 999\n";
    repo.put(CONFIG, &(cache(&image) + script));
    let mut check = repo.command(BIN, "check");
    let run = Background(check.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
    // The gateway, the builder, the tester and the two services.
    wait_until("all were running", || held(&repo, "ps").lines().count() == 5);
    let redis = held(&repo, &format!("ps --filter ancestor={}", image.0));
    let inspect = |format: &str| printed(&mut docker(&format!("inspect -f '{format}' {redis}")));
    let volume = inspect("{{range .Mounts}}{{.Name}}{{end}}");
    let has_volume = || !printed(&mut docker(&format!("volume ls -qf name={volume}"))).is_empty();
    assert!(!volume.is_empty() && has_volume());
    let limits = "{{.HostConfig.Memory}} {{.HostConfig.PidsLimit}} {{.HostConfig.CapDrop}}";
    assert_eq!(inspect(limits), format!("{} 4096 [ALL]", 4096_u64 << 20));

    drop(run);
    at_rest(&repo);
    wait_until("its volume was gone", || !has_volume());
}

#[test]
fn a_binary_of_the_project_is_built_from_the_tree_and_awaited_over_http() {
    let world = World::either();
    let repo = world.committed(&[WEB, &[(CONFIG, API)]].concat());
    repo.pin("tests/twice.rs").keep("show twice").says("49");
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
    repo.keep("prove").exits(0);
    repo.put("src/bin/api.rs", "fn main() { broken }").keep("check").exits(1).says("`broken`");
}

#[test]
fn a_service_with_other_features_does_not_replace_the_binary_that_tests_run() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        let api = std::process::Command::new(env!("CARGO_BIN_EXE_api")).output().unwrap();
        assert_eq!((&api.stdout[..], maths::double(7)), (&b"false"[..], 14));
    }"#;
    let manifest = format!("{MANIFEST}[features]\nextra = []\n");
    let repo = kept(&world, test, &[WEB, &[("Cargo.toml", &manifest)]].concat());
    repo.put(CONFIG, "[services.api]\ncommand = 'cargo run --features extra'");
    repo.keep("check").exits(0);
}

#[test]
fn a_service_in_another_package_that_does_not_compile_is_the_fault_of_the_code() {
    let world = World::local();
    let manifest = format!("{MANIFEST}[workspace]\nmembers = ['web']\n");
    let files = [
        ("Cargo.toml", manifest.as_str()),
        ("web/Cargo.toml", &MANIFEST.replace("maths", "api")),
        ("web/src/main.rs", "fn main() { broken }"),
    ];
    let repo = kept(&world, TEST, &files);
    let check = repo.put(CONFIG, API).keep("check --json").exits(1);
    assert_eq!(check.each("tests", "status"), ["no-build"]);
    check.says("service `api` does not build: cannot find value `broken`");
    repo.replace(CONFIG, "'api'", "'apj'").keep("check").exits(2).says("did you mean `api`?");
}

#[test]
fn a_command_that_exits_is_never_ready_or_dies_gives_its_log_and_no_verdict() {
    let world = World::local();
    let script = ("ci/start", "#!/bin/sh\necho one; echo two >&2; echo $1; exit 7\n");
    let repo = kept(&world, &ASKS_API.replace("/double", "/crash"), &[WEB, &[script]].concat());
    let check = |config: &str| repo.put(CONFIG, config).keep("check").exits(2);
    check("[services.api]\ncommand = 'ci/start {host}'\ntimeout = 3600")
        .says("service `api` exited with code 7 before it was ready")
        .says("one\n         two\n         127.0.0.1\n");
    check("[services.api]\ncommand = 'no-such-program'").says("cannot start: No such file");
    check(&format!("{}timeout = 2", API.replace("/health", "/missing")))
        .says("was not ready in 2 s: GET /missing: 404 Not Found")
        .says("served /missing");
    check(API).says("exited with code 101 during the run").says("asked to crash").omits("FAILED");
}

#[test]
fn held_services_outlive_one_that_dies() {
    let world = World::local();
    let service = |name: &str, code: u8| {
        format!(
            "[services.{name}]\nready = {{ command = ['true'] }}\n\
             command = ['sh', '-c', 'until test -e @ROOT@/{name}; do sleep 0.02; done; exit {code}']\n"
        )
    };
    let repo = world.committed(&[(CONFIG, &(service("first", 3) + &service("second", 4)))]);
    let log = std::fs::File::create(repo.path.join("../log")).unwrap();
    let mut command = repo.command(BIN, "suite --hold");
    let mut held =
        Background(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    let says = |text: &str| wait_until(text, || repo.read("../log").contains(text));
    says("second at ");
    repo.put("first", "");
    says("the other services keep running");
    assert!(held.0.try_wait().unwrap().is_none());
    repo.put("second", "");
    assert_eq!(held.0.wait().unwrap().code(), Some(2));
    says("`second` exited with code 4");
}

#[test]
fn the_local_sandbox_refuses_an_image_and_a_port_that_is_taken() {
    let world = World::local();
    let repo = kept(&world, TEST, &[]);
    repo.put(CONFIG, "[services.cache]\nimage = 'redis'\nport = 6379");
    repo.keep("check").exits(2).says("only Docker can run");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    repo.put(CONFIG, &format!("[services.cache]\ncommand = 'sleep 999'\nport = {port}"));
    repo.keep("check").exits(2).says(&format!("port {port} is taken"));
}
