//! Turning a submitted file into a candidate, with its id, its package and its place in that package.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::add::PlacementArgs;
use crate::model::candidate::Candidate;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::ManifestEntry;
use crate::model::path::{self, RelPath};
use crate::model::pin::{BuildLocation, TestFileRef, TestFiles};
use crate::model::problem::{nearest, problem};
use crate::model::verdict;
use crate::os::{file, text};
use crate::project::cargo::layout::Package;
use crate::project::source::{self, Tokens};
use crate::project::tree::Snapshot;
use crate::store::{DIR, LARGEST_FILE, too_large};
use crate::support::{SupportCollector, product_copies};
use crate::workspace::Workspace;

/// A test's text, and where it was found.
pub struct TestSource {
    pub text: String,
    /// In the tree's terms. It may lie outside.
    pub path: String,
    pub dir_on_disk: Option<PathBuf>,
}

/// What holds each id: a kept test, or a candidate that a newer version may replace.
pub struct UsedIds {
    /// With the digest of its test, unless it is retired, and its package.
    kept: BTreeMap<Id, (Option<Digest>, BuildLocation)>,
    waiting: BTreeMap<Id, BuildLocation>,
    /// Given out by this command, or protected from it.
    fresh: Vec<Id>,
}

impl UsedIds {
    /// Lets no newer version take the place of these candidates.
    pub fn protect(&mut self, ids: impl IntoIterator<Item = Id>) {
        self.fresh.extend(ids);
    }
}

pub fn read_source(workspace: &Workspace<'_>, file: &Path) -> Result<TestSource> {
    let name = file.display().to_string();
    match std::fs::metadata(file) {
        Ok(found) if found.is_dir() => {
            return Err(problem(format!("{name} is a folder"), "name the test files in it"));
        }
        Ok(found) if found.len() > LARGEST_FILE => return Err(too_large(&name)),
        Ok(_) => {}
        Err(error) => {
            return Err(problem(
                format!("cannot read {name}: {error}"),
                "name a Rust file that holds a `#[test]`",
            ));
        }
    }
    let dir_on_disk = std::path::absolute(file)?.parent().and_then(|dir| dir.canonicalize().ok());
    Ok(TestSource {
        text: text::decode(&file::read(file)?, &name)?,
        path: workspace.project.path_of(file)?,
        dir_on_disk,
    })
}

pub fn used_ids(workspace: &Workspace<'_>) -> Result<UsedIds> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let state = |(id, entry): (&Id, &ManifestEntry)| {
        let head = entry.heads().pop()?;
        let pin = &head.content.pin;
        Some((
            id.clone(),
            ((!head.is_retired()).then(|| pin.sha256.clone()), pin.placement.clone()),
        ))
    };
    let waiting =
        store.inbox()?.candidates.into_iter().map(|candidate| (candidate.id, candidate.placement));
    Ok(UsedIds {
        kept: audit.restored.tests.iter().filter_map(state).collect(),
        waiting: waiting.collect(),
        fresh: Vec::new(),
    })
}

pub enum Intake {
    New(Box<Candidate>),
    /// These very bytes are kept already, under this id.
    AlreadyKept(Id),
}

