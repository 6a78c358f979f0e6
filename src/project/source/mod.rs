//! The model of Rust source: tokens, definitions, tests and the module tree.

pub mod assertion_sites;
pub mod doctest;
pub mod file_deps;
pub mod item_index;
pub mod module_tree;
pub mod outline;
pub mod shape;
pub mod sharing;
pub mod syntax;
pub mod text_scan;

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use syntax::{TestAttributes, TestFile, is_parsable, is_punct, lex, parse, with_deep_stack};

/// The words, macros, attributes and strings in some sources. They are read from tokens, so those
/// inside macro calls count too.
#[derive(Default)]
pub struct Tokens {
    pub words: BTreeSet<String>,
    /// The last segment of each macro that is invoked.
    pub macros: BTreeSet<String>,
    pub defined_macros: BTreeSet<String>,
    /// The path of each attribute, with `!` in front of an inner one.
    pub attributes: BTreeSet<String>,
    /// The value of each string literal outside attributes.
    pub strings: BTreeSet<String>,
}

impl Tokens {
    /// Reads `sources`, leaving out those that cannot be split into tokens.
    pub fn of<'a>(sources: impl IntoIterator<Item = &'a str>) -> Self {
        let sources: Vec<&str> = sources.into_iter().collect();
        with_deep_stack(|| {
            let mut tokens = Self::default();
            sources.iter().copied().filter_map(lex).for_each(|stream| tokens.add(stream));
            tokens
        })
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.words.contains(*word))
    }

    fn add(&mut self, stream: TokenStream) {
        let trees: Vec<TokenTree> = stream.into_iter().collect();
        for (at, tree) in trees.iter().enumerate() {
            let follows =
                |back: usize, c| at.checked_sub(back).is_some_and(|at| is_punct(&trees[at], c));
            match tree {
                TokenTree::Ident(word) => {
                    if follows(1, '!') && at >= 2 && trees[at - 2].to_string() == "macro_rules" {
                        self.defined_macros.insert(word.to_string());
                    }
                    self.words.insert(word.to_string());
                }
                TokenTree::Literal(literal) => {
                    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) {
                        self.strings.insert(text.value());
                    }
                }
                TokenTree::Group(group) => {
                    let is_inner = follows(1, '!') && follows(2, '#');
                    if group.delimiter() == Delimiter::Bracket && (is_inner || follows(1, '#')) {
                        let path = leading_path(group.stream());
                        let is_comment = path == "doc";
                        self.attributes.insert(if is_inner { format!("!{path}") } else { path });
                        if is_comment {
                            continue;
                        }
                    } else if follows(1, '!')
                        && let [.., TokenTree::Ident(name), _] = &trees[..at]
                        && !["if", "while", "return", "match", "in"].iter().any(|word| name == word)
                    {
                        self.macros.insert(name.to_string());
                    }
                    self.add(group.stream());
                }
                TokenTree::Punct(_) => {}
            }
        }
    }

    /// Whether the code itself seems to write files.
    pub fn writes_files(&self) -> bool {
        let writes = [
            "OpenOptions",
            "create_dir",
            "create_dir_all",
            "remove_file",
            "remove_dir_all",
            "hard_link",
            "set_permissions",
        ];
        self.has_any(&writes)
            || self.has_any(&["fs"]) && self.has_any(&["write", "copy", "rename"])
            || self.has_any(&["File"]) && self.has_any(&["create", "create_new", "options"])
    }
}

fn leading_path(stream: TokenStream) -> String {
    let is_path = |tree: &TokenTree| is_punct(tree, ':') || matches!(tree, TokenTree::Ident(_));
    stream.into_iter().take_while(is_path).map(|tree| tree.to_string()).collect()
}

/// Whether these files may define a test. Only the compiler can be sure of a macro, or of a file that
/// does not parse.
pub fn may_have_tests(sources: &[String]) -> bool {
    let makes_tests = |path: &String| TestAttributes::Possible.contains(path);
    let calls_a_macro =
        |item: &syn::Item| matches!(item, syn::Item::Macro(call) if call.ident.is_none());
    let may_have = |source: &String| match parse(source) {
        Some(file) => {
            Tokens::of([source.as_str()]).attributes.iter().any(makes_tests)
                || file.items.iter().any(calls_a_macro)
        }
        None => source.contains("test]"),
    };
    with_deep_stack(|| sources.iter().any(may_have))
}

/// Whether `source` is Rust that nests more deeply than any analysis here will read.
pub fn is_too_deep(source: &str) -> bool {
    with_deep_stack(|| source.parse().is_ok_and(|tokens: TokenStream| !is_parsable(&tokens)))
}

/// The tests that a file spells out, by their paths within it, and whether each is ignored.
pub fn test_names(source: &str) -> Vec<(String, bool)> {
    with_deep_stack(|| {
        let file = TestFile::read([source]);
        file.tests().map(|test| (test.full_name(), test.attr("ignore").is_some())).collect()
    })
}

/// The text of the leading `//!` comment.
pub fn leading_doc_comment(source: &str) -> String {
    let is_preamble = |line: &&str| {
        line.is_empty()
            || line.starts_with("#!")
            || line.starts_with("//") && !line.starts_with("//!")
    };
    let lines = source.lines().map(str::trim).skip_while(is_preamble);
    let comment = lines.map_while(|line| line.strip_prefix("//! ").or(line.strip_prefix("//!")));
    Vec::from_iter(comment).join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_in_a_comment_or_a_cfg_is_not_a_test() {
        let check = |source: &str| may_have_tests(&[source.to_owned()]);
        assert!(
            check("#[test] fn t() {}")
                && check("#[tokio::test] async fn t() {}")
                && check("cases! { a, b }")
        );
        assert!(check("#[test] fn t( {"), "the compiler's own error says more than a refusal");
        assert!(!check("// #[test]\n/// #[test]\n#[cfg(test)] fn t() {}") && !check(""));
    }

    #[test]
    fn the_finding_is_the_leading_inner_comment() {
        assert_eq!(
            leading_doc_comment("// licence\n\n//! Sums\n//!\n//!   wrap.\nuse x;\n//! no"),
            "Sums\n\n  wrap."
        );
        assert_eq!(leading_doc_comment("use x;\n//! no"), "");
    }
}
