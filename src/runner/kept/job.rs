//! A test file to run, and what has to be known about it before it is planned.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;
use std::str::FromStr;

use cargo_platform::{Cfg, Platform};
use sharing::Unshareable;

use super::{Variation, sentinel};
use crate::in_place::graft::Graft;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::{PackagePath, RepoPath};
use crate::model::pin::{BuildLocation, Pin, StoreArea, SupportFile, TestFiles, TestForm};
use crate::model::test::{FileResult, Proof, Status, TestResult, TestTarget};
use crate::project::cargo::layout::{Package, Target};
use crate::project::source::module_tree::ModuleFilter;
use crate::project::source::{Tokens, sharing};
use crate::project::tree::{Files, Snapshot};
use crate::runner::{RunContext, RunError};
use crate::sandbox::Compiler;

#[derive(Clone)]
pub struct Job {
    pub id: Id,
    /// The part of `.keep/` that messages name for its files.
    pub area: StoreArea,
    pub placement: BuildLocation,
    pub test_files: TestFiles,
    /// The names that must pass. Without them, every test that is not ignored is run.
    pub tests: Option<Vec<String>>,
    pub writable: Vec<PackagePath>,
    /// Whether a test that is kept in place runs with the tree's helpers, and not with the accepted ones.
    pub uses_project_helpers: bool,
    /// The file and name that such a test must have. Older code may lack its module, and have a test like it.
    pub must_be_at: Option<(RepoPath, String)>,
    pub variation: Option<Variation>,
    /// Whether a trial of one run goes on for as long as it fails, to tell a bug from bad luck.
    pub repeats_failure: bool,
}

impl Job {
    pub fn kept(id: &Id, pin: &Pin, test_files: TestFiles) -> Self {
        let Pin { placement, tests, writable, .. } = pin.clone();
        Self {
            id: id.clone(),
            area: StoreArea::Kept,
            placement,
            test_files,
            tests: Some(tests),
            writable,
            uses_project_helpers: false,
            must_be_at: None,
            variation: None,
            repeats_failure: false,
        }
    }

    pub fn unpinned(
        id: &Id,
        area: StoreArea,
        placement: &BuildLocation,
        test_files: &TestFiles,
    ) -> Self {
        Self {
            id: id.clone(),
            area,
            placement: placement.clone(),
            test_files: test_files.clone(),
            tests: None,
            writable: Vec::new(),
            uses_project_helpers: false,
            must_be_at: None,
            variation: None,
            repeats_failure: false,
        }
    }

    pub fn digest(&self) -> Digest {
        self.test_files.digest(&self.placement)
    }

    /// Gives each of its tests the result `failure`, without running any.
    pub(super) fn synthetic(&self, failure: &TestResult) -> FileResult {
        let target = TestTarget::kept(&self.id);
        let whole_file = [String::new()];
        let names = self.tests.as_deref().filter(|names| !names.is_empty()).unwrap_or(&whole_file);
        let result = |name: &String| TestResult { test: target.test(name), ..failure.clone() };
        self.file_result(names.iter().map(result).collect())
    }

    pub(super) fn result_of(&self, name: &str, status: Status, message: &str) -> TestResult {
        TestResult::new(name, status, message)
            .in_target(&TestTarget::kept(&self.id), Proof::Sentinel)
    }

    pub(super) fn file_result(&self, tests: Vec<TestResult>) -> FileResult {
        FileResult {
            id: self.id.clone(),
            tests,
            read: Vec::new(),
            altered: Vec::new(),
            new_helpers: None,
        }
    }
}

/// The target that a test is compiled into as a child module.
#[derive(Clone, Copy)]
pub struct ParentTarget<'a> {
    pub target: &'a Target,
    pub is_lib: bool,
}

