//! Splits a file's tokens into items.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::attributes::Attributes;
use super::{Item, ItemKind, Outline, Scope, imports};
use crate::model::path;
use crate::project::file_role::may_be_for_tests;
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::syntax::{TestAttributes, is_block, is_punct};

/// The keywords that are followed by the name of what they define.
const DEFINERS: &[&str] =
    &["fn", "struct", "enum", "union", "trait", "type", "const", "static", "mod", "ref", "crate"];

pub fn read_file(outline: &mut Outline, tokens: TokenStream, dirs: &ModuleDirs) {
    read_scope(outline, tokens, 0, dirs);
    // A macro that makes tests is test code, with or without a `cfg`, and so is each call of it.
    let makes_tests = |item: &&Item| {
        item.kind == ItemKind::MacroRules && outline.text[item.range.clone()].contains("test]")
    };
    let macros = Vec::from_iter(outline.items.iter().filter(makes_tests).map(|it| it.name.clone()));
    let types = Vec::from_iter(outline.items.iter().filter(|item| item.kind == ItemKind::Other));
    let test_types = types.iter().filter(|item| item.is_test_only).map(|item| item.name.clone());
    let test_types = Vec::from_iter(test_types);
    for item in &mut outline.items {
        match &item.kind {
            ItemKind::MacroRules => item.is_test_only |= macros.contains(&item.name),
            ItemKind::Call(name) => item.is_test_only |= macros.contains(name),
            // A test's own type is always named, so its `new` need not answer to every `new`.
            ItemKind::Impl if test_types.contains(&item.defines[0]) => item.defines.truncate(1),
            _ => {}
        }
    }
}

fn read_scope(outline: &mut Outline, tokens: TokenStream, scope: usize, dirs: &ModuleDirs) {
    let tokens = Vec::from_iter(tokens);
    let mut rest = &tokens[..];
    while let [hash, bang, TokenTree::Group(group), after @ ..] = rest
        && is_punct(hash, '#')
        && is_punct(bang, '!')
    {
        let attributes = Attributes::of([group]);
        let own = &mut outline.scopes[scope];
        own.body.start = own.body.start.max(group.span().byte_range().end);
        // An inner doc comment runs to the end of its line.
        if outline.text[..own.body.start].rsplit('\n').next().is_some_and(|it| it.contains("//!")) {
            own.body.start = own.body.end.min(own.body.start + 1);
        }
        own.is_test_only |= attributes.is_test_only;
        own.conditions.extend(attributes.conditions.clone());
        // A macro that wraps tests takes its settings like this, such as the number of cases to try.
        if own.path.last().is_some_and(|name| name.ends_with('!')) {
            own.conditions.push(format!("#!{group}"));
        }
        add_included_docs(outline, &attributes, scope, dirs);
        rest = after;
    }
    while !rest.is_empty() {
        let (item, after) = rest.split_at(length_of_item(rest));
        add_item(outline, item, scope, dirs);
        rest = after;
    }
}

/// Finds the brackets of the attributes of an item that state one of `conditions`.
pub fn places_of(conditions: &[String], item: TokenStream) -> Vec<Range<usize>> {
    let tokens = Vec::from_iter(item);
    let states_one = |group: &&Group| {
        Attributes::of([*group]).conditions.iter().any(|it| conditions.contains(it))
    };
    split_attributes(&tokens)
        .0
        .into_iter()
        .filter(states_one)
        .map(|it| it.span().byte_range())
        .collect()
}

/// Splits the outer attributes off the start of an item.
fn split_attributes(mut tokens: &[TokenTree]) -> (Vec<&Group>, &[TokenTree]) {
    let mut attributes = Vec::new();
    while let [hash, TokenTree::Group(group), rest @ ..] = tokens
        && is_punct(hash, '#')
    {
        attributes.push(group);
        tokens = rest;
    }
    (attributes, tokens)
}

/// Skips the visibility and the qualifiers, up to the keyword that says what an item is.
fn skip_qualifiers(mut tokens: &[TokenTree]) -> &[TokenTree] {
    while let [first, next, ..] = tokens {
        let is_qualifier = match first {
            TokenTree::Ident(word) if word == "const" => {
                ["fn", "async", "unsafe", "extern"].iter().any(|word| is_word(next, word))
            }
            TokenTree::Ident(word) if word == "extern" => !is_word(next, "crate"),
            TokenTree::Ident(word) => {
                ["pub", "default", "async", "unsafe"].iter().any(|known| word == known)
            }
            TokenTree::Group(group) => group.delimiter() == Delimiter::Parenthesis,
            TokenTree::Literal(_) => true,
            TokenTree::Punct(_) => false,
        };
        if !is_qualifier {
            break;
        }
        tokens = &tokens[1..];
    }
    tokens
}

