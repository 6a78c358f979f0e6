//! Tests that are kept where they live: finding them, and what later happens around them.

use crate::support::*;

pub const HELPER: &str = "fn doubles(n: u32, want: u32) { assert_eq!(maths::double(n), want); }\n";
pub const SEVEN: &str = "#[test]\nfn seven() {\n    doubles(7, 14);\n}\n";
pub const TWO: &str = "#[test]\nfn two() { doubles(2, 4); }\n";
pub const SUMS: &str = "tests/sums.rs";

pub fn lib(name: &str, operator: char) -> String {
    format!("pub fn {name}(n: u32) -> u32 {{ n {operator} n }}\n")
}

/// The trunk has the bug and `before`. The working tree of a branch has the fix and `after`.
pub fn on_a_branch(world: &World, before: Files, after: Files) -> Repo {
    let repo = world.published(
        &[&[("src/lib.rs", &*lib("double", '*')), ("tests/twice.rs", "")], before].concat(),
    );
    repo.git("checkout -qb fix");
    repo.put("src/lib.rs", &lib("double", '+')).write(after);
    repo
}

/// `seven` is kept beside an older test and their helper, and was squashed onto the trunk with its fix.
pub fn kept(world: &World) -> Repo {
    let repo = on_a_branch(
        world,
        &[(SUMS, &[HELPER, TWO].concat())],
        &[(SUMS, &[HELPER, TWO, SEVEN].concat())],
    );
    repo.keep("add").exits(0).says("Catches seven fails on main, passes here");
    repo.keep("accept --no-check").exits(0);
    repo.commit().git("checkout -q main");
    repo.git("merge -q --squash fix");
    repo.git("branch -qD fix");
    repo.publish();
    repo
}

fn results(reply: &Reply) -> Vec<String> {
    let mut results = Vec::from_iter(
        reply
            .each("candidates", "name")
            .iter()
            .zip(reply.each("candidates", "base"))
            .map(|(name, base)| format!("{name} {base}")),
    );
    results.sort();
    results
}

#[test]
fn each_form_of_test_is_found_kept_and_red_when_its_bug_is_back() {
    let manifest = format!("{MANIFEST}[[test]]\nname = 'cases'\nharness = false\n");
    let harness = "fn main() { for file in std::fs::read_dir(\"tests/data\").unwrap() {
        let n: u32 = std::fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
        assert_eq!(maths::double(n), 2 * n);
    } }";
    let rows = "macro_rules! row { ($name:ident, $n:expr) => { #[test] fn $name() {
        assert_eq!(maths::double($n), 2 * $n) } } }\nrow!(two, 2);\n";
    let source = |operator| {
        let example = "/// ```\n/// assert_eq!(maths::double(5), 10);\n/// ```\n";
        let inline =
            "#[cfg(test)] mod tests { #[test] fn inline() { assert_eq!(super::double(3), 6) } }";
        format!("#![deny(warnings)]\n{example}{}{inline}", lib("double", operator))
    };
    let world = World::either();
    let repo = on_a_branch(
        &world,
        &[
            ("Cargo.toml", &manifest),
            ("tests/cases.rs", harness),
            ("tests/data/two", "2"),
            ("tests/rows.rs", rows),
        ],
        &[
            ("src/lib.rs", &source('+')),
            ("src/main.rs", "fn main() {} #[test] fn in_bin() { assert_eq!(maths::double(4), 8) }"),
            ("tests/data/nine", "9"),
            ("tests/rows.rs", &format!("{rows}row!(eight, 8);\nrow!(zero, 0);\n")),
        ],
    );
    let written = repo.git("diff");
    let found = results(&repo.keep("add --json").exits(0));
    let catching =
        ["cases", "double", "eight", "in_bin", "tests::inline"].map(|name| format!("{name} fixed"));
    assert_eq!(found, [&catching[..], &["zero passes".into()]].concat());
    repo.keep("accept")
        .exits(0)
        .says("Passed 5 tests")
        .says("2 of them")
        .says("no proof of completion");
    assert_eq!(repo.git("diff"), written);
    assert!(repo.read(PINS).contains("\"schema_version\": 2"));

    // The older case is not part of the pin.
    repo.put("tests/data/two", "0").put("src/lib.rs", &source('*'));
    assert_eq!(repo.keep("check --json").exits(1).each("tests", "status"), ["failed"; 5]);
    repo.put("tests/data/nine", "2")
        .keep("check")
        .exits(4)
        .says("its fixture tests/data/nine was edited");
}

