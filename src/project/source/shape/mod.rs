//! The shape of a piece of code: its tokens, without what formatting, comments and lint attributes change.

mod extension;

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::syntax::{lex, with_deep_stack, words};

/// The attributes that cannot change what a test does.
const INERT: &[&str] =
    &["doc", "allow", "expect", "warn", "deny", "forbid", "rustfmt", "clippy", "track_caller"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    Word(String),
    /// The opening bracket, and the tokens inside.
    Group(char, Vec<Token>),
}

#[derive(Default)]
pub struct Code {
    tokens: Vec<Token>,
    /// Every identifier that it mentions, also in format strings.
    pub words: BTreeSet<String>,
    pub strings: BTreeSet<String>,
    /// Every literal.
    values: BTreeSet<String>,
}

impl Code {
    pub fn of(source: &str) -> Self {
        with_deep_stack(|| {
            let Some(stream) = lex(source) else {
                let words = source.split_whitespace().map(|word| Token::Word(word.to_owned()));
                return Self { tokens: words.collect(), ..Self::default() };
            };
            let (strings, words): (BTreeSet<_>, _) =
                words(&stream).into_iter().partition(|word| word.starts_with('"'));
            let strings = strings.iter().map(|text| text[1..].to_owned()).collect();
            let tokens = normalise(stream);
            let mut values = BTreeSet::new();
            add_values(&tokens, &mut values);
            Self { tokens, words, strings, values }
        })
    }

    /// A text that is the same for two pieces of code of one shape.
    pub fn canonical(&self) -> String {
        render(&self.tokens)
    }

    /// Whether it calls a function by this name alone, with no path or receiver.
    pub fn calls(&self, name: &str) -> bool {
        fn search(tokens: &[Token], name: &str) -> bool {
            tokens.iter().enumerate().any(|(at, token)| match (token, &tokens[..at]) {
                (Token::Group('(', _), [.., before, last]) if last.is(name) => {
                    ![".", ":", "fn"].iter().any(|word| before.is(word))
                }
                (Token::Group('(', _), [last]) if last.is(name) => true,
                (Token::Group(_, inside), _) => search(inside, name),
                (Token::Word(_), _) => false,
            })
        }
        search(&self.tokens, name)
    }

    /// The share of their tokens that two pieces of code have in common, from 0 to 1.
    pub fn similarity(&self, other: &Code) -> f32 {
        let [own, other] = [self, other].map(Code::canonical);
        let [own, other] = [&own, &other].map(|text| Vec::from_iter(text.split(' ')));
        let mut settings = similar::TextDiff::configure();
        settings.timeout(std::time::Duration::from_secs(1)).diff_slices(&own, &other).ratio()
    }

    /// Whether `other` has literals, and this has each of them.
    pub fn has_values_of(&self, other: &Code) -> bool {
        !other.values.is_empty() && other.values.is_subset(&self.values)
    }

    /// The words that differ from those of `old`, if nothing else does.
    pub fn renames_from(&self, old: &Code) -> Option<BTreeSet<(String, String)>> {
        let [old, new] = [old, self].map(Code::canonical);
        let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split(' ')));
        let is_name = |word: &str| {
            word.starts_with(char::is_alphabetic) && !["true", "false"].contains(&word)
        };
        let changed = old.iter().zip(&new).filter(|(old, new)| old != new);
        let renames = changed.map(|(old, new)| {
            (is_name(old) && is_name(new)).then(|| ((*old).to_owned(), (*new).to_owned()))
        });
        renames.collect::<Option<_>>().filter(|_| old.len() == new.len())
    }
}

impl Token {
    fn is(&self, wanted: &str) -> bool {
        matches!(self, Token::Word(word) if word == wanted)
    }

    fn is_separator(&self) -> bool {
        self.is(",") || self.is(";")
    }

    fn is_block(&self) -> bool {
        matches!(self, Token::Group('{', _))
    }
}

