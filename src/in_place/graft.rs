//! Puts a kept test's accepted text and helpers in the place of those that a tree has.

use std::collections::BTreeSet;

use super::accepted_helpers::{self, HelperComparison};
use super::conditions::add_needed_features;
use super::edit::Edit;
use super::index::{Crate, Site, TestIndex};
use super::locate::{AcceptedText, Located, home_crate, locate};
use crate::model::digest::Digest;
use crate::model::path::{self, RepoPath};
use crate::model::pin::{BuildLocation, InPlace, SupportFile, TestFiles, TestForm};
use crate::project::source::outline::{ItemKind, without_conditions};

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
    pub helpers: HelperComparison<'a>,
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
        let of_broken_file = || {
            let Located::Unreadable(file) = &located else { return None };
            let has_it =
                |krate: &&Crate<'_>| krate.modules().iter().any(|module| module.file == *file);
            index.crates.iter().find(has_it).filter(|_| form != TestForm::Doctest)
        };
        let is_lifted =
            |old: &&String| site.is_some_and(|site| site.conditions().all(|new| new != *old));
        let mut graft = Self {
            krate: site
                .map(|site| site.krate)
                .or_else(of_broken_file)
                .or_else(|| home_crate(index, placement))?,
            form,
            site,
            unreadable: None,
            is_as_accepted: site.is_some_and(|site| accepted.is_written_at(&site)),
            name: accepted.name().to_owned(),
            words: accepted.code().words.clone(),
            lifted: conditions.iter().filter(is_lifted).cloned().collect(),
            helpers: HelperComparison::without_helpers(),
        };
        match (located, site) {
            _ if form == TestForm::Doctest => {}
            (Located::Unreadable(file), _) => graft.unreadable = Some(file),
            (_, None) => return None,
            (_, Some(site)) => {
                graft.helpers =
                    accepted_helpers::compare(index, site, accepted.code(), placement, files);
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
        [own].into_iter().chain(in_the_way.map(|other| other.removal())).collect()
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
                || self.helpers.restoring != Some(Vec::new())
                || files.files().any(is_replaced))
    }

    /// The features to build it with. It follows its code, also to a package or a version that has others.
    pub fn features(&self, pinned: &[String]) -> Vec<String> {
        let package = self.krate.package;
        let mut features = [pinned, self.krate.required_features].concat();
        features.retain(|feature| feature.contains('/') || package.has_feature(feature));
        let conditions = self.site.iter().flat_map(Site::conditions).cloned();
        add_needed_features(package, &Vec::from_iter(conditions), &mut features);
        features
    }

    /// The other places at which the test would look for a pinned file, if it or its helpers have moved to another
    /// directory and name the file from there.
    pub fn moved_places(&self, pinned: &RepoPath, placement: &BuildLocation) -> BTreeSet<RepoPath> {
        let relative = pinned.relative_to(&placement.path.under(&self.krate.package.dir).parent());
        let sites = self
            .site
            .iter()
            .chain(&self.helpers.present)
            .filter(|it| !it.code().strings.is_empty());
        let has_moved = self
            .site
            .is_some_and(|site| *site.file() != placement.path.under(&self.krate.package.dir));
        sites.filter(|_| has_moved).map(|site| site.file().parent().join(&relative)).collect()
    }

    /// Hashes the helpers that the tree has, if their code is not the accepted code.
    pub fn new_helpers(&self) -> Option<Digest> {
        let code = self.helpers.present.iter().map(|helper| helper.code().canonical());
        (!self.helpers.has_same_code).then(|| Digest::of_json(&Vec::from_iter(code)))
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
