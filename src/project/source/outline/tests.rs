use super::*;

fn outline(text: &str) -> Outline {
    Outline::of_rust(text, &ModuleDirs::of_file("src/lib.rs", true), false)
}

/// Lists the path and the text of each item that `is_wanted`.
fn listed<'a>(outline: &'a Outline, is_wanted: fn(&Item) -> bool) -> Vec<(String, &'a str)> {
    let describe = |item: &'a Item| {
        let path = outline.scopes[item.scope].path.iter().chain([&item.name]);
        (Vec::from_iter(path.map(String::as_str)).join("/"), outline.source(item).trim())
    };
    outline.items.iter().filter(|item| is_wanted(item)).map(describe).collect()
}

#[test]
fn tests_are_found_in_modules_and_macro_calls_in_any_edition() {
    let outline = outline(
        "#!/usr/bin/env x\r\nconst É: S = S { a: 1 }; trait T { fn f(u8); }\r\n\
         #[cfg(test)] mod tests { /// Why.\r\n#[tokio::test] async fn a() { try!(é) }\r\n\
         proptest! { #![proptest_config(c)] #[test] fn b(n in 0..9) {} } sum!(c, 1); }",
    );
    assert_eq!(
        listed(&outline, |item| matches!(item.kind, ItemKind::Test | ItemKind::Call(_))),
        [
            ("tests/a".into(), "/// Why.\n#[tokio::test] async fn a() { try!(é) }"),
            ("tests/proptest!/b".into(), "#[test] fn b(n in 0..9) {}"),
            ("tests/c".into(), "sum!(c, 1);"),
        ]
    );
    let product = listed(&outline, |item| !item.is_test_only);
    assert_eq!(Vec::from_iter(product.iter().map(|(name, _)| name)), ["É", "T"]);
}

#[test]
fn each_name_of_a_use_stands_alone() {
    let outline = outline("#[cfg(unix)] pub use a::{self, b::{c as d, *}};\nuse e::f;");
    assert_eq!(
        listed(&outline, |_| true),
        [
            ("a".into(), "#[cfg(unix)] pub use a;"),
            ("d".into(), "#[cfg(unix)] pub use a::b::c as d;"),
            ("*".into(), "#[cfg(unix)] pub use a::b::*;"),
            ("f".into(), "use e::f;"),
        ]
    );
    assert_eq!(&outline.text[outline.items[1].range.clone()], "c as d,");
    assert_eq!(outline.items[1].conditions, ["cfg(unix)"]);
}

#[test]
fn examples_are_named_after_their_items_and_other_languages_are_left_out() {
    let outline = outline(
        "//! ```text\n//! no\n//! ```\nimpl<T> Cart<T> {\n    /// ```\n    /// f();\n    /// ```\n    fn total() {}\n}",
    );
    assert_eq!(
        listed(&outline, |item| item.kind == ItemKind::Example),
        [("impl < T > Cart < T >/Cart::total".into(), "/// ```\n    /// f();\n    /// ```")]
    );
}

#[test]
fn text_that_is_not_rust_has_no_items_and_does_not_panic() {
    assert!(outline("fn a() { \"").items.is_empty());
    for text in [
        "#", "#[a]", "pub", "use", "use ;", "use {,};", "impl", "mod", "a!", "extern", "#![a]",
        "//!",
    ] {
        assert!(outline(text).items.iter().all(|item| item.kind != ItemKind::Test), "{text}");
    }
}
