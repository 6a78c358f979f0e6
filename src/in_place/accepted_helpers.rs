//! Turns the helpers that a tree has for a kept test back into the accepted ones.

use std::collections::BTreeSet;

use super::edit::Edit;
use super::helpers::{self, Helpers};
use super::index::{Crate, Site, TestIndex};
use crate::model::path::RepoPath;
use crate::model::pin::{BuildLocation, TestFiles};
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Item, ItemKind, Outline};
use crate::project::source::shape::Code;

struct AcceptedHelper<'a> {
    /// The file that it was in or, if that was the test's, the one that the test is in now.
    file: &'a RepoPath,
    outline: &'a Outline,
    item: &'a Item,
}

/// The helpers that a tree has for a kept test, beside the accepted ones.
pub struct HelperComparison<'a> {
    pub present: Vec<Site<'a>>,
    /// The edits that make them the accepted ones. There are none if a helper has become part of the product, which
    /// is never replaced.
    pub restoring: Option<Vec<Edit>>,
    /// Whether they differ at most in the paths by which they import the same names.
    pub has_same_code: bool,
}

impl HelperComparison<'_> {
    pub fn without_helpers() -> Self {
        Self { present: Vec::new(), restoring: Some(Vec::new()), has_same_code: true }
    }
}

/// Compares the helpers that the accepted `test` has at `site`.
pub fn compare<'a>(
    index: &'a TestIndex<'a>,
    site: Site<'a>,
    test: &Code,
    placement: &BuildLocation,
    files: &TestFiles,
) -> HelperComparison<'a> {
    let outlines = Vec::from_iter(files.helpers().map(|(path, text)| {
        let file = if path == placement.path {
            site.file().clone()
        } else {
            path.under(&site.krate.package.dir)
        };
        (file, Outline::of_rust(text, &ModuleDirs::default(), true))
    }));
    let accepted = Vec::from_iter(outlines.iter().flat_map(|(file, outline)| {
        let top = outline.items.iter().filter(|item| item.scope == 0);
        top.map(move |item| AcceptedHelper { file, outline, item })
    }));
    let present = helpers::find(index, site, test, &BTreeSet::new());
    if restoring(index, site, &present, &accepted).is_some_and(|edits| edits.is_empty()) {
        return HelperComparison { present: present.items, ..HelperComparison::without_helpers() };
    }
    // The accepted helpers may name things that the project's no longer do.
    let words = accepted.iter().flat_map(|helper| &helper.outline.code(helper.item).words);
    let present = helpers::find(index, site, test, &words.cloned().collect());
    let old = BTreeSet::from_iter(accepted.iter().map(|it| without_path(it.outline, it.item)));
    let new = present.items.iter().map(|it| (without_path(&it.module().outline, it.item), it));
    let new = new.filter(|(text, site)| site.item.name != "*" || old.contains(text));
    HelperComparison {
        has_same_code: BTreeSet::from_iter(new.map(|(text, _)| text)) == old,
        restoring: restoring(index, site, &present, &accepted),
        present: present.items,
    }
}

/// The code of a helper, which for an import that renames nothing is only the name.
fn without_path(outline: &Outline, item: &Item) -> String {
    match &item.kind {
        ItemKind::Import(path) if item.name != "*" && path.last() == Some(&item.name) => {
            item.name.clone()
        }
        _ => outline.code(item).canonical(),
    }
}

fn restoring(
    index: &TestIndex<'_>,
    test: Site<'_>,
    present: &Helpers<'_>,
    accepted: &[AcceptedHelper<'_>],
) -> Option<Vec<Edit>> {
    let mut extra = Vec::from_iter(present.items.iter().map(|it| (it.code().canonical(), *it)));
    let mut missing = Vec::new();
    for helper in accepted {
        let canonical = helper.outline.code(helper.item).canonical();
        match extra.iter().position(|(text, _)| *text == canonical) {
            Some(at) => drop(extra.remove(at)),
            None => missing.push(helper),
        }
    }
    // A glob import gives way to every other definition, so one more cannot change what a name means.
    let mut extra =
        Vec::from_iter(extra.into_iter().map(|(_, it)| it).filter(|it| it.item.name != "*"));
    let mut edits = Vec::new();
    for AcceptedHelper { file, outline, item } in missing {
        let text = outline.source(item).trim_start();
        let namesakes = extra.iter().enumerate().filter(|(_, other)| other.item.name == item.name);
        let successor = namesakes.min_by_key(|(_, other)| other.file() != *file).map(|(at, _)| at);
        let successor = successor.map(|at| extra.remove(at));
        let home = match successor {
            Some(successor) if !is_import(successor.item) && !is_import(item) => {
                edits.push(Edit { text: text.to_owned(), ..successor.removal() });
                continue;
            }
            Some(successor) if is_import(successor.item) && successor.file() == *file => successor,
            _ if !is_import(item) && is_in_product(index, item) => return None,
            _ => test_code_in(index, file, test, present),
        };
        let is_in_the_way = |link: &&Site<'_>| {
            link.item.name == item.name
                && item.name != "*"
                && link.module_index == home.module_index
        };
        edits.extend(
            present.links.iter().filter(is_in_the_way).chain(&successor).map(Site::removal),
        );
        let start = home.module().scope().body.start;
        edits.push(Edit::insertion(home.file(), start, format!("#[cfg(test)] {text} ")));
    }
    edits.extend(extra.iter().map(Site::removal));
    Some(edits)
}

fn is_import(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Import(_))
}

/// Whether the product has an item that the test may be using in the place of `helper`.
fn is_in_product(index: &TestIndex<'_>, helper: &Item) -> bool {
    let is_it = |site: Site<'_>| !site.item.is_test_only && site.item.kind == helper.kind;
    index
        .crates
        .iter()
        .any(|krate| (0..krate.modules().len()).any(|at| krate.named(at, &helper.name).any(is_it)))
}

/// An item in the module into which a helper from `file` goes back: the test's, or else another of that file's.
fn test_code_in<'a>(
    index: &'a TestIndex<'a>,
    file: &RepoPath,
    test: Site<'a>,
    present: &Helpers<'a>,
) -> Site<'a> {
    let crates = index.crates.iter().filter(|krate| krate.is_support).chain([test.krate]);
    let mut sites = [test]
        .into_iter()
        .chain(present.items.iter().copied())
        .chain(crates.flat_map(Crate::items));
    sites.find(|site| site.file() == file && site.item.is_test_only).unwrap_or(test)
}
