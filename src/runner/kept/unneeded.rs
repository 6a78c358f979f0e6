//! Finds the tests of an integration test that a run does not need, so that they are not compiled.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::job::PlacedTest;
use crate::in_place::edit::Edit;
use crate::in_place::{Crate, Site};
use crate::model::test::TargetKind;
use crate::project::cargo::layout::Layout;
use crate::project::source::outline::ItemKind;
use crate::project::source::syntax::{WordSet, reachable};

const REACHES_OUT: &[&str] =
    &["impl", "static", "macro_export", "no_mangle", "export_name", "submit"];

/// The edits that take out of `krate` the test functions that nothing else can depend on, except `tests`.
pub fn removals(krate: &Crate<'_>, tests: &[PlacedTest<'_>], layout: &Layout) -> Vec<Edit> {
    let is_here = |test: &&PlacedTest<'_>| {
        test.graft.as_ref().is_some_and(|it| it.krate.target == krate.target)
    };
    let tests = Vec::from_iter(tests.iter().filter(is_here));
    if krate.kind != TargetKind::Test
        || krate.has_custom_harness()
        || tests.iter().any(|it| it.denies_lints)
        || denies_unused_code(krate)
    {
        return Vec::new();
    }
    let grafts = tests.iter().filter_map(|test| test.graft.as_ref());
    let needed = BTreeSet::from_iter(
        grafts.flat_map(|it| it.site.iter().chain(&it.helpers.present)).map(Site::key),
    );
    let stands_alone = |site: &Site<'_>| {
        site.item.kind == ItemKind::Test
            && !needed.contains(&site.key())
            // A macro around it may not take another attribute.
            && site.conditions().all(|condition| condition.starts_with("cfg("))
            && !layout.is_product(site.file())
            && !reaches_out(site)
    };
    let unneeded = BTreeMap::from_iter(krate.tests().filter(stands_alone).map(|it| (it.key(), it)));
    let accepted = tests.iter().flat_map(|test| test.job.test_files.sources());
    let texts = Vec::from_iter(krate.sources().into_iter().chain(accepted));
    let mentioned = mentioned(&texts, unneeded.values());
    // A test that starts its own binary may ask for another test by any part of its name.
    if mentioned.contains("current_exe") {
        return Vec::new();
    }
    // The compiler still parses what a `cfg` takes out, so a syntax error in it is reported as ever.
    let switch_off = |site: Site<'_>| Edit {
        text: format!("#[cfg(any())] {}", site.source()),
        ..site.removal()
    };
    unneeded.into_values().filter(|site| !mentioned.contains(name(site))).map(switch_off).collect()
}

/// The words that `texts` have outside `tests`, and those of each test that is thereby named.
fn mentioned<'a>(texts: &[String], tests: impl Iterator<Item = &'a Site<'a>>) -> WordSet {
    let mut counts = HashMap::<&str, isize>::new();
    let mut by_name = HashMap::<&str, Vec<&str>>::new();
    for word in texts.iter().flat_map(|text| mentions(text)) {
        *counts.entry(word).or_default() += 1;
    }
    for test in tests {
        for word in mentions(test.source()) {
            *counts.entry(word).or_default() -= 1;
            by_name.entry(name(test)).or_default().push(word);
        }
    }
    let outside = counts.into_iter().filter(|(_, count)| *count != 0).map(|(word, _)| word.into());
    reachable(outside, |word| by_name.get(word).into_iter().flatten().map(|word| (*word).into()))
}

fn name<'a>(test: &Site<'a>) -> &'a str {
    test.item.name.trim_start_matches("r#")
}

/// Whether a function may define something that holds outside it.
fn reaches_out(site: &Site<'_>) -> bool {
    // Most have none of the words, and need not be lexed in order to leave out their comments.
    REACHES_OUT.iter().any(|word| site.source().contains(word) && site.code().words.contains(*word))
}

/// The words of `text`, in strings too, except the names of methods that it calls and of functions that it defines.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let words =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.filter(|word| {
        let before = &text[..word.as_ptr().addr() - text.as_ptr().addr()];
        let is_method = before.ends_with('.') && !before.ends_with("..");
        !is_method && !before.ends_with("fn ")
    })
}

/// Taking tests out leaves imports and helpers unused. Such a crate would fail, and be built a second time.
fn denies_unused_code(krate: &Crate<'_>) -> bool {
    krate.modules().first().is_some_and(|root| {
        let attributes = &root.outline.text[..root.outline.scopes[0].body.start];
        let has_any = |words: [&str; 2]| words.iter().any(|word| attributes.contains(word));
        has_any(["deny", "forbid"]) && has_any(["unused", "dead_code"])
    })
}