#[test]
fn tests_of_other_frameworks_follow_their_code_to_another_member() {
    let dependencies = "[dev-dependencies]\ntest-case = '3'\ninsta = { version = '1', default-features = false }\n";
    let tests = "#[cfg(test)] mod tests { use super::double;
        #[test_case::test_case(7 => 14)] fn cases(n: u32) -> u32 { double(n) }
        #[test] fn snapshot() { insta::assert_debug_snapshot!(double(3)) } }";
    let snapshot = |value: u32| format!("---\nsource: src/lib.rs\n---\n{value}\n");
    let world = World::local();
    let repo = on_a_branch(
        &world,
        &[
            ("Cargo.toml", &format!("{MANIFEST}{dependencies}[workspace]\nmembers = ['core']\n")),
            ("core/Cargo.toml", &named("sums", dependencies)),
            ("core/src/lib.rs", ""),
        ],
        &[
            ("src/lib.rs", &[FIX, tests].concat()),
            ("src/snapshots/maths__tests__snapshot.snap", &snapshot(6)),
        ],
    );
    assert_eq!(
        results(&repo.keep("add --json").exits(0)),
        ["tests::cases fixed", "tests::snapshot fixed"]
    );
    repo.keep("accept --no-check").exits(0);
    let moved = "core/src/snapshots/sums__tests__snapshot.snap";
    let tests = tests.replace("(7 => 14)]", "(7 => 14)] #[test_case::test_case(1 => 2)]");
    repo.put("src/lib.rs", "")
        .put("core/src/lib.rs", &[FIX, &tests].concat())
        .put(moved, &snapshot(6));
    repo.remove("src/snapshots").keep("check").exits(0);
    repo.put("core/src/lib.rs", &[BUG, &tests].concat()).keep("check").exits(1).says("2 failed");
    repo.put(moved, &snapshot(9)).keep("check").exits(4);
}

#[test]
fn a_copied_file_and_a_test_in_place_each_run_with_their_own_helpers() {
    let test = "mod common; #[test] fn t() { common::doubles(3, 6) }";
    let helper = format!("pub {HELPER}");
    let world = World::local();
    let repo = world.committed(&[("tests/a.rs", test), ("tests/common/mod.rs", &helper)]);
    repo.pin("--move tests/a.rs").put("tests/common/mod.rs", &helper.replace("doubles", "twice"));
    repo.put(SUMS, &test.replace("doubles", "twice")).pin("t");
    repo.put("src/lib.rs", FIX).keep("check").exits(0).says("Passed 2 tests");
}

#[test]
fn a_test_that_needs_new_items_is_lent_them_and_never_costs_its_neighbours() {
    let tests = "use maths::{double, seven, Shape};
        #[test] fn old_api() { assert_eq!(double(3), 6) }
        #[test] fn new_function() { assert_eq!(double(seven()), 14) }
        #[test] fn new_variant() { let _ = Shape::Square; assert_eq!(double(3), 6) }";
    let world = World::local();
    let repo = on_a_branch(
        &world,
        &[("src/lib.rs", &format!("{BUG}pub enum Shape {{}}"))],
        &[
            (
                "src/lib.rs",
                &format!(
                    "{FIX}pub enum Shape {{ Square }} pub fn seven() -> u32 {{ 7 }} pub fn square() -> Shape {{ Shape::Square }}"
                ),
            ),
            (SUMS, tests),
        ],
    );
    let found = results(&repo.keep("add --json").exits(0));
    assert_eq!(found, ["new_function fixed", "new_variant new-code", "old_api fixed"]);
}

