//! Reads the attributes of a test: its cases, `should_panic`, timeouts and retries.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;

use syn::spanned::Spanned;
use syn::{Attribute, Meta};

use super::call::is_retry_name;
use super::tracer::Tracer;
use super::{Term, TestClaim};

use crate::project::source::syntax::{Definition, expression_list, is_punct, last_name, words};

/// The attributes that each make one test of a function, as in rstest and test-case.
pub fn cases(test: &Definition) -> Vec<&Attribute> {
    test.attrs.iter().filter(|attr| is_case(attr)).collect()
}

fn is_case(attr: &Attribute) -> bool {
    attr.path().segments.first().is_some_and(|first| first.ident == "case")
        || last_name(attr.path()) == "test_case"
}

fn inside(attr: &Attribute) -> TokenStream {
    match &attr.meta {
        Meta::List(list) => list.tokens.clone(),
        Meta::NameValue(pair) => pair.value.to_token_stream(),
        Meta::Path(_) => TokenStream::new(),
    }
}

impl Tracer<'_> {
    pub fn test(&mut self, test: &Definition, case: Option<usize>) {
        // In rstest, an attribute belongs to the case below it, or to all if it follows the last.
        let groups: Vec<&[Attribute]> = test.attrs.split_inclusive(is_case).collect();
        let is_rstest = test.attrs.iter().any(|attr| last_name(attr.path()) == "rstest");
        for (position, group) in groups.iter().enumerate() {
            if !is_rstest || case == Some(position) || !group.last().is_some_and(is_case) {
                group.iter().for_each(|attr| self.attribute(attr));
            }
        }
        let chosen = case.and_then(|case| cases(test).get(case).copied());
        let (given, result) = chosen.map(|attr| self.case(attr)).unwrap_or_default();
        let mut given = given.into_iter();
        for (position, (pattern, attrs)) in test.parameters().enumerate() {
            let value = parameter_value(attrs, is_rstest, &mut given);
            if let Some(pattern) = pattern {
                self.bind(pattern, &value.unwrap_or(Term::input(position)));
            }
        }
        let value = self.block(&test.body.stmts);
        let end = test.body.brace_token.span.close();
        match (result, chosen) {
            (Some(expected), Some(attr)) => {
                self.check(TestClaim::equal(&value, &expected, true), attr.span())
            }
            _ if value.callee().is_some() => self.must_succeed(&value, end),
            _ => {}
        }
    }

    /// The arguments of a case, and the result in `#[test_case(2, 3 => 5; "name")]`.
    fn case(&mut self, attr: &Attribute) -> (Vec<Term>, Option<Term>) {
        let trees: Vec<TokenTree> =
            inside(attr).into_iter().take_while(|tree| !is_punct(tree, ';')).collect();
        let arrow =
            trees.windows(2).position(|pair| is_punct(&pair[0], '=') && is_punct(&pair[1], '>'));
        let mut terms = |trees: &[TokenTree]| {
            self.each(&expression_list(trees.iter().cloned().collect()).unwrap_or_default())
        };
        let given = terms(&trees[..arrow.unwrap_or(trees.len())]);
        (given, arrow.and_then(|at| terms(&trees[at + 2..]).pop()))
    }

    fn attribute(&mut self, attr: &Attribute) {
        let name = last_name(attr.path());
        let inner = inside(attr);
        let mentioned = if name == "doc" { Default::default() } else { words(&inner) };
        if name == "should_panic" || name == "cfg_attr" && mentioned.contains("should_panic") {
            let mut texts = mentioned.iter().filter_map(|word| word.strip_prefix('"'));
            let message = texts.next().filter(|_| name == "should_panic");
            self.trace.should_panic = Some(message.unwrap_or_default().to_owned());
        } else if is_retry_name(&name) {
            self.trace.retried.push(self.event(&Term::unit(), attr.span()));
        } else if name.contains("timeout") {
            for length in self.each(&expression_list(inner).unwrap_or_default()) {
                self.note_timeout(&name, &length, attr.span());
            }
        }
    }
}

/// The value that a case gives to the parameter with `attrs`, if it gives one.
fn parameter_value(
    attrs: &[Attribute],
    is_rstest: bool,
    given: &mut impl Iterator<Item = Term>,
) -> Option<Term> {
    if let Some(values) = attrs.iter().find(|attr| attr.path().is_ident("values")) {
        return expression_list(inside(values)).map(|_| Term::input(0));
    }
    if !is_rstest || attrs.iter().any(is_case) { given.next() } else { None }
}
