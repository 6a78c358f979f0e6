//! The pre-push hook, through real pushes.

use crate::support::*;

fn hooked(world: &World) -> Repo {
    let repo = world.published(&[]);
    repo.keep("init --hook").exits(0);
    repo
}

#[test]
fn the_hook_judges_the_commit_and_not_the_working_tree() {
    let world = World::either();
    let repo = hooked(&world);
    repo.commit().run("git", "push").exits(0).omits("Pushing");
    repo.pin("tests/twice.rs").commit().put("src/lib.rs", FIX);
    repo.run("git", "push").exits(1).says("left: 49").says("commit the fix");
    repo.commit()
        .put("src/lib.rs", "half done")
        .put("Cargo.toml", "[pack")
        .run("git", "push")
        .exits(0)
        .says("Passed");
}

#[test]
fn a_tree_that_has_just_passed_is_not_run_again() {
    let world = World::local();
    let repo = hooked(&world);
    repo.pin("tests/twice.rs").put("src/lib.rs", FIX).keep("check").exits(0).omits("cached");
    repo.commit().run("git", "push").exits(0).says("cached");
}

#[test]
fn new_red_tests_may_go_to_a_branch_but_not_to_the_trunk_and_old_ones_may_not_break() {
    let world = World::local();
    let repo = hooked(&world);
    repo.git("switch -qc topic");
    repo.pin("tests/twice.rs")
        .commit()
        .run("git", "push origin topic")
        .exits(0)
        .says("work in progress");
    repo.run("git", "push origin topic:main").exits(1);
    repo.put("src/lib.rs", FIX).commit().run("git", "push origin topic:main").exits(0);
    repo.put("src/lib.rs", BUG).commit().run("git", "push origin topic").exits(1);
    repo.run("git", "push origin :topic").exits(0);
}

#[test]
fn a_push_cannot_drop_pins_but_may_retire_the_last_one() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).publish();
    repo.keep("init --hook").exits(0);
    repo.run("git", "push --force origin HEAD~2:main").exits(1).says("lacks: twice");
    repo.remove(".keep")
        .commit()
        .run("git", "push origin HEAD:refs/heads/new")
        .exits(1)
        .says("was dropped");
    repo.keep("retire twice --yes --reason gone").exits(0);
    repo.commit().run("git", "push").exits(0);
}

#[test]
fn an_existing_hook_keeps_its_name_its_input_and_its_say() {
    let world = World::local();
    let repo = world.green();
    repo.git("config core.hooksPath '../my hooks'");
    repo.put(
        "../my hooks/pre-push",
        "#!/bin/sh\necho \"$(basename \"$0\") $1 $(cut -d' ' -f1)\"\n[ ! -e veto ]\n",
    );
    repo.keep("init --hook").exits(0).says("still runs");
    repo.keep("init --hook").exits(0).omits("Wrote");
    repo.keep("doctor").says("checks what is pushed");
    repo.commit().put("veto", "").run("git", "push").exits(1);
    assert!(!repo.read("../my hooks/pre-push").contains(BIN));
    repo.remove("veto")
        .run("git", "push")
        .exits(0)
        .says("pre-push origin refs/heads/main")
        .says("Passed");
}

#[test]
fn from_a_linked_worktree_with_a_short_path_the_real_repository_is_safe() {
    let world = World::local();
    let runs_git = r#"#[test] fn t() {
        assert!(std::process::Command::new("git").arg("init").current_dir(std::env::temp_dir()).output().unwrap().status.success());
        assert_eq!(maths::double(7), 14);
    }"#;
    let repo = world.pinned(&[("tests/twice.rs", runs_git)]);
    repo.keep("init --hook").exits(0);
    repo.git("worktree add -q ../linked -b topic");
    let linked =
        world.dir("linked", &[("src/lib.rs", FIX)]).with("PATH", "/usr/local/bin:/usr/bin:/bin");
    linked.commit().run("git", "push origin topic").exits(0).says("Passed");
    assert_eq!(repo.git("config core.bare"), "false");
}

#[test]
fn each_workspace_of_a_repository_is_checked() {
    let world = World::local();
    let repo = hooked(&world);
    let second = repo.within("tools");
    second.write(CRATE).pin("tests/twice.rs");
    repo.pin("tests/twice.rs")
        .put("src/lib.rs", FIX)
        .commit()
        .run("git", "push")
        .exits(1)
        .says(" in tools");
    second.put("src/lib.rs", FIX).commit().run("git", "push").exits(0);
}

#[test]
fn a_hook_that_blocks_still_blocks_after_init() {
    const HOOK: &str = ".git/hooks/pre-push";
    let world = World::local();
    let repo = world.published(&[(
        "checks/entry",
        "#!/bin/sh\n[ ! -e \"$(dirname \"$(readlink -f \"$0\")\")/entry\" ]\n",
    )]);
    for (script, outcome) in [
        ("#!/bin/sh -e\n[ \"$(basename \"$0\")\" != pre-push ]\n", "Wrote .git"),
        (
            "#!/usr/bin/env bash\nif [[ ${BASH_SOURCE[0]} == \"$0\" ]]; then exit 1; fi",
            "Wrote .git",
        ),
        ("#!/bin/sh\n# cargo-keep hook pre-push\n! read -r line\n", "Wrote .git"),
        ("#!/usr/bin/env perl\nexit 1;\n", "cargo-keep hook pre-push"),
        ("#!/bin/sh\n\"exec\" python3 \"$0\"\nraise SystemExit(1)\n", "cargo-keep hook pre-push"),
        ("", "cargo-keep hook pre-push"),
    ] {
        _ = if script.is_empty() {
            repo.link(HOOK, "../../checks/entry")
        } else {
            repo.put(HOOK, script)
        };
        repo.keep("init --hook").exits(0).says(outcome);
        repo.commit().run("git", "push").exits(1);
    }
}

