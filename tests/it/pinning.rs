//! A pin holds all that a test expects, and none of the code under test.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const INLINE: &str = "#[test] fn inline() { assert_eq!(double(7), 14); }\n";
const INSTA: &str = "[dev-dependencies]\ninsta = { version = '1', default-features = false }";

#[track_caller]
fn pinned_with(repo: &Repo, args: &str) -> Vec<String> {
    let added = repo.keep(&format!("add --json {args}")).exits(0).json();
    serde_json::from_value(added["candidates"][0]["files"].clone()).unwrap()
}

fn snapshot(source: &str, value: u32) -> String {
    format!("---\nsource: {source}\n---\n{value}\n")
}

#[test]
fn a_source_of_the_product_is_never_copied() {
    let world = World::local();
    let with_test = format!("{BUG}{INLINE}");
    let program = format!("{with_test}fn main() {{}}");
    let repo = world.committed(&[
        ("src/lib.rs", &format!("mod snapshot;\n{with_test}")),
        ("src/snapshot.rs", &with_test),
        ("src/bin/tool.rs", &program),
        ("examples/show.rs", &program),
    ]);
    repo.link("alias.rs", "src/lib.rs");
    for args in ["examples/show.rs", "src/lib.rs --module src/lib.rs"] {
        repo.keep(&format!("add {args}")).exits(2).says("is code under test");
    }
    assert!(!repo.has(".keep"));
    let added = repo.keep("add alias.rs src/snapshot.rs src/bin/tool.rs --json").exits(0);
    assert_eq!(
        added.each("candidates", "path"),
        ["src/lib.rs", "src/snapshot.rs", "src/bin/tool.rs"]
    );
    assert!(!repo.read(".keep/inbox/inline.rs").contains("fn double"));
}

#[test]
fn a_module_of_tests_among_the_sources_is_not_refused() {
    let world = World::local();
    let repo = world.committed(&[
        ("src/lib.rs", &format!("{BUG}#[cfg(test)] mod checks;")),
        ("src/checks.rs", &format!("use super::*;\n{INLINE}")),
    ]);
    repo.pin("src/checks.rs --module src/lib.rs");
    repo.put("src/lib.rs", FIX).keep("check --deny product-pinned").exits(0);
}

#[test]
fn a_kept_copy_of_the_product_draws_a_notice() {
    let world = World::local();
    let source = format!("{FIX}{INLINE}");
    let repo = world.committed(&[("src/lib.rs", &source), ("../lib.rs", &source)]);
    repo.keep("add ../lib.rs").exits(0);
    repo.keep("triage --mark lib=real").exits(0);
    repo.keep("accept --no-check").exits(0);
    repo.put("src/lib.rs", BUG)
        .keep("check")
        .exits(0)
        .says("product-pinned")
        .says("cargo keep add NAME");
}

#[test]
fn a_helper_that_is_named_like_the_products_function_draws_no_notice() {
    let world = World::local();
    let test = "fn double(n: u32) -> u32 { maths::double(n) }\n#[test] fn t() { assert_eq!(double(7), 14); }";
    let repo = world.pinned(&[("tests/twice.rs", test)]);
    repo.put("src/lib.rs", FIX).keep("check --deny all").exits(0);
}

#[test]
fn a_file_whose_name_no_string_spells_out_is_seen_to_be_opened() {
    let world = World::either();
    let test = r#"#[test] fn t() {
        let read = |backwards: &str| std::fs::read_to_string(backwards.chars().rev().collect::<String>()).unwrap();
        read("txt.setar");
        assert_eq!(maths::double(7).to_string(), read("txt.tnaw/stset"));
    }"#;
    let repo = world.committed(&[
        ("tests/twice.rs", test),
        ("tests/other.rs", "#[test] fn t() { panic!() }"),
        ("tests/want.txt", "14"),
        ("rates.txt", ""),
    ]);
    let added = repo.keep("add tests/twice.rs tests/other.rs --json").exits(0);
    assert_eq!(added.each("candidates", "files"), [r#"["tests/want.txt"]"#, "[]"]);
    added.says("`twice` also read rates.txt").omits("`other` also read");
    repo.keep("accept twice --no-check").exits(0);
    repo.put("tests/want.txt", "49").keep("check").exits(1);
}

#[test]
fn a_directory_that_a_test_lists_is_pinned_whole() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        std::fs::read_dir("sesac/stset".chars().rev().collect::<String>()).unwrap().for_each(|_| panic!());
    }"#;
    let repo =
        world.committed(&[("tests/twice.rs", test), ("tests/cases/a", ""), ("tests/cases/b", "")]);
    assert_eq!(pinned_with(&repo, "tests/twice.rs"), ["tests/cases/a", "tests/cases/b"]);
}

