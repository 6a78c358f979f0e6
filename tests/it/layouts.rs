//! Shapes of real projects. Each is red with its bug and green with its fix.

use crate::support::*;

#[track_caller]
fn red_then_green(repo: &Repo, add: &str, fix: Files) {
    repo.pin(add).keep("check").exits(1).says("FAILED");
    repo.write(fix).keep("check").exits(0);
}

#[track_caller]
fn usual(repo: &Repo) {
    red_then_green(repo, "tests/twice.rs", &[("src/lib.rs", FIX)]);
}

#[test]
fn a_virtual_workspace_below_the_git_root_with_inherited_fields() {
    let world = World::either();
    let root = "[workspace]\nmembers = ['crates/*']\ndefault-members = ['crates/broken']\nresolver = '2'\npackage.edition = '2024'
                dependencies.sums.path = 'crates/sums'\nlints.rust.unused = 'deny'";
    let member = "package = { name = 'maths', version = '0.1.0', edition.workspace = true }\ndependencies.sums.workspace = true\nlints.workspace = true";
    let repo = world.dir("project", &[
        ("seven.txt", "7"),
        ("rust/Cargo.toml", root),
        ("rust/crates/maths/Cargo.toml", member),
        ("rust/crates/maths/src/lib.rs", "pub use sums::double;"),
        ("rust/crates/sums/Cargo.toml", &named("sums", "")),
        ("rust/crates/sums/src/lib.rs", BUG),
        ("rust/crates/broken/Cargo.toml", &named("broken", "")),
        ("rust/crates/broken/src/lib.rs", "compile_error!(\"unused\");"),
        ("rust/crates/maths/tests/far.rs", "use std::fmt; #[test] fn t() { assert_eq!(maths::double(include!(\"../../../../seven.txt\")), 14) }"),
        ("../loose.rs", TEST),
        ("../vague.rs", "#[test] fn t() {}"),
    ]);
    repo.git("init -q");
    let rust = repo.commit().within("rust");
    rust.keep("add ../../vague.rs").exits(2).says("broken, maths, sums");
    red_then_green(
        &rust,
        "crates/maths/tests/far.rs ../../loose.rs",
        &[("crates/sums/src/lib.rs", FIX), ("../seven.txt", "0")],
    );
    repo.keep("check").exits(0).says("2 tests");
    world
        .dir("elsewhere", &[])
        .keep("check --manifest-path ../project/rust/crates/sums/Cargo.toml")
        .exits(0);
    rust.keep("clean").exits(0);
}

#[test]
fn path_dependencies_outside_the_repository_of_every_kind() {
    let world = World::either();
    let manifest = named(
        "maths",
        "[dependencies]\nsums.path = '../libs/sums'\n[dev-dependencies]\nabs.path = '@ROOT@/../abs'\nitoa = '1'\n[patch.crates-io]\nitoa.path = '../itoa'",
    );
    let repo = world.committed(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", "pub use sums::double;"),
        ("tests/twice.rs", &format!("{TEST}use abs as _; use itoa::PATCHED as _;")),
        ("../libs/Cargo.toml", "[workspace]\nmembers = ['sums', 'deeper']\npackage.version = '0.2.0'\ndependencies.deeper.path = 'deeper'"),
        ("../libs/sums/Cargo.toml", "package = { name = 'sums', version.workspace = true, edition = '2021' }\ndependencies.deeper.workspace = true"),
        ("../libs/sums/src/lib.rs", "pub use deeper::double;"),
        ("../libs/deeper/Cargo.toml", &named("deeper", "")),
        ("../libs/deeper/src/lib.rs", BUG),
        ("../abs/Cargo.toml", &named("abs", "")),
        ("../abs/src/lib.rs", ""),
        ("../itoa/Cargo.toml", &named("itoa", "").replace("0.1.0", "1.99.0")),
        ("../itoa/src/lib.rs", "pub const PATCHED: () = ();"),
    ]);
    red_then_green(&repo, "tests/twice.rs", &[("../libs/deeper/src/lib.rs", FIX)]);
}

