//! The workspace's programs and libraries that a kept test looks for in the build directory.
//!
//! `cargo test` builds them for the whole workspace. We build only what a test's package needs, so the rest
//! are picked by the names in the test's source. One that is missed is absent, and is never an old build.

use std::collections::BTreeSet;

use super::plan::Build;
use crate::model::path;
use crate::project::cargo::layout::{Layout, Package};
use crate::project::source::Tokens;
use crate::project::tree::Snapshot;
use crate::runner::copy::mirror::Mirror;
use crate::runner::copy::untracked_inputs::InputHints;

pub struct WantedTarget<'a> {
    pub package: &'a Package,
    /// The option that selects it, such as `--bin=tool`.
    pub option: String,
    /// Whether a test names it. If not, it is built because a test names no program at all.
    pub is_named: bool,
}

pub fn wanted<'a>(
    build: &Build<'_>,
    snapshot: &'a Snapshot,
    mirror: &Mirror,
) -> Vec<WantedTarget<'a>> {
    let Snapshot { files, layout, .. } = snapshot;
    let own = build.package;
    // The search may be in code that is not pinned: in the product, or in a crate of test support.
    let mut names = BTreeSet::new();
    let mut support_searches = false;
    for (file, owner) in mirror.sources_that_find_programs(snapshot) {
        let name = owner.name.replace('-', "_");
        let is_support = own.dev_dependencies.contains(&name);
        if is_support || own.dependencies.contains(&name) || owner.name == own.name {
            names.extend(file_names(&Vec::from_iter(files.text(&file)), &own.name));
            support_searches |= is_support;
        }
    }

    let targets = targets(layout);
    let is_named = |spellings: &[String], names: &BTreeSet<String>| {
        spellings.iter().any(|name| names.contains(name))
    };
    let names_any =
        |names: &BTreeSet<String>| targets.iter().any(|(_, spellings)| is_named(spellings, names));
    let is_named_by_helpers = names_any(&names);
    let mut wants_all = false;
    for member in build.binaries.iter().flat_map(|binary| &binary.members) {
        let sources = member.test.job.test_files.sources();
        if support_searches || InputHints::of_rust(&sources.concat()).finds_programs {
            let of_test = file_names(&sources, &own.name);
            wants_all |= !is_named_by_helpers && !names_any(&of_test);
            names.extend(of_test);
        }
    }

    // Cargo builds a package's binaries along with its integration tests.
    let has_own_bins = build.binaries[0].root.product().is_none();
    let is_wanted = |target: &WantedTarget<'_>| {
        let is_own = target.package.name == own.name;
        let is_built_anyway = is_own && has_own_bins && target.option.starts_with("--bin");
        let is_likely = is_own || !target.option.starts_with("--example");
        !is_built_anyway && (target.is_named || wants_all && is_likely)
    };
    let marked = (targets.into_iter()).map(|(target, spellings)| WantedTarget {
        is_named: is_named(&spellings, &names),
        ..target
    });
    marked.filter(is_wanted).collect()
}

/// Each target that a test could run or load, with the names that its file may be given.
fn targets(layout: &Layout) -> Vec<(WantedTarget<'_>, Vec<String>)> {
    let mut targets = Vec::new();
    for package in layout.members() {
        let target = |option: String| WantedTarget { package, option, is_named: false };
        for bin in &package.bins {
            targets.push((target(format!("--bin={}", bin.name)), vec![bin.name.clone()]));
        }
        for example in &package.examples {
            targets
                .push((target(format!("--example={}", example.name)), vec![example.name.clone()]));
        }
        for lib in package.lib.iter().filter(|_| package.has_foreign_lib) {
            targets
                .push((target("--lib".into()), vec![lib.name.clone(), format!("lib{}", lib.name)]));
        }
    }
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
