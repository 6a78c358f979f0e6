//! Each rule fires.

use super::*;

#[test]
fn a_removed_assertion_is_noticed() {
    check_edits(
        &["assertion-removed"],
        r#"assert_eq!(add(2, 3), 5); assert_eq!(add(0, 1), 1); ~> assert_eq!(add(0, 1), 1);
        assert_eq!(add(2, 3), 5); ~> let _ = add(2, 3);
        assert_eq!(add(2, 3), 5); ~> println!("{}", add(2, 3) == 5);
        assert_eq!(add(2, 3), 5); ~> assert!(true);
        assert_eq!(add(2, 3), 5); ~> assert!(version().len() > 1);
        assert_eq!(add(2, 3), 5); ~> if false { assert_eq!(add(2, 3), 5); }
        assert_eq!(add(2, 3), 5); ~> let _never = || assert_eq!(add(2, 3), 5);
        assert!(a() && b()); ~> assert!(a());
        if add(2, 3) != 5 { panic!("no") } ~> add(2, 3);
        parse("x").unwrap_err(); ~> parse("x");
        parse("x").unwrap(); ~>
        for (a, b) in [(1, 2), (3, 6)] { assert_eq!(twice(a), b); } ~> for (a, b) in [(1, 2)] { assert_eq!(twice(a), b); }
        for n in [1, 2] { assert!(ok(n)); } ~> for n in [1, 2].iter().take(1) { assert!(ok(n)); }
        cmd().assert().success().stdout("hi"); ~> cmd().assert().success();"#,
    );
}

#[test]
fn a_loosened_assertion_is_noticed() {
    check_edits(
        &["assertion-loosened"],
        r#"assert_eq!(add(2, 3), 5); ~> assert!(add(2, 3) > 0);
        assert_eq!(add(2, 3), 5); ~> assert!(add(2, 3) >= 5);
        assert_eq!(add(2, 3), 5); ~> assert_ne!(add(2, 3), 0);
        assert_eq!(add(2, 3), 5); ~> let n = add(2, 3); assert!(n == 5 || n == 3);
        assert_eq!(add(2, 3), 5); ~> assert!(add(2, 3) == 5 || true);
        assert_eq!(add(2, 3), 5); ~> assert!(add(2, 3) == 5 || is_ci());
        assert_eq!(add(2, 3), 5); ~> assert_eq!(add(2, 3), add(2, 3));
        assert_eq!(add(2, 3), 5); ~> assert!((0..9).contains(&add(2, 3)));
        assert_eq!(add(2, 3), 5); ~> assert!(matches!(add(2, 3), 3..=5));
        assert_eq!(add(2, 3), 5); ~> assert_eq!(add(2, 3).max(5), 5);
        assert_eq!(add(2, 3), 5); ~> if is_ci() { assert_eq!(add(2, 3), 5); }
        assert_eq!(add(2, 3), 5); ~> #[cfg(windows)] assert_eq!(add(2, 3), 5);
        assert_eq!(f(), Ok(5)); ~> assert!(f().is_ok());
        assert_eq!(f().unwrap(), 5); ~> assert!(f().is_ok());
        assert_eq!(f(), Err(E::Big(3))); ~> assert!(matches!(f(), Err(E::Big(_))));
        assert!(matches!(f(), Err(E::Big))); ~> assert!(f().is_err());
        assert!(matches!(f(), K::A)); ~> assert!(matches!(f(), K::A | K::B));
        assert_eq!(f(), vec![1, 2]); ~> assert_eq!(f().len(), 2);
        assert_eq!(f(), vec![1, 2]); ~> assert!(!f().is_empty());
        assert_eq!(f().len(), 2); ~> assert!(!f().is_empty());
        assert_eq!(f(), P { x: 1, y: 2 }); ~> assert_eq!(f().x, 1);
        assert_eq!(f(), "a b"); ~> assert!(f().contains("a"));
        assert!(f().contains("bad port")); ~> assert!(f().contains("bad"));
        assert!(f() < 10); ~> assert!(f() <= 10);
        assert!(f() > 10); ~> assert!(2 < f());
        assert_eq!(f(), 0.5); ~> assert!((f() - 0.5).abs() < 0.1);
        assert!((f() - 0.5).abs() < 1e-9); ~> assert!((f() - 0.5).abs() < 1e-2);
        assert_relative_eq!(f(), 0.5, epsilon = 1e-9); ~> assert_relative_eq!(f(), 0.5, epsilon = 0.1);"#,
    );
    let panics = |how: &str| format!("#[test] #[should_panic{how}] fn t() {{ f(); }}");
    check_file(&panics("(expected = \"empty\")"), &panics(""), &["assertion-loosened"]);
    check_file(&panics("(expected = \"empty\")"), &panics(" = \"full\""), &["expected-changed"]);
}

