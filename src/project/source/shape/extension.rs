//! Tells a test that has only been added to from one that was edited.
//!
//! The comparison of two tests is lenient where it has doubt. That is safe, since the accepted text is the
//! one that runs.

use super::{Code, Token, is_inert, render};

/// The attributes of which each one, or each argument of one, adds cases to a test.
const CASES: &[&str] = &["case", "test_case", "values", "rstest", "test_matrix", "files"];

/// Says whether a `cfg(...)` holds.
pub type CfgTest<'a> = &'a dyn Fn(&str) -> bool;

impl Code {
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
}
