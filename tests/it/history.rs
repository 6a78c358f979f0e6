//! The rules about records, one at a time.

use crate::support::*;

pub fn commented(n: usize) -> String {
    format!("{TEST}// Remark {n}.\n")
}

/// The same folder with a ledger that the person's own machine never sees, as a forger would have.
pub fn forger(repo: &Repo) -> Repo {
    repo.with("CARGO_KEEP_HOME", repo.path.join("../forger").to_str().unwrap())
}

#[test]
fn a_hash_changed_by_hand_is_refused_everywhere_and_can_be_undone() {
    use sha2::Digest;
    let world = World::local();
    let repo = world.red();
    let hash = |text: &str| {
        sha2::Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    };
    let wrong = TEST.replace("14", "49");
    repo.git("switch -qc topic");
    repo.put(KEPT, &wrong)
        .replace(PINS, &hash(TEST), &hash(&wrong))
        .keep("check")
        .exits(4)
        .says("was altered")
        .says("+    assert_eq!");
    repo.publish().keep("check --rev HEAD").exits(4);
    let teammate = world.clone("teammate", "-b topic");
    teammate.keep("check --base origin/main").exits(4);
    teammate.keep("accept --again twice --no-check").exits(0);
    teammate.commit().keep("check").exits(1);
}

#[test]
fn a_pinned_name_cannot_be_taken_off_the_list() {
    let world = World::local();
    let repo = world.pinned(&[("tests/twice.rs", &format!("{TEST}#[test] fn zero() {{}}"))]);
    repo.replace(PINS, "\"seven\",\n              \"zero\"", "\"zero\"").keep("check").exits(4);
}

#[test]
fn an_unlisted_file_never_runs() {
    let world = World::local();
    let repo = world.green();
    repo.put(".keep/tests/extra.rs", "#[test] fn t() { panic!() }")
        .keep("check")
        .exits(0)
        .says("1 test");
}

#[test]
fn only_a_regular_file_will_do() {
    let world = World::local();
    let repo = world.green();
    repo.link(KEPT, "../../tests/twice.rs").keep("check").exits(4).says("is a symlink");
    repo.commit().keep("check --rev HEAD").exits(4);
    repo.link(".keep/tests", "../tests").keep("check").exits(4);
    repo.keep("accept --again twice").exits(0).says("Passed");
    assert!(!repo.path.join(".keep/tests").is_symlink());
}

#[test]
fn line_ends_are_no_change() {
    let world = World::local();
    let repo = world.green();
    repo.put(KEPT, &TEST.replace('\n', "\r\n")).keep("check --pins-only").exits(0);
    world.clone("windows", "-c core.autocrlf=true").keep("check").exits(0);
}

#[test]
fn a_change_of_layout_alone_is_refused_as_that() {
    let world = World::local();
    let repo = world.green();
    repo.replace(KEPT, "7), 14", "7),\n14,")
        .keep("check")
        .exits(4)
        .says("formatting or comments only");
    repo.replace(KEPT, "14", "15").keep("check").exits(4).omits("formatting");
}

#[test]
fn a_pin_cannot_be_dropped_before_its_commit_or_after() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.pin("tests/twice.rs").remove(".keep").keep("check").exits(4).says("made in this worktree");
    repo.keep("check --rev HEAD").exits(3);
    repo.keep("accept --again twice --no-check").exits(0);
    repo.publish().git("revert --no-edit HEAD");
    repo.publish();
    let teammate = world.clone("teammate", "");
    teammate.keep("check").exits(4).says("an earlier commit holds").says("retire twice");
    teammate.keep("retire twice --yes --reason reverted").exits(0);
    teammate.keep("check").exits(3);
}

#[test]
fn a_dropped_record_is_found_whichever_of_many_versions_of_the_manifest_held_it() {
    let world = World::local();
    let repo = world.green();
    let without = repo.read(PINS);
    let with = repo.put("src/lib.rs", BUG).pin("tests/twice.rs --id brief").read(PINS);
    repo.git("reset -q --hard");
    repo.git("clean -qfd");
    for holder in [4, 5] {
        repo.git(&format!("switch -qc topic{holder} main"));
        for version in 0..10 {
            let text = if version == holder { &with } else { &without };
            repo.put(PINS, &format!("{text}{}", "\n".repeat(version + 1))).commit();
        }
        repo.keep("check --pins-only --rev HEAD")
            .exits(4)
            .says("brief: ")
            .says("an earlier commit holds");
    }
}

