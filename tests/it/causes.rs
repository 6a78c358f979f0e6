//! A failure keeps its explanation, and says when the sandbox may be its cause.

use crate::support::*;

const CARGO_CONFIG: &str = ".cargo/config.toml";

fn with_body(world: &World, body: &str, files: Files) -> Repo {
    let test = format!("#[test] fn t() {{ {body} }}");
    world.committed(&[&[("src/lib.rs", FIX), ("tests/twice.rs", &*test)], files].concat())
}

#[test]
fn a_plain_failure_draws_no_hint() {
    let world = World::either();
    let repo = world.red();
    repo.write(&[(".gitignore", "/target\n.env\n*.log"), (".env", "KEY=1"), ("x.log", "")])
        .publish();
    let check = repo.with("UNRELATED_NAME", "1").keep("check --json").exits(1).json();
    assert_eq!(check["hints"], serde_json::json!([]));
}

#[test]
fn each_limit_of_a_container_is_named_when_a_test_meets_it() {
    let Some(world) = World::docker() else { return };
    // The listener is gone before the test connects, and it was in the container's own network.
    let test = r#"
        #[test] fn network() {
            let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            std::net::TcpStream::connect(address).unwrap();
        }
        #[test] fn read_only() { std::fs::write(std::env::current_exe().unwrap().with_file_name("x"), "").unwrap(); }
        #[test] fn privilege() { std::os::unix::fs::chown("Cargo.toml", Some(1234), None).unwrap(); }
        #[test] fn outside() { std::fs::read("@ROOT@/../laptop/home/notes").unwrap(); }
        #[test] fn moves() { std::fs::rename("Cargo.toml", std::env::temp_dir().join("x")).unwrap(); }
        #[test] fn trace() { assert!(std::backtrace::Backtrace::force_capture().to_string().contains("twice.rs")); }
        #[test] fn slow() { loop { std::thread::park() } }"#;
    let repo = world.committed(&[("tests/twice.rs", test), (".keep/config.toml", "timeout = 1")]);
    let added = repo.keep("add tests/twice.rs").exits(0);
    let hints = [
        "no network",
        "can write to",
        "no capabilities",
        "sees only",
        "raise `timeout`",
        "three file systems",
        "debug info is off",
    ];
    hints.iter().fold(added, |added, hint| added.says(hint));
}

#[test]
fn a_variable_of_the_shell_is_named_and_its_value_is_not() {
    let world = World::local();
    let repo = with_body(&world, r#"assert!(std::env::var("REGION").is_ok());"#, &[]);
    repo.keep("suite").exits(1).omits("help:");
    repo.with("REGION", "hush").keep("suite").exits(1).says("if this needs REGION").omits("hush");
}

#[test]
fn the_users_own_flags_are_named() {
    let world = World::local();
    let repo = with_body(
        &world,
        "assert!(cfg!(mine));",
        &[("../.cargo/config.toml", "build.rustflags = '--cfg mine'")],
    );
    repo.keep("suite").exits(1).says("your own cargo config");
}

#[test]
fn an_ignored_dotenv_is_named_when_only_its_variable_is() {
    let world = World::local();
    let files = [(".gitignore", ".env"), (".env", "export DATABASE_URL=x")];
    let repo = with_body(&world, "panic!(\"set DATABASE_URL\")", &files);
    repo.keep("suite").exits(1).says("include = [\".env\"]");
}

#[test]
fn a_shared_library_that_cannot_be_loaded_is_named_with_the_way_forward() {
    let world = World::local();
    let script = r#"fn main() { println!("cargo:rustc-link-search={}/native", env!("CARGO_MANIFEST_DIR")) }"#;
    let body = r#"#[link(name = "seven")] extern "C" { fn seven() -> i32; } assert_eq!(unsafe { seven() }, 7);"#;
    let repo = with_body(
        &world,
        body,
        &[("build.rs", script), ("native/seven.c", "int seven() { return 7; }")],
    );
    repo.run("cc", "-shared -fPIC native/seven.c -o native/libseven.so").exits(0);
    repo.keep("suite").exits(1).says("libseven.so").says("LD_LIBRARY_PATH = {");
    repo.keep("add tests/twice.rs").exits(0).says("No-build").says("libseven.so");
    repo.put(CARGO_CONFIG, "env.LD_LIBRARY_PATH = { value = 'native', relative = true }");
    repo.keep("suite").exits(0);
}

#[test]
fn a_missing_linker_is_no_verdict() {
    let world = World::local();
    let repo = world.green();
    // This compiles the supervisor, which needs a linker too.
    repo.keep("check").exits(0);
    for program in ["git", "rustc", "cargo", "rustup"] {
        let found = repo.run("sh", &format!("-c 'command -v {program}'")).out;
        repo.link(&format!("../few/{program}"), found.trim());
    }
    let without_cc = repo.with("PATH", &format!("{}/few", world.path().display()));
    without_cc
        .put("src/lib.rs", BUG)
        .keep("check")
        .exits(2)
        .says("linker `cc` not found")
        .omits("fix the code");
}

#[test]
fn a_feature_that_needs_another_toolchain_is_said_to() {
    let world = World::local();
    let repo = with_body(&world, "", &[("src/lib.rs", "#![feature(never_type)]")]);
    repo.keep("suite").exits(1).says("+nightly");
}

#[test]
fn a_failure_on_our_own_arguments_is_no_verdict() {
    let world = World::local();
    let repo = world.red();
    let library = r#"pub fn double(n: u32) -> u32 {
        if let Some(it) = std::env::args().nth(1) { eprintln!("what is {it}?"); std::process::exit(2) }
        n + n
    }"#;
    repo.put("src/lib.rs", library)
        .keep("check")
        .exits(2)
        .says("what is")
        .says("as a parameter")
        .omits("fix the code");
}

