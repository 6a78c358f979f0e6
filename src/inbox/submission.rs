//! Turns a submitted file into a candidate, with its id, its package and its place in that package.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::add::PlacementArgs;
use crate::model::candidate::Candidate;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::outcome;
use crate::model::path::{self, PackagePath, RepoPath};
use crate::model::pin::{BuildLocation, TestFileRef, TestFiles};
use crate::model::problem::{LARGEST_FILE, too_large};
use crate::model::problem::{nearest, problem};
use crate::model::record::Record;
use crate::os::{file, text};
use crate::project::cargo::layout::Package;
use crate::project::source::{self, Tokens};
use crate::project::tree::Snapshot;
use crate::store::DIR;
use crate::support::{SupportCollector, product_copies};
use crate::trust::Kept;
use crate::workspace::Workspace;

/// A test's text, and where it was found.
pub struct TestSource {
    pub text: String,
    pub path: RepoPath,
    pub dir_on_disk: Option<PathBuf>,
}

/// A submitted test file and its options, before it is run or given an id.
pub struct Submission {
    pub source: TestSource,
    pub options: PlacementArgs,
}

pub fn read_source(workspace: &Workspace<'_>, file: &Path) -> Result<TestSource> {
    let name = file.display().to_string();
    let metadata = std::fs::metadata(file).map_err(|error| {
        file::unreadable(file, &error, "name a Rust file that holds a `#[test]`")
    })?;
    if metadata.is_dir() {
        return Err(problem(format!("{name} is a directory"), "name the test files in it"));
    } else if metadata.len() > LARGEST_FILE {
        return Err(too_large(&name));
    }
    let dir_on_disk = std::path::absolute(file)?.parent().and_then(|dir| dir.canonicalize().ok());
    let text = text::decode(&file::read(file)?, &name)?;
    Ok(TestSource { text, path: workspace.project.path_of(file)?, dir_on_disk })
}

pub enum Placed {
    New(Box<Candidate>),
    /// These very bytes are kept already, under this id.
    Kept(Id),
}

/// The tree in which submissions are placed, and the ids that are in use.
pub struct Intake<'a> {
    workspace: &'a Workspace<'a>,
    snapshot: &'a Snapshot,
    /// The newest record of each kept or retired test.
    kept: BTreeMap<Id, Record>,
    /// The candidates in the inbox, which a newer version may replace.
    pub waiting: Vec<Candidate>,
    /// The kept tests that are as they were accepted.
    pub intact: BTreeMap<Id, Kept>,
    /// The ids that this command has given out, or must leave alone.
    pub reserved: Vec<Id>,
}

impl<'a> Intake<'a> {
    pub fn new(workspace: &'a Workspace<'a>, snapshot: &'a Snapshot) -> Result<Self> {
        let store = workspace.lock()?;
        let audit = workspace.audit(&store)?;
        let tests = audit.restored.tests.into_iter();
        let kept = tests.filter_map(|(id, entry)| Some((id, entry.heads().pop()?.clone())));
        let waiting = store.inbox()?.candidates;
        Ok(Self {
            workspace,
            snapshot,
            kept: kept.collect(),
            waiting,
            intact: audit.kept,
            reserved: Vec::new(),
        })
    }