#[test]
fn a_merge_that_throws_one_side_away_drops_its_records() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.git("switch -qc topic");
    repo.pin("tests/twice.rs").commit().git("switch -q main");
    repo.commit().git("merge -q -s ours --no-edit topic");
    repo.keep("check").exits(4);
    repo.git("replace --graft HEAD HEAD~1");
    repo.keep("clean").exits(0);
    repo.keep("check").exits(4);
}

#[test]
fn moving_the_workspace_is_fine_but_is_no_way_to_start_afresh() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("rust/.gitignore", "").git("mv .keep Cargo.toml src tests rust");
    let moved = repo.within("rust");
    moved.keep("check").exits(1);
    moved
        .remove(".keep")
        .put("tests/twice.rs", "#[test] fn t() { panic!() }")
        .pin("tests/twice.rs")
        .keep("check")
        .exits(4);
}

#[test]
fn a_stash_is_a_notice_and_a_new_clone_in_the_same_place_owes_nothing() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.pin("tests/twice.rs").git("stash -u");
    assert_eq!(repo.keep("check --json").exits(3).each("notices", "kind"), ["pin-elsewhere"]);
    repo.git("stash drop");
    repo.keep("check").exits(4);
    repo.remove(".git").git("init -q");
    repo.keep("check").exits(3);
}

#[test]
fn an_approval_counts_where_it_was_made_is_shown_in_review_and_is_quiet_once_merged() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).publish();
    repo.git("switch -qc topic");
    forger(&repo).put(KEPT, &commented(1)).keep(APPROVE).exits(0);
    repo.keep("check").exits(4).says("not approved on this machine");
    repo.keep("defer twice --yes --reason later").exits(2).says("has changed");
    repo.commit().keep("check").exits(4);
    repo.publish().keep("check --pins-only").exits(0).says("unverified-approval");
    repo.keep("check --deny unverified-approval").exits(2);

    repo.put(KEPT, &commented(2)).keep(APPROVE).exits(0);
    repo.keep("check --pins-only").exits(0).omits("unverified");
    repo.commit().git("switch -q main");
    repo.git("merge -q --squash topic");
    repo.publish();
    world.clone("teammate", "").keep("check").exits(0).omits("Notice");
}

#[test]
fn a_committed_forgery_is_undone_and_not_dropped() {
    let world = World::local();
    let repo = world.pinned(&[]);
    forger(&repo).keep("retire twice --yes --reason 'in the way'").exits(0);
    repo.commit().keep("check").exits(4);
    repo.keep("accept --again twice --no-check").exits(0);
    assert_eq!(
        repo.keep("show twice --json").each("records", "action"),
        ["accept", "retire", "undo"]
    );
    repo.publish().keep("check").exits(1);
    world.clone("teammate", "").keep("check").exits(1);
}

#[test]
fn with_no_remote_a_committed_approval_counts_with_a_notice() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.pin("tests/twice.rs").commit();
    forger(&repo).keep("defer twice --yes --reason later").exits(0);
    repo.keep("check --pins-only").exits(4);
    repo.commit().keep("check --pins-only").exits(0).says("unverified-approval");
}

#[test]
fn deferring_needs_a_reason_and_a_yes() {
    let world = World::local();
    let repo = world.red();
    repo.keep("defer twice --yes").exits(2).says("--reason");
    repo.keep("defer twice --reason later").exits(2).says("--yes");
}

#[test]
fn a_deferred_test_is_pinned_and_run_until_anybody_undoes_that() {
    let world = World::local();
    let repo = world.red();
    repo.keep("defer twice --yes --reason later").exits(0);
    repo.keep("check").exits(0).says("is still red").says("1 deferred");
    repo.put(KEPT, &commented(1)).keep("check").exits(4);
    repo.keep(APPROVE).exits(0);
    repo.keep("check").exits(0);
    forger(&repo).with("CLAUDECODE", "1").publish().keep("defer --undo twice").exits(0);
    repo.keep("check").exits(1);
}

#[test]
fn an_accept_in_an_agents_shell_is_recorded_as_that() {
    let world = World::local();
    let repo = world.published(&[]);
    let agent = repo.with("GEMINI_CLI", "1");
    agent.pin("tests/twice.rs").keep("show twice").says("in the shell of Gemini CLI");
}

