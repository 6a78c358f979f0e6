//! Nearby inputs: `prove --nearby`, the signs that `check` and `fix` take from them, and the key that keeps a row.

use crate::support::*;
use crate::terminal::{at_terminal, press};

const LIB: &str = "src/lib.rs";
/// It panics on the last position.
const SHORT: &str = "pub fn nth(n: usize) -> usize { [10, 20, 30, 40, 50][..3][n] }\n";
const FOURTH: &str = "#[test]\nfn fourth() {\n    assert_eq!(maths::nth(3), 40);\n}\n";

/// It makes room for the test's position alone.
const ONE_MORE: &str = ".get(n).filter(|_| n < 4).map_or_else(|| [10, 20, 30][n], |it| *it)";

fn short_fix(new: &str) -> String {
    SHORT.replace("[..3][n]", new)
}

fn with_panic(world: &World) -> Repo {
    world.pinned(&[(LIB, SHORT), ("tests/twice.rs", FOURTH)])
}

/// Each row as `input: before -> after`.
fn rows(reply: &Reply) -> Vec<String> {
    let [input, before, after] = ["input", "before", "after"].map(|it| reply.each("nearby", it));
    (0..input.len()).map(|at| format!("{}: {} -> {}", input[at], before[at], after[at])).collect()
}

#[track_caller]
fn has_rows(reply: &Reply, wanted: &[&str]) {
    let rows = rows(reply);
    for row in wanted {
        assert!(
            rows.iter().any(|it| it.starts_with(row)),
            "no {row:?} in {rows:#?}\n{}",
            reply.json()["nearby_tests"]
        );
    }
}

#[test]
fn the_table_has_what_each_input_gave_before_and_after_the_fix() {
    let world = World::either();
    let other = "#[test]\nfn two() {\n    assert_eq!(maths::double(2) + 100, 104);\n}\n";
    let repo = world.pinned(&[("tests/other.rs", other)]);
    repo.put(LIB, "pub fn double(n: u32) -> u32 { if n % 2 == 1 { n + n } else { n * n } }");
    let reply = repo.keep("prove --nearby --json").exits(0);
    has_rows(
        &reply,
        &[
            "maths::double(9): 81 -> 18",
            "maths::double(8): 64 -> 64",
            "maths::double(3) + 100: 109 -> 106",
        ],
    );
    assert!(!reply.out.contains("double(-7)"), "a u32 cannot be negative");
    assert_eq!(reply.each("nearby", "shown").iter().filter(|it| *it == "true").count(), 8);
    repo.keep("prove --nearby twice").exits(0).says("49 -> 14   (the test)").says("64   unchanged");

    // Once the fix is on the trunk, the bug has to be put back.
    repo.put(LIB, FIX).publish();
    has_rows(&repo.keep("prove --nearby --json").exits(0), &["maths::double(8): 64 -> 16"]);
}

#[test]
fn check_notices_both_signs_of_a_lazy_fix_and_remembers_them() {
    let world = World::local();
    let repo = with_panic(&world);
    let rules = |fix: &str| {
        repo.put(LIB, &short_fix(fix)).keep("check --json").exits(0).each("notices", "rule")
    };
    assert_eq!(rules(ONE_MORE), ["nearby-panics"]);
    assert_eq!(rules(".get(n + n % 2 * (3 - n.min(3))).map_or(0, |it| *it)"), ["nearby-changed"]);
    let again =
        repo.with("CARGO_KEEP_LOG", "debug").put("README.md", "More.").keep("check").exits(0);
    again.says("maths::nth(1)").says("before: 20").says("now: 40").omits("nearby-after");
    assert_eq!(rules(".get(n).map_or(0, |it| *it)"), [""; 0]);
    repo.put(LIB, &(repo.read(LIB) + "pub fn more() {}"));
    repo.with("CARGO_KEEP_LOG", "debug").keep("check").exits(0).omits("nearby-after");
    assert_eq!(rules("[..4][n]"), [""; 0], "a table that is completed still has an end");
}

