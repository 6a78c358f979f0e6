//! Our reading of manifests, compared with `cargo metadata` on each layout.

use std::collections::{BTreeMap, BTreeSet};

use cargo_metadata::{DependencyKind as CargoKind, MetadataCommand, TargetKind as CargoTarget};

use super::dependency::DependencyKind;
use super::layout::{Package, Target};
use crate::project::tree::Snapshot;

/// One line for each fact about a member, so that a difference reads well.
type PackageFacts = BTreeSet<String>;

fn by_us(package: &Package) -> PackageFacts {
    let describe = |kind: &str, target: &Target| format!("{kind} {} {}", target.name, target.path);
    let mut facts = PackageFacts::from([format!("edition {}", package.edition)]);
    let lib_kind = if package.is_proc_macro { "proc-macro" } else { "lib" };
    facts.extend(package.lib.iter().map(|lib| describe(lib_kind, lib)));
    facts.extend(package.has_doctests.then(|| "doctests".to_owned()));
    facts.extend(package.bins.iter().map(|bin| describe("bin", bin)));
    facts.extend(package.examples.iter().map(|example| describe("example", example)));
    facts.extend(package.build_script.iter().map(|path| format!("build {path}")));
    for (test, features) in &package.tests {
        facts.insert(format!("{} {features:?}", describe("test", test)));
    }
    if package.discovers_tests {
        facts.insert("finds tests/found.rs".into());
    }
    for dependency in &package.all_dependencies {
        let features = BTreeSet::from_iter(dependency.features.iter().map(String::as_str));
        facts.insert(format!(
            "{:?} {} = {} {:?} {features:?} optional: {}",
            dependency.kind,
            dependency.key,
            dependency.package,
            dependency.source.dir(),
            dependency.is_optional
        ));
    }
    facts
}

fn by_cargo(package: &cargo_metadata::Package, root: &std::path::Path) -> PackageFacts {
    let relative = |path: &cargo_metadata::camino::Utf8Path| {
        crate::model::path::join("", path.strip_prefix(root).unwrap().as_str())
    };
    let mut facts = PackageFacts::from([format!("edition {}", package.edition)]);
    for target in &package.targets {
        let name = &target.name;
        let path = relative(&target.src_path);
        facts.insert(match target.kind[0] {
            CargoTarget::Bench => continue,
            CargoTarget::Test if name == "found" => "finds tests/found.rs".into(),
            CargoTarget::Test => format!("test {name} {path} {:?}", target.required_features),
            CargoTarget::CustomBuild => format!("build {path}"),
            CargoTarget::Bin => format!("bin {name} {path}"),
            CargoTarget::Example => format!("example {name} {path}"),
            CargoTarget::ProcMacro => format!("proc-macro {name} {path}"),
            _ => format!("lib {name} {path}"),
        });
        facts.extend(target.doctest.then(|| "doctests".to_owned()));
    }
    for dependency in &package.dependencies {
        let kind = match dependency.kind {
            CargoKind::Development => DependencyKind::Dev,
            CargoKind::Build => DependencyKind::Build,
            _ => DependencyKind::Normal,
        };
        let mut features = BTreeSet::from_iter(dependency.features.iter().map(String::as_str));
        features.extend(dependency.uses_default_features.then_some("default"));
        facts.insert(format!(
            "{kind:?} {} = {} {:?} {features:?} optional: {}",
            dependency.rename.as_ref().unwrap_or(&dependency.name),
            dependency.name,
            dependency.path.as_deref().map(relative),
            dependency.optional
        ));
    }
    facts
}

/// `sources` are paths of empty files. Each package also gets a `tests/found.rs` that it does not declare.
#[track_caller]
fn check(manifests: &[(&str, &str)], sources: &str) {
    let mut files: BTreeMap<String, String> =
        sources.split_whitespace().map(|path| (path.into(), String::new())).collect();
    for (dir, manifest) in manifests {
        files.insert(crate::model::path::join(dir, "Cargo.toml"), manifest.to_string());
        files.insert(crate::model::path::join(dir, "tests/found.rs"), String::new());
    }
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    for (path, text) in &files {
        std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        std::fs::write(root.join(path), text).unwrap();
    }
    let metadata = MetadataCommand::new().current_dir(&root).no_deps().exec().unwrap();
    let members = metadata.workspace_packages().into_iter();
    let expected: BTreeMap<_, _> =
        members.map(|package| (package.name.to_string(), by_cargo(package, &root))).collect();

    let layout = Snapshot::in_memory("", &files).layout;
    let found: BTreeMap<_, _> =
        layout.members().map(|package| (package.name.clone(), by_us(package))).collect();
    assert!(!expected.is_empty());
    assert_eq!(found, expected);
}

