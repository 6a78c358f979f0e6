//! `flake`: one test of each kind that it must tell apart.

use serde_json::{Value, json};

use crate::support::*;

/// The budget is far more than is needed, since an inquiry ends once it has its answer.
#[track_caller]
fn cause(world: &World, source: &str, expected: &str) -> (Repo, Value) {
    let repo = world.committed(&[("tests/moody.rs", source)]);
    let found = repo.keep("flake subject --budget 600 --json").json();
    assert_eq!(found["cause"], expected, "{found:#}");
    (repo, found)
}

#[track_caller]
fn reproduces(repo: &Repo, found: &Value) {
    let command = found["reproduce"].as_str().unwrap().strip_prefix("cargo keep ").unwrap();
    repo.keep(command).exits(1).says(" failed ").says(" by assertion");
}

#[test]
fn a_path_that_copies_fight_over_is_a_host_resource() {
    let source = r#"#[test] fn subject() {
        let lock = std::env::temp_dir().join("lock");
        std::fs::create_dir(&lock).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(60));
        std::fs::remove_dir(lock).unwrap();
    }"#;
    let world = World::either();
    let (repo, found) = cause(&world, source, "host-resource");
    reproduces(&repo, &found);
}

#[test]
fn what_a_run_leaves_behind_is_named() {
    let source = r#"#[test] fn subject() {
        std::process::Command::new("sleep").arg("999").stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
        std::fs::create_dir(std::env::temp_dir().join("made")).unwrap();
    }"#;
    let (_, found) = cause(&World::either(), source, "lifecycle");
    assert_eq!(found["left_behind"], json!(["the process `sleep`", "$TMPDIR/made/"]));
}

#[test]
fn siblings_are_narrowed_to_the_two_that_break_it_together() {
    let bystanders: String = (0..9).map(|n| format!("#[test] fn idle{n}() {{}}\n")).collect();
    let source = format!(
        "use std::sync::atomic::{{AtomicU8, Ordering::SeqCst}};\nstatic SET: AtomicU8 = AtomicU8::new(0);\n{bystanders}\
         #[test] fn first() {{ SET.fetch_or(1, SeqCst); }}\n#[test] fn zlast() {{ SET.fetch_or(2, SeqCst); }}\n\
         #[test] fn subject() {{ assert_ne!(SET.load(SeqCst), 3); }}"
    );
    let world = World::local();
    let (repo, found) = cause(&world, &source, "global-state");
    assert_eq!(found["siblings"], json!(["first", "zlast"]));
    reproduces(&repo, &found);
}

#[test]
fn a_sleep_in_place_of_a_join_is_load_sensitive() {
    let source = r#"#[test] fn subject() {
        let started = std::time::Instant::now();
        std::thread::sleep(std::time::Duration::from_millis(12));
        assert!(started.elapsed().as_millis() < 200);
    }"#;
    cause(&World::local(), source, "load-sensitive");
}

#[test]
fn a_time_zone_is_the_platform_and_a_signal_is_not_an_assertion() {
    let source =
        r#"#[test] fn subject() { if std::env::var("TZ").is_ok() { std::process::abort() } }"#;
    let (_, found) = cause(&World::local(), source, "platform");
    let zone = found["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "time-zone")
        .unwrap();
    assert!(
        zone["signal"] == zone["failed"] && zone["failed"] != 0 && zone["assertion"] == 0,
        "{zone}"
    );
}

#[test]
fn a_sound_test_says_what_its_runs_rule_out_and_a_wrong_name_gets_the_nearest() {
    let world = World::local();
    let (repo, found) = cause(&world, "#[test] fn subject() {}", "not-flaky");
    assert!(found["rules_out"].as_f64().unwrap() < 0.01 && found["exit_code"] == 0);
    repo.keep("flake subjetc").exits(2).says("did you mean `subject`?");
}

#[test]
fn a_flaky_candidate_is_pointed_here_and_can_be_examined() {
    let world = World::local();
    let repo = world.committed(&[]);
    let source =
        r#"#[test] fn t() { std::fs::create_dir(std::env::temp_dir().join("made")).unwrap(); }"#;
    repo.put("../once.rs", source).keep("add ../once.rs").exits(0).says("`cargo keep flake once`");
    repo.keep("flake once --budget 600").exits(1).says("lifecycle").says(".keep/inbox/once.rs:1");
}
