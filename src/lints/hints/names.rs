//! Resolves the names in a test file to the product, its helpers or other crates.

use crate::project::source::syntax::{TestFile, path_segments};

pub struct NameResolver<'a> {
    pub file: &'a TestFile,
    pub crate_names: &'a [String],
}

impl NameResolver<'_> {
    /// The segments of `path`, with an imported first segment spelled out.
    pub fn resolve(&self, path: &syn::Path) -> Vec<String> {
        let mut segments = path_segments(path);
        let import = self.file.imports.iter().find(|(name, _)| Some(name) == segments.first());
        if let Some((_, full)) = import {
            segments.splice(..1, full.iter().cloned());
        }
        segments
    }

    /// Whether `path`, used as a function or constant, is sure or likely to be the product's.
    pub fn is_product(&self, path: &syn::Path) -> bool {
        const PRELUDE: &[&str] = &[
            "Some", "None", "Ok", "Err", "Option", "Vec", "String", "Box", "Default", "drop",
            "std", "core", "alloc", "char", "str", "bool",
        ];
        let segments = self.resolve(path);
        let Some(first) = segments.first() else { return false };
        if self.is_own(&segments) {
            return false;
        }
        let is_number = first.starts_with(['i', 'u', 'f'])
            && (first.ends_with("size") || first[1..].parse::<u8>().is_ok());
        let could_be_globbed = segments.len() == path.segments.len()
            && (segments.len() == 1 || first.starts_with(char::is_uppercase))
            && !PRELUDE.contains(&first.as_str())
            && !is_number;
        let is_from_product =
            |glob: &[String]| glob.first().is_some_and(|root| self.is_product_root(root));
        self.is_product_root(first) || (could_be_globbed && self.file.globs().any(is_from_product))
    }

    /// Whether a function comes from a helper module whose source is in another file.
    pub fn is_unseen_helper(&self, path: &syn::Path) -> bool {
        let segments = self.resolve(path);
        let is_module = |name: &String| self.file.modules.contains(name);
        let is_globbed = segments.len() == 1 && self.file.globs().flatten().any(is_module);
        (is_globbed || segments.iter().rev().skip(1).any(is_module))
            && !segments.last().is_some_and(|name| self.file.defines(name))
    }

    fn is_own(&self, segments: &[String]) -> bool {
        match segments {
            [name] => self.file.defines(name),
            [root, name] if root == "super" || root == "crate" => self.file.defines(name),
            _ => false,
        }
    }

    fn is_product_root(&self, name: &str) -> bool {
        name == "crate" || name == "super" || self.crate_names.iter().any(|own| own == name)
    }
}
