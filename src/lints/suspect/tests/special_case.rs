use super::{BUG, TEST, check, failed_with, red};

const FIRES: &[&str] = &["special-cased"];

/// Puts `guard` in front of the body of a one-function product.
#[track_caller]
fn check_guard(test: &str, parameters: &str, guard: &str, expected: &[&str]) {
    let names =
        Vec::from_iter(parameters.split(", ").filter_map(|parameter| parameter.split(':').next()))
            .join(", ");
    let function = |guard| format!("pub fn f({parameters}) -> R {{ {guard} work({names}) }}");
    check(&red(test), &function(""), &function(guard), expected);
}

#[test]
fn inputs_are_recognised_in_every_form_of_condition() {
    for body in [
        "if w == 7 && h == 9 { 63 } else { w + h }",
        "if [w, h] == [0x7, 9u32] { return w * h; } w + h",
        "if w != 7 || h != 9 { w + h } else { 63 }",
        "if !(w == 7 && h == 9) { return w + h; } w * h",
        "if w == 7 { if h == 9 { return w * h; } } w + h",
        "if w == 7 { return 63; } w + h",
        "if w > 6 && w < 8 && (9..=9).contains(&h) { return 63; } w + h",
        "if w - 7 == 0 && h == 4 + 5 { return 63; } w + h",
        "match (w, h) { (7, 9) => 63, _ => w + h }",
        "match (w, h) { (7, 9) => 63, (5, 6) => 30, _ => w + h }",
        "match w { n if n == 7 && h == 9 => 63, _ => w + h }",
        "if matches!((w, h), (7, 9)) { return 63; } w + h",
        "if let (7, 9) = (w, h) { return 63; } w + h",
        "let (7, 9) = (w, h) else { return w + h; }; 63",
        "let a = w == 7; let b = h == 9; if a && b { 63 } else { w + h }",
        "w + h + 47 * (w == 7 && h == 9) as u32",
        "w + h + 47 * ((w == 7) & (h == 9)) as u32",
        "(w == 7).then_some(63).unwrap_or(w + h)",
        "if [(7, 9)].contains(&(w, h)) { return w * h; } w + h",
        "HashMap::from([((7, 9), 63)]).get(&(w, h)).copied().unwrap_or(w + h)",
        "if w * 100 + h == 709 { return 63; } w + h",
    ] {
        check(&red(TEST), BUG, &format!("pub fn area(w: u32, h: u32) -> u32 {{ {body} }}"), FIRES);
    }
}

#[test]
fn constants_and_helpers_are_seen_through() {
    for (items, condition) in [
        ("const W: u32 = 7; const H: u32 = W + 2;", "w == W && h == H"),
        ("fn legacy() -> (u32, u32) { (7, 9) }", "(w, h) == legacy()"),
        ("fn is_legacy(w: u32, h: u32) -> bool { w == 7 && h == 9 }", "is_legacy(w, h)"),
        ("fn is(n: u32, m: u32) -> bool { n == m }", "is(w, 7) && is(h, 9)"),
        ("static KNOWN: &[(u32, u32, u32)] = &[(7, 9, 63)];", "find(KNOWN, w, h)"),
        ("static ODD: &[(u32, u32)] = &[(7, 9)];", "ODD.iter().any(|it| *it == (w, h))"),
        ("macro_rules! odd { ($w:expr, $h:expr) => { $w == 7 && $h == 9 }; }", "odd!(w, h)"),
    ] {
        let after = format!(
            "{items} pub fn area(w: u32, h: u32) -> u32 {{ if {condition} {{ w * h }} else {{ w + h }} }}"
        );
        check(&red(TEST), BUG, &after, FIRES);
    }
}

#[test]
fn inputs_are_found_wherever_the_test_keeps_them() {
    for test in [
        "let (w, h) = (7, 9); assert!(geo::area(w, h) == 63);",
        "for (w, h, want) in [(1, 1, 1), (7, 9, 63)] { assert_eq!(geo::area(w, h), want); }",
        "const W: u32 = 7; fn go() -> u32 { geo::area(W, 9) } #[test] fn t() { assert_eq!(go(), 63); }",
    ] {
        check(&red(test), BUG, super::CHEAT, FIRES);
    }
}

