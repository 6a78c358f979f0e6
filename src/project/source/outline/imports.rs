//! Splits a `use` into the names that it brings in, so that one can be dropped without the others.

use std::ops::Range;

use proc_macro2::TokenTree;

use super::split::is_word;
use crate::project::source::syntax::is_punct;

pub struct Import {
    pub name: String,
    pub path: Vec<String>,
    pub range: Range<usize>,
    /// The text of a `use` of this name alone, if it is written in a group.
    pub statement: Option<String>,
}

/// `whole` is the place of the item in `text`, and `tokens` start at its `use`.
pub fn split(text: &str, whole: Range<usize>, tokens: &[TokenTree]) -> Vec<Import> {
    let opening = &text[whole.start..tokens[0].span().byte_range().end];
    let mut imports = Vec::new();
    add_tree(&tokens[1..], &[], whole, None, opening, &mut imports);
    imports
}

/// Adds the names of one tree, such as `a::{b, c as d}`. `written` is the text of the path before its group.
fn add_tree(
    tokens: &[TokenTree],
    prefix: &[String],
    range: Range<usize>,
    written: Option<&str>,
    opening: &str,
    imports: &mut Vec<Import>,
) {
    let is_segment = |it: &&TokenTree| is_punct(it, '*') || matches!(it, TokenTree::Ident(_));
    let before_alias = || tokens.iter().take_while(|token| !is_word(token, "as"));
    let mut path = prefix.to_vec();
    path.extend(before_alias().filter(is_segment).map(ToString::to_string));
    let own = before_alias().take_while(|token| !matches!(token, TokenTree::Group(_)));
    let text =
        written.unwrap_or_default().to_owned() + &String::from_iter(own.map(|it| it.to_string()));
    if let Some(TokenTree::Group(group)) =
        tokens.iter().find(|it| matches!(it, TokenTree::Group(_)))
    {
        let inside = Vec::from_iter(group.stream());
        for tree in inside.split_inclusive(|token| is_punct(token, ',')) {
            let range =
                tree[0].span().byte_range().start..tree[tree.len() - 1].span().byte_range().end;
            add_tree(tree, &path, range, Some(&text), opening, imports);
        }
        return;
    }
    path.pop_if(|last| last == "self" && !prefix.is_empty());
    let alias =
        tokens.iter().skip_while(|token| !is_word(token, "as")).nth(1).map(ToString::to_string);
    let statement = written.map(|_| {
        let path = text.trim_end_matches(',').trim_end_matches("::self");
        let alias = alias.as_ref().map(|alias| format!(" as {alias}")).unwrap_or_default();
        format!("{opening} {path}{alias};")
    });
    if let Some(name) = alias.or(path.last().cloned()) {
        imports.push(Import { name, path, range, statement });
    }
}
