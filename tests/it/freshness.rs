//! Nothing that was built for an earlier tree decides a verdict.

use std::time::{Duration, SystemTime};

use crate::support::*;

const WORKSPACE: &str = "[workspace]\nmembers = ['tool']\n";

fn prints(text: &str) -> String {
    format!("fn main() {{ print!({text:?}) }}")
}

/// A test that expects `14` from the program at `path`, a Rust expression.
fn runs(path: &str) -> String {
    format!(
        r#"#[test] fn t() {{
            let output = std::process::Command::new({path}).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), "14");
        }}"#
    )
}

fn beside_the_test(name: &str) -> String {
    format!("std::env::current_exe().unwrap().parent().unwrap().with_file_name({name})")
}

fn with_tool(world: &World, test: &str, more: Files) -> Repo {
    let files = [
        ("Cargo.toml", &*named("maths", WORKSPACE)),
        ("tests/twice.rs", test),
        ("tool/Cargo.toml", &named("tool", "")),
        ("tool/src/main.rs", &prints("49")),
        // With an integration test, `cargo test` builds the package's binary.
        ("tool/tests/builds.rs", ""),
    ];
    world.committed(&[&files, more].concat())
}

#[track_caller]
fn follows_the_program(repo: &Repo, source: &str) {
    repo.pin("tests/twice.rs").keep("check").exits(1).says("\"49\"");
    repo.put(source, &prints("14")).keep("check").exits(0);
    repo.keep("suite").exits(0);
    repo.put(source, &prints("49")).keep("check").exits(1).says("\"49\"");
}

#[test]
fn another_members_binary_is_built_for_the_test_that_runs_it() {
    let world = World::local();
    let repo = with_tool(&world, &runs(&beside_the_test("\"tool\"")), &[]);
    follows_the_program(&repo, "tool/src/main.rs");
}

#[test]
fn a_binary_is_found_below_target_in_the_copy() {
    let world = World::either();
    follows_the_program(
        &with_tool(&world, &runs("\"target/debug/tool\""), &[]),
        "tool/src/main.rs",
    );
}

#[test]
fn an_example_is_built_for_the_test_that_runs_it() {
    let world = World::local();
    let test = runs(&beside_the_test("\"examples/show\""));
    let repo = world.committed(&[("tests/twice.rs", &test), ("examples/show.rs", &prints("49"))]);
    follows_the_program(&repo, "examples/show.rs");
}

#[test]
fn a_binary_that_a_helper_crate_looks_for_is_built() {
    let world = World::local();
    let helper =
        format!("pub fn tool() -> std::path::PathBuf {{ {} }}", beside_the_test("\"tool\""));
    let manifest = named("maths", &format!("dev-dependencies.aid.path = 'aid'\n{WORKSPACE}"));
    let manifest = manifest.replace("dev-dependencies.aid", "[dev-dependencies]\naid");
    let more = [
        ("Cargo.toml", &*manifest),
        ("aid/Cargo.toml", &named("aid", "")),
        ("aid/src/lib.rs", &helper),
    ];
    follows_the_program(&with_tool(&world, &runs("aid::tool()"), &more), "tool/src/main.rs");
}

#[test]
fn a_program_that_a_test_names_and_that_does_not_compile_is_no_pass() {
    let world = World::local();
    let test = format!("#[test] fn t() {{ assert!(!{}.exists()); }}", beside_the_test("\"tool\""));
    let repo = with_tool(&world, &test, &[]);
    repo.pin("tests/twice.rs")
        .put("tool/src/main.rs", "fn main(")
        .keep("check")
        .exits(1)
        .says("NOT BUILT");
}

#[test]
fn the_binary_of_a_member_that_is_gone_is_gone_too() {
    let world = World::either();
    let repo = with_tool(&world, &runs(&beside_the_test("\"tool\"")), &[]);
    repo.pin("tests/twice.rs").put("tool/src/main.rs", &prints("14")).keep("suite").exits(0);
    repo.remove("tool").put("Cargo.toml", MANIFEST);
    repo.keep("check").exits(1).says("NotFound");
    repo.keep("suite").exits(1).says("NotFound");
}

#[test]
fn a_shared_library_that_a_test_opens_is_never_an_old_one() {
    let world = World::local();
    let test = r#"extern "C" {
            fn dlopen(name: *const u8, flags: i32) -> *mut u8;
            fn dlsym(library: *mut u8, name: *const u8) -> extern "C" fn() -> u32;
        }
        #[test] fn t() { unsafe {
            let library = dlopen("libtool.so\0".as_ptr(), 2);
            assert!(!library.is_null());
            assert_eq!(dlsym(library, "answer\0".as_ptr())(), 14);
        } }"#;
    let gives = |n| format!("#[no_mangle] pub extern \"C\" fn answer() -> u32 {{ {n} }}");
    let manifest = named("tool", "[lib]\ncrate-type = ['cdylib', 'rlib']");
    let repo =
        with_tool(&world, test, &[("tool/Cargo.toml", &manifest), ("tool/src/lib.rs", &gives(49))]);
    repo.pin("tests/twice.rs").put("tool/src/lib.rs", &gives(14)).keep("suite").exits(0);
    repo.put("tool/src/lib.rs", &gives(49)).keep("check").exits(1).says("left: 49");
    repo.put("tool/src/lib.rs", &gives(14)).keep("check").exits(0);
    repo.remove("tool").put("Cargo.toml", MANIFEST).keep("check").exits(1).says("is_null");
}