/// A job that has a place in the tree.
pub struct PlacedTest<'a> {
    pub job: &'a Job,
    pub digest: Digest,
    pub package: &'a Package,
    pub path: RepoPath,
    pub source: sentinel::Instrumented,
    pub support: BTreeMap<RepoPath, SupportFile<'a>>,
    /// The parent file of a child module, and the target that holds that file.
    pub parent: Option<(RepoPath, ParentTarget<'a>)>,
    /// The reason why it cannot share a binary.
    pub unshareable: Option<Unshareable>,
    /// The crates that it names. Only files that link the same ones share a binary.
    pub links: BTreeSet<&'a str>,
    pub exclusive: bool,
    /// Whether it has a `deny` or `forbid` attribute, so that a lint may be what it tests.
    pub denies_lints: bool,
    /// Its place in the project's own code, if it is kept there.
    pub graft: Option<Graft<'a>>,
    pub features: Vec<String>,
}

impl<'a> PlacedTest<'a> {
    pub(in crate::runner) fn new(
        job: &'a Job,
        context: &'a RunContext<'a>,
    ) -> Result<Self, RunError> {
        let snapshot = context.snapshot;
        let compiler = &context.sandbox.info().compiler;
        let verdict =
            |status, message: String| RunError::from(TestResult::of_build(status, message));
        let (Job { placement, id, .. }, Snapshot { files, layout, .. }) = (job, snapshot);
        if let Some(platform) =
            placement.platform.as_ref().filter(|platform| excludes(platform, compiler))
        {
            return Err(verdict(Status::NotApplicable, format!("it is kept for {platform} only")));
        }
        if let Some((file, why)) = layout.broken.as_ref().or(snapshot.cargo_config.broken.as_ref())
        {
            return Err(verdict(
                Status::NoBuild,
                format!("cannot read {}: {why}", file.in_workspace(&layout.workspace)),
            ));
        }
        let graft = placement.in_place.as_ref().map(|pinned| {
            let is_right = |graft: &Graft<'_>| {
                let site = graft.site.filter(|_| graft.form != TestForm::Doctest);
                let expected = site.zip(job.must_be_at.as_ref());
                expected
                    .is_none_or(|(site, (file, name))| site.file() == file && site.name() == *name)
            };
            Graft::new(&context.index, placement, &job.test_files).filter(is_right).ok_or_else(
                || verdict(Status::Missing, format!("this code has no test `{}`", pinned.name)),
            )
        });
        let graft = graft.transpose()?;
        let package = graft.as_ref().map(|graft| graft.krate.package);
        let Some(package) = package.or(layout.member(&placement.package)) else {
            let mut names = layout.members().map(|package| package.name.as_str());
            let only = names.next().filter(|_| names.next().is_none());
            let likely = only.or_else(|| {
                crate::model::problem::nearest(
                    &placement.package,
                    layout.members().map(|p| p.name.as_str()),
                )
            });
            return Err(verdict(
                Status::Missing,
                format!(
                    "the workspace has no package `{}`\nif it was renamed, a reviewer can point \
                     its tests at the new name: `cargo keep approve --rename-package \
                     {0}={}`",
                    placement.package,
                    likely.unwrap_or("NEW")
                ),
            ));
        };
        let parent = placement.module.as_ref().map(|module| {
            let file = files.resolve_links(&module.under(&package.dir));
            host_of(&file, package, files).map(|host| (file, host)).ok_or_else(|| {
                verdict(
                    Status::Missing,
                    format!(
                        "package `{}` has no module {module}\nif it was moved, a reviewer can \
                         point `{id}` at the new file: `cargo keep approve \
                         --rename-module {module}=NEW`",
                        package.name
                    ),
                )
            })
        });
        let parent = parent.transpose()?;

