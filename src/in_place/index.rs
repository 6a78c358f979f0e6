//! The crates of a tree with their modules, in which each test has its site. A crate is read when it is first
//! asked about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::edit::Edit;
use super::modules::{self, Module};
use crate::model::path::{self, RepoPath};
use crate::model::pin::TestForm;
use crate::model::test::TargetKind;
use crate::project::cargo::layout::{Package, Target};
use crate::project::file_role::may_be_for_tests;
use crate::project::source::outline::{Item, ItemKind, Outline};
use crate::project::source::shape::Code;
use crate::project::source::{Tokens, sharing};
use crate::project::tree::{Files, Snapshot};

pub struct TestIndex<'a> {
    pub snapshot: &'a Snapshot,
    pub crates: Vec<Crate<'a>>,
}

/// A library, a binary or an integration test.
pub struct Crate<'a> {
    pub package: &'a Package,
    pub kind: TargetKind,
    pub target: Target,
    pub required_features: &'a [String],
    /// Whether it is an unpublished library that only tests use, so that all of it is helpers.
    pub is_support: bool,
    pub(super) snapshot: &'a Snapshot,
    modules: OnceLock<Vec<Module>>,
    /// The modules that have a macro or an `impl` of the tests' for each word.
    unscoped: OnceLock<BTreeMap<String, BTreeSet<usize>>>,
    shareable: OnceLock<Option<Tokens>>,
}

/// An item in a module of a crate.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub krate: &'a Crate<'a>,
    pub module_index: usize,
    pub item: &'a Item,
}

impl<'a> TestIndex<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut crates = Vec::new();
        for package in snapshot.layout.members() {
            let mut add = |kind, target, required_features| {
                crates.push(Crate {
                    package,
                    kind,
                    target,
                    required_features,
                    is_support: kind == TargetKind::Lib && is_support(package, snapshot),
                    snapshot,
                    modules: OnceLock::new(),
                    unscoped: OnceLock::new(),
                    shareable: OnceLock::new(),
                })
            };
            package.lib.iter().for_each(|lib| add(TargetKind::Lib, lib.clone(), &[]));
            package.bins.iter().for_each(|bin| add(TargetKind::Bin, bin.clone(), &[]));
            package
                .tests
                .iter()
                .for_each(|(test, needs)| add(TargetKind::Test, test.clone(), needs));
            discovered_tests(package, &snapshot.files)
                .for_each(|test| add(TargetKind::Test, test, &[]));
        }
        Self { snapshot, crates }
    }

    /// Lists every test of the workspace. One in a file that two crates share is listed for the first.
    pub fn tests(&self) -> impl Iterator<Item = Site<'_>> {
        without_repeats(self.crates.iter().flat_map(Crate::tests))
    }

    pub fn outline_of(&self, file: &RepoPath) -> Option<&Outline> {
        // Each crate that is asked gets parsed, so the likeliest come first.
        let rooted = self.crates.iter().filter(|krate| krate.target.path == *file);
        let near = self.crates.iter().filter(|krate| file.is_within(&krate.target.path.parent()));
        let mut modules = rooted.chain(near).chain(&self.crates).flat_map(Crate::modules);
        modules.find(|module| module.file == *file).map(|module| &*module.outline)
    }

    /// Whether only tests have `file`, which is then no part of the product.
    pub fn is_test_code(&self, file: &RepoPath) -> bool {
        let layout = &self.snapshot.layout;
        let of_owner = |krate: &&Crate<'_>| {
            layout.owner(file).is_some_and(|owner| owner.name == krate.package.name)
        };
        let crates = self.crates.iter().filter(of_owner).filter(|_| path::is_rust(file));
        let mut modules = crates.flat_map(Crate::modules).filter(|it| it.file == *file).peekable();
        match modules.peek() {
            Some(_) => modules.all(|module| module.outline.scopes[0].is_test_only),
            None => layout.is_test_data(file) && !layout.is_product(file),
        }
    }
}

pub fn without_repeats<'a>(
    sites: impl Iterator<Item = Site<'a>>,
) -> impl Iterator<Item = Site<'a>> {
    let mut seen = BTreeSet::new();
    sites.filter(move |site| seen.insert(site.key()))
}

fn is_support(package: &Package, Snapshot { files, layout, .. }: &Snapshot) -> bool {
    let name = package.name.replace('-', "_");
    let publish = || files.toml(&package.manifest())?.get("package")?.get("publish")?.as_bool();
    may_be_for_tests(&name)
        && layout.packages.iter().any(|other| other.dev_dependencies.contains(&name))
        && layout.packages.iter().all(|other| !other.dependencies.contains(&name))
        && publish() == Some(false)
}

/// The files in `tests/` that cargo builds although no `[[test]]` table names them.
fn discovered_tests<'a>(
    package: &'a Package,
    files: &'a Files,
) -> impl Iterator<Item = Target> + 'a {
    let dir = package.dir.join("tests");
    let real = files.resolve_links(&dir);
    let found = files.under(&real).filter(|_| package.discovers_tests).filter_map(move |file| {
        let inside = file.relative_to(&real);
        let name = inside.strip_suffix("/main.rs").or(inside.strip_suffix(".rs"))?;
        (!name.contains('/')).then(|| Target { name: name.to_owned(), path: dir.join(&inside) })
    });
    found.filter(|found| {
        package.tests.iter().all(|(test, _)| test.name != found.name && test.path != found.path)
    })
}