#[test]
fn a_broken_neighbour_costs_nothing_in_any_build_of_its_file() {
    let manifest = format!("{MANIFEST}[features]\nextra = []\n");
    let tests = "#[test] fn broken() { nothing() }
        #[test] fn plain() { assert_eq!(maths::double(3), 6) }
        #[cfg(feature = \"extra\")] #[test] fn gated() { assert_eq!(maths::double(4), 8) }";
    let world = World::local();
    let repo = on_a_branch(&world, &[("Cargo.toml", &manifest)], &[(SUMS, tests)]);
    assert_eq!(
        results(&repo.keep("add plain gated --json").exits(0)),
        ["gated fixed", "plain fixed"]
    );
}

#[test]
fn a_test_in_a_new_module_is_not_run_in_the_place_of_one_like_it() {
    let module = |factor: u32| {
        format!(
            "pub fn f(n: u32) -> u32 {{ n * {factor} }} #[test] fn t() {{ assert_eq!(f(3), 3 * {factor}, \"2 and 3\") }}"
        )
    };
    let world = World::local();
    let repo = on_a_branch(
        &world,
        &[("src/lib.rs", "pub mod two;"), ("src/two.rs", &module(2))],
        &[("src/lib.rs", "pub mod two; pub mod three;"), ("src/three.rs", &module(3))],
    );
    assert_eq!(results(&repo.keep("add --json").exits(0)), ["three::t passes"]);
}

#[test]
fn an_unknown_or_ambiguous_name_lists_the_near_matches() {
    let world = World::local();
    let repo = world.committed(&[(
        "src/lib.rs",
        &format!("{BUG}#[test] fn seven() {{ assert_eq!(double(7), 14) }}"),
    )]);
    repo.keep("add seven")
        .exits(2)
        .says("fits more than one")
        .says("src/lib.rs:2")
        .says("tests/twice.rs:2");
    repo.keep("add sevn").exits(2).says("there is no test `sevn`").says("src/lib.rs:2  seven");
    let added = repo.keep("add src/lib.rs::seven --json").exits(0);
    assert_eq!(added.each("candidates", "status"), ["confirmed"]);
    assert_eq!(added.each("candidates", "path"), ["src/lib.rs"]);
}

#[test]
fn an_edit_is_refused_with_its_diff_and_can_be_undone_inside_its_file() {
    let world = World::local();
    let repo = kept(&world);
    let newer = "#[test]\nfn newer() {}\n";
    repo.put(SUMS, &[HELPER, TWO, &SEVEN.replace("14", "49"), newer].concat());
    repo.keep("check")
        .exits(4)
        .says("`seven` in tests/sums.rs was edited")
        .says("+    doubles(7, 49);");
    repo.commit().keep("accept --again seven").exits(0);
    assert_eq!(repo.read(SUMS), [HELPER, TWO, SEVEN, newer].concat());
    repo.keep("check --rev HEAD").exits(4);
}

#[test]
fn the_accepted_text_and_helpers_are_what_runs() {
    let world = World::local();
    let repo = kept(&world);
    let early =
        SEVEN.replace("    doubles", "    if maths::double(1) == 1 { return }\n    doubles");
    repo.put(SUMS, &[HELPER, &early].concat()).keep("check --deny all").exits(0);
    repo.put("src/lib.rs", &lib("double", '*'));
    repo.keep("check").exits(1).says("tests/sums.rs:1: assertion").says("approve seven");
    repo.put(SUMS, &["fn doubles(_: u32, _: u32) {}\n", TWO, SEVEN].concat())
        .keep("check")
        .exits(1)
        .says("left: 49");
}

