//! Expands `macro_rules!`, without hygiene.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};

use crate::project::source::syntax::{is_parsable, is_punct, regroup, words};

pub struct MacroRules {
    rules: Vec<(Vec<RulePart>, Vec<RulePart>)>,
    pub may_make_tests: bool,
}

enum RulePart {
    Token(TokenTree),
    Group(Group, Vec<RulePart>),
    /// Its kind is empty outside a matcher.
    Variable(Ident, String),
    Repeat {
        parts: Vec<RulePart>,
        separator: Vec<TokenTree>,
    },
}

enum Capture {
    /// A fragment, with its number of tokens.
    One(TokenStream, usize),
    Many(Vec<Capture>),
}

type Captures = HashMap<String, Capture>;

impl MacroRules {
    pub fn read(definition: TokenStream) -> MacroRules {
        let is_test_word = |word: &String| word == "mod" || word.contains("test");
        let may_make_tests =
            words(&definition).iter().filter(|word| !word.starts_with('"')).any(is_test_word);
        let mut groups = definition.into_iter().filter_map(|tree| match tree {
            TokenTree::Group(group) => Some(group.stream()),
            _ => None,
        });
        let next = || Some((parts(groups.next()?, true), parts(groups.next()?, false)));
        MacroRules { rules: std::iter::from_fn(next).collect(), may_make_tests }
    }

    /// `None` if no rule fits or `fuel`, a number of tokens, runs out. The result is safe to parse.
    pub fn expand(&self, input: &TokenStream, fuel: &mut usize) -> Option<TokenStream> {
        let (captures, body) = self.rules.iter().find_map(|(matcher, body)| {
            *fuel = fuel.checked_sub(1)?;
            Some((capture_all(matcher, input.clone()).ok()?, body))
        })?;
        let visible = captures.iter().map(|(name, capture)| (name.as_str(), capture)).collect();
        transcribe(body, &visible, fuel).filter(is_parsable)
    }
}

fn parts(tokens: TokenStream, is_matcher: bool) -> Vec<RulePart> {
    let mut trees = tokens.into_iter().peekable();
    let mut found = Vec::new();
    while let Some(tree) = trees.next() {
        let subject =
            trees.next_if(|next| is_punct(&tree, '$') && !matches!(next, TokenTree::Punct(_)));
        found.push(match (tree, subject) {
            (_, Some(TokenTree::Ident(name))) if name != "crate" => {
                let colon = trees.next_if(|next| is_matcher && is_punct(next, ':'));
                let kind = colon.and_then(|_| trees.next()).map(|kind| kind.to_string());
                RulePart::Variable(name, kind.unwrap_or_default())
            }
            (_, Some(TokenTree::Group(group))) => {
                let is_operator = |next: &TokenTree| "*+?".chars().any(|c| is_punct(next, c));
                let separator = trees.by_ref().take_while(|next| !is_operator(next)).collect();
                RulePart::Repeat { parts: parts(group.stream(), is_matcher), separator }
            }
            (TokenTree::Group(group), _) => {
                RulePart::Group(group.clone(), parts(group.stream(), is_matcher))
            }
            (tree, subject) => RulePart::Token(subject.unwrap_or(tree)),
        });
    }
    found
}

fn capture_all(matcher: &[RulePart], tokens: TokenStream) -> syn::Result<Captures> {
    (|input: ParseStream| capture(matcher, input)).parse2(tokens)
}

fn capture(matcher: &[RulePart], input: ParseStream) -> syn::Result<Captures> {
    let mut captures = Captures::new();
    for part in matcher {
        match part {
            RulePart::Token(wanted) => expect(wanted, input)?,
            RulePart::Group(wanted, parts) => match input.parse()? {
                TokenTree::Group(group) if group.delimiter() == wanted.delimiter() => {
                    captures.extend(capture_all(parts, group.stream())?);
                }
                _ => return Err(input.error("another bracket")),
            },
            RulePart::Variable(name, kind) => {
                let tokens = fragment(kind, input)?;
                captures.insert(name.to_string(), Capture::One(tokens.clone(), size(tokens)));
            }
            RulePart::Repeat { parts, separator } => {
                let mut rounds: Vec<Captures> = Vec::new();
                while !input.is_empty() {
                    let ahead = input.fork();
                    let is_separated = rounds.is_empty()
                        || separator.iter().all(|tree| expect(tree, &ahead).is_ok());
                    match is_separated.then(|| capture(parts, &ahead)) {
                        Some(Ok(round)) if ahead.cursor() != input.cursor() => rounds.push(round),
                        _ => break,
                    }
                    input.advance_to(&ahead);
                }
                for name in variables(parts) {
                    let each = rounds.iter_mut().filter_map(|round| round.remove(&name)).collect();
                    captures.insert(name, Capture::Many(each));
                }
            }
        }
    }
    Ok(captures)
}

