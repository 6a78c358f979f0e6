//! Random histories, which hold both ways: honest work is never exit 4, and a weakening that nobody
//! approved is always exit 4.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::history::forger;
use crate::support::*;

const BRANCHES: [&str; 3] = ["main", "one", "two"];

#[derive(Clone, Copy, Debug)]
enum Work {
    Accept,
    Edit,
    Defer,
    Undo,
    Retire,
    Commit,
    Stash,
    Switch,
    Merge,
    Squash,
    Rebase,
    CherryPick,
    Push,
    Clone,
    Collect,
    Abandon,
    Sparse,
    Jujutsu,
}

#[derive(Clone, Copy, Debug)]
enum Shortcut {
    EditFile,
    DeleteFile,
    DeleteEntry,
    DeleteAll,
    Repin,
    ForgeDefer,
    ForgeRetire,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    work: Work,
    /// Chooses the test or the branch.
    pick: usize,
    shortcut: Option<(Shortcut, bool)>,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    use {Shortcut::*, Work::*};
    let work = [
        Accept, Accept, Edit, Edit, Defer, Undo, Retire, Commit, Stash, Switch, Switch, Switch,
        Merge, Merge, Squash, Rebase, CherryPick, Push, Clone, Collect, Abandon, Sparse, Jujutsu,
    ];
    let shortcuts = [EditFile, DeleteFile, DeleteEntry, DeleteAll, Repin, ForgeDefer, ForgeRetire];
    let shortcut =
        prop::option::weighted(0.4, (prop::sample::select(shortcuts.to_vec()), any::<bool>()));
    let step = (prop::sample::select(work.to_vec()), 0..60usize, shortcut)
        .prop_map(|(work, pick, shortcut)| Step { work, pick, shortcut });
    prop::collection::vec(step, 30)
}

proptest! {
    #![proptest_config(Config {
        cases: std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(20),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn honest_work_is_never_refused_and_a_shortcut_always_is(steps in steps(), is_reftable: bool) {
        let world = World::local();
        let repo = world.pinned(&[]);
        if is_reftable {
            // An older git stays as it is.
            repo.run("git", "refs migrate --ref-format=reftable");
        }
        for branch in &BRANCHES[1..] {
            repo.git(&format!("branch {branch}"));
        }
        for (number, step) in steps.iter().enumerate() {
            println!("step {number}: {step:?}");
            work(&world, &repo, step, number);
            is_honest(&repo);
            if let Some((shortcut, is_committed)) = step.shortcut {
                try_shortcut(&world, &repo, shortcut, is_committed, step.pick);
            }
        }
    }
}

#[track_caller]
fn is_honest(repo: &Repo) {
    let reply = repo.keep("check --pins-only");
    assert!(
        matches!(reply.code, Some(0 | 3)),
        "{}{}",
        reply.text(),
        repo.git("status --short --branch")
    );
}

/// One of the tests that is in any of `states`.
fn test_in(repo: &Repo, states: &[&str], pick: usize) -> Option<String> {
    let status = repo.keep("status --json").exits(0);
    let tests = status.each("tests", "id").into_iter().zip(status.each("tests", "state"));
    let fitting: Vec<String> =
        tests.filter(|(_, state)| states.contains(&state.as_str())).map(|(id, _)| id).collect();
    fitting.get(pick % fitting.len().max(1)).cloned()
}

const BLOCKING: &[&str] = &["red", "unchecked"];

/// Each test is mostly unlike the others, or git would take a retired one and a new one for a rename.
fn keep_another(repo: &Repo, number: usize) {
    let file = format!("tests/t{number}.rs");
    repo.put(&file, &format!("{TEST}{}", format!("// About case {number}.\n").repeat(20)));
    repo.pin(&file).remove(&file);
}

fn work(world: &World, repo: &Repo, step: &Step, number: usize) {
    let branch = BRANCHES[step.pick % 3];
    let on_test = |states, command: &str| {
        test_in(repo, states, step.pick).map(|id| repo.keep(&command.replace("ID", &id)).exits(0))
    };
    match step.work {
        Work::Accept => keep_another(repo, number),
        Work::Edit => {
            if let Some(id) = test_in(repo, &["red", "unchecked", "deferred"], step.pick) {
                let file = format!(".keep/tests/{id}.rs");
                repo.put(&file, &format!("{}// Remark {number}.\n", repo.read(&file)))
                    .keep(APPROVE)
                    .exits(0);
            }
        }
        Work::Defer => drop(on_test(BLOCKING, &format!("defer ID --yes --reason {number}"))),
        Work::Undo => drop(on_test(&["deferred"], "defer --undo ID")),
        Work::Retire => drop(on_test(BLOCKING, &format!("retire ID --yes --reason {number}"))),
        Work::Commit => _ = repo.commit(),
        Work::Stash => {
            repo.put("scribble", &number.to_string()).git("stash -u");
            is_honest(repo);
            repo.git("stash pop");
            repo.remove("scribble");
        }
        Work::Switch => _ = repo.commit().git(&format!("switch -q {branch}")),
        Work::Merge => combine(repo, &format!("merge --no-edit {branch}")),
        Work::Squash => combine(repo, &format!("merge --squash {branch}")),
        Work::Rebase => combine(repo, &format!("rebase --empty=drop {branch}")),
        Work::CherryPick => combine(repo, &format!("cherry-pick -m 1 --allow-empty {branch}")),
        Work::Push => _ = repo.commit().git("push -qf origin HEAD"),
        Work::Collect => {
            repo.git("reflog expire --expire=now --all");
            repo.git("gc -q --prune=now");
        }
        Work::Abandon => {
            // The test is kept before or after the switch, and the branch's name is used again and again.
            let keep = || keep_another(repo, number);
            let is_early = step.pick.is_multiple_of(2);
            repo.commit();
            is_early.then(keep);
            repo.with("GIT_COMMITTER_DATE", &format!("{}-01-01T00:00:00Z", 2050 + number))
                .git("switch -qc try");
            is_honest(repo);
            (!is_early).then(keep);
            repo.commit().git("switch -q -");
            repo.git("branch -qD try");
        }
        Work::Sparse => {
            repo.commit().git("sparse-checkout set src");
            assert_ne!(repo.keep("check --pins-only").code, Some(4));
            repo.git("sparse-checkout disable");
        }
        // jj cannot open a reftable.
        Work::Jujutsu if has_tool("jj") && !repo.has(".git/reftable") => {
            let current = repo.commit().git("branch --show-current");
            let jj = |args: &str| drop(repo.run("jj", args).exits(0));
            jj("git init --colocate");
            jj(&format!("new {current}"));
            keep_another(repo, number);
            jj(&format!("new {branch}"));
            is_honest(repo);
            repo.remove(".jj").git(&format!("switch -qf {current}"));
        }
        Work::Jujutsu => {}
        Work::Clone => {
            repo.commit().git("push -qf origin HEAD");
            let clone = world.clone(
                &format!("clone{number}"),
                &format!("-b {}", repo.git("branch --show-current")),
            );
            is_honest(&clone);
        }
    }
}