#[test]
fn the_data_that_a_test_was_accepted_with_is_what_it_reads() {
    let inline =
        "#[test] fn inline() { assert_eq!(double(3).to_string(), include_str!(\"want.txt\")) }";
    let cases = "#[test] fn cases() { for file in std::fs::read_dir(\"tests/cases\").unwrap() {
        let file = file.unwrap().path();
        if file.with_extension(\"skip\").exists() { continue }
        let n: u32 = std::fs::read_to_string(file).unwrap().parse().unwrap();
        assert_eq!(maths::double(n), 2 * n);
    } }";
    let moving = "#[test] fn moving() { assert_eq!(maths::double(4).to_string(), include_str!(\"four.txt\")) }";
    let world = World::local();
    let repo = on_a_branch(
        &world,
        &[("tests/cases.rs", cases), ("tests/cases/two.txt", "2"), ("tests/four.txt", "8")],
        &[
            ("src/lib.rs", &[FIX, inline].concat()),
            ("src/want.txt", "6"),
            ("tests/cases/nine.txt", "9"),
            (SUMS, moving),
        ],
    );
    repo.keep("add").exits(0);
    repo.keep("accept --no-check").exits(0);
    repo.remove(SUMS).write(&[
        ("src/lib.rs", &[BUG, inline].concat()),
        ("src/want.txt", "9"),
        ("tests/cases/nine.skip", ""),
        ("tests/it/main.rs", moving),
        ("tests/it/four.txt", "16"),
    ]);
    assert_eq!(repo.keep("check --json").exits(1).each("tests", "status"), ["failed"; 3]);
}

#[test]
fn a_file_that_does_not_parse_gives_the_compilers_error() {
    let world = World::local();
    let repo = kept(&world);
    repo.put(SUMS, &[HELPER, SEVEN, "fn open() {"].concat());
    repo.keep("check").exits(1).says("unclosed delimiter");
    repo.keep("check --pins-only").exits(1);
    repo.keep("add").exits(2).says("tests/sums.rs, which does not parse");
    repo.put(SUMS, &[HELPER, SEVEN, "#[test] fn other() { 1 + }"].concat())
        .keep("check")
        .exits(1)
        .says("expected expression");
}

#[test]
fn a_test_that_is_edited_between_add_and_accept_is_kept_as_it_is_then() {
    let world = World::local();
    let repo = on_a_branch(&world, &[], &[(SUMS, &[HELPER, SEVEN].concat())]);
    repo.keep("status").exits(0).says("this change has 1 test that `cargo keep add` could keep");
    repo.keep("add").exits(0);
    repo.replace(SUMS, "7, 14", "8, 16").keep("accept").exits(0).says("Passed 1 test");
    repo.keep("status").exits(0).omits("could keep");
    repo.keep("add").exits(0).says("seven is kept already");
}

#[test]
fn the_other_tests_of_a_file_are_left_out_only_where_the_kept_one_cannot_tell() {
    let child = "let out = std::process::Command::new(std::env::current_exe().unwrap()).args([\"--exact\", \"other\"]).output().unwrap(); \
                 assert!(String::from_utf8_lossy(&out.stdout).contains(\"1 passed\"));";
    for (head, first) in [("", child), ("", "other();"), ("#![deny(unused)]", "")] {
        let world = World::local();
        let file = format!(
            "{head}\nfn helper() {{}}\n#[test]\nfn other() {{ helper() }}\n#[test]\nfn kept() {{ {first} assert_eq!(maths::double(7), 14); }}\n"
        );
        let repo = world.committed(&[("tests/twice.rs", &file)]);
        repo.pin("tests/twice.rs::kept").put("src/lib.rs", FIX).keep("check").exits(0);
    }
}

#[test]
fn a_test_is_compiled_only_if_code_that_stays_mentions_it() {
    let world = World::local();
    let others = "fn stays() { first() }\n#[test] fn first() { second() }\n#[test] fn second() {}\n\
                  #[test] fn goes() { let len = 1; }\n#[test] fn len() { /* impl */ missing() }\n";
    let repo = world.committed(&[("tests/twice.rs", &format!("{TEST}{others}"))]);
    repo.pin("tests/twice.rs::seven").put("src/lib.rs", FIX);
    // With one test too many or too few, the first build fails and a second one follows.
    let log = repo.with("CARGO_KEEP_LOG", "debug").keep("check").exits(0).text();
    assert_eq!(log.matches("--test=twice: starting").count(), 1, "{log}");
}
