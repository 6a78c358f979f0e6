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
        let mut counter = NameCounter { counts: HashMap::new(), step: 0 };
        for (source, step) in [(before, 1), (after, -1)] {
            counter.step = step;
            let texts =
                changed.iter().filter(|file| path::is_rust(file)).filter_map(|file| source(file));
            texts.filter_map(|text| parse(&text)).for_each(|file| counter.visit_file(&file));
        }
        Renames(counter.counts)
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

struct NameCounter {
    counts: HashMap<String, isize>,
    step: isize,
}

impl NameCounter {
    fn count(&mut self, name: &Ident) {
        *self.counts.entry(name.to_string()).or_default() += self.step;
    }
}

impl Visit<'_> for NameCounter {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Const(item) => self.count(&item.ident),
            syn::Item::Static(item) => self.count(&item.ident),
            syn::Item::Struct(item) => self.count(&item.ident),
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item_const(&mut self, item: &syn::ImplItemConst) {
        self.count(&item.ident);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.count(&signature.ident);
    }

    fn visit_variant(&mut self, variant: &syn::Variant) {
        self.count(&variant.ident);
        visit::visit_variant(self, variant);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        field.ident.iter().for_each(|name| self.count(name));
    }

    fn visit_block(&mut self, _: &syn::Block) {}
}