/// As if the clock had been an hour fast when all of it was built.
fn postdate_the_builds(repo: &Repo) {
    let later = SystemTime::now() + Duration::from_secs(3600);
    let all = walkdir::WalkDir::new(&repo.keep_home).into_iter().flatten();
    let built =
        all.filter(|it| it.file_type().is_file() && it.path().iter().any(|it| it == "debug"));
    let postdate = |it: walkdir::DirEntry| {
        std::fs::File::open(it.path()).unwrap().set_modified(later).unwrap()
    };
    assert!(built.map(postdate).count() > 0);
}

#[test]
fn an_edit_is_built_after_the_clock_steps_back() {
    let world = World::local();
    let repo = world.green();
    repo.keep("check").exits(0);
    postdate_the_builds(&repo);
    repo.put("src/lib.rs", BUG).keep("check").exits(1);
}

#[test]
fn an_edit_that_one_sandbox_has_built_is_still_new_to_another() {
    let Some(world) = World::docker() else { return };
    let repo = world.green();
    repo.keep("check").exits(0);
    postdate_the_builds(&repo);
    repo.put("src/lib.rs", BUG).keep("check --sandbox local").exits(1);
    repo.keep("check").exits(1);
}

#[test]
fn a_test_binary_that_one_run_skips_is_built_in_the_next() {
    let world = World::local();
    let repo = world.green();
    repo.put("tests/other.rs", TEST).keep("suite").exits(0);
    postdate_the_builds(&repo);
    repo.put("src/lib.rs", BUG).keep("check").exits(1);
    repo.keep("suite -- --test other").exits(1);
}

#[test]
fn what_a_build_script_no_longer_writes_is_not_compiled() {
    let world = World::local();
    let script = format!(
        r#"fn main() {{ std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", {FIX:?}).unwrap() }}"#
    );
    let repo = world.red();
    repo.put("src/lib.rs", r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));"#);
    repo.put("build.rs", &script).keep("check").exits(0);
    repo.put("build.rs", "fn main() {}").keep("check").exits(1).says("made.rs");
}

#[test]
fn a_library_that_a_build_script_copies_beside_the_programs_stays() {
    let world = World::local();
    let script = r#"fn main() {
        let out = std::path::PathBuf::from(std::env::var("OUT_DIR").unwrap());
        std::fs::write(out.ancestors().nth(3).unwrap().join("libcopied.so"), "").unwrap();
        println!("cargo:rerun-if-changed=build.rs");
    }"#;
    let test = format!(
        "{TEST}#[test] fn copied() {{ assert!({}.exists()) }}",
        beside_the_test("\"libcopied.so\"")
    );
    let repo = world.pinned(&[("build.rs", script), ("tests/twice.rs", &test)]);
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
}

#[test]
fn a_macro_that_lists_a_directory_sees_a_new_source() {
    let world = World::local();
    let counts = r#"#[proc_macro] pub fn files(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
        std::fs::read_dir("src/parts").unwrap().count().to_string().parse().unwrap()
    }"#;
    let repo = world.pinned(&[
        ("Cargo.toml", &named("maths", "[dependencies]\ncount.path = 'count'")),
        ("count/Cargo.toml", &named("count", "[lib]\nproc-macro = true")),
        ("count/src/lib.rs", counts),
        ("src/lib.rs", "pub fn double(n: u32) -> u32 { n * count::files!() }"),
        ("src/parts/a.rs", ""),
    ]);
    repo.put("src/parts/b.rs", "").keep("check").exits(0);
    repo.put("src/parts/c.rs", "").keep("check").exits(1);
}

#[test]
fn a_build_cache_of_which_nothing_is_known_is_emptied() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).publish();
    let checkouts = std::fs::read_dir(repo.keep_home.join("cache/checkouts")).unwrap();
    let cache = checkouts.map(|entry| entry.unwrap().path()).next().unwrap();
    let _ = std::fs::remove_file(cache.join("state-local"));
    let unknown = cache.join("build/local/debug/tool");
    std::fs::write(&unknown, "").unwrap();
    repo.keep("check").exits(0);
    assert!(!unknown.exists());
}

#[test]
fn a_build_script_keeps_its_output_when_a_file_is_only_edited() {
    let world = World::local();
    let script = r#"fn main() {
        let is_new = std::fs::create_dir(std::env::var("OUT_DIR").unwrap() + "/slow").is_ok();
        println!("cargo:rustc-env=FACTOR={}", if is_new { 7 } else { 2 });
    }"#;
    let library = r#"pub fn double(n: u32) -> u32 { n * env!("FACTOR").parse::<u32>().unwrap() }"#;
    let files =
        [("build.rs", script), ("src/lib.rs", library), ("README.md", ""), ("schema.proto", "")];
    let repo = world.committed(&files);
    repo.put("tests/twice.rs", &TEST.replace("14", "0")).pin("tests/twice.rs");
    repo.put("README.md", "more").keep("check").exits(1).says("left: 14");
    repo.remove("schema.proto").keep("check").exits(1).says("left: 49");
}

#[test]
fn the_failure_of_a_programs_build_script_is_shown() {
    let world = World::local();
    let repo = with_tool(&world, &runs(&beside_the_test("\"tool\"")), &[]);
    repo.pin("tests/twice.rs").put("tool/build.rs", "fn main() { panic!(\"no protoc\") }");
    repo.keep("check").exits(1).says("no protoc");
}

#[test]
fn a_test_that_names_no_program_gets_them_all_whatever_another_test_names() {
    let world = World::local();
    let computed = beside_the_test("\"loot\".chars().rev().collect::<String>()");
    let other = runs(&beside_the_test("\"examples/show\""));
    let more = [("tests/other.rs", &*other), ("examples/show.rs", &prints("14"))];
    let repo = with_tool(&world, &runs(&computed), &more);
    repo.keep("add tests/twice.rs tests/other.rs").exits(0).says("left: \"49\"");
}
