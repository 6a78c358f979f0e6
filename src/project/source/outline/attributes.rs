//! Reads the attributes of an item, as far as they bear on tests.

use proc_macro2::{Group, TokenStream, TokenTree};
use syn::parse::Parser;

use super::split::{as_group, is_word, string_in};
use crate::project::source::syntax::{TestAttributes, is_punct, is_test_only};

/// The facts that an item's attributes give.
#[derive(Default)]
pub struct Attributes {
    pub conditions: Vec<String>,
    pub is_test_only: bool,
    pub makes_a_test: bool,
    pub is_ignored: bool,
    pub included_docs: Vec<String>,
}

impl Attributes {
    pub fn of<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Self {
        let mut found = Self::default();
        groups.into_iter().for_each(|group| found.add(&Vec::from_iter(group.stream())));
        found
    }

    fn add(&mut self, tokens: &[TokenTree]) {
        let is_path = |it: &&TokenTree| is_punct(it, ':') || matches!(it, TokenTree::Ident(_));
        let Some(name) = tokens.iter().take_while(is_path).last() else { return };
        let arguments =
            || Vec::from_iter(tokens.iter().filter_map(as_group).flat_map(Group::stream));
        match name.to_string().as_str() {
            "doc" if tokens.iter().any(|token| is_word(token, "include_str")) => {
                self.included_docs.extend(string_in(&arguments()));
            }
            "cfg" => {
                let tokens = TokenStream::from_iter(tokens.iter().cloned());
                let parsed = syn::Attribute::parse_outer.parse2(quote::quote!(#[#tokens]));
                self.is_test_only |= parsed.is_ok_and(|attributes| is_test_only(&attributes));
                let condition = tokens.to_string().replace(" (", "(").replace(" ,", ",");
                self.is_test_only |= is_shared_test_code(&condition);
                self.conditions.extend(Some(condition).filter(|it| it != "cfg(test)"));
            }
            "cfg_attr" => {
                let mut inner = Self::default();
                arguments().split(|it| is_punct(it, ',')).skip(1).for_each(|it| inner.add(it));
                self.makes_a_test |= inner.makes_a_test;
                self.included_docs.extend(inner.included_docs);
            }
            "ignore" => self.is_ignored = true,
            // rstest_reuse applies a template of cases.
            "apply" => self.makes_a_test = true,
            name => self.makes_a_test |= TestAttributes::Possible.contains(name),
        }
    }
}

/// Whether a condition is like `cfg(any(test, feature = "testing"))`, which lends test code to other crates.
fn is_shared_test_code(condition: &str) -> bool {
    let options =
        condition.strip_prefix("cfg(any(").map(|list| list.trim_end_matches(')').split(", "));
    options.is_some_and(|mut options| {
        options.clone().any(|option| option == "test")
            && options.all(|it| it.contains("test") && !it.contains('('))
    })
}
