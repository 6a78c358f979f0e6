//! Candidates: their statuses, their ids, and what is kept with them.

use crate::support::*;

#[test]
fn each_candidate_gets_its_status_and_a_broken_one_costs_no_other() {
    let world = World::either();
    // The temporary folder lasts for all three runs.
    let flaky =
        r#"#[test] fn t() { std::fs::create_dir(std::env::temp_dir().join("once")).unwrap(); }"#;
    let repo = world.committed(&[
        ("tests/fine.rs", "#[test] fn t() {}"),
        ("tests/flaky.rs", flaky),
        ("tests/typo.rs", "#[test] fn t() { nope() }"),
    ]);
    let added =
        repo.keep("add tests/twice.rs tests/fine.rs tests/flaky.rs tests/typo.rs --json").exits(0);
    assert_eq!(added.each("candidates", "status"), ["confirmed", "passes", "flaky", "no-build"]);
    repo.keep("add tests/typo.rs").exits(0).says("--> .keep/inbox/typo.rs:1").omits("__keep");
    repo.keep("add tests/twice.rs").exits(0).says("assertion");
    repo.keep("add -q tests/twice.rs").exits(0).says("Confirmed").omits("Ran 1");

    repo.keep("triage --mark typo=real").exits(2).says("has not run");
    let accepted = repo.keep("accept --no-check --json").exits(0).json();
    assert_eq!(
        (&accepted["kept"], &accepted["unseen"]),
        (&serde_json::json!(["twice"]), &1.into())
    );
    assert!(
        repo.has(".keep/inbox/flaky.rs")
            && !repo.has(".keep/inbox/twice.rs")
            && repo.has("tests/twice.rs")
    );
}

#[test]
fn bad_files_are_all_named_and_nothing_is_written() {
    let world = World::local();
    let repo = world.committed(&[("a.rs", "// #[test]\nfn t() {}"), ("b.rs", "")]);
    repo.keep("add a.rs tests/twice.rs b.rs")
        .exits(2)
        .says("a.rs has no `#[test]`")
        .says("b.rs has no `#[test]`");
    repo.keep("add missing.rs").exits(2).says("there is no file missing.rs");
    repo.keep("add tests/twice.rs --id ../out").exits(2).says("is not an id");
    repo.keep("add tests/twice.rs --with src/lib.rs").exits(2).says("never pinned");
    assert!(!repo.has(".keep"));
}

#[test]
fn a_taken_id_gets_its_package_in_front_and_the_same_file_is_kept_once() {
    let world = World::local();
    let repo = world.red();
    repo.keep("add tests/twice.rs").exits(0).says("kept already");
    repo.put("../twice.rs", &TEST.replace("7), 14", "3), 6"));
    repo.keep("add ../twice.rs --id twice").exits(2).says("is taken");
    assert_eq!(
        repo.keep("add ../twice.rs --move --json").exits(0).each("candidates", "id"),
        ["maths-twice"]
    );
    assert!(!repo.has("../twice.rs") && repo.has(".keep/inbox/maths-twice.rs"));
}

#[test]
fn helpers_includes_and_fixtures_are_pinned_and_the_products_files_are_not() {
    let world = World::local();
    let test = r#"mod common;
        #[cfg(windows)] mod windows;
        #[path = "../src/table.rs"] mod table;
        #[test] fn t() {
            let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
            let input = std::fs::read_to_string(root.join("tests").join("data").join("in.txt")).unwrap();
            let name = "a";
            std::fs::read(format!("testdata/{name}.bin")).unwrap();
            std::fs::read("assets/rates.txt").unwrap();
            common::same(maths::double(input.parse().unwrap()), include_str!("want.txt"));
        }"#;
    let repo = world.committed(&[
        ("tests/twice.rs", test),
        ("tests/common/mod.rs", "mod deep; pub use deep::same;"),
        ("tests/common/deep.rs", "pub fn same(a: u32, b: &str) { assert_eq!(a.to_string(), b) }"),
        ("tests/windows.rs", ""),
        ("tests/want.txt", "14"),
        ("tests/data/in.txt", "7"),
        ("tests/data/unused.txt", ""),
        ("testdata/a.bin", ""),
        ("extra/given.txt", ""),
        ("assets/rates.txt", ""),
        ("src/table.rs", r#"pub const RATES: &str = include_str!("../assets/rates.txt");"#),
    ]);
    let added = repo.keep("add tests/twice.rs --with extra --json").exits(0).json();
    let kept = [
        "extra/given.txt",
        "testdata/a.bin",
        "tests/common/deep.rs",
        "tests/common/mod.rs",
        "tests/data/in.txt",
        "tests/want.txt",
        "tests/windows.rs",
    ];
    assert_eq!(added["candidates"][0]["files"], serde_json::json!(kept));
    repo.keep("accept --no-check").exits(0);

    repo.write(&[
        ("tests/want.txt", "49"),
        ("tests/data/in.txt", "0"),
        ("tests/common/deep.rs", "pub fn same(_: u32, _: &str) {}"),
    ]);
    repo.keep("check").exits(1);
    repo.remove("tests").put("tests/common.rs", "").put("src/lib.rs", FIX).keep("check").exits(0);
    repo.put(".keep/tests/twice/tests/want.txt", "49").keep("check").exits(4);
}

