//! Whether a test file means the same in company as it does alone.

use syn::visit::{self, Visit};

use super::Tokens;
use super::syntax::{lex, parse, with_deep_stack};

/// Words that show a file to know, or to alter, the crate or the process that it is in.
const TELLING_WORDS: &[&str] = &[
    "extern",
    "type_name",
    "type_name_of_val",
    "current_exe",
    "args",
    "args_os",
    "current",
    "Backtrace",
    "insta",
    "macro_use",
    "macro_export",
    "global_allocator",
    "no_mangle",
    "export_name",
    "link_section",
    "test_runner",
];

const PLAIN_ATTRIBUTES: &[&str] = &[
    "test",
    "should_panic",
    "ignore",
    "cfg",
    "cfg_attr",
    "derive",
    "default",
    "doc",
    "inline",
    "cold",
    "track_caller",
    "must_use",
    "repr",
    "non_exhaustive",
    "allow",
    "expect",
    "warn",
    "deny",
    "path",
    "rustfmt::skip",
    "serde",
    "tokio::test",
    "rstest",
    "case",
    "values",
    "fixture",
    "!doc",
    "!allow",
    "!expect",
    "!warn",
    "!deny",
];

const PLAIN_MACROS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "matches",
    "panic",
    "unreachable",
    "unimplemented",
    "todo",
    "vec",
    "format",
    "format_args",
    "print",
    "println",
    "eprint",
    "eprintln",
    "dbg",
    "write",
    "writeln",
    "concat",
    "stringify",
    "cfg",
    "env",
    "option_env",
    "line",
    "file",
    "include_str",
    "include_bytes",
    "thread_local",
    "json",
    "pin",
    "join",
    "select",
    "anyhow",
    "bail",
    "ensure",
];

const PLAIN_DERIVES: &[&str] = &[
    "Clone",
    "Copy",
    "Debug",
    "Default",
    "PartialEq",
    "Eq",
    "PartialOrd",
    "Ord",
    "Hash",
    "Serialize",
    "Deserialize",
];

/// Why a test (the first source) and its helpers need a binary of their own. Only forms that are known to
/// be harmless may share one.
pub fn obstacle(sources: &[String], tokens: &Tokens, edition: &str) -> Option<String> {
    if edition == "2015" {
        return Some("edition 2015 starts paths at the crate root".into());
    }
    let word = TELLING_WORDS
        .iter()
        .find(|word| tokens.words.contains(**word))
        .map(|word| format!("`{word}`"));
    let attribute =
        tokens.attributes.iter().find(|name| !PLAIN_ATTRIBUTES.contains(&name.as_str()));
    let is_unknown = |name: &&String| {
        !PLAIN_MACROS.contains(&name.as_str()) && !tokens.defined_macros.contains(*name)
    };
    let invoked = tokens.macros.iter().find(is_unknown).map(|name| format!("`{name}!`"));
    let variable = tokens.strings.get("CARGO_CRATE_NAME").cloned();
    let form = || {
        sources.iter().enumerate().find_map(|(index, source)| {
            let Some(file) = parse(source) else {
                return Some("syntax that cannot be read".to_owned());
            };
            let mut finder = Finder { found: None };
            finder.visit_file(&file);
            finder.found.or_else(|| leaves_its_module(source, index > 0)).map(str::to_owned)
        })
    };
    let found = word
        .or(attribute.map(|name| format!("the attribute `{name}`")))
        .or(invoked)
        .or(variable)
        .or_else(|| with_deep_stack(form));
    found.map(|what| format!("it uses {what}"))
}

/// Whether a path starts at the crate root or climbs out of the test.
fn leaves_its_module(source: &str, is_helper: bool) -> Option<&'static str> {
    fn scan(stream: proc_macro2::TokenStream, depth: usize) -> Option<&'static str> {
        use proc_macro2::TokenTree::{Group, Ident};
        let trees: Vec<_> = stream.into_iter().collect();
        let word = |at: Option<usize>| match at.and_then(|at| trees.get(at)) {
            Some(Ident(word)) => word.to_string(),
            _ => String::new(),
        };
        trees.iter().enumerate().find_map(|(at, tree)| match tree {
            Group(_) if word(at.checked_sub(1)) == "pub" => None,
            Group(group) => {
                scan(group.stream(), depth + usize::from(word(at.checked_sub(2)) == "mod"))
            }
            Ident(word) if word == "crate" => Some("a `crate::` path"),
            Ident(first) if first == "super" && (depth == 0 || word(Some(at + 3)) == "super") => {
                Some("a `super::` path")
            }
            _ => None,
        })
    }
    scan(lex(source)?, usize::from(is_helper))
}