fn length_of_item(tokens: &[TokenTree]) -> usize {
    let body = skip_qualifiers(split_attributes(tokens).1);
    let starts_with = |word: &&str| body.first().is_some_and(|first| is_word(first, word));
    let needs_semicolon = ["use", "const", "static", "type"].iter().any(starts_with);
    let is_end = |token: &TokenTree| is_punct(token, ';') || !needs_semicolon && is_block(token);
    tokens.len() - body.len() + body.iter().position(is_end).map_or(body.len(), |end| end + 1)
}

fn add_item(outline: &mut Outline, tokens: &[TokenTree], scope: usize, dirs: &ModuleDirs) {
    let (groups, declaration) = split_attributes(tokens);
    let attributes = Attributes::of(groups);
    let body = skip_qualifiers(declaration);
    let (Some(first), Some(last)) = (tokens.first(), body.last()) else { return };
    let range = first.span().byte_range().start..last.span().byte_range().end;
    add_included_docs(outline, &attributes, scope, dirs);
    let new_item = |kind, name, range| {
        let mut item = Item::new(kind, name, range, (scope, &outline.scopes[scope]));
        item.conditions.extend(attributes.conditions.clone());
        item.is_test_only |= attributes.is_test_only;
        item.is_ignored = attributes.is_ignored;
        item
    };
    let keyword = body[0].to_string();
    if keyword == "use" {
        let names = imports::split(&outline.text, range.clone(), body);
        let items = names.into_iter().map(|import| Item {
            statement: import.statement.map(|text| (range.clone(), text)),
            ..new_item(ItemKind::Import(import.path), import.name, import.range)
        });
        let items = Vec::from_iter(items);
        return outline.items.extend(items);
    }
    let block = body.iter().rev().find_map(as_group).filter(|_| is_block(last));
    let name = defined_names(body).next().unwrap_or_default();
    let mut item = new_item(ItemKind::Other, name, range);
    let mut inner_dirs = dirs.clone();
    let mut inner = None;
    match (keyword.as_str(), macro_call(body)) {
        ("fn", _) if attributes.makes_a_test => {
            item.kind = ItemKind::Test;
            item.is_test_only = true;
        }
        ("fn", _) => item.kind = ItemKind::Function,
        ("macro_rules", _) => {
            item.kind = ItemKind::MacroRules;
            item.name = body.get(2).map(ToString::to_string).unwrap_or_default();
            item.defines = vec![item.name.clone()];
        }
        ("mod", _) => {
            let head = TokenStream::from_iter(tokens[..tokens.len() - 1].iter().cloned());
            let Ok(module) = syn::parse2::<syn::ItemMod>(quote::quote!(#head;)) else { return };
            let is_private = matches!(module.vis, syn::Visibility::Inherited);
            item.is_test_only |= is_private && item.name == "tests";
            item.kind = ItemKind::Module(dirs.resolve(&module));
            inner_dirs = dirs.inside(&module);
            inner = block;
        }
        ("impl", _) => {
            item.kind = ItemKind::Impl;
            let header = &body[..body.len() - 1];
            item.name = TokenStream::from_iter(header.iter().cloned()).to_string();
            item.defines = names_of_impl(header, block);
            inner = block.filter(|_| !item.is_test_only);
        }
        ("trait", _) => {
            let members = Vec::from_iter(block.into_iter().flat_map(Group::stream));
            item.defines.extend(defined_names(&members));
        }
        ("extern", _)
            if let [.., keyword, alias, _] = body
                && is_word(keyword, "as") =>
        {
            item.defines = vec![alias.to_string()];
        }
        // The branches of `cfg_if!`.
        ("if" | "else", _) => {
            item.kind = ItemKind::Wrapper;
            item.name = keyword;
            inner = block;
        }
        (_, Some((name, arguments))) => {
            let inside = Vec::from_iter(arguments.stream());
            if let ("include", Some(file)) = (name.as_str(), string_in(&inside)) {
                item.kind = ItemKind::Include(path::join(&dirs.file_dir, &file));
            } else if holds_items(&inside) {
                item.kind = ItemKind::Wrapper;
                item.name = format!("{name}!");
                item.conditions.push(item.name.clone());
                inner = Some(arguments);
            } else {
                let first = split_attributes(&inside).1.first();
                let first = first.filter(|first| matches!(first, TokenTree::Ident(_)));
                let defined = Vec::from_iter(defined_names(&inside));
                item.name = (defined.first().cloned())
                    .or(first.map(ToString::to_string))
                    .unwrap_or(format!("{name}!"));
                item.defines = defined;
                // A macro may define a type or a constant by its first argument.
                item.defines
                    .extend(item.name.starts_with(char::is_uppercase).then(|| item.name.clone()));
                item.is_test_only |=
                    may_be_for_tests(&name) || TestAttributes::Known.contains(&name);
                item.kind = ItemKind::Call(name);
            }
        }
        _ => {}
    }
    let Some(group) = inner else { return outline.items.push(item) };
    let index = outline.scopes.len();
    let around = &outline.scopes[scope];
    let place = group.span().byte_range();
    outline.scopes.push(Scope {
        path: around.path.iter().chain([&item.name]).cloned().collect(),
        module: if matches!(item.kind, ItemKind::Module(_)) { index } else { around.module },
        body: place.start + 1..place.end - 1,
        conditions: item.conditions.clone(),
        is_test_only: item.is_test_only,
    });
    let position = outline.items.len();
    outline.items.push(Item { inner: Some(index), ..item });
    read_scope(outline, group.stream(), index, &inner_dirs);
    let has_tests = outline.items[position..].iter().any(|item| item.kind == ItemKind::Test);
    let has_product = outline.items[position + 1..].iter().any(|item| !item.is_test_only);
    outline.items[position].is_test_only |=
        outline.scopes[index].is_test_only || has_tests && !has_product;
}

/// Whether the arguments of a macro call are tests or modules, written as they would be without it.
fn holds_items(mut tokens: &[TokenTree]) -> bool {
    while !tokens.is_empty() {
        let (item, rest) = tokens.split_at(length_of_item(tokens));
        let is_inner =
            matches!(item, [hash, bang, _, ..] if is_punct(hash, '#') && is_punct(bang, '!'));
        let (attributes, declaration) = split_attributes(if is_inner { &item[3..] } else { item });
        match skip_qualifiers(declaration) {
            [keyword, ..] if is_word(keyword, "mod") => return true,
            [keyword, hash, ..] if is_word(keyword, "if") && is_punct(hash, '#') => return true,
            [keyword, ..] if is_word(keyword, "fn") && Attributes::of(attributes).makes_a_test => {
                return true;
            }
            _ => tokens = rest,
        }
    }
    false
}

/// The name and the arguments of an item that is a macro call.
fn macro_call(body: &[TokenTree]) -> Option<(String, &Group)> {
    let is_path = |token: &&TokenTree| is_punct(token, ':') || matches!(token, TokenTree::Ident(_));
    match body.get(body.iter().take_while(is_path).count().checked_sub(1)?..)? {
        [name, bang, TokenTree::Group(arguments), ..] if is_punct(bang, '!') => {
            Some((name.to_string(), arguments))
        }
        _ => None,
    }
}

fn defined_names(tokens: &[TokenTree]) -> impl Iterator<Item = String> {
    let is_definer = |token: &TokenTree| DEFINERS.iter().any(|word| is_word(token, word));
    let words = Vec::from_iter(tokens.iter().filter(|token| !is_word(token, "mut")));
    let names = words.windows(2).filter_map(|pair| match pair[1] {
        TokenTree::Ident(name) if is_definer(pair[0]) && !is_definer(pair[1]) => {
            Some(name.to_string())
        }
        _ => None,
    });
    Vec::from_iter(names).into_iter()
}

/// The type of an `impl`, then its trait or else its members.
fn names_of_impl(header: &[TokenTree], block: Option<&Group>) -> Vec<String> {
    let mut depth = 0;
    let mut sides = vec![String::new()];
    for token in header.iter().take_while(|token| !is_word(token, "where")) {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == '<' => depth += 1,
            TokenTree::Punct(punct) if punct.as_char() == '>' && depth > 0 => depth -= 1,
            TokenTree::Ident(word) if depth == 0 && word == "for" => sides.insert(0, String::new()),
            TokenTree::Ident(word) if depth == 0 => sides[0] = word.to_string(),
            _ => {}
        }
    }
    if sides.len() == 1 {
        sides.extend(defined_names(&Vec::from_iter(block.into_iter().flat_map(Group::stream))));
    }
    sides
}

fn add_included_docs(outline: &mut Outline, of: &Attributes, scope: usize, dirs: &ModuleDirs) {
    for file in &of.included_docs {
        let kind = ItemKind::IncludedDocs(path::join(&dirs.file_dir, file));
        let item = Item::new(kind, file.clone(), 0..0, (scope, &outline.scopes[scope]));
        outline.items.push(Item { is_test_only: false, ..item });
    }
}

pub fn string_in(tokens: &[TokenTree]) -> Option<String> {
    let [TokenTree::Literal(literal)] = tokens else { return None };
    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) { Some(text.value()) } else { None }
}

pub fn as_group(token: &TokenTree) -> Option<&Group> {
    if let TokenTree::Group(group) = token { Some(group) } else { None }
}

pub fn is_word(token: &TokenTree, wanted: &str) -> bool {
    matches!(token, TokenTree::Ident(word) if word == wanted)
}
