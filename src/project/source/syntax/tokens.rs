//! Source as tokens, with layout and comments gone.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;

/// Identifiers, and the contents of string literals after a leading `"`.
pub type WordSet = BTreeSet<String>;

const MAX_DEPTH: usize = 8_000;
/// A bracket costs the parser about as much stack as this many operators.
const GROUP_DEPTH: usize = 20;

/// The tokens of a file, unless it nests so deeply that parsing could overflow the stack.
pub fn lex(source: &str) -> Option<TokenStream> {
    debug_assert!(!super::IS_SPARE.get(), "spans last only inside `with_deep_stack`");
    let source = source.trim_start_matches('\u{feff}');
    let has_shebang = source.starts_with("#!/");
    let start = source.find('\n').filter(|_| has_shebang).unwrap_or(0);
    let tokens: TokenStream = source[start..].replace("\r\n", "\n").parse().ok()?;
    is_parsable(&tokens).then_some(tokens)
}

/// Whether parsing is safe for the stack. Tokens that did not come from [`lex`] need this check.
pub fn is_parsable(tokens: &TokenStream) -> bool {
    is_shallow(tokens.clone(), 0)
}

/// Every token of an unbroken expression may be one more level of the tree, as in `!!!!x`.
fn is_shallow(tokens: TokenStream, base: usize) -> bool {
    let mut run = 0;
    let mut angles = 0_usize;
    let mut after_block = false;
    with_attribute_marks(tokens).all(|(token, is_attribute)| {
        if is_attribute {
            return is_shallow_inside(token, base + run + angles);
        }
        run += 1;
        match &token {
            TokenTree::Punct(punct) => match punct.as_char() {
                ';' => (run, angles) = (0, 0),
                ',' => run = 0,
                '<' => angles += 1,
                '>' => angles = angles.saturating_sub(1),
                _ => {}
            },
            TokenTree::Ident(word) if after_block && word != "else" && word != "as" => run = 0,
            TokenTree::Literal(_) if after_block => run = 0,
            _ => {}
        }
        after_block = is_block(&token);
        let depth = base + run + angles;
        depth < MAX_DEPTH && is_shallow_inside(token, depth)
    })
}

fn is_shallow_inside(token: TokenTree, depth: usize) -> bool {
    let TokenTree::Group(group) = token else { return true };
    depth < MAX_DEPTH && is_shallow(group.stream(), depth + GROUP_DEPTH)
}

/// Each token, and whether it is part of an attribute. Attributes and doc comments are a list, however many.
fn with_attribute_marks(tokens: TokenStream) -> impl Iterator<Item = (TokenTree, bool)> {
    let mut is_open = false;
    tokens.into_iter().map(move |token| {
        let is_bracket =
            matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket);
        let is_attribute =
            is_punct(&token, '#') || is_open && (is_bracket || is_punct(&token, '!'));
        is_open = is_attribute && !is_bracket;
        (token, is_attribute)
    })
}

/// Whether a token is a group in braces.
pub fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// A group with other tokens inside, and the delimiter and span of `group`.
pub fn regroup(group: &Group, inside: TokenStream) -> TokenTree {
    let mut changed = Group::new(group.delimiter(), inside);
    changed.set_span(group.span());
    TokenTree::Group(changed)
}

pub fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn without_docs(tokens: TokenStream) -> Vec<TokenTree> {
    let mut kept: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let is_doc = matches!(&token, TokenTree::Group(group)
            if group.delimiter() == Delimiter::Bracket
                && group.stream().into_iter().next().is_some_and(|word| word.to_string() == "doc"));
        match kept.as_slice() {
            [rest @ .., hash] if is_doc && is_punct(hash, '#') => kept.truncate(rest.len()),
            [rest @ .., hash, bang] if is_doc && is_punct(hash, '#') && is_punct(bang, '!') => {
                kept.truncate(rest.len())
            }
            _ => kept.push(token),
        }
    }
    kept
}

/// Text that is the same for two pieces of code that differ only as rustfmt or a comment would
/// make them differ.
pub fn canonical(code: &impl ToTokens) -> String {
    let mut parts = Vec::new();
    flatten(code.to_token_stream(), &mut parts);
    parts.join(" ")
}

fn flatten(tokens: TokenStream, parts: &mut Vec<String>) {
    let ends_with = |parts: &[String], part: &str| parts.last().is_some_and(|last| last == part);
    for token in without_docs(tokens) {
        let TokenTree::Group(group) = &token else {
            if !(is_punct(&token, ',') && (ends_with(parts, ",") || ends_with(parts, "}"))) {
                parts.push(token.to_string());
            }
            continue;
        };
        // rustfmt adds and removes the braces around the body of an arm or closure.
        let is_arm = matches!(parts.as_slice(), [.., a, b] if a == "=" && b == ">");
        let is_bare = is_block(&token)
            && (is_arm || ends_with(parts, "|"))
            && !group.stream().into_iter().any(|inner| is_punct(&inner, ';'));
        if is_bare {
            flatten(group.stream(), parts);
            if is_arm && !ends_with(parts, "}") {
                parts.push(",".into());
            }
            continue;
        }
        let (open, close) = match group.delimiter() {
            Delimiter::Brace => ("{", "}"),
            Delimiter::Bracket => ("[", "]"),
            Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
        };
        parts.push(open.into());
        flatten(group.stream(), parts);
        parts.pop_if(|last| last == ",");
        parts.push(close.into());
    }
}

/// Everything that `code` mentions, also inside macros and `{captures}` of format strings.
pub fn words(code: &impl ToTokens) -> WordSet {
    let mut found = WordSet::new();
    let mut pending = vec![code.to_token_stream()];
    while let Some(tokens) = pending.pop() {
        for token in without_docs(tokens) {
            match token {
                TokenTree::Group(group) => pending.push(group.stream()),
                TokenTree::Ident(word) => {
                    found.insert(word.to_string());
                }
                TokenTree::Literal(literal)
                    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) =>
                {
                    let text = text.value();
                    found.extend(captures(&text).map(String::from));
                    found.insert(format!("\"{text}"));
                }
                _ => {}
            }
        }
    }
    found
}

/// The words in `start`, and all that can be reached from them through `next`.
pub fn reachable<I: IntoIterator<Item = String>>(
    start: impl IntoIterator<Item = String>,
    next: impl Fn(&str) -> I,
) -> WordSet {
    let mut found = WordSet::new();
    let mut pending = Vec::from_iter(start);
    while let Some(word) = pending.pop() {
        if found.insert(word.clone()) {
            pending.extend(next(&word));
        }
    }
    found
}

fn captures(text: &str) -> impl Iterator<Item = &str> {
    text.split('{')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once(['}', ':'])?.0))
        .filter(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::source::syntax::with_deep_stack;

    fn is_read(source: String) -> bool {
        with_deep_stack(|| lex(&source).is_some())
    }

    #[test]
    fn a_long_flat_file_is_not_deep() {
        assert!(is_read("#[test] fn t() { assert!(true); }\n".repeat(3000)));
        assert!(is_read("//! One more line.\n".repeat(9000)));
    }

    #[test]
    fn attributes_do_not_hide_depth() {
        assert!(!is_read(format!("const N: bool = {}true;", "!#[a]".repeat(9000))));
        assert!(!is_read(format!("{}{}", "#[a = ".repeat(500), "]".repeat(500))));
    }
}
