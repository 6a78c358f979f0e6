//! Binaries that run while others are still being built.

use super::CONFIG;
use crate::support::*;

const TWO_AT_A_TIME: Files = &[(CONFIG, "jobs = 2"), (".cargo/config.toml", "build.jobs = 2")];
const IS_EARLY: &str = "may run during the build";

/// The library writes a file for each run of `first`, and `second` does not compile until that file is there.
#[test]
fn a_binary_that_only_computes_runs_once_and_before_the_build_is_over() {
    let world = World::local();
    let signal = world.path().join("signal").display().to_string();
    let library = format!("pub fn signal() {{ std::fs::File::create_new({signal:?}).unwrap(); }}");
    let gate = format!(
        "#[proc_macro] pub fn wait(nothing: proc_macro::TokenStream) -> proc_macro::TokenStream {{
            let started = std::time::Instant::now();
            while !std::path::Path::new({signal:?}).exists() {{
                assert!(started.elapsed().as_secs() < 180);
                std::thread::sleep(std::time::Duration::from_millis(5));
            }}
            nothing
        }}"
    );
    let repo = world.committed(TWO_AT_A_TIME);
    repo.write(&[
        ("Cargo.toml", &format!("{MANIFEST}[dev-dependencies]\ngate.path = 'gate'")),
        ("gate/Cargo.toml", &named("gate", "[lib]\nproc-macro = true\ntest = false")),
        ("gate/src/lib.rs", &gate),
        ("src/lib.rs", &library),
        ("tests/twice.rs", "#[test] fn first() { maths::signal() }"),
        ("tests/late.rs", "gate::wait!(); #[test] fn second() {}"),
    ]);
    let reply = repo.with("CARGO_KEEP_LOG", "debug").keep("suite --no-doc --json").exits(0);
    assert_eq!(super::statuses(&reply), ["late::second passed", "twice::first passed"]);
    reply.omits(&format!("late {IS_EARLY}"));
}

#[test]
fn a_test_that_may_use_files_or_programs_waits_for_its_turn() {
    let world = World::local();
    let repo = world.committed(TWO_AT_A_TIME).with("CARGO_KEEP_LOG", "debug");
    repo.put("tests/files.rs", "#[test] fn t() { std::fs::read(\"Cargo.toml\").unwrap(); }");
    let reply = repo.put("src/lib.rs", FIX).keep("suite --no-doc").exits(0);
    reply.says(&format!("twice {IS_EARLY}")).omits(&format!("files {IS_EARLY}"));

    repo.put("src/lib.rs", &format!("{FIX}pub fn find() {{ _ = std::env::current_exe() }}"));
    repo.keep("suite --no-doc").exits(0).omits(IS_EARLY);

    repo.put(CONFIG, "jobs = 1").put("src/lib.rs", BUG);
    repo.keep("suite --no-doc").exits(1).omits(IS_EARLY);
}

#[test]
fn nothing_runs_while_the_cache_holds_a_program_of_an_earlier_build() {
    let world = World::local();
    let repo = world.committed(TWO_AT_A_TIME).with("CARGO_KEEP_LOG", "debug");
    let library = "pub fn has_tool() -> bool {
        let binary = std::path::PathBuf::from(std::env::args().next().unwrap());
        binary.with_file_name(\"../examples/tool\").exists()
    }";
    repo.write(&[
        ("src/lib.rs", library),
        ("examples/tool.rs", "fn main() {}"),
        ("tests/twice.rs", "#[test] fn t() {}"),
    ]);
    repo.keep("suite --no-doc").exits(0);
    repo.remove("examples").put("tests/twice.rs", "#[test] fn t() { assert!(maths::has_tool()) }");
    repo.keep("suite --no-doc").exits(1).omits(IS_EARLY);
}
