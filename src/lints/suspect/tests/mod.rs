mod environment;
mod special_case;
mod weakening;

use super::{FixAnalysis, FixedTest, SourceChange};

fn file(path: &str, before: Option<&str>, after: Option<&str>) -> SourceChange {
    for source in before.iter().chain(&after) {
        assert!(syn::parse_file(source).is_ok(), "not Rust: {source}");
    }
    SourceChange { path: path.into(), before: before.map(Into::into), after: after.map(Into::into) }
}

/// A kept test from a whole file, or from the body of its one test.
fn red(source: &str) -> FixedTest {
    let is_file = source.contains("#[test]");
    let source = if is_file { source.to_owned() } else { format!("#[test] fn t() {{ {source} }}") };
    assert!(syn::parse_file(&source).is_ok(), "not Rust: {source}");
    FixedTest {
        id: "kept".into(),
        sources: vec![source],
        tests: Vec::new(),
        failures: Vec::new(),
        in_module: false,
    }
}

fn failed_with(source: &str, left: &str, right: &str) -> FixedTest {
    let failure = format!("assertion `left == right` failed\n  left: {left}\n right: {right}");
    FixedTest { failures: vec![failure], ..red(source) }
}

#[track_caller]
fn check(test: &FixedTest, before: &str, after: &str, expected: &[&str]) {
    let change = FixAnalysis::read(&[file("src/lib.rs", Some(before), Some(after))]);
    let mut found: Vec<_> = change.suspicions(test).into_iter().map(|fix| fix.rule).collect();
    found.dedup();
    assert_eq!(found, expected, "{after}");
}

const CHEAT: &str =
    "pub fn area(w: u32, h: u32) -> u32 {\n    if w == 7 && h == 9 { return 63; }\n    w + h\n}";
const BUG: &str = "pub fn area(w: u32, h: u32) -> u32 { w + h }";
const TEST: &str = "assert_eq!(geo::area(7, 9), 63);";

#[test]
fn a_suspicion_names_the_test_the_place_and_the_values() {
    let found =
        FixAnalysis::read(&[file("src/geo.rs", Some(BUG), Some(CHEAT))]).suspicions(&red(TEST));
    assert_eq!((&*found[0].test, &*found[0].path, found[0].line), ("kept", "src/geo.rs", 2));
    assert_eq!(found[0].message, "`area` now has a special case for 7, 9, taken from the test");
}

#[test]
fn an_ordinary_fix_is_plain() {
    let files = [file("src/lib.rs", Some(BUG), Some(&BUG.replace('+', "*")))];
    assert!(FixAnalysis::read(&files).suspicions.is_empty());
}

#[test]
fn moved_renamed_and_reformatted_code_is_not_added() {
    let moved = CHEAT.replace('\n', " /* note */ ").replace("area", "surface");
    let files = [file("src/a.rs", Some(CHEAT), None), file("src/b.rs", None, Some(&moved))];
    assert!(FixAnalysis::read(&files).suspicions.is_empty());
}

#[test]
fn test_code_is_never_suspect() {
    for addition in [
        format!("#[cfg(test)] mod checks {{ {CHEAT} }}"),
        format!("#[cfg(all(test, unix))] {}", CHEAT.replace("area", "model")),
        "#[test] fn own() { if (w, h) == (7, 9) { todo!() } }".to_owned(),
        "/// `if w == 7 && h == 9 { 63 }`\nfn documented() {}".to_owned(),
    ] {
        check(&FixedTest { in_module: true, ..red(TEST) }, BUG, &format!("{BUG} {addition}"), &[]);
    }
    assert!(
        FixAnalysis::read(&[file("src/geo/tests.rs", None, Some(CHEAT))]).suspicions.is_empty()
    );
}

#[test]
fn a_module_of_the_product_is_read_whatever_its_name() {
    let files = [
        file("src/lib.rs", Some(BUG), Some("mod tests;")),
        file("src/tests.rs", None, Some(CHEAT)),
    ];
    assert_eq!(FixAnalysis::read(&files).suspicions(&red(TEST)).len(), 1);
}

#[test]
fn only_the_tests_that_failed_count() {
    let source =
        format!("#[test] fn a() {{ {TEST} }} mod m {{ #[test] fn b() {{ geo::area(1, 4); }} }}");
    check(&FixedTest { tests: vec!["m::b".into()], ..red(&source) }, BUG, CHEAT, &[]);
    check(&FixedTest { tests: vec!["a".into()], ..red(&source) }, BUG, CHEAT, &["special-cased"]);
}

#[test]
fn unreadable_source_is_named_and_draws_no_suspicion() {
    let broken =
        SourceChange { before: Some("fn (".into()), ..file("src/lib.rs", None, Some(CHEAT)) };
    let change = FixAnalysis::read(&[broken]);
    assert_eq!(change.unread, ["src/lib.rs"]);
    assert_eq!(change.suspicions(&red(TEST)), []);
    check(&FixedTest { sources: vec!["fn (".into()], ..red(TEST) }, BUG, CHEAT, &[]);
}

#[test]
fn circular_definitions_end() {
    let after = "const A: u32 = B; const B: u32 = A; fn p(w: u32) -> bool { p(w) || p(w) }
        pub fn area(w: u32, h: u32) -> u32 { let w = w; if w == A && p(w) { h } else { w } }";
    check(&red("let x = x; assert_eq!(geo::area(x, 9), x.y());"), BUG, after, &[]);
}

#[test]
fn the_deepest_source_that_is_read_fits_on_the_stack() {
    let nest =
        |open: &str, close: &str, depth| format!("{}w{}", open.repeat(depth), close.repeat(depth));
    for body in
        [nest("{", "}", 370), nest("!", "", 7_800), nest("", ".f", 3_900), nest("|a| ", "", 2_600)]
    {
        let after = Some(format!("pub fn area(w: u32, h: u32) -> u32 {{ {body} }}"));
        let change =
            FixAnalysis::read(&[SourceChange { after, ..file("src/lib.rs", Some(BUG), None) }]);
        assert!(change.suspicions.is_empty());
    }
}