pub fn to_candidate(
    workspace: &Workspace<'_>,
    source: &TestSource,
    options: &PlacementArgs,
    snapshot: &Snapshot,
    used_ids: &mut UsedIds,
) -> Result<Intake> {
    if source::is_too_deep(&source.text) {
        return Err(problem(
            format!(
                "{} nests past the limit of about 400 brackets, or 8,000 tokens in one expression",
                source.path
            ),
            "build the deep value in a loop, or read it from a fixture",
        ));
    }
    product_copies::refuse(&source.path, snapshot)?;
    let mut test_files = TestFiles::default();
    test_files.insert(TestFileRef::Test, source.text.clone().into_bytes());
    let module = options
        .module
        .as_deref()
        .map(|module| module_path(workspace, module, options, snapshot))
        .transpose()?;
    let package = package_for(workspace, source, module.as_deref(), options, snapshot)?;
    let place = |id: &Id| {
        placement(
            source,
            id,
            package,
            module.as_deref(),
            options,
            snapshot,
            &workspace.project.in_tree(DIR),
        )
    };

    let name = match path::stem(&source.path) {
        "main" | "mod" => path::file_name(path::parent(&source.path)),
        stem => stem,
    };
    let digest = Digest::of(&test_files.test);
    let prefixed = format!("{}-{name}", package.name);
    let choices = [
        Id::slug(name),
        Id::slug(&prefixed),
        Id::slug(&format!("{}-{}", verdict::shorten(&prefixed, 20), &digest.short()[..8])),
    ];
    let mut chosen = None;
    for id in options.id.as_ref().map_or(&choices[..], std::slice::from_ref) {
        let placement = place(id)?;
        if used_ids
            .kept
            .get(id)
            .is_some_and(|kept| *kept == (Some(digest.clone()), placement.clone()))
        {
            return Ok(Intake::AlreadyKept(id.clone()));
        }
        let is_another = |(held, at): (&Id, &BuildLocation)| {
            held.collides_with(id)
                && (held != id
                    || options.id.is_none()
                        && (&at.package, &at.path) != (&placement.package, &placement.path))
        };
        if !used_ids.kept.keys().chain(&used_ids.fresh).any(|held| held.collides_with(id))
            && !used_ids.waiting.iter().any(is_another)
        {
            chosen = Some((id.clone(), placement));
            break;
        }
    }
    let (id, placement) = chosen.ok_or_else(|| {
        problem(
            format!("the id `{}` is taken", options.id.as_ref().unwrap_or(&choices[0])),
            "choose another with `--id`; `cargo keep edit` changes a kept test",
        )
    })?;

    let collector = SupportCollector {
        snapshot,
        package,
        placement: &placement,
        origin: source.dir_on_disk.as_deref(),
    };
    for given in &options.with {
        collector
            .add_given(&mut test_files, given, &workspace.project.path_of(given)?)
            .with_context(|| format!("cannot keep {}", given.display()))?;
    }
    collector.complete(&mut test_files)?;
    if !source::may_have_tests(&test_files.sources()) {
        return Err(problem(
            format!("{} has no `#[test]` function", source.path),
            "a candidate is a Rust file whose test fails on the bug",
        ));
    }
    used_ids.fresh.push(id.clone());
    Ok(Intake::New(Box::new(Candidate {
        id,
        finding: source::leading_doc_comment(&source.text),
        test_files,
        placement,
        trial: None,
        marking: None,
        must_be_seen: false,
    })))
}

/// From the current directory, or else from the directory of the package that was named.
fn module_path(
    workspace: &Workspace<'_>,
    module: &Path,
    options: &PlacementArgs,
    snapshot: &Snapshot,
) -> Result<String> {
    let in_package = options
        .package
        .as_ref()
        .and_then(|name| snapshot.layout.member(name))
        .map(|package| path::join(&package.dir, &module.to_string_lossy()));
    let found = workspace
        .project
        .path_of(module)
        .ok()
        .into_iter()
        .chain(in_package)
        .find(|file| path::is_rust(file) && snapshot.files.is_file(file));
    found.ok_or_else(|| {
        problem(
            format!("{} is not a Rust source of this project", module.display()),
            "pass `--module` the file whose private items the test uses",
        )
    })
}

