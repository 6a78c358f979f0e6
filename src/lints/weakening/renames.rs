//! Names that the change took away. A test that stops using one has followed a rename.

use std::collections::HashMap;

use syn::Ident;
use syn::visit::{self, Visit};

use crate::lints::symbolic::{Head, Term};
use crate::model::path;
use crate::project::source::syntax::{ReadFile, parse};

/// The number of definitions that each name lost in the change.
pub struct Renames(HashMap<String, isize>);

impl Renames {
    pub fn read(changed: &[String], before: ReadFile<'_>, after: ReadFile<'_>) -> Renames {
        let mut counts = HashMap::new();
        for (source, step) in [(before, 1), (after, -1)] {
            let mut counter =
                NameVisitor(&mut |name| *counts.entry(name.to_string()).or_default() += step);
            let texts =
                changed.iter().filter(|file| path::is_rust(file)).filter_map(|file| source(file));
            texts.filter_map(|text| parse(&text)).for_each(|file| counter.visit_file(&file));
        }
        Renames(counts)
    }

    pub fn has(&self, head: &Head) -> bool {
        match head {
            Head::Name(name) | Head::Call(name) | Head::Field(name) | Head::Label(name) => {
                self.0.get(name).is_some_and(|count| *count > 0)
            }
            _ => false,
        }
    }

    /// Whether the terms are equal but for renames.
    pub fn same(&self, old: &Term, new: &Term) -> bool {
        old == new
            || old.size() == new.size()
                && old.parts().len() == new.parts().len()
                && (old.head() == new.head() || self.has(old.head()) && new.literal().is_none())
                && old.parts().iter().zip(new.parts()).all(|(old, new)| self.same(old, new))
    }
}

/// Calls its function with each name that is defined outside function bodies.
struct NameVisitor<'a>(&'a mut dyn FnMut(&Ident));

impl Visit<'_> for NameVisitor<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Const(item) => self.0(&item.ident),
            syn::Item::Static(item) => self.0(&item.ident),
            syn::Item::Struct(item) => self.0(&item.ident),
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.0(&item.ident);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.0(&signature.ident);
    }

    fn visit_variant(&mut self, variant: &syn::Variant) {
        self.0(&variant.ident);
        visit::visit_variant(self, variant);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        field.ident.iter().for_each(&mut self.0);
    }

    fn visit_block(&mut self, _: &syn::Block) {}
}
