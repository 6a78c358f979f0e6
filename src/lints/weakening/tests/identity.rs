//! Tests that are renamed, moved or merged keep their identity.

use super::*;

const ADDS: &str = "#[test] fn adds() { assert_eq!(calc::add(2, 3), 5); }";
const ZERO: &str = "#[test] fn zero() { assert_eq!(calc::add(0, 4), 4); }";

#[test]
fn a_test_that_no_longer_runs_is_lost() {
    let both = format!("{ADDS} {ZERO}");
    check_file(&both, ZERO, &["Gone adds"]);
    check_file(&both, &format!("#[ignore] {both}"), &["Ignored adds"]);
    check_file(&both, &format!("#[ignore] {}", both.replace("adds", "sums")), &["Ignored adds"]);
    check_file(&both, &format!("#[cfg(any())] {both}"), &["NotBuilt adds"]);
    check_file(&both, &both.replacen("#[test]", "", 1), &["NotBuilt adds"]);
    check_files(
        &[("src/lib.rs", "mod m;"), ("src/m.rs", ADDS)],
        &[("src/lib.rs", ""), ("src/m.rs", ADDS)],
        &["NotBuilt m::adds"],
    );
    check_file(&format!("#[ignore] {both}"), ZERO, &[]);
}

#[test]
fn a_filler_does_not_stand_in_for_a_test() {
    for body in [
        "",
        "assert!(true);",
        "calc::add(2, 3);",
        "assert_eq!(2 + 3, 5);",
        "assert_eq!(calc::add(0, 0), 0);",
        "assert_eq!(calc::add(5, 0), 5);",
        "assert_eq!(calc::sub(5, 3), 2);",
    ] {
        check_file(ADDS, &format!("#[test] fn filler() {{ {body} }}"), &["Gone adds"]);
    }
    check_files(&[("tests/a.rs", ADDS)], &[("tests/b.rs", "#[test] fn adds() {}")], &["Gone adds"]);
}

#[test]
fn a_moved_or_renamed_test_is_recognised_and_graded() {
    let renamed = |body: &str| format!("mod m {{ #[test] fn five() {{ {body} }} }}");
    let check = |body, expected| {
        check_files(&[("tests/a.rs", ADDS)], &[("src/lib.rs", &renamed(body))], expected)
    };
    check("assert_eq!(crate::add(2, 3), 5);", &["adds > m::five"]);
    check(
        "let n = add(2, 3); assert!(n == 5, \"{n}\"); assert_eq!(add(7, 8), 15);",
        &["adds > m::five"],
    );
    check("assert_eq!(add(2, 3), 3);", &["adds > m::five", "expected-changed"]);
    let lib = |function: &str, test: &str| {
        format!("fn {function}() {{}} #[test] fn {test}() {{ assert_eq!({function}(2, 3), 5); }}")
    };
    check_files(
        &[("src/lib.rs", &lib("add", "adds"))],
        &[("src/lib.rs", &lib("sum", "sums"))],
        &["adds > sums"],
    );
}

#[test]
fn tests_may_be_merged_into_a_table_or_made_into_cases() {
    let both = format!("{ADDS} {ZERO}");
    let table = "#[test] fn all() { for (a, b, sum) in [(2, 3, 5), (0, 4, 4)] { assert_eq!(add(a, b), sum); } }";
    check_file(&both, table, &["adds > all", "zero > all"]);
    let cases = "#[rstest] #[case(0, 4, 4)] #[case(2, 3, 5)] fn all(#[case] a: u8, #[case] b: u8, #[case] sum: u8) { assert_eq!(add(a, b), sum); }";
    check_file(&both, cases, &["adds > all::case_2", "zero > all::case_1"]);
    check_file(
        cases,
        &cases.replace("#[case(0, 4, 4)]", ""),
        &["Gone all::case_1", "all::case_2 > all::case_1"],
    );
    check_file(cases, &cases.replace("3, 5", "3, 6"), &["expected-changed"]);
}

