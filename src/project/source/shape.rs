//! The shape of a piece of code: its tokens, without what formatting, comments and lint attributes change.
//!
//! The comparison of two tests is lenient where it has doubt. That is safe, since the accepted text is the
//! one that runs.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::syntax::{lex, with_deep_stack, words};

/// The attributes that cannot change what a test does.
const INERT: &[&str] =
    &["doc", "allow", "expect", "warn", "deny", "forbid", "rustfmt", "clippy", "track_caller"];
/// The attributes of which each one, or each argument of one, adds cases to a test.
const CASES: &[&str] = &["case", "test_case", "values", "rstest", "test_matrix", "files"];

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

/// Says whether a `cfg(...)` holds.
pub type CfgTest<'a> = &'a dyn Fn(&str) -> bool;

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

    /// Whether this test is `accepted`, with at most statements, rows or cases added. `names` are those of
    /// the accepted test and of this one, if they may differ. A `cfg` on the test is not compared.
    pub fn extends(&self, accepted: &Code, names: Option<[&str; 2]>, holds: CfgTest<'_>) -> bool {
        let (old_attributes, old) = split_attributes(&accepted.tokens, holds);
        let (mut attributes, new) = split_attributes(&self.tokens, holds);
        for old in &old_attributes {
            let is_kept = |new: &&[Token]| is_extension(old, new, Place::Body, None);
            let Some(at) = attributes.iter().position(is_kept) else { return false };
            attributes.remove(at);
        }
        let adds_cases = |attribute: &&[Token]| {
            attribute.iter().any(|token| token.is("case") || token.is("test_case"))
        };
        attributes.iter().all(adds_cases) && is_extension(old, new, Place::Item, names)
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

/// Splits an item into the attributes that are in force, other than `cfg`, and the rest.
fn split_attributes<'a>(
    mut item: &'a [Token],
    holds: CfgTest<'_>,
) -> (Vec<&'a [Token]>, &'a [Token]) {
    let mut attributes = Vec::new();
    while let [hash, Token::Group('[', attribute), rest @ ..] = item
        && hash.is("#")
    {
        match &attribute[..] {
            [name, ..] if name.is("cfg") => {}
            [name, Token::Group(_, inside)] if name.is("cfg_attr") => {
                let mut parts = inside.split(|token| token.is(","));
                if parts.next().is_some_and(|cfg| holds(&format!("cfg({})", render(cfg)))) {
                    attributes.extend(parts.filter(|attribute| !is_inert(attribute)));
                }
            }
            attribute => attributes.push(attribute),
        }
        item = rest;
    }
    (attributes, item.strip_suffix(&[Token::Word(";".into())]).unwrap_or(item))
}

/// The place of some tokens, which decides what may be added to their groups.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// The top of the test, where the arguments of a macro call are its rows.
    Item,
    Body,
    /// In an assertion, a longer list is another expected value.
    Assertion,
}

fn is_extension(old: &[Token], new: &[Token], place: Place, names: Option<[&str; 2]>) -> bool {
    let is_kept = |at: usize| match (&old[at], &new[at]) {
        (Token::Group(bracket, old_inside), Token::Group(new_bracket, new_inside)) => {
            let (is_call, name) = match &old[..at] {
                [.., Token::Word(name), bang] if bang.is("!") => (true, name.as_str()),
                [.., Token::Word(name)] => (false, name.as_str()),
                _ => (false, ""),
            };
            let is_assertion = place == Place::Assertion || is_call && name.contains("assert");
            let inner = if is_assertion { Place::Assertion } else { Place::Body };
            // A test's name stands before its body, or among the arguments of the macro that makes it.
            let names = names.filter(|_| place == Place::Item && is_call);
            let [mut old, mut new] = [old_inside, new_inside].map(|inside| elements(inside));
            // The length in the type of a table grows with its rows.
            if matches!(name, ":" | "&") && old_inside.iter().any(|token| token.is(";")) {
                old.truncate(1);
                new.truncate(1);
            }
            // rustfmt sorts the names in a `use`.
            if name == ":" && *bracket == '{' {
                old.sort();
                new.sort();
            }
            // A row such as `name: (1, 2)` makes a test of that name.
            for row in old.iter_mut().chain(&mut new).filter(|_| names.is_some()) {
                if let [Token::Word(_), colon, rest @ ..] = row
                    && colon.is(":")
                    && rest.first().is_some_and(|it| !it.is(":"))
                {
                    *row = &row[1..];
                }
            }
            let may_add = |element: &[Token]| match *bracket {
                _ if is_assertion => false,
                '(' if place == Place::Item && is_call => !matches!(element, [Token::Word(_)]),
                '(' => CASES.contains(&name),
                _ => true,
            };
            let mut old = old.into_iter().peekable();
            let is_allowed = |new: &[Token]| {
                old.next_if(|old| is_extension(old, new, inner, names)).is_some() || may_add(new)
            };
            (bracket == new_bracket || is_call)
                && new.into_iter().all(is_allowed)
                && old.next().is_none()
        }
        (old, new) => old == new || names.is_some_and(|[from, to]| old.is(from) && new.is(to)),
    };
    old.len() == new.len() && (0..old.len()).all(is_kept)
}

