//! Undoes a fix in today's product code, by a three-way merge.

use anyhow::Result;

use super::edit::{Edit, EditedText};
use super::index::{Crate, Site, TestIndex};
use super::old_product::{ALIKE, is_same_item, outline, without_tests};
use crate::model::mode::Mode;
use crate::model::path::{self, RepoPath};
use crate::project::git::Git;
use crate::project::source::outline::{ItemKind, Outline};
use crate::project::tree::{FileEdits, Snapshot};

/// Undoes the change from `buggy` to `fixed`. The files that it merges may have lost their tests. It gives `None` if
/// the change has no product code, or conflicts with later work.
pub fn without_fix(
    today: &TestIndex<'_>,
    buggy: &Snapshot,
    fixed: &Snapshot,
) -> Result<Option<Snapshot>> {
    let now = today.snapshot;
    let mut merged = Vec::new();
    let mut by_item = Vec::new();
    for file in changed_product(buggy, fixed) {
        let [ours, base, theirs] = [now, fixed, buggy].map(|tree| product_text(tree, &file));
        // A file that came with the fix does no harm once nothing uses it.
        let Some(theirs) = theirs else { continue };
        let whole = match (&ours, &base) {
            (None, None) => Some(theirs.clone()),
            (Some(ours), Some(base)) if !now.files.is_link(&file) => merge(ours, base, &theirs)?,
            _ => None,
        };
        match (whole, base) {
            (Some(text), _) => merged.push((file, text)),
            (None, Some(base)) if path::is_rust(&file) => {
                let Some(edits) = merge_items(today, &outline(&base), &outline(&theirs))? else {
                    return Ok(None);
                };
                by_item.extend(edits);
            }
            (None, _) => {}
        }
    }
    by_item.sort_by(|a, b| a.file.cmp(&b.file));
    for edits in by_item.chunk_by(|a, b| a.file == b.file) {
        let file = &edits[0].file;
        let Some(outline) =
            today.outline_of(file).filter(|_| merged.iter().all(|(it, _)| it != file))
        else {
            return Ok(None);
        };
        merged.push((file.clone(), EditedText::new(&outline.text, edits.to_vec()).text));
    }
    let with_mode = |(file, text): (RepoPath, String)| {
        let mode = now.files.get(&file).map_or(Mode::File, |entry| entry.mode);
        (file, Some((mode, text.into_bytes())))
    };
    let edits = FileEdits::from_iter(merged.into_iter().map(with_mode));
    (!edits.is_empty()).then(|| now.edited(&edits)).transpose()
}

/// Lists the product's sources and text data that differ, other than in their tests.
pub fn changed_product(before: &Snapshot, after: &Snapshot) -> Vec<RepoPath> {
    let indexes = [before, after].map(TestIndex::new);
    let mut changed = after.differences(before);
    changed.retain(|file| {
        let holder = &indexes[usize::from(after.files.is_file(file))];
        let is_product = match holder.snapshot.layout.is_product(file) {
            true => path::is_rust(file),
            false => !path::is_rust(file) && !file.ends_with(".md") && !file.starts_with('.'),
        };
        is_product
            && !holder.is_test_code(file)
            && product_text(before, file) != product_text(after, file)
    });
    changed
}

fn product_text(tree: &Snapshot, file: &RepoPath) -> Option<String> {
    let text = tree.files.text(file)?;
    Some(if path::is_rust(file) { without_tests(&text) } else { text })
}

/// Merges by lines, or else by words, so that a rename beside the fix, or on its line, is no conflict.
fn merge(ours: &str, base: &str, theirs: &str) -> Result<Option<String>> {
    const LINE_FEED: &str = "\u{1}";
    let merged = |[ours, base, theirs]: [&str; 3]| {
        let bytes = Git::merge_texts(ours.as_bytes(), base.as_bytes(), theirs.as_bytes())?;
        anyhow::Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    };
    if let Some(text) = merged([ours, base, theirs])? {
        return Ok(Some(text));
    }
    let is_one_word = |a: &char, b: &char| {
        [a, b].iter().all(|c| c.is_alphanumeric() || **c == '_')
            || a.is_whitespace() && b.is_whitespace()
    };
    let words = [ours, base, theirs].map(|text| {
        let line = |word: &[char]| String::from_iter(word).replace('\n', LINE_FEED) + "\n";
        String::from_iter(Vec::from_iter(text.chars()).chunk_by(is_one_word).map(line))
    });
    let text = merged(words.each_ref().map(String::as_str))?;
    Ok(text.map(|text| text.replace('\n', "").replace(LINE_FEED, "\n")))
}

/// Undoes the fix in each item that it changed, wherever that item is today.
fn merge_items(
    today: &TestIndex<'_>,
    fixed: &Outline,
    buggy: &Outline,
) -> Result<Option<Vec<Edit>>> {
    let is_leaf = |kind: &ItemKind| {
        matches!(
            kind,
            ItemKind::Function | ItemKind::MacroRules | ItemKind::Other | ItemKind::Call(_)
        )
    };
    let mut edits = Vec::new();
    for item in fixed.items.iter().filter(|item| is_leaf(&item.kind)) {
        let path = &fixed.scopes[item.scope].path;
        let mut earlier = buggy
            .items
            .iter()
            .filter(|old| buggy.scopes[old.scope].path == *path && is_same_item(item, old));
        let code = fixed.code(item);
        let has_changed =
            earlier.clone().all(|old| buggy.code(old).canonical() != code.canonical());
        let Some(old) = earlier.next().filter(|_| has_changed) else { continue };
        let likeliest = |is_named: bool| {
            let items = today.crates.iter().flat_map(Crate::items);
            let product = items.filter(|it| !it.item.is_test_only && it.item.kind == item.kind);
            let named = product.filter(|it| (it.item.name == item.name) == is_named);
            let alike = named.map(|site: Site<'_>| (site.code().similarity(code), site));
            alike
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|(share, _)| is_named || *share >= ALIKE)
        };
        let Some((_, site)) = likeliest(true).or_else(|| likeliest(false)) else { return Ok(None) };
        let [ours, base, theirs] =
            [site.source(), fixed.source(item), buggy.source(old)].map(str::trim_start);
        let Some(text) = merge(ours, base, theirs)? else { return Ok(None) };
        edits.push(Edit::new(site.file(), site.item.range.clone(), text));
    }
    Ok(Some(edits))
}
