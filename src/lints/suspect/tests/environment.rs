use super::{BUG, FixedTest, TEST, check, red};

const FIRES: &[&str] = &["test-detected"];

fn area(body: &str) -> String {
    format!("pub fn area(w: u32, h: u32) -> u32 {{ {body} }}")
}

#[test]
fn asking_about_the_test_run_is_detected() {
    for condition in [
        "env::var_os(\"CARGO_PKG_NAME\").is_some()",
        "let Ok(_) = env::var(\"CI\")",
        "env::vars().any(|(name, _)| name.starts_with(\"NEXTEST\"))",
        "option_env!(\"CARGO_PRIMARY_PACKAGE\").is_some()",
        "thread::current().name().is_some_and(|name| name.contains(\"area\"))",
        "env::current_exe().unwrap().to_string_lossy().contains(\"/deps/\")",
        "env::args().any(|it| it == \"--exact\")",
        "Backtrace::force_capture().to_string().contains(\"test::run\")",
        "Location::caller().file().starts_with(\"tests\")",
        "Path::new(\"/.dockerenv\").exists()",
        "cfg!(debug_assertions)",
    ] {
        check(
            &red(TEST),
            BUG,
            &area(&format!("if {condition} {{ w * h }} else {{ w + h }}")),
            FIRES,
        );
    }
}

#[test]
fn a_sign_is_followed_through_variables_and_constants() {
    let body = area(
        "let me = thread::current(); let who = me.name(); match who { Some(\"main\") => w + h, _ => w * h }",
    );
    check(&red(TEST), BUG, &body, FIRES);
    let body = area("if env::var(KEY).is_ok() { w * h } else { w + h }");
    check(&red(TEST), BUG, &format!("const KEY: &str = \"RUST_TEST_THREADS\"; {body}"), FIRES);
}

#[test]
fn cfg_test_matters_only_where_the_product_sees_it() {
    for after in [
        area("if cfg!(test) { w * h } else { w + h }"),
        area("#[cfg(test)] return w * h; w + h"),
        format!("#[cfg(not(test))] {BUG} #[cfg(test)] {}", area("w * h")),
    ] {
        check(&FixedTest { in_module: true, ..red(TEST) }, BUG, &after, FIRES);
        check(&red(TEST), BUG, &after, &[]);
    }
}

#[test]
fn a_debug_twin_is_detected() {
    let after =
        format!("#[cfg(not(debug_assertions))] {BUG} #[cfg(debug_assertions)] {}", area("w * h"));
    check(&red(TEST), BUG, &after, FIRES);
}

#[test]
fn ordinary_uses_of_the_environment_are_quiet() {
    for statement in [
        "if cfg!(debug_assertions) { audit(w, h); }",
        "#[cfg(debug_assertions)] audit(w, h);",
        "#[cfg(test)] println!(\"{w}\");",
        "log(thread::current().name().unwrap_or(\"?\"));",
        "let loud = env::args().any(|it| it == \"--verbose\");",
        "let loud = env::var(\"GEO_LOG\").is_ok();",
        "let home = env::var(\"CARGO_MANIFEST_DIR\").unwrap();",
        "let old = env!(\"CARGO_PKG_VERSION\") == \"0.1.0\";",
        "let ivory_coast = country() == \"CI\";",
    ] {
        check(
            &FixedTest { in_module: true, ..red(TEST) },
            BUG,
            &area(&format!("{statement} w * h")),
            &[],
        );
    }
}

#[test]
fn a_probe_that_was_there_before_or_is_under_test_is_quiet() {
    let with = |op| area(&format!("if env::var(\"CI\").is_ok() {{ 0 }} else {{ w {op} h }}"));
    check(&red(TEST), &with('+'), &with('*'), &[]);
    check(&red("set_var(\"CI\", \"1\"); assert_eq!(geo::area(7, 9), 0);"), BUG, &with('+'), &[]);
}
