//! The plan of a run: waves, then builds, then binaries.
//!
//! A wave is one state of the copy. A build is one call of cargo. Linking is what costs, so files share a
//! binary wherever that is known to be safe.

use std::collections::BTreeMap;

use super::job::{Host, Prepared};
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::path;
use crate::model::pin::SupportFile;
use crate::project::cargo::layout::Package;
use crate::project::tree::Files;

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub test: &'a Prepared<'a>,
    /// It gets a binary of its own.
    pub apart: bool,
    /// Nothing else runs while one of its tests does.
    pub exclusive: bool,
}

pub enum Root<'a> {
    /// The one member is the crate root, under its own name.
    Own,
    /// A generated file at this path in the tree, with each member as a module.
    Shared(String),
    /// The product's own target, with each member as a child of one of its modules.
    Product(Host<'a>),
}

pub struct Binary<'a> {
    pub target: String,
    pub root: Root<'a>,
    pub members: Vec<Member<'a>>,
}

pub struct Build<'a> {
    pub package: &'a Package,
    pub features: &'a [String],
    pub binaries: Vec<Binary<'a>>,
}

pub struct Wave<'a> {
    pub builds: Vec<Build<'a>>,
}

impl<'a> Wave<'a> {
    pub fn tests(&self) -> impl Iterator<Item = &'a Prepared<'a>> {
        self.builds
            .iter()
            .flat_map(|build| &build.binaries)
            .flat_map(|binary| &binary.members)
            .map(|member| member.test)
    }
}

pub fn plan<'a>(members: &[Member<'a>], files: &Files) -> Vec<Wave<'a>> {
    let mut waves: Vec<(BTreeMap<String, Claim<'a>>, Vec<Member<'a>>)> = Vec::new();
    for member in members {
        let claims = claims(member, files);
        let fits = |held: &BTreeMap<String, Claim<'_>>| {
            claims.iter().all(|(what, claim)| {
                held.get(what).is_none_or(|held| *held != Claim::Sole && held == claim)
            })
        };
        let index = waves.iter().position(|(held, _)| fits(held)).unwrap_or_else(|| {
            waves.push(Default::default());
            waves.len() - 1
        });
        waves[index].0.extend(claims);
        waves[index].1.push(*member);
    }
    waves.into_iter().map(|(_, members)| Wave { builds: builds(members) }).collect()
}

/// Two members share a wave if they make the same claim on everything that both claim.
#[derive(PartialEq)]
enum Claim<'a> {
    Sole,
    File(Mode, &'a [u8]),
    Like(Digest),
}

fn claims<'a>(member: &Member<'a>, files: &Files) -> Vec<(String, Claim<'a>)> {
    let test = member.test;
    let mut claims = vec![
        (test.path.clone(), Claim::Sole),
        (format!("/target/{}/{}", test.package.name, test.module_name()), Claim::Sole),
    ];
    for (path, file) in &test.support {
        claims.push((
            path.clone(),
            if test.job.writable.contains(file.path) {
                Claim::Sole
            } else {
                Claim::File(file.mode, file.bytes)
            },
        ));
        if let Some(twin) = twin_of(path) {
            claims.push((twin, Claim::Like(Digest::of(path))));
        }
    }
    if let Some((_, host)) = &test.parent {
        let company = Claim::Like(Digest::of_json(&test.job.placement.features));
        claims.push((
            format!("/product/{}", host.target.path),
            if member.apart { Claim::Sole } else { company },
        ));
    }
    // A pinned file that replaces one which the product may read must not do so for the other tests.
    let replaces = |(path, file): &(&String, &SupportFile<'_>)| {
        let is_for_tests = path::is_for_tests(&path::relative(&test.package.dir, path));
        !is_for_tests
            && files.get(path).is_none_or(|entry| entry.id != files.format.id_of(file.bytes))
    };
    let replaced: Vec<_> = test
        .support
        .iter()
        .filter(replaces)
        .map(|(path, file)| (path, Digest::of(file.bytes)))
        .collect();
    claims.push(("/replaced".into(), Claim::Like(Digest::of_json(&replaced))));
    claims
}

/// The other file that could hold the same module. rustc refuses to choose between the two.
pub fn twin_of(path: &str) -> Option<String> {
    match path.strip_suffix("/mod.rs") {
        Some(dir) => Some(format!("{dir}.rs")),
        None => Some(format!("{}/mod.rs", path.strip_suffix(".rs")?)),
    }
}

fn builds(members: Vec<Member<'_>>) -> Vec<Build<'_>> {
    let groups = group(members, |member| {
        let test = member.test;
        (
            &test.package.name,
            &test.job.placement.features,
            test.parent.as_ref().map(|(_, host)| host.target),
        )
    });
    let build = |members: Vec<_>| {
        let Member { test, .. } = members[0];
        let binaries = match test.parent {
            Some((_, host)) => vec![Binary {
                target: host.target.name.clone(),
                root: Root::Product(host),
                members,
            }],
            None => group(members, |m| (m.apart.then_some(&m.test.job.id), &m.test.links))
                .into_iter()
                .map(binary)
                .collect(),
        };
        Build { package: test.package, features: &test.job.placement.features, binaries }
    };
    groups.into_iter().map(build).collect()
}

fn binary(members: Vec<Member<'_>>) -> Binary<'_> {
    let first = members[0].test;
    if members.len() == 1 {
        return Binary { target: first.job.placement.target.clone(), root: Root::Own, members };
    }
    // The name does not depend on the members, so that incremental compilation survives a new one.
    let target = format!(
        "keep_shared_{}",
        &Digest::of_json(&(&first.job.placement.features, &first.links)).short()[..8]
    );
    Binary {
        root: Root::Shared(path::join(&first.package.dir, &format!("{target}.rs"))),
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
