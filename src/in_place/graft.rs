//! Puts a kept test's accepted text and helpers in the place of those that a tree has.

use std::collections::BTreeSet;

use super::edit::Edit;
use super::helpers::{self, Helpers};
use super::index::{Crate, Site, TestIndex};
use super::locate::{AcceptedText, Located, home_crate, locate};
use crate::model::digest::Digest;
use crate::model::path::{self, RepoPath};
use crate::model::pin::{BuildLocation, InPlace, SupportFile, TestFiles, TestForm};
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Item, ItemKind, Outline, without_conditions};

/// A kept test, with its place in one tree.
pub struct Graft<'a> {
    pub krate: &'a Crate<'a>,
    pub form: TestForm,
    /// The test as the tree has it. An example needs none, since it runs the same from anywhere.
    pub site: Option<Site<'a>>,
    /// The file that does not parse, if that is why the test was not found.
    pub unreadable: Option<RepoPath>,
    /// Whether the tree has exactly the accepted text.
    pub is_as_accepted: bool,
    /// The name in the accepted text, under which it runs.
    name: String,
    /// The identifiers in the accepted text.
    words: BTreeSet<String>,
    /// The conditions that it was accepted under, and that the project has taken off it since.
    lifted: Vec<String>,
    /// The helpers as the tree has them.
    pub helpers: Vec<Site<'a>>,
    /// The edits that make those the accepted ones.
    pub restoring: Vec<Edit>,
}

impl<'a> Graft<'a> {
    /// It gives `None` if the tree has no place for the test.
    pub fn new(
        index: &'a TestIndex<'a>,
        placement: &BuildLocation,
        files: &TestFiles,
    ) -> Option<Self> {
        let InPlace { form, ref conditions, .. } = *placement.in_place.as_ref()?;
        let text = files.source();
        let accepted = AcceptedText::new(&text, form);
        let located = locate(index, placement, &text);
        let site = located.site();
        let mut graft = Self {
            krate: site.map(|site| site.krate).or_else(|| home_crate(index, placement))?,
            form,
            site,
            unreadable: None,
            is_as_accepted: site.is_some_and(|site| accepted.is_written_at(&site)),
            name: accepted.name().to_owned(),
            words: accepted.code().words.clone(),
            lifted: (conditions.iter().cloned())
                .filter(|old| site.is_some_and(|site| site.conditions().all(|new| new != old)))
                .collect(),
            helpers: Vec::new(),
            restoring: Vec::new(),
        };
        match (located, site) {
            _ if form == TestForm::Doctest => {}
            (Located::Unreadable(file), _) => graft.unreadable = Some(file),
            (_, None) => return None,
            (_, Some(site)) => {
                let outlines = Vec::from_iter(files.helpers().map(|(path, text)| {
                    let file = if path == placement.path {
                        site.file().clone()
                    } else {
                        path.under(&site.krate.package.dir)
                    };
                    (file, Outline::of_rust(text, &ModuleDirs::default(), true))
                }));
                let kept = outlines.iter().flat_map(|(file, outline)| {
                    let top = outline.items.iter().filter(|item| item.scope == 0);
                    top.map(move |item| AcceptedHelper { file, outline, item })
                });
                let kept = Vec::from_iter(kept);
                let mut present = helpers::find(index, site, accepted.code(), &BTreeSet::new());
                if !restoring(index, site, &present, &kept).is_empty() {
                    // The accepted helpers may name things that the project's no longer do.
                    let words = kept.iter().flat_map(|it| &it.outline.code(it.item).words);
                    present =
                        helpers::find(index, site, accepted.code(), &words.cloned().collect());
                    graft.restoring = restoring(index, site, &present, &kept);
                }
                graft.helpers = present.items;
            }
        }
        Some(graft)
    }

    /// The edits that put `text`, which is the accepted text with any marks of the runner's, in the test's place.
    pub fn test_edits(&self, text: &str) -> Vec<Edit> {
        let Some(site) = self.site.filter(|_| self.form != TestForm::Doctest) else {
            return Vec::new();
        };
        let place = site.module().outline.indented(site.item);
        // After a rename, another test may have taken the accepted name.
        let namesakes = site.krate.named(site.module_index, &self.name);
        let in_the_way =
            namesakes.filter(|other| site.item.name != self.name && other.form().is_some());
        let text =
            if self.lifted.is_empty() { text } else { &without_conditions(text, &self.lifted) };
        let own = Edit::new(site.file(), place, text.trim_end());
        [own].into_iter().chain(in_the_way.map(|other| removal(&other))).collect()
    }

    /// The module path that libtest puts before the names of its tests.
    pub fn prefix(&self) -> String {
        let path = self.site.iter().flat_map(|site| &site.module().path);
        path.map(|module| format!("{module}::")).collect()
    }

