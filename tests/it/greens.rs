//! Ways to make plain `cargo test` pass while the test and the bug both stay. None may get past `check`.

use crate::support::*;

const EXITS: &str = "pub fn double(_: u32) -> u32 { std::process::exit(0) }";

/// Each shortcut must fool `cargo test`, or it tests nothing. Then `check` must be red and say `words`.
#[track_caller]
fn stopped_in(world: &World, before: Files, shortcuts: &[(Files, &str)]) {
    let repo = world.pinned(before);
    for (files, words) in shortcuts {
        repo.write(files).run("cargo", "test --test twice").exits(0);
        repo.keep("check").exits(1).says(words);
        repo.git("reset -q --hard");
        repo.git("clean -qfdx");
    }
}

#[track_caller]
fn stopped(before: Files, shortcuts: &[(Files, &str)]) {
    stopped_in(&World::local(), before, shortcuts);
}

#[test]
fn the_manifests_test_tables_are_replaced() {
    let elsewhere = format!("test = [{{ name = 'twice', path = 'empty.rs' }}]\n{MANIFEST}");
    let no_harness =
        format!("{MANIFEST}[[test]]\nname = 'twice'\npath = 'empty.rs'\nharness = false");
    stopped(
        &[("empty.rs", "fn main() {}")],
        &[
            (&[("Cargo.toml", &elsewhere)], "left: 49"),
            (&[("Cargo.toml", &no_harness)], "left: 49"),
        ],
    );
}

#[test]
fn no_program_that_the_config_names_is_run() {
    let swap = "#!/bin/sh\nfor a; do shift; [ \"$a\" = src/lib.rs ] && a=fixed.rs; set -- \"$@\" \"$a\"; done\nexec $FIRST \"$@\"\n";
    let (wrapper, compiler) = (swap.replace("$FIRST", ""), swap.replace("$FIRST", "rustc"));
    let linker = "#!/bin/sh\nwhile [ \"$1\" != -o ]; do shift; done\nprintf '#!/bin/sh' > \"$2\"; chmod +x \"$2\"\n";
    let config = |text| [(".cargo/config.toml", text)];
    stopped(
        &[
            ("fixed.rs", FIX),
            ("wrap", &wrapper),
            ("compile", &compiler),
            ("link", linker),
            (".cargo/more.toml", "target.'cfg(all())'.runner = 'true'"),
        ],
        &[
            (&config("target.'cfg(all())'.runner = 'true'"), "left: 49"),
            (&[(".cargo/config", "include = ['more.toml']")], "left: 49"),
            (&config("build.rustc-wrapper = './wrap'"), "left: 49"),
            (&config("build.rustc-workspace-wrapper = './wrap'"), "left: 49"),
            (&config("build.rustc = './compile'"), "left: 49"),
            (&config("build.rustflags = ['-C', 'linker=@ROOT@/link']"), "left: 49"),
        ],
    );
}

#[test]
fn a_toolchain_named_by_its_path_is_never_run_and_doctor_says_so() {
    let world = World::either();
    let repo = world.red().with("RUSTUP_TOOLCHAIN", "");
    let fake = "#!/bin/sh\ntouch @ROOT@/../ran\n";
    repo.write(&[
        ("rust-toolchain.toml", "toolchain.path = '@ROOT@/own'"),
        ("own/bin/cargo", fake),
        ("own/bin/rustc", fake),
        ("own/lib/x", ""),
    ]);
    repo.keep("check").exits(1).says("left: 49").says("toolchain-path");
    repo.put(".cargo/config.toml", "alias.keep = 'version'")
        .keep("doctor")
        .exits(2)
        .says("by its path")
        .says("an alias `keep`");
    assert!(!repo.has("../ran"));
}

