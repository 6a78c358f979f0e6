//! Puts a kept test's accepted text and fixtures back into the project's files, and leaves the rest of those alone.

use anyhow::Result;

use super::edit::Edit;
use super::index::{Crate, Site, TestIndex};
use super::locate::{Located, home_crate, is_surely_it, locate};
use super::verify::{ChangedFixture, changed_fixtures};
use crate::model::mode::Mode;
use crate::model::pin::{BuildLocation, InPlace, TestFiles, TestForm};
use crate::model::problem::problem;
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Item, ItemKind, Outline};
use crate::project::tree::FileEdits;

/// The new content of each file that restoring `tests` changes. A copied test needs none.
pub fn restored_files<'t>(
    index: &TestIndex<'_>,
    tests: impl Iterator<Item = (&'t BuildLocation, &'t TestFiles)>,
) -> Result<FileEdits> {
    let snapshot = index.snapshot;
    let mut restored = FileEdits::new();
    let mut edits = Vec::new();
    for (placement, test_files) in tests {
        let Some(pinned) = &placement.in_place else { continue };
        let text = test_files.source();
        let located = locate(index, placement, &text);
        let dir = located.site().map_or_else(
            || snapshot.layout.dir_of(&placement.package),
            |it| it.krate.package.dir.clone(),
        );
        let replacement = |site: Site<'_>| {
            Edit::new(site.file(), site.module().outline.indented(site.item), text.trim_end())
        };
        match located {
            Located::Held(_) => {}
            Located::Hidden(site, condition) if is_around(site, condition) => {
                let message = format!("`{}` is hidden by `{condition}`, which stands around it", pinned.name);
                return Err(problem(message, format!("take that away in {}, or where its module is declared", site.file())));
            }
            Located::Hidden(site, _) => edits.push(replacement(site)),
            // A test that only looks like an edit of it may be someone's own, and stays.
            Located::Edited(site) if is_surely_it(index, placement, &site) => edits.push(replacement(site)),
            Located::Unreadable(file) => {
                let message = format!("{file} does not parse, so `{}` cannot be found in it", pinned.name);
                return Err(problem(message, "correct that first; `cargo check --tests` shows the error"));
            }
            Located::Edited(_) | Located::Gone => edits.push(insertion(index, placement, pinned, test_files).ok_or_else(|| {
                problem(
                    format!("{} no longer has a place for `{}`", placement.path, pinned.name),
                    "bring back the file or the item with git; `cargo keep show` prints the accepted text",
                )
            })?),
        }
        for ChangedFixture { file, accepted, .. } in
            changed_fixtures(&snapshot.files, &dir, placement, test_files)
        {
            let mode = test_files
                .files()
                .find(|it| it.path.under(&dir) == file)
                .map_or(Mode::File, |it| it.mode);
            restored.insert(file, Some((mode, accepted.to_vec())));
        }
    }
    edits.sort_by(|a, b| (&a.file, b.range.start).cmp(&(&b.file, a.range.start)));
    edits.dedup_by(|a, b| a.file == b.file && a.range == b.range && !a.range.is_empty());
    for of_file in edits.chunk_by(|a, b| a.file == b.file) {
        let file = &of_file[0].file;
        let (mode, bytes) = snapshot.files.version(file)?.unwrap_or((Mode::File, Vec::new()));
        let mut text = String::from_utf8(bytes)
            .map_err(|_| problem(format!("{file} is not UTF-8"), "save it as UTF-8"))?;
        let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        for Edit { range, text: new, .. } in of_file {
            let range = offset_as_saved(&text, range.start)..offset_as_saved(&text, range.end);
            text.replace_range(range, &new.replace('\n', line_ending));
        }
        restored.insert(file.clone(), Some((mode, text.into_bytes())));
    }
    Ok(restored)
}

/// Whether a condition on a test comes from its module or from a macro around it, and not from its own text.
fn is_around(site: Site<'_>, condition: &str) -> bool {
    let own = Outline::of_rust(site.source(), &ModuleDirs::default(), true);
    own.items.iter().all(|item| item.conditions.iter().all(|it| it != condition))
}

