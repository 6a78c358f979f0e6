//! Projects on which the verdict must be that of `cargo test`.

use crate::support::*;

const CARGO_CONFIG: &str = ".cargo/config.toml";

/// `suite` must be green if `cargo test` is, which `is_green` foretells, and red if not.
#[track_caller]
fn agrees(repo: &Repo, is_green: bool) -> Reply {
    repo.run("cargo", "test --workspace").exits(if is_green { 0 } else { 101 });
    repo.keep("suite").exits(if is_green { 0 } else { 1 })
}

fn with_test(world: &World, test: &str, files: Files) -> Repo {
    world.committed(&[&[("src/lib.rs", FIX), ("tests/twice.rs", test)], files].concat())
}

#[test]
fn rustdocflags_reach_the_doctests() {
    let world = World::local();
    let library =
        format!("/// ```\n/// assert_eq!(maths::double(7), 14);\n/// ```\n#[cfg(new)]\n{BUG}");
    let config = "[build]\nrustflags = ['--cfg=new']\nrustdocflags = ['--cfg=new']";
    let repo = with_test(&world, "", &[("src/lib.rs", &library), (CARGO_CONFIG, config)]);
    agrees(&repo, false).says("left: 49");
}

#[test]
fn a_lint_that_the_project_denies_stops_its_build() {
    let world = World::local();
    let repo = world.red();
    repo.put("src/lib.rs", &format!("#![deny(dead_code)]\nfn unused() {{}}\n{FIX}"));
    agrees(&repo, false).says("never used");
    repo.keep("check").exits(1).says("never used");
}

#[test]
fn a_lint_that_the_project_denies_does_not_stop_a_kept_test() {
    let world = World::local();
    let repo = world.published(&[("tests/other.rs", TEST)]);
    repo.put("tests/twice.rs", &format!("{TEST}use std::fmt;"))
        .pin("tests/twice.rs tests/other.rs");
    repo.put(
        "Cargo.toml",
        &named("maths", "[lints.rust]\nunused = 'forbid'\nnon_ascii_idents = 'deny'"),
    );
    repo.put("src/lib.rs", FIX).keep("check").exits(0).says("2 tests");
}

#[test]
fn the_sentinel_raises_no_commonly_denied_lint() {
    let world = World::local();
    let lints = "#![deny(warnings, rust_2018_idioms, unreachable_pub, unused_results)]";
    let repo = world.pinned(&[("tests/twice.rs", &format!("{lints}\n{TEST}"))]);
    let log = repo.put("src/lib.rs", FIX).with("CARGO_KEEP_LOG", "debug").keep("check").exits(0);
    assert_eq!(log.text().matches("--test=twice: starting").count(), 1, "{}", log.text());
}

#[test]
fn an_endless_constant_in_a_kept_test_is_a_compile_error() {
    let world = World::local();
    let library = |body| format!("pub const fn double(n: u32) -> u32 {{ {body} }}");
    let test = "const N: u32 = maths::double(7); #[test] fn t() { assert_eq!(N, 14); }";
    let repo = world.pinned(&[("src/lib.rs", &library("n")), ("tests/twice.rs", test)]);
    repo.put(".keep/config.toml", "build-timeout = 120").put("src/lib.rs", &library("loop {}"));
    repo.keep("check").exits(1).says("constant evaluation is taking a long time");
}

#[test]
fn debug_info_that_the_project_asks_for_is_there() {
    let world = World::local();
    let test = r#"#[test] fn t() { assert!(std::backtrace::Backtrace::force_capture().to_string().contains("twice.rs:1")); }"#;
    let manifest = named("maths", "[profile.dev]\ndebug = true");
    agrees(&with_test(&world, test, &[("Cargo.toml", &manifest)]), true);
}

#[test]
fn the_projects_variables_apply_as_cargo_applies_them() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        let get = |name| std::env::var(name).unwrap();
        assert_eq!(get("RUST_BACKTRACE") + &get("INSTA_OUTPUT"), "1none");
        assert_ne!(get("PATH"), "unforced");
    }"#;
    let config = "env = { RUST_BACKTRACE = '1', INSTA_OUTPUT = 'none', PATH = 'unforced' }";
    agrees(&with_test(&world, test, &[(CARGO_CONFIG, config)]), true);
}

