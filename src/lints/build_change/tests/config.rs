use super::{CONFIG, GONE, MANIFEST, check, check_file};

#[track_caller]
fn check_flags(before: &str, after: &str, expected: &[&str]) {
    let with = |flags| format!("build.rustflags = {flags}");
    check_file(CONFIG, &with(before), &with(after), expected);
}

#[test]
fn flags_that_change_meaning_are_reported() {
    for flags in [
        "--cfg fake",
        "-C overflow-checks=no",
        "--extern a=b.rlib",
        "-Lnative=x",
        "-Zanything",
        "@more",
        "-O",
        "-Clink-arg=-Wl,--wrap=f",
        "-C linker=./ld",
    ] {
        check_flags("''", &format!("'{flags}'"), &["rustflags-changed"]);
        check_flags(&format!("'{flags}'"), "''", &["rustflags-changed"]);
    }
}

#[test]
fn harmless_flags_and_other_spellings_are_quiet() {
    for flags in [
        "-D warnings",
        "-Wunused",
        "--cap-lints warn",
        "-C target-cpu=native -g",
        "-Clink-arg=-fuse-ld=mold",
        "-C linker=clang",
        "--check-cfg cfg(a)",
    ] {
        check_flags("''", &format!("'{flags}'"), &[]);
    }
    check_flags(
        "'--cfg a -Coverflow-checks=no'",
        "['--codegen', 'overflow-checks=off', '--cfg=a']",
        &[],
    );
}

#[test]
fn flags_for_a_target_displace_the_general_ones() {
    let general = "build.rustflags = '--cfg strict'";
    let specific = "target.'cfg(unix)'.rustflags = '-D warnings'";
    check_file(CONFIG, general, &format!("{general}\n{specific}"), &["rustflags-changed"]);
    check_file(CONFIG, "", specific, &[]);
    check_file(
        CONFIG,
        "",
        "target.wasm32-wasip1 = { rustflags = '--cfg web', runner = 'wasmtime' }",
        &[],
    );
}

#[test]
fn variables_are_compared_across_files() {
    check_file(CONFIG, "env.A = '1'", "env.A = '2'", &["env-changed"]);
    check_file(CONFIG, "env.A = '1'", "[env]\nA = { value = '1', force = false }", &[]);
    check(&[(CONFIG, "env.A = '1'")], &[(CONFIG, GONE), (".cargo/config", "env.A = '1'")], &[]);
    check(
        &[(CONFIG, "include = [{ path = '../ci/more.toml' }]")],
        &[("ci/more.toml", "env.A = '1'")],
        &["env-changed"],
    );
}

#[test]
fn programs_put_in_the_way_are_reported() {
    for after in [
        "target.'cfg(unix)'.runner = ['sh', 'x']",
        "build.rustc = 'other'",
        "build.rustc-wrapper = './sccache'",
        "target.t.linker = 'tools/ld'",
    ] {
        check_file(CONFIG, "", after, &["tool-replaced"]);
        check_file(CONFIG, after, "", &[]);
    }
    check_file(
        CONFIG,
        "",
        "build.rustc-wrapper = 'sccache'\ntarget.t.linker = '/usr/bin/clang'",
        &[],
    );
    check_file(CONFIG, "", "target.t.z.rustc-cfg = ['a']", &["links-overridden"]);
    check_file(CONFIG, "", "alias.keep = 'version'", &["keep-aliased"]);
    check_file(CONFIG, "", "alias.k = 'keep check'", &[]);
}

#[test]
fn a_toolchain_path_is_told_from_a_channel() {
    let channel = "toolchain.channel = '1.90'";
    check_file("rust-toolchain.toml", channel, "toolchain.path = '/opt/own'", &["toolchain-path"]);
    check_file("rust-toolchain", "stable", "/opt/own\n", &["toolchain-path"]);
    check_file("rust-toolchain.toml", channel, "toolchain.channel = '1.95'", &[]);
}

#[test]
fn our_own_configuration_is_compared_by_its_values() {
    let path = ".keep/config.toml";
    check_file(path, "timeout = 5", "timeout = 500", &["keep-config-changed"]);
    check(&[], &[(path, "# timeout = 60\n[env]\n")], &[]);
}

const USES_LOG: &str = "dependencies.log = '1'";

fn lock(version: &str) -> String {
    format!(
        "package = [{{ name = 'log', version = '{version}', dependencies = ['deep'] }}, {{ name = 'deep' }}, {{ name = 'idle' }}]"
    )
}

#[test]
fn patches_count_if_the_subjects_use_the_package() {
    let lock = lock("1.0.0");
    let before = [(MANIFEST, USES_LOG), ("Cargo.lock", &lock)];
    for after in [
        "patch.crates-io.deep.path = 'x'",
        "patch.crates-io.deep = { path = 'x', workspace = true }",
        "paths = ['x']",
        "source.crates-io.replace-with = 'x'",
    ] {
        check(&before, &[(CONFIG, after)], &["dependency-patched"]);
    }
    check(
        &before,
        &[(MANIFEST, &format!("{USES_LOG}\nreplace.'log:1.0.0'.path = 'x'"))],
        &["dependency-patched"],
    );
    check(&before, &[(CONFIG, "patch.crates-io.idle.path = 'x'")], &[]);
}

#[test]
fn an_edited_vendored_file_is_told_from_an_update() {
    let (old, new) = (lock("1.0.0"), lock("1.0.1"));
    let before = [
        (MANIFEST, USES_LOG),
        ("Cargo.lock", &old),
        (CONFIG, "source.v.directory = 'vendor'"),
        ("vendor/log/Cargo.toml", ""),
    ];
    let edit = ("vendor/log/src/lib.rs", "fn other() {}");
    check(&before, &[edit], &["vendored-edited"]);
    check(&before, &[edit, ("Cargo.lock", &new)], &[]);
}