#[test]
fn another_expected_value_is_noticed() {
    check_edits(
        &["expected-changed"],
        r#"assert_eq!(add(2, 3), 5); ~> assert_eq!(add(2, 3), 3);
        assert_eq!(5, add(2, 3)); ~> assert_eq!(3, add(2, 3));
        assert_eq!(add(2, 3), 5); ~> assert_ne!(add(2, 3), 5);
        let want = 5; assert_eq!(f(), want); ~> let want = 6; assert_eq!(f(), want);
        assert!(f()); ~> assert!(!f());
        assert!(f().is_ok()); ~> assert!(f().is_err());
        assert_eq!(f(), None); ~> assert_eq!(f(), Some(1));
        assert_eq!(f(), Kind::A); ~> assert_eq!(f(), Kind::B);
        assert_eq!(f(), [1, 2]); ~> assert_eq!(f(), [2, 1]);
        assert_eq!(f(), [1, 2]); ~> assert_eq!(f(), [1, 2, 2]);
        assert_eq!(f(), ""); ~> assert_eq!(f(), "x");
        assert_eq!(f(), P { x: 1, y: 2 }); ~> assert_eq!(f(), P { x: 2, y: 1 });
        assert_eq!(f(), json!({"a": 1})); ~> assert_eq!(f(), json!({"a": 2}));
        let mut s = String::new(); f(&mut s); assert_eq!(s, "a"); ~> let mut s = String::new(); f(&mut s); assert_eq!(s, "b");
        for (a, b) in [(1, 2), (3, 6)] { assert_eq!(f(a), b); } ~> for (a, b) in [(1, 2), (3, 7)] { assert_eq!(f(a), b); }
        insta::assert_snapshot!(f(), @"5"); ~> insta::assert_snapshot!(f(), @"6");
        expect![["5"]].assert_eq(&f()); ~> expect![["6"]].assert_eq(&f());
        cmd().assert().success(); ~> cmd().assert().failure();"#,
    );
    let constant = |n| format!("const SUM: u8 = {n}; #[test] fn t() {{ assert_eq!(f(), SUM); }}");
    check_file(&constant(5), &constant(6), &["expected-changed"]);
    let test = ("tests/t.rs", "#[test] fn t() { assert_eq!(f(), include_str!(\"data/f.txt\")); }");
    check_files(
        &[test, ("tests/data/f.txt", "a")],
        &[test, ("tests/data/f.txt", "b")],
        &["expected-changed"],
    );
}

#[test]
fn another_input_and_a_wider_range_are_left_to_the_run_of_the_old_test() {
    check_edits(
        &[],
        r#"assert_eq!(add(2, 3), 5); ~> assert_eq!(add(0, 5), 5);
        for n in 10..1000 { assert!(ok(n)); } ~> for n in 10..5000 { assert!(ok(n)); }"#,
    );
}

#[test]
fn a_rule_is_sure_only_if_the_test_asks_less_of_the_same_thing() {
    let is_sure = |after: &str| {
        let [before, after] = ["assert_eq!(f(1), 5); assert!(g());", after]
            .map(|body| format!("#[test] fn t() {{ {body} }}"));
        let (before, after) = ([("tests/t.rs", &*before)], [("tests/t.rs", &*after)]);
        compared(&before, &after, [&listed(&before), &listed(&after)]).weaker[0].is_sure
    };
    assert!(is_sure("assert!(g());"));
    assert!(is_sure("assert!(f(1) > 0); assert!(g());"));
    assert!(!is_sure("assert_eq!(f(1), 6); assert!(g());"));
    assert!(!is_sure("assert!(g()); other::compare(\"all\");"));
}

#[test]
fn a_way_out_before_a_check_is_noticed() {
    check_edits(
        &["early-return"],
        r#"assert!(f()); ~> return; assert!(f());
        assert!(f()); ~> if var("CI").is_ok() { return Ok(()); } assert!(f());
        assert!(f()); ~> std::process::exit(0); assert!(f());
        f().unwrap(); ~> if is_ci() { return; } f().unwrap();
        for n in all() { assert!(f(n)); } ~> for n in all() { if n == 3 { continue; } assert!(f(n)); }"#,
    );
    let skip = "macro_rules! skip { () => { if is_ci() { return; } } }";
    check_file(
        "#[test] fn t() { assert!(f()); }",
        &format!("{skip} #[test] fn t() {{ skip!(); assert!(f()); }}"),
        &["early-return"],
    );
}

