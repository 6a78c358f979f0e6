//! Finds the tests of an integration test that a run does not need, so that they are not compiled.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::job::PlacedTest;
use crate::in_place::edit::Edit;
use crate::in_place::{Crate, Site};
use crate::model::test::TargetKind;
use crate::project::cargo::layout::Layout;
use crate::project::source::outline::ItemKind;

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
    let mut unneeded =
        BTreeMap::from_iter(krate.tests().filter(stands_alone).map(|site| (site.key(), site)));

    // Count the words of the code that stays. A test that it mentions stays too, and brings its own words back.
    let accepted = tests.iter().flat_map(|test| test.job.test_files.sources());
    let texts = Vec::from_iter(krate.sources().into_iter().chain(accepted));
    let mut counts = HashMap::<&str, isize>::new();
    for word in texts.iter().flat_map(|text| mentions(text)) {
        *counts.entry(word).or_default() += 1;
    }
    let (mut moved, mut step) = (Vec::from_iter(unneeded.values().copied()), -1);
    while !moved.is_empty() {
        for word in moved.iter().flat_map(|site| mentions(site.source())) {
            *counts.entry(word).or_default() += step;
        }
        let is_mentioned = |word: &str| counts.get(word).is_some_and(|count| *count != 0);
        // A test that starts its own binary may ask for another test by any part of its name.
        if is_mentioned("current_exe") {
            return Vec::new();
        }
        let staying =
            unneeded.extract_if(.., |_, it| is_mentioned(it.item.name.trim_start_matches("r#")));
        (moved, step) = (staying.map(|(_, site)| site).collect(), 1);
    }
    // The compiler still parses what a `cfg` takes out, so a syntax error in it is reported as ever.
    let switch_off = |site: Site<'_>| Edit {
        text: format!("#[cfg(any())] {}", site.source()),
        ..site.removal()
    };
    unneeded.into_values().map(switch_off).collect()
}

/// Whether a function may define something that holds outside it.
fn reaches_out(site: &Site<'_>) -> bool {
    // Most have none of the words, and need not be lexed in order to leave out their comments.
    mentions(site.source()).any(|word| REACHES_OUT.contains(&word))
        && REACHES_OUT.iter().any(|word| site.code().words.contains(*word))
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
