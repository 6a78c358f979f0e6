//! Patterns: what they demand, and what they bind.

use syn::Pat;

use super::expression::{labelled, literal, member};
use super::tracer::Tracer;
use super::{Head, Term};
use crate::project::source::syntax::{bindings, last_name};

impl Tracer<'_> {
    pub fn pattern(&mut self, pattern: &Pat) -> Term {
        let mut each = |patterns: &mut dyn Iterator<Item = &Pat>| -> Vec<Term> {
            patterns.map(|inner| self.step(|tracer| tracer.pattern(inner))).collect()
        };
        match pattern {
            Pat::Lit(it) => literal(&it.lit),
            Pat::Path(it) => self.expression(&syn::Expr::Path(it.clone())),
            Pat::Range(it) => self.expression(&syn::Expr::Range(it.clone())),
            Pat::Ident(syn::PatIdent { subpat: Some((_, pat)), .. })
            | Pat::Guard(syn::PatGuard { pat, .. })
            | Pat::Paren(syn::PatParen { pat, .. })
            | Pat::Reference(syn::PatReference { pat, .. })
            | Pat::Type(syn::PatType { pat, .. }) => self.pattern(pat),
            Pat::Ident(it) if bindings(pattern).is_empty() => Term::name(&it.ident.to_string(), []),
            Pat::Or(it) => Term::form("|", each(&mut it.cases.iter())),
            Pat::Tuple(it) => Term::form("tuple", each(&mut it.elems.iter())),
            Pat::Slice(it) => Term::form("list", each(&mut it.elems.iter())),
            Pat::TupleStruct(it) => Term::name(&last_name(&it.path), each(&mut it.elems.iter())),
            Pat::Struct(it) => {
                let values = each(&mut it.fields.iter().map(|field| &*field.pat));
                let fields = it.fields.iter().map(|field| member(&field.member)).zip(values);
                labelled(
                    &last_name(&it.path),
                    fields.collect(),
                    it.rest.as_ref().map(|_| Term::any()),
                )
            }
            _ => Term::any(),
        }
    }

    /// Binds `pattern`, and gives the condition for `value` to fit it, with its guard.
    pub fn fit(&mut self, pattern: &Pat, value: &Term) -> Term {
        let fits = Term::form("matches", [value.clone(), self.pattern(pattern)]);
        self.bind(pattern, value);
        match pattern {
            Pat::Guard(it) => Term::form("&&", [fits, self.expression(&it.guard)]),
            _ => fits,
        }
    }

    pub fn bind(&mut self, pattern: &Pat, value: &Term) {
        let mut by_position = |patterns: &mut dyn Iterator<Item = &Pat>| {
            for (position, inner) in patterns.enumerate() {
                self.bind(inner, &field(value, &position.to_string()));
            }
        };
        match pattern {
            Pat::Ident(it) if it.ident.to_string().starts_with(char::is_uppercase) => {}
            Pat::Ident(it) => {
                // A buffer that starts empty is not a constant.
                let will_change = it.mutability.is_some() && !value.is_computed();
                let held =
                    if will_change { Term::form("mut", [value.clone()]) } else { value.clone() };
                self.define(it.ident.to_string(), held);
            }
            Pat::Guard(syn::PatGuard { pat, .. })
            | Pat::Paren(syn::PatParen { pat, .. })
            | Pat::Reference(syn::PatReference { pat, .. })
            | Pat::Type(syn::PatType { pat, .. }) => self.bind(pat, value),
            Pat::Or(it) => it.cases.iter().take(1).for_each(|case| self.bind(case, value)),
            Pat::Tuple(it) => by_position(&mut it.elems.iter()),
            Pat::Slice(it) => by_position(&mut it.elems.iter()),
            Pat::TupleStruct(it) => match (last_name(&it.path).as_str(), it.elems.first()) {
                (name, Some(_)) if value.is_named(&[name]) => by_position(&mut it.elems.iter()),
                ("Ok" | "Some", Some(inner)) => self.bind(inner, value),
                ("Err", Some(inner)) => self.bind(inner, &Term::form("err", [value.clone()])),
                _ => by_position(&mut it.elems.iter()),
            },
            Pat::Struct(it) => {
                for each in &it.fields {
                    self.bind(&each.pat, &field(value, &member(&each.member)));
                }
            }
            _ => {}
        }
    }
}

/// A field of `whole`, which is known if `whole` was written out.
pub fn field(whole: &Term, name: &str) -> Term {
    let is_written = whole.is("tuple") || whole.is("list") || matches!(whole.head(), Head::Name(_));
    let known = match name.parse::<usize>() {
        Ok(position) => whole.parts().get(position),
        Err(_) => whole.field(name),
    };
    let unknown = || Term::new(Head::Field(name.to_owned()), vec![whole.clone()]);
    known.filter(|_| is_written).cloned().unwrap_or_else(unknown)
}