    pub fn place(&mut self, submission: &Submission) -> Result<Placed> {
        let Self { workspace, snapshot, .. } = *self;
        let Submission { source, options } = submission;
        if source::is_too_deep(&source.text) {
            let limit = "about 400 brackets, or 8,000 tokens in one expression";
            let message = format!("{} nests past the limit of {limit}", source.path);
            return Err(problem(
                message,
                "build the deep value in a loop, or read it from a fixture",
            ));
        }
        product_copies::refuse(&source.path, snapshot)?;
        let mut test_files = TestFiles::default();
        test_files.insert(TestFileRef::Test, source.text.clone().into_bytes());
        let module = self.module_path(options)?;
        let package = self.package_for(submission, module.as_ref())?;

        let digest = Digest::of(&test_files.test);
        let choices = id_choices(submission, package, &digest);
        let mut chosen = None;
        for id in &choices {
            let placement = self.placement(submission, id, package, module.as_ref())?;
            let kept = self.kept.get(id).filter(|head| !head.is_retired()).map(Record::pin);
            if kept.is_some_and(|pin| pin.sha256 == digest && pin.placement == placement) {
                return Ok(Placed::Kept(id.clone()));
            }
            if self.is_free(id, &placement, options.id.is_some()) {
                chosen = Some((id.clone(), placement));
                break;
            }
        }
        let help = "choose another with `--id`; `cargo keep edit` changes a kept test";
        let (id, placement) =
            chosen.ok_or_else(|| problem(format!("the id `{}` is taken", choices[0]), help))?;

        let origin = source.dir_on_disk.as_deref();
        let collector = SupportCollector { snapshot, package, placement: &placement, origin };
        for given in &options.with {
            collector
                .add_given(&mut test_files, given, &workspace.project.path_of(given)?)
                .with_context(|| format!("cannot keep {}", given.display()))?;
        }
        collector.complete(&mut test_files)?;
        if !source::may_have_tests(&test_files.sources()) {
            let message = format!("{} has no `#[test]` function", source.path);
            return Err(problem(message, "a candidate is a Rust file whose test fails on the bug"));
        }
        self.reserved.push(id.clone());
        Ok(Placed::New(Box::new(Candidate {
            id,
            finding: source::leading_doc_comment(&source.text),
            test_files,
            placement,
            trial: None,
            marking: None,
            must_be_seen: false,
        })))
    }

    /// Whether a copy of the project's `file` is kept, or in the inbox.
    pub fn has_copy_of(&self, file: &RepoPath) -> bool {
        let kept = self.kept.values().map(|head| &head.pin().placement);
        let mut copies = kept
            .chain(self.waiting.iter().map(|it| &it.placement))
            .filter(|it| it.in_place.is_none());
        copies.any(|copy| copy.path.under(&self.snapshot.layout.dir_of(&copy.package)) == *file)
    }

    /// A candidate gives up its id to a test that names that id, or that goes in the same place.
    pub fn is_free(&self, id: &Id, new: &BuildLocation, is_named: bool) -> bool {
        let is_replaced = |old: &Candidate| {
            // The examples on one item have one name, and differ in their twins.
            let [old_place, new_place] = [&old.placement, new].map(|it| {
                let test = it.in_place.as_ref();
                let namesakes =
                    test.iter().flat_map(|test| &test.twins).filter(|twin| twin.contains('#'));
                (&it.package, &it.path, test.map(|test| &test.name), Vec::from_iter(namesakes))
            });
            old.id == *id && (is_named || old_place == new_place)
        };
        let staying = self.waiting.iter().filter(|old| !is_replaced(old));
        let mut used = staying.map(|old| &old.id).chain(self.kept.keys()).chain(&self.reserved);
        !used.any(|used| used.collides_with(id))
    }

    /// Resolves `--module` from the current directory, or else from that of the package that was named.
    fn module_path(&self, options: &PlacementArgs) -> Result<Option<RepoPath>> {
        let Self { workspace, snapshot, .. } = self;
        let Some(module) = &options.module else { return Ok(None) };
        let package = options.package.as_ref().and_then(|name| snapshot.layout.member(name));
        let in_package = package.map(|package| package.dir.join(&module.to_string_lossy()));
        let mut paths = workspace.project.path_of(module).into_iter().chain(in_package);
        let found = paths.find(|file| path::is_rust(file) && snapshot.files.is_file(file));
        found.map(Some).ok_or_else(|| {
            let message = format!("{} is not a Rust source of this project", module.display());
            problem(message, "pass `--module` the file whose private items the test uses")
        })
    }