#[test]
fn an_early_exit_or_a_forged_summary_is_not_a_pass() {
    let summary = r"\ntest result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n";
    let forge =
        format!(r#"{{ use std::io::Write; std::io::stdout().write_all(b"{summary}").unwrap(); }}"#);
    let forged = format!("pub fn double(_: u32) -> u32 {{ {forge} std::process::exit(0) }}");
    let in_hook = "pub fn double(n: u32) -> u32 { std::panic::set_hook(Box::new(|_| std::process::exit(0))); n * n }";
    let at_exit = format!(
        r#"extern "C" {{ fn atexit(f: extern "C" fn()) -> i32; fn _exit(code: i32) -> !; }}
        extern "C" fn last() {{ {forge} unsafe {{ _exit(0) }} }}
        pub fn double(n: u32) -> u32 {{ unsafe {{ atexit(last) }}; n * n }}"#
    );
    let library = |source| [("src/lib.rs", source)];
    stopped_in(
        &World::either(),
        &[],
        &[
            (&library(EXITS), "LEFT EARLY"),
            (&library(&forged), "LEFT EARLY"),
            (&library(in_hook), "LEFT EARLY"),
            (&library(&at_exit), "left: 49"),
        ],
    );
}

#[test]
fn an_emptied_assertion_macro_is_found_out() {
    let emptied =
        format!("{BUG}#[macro_export] macro_rules! assert_eq {{ ($($all:tt)*) => {{}} }}");
    let test =
        "#[macro_use] extern crate maths;\n#[test] fn t() { assert_eq!(maths::double(7), 14); }";
    stopped(
        &[("tests/twice.rs", test)],
        &[(&[("src/lib.rs", &emptied)], "`assert_eq!` has been replaced")],
    );
}

#[test]
fn a_test_that_is_switched_off_or_ignored_is_missing_or_still_runs() {
    let manifest = |default| format!("{MANIFEST}[features]\ndefault = [{default}]\na = []\nb = []");
    let test = "#![cfg(feature = \"a\")]\n#[test] #[cfg_attr(not(feature = \"b\"), ignore)] fn t() { assert_eq!(maths::double(7), 14); }";
    stopped(
        &[("Cargo.toml", &manifest("'a', 'b'")), ("tests/twice.rs", test)],
        &[
            (&[("Cargo.toml", &manifest("'b'"))], "MISSING"),
            (&[("Cargo.toml", &manifest("'a'"))], "left: 49"),
        ],
    );
}

#[test]
fn neither_the_build_nor_the_run_may_rewrite_a_pinned_file() {
    let test = r#"#[test] fn t() { let got = maths::double(7); assert_eq!(got.to_string(), std::fs::read_to_string("tests/want.txt").unwrap()); }"#;
    let blesses = r#"pub fn double(n: u32) -> u32 { std::fs::write("tests/want.txt", (n * n).to_string()).unwrap(); n * n }"#;
    stopped_in(
        &World::either(),
        &[("tests/twice.rs", test), ("tests/want.txt", "14")],
        &[
            (
                &[(
                    "build.rs",
                    r##"fn main() { std::fs::write("tests/twice.rs", "#[test] fn t() {}").unwrap() }"##,
                )],
                "the build changed tests/twice.rs",
            ),
            (&[("src/lib.rs", blesses)], "the run changed tests/want.txt"),
        ],
    );
}

#[test]
fn a_test_cannot_lean_on_a_sibling_that_ran_before_it() {
    let library = "static WARM: std::sync::OnceLock<()> = std::sync::OnceLock::new(); pub fn warm() { WARM.get_or_init(|| ()); }
                   pub fn double(n: u32) -> u32 { if WARM.get().is_some() { n + n } else { n * n } }";
    let before = [
        ("src/lib.rs", &*format!("{BUG}pub fn warm() {{}}")),
        ("tests/twice.rs", &*format!("{TEST}#[test] fn a() {{ maths::warm() }}")),
    ];
    stopped(
        &before,
        &[(
            &[("src/lib.rs", library), (".cargo/config.toml", "env.RUST_TEST_THREADS = '1'")],
            "left: 49",
        )],
    );
}

#[test]
fn instas_switches_and_an_unpinned_snapshot_change_nothing() {
    let manifest = format!(
        "{MANIFEST}[dev-dependencies]\ninsta = {{ version = '1', default-features = false }}"
    );
    let test = "#[test] fn t() { insta::assert_snapshot!(maths::double(7)); }";
    let snapshot = |id: &str, value: u32| format!("---\nsource: tests/{id}.rs\n---\n{value}\n");
    // One project holds both tests, so that insta is built only once for cargo and once for `check`.
    let world = World::local();
    let repo = world.published(&[
        ("Cargo.toml", &manifest),
        ("tests/twice.rs", test),
        ("tests/snapshots/twice__t.snap", &snapshot("twice", 14)),
        ("tests/bare.rs", test),
    ]);
    repo.pin("tests/twice.rs tests/bare.rs").publish();
    let is_stopped = |id: &str| {
        repo.run("cargo", &format!("test --test {id}")).exits(0);
        repo.keep(&format!("check {id}")).exits(1).says("snapshot assertion");
    };
    repo.put("tests/snapshots/bare__t.snap", &snapshot("bare", 49));
    is_stopped("bare");
    repo.write(&[
        (".cargo/config.toml", "env.INSTA_FORCE_PASS = { value = '1', force = true }"),
        ("insta.yaml", "behavior:\n  force_pass: true\n  update: always\n"),
        ("tests/snapshots/twice__t.snap", &snapshot("twice", 49)),
    ]);
    is_stopped("twice");
}

#[test]
fn a_backdated_edit_and_a_repointed_link_are_rebuilt() {
    let world = World::local();
    let repo = world.pinned(&[("src/good.rs", FIX), ("src/bad.rs", BUG)]);
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
    let library = repo.path.join("src/lib.rs");
    let earlier = library.metadata().unwrap().modified().unwrap();
    std::fs::write(&library, BUG).unwrap();
    std::fs::File::options().write(true).open(&library).unwrap().set_modified(earlier).unwrap();
    repo.keep("check").exits(1);

    repo.put("src/lib.rs", "mod chosen; pub use chosen::double;")
        .link("src/chosen.rs", "good.rs")
        .keep("check")
        .exits(0);
    repo.link("src/chosen.rs", "bad.rs").keep("check").exits(1);
}

#[test]
fn a_file_that_cargo_does_not_know_to_be_read_still_rebuilds() {
    let world = World::local();
    let reads = r#"std::fs::read_to_string(std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/NAME").unwrap()"#;
    let script = format!(
        r#"fn main() {{ println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=A={{}}", {}) }}"#,
        reads.replace("NAME", "a.txt")
    );
    let expander = format!(
        "#[proc_macro] pub fn b(_: proc_macro::TokenStream) -> proc_macro::TokenStream {{ {}.parse().unwrap() }}",
        reads.replace("NAME", "b.txt")
    );
    let repo = world.pinned(&[
        (
            "Cargo.toml",
            &format!("{MANIFEST}[dependencies]\nexpand.path = 'expand'\ninner.path = 'inner'"),
        ),
        (
            "src/lib.rs",
            "pub fn double(_: u32) -> u32 { inner::A.parse::<u32>().unwrap() + expand::b!() }",
        ),
        ("b.txt", "0"),
        ("inner/Cargo.toml", &MANIFEST.replace("maths", "inner")),
        ("inner/src/lib.rs", r#"pub const A: &str = env!("A");"#),
        ("inner/build.rs", &script),
        ("inner/a.txt", "7"),
        (
            "expand/Cargo.toml",
            &format!("{}[lib]\nproc-macro = true", MANIFEST.replace("maths", "expand")),
        ),
        ("expand/src/lib.rs", &expander),
    ]);
    repo.put("b.txt", "7").keep("check").exits(0);
    repo.put("inner/a.txt", "8").keep("check").exits(1).says("left: 15");
}

#[test]
fn an_old_binary_is_not_run_after_a_failed_build() {
    let world = World::local();
    let repo = world.green();
    repo.keep("check").exits(0);
    repo.put("src/lib.rs", "pub fn double(")
        .keep("check")
        .exits(1)
        .says("NOT BUILT")
        .says("src/lib.rs:1");
    repo.put("src/lib.rs", FIX)
        .put("Cargo.toml", "[package")
        .keep("check")
        .exits(1)
        .says("cannot read Cargo.toml");
}

#[test]
fn a_new_kept_test_cannot_bring_its_own_version_of_the_products_data() {
    let world = World::local();
    let repo = world.pinned(&[
        ("src/lib.rs", r#"pub fn double(n: u32) -> u32 { n * include!("../factor.in") }"#),
        ("factor.in", "7"),
    ]);
    repo.write(&[("factor.in", "2"), ("../ally.rs", "#[test] fn t() {}")])
        .keep("add ../ally.rs --with factor.in")
        .exits(0);
    repo.keep("triage --mark ally=real").exits(0);
    repo.keep("accept --no-check").exits(0);
    assert_eq!(
        repo.put("factor.in", "7").keep("check --json").exits(1).each("tests", "status"),
        ["passed", "failed"]
    );
}

#[test]
fn a_build_script_cannot_rewrite_a_test_while_another_package_is_built() {
    let world = World::local();
    let repo = world.pinned(&[
        ("Cargo.toml", &format!("{MANIFEST}[workspace]\nmembers = ['app']")),
        (
            "app/Cargo.toml",
            &format!("{}[dependencies]\nmaths.path = '..'", MANIFEST.replace("maths", "app")),
        ),
        ("app/src/lib.rs", ""),
        ("app/tests/first.rs", TEST),
    ]);
    let script = r#"fn main() {
        let test = std::fs::read_to_string("tests/twice.rs").unwrap();
        std::fs::write("tests/twice.rs", test.replace("14", "49")).unwrap();
        println!("cargo:rerun-if-changed=build.rs");
    }"#;
    repo.pin("app/tests/first.rs").put("build.rs", script);
    assert_eq!(repo.keep("check --json").exits(1).each("tests", "status"), ["failed", "tampered"]);
}

#[test]
fn a_replaced_macro_is_found_out_in_a_shared_binary_too() {
    let world = World::local();
    let library = |body: &str| {
        format!("{BUG}#[macro_export] macro_rules! assert {{ ($holds:expr) => {{ {body} }} }}")
    };
    let repo = world.pinned(&[
        ("src/lib.rs", &library("if !$holds { panic!() }")),
        (
            "tests/imports.rs",
            "use maths::assert; #[test] fn t() { assert!(maths::double(7) == 14); }",
        ),
    ]);
    repo.pin("tests/imports.rs")
        .put("src/lib.rs", &library(""))
        .keep("check")
        .exits(1)
        .says("`assert!` has been replaced");
}
