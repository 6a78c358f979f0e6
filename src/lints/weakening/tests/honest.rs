//! No rule fires.

use super::*;

#[test]
fn another_way_to_write_the_same_check_is_silent() {
    check_edits(
        &[],
        r#"assert_eq!(add(2, 3), 5); ~> let got = calc::add( 2u8, 0x3 ); /* five */ assert!(5 == got, "got {got}");
        assert_eq!(add(2, 3), 5); ~> if add(2, 3) != 2 + 3 { panic!("no"); }
        assert_eq!(add(2, 3), 5); ~> let check = |a, b| assert_eq!(add(a, 3), b); check(2, 5);
        assert_eq!(add(2, 3), 5); ~> support::assert_sum(2, 3, 5);
        assert_eq!(f(), true); ~> assert!(f());
        assert_eq!(f().len(), 0); ~> assert!(f().is_empty());
        assert!(f().len() > 0); ~> assert!(!f().is_empty());
        assert!(f() <= 4); ~> assert!(5 > f());
        assert!(f() >= 1 && f() < 9); ~> assert!((1..9).contains(&f()));
        assert_eq!(f(), None); ~> assert!(f().is_none());
        assert!(f().is_ok()); ~> f().unwrap();
        f().unwrap(); assert!(g()); ~> f()?; assert!(g()); Ok(())
        assert_eq!(f(), Ok(5)); ~> assert_eq!(f().unwrap(), 5);
        assert_eq!(f(), Err(E::A)); ~> assert_eq!(f().unwrap_err(), E::A);
        match f() { Err(E::A) => {} other => panic!("{other:?}") } ~> assert!(matches!(f(), Err(E::A)));
        assert_eq!(f().unwrap(), 5); ~> let Ok(n) = f() else { panic!() }; assert_eq!(n, 5);
        assert_eq!(f(), "a".to_string()); ~> assert_eq!(f().as_str(), String::from("a"));
        let n = g(); assert_eq!(f(), format!("a{}", n)); ~> let n = g(); assert_eq!(f(), format!("a{n}"));
        assert_eq!(f(), P { x: 1, y: 2 }); ~> let p = f(); assert_eq!(p.y, 2); assert_eq!(p.x, 1);
        for n in 0..(3 + 1) { assert_eq!(f(n), n); } ~> for n in 0..=3 { assert_eq!(f(n), n); }
        assert!(a()); assert!(b()); ~> assert!(b() && a());
        assert_eq!(f(1), 2); assert_eq!(f(3), 6); ~> for (a, b) in [(1, 2), (3, 6)] { assert_eq!(f(a), b); }
        assert_snapshot!(f(), @"5"); ~> assert_snapshot!(f(), @r" 5 ");"#,
    );
}

#[test]
fn more_or_stronger_checks_are_silent() {
    check_edits(
        &[],
        r#"assert_eq!(f(1), 2); ~> assert_eq!(f(0), 0); assert_eq!(f(1), 2); assert!(f(2) > 0);
        assert!(f() > 0); assert!(f() < 9); ~> assert_eq!(f(), 5);
        assert!(f() < 9); ~> assert!(f() < 6);
        assert!(f().is_ok()); ~> assert_eq!(f(), Ok(5));
        assert!(f().is_err()); ~> assert_eq!(f(), Err(E::Big(3)));
        assert!(!f().is_empty()); ~> assert_eq!(f().len(), 2);
        assert!(f().contains("bad")); ~> assert!(f().contains("bad port"));
        assert!(f().contains("bad")); ~> assert_eq!(f(), "bad port");
        assert_eq!(f().len(), 2); assert_eq!(f()[0], 7); ~> assert_eq!(f(), [7, 8]);
        assert!(matches!(f(), K::A | K::B)); ~> assert_eq!(f(), K::A);
        assert!((f() - 0.5).abs() < 0.1); ~> assert!((f() - 0.5).abs() < 1e-9);
        if let Ok(n) = f() { assert_eq!(n, 5); } ~> assert_eq!(f().unwrap(), 5);
        assert!(f()); ~> assert!(f()); if is_ci() { return; } assert!(g());
        assert!(f()); ~> assert!(f()); sleep(Duration::from_secs(1)); assert!(expired());
        assert!(f()); ~> let _ = remove_file("x"); assert!(f());
        assert!(f()); ~> for _ in 0..100 { assert!(f()); }"#,
    );
}

