//! `init`, `doctor` and `clean`.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::support::*;

#[test]
fn init_writes_a_commented_config_once() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.keep("init").exits(0);
    assert!(repo.read(".keep/config.toml").contains("# timeout = 60"));
    repo.put(".keep/config.toml", "timeout = 5").keep("init").exits(0);
    assert_eq!(repo.read(".keep/config.toml"), "timeout = 5");
}

#[test]
fn doctor_reports_every_problem_at_once() {
    let world = World::either();
    let repo = world.green();
    assert_eq!(
        repo.keep("doctor --json").exits(0).each("checks", "name"),
        ["engine", "toolchain", "git", "config", "pins", "hook", "cache", "native sandbox"]
    );
    repo.put(".keep/config.toml", "sandbox = 'local'").remove(KEPT);
    repo.keep("doctor")
        .exits(2)
        .says("unknown field `sandbox`")
        .says("was deleted")
        .says("init --hook");
}

#[test]
fn doctor_tells_a_stopped_daemon_from_a_denied_socket() {
    let world = World::local();
    let (place, socket) =
        (world.dir("anywhere", &[]).with("CARGO_KEEP_SANDBOX", ""), world.path().join("no.sock"));
    place.keep("doctor").exits(2).says("there is no socket");
    drop(UnixListener::bind(&socket).unwrap());
    place.keep("doctor").exits(2).says("the daemon is stopped");
    std::fs::set_permissions(&socket, std::fs::Permissions::from_mode(0o000)).unwrap();
    // Root may open anything, unless it gives up that right.
    let denied = match rustix::process::geteuid().is_root() {
        true if !has_tool("setpriv") => return,
        true => place.run(
            "setpriv",
            "--bounding-set -dac_override --inh-caps -dac_override cargo-keep doctor",
        ),
        false => place.keep("doctor"),
    };
    denied.exits(2).says("permission denied");
}

#[test]
fn clean_removes_this_projects_things_and_not_anothers_nor_the_ledger() {
    let Some(world) = World::docker() else { return };
    let (mine, other) = (world.dir("mine", CRATE), world.dir("other", CRATE));
    for repo in [&mine, &other] {
        repo.pin("tests/twice.rs").put("src/lib.rs", FIX).keep("check").exits(0);
    }
    wait_until("the containers are gone", || containers_of(&mine).is_empty());
    mine.keep("clean").exits(0).says("1 object");
    mine.keep("clean").exits(0).says("0 objects").says("0.0 MiB");
    other.keep("check").exits(0).says("cached");
    other.keep("clean").exits(0).says("1 object");
    mine.keep("check").exits(0).omits("cached");
    mine.remove(".keep").keep("check").exits(4);
}

/// Cargo reads `.keep/.gitattributes` with a library of its own, for any file whose time has changed.
#[test]
fn a_project_that_keeps_tests_can_still_be_packaged() {
    let world = World::local();
    let repo = world.green();
    repo.put(KEPT, TEST).run("touch", &format!("-t 202001010000 {KEPT}")).exits(0);
    repo.run("cargo", "package --list --allow-dirty").exits(0).says("src/lib.rs");
}

#[test]
fn the_projects_own_encoding_rule_does_not_reach_a_pinned_file() {
    let world = World::local();
    let repo = world.green();
    repo.put(".gitattributes", "*.rs working-tree-encoding=UTF-16\n");
    assert!(repo.git(&format!("check-attr working-tree-encoding {KEPT}")).ends_with("unspecified"));
}