fn package(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nedition = '2021'\n{rest}")
}

const EVERY_TARGET: &str = "src/lib.rs src/main.rs build.rs src/bin/a.rs src/bin/b/main.rs \
    src/bin/b/helper.rs src/bin/.hidden.rs examples/c.rs examples/d/main.rs examples/data.txt";

#[test]
fn targets_at_the_conventional_paths() {
    check(&[("", &package("my-app", ""))], EVERY_TARGET);
}

#[test]
fn discovery_that_is_switched_off() {
    for switch in ["autolib", "autobins", "autoexamples", "autotests", "build"] {
        check(&[("", &package("app", &format!("{switch} = false")))], EVERY_TARGET);
    }
}

#[test]
fn declared_targets() {
    let targets = "build = 'make/run.rs'
        [features]
        slow = []
        [lib]
        name = 'core_lib'
        path = './lib/root.rs'
        doctest = false
        [[bin]]
        name = 'tool'
        path = 'src/main.rs'
        [[bin]]
        name = 'a'
        [[example]]
        name = 'other'
        path = 'examples/c.rs'
        [[test]]
        name = 'it'
        required-features = ['slow']";
    let sources = format!("{EVERY_TARGET} make/run.rs lib/root.rs tests/it/main.rs");
    check(&[("", &package("app", targets))], &sources);
}

#[test]
fn edition_2015_stops_discovery_at_a_declared_target() {
    let manifest = "[project]\nname = 'old'\n[lib]\nname = 'old'\n[[bin]]\nname = 'tool'\n\
        [[test]]\nname = 'it'\n[dev_dependencies]\nlog = { version = '1', default_features = false }";
    check(&[("", manifest)], "src/old.rs src/bin/tool.rs src/bin/a.rs tests/it.rs examples/c.rs");
}

#[test]
fn a_proc_macro() {
    check(&[("", &package("derive", "[lib]\nproc-macro = true"))], "src/lib.rs");
}

#[test]
fn members_by_glob_by_path_dependency_and_excluded() {
    let root =
        "[workspace]\nresolver = '2'\nmembers = ['crates/*']\nexclude = ['crates/out', 'far']";
    let uses = "[dependencies]\nnear.path = '../../near'\nfar.path = '../../far'";
    check(
        &[
            ("", root),
            ("crates/a", &package("a", uses)),
            ("crates/out", &package("out", "")),
            ("near", &package("near", "")),
            ("far", &package("far", "")),
            ("unused", &package("unused", "")),
        ],
        "crates/a/src/lib.rs crates/out/src/lib.rs near/src/lib.rs far/src/lib.rs unused/src/lib.rs",
    );
}

#[test]
fn an_excluded_patch_is_no_member_though_the_root_is() {
    let rest = "[workspace]\nmembers = ['.']\nexclude = ['vendor']\n[patch.crates-io]\nlog.path = 'vendor/log'";
    check(
        &[("", &package("app", rest)), ("vendor/log", &package("log", ""))],
        "src/lib.rs vendor/log/src/lib.rs",
    );
}

#[test]
fn values_inherited_from_the_workspace() {
    let root = package(
        "root",
        "[workspace]
        members = ['app']
        package.edition = '2024'
        dependencies.base = { path = 'libs/base', features = ['a'] }
        dependencies.log = { version = '1', default-features = false }
        dependencies.json = { version = '1', package = 'serde_json' }",
    );
    let app = "[package]
        name = 'app'
        edition.workspace = true
        [dependencies]
        base = { workspace = true, features = ['b'], optional = true }
        log = { workspace = true, default-features = true }
        [build-dependencies]
        log.workspace = true
        [target.'cfg(unix)'.dev-dependencies]
        json.workspace = true";
    check(
        &[("", &root), ("app", app), ("libs/base", &package("base", "[features]\na = []\nb = []"))],
        "src/main.rs app/src/lib.rs libs/base/src/lib.rs",
    );
}