fn package_for<'s>(
    workspace: &Workspace<'_>,
    source: &TestSource,
    module: Option<&str>,
    options: &PlacementArgs,
    snapshot: &'s Snapshot,
) -> Result<&'s Package> {
    let layout = &snapshot.layout;
    if let Some((file, why)) = &layout.broken {
        return Err(problem(
            format!("cannot read {file}: {why}"),
            "correct it; cargo cannot read it either",
        ));
    }
    let names: Vec<&str> = layout.members().map(|package| package.name.as_str()).collect();
    let choose_one = |near: Option<&str>| {
        near.map_or_else(
            || format!("name one with `-p`: {}", names.join(", ")),
            |near| format!("did you mean `{near}`?"),
        )
    };
    if let Some(name) = &options.package {
        return layout.member(name).ok_or_else(|| {
            problem(
                format!("the workspace has no package `{name}`"),
                choose_one(nearest(name, names.clone())),
            )
        });
    }
    let member_at = |file: &str| layout.owner(file).filter(|package| package.is_member);
    let in_its_tests = member_at(&source.path)
        .filter(|package| path::is_within(&source.path, &path::join(&package.dir, "tests")));
    let words = Tokens::of([source.text.as_str()]).words;
    let named: Vec<&Package> = layout
        .members()
        .filter(|package| package.lib.as_ref().is_some_and(|lib| words.contains(&lib.name)))
        .collect();
    // Of several that it names, the one that can see all the others.
    let sees_all = |package: &&&Package| {
        let sees = |other: &&Package| {
            other.name == package.name
                || [&package.dependencies, &package.dev_dependencies]
                    .iter()
                    .any(|names| names.contains(&other.name.replace('-', "_")))
        };
        named.iter().all(sees)
    };
    let here = || member_at(&workspace.project.path_of(Path::new("Cargo.toml")).ok()?);
    let only = || layout.members().next().filter(|_| names.len() == 1);
    let found = module
        .and_then(member_at)
        .or(in_its_tests)
        .or(named.iter().find(sees_all).copied())
        .or(member_at(&source.path))
        .or_else(here)
        .or_else(only);
    found.ok_or_else(|| {
        problem(format!("cannot tell which package {} is for", source.path), choose_one(None))
    })
}

/// A file from its package's own directories keeps its place, so that relative paths in it go on working.
fn placement(
    source: &TestSource,
    id: &Id,
    package: &Package,
    module: Option<&str>,
    options: &PlacementArgs,
    snapshot: &Snapshot,
    store: &str,
) -> Result<BuildLocation> {
    let is_at_home =
        snapshot.layout.owner(&source.path).is_some_and(|owner| owner.name == package.name)
            && path::is_rust(&source.path)
            && !snapshot.layout.is_product(&source.path)
            && !path::is_within(&source.path, store);
    let declared = package
        .tests
        .iter()
        .find(|(target, _)| target.path == source.path)
        .filter(|_| module.is_none());
    let stem = match path::stem(&source.path) {
        "main" => path::file_name(path::parent(&source.path)),
        stem => stem,
    };
    let has_snapshots = source.text.contains("snapshot");
    let (file, target) = match module {
        Some(module) => {
            let name = format!("keep_{}", id.as_str().replace('-', "_"));
            (path::join(path::parent(module), &format!("{name}.rs")), name)
        }
        None if is_at_home => (
            source.path.clone(),
            declared.map_or_else(|| Id::slug(stem).to_string(), |(target, _)| target.name.clone()),
        ),
        // Snapshots are named after the target, so there it keeps the name that it had.
        None => (
            path::join(&package.dir, &format!("tests/{id}.rs")),
            if has_snapshots { Id::slug(stem) } else { id.clone() }.to_string(),
        ),
    };
    let mut features: Vec<String> = options
        .features
        .iter()
        .chain(declared.iter().flat_map(|(_, required)| required))
        .cloned()
        .collect();
    features.sort();
    features.dedup();
    let relative = |file: &str| {
        RelPath::between(&package.dir, file).map_err(|why| problem(why, "rename the file"))
    };
    Ok(BuildLocation {
        package: package.name.clone(),
        path: relative(&file)?,
        target,
        module: module.map(relative).transpose()?,
        features,
        platform: options.platform.clone(),
    })
}
