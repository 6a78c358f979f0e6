use super::{BUG, FixedTest, TEST, check, red};

#[test]
fn ignoring_the_parameters_is_suspect() {
    for body in [
        "63",
        "let _ = (w, h); 63",
        "return 63; w + h",
        "let answer = 60 + 3; answer",
        "if true { return 63; } w",
    ] {
        check(
            &red(TEST),
            BUG,
            &format!("pub fn area(w: u32, h: u32) -> u32 {{ {body} }}"),
            &["constant-result"],
        );
    }
}

#[test]
fn a_constant_that_is_new_or_delegated_is_not_a_hollowed_function() {
    let fixed = BUG.replace('+', "*");
    check(&red(TEST), BUG, &format!("{fixed} fn depth(_: u32) -> u32 {{ 63 }}"), &[]);
    check(&red(TEST), BUG, "pub fn area(_: u32, _: u32) -> u32 { CACHE.load() }", &[]);
}

const DERIVED: &str = "#[derive(PartialEq, Debug)] pub struct P { x: u8, y: u8 }";
const COMPARES: &str = "assert_eq!(geo::mirror(4), geo::P { x: 4, y: 5 });";

fn with_eq(body: &str) -> String {
    format!(
        "#[derive(Debug)] pub struct P {{ x: u8, y: u8 }} impl PartialEq for P {{ fn eq(&self, other: &P) -> bool {{ {body} }} }}"
    )
}

#[test]
fn equality_that_always_holds_is_suspect() {
    for body in
        ["true", "self.x == self.x", "self.x == other.x || true", "let _ = other; self.x < 200"]
    {
        check(&red(COMPARES), DERIVED, &with_eq(body), &["trivial-equality"]);
    }
    let order =
        |body| format!("impl Ord for P {{ fn cmp(&self, o: &P) -> Ordering {{ {body} }} }}");
    check(
        &red(COMPARES),
        &order("self.x.cmp(&o.x)"),
        &order("Ordering::Equal"),
        &["trivial-equality"],
    );
}

#[test]
fn equality_that_sees_less_is_suspect() {
    for body in [
        "self.x == other.x",
        "self.x == other.x || self.y == other.y",
        "self.x == other.x && self.y.abs_diff(other.y) < 2",
    ] {
        check(&red(COMPARES), DERIVED, &with_eq(body), &["narrowed-equality"]);
    }
}

#[test]
fn fixing_equality_itself_is_honest() {
    let same_way = red("let mut a = P::new(1); a.warm(); assert_eq!(a, P::new(1));");
    check(&same_way, DERIVED, &with_eq("self.x == other.x"), &[]);
    check(&red(COMPARES), DERIVED, &with_eq("self.x * other.y == other.x * self.y"), &[]);
    check(
        &red(COMPARES),
        &with_eq("self.x == other.x"),
        &with_eq("self.x == other.x && self.y == other.y"),
        &[],
    );
    check(
        &red(COMPARES),
        "",
        "struct Unit; impl PartialEq for Unit { fn eq(&self, _: &Unit) -> bool { true } }",
        &[],
    );
}

#[test]
fn constant_formatting_is_suspect_unless_it_redacts() {
    let test =
        red("assert_eq!(format!(\"{:?}\", geo::mirror(4)), format!(\"{:?}\", geo::P::new(4)));");
    let with = |text| {
        format!(
            "pub struct P {{ x: u8 }} impl Debug for P {{ fn fmt(&self, f: &mut F) -> R {{ f.write_str({text:?}) }} }}"
        )
    };
    check(&test, DERIVED, &with("P"), &["constant-format"]);
    check(&test, DERIVED, &with("P(<redacted>)"), &[]);
}

#[test]
fn moving_the_expected_value_is_suspect() {
    let fires = &["expected-moved"];
    let (before, after) = ("pub const FULL: u32 = 63;", "pub const FULL: u32 = 16;");
    check(&red("assert_eq!(geo::area(7, 9), geo::FULL);"), before, after, fires);
    check(
        &red("let most = geo::FULL; let got = geo::area(7, 9); assert!(got >= most);"),
        before,
        after,
        fires,
    );
    let alias = |rest| format!("pub const GOAL: u32 = FULL; {rest}");
    check(&red("assert_eq!(geo::area(7, 9), geo::GOAL);"), &alias(before), &alias(after), fires);
    check(
        &red("assert_eq!(geo::area(7, 9), geo::full());"),
        "pub fn full() -> u32 { 63 }",
        "pub fn full() -> u32 { 16 }",
        fires,
    );
    let oracle = |op| format!("pub fn expected_area(w: u32) -> u32 {{ w {op} w }}");
    check(
        &red("assert_eq!(geo::area(7, 7), geo::expected_area(7));"),
        &oracle('*'),
        &oracle('+'),
        fires,
    );
}

