//! The product code on one side of a change, as a flat list of definitions.

use std::collections::HashMap;

use crate::project::source::syntax::{
    Definition, DefinitionKind, ItemOrigin, STD_CRATES, ValueScope, WordSet,
};

#[derive(Default)]
pub struct ProductCode {
    /// Their `attrs` include those of the enclosing items, and leave out doc comments.
    pub definitions: Vec<Definition>,
    /// The definitions that exist only under `cfg(test)`, outside test modules.
    pub test_only: Vec<Definition>,
    /// Structs and enums, by name.
    pub types: HashMap<String, Definition>,
    pub constants: ValueScope<'static>,
    /// The modules whose items are all re-exported.
    pub globbed: WordSet,
}

impl ProductCode {
    pub fn add_file(&mut self, path: &str, file: syn::File) {
        let origin = ItemOrigin { path: path.into(), ..ItemOrigin::default() };
        for mut item in Definition::list(file.items, &origin.in_module(module_name(path))) {
            if item.is_in_test_module || item.kind == DefinitionKind::ExternCrate {
                continue;
            }
            item.attrs.splice(0..0, std::mem::take(&mut item.outer_attrs));
            item.attrs.retain(|attr| !attr.path().is_ident("doc"));
            if item.kind == DefinitionKind::Type {
                self.types.insert(item.name.clone(), item.clone());
            }
            let is_from_std =
                item.import_path.first().is_some_and(|root| STD_CRATES.contains(&root.as_str()));
            if item.name == "*" {
                self.globbed.extend(item.import_path.pop());
            } else if is_from_std || item.is_test() {
                continue;
            } else if item.origin.is_test_code {
                self.test_only.push(item);
            } else {
                self.constants.define_item(&item, true);
                self.definitions.push(item);
            }
        }
    }
}

/// The names by which a test gets to a definition. Trait methods are called through operators and
/// generic code, so their type counts too.
pub fn entry_names(definition: &Definition) -> Vec<String> {
    let name = definition.name.clone();
    if definition.trait_name.is_empty() { vec![name] } else { vec![definition.owner.clone(), name] }
}

/// The module that a file holds by cargo's conventions, empty for the root of a crate.
pub fn module_name(path: &str) -> &str {
    let mut parts = path.trim_end_matches(".rs").rsplit('/');
    match parts.next() {
        Some("lib" | "main") | None => "",
        Some("mod") => parts.next().unwrap_or(""),
        Some(stem) => stem,
    }
}
