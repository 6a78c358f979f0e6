//! The plan of a run: batches, then builds, then binaries.
//!
//! A batch is one state of the copy. A build is one call of cargo. Linking is what costs, so files share a
//! binary wherever that is known to be safe.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;

use super::job::{ParentTarget, PlacedTest, crates_named};
use crate::in_place::Crate;
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::path::RepoPath;
use crate::model::pin::{SupportFile, TestForm};
use crate::model::test::TargetKind;
use crate::project::cargo::layout::{Package, Target};
use crate::project::file_role::may_be_for_tests;
use crate::project::tree::Files;

#[derive(Clone, Copy)]
pub struct PlannedTest<'a> {
    pub test: &'a PlacedTest<'a>,
    /// Whether it gets a binary of its own.
    pub own_binary: bool,
    /// Whether nothing else runs while one of its tests does.
    pub exclusive: bool,
    /// Whether a test that is kept in place runs with the tree's helpers, and not with the accepted ones.
    pub uses_project_helpers: bool,
}

impl<'a> PlannedTest<'a> {
    pub fn isolated(test: &'a PlacedTest<'a>) -> Self {
        let cannot_restore =
            test.graft.as_ref().is_some_and(|graft| graft.helpers.restoring.is_none());
        let uses_project_helpers = test.job.uses_project_helpers || cannot_restore;
        Self { test, own_binary: true, exclusive: true, uses_project_helpers }
    }
}

pub enum CrateRoot<'a> {
    /// The one member is the crate root, under its own name.
    Own,
    /// A generated file at this path in the tree, with each member, or the integration test that has it, as a module.
    Shared(RepoPath),
    /// The product's own target, with each member as a child of one of its modules.
    Product(ParentTarget<'a>),
    /// One of the project's targets, which has the members in it.
    InPlace(&'a Crate<'a>),
    /// The doc examples of a library.
    Examples,
}

impl<'a> CrateRoot<'a> {
    /// The library or binary that is built, unless it is an integration test.
    pub fn product(&self) -> Option<ParentTarget<'a>> {
        match *self {
            Self::Product(target) => Some(target),
            Self::InPlace(krate) if krate.kind != TargetKind::Test => {
                Some(ParentTarget { target: &krate.target, is_lib: krate.kind == TargetKind::Lib })
            }
            _ => None,
        }
    }
}

pub struct Binary<'a> {
    pub target: String,
    pub root: CrateRoot<'a>,
    pub members: Vec<PlannedTest<'a>>,
}

pub struct Build<'a> {
    pub package: &'a Package,
    pub features: &'a [String],
    pub binaries: Vec<Binary<'a>>,
}

pub struct Batch<'a> {
    pub builds: Vec<Build<'a>>,
}

impl<'a> Build<'a> {
    /// Whether `binary` is an integration test with a call of cargo to itself, which can pass options to rustc.
    pub fn is_built_singly(&self, binary: &Binary<'_>) -> bool {
        let is_shared = |binary: &Binary<'_>| matches!(binary.root, CrateRoot::Shared(_));
        is_shared(binary)
            || binary.root.product().is_none()
                && self.binaries.iter().filter(|it| !is_shared(it)).count() == 1
    }

    pub fn members(&self) -> impl Iterator<Item = PlannedTest<'a>> {
        self.binaries.iter().flat_map(|binary| &binary.members).copied()
    }
}

impl<'a> Batch<'a> {
    pub fn members(&self) -> impl Iterator<Item = PlannedTest<'a>> {
        self.builds.iter().flat_map(Build::members)
    }

    pub fn tests(&self) -> impl Iterator<Item = &'a PlacedTest<'a>> {
        self.members().map(|member| member.test)
    }
}

pub fn plan<'a>(members: &[PlannedTest<'a>], files: &Files) -> Vec<Batch<'a>> {
    let mut batches: Vec<(BTreeMap<String, BatchClaim<'a>>, Vec<PlannedTest<'a>>)> = Vec::new();
    for member in members {
        let claims = claims(member, files);
        let fits = |held: &BTreeMap<String, BatchClaim<'_>>| {
            claims.iter().all(|(what, claim)| {
                held.get(what).is_none_or(|held| *held != BatchClaim::Sole && held == claim)
            })
        };
        let index = batches.iter().position(|(held, _)| fits(held)).unwrap_or_else(|| {
            batches.push(Default::default());
            batches.len() - 1
        });
        batches[index].0.extend(claims);
        batches[index].1.push(*member);
    }
    batches.into_iter().map(|(_, members)| Batch { builds: builds(members) }).collect()
}

