//! Traces patterns: the values that they match, and the variables that they bind.

use syn::Pat;

use super::expression::{literal, struct_term};
use super::tracer::Tracer;
use super::{Head, Term};
use crate::project::source::syntax::canonical;
use crate::project::source::syntax::{bindings, last_name};

impl Tracer<'_> {
    pub fn pattern(&mut self, pattern: &Pat) -> Term {
        let mut each = |patterns: &mut dyn Iterator<Item = &Pat>| -> Vec<Term> {
            patterns.map(|inner| self.step(|tracer| tracer.pattern(inner))).collect()
        };
        match pattern {
            Pat::Lit(lit) => literal(&lit.lit),
            Pat::Path(name) => self.expression(&syn::Expr::Path(name.clone())),
            Pat::Range(range) => self.expression(&syn::Expr::Range(range.clone())),
            Pat::Ident(syn::PatIdent { subpat: Some((_, pat)), .. })
            | Pat::Guard(syn::PatGuard { pat, .. })
            | Pat::Paren(syn::PatParen { pat, .. })
            | Pat::Reference(syn::PatReference { pat, .. })
            | Pat::Type(syn::PatType { pat, .. }) => self.pattern(pat),
            Pat::Ident(name) if bindings(pattern).is_empty() => {
                Term::name(&name.ident.to_string(), [])
            }
            Pat::Or(or) => Term::form("|", each(&mut or.cases.iter())),
            Pat::Tuple(tuple) => Term::form("tuple", each(&mut tuple.elems.iter())),
            Pat::Slice(slice) => Term::form("list", each(&mut slice.elems.iter())),
            Pat::TupleStruct(variant) => {
                Term::name(&last_name(&variant.path), each(&mut variant.elems.iter()))
            }
            Pat::Struct(item) => {
                let values = each(&mut item.fields.iter().map(|field| &*field.pat));
                let fields = item.fields.iter().map(|field| canonical(&field.member)).zip(values);
                let rest = item.rest.as_ref().map(|_| Term::any());
                struct_term(&last_name(&item.path), fields.collect(), rest)
            }
            _ => Term::any(),
        }
    }

    /// Binds `pattern`, and gives the condition for `value` to fit it, with its guard.
    pub fn fit(&mut self, pattern: &Pat, value: &Term) -> Term {
        let fits = Term::form("matches", [value.clone(), self.pattern(pattern)]);
        self.bind(pattern, value);
        match pattern {
            Pat::Guard(guarded) => Term::form("&&", [fits, self.expression(&guarded.guard)]),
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
            Pat::Ident(name) if name.ident.to_string().starts_with(char::is_uppercase) => {}
            Pat::Ident(name) => {
                // A buffer that starts empty is not a constant.
                let will_change = name.mutability.is_some() && !value.is_computed();
                let held =
                    if will_change { Term::form("mut", [value.clone()]) } else { value.clone() };
                self.define(name.ident.to_string(), held);
            }
            Pat::Guard(syn::PatGuard { pat, .. })
            | Pat::Paren(syn::PatParen { pat, .. })
            | Pat::Reference(syn::PatReference { pat, .. })
            | Pat::Type(syn::PatType { pat, .. }) => self.bind(pat, value),
            Pat::Or(or) => or.cases.iter().take(1).for_each(|case| self.bind(case, value)),
            Pat::Tuple(tuple) => by_position(&mut tuple.elems.iter()),
            Pat::Slice(slice) => by_position(&mut slice.elems.iter()),
            Pat::TupleStruct(variant) => {
                match (last_name(&variant.path).as_str(), variant.elems.first()) {
                    (name, Some(_)) if value.is_named(&[name]) => {
                        by_position(&mut variant.elems.iter())
                    }
                    ("Ok" | "Some", Some(inner)) => self.bind(inner, value),
                    ("Err", Some(inner)) => self.bind(inner, &Term::form("err", [value.clone()])),
                    _ => by_position(&mut variant.elems.iter()),
                }
            }
            Pat::Struct(item) => {
                for each in &item.fields {
                    self.bind(&each.pat, &field(value, &canonical(&each.member)));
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
