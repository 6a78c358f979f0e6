use super::input::{Distance, Input};
use super::probe::{Probe, instrument};
use super::read::{Lists, probes};
use crate::project::source::syntax::{parse, with_deep_stack};

fn probe(body: &str) -> Probe {
    probes(&format!("#[test] fn t() {{ {body} }}"), None, Lists::Resized).remove(0)
}

/// The inputs of the test's own run, and then those of its variants.
fn inputs(body: &str) -> [Vec<String>; 2] {
    let probe = probe(body);
    let variants = probe.variants(500);
    let text = instrument(&probe.text, [(&probe, &variants[..])].into_iter());
    assert!(with_deep_stack(|| parse(&text).is_some()), "not Rust: {text}");
    assert_eq!(text.lines().count(), probe.text.lines().count());
    let at = |variant| {
        probe
            .points()
            .into_iter()
            .filter_map(|point| probe.input_at(point, variant))
            .collect::<Vec<_>>()
    };
    [at(None), variants.iter().flat_map(|variant| at(Some(variant))).collect()]
}

#[track_caller]
fn check(body: &str, own: &[&str], varied: &str) {
    let [found, variants] = inputs(body);
    assert_eq!(found, own, "{body}");
    assert!(variants.iter().any(|input| input == varied), "{body} gave {variants:#?}");
}

#[test]
fn the_subject_of_each_form_of_assertion_is_varied() {
    for body in [
        "assert_eq!(f(7), 14, \"f of {}\", 7);",
        "assert_eq!(Some(14), f(7));",
        "let want = 14; let got = f(7); assert_eq!(want, got);",
        "let (n, want) = (7, 14); assert!(f(n) == want)",
        "assert!(!f(7).is_err());",
        "assert!(matches!(f(7), Kind::Even(14)));",
        "assert!((f(7) - 14.0).abs() < 1e-9);",
        "assert!(f(7).contains(\"14\"));",
        "insta::assert_snapshot!(f(7), @\"14\");",
        "for (n, want) in [(7, 14)] { assert_eq!(f(n), want); }",
        "f(7);",
    ] {
        check(body, &["f(7)"], "f(8)");
        let [_, variants] = inputs(body);
        assert!(
            variants.iter().all(|it| it.starts_with("f(") && !it.contains("with")),
            "{variants:?}"
        );
    }
}

#[test]
fn variables_and_rows_are_written_out() {
    check(
        "let d = Day::new(29)\n.unwrap(); assert_eq!(d.next(), X);",
        &["Day::new(29).unwrap().next()"],
        "Day::new(30).unwrap().next()",
    );
    check("let n = 1 + 2; assert_eq!(f(n * 5), 0);", &["f((1 + 2) * 5)"], "f((1 + 3) * 5)");
    let table =
        "let rows = vec![(-5, 1), (9u8, 2)]; for &(a, b) in rows.iter() { assert_eq!(f(a), b); }";
    check(table, &["f(-5)", "f(9u8)"], "f(8u8)");
}

#[test]
fn texts_lists_and_limits_have_neighbours() {
    check(r#"assert!(run("--width=7"));"#, &[r#"run("--width=7")"#], r#"run("--width=8")"#);
    check(r#"assert_eq!(f(""), "");"#, &[r#"f("")"#], r#"f("a")"#);
    check("assert_eq!(f(&[3, 8]), 8);", &["f(&[3, 8])"], "f(&[3, 8, 9])");
    check("assert_eq!(f(vec![3, 8]), 8);", &["f(vec![3, 8])"], "f(vec![3])");
    check("assert_eq!(f(u8::MAX), 0);", &["f(u8::MAX)"], "f(254u8)");
}

#[test]
fn a_check_of_state_names_the_earlier_call_that_differs() {
    let body = "let c = Cache::new(2); c.put(1); assert!(c.has(1)); c.put(70); assert!(c.has(1));";
    for varied in
        ["c.has(1) with Cache::new(3)", "c.has(1) #2 with c.put(71)", "c.has(1) without c.put(1)"]
    {
        check(body, &["c.has(1)", "c.has(1) #2"], varied);
    }
    assert!(!inputs(body)[1].contains(&"c.has(1) with c.put(71)".into()));
}

#[test]
fn constants_patterns_messages_and_programs_are_left_alone() {
    let body = r#"const N: usize = 4; let a: [u8; 4] = [0; 4]; println!("{}", 5);
        let out = Command::new("ls").output().expect("no ls");
        match g::<3>(a, 7 as u8) { 1 => assert!(out.ok), _ => panic!("no") }"#;
    assert!(probe(body).slots.is_empty());
}

#[test]
fn a_step_past_a_limit_or_out_of_order_is_not_near() {
    let distance = |from: Input, to: Input| {
        from.neighbours(&[]).into_iter().find(|(it, _)| *it == to).map(|it| it.1)
    };
    let list = |items: &[i128]| Input::List(items.iter().copied().map(Input::Integer).collect());
    assert_eq!(distance(Input::Integer(100), Input::Integer(99)), Some(Distance::Near));
    assert_eq!(distance(Input::Integer(100), Input::Integer(101)), Some(Distance::Far));
    assert_eq!(distance(list(&[3, 8]), list(&[8, 3])), Some(Distance::Odd));
}

#[test]
fn paths_and_hosts_are_varied_only_in_isolation() {
    let safe = |body: &str| {
        let probe = probe(body);
        let needs_isolation = probe.needs_isolation();
        let variants = probe.variants(500).into_iter().filter(|it| !needs_isolation(it));
        Vec::from_iter(variants.map(|it| it.input.source()))
    };
    assert_eq!(safe(r#"assert!(clean("/tmp/x1")); assert!(get("10.0.0.1:80"));"#), [""; 0]);
    let of_program = safe(r#"assert!(Command::new(BIN).arg("n=7").status()?.success());"#);
    assert!(
        !of_program.is_empty() && of_program.iter().all(|it| it.starts_with("\"n=")),
        "{of_program:?}"
    );
    assert!(safe(r#"assert!(f("ab"));"#).contains(&"\"a\"".into()));
}

#[test]
fn odd_literals_and_doubling_variables_are_read_without_a_panic() {
    let doubling: String = (0..40).map(|n| format!("let v{} = f(v{n}, v{n});", n + 1)).collect();
    for body in [
        format!("let v0 = 1; {doubling} assert!(v40);"),
        format!("assert!(f({}, {}, 1e308, '\\u{{10ffff}}', b\"\", \"é\", \"\\0\"));", i128::MAX, u128::MAX),
        "assert!(f(&[\"\"], vec![true], r\"a\nb\", -0.0)); assert!{g(1)} assert_eq!(); assert!(S { a })".into(),
    ] {
        assert!(!inputs(&body)[1].is_empty());
    }
}

#[test]
fn the_case_of_a_macro_is_varied_except_for_its_last_literal() {
    let probe = probes("case!(seven: [7] => 14);", Some("seven"), Lists::Resized).remove(0);
    let variants = probe.variants(50);
    let inputs =
        Vec::from_iter(variants.iter().flat_map(|it| probe.input_at(probe.points()[0], Some(it))));
    assert_eq!(inputs[0], "case!(seven: [8] => 14)");
    assert!(inputs.iter().all(|it| it.ends_with("=> 14)")), "{inputs:?}");
}
