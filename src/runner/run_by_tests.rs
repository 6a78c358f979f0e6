//! The workspace's programs and libraries that a kept test looks for in the build directory.
//!
//! `cargo test` builds them for the whole workspace. We build only what a test's package needs, so the rest
//! are picked by the names in the test's source. One that is missed is absent, and is never an old build.

use std::collections::BTreeSet;

use super::mirror::Mirror;
use super::plan::{Build, Root};
use super::signs::Signs;
use crate::analysis::source::Tokens;
use crate::model::path;
use crate::project::cargo::layout::Package;
use crate::project::tree::Snapshot;

pub struct WantedTarget<'a> {
    pub package: &'a Package,
    /// The option that selects it, such as `--bin=tool`.
    pub option: String,
    /// False if it is built only because the test names no program at all.
    pub is_named: bool,
}

pub fn wanted<'a>(
    build: &Build<'_>,
    snapshot: &'a Snapshot,
    mirror: &Mirror,
) -> Vec<WantedTarget<'a>> {
    let Snapshot { files, layout, .. } = snapshot;
    let own = build.package;
    let members = build.binaries.iter().flat_map(|binary| &binary.members);
    let mut sources: Vec<String> = members
        .map(|member| member.test.job.bundle.sources().concat())
        .filter(|source| Signs::of_rust(source).finds_programs)
        .collect();
    let mut is_sure = !sources.is_empty();
    // The search may be in a helper that is not pinned: in the product, or in a crate of test support.
    for (file, _) in mirror.signs().filter(|(_, signs)| signs.finds_programs) {
        let file = files.unrooted(file);
        let Some(owner) = layout.owner(&file).filter(|it| it.has_source(&file)) else { continue };
        let name = owner.name.replace('-', "_");
        let is_support = own.dev_dependencies.contains(&name);
        if is_support || own.dependencies.contains(&name) || owner.name == own.name {
            sources.extend(files.text(&file));
            is_sure |= is_support;
        }
    }
    if sources.is_empty() {
        return Vec::new();
    }
    if is_sure {
        let members = build.binaries.iter().flat_map(|binary| &binary.members);
        sources.extend(members.flat_map(|member| member.test.job.bundle.sources()));
    }

    let names = file_names(&sources, &own.name);
    let mut targets = Vec::new();
    for package in layout.members() {
        let mut add = |option: String, spellings: &[&str]| {
            let is_named = spellings.iter().any(|name| names.contains(*name));
            targets.push(WantedTarget { package, option, is_named });
        };
        for bin in &package.bins {
            add(format!("--bin={}", bin.name), &[&bin.name]);
        }
        for example in &package.examples {
            add(format!("--example={}", example.name), &[&example.name]);
        }
        for lib in package.lib.iter().filter(|_| package.has_foreign_lib) {
            add("--lib".into(), &[&lib.name, &format!("lib{}", lib.name)]);
        }
    }
    if !is_sure || targets.iter().any(|target| target.is_named) {
        targets.retain(|target| target.is_named);
    }
    // Cargo builds a package's binaries along with its integration tests.
    let has_own_bins = !matches!(build.binaries[0].root, Root::Product(_));
    targets.retain(|target| {
        let is_own = target.package.name == own.name;
        let is_built_anyway = is_own && has_own_bins && target.option.starts_with("--bin");
        let is_far_fetched = !target.is_named && !is_own && target.option.starts_with("--example");
        !is_built_anyway && !is_far_fetched
    });
    targets
}

/// The name of each file that a string in `sources` may stand for, without its extension.
fn file_names(sources: &[String], own_package: &str) -> BTreeSet<String> {
    let strings = Tokens::of(sources.iter().map(String::as_str)).strings;
    let name = |text: &String| match text.as_str() {
        "CARGO_PKG_NAME" => own_package.to_owned(),
        text => path::stem(text.trim_start_matches("CARGO_BIN_EXE_")).replace("{}", ""),
    };
    strings.iter().map(name).collect()
}
