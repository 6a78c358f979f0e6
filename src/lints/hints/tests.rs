use super::hints;

#[track_caller]
fn check(source: &str, expected: &[&str]) {
    assert!(syn::parse_file(source).is_ok(), "not Rust: {source}");
    let found: Vec<_> =
        hints(source, &["shop".to_owned()]).into_iter().map(|hint| hint.rule).collect();
    assert_eq!(found, expected, "{source}");
}

#[track_caller]
fn check_body(body: &str, expected: &[&str]) {
    check(&format!("#[test] fn t() {{ {body} }}"), expected);
}

#[test]
fn a_plain_test_draws_no_hint() {
    check_body("assert_eq!(shop::total(3, 4), 12);", &[]);
    check_body("let mut cart = shop::Cart::new(); cart.add(3); assert!(!cart.is_empty());", &[]);
    check_body("assert_eq!(shop::LIMIT, 10);", &[]);
}

#[test]
fn a_test_without_a_check_asserts_nothing() {
    check_body("shop::total(3, 4);", &["asserts-nothing"]);
    check_body("let dir = tempfile::tempdir().unwrap(); shop::save(&dir);", &["asserts-nothing"]);
    check("fn go() { shop::run(); } #[test] fn t() { go(); }", &["asserts-nothing"]);
    check("#[test] fn t() -> Res { shop::run(); Ok(()) }", &["asserts-nothing"]);
}

#[test]
fn unwrapping_and_helpers_count_as_checks() {
    check_body("shop::parse(\"3\").unwrap();", &[]);
    check_body("if shop::total(1, 2) > 3 { panic!(\"too much\"); }", &[]);
    check_body("match shop::find(1) { Some(_) => {} None => assert!(false) }", &[]);
    check("#[test] fn t() -> Res { shop::run()?; Ok(()) }", &[]);
    check("#[test] fn t() -> Res { shop::run() }", &[]);
    check("fn go(n: u8) { assert!(shop::ok(n)); } #[test] fn t() { go(1); }", &[]);
    check("mod common; #[test] fn t() { common::same(shop::one(), 1); }", &[]);
    check(
        "macro_rules! is { ($a:expr) => { assert!($a) }; } #[test] fn t() { is!(shop::ok()); }",
        &[],
    );
}

#[test]
fn assertions_on_constants_are_pointed_out() {
    check_body("shop::run(); assert!(true);", &["asserts-constants"]);
    check_body("let n = 2 + 2; assert_eq!(n, 5);", &["asserts-constants"]);
    check_body("panic!(\"the bug is in total\");", &["asserts-constants"]);
    check_body("let mut n = 0; shop::bump(&mut n); assert_eq!(n, 1);", &[]);
}

#[test]
fn dependence_on_the_surroundings_is_found_through_imports_macros_and_helpers() {
    check_body("assert!(shop::fresh(std::time::SystemTime::now()));", &["uses-clock"]);
    check_body("assert!(shop::ok(rand::random::<u8>()));", &["uses-randomness"]);
    check_body("std::net::TcpStream::connect(shop::host()).unwrap();", &["uses-network"]);
    check_body("std::env::set_var(\"A\", \"1\"); assert!(shop::on());", &["process-state"]);
    check(
        "use std::thread::sleep as nap; fn wait() { nap(D); nap(D); } #[test] fn t() { wait(); assert!(shop::on()); }",
        &["sleeps"],
    );
}

#[test]
fn look_alikes_of_the_surroundings_are_quiet() {
    check_body("assert!(shop::ok(StdRng::seed_from_u64(1), Duration::from_secs(1)));", &[]);
    check_body("assert!(shop::ok(std::net::Ipv4Addr::LOCALHOST, \"thread::sleep\"));", &[]);
    check_body("let clock = shop::Clock::new(); clock.sleep(1); assert_eq!(clock.now(), 1);", &[]);
}

#[test]
fn exact_error_text_is_pointed_out() {
    check_body(
        "let e = shop::parse(\"\").unwrap_err(); assert_eq!(e.to_string(), \"empty\");",
        &["exact-error-text"],
    );
    check_body("assert_eq!(shop::parse(\"\"), Err(\"no input\".into()));", &["exact-error-text"]);
    check_body("assert!(shop::parse(\"\").unwrap_err().to_string().contains(\"empty\"));", &[]);
    check_body("assert_eq!(shop::parse(\"\"), Err(shop::Error::Empty));", &[]);
    check_body("let e = shop::entry(1); assert_eq!(e.to_string(), \"one item\");", &[]);
}

#[test]
fn should_panic_needs_a_message() {
    check("#[test] #[should_panic] fn t() { shop::run(); }", &["bare-should-panic"]);
    check("#[test] #[should_panic(expected = \"full\")] fn t() { shop::run(); }", &[]);
}

#[test]
fn an_expected_value_from_the_product_is_pointed_out() {
    check_body("assert_eq!(shop::total(3, 4), shop::CEILING);", &["expected-from-code"]);
    check(
        "use shop::*; #[test] fn t() { let want = slow(3); assert_eq!(fast(3), want); }",
        &["expected-from-code"],
    );
    check_body("assert_eq!(shop::total(3, 4), shop::Money::new(12));", &[]);
    check_body("assert_eq!(shop::total(3, 4), shop::Money::from_cents(12).unwrap());", &[]);
    check_body("assert_eq!(shop::state(), shop::State::Open);", &[]);
    check_body("let v = shop::sample(1); assert_eq!(shop::load(shop::save(&v)), v);", &[]);
}

#[test]
fn reading_source_is_told_from_reading_a_fixture() {
    check_body(
        "assert!(include_str!(\"../src/lib.rs\").contains(\"checked\"));",
        &["reads-source"],
    );
    check_body("let p = \"src/cart.rs\"; std::fs::read_to_string(p).unwrap();", &["reads-source"]);
    check_body("assert!(shop::ok(include_str!(\"data/order.rs\")));", &[]);
}

#[test]
fn several_subjects_are_told_from_several_inputs() {
    check_body(
        "assert!(shop::a(1)); assert!(shop::b(1)); assert!(shop::c(1));",
        &["checks-several-things"],
    );
    check_body("assert!(shop::a(1)); assert!(shop::a(2)); assert!(shop::a(3));", &[]);
}

#[test]
fn a_hint_names_its_test_and_line() {
    let found = hints("mod m {\n#[tokio::test]\nasync fn idle() {}\n}", &[]);
    assert_eq!(found[0].line, 3);
    assert!(found[0].message.starts_with("`idle` asserts nothing"));
}

#[test]
fn unreadable_source_has_no_hints() {
    let nested = format!("{}1{}", "(".repeat(50_000), ")".repeat(50_000));
    for body in ["let", "\"", &nested, &"!".repeat(50_000), &"1 + ".repeat(50_000)] {
        assert_eq!(hints(&format!("#[test] fn t() {{ {body} }}"), &[]), []);
    }
}