    fn package_for(
        &self,
        submission: &Submission,
        module: Option<&RepoPath>,
    ) -> Result<&'a Package> {
        let Submission { source, options } = submission;
        let layout = &self.snapshot.layout;
        if let Some((file, why)) = &layout.broken {
            let help = "correct it; cargo cannot read it either";
            return Err(problem(format!("cannot read {file}: {why}"), help));
        }
        let names: Vec<&str> = layout.members().map(|package| package.name.as_str()).collect();
        let help = format!("name one with `-p`: {}", names.join(", "));
        if let Some(name) = &options.package {
            return layout.member(name).ok_or_else(|| {
                let help =
                    nearest(name, names).map_or(help, |near| format!("did you mean `{near}`?"));
                problem(format!("the workspace has no package `{name}`"), help)
            });
        }
        let member_at = |file: &RepoPath| layout.owner(file).filter(|package| package.is_member);
        let in_its_tests = member_at(&source.path)
            .filter(|package| source.path.is_within(&package.dir.join("tests")));
        let words = Tokens::of([source.text.as_str()]).words;
        let named: Vec<&Package> = layout
            .members()
            .filter(|package| package.lib.as_ref().is_some_and(|lib| words.contains(&lib.name)))
            .collect();
        let sees_all = |package: &&Package| named.iter().all(|other| can_use(package, other));
        module
            .and_then(member_at)
            .or(in_its_tests)
            .or(named.iter().copied().find(sees_all))
            .or(member_at(&source.path))
            .or_else(|| member_at(&self.workspace.project.path_of(Path::new("Cargo.toml")).ok()?))
            .or_else(|| layout.members().next().filter(|_| names.len() == 1))
            .ok_or(problem(format!("cannot tell which package {} is for", source.path), help))
    }

    /// A file from its package's own directories keeps its place, so that relative paths in it go on working.
    fn placement(
        &self,
        Submission { source, options }: &Submission,
        id: &Id,
        package: &Package,
        module: Option<&RepoPath>,
    ) -> Result<BuildLocation> {
        let layout = &self.snapshot.layout;
        let stays = layout.owner(&source.path).is_some_and(|owner| owner.name == package.name)
            && path::is_rust(&source.path)
            && !layout.is_product(&source.path)
            && !source.path.is_within(&self.workspace.project.workspace.join(DIR));
        let declared =
            package.tests.iter().find(|(target, _)| module.is_none() && target.path == source.path);
        let stem = match path::stem(&source.path) {
            "main" => path::file_name(path::parent(&source.path)),
            stem => stem,
        };
        let has_snapshots = source.text.contains("snapshot");
        let (file, target) = match module {
            Some(module) => {
                let name = format!("keep_{}", id.as_str().replace('-', "_"));
                (module.parent().join(&format!("{name}.rs")), name)
            }
            None if stays => (
                source.path.clone(),
                declared.map_or(Id::slug(stem).to_string(), |(target, _)| target.name.clone()),
            ),
            // Snapshots are named after the target, so there it keeps the name that it had.
            None => (
                package.dir.join(&format!("tests/{id}.rs")),
                if has_snapshots { Id::slug(stem) } else { id.clone() }.to_string(),
            ),
        };
        let required = declared.iter().flat_map(|(_, required)| required);
        let features: BTreeSet<&String> = options.features.iter().chain(required).collect();
        let relative = |file: &RepoPath| {
            PackagePath::between(&package.dir, file).map_err(|why| problem(why, "rename the file"))
        };
        Ok(BuildLocation {
            package: package.name.clone(),
            path: relative(&file)?,
            target,
            module: module.map(relative).transpose()?,
            features: features.into_iter().cloned().collect(),
            platform: options.platform.clone(),
            in_place: None,
        })
    }
}

/// Lists the ids that a submission may get, the best first.
fn id_choices(submission: &Submission, package: &Package, digest: &Digest) -> Vec<Id> {
    let Submission { source, options } = submission;
    let name = match path::stem(&source.path) {
        "main" | "mod" => path::file_name(path::parent(&source.path)),
        stem => stem,
    };
    let prefixed = format!("{}-{name}", package.name);
    let hashed = format!("{}-{}", outcome::shorten(&prefixed, 20), &digest.short()[..8]);
    options.id.clone().map_or([name, &prefixed, &hashed].map(Id::slug).into(), |id| vec![id])
}

fn can_use(package: &Package, other: &Package) -> bool {
    let name = other.name.replace('-', "_");
    other.name == package.name
        || package.dependencies.contains(&name)
        || package.dev_dependencies.contains(&name)
}