impl Crate<'_> {
    /// Its modules, the root first. It has none if the root cannot be read.
    pub fn modules(&self) -> &[Module] {
        self.modules.get_or_init(|| modules::load(self))
    }

    /// The text of each of its files, the root first.
    pub fn sources(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let files = self.modules().iter().filter(|module| seen.insert(&module.file));
        files.map(|module| module.outline.text.to_string()).collect()
    }

    pub fn has_custom_harness(&self) -> bool {
        self.kind == TargetKind::Test
            && self.package.custom_harnesses.contains(&(self.kind, self.target.name.clone()))
    }

    /// Gives its tokens if it is an integration test that would do the same as a module of another.
    pub fn shareable(&self) -> Option<&Tokens> {
        let examine = || {
            let sources = self.sources();
            let tokens = Tokens::of(sources.iter().map(String::as_str));
            let why_not = sharing::unshareable_reason(&sources, &tokens, &self.package.edition);
            why_not.is_none().then_some(tokens)
        };
        // Cargo builds some targets only with certain features, or in their own way.
        let is_declared = self.package.tests.iter().any(|(test, _)| *test == self.target);
        (self.kind == TargetKind::Test && !is_declared)
            .then(|| self.shareable.get_or_init(examine).as_ref())?
    }

    pub fn items_in(&self, module_index: usize) -> impl Iterator<Item = Site<'_>> {
        let module = &self.modules()[module_index];
        let items = module.outline.items.iter().filter(|item| module.has(item));
        items.map(move |item| Site { krate: self, module_index, item })
    }

    pub fn items(&self) -> impl Iterator<Item = Site<'_>> {
        (0..self.modules().len()).flat_map(|module| self.items_in(module))
    }

    /// The items of a module that have this name, or that this word refers to.
    pub fn named<'s>(
        &'s self,
        module_index: usize,
        name: &str,
    ) -> impl Iterator<Item = Site<'s>> + use<'s> {
        let module = &self.modules()[module_index];
        let found = module.by_name.get(name).into_iter().flatten();
        let krate: &'s Crate<'s> = self;
        found.map(move |at| Site { krate, module_index, item: &module.outline.items[*at] })
    }

    /// The test code that `word` may refer to from any module, with no path that leads there.
    pub fn unscoped(&self, word: &str) -> Vec<Site<'_>> {
        let by_word = self.unscoped.get_or_init(|| {
            let mut by_word = BTreeMap::<_, BTreeSet<_>>::new();
            for site in self.items().filter(Site::is_unscoped) {
                for word in &site.item.defines {
                    by_word.entry(word.clone()).or_default().insert(site.module_index);
                }
            }
            by_word
        });
        let modules = by_word.get(word).into_iter().flatten();
        modules.flat_map(|at| self.named(*at, word)).filter(Site::is_unscoped).collect()
    }

    pub fn tests(&self) -> impl Iterator<Item = Site<'_>> {
        self.items().filter(|site| site.form().is_some())
    }
}

impl<'a> Site<'a> {
    pub fn module(&self) -> &'a Module {
        &self.krate.modules()[self.module_index]
    }

    pub fn file(&self) -> &'a RepoPath {
        &self.module().file
    }

    /// Tells it from every other item of the tree.
    pub fn key(&self) -> (&'a RepoPath, usize) {
        (self.file(), self.item.range.start)
    }

    pub fn source(&self) -> &'a str {
        self.module().outline.source(self.item)
    }

    pub fn code(&self) -> &'a Code {
        self.module().outline.code(self.item)
    }

    pub fn removal(&self) -> Edit {
        Edit::new(self.file(), self.item.range.clone(), "")
    }

    pub fn line(&self) -> usize {
        self.module().outline.line_of(self.item.range.start)
    }

    pub fn has_line(&self, line: usize) -> bool {
        (self.line()..=self.module().outline.line_of(self.item.range.end)).contains(&line)
    }

    /// Whether it is a macro or a method of the tests'. The `impl` of a type beside it is found through that type.
    fn is_unscoped(&self) -> bool {
        let Item { kind, defines, scope, is_test_only, .. } = self.item;
        let is_type = |it: Site<'_>| it.item.kind == ItemKind::Other && it.item.is_test_only;
        let around = self.module().outline.scopes[*scope].path.last();
        *is_test_only
            && match kind {
                ItemKind::MacroRules => true,
                ItemKind::Impl => !self.krate.named(self.module_index, &defines[0]).any(is_type),
                _ => around.is_some_and(|name| name.starts_with("impl ")),
            }
    }

    /// The kind of test that it is, if it is one. Only a build can tell whether a macro call makes any.
    pub fn form(&self) -> Option<TestForm> {
        let Item { kind, name, defines, is_test_only, .. } = self.item;
        let is_harness = self.krate.has_custom_harness();
        match kind {
            ItemKind::Function if is_harness && self.module_index == 0 && name == "main" => {
                Some(TestForm::Harness)
            }
            ItemKind::Call(_) if is_harness => {
                let has_main = self.krate.named(0, "main").next().is_some();
                (self.module_index == 0 && !has_main && defines.is_empty())
                    .then_some(TestForm::Harness)
            }
            ItemKind::Test if !is_harness => Some(TestForm::Function),
            ItemKind::Call(_) if *is_test_only => Some(TestForm::MacroCall),
            ItemKind::Example if self.krate.kind == TargetKind::Lib => Some(TestForm::Doctest),
            _ => None,
        }
    }

    /// Its module path and name. A custom harness has its target's name, and so has an example on the crate.
    pub fn name(&self) -> String {
        let parts = self.module().path.iter().chain([&self.item.name]).filter(|it| !it.is_empty());
        let name = Vec::from_iter(parts.map(|part| part.trim_start_matches("r#"))).join("::");
        if name.is_empty() || self.krate.has_custom_harness() {
            self.krate.target.name.clone()
        } else {
            name
        }
    }

    pub fn conditions(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.module().conditions.iter().chain(&self.item.conditions)
    }
}