#[test]
fn an_agents_shell_cannot_approve() {
    let world = World::local();
    let agent = world.red().with("GEMINI_CLI", "1");
    for approval in [APPROVE, "retire twice --yes --reason x", "defer twice --yes --reason x"] {
        agent.keep(approval).exits(2).says("cargo keep dispute");
    }
}

#[test]
fn an_agents_dispute_is_shown_until_a_person_decides() {
    let world = World::local();
    let repo = world.red();
    let agent = repo.with("GEMINI_CLI", "1");
    agent.keep("dispute twice --reason 'squaring is meant'").exits(0);
    repo.keep("check").exits(1);
    repo.keep("status").says("squaring is meant");
    repo.keep("triage").says("squaring is meant");
    repo.keep("defer twice --yes --reason unsure").exits(0);
    repo.keep("status").omits("squaring is meant");
}

#[test]
fn a_manifest_that_cannot_be_used_is_refused_and_left_alone() {
    let world = World::local();
    let repo = world.green();
    let good = repo.read(PINS);
    let cases = [
        (good[..50].to_owned(), "is damaged"),
        (good.replace("\"schema_version\": 1", "\"schema_version\": 3"), "newer cargo-keep"),
        (good.replace("tests/twice.rs", "../../twice.rs"), "inside its directory"),
        (good.replace("\"twice\": [", "\"../twice\": ["), "is not an id"),
    ];
    for (text, words) in cases {
        for command in ["check", "accept --again twice", "retire twice --yes --reason x"] {
            repo.put(PINS, &text).keep(command).exits(2).says("accepted-tests.json").says(words);
            assert_eq!(repo.read(PINS), text);
        }
    }
}

#[test]
fn a_manifest_that_is_a_link_is_refused() {
    let world = World::local();
    let repo = world.green();
    let good = repo.read(PINS);
    repo.put("../elsewhere.json", &good)
        .link(PINS, "../../elsewhere.json")
        .keep("check")
        .exits(2)
        .says("is a symlink");
}

#[test]
fn a_manifest_saved_on_windows_is_read() {
    let world = World::local();
    let repo = world.green();
    let good = repo.read(PINS);
    repo.put(PINS, &format!("\u{feff}{}", good.replace('\n', "\r\n")))
        .keep("check --pins-only")
        .exits(0);
}

#[test]
fn a_pinned_file_reaches_a_clone_even_if_the_project_ignores_its_kind() {
    let world = World::local();
    let repo = world.published(&[(".gitignore", "*.log\n*.json"), ("tests/sample.log", "a\r\n")]);
    repo.pin("tests/twice.rs --with tests/sample.log").publish();
    world.clone("teammate", "-c core.autocrlf=input").keep("check --pins-only").exits(0);
}

#[test]
fn a_deleted_branch_owes_nothing_and_a_pin_dropped_after_a_switch_is_noticed() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.git("switch -qc fix");
    repo.pin("tests/twice.rs").commit().git("switch -q main");
    repo.git("branch -qD fix");
    repo.commit().git("switch -qc fix");
    repo.keep("check").exits(3).omits("Notice");

    repo.pin("tests/twice.rs --id again").git("switch -qc other");
    repo.remove(".keep").keep("check").exits(3).says("only the ledger has it");
}

#[test]
fn a_newer_manifest_in_history_is_not_read_as_empty() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.pin("tests/twice.rs")
        .replace(PINS, "\"schema_version\": 1", "\"schema_version\": 99")
        .publish();
    repo.put(PINS, r#"{"schema_version": 1, "tests": {}}"#).remove(KEPT).publish();
    world.clone("ci", "").keep("check").exits(2).says("schema_version 99").says("install a newer");
}

#[test]
fn a_repeated_key_does_not_hide_a_record_from_history() {
    let world = World::local();
    world.green();
    let clone = world.clone("other", "");
    let pins = clone.read(PINS);
    let (head, tail) = pins.rsplit_once("\n    ]").unwrap();
    let kept = clone.put("src/lib.rs", BUG).pin("tests/twice.rs --id zebra").read(PINS);
    assert!(kept.starts_with(head) && !tail.is_empty());
    let hidden = kept.replace("    \"zebra\": [", "    \"twice\": [],\n    \"zebra\": [");
    clone
        .put(PINS, &hidden)
        .remove(KEPT)
        .commit()
        .keep("check --pins-only")
        .exits(4)
        .says("was dropped");
}