#[test]
fn a_container_describes_the_system_as_the_host_does() {
    let Some(world) = World::docker() else { return };
    let paths = ["/etc/localtime", "/etc/os-release", "/etc/services"];
    let facts = paths
        .map(|path| (std::fs::read_link(path).ok(), std::fs::read(path).ok().map(|it| it.len())));
    let test = format!(
        r#"#[test] fn t() {{
            let facts = {paths:?}.map(|path| (std::fs::read_link(path).ok(), std::fs::read(path).ok().map(|it| it.len())));
            assert_eq!(format!("{{facts:?}}"), {:?});
            std::env::var("USER").unwrap();
        }}"#,
        format!("{facts:?}")
    );
    with_test(&world, &test, &[]).keep("suite").exits(0);
}

#[test]
fn the_projects_own_tests_can_write_to_target_and_beside_their_binary() {
    let world = World::either();
    let test = r#"#[test] fn t() {
        std::fs::write("target/written", "").unwrap();
        std::fs::write(std::env::current_exe().unwrap().with_file_name("written"), "").unwrap();
    }"#;
    agrees(&with_test(&world, test, &[]), true);
}

#[test]
fn the_target_tmpdir_is_writable_with_a_target_triple() {
    let world = World::either();
    let test = format!(
        r#"{TEST}#[test] fn writes() {{ std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/x"), "").unwrap(); }}"#
    );
    let repo = world.committed(&[("tests/twice.rs", &test)]);
    let host = repo.run("rustc", "--print host-tuple").out;
    repo.put(CARGO_CONFIG, &format!("build.target = '{}'", host.trim())).pin("tests/twice.rs");
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
}

#[test]
fn a_dylib_dependency_is_loaded_in_either_layout_of_the_build_directory() {
    let world = World::local();
    let repo = world.pinned(&[
        ("Cargo.toml", &named("maths", "[dependencies]\nsums.path = 'sums'")),
        ("src/lib.rs", "pub use sums::double;"),
        ("sums/Cargo.toml", &named("sums", "[lib]\ncrate-type = ['dylib']")),
        ("sums/src/lib.rs", BUG),
    ]);
    repo.put("sums/src/lib.rs", FIX).keep("check").exits(0);
    agrees(&repo, true);

    // A toolchain whose cargo gives each unit a directory of its own, as later ones do by default.
    let real = repo.run("rustc", "--print sysroot").out.trim().to_owned();
    let rustc = format!(
        "#!/bin/sh\n[ \"$2\" = sysroot ] && echo @ROOT@/../other && exit\nexec {real}/bin/rustc \"$@\"\n"
    );
    let cargo = format!(
        "#!/bin/sh\nRUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true exec {real}/bin/cargo \"$@\"\n"
    );
    repo.put("../other/bin/rustc", &rustc).put("../other/bin/cargo", &cargo);
    repo.link("../other/lib", &format!("{real}/lib")).keep("clean").exits(0);
    let path = format!("{}/other/bin:{}", world.path().display(), std::env::var("PATH").unwrap());
    repo.with("PATH", &path).keep("check").exits(0);
    let mut built = walkdir::WalkDir::new(&repo.keep_home).into_iter().flatten();
    assert!(built.any(|entry| entry.path().ends_with("build/sums")));
}

#[test]
fn the_suite_passes_no_argument_to_code_that_cannot_take_one() {
    let world = World::local();
    let library = |double: &str| {
        format!(
            "{double}pub fn start() {{ if let Some(it) = std::env::args().nth(1) {{ panic!(\"what is {{it}}?\") }} }}"
        )
    };
    let test = "#[test] fn t() { maths::start(); assert_eq!(maths::double(7), 14); }";
    let repo = with_test(&world, test, &[("src/lib.rs", &library(FIX))]);
    agrees(&repo, true).says("no proof of completion");
    agrees(repo.put("src/lib.rs", &library(BUG)), false).says("left: 49");
}

#[test]
fn tests_that_always_collide_in_one_process_are_red_and_not_flaky() {
    let world = World::local();
    let test = "static ONCE: std::sync::OnceLock<()> = std::sync::OnceLock::new();
        #[test] fn a() { ONCE.set(()).unwrap() }\n#[test] fn b() { ONCE.set(()).unwrap() }";
    agrees(&with_test(&world, test, &[]), false).says("it passes alone").omits("Flaky");
}