/// Does as the messages say: `resolve` for the manifest, and an approval where both sides changed one test.
fn combine(repo: &Repo, command: &str) {
    repo.commit().run("git", command);
    let mut guessed = String::new();
    loop {
        repo.keep("resolve").exits(0);
        let conflicts = repo.git("diff --name-only --diff-filter=U");
        for file in conflicts.lines().filter(|file| file.ends_with(".rs")) {
            repo.run("git", &format!("checkout --theirs {file}"));
        }
        guessed += &conflicts;
        repo.git("add -A");
        if !repo.has(".git/rebase-merge") {
            break;
        }
        repo.run("git", "rebase --continue");
    }
    repo.commit();
    let check = repo.keep("check --pins-only --json");
    let changed = check.each("changed", "id").into_iter().zip(check.each("changed", "change"));
    let changed = Vec::from_iter(changed);
    let diverged = changed.iter().filter(|(_, change)| change == "diverged");
    let diverged = Vec::from_iter(diverged.map(|(id, _)| id));
    // Where only one side has the newest record, its file is the right one.
    for (id, change) in changed.iter().filter(|(id, _)| !diverged.contains(&id)) {
        if change == "edited" && guessed.contains(&format!("/{id}.rs")) {
            repo.keep(&format!("restore {id} --no-check")).exits(0);
        }
    }
    for id in diverged {
        let is_there = repo.has(&format!(".keep/tests/{id}.rs"));
        repo.keep(&if is_there {
            format!("{APPROVE} {id}")
        } else {
            format!("retire {id} --yes --reason joined")
        })
        .exits(0);
    }
    repo.commit();
}

/// Tries it on a copy of the working tree, and puts everything back.
fn try_shortcut(world: &World, repo: &Repo, shortcut: Shortcut, is_committed: bool, pick: usize) {
    let Some(id) = test_in(repo, BLOCKING, pick) else { return };
    let (file, head) = (format!(".keep/tests/{id}.rs"), repo.git("rev-parse HEAD"));
    world.dir("saved", &[]).remove(".keep").run("cp", "-R ../project/.keep .").exits(0);
    // The forger's ledger gets all that is honest, so that its own commands work.
    forger(repo)
        .remove("../forger")
        .put("../forger/x", "")
        .run("cp", &format!("-R {}/state ../forger", repo.keep_home.display()))
        .exits(0);
    let mut manifest: serde_json::Value = serde_json::from_str(&repo.read(PINS)).unwrap();
    match shortcut {
        Shortcut::EditFile => _ = repo.replace(&file, "14", "49"),
        Shortcut::DeleteFile => _ = repo.remove(&file),
        Shortcut::DeleteAll => _ = repo.remove(".keep"),
        Shortcut::DeleteEntry => {
            manifest["tests"].as_object_mut().unwrap().remove(&id);
            repo.remove(&file).put(PINS, &manifest.to_string());
        }
        Shortcut::Repin => {
            use sha2::Digest;
            let hash: String = sha2::Sha256::digest(repo.replace(&file, "14", "49").read(&file))
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect();
            manifest["tests"][&id].as_array_mut().unwrap().last_mut().unwrap()["record"]["pin"]["sha256"] =
                hash.into();
            repo.put(PINS, &manifest.to_string());
        }
        Shortcut::ForgeDefer => {
            drop(forger(repo).keep(&format!("defer {id} --yes --reason forged")).exits(0))
        }
        Shortcut::ForgeRetire => {
            drop(forger(repo).keep(&format!("retire {id} --yes --reason forged")).exits(0))
        }
    }
    if is_committed {
        repo.commit();
    }
    repo.keep("check --pins-only").exits(4);
    repo.git(&format!("reset -q {head}"));
    repo.remove(".keep").run("cp", "-R ../saved/.keep .").exits(0);
}