#[test]
fn tests_that_a_macro_makes_are_told_apart() {
    let made = |rows: &str| {
        format!(
            "macro_rules! sums {{ ($($name:ident: $a:expr => $sum:expr,)*) => {{ $(paste! {{ #[test] fn [<sum_ $name>]() {{ assert_eq!(add($a, 1), $sum); }} }})* }} }} sums! {{ {rows} }}"
        )
    };
    let before = made("one: 1 => 2, two: 2 => 3,");
    check_file(&before, &made("two: 2 => 3, uno: 1 => 2,"), &["sum_one > sum_uno"]);
    check_file(&before, &made("two: 2 => 3, six: 6 => 7,"), &["Gone sum_one"]);
    check_file(&before, &made("one: 1 => 1, two: 2 => 3,"), &["expected-changed"]);
    let property = |check: &str| {
        format!("proptest! {{ #![proptest_config(c())] #[test] fn p(n in 0..9) {{ {check} }} }}")
    };
    check_file(
        &property("prop_assert_eq!(f(n), n);"),
        &property("prop_assert!(f(n) >= n);"),
        &["assertion-loosened"],
    );
}

#[test]
fn tests_from_another_crates_macro_go_by_its_arguments() {
    let check = |before: &str, after: &str, names: [&str; 2], expected: &[&str]| {
        let [old, new] = names.map(|test| [(name("tests/t.rs", test), false)]);
        assert_eq!(
            outcome(&compared(&[("tests/t.rs", before)], &[("tests/t.rs", after)], [&old, &new])),
            expected
        );
    };
    check("case!(a, \"x\", 1);", "case!(b, \"x\", 1);", ["a", "b"], &["a > b"]);
    check("case!(a, \"x\", 1);", "case!(b, \"y\", 2);", ["a", "b"], &["Gone a"]);
    check("case!(a, \"x\", 1);", "case!(a, \"x\", 2);", ["a", "a"], &["expected-changed"]);
    check("", " ", ["m::a", "n::a"], &["m::a > n::a"]);
    let case = |sum| format!("#[test_case(2 => {sum})] fn f(n: u8) -> u8 {{ twice(n) }}");
    check(
        &case(4),
        &case(5),
        ["f::_2_expects_4", "f::_2_expects_5"],
        &["f::_2_expects_4 > f::_2_expects_5", "expected-changed"],
    );
}

#[test]
fn a_doctest_is_known_by_its_code_and_not_its_line() {
    let example = |tag: &str, n: u8, sum: u8| {
        format!("/// ```{tag}\n/// assert_eq!(add({n}, 1), {sum});\n/// ```\n")
    };
    let check = |after: [String; 2], expected: &[&str]| {
        let before = [example("", 1, 2), example("", 7, 8)].concat() + "pub fn add() {}";
        let after = after.concat() + "pub fn add() {}";
        let (before, after) = ([("src/lib.rs", &*before)], [("src/lib.rs", &*after)]);
        let found = outcome(&compared(&before, &after, [&listed(&before), &listed(&after)]));
        assert_eq!(
            found.iter().map(|line| line.replace("src/lib.rs - add ", "")).collect::<Vec<_>>(),
            expected
        );
    };
    check([example("", 1, 2), format!("///\n{}", example("", 7, 8))], &["(line 4) > (line 5)"]);
    check([String::new(), example("", 7, 8)], &["Gone (line 1)", "(line 4) > (line 1)"]);
    check(
        [example("ignore", 1, 2), example("no_run", 7, 8)],
        &["Ignored (line 1)", "Ignored (line 4)"],
    );
    check([example("text", 1, 2), example("", 7, 9)], &["NotBuilt (line 1)", "expected-changed"]);
    check([example("should_panic", 1, 2), example("", 7, 8)], &["expected-changed"]);
}

#[test]
fn tests_that_a_macro_numbers_by_line_are_not_lost_when_they_shift() {
    let files = [("tests/t.rs", "generate::all!();")];
    let numbered = |lines: &[u8]| {
        Vec::from_iter(lines.iter().map(|n| (name("tests/t.rs", &format!("line_{n}")), false)))
    };
    let lost =
        |after: &[u8]| compared(&files, &files, [&numbered(&[3, 8]), &numbered(after)]).lost.len();
    assert_eq!((lost(&[4, 9]), lost(&[4])), (0, 1));
}