fn normalise(stream: TokenStream) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    for tree in stream {
        let group = match tree {
            TokenTree::Group(group) => group,
            TokenTree::Literal(literal) => {
                let is_snapshot = tokens.last().is_some_and(|last| last.is("@"));
                tokens.push(Token::Word(value_of(literal, is_snapshot)));
                continue;
            }
            other => {
                let token = Token::Word(other.to_string());
                let is_idle = token.is_separator()
                    && tokens.last().is_some_and(|last| last.is_block() || last.is(","));
                tokens.extend((!is_idle && !token.is("pub")).then_some(token));
                continue;
            }
        };
        let mut inside = normalise(group.stream());
        let is_jump = inside
            .first()
            .is_some_and(|it| ["return", "break", "continue"].iter().any(|word| it.is(word)));
        let has_statements = !is_jump && inside.iter().any(|token| token.is(";"));
        inside.pop_if(|last| last.is_separator());
        match (group.delimiter(), &tokens[..]) {
            (Delimiter::Bracket, [.., hash, bang])
                if hash.is("#") && bang.is("!") && is_inert(&inside) =>
            {
                tokens.truncate(tokens.len() - 2);
            }
            (Delimiter::Bracket, [.., hash]) if hash.is("#") && is_inert(&inside) => {
                drop(tokens.pop())
            }
            (Delimiter::Bracket, _) => tokens.push(Token::Group('[', inside)),
            // rustfmt adds and removes the braces around the body of an arm or a closure.
            (Delimiter::Brace, [.., a, b]) if a.is("=") && b.is(">") && !has_statements => {
                let ends_in_block = inside.last().is_some_and(Token::is_block);
                tokens.extend(inside);
                tokens.extend((!ends_in_block).then(|| Token::Word(",".into())));
            }
            (Delimiter::Brace, [.., bar]) if bar.is("|") && !has_statements => {
                tokens.extend(inside)
            }
            (Delimiter::Brace, _) => tokens.push(Token::Group('{', inside)),
            // The rest of a visibility, whose `pub` is gone already.
            _ if matches!(&inside[..], [scope] if scope.is("crate") || scope.is("super")) => {}
            _ if matches!(&inside[..], [Token::Group('(', _)]) => tokens.extend(inside),
            _ => tokens.push(Token::Group('(', inside)),
        }
    }
    tokens
}

fn value_of(literal: proc_macro2::Literal, is_snapshot: bool) -> String {
    match syn::Lit::new(literal.clone()) {
        // insta takes no notice of how an inline snapshot is indented.
        syn::Lit::Str(text) if is_snapshot => {
            format!("{:?}", Vec::from_iter(text.value().trim().lines().map(str::trim)))
        }
        syn::Lit::Str(text) => format!("{:?}", text.value()),
        syn::Lit::ByteStr(bytes) => format!("{:?}", bytes.value()),
        syn::Lit::Int(number) => format!("{}{}", number.base10_digits(), number.suffix()),
        syn::Lit::Float(number) => format!("{}{}", number.base10_digits(), number.suffix()),
        _ => literal.to_string(),
    }
}

fn add_values(tokens: &[Token], values: &mut BTreeSet<String>) {
    let starts_a_literal = |c: char| c.is_numeric() || "\"'[".contains(c);
    for token in tokens {
        match token {
            Token::Word(word) => {
                values.extend(word.starts_with(starts_a_literal).then(|| word.clone()))
            }
            Token::Group(_, inside) => add_values(inside, values),
        }
    }
}

fn is_inert(attribute: &[Token]) -> bool {
    match attribute {
        [name, Token::Group(_, inside)] if name.is("cfg_attr") => {
            inside.split(|token| token.is(",")).skip(1).all(is_inert)
        }
        [name, ..] => INERT.iter().any(|inert| name.is(inert)),
        [] => false,
    }
}

fn render(tokens: &[Token]) -> String {
    let text = |token: &Token| match token {
        Token::Word(word) => word.clone(),
        Token::Group('(', inside) => format!("( {} )", render(inside)),
        Token::Group('[', inside) => format!("[ {} ]", render(inside)),
        Token::Group(_, inside) => format!("{{ {} }}", render(inside)),
    };
    Vec::from_iter(tokens.iter().map(text)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_is_told_from_a_changed_value() {
        let renames = |now| Code::of(now).renames_from(&Code::of("f(add(1), true)"));
        assert_eq!(renames("f(plus(1), true)"), Some([("add".into(), "plus".into())].into()));
        assert_eq!(renames("f(plus(2), true)"), None);
        assert_eq!(renames("f(add(1), false)"), None);
    }
}