#[test]
fn a_limit_on_threads_that_the_project_states_is_kept() {
    let world = World::local();
    // Each counts the tests that start while it runs. One that has company fails on every later try too.
    let test = r#"fn turn(name: &str) {
            let log = std::env::temp_dir().join("log");
            let read = || std::fs::read_to_string(&log).unwrap_or_default();
            std::io::Write::write_all(&mut std::fs::File::options().create(true).append(true).open(&log).unwrap(), name.as_bytes()).unwrap();
            let before = read();
            std::thread::sleep(std::time::Duration::from_millis(200));
            if read() != before { std::fs::write(std::env::temp_dir().join("clash"), "").unwrap(); }
            assert!(!std::env::temp_dir().join("clash").exists());
        }
        #[test] fn a() { turn("a") }
        #[test] fn b() { turn("b") }"#;
    let repo =
        with_test(&world, test, &[(".config/nextest.toml", "profile.default.test-threads = 1")]);
    repo.keep("suite").exits(0).says("2 passed");
    repo.put(".config/nextest.toml", "").put(CARGO_CONFIG, "env.RUST_TEST_THREADS = '1'");
    repo.keep("suite").exits(0).says("2 passed");
}

#[test]
fn a_commit_is_tested_as_a_checkout_gives_it() {
    let world = World::local();
    let test = r#"#[test] fn t() {
        assert_eq!(maths::LINES, "a\r\n");
        assert!(maths::IDENT.starts_with("$Id: "));
        assert_eq!(maths::FILTERED, "LOUD");
        assert_eq!(maths::double(7), 14);
    }"#;
    let constants = ["LINES", "IDENT", "FILTERED"]
        .map(|name| format!("pub const {name}: &str = include_str!(\"{name}\");\n"))
        .concat();
    let repo = with_test(
        &world,
        test,
        &[
            ("src/.gitattributes", "LINES text eol=crlf\nIDENT ident\nFILTERED filter=shout"),
            ("src/lib.rs", &format!("{constants}{BUG}")),
            ("src/LINES", "a\n"),
            ("src/IDENT", "$Id$"),
            ("src/FILTERED", "loud"),
        ],
    );
    repo.put("shout", "#!/bin/sh\ntr a-z A-Z").git("config filter.shout.smudge ./shout");
    repo.git("config filter.shout.clean 'tr A-Z a-z'");
    repo.remove("src").git("checkout src");
    repo.pin("tests/twice.rs").put("src/lib.rs", &format!("{constants}{FIX}")).commit();
    // Only the commit's own attributes count.
    repo.remove("src/.gitattributes").keep("check --rev HEAD").exits(0);
    repo.put("src/lib.rs", &format!("{constants}{BUG}")).keep("suite --base HEAD").exits(1);
}

#[test]
fn a_source_that_cargo_takes_for_no_library_is_a_module_of_the_binary() {
    let world = World::local();
    for (module, more) in [("maths", ""), ("lib", "autolib = false")] {
        let repo = world.dir(
            module,
            &[
                ("Cargo.toml", &named("maths", more)),
                ("src/main.rs", &format!("mod {module}; fn main() {{}}")),
                (&format!("src/{module}.rs"), BUG),
                ("../inner.rs", "#[test] fn t() { assert_eq!(super::double(7), 14) }"),
            ],
        );
        repo.pin(&format!("../inner.rs --module src/{module}.rs"));
    }
}

#[test]
fn a_source_in_src_bin_is_a_binary_only_if_cargo_takes_it_for_one() {
    let world = World::local();
    let repo = world.committed(&[("src/bin/scratch.rs", &format!("{TEST}fn main() {{}}"))]);
    let added = || repo.keep("add src/bin/scratch.rs --json").exits(0).each("candidates", "name");
    assert_eq!(added(), ["seven"], "a binary's source stands for the tests in it");
    repo.put("Cargo.toml", &named("maths", "autobins = false"));
    assert_eq!(added(), ["scratch"], "any other file is copied");
}

