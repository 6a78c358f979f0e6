//! Finds a kept test in a tree, wherever it has moved and whatever it is called now.

use std::cell::OnceCell;

use super::conditions::Configuration;
use super::index::{Crate, Site, TestIndex};
use crate::model::digest::Digest;
use crate::model::path::RepoPath;
use crate::model::pin::{BuildLocation, InPlace, TestForm};
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Example, ItemKind, Outline};
use crate::project::source::shape::Code;
use crate::project::source::syntax::{parse, with_deep_stack};

/// The share of its tokens that an edit of a test has, if its name and place do not settle which test it is.
const ALIKE: f32 = 0.7;

pub enum Located<'a> {
    /// It is as it was accepted, except for formatting, its name, its place and additions.
    Held(Site<'a>),
    Edited(Site<'a>),
    /// It is there, but this condition, which is new, keeps it from running.
    Hidden(Site<'a>, &'a str),
    Gone,
    /// This file does not parse, so nothing can be said.
    Unreadable(RepoPath),
}

impl<'a> Located<'a> {
    pub fn site(&self) -> Option<Site<'a>> {
        match self {
            Self::Held(site) | Self::Edited(site) | Self::Hidden(site, _) => Some(*site),
            Self::Gone | Self::Unreadable(_) => None,
        }
    }
}

/// A test's accepted text, read once in order to be compared with many.
pub struct AcceptedText<'a> {
    text: &'a str,
    form: TestForm,
    /// Its code and the name in it. Most tests are found by their exact text, and never need this.
    read: OnceCell<(Code, String)>,
}

impl<'a> AcceptedText<'a> {
    pub fn new(text: &'a str, form: TestForm) -> Self {
        Self { text, form, read: OnceCell::new() }
    }

    fn read(&self) -> &(Code, String) {
        self.read.get_or_init(|| match self.form {
            TestForm::Doctest => (Example::read(self.text).code(), String::new()),
            _ => {
                let outline = Outline::of_rust(self.text, &ModuleDirs::default(), true);
                let name = outline.items.first().map(|item| item.name.clone());
                (Code::of(self.text), name.unwrap_or_default())
            }
        })
    }

    pub fn code(&self) -> &Code {
        &self.read().0
    }

    pub fn name(&self) -> &str {
        &self.read().1
    }

    pub fn is_written_at(&self, site: &Site<'_>) -> bool {
        site.source().trim() == self.text.trim()
    }

    /// Whether the test at `site` looks like an edit of this one, which was in `file`. Its values tell it from a
    /// neighbour.
    pub fn may_have_become(&self, site: &Site<'_>, file: &RepoPath) -> bool {
        site.form() == Some(self.form)
            && (site.file() == file || site.item.name == self.name())
            && site.code().has_values_of(self.code())
            && site.code().similarity(self.code()) >= ALIKE
    }

    pub fn is_held_by(&self, site: &Site<'_>, features: &[String]) -> bool {
        let holds = |cfg: &str| Configuration::new(site.krate.package, features).holds(cfg);
        site.form() == Some(self.form)
            && (self.is_written_at(site)
                || site.code().extends(self.code(), Some([self.name(), &site.item.name]), &holds))
    }
}

/// The way in which a pin names a test that is not its own.
pub fn twin_name(site: &Site<'_>) -> String {
    format!("{}::{}", site.file().relative_to(&site.krate.package.dir), site.name())
}

/// The way in which a pin names another test that has its own file and name, as the examples on one item do.
pub fn namesake_name(site: &Site<'_>) -> String {
    format!("{}#{}", twin_name(site), Digest::of(site.code().canonical()).short())
}