#[test]
fn a_file_from_elsewhere_brings_its_own_helpers() {
    let world = World::local();
    let repo = world.committed(&[("../review/bug.rs", "mod aid; #[test] fn t() { aid::seven() }")]);
    repo.put("../review/aid.rs", "pub fn seven() { assert_eq!(maths::double(7), 14) }")
        .pin("../review/bug.rs");
    repo.remove("../review").keep("check").exits(1).says(".keep/tests/bug/tests/aid.rs:1");
}

#[test]
fn the_base_tells_a_regression_from_an_old_bug_new_code_and_a_fix() {
    let world = World::local();
    let before = "pub fn a() -> u8 { 1 } pub fn b() -> u8 { 0 } pub fn d() -> u8 { 0 }";
    let repo = world.committed(&[("src/lib.rs", before)]);
    repo.put("src/lib.rs", "pub fn a() -> u8 { 0 } pub fn b() -> u8 { 0 } pub fn c() -> u8 { 0 } pub fn d() -> u8 { 1 }");
    for name in ["a", "b", "c", "d"] {
        repo.put(
            &format!("../{name}.rs"),
            &format!("#[test] fn t() {{ assert_eq!(maths::{name}(), 1); }}"),
        );
    }
    let added = repo.keep("add ../a.rs ../b.rs ../c.rs ../d.rs --base HEAD --json").exits(0);
    assert_eq!(
        added.each("candidates", "base"),
        ["regression", "already-failing", "new-code", "fixed"]
    );
    repo.keep("accept --no-check").exits(0);
    assert_eq!(repo.keep("prove d --json").exits(0).each("proofs", "status"), ["proven"]);
}

#[test]
fn a_difference_from_the_base_that_comes_and_goes_is_neither_a_fix_nor_a_regression() {
    let world = World::local();
    // The temporary directory lasts for the runs on one version of the code.
    let fails_at_first = |name, unless| {
        format!(
            "#[test] fn {name}() {{ let is_later = std::fs::create_dir(std::env::temp_dir().join(\"{name}\")).is_err();
            assert!(is_later || maths::double(7) == {unless}); }}"
        )
    };
    let tests = fails_at_first("there", 14) + &fails_at_first("here", 49);
    let repo = world.committed(&[]);
    repo.put("src/lib.rs", FIX).put("tests/luck.rs", &tests);
    repo.keep("add").exits(0).says("Flaky there fails only at times on").omits("regression");
    repo.keep("accept --no-check").omits("Kept");
}

#[test]
fn features_are_pinned_and_a_declared_tests_own_are_taken_over() {
    let world = World::local();
    let manifest = format!(
        "{MANIFEST}[features]\none = []\ntwo = []\n[[test]]\nname = 'twice'\nrequired-features = ['one']\n"
    );
    let gated =
        |source: &str| format!("#[cfg(all(feature = \"one\", feature = \"two\"))] {source}");
    let repo = world.committed(&[("Cargo.toml", &manifest), ("src/lib.rs", &gated(BUG))]);
    repo.pin("tests/twice.rs --features two").put("src/lib.rs", &gated(FIX)).keep("check").exits(0);
}

#[test]
fn a_file_dropped_into_the_inbox_is_picked_up_and_a_foreign_trial_is_not_believed() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.put(".keep/inbox/from a bot.rs", &TEST.replace('\n', "\r\n"))
        .put(".keep/inbox/notes.rs", "");
    repo.keep("triage")
        .exits(0)
        .says("from-a-bot failed 3 times")
        .says("--mark ID=MARK")
        .says("notes.rs has no `#[test]`");
    assert_eq!(repo.read(".keep/inbox/from-a-bot.rs"), TEST);

    repo.replace(".keep/inbox/from-a-bot.json", "\"seven\"\n", "\"other\"\n").publish();
    let teammate = world.clone("teammate", "");
    teammate.keep("accept --no-check").exits(0);
    assert_eq!(teammate.keep("check --json").exits(1).each("tests", "name"), ["seven"]);
}

#[test]
fn a_mark_lapses_when_the_candidate_changes_and_a_decision_is_remembered() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.keep("add tests/twice.rs").exits(0);
    repo.keep("triage --mark twice=rewrite").exits(2).says("--note");
    repo.keep("triage --mark TW=Rewrite --note 'use 3'").exits(0);
    repo.keep("accept").exits(0).says("to be rewritten: use 3");
    repo.keep("triage --mark twice=real").exits(0);
    repo.put(".keep/inbox/twice.rs", "#[test] fn t() {}")
        .keep("accept")
        .exits(0)
        .says("nobody has marked it");

    repo.keep("add tests/twice.rs").exits(0);
    repo.keep("triage --mark twice=noise").exits(0);
    repo.keep("accept").exits(0).says("decisions.json");
    assert_eq!(
        repo.keep("add tests/twice.rs --json").exits(0).each("candidates", "mark"),
        ["noise"]
    );
}