#[test]
fn add_names_the_features_that_only_another_member_turns_on() {
    let world = World::local();
    let library =
        "pub fn double(n: u32) -> u32 { if cfg!(feature = \"fast\") { n * n } else { n + n } }";
    let repo = world.committed(&[
        ("Cargo.toml", &named("maths", "[features]\nfast = []\n[workspace]\nmembers = ['app']")),
        ("src/lib.rs", library),
        (
            "app/Cargo.toml",
            &named("app", "[dependencies]\nmaths = { path = '..', features = ['fast'] }"),
        ),
        ("app/src/lib.rs", ""),
    ]);
    repo.keep("add tests/twice.rs").exits(0).says("Passes").says("`--features fast`");
    repo.pin("tests/twice.rs --features fast");
}

#[test]
fn a_custom_harness_keeps_its_panic() {
    let world = World::local();
    let imitates = r#"fn main() {
        println!("\nrunning 1 test");
        let _ = std::thread::spawn(|| panic!("the real cause")).join();
        println!("test case ... FAILED\n\nfailures:\n    case\n\ntest result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s\n");
        std::process::exit(101)
    }"#;
    let plain = r#"fn main() {
        let _ = std::thread::spawn(|| panic!("the real cause")).join();
        panic!("a worker failed")
    }"#;
    let manifest = named("maths", "[[test]]\nname = 'twice'\nharness = false");
    let repo = with_body(&world, "", &[("Cargo.toml", &manifest)]);
    for harness in [imitates, plain] {
        repo.put("tests/twice.rs", harness).keep("suite").exits(1).says("the real cause");
    }
}

#[test]
fn long_output_keeps_its_end() {
    let world = World::local();
    let body = r#"(0..9000).for_each(|n| println!("line {n}")); panic!("{}the {} words", "padding\n".repeat(900), "last");"#;
    let repo = with_body(&world, body, &[]);
    repo.keep("add tests/twice.rs").exits(0).says("line 8999").says("the last words");
    repo.keep("accept --no-check").exits(0);
    repo.keep("prompt").exits(0).says("line 8999").says("the last words");
    let script = r#"fn main() { (0..90).for_each(|n| println!("line {n}")); panic!("the {} words", "last") }"#;
    repo.put("build.rs", script).keep("suite").exits(1).says("the last words");
}

#[test]
fn an_agent_is_told_when_the_sandbox_may_be_the_cause() {
    let world = World::local();
    let repo = with_body(&world, r#"assert!(std::env::var("REGION").is_ok());"#, &[]);
    repo.pin("tests/twice.rs");
    for brief in ["prompt", "fix --print-prompt"] {
        repo.keep(brief).exits(0).omits("The sandbox may be");
        repo.with("REGION", "north").keep(brief).exits(0).says("if this needs REGION");
    }
}

#[test]
fn add_says_when_tests_fail_only_in_one_process() {
    let world = World::local();
    let pair = |body: &str| {
        format!(
            "static ONCE: std::sync::OnceLock<()> = std::sync::OnceLock::new();\n#[test] fn a() {{ {body} }}\n#[test] fn b() {{ {body} }}"
        )
    };
    let repo = world.committed(&[
        ("tests/clash.rs", &pair("ONCE.set(()).unwrap()")),
        ("tests/fine.rs", &pair("")),
    ]);
    repo.keep("add tests/clash.rs tests/fine.rs")
        .exits(0)
        .says("`clash` fail in one process")
        .omits("`fine` fail");
}

#[test]
fn an_empty_directory_is_named() {
    let world = World::local();
    let repo = with_body(&world, r#"std::fs::write("out/x", "").unwrap();"#, &[]);
    std::fs::create_dir(repo.path.join("out")).unwrap();
    repo.keep("suite").exits(1).says("if this needs out, put a `.gitkeep`");
}