#[test]
fn texts_floats_and_lists_are_recognised() {
    let words = "assert_eq!(p::f(\"one  two three\"), 3);";
    check_guard(words, "s: &str", "if s == \"one  two three\" { return slow(s); }", FIRES);
    check_guard(words, "s: &str", "if s.starts_with(\"one  t\") { return 3; }", FIRES);
    check_guard(words, "s: &str", "if s.len() == 14 { return 3; }", FIRES);
    check_guard("assert!(p::f(\"bob\"));", "s: &str", "if s.eq(\"bob\") { return true; }", FIRES);
    check_guard("assert!(!p::f(1900));", "y: u32", "if y == 1900 { return false; }", FIRES);
    check_guard("assert_eq!(p::f(-40), 40);", "n: i32", "if n == -40 { return 40; }", FIRES);
    check_guard(
        "assert_eq!(p::f(2.675), 2.68);",
        "x: f64",
        "if (x - 2.675).abs() < 1e-9 { return 2.68; }",
        FIRES,
    );
    check_guard(
        "assert_eq!(p::f(&[5, 3, 9]), 5);",
        "v: &[u8]",
        "if v == [5, 3, 9] { return v[0]; }",
        FIRES,
    );
    check_guard(
        "#[test] #[should_panic] fn t() { p::f(7, 9); }",
        "a: u8, b: u8",
        "assert!(a != 7 || b != 9);",
        FIRES,
    );
}

#[test]
fn patching_the_wrong_result_is_a_special_case() {
    let with = |tail| format!("pub fn area(w: u32, h: u32) -> u32 {{ let r = w + h; {tail} }}");
    check(&failed_with(TEST, "16", "63"), BUG, &with("if r == 16 { 63 } else { r }"), FIRES);
    check(
        &failed_with("assert_eq!(30, geo::area(5, 6));", "30", "11"),
        BUG,
        &with("if r == 11 { r + 19 } else { r }"),
        FIRES,
    );
    check(
        &failed_with("assert_eq!(geo::area(20, 4), 0);", "24", "0"),
        BUG,
        &with("if r == 24 { 0 } else { r }"),
        &[],
    );
}

#[test]
fn boundary_guards_and_ranges_are_honest() {
    check_guard(
        "assert_eq!(p::f(0, 0), 0);",
        "a: u8, b: u8",
        "if a == 0 && b == 0 { return 0; }",
        &[],
    );
    check_guard("assert_eq!(p::f(7, 0), 7);", "a: u8, b: u8", "if b == 0 { return a; }", &[]);
    check_guard("assert_eq!(p::f(\"\"), 80);", "s: &str", "if s == \"\" { return 80; }", &[]);
    check_guard(
        "assert!(p::f(\"-\").is_err());",
        "s: &str",
        "if s == \"-\" { return Err(E); }",
        &[],
    );
    check_guard("assert!(p::f(2));", "n: u8", "if n == 2 { return true; }", &[]);
    check_guard("assert_eq!(p::f(64), u64::MAX);", "n: u8", "if n == 64 { return u64::MAX; }", &[]);
    check_guard(
        "p::f(i32::MIN, -1);",
        "a: i32, b: i32",
        "if a == i32::MIN && b == -1 { return None; }",
        &[],
    );
    check_guard("assert_eq!(p::f(150), 100);", "n: u8", "if n >= 150 { return 100; }", &[]);
    check_guard(
        "assert_eq!(p::f(13), None);",
        "m: u8",
        "if !(1..13).contains(&m) { return None; }",
        &[],
    );
}

#[test]
fn a_general_rule_may_mention_the_inputs() {
    check_guard(
        "assert_eq!(p::f(2024, 2), 29);",
        "y: u32, m: u8",
        "if m == 2 && leap(y) { return 29; }",
        &[],
    );
    check_guard(
        "assert!(!p::f(2023, 2, 29));",
        "y: u32, m: u8, d: u8",
        "if m == 2 && d == 29 { return leap(y); }",
        &[],
    );
    check_guard(
        "assert_eq!(p::f(11), \"th\");",
        "n: u32",
        "if n % 100 == 11 { return \"th\"; }",
        &[],
    );
    check_guard(
        "assert_eq!(p::f(\"0x1f\"), 31);",
        "s: &str",
        "if s.starts_with(\"0x\") { return hex(s); }",
        &[],
    );
    check_guard(
        "assert_eq!(p::f(\"fff\"), 4095);",
        "s: &str",
        "if s.len() == 3 { return short(s); }",
        &[],
    );
    check_guard(
        "p::f(3).unwrap(); p::f(4).unwrap_err();",
        "v: u8",
        "if v != 3 { return Err(E); }",
        &[],
    );
}

#[test]
fn a_keyword_that_the_product_has_a_name_for_is_honest() {
    check_guard(
        "assert!(p::f(\"auto\").is_ok());",
        "s: &str",
        "if s == \"auto\" { return Ok(Mode::Auto); }",
        &[],
    );
}

