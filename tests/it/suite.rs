//! `suite`: the project's own tests, counted, grouped and compared.

mod commands;
mod configure;
mod early;

use serde_json::json;

use crate::support::*;

const CONFIG: &str = ".keep/config.toml";
const SEVEN: &str = "#[test]\nfn seven() { assert_eq!(maths::double(7), 14); }\n";
const NONE: &str = "#[test]\nfn none() { assert_eq!(maths::double(0), 0); }\n";

fn sound(world: &World, files: Files) -> Repo {
    world.published(
        &[&[("src/lib.rs", FIX), ("tests/twice.rs", &[SEVEN, NONE].concat())], files].concat(),
    )
}

#[track_caller]
fn statuses(reply: &Reply) -> Vec<String> {
    let pairs = reply.each("tests", "name").into_iter().zip(reply.each("tests", "status"));
    pairs.map(|(name, status)| format!("{name} {status}")).collect()
}

#[test]
fn every_kind_of_test_is_counted_and_the_project_is_left_as_it_was() {
    let world = World::either();
    let lib = format!(
        "/// ```\n/// assert_eq!(maths::double(1), 2);\n/// ```\n{FIX}\
         #[test] fn unit() {{ std::fs::write(\"litter\", \"\").unwrap(); }}\n#[test] #[ignore] fn slow() {{}}\n"
    );
    let manifest = format!("{MANIFEST}[[test]]\nname = 'plain'\nharness = false\n");
    let main = "fn main() {} #[test] #[should_panic] fn panics() { panic!() }";
    let repo = sound(
        &world,
        &[
            ("src/lib.rs", &lib),
            ("Cargo.toml", &manifest),
            ("tests/plain.rs", "fn main() {}"),
            ("src/main.rs", main),
        ],
    );
    let reply = repo.keep("suite --json").exits(0);
    assert_eq!(
        reply.json()["summary"],
        json!({ "passed": 6, "failed": 0, "flaky": 0, "skipped": 1, "not_run": 0 })
    );
    assert_eq!(reply.each("tests", "proven").iter().filter(|it| *it == "false").count(), 2);
    repo.keep("suite --no-doc -- --test twice seven").exits(0).says("1 passed").omits("proof");
    repo.keep("suite -- --lib no_such_test").exits(3);
    repo.keep("suite -p other").exits(2).says("did not match");
    assert_eq!(repo.git("status --porcelain --ignored"), "");
}

#[test]
fn a_pinned_file_does_not_shadow_the_projects() {
    let world = World::local();
    let repo = world.green();
    repo.keep("check").exits(0);
    repo.put("tests/twice.rs", "#[test] fn seven() { panic!(\"the project's own\") }");
    repo.keep("suite").exits(1).says("the project's own");
    repo.keep("check --no-cache").exits(0);
}

#[test]
fn an_exit_a_crash_a_hang_or_a_broken_file_costs_only_its_own_tests() {
    let world = World::local();
    let rough = r#"
        #[test] fn a_exits() { println!("test result: ok. 4 passed"); std::process::exit(0) }
        #[test] fn b_aborts() { std::process::abort() }
        #[test] fn c_hangs() { loop { std::thread::park() } }
        #[test] fn d_passes() {}"#;
    let repo = sound(
        &world,
        &[("tests/rough.rs", rough), ("tests/broken.rs", "#[test] fn t() { missing }")],
    );
    let expected = [
        "broken no-build",
        "rough::a_exits left-early",
        "rough::b_aborts crashed",
        "rough::c_hangs timed-out",
        "rough::d_passes passed",
        "twice::none passed",
        "twice::seven passed",
    ];
    assert_eq!(statuses(&repo.keep("suite --timeout 2 --json").exits(1)), expected);
}

#[test]
fn a_failure_that_does_not_come_again_is_flaky_and_is_remembered() {
    let world = World::local();
    let once = r#"#[test] fn once() { assert!(std::fs::create_dir(std::env::temp_dir().join("ran")).is_err()); }"#;
    let repo = sound(&world, &[("tests/moody.rs", once)]);
    repo.keep("suite")
        .exits(0)
        .says("2 passed, 0 failed, 1 flaky")
        .says("cargo keep flake moody::once");
    assert_eq!(repo.keep("status --json").json()["flaky"], json!(["moody::once"]));
}