/// Converts an offset in an outline, which has no byte-order mark and no carriage returns before its line feeds.
fn offset_as_saved(saved: &str, offset: usize) -> usize {
    let start = saved.len() - saved.trim_start_matches('\u{feff}').len();
    let bytes = saved.as_bytes();
    let mut counted =
        (start..saved.len()).filter(|at| !(bytes[*at] == b'\n' && saved[..*at].ends_with('\r')));
    counted.nth(offset).unwrap_or(saved.len())
}

/// Finds the place for a test that was deleted: the end of its module, or the documentation of its item.
fn insertion(
    index: &TestIndex<'_>,
    placement: &BuildLocation,
    pinned: &InPlace,
    test_files: &TestFiles,
) -> Option<Edit> {
    let file = placement.path.under(&index.snapshot.layout.member(&placement.package)?.dir);
    let text = test_files.source();
    let helpers =
        test_files.helpers().find(|(path, _)| *path == placement.path).map_or("", |it| it.1);
    let helpers = Outline::of_rust(helpers, &ModuleDirs::default(), true);
    // The helpers that went with it come back too.
    let with_helpers = |is_there: &dyn Fn(&Item) -> bool| {
        let lost = helpers.items.iter().filter(|item| item.scope == 0 && !is_there(item));
        String::from_iter(lost.map(|item| format!("{}\n\n", helpers.source(item)))) + &text
    };
    let Some(krate) = home_crate(index, placement).filter(|it| !it.modules().is_empty()) else {
        let is_whole_target = !index.snapshot.files.is_file(&file) && !pinned.name.contains("::");
        return is_whole_target.then(|| Edit::insertion(&file, 0, with_helpers(&|_| false)));
    };
    if pinned.form == TestForm::Doctest {
        return insertion_of_example(krate, placement, pinned, &text);
    }
    let mut path = Vec::from_iter(pinned.name.split("::").map(str::to_owned));
    path.pop();
    let around = krate.modules().iter().filter(|it| it.file == file && path.starts_with(&it.path));
    let module = around.max_by_key(|module| module.path.len())?;
    let missing = &path[module.path.len()..];
    let is_there = |helper: &Item| module.outline.items.iter().any(|item| item.name == helper.name);
    let mut block = with_helpers(&|helper| missing.is_empty() && is_there(helper));
    for wrapper in pinned.conditions.iter().filter(|condition| condition.ends_with('!')) {
        block = format!("{wrapper} {{\n{block}}}\n");
    }
    for name in missing.iter().rev() {
        block = format!("#[cfg(test)]\nmod {name} {{\n{block}}}\n");
    }
    let before = &module.outline.text[..module.scope().body.end];
    let at = before.trim_end_matches([' ', '\t']).len();
    let line_break = if before[..at].ends_with('\n') { "\n" } else { "\n\n" };
    Some(Edit::insertion(&file, at, format!("{line_break}{block}")))
}

fn insertion_of_example(
    krate: &Crate<'_>,
    placement: &BuildLocation,
    pinned: &InPlace,
    text: &str,
) -> Option<Edit> {
    let file = placement.path.under(&krate.package.dir);
    let mut items =
        krate.items().filter(|it| *it.file() == file && it.item.kind != ItemKind::Example);
    let outline = &krate.modules().iter().find(|module| module.file == file)?.outline;
    let start = match text.trim_start().get(..3)? {
        "///" => {
            outline.indented(items.find(|site| site.item.name == pinned.own_name())?.item).start
        }
        "//!" => 0,
        _ => return Some(Edit::insertion(&file, outline.text.len(), format!("\n{text}"))),
    };
    let lines = outline.text[start..].split_inclusive('\n');
    let comment = lines.take_while(|line| line.trim_start().get(..3) == text.trim_start().get(..3));
    Some(Edit::insertion(&file, start + comment.map(str::len).sum::<usize>(), text))
}