#[test]
fn the_hook_that_the_first_release_moved_aside_is_put_back() {
    let world = World::local();
    let repo = world.published(&[]);
    let old = format!(
        "#!/bin/sh\n# Installed by `cargo keep init --hook`.\n{}\"$keep\" hook pre-push\n",
        "\n".repeat(19)
    );
    repo.put(".git/hooks/pre-push", &format!("{old}cargo clippy\n"))
        .keep("init --hook")
        .says("calls cargo-keep already");
    repo.put(".git/hooks/pre-push", &old);
    repo.put(
        ".git/hooks/pre-push.before-keep",
        "#!/bin/sh\necho \"as $(basename \"$0\")\"; exit 1\n",
    );
    repo.keep("init --hook").exits(0);
    repo.commit().run("git", "push").exits(1).says("as pre-push\n");
    assert!(!repo.has(".git/hooks/pre-push.before-keep"));
}

/// The block of docs/ci.md whose first line is a comment with `path`.
fn documented(path: &str) -> (&str, &'static str) {
    let blocks = include_str!("../../docs/ci.md")
        .split("```")
        .filter_map(|block| Some(block.split_once('\n')?.1));
    (path, { blocks }.find(|block| block.starts_with(&format!("# {path}\n"))).unwrap())
}

/// Installs a hook manager, and makes the pushes that it must stop and let through.
fn guards_pushes(world: &World, files: Files, manager: &str, install: &str) -> Repo {
    let repo = world.published(files);
    repo.run(manager, install).exits(0);
    repo.keep("doctor").says("set up in");
    repo.pin("tests/twice.rs").commit().run("git", "push").exits(1).says("left: 49");
    repo.put("src/lib.rs", FIX).commit().run("git", "push").exits(0).says("1 test");
    repo.run("git", "push").exits(0);
    repo.remove(".keep").commit().run("git", "push").exits(1).says("was dropped");
    repo.git("reset -q --hard origin/main");
    repo.git("switch -qc bad");
    repo.put("src/lib.rs", BUG).commit().git("switch -q main");
    repo.run("git", "push origin bad:main").exits(1).says("left: 49");
    repo
}

#[test]
fn the_documented_entry_works_with_the_real_pre_commit() {
    if has_tool("pre-commit") {
        guards_pushes(
            &World::local(),
            &[documented(".pre-commit-config.yaml")],
            "pre-commit",
            "install -t pre-push",
        );
    }
}

#[test]
fn the_documented_entry_works_with_the_real_lefthook_and_a_wrong_one_is_found() {
    if !has_tool("lefthook") {
        return;
    }
    let world = World::local();
    let files = ["lefthook.yml", ".lefthook/pre-push/cargo-keep.sh"].map(documented);
    let repo = guards_pushes(&world, &files, "lefthook", "install");
    repo.replace("lefthook.yml", "use_stdin: true", "")
        .keep("doctor")
        .says("does not tell cargo-keep");
    repo.run("git", "push origin bad:main").exits(1);
    let command = "pre-push:\n  commands:\n    keep:\n      run: cargo-keep hook pre-push\n      use_stdin: true\n";
    repo.put("lefthook.yml", command).keep("doctor").says("which lefthook skips");
}

#[test]
fn a_push_cannot_swap_a_test_by_force_or_lose_one_by_moving_its_workspace() {
    let world = World::local();
    let repo = world.pinned(&[]);
    repo.put("src/lib.rs", FIX).publish();
    repo.keep("init --hook").exits(0);
    let head = repo.git("rev-parse HEAD");
    repo.git("checkout -q -b swapped HEAD~2");
    repo.put("tests/twice.rs", "#[test] fn t() { assert_ne!(maths::double(7), 49) }")
        .pin("tests/twice.rs");
    repo.put("src/lib.rs", FIX)
        .commit()
        .run("git", "push --force origin HEAD:main")
        .exits(1)
        .says("lacks: twice");

    repo.git(&format!("checkout -q -b moved {head}"));
    repo.put("rust/.gitignore", "").git("mv .keep Cargo.toml src rust");
    repo.commit().run("git", "push --dry-run origin HEAD:main").exits(0).says("in rust");
    repo.remove("rust/.keep")
        .commit()
        .run("git", "push origin HEAD:main")
        .exits(1)
        .says("lacks: twice");
}

#[test]
fn where_no_trunk_is_known_a_test_that_the_branch_had_may_not_break() {
    let world = World::local();
    let repo = world.committed(&[]);
    repo.git("init -q --bare ../origin.git");
    repo.git("remote add origin ../origin.git");
    repo.git("branch -m develop");
    repo.pin("tests/twice.rs").put("src/lib.rs", FIX).publish().keep("init --hook").exits(0);
    repo.put("src/lib.rs", BUG).commit().run("git", "push").exits(1).says("left: 49");
}