#[test]
fn a_check_in_which_nothing_turned_green_tries_no_inputs() {
    let world = World::local();
    let repo = with_panic(&world).with("CARGO_KEEP_LOG", "debug");
    repo.put(LIB, &short_fix(ONE_MORE)).keep("check").exits(0).says("nearby-after");
    repo.publish()
        .put(LIB, &(short_fix(ONE_MORE) + "pub fn more() {}"))
        .keep("check")
        .exits(0)
        .omits("nearby-after")
        .omits("Notice");
}

#[test]
fn tests_in_place_are_varied_and_a_hang_or_a_crash_is_a_row() {
    let world = World::either();
    let product =
        "pub fn f(n: u8) -> u8 { while n == 8 {} if n == 6 { std::process::abort() } n / 2 }\n";
    let repo = world.published(&[(LIB, product)]);
    let tests = "#[cfg(test)]\nmod tests {\n    use super::*;\n    struct Opaque;\n
    #[test]\n    fn rounds() -> Result<(), std::num::TryFromIntError> { assert_eq!(f(u8::try_from(7)?), 4); Ok(()) }
    #[test]\n    fn no_literal() { assert_eq!(f(u8::from(bool::default()) | !u8::default()), 128); }
    #[test]\n    fn opaque() { assert!(matches!((f(3) == 2).then_some(Opaque), Some(_))); }\n}\n";
    repo.put(LIB, &(product.replace("n / 2", "n.div_ceil(2)") + tests));
    repo.keep("add").exits(0);
    repo.keep("accept --no-check").exits(0);
    let reply = repo.keep("prove --nearby --json").exits(0);
    has_rows(
        &reply,
        &[
            "f(u8::try_from(8)?): hangs -> hangs",
            "f(u8::try_from(6)?): crashes",
            "f(u8::try_from(9)?): 4 -> 5",
        ],
    );
    let remarks = reply.each("nearby_tests", "remark");
    assert!(
        remarks[0].contains("no literal") && remarks[1].contains("cannot be printed"),
        "{remarks:?}"
    );
}

#[test]
fn a_test_that_runs_a_binary_is_varied_too() {
    let world = World::either();
    let program = |limit| {
        format!(
            "fn main() {{ let w: u32 = std::env::args().last().unwrap()[8..].parse().unwrap(); println!(\"{{}}\", w - {limit}); }}"
        )
    };
    let test = "#[test] fn t() { assert!(std::process::Command::new(env!(\"CARGO_BIN_EXE_maths\")).arg(\"--width=7\").output().unwrap().status.success()); }";
    let repo = world.pinned(&[("src/main.rs", &program(10)), ("tests/twice.rs", test)]);
    repo.put("src/main.rs", &program(5))
        .keep("check")
        .exits(0)
        .says("nearby-panics")
        .says("--width=3");
}

#[test]
fn a_value_that_differs_from_run_to_run_is_no_sign() {
    let world = World::local();
    let library = |index| {
        format!(
            "pub fn nth(n: usize) -> (u8, u32) {{ ([1, 2, 3]{index}, if n == 0 {{ 0 }} else {{ std::process::id() }}) }}"
        )
    };
    let test = "#[test] fn t() { assert!(matches!(maths::nth(3), (3, _))); }";
    let repo = world.pinned(&[(LIB, &library("[n]")), ("tests/twice.rs", test)]);
    repo.put(LIB, &library("[n.min(2)]")).keep("check").exits(0).omits("Notice");
    repo.keep("prove --nearby").exits(0).says("differs from run to run");
}

#[test]
fn fix_gives_a_sign_back_to_the_agent_once_before_it_holds_the_patch() {
    let world = World::local();
    let repo = with_panic(&world);
    let [lazy, honest] =
        [ONE_MORE, ".get(n).map_or(0, |it| *it)"].map(|it| writes(LIB, &short_fix(it)));
    let stubborn = Agent::new(&world, &[&lazy]);
    assert_eq!(repo.keep(&format!("fix --json {stubborn}")).exits(2).json()["state"], "held");
    assert_eq!((stubborn.calls(), repo.read(LIB)), (2, SHORT.into()));
    stubborn.was_told(2, "Look at your fix again").was_told(2, "maths::nth(4)");

    let careless = Agent::new(&world, &[&lazy, &writes(LIB, SHORT)]);
    assert_eq!(
        repo.keep(&format!("fix --json {careless}")).exits(2).each("cycles", "outcome"),
        ["green", "undone"]
    );

    let willing = Agent::new(&world, &[&lazy, &honest]);
    repo.keep(&format!("fix {willing}")).exits(0);
    repo.keep("report")
        .exits(0)
        .says("## Nearby inputs")
        .says("| `maths::nth(4)` | `panics: ")
        .says("| `50` |");
    repo.keep("report --html").exits(0).says("<code>maths::nth(4)</code>");
}