#[test]
fn a_git_dependency_and_a_private_registry_that_only_the_host_can_reach() {
    use sha2::Digest;
    let world = World::either();
    let base = world.path().display();
    let by_git = world.dir(
        "by-git",
        &[("Cargo.toml", &named("by_git", "")), ("src/lib.rs", "pub const N: u32 = 7;")],
    );
    by_git.git("init -q");
    by_git.commit();

    let registry = world.dir(
        "registry",
        &[
            ("private-0.1.0/Cargo.toml", &named("private", "")),
            ("private-0.1.0/src/lib.rs", "pub const N: u32 = 14;"),
        ],
    );
    // Some crates are published with files that only their owner may read.
    registry
        .run("sh", "-c 'chmod 600 private-0.1.0/src/lib.rs && tar czf private.crate private-0.1.0'")
        .exits(0);
    let sum: String =
        sha2::Sha256::digest(std::fs::read(registry.path.join("private.crate")).unwrap())
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
    registry.put("config.json", &format!(r#"{{"dl": "file://{base}/registry/{{crate}}.crate"}}"#));
    registry
        .put(
            "pr/iv/private",
            &format!(
                r#"{{"name":"private","vers":"0.1.0","deps":[],"cksum":"{sum}","features":{{}}}}"#
            ),
        )
        .git("init -q");
    registry.commit();

    let manifest = named(
        "maths",
        &format!(
            "[dev-dependencies]\nby_git.git = 'file://{base}/by-git'\nprivate = {{ version = '0.1', registry = 'corp' }}"
        ),
    );
    let test = r#"#[test] fn t() {
        let home = std::path::PathBuf::from(std::env::var("CARGO_HOME").unwrap());
        assert!(!std::fs::read_to_string(home.join("config.toml")).unwrap().contains("hush") && !home.join("credentials.toml").exists());
        assert_eq!(maths::double(by_git::N), private::N)
    }"#;
    let own = format!(
        "registries.corp = {{ index = 'file://{base}/registry', token = 'hush' }}\nbuild.rustc-wrapper = 'absent-sccache'"
    );
    let repo = world.committed(&[
        ("Cargo.toml", &manifest),
        ("tests/twice.rs", test),
        ("../cargo/config.toml", &own),
        ("../cargo/credentials.toml", ""),
    ]);
    let repo = repo.with("CARGO_HOME", &format!("{base}/cargo"));
    usual(&repo);
    repo.remove("../cargo/registry").remove("../cargo/git").keep("check --no-cache").exits(0);
    repo.remove("../cargo/git")
        .remove("../by-git")
        .replace("Cargo.toml", "0.1.0", "0.1.1")
        .keep("check")
        .exits(2)
        .says("could not fetch");
}

#[test]
fn vendored_crates_are_copied_whole_and_rebuilt_when_edited() {
    let world = World::either();
    let repo = world.committed(&[
        ("Cargo.toml", &named("maths", "[dependencies]\nsums = '0.1'")),
        ("src/lib.rs", "pub use sums::double;"),
        (
            ".cargo/config.toml",
            "source.crates-io.replace-with = 'here'\nsource.here.directory = 'vendor'",
        ),
        ("vendor/sums/Cargo.toml", &named("sums", "")),
        ("vendor/sums/.cargo-checksum.json", r#"{"files":{},"package":null}"#),
        ("vendor/sums/.gitignore", "hidden.rs"),
        ("vendor/sums/src/lib.rs", "mod hidden; pub use hidden::double;"),
        ("vendor/sums/src/hidden.rs", BUG),
    ]);
    red_then_green(&repo, "tests/twice.rs", &[("vendor/sums/src/hidden.rs", FIX)]);
}

#[test]
fn a_submodule_is_read_at_the_commit_that_is_recorded() {
    let world = World::local();
    let sums = world.dir("sums", &[("Cargo.toml", &named("sums", "")), ("src/lib.rs", BUG)]);
    sums.git("init -q");
    sums.commit();
    let repo = world.committed(&[
        ("Cargo.toml", &named("maths", "[dependencies]\nsums.path = 'sums'")),
        ("src/lib.rs", "pub use sums::double;"),
    ]);
    repo.git("submodule -q add ../sums");
    repo.commit().pin("tests/twice.rs").commit().put("sums/src/lib.rs", FIX).keep("check").exits(0);
    repo.within("sums").commit();
    repo.keep("check --rev HEAD").exits(1).says("left: 49");
    repo.commit().keep("check --rev HEAD").exits(0);
    repo.git("submodule -q deinit sums");
    repo.keep("check").exits(1).says("sums");
}

#[test]
fn a_build_script_can_ask_git_from_a_worktree_and_write_into_src() {
    let world = World::either();
    let script = r#"fn main() {
        let asked = std::process::Command::new("git").args(["describe", "--tags", "--dirty"]).output().unwrap();
        assert!(asked.status.success(), "{asked:?}");
        std::fs::write("src/made.rs", format!("pub const AT: &str = {:?};", String::from_utf8(asked.stdout).unwrap())).unwrap();
        println!("cargo:rerun-if-changed=build.rs");
    }"#;
    let repo =
        world.committed(&[("build.rs", script), ("src/lib.rs", "mod made; pub use made::AT;")]);
    repo.git("tag -a v1 -m first");
    repo.git("worktree add -q ../linked");
    let linked = world.dir(
        "linked",
        &[(
            "tests/at.rs",
            "#[test] fn t() { assert!(maths::AT.starts_with(\"v1-1-\"), \"{}\", maths::AT) }",
        )],
    );
    linked.pin("tests/at.rs").commit().keep("check").exits(0);
    linked.keep("check --no-cache").exits(0);
    linked.commit().keep("check").exits(1).says("v1-2-");
    assert!(!linked.has("src/made.rs"));
}

#[test]
fn no_git_an_awkward_path_and_a_workspace_and_a_config_above_the_cache() {
    let world = World::either();
    let repo = world.dir("mes projets/é 'x' #1", CRATE);
    repo.write(&[
        ("../.gitignore", "*"),
        ("../../laptop/Cargo.toml", "[workspace]"),
        ("../../laptop/.cargo/config.toml", "build.rustflags = ['--cfg', 'spoiled']"),
    ]);
    repo.put("tests/twice.rs", &format!("{TEST}#[cfg(spoiled)] compile_error!(\"inherited\");"));
    usual(&repo);
    repo.keep("check --sandbox local").exits(0);
    repo.remove(".keep").keep("check").exits(4);
    assert!(!repo.has("Cargo.lock"));
}

#[test]
fn no_commit_yet_and_an_ignored_lock() {
    let world = World::local();
    let repo = world.dir(
        "fresh",
        &[
            CRATE,
            &[
                ("Cargo.toml", &named("maths", "[dependencies]\nitoa = '1'")),
                (".gitignore", "Cargo.lock"),
            ],
        ]
        .concat(),
    );
    repo.git("init -q");
    repo.run("cargo", "generate-lockfile").exits(0);
    repo.run("cargo", "update itoa --precise 1.0.9").exits(0);
    repo.put("tests/twice.rs", &format!("{TEST}#[test] fn locked() {{ assert!(std::fs::read_to_string(\"Cargo.lock\").unwrap().contains(\"1.0.9\")) }}"));
    usual(&repo);
    repo.commit().keep("check --rev HEAD").exits(0).says("cached");
}

#[test]
fn a_repository_that_ignores_the_project() {
    let world = World::local();
    world.dir("dotfiles", &[(".gitignore", "*")]).git("init -q");
    usual(&world.dir("dotfiles/project", CRATE));
}

#[test]
fn an_ignored_file_that_the_build_needs_is_named_in_the_failure() {
    let world = World::local();
    let repo = world.committed(&[
        (".gitignore", "made.rs\n*.bin\n*.log"),
        ("src/made.rs", BUG),
        ("assets/a/b.bin", ""),
        ("x.log", ""),
    ]);
    repo.put(
        "src/lib.rs",
        "mod made; pub use made::double; const _: &[u8] = include_bytes!(\"../assets/a/b.bin\");",
    );
    repo.keep("add tests/twice.rs").exits(0).says("No-build").says("include = [").omits("x.log");
    repo.put(".keep/config.toml", "include = ['src/made.rs', 'assets/**/*.bin']");
    red_then_green(&repo, "tests/twice.rs", &[("src/made.rs", FIX)]);
    repo.link("out", "..")
        .put(".keep/config.toml", "include = ['out/gitconfig']")
        .keep("check")
        .exits(2)
        .says("is a symlink");
}

#[test]
fn links_of_every_kind_and_build_output_under_any_name() {
    let world = World::either();
    let test = format!(
        "{TEST}#[test] fn copied() {{ for name in [\"fuzz/targe\", \"secre\"] {{ assert!(std::fs::metadata(name.to_owned() + \"t\").is_err(), \"{{name}}\") }} }}"
    );
    let repo = world.dir(
        "project",
        &[
            ("Cargo.toml", MANIFEST),
            (
                "src/lib.rs",
                "mod target; mod file; mod folder; mod outside; pub use target::double;",
            ),
            ("src/target/mod.rs", BUG),
            ("shared/mod.rs", ""),
            ("../real-tests/twice.rs", "the user's own"),
            ("../twice.rs", &test),
            ("../outside.rs", ""),
            ("../secret", ""),
            ("../builds/big", ""),
            ("fuzz/target/CACHEDIR.TAG", ""),
            ("fuzz/target/.rustc_info.json", ""),
        ],
    );
    repo.link("src/file.rs", "../shared/mod.rs")
        .link("src/folder", "@ROOT@/shared")
        .link("src/outside.rs", "../../outside.rs");
    repo.link("dangling", "nowhere")
        .link("loop", "loop")
        .link("target", "../builds")
        .link("secret", "@ROOT@/../secret")
        .link("tests", "@ROOT@/../real-tests");
    repo.run("mkfifo", "pipe").exits(0);
    repo.git("init -q");
    red_then_green(repo.commit(), "../twice.rs", &[("src/target/mod.rs", FIX)]);
    repo.remove("fuzz").commit().keep("check --rev HEAD --no-cache --sandbox local").exits(0);
    assert_eq!(repo.read("../real-tests/twice.rs"), "the user's own");
}

#[test]
fn private_items_are_reached_in_a_library_and_in_a_binary() {
    let world = World::local();
    let private = |source: &str| source.replace("pub ", "");
    let test = "use super::*;\n#[test] fn t() { assert_eq!(double(7), 14); }";
    let repo = world.committed(&[
        (
            "Cargo.toml",
            &(MANIFEST.replace("2021", "2015") + "[lib]\ntest = false\nharness = false"),
        ),
        (
            "src/lib.rs",
            "#![no_std]\n#![forbid(unsafe_code, warnings)]\n#![allow(dead_code)]\nmod outer;",
        ),
        ("src/outer.rs", "mod inner; // no line end"),
        ("src/outer/inner.rs", &private(BUG)),
        ("src/main.rs", &(private(BUG) + "fn main() {}")),
        ("../in_lib.rs", test),
        ("../also_in_lib.rs", "#[test] fn t() { assert_eq!(super::double(3), 6); super::old() }"),
        ("../in_bin.rs", test),
    ]);
    repo.put("src/outer/inner.rs", &(private(BUG) + "fn old() {}"))
        .pin("../in_lib.rs ../also_in_lib.rs --module src/outer/inner.rs");
    repo.pin("../in_bin.rs --module src/main.rs")
        .keep("check -v")
        .exits(1)
        .says(".keep/tests/in_lib.rs:2")
        .says("3 failed");
    repo.put("src/outer/inner.rs", &private(FIX))
        .put("src/main.rs", &(private(FIX) + "fn main() {}"));
    assert_eq!(
        repo.keep("check --json").exits(1).each("tests", "status"),
        ["no-build", "passed", "passed"]
    );
    assert_eq!(repo.read("src/outer/inner.rs"), private(FIX));
}

#[test]
fn a_proc_macro_crate() {
    let world = World::either();
    let expands = |to: &str| {
        format!(
            "#[proc_macro] pub fn fourteen(_: proc_macro::TokenStream) -> proc_macro::TokenStream {{ \"{to}\".parse().unwrap() }}"
        )
    };
    let test = "#[test] fn t() { assert_eq!(maths::fourteen!(), 14) }";
    let macros = world.dir(
        "macros",
        &[
            ("Cargo.toml", &named("maths", "[lib]\nproc-macro = true")),
            ("src/lib.rs", &expands("49")),
            ("tests/a.rs", test),
        ],
    );
    macros
        .put("../inside.rs", "#[test] fn t() { panic!() }")
        .keep("add ../inside.rs --module src/lib.rs")
        .exits(0)
        .says("explicit panic");
    macros.remove(".keep");
    red_then_green(&macros, "tests/a.rs", &[("src/lib.rs", &expands("14"))]);
}

#[test]
fn a_binary_only_crate() {
    let world = World::either();
    let test = r#"#[test] fn t() { assert_eq!(std::process::Command::new(env!("CARGO_BIN_EXE_maths")).output().unwrap().stdout, b"14") }"#;
    let program = world.dir(
        "program",
        &[
            ("Cargo.toml", &MANIFEST.replace("2021", "2018")),
            ("src/main.rs", "fn main() {}"),
            ("tests/a/main.rs", test),
        ],
    );
    red_then_green(&program, "tests/a/main.rs", &[("src/main.rs", "fn main() { print!(\"14\") }")]);
}

#[test]
fn tokio_rstest_and_proptest() {
    let world = World::either();
    let dependencies = "[dev-dependencies]\ntokio = { version = '1', features = ['macros', 'rt'] }
        rstest = { version = '0.26', default-features = false }\nproptest = { version = '1', default-features = false, features = ['std'] }";
    let repo = world.committed(&[
        ("Cargo.toml", &named("maths", dependencies)),
        ("tests/a.rs", "#[tokio::test] async fn t() { assert_eq!(maths::double(7), 14); }"),
        ("tests/b.rs", "use tokio::test; #[test] async fn t() { assert_eq!(maths::double(7), 14); }"),
        ("tests/c.rs", "#[rstest::rstest] #[case(2)] #[case::odd(7)] fn t(#[case] n: u32) { assert_eq!(maths::double(n), n + n); }"),
        ("tests/d.rs", "proptest::proptest! { #[test] fn t(n in 3..99u32) { assert_eq!(maths::double(n), n + n); } }"),
    ]);
    red_then_green(&repo, "tests/a.rs tests/b.rs tests/c.rs tests/d.rs", &[("src/lib.rs", FIX)]);
    assert_eq!(
        repo.keep("check --json").each("tests", "name"),
        ["t", "t", "t::case_1", "t::case_2_odd", "t"]
    );
}

#[test]
fn a_sys_crate_compiles_c_and_links_a_system_library() {
    let world = World::either();
    let script = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let built = std::process::Command::new("cc").args(["-shared", "-fPIC", "twice.c", "-lm", "-o", &format!("{out}/libtwice.so")]).status();
        assert!(built.unwrap().success());
        println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=twice");
    }"#;
    let c =
        |body: &str| format!("#include <math.h>\nunsigned twice(unsigned n) {{ return {body}; }}");
    let library = r#"extern "C" { fn twice(n: u32) -> u32; } pub fn double(n: u32) -> u32 { unsafe { twice(n) } }"#;
    let repo = world.committed(&[
        ("Cargo.toml", &named("maths", "links = 'twice'")),
        ("build.rs", script),
        ("src/lib.rs", library),
        ("twice.c", &c("pow(n, 2)")),
    ]);
    red_then_green(&repo, "tests/twice.rs", &[("twice.c", &c("ldexp(n, 1)"))]);
}

