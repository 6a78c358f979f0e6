//! Pairs what the product defines after a change with what it defined before.

use std::collections::HashMap;
use std::hash::Hash;

use syn::Item;

use super::SourceChange;
use super::definitions::{ProductCode, entry_names, module_name};
use crate::project::source::syntax::reachable;
use crate::project::source::syntax::{
    Definition, DefinitionKind, WordSet, is_test_only, parse, words,
};

/// A change to at most this many bodies is taken to be the fix as a whole.
const SMALL_CHANGE: usize = 4;

pub struct ProductDiff {
    pub before: ProductCode,
    pub after: ProductCode,
    pub unread: Vec<String>,
    /// Positions of the definitions that have no equal on the other side.
    gone: Vec<usize>,
    new: Vec<usize>,
    /// Those of `gone` that have each name.
    gone_by_name: HashMap<(String, String), Vec<usize>>,
}

impl ProductDiff {
    pub fn read(files: &[SourceChange]) -> ProductDiff {
        let side = |text: &Option<String>| parse(text.as_deref().unwrap_or(""));
        let mut old_files = Vec::new();
        let mut new_files = Vec::new();
        let mut unread = Vec::new();
        for file in files {
            // With one side unreadable, everything on the other would look added or removed.
            if let Some((before, after)) = side(&file.before).zip(side(&file.after)) {
                old_files.push((file.path.as_str(), before));
                new_files.push((file.path.as_str(), after));
            } else {
                unread.push(file.path.clone());
            }
        }
        let before = product(old_files);
        let after = product(new_files);
        let unequal = |these: &ProductCode, those: &ProductCode| {
            unmatched(&these.definitions, &those.definitions, location, content)
        };
        let gone = unequal(&before, &after);
        let new = unequal(&after, &before);
        let mut gone_by_name = HashMap::<_, Vec<_>>::new();
        for &index in &gone {
            let Definition { owner, name, .. } = &before.definitions[index];
            gone_by_name.entry((owner.clone(), name.clone())).or_default().push(index);
        }
        ProductDiff { before, after, unread, gone, new, gone_by_name }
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
        let inputs = |item: &Definition| item.signature.as_ref().map(|sig| sig.inputs.clone());
        let named = self.gone_by_name.get(&(now.owner.clone(), now.name.clone()))?;
        named
            .iter()
            .map(|&index| &self.before.definitions[index])
            .filter(|old| identity(old) == identity(now))
            .min_by_key(|old| {
                (location(old) != location(now), inputs(old) != inputs(now), old.attrs != now.attrs)
            })
    }

    /// Each altered definition: its old form, then its new one.
    pub fn altered(&self) -> impl Iterator<Item = (&Definition, &Definition)> {
        self.touched().filter_map(|now| Some((self.previous(now)?, now)))
    }

    pub fn call_graph(&self) -> CallGraph {
        let mut graph = CallGraph::default();
        for definition in &self.after.definitions {
            for name in entry_names(definition) {
                let mentions = graph.mentions.entry(name).or_default();
                mentions.extend(definition.words().iter().cloned());
                mentions.insert(definition.owner.clone());
                mentions.extend(definition.signature.iter().flat_map(words));
            }
        }
        let bodies: Vec<_> = self.touched().filter(|item| item.kind.has_body()).collect();
        if bodies.len() <= SMALL_CHANGE {
            graph.always = bodies.iter().flat_map(|item| entry_names(item)).collect();
        }
        graph
    }
}

/// The parts that make two versions the same definition. All kinds without a body count as one.
fn identity(definition: &Definition) -> (Option<DefinitionKind>, &str, &str, &str) {
    let Definition { kind, owner, trait_name, name, .. } = definition;
    (kind.has_body().then_some(*kind), owner, trait_name, name)
}

fn content(item: &Definition) -> (impl Hash + Eq, &str) {
    (identity(item), item.text())
}

fn location(item: &Definition) -> (&str, &str) {
    (&item.origin.path, item.module_name())
}

/// Positions of the items in `these` that are left when each of `those` has cancelled one with the
/// same `content`. One in the same `location` is cancelled first, so that of two copies the one that
/// is really new remains.
pub fn unmatched<'a, T, P: Hash + Eq, C: Hash + Eq>(
    these: &'a [T],
    those: &'a [T],
    location: impl Fn(&'a T) -> P,
    content: impl Fn(&'a T) -> C,
) -> Vec<usize> {
    fn take<K: Hash + Eq>(counts: &mut HashMap<K, usize>, key: K) -> bool {
        counts.get_mut(&key).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
    let mut in_location = HashMap::new();
    let mut anywhere = HashMap::new();
    for item in those {
        *in_location.entry((location(item), content(item))).or_default() += 1;
        *anywhere.entry(content(item)).or_default() += 1;
    }
    let mut left: Vec<usize> = (0..these.len()).collect();
    left.retain(|&index| {
        let item = &these[index];
        !(take(&mut in_location, (location(item), content(item)))
            && take(&mut anywhere, content(item)))
    });
    left.retain(|&index| !take(&mut anywhere, content(&these[index])));
    left
}

fn product(files: Vec<(&str, syn::File)>) -> ProductCode {
    let mut is_test_module = HashMap::new();
    for item in files.iter().flat_map(|(_, file)| &file.items) {
        if let Item::Mod(module) = item
            && module.content.is_none()
        {
            let for_tests = is_test_only(&module.attrs);
            *is_test_module.entry(module.ident.to_string()).or_insert(true) &= for_tests;
        }
    }
    // The file that declares a module is often not part of the change; then its name has to do.
    let is_test_code = |name: &str| {
        let by_name = || name.split('_').any(|part| part == "tests") || name == "test";
        is_test_module.get(name).copied().unwrap_or_else(by_name)
    };
    let mut product = ProductCode::default();
    for (path, file) in files {
        let mut dirs = path.rsplit('/').skip(1).take_while(|dir| *dir != "src");
        let is_test_file = is_test_only(&file.attrs)
            || is_test_code(module_name(path))
            || (path.contains("src/") && dirs.any(is_test_code));
        if !is_test_file {
            product.add_file(path, file);
        }
    }
    product
}

/// The names that each definition mentions, as far as the changed files show.
#[derive(Default)]
pub struct CallGraph {
    mentions: HashMap<String, WordSet>,
    /// Reached by any test that went green, even through files that are not in the change.
    always: WordSet,
}

impl CallGraph {
    pub fn reached_from(&self, start: &WordSet) -> WordSet {
        let mentions = |name: &str| self.mentions.get(name).into_iter().flatten().cloned();
        reachable(start.union(&self.always).cloned(), mentions)
    }
}