#[test]
fn snapshots_are_pinned_under_any_name_also_those_after_the_failure() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        insta::with_settings!({ prepend_module_to_snapshot => false, snapshot_path => "../shots" }, {
            insta::assert_snapshot!(maths::double(7));
            insta::assert_snapshot!(maths::double(3));
        });
    }"#;
    let repo = world.committed(&[
        ("Cargo.toml", &named("maths", INSTA)),
        ("tests/twice.rs", test),
        ("shots/t.snap", &snapshot("tests/twice.rs", 14)),
        ("shots/t-2.snap", &snapshot("tests/twice.rs", 6)),
        ("shots/other.snap", &snapshot("tests/other.rs", 0)),
    ]);
    assert_eq!(pinned_with(&repo, "tests/twice.rs"), ["shots/t-2.snap", "shots/t.snap"]);
}

#[test]
fn what_an_input_should_give_is_pinned_with_it() {
    let world = World::local();
    let test = r#"#[test] fn t() { panic!("{}", "tests/ui/bad.rs") }"#;
    let repo = world.committed(&[
        ("tests/twice.rs", test),
        ("tests/twice.proptest-regressions", ""),
        ("tests/ui/bad.rs", ""),
        ("tests/ui/bad.stderr", ""),
        ("tests/ui/other.stderr", ""),
    ]);
    let pinned = ["tests/twice.proptest-regressions", "tests/ui/bad.rs", "tests/ui/bad.stderr"];
    assert_eq!(pinned_with(&repo, "tests/twice.rs"), pinned);
}

#[test]
fn a_change_to_an_expected_value_that_the_pin_lacks_is_noticed_until_it_is_pinned() {
    let world = World::local();
    let test = r#"#[test] fn t() { assert_eq!(maths::double(7).to_string(), std::fs::read_to_string("tests/want.txt").unwrap()); }"#;
    let repo = world.pinned(&[("tests/twice.rs", test)]);
    repo.put("tests/want.txt", "14").publish();
    repo.put("tests/want.txt", "49")
        .keep("check")
        .exits(0)
        .says("unpinned-input")
        .says("approve twice");
    repo.put("tests/want.txt", "14").keep(&format!("{APPROVE} twice")).exits(0).says("want.txt");
    repo.put("tests/want.txt", "49").keep("check").exits(1).omits("unpinned-input");
}

const MODES: &str = r#"use std::os::unix::fs::PermissionsExt;
    fn is_executable(path: &str) -> bool { std::fs::metadata(path).unwrap().permissions().mode() & 0o100 != 0 }
    #[test] fn t() {
        assert!(is_executable("tests/data/marker") && !is_executable("tests/data/sample"));
        assert!(std::path::Path::new("tests/data/alias").is_symlink());
        assert!(std::path::Path::new("tests/data/dangling").is_symlink());
        assert_eq!(maths::double(7).to_string(), std::fs::read_to_string("tests/data/alias").unwrap());
    }"#;

fn with_modes(world: &World) -> Repo {
    let repo = world.committed(&[
        ("tests/twice.rs", MODES),
        ("tests/data/marker", ""),
        ("tests/data/sample", "#!/bin/sh"),
        ("tests/want.txt", "14"),
    ]);
    for (name, mode) in [("marker", 0o755), ("sample", 0o644)] {
        let mode = std::fs::Permissions::from_mode(mode);
        std::fs::set_permissions(repo.path.join("tests/data").join(name), mode).unwrap();
    }
    repo.link("tests/data/alias", "@ROOT@/tests/want.txt").link("tests/data/dangling", "nowhere");
    repo.pin("tests/twice.rs").remove("tests");
    repo
}

