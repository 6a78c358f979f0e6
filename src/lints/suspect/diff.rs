//! Pairs what the product defines after a change with what it defined before.

use std::collections::HashMap;
use std::hash::Hash;

use syn::Item;

use super::SourceChange;
use super::product::{Definition, Kind, Product, module_name};
use crate::project::source::syntax::is_removed;
use crate::project::source::syntax::{Words, parse, words};

/// A change to at most this many bodies is taken to be the fix as a whole.
const SMALL_CHANGE: usize = 4;

pub struct Diff {
    pub before: Product,
    pub after: Product,
    pub unread: Vec<String>,
    /// Positions of the definitions that have no equal on the other side.
    gone: Vec<usize>,
    new: Vec<usize>,
}

impl Diff {
    pub fn read(files: &[SourceChange]) -> Diff {
        let side = |text: &Option<String>| parse(text.as_deref().unwrap_or(""));
        // With one side unreadable, everything on the other would look added or removed.
        let (mut parsed, mut unread) = (Vec::new(), Vec::new());
        for file in files {
            match side(&file.before).zip(side(&file.after)) {
                Some((before, after)) => parsed.push((file.path.as_str(), before, after)),
                None => unread.push(file.path.clone()),
            }
        }
        let before = product(parsed.iter().map(|(path, file, _)| (*path, file)).collect());
        let after = product(parsed.iter().map(|(path, _, file)| (*path, file)).collect());
        let unequal = |these: &Product, those: &Product| {
            surplus(&these.definitions, &those.definitions, place, |it| (identity(it), &it.text))
        };
        let (gone, new) = (unequal(&before, &after), unequal(&after, &before));
        Diff { before, after, unread, gone, new }
    }

    /// Definitions that were added or altered.
    pub fn touched(&self) -> impl Iterator<Item = &Definition> {
        self.new.iter().map(|&index| &self.after.definitions[index])
    }

    /// Definitions that were removed, and the old form of those that were altered.
    pub fn replaced(&self) -> impl Iterator<Item = &Definition> {
        self.gone.iter().map(|&index| &self.before.definitions[index])
    }

    /// The old form of a touched definition, or `None` if it is new.
    pub fn previous(&self, now: &Definition) -> Option<&Definition> {
        let inputs = |it: &Definition| it.signature.as_ref().map(|sig| sig.inputs.clone());
        self.replaced().filter(|old| identity(old) == identity(now)).min_by_key(|old| {
            (place(old) != place(now), inputs(old) != inputs(now), old.attrs != now.attrs)
        })
    }

    /// Each altered definition: its old form, then its new one.
    pub fn altered(&self) -> impl Iterator<Item = (&Definition, &Definition)> {
        self.touched().filter_map(|now| Some((self.previous(now)?, now)))
    }

    pub fn call_graph(&self) -> CallGraph {
        let mut graph = CallGraph::default();
        for definition in &self.after.definitions {
            for handle in definition.handles() {
                let mentions = graph.mentions.entry(handle).or_default();
                mentions.extend(definition.words.iter().cloned());
                mentions.insert(definition.owner.clone());
                mentions.extend(definition.signature.iter().flat_map(words));
            }
        }
        let bodies: Vec<_> = self.touched().filter(|it| it.kind != Kind::Name).collect();
        if bodies.len() <= SMALL_CHANGE {
            graph.always = bodies.iter().flat_map(|it| it.handles()).collect();
        }
        graph
    }
}

fn identity(it: &Definition) -> (Kind, &str, &str, &str) {
    (it.kind, &it.owner, &it.trait_name, &it.name)
}

fn place(it: &Definition) -> (&str, &str) {
    (&it.path, &it.module)
}

/// Positions of the items in `these` that are left when each of `those` has cancelled one with the
/// same `content`. One in the same `place` is cancelled first, so that of two copies the one that
/// is really new remains.
pub fn surplus<'a, T, P: Hash + Eq, C: Hash + Eq>(
    these: &'a [T],
    those: &'a [T],
    place: impl Fn(&'a T) -> P,
    content: impl Fn(&'a T) -> C,
) -> Vec<usize> {
    fn take<K: Hash + Eq>(counts: &mut HashMap<K, usize>, key: K) -> bool {
        counts.get_mut(&key).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
    let (mut in_place, mut anywhere) = (HashMap::new(), HashMap::new());
    for item in those {
        *in_place.entry((place(item), content(item))).or_default() += 1;
        *anywhere.entry(content(item)).or_default() += 1;
    }
    let mut left: Vec<usize> = (0..these.len()).collect();
    left.retain(|&index| {
        let item = &these[index];
        !(take(&mut in_place, (place(item), content(item))) && take(&mut anywhere, content(item)))
    });
    left.retain(|&index| !take(&mut anywhere, content(&these[index])));
    left
}

fn product(files: Vec<(&str, &syn::File)>) -> Product {
    let mut is_test_module = HashMap::new();
    for item in files.iter().flat_map(|(_, file)| &file.items) {
        if let Item::Mod(module) = item
            && module.content.is_none()
        {
            let for_tests = is_removed(&module.attrs, "test", false);
            *is_test_module.entry(module.ident.to_string()).or_insert(true) &= for_tests;
        }
    }
    // The file that declares a module is often not part of the change; then its name has to do.
    let is_for_tests = |name: &str| {
        let by_name = || name.split('_').any(|part| part == "tests") || name == "test";
        is_test_module.get(name).copied().unwrap_or_else(by_name)
    };
    let mut product = Product::default();
    for (path, file) in files {
        let mut dirs = path.rsplit('/').skip(1).take_while(|dir| *dir != "src");
        let is_test_file = is_removed(&file.attrs, "test", false)
            || is_for_tests(module_name(path))
            || (path.contains("src/") && dirs.any(is_for_tests));
        if !is_test_file {
            product.add_file(path, file);
        }
    }
    product
}

/// Which names each name leads to, as far as the changed files show.
#[derive(Default)]
pub struct CallGraph {
    mentions: HashMap<String, Words>,
    /// Reached by any test that went green, even through files that are not in the change.
    always: Words,
}

impl CallGraph {
    pub fn reached_from(&self, start: &Words) -> Words {
        let mut reached = Words::new();
        let mut pending: Vec<_> = start.iter().chain(&self.always).collect();
        while let Some(name) = pending.pop() {
            if reached.insert(name.clone()) {
                pending.extend(self.mentions.get(name).into_iter().flatten());
            }
        }
        reached
    }
}