struct Finder {
    found: Option<&'static str>,
}

impl Visit<'_> for Finder {
    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        self.found = self.found.or(block.trait_.as_ref().map(|_| "a trait impl"));
        visit::visit_item_impl(self, block);
    }

    fn visit_item_macro(&mut self, call: &syn::ItemMacro) {
        let hides_impl = Tokens::of([call.mac.tokens.to_string().as_str()]).has_any(&["impl"]);
        self.found = self.found.or(hides_impl.then_some("an impl inside a macro"));
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let words = || {
            Tokens::of([quote::ToTokens::to_token_stream(&attribute.meta).to_string().as_str()])
                .words
        };
        let is_plain = |word: &String| {
            matches!(word.as_str(), "derive" | "serde") || PLAIN_DERIVES.contains(&word.as_str())
        };
        if attribute.path().is_ident("derive") && !words().iter().all(is_plain) {
            self.found = Some("a custom derive");
        }
    }
}

/// Whether its tests may hold something that is one for the whole machine, such as a port or a fixed path.
/// `cargo test` runs one file at a time, and a lock between threads does not work between processes.
pub fn needs_the_machine_to_itself(tokens: &Tokens) -> bool {
    let names_a_port = |text: &String| {
        text.rsplit_once(':').is_some_and(|(_, port)| port.parse().is_ok_and(|port: u16| port > 0))
    };
    let has_own_dir = tokens.has_any(&["tempfile", "tempdir", "TempDir", "assert_fs"]);
    tokens.has_any(&["serial", "file_serial"])
        || tokens.has_any(&["static"]) && tokens.has_any(&["Mutex", "RwLock", "Once"])
        || tokens.has_any(&["bind"]) && tokens.strings.iter().any(names_a_port)
        || !has_own_dir && (tokens.writes_files() || tokens.has_any(&["temp_dir"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(source: &str) -> bool {
        obstacle(&[source.to_owned()], &Tokens::of([source]), "2021").is_none()
    }

    #[test]
    fn ordinary_files_share() {
        for source in [
            "//! A finding.\n#![allow(unused)] use calc::*; #[test] fn t() { if !(true) { \
             assert_eq!(vec![1], [1]); } }",
            "#[derive(Debug, serde::Deserialize)] pub(crate) struct S; impl S { fn f() {} }",
            "mod inner { use super::*; #[test] fn t() {} }",
            "macro_rules! same { ($a:expr) => { assert!($a) } } #[tokio::test] async fn t() { \
             same!(true) }",
        ] {
            assert!(shares(source), "{source}");
        }
    }

    #[test]
    fn forms_that_can_tell_or_spread_do_not() {
        for source in [
            "fn t() { assert!(crate::f()) }",
            "use super::x;",
            "#[macro_use] extern crate calc;",
            "#![cfg(feature = \"f\")]",
            "fn t() { impl PartialEq<S> for u8 {} }",
            "fn t() { std::any::type_name::<u8>(); }",
            "fn t() { module_path!(); }",
            "fn t() { insta::assert_snapshot!(1); }",
            "#[global_allocator] static A: B = B;",
            "fn t() { std::env::current_exe(); }",
            "#[ctor::ctor] fn early() {}",
            "#[derive(Registered)] struct S;",
            "fn t( {",
        ] {
            assert!(!shares(source), "{source}");
        }
        assert!(obstacle(&[String::new()], &Tokens::default(), "2015").is_some());
    }

    #[test]
    fn a_fixed_port_or_path_runs_by_itself() {
        let alone = |source| needs_the_machine_to_itself(&Tokens::of([source]));
        assert!(
            alone("bind(\"127.0.0.1:8080\")")
                && alone("fs::write(\"out\", x)")
                && alone("#[serial] fn t() {}")
        );
        assert!(!alone("bind(\"127.0.0.1:0\")") && !alone("fs::write(tempfile::tempdir(), x)"));
    }
}
