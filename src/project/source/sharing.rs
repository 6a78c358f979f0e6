//! Decides whether a test file can share a binary, or the machine, with other test files.

use syn::visit::{self, Visit};

use super::Tokens;
use super::syntax::{STD_MACROS, lex, parse, with_deep_stack, words};

/// Words that show a file to know, or to alter, the crate or the process that it is in.
const CRATE_AWARE_WORDS: &[&str] = &[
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

const HARMLESS_ATTRIBUTES: &[&str] = &[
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

/// The harmless macros besides [`STD_MACROS`].
const HARMLESS_MACROS: &[&str] = &[
    "unimplemented",
    "todo",
    "format_args",
    "print",
    "println",
    "eprint",
    "eprintln",
    "dbg",
    "option_env",
    "line",
    "file",
    "thread_local",
    "json",
    "pin",
    "join",
    "select",
    "anyhow",
    "bail",
    "ensure",
];

const HARMLESS_DERIVES: &[&str] = &[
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

/// The reason why a test file needs a binary of its own.
#[derive(Debug, PartialEq, Eq, strum::Display)]
pub enum Unshareable {
    #[strum(to_string = "edition 2015 starts paths at the crate root")]
    Edition2015,
    #[strum(to_string = "it uses a `{0}::` path")]
    OuterPath(&'static str),
    #[strum(to_string = "it uses `{0}`")]
    Word(&'static str),
    #[strum(to_string = "it uses the attribute `{0}`")]
    Attribute(String),
    #[strum(to_string = "it uses `{0}!`")]
    Macro(String),
    /// Any other construct, with its description.
    #[strum(to_string = "it uses {0}")]
    Construct(&'static str),
}

impl Unshareable {
    /// Whether it only says that paths would resolve differently in a shared binary.
    pub fn is_about_paths(&self) -> bool {
        matches!(self, Self::Edition2015 | Self::OuterPath(_))
    }
}

/// The first reason why a test (the first source) and its helpers cannot share a binary. Only
/// constructs that are known to be harmless may share one.
pub fn unshareable_reason(
    sources: &[String],
    tokens: &Tokens,
    edition: &str,
) -> Option<Unshareable> {
    if edition == "2015" {
        return Some(Unshareable::Edition2015);
    }
    let word = CRATE_AWARE_WORDS.iter().copied().find(|word| tokens.words.contains(*word));
    let attribute =
        tokens.attributes.iter().find(|name| !HARMLESS_ATTRIBUTES.contains(&name.as_str()));
    let is_unknown = |name: &&String| {
        !STD_MACROS.iter().chain(HARMLESS_MACROS).any(|plain| plain == name)
            && !tokens.defined_macros.contains(*name)
    };
    let variable = Some("CARGO_CRATE_NAME").filter(|name| tokens.strings.contains(*name));
    let in_syntax = |(index, source): (usize, &String)| {
        let Some(file) = parse(source) else {
            return Some(Unshareable::Construct("syntax that cannot be read"));
        };
        let mut finder = ConstructFinder(None);
        finder.visit_file(&file);
        let path = || outer_path(source, index > 0).map(Unshareable::OuterPath);
        finder.0.map(Unshareable::Construct).or_else(path)
    };
    word.map(Unshareable::Word)
        .or(attribute.cloned().map(Unshareable::Attribute))
        .or(tokens.macros.iter().find(is_unknown).cloned().map(Unshareable::Macro))
        .or(variable.map(Unshareable::Construct))
        .or_else(|| with_deep_stack(|| sources.iter().enumerate().find_map(in_syntax)))
}

/// The first word of a path that starts at the crate root or climbs out of the test.
fn outer_path(source: &str, is_helper: bool) -> Option<&'static str> {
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
            Ident(word) if word == "crate" => Some("crate"),
            Ident(first) if first == "super" && (depth == 0 || word(Some(at + 3)) == "super") => {
                Some("super")
            }
            _ => None,
        })
    }
    scan(lex(source)?, usize::from(is_helper))
}

struct ConstructFinder(Option<&'static str>);

impl Visit<'_> for ConstructFinder {
    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        self.0 = self.0.or(block.trait_.as_ref().map(|_| "a trait impl"));
        visit::visit_item_impl(self, block);
    }

    fn visit_item_macro(&mut self, call: &syn::ItemMacro) {
        let hides_impl = words(&call.mac.tokens).contains("impl");
        self.0 = self.0.or(hides_impl.then_some("an impl inside a macro"));
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let is_plain = |word: &String| {
            matches!(word.as_str(), "derive" | "serde") || HARMLESS_DERIVES.contains(&word.as_str())
        };
        if attribute.path().is_ident("derive") && !words(&attribute.meta).iter().all(is_plain) {
            self.0 = Some("a custom derive");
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

/// Whether its tests seem to use no file, process, socket or clock, so that it matters little when they run.
pub fn only_computes(tokens: &Tokens) -> bool {
    let modules = ["env", "fs", "net", "path", "process", "time"];
    let items = ["Command", "Duration", "File", "Instant", "Path", "PathBuf", "include"];
    !tokens.has_any(&modules) && !tokens.has_any(&items) && !needs_the_machine_to_itself(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(source: &str) -> bool {
        unshareable_reason(&[source.to_owned()], &Tokens::of([source]), "2021").is_none()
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
    }

    #[test]
    fn only_outer_paths_and_edition_2015_are_about_paths() {
        for (source, edition, message, is_about_paths) in [
            ("", "2015", "edition 2015 starts paths at the crate root", true),
            ("use crate::x;", "2021", "it uses a `crate::` path", true),
            ("use super::x;", "2021", "it uses a `super::` path", true),
            ("extern crate x;", "2021", "it uses `extern`", false),
            ("#[ctor] fn f() {}", "2021", "it uses the attribute `ctor`", false),
            ("cases!();", "2021", "it uses `cases!`", false),
            ("impl A for B {}", "2021", "it uses a trait impl", false),
        ] {
            let reason =
                unshareable_reason(&[source.into()], &Tokens::of([source]), edition).unwrap();
            assert_eq!((&*reason.to_string(), reason.is_about_paths()), (message, is_about_paths));
        }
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