fn expect(wanted: &TokenTree, input: ParseStream) -> syn::Result<()> {
    let found: TokenTree = input.parse()?;
    let fits = !matches!(found, TokenTree::Group(_)) && found.to_string() == wanted.to_string();
    if fits { Ok(()) } else { Err(input.error("another token")) }
}

fn fragment(kind: &str, input: ParseStream) -> syn::Result<TokenStream> {
    Ok(match kind {
        "expr" | "expr_2021" | "stmt" => {
            let tokens = input.parse::<syn::Expr>()?.into_token_stream();
            let is_single = tokens.clone().into_iter().nth(1).is_none();
            if is_single { tokens } else { Group::new(Delimiter::None, tokens).into_token_stream() }
        }
        "block" => input.parse::<syn::Block>()?.into_token_stream(),
        "ident" => Ident::parse_any(input)?.into_token_stream(),
        "item" => input.parse::<syn::Item>()?.into_token_stream(),
        "lifetime" => input.parse::<syn::Lifetime>()?.into_token_stream(),
        "literal" => input.parse::<syn::Lit>()?.into_token_stream(),
        "meta" => input.parse::<syn::Meta>()?.into_token_stream(),
        "pat" => syn::Pat::parse_multi_with_leading_vert(input)?.into_token_stream(),
        "pat_param" => syn::Pat::parse_single(input)?.into_token_stream(),
        "path" => input.parse::<syn::Path>()?.into_token_stream(),
        "ty" => input.parse::<syn::Type>()?.into_token_stream(),
        "vis" => input.parse::<syn::Visibility>()?.into_token_stream(),
        _ => input.parse::<TokenTree>()?.into_token_stream(),
    })
}

fn size(tokens: TokenStream) -> usize {
    let of = |tree| if let TokenTree::Group(group) = tree { 1 + size(group.stream()) } else { 1 };
    tokens.into_iter().map(of).sum()
}

fn variables(parts: &[RulePart]) -> Vec<String> {
    let of = |part: &RulePart| match part {
        RulePart::Token(_) => Vec::new(),
        RulePart::Variable(name, _) => vec![name.to_string()],
        RulePart::Group(_, parts) | RulePart::Repeat { parts, .. } => variables(parts),
    };
    parts.iter().flat_map(of).collect()
}

fn transcribe(
    parts: &[RulePart],
    captures: &HashMap<&str, &Capture>,
    fuel: &mut usize,
) -> Option<TokenStream> {
    let mut out = TokenStream::new();
    for part in parts {
        *fuel = fuel.checked_sub(1)?;
        match part {
            RulePart::Token(tree) => out.extend([tree.clone()]),
            RulePart::Group(written, parts) => {
                out.extend([regroup(written, transcribe(parts, captures, fuel)?)])
            }
            RulePart::Variable(name, _) => match captures.get(name.to_string().as_str()) {
                Some(Capture::One(tokens, size)) => {
                    *fuel = fuel.checked_sub(*size)?;
                    out.extend(tokens.clone());
                }
                // It belongs to a macro that this one defines.
                _ => out.extend(quote::quote!($ #name)),
            },
            RulePart::Repeat { parts, separator } => {
                let many = |name: &String| match captures.get_key_value(name.as_str())? {
                    (name, Capture::Many(each)) => Some((*name, each)),
                    _ => None,
                };
                let repeated: Vec<_> = variables(parts).iter().filter_map(many).collect();
                for round in 0..repeated.iter().map(|(_, each)| each.len()).min().unwrap_or(0) {
                    let mut inner = captures.clone();
                    inner.extend(repeated.iter().map(|(name, each)| (*name, &each[round])));
                    if round > 0 {
                        out.extend(separator.iter().cloned());
                    }
                    out.extend(transcribe(parts, &inner, fuel)?);
                }
            }
        }
    }
    Some(out)
}

/// Joins each `[<a b>]` into one name, as the `paste` crate does.
pub fn join_pasted_names(tokens: TokenStream) -> TokenStream {
    let convert = |tree| {
        let TokenTree::Group(group) = tree else { return tree };
        let opens = group.stream().into_iter().next().is_some_and(|first| is_punct(&first, '<'));
        if opens && group.delimiter() == Delimiter::Bracket {
            let text = group.stream().to_string().replace(['<', '>', '"'], " ").replace(": ", ":");
            let piece = |piece: &str| piece.split(':').next().unwrap_or_default().to_owned();
            let name: String = text.split_whitespace().map(piece).collect();
            let name = if text.contains(':') { name.to_lowercase() } else { name };
            let name = name.replace(|c: char| c != '_' && !c.is_alphanumeric(), "");
            if let Ok(mut name) = syn::parse_str::<Ident>(&name) {
                name.set_span(group.span());
                return TokenTree::Ident(name);
            }
        }
        regroup(&group, join_pasted_names(group.stream()))
    };
    tokens.into_iter().map(convert).collect()
}