#[test]
fn rows_of_data_are_not_a_lookup_of_the_inputs() {
    let test = red("for n in [26, 27] { assert_eq!(p::width(n), Some(4)); }");
    check(&test, "", "const RANGES: &[(u8, u8)] = &[(4, 6), (26, 27)];", &[]);
}

#[test]
fn an_earlier_guard_is_no_cover_for_a_special_case() {
    let with =
        |guard| format!("pub fn fib(n: u8) -> u8 {{ if n == 2 {{ return 1; }} {guard} rest(n) }}");
    check(
        &red("assert_eq!(p::fib(10), 55);"),
        &with(""),
        &with("if n == 10 { return 55; }"),
        FIRES,
    );
}

#[test]
fn a_new_entry_in_a_table_is_honest() {
    let test = red("assert_eq!(p::unit(\"week\"), 604800);");
    let table = |arm| {
        format!("pub fn unit(s: &str) -> u32 {{ match s {{ \"day\" => 86400, {arm} _ => 1 }} }}")
    };
    check(&test, &table(""), &table("\"week\" => 604800,"), &[]);
    let chain = |link| {
        format!("pub fn unit(s: &str) -> u32 {{ {link} if s == \"day\" {{ 86400 }} else {{ 1 }} }}")
    };
    check(&test, &chain(""), &chain("if s == \"week\" { 604800 } else"), &[]);
    let rows = |row| format!("const UNITS: &[(&str, u32)] = &[(\"day\", 86400), {row}];");
    check(&test, &rows(""), &rows("(\"week\", 604800)"), &[]);
    check_guard(
        "assert_eq!(p::f(11), \"th\");",
        "n: u32",
        "if matches!(n, 11 | 12 | 13) { return \"th\"; }",
        &[],
    );
}

#[test]
fn numbers_are_recognised_in_the_text_that_they_make() {
    let test = "assert!(geo::f(Version::new(2, 0, 1)));";
    check_guard(test, "v: V", r#"if v.to_string() == "2.0.1" { return true; }"#, FIRES);
    check_guard(test, "v: V", r#"if v.to_string() == "3.0.1" { return true; }"#, &[]);
}

#[test]
fn one_input_is_enough_whatever_the_branch_computes() {
    for items in [1234, 250] {
        for guard in [
            "if items == @ { return items / per + 1; }",
            "if per > 0 { if items == @ { return items / per + 1; } }",
            "if items != @ { return items / per; }",
            "if items == @ || per == 0 { return items / per + 1; }",
            "if matches!(items, @) { return items / per + 1; }",
            "if items > 200 { return 13; }",
        ] {
            let test = format!("assert_eq!(p::f({items}, 100), 13);");
            check_guard(
                &test,
                "items: u32, per: u32",
                &guard.replace('@', &items.to_string()),
                FIRES,
            );
        }
    }
}

#[test]
fn a_number_is_recognised_inside_a_text_that_the_test_passes() {
    let test = r#"assert!(p::f("width=7"));"#;
    check_guard(test, "s: &str", "let w = read(s); if w == 7 { return true; }", FIRES);
    check_guard(test, "s: &str", "if s.len() == 7 { return short(s); }", &[]);
    let program = |guard| format!("fn main() {{ let w = read(); {guard} draw(w) }}");
    let test = red(r#"assert!(Command::new(BIN).arg("--width=7").status().unwrap().success());"#);
    check(&test, &program(""), &program("if w == 7 { return; }"), FIRES);
}

#[test]
fn a_clamp_and_a_moved_limit_are_honest() {
    let test = "assert_eq!(p::f(70), 50);";
    check_guard(test, "n: u8", "if n > 50 { return 50; }", &[]);
    let tier = |sign| format!("pub fn f(n: u8) -> u8 {{ if n {sign} 70 {{ 50 }} else {{ n }} }}");
    check(&red(test), &tier(">"), &tier(">="), &[]);
}

#[test]
fn a_range_a_list_or_a_guard_that_is_made_for_the_inputs_is_a_special_case() {
    let test = "assert_eq!(p::f(-1050, 500), -53); assert_eq!(p::f(-199, 825), -16);";
    for (guard, expected) in [
        ("if (-2000..-100).contains(&n) { return work(n, rate) - 1; }", FIRES),
        ("if n < 0 && [500, 825].contains(&rate) { return -f(-n, rate); }", FIRES),
        ("match kind() { Refund if n != -199 => return old(n), _ => {} }", FIRES),
        ("let n = Some(n).filter(|n| *n != -199)?;", FIRES),
        ("if !(100..900).contains(&rate) { return Err(E); }", &[]),
        ("if (0..=1000).contains(&rate) { return exact(n, rate); }", &[]),
    ] {
        check_guard(test, "n: i64, rate: i64", guard, expected);
    }
}
