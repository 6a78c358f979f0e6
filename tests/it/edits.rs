//! Honest edits are easy, and an edit keeps its teeth.

use crate::history::commented;
use crate::support::*;

const BLUNT: &str = "#[test]\nfn seven() { assert!(maths::double(7) > 0); }\n";

#[track_caller]
fn teeth(repo: &Repo) -> Vec<String> {
    repo.keep("prove --json").each("proofs", "status")
}

#[test]
fn an_edit_that_passes_on_the_bug_needs_force_and_the_record_says_so() {
    let world = World::local();
    let repo = world.green();
    repo.keep("prove").exits(0).says("fails on its bug, and passes here");
    repo.put(KEPT, BLUNT).keep(APPROVE).exits(2).says("passes on the bug").says("--force");
    repo.keep("check").exits(4);
    repo.keep(&format!("{APPROVE} --force")).exits(0);
    assert_eq!(repo.keep("show twice --json").each("records", "teeth"), ["null", "toothless"]);
    repo.keep("prove").exits(1).says("Toothless");
}

#[test]
fn one_blunted_test_is_not_hidden_by_a_sharp_one_and_a_blunted_helper_counts() {
    let world = World::local();
    let both = "mod aid; #[test] fn a() { assert_eq!(maths::double(3), 6) } #[test] fn b() { aid::same(maths::double(7), 14) }";
    let repo = world.pinned(&[
        ("tests/twice.rs", both),
        ("tests/aid.rs", "pub fn same(a: u32, b: u32) { assert_eq!(a, b) }"),
    ]);
    repo.put("src/lib.rs", FIX)
        .put(".keep/tests/twice/tests/aid.rs", "pub fn same(_: u32, _: u32) {}");
    repo.keep(APPROVE).exits(2).says("passes on the bug");
}

#[test]
fn with_no_edit_there_is_nothing_to_approve() {
    let world = World::local();
    let repo = world.green();
    repo.keep(APPROVE).exits(0).says("no kept test has been edited");
}

#[test]
fn an_edit_that_is_not_approved_records_nothing() {
    let world = World::local();
    let repo = world.green();
    repo.put(KEPT, &commented(1))
        .keep("accept --keep-edits")
        .exits(2)
        .says("+// Remark 1.")
        .says("--yes");
    repo.put(KEPT, "#[test] fn seven( {").keep(APPROVE).exits(2).says("cannot be run");
    repo.remove(KEPT).keep(APPROVE).exits(2).says("retire twice");
    assert_eq!(repo.git("diff --name-only"), KEPT);
}

#[test]
fn a_bug_in_uncommitted_work_has_a_witness_on_this_machine_only() {
    let world = World::local();
    let repo = world.published(&[("src/lib.rs", FIX)]);
    repo.write(&[("src/lib.rs", "mod new; pub use new::double;"), ("src/new.rs", BUG)])
        .pin("tests/twice.rs");
    repo.put("src/new.rs", FIX).publish().keep("clean").exits(0);
    assert_eq!(teeth(&repo), ["proven"]);
    repo.put(KEPT, BLUNT).keep(APPROVE).exits(2).says("passes on the bug");
    world
        .clone("teammate", "")
        .keep("prove")
        .exits(0)
        .says("uncommitted code, which is on another machine");
}

#[test]
fn a_trunk_commit_is_preferred_as_witness_so_that_it_survives_a_squash() {
    let world = World::local();
    let repo = world.published(&[]);
    let trunk = repo.git("rev-parse HEAD");
    repo.git("switch -qc topic");
    repo.put("NOTES", "one").commit().put("NOTES", "two").pin("tests/twice.rs");
    assert_eq!(repo.keep("show twice --json").json()["witness"], trunk);
    repo.put("src/lib.rs", FIX).commit().git("switch -q main");
    repo.git("merge -q --squash topic");
    repo.publish();
    assert_eq!(teeth(&world.clone("teammate", "")), ["proven"]);
    world.clone("shallow", "--depth 1").keep("prove").exits(0).says("is not in this clone");
}

#[test]
fn an_edit_is_not_blamed_for_a_bug_that_its_witness_does_not_hold() {
    let world = World::local();
    let repo = world.pinned(&[
        ("Cargo.toml", &format!("{MANIFEST}[dependencies]\ninner.path = '../inner'")),
        ("src/lib.rs", "pub use inner::double;"),
        ("../inner/Cargo.toml", &MANIFEST.replace("maths", "inner")),
        ("../inner/src/lib.rs", BUG),
    ]);
    repo.put("../inner/src/lib.rs", FIX)
        .put(KEPT, &commented(1))
        .keep(APPROVE)
        .exits(0)
        .says("unproven");
}

