//! The changes that tests kept in place make to the project's files in the copy, and who is to blame when those do
//! not compile.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;
use std::ops::Range;

use super::job::PlacedTest;
use super::plan::{Batch, CrateRoot, PlannedTest};
use super::{sentinel, unneeded};
use crate::in_place::edit::{Edit, EditedText};
use crate::in_place::graft::Graft;
use crate::in_place::old_product::LENT;
use crate::in_place::{Site, TestIndex};
use crate::model::path::RepoPath;
use crate::model::pin::{TestFileRef, TestForm};
use crate::model::test::{Location, TestResult};
use crate::project::cargo::layout::Layout;
use crate::project::source::outline::{Example, ItemKind, Outline};
use crate::project::source::syntax::{parse, with_deep_stack};
use crate::runner::build_output::CompileError;
use crate::runner::{RunContext, remap_paths};

/// The start of the name of the item that carries an accepted example in the copy.
pub const EXAMPLE_ITEM: &str = "CargoKeepExample";

/// The project's files as the copy has them.
#[derive(Default)]
pub struct EditedFiles {
    pub files: BTreeMap<RepoPath, EditedText>,
    /// The test code that was found not to compile. It stays out, except where a test of the batch needs it.
    broken: Vec<Edit>,
    /// The number of those that were known when `files` was made. Each build of a batch may meet the others again.
    known: usize,
    /// The removals of the tests that no build of this run needs, by the root of their crate.
    unneeded: BTreeMap<RepoPath, Vec<Edit>>,
}

/// What an error of the compiler means for a build.
pub enum Blame<'a, 'e> {
    /// These tests cannot be built as they are, for these errors. Any other broken test code is out now.
    Tests(Vec<(PlannedTest<'a>, Vec<&'e CompileError>)>),
    /// Nothing can be taken out, so the fault is the product's.
    Product,
}

impl<'a> PlannedTest<'a> {
    /// The edits that put the accepted test into the copy.
    pub fn edits(&self) -> Vec<Edit> {
        let Some(graft) = &self.test.graft else { return Vec::new() };
        let mut edits = graft.test_edits(&self.test.source.marked);
        edits.extend_from_slice(self.restoring());
        edits
    }

    /// The edits that put its accepted helpers back.
    pub fn restoring(&self) -> &'a [Edit] {
        let graft = self.test.graft.as_ref().filter(|_| !self.uses_project_helpers);
        graft.and_then(|graft| graft.helpers.restoring.as_deref()).unwrap_or_default()
    }

    /// The project's items that it cannot do without.
    pub fn items(&self) -> impl Iterator<Item = &'a Site<'a>> + use<'a> {
        self.test.graft.iter().flat_map(|graft| graft.site.iter().chain(&graft.helpers.present))
    }

    pub fn example_item(&self) -> String {
        format!("{EXAMPLE_ITEM}{}", self.test.digest.short())
    }

    fn needs(&self, file: &RepoPath, range: &Range<usize>) -> bool {
        self.items().any(|it| it.file() == file && range.contains(&it.item.range.start))
    }
}