/// Two members share a batch if they make the same claim on everything that both claim.
#[derive(PartialEq)]
enum BatchClaim<'a> {
    Sole,
    File(Mode, &'a [u8]),
    Like(Digest),
    /// The text that takes the place of one of the project's items, if any does.
    Text(Option<String>),
}

fn claims<'a>(member: &PlannedTest<'a>, files: &Files) -> Vec<(String, BatchClaim<'a>)> {
    let test = member.test;
    // A copied file takes the place of the project's tests and helpers, which a test in place needs.
    let mut claims =
        vec![("/in-place".into(), BatchClaim::Like(Digest::of_json(&test.graft.is_some())))];
    if test.graft.is_some() {
        let item = |file: &RepoPath, range: &Range<usize>| format!("/item/{file}/{}", range.end);
        let mut texts: BTreeMap<_, _> =
            member.items().map(|site| (item(site.file(), &site.item.range), None)).collect();
        let (added, replaced): (Vec<_>, _) =
            member.edits().into_iter().partition(|it| it.range.is_empty());
        texts.extend(
            replaced.into_iter().map(|edit| (item(&edit.file, &edit.range), Some(edit.text))),
        );
        // What is added to a file may change the meaning of a name for each test that uses the file.
        for file in member.items().map(|site| site.file()).chain(added.iter().map(|it| &it.file)) {
            let own = added.iter().filter(|edit| edit.file == *file).map(|edit| edit.text.as_str());
            texts.insert(format!("/added/{file}"), Some(own.collect()));
        }
        claims.extend(texts.into_iter().map(|(key, text)| (key, BatchClaim::Text(text))));
    } else {
        claims.push((test.path.to_string(), BatchClaim::Sole));
        claims.push((
            format!("/target/{}/{}", test.package.name, test.module_name()),
            BatchClaim::Sole,
        ));
    }
    for (path, file) in &test.support {
        let is_writable = test.job.writable.contains(file.path);
        let claim =
            if is_writable { BatchClaim::Sole } else { BatchClaim::File(file.mode, file.bytes) };
        claims.push((path.to_string(), claim));
        if let Some(twin) = twin_of(path) {
            claims.push((twin.into(), BatchClaim::Like(Digest::of(path.as_str()))));
        }
    }
    if let Some((_, parent_target)) = &test.parent {
        let features = BatchClaim::Like(Digest::of_json(&test.job.placement.features));
        claims.push((
            format!("/product/{}", parent_target.target.path),
            if member.own_binary { BatchClaim::Sole } else { features },
        ));
    }
    // A pinned file that replaces one which the product may read must not do so for the other tests.
    let replaces = |(path, file): &(&RepoPath, &SupportFile<'_>)| {
        let is_for_tests = may_be_for_tests(&path.relative_to(&test.package.dir));
        !is_for_tests
            && files.get(path).is_none_or(|entry| entry.id != files.format.id_of(file.bytes))
    };
    let replaced: Vec<_> = test
        .support
        .iter()
        .filter(replaces)
        .map(|(path, file)| (path, Digest::of(file.bytes)))
        .collect();
    claims.push(("/replaced".into(), BatchClaim::Like(Digest::of_json(&replaced))));
    claims
}

/// The other file that could hold the same module. rustc refuses to choose between the two.
pub fn twin_of(path: &RepoPath) -> Option<RepoPath> {
    Some(RepoPath::new(match path.strip_suffix("/mod.rs") {
        Some(dir) => format!("{dir}.rs"),
        None => format!("{}/mod.rs", path.strip_suffix(".rs")?),
    }))
}

/// The crate that a test is compiled into, unless one is made for it.
fn existing_root<'a>(test: &'a PlacedTest<'a>) -> Option<CrateRoot<'a>> {
    match &test.graft {
        Some(graft) if graft.form == TestForm::Doctest => Some(CrateRoot::Examples),
        Some(graft) => Some(CrateRoot::InPlace(graft.krate)),
        None => test.parent.as_ref().map(|(_, target)| CrateRoot::Product(*target)),
    }
}

