use super::{GONE, MANIFEST, check, check_file};

#[test]
fn everyday_manifest_edits_are_quiet() {
    for after in [
        "package.version = '2.0.0'\npackage.metadata.docs.all = true\nlints.rust.unused = 'deny'",
        "dependencies.log = '0.4'\ndev-dependencies.proptest = '1'",
        "features = { default = [], extra = ['dep:log'] }\ndependencies.log = { version = '0.4', optional = true }",
        "profile.release.overflow-checks = true\nprofile.bench.opt-level = 1\nprofile.dev.debug = 0",
        "test = [{ name = 'a', harness = false }]\nbin = [{ name = 'new', path = 'new.rs' }]",
        "profile.test = { overflow-checks = true, opt-level = 0 }",
        "\u{feff}[package]\r\nname = 'app' # same\r\nbuild = false\r\nautolib = false\r\n[lib]\r\nname = 'app'\r\npath = './src/lib.rs'",
    ] {
        check_file(MANIFEST, "", after, &[]);
    }
}

#[test]
fn redirected_targets_are_reported() {
    let fires = &["target-changed"];
    for after in [
        "lib.path = 'other.rs'",
        "lib = { path = 'other.rs', plugin = 'unused', edition = '2099' }",
        "lib.name = 'other'",
        "lib.proc-macro = true",
        "package.autolib = false",
    ] {
        check_file(MANIFEST, "", after, fires);
    }
    let main = [("src/main.rs", "")];
    check(&main, &[(MANIFEST, "bin = [{ name = 'app', path = 'other.rs' }]")], fires);
    check(&main, &[(MANIFEST, "package.autobins = false")], fires);
    check(&main, &[(MANIFEST, "package.autobins = false\nbin = [{ name = 'app' }]")], &[]);
    check(&[], &[(MANIFEST, "[workspace]\nmembers = ['app']"), ("app/Cargo.toml", "")], fires);
}

#[test]
fn features_are_compared_as_a_closure() {
    let with = |lists| format!("features = {{ a = [], b = ['a'], {lists} }}");
    let fires = &["features-changed"];
    check_file(MANIFEST, &with("default = ['b']"), &with("default = ['a']"), fires);
    check_file(MANIFEST, &with("pinned = []"), &with("pinned = ['a']"), fires);
    check_file(MANIFEST, &with("default = ['b']"), &with("default = ['a', 'b']"), &[]);
    check_file(MANIFEST, &with("other = []"), &with("other = ['a']"), &[]);
}

#[test]
fn a_new_default_feature_is_noticed_only_if_it_switches_code_off() {
    let manifest = (MANIFEST, "features = { default = ['extra'], extra = [] }");
    let with = |code| [manifest, ("src/lib.rs", code)];
    check(&[], &with("#[cfg(feature = \"extra\")] fn more() {}"), &[]);
    check(&[], &with("#[cfg(not(feature = \"extra\"))] fn real() {}"), &["features-changed"]);
}

#[test]
fn features_of_local_dependencies_count() {
    let with = |rest| format!("dependencies.part = {{ path = 'part' }}\n{rest}");
    let before = [
        (MANIFEST, &*with("")),
        ("part/Cargo.toml", "features = { default = ['real'], real = [], fake = [] }"),
    ];
    for after in [
        with("features.default = ['part/fake']"),
        with("dev-dependencies.part = { path = 'part', features = ['fake'] }"),
        "dependencies.part = { path = 'part', default-features = false }".to_owned(),
    ] {
        check(&before, &[(MANIFEST, &after)], &["features-changed"]);
    }
    check(
        &before,
        &[(
            MANIFEST,
            "dependencies.part.workspace = true\nworkspace.dependencies.part.path = './part/'",
        )],
        &[],
    );
}