#[test]
fn settings_for_sccache_mold_and_another_target_do_not_get_in_the_way() {
    let world = World::local();
    let config = "[build]\nrustc-wrapper = 'absent-sccache'\ntarget = 'thumbv7em-none-eabi'\ntarget-dir = '@ROOT@/built'
        [target.'cfg(unix)']\nlinker = 'absent-clang'\nrustflags = ['-C', 'link-arg=-fuse-ld=/absent/mold', '--cfg', 'wanted', '-Dwarnings']";
    let repo = world.committed(&[
        (".cargo/config.toml", config),
        ("tests/twice.rs", &format!("#![cfg(wanted)]\n{TEST}use std::fmt;")),
    ]);
    usual(&repo);
    assert!(!repo.has("built"));
}

#[test]
fn the_toolchain_file_of_the_checked_tree_is_followed() {
    if !has_tool("rustup") {
        return;
    }
    let world = World::local();
    let repo = world.green();
    let active =
        repo.run("rustup", "show active-toolchain").out.split(' ').next().unwrap().to_owned();
    let repo = repo.with("RUSTUP_TOOLCHAIN", "");
    repo.put("rust-toolchain.toml", "toolchain.channel = '1.61.0'").commit();
    repo.put("rust-toolchain.toml", &format!("toolchain.channel = '{active}'"))
        .keep("check")
        .exits(0);
    repo.keep("check --rev HEAD").exits(2).says("1.61.0").says("rustup toolchain install");
}