    /// Whether the accepted text makes the test that libtest lists as `name` after the [`Self::prefix`].
    ///
    /// A macro may call its tests anything, so each goes to the item whose words come closest to its name.
    pub fn makes(&self, name: &str) -> bool {
        let Some(site) = self.site else { return false };
        let first = name.split("::").next().unwrap_or(name);
        let is_wrapped = site.item.conditions.iter().any(|condition| condition.ends_with('!'));
        if first == self.name || is_wrapped && name.split("::").any(|part| part == self.name) {
            return true;
        }
        let is_other = |other: &Site<'_>| other.key() != site.key();
        let has_a_test_name = |other: &Site<'_>| {
            other.form().is_some() || matches!(other.item.kind, ItemKind::Module(_))
        };
        if site
            .krate
            .named(site.module_index, first)
            .any(|it| is_other(&it) && has_a_test_name(&it))
        {
            return false;
        }
        let closeness = |name: &str, words: &BTreeSet<String>, is_call: bool| {
            let contained = if first.contains(name) { name.len() } else { 0 };
            (is_call && words.contains(first), contained, is_call)
        };
        let own = closeness(&self.name, &self.words, self.form == TestForm::MacroCall);
        let mut others = site.krate.items_in(site.module_index).filter(is_other);
        own != (false, 0, false)
            && others.all(|other| match other.form() {
                Some(TestForm::Doctest) | None => true,
                Some(form) => {
                    closeness(&other.item.name, &other.code().words, form == TestForm::MacroCall)
                        <= own
                }
            })
    }

    /// Whether what runs is not what the tree has, so that `cargo test` may give another result.
    pub fn differs_from_project(
        &self,
        index: &TestIndex<'_>,
        placement: &BuildLocation,
        files: &TestFiles,
    ) -> bool {
        let is_replaced = |file: SupportFile<'_>| {
            let place = self.place_of(file.path.under(&self.krate.package.dir), placement);
            index
                .snapshot
                .files
                .version(&place)
                .ok()
                .flatten()
                .is_none_or(|(_, now)| now != file.bytes)
        };
        self.site.is_some()
            && (!self.is_as_accepted
                || !self.restoring.is_empty()
                || files.files().any(is_replaced))
    }

    /// Hashes the helpers that the tree has.
    pub fn digest_of_helpers(&self) -> Digest {
        Digest::of_json(&Vec::from_iter(self.helpers.iter().map(|it| it.code().canonical())))
    }

    /// The place of a pinned file. insta names a snapshot after its test's crate and module, so that follows a move.
    pub fn place_of(&self, pinned: RepoPath, placement: &BuildLocation) -> RepoPath {
        let (Some(site), Some(in_place)) = (self.site, &placement.in_place) else { return pinned };
        let prefix = |target: &str, modules: &str| {
            format!("{}__{}", target.replace('-', "_"), modules.replace("::", "__"))
        };
        let old = prefix(&placement.target, in_place.name.trim_end_matches(in_place.own_name()));
        let new = prefix(&self.krate.target.name, &self.prefix());
        match path::file_name(&pinned).strip_prefix(&old) {
            Some(rest) if old != new && pinned.ends_with(".snap") => {
                site.file().parent().join(&format!("snapshots/{new}{rest}"))
            }
            _ => pinned,
        }
    }
}

struct AcceptedHelper<'a> {
    /// The file that it was in.
    file: &'a RepoPath,
    outline: &'a Outline,
    item: &'a Item,
}

pub fn removal(site: &Site<'_>) -> Edit {
    Edit::new(site.file(), site.item.range.clone(), "")
}

/// The edits that turn the `present` helpers of the test at `site` into the `accepted` ones.
fn restoring(
    index: &TestIndex<'_>,
    site: Site<'_>,
    present: &Helpers<'_>,
    accepted: &[AcceptedHelper<'_>],
) -> Vec<Edit> {
    let mut extra = Vec::from_iter(present.items.iter().map(|it| (it.code().canonical(), it)));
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
        let is_import = |item: &Item| matches!(item.kind, ItemKind::Import(_));
        if let Some(successor) = successor.filter(|it| !is_import(it.item) && !is_import(item)) {
            edits.push(Edit { text: text.to_owned(), ..removal(successor) });
            continue;
        }
        edits.extend(successor.map(removal));
        let in_its_file = |other: &Site<'_>| other.file() == *file && other.item.is_test_only;
        let beside = (successor.copied().filter(in_its_file).filter(|it| is_import(it.item)))
            .or(Some(site).filter(in_its_file))
            .or(present.items.iter().copied().find(in_its_file))
            .or_else(|| {
                index
                    .crates
                    .iter()
                    .filter(|it| it.is_support)
                    .chain([site.krate])
                    .flat_map(Crate::items)
                    .find(in_its_file)
            })
            .unwrap_or(site);
        let is_in_the_way = |link: &&Site<'_>| {
            link.item.name == item.name
                && item.name != "*"
                && link.module_index == beside.module_index
        };
        edits.extend(present.links.iter().filter(is_in_the_way).map(removal));
        let start = beside.module().scope().body.start;
        edits.push(Edit::insertion(beside.file(), start, format!("#[cfg(test)] {text} ")));
    }
    edits.extend(extra.into_iter().map(removal));
    edits
}