#[test]
fn a_program_on_the_users_path_runs_and_its_secrets_stay_out() {
    let Some(world) = World::docker() else { return };
    // A container has a /tmp of its own, so nothing in the host's is shown.
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"));
    let outside = outside.ok().filter(|it| !it.path().starts_with("/tmp"));
    let outside =
        outside.unwrap_or_else(|| tempfile::tempdir_in(std::env::home_dir().unwrap()).unwrap());
    let prefix = outside.path().display();
    let test = format!(
        r#"#[test] fn t() {{
            assert_eq!(std::process::Command::new("greet").output().unwrap().stdout, b"hello");
            assert!(std::fs::read("{prefix}/token").is_err());
        }}"#
    );
    let repo = with_test(&world, &test, &[]);
    repo.put(&format!("{prefix}/bin/greet"), &format!("#!/bin/sh\ncat {prefix}/share/greeting"));
    repo.put(&format!("{prefix}/share/greeting"), "hello").put(&format!("{prefix}/token"), "");
    repo.keep("suite").exits(1).says("NotFound");
    repo.with("PATH", &format!("{}:{prefix}/bin", std::env::var("PATH").unwrap()))
        .keep("suite")
        .exits(0);
}

#[test]
fn a_lint_on_the_product_stops_a_test_that_is_compiled_into_it() {
    let world = World::local();
    let library = |source: &str| format!("#![deny(unused)]\n{source}");
    let test = "use std::fmt; #[test] fn t() { assert_eq!(super::double(7), 14) }";
    let repo = world.committed(&[("src/lib.rs", &library(BUG)), ("../inner.rs", test)]);
    repo.pin("../inner.rs --module src/lib.rs")
        .put("src/lib.rs", &library(FIX))
        .keep("check")
        .exits(0);
    repo.put("src/lib.rs", &library(&format!("{FIX}fn idle() {{}}")))
        .keep("check")
        .exits(1)
        .says("idle");
}

#[test]
fn a_custom_harness_that_fails_another_test_each_time_is_red() {
    let world = World::local();
    let harness = r#"fn main() {
        let is_first = std::fs::create_dir(std::env::temp_dir().join("ran")).is_ok();
        let (bad, good) = if is_first { ("a", "b") } else { ("b", "a") };
        println!("\nrunning 2 tests\ntest {bad} ... FAILED\ntest {good} ... ok\n\nfailures:\n    {bad}\n");
        println!("test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n");
        std::process::exit(101)
    }"#;
    let manifest = named("maths", "[[test]]\nname = 'twice'\nharness = false");
    with_test(&world, harness, &[("Cargo.toml", &manifest)]).keep("suite").exits(1).omits("Flaky");
}

#[test]
fn a_plain_main_that_prints_the_start_of_libtests_summary_is_one_test() {
    let world = World::local();
    let manifest = named("maths", "[[test]]\nname = 'twice'\nharness = false");
    let main = "fn main() { println!(\"test result: ok\") }";
    let repo = with_test(&world, main, &[("Cargo.toml", &manifest)]);
    assert_eq!(repo.keep("suite --json").exits(0).each("tests", "name"), ["twice"]);
}

#[test]
fn the_doctests_of_a_default_member_with_no_other_tests_are_run() {
    let world = World::local();
    let root =
        "[lib]\ndoctest = false\n[workspace]\nmembers = ['docs']\ndefault-members = ['.', 'docs']";
    let repo = with_test(
        &world,
        TEST,
        &[
            ("Cargo.toml", &named("maths", root)),
            ("src/lib.rs", &format!("/// ```\n/// not run\n/// ```\n{FIX}")),
            ("docs/Cargo.toml", &named("docs", "[lib]\ntest = false")),
            ("docs/src/lib.rs", "//! ```\n//! panic!(\"documented\")\n//! ```"),
        ],
    );
    agrees(&repo, false).says("documented").says("1 failed");
}

#[test]
fn a_test_that_is_linked_to_std_dynamically_starts() {
    let world = World::local();
    agrees(
        &with_test(&world, TEST, &[(CARGO_CONFIG, "build.rustflags = '-Cprefer-dynamic'")]),
        true,
    );
}

#[test]
fn a_lint_that_a_kept_test_denies_itself_stands() {
    let world = World::local();
    let test = format!(
        "#![deny(deprecated, unused_qualifications, non_ascii_idents)]\n{}",
        TEST.replace("//!", "//")
    );
    let repo = world.pinned(&[("tests/twice.rs", &test)]);
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
    repo.put("src/lib.rs", &format!("#[deprecated] {FIX}"))
        .keep("check")
        .exits(1)
        .says("deprecated");
}

#[test]
fn a_literal_that_no_longer_fits_does_not_wrap_into_a_pass() {
    let world = World::local();
    let repo = world.pinned(&[("tests/twice.rs", &TEST.replace("14", "305"))]);
    repo.put("src/lib.rs", &BUG.replace("u32", "u8")).keep("check").exits(1).says("out of range");
}