pub fn locate<'a>(index: &'a TestIndex<'a>, placement: &BuildLocation, text: &str) -> Located<'a> {
    let Some(pinned) = &placement.in_place else { return Located::Gone };
    let accepted = AcceptedText::new(text, pinned.form);
    let is_held = |site: &Site<'_>| accepted.is_held_by(site, &placement.features);
    let at_home = at_home(index, placement, pinned);
    let elsewhere = || {
        let all = index.crates.iter().flat_map(Crate::tests);
        all.filter(|site| pinned.twins.is_empty() || !pinned.twins.contains(&twin_name(site)))
    };
    let has_its_name = |site: &Site<'_>| site.name().rsplit("::").next() == Some(pinned.own_name());
    let mut held = Vec::from_iter(at_home.iter().copied().filter(is_held));
    if held.is_empty() {
        // If a function still has its name, only a test beside that one can be it, renamed.
        let namesake = at_home.first().filter(|_| pinned.form == TestForm::Function);
        let may_be_it =
            |site: &Site<'_>| namesake.is_none_or(|it| std::ptr::eq(it.module(), site.module()));
        held.extend(elsewhere().filter(may_be_it).filter(is_held));
        held.sort_by_key(|site| {
            (!has_its_name(site), site.krate.package.name != placement.package)
        });
    }
    let hiding = |site: &Site<'a>| {
        let features = [&placement.features[..], site.krate.required_features].concat();
        let mut new = site.conditions().filter(|condition| !pinned.conditions.contains(condition));
        new.find(|condition| !Configuration::new(site.krate.package, &features).holds(condition))
    };
    if let Some(site) = held.iter().find(|site| hiding(site).is_none()) {
        return Located::Held(*site);
    }
    if let Some(file) = unreadable(index, placement) {
        return Located::Unreadable(file);
    }
    if let Some((site, condition)) = held.first().and_then(|site| Some((*site, hiding(site)?))) {
        return Located::Hidden(site, condition);
    }
    let most_alike = |sites: &mut dyn Iterator<Item = Site<'a>>| {
        let others = sites.filter(|site| !pinned.twins.contains(&namesake_name(site)));
        let alike = others.map(|site| (site.code().similarity(accepted.code()), site));
        let rank = |(share, site): &(f32, Site<'_>)| (has_its_name(site), (share * 1000.0) as u32);
        alike.filter(|(share, _)| *share >= ALIKE).max_by_key(rank).map(|(_, site)| site)
    };
    let own_file = placement.path.under(&index.snapshot.layout.dir_of(&placement.package));
    let edited = (at_home.iter().copied().find(|site| is_surely_it(index, placement, site)))
        .or_else(|| most_alike(&mut at_home.iter().copied()))
        .or_else(|| {
            most_alike(&mut elsewhere().filter(|site| accepted.may_have_become(site, &own_file)))
        });
    edited.map_or(Located::Gone, Located::Edited)
}

/// Whether the test at `site` is the pinned one by its place alone, whatever its text is.
pub fn is_surely_it(index: &TestIndex<'_>, placement: &BuildLocation, site: &Site<'_>) -> bool {
    let Some(pinned) = &placement.in_place else { return false };
    let (namesakes, others): (Vec<_>, Vec<_>) = at_home(index, placement, pinned)
        .into_iter()
        .partition(|it| pinned.twins.contains(&namesake_name(it)));
    let are_all_unchanged =
        namesakes.len() == pinned.twins.iter().filter(|it| it.contains('#')).count();
    are_all_unchanged && matches!(others[..], [only] if only.key() == site.key())
}

/// The crate in which a test was accepted.
pub fn home_crate<'a>(
    index: &'a TestIndex<'a>,
    placement: &BuildLocation,
) -> Option<&'a Crate<'a>> {
    let named = || {
        let of_package = index.crates.iter().filter(|it| it.package.name == placement.package);
        of_package.filter(|krate| krate.target.name == placement.target)
    };
    // A library and a binary may have one name.
    let has_the_file = |krate: &&Crate<'_>| {
        let file = placement.path.under(&krate.package.dir);
        krate.modules().iter().any(|module| module.file == file)
    };
    named().find(has_the_file).or(named().next())
}

/// Lists the tests that have the pinned file and name.
fn at_home<'a>(
    index: &'a TestIndex<'a>,
    placement: &BuildLocation,
    pinned: &InPlace,
) -> Vec<Site<'a>> {
    let Some(krate) = home_crate(index, placement) else { return Vec::new() };
    let file = placement.path.under(&krate.package.dir);
    let modules = (0..krate.modules().len()).filter(|at| krate.modules()[*at].file == file);
    let mut found: Vec<Site<'_>> = match pinned.form {
        TestForm::Function => modules.flat_map(|at| krate.named(at, pinned.own_name())).collect(),
        _ => modules.flat_map(|at| krate.items_in(at)).collect(),
    };
    // A function that has lost its `#[test]` is still the one.
    let may_be_it = |site: &Site<'_>| match pinned.form {
        TestForm::Function => matches!(site.item.kind, ItemKind::Test | ItemKind::Function),
        form => site.form() == Some(form),
    };
    found.retain(|site| may_be_it(site) && site.name() == pinned.name);
    found
}

/// Finds a file that may hide a test by not parsing: a manifest, the test's own file, one above it, or one
/// that it may have moved to.
fn unreadable(index: &TestIndex<'_>, placement: &BuildLocation) -> Option<RepoPath> {
    if let Some((manifest, _)) = &index.snapshot.layout.broken {
        return Some(manifest.clone());
    }
    let own = placement.path.under(&index.snapshot.layout.dir_of(&placement.package));
    let at_home = home_crate(index, placement).map_or(&[][..], Crate::modules);
    let is_reached = at_home.iter().any(|module| module.file == own);
    let name = placement.in_place.as_ref()?.own_name();
    let naming_it =
        index.crates.iter().flat_map(Crate::modules).filter(|it| it.outline.text.contains(name));
    let suspects = at_home.iter().filter(|module| !is_reached || module.file == own);
    let mut suspects = suspects.chain(naming_it.filter(|module| module.outline.items.is_empty()));
    let is_broken = |outline: &Outline| with_deep_stack(|| parse(&outline.text).is_none());
    suspects.find(|it| it.file.ends_with(".rs") && is_broken(&it.outline)).map(|it| it.file.clone())
}
