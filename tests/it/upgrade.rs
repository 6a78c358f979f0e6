//! The ledger and the run records that release 0.1.0 left on a machine.
//!
//! `tests/fixtures/format-1/machine` was made by that release, in a project with no git. It kept `twice`,
//! approved an edit of it, saw it red and disputed it. After the fix it ran the suite with one more test, `other`.

use crate::support::*;

fn fixture(path: &str) -> String {
    format!("{ROOT}/tests/fixtures/format-1/machine/{path}")
}

fn without_ledger(world: &World) -> Repo {
    let repo = world.dir("project", &[CRATE, &[("src/lib.rs", FIX)]].concat());
    repo.run("cp", &format!("-R {} .keep", fixture("keep"))).exits(0);
    repo
}

fn upgraded(world: &World) -> Repo {
    let repo = without_ledger(world);
    let state = repo.keep_home.join("state");
    std::fs::create_dir_all(&state).unwrap();
    repo.run("cp", &format!("-R {} {}", fixture("ledger"), state.display())).exits(0);
    repo
}

fn entries(dir: impl AsRef<std::path::Path>) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Files the fixture's records under this worktree, whose name in the ledger depends on its inode.
fn adopt_worktree(repo: &Repo) {
    let ledger = repo.keep_home.join("state/ledger");
    std::fs::remove_dir_all(ledger.join("disputes")).unwrap();
    repo.keep("dispute twice --reason placeholder").exits(0);
    let name = entries(ledger.join("disputes"))[0].file_name().unwrap().to_owned();
    for dir in ["disputes", "worktrees"] {
        let old = &entries(fixture(&format!("ledger/{dir}")))[0];
        std::fs::copy(old, ledger.join(dir).join(&name)).unwrap();
    }
}

#[test]
fn an_approval_that_only_the_old_ledger_holds_counts() {
    without_ledger(&World::local()).keep("check --pins-only").exits(4).says("was not approved");
    upgraded(&World::local()).keep("check --pins-only").exits(0);
}

#[test]
fn accepted_bytes_are_restored_from_the_old_ledger() {
    let world = World::local();
    let repo = upgraded(&world);
    let accepted = repo.read(KEPT);
    repo.remove(KEPT).keep("accept --again twice --no-check").exits(0);
    assert_eq!(repo.read(KEPT), accepted);
}

#[test]
fn a_witness_in_the_old_ledger_still_proves_its_test() {
    let world = World::local();
    upgraded(&world).keep("prove").exits(0).says("Proven");
}

#[test]
fn a_dispute_in_the_old_ledger_is_shown() {
    let world = World::local();
    let repo = upgraded(&world);
    adopt_worktree(&repo);
    repo.keep("status").says("seven is odd");
}

#[test]
fn a_record_that_the_old_ledger_made_here_must_stay() {
    let world = World::local();
    let repo = upgraded(&world);
    adopt_worktree(&repo);
    repo.remove(".keep").keep("check").exits(4).says("was made in this worktree");
}

#[test]
fn the_releases_last_green_suite_is_still_the_baseline() {
    let world = World::local();
    let repo = upgraded(&world);
    repo.keep("suite").exits(0).omits("other");
    let runs = entries(repo.keep_home.join("state/runs")).remove(0);
    std::fs::remove_dir_all(&runs).unwrap();
    repo.run("cp", &format!("-R {} {}", fixture("runs"), runs.display())).exits(0);
    repo.keep("suite").exits(0).says("since the last green run: `other::other` is gone");
}

#[test]
fn tests_that_were_kept_in_place_in_format_2_still_run_and_are_still_guarded() {
    let world = World::local();
    let repo = world.dir("project", &[("Cargo.toml", MANIFEST)]);
    let frozen = format!("{ROOT}/tests/fixtures/format-2");
    repo.run("cp", &format!("-R {frozen}/project/src {frozen}/project/tests .")).exits(0);
    repo.run("cp", &format!("-R {frozen}/keep .keep")).exits(0);
    repo.keep("check --deny all").exits(0).says("Passed 3 tests");
    repo.replace("src/lib.rs", "n + n", "n * n").keep("check").exits(1).says("3 failed");
    repo.replace("src/lib.rs", "eight, 8", "eight, 2").keep("check").exits(4);
}
