//! Finds the helpers of a test, by following its words through the modules that it can see.
//!
//! This goes by names and not by types, so it errs toward taking too much.

use std::collections::{BTreeMap, BTreeSet};

use super::index::{Crate, Site, TestIndex};
use crate::project::source::outline::ItemKind;
use crate::project::source::shape::Code;

#[derive(Default)]
pub struct Helpers<'a> {
    /// The items, in the order of their files and places.
    pub items: Vec<Site<'a>>,
    /// The imports that only lead to other test code. They change when a test moves, and mean nothing.
    pub links: Vec<Site<'a>>,
}

type ModuleRef<'a> = (&'a Crate<'a>, usize);

/// Finds the helpers that `test` would have at `site`. Each module on the way is also asked for `more_words`.
pub fn find<'a>(
    index: &'a TestIndex<'a>,
    site: Site<'a>,
    test: &Code,
    more_words: &BTreeSet<String>,
) -> Helpers<'a> {
    let mut found = BTreeMap::new();
    let mut asked = BTreeMap::<_, BTreeSet<String>>::new();
    // Every module's glob imports are in scope.
    let always = || more_words.iter().cloned().chain(["*".to_owned()]);
    let wrappers = site.item.conditions.iter().filter_map(|condition| condition.strip_suffix('!'));
    let words = BTreeSet::from_iter(test.words.iter().cloned().chain(wrappers.map(str::to_owned)));
    let mut pending = vec![((site.krate, site.module_index), words)];
    while let Some((module @ (krate, at), words)) = pending.pop() {
        let known = asked.entry((&krate.target.path, at)).or_default();
        let new = words.into_iter().chain(always()).filter(|word| known.insert(word.clone()));
        let new = Vec::from_iter(new);
        if new.is_empty() {
            continue;
        }
        // In any other module the words are only passing through.
        let is_test_module = krate.modules()[at].scope().is_test_only
            || found.values().chain([&site]).any(|it: &Site<'_>| it.module_index == at);
        let named = new.iter().flat_map(|word| {
            let own = krate.named(at, word).filter(|it| it.item.defines.contains(word));
            own.chain(if is_test_module { unscoped(module, word) } else { Vec::new() })
        });
        for item in named.filter(|item| item.key() != site.key()) {
            if is_helper(&item, test) && found.insert(item.key(), item).is_none() {
                let mut words = item.code().words.clone();
                // A macro's words mean what they do where it is called.
                if item.item.kind == ItemKind::MacroRules {
                    pending.push((module, words.clone()));
                }
                words.insert(item.item.name.clone());
                pending.push(((item.krate, item.module_index), words));
            } else if let ItemKind::Import(path) = &item.item.kind {
                // The product's own imports may lead to test code too.
                pending.push((module, path.iter().cloned().collect()));
            }
        }
        pending.extend(neighbours(index, module, known).map(|other| (other, known.clone())));
    }
    let (links, items) = found.into_values().partition(|helper| is_link(index, helper));
    Helpers { items, links }
}

fn is_helper(site: &Site<'_>, test: &Code) -> bool {
    match site.item.kind {
        // A variable often has the name of another test.
        ItemKind::Test => test.calls(&site.item.name),
        ItemKind::Module(_) | ItemKind::Wrapper | ItemKind::Include(_) => false,
        _ => site.item.is_test_only,
    }
}

/// Finds the methods and macros that `word` may mean. A macro in the nearest module above hides any other.
fn unscoped<'a>((krate, module): ModuleRef<'a>, word: &str) -> Vec<Site<'a>> {
    let mut found = krate.unscoped(word);
    let is_macro = |site: &Site<'_>| site.item.kind == ItemKind::MacroRules;
    let mut above = std::iter::successors(Some(module), |at| krate.modules()[*at].parent);
    if let Some(nearest) =
        above.find(|at| found.iter().any(|it| is_macro(it) && it.module_index == *at))
    {
        found.retain(|site| !is_macro(site) || site.module_index == nearest);
    }
    found
}

/// Lists the modules into which a path made of `words` could lead from `module`.
fn neighbours<'a>(
    index: &'a TestIndex<'a>,
    module @ (krate, at): ModuleRef<'a>,
    words: &BTreeSet<String>,
) -> impl Iterator<Item = ModuleRef<'a>> {
    let own = &krate.modules()[at];
    // An included file is part of the module that includes it.
    let included = own.children.iter().filter(|(name, _)| name.is_empty()).map(|(_, child)| *child);
    let includer = own.parent.filter(|parent| krate.modules()[*parent].path == own.path);
    let same = included.chain(includer).map(move |other| (krate, other));
    words.iter().filter_map(move |word| step(index, module, word)).chain(same)
}

/// The module that one segment of a path leads to.
fn step<'a>(
    index: &'a TestIndex<'a>,
    (krate, at): ModuleRef<'a>,
    word: &str,
) -> Option<ModuleRef<'a>> {
    let modules = krate.modules();
    let child_of =
        |at: usize| modules[at].children.iter().find(|(name, _)| name == word).map(|it| it.1);
    let support = || {
        let is_named =
            |it: &&Crate<'_>| it.is_support && it.target.name == word && !it.modules().is_empty();
        index.crates.iter().find(is_named).map(|support| (support, 0))
    };
    let inside = match word {
        "crate" => Some(0),
        "self" => Some(at),
        "super" => modules[at].parent,
        // In the 2015 edition, an import starts at the root.
        _ => child_of(at).or_else(|| child_of(0).filter(|_| krate.package.edition == "2015")),
    };
    inside.map(|at| (krate, at)).or_else(support)
}

fn is_link(index: &TestIndex<'_>, site: &Site<'_>) -> bool {
    let ItemKind::Import(path) = &site.item.kind else { return false };
    let Some((_, modules)) = path.split_last().filter(|(last, _)| **last == site.item.name) else {
        return false;
    };
    let start = (site.krate, site.module_index);
    let is_test_code = |path: &[String]| {
        let reached = path.iter().try_fold(start, |module, word| step(index, module, word));
        !path.is_empty()
            && reached.is_some_and(|(krate, at)| krate.modules()[at].scope().is_test_only)
    };
    is_test_code(modules) || is_test_code(path)
}
