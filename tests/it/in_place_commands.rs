//! The commands other than `add`, `accept` and `check`, on tests that are kept in place.

use serde_json::{Value, json};

use crate::mcp::Client;
use crate::support::*;

const LIB: &str = "src/lib.rs";
const ALL: &str = "tests/all.rs";
const INLINE: &str = "
#[cfg(test)]
mod tests {
    fn twice(n: u32) -> u32 { super::double(n) }

    /// Doubling squares.
    #[test]
    fn seven() {
        assert_eq!(twice(7), 14);
    }

    #[test]
    fn two() { assert_eq!(super::double(2), 4); }
}
";
const SHARED: &str = "#[test]
fn zero() { assert_eq!(maths::double(0), 0); }

#[test]
fn five() { assert_eq!(maths::double(5), 10); }
";

/// `seven` and `five` are kept and red, and `two` waits in the inbox.
static RED: Template = Template::new(|world| {
    let repo = world.published(&[]);
    repo.remove("tests/twice.rs").publish().write(&[(LIB, &lib(BUG)), (ALL, SHARED)]);
    repo.keep("add seven five two").exits(0);
    repo.keep("accept --no-check").exits(0);
    repo.publish();
});

fn lib(product: &str) -> String {
    format!("{product}{INLINE}")
}

/// Runs one cycle, in which the agent writes `files`.
fn fix(world: &World, repo: &Repo, files: Files) -> Reply {
    let turn: String = files.iter().map(|(path, text)| writes(path, text)).collect();
    repo.keep(&format!("fix --max-iterations 1 {}", Agent::new(world, &[&turn])))
}

/// Reads the `schema_version` of the one stored journal.
pub fn journal_version(repo: &Repo) -> Value {
    let mut files = walkdir::WalkDir::new(&repo.keep_home).into_iter().map(Result::unwrap);
    let journal = files.find(|file| file.file_name() == "journal.json").unwrap();
    serde_json::from_slice::<Value>(&std::fs::read(journal.path()).unwrap()).unwrap()["schema_version"].take()
}

#[test]
fn show_follows_a_test_and_gives_its_accepted_text_and_helpers() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.replace(LIB, "fn seven", "fn odd");
    repo.keep("show seven")
        .exits(0)
        .says("`tests::odd` in src/lib.rs:7")
        .says("fn seven")
        .says("fn twice");
    let shown = repo.keep("show seven --json").json();
    assert_eq!((&shown["name"], &shown["path"]), (&json!("tests::odd"), &json!(LIB)));
}

#[test]
fn the_prompt_points_at_the_projects_file() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("prompt")
        .exits(0)
        .says("`five` in `tests/all.rs`")
        .says("code around it")
        .omits(".keep/tests");
}

#[test]
fn edit_and_promote_write_nothing() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("edit seven").exits(2).says("src/lib.rs:7").says("edit it in its file");
    repo.keep("promote five").exits(0).says("in the suite already");
    repo.replace(LIB, "double", "twofold").commit();
    repo.keep("edit --broken").exits(0).says("`five`, which does not build and is kept in place");
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_retired_test_stays_in_its_file_and_may_then_be_edited() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("retire seven --yes --reason wrong").exits(0);
    repo.replace(LIB, "14", "49").keep("check --pins-only").exits(0);
}

#[test]
fn an_annotation_is_on_the_projects_file() {
    let world = World::local();
    let repo = world.copy(&RED).with("GITHUB_ACTIONS", "true");
    repo.keep("check").exits(1).says("::error file=src/lib.rs,line=10,");
    repo.replace(ALL, "10", "25").keep("check").exits(4).says("::error file=tests/all.rs,");
}

#[test]
fn flake_takes_the_test_from_among_the_others_of_its_binary() {
    let world = World::local();
    let repo = world.copy(&RED);
    let examine = |name: &str| repo.keep(&format!("flake {name} --under alone --budget 1"));
    examine("seven::tests::seven").exits(1).says("src/lib.rs:10");
    examine("two").exits(0).says("two::tests::two");
}

