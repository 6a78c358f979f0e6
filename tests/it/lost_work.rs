//! Files that are saved while a command runs, directories that are in use, and what a killed command leaves.

use std::process::{Child, Stdio};

use crate::support::*;

/// Holds a test or an agent at one point, so that something can be done meanwhile.
struct Gate(Repo);

impl Gate {
    fn new(world: &World) -> Self {
        Self(world.dir("gate", &[]))
    }

    fn as_rust(&self) -> String {
        let dir = self.0.path.display();
        format!(
            "std::fs::write(\"{dir}/reached\", \"\").unwrap(); \
             while std::fs::metadata(\"{dir}/open\").is_err() {{ std::thread::yield_now() }}"
        )
    }

    fn as_shell(&self) -> String {
        format!(
            "touch {0}/reached; until [ -e {0}/open ]; do sleep 0.05; done",
            self.0.path.display()
        )
    }

    fn start(&self, repo: &Repo, args: &str) -> Child {
        let child = repo
            .command(BIN, args)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        wait_until("the gate was reached", || self.0.has("reached"));
        child
    }

    /// Runs the command, and does `meanwhile` while it waits at the gate.
    fn during(&self, repo: &Repo, args: &str, meanwhile: impl FnOnce()) -> Reply {
        let child = self.start(repo, args);
        meanwhile();
        self.0.put("open", "");
        Reply::new(args.into(), child.wait_with_output().unwrap())
    }
}

#[test]
fn a_file_that_is_saved_while_it_is_being_added_stays() {
    for (file, command) in
        [("tests/slow.rs", "add --move tests/slow.rs"), (".keep/inbox/slow.rs", "triage")]
    {
        let world = World::local();
        let gate = Gate::new(&world);
        let test = format!("#[test] fn t() {{ {} panic!() }}", gate.as_rust());
        let repo = world.committed(&[]);
        repo.put(file, &test);
        gate.during(&repo, command, || _ = repo.put(file, "// saved"))
            .exits(0)
            .says("was saved while");
        assert_eq!(repo.read(file), "// saved");
    }
}

#[test]
fn a_moved_test_that_does_not_build_stays_and_keeps_its_id() {
    let world = World::local();
    let repo = world.committed(&[("tests/twice.rs", "#[test] fn t() { nope() }")]);
    repo.keep("add --move tests/twice.rs").exits(0).says("stays where it is");
    let again = repo.put("tests/twice.rs", TEST).keep("add --move tests/twice.rs --json").exits(0);
    assert_eq!(again.each("candidates", "id"), ["twice"]);
    assert!(!repo.has("tests/twice.rs"));
}

#[test]
fn clean_spares_the_copy_of_a_working_agent() {
    let world = World::local();
    let (repo, gate) = (world.red(), Gate::new(&world));
    let agent = Agent::new(&world, &[&(writes("src/lib.rs", FIX) + &gate.as_shell())]);
    gate.during(&repo, &format!("fix {agent}"), || {
        drop(repo.keep("clean").exits(0).says("an agent is working"))
    })
    .exits(0);
    assert_eq!(repo.read("src/lib.rs"), FIX);
}

#[test]
fn what_a_killed_command_leaves_is_swept_by_the_next() {
    let world = World::local();
    let (repo, gate) = (world.green(), Gate::new(&world));
    let temporary = || std::fs::read_dir(world.path().with_file_name("tmp")).unwrap().count();
    repo.put("tests/slow.rs", &format!("#[test] fn t() {{ {} }}", gate.as_rust()));
    let mut child = gate.start(&repo, "add tests/slow.rs");
    repo.keep("show twice").exits(0);
    assert!(temporary() > 0, "a directory that is in use must stay");
    child.kill().and_then(|()| child.wait()).unwrap();
    let litter = ["src/.keep-tmpA1x9Qz", ".keep/.keep-tmpB2x9Qz", ".keep/tests/.keep-tmpC3x9Qz"];
    litter.iter().for_each(|path| _ = repo.put(path, "half"));
    repo.put(".keep-tmp-notes.md", "mine").keep("status").exits(0);
    assert!(repo.has(".keep-tmp-notes.md"));
    assert_eq!((litter.map(|path| repo.has(path)), temporary()), ([false; 3], 0));

    repo.keep("retire twice --yes --reason gone").exits(0);
    repo.put(KEPT, TEST).keep("status").exits(0);
    assert!(!repo.has(KEPT));
    repo.put(KEPT, "// Someone's work.").keep("status");
    assert!(repo.has(KEPT));
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let world = World::local();
    world
        .green()
        .run("sh", "-c 'cargo-keep check --pins-only --json >/dev/full'")
        .exits(2)
        .says("cannot write the output");
}

#[test]
fn the_cache_of_a_checkout_that_is_gone_is_removed_and_a_cache_over_the_limit_is_announced() {
    let world = World::local();
    let repo = world.green();
    repo.git("worktree add -q ../linked -b topic");
    world.dir("linked", &[]).keep("check").exits(0);
    repo.git("worktree remove ../linked");
    let caches = || std::fs::read_dir(repo.keep_home.join("cache/checkouts")).unwrap().count();
    let limit = |mib: u32| {
        std::fs::write(repo.keep_home.join("config.toml"), format!("cache-limit = {mib}")).unwrap()
    };
    limit(5000);
    repo.keep("check").exits(0).omits("Removing");
    assert_eq!(caches(), 1);
    limit(1);
    repo.keep("check --no-cache").exits(0).says("raise `cache-limit`");
}

#[test]
fn the_binary_of_an_earlier_candidate_does_not_stay_in_the_cache() {
    let world = World::local();
    let repo = world.committed(&[("tests/first.rs", TEST)]);
    let built =
        || repo.run("find", &format!("{} -path '*debug*first*'", repo.keep_home.display())).out;
    repo.keep("add tests/first.rs").exits(0);
    assert_ne!(built(), "");
    repo.keep("add tests/twice.rs").exits(0);
    assert!(!built().contains("/deps/") && !built().contains("/incremental/"), "{}", built());
}

#[test]
fn a_second_repair_waits_for_the_first() {
    let world = World::local();
    let (repo, gate) = (world.red(), Gate::new(&world));
    let agent = Agent::new(&world, &[&(writes("src/lib.rs", FIX) + &gate.as_shell())]);
    let mut second = None;
    let queue = || {
        let log = std::fs::File::create(world.path().join("second")).unwrap();
        second = repo
            .command(BIN, &format!("fix {agent}"))
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .ok();
        wait_until("the second one waits", || repo.read("../second").contains("its coding agent"));
    };
    gate.during(&repo, &format!("fix {agent}"), queue).exits(0);
    assert!(second.unwrap().wait().unwrap().success());
    assert_eq!(agent.calls(), 1);
}