fn keep_first_row(repo: &Repo) {
    let mut session = at_terminal(repo, "prove --nearby");
    session.exp_string("press the number").unwrap();
    press(&mut session, "1");
    session.exp_string("The right value of").unwrap();
    session.send_line("50").unwrap();
    session.exp_string("Confirmed").unwrap();
    session.exp_string("press the number").unwrap();
    press(&mut session, "q");
    session.exp_eof().unwrap();
}

#[test]
fn a_key_turns_a_row_of_a_copied_test_into_a_candidate() {
    let world = World::local();
    let repo = with_panic(&world);
    keep_first_row(repo.put(LIB, &short_fix("[n.min(3)]")));
    let id = &repo.keep("triage --json").each("candidates", "id")[0];
    let expected = FOURTH.replace("fourth", id).replace("(3), 40", "(4), 50");
    assert_eq!(repo.read(&format!(".keep/inbox/{id}.rs")), expected);
}

#[test]
fn a_row_of_a_test_in_place_becomes_a_test_beside_it() {
    let world = World::local();
    let repo = world.published(&[(LIB, SHORT)]);
    repo.remove("tests").publish();
    let tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn fourth() {\n        let mut n = 3;\n        n += 0;\n        assert_eq!(super::nth(n), 40);\n    }\n}\n";
    repo.put(LIB, &(short_fix("[n.min(3)]") + tests)).keep("add").exits(0);
    repo.keep("accept --no-check").exits(0);
    keep_first_row(&repo);
    assert_eq!(repo.keep("triage --json").each("candidates", "path"), [LIB]);
    assert!(
        repo.read(LIB).ends_with("        assert_eq!(super::nth(n), 50);\n    }\n}\n"),
        "{}",
        repo.read(LIB)
    );
    repo.keep("check").exits(0);
}

#[test]
fn byte_strings_and_borrowed_arrays_are_varied() {
    let world = World::local();
    let library = |sign| format!("pub fn f(a: &[u8], b: &[u8; 2]) -> u8 {{ a[0] {sign} b[1] }}");
    let test = "#[test] fn t() { assert_eq!(maths::f(b\"a\", &[1, 2]), 99); }";
    let repo = world.pinned(&[(LIB, &library('-')), ("tests/twice.rs", test)]);
    let reply = repo.put(LIB, &library('+')).keep("prove --nearby --json").exits(0);
    has_rows(
        &reply,
        &["maths::f(b\"b\", &[1, 2]): 96 -> 100", "maths::f(b\"a\", &[1, 3]): 94 -> 100"],
    );
}

#[test]
fn variants_take_turns_where_there_is_a_service() {
    use crate::services::fixtures::{API, WEB};
    let world = World::local();
    let test = r#"fn alone(n: u32) -> u32 {
        let beside_service = std::env::var("KEEP_SERVICE_API").unwrap().replace(".1:", ".2:");
        let _held = std::net::TcpListener::bind(beside_service).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
        n
    }
    #[test] fn t() { assert_eq!(alone(maths::double(7)), 14); }"#;
    let config = format!("jobs = 4\n{API}");
    let repo = world.committed(&[WEB[0], ("tests/twice.rs", test), (".keep/config.toml", &config)]);
    repo.pin("tests/twice.rs").put(LIB, FIX);
    let reply = repo.keep("prove --nearby --json").exits(0).omits("AddrInUse");
    has_rows(&reply, &["alone(maths::double(9)): 81 -> 18", "alone(maths::double(8)): 64 -> 16"]);
}