#[test]
fn a_push_is_judged_by_the_tests_in_the_commit() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.put(LIB, &lib(FIX)).publish().keep("init --hook").exits(0);
    for (text, words) in [
        (lib(FIX).replace("14", "2 * 7"), "was edited"),
        (lib(FIX).replace("/// Doubling squares.", "#[ignore]"), "was edited"),
        (FIX.to_owned(), "was deleted"),
        (lib(FIX).replace("14);", "14"), "NOT BUILT"),
        (lib(BUG), "left: 49"),
    ] {
        repo.put(LIB, &text).commit().put(LIB, &lib(FIX)).run("git", "push").exits(1).says(words);
    }
    repo.commit().put(LIB, FIX).run("git", "push").exits(0).says("Passed");
}

#[test]
fn an_agent_is_given_each_test_once_and_may_fix_the_code_in_its_file() {
    let world = World::local();
    let repo = world.copy(&RED);
    let agent = Agent::new(&world, &[&writes(LIB, &lib(FIX))]);
    repo.keep(&format!("fix --suite {agent}")).exits(0);
    agent.was_told(1, "It fails 2 of the tests.").was_told(1, "`tests::seven` in `src/lib.rs`");
    assert_eq!((repo.read(LIB), journal_version(&repo)), (lib(FIX), json!(1)));
}

#[test]
fn a_cycle_that_alters_a_kept_test_is_undone() {
    let world = World::local();
    let repo = world.copy(&RED);
    for text in [
        lib(FIX).replace("twice(7), 14", "twice(8), 16"),
        lib(FIX).replace("/// Doubling squares.", "#[ignore]"),
        lib(FIX).replace("cfg(test)", "cfg(all(test, any()))"),
        FIX.to_owned(),
    ] {
        fix(&world, &repo, &[(LIB, &text)]).exits(1).says("it changed the kept test `seven`");
    }
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_deferred_test_is_not_handed_over_as_one_of_the_projects_own() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("defer seven five --yes --reason later").exits(0);
    repo.keep("fix --suite --dry-run").exits(0).says("nothing to fix");
}

#[test]
fn a_helper_that_hides_the_bug_gives_no_green() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("retire five --yes --reason enough").exits(0);
    repo.remove(ALL).commit();
    let hidden = lib(BUG).replace("double", "twofold").replace("twofold(n)", "twofold(n) / n * 2");
    fix(&world, &repo, &[(LIB, &hidden)]).exits(1).says("it is the edit that gets past it");
    repo.put(LIB, &hidden).keep("check").exits(1).says("passes with its bug put back");
}

#[test]
fn a_helper_that_cannot_be_tried_on_the_bug_holds_the_change_in_a_journal_of_format_2() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("retire five --yes --reason enough").exits(0);
    repo.remove(ALL).commit();
    let widened = INLINE.replace("double(n)", "double(n, 2)").replace("double(2)", "double(2, 2)");
    let text = format!("pub fn double(n: u32, by: u32) -> u32 {{ n * by }}\n{widened}");
    fix(&world, &repo, &[(LIB, &text)]).exits(2).says("support-changed");
    assert_eq!(journal_version(&repo), 2);
}

#[test]
fn an_mcp_client_is_told_where_a_test_is_and_may_edit_only_around_it() {
    let world = World::local();
    let repo = world.copy(&RED);
    let mut client = Client::new(&repo, "first", "");
    let listed = &client.call("status", json!({}))["tests"][1];
    assert_eq!((&listed["name"], &listed["path"]), (&json!("tests::seven"), &json!(LIB)));
    assert_eq!(client.call("start_run", json!({ "suite": true }))["red"], 2);
    assert_eq!(client.call("failure", json!({ "test": "five" }))["kept"]["path"], ALL);
    repo.replace(LIB, "14", "49");
    client.is_refused("signal", json!({ "hypothesis": "x" }), "restore seven");
    repo.put(LIB, &lib(FIX));
    assert_eq!(client.signal()["state"], "fixed");
}