#[test]
fn a_rename_is_mended_in_drafts_that_cargo_runs_and_one_approval_takes() {
    let world = World::local();
    let with_helper =
        "mod aid; #[test] fn t() { assert_eq!(maths::double(aid::N), aid::N + aid::N) }";
    let repo = world.pinned(&[
        ("tests/three.rs", with_helper),
        ("tests/five.rs", with_helper),
        ("tests/aid.rs", "pub const N: u32 = 3;"),
    ]);
    repo.put("tests/stays.rs", "#[test] fn t() { assert!(std::path::Path::new(env!(\"CARGO_MANIFEST_DIR\")).join(\"A\".to_lowercase()).exists()) }");
    repo.pin("tests/three.rs tests/stays.rs")
        .put("tests/aid.rs", "pub const N: u32 = 5;")
        .pin("tests/five.rs");
    repo.remove("tests")
        .put("a", "")
        .put("src/lib.rs", FIX)
        .publish()
        .keep("check")
        .exits(0)
        .says("4 tests");

    repo.replace("src/lib.rs", "double", "twofold")
        .keep("check")
        .exits(1)
        .says("1 passed, 3 failed")
        .says("edit --broken");
    repo.keep("edit --broken").exits(0).omits("stays");
    for draft in ["tests/keep_twice.rs", "tests/keep_three/main.rs", "tests/keep_five/main.rs"] {
        repo.replace(draft, "double", "twofold");
    }
    assert_eq!(repo.read("tests/keep_five/aid.rs"), "pub const N: u32 = 5;");
    repo.keep("edit twice").exits(0).says("a draft already");
    repo.run("cargo", "test --tests").exits(0).says("keep_five");
    repo.keep("check --pins-only").exits(0);

    let approved = repo.keep(&format!("{APPROVE} --json")).exits(0);
    assert_eq!(approved.each("edits", "teeth"), ["proven"; 3]);
    assert_eq!(repo.git("status --porcelain tests .keep/drafts.json"), "");
    repo.keep("check").exits(0).says("4 tests");
}

#[test]
fn a_draft_never_replaces_a_file_of_the_project() {
    let world = World::local();
    let repo = world.green();
    repo.put("tests/keep_twice.rs", "// mine").keep("edit twice").exits(2).says("in the way");
    repo.keep(APPROVE).exits(0);
    assert_eq!(repo.read("tests/keep_twice.rs"), "// mine");
}

#[test]
fn a_draft_is_never_written_through_a_link() {
    let world = World::local();
    let repo = world.green();
    repo.put("../outside/x", "")
        .link("tests", "../outside")
        .keep("edit twice")
        .exits(2)
        .says("is a symlink");
    assert!(!repo.has("../outside/keep_twice.rs"));
}

#[test]
fn the_error_for_a_renamed_package_or_a_moved_module_gives_the_command_that_mends_it() {
    let world = World::local();
    let repo = world.published(&[
        ("src/lib.rs", "mod sums;"),
        ("src/sums.rs", BUG),
        ("../inner.rs", "#[test] fn t() { assert_eq!(super::double(7), 14) }"),
    ]);
    repo.pin("../inner.rs --module src/sums.rs").put("src/sums.rs", FIX).publish();
    repo.replace("Cargo.toml", "maths", "numbers")
        .keep("check")
        .exits(1)
        .says("approve --rename-package maths=numbers");
    repo.keep(&format!("{APPROVE} --rename-package maths=numbers"))
        .exits(0)
        .says("would catch the bug again");
    repo.keep("check").exits(0);
    repo.remove("src/sums.rs")
        .put("src/sums/mod.rs", FIX)
        .keep("check")
        .exits(1)
        .says("--rename-module src/sums.rs=");
    repo.keep(&format!("{APPROVE} --rename-module src/sums.rs=src/sums/mod.rs")).exits(0);
    repo.keep("check").exits(0);
}

#[test]
fn promote_puts_a_test_where_cargo_finds_it_and_leaves_the_pin() {
    let world = World::local();
    let repo = world.pinned(&[
        ("Cargo.toml", &format!("{MANIFEST}autotests = false\n")),
        ("../inner.rs", "#[test] fn private() { assert_eq!(super::double(3), 6) }"),
    ]);
    repo.pin("../inner.rs --module src/lib.rs").put("src/lib.rs", FIX);
    repo.put("tests/twice.rs", "// mine").keep("promote twice").exits(2).says("exists and differs");
    repo.remove("tests").keep("promote twice").exits(0);
    repo.keep("promote inner").exits(0);
    repo.keep("promote inner").exits(0).omits("Wrote");
    repo.run("cargo", "test --tests").exits(0).says("test seven ... ok").says("private ... ok");
    repo.keep("check").exits(0).says("2 tests");
}

#[test]
fn a_witness_whose_toolchain_is_gone_leaves_an_edit_unproven() {
    if !has_tool("rustup") {
        return;
    }
    let world = World::local();
    let repo = world.published(&[]);
    let active =
        repo.run("rustup", "show active-toolchain").out.split(' ').next().unwrap().to_owned();
    // While the file is on disk, the variable outweighs it.
    let repo = repo.with("RUSTUP_TOOLCHAIN", &active);
    repo.put("rust-toolchain", "1.61.0").publish().pin("tests/twice.rs");
    repo.remove("rust-toolchain").put("src/lib.rs", FIX).put(KEPT, &commented(1));
    repo.keep(APPROVE).exits(0).says("unproven: the code on which it first failed cannot be built");
}
