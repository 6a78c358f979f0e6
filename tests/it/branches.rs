//! Honest uses of git that must not look like a removal, and must not make the ledger forget.

use crate::support::*;

#[test]
fn a_test_that_was_committed_only_on_an_abandoned_branch_is_not_missed() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.pin("tests/twice.rs").git("switch -qc try");
    repo.commit().git("switch -q main");
    repo.git("branch -qD try");
    repo.keep("check").exits(3).says("a branch that is gone");
    repo.git("reflog expire --expire=now --all");
    repo.keep("check").exits(3);
}

#[test]
fn the_name_of_a_deleted_branch_can_be_used_again_however_refs_are_stored() {
    for format in ["files", "reftable"] {
        let world = World::local();
        let repo = world.dir("project", CRATE);
        // Git has had the option since 2.45.
        if repo.run("git", &format!("init -q --ref-format={format}")).code != Some(0) {
            repo.git("init -q");
        }
        repo.commit().git("switch -qc fix");
        repo.pin("tests/twice.rs").commit().git("switch -q main");
        repo.git("branch -qD fix");
        repo.with("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z").git("switch -qc fix");
        repo.keep("check").exits(3);
    }
}

#[test]
fn an_expired_reflog_does_not_make_the_ledger_forget() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.git("switch -qc fix");
    repo.commit().pin("tests/twice.rs").git("reflog expire --expire=now --all");
    repo.git("gc -q --prune=now");
    repo.remove(".keep").commit().keep("check").exits(4);
}

#[test]
fn a_sparse_checkout_is_no_removal_and_no_pass() {
    let world = World::local();
    world.green();
    let sparse = world.clone("sparse", "--sparse");
    sparse.git("sparse-checkout set src");
    sparse.keep("check").exits(2).says("git sparse-checkout add .keep");
    sparse.keep("check --rev HEAD").exits(0);
}

#[test]
fn a_new_change_in_a_colocated_jj_is_no_removal() {
    if !has_tool("jj") {
        return;
    }
    let world = World::local();
    let repo =
        world.published(&[]).with("JJ_USER", "Tester").with("JJ_EMAIL", "tester@example.com");
    let jj = |args| drop(repo.run("jj", args).exits(0));
    jj("git init --colocate");
    jj("new main");
    repo.pin("tests/twice.rs");
    jj("describe -m kept");
    jj("new main");
    repo.keep("check").exits(3);
    jj("edit description(kept*)");
    repo.keep("check").exits(1);
    repo.put(KEPT, "").keep("check").exits(4);
}

#[test]
fn a_worktree_inside_the_checkout_is_not_part_of_it() {
    let world = World::local();
    let repo = world.green();
    repo.keep("check").exits(0);
    repo.git("worktree add -q .claude/worktrees/topic -b topic");
    repo.keep("check").exits(0).says("cached");
}
