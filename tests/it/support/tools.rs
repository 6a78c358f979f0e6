//! What a test may need from the machine.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::repo::PASSED_ON;
use super::{BIN, CRATE, Repo};

/// The environment variables by which the program finds this machine's engine.
const FINDS_ENGINE: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "TMPDIR",
    "XDG_RUNTIME_DIR",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_TLS",
    "DOCKER_TLS_VERIFY",
];

/// Says that the running test is skipped, past libtest's capture, so that a pass is not taken for a run.
pub fn skip(why: &str) {
    assert!(std::env::var_os("CARGO_KEEP_TEST_REQUIRE_ALL").is_none(), "this test needs {why}");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("skipped {test}: it needs {why}\n").as_bytes()).unwrap();
}

pub fn has_tool(name: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|dir| dir.join(name).is_file());
    if !found {
        skip(name);
    }
    found
}

/// The endpoint of an engine that can mount this machine's toolchain.
pub fn engine() -> Option<&'static str> {
    static FOUND: OnceLock<Option<String>> = OnceLock::new();
    let find = || {
        let dir = tempfile::tempdir().unwrap();
        let names = PASSED_ON.iter().chain(FINDS_ENGINE);
        let doctor = Command::new(BIN)
            .args(["doctor", "--json"])
            .current_dir(&dir)
            .env_clear()
            .envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .env("CARGO_KEEP_HOME", dir.path())
            .output()
            .unwrap();
        let json: serde_json::Value = serde_json::from_slice(&doctor.stdout).unwrap();
        let message = json["checks"][0]["message"]
            .as_str()
            .filter(|message| message.contains("can mount the host toolchain"))?;
        Some(message.split(" at ").nth(1)?.split([';', ',']).next()?.to_owned())
    };
    FOUND.get_or_init(find).as_deref()
}

/// Gives a new machine the compiled supervisor and the answers of rustc, which would otherwise take a second of every test.
pub(super) fn seed_tools(keep_home: &Path) {
    static SEED: OnceLock<Vec<(OsString, Vec<u8>)>> = OnceLock::new();
    let compile = || {
        let dir = tempfile::tempdir().unwrap();
        let repo = Repo::new(&dir.path().join("world"), "seed", "seed-machine", "local");
        repo.write(CRATE).keep("add tests/twice.rs").exits(0);
        let tools =
            std::fs::read_dir(repo.keep_home.join("cache/tools")).unwrap().map(Result::unwrap);
        let shared = tools.filter(|tool| {
            let name = tool.file_name().into_string().unwrap();
            name.starts_with("supervisor-") || name.starts_with("rustc-")
        });
        shared.map(|tool| (tool.file_name(), std::fs::read(tool.path()).unwrap())).collect()
    };
    let tools = keep_home.join("cache/tools");
    std::fs::create_dir_all(&tools).unwrap();
    for (name, bytes) in
        SEED.get_or_init(compile).iter().filter(|(name, _)| !tools.join(name).exists())
    {
        std::fs::write(tools.join(name), bytes).unwrap();
        std::fs::set_permissions(tools.join(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// The ids of the containers that mount something of `repo`'s cache.
pub fn containers_of(repo: &Repo) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let options = bollard::query_parameters::ListContainersOptionsBuilder::new().all(true).build();
    let listed = runtime.block_on(async {
        bollard::Docker::connect_with_host(engine().unwrap())?.list_containers(Some(options)).await
    });
    let home = repo.keep_home.to_str().unwrap();
    let is_ours = |container: &bollard::models::ContainerSummary| {
        container
            .mounts
            .iter()
            .flatten()
            .any(|mount| mount.source.as_ref().is_some_and(|source| source.starts_with(home)))
    };
    listed.unwrap().into_iter().filter(is_ours).filter_map(|container| container.id).collect()
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