fn target_of<'a>(test: &'a PlacedTest<'a>) -> Option<&'a Target> {
    let of_parent = test.parent.as_ref().map(|(_, parent)| parent.target);
    test.graft.as_ref().map(|graft| &graft.krate.target).or(of_parent)
}

/// Takes out the tests in place whose integration tests can be modules of one binary, and gives those binaries.
fn take_shared_in_place<'a>(members: &mut Vec<PlannedTest<'a>>) -> Vec<Build<'a>> {
    // Only code that is compiled as the tree has it has been examined.
    let plain_crate = |member: &PlannedTest<'a>| {
        let graft = member.test.graft.as_ref().filter(|graft| graft.is_as_accepted)?;
        let is_plain = member.restoring().is_empty() && member.test.job.variation.is_none();
        (is_plain && !member.own_binary).then_some(graft.krate)
    };
    let has_several = |members: &[PlannedTest<'a>]| {
        BTreeSet::from_iter(members.iter().filter_map(plain_crate).map(|it| &it.target.path)).len()
            > 1
    };
    if !has_several(members) {
        return Vec::new();
    }
    let apart = members.iter().filter(|member| plain_crate(member).is_none());
    let apart = BTreeSet::from_iter(apart.filter_map(|member| target_of(member.test)));
    let key = |member: &PlannedTest<'a>| {
        let krate = plain_crate(member).filter(|krate| !apart.contains(&krate.target))?;
        let links = crates_named(krate.package, krate.shareable()?);
        Some((&krate.package.name, &member.test.features, links))
    };
    let mut builds = Vec::new();
    for group in group(std::mem::take(members), key) {
        match key(&group[0]).filter(|_| has_several(&group)) {
            Some((_, features, links)) => {
                let package = group[0].test.package;
                let binary = shared_binary(group, ("in place", features, links));
                builds.push(Build { package, features, binaries: vec![binary] });
            }
            None => members.extend(group),
        }
    }
    builds
}

fn builds<'a>(mut members: Vec<PlannedTest<'a>>) -> Vec<Build<'a>> {
    let shared = take_shared_in_place(&mut members);
    let groups = group(members, |member| {
        let root = existing_root(member.test);
        let product = root.as_ref().and_then(CrateRoot::product).map(|it| it.target);
        (
            &member.test.package.name,
            &member.test.features,
            product,
            matches!(root, Some(CrateRoot::Examples)),
        )
    });
    let build = |members: Vec<_>| {
        let PlannedTest { test, .. } = members[0];
        let in_existing = |members: Vec<PlannedTest<'a>>| {
            let target = target_of(members[0].test)?.name.clone();
            Some(Binary { target, root: existing_root(members[0].test)?, members })
        };
        let binaries = match existing_root(test) {
            Some(_) => {
                group(members, |m| target_of(m.test)).into_iter().filter_map(in_existing).collect()
            }
            None => group(members, |m| (m.own_binary.then_some(&m.test.job.id), &m.test.links))
                .into_iter()
                .map(binary)
                .collect(),
        };
        Build { package: test.package, features: &test.features, binaries }
    };
    groups.into_iter().map(build).chain(shared).collect()
}

fn binary(members: Vec<PlannedTest<'_>>) -> Binary<'_> {
    let first = members[0].test;
    if members.len() == 1 {
        return Binary {
            target: first.job.placement.target.clone(),
            root: CrateRoot::Own,
            members,
        };
    }
    shared_binary(members, (&first.job.placement.features, &first.links))
}

/// The name comes from what the members have `in_common`, so that incremental compilation survives a new one.
fn shared_binary(members: Vec<PlannedTest<'_>>, in_common: impl Serialize) -> Binary<'_> {
    let target = format!("keep_shared_{}", &Digest::of_json(&in_common).short()[..8]);
    Binary {
        root: CrateRoot::Shared(members[0].test.package.dir.join(&format!("{target}.rs"))),
        target,
        members,
    }
}

fn group<T, K: Ord>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_values().collect()
}