impl EditedFiles {
    pub fn for_run(tests: &[PlacedTest<'_>], layout: &Layout) -> Self {
        let mut unneeded = BTreeMap::new();
        for krate in tests.iter().filter_map(|test| Some(test.graft.as_ref()?.krate)) {
            unneeded
                .entry(krate.target.path.clone())
                .or_insert_with(|| unneeded::removals(krate, tests, layout));
        }
        Self { unneeded, ..Self::default() }
    }

    pub fn prepare(&mut self, batch: &Batch<'_>, index: &TestIndex<'_>) {
        let mut edits = Vec::new();
        let mut sentinels = BTreeMap::<_, (Site<'_>, Vec<_>)>::new();
        let binaries = batch.builds.iter().flat_map(|build| &build.binaries);
        for (member, root) in binaries.flat_map(|it| it.members.iter().zip(repeat(&it.root))) {
            let Some(graft) = &member.test.graft else { continue };
            edits.extend(member.edits());
            let at_the_root = |text: String| {
                let root = graft.krate.modules().first()?;
                Some(Edit::insertion(&root.file, root.outline.text.len(), format!("\n{text}")))
            };
            match (graft.form, graft.site) {
                (TestForm::Doctest, _) => {
                    let example = Example::read(&member.test.job.test_files.source());
                    let item = format!("#[cfg(doctest)] pub struct {};\n", member.example_item());
                    edits.extend(at_the_root(example.as_doc_comment() + &item));
                }
                (TestForm::Function | TestForm::MacroCall, Some(site)) => {
                    let end = (site.file(), site.module().scope().body.end);
                    sentinels.entry(end).or_insert((site, Vec::new())).1.push(&member.test.source);
                    if !matches!(root, CrateRoot::Shared(_)) {
                        edits.extend(at_the_root(sentinel::SUPPORT.to_owned()));
                    }
                }
                _ => {}
            }
        }
        for ((file, end), (site, sources)) in sentinels {
            let has_own_attribute = site
                .krate
                .named(site.module_index, "test")
                .any(|it| matches!(it.item.kind, ItemKind::Import(_)));
            // A file may end in a comment.
            let line_break = if end == site.module().outline.text.len() { "\n" } else { "" };
            let sentinel = sentinel::for_module(&sources, has_own_attribute);
            edits.push(Edit::insertion(file, end, format!("{line_break}{sentinel}")));
        }
        let tuned = batch
            .builds
            .iter()
            .flat_map(|build| build.binaries.iter().filter(|it| build.is_built_singly(it)));
        let tuned = tuned.flat_map(|binary| &binary.members);
        let roots = BTreeSet::from_iter(
            tuned.filter_map(|it| Some(&it.test.graft.as_ref()?.krate.target.path)),
        );
        edits.extend(
            roots.into_iter().filter_map(|root| self.unneeded.get(root)).flatten().cloned(),
        );
        let is_needed = |edit: &&Edit| batch.members().any(|it| it.needs(&edit.file, &edit.range));
        edits.extend(self.broken.iter().filter(|edit| !is_needed(edit)).cloned());

        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        edits.into_iter().for_each(|edit| by_file.entry(edit.file.clone()).or_default().push(edit));
        let edited = by_file.into_iter().filter_map(|(file, edits)| {
            let text = EditedText::new(&index.outline_of(&file)?.text, edits);
            Some((file, text))
        });
        self.files = edited.collect();
        self.known = self.broken.len();
    }

    /// Finds the tests that `errors` are about, and takes out the other test code that has one.
    pub fn blame<'a, 'e>(
        &mut self,
        context: &RunContext<'_>,
        members: &[PlannedTest<'a>],
        errors: impl Iterator<Item = &'e CompileError>,
    ) -> Blame<'a, 'e> {
        let mut blamed = vec![Vec::new(); members.len()];
        let mut broken = Vec::new();
        let mut parses = BTreeMap::new();
        for (error, place) in
            errors.flat_map(|error| error.places.iter().map(move |it| (error, it)))
        {
            let file =
                context.snapshot.files.resolve_links(&remap_paths::in_tree(context, &place.file));
            let Some(outline) = context.index.outline_of(&file) else { continue };
            let can_parse = || with_deep_stack(|| parse(&outline.text).is_some());
            if !error.has_code && !*parses.entry(file.clone()).or_insert_with(can_parse) {
                return Blame::Product;
            }
            let unedited = EditedText::new(&outline.text, Vec::new());
            let origin =
                self.files.get(&file).unwrap_or(&unedited).origin(place.line, place.column);
            let ranges = match origin.edit {
                Some(_) => Vec::new(),
                None => removable(outline, origin.offset, context.is_trial, |range| {
                    self.broken[..self.known]
                        .iter()
                        .any(|edit| edit.file == file && edit.range == *range)
                }),
            };
            for (member, errors) in members.iter().zip(&mut blamed) {
                let is_its_edit =
                    origin.edit.is_some_and(|(edit, _)| member.edits().contains(edit));
                if is_its_edit || ranges.iter().any(|range| member.needs(&file, range)) {
                    errors.push(error);
                    errors.dedup_by(|a, b| a.rendered == b.rendered);
                }
            }
            broken.extend(ranges.into_iter().map(|range| Edit::new(&file, range, "")));
        }
        broken.retain(|edit| !self.broken[..self.known].contains(edit));
        let blamed = members.iter().copied().zip(blamed).filter(|(_, errors)| !errors.is_empty());
        let blamed = Vec::from_iter(blamed);
        if blamed.is_empty() && broken.is_empty() {
            return Blame::Product;
        }
        // The project's own version of a test that fails here most likely does too, and would cost another build.
        let failing = blamed.iter().filter_map(|(member, _)| member.test.graft.as_ref()?.site);
        self.broken.extend(failing.map(|site| site.removal()));
        self.broken.extend(broken);
        Blame::Tests(blamed)
    }

    /// Gives a result the place in the user's own file, or in the kept text if the two differ.
    pub fn trace(
        &self,
        context: &RunContext<'_>,
        member: &PlannedTest<'_>,
        result: &mut TestResult,
    ) {
        let (Some(at), Some(Graft { site: Some(site), is_as_accepted, .. })) =
            (&mut result.location, &member.test.graft)
        else {
            return;
        };
        let file = remap_paths::in_tree(context, &at.path);
        let Some((edited, outline)) = self.files.get(&file).zip(context.index.outline_of(&file))
        else {
            return;
        };
        let origin = edited.origin(at.line, 1);
        let lines = origin.edit.map_or(0, |(_, lines)| lines);
        let is_in_test = file == *site.file() && origin.offset == outline.indented(site.item).start;
        if is_in_test && !is_as_accepted {
            let job = member.test.job;
            *at = Location { path: job.area.path(&job.id, TestFileRef::Test), line: lines + 1 };
        } else {
            at.line = outline.line_of(origin.offset) + lines;
        }
    }
}

/// The ranges to take out for an error at `offset`, if it is in test code or, in a trial, in a lent item.
fn removable(
    outline: &Outline,
    offset: usize,
    is_trial: bool,
    is_out: impl Fn(&Range<usize>) -> bool,
) -> Vec<Range<usize>> {
    let around = outline.items.iter().filter(|item| {
        let is_lent = is_trial && outline.source(item).trim_start().starts_with(LENT.trim_end());
        (item.is_test_only || is_lent) && outline.statement_of(item).contains(&offset)
    });
    let Some(smallest) =
        around.clone().map(|item| outline.statement_of(item)).min_by_key(Range::len)
    else {
        return Vec::new();
    };
    // Of a `use` with several names, only those go whose path has the word that is wrong.
    let word = outline.text[offset..].split(|c: char| !c.is_alphanumeric() && c != '_').next();
    let has_word = |path: &[String]| path.iter().any(|segment| Some(segment.as_str()) == word);
    let names = around.filter(|item| {
        matches!(&item.kind, ItemKind::Import(path) if has_word(path) && item.range.end > offset)
    });
    let mut ranges =
        Vec::from_iter(names.map(|item| item.range.clone()).filter(|range| !is_out(range)));
    if let Some(exact) = ranges.iter().find(|range| range.contains(&offset)) {
        ranges = vec![exact.clone()];
    }
    if ranges.is_empty() { vec![smallest] } else { ranges }
}
