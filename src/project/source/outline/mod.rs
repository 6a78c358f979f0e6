//! The functions, constants and macros of one crate, found by following its modules.

mod collect;
mod expand;

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::{Attribute, Block, Expr, Pat};

pub use expand::Rules;

use super::syntax::{Source, is_test_attribute};

/// Nothing is left out for its `cfg`, so one path may have several definitions.
#[derive(Default)]
pub struct Outline {
    /// Each file that was asked for, whether or not it is there.
    pub files: HashSet<String>,
    /// Those of `files` that cannot be parsed, or came after too many others.
    pub unread: Vec<String>,
    functions: Named<Function>,
    constants: Named<Expr>,
    macros: Named<Rules>,
    /// Item macros that we cannot expand, under each word in them.
    invocations: Named<TokenStream>,
    imports: Named<Vec<String>>,
    modules: HashSet<String>,
}

type Named<T> = HashMap<String, Vec<Defined<T>>>;

pub struct Defined<T> {
    pub home: Home,
    pub item: T,
}

#[derive(Clone, Default)]
pub struct Home {
    pub path: Rc<str>,
    pub module: Rc<[String]>,
    pub is_for_tests: bool,
    /// The lines of the macro call that made it. The lines of its own tokens then mean little.
    pub made_at: Option<RangeInclusive<usize>>,
}

pub struct Function {
    pub name: String,
    /// The type that it is a method of.
    pub owner: Option<String>,
    pub line: usize,
    pub lines: RangeInclusive<usize>,
    pub attrs: Vec<Attribute>,
    pub parameters: Vec<Parameter>,
    pub body: Block,
}

pub struct Parameter {
    /// `None` for `self`.
    pub pattern: Option<Pat>,
    pub attrs: Vec<Attribute>,
}

impl Function {
    pub fn is_test(&self) -> bool {
        self.attrs.iter().any(is_test_attribute)
    }
}

impl Outline {
    /// Call it on a deep stack. `is_for_tests` says that the whole crate is test code.
    pub fn read(root: &str, is_for_tests: bool, source: Source<'_>) -> Outline {
        collect::collect(root, is_for_tests, source)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Defined<Function>> {
        self.functions.values().flatten()
    }

    pub fn named(&self, name: &str) -> &[Defined<Function>] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    /// The free functions at a path such as `["parser", "tests", "empty"]`.
    pub fn at(&self, path: &[&str]) -> Vec<&Defined<Function>> {
        let Some((name, module)) = path.split_last() else { return Vec::new() };
        let is_there = |found: &&Defined<Function>| {
            found.item.owner.is_none() && *found.home.module == *module
        };
        self.named(name).iter().filter(is_there).collect()
    }

    /// The function of this crate that a call of `path` from `home` most likely means.
    pub fn callee(&self, path: &[String], home: &Home) -> Option<&Defined<Function>> {
        let path = self.imported(path, home);
        let (name, before) = path.split_last()?;
        let fits = |found: &&Defined<Function>| match (before.last(), &found.item.owner) {
            (Some(kind), Some(owner)) => kind == owner || kind == "Self",
            (None, Some(_)) => false,
            (Some(module), None) => {
                self.is_own(&before[0])
                    && (is_relative(module) || found.home.module.last() == Some(module))
            }
            (None, None) => true,
        };
        let is_super = before.last().is_some_and(|module| module == "super");
        let candidates = self.named(name).iter().filter(fits).filter(|found| {
            !(is_super && found.home.module == home.module || found.item.is_test())
        });
        nearest(candidates, home)
    }

    /// The method of this name, if only test code defines one.
    pub fn test_method(&self, name: &str, home: &Home) -> Option<&Defined<Function>> {
        let methods = self.named(name).iter().filter(|found| {
            found.item.parameters.first().is_some_and(|first| first.pattern.is_none())
        });
        let only_tests = methods.clone().all(|found| found.home.is_for_tests);
        nearest(methods.filter(|_| only_tests), home)
    }

    pub fn constant(&self, name: &str, home: &Home) -> Option<&Defined<Expr>> {
        nearest(self.constants.get(name)?.iter(), home)
    }

    pub fn rules(&self, name: &str, home: &Home) -> Option<&Defined<Rules>> {
        nearest(self.macros.get(name)?.iter().rev(), home)
    }

    /// The one call of an unknown macro in `module` that mentions `word`.
    pub fn invocation(&self, module: &[&str], word: &str) -> Option<&Defined<TokenStream>> {
        let mut calls = self.invocations.get(word)?.iter().filter(|it| *it.home.module == *module);
        calls.next().filter(|_| calls.next().is_none())
    }

    /// `path`, with its start spelled out as the `use` in scope has it.
    pub fn imported(&self, path: &[String], home: &Home) -> Vec<String> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let uses = self.imports.get(first).into_iter().flatten();
        let is_shadowed = |import: &Defined<Vec<String>>| {
            let is_closer = |found: &Defined<Function>| {
                found.item.owner.is_none()
                    && !found.item.is_test()
                    && found.home.module == home.module
                    && import.home.module != home.module
            };
            rest.is_empty() && self.named(first).iter().any(is_closer)
        };
        let visible =
            uses.filter(|it| home.module.starts_with(&it.home.module) && !is_shadowed(it));
        nearest(visible, home).map_or_else(|| path.to_vec(), |it| [&it.item[..], rest].concat())
    }

    fn is_own(&self, module: &str) -> bool {
        is_relative(module) || self.modules.contains(module)
    }
}

fn is_relative(module: &str) -> bool {
    ["crate", "self", "super"].contains(&module)
}

/// The first of those that share the most of their module path with `home`.
fn nearest<'a, T>(
    candidates: impl Iterator<Item = &'a Defined<T>>,
    home: &Home,
) -> Option<&'a Defined<T>> {
    candidates.min_by_key(|found| {
        let module = &found.home.module;
        let shared = module.iter().zip(home.module.iter()).take_while(|(a, b)| a == b).count();
        (home.module.len() - shared, module.len() - shared)
    })
}