        // The last part is not followed: the pinned file takes the place of a link as of any other file.
        let place = |path: &PackagePath| files.resolve_parent_links(&path.under(&package.dir));
        let place = |path: &PackagePath| match &graft {
            Some(graft) => graft.place_of(place(path), placement),
            None => place(path),
        };
        let site = graft.as_ref().and_then(|graft| graft.site);
        let path = site.map_or_else(|| place(&placement.path), |site| site.file().clone());
        let mut support: BTreeMap<_, _> =
            job.test_files.files().map(|file| (place(file.path), file)).collect();
        for (graft, file) in
            graft.iter().flat_map(|graft| repeat(graft).zip(job.test_files.files()))
        {
            let moved = graft.moved_places(&place(file.path), placement).into_iter();
            for place in moved.filter(|it| files.is_file(it) && !layout.is_product(it)) {
                support.entry(place).or_insert(file);
            }
        }
        let is_forbidden = |file: &&RepoPath| {
            let takes_a_place = parent.is_none() || files.get(file).is_some();
            layout.is_product(file) && takes_a_place
                || files.to_mirror_path(file).split('/').any(|part| matches!(part, ".." | ".cargo"))
        };
        if let Some(file) =
            support.keys().chain(graft.is_none().then_some(&path)).find(is_forbidden)
        {
            return Err(verdict(
                Status::NotRun,
                format!("its pinned {file} would replace part of the code under test"),
            ));
        }

        let sources = job.test_files.sources();
        let tokens = Tokens::of(sources.iter().map(String::as_str));
        let why_alone = || sharing::unshareable_reason(&sources, &tokens, &package.edition);
        let mut unshareable = graft.is_none().then(why_alone).flatten();
        if parent.is_some() {
            // A child module has the same path whoever else is there, so paths are no obstacle.
            unshareable.take_if(|why| why.is_about_paths());
        }
        let mut source = sentinel::instrument(&sources[0], &tokens);
        if graft.as_ref().is_some_and(|graft| graft.form == TestForm::Harness) {
            source.marked.clone_from(&sources[0]);
        } else if let Some(variation) = &job.variation {
            source.marked.clone_from(&variation.text);
        }
        let features = graft
            .as_ref()
            .map_or(placement.features.clone(), |it| it.features(&placement.features));
        Ok(Self {
            job,
            digest: job.digest(),
            package,
            path,
            source,
            support,
            parent,
            unshareable,
            links: crates_named(package, &tokens),
            denies_lints: (tokens.attributes.iter())
                .any(|name| matches!(name.trim_start_matches('!'), "deny" | "forbid")),
            exclusive: sharing::needs_the_machine_to_itself(&tokens) || !job.writable.is_empty(),
            graft,
            features,
        })
    }

    /// The name of its module in a binary that it does not have to itself.
    pub fn module_name(&self) -> String {
        let target =
            self.graft.as_ref().map_or(&self.job.placement.target, |it| &it.krate.target.name);
        let plain = target.replace(|c: char| !c.is_alphanumeric(), "_");
        if self.parent.is_some() { plain } else { format!("keep_{plain}") }
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.support.keys().chain([&self.path])
    }
}

/// The crates that a test of `package` with these tokens links.
pub(super) fn crates_named<'a>(package: &'a Package, tokens: &Tokens) -> BTreeSet<&'a str> {
    let own = package.lib.iter().map(|lib| &lib.name);
    let crates = own.chain(&package.dependencies).chain(&package.dev_dependencies);
    crates.filter(|name| tokens.words.contains(*name)).map(String::as_str).collect()
}

/// A platform that cannot be read excludes nothing, so that it cannot be used to switch a test off.
fn excludes(platform: &str, compiler: &Compiler) -> bool {
    let cfg: Vec<Cfg> = compiler.cfg.iter().filter_map(|line| line.parse().ok()).collect();
    Platform::from_str(platform).is_ok_and(|platform| !platform.matches(&compiler.host, &cfg))
}

/// The target whose tree of modules reaches `file`.
pub(super) fn host_of<'a>(
    file: &RepoPath,
    package: &'a Package,
    files: &Files,
) -> Option<ParentTarget<'a>> {
    let reaches = |target: &&Target| files.module_reaches(&target.path, file, ModuleFilter::All);
    // A module that only a macro declares cannot be followed. The compiler will say if the guess is wrong.
    let beside = |target: &&Target| files.is_file(file) && file.is_within(&target.path.parent());
    let target = package.targets().find(reaches).or_else(|| package.targets().find(beside))?;
    Some(ParentTarget { target, is_lib: package.lib.as_ref() == Some(target) })
}
