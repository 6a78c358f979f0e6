//! A test file to run, and what has to be known about it before it is planned.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use cargo_platform::{Cfg, Platform};
use sharing::Unshareable;

use super::sentinel;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path::{PackagePath, RepoPath};
use crate::model::pin::{BuildLocation, Pin, StoreArea, SupportFile, TestFiles};
use crate::model::test::{FileResult, Proof, Status, TestResult, TestTarget};
use crate::project::cargo::layout::{Package, Target};
use crate::project::source::module_tree::ModuleFilter;
use crate::project::source::{Tokens, sharing};
use crate::project::tree::{Files, Snapshot};
use crate::runner::RunError;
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
        FileResult { id: self.id.clone(), tests, read: Vec::new(), altered: Vec::new() }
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
}

impl<'a> PlacedTest<'a> {
    pub(in crate::runner) fn new(
        job: &'a Job,
        snapshot: &'a Snapshot,
        compiler: &Compiler,
    ) -> Result<Self, RunError> {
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
        let Some(package) = layout.member(&placement.package) else {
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
                     its tests at the new name: `cargo keep accept --keep-edits --rename-package \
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
                         point `{id}` at the new file: `cargo keep accept --keep-edits \
                         --rename-module {module}=NEW`",
                        package.name
                    ),
                )
            })
        });
        let parent = parent.transpose()?;

        // The last part is not followed: the pinned file takes the place of a link as of any other file.
        let place = |path: &PackagePath| files.resolve_parent_links(&path.under(&package.dir));
        let path = place(&placement.path);
        let support: BTreeMap<_, _> =
            job.test_files.files().map(|file| (place(file.path), file)).collect();
        let is_forbidden = |file: &&RepoPath| {
            let takes_a_place = parent.is_none() || files.get(file).is_some();
            layout.is_product(file) && takes_a_place
                || files.to_mirror_path(file).split('/').any(|part| matches!(part, ".." | ".cargo"))
        };
        if let Some(file) = support.keys().chain([&path]).find(is_forbidden) {
            return Err(verdict(
                Status::NotRun,
                format!("its pinned {file} would replace part of the code under test"),
            ));
        }

        let sources = job.test_files.sources();
        let tokens = Tokens::of(sources.iter().map(String::as_str));
        let crates = package
            .lib
            .iter()
            .map(|lib| &lib.name)
            .chain(&package.dependencies)
            .chain(&package.dev_dependencies);
        let mut unshareable = sharing::unshareable_reason(&sources, &tokens, &package.edition);
        if parent.is_some() {
            // A child module has the same path whoever else is there, so paths are no obstacle.
            unshareable.take_if(|why| why.is_about_paths());
        }
        Ok(Self {
            job,
            digest: job.digest(),
            package,
            path,
            source: sentinel::instrument(&sources[0], &tokens),
            support,
            parent,
            unshareable,
            links: crates.filter(|name| tokens.words.contains(*name)).map(String::as_str).collect(),
            denies_lints: (tokens.attributes.iter())
                .any(|name| matches!(name.trim_start_matches('!'), "deny" | "forbid")),
            exclusive: sharing::needs_the_machine_to_itself(&tokens) || !job.writable.is_empty(),
        })
    }

    /// The name of its module in a binary that it does not have to itself.
    pub fn module_name(&self) -> String {
        let plain: String = self
            .job
            .placement
            .target
            .chars()
            .map(|c| if c.is_alphanumeric() { c } else { '_' })
            .collect();
        if self.parent.is_some() { plain } else { format!("keep_{plain}") }
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.support.keys().chain([&self.path])
    }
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