/// Splits the inside of a group into its statements, rows or arguments.
fn elements(tokens: &[Token]) -> Vec<&[Token]> {
    let ends = tokens.split_inclusive(Token::is_block);
    let parts = ends.flat_map(|part| part.split(Token::is_separator));
    // rustfmt drops the bar before a pattern, and sorts imports.
    let parts =
        parts.map(|part| if part.first().is_some_and(|it| it.is("|")) { &part[1..] } else { part });
    let mut elements = Vec::from_iter(parts.filter(|element| !element.is_empty()));
    elements
        .sort_by_key(|element| (!element[0].is("use"), element[0].is("use").then_some(*element)));
    elements
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACCEPTED: &str = "#[test] fn t() { let rows: [(u8, u8); 1] = [(1, 2)]; \
        for (a, b) in rows { let f = |x| g(x); assert_eq!(f(a), [b, 1000]); } }";

    fn holds(accepted: &str, now: &str) -> bool {
        Code::of(now).extends(&Code::of(accepted), Some(["t", "u"]), &|cfg| cfg.contains("unix"))
    }

    #[test]
    fn formatting_renaming_and_additions_leave_a_test_as_accepted() {
        for (old, new) in [
            ("fn t", "/// Why.\n#[allow(clippy::all)] pub(crate) fn u"),
            ("g(x)", "{\n g(x,) /* here */ }"),
            ("1000", "1_000"),
            ("1] = [(1, 2)]", "2] = [(0, 0), (1, 2),]"),
            ("let f", "other(); if a { b } let f"),
            ("fn t", "#[cfg_attr(miri, ignore)] fn t"),
        ] {
            assert!(holds(ACCEPTED, &ACCEPTED.replace(old, new)), "{new}");
        }
        assert!(holds(
            "#[rstest] #[case(1)] fn t(a: u8) {}",
            "#[rstest] #[case(0)] #[case(1)] fn t(a: u8) {}"
        ));
        assert!(holds(
            "fn t() { use b::{d, c}; use a; match ((x)) { | A => return, } }",
            "fn t() { use a; use b::{c, d}; match (x) { A => { return; } } }"
        ));
        assert!(holds("rows! { a: 1; b: 2; }", "rows! { a: 1; c: 2; }"));
        assert!(holds("rows!(t, (1, 2));", "rows! { u, (1, 2), (3, 4) }"));
    }

    #[test]
    fn any_other_change_is_an_edit() {
        for (old, new) in [
            ("(1, 2)", "(1, 3)"),
            ("[b, 1000]", "[b, 1000, 1]"),
            ("g(x)", "g(x, 1)"),
            ("assert_eq", "assert_ne"),
            ("#[test]", ""),
            ("fn t", "#[ignore] fn t"),
            ("fn t", "#[should_panic] fn t"),
            ("fn t", "#[cfg_attr(unix, ignore)] fn t"),
            ("assert_eq!(f(a), [b, 1000]);", ""),
            ("assert_eq!(f(a), [b, 1000]);", "if false { assert_eq!(f(a), [b, 1000]); }"),
        ] {
            assert!(!holds(ACCEPTED, &ACCEPTED.replace(old, new)), "{new}");
        }
        assert!(!holds(
            "#[rstest] #[case(1)] fn t(a: u8) {}",
            "#[rstest] #[case(2)] fn t(a: u8) {}"
        ));
        assert!(!holds("sum!(t, 2, 3, 5);", "sum!(t, 2, 3, 6, 5);"));
    }

    #[test]
    fn a_rename_is_told_from_a_changed_value() {
        let renames = |now| Code::of(now).renames_from(&Code::of("f(add(1), true)"));
        assert_eq!(renames("f(plus(1), true)"), Some([("add".into(), "plus".into())].into()));
        assert_eq!(renames("f(plus(2), true)"), None);
        assert_eq!(renames("f(add(1), false)"), None);
    }
}
