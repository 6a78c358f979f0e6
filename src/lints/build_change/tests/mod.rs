mod config;
mod manifests;

use std::collections::{BTreeMap, BTreeSet};

use super::{BuildChange, Comparison, Files, Subject, build_changes, product_dirs};

type Edits<'a> = &'a [(&'a str, &'a str)];

/// As the content of a file, removes it.
const GONE: &str = "<gone>";
const MANIFEST: &str = "Cargo.toml";
const CONFIG: &str = ".cargo/config.toml";

#[derive(Clone, Default)]
struct Memory(BTreeMap<String, String>);

impl Files for Memory {
    fn read(&self, path: &str) -> Option<String> {
        self.0.get(path).cloned()
    }

    fn paths(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}

impl Memory {
    /// A manifest that names no package is given the name of its directory, or `app` at the root.
    fn with(mut self, edits: Edits) -> Memory {
        for &(path, text) in edits {
            let text = match path.strip_suffix(MANIFEST) {
                Some(dir)
                    if text != GONE
                        && !text.contains("package.name")
                        && !text.contains("[package]") =>
                {
                    let name = dir.split('/').rfind(|part| !part.is_empty()).unwrap_or("app");
                    format!("package.name = {name:?}\n{text}")
                }
                _ => text.to_owned(),
            };
            self.0.insert(path.to_owned(), text);
        }
        self.0.retain(|_, text| text != GONE);
        self
    }

    fn packages(&self) -> Vec<(String, String)> {
        let package = |path: &String| {
            let dir = path.strip_suffix(MANIFEST).filter(|it| !it.starts_with("vendor"))?;
            let table = super::tree::read_toml(self, path)?;
            Some((
                table["package"]["name"].as_str()?.to_owned(),
                dir.trim_end_matches('/').to_owned(),
            ))
        };
        self.0.keys().filter_map(package).collect()
    }
}

/// Compares the package `app` plus `before` with the same plus `after`.
fn compare<T>(workspace: &str, before: Edits, after: Edits, ask: fn(&Comparison) -> T) -> T {
    let before = Memory::default().with(&[(MANIFEST, ""), ("src/lib.rs", "")]).with(before);
    let after = before.clone().with(after);
    let paths: BTreeSet<_> = before.0.keys().chain(after.0.keys()).cloned().collect();
    let changed: Vec<_> =
        paths.into_iter().filter(|it| before.read(it) != after.read(it)).collect();
    ask(&Comparison {
        before: &before,
        after: &after,
        changed: &changed,
        workspace,
        packages_before: &before.packages(),
        packages_after: &after.packages(),
        subjects: &[Subject { package: "app".into(), features: vec!["pinned".into()] }],
    })
}

#[track_caller]
fn check(before: Edits, after: Edits, expected: &[&str]) {
    let found = compare("", before, after, build_changes);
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
    let found = compare("", &[], &[(CONFIG, "profile.dev.opt-level = 2")], build_changes);
    let message = "`opt-level` changed from `0` to `2` in test builds, so the same code can behave differently";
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
    assert_eq!(compare("", &files, &[], product_dirs), ["", "a", "b"]);
}

#[test]
fn configuration_above_the_workspace_counts_and_beside_it_does_not() {
    let nested = [(MANIFEST, GONE), ("rust/Cargo.toml", "package.name = 'app'")];
    for (path, count) in [(CONFIG, 1), ("rust/.cargo/config", 1), ("web/.cargo/config.toml", 0)] {
        assert_eq!(compare("rust", &nested, &[(path, "env.A = '1'")], build_changes).len(), count);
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