#[test]
fn a_pinned_file_keeps_its_mode_and_a_link_stays_a_link() {
    let world = World::either();
    let repo = with_modes(&world);
    repo.keep("check").exits(1).says("left: \"49\"");
    repo.put("src/lib.rs", FIX).commit().keep("check --rev HEAD").exits(0);
    repo.replace(".keep/tests/twice/__modes__", "120000", "100644").keep("check").exits(4);
}

#[test]
fn promote_writes_modes_and_links() {
    let world = World::local();
    let repo = with_modes(&world);
    repo.keep("promote twice").exits(0).omits("__modes__");
    repo.put("src/lib.rs", FIX).run("cargo", "test --test twice").exits(0);
}

#[test]
fn data_that_the_product_reads_is_not_pinned_for_a_word_in_its_path() {
    let world = World::local();
    let library = r#"pub fn double(n: u32) -> u32 {
        let file = std::fs::read_dir("templates").unwrap().next().unwrap().unwrap().path();
        n * std::fs::read_to_string(file).unwrap().parse::<u32>().unwrap()
    }"#;
    let repo = world.pinned(&[("src/lib.rs", library), ("templates/test_factor.txt", "7")]);
    repo.put("templates/test_factor.txt", "2").keep("check").exits(0);
}

#[test]
fn a_fixture_behind_a_link_to_a_directory_is_pinned() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        let want = std::fs::read_to_string(std::path::Path::new("tests/data/now").join("want.txt")).unwrap();
        assert_eq!(maths::double(7).to_string(), want);
    }"#;
    let repo = world.committed(&[("tests/twice.rs", test), ("tests/data/v2/want.txt", "14")]);
    repo.link("tests/data/now", "v2").pin("tests/twice.rs");
    repo.put("tests/data/v2/want.txt", "49").keep("check").exits(1);
    repo.remove("tests").put("src/lib.rs", FIX).keep("check").exits(0);
}

#[test]
fn a_draft_keeps_modes_and_links() {
    let world = World::local();
    let repo = with_modes(&world);
    repo.keep("edit twice").exits(0);
    assert!(repo.path.join("tests/keep_twice/data/alias").is_symlink());
    repo.replace("tests/keep_twice/main.rs", "#[test]", "#[test] /* edited */");
    repo.keep(APPROVE).exits(0).says("edited").omits("__modes__");
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
}

#[test]
fn an_opened_file_in_a_directory_that_only_the_test_names_is_pinned() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        let read = |folder: &str| std::fs::read_to_string(std::path::Path::new(folder).join(7.to_string())).unwrap();
        read("rates");
        assert_eq!(maths::double(7).to_string(), read("answers"));
    }"#;
    let library = format!("{BUG}pub const RATES: &str = \"rates\";");
    let files =
        [("tests/twice.rs", test), ("src/lib.rs", &library), ("answers/7", "14"), ("rates/7", "")];
    assert_eq!(pinned_with(&world.committed(&files), "tests/twice.rs"), ["answers/7"]);
}

#[test]
fn files_beside_the_test_that_fit_a_format_string_are_pinned() {
    let world = World::local();
    let test =
        r#"#[test] fn t() { for name in ["a", "z"] { panic!("{}", format!("{name}.expected")) } }"#;
    let repo =
        world.committed(&[("tests/twice.rs", test), ("tests/z.expected", ""), ("tests/z.txt", "")]);
    assert_eq!(pinned_with(&repo, "tests/twice.rs"), ["tests/z.expected"]);
}

#[test]
fn a_tests_own_switch_for_blessing_cannot_rewrite_what_it_expects() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        let got = maths::double(7).to_string();
        if std::env::var("BLESS").is_ok() { std::fs::write("tests/want.txt", &got).unwrap() }
        assert_eq!(got, std::fs::read_to_string("tests/want.txt").unwrap());
    }"#;
    let repo = world.pinned(&[("tests/twice.rs", test), ("tests/want.txt", "14")]);
    repo.with("BLESS", "1").keep("check").exits(1).omits("if this needs");
    repo.put(".cargo/config.toml", "env.BLESS = '1'").keep("check").exits(1).says("TAMPERED");
}
