use super::*;
use crate::model::test::{Location, Status};

const EQUAL: &str = "assertion `left == right` failed";

/// `place` is `path:line`, or empty.
fn failed(name: &str, place: &str, message: &str) -> TestResult {
    let location = place.split_once(':').map(|(path, line)| Location {
        path: crate::model::path::WorkspacePath::new(path),
        line: line.parse().unwrap(),
    });
    TestResult { location, ..TestResult::new(name, Status::Failed, message) }
}

fn unequal(name: &str, place: &str, left: &str, right: &str) -> TestResult {
    failed(name, place, &format!("{EQUAL}\n  left: {left}\n right: {right}"))
}

fn clusters(files: &[(&str, &str)], cases: &[TestResult]) -> Vec<Cluster> {
    let source = |path: &str| {
        files.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned())
    };
    let mut failures: Vec<_> =
        cases.iter().map(|case| (format!("t::{}", case.test.name), case)).collect();
    let found = cluster(&failures, &source);
    failures.reverse();
    assert_eq!(cluster(&failures, &source), found, "the order of the failures matters");
    found
}

#[track_caller]
fn check(files: &[(&str, &str)], cases: &[TestResult], expected: &[&str]) {
    let show = |cluster: &Cluster| {
        format!("{:?} {}", cluster.kind, cluster.tests.join(" ").replace("t::", ""))
    };
    assert_eq!(clusters(files, cases).iter().map(show).collect::<Vec<_>>(), expected);
}

#[test]
fn one_panic_site_in_the_product_is_one_cluster() {
    let cases = [
        unequal("a", "tests/t.rs:1", "3", "5"),
        failed("b", "src/lib.rs:2", "bad port \" 1\": 17"),
        failed("c", "src/lib.rs:2", "bad port \"x\": 0x7ffd12345678"),
        failed("d", "src/lib.rs:3", "bad port \" 1\": 17"),
    ];
    check(&[], &cases, &["Panic b c", "Assertion a", "Panic d"]);
    let first = &clusters(&[], &cases)[0];
    assert_eq!((&*first.summary, &first.location), ("bad port _", &cases[1].location));
}

#[test]
fn assertions_of_one_shape_are_told_apart_by_what_they_call() {
    let tests = "use calc::add;
        #[test] fn a() { assert_eq!(calc::add(1, 2), 3); }
        #[test] fn b() { let sum = add(2, 2); assert!(sum == 4, \"off by {sum}\"); }
        #[test] fn c() { assert_eq!(6, calc::mul(2, 3).abs()); }
        fn same(a: i32, b: i32) { assert_eq!(a, b); }
        #[test] fn d() { same(add(0, 1), 1); }
        #[test] fn e() { same(calc::mul(1, 1), 1); }
        macro_rules! sum { ($name:ident, $n:expr) => { #[test] fn $name() { assert_eq!(add($n, 0), $n); } } }
        sum!(f, 7);
        #[test] fn g() { assert_eq!(add(0, 0), 0); assert_eq!(calc::mul(3, 3), 9); }";
    let at = |name, line: usize, right| unequal(name, &format!("tests/t.rs:{line}"), "2", right);
    let mut cases = vec![
        at("a", 2, "3"),
        at("c", 4, "6"),
        at("d", 5, "1"),
        at("e", 5, "1"),
        at("f", 9, "7"),
        at("g", 10, "9"),
    ];
    check(&[], &cases, &["Assertion a c d e f g"]);
    cases.push(failed("b", "tests/t.rs:3", "off by 2"));
    check(&[("tests/t.rs", tests)], &cases, &["Assertion a b d f", "Assertion c e g"]);
}

#[test]
fn unit_tests_and_doctests_join_the_function_that_theirs_calls() {
    let lib = "pub fn add(a: u8) -> u8 { assert_eq!(a, 1); a }
        pub fn total() -> u8 { add(1) }
        #[cfg(test)] mod tests { use super::*;
            #[test] fn a() { assert_eq!(add(1), 2); }
            #[test] fn b() { assert_eq!(total(), 2); }
        }";
    let cases = [
        unequal("tests::a", "src/lib.rs:4", "1", "2"),
        unequal("tests::b", "src/lib.rs:5", "1", "2"),
        unequal(
            "src/lib.rs - add (line 1)",
            "/tmp/rustdoctestAb/doctest_bundle_2024.rs:6",
            "1",
            "2",
        ),
        unequal("c", "src/lib.rs:1", "3", "1"),
    ];
    check(
        &[("src/lib.rs", lib)],
        &cases,
        &["Assertion src/lib.rs - add (line 1) tests::a tests::b", "Panic c"],
    );
}

#[test]
fn without_sources_the_words_and_the_kinds_of_value_decide() {
    let cases = [
        unequal("a", "tests/t.rs:1", "1", "-2.5"),
        unequal("b", "src/lib.rs:2", "7", "8"),
        unequal("c", "tests/t.rs:3", "\"x\"", "\"y\""),
        failed("d", "tests/t.rs:4", "assertion failed: fits(1, \"a\\\"\")"),
        failed("e", "tests/t.rs:5", "assertion failed: fits(22, \"é\")"),
        failed("f", "tests/t.rs:6", "assertion failed: other(1, \"a\")"),
    ];
    check(&[], &cases, &["Assertion a b", "Assertion d e", "Assertion c", "Assertion f"]);
}

#[test]
fn what_is_missing_is_grouped_by_its_name() {
    let tests = "#[test] fn a() { std::env::var(\"HOST\").unwrap(); }
        #[test] fn b() { std::env::var(\"KEY\").unwrap(); }
        #[test] fn d() { std::fs::read(\"data/x.json\").unwrap(); }";
    let unset = "called `Result::unwrap()` on an `Err` value: NotPresent";
    let gone = "Os { code: 2, kind: NotFound, message: \"No such file or directory\" }";
    let cases = [
        failed("a", "tests/t.rs:1", unset),
        failed("b", "tests/t.rs:2", unset),
        failed("c", "src/lib.rs:9", "HOST must be set: NotPresent"),
        failed("d", "tests/t.rs:3", gone),
        failed("e", "", &format!("Error: cannot read data/x.json: {gone}")),
        failed("f", "src/a.rs:1", &format!("/tmp/.tmpAb12/y.toml: {gone}")),
        failed("g", "src/b.rs:1", &format!("/var/folders/zz/T/x99/y.toml: {gone}")),
        failed("h", "src/a.rs:2", "127.0.0.1:4001: Connection refused (os error 111)"),
        failed("i", "", "Error: Os { code: 111, kind: ConnectionRefused }"),
    ];
    let expected = [
        "MissingVariable a c",
        "MissingFile d e",
        "MissingFile f g",
        "ConnectionRefused h i",
        "MissingVariable b",
    ];
    check(&[("tests/t.rs", tests)], &cases, &expected);
}

#[test]
fn compile_errors_timeouts_and_crashes_go_by_their_words() {
    let case = |name, status, message| TestResult {
        status,
        ..failed(name, &format!("tests/{name}.rs:1"), message)
    };
    let cases = [
        case("a", Status::NoBuild, "cannot find function `add`"),
        case("b", Status::NoBuild, "error[E0425]: cannot find function `add`"),
        case("c", Status::NoBuild, "cannot find function `mul`"),
        case("d", Status::TimedOut, "timed out"),
        case("e", Status::TimedOut, "still running after 60s"),
        case("f", Status::Crashed, "ended by SIGSEGV"),
    ];
    check(&[], &cases, &["CompileError a b", "Timeout d e", "CompileError c", "Crash f"]);
}