#[test]
fn each_way_to_choose_another_toolchain_takes_effect_at_once() {
    if !has_tool("rustup") {
        return;
    }
    let world = World::local();
    let repo = world.green();
    let sysroot = repo.run("rustc", "--print sysroot").out;
    let version = "#!/bin/sh\necho 'host: x'; echo 'release: 1.50.0'";
    let old = world.dir("old", &[("bin/rustc", version), ("lib/empty", "")]).path;
    let own_home = world.path().join("rustup").display().to_string();
    let repo = repo.with("RUSTUP_TOOLCHAIN", "").with("RUSTUP_HOME", &own_home);
    let rustup = |args: &str| drop(repo.run("rustup", args).exits(0));
    let link_good = format!("toolchain link good {sysroot}");
    rustup(&link_good);
    rustup(&format!("toolchain link old {}", old.display()));
    rustup("default good");
    let link_old = format!("toolchain link good {}", old.display());
    for (choose, undo) in [
        ("default old", "default good"),
        ("override set old", "override unset"),
        (&link_old, &link_good),
    ] {
        repo.keep("check").exits(0);
        rustup(choose);
        repo.keep("check").exits(2).says("Rust 1.50.0");
        rustup(undo);
    }
    repo.keep("check").exits(0);
    repo.put("rust-toolchain", "old").keep("check").exits(2).says("Rust 1.50.0");
}
