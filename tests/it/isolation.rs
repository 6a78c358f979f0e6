//! What a kept test, and the build before it, can and cannot reach.

use std::net::TcpListener;

use crate::support::*;

/// Each probe passes if the thing is out of reach. Outside a container it must fail, or it proves nothing.
#[test]
fn a_container_shuts_out_the_network_the_home_folder_and_the_repository() {
    let Some(world) = World::docker() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let probes = format!(
        r#"#[test] fn listener() {{ assert!(std::net::TcpStream::connect("{}").is_err()); }}
        #[test] fn home() {{ assert!(std::fs::read("@ROOT@/../laptop/home/secret").is_err()); }}
        #[test] fn repository() {{ assert!(std::fs::read("@ROOT@/Cargo.toml").is_err()); }}
        #[test] fn build_cache() {{ assert!(std::fs::write(std::env::current_exe().unwrap().with_file_name("x"), "").is_err()); }}"#,
        listener.local_addr().unwrap()
    );
    let repo = world.committed(&[("tests/probes.rs", &probes), ("../laptop/home/secret", "")]);
    let outside = repo.keep("add tests/probes.rs --sandbox local --json").exits(0).json();
    assert_eq!(outside["candidates"][0]["failures"].as_array().unwrap().len(), 4);
    repo.keep("accept --no-check").exits(0);
    repo.keep("check").exits(0).says("4 tests in Docker");
}

#[test]
fn a_container_has_no_capabilities_a_loopback_of_its_own_and_limits() {
    let Some(world) = World::docker() else { return };
    let probes = r#"#[test] fn t() {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        assert!(status.contains("CapEff:\t0000000000000000") && status.contains("NoNewPrivs:\t1"), "{status}");
        let is_rootless = !std::fs::read_to_string("/proc/self/uid_map").unwrap().contains("4294967295");
        assert!(is_rootless || !status.contains("Uid:\t0\t"), "{status}");
        assert!(std::fs::write("/usr/x", "").is_err() && std::fs::write("/x", "").is_err());
        let listener = std::net::TcpListener::bind("localhost:0").unwrap();
        std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        for folder in [std::env::temp_dir(), env!("CARGO_TARGET_TMPDIR").into(), std::env::var("HOME").unwrap().into()] {
            std::fs::write(folder.join("scratch"), "").unwrap();
        }
        assert_eq!(maths::double(7), 14);
    }"#;
    let repo = world.pinned(&[("tests/twice.rs", probes)]);
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
}

#[test]
fn no_host_variable_reaches_a_build_or_a_test() {
    let world = World::either();
    let test = r#"#[test] fn t() {
        assert_eq!((option_env!("HOST_ONLY"), std::env::var("HOST_ONLY").ok()), (None, None));
        assert!(!std::env::var("HOME").unwrap().contains("laptop/home"));
        assert_eq!(maths::double(7), 14);
    }"#;
    let repo = world.pinned(&[("tests/twice.rs", test)]);
    repo.put("src/lib.rs", FIX);
    for sandbox in [world.sandbox, "local"] {
        repo.with("HOST_ONLY", "1").keep(&format!("check --sandbox {sandbox}")).exits(0);
    }
}

#[test]
fn what_a_test_writes_reaches_neither_the_repository_nor_the_next_run() {
    let world = World::either();
    let test = r#"#[test] fn t() {
        assert_eq!(maths::double(7), 14);
        assert!(std::fs::read_to_string("src/lib.rs").unwrap().contains("double"));
        std::fs::write("src/lib.rs", "spoiled").unwrap();
        std::fs::remove_file("Cargo.toml").unwrap();
        std::fs::create_dir("left").unwrap();
        std::fs::write("left/behind", "").unwrap();
        std::fs::set_permissions("left", std::os::unix::fs::PermissionsExt::from_mode(0)).unwrap();
    }"#;
    let repo = world.pinned(&[("tests/twice.rs", test)]);
    repo.put("src/lib.rs", FIX).commit();
    for sandbox in [world.sandbox, world.sandbox, "local", "local"] {
        repo.keep(&format!("check --no-cache --sandbox {sandbox}")).exits(0);
    }
    assert_eq!(repo.git("status --porcelain --ignored"), "");
}

#[test]
fn a_test_gets_the_variables_that_cargo_gives_it() {
    let world = World::either();
    let manifest = format!(
        "{MANIFEST}authors = ['A', 'B']\ndescription = 'Sums'\nrust-version = '1.70'\nlicense = 'MIT'\n"
    );
    let test = r#"#[test] fn t() {
        let shown = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("FROM_");
        let mut all: Vec<_> = std::env::vars().filter(|(name, _)| shown(name)).collect();
        all.sort();
        for path in ["CARGO", "OUT_DIR", "CARGO_MANIFEST_PATH", "CARGO_BIN_EXE_maths", "PLACE"] {
            assert!(std::path::Path::new(&std::env::var(path).unwrap()).exists(), "{path}");
        }
        assert_eq!(std::env::var("CARGO_MANIFEST_DIR").unwrap(), env!("CARGO_MANIFEST_DIR"));
        panic!("<{all:?}>");
    }"#;
    let repo = world.pinned(&[
        ("Cargo.toml", &manifest),
        ("tests/twice.rs", test),
        ("src/main.rs", "fn main() {}"),
        ("build.rs", r#"fn main() { println!("cargo:rustc-env=FROM_SCRIPT=1") }"#),
        (
            ".cargo/config.toml",
            "[env]\nFROM_CONFIG = '2'\nPLACE = { value = 'src', relative = true }",
        ),
    ]);
    let listing = |reply: Reply| {
        reply
            .text()
            .split("<[")
            .nth(1)
            .and_then(|rest| rest.split("]>").next())
            .unwrap_or_else(|| panic!("{}", reply.text()))
            .to_owned()
    };
    assert_eq!(
        listing(repo.keep("check --verbose")),
        listing(repo.run("cargo", "test --test twice"))
    );
}
