//! Finds the tests that a change adds or alters, also through their helpers and data.

use std::collections::{BTreeMap, BTreeSet};

use super::helpers;
use super::index::{Crate, Site, TestIndex, without_repeats};
use crate::model::path::{self, RepoPath};
use crate::model::pin::TestForm;
use crate::project::source::outline::ItemKind;

pub struct ChangedTest<'a> {
    pub site: Site<'a>,
    /// Whether it is here only because it may read a file that has changed. A run has to confirm that.
    pub is_for_data: bool,
}

/// The files that tests may read, among those that `now` has added or altered.
pub fn changed_data(then: &TestIndex<'_>, now: &TestIndex<'_>) -> Vec<RepoPath> {
    let snapshot = now.snapshot;
    let mut changed = snapshot.differences(then.snapshot);
    changed.retain(|file| {
        let of_owner = |it: &&Crate<'_>| file.is_within(&it.package.dir) && path::is_rust(file);
        let mut modules = now.crates.iter().filter(of_owner).flat_map(Crate::modules);
        snapshot.files.is_file(file)
            && snapshot.layout.is_test_data(file)
            && !snapshot.layout.is_product(file)
            && !modules.any(|module| module.file == *file)
    });
    changed
}

pub fn changed_tests<'a>(then: &TestIndex<'_>, now: &'a TestIndex<'a>) -> Vec<ChangedTest<'a>> {
    let mut tests = changed_with_data(then, now, &changed_data(then, now));
    tests.retain(|test| !test.site.item.is_ignored);
    tests
}

/// Those of `data` that the test at `site` may read.
pub fn data_of<'d>(
    index: &TestIndex<'_>,
    site: Site<'_>,
    data: &'d [RepoPath],
) -> Vec<&'d RepoPath> {
    let helpers = helpers::find(index, site, site.code(), &BTreeSet::new()).items;
    data.iter().filter(|file| may_read(site, &helpers, file)).collect()
}

/// Finds the tests of `now`, ignored ones too, that `then` does not have as they are, or that may read one of `data`.
pub fn changed_with_data<'a>(
    then: &TestIndex<'_>,
    now: &'a TestIndex<'a>,
    data: &[RepoPath],
) -> Vec<ChangedTest<'a>> {
    let changed = BTreeSet::from_iter(now.snapshot.differences(then.snapshot));
    let old = Vec::from_iter(items_in(then, &changed));
    let new = Vec::from_iter(items_in(now, &changed));
    let old_helpers = shapes_of_helpers(&old);
    let has_new_helpers = !shapes_of_helpers(&new).is_subset(&old_helpers);

    // A test that has only moved or been renamed is not altered, but a copy of one is new.
    let mut unclaimed = BTreeMap::<_, Vec<_>>::new();
    for site in old.iter().filter(|site| site.form().is_some()) {
        unclaimed.entry(unnamed_shape(site)).or_default().push(*site);
    }
    let mut unaltered = BTreeSet::new();
    for is_by_name in [true, false] {
        for site in new.iter().filter(|site| site.form().is_some()) {
            let Some(alike) = unclaimed.get_mut(&unnamed_shape(site)) else { continue };
            let is_it = |old: &Site<'_>| {
                !is_by_name || (old.file(), old.name()) == (site.file(), site.name())
            };
            if let Some(at) = alike.iter().position(is_it).filter(|_| unaltered.insert(site.key()))
            {
                alike.swap_remove(at);
            }
        }
    }
    let may_be_affected = |krate: &&Crate<'_>| {
        let uses_support = || now.crates.iter().any(|it| it.is_support && is_touched(it, &changed));
        is_touched(krate, &changed) || !data.is_empty() || has_new_helpers && uses_support()
    };
    let tests = without_repeats(now.crates.iter().filter(may_be_affected).flat_map(Crate::tests));
    let mut found = Vec::new();
    for site in tests {
        let is_example = site.form() == Some(TestForm::Doctest);
        let is_new = changed.contains(site.file()) && !unaltered.contains(&site.key());
        if is_example && !(is_new && site.krate.package.has_doctests) {
            continue;
        }
        if is_new {
            found.push(ChangedTest { site, is_for_data: false });
        } else if has_new_helpers || !data.is_empty() {
            let helpers = helpers::find(now, site, site.code(), &BTreeSet::new()).items;
            let in_changed_files =
                Vec::from_iter(helpers.iter().copied().filter(|it| changed.contains(it.file())));
            if has_new_helpers && !shapes_of_helpers(&in_changed_files).is_subset(&old_helpers) {
                found.push(ChangedTest { site, is_for_data: false });
            } else if data.iter().any(|file| may_read(site, &helpers, file)) {
                found.push(ChangedTest { site, is_for_data: true });
            }
        }
    }
    found
}

fn is_touched(krate: &Crate<'_>, changed: &BTreeSet<RepoPath>) -> bool {
    changed.iter().any(|file| file.is_within(&krate.package.dir))
}

/// Lists the items that only tests have, and the examples, in the `changed` files.
fn items_in<'a>(
    index: &'a TestIndex<'a>,
    changed: &BTreeSet<RepoPath>,
) -> impl Iterator<Item = Site<'a>> {
    let items =
        index.crates.iter().filter(|krate| is_touched(krate, changed)).flat_map(Crate::items);
    without_repeats(items.filter(|site| {
        changed.contains(site.file()) && (site.item.is_test_only || site.form().is_some())
    }))
}

/// Imports are left out: they follow every move of the product, and make no test catch a new bug.
fn shapes_of_helpers(items: &[Site<'_>]) -> BTreeSet<String> {
    let is_helper = |site: &&Site<'_>| match site.item.kind {
        ItemKind::Call(_) => !site.item.defines.is_empty(),
        ItemKind::Function | ItemKind::MacroRules | ItemKind::Impl | ItemKind::Other => true,
        _ => false,
    };
    items.iter().filter(is_helper).map(|site| site.code().canonical()).collect()
}

fn unnamed_shape(site: &Site<'_>) -> String {
    let name = format!(" {} ", site.item.name);
    site.code().canonical().replacen(&name, " ", 1)
}

/// Whether a test's name, or a string in it or in its helpers, points at `file`.
fn may_read(site: Site<'_>, helpers: &[Site<'_>], file: &RepoPath) -> bool {
    let inside = file.relative_to(&site.krate.package.dir);
    let parts =
        Vec::from_iter(inside.split('/').filter(|part| !matches!(*part, ".." | "tests" | "src")));
    let stem = path::file_name(file).split('.').next().unwrap_or_default();
    let is_named = |word: &str| !word.is_empty() && (parts.contains(&word) || word == stem);
    let mut strings = helpers.iter().chain([&site]).flat_map(|site| &site.code().strings);
    if file.ends_with(".snap") {
        let name =
            stem.rsplit("__").next().unwrap_or(stem).split(['-', '@']).next().unwrap_or(stem);
        let own = site.item.name.as_str();
        return [own, own.trim_start_matches("test_")].contains(&name)
            || strings.any(|it| it == name);
    }
    let is_seed = file.contains("proptest-regressions") && stem == path::stem(site.file());
    is_seed || is_named(&site.item.name) || strings.any(|text| text.split('/').any(is_named))
}
