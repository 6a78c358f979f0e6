//! The functions, constants and macros of one crate, found by following its modules.

mod expand;
mod indexer;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use proc_macro2::TokenStream;

pub use expand::MacroRules;

use super::syntax::{Definition, ItemOrigin, ReadFile};

/// The definitions of a crate. No `cfg` is evaluated, so one path may have several.
#[derive(Default)]
pub struct ItemIndex {
    /// Each file that was asked for, whether or not it exists, from the workspace root.
    pub files: HashSet<String>,
    /// The `files` that cannot be parsed, or came after too many others.
    pub unread: Vec<String>,
    functions: ByName<Definition>,
    constants: ByName<Definition>,
    macros: ByName<(ItemOrigin, MacroRules)>,
    /// Item macros that we cannot expand, under each word in them.
    invocations: ByName<(ItemOrigin, TokenStream)>,
    imports: ByName<Definition>,
    modules: HashSet<String>,
}

type ByName<T> = HashMap<String, Vec<T>>;

/// The indexes of the crates in one tree, each built when it is first needed.
pub struct IndexCache<'a> {
    pub source: ReadFile<'a>,
    by_root: HashMap<String, Rc<ItemIndex>>,
}

impl<'a> IndexCache<'a> {
    pub fn new(source: ReadFile<'a>) -> Self {
        Self { source, by_root: HashMap::new() }
    }

    /// The index of the crate at `root`. An empty root gives an empty index.
    pub fn get(&mut self, root: &str, is_test_code: bool) -> Rc<ItemIndex> {
        let read = || match root {
            "" => Rc::default(),
            _ => Rc::new(ItemIndex::read(root, is_test_code, self.source)),
        };
        self.by_root.entry(root.to_owned()).or_insert_with(read).clone()
    }

    /// The files that were needed so far and could not be parsed.
    pub fn unread(&self) -> impl Iterator<Item = &String> {
        self.by_root.values().flat_map(|index| &index.unread)
    }
}

impl ItemIndex {
    pub fn functions(&self) -> impl Iterator<Item = &Definition> {
        self.functions.values().flatten()
    }

    pub fn named(&self, name: &str) -> &[Definition] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// The free functions at a path such as `["parser", "tests", "empty"]`.
    pub fn at(&self, path: &[&str]) -> Vec<&Definition> {
        let Some((name, module)) = path.split_last() else { return Vec::new() };
        let is_there =
            |found: &&Definition| found.owner.is_empty() && *found.origin.module == *module;
        self.named(name).iter().filter(is_there).collect()
    }

    /// The function of this crate that a call of `path` from `origin` most likely means.
    pub fn callee(&self, path: &[String], origin: &ItemOrigin) -> Option<&Definition> {
        let path = self.imported(path, origin);
        let (name, before) = path.split_last()?;
        let fits = |found: &&Definition| match (before.last(), found.owner.as_str()) {
            (None, owner) => owner.is_empty(),
            (Some(module), "") => {
                (is_relative(&before[0]) || self.modules.contains(&before[0]))
                    && (is_relative(module) || found.module_name() == module)
            }
            (Some(kind), owner) => kind == owner || kind == "Self",
        };
        let is_super = before.last().is_some_and(|module| module == "super");
        let candidates =
            self.named(name).iter().filter(fits).filter(|found| {
                !(is_super && found.origin.module == origin.module || found.is_test())
            });
        nearest(candidates, origin)
    }

    /// The method of this name, if only test code defines one.
    pub fn test_method(&self, name: &str, origin: &ItemOrigin) -> Option<&Definition> {
        let has_self = |found: &&Definition| matches!(found.parameters().next(), Some((None, _)));
        let methods = self.named(name).iter().filter(has_self);
        let only_tests = methods.clone().all(|found| found.origin.is_test_code);
        nearest(methods.filter(|_| only_tests), origin)
    }

    pub fn constant(&self, name: &str, origin: &ItemOrigin) -> Option<&Definition> {
        nearest(self.constants.get(name)?.iter(), origin)
    }

    pub fn rules(&self, name: &str, origin: &ItemOrigin) -> Option<&(ItemOrigin, MacroRules)> {
        self.macros.get(name)?.iter().rev().min_by_key(|(defined, _)| distance(defined, origin))
    }

    /// The one call of an unknown macro in `module` that mentions `word`.
    pub fn invocation(&self, module: &[&str], word: &str) -> Option<&(ItemOrigin, TokenStream)> {
        let mut calls =
            self.invocations.get(word)?.iter().filter(|(call, _)| *call.module == *module);
        calls.next().filter(|_| calls.next().is_none())
    }

    /// `path`, with its start spelled out as the `use` in scope has it.
    pub fn imported(&self, path: &[String], origin: &ItemOrigin) -> Vec<String> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let uses = self.imports.get(first).into_iter().flatten();
        let is_shadowed = |import: &Definition| {
            let is_closer = |found: &Definition| {
                found.owner.is_empty()
                    && !found.is_test()
                    && found.origin.module == origin.module
                    && import.origin.module != origin.module
            };
            rest.is_empty() && self.named(first).iter().any(is_closer)
        };
        let visible = uses.filter(|import| {
            origin.module.starts_with(&import.origin.module) && !is_shadowed(import)
        });
        nearest(visible, origin)
            .map_or_else(|| path.to_vec(), |import| [&import.import_path[..], rest].concat())
    }
}

fn is_relative(module: &str) -> bool {
    ["crate", "self", "super"].contains(&module)
}

/// The first candidate with the least [`distance`].
fn nearest<'a>(
    candidates: impl Iterator<Item = &'a Definition>,
    from: &ItemOrigin,
) -> Option<&'a Definition> {
    candidates.min_by_key(|found| distance(&found.origin, from))
}

/// The number of modules to go up, and then down, to get from one module to another.
fn distance(to: &ItemOrigin, from: &ItemOrigin) -> (usize, usize) {
    let shared = to.module.iter().zip(from.module.iter()).take_while(|(a, b)| a == b).count();
    (from.module.len() - shared, to.module.len() - shared)
}