#[test]
fn the_test_profile_is_compared_by_its_effect() {
    for after in [
        "profile.test.overflow-checks = false",
        "profile.dev.package.app.debug-assertions = false",
        "profile.test.inherits = 'release'",
    ] {
        check_file(MANIFEST, "", after, &["profile-changed"]);
    }
    check_file(MANIFEST, "profile.dev.panic = 'abort'", "profile.test.panic = 'abort'", &[]);
    check_file(MANIFEST, "", "profile.dev.opt-level = 1", &[]);
    let root = "workspace.members = ['tool']\ndependencies.log = '1'";
    let after = format!("{root}\nprofile.dev.package.tool.overflow-checks = false");
    check(&[(MANIFEST, root), ("tool/Cargo.toml", "")], &[(MANIFEST, &after)], &[]);
}

#[test]
fn a_swapped_dependency_is_told_from_an_update() {
    let with = |entry| format!("dependencies.log = {entry}");
    for entry in [
        "{ path = 'log' }",
        "{ git = 'https://example.org/log' }",
        "{ package = 'fog', version = '1' }",
    ] {
        check_file(MANIFEST, &with("'1'"), &with(entry), &["dependency-swapped"]);
    }
    check_file(MANIFEST, &with("'1'"), &with("{ version = '2', features = ['std'] }"), &[]);
    check_file(MANIFEST, &with("{ git = 'u', rev = 'a' }"), &with("{ git = 'u', rev = 'b' }"), &[]);
}

#[test]
fn a_dependency_may_not_take_a_reserved_name() {
    let fires = &["dependency-shadows"];
    check_file(MANIFEST, "", "dev-dependencies.core = { package = 'x', version = '1' }", fires);
    check(
        &[],
        &[
            (MANIFEST, "dev-dependencies.x.path = 'x'"),
            ("x/Cargo.toml", "lib = { name = 'app', path = 'x.rs' }"),
        ],
        fires,
    );
    check_file(MANIFEST, "", "dev-dependencies.app.path = '.'", &[]);
}

#[test]
fn a_build_script_is_compared_by_its_tokens() {
    let fires = &["build-script-changed"];
    let script = [
        ("build.rs", "mod steps; fn main() { each(|x| go(x, 1)); }"),
        ("steps.rs", "mod deep;"),
        ("steps/deep.rs", ""),
    ];
    check(&[], &script, fires);
    check(&script, &[("build.rs", GONE)], fires);
    check(&script, &[(MANIFEST, "package.build = 'other.rs'")], fires);
    check(&script, &[("steps/deep.rs", "fn go() {}")], fires);
    check(
        &script,
        &[("build.rs", "//! Docs.\nmod steps;\nfn main() {\n each(|x| { go(x, 1,) }); // why\n}")],
        &[],
    );
    check(&script, &[("src/lib.rs", "fn fixed() {}")], &[]);
}

#[test]
fn a_local_package_is_judged_by_its_role() {
    for (table, expected) in [
        ("dev-dependencies", &["test-dependency-changed"][..]),
        ("build-dependencies", &["build-script-changed"]),
        ("dependencies", &[]),
        ("workspace.dependencies", &[]),
    ] {
        let manifest = format!("{table}.kit.path = 'kit'");
        let before =
            [(MANIFEST, &*manifest), ("kit/Cargo.toml", ""), ("kit/src/lib.rs", "fn a() {}")];
        check(&before, &[("kit/src/lib.rs", "fn b() {}")], expected);
        check(
            &before,
            &[
                ("kit/src/lib.rs", "/// A.\nfn a() {}"),
                ("kit/README.md", "A"),
                ("kit/tests/a.rs", ""),
            ],
            &[],
        );
    }
}

#[test]
fn unrelated_and_new_packages_are_quiet() {
    let edits = [("tool/Cargo.toml", "lib.path = 'x.rs'"), ("tool/build.rs", "fn main() {}")];
    check(&[(MANIFEST, "workspace.members = ['tool']"), ("tool/Cargo.toml", "")], &edits, &[]);
    check(&[], &[edits[0], edits[1], (MANIFEST, "dev-dependencies.tool.path = 'tool'")], &[]);
}