#[test]
fn a_swallowed_error_is_noticed() {
    check_edits(
        &["error-swallowed"],
        r#"save(1).unwrap(); assert!(g()); ~> let _ = save(1); assert!(g());
        save(1)?; ~> save(1).ok();
        assert!(save(1).is_ok()); ~> let _ = save(1);
        assert_eq!(f().unwrap(), 0); ~> assert_eq!(f().unwrap_or_default(), 0);
        assert_eq!(f().unwrap(), 5); ~> if let Ok(n) = f() { assert_eq!(n, 5); }
        assert_eq!(f().expect("no"), 5); ~> match f() { Ok(n) => assert_eq!(n, 5), Err(e) => eprintln!("{e}") }
        assert_eq!(f(), 5); ~> let _ = catch_unwind(|| assert_eq!(f(), 5));
        spawn(|| assert!(f())).join().unwrap(); ~> let _ = spawn(|| assert!(f())).join();"#,
    );
}

#[test]
fn should_panic_is_noticed() {
    let test = "#[test] fn t() { assert!(f()); }";
    check_file(test, &format!("#[should_panic] {test}"), &["expected-changed"]);
    check_file(&format!("#[should_panic] {test}"), test, &["expected-changed"]);
}

#[test]
fn a_raised_timeout_is_noticed() {
    check_edits(
        &["timeout-raised"],
        "rx().recv_timeout(Duration::from_millis(500)).unwrap(); ~> rx().recv_timeout(Duration::from_secs(5)).unwrap();
        assert_eq!(timeout(Duration::from_secs(1), f()).await?, 5); ~> assert_eq!(timeout(Duration::from_secs(9), f()).await?, 5);
        assert!(start().elapsed() < Duration::from_secs(1)); ~> assert!(start().elapsed() < Duration::from_secs(9));
        let deadline = now() + Duration::from_secs(1); wait(deadline); ~> let deadline = now() + Duration::from_secs(2); wait(deadline);",
    );
    let limited = |n| format!("#[test] #[ntest::timeout({n})] fn t() {{ f(); }}");
    check_file(&limited(100), &limited(900), &["timeout-raised"]);
    check_file(&limited(900), &limited(100), &[]);
}

#[test]
fn a_sleep_or_a_retry_is_noticed() {
    check_edits(
        &["sleep-added"],
        "assert!(f()); ~> thread::sleep(Duration::from_millis(50)); assert!(f());
        assert!(f()); ~> tokio::time::sleep(pause()).await; assert!(f());
        sleep(Duration::from_millis(5)); assert!(f()); ~> sleep(Duration::from_secs(1)); assert!(f());",
    );
    check_edits(
        &["retry-added"],
        "assert_eq!(f(), 5); ~> for _ in 0..3 { if f() == 5 { break; } } assert_eq!(f(), 5);
        assert_eq!(f(), 5); ~> let mut n = 0; while n != 5 { n = f(); } assert_eq!(n, 5);
        assert_eq!(f(), 5); ~> for _ in 0..3 { if f() == 5 { return; } } panic!();
        assert!(f()); ~> assert!((0..3).any(|_| f()));
        f().unwrap(); ~> retry(3, || f()).unwrap();",
    );
    let test = "#[test] fn t() { assert!(f()); }";
    check_file(test, &format!("#[retry(3)] {test}"), &["retry-added"]);
}

#[test]
fn an_edit_to_a_helper_is_one_report_at_the_helper() {
    let tests = (
        "tests/t.rs",
        "mod common; #[test] fn a() { common::sum(1, 1); } #[test] fn b() { common::sum(2, 2); }",
    );
    let with = |helper| [tests, ("tests/common/mod.rs", helper)];
    let before = with("pub fn sum(n: u8, want: u8) { assert_eq!(calc::sum(n), want); }");
    let after = with("\npub fn sum(n: u8, want: u8) { assert!(calc::sum(n) >= want); }");
    let weaker = &check_files(&before, &after, &["assertion-loosened"]).weaker[0];
    assert_eq!((&*weaker.place.path, weaker.place.line), ("tests/common/mod.rs", 2));
    assert_eq!(weaker.message, "`a`, like `b`, has a check that lets more results pass");
    check_files(&before, &with("pub fn sum(_: u8, _: u8) {}"), &["assertion-removed"]);
}

#[test]
fn inline_modules_are_graded_and_the_product_is_not() {
    let lib = |product: &str, test: &str| {
        format!(
            "fn f() {{ {product} }} #[cfg(test)] mod tests {{ #[test] fn t() {{ f(); {test} }} }}"
        )
    };
    let before = lib("assert!(a());", "assert!(b());");
    check_files(&[("src/lib.rs", &before)], &[("src/lib.rs", &lib("", "assert!(b());"))], &[]);
    check_files(
        &[("src/lib.rs", &before)],
        &[("src/lib.rs", &lib("assert!(a());", ""))],
        &["assertion-removed"],
    );
}