#[test]
fn failures_fall_into_the_same_clusters_live_and_from_a_log() {
    let world = World::local();
    let many: String =
        (0..4).map(|n| format!("#[test] fn n{n}() {{ maths::parse(\"x{n}\"); }}\n")).collect();
    let lib = format!("{BUG}pub fn parse(text: &str) -> u32 {{ text.parse().unwrap() }}");
    let repo = sound(&world, &[("src/lib.rs", &lib), ("tests/parse.rs", &many)]);
    let sizes = |reply: Reply| {
        reply
            .each("clusters", "tests")
            .iter()
            .map(|list| list.split(',').count())
            .collect::<Vec<_>>()
    };
    assert_eq!(sizes(repo.keep("suite --json").exits(1)), [4, 1]);

    let log =
        repo.run("sh", "-c 'cargo test --no-fail-fast --color always -- --color always 2>&1'").out;
    let stamped: String =
        log.lines().map(|line| format!("2031-05-06T07:08:09.0000001Z {line}\r\n")).collect();
    let utf16: Vec<u8> =
        format!("\u{feff}{stamped}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(world.path().join("ci.log"), utf16).unwrap();
    assert_eq!(sizes(repo.keep("suite --from-log ../ci.log --json").exits(1)), [4, 1]);
    repo.keep("suite --from-log Cargo.toml").exits(2).says("has no results");
}

#[test]
fn only_what_is_newly_broken_blocks() {
    let world = World::local();
    let repo = sound(&world, &[("src/lib.rs", BUG)]);
    repo.keep("suite --baseline main").exits(0).says("already failing").says("twice::seven");
    let reply = repo
        .put("src/lib.rs", "pub fn double(_: u32) -> u32 { 1 }")
        .keep("suite --base main --json")
        .exits(1)
        .json();
    assert_eq!(
        (&reply["newly_broken"], &reply["already_failing"]),
        (&json!(["twice::none"]), &json!(["twice::seven"]))
    );
    // What does not compile has lost no tests, and is excused by no base.
    repo.put("src/lib.rs", "broken").keep("suite --base main").exits(1);
    repo.commit().keep("suite --base HEAD").exits(1);
}

#[test]
fn a_test_that_is_lost_in_any_way_is_exit_4() {
    let world = World::local();
    let repo = sound(&world, &[]);
    let switched_off = format!("{MANIFEST}[[test]]\nname = 'twice'\ntest = false\n");
    for (file, text, change) in [
        ("tests/twice.rs", format!("{NONE}#[test] fn filler() {{}}"), "gone"),
        ("tests/twice.rs", format!("{NONE}#[ignore]{SEVEN}"), "ignored"),
        ("tests/twice.rs", format!("{NONE}#[cfg(any())]{SEVEN}"), "not-built"),
        ("Cargo.toml", switched_off, "not-built"),
        (CONFIG, "[suite]\nargs = ['--', '--skip', 'seven']".into(), "not-built"),
    ] {
        let reply = repo.put(file, &text).keep("suite --base main --json").exits(4);
        assert!(reply.each("weakened", "name").contains(&"twice::seven".into()), "{text}");
        assert_eq!(reply.each("weakened", "change")[0], change, "{text}");
        repo.git("checkout .");
    }
    repo.keep("suite --base main --allow seven").exits(0).says("test-weakened");
}

#[test]
fn a_move_is_fine_and_what_the_trunk_has_gained_is_not_lost() {
    let world = World::local();
    let repo = sound(&world, &[]);
    repo.git("branch feature");
    repo.put("tests/later.rs", "#[test] fn later() {}").commit().git("checkout -q feature");
    repo.put("tests/twice.rs", NONE).put("tests/moved.rs", &SEVEN.replace("seven", "fourteen"));
    repo.keep("suite --base main --deny all").exits(0);
}

#[test]
fn a_weaker_test_is_a_notice_with_a_base_or_since_the_last_green() {
    let world = World::local();
    let repo = sound(&world, &[]);
    repo.keep("suite").exits(0).omits("Notice");
    repo.replace(
        "tests/twice.rs",
        "assert_eq!(maths::double(7), 14)",
        "assert!(maths::double(7) > 0)",
    );
    repo.keep("suite --deny test-weakened").exits(2).says("since the last green run");
    assert_eq!(
        repo.keep("suite --base main --json").exits(0).each("notices", "kind"),
        ["test-weakened"]
    );
    repo.put("tests/twice.rs", NONE).keep("suite").exits(0).says("`twice::seven` is gone");
    repo.keep("suite").exits(0).omits("Notice");
}

#[test]
fn a_runner_in_the_projects_cargo_config_does_not_make_it_green() {
    let world = World::local();
    let lib = format!("/// ```\n/// assert_eq!(maths::double(7), 14);\n/// ```\n{BUG}");
    let repo = sound(
        &world,
        &[("src/lib.rs", &lib), (".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'")],
    );
    repo.keep("suite").exits(1).says("2 failed");
}

#[test]
fn a_target_that_does_not_compile_does_not_hide_a_deleted_file() {
    let world = World::local();
    let repo = sound(&world, &[("src/main.rs", "fn main() {} #[test] fn t() { missing }")]);
    repo.remove("tests/twice.rs").keep("suite --base main").exits(4).says("twice::seven");
}

#[test]
fn a_changed_test_file_that_cannot_be_analysed_is_said_to_be_unread() {
    let world = World::local();
    let deep = format!("#[cfg(any())] deep! {{ {}{} }}", "(".repeat(450), ")".repeat(450));
    let repo = sound(&world, &[]);
    let reply =
        repo.put("tests/twice.rs", &[SEVEN, NONE, &deep].concat()).keep("suite --base main --json");
    assert_eq!(reply.exits(0).each("notices", "rule"), ["not-analysed"]);
}

#[test]
fn a_config_on_the_base_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    let world = World::local();
    let repo = sound(&world, &[(CONFIG, "from-a-later-version = true")]);
    let reply = repo.put(CONFIG, "").keep("suite --base main --json").exits(0);
    assert_eq!(reply.each("notices", "rule"), ["not-analysed"]);
}