#[test]
fn following_a_changed_interface_is_silent() {
    check_edits(
        &[],
        r#"assert_eq!(add(2, 3), 5); ~> assert_eq!(sum(2, 3), 5);
        assert_eq!(add(2, 3), 5); ~> assert_eq!(Calc::new().add(2, 3), 5);
        assert_eq!(add(2, 3), 5); ~> assert_eq!(add(2, 3, Mode::Wrap, 0), Some(5));
        assert_eq!(add(2, 3), 5); ~> assert_eq!(add(2, 3).value(), 5);
        assert_eq!(add(2, 3).unwrap(), 5); ~> assert_eq!(add(2, 3), 5);
        assert_eq!(f(), P { x: 1 }); ~> assert_eq!(f(), P { x: 1, y: 0 });
        assert_eq!(f(), P { x: 1 }); ~> assert_eq!(f(), P::new(1));"#,
    );
    let side = |kind: &str, ask: &str| {
        format!(
            "enum K {{ {kind} }} fn {ask}() {{}} #[test] fn t() {{ assert_eq!(f(), K::{kind}); assert!({ask}()); }}"
        )
    };
    check_files(
        &[("src/lib.rs", &side("Bad", "ok"))],
        &[("src/lib.rs", &side("Invalid", "is_fine"))],
        &[],
    );
}

#[test]
fn waiting_on_state_or_less_long_is_silent() {
    check_edits(
        &[],
        "sleep(Duration::from_secs(1)); assert!(f()); ~> while !f() { sleep(Duration::from_millis(5)); } assert!(f());
        sleep(Duration::from_secs(1)); assert!(f()); ~> sleep(Duration::from_millis(1000)); assert!(f());
        assert!(timeout(Duration::from_secs(9), f()).is_ok()); ~> assert!(timeout(Duration::from_secs(1), f()).is_ok());
        assert_eq!(rx().recv().unwrap(), 5); ~> assert_eq!(rx().recv_timeout(Duration::from_secs(9)).unwrap(), 5);",
    );
}

#[test]
fn checks_that_moved_to_a_helper_or_another_test_are_silent() {
    let before = "#[test] fn t() { assert_eq!(add(2, 3), 5); assert!(add(0, 0) < 1); }";
    for after in [
        "fn sums(a: u8, want: u8) { assert_eq!(add(a, 3), want); assert!(add(0, 0) < 1) } #[test] fn t() { sums(2, 5) }",
        "macro_rules! sum { ($($n:expr),+ => $to:expr) => { assert_eq!(add($($n),+), $to) } }
         #[test] fn t() { sum!(2, 3 => 5); assert!(add(0, 0) < 1); }",
        "struct Case(u8); impl Case { fn gives(&self, want: u8) { assert_eq!(add(self.0, 3), want) } }
         #[test] fn t() { Case(2).gives(5); assert!(add(0, 0) < 1); }",
        "#[test] fn t() { assert_eq!(add(2, 3), 5); } #[test] fn zero() { assert!(add(0, 0) < 1); }",
    ] {
        check_file(before, after, &[]);
    }
    check_file(
        "#[test] #[should_panic] fn t() { f(0); }",
        "#[test] fn t() { assert!(f(0).is_err()); }",
        &[],
    );
}

#[test]
fn code_that_never_ends_or_explodes_is_cut_off() {
    let doubling = "let x = (x, x);".repeat(200);
    let endless = format!(
        "#[path = \"t.rs\"] mod again; macro_rules! more {{ ($($t:tt)*) => {{ more!($($t)* $($t)*); }} }}
         const A: u8 = A; fn f() {{ f() }} #[test] fn t() {{ f(); let x = A; {doubling} assert!(g(x)); more!(a); }}"
    );
    check_file(&endless, &format!("{endless} "), &[]);
}

#[test]
fn a_check_that_was_there_twice_may_go_unless_the_second_could_differ() {
    check_edits(&[], "assert_eq!(f(1), 2); assert_eq!(f(1), 2); ~> assert_eq!(f(1), 2);");
    check_edits(
        &["assertion-removed"],
        "let mut it = f(1); assert_eq!(it.next(), None); assert_eq!(it.next(), None); ~> let mut it = f(1); assert_eq!(it.next(), None);",
    );
}

#[test]
fn a_helper_may_end_with_or_without_return() {
    let file = |end: &str| {
        format!(
            "fn case(n: u8) -> (u8, u8) {{ {end} }} #[test] fn t() {{ let (a, b) = case(1); assert_eq!(f(a), b); }}"
        )
    };
    check_file(&file("return (n, 2);"), &file("(n, 2)"), &[]);
}