#[test]
fn a_test_for_another_platform_is_counted_as_not_applicable() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.keep("add tests/twice.rs --platform 'all(unix'").exits(2);
    assert_eq!(
        repo.keep("add tests/twice.rs --platform windows --json")
            .exits(0)
            .each("candidates", "status"),
        ["not-applicable"]
    );

    // This machine is made to look like another by the cfg that its compiler prints.
    repo.pin("tests/twice.rs --platform 'cfg(unix)'").keep("check").exits(1);
    let real = repo.run("rustc", "--print sysroot").out.trim().to_owned();
    let rustc = format!(
        "#!/bin/sh\ncase \"$2\" in sysroot) echo @ROOT@/../other;; cfg) echo windows;; *) exec {real}/bin/rustc \"$@\";; esac\n"
    );
    repo.put("../other/bin/rustc", &rustc).link("../other/bin/cargo", &format!("{real}/bin/cargo"));
    let elsewhere = repo.with(
        "PATH",
        &format!("{}/other/bin:{}", world.path().display(), std::env::var("PATH").unwrap()),
    );
    elsewhere.keep("check").exits(0).says("1 not applicable");
    repo.replace(
        "../other/bin/rustc",
        "case",
        "[ \"$1\" = -vV ] && printf 'host: x\\nrelease: 1.59.0\\n' && exit\ncase",
    );
    elsewhere.keep("check").exits(2).says("needs 1.60 or later");
}

#[test]
fn arnx_tests_are_imported_only_with_the_right_hashes() {
    use sha2::Digest;
    let world = World::local();
    let repo = world.committed(&[("src/lib.rs", FIX)]);
    let hash: String =
        sha2::Sha256::digest(TEST).iter().map(|byte| format!("{byte:02x}")).collect();
    let listed = serde_json::json!({ "schema_version": 1, "files": {
        "tests/arnx_1_new.rs": { "sha256": hash, "review": "1", "tests": ["seven"] },
        "tests/arnx_2_old.rs": { "sha256": hash, "review": "2" },
        "web/arnx_3.test.ts": { "sha256": "", "review": "3" },
    } });
    repo.put(".arnx/accepted-tests.json", &listed.to_string())
        .put(".arnx/tests/tests/arnx_1_new.rs.arnx", TEST);
    repo.put(".arnx/tests/tests/arnx_2_old.rs", "#[test] fn seven() {}")
        .keep("add --from-arnx")
        .exits(2)
        .says("arnx_2_old.rs does not match");
    repo.put(".arnx/tests/tests/arnx_2_old.rs", TEST).keep("add --from-arnx").exits(0);
    assert_eq!(
        repo.keep("accept --json").exits(0).each("tests", "id"),
        ["arnx_1_new", "arnx_2_old"]
    );
}

#[test]
fn many_candidates_share_a_binary_and_a_failure_among_them_is_confirmed_alone() {
    let world = World::local();
    let repo = world.committed(&[(
        "src/lib.rs",
        &format!(
            "{BUG}pub fn name() -> String {{ std::thread::current().name().unwrap().into() }}"
        ),
    )]);
    let files: Vec<String> = (0..20).map(|n| format!("tests/t{n}.rs")).collect();
    for file in &files {
        repo.put(file, "#[test] fn t() { maths::double(1); }");
    }
    repo.put("tests/t0.rs", "#[test] fn t() { assert_eq!(maths::name(), \"t\"); }");
    let added = repo
        .keep(&format!("add tests/twice.rs {} --json -v", files.join(" ")))
        .exits(0)
        .says("--test=keep_shared")
        .omits("--test=t1 ");
    assert_eq!(added.each("candidates", "status"), [&["confirmed"][..], &["passes"; 20]].concat());
}

#[test]
fn a_fixture_among_the_sources_is_pinned_and_a_source_outside_them_is_not() {
    let world = World::local();
    let repo = world.committed(&[
        ("src/lib.rs", "#[path = \"../shared/sums.rs\"] mod sums; pub use sums::double;"),
        ("shared/sums.rs", BUG),
        ("src/want.in", "14"),
        ("tests/twice.rs", "#[path = \"../shared/sums.rs\"] mod sums; #[test] fn t() { assert_eq!(sums::double(7), 14) }"),
        ("../inner.rs", "#[test] fn t() { assert_eq!(super::double(7), include!(\"want.in\")) }"),
    ]);
    repo.keep("add src/lib.rs --module src/lib.rs --move").exits(2).says("--move");
    repo.pin("tests/twice.rs").pin("../inner.rs --module src/lib.rs");
    repo.put("src/want.in", "49").put("shared/sums.rs", FIX).keep("check").exits(0);
}