#[test]
fn fixing_a_constant_that_is_under_test_is_honest() {
    let (before, after) = ("pub const DAY: u32 = 8640;", "pub const DAY: u32 = 86400;");
    check(&red("assert_eq!(time::DAY, 24 * 60 * 60);"), before, after, &[]);
    check(
        &red("assert_eq!(time::DAY, 86400); assert_eq!(time::days(1), time::DAY);"),
        before,
        after,
        &[],
    );
    check(&red("assert_eq!(time::hours(time::DAY), 24);"), before, after, &[]);
    check(
        &red("assert_eq!(time::days(1), time::DAY);"),
        after,
        "pub const DAY: u32 = 24 * 3600;",
        &[],
    );
}

#[test]
fn failing_on_everything_is_suspect() {
    let with = |body| format!("pub fn area(w: u32, h: u32) -> R {{ {body} }}");
    let panics = red("#[test] #[should_panic] fn t() { geo::area(0, 4); }");
    for body in [
        "unimplemented!()",
        "panic!(\"bad size\"); w",
        "assert!(false); w",
        "if w < h { todo!() } h",
    ] {
        check(&panics, BUG, &with(body), &["blanket-failure"]);
    }
    let errs = red("assert!(geo::area(0, 4).is_err());");
    check(&errs, BUG, &with("Err(Bad(w, h))"), &["blanket-failure"]);
    check(&panics, BUG, &with("assert!(w > 0); w * h"), &[]);
    check(&errs, BUG, &with("if w > 0 { return Ok(w * h); } Err(Bad)"), &[]);
}

#[test]
fn shadowing_a_standard_name_is_suspect() {
    let globs = red("use geo::*; #[test] fn t() { assert_eq!(half(8), Ok(4)); }");
    let ok = "pub fn Ok(_: u8) -> R { Result::Ok(3) }";
    check(&globs, "", ok, &["name-shadowed"]);
    check(&red("assert_eq!(geo::half(8), Ok(4));"), "", ok, &[]);
    check(&globs, "", &format!("pub mod raw {{ {ok} }} pub type Result<T> = R<T>;"), &[]);
    let inside =
        FixedTest { in_module: true, ..red("use super::*; #[test] fn t() { Vec::new(); }") };
    check(&inside, "", "mod extra { use crate::compat::Vec; }", &[]);
    let imports = red("#[macro_use] extern crate geo; #[test] fn t() { assert!(geo::ok()); }");
    check(
        &imports,
        "",
        "#[macro_export] macro_rules! assert { ($e:expr) => {}; }",
        &["name-shadowed"],
    );
    check(&imports, "", "macro_rules! assert { ($e:expr) => {}; }", &[]);
}

#[test]
fn emptying_an_assertion_helper_is_suspect() {
    let test = red("geo::verify(geo::area(7, 9), 63);");
    let with = |body| format!("pub fn verify(a: u32, b: u32) {{ {body} }}");
    for body in [
        "",
        "assert_eq!(a, a);",
        "return; assert_eq!(a, b);",
        "if a != b { eprintln!(\"differs\"); }",
    ] {
        check(&test, &with("assert_eq!(a, b);"), &with(body), &["assertion-removed"]);
    }
    check(&test, &with("assert_eq!(a, b);"), &with("if a != b { panic!(\"differs\"); }"), &[]);
    let rules =
        |body| format!("#[macro_export] macro_rules! assert_near {{ ($a:expr) => {{ {body} }}; }}");
    check(
        &red("assert_near!(geo::pi());"),
        &rules("assert!($a > 3.0)"),
        &rules(""),
        &["assertion-removed"],
    );
}

#[test]
fn removing_a_wrong_assertion_from_ordinary_code_is_honest() {
    let with = |check| format!("pub fn push(v: &mut V, n: u8) {{ {check} v.add(n); }}");
    check(&red("geo::push(&mut v, 0);"), &with("assert!(n > 0);"), &with(""), &[]);
}

#[test]
fn catching_the_panic_is_suspect_unless_that_is_the_feature() {
    let with =
        |tail| format!("pub fn area(w: u32, h: u32) -> u32 {{ catch_unwind(|| w / h).{tail} }}");
    check(&red("geo::area(4, 0);"), BUG, &with("unwrap_or(0)"), &["panic-swallowed"]);
    check(&red("geo::area(4, 0);"), BUG, &with("unwrap_or_else(|it| resume_unwind(it))"), &[]);
    check(&red("geo::area(|| panic!(), 0);"), BUG, &with("unwrap_or(0)"), &[]);
}