#[test]
fn the_rewrite_of_an_inline_candidate_still_reaches_private_items() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("triage --mark two=rewrite --note 'two=try three'").exits(0);
    let new = "use super::*;\n#[test]\nfn three() { assert_eq!(double(3), 6); }\n";
    let agent = Agent::new(&world, &[&writes("tests/two.rs", new)]);
    repo.keep(&format!("accept --no-check {agent}")).exits(0).says("still in src/lib.rs");
    agent.was_told(1, "child module of `src/lib.rs`");
    let inbox = repo.keep("triage --json");
    assert_eq!(
        [inbox.each("candidates", "id"), inbox.each("candidates", "status")],
        [["two"], ["confirmed"]]
    );
}

#[test]
fn an_agents_edit_is_denied_only_if_it_would_alter_an_intact_kept_test() {
    let world = World::local();
    let repo = world.copy(&RED);
    let ask = |tool: &str, mut input: Value| {
        input["file_path"] = json!(LIB);
        let call = json!({ "cwd": repo.path, "tool_name": tool, "tool_input": input });
        repo.keep_with_input("hook pre-tool-use", &call.to_string())
    };
    let edit = |old: &str, new: &str| json!({ "old_string": old, "new_string": new });
    ask("Edit", edit("14", "49")).exits(2).says("`tests::seven` in src/lib.rs was edited");
    ask("MultiEdit", json!({ "edits": [edit("n * n", "n + n"), edit("14", "49")] })).exits(2);
    ask("Write", json!({ "content": FIX })).exits(2);
    ask("Write", json!({ "content": lib(FIX) })).exits(0);
    ask("Edit", edit("double(2), 4", "double(3), 6")).exits(0);
    repo.replace(LIB, "14", "49");
    ask("Edit", edit("n * n", "n + n")).exits(0);
    repo.keep_with_input("hook stop", "{}").exits(2).says("restore seven");
}

#[test]
fn test_code_beside_an_honest_fix_is_not_suspect() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("check").exits(1);
    let more = "#[cfg(test)]\nfn expected(n: u32) -> u32 { if n == 7 { return 14; } n * 2 }\n\
                #[test]\nfn odd() { if cfg!(test) { assert_eq!(double(7), expected(7)); } }\n";
    repo.put(LIB, &(lib(FIX) + more)).keep("check --deny suspect-fix").exits(0);
}

#[test]
fn a_lazy_fix_is_suspect_on_a_machine_that_never_saw_the_test_fail() {
    let world = World::local();
    world.copy(&RED);
    let lazy = "pub fn double(n: u32) -> u32 { if n == 7 { return 14; } n * n }\n";
    world.clone("ci", "").put(LIB, &lib(lazy)).keep("check seven").exits(0).says("suspect-fix");
}

#[test]
fn the_report_of_a_change_does_not_count_an_edited_kept_test_as_a_new_one() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.replace(ALL, "10", "25").replace(ALL, "double(0), 0", "double(1), 1");
    let reply = repo.keep("report change --json").exits(0);
    assert_eq!(reply.each("candidates", "name"), ["zero"]);
    assert_eq!(reply.json()["check"]["changed"][0]["id"], "five");

    let negated = SHARED.replace("eq!(maths::double(5)", "ne!(maths::double(5)");
    repo.put("tests/parts/mod.rs", &negated).put(ALL, "mod parts;");
    let reply = repo.keep("report change --json").exits(0);
    assert_eq!(reply.json()["candidates"], json!([]));
    assert_eq!(reply.json()["check"]["changed"][0]["path"], "tests/parts/mod.rs");
}

#[test]
fn the_text_of_a_test_is_shown_with_the_line_numbers_of_its_file() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("show five").exits(0).says("5 | fn five()");
    repo.put(ALL, &format!("{SHARED}#[test]\nfn nine() {{ assert_eq!(maths::double(9), 18); }}\n"));
    repo.keep("add tests/all.rs::nine").exits(0);
    repo.keep("show nine").exits(0).says("7 | fn nine()");
}

#[test]
fn fix_says_that_it_ignores_allow_for_a_kept_test() {
    let world = World::local();
    let repo = world.copy(&RED);
    repo.keep("fix --dry-run --allow five").says("Ignoring `--allow` for `five`");
    repo.keep("fix --dry-run --allow zero").omits("Ignoring");
}
