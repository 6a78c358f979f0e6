mod config;
mod manifests;

use std::collections::BTreeMap;

use super::{BuildChange, BuildComparison};
use crate::model::path::RepoPath;
use crate::project::cargo::graph::TestedPackage;
use crate::project::tree::Snapshot;

type Edits<'a> = &'a [(&'a str, &'a str)];

/// As the content of a file, removes it.
const GONE: &str = "<gone>";
const MANIFEST: &str = "Cargo.toml";
const CONFIG: &str = ".cargo/config.toml";
const KEEP_CONFIG: &str = ".keep/config.toml";

/// Applies edits. A manifest with no package and no members is given a package that is named after its
/// directory, or `app` at the root.
fn edited(mut files: BTreeMap<String, String>, edits: Edits) -> BTreeMap<String, String> {
    for &(path, text) in edits {
        let is_complete = [GONE, "package.name", "[package]", "[workspace]"]
            .iter()
            .any(|marker| text.contains(marker));
        let text = match path.strip_suffix(MANIFEST) {
            Some(dir) if !is_complete => {
                let name = dir.split('/').rfind(|part| !part.is_empty()).unwrap_or("app");
                format!("package.name = {name:?}\n{text}")
            }
            _ => text.to_owned(),
        };
        files.insert(path.to_owned(), text);
    }
    files.retain(|_, text| text != GONE);
    files
}

struct Compared {
    changes: Vec<BuildChange>,
    product_dirs: Vec<String>,
}

/// Compares the package `app` plus `before` with the same plus `after`.
fn compare(workspace: &str, before: Edits, after: Edits) -> Compared {
    let before = edited(edited(BTreeMap::new(), &[(MANIFEST, ""), ("src/lib.rs", "")]), before);
    let after = edited(before.clone(), after);
    let paths = before.keys().chain(after.keys());
    let changed: Vec<_> =
        paths.filter(|path| before.get(*path) != after.get(*path)).map(RepoPath::new).collect();
    let [old, new] = [&before, &after].map(|files| Snapshot::in_memory(workspace, files));
    let tested = [TestedPackage { package: "app".into(), features: vec!["pinned".into()] }];
    let comparison = BuildComparison::new([&old, &new], &changed, &tested);
    let keep_configs = [&before, &after].map(|files| files.get(KEEP_CONFIG).cloned());
    Compared {
        changes: comparison.changes(&keep_configs),
        product_dirs: comparison.product_dirs().into_iter().map(String::from).collect(),
    }
}

#[track_caller]
fn check(before: Edits, after: Edits, expected: &[&str]) {
    let found = compare("", before, after).changes;
    let mut rules: Vec<_> = found.iter().map(|change| change.rule).collect();
    rules.dedup();
    assert_eq!(rules, expected, "{after:?} gave {found:#?}");
}

#[track_caller]
fn check_file(path: &str, before: &str, after: &str, expected: &[&str]) {
    check(&[(path, before)], &[(path, after)], expected);
}

#[test]
fn a_change_names_its_file_and_both_values() {
    let found = compare("", &[], &[(CONFIG, "profile.dev.overflow-checks = false")]).changes;
    let message = "`overflow-checks` changed from `true` to `false` in test builds, so the same code can behave differently";
    assert_eq!(
        found,
        [BuildChange { rule: "profile-changed", path: CONFIG.into(), message: message.into() }]
    );
}

#[test]
fn the_product_is_the_subjects_and_their_normal_dependencies() {
    let root = "dependencies.a.workspace = true\ndev-dependencies.c.path = 'c'\nworkspace.dependencies.a.path = 'a'";
    let files = [
        (MANIFEST, root),
        (
            "a/Cargo.toml",
            "target.'cfg(unix)'.dependencies.b.path = '../b'\nbuild-dependencies.d.path = '../d'",
        ),
        ("b/Cargo.toml", ""),
        ("c/Cargo.toml", "dependencies.app.path = '..'"),
        ("d/Cargo.toml", ""),
    ];
    assert_eq!(compare("", &files, &[]).product_dirs, ["", "a", "b"]);
}

#[test]
fn configuration_above_the_workspace_counts_and_beside_it_does_not() {
    let nested = [(MANIFEST, GONE), ("rust/Cargo.toml", "package.name = 'app'")];
    for (path, count) in [(CONFIG, 1), ("rust/.cargo/config", 1), ("web/.cargo/config.toml", 0)] {
        assert_eq!(compare("rust", &nested, &[(path, "env.A = '1'")]).changes.len(), count);
    }
}

#[test]
fn malformed_files_are_no_finding() {
    check(&[], &[(MANIFEST, "[[")], &[]);
    check(
        &[],
        &[(
            CONFIG,
            "include = ['config.toml', 3]\nbuild = 1\ntarget = []\nprofile.test.inherits = 'test'",
        )],
        &[],
    );
    check(&[], &[(MANIFEST, "lib = 1\nbin = 2\nfeatures = 3\ndependencies = 4\npatch = 5")], &[]);
}

#[test]
fn a_target_is_named_by_its_path_in_the_package() {
    let root = "[workspace]\nmembers = ['app']";
    let before =
        [(MANIFEST, root), ("app/Cargo.toml", ""), ("app/src/lib.rs", ""), ("app/build.rs", "")];
    let after = [("app/Cargo.toml", "package.build = 'b.rs'\nlib.path = './x.rs'")];
    let found = compare("", &before, &after).changes;
    assert_eq!(
        Vec::from_iter(found.iter().map(|change| (&*change.path, &*change.message))),
        [
            (
                "app/Cargo.toml",
                "the library of `app` is now built from `x.rs`, not `src/lib.rs`, so the tests may run other code"
            ),
            (
                "app/Cargo.toml",
                "the build script of `app` is now `b.rs`, not `build.rs`, and it decides what gets compiled"
            ),
        ]
    );
}
