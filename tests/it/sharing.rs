//! Speed never changes a verdict: shared binaries, parallel tests and the record of passes.

use crate::support::*;

/// Keeps each source as a test of its own, whatever it does on the bug.
fn keep_all(repo: &Repo, sources: &[(&str, &str)]) {
    for (name, source) in sources {
        repo.put(&format!("tests/{name}.rs"), source);
    }
    let each = |pattern: &str| {
        sources.iter().map(|(name, _)| pattern.replace("NAME", name)).collect::<Vec<_>>().join(" ")
    };
    repo.keep(&format!("add {}", each("tests/NAME.rs"))).exits(0);
    repo.keep(&format!("triage {}", each("--mark NAME=real"))).exits(0);
    repo.keep("accept --no-check").exits(0);
}

/// The calls of cargo that a verbose check made, each as the test targets that it built.
fn builds(reply: &Reply) -> Vec<Vec<String>> {
    let targets = |line: &str| {
        line.split(' ').filter_map(|word| word.strip_prefix("--test=")).map(str::to_owned).collect()
    };
    reply.err.lines().filter(|line| line.contains("--frozen")).map(targets).collect()
}

#[test]
fn every_unsafe_form_gives_the_verdict_that_cargo_gives_it_alone() {
    let world = World::local();
    let repo = world.committed(&[(
        "src/lib.rs",
        &format!("{BUG}#[macro_export] macro_rules! one {{ () => {{ 1 }} }}"),
    )]);
    let allocator = "struct Counting; static CALLS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        unsafe impl std::alloc::GlobalAlloc for Counting {
            unsafe fn alloc(&self, l: std::alloc::Layout) -> *mut u8 { CALLS.fetch_add(1, std::sync::atomic::Ordering::SeqCst); std::alloc::System.alloc(l) }
            unsafe fn dealloc(&self, p: *mut u8, l: std::alloc::Layout) { std::alloc::System.dealloc(p, l) }
        }
        #[global_allocator] static IT: Counting = Counting;
        #[test] fn t() { assert!(CALLS.load(std::sync::atomic::Ordering::SeqCst) > 0); }";
    // Where it can, each one would pass in a shared binary only by mistake, or fail there only by mistake.
    let sources = [
        ("plain_green", "#[test] fn t() { assert_eq!(maths::double(2), 4); }"),
        ("plain_red", TEST),
        ("crate_path", "const N: u8 = 1; #[test] fn t() { assert_eq!(crate::N, 1); }"),
        ("macro_use", "#[macro_use] extern crate maths; #[test] fn t() { assert_eq!(one!(), 1); }"),
        ("attribute", "#![no_std]\n#[test] fn t() { assert!(true); }"),
        ("trait_impl", "struct S; impl PartialEq<S> for u8 { fn eq(&self, _: &S) -> bool { true } } #[test] fn t() { assert!(1u8 == S); }"),
        ("inferred", "#[test] fn t() { assert_eq!(0u8, Default::default()); }"),
        ("inferred_too", "#[test] fn t() { assert_eq!(1u8, \"1\".parse().unwrap()); }"),
        ("type_name", "struct S; #[test] fn t() { assert_ne!(std::any::type_name::<S>(), \"type_name::S\"); }"),
        ("module_path", "#[test] fn t() { assert_ne!(module_path!(), \"module_path\"); }"),
        ("allocator", allocator),
        ("spawns_itself", "#[test] #[ignore] fn child() { panic!() } #[test] fn t() {
            let own = std::process::Command::new(std::env::current_exe().unwrap()).args([\"--exact\", \"--ignored\", \"child\"]).output();
            assert!(own.unwrap().status.success()); }"),
    ];
    keep_all(&repo, &sources);
    let check = repo.keep("check --json --verbose").exits(1);
    assert_eq!(builds(&check).len(), 3, "{}", check.err);
    assert_eq!(
        builds(&check).concat().iter().filter(|target| target.starts_with("keep_shared")).count(),
        2,
        "{}",
        check.err
    );
    for (id, status) in check.each("tests", "id").iter().zip(check.each("tests", "status")) {
        assert_eq!(
            status == "passed",
            repo.run("cargo", &format!("test --test {id}")).code == Some(0),
            "{id}"
        );
    }
}

#[test]
fn edition_2015_gets_binaries_of_its_own() {
    let world = World::local();
    let old =
        world.dir("old", &[("Cargo.toml", &MANIFEST.replace("2021", "2015")), ("src/lib.rs", BUG)]);
    let from_root = "const N: u8 = 1; #[test] fn t() { assert_eq!(::N, 1); }";
    keep_all(&old, &[("a", from_root), ("b", from_root)]);
    assert_eq!(builds(&old.keep("check -v").exits(0)), [["a", "b"]]);
}

#[test]
fn insta_gets_binaries_of_its_own() {
    let world = World::local();
    let manifest = format!(
        "{MANIFEST}[dev-dependencies]\ninsta = {{ version = '1', default-features = false }}"
    );
    let snapshot = "---\nsource: x\n---\n4\n";
    let new = world.dir(
        "new",
        &[
            ("Cargo.toml", &manifest),
            ("src/lib.rs", BUG),
            ("tests/snapshots/a__t.snap", snapshot),
            ("tests/snapshots/b__t.snap", snapshot),
        ],
    );
    let snaps = "#[test] fn t() { insta::assert_snapshot!(maths::double(2)); }";
    keep_all(&new, &[("a", snaps), ("b", snaps)]);
    assert_eq!(builds(&new.remove("tests").keep("check -v").exits(0)), [["a", "b"]]);
}

#[test]
fn a_file_that_does_not_compile_costs_only_its_own_tests() {
    let world = World::local();
    let repo = world.committed(&[("src/lib.rs", &format!("{FIX}pub fn old() {{}}"))]);
    keep_all(&repo, &[("a", TEST), ("b", "#[test] fn t() { maths::old() }"), ("c", TEST)]);
    repo.put("src/lib.rs", FIX);
    for calls in [3, 2] {
        let check = repo.keep("check --json -v").exits(1);
        assert_eq!(
            (check.each("tests", "status"), builds(&check).len()),
            (["passed", "no-build", "passed"].map(String::from).into(), calls)
        );
    }
}

#[test]
fn a_test_that_fails_only_in_company_is_confirmed_alone_and_then_kept_apart() {
    let world = World::local();
    let repo = world.committed(&[(
        "src/lib.rs",
        "pub fn test_name() -> String { std::thread::current().name().unwrap().into() }",
    )]);
    keep_all(
        &repo,
        &[
            ("a", "#[test] fn t() { assert_eq!(maths::test_name(), \"t\"); }"),
            ("b", "#[test] fn t() { maths::test_name(); }"),
        ],
    );
    assert!(builds(&repo.keep("check -v").exits(0)).len() > 1);
    assert_eq!(builds(&repo.keep("check -v --no-cache").exits(0)), [["b", "a"]]);
}

#[test]
fn a_flaky_test_does_not_get_a_second_chance_by_being_confirmed() {
    let world = World::local();
    let repo = world.committed(&[("src/lib.rs", FIX)]);
    keep_all(&repo, &[("a", TEST), ("b", "#[test] fn t() { maths::double(0); }")]);
    let fails_once = r#"pub fn double(n: u32) -> u32 { if n == 7 && std::fs::create_dir(std::env::temp_dir().join("x")).is_ok() { 0 } else { n + n } }"#;
    repo.put("src/lib.rs", fails_once).keep("check").exits(1).says("it is flaky");
}

#[test]
fn tests_that_hold_one_port_do_not_run_at_once() {
    let Some(world) = World::docker() else { return };
    let repo = world.committed(&[(".keep/config.toml", "jobs = 4")]);
    // The port is in the container's own network.
    let holds = r#"#[test] fn t() { let _held = std::net::TcpListener::bind("127.0.0.1:7070").unwrap(); std::thread::sleep(std::time::Duration::from_millis(50)); }"#;
    keep_all(&repo, &[("a", holds), ("b", holds), ("c", holds)]);
    assert_eq!(builds(&repo.keep("check -v").exits(0)).len(), 1);
}

#[test]
fn the_record_of_a_pass_is_missed_when_any_input_changes() {
    let world = World::local();
    let repo = world.pinned(&[
        ("Cargo.toml", &format!("{MANIFEST}[dependencies]\ninner.path = '../inner'")),
        ("../inner/Cargo.toml", &MANIFEST.replace("maths", "inner")),
        ("../inner/src/lib.rs", ""),
    ]);
    let runs_once = |what: &str, repo: &Repo, args: &str| {
        let cached =
            || repo.keep(&format!("check --json {args}")).exits(0).json()["cached"] == true;
        assert_eq!((cached(), cached()), (false, true), "{what}");
    };
    runs_once("a source", repo.put("src/lib.rs", FIX), "");
    runs_once("an untracked file", repo.put("notes.txt", ""), "");
    runs_once("a mode", repo.put("notes.txt", "#!/bin/sh"), "");
    runs_once("a path dependency", repo.put("../inner/src/lib.rs", "// more"), "");
    runs_once("the config", repo.put(".keep/config.toml", "timeout = 30"), "");
    runs_once("the timeout", &repo, "--timeout 20");
    runs_once("cargo's config", repo.put("../.cargo/config.toml", "net.retry = 1"), "");
    repo.put(KEPT, &crate::history::commented(1)).keep(APPROVE).exits(0);
    runs_once("a pin", &repo, "");

    let real = repo.run("rustc", "--print sysroot").out.trim().to_owned();
    let other = format!(
        "#!/bin/sh\n[ \"$2\" = sysroot ] && echo @ROOT@/../other && exit\nexec {real}/bin/rustc \"$@\"\n"
    );
    repo.put("../other/bin/rustc", &other).link("../other/bin/cargo", &format!("{real}/bin/cargo"));
    repo.keep("check --sandbox local").exits(0);
    let path = format!("{}/other/bin:{}", world.path().display(), std::env::var("PATH").unwrap());
    runs_once("the toolchain", &repo.with("PATH", &path), "--sandbox local");

    repo.put("target/litter", "")
        .put(".keep/inbox/new.rs", "")
        .keep("check")
        .exits(0)
        .says("cached");
    repo.keep("check --no-cache").exits(0).omits("cached");
}

#[test]
fn a_red_run_evicts_the_record_of_the_same_tree() {
    let world = World::local();
    let repo = world.pinned(&[(
        "tests/twice.rs",
        r#"#[test] fn t() { assert!(std::path::Path::new("@ROOT@/../weather").exists()); }"#,
    )]);
    repo.put("../weather", "").keep("check").exits(0);
    repo.remove("../weather").keep("check --no-cache --timeout 9").exits(1);
    repo.keep("check").exits(1);
}

#[test]
fn alternating_trees_and_commands_builds_dependencies_once() {
    let world = World::either();
    let repo = world.pinned(&[
        ("Cargo.toml", &format!("{MANIFEST}[dependencies]\nitoa = '1'\ninner.path = 'inner'")),
        ("inner/Cargo.toml", &MANIFEST.replace("maths", "inner")),
        ("inner/src/lib.rs", ""),
        ("inner/build.rs", "fn main() {}"),
    ]);
    let built = || {
        let files = walkdir::WalkDir::new(&repo.keep_home)
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let libraries = files.filter(|file| {
            ["libitoa-", "libinner-"].iter().any(|name| file.to_string_lossy().contains(name))
        });
        libraries
            .map(|file| (file.metadata().unwrap().modified().unwrap(), file))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = built();
    assert!(before.len() >= 2);
    repo.put("src/lib.rs", FIX).keep("check").exits(0);
    repo.keep("check --rev HEAD").exits(1);
    repo.put("tests/new.rs", TEST).keep("add tests/new.rs --base HEAD").exits(0);
    repo.keep("check --no-cache").exits(0);
    assert_eq!(built(), before);
}

#[test]
fn the_cache_keeps_to_its_limit_by_dropping_the_longest_unused() {
    let world = World::local();
    let (old, new) = (world.dir("old", CRATE), world.dir("new", CRATE));
    let caches = || {
        std::fs::read_dir(new.keep_home.join("cache/checkouts"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    old.pin("tests/twice.rs");
    std::fs::File::create(caches()[0].join("ballast")).unwrap().set_len(300 << 20).unwrap();
    new.put("../laptop/keep/config.toml", "cache-limit = 200").pin("tests/twice.rs");
    assert!(matches!(&caches()[..], [only] if only.to_string_lossy().contains("new-")));
    new.keep("doctor").says("whose limit is 200.0 MiB");
    old.keep("check").exits(1);
}

#[test]
fn integration_tests_kept_in_place_share_a_binary_only_where_that_changes_nothing() {
    let world = World::local();
    let test =
        |n: u32| format!("#[test]\nfn t() {{ assert_eq!(maths::double({n}), {}); }}\n", 2 * n);
    // In a shared binary this one would pass on any code.
    let aware = "fn is_root() -> bool { module_path!() == \"aware\" }
        #[test] fn t() { assert!(!is_root() || maths::double(9) == 18); }";
    let nested = format!("mod inner {{ {} }}", test(4));
    let repo = world.committed(&[
        ("tests/a.rs", &test(3)),
        ("tests/b-c.rs", &nested),
        ("tests/aware.rs", aware),
    ]);
    repo.pin("tests/a.rs::t tests/b-c.rs::t tests/aware.rs::t");
    let red = repo.keep("check --json").exits(1);
    assert_eq!(red.each("tests", "status"), ["failed"; 3]);
    assert_eq!(red.each("tests", "path"), ["tests/aware.rs", "tests/b-c.rs", "tests/a.rs"]);

    let green = builds(&repo.put("src/lib.rs", FIX).commit().keep("check --verbose").exits(0));
    assert_eq!(green[0], ["aware"]);
    assert!(matches!(&green[1][..], [shared] if shared.starts_with("keep_shared")), "{green:?}");

    // A neighbour that does not compile is taken out, as it is in a binary of the file's own.
    repo.put("tests/a.rs", &(test(3) + "#[test] fn broken() { absent() }")).keep("check").exits(0);
    repo.put("src/lib.rs", "pub fn double(n: u32) -> u32 { if n == 4 { 0 } else { n + n } }");
    let mixed = repo.keep("check --json").exits(1);
    assert_eq!(mixed.each("tests", "status"), ["passed", "failed", "passed"]);
}
