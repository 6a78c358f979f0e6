//! Time and memory at the usual size of a job, and at ten times that size. Neither may grow more than twelve times.

use serde_json::Value;

use crate::support::{BUG, FIX, MANIFEST, PINS, Repo, TEST, World, named};
use crate::{medians, peak_memory};

const MOST_GROWTH: f64 = 12.0;

/// A command, with the step that readies its project for each run.
struct Job {
    repo: Repo,
    args: String,
    code: i32,
    prepare: Box<dyn Fn(&Repo)>,
}

impl Job {
    fn new(repo: Repo, args: &str, code: i32, prepare: impl Fn(&Repo) + 'static) -> Self {
        Self { repo, args: args.to_owned(), code, prepare: Box::new(prepare) }
    }

    fn run(&self) {
        self.repo.keep(&self.args).exits(self.code);
    }
}

/// Removes the caches with this name, so that their work is done again.
fn forget(name: &'static str) -> impl Fn(&Repo) {
    move |repo| {
        drop(
            repo.run(
                "find",
                &format!("{} -name {name} -prune -exec rm -r {{}} +", repo.keep_home.display()),
            )
            .exits(0),
        )
    }
}

fn changed_functions(world: &World, size: usize) -> Job {
    let library = |first: &str, step: usize| {
        first.to_owned()
            + &String::from_iter(
                (0..size)
                    .map(|n| format!("pub fn f{n}(a: usize) -> usize {{ a + {} }}\n", n + step)),
            )
    };
    let repo = world.pinned(&[("src/lib.rs", &library(BUG, 0))]);
    repo.put("src/lib.rs", &library(FIX, 1));
    Job::new(repo, "check", 0, forget("suspects"))
}

/// One commit in twenty adds an entry to the manifest.
fn commits(world: &World, size: usize) -> Job {
    let repo = world.published(&[]);
    let files = Vec::from_iter((0..size / 20).map(|n| format!("tests/case{n}.rs")));
    files.iter().for_each(|file| _ = repo.put(file, TEST));
    let whole: Value = serde_json::from_str(&repo.pin(&files.join(" ")).read(PINS)).unwrap();
    let mut stream = String::new();
    for n in 0..size {
        let (path, text) = if n % 20 == 0 {
            let mut manifest = whole.clone();
            manifest["tests"] =
                whole["tests"].as_object().unwrap().clone().into_iter().take(n / 20 + 1).collect();
            (PINS, format!("{manifest:#}\n"))
        } else {
            ("notes", n.to_string())
        };
        let parent = if n == 0 { "from refs/heads/main^0\n" } else { "" };
        stream += &format!(
            "commit refs/heads/main\ncommitter T <t@example.com> {n} +0000\ndata 0\n{parent}M 644 inline {path}\ndata {}\n{text}\n",
            text.len()
        );
    }
    repo.put("../stream", &stream).run("sh", "-c 'git fast-import --quiet <../stream'").exits(0);
    // The first run on a machine is in a new clone, which has its objects packed as deltas. fast-import makes none here.
    repo.git("repack -adfq");
    repo.publish();
    Job::new(repo, "check --pins-only", 0, forget("walks"))
}

fn records(world: &World, size: usize) -> Job {
    let repo = world.red();
    for n in 0..size / 2 {
        repo.keep(&format!("defer twice --yes --reason {n}")).exits(0);
        repo.keep("defer --undo twice").exits(0);
    }
    Job::new(repo, "check --pins-only", 0, |_| {})
}

/// Each branch is at a commit of its own, and one approval has not been pushed.
fn remote_branches(world: &World, size: usize) -> Job {
    let repo = world.red();
    for n in 0..size {
        let commit = repo.git(&format!("commit-tree -p HEAD -m {n} HEAD^{{tree}}"));
        repo.git(&format!("update-ref refs/remotes/origin/topic{n} {commit}"));
    }
    repo.with("CARGO_KEEP_HOME", &format!("{}/other", world.path().display()))
        .keep("defer twice --yes --reason later")
        .exits(0);
    Job::new(repo, "status", 0, |_| {})
}

/// Each member has a kept test, and one member changes.
fn members(world: &World, size: usize) -> Job {
    let repo =
        world.committed(&[("Cargo.toml", &format!("{MANIFEST}[workspace]\nmembers = ['m*']"))]);
    let tests = Vec::from_iter((0..size).map(|n| format!("m{n}/tests/t{n}.rs")));
    for (n, test) in tests.iter().enumerate() {
        repo.put(&format!("m{n}/Cargo.toml"), &named(&format!("m{n}"), ""))
            .put(&format!("m{n}/src/lib.rs"), FIX);
        repo.put(test, &TEST.replace("maths", &format!("m{n}")));
    }
    crate::keep_green(repo.commit(), &tests.join(" "));
    repo.commit();
    Job::new(repo, "check", 0, |repo| {
        _ = repo.put("m0/src/lib.rs", &(repo.read("m0/src/lib.rs") + "\n"))
    })
}

fn files_under_fix(world: &World, size: usize) -> Job {
    let repo = world.red();
    (0..size).for_each(|n| _ = repo.put(&format!("pages/{}/{n}.md", n / 100), &n.to_string()));
    repo.publish().put("../fixed.rs", FIX);
    let args = format!("fix --agent 'cp {}/fixed.rs src/lib.rs'", world.path().display());
    Job::new(repo, &args, 0, |repo| _ = repo.put("src/lib.rs", BUG))
}

fn log(world: &World, megabytes: usize) -> Job {
    let repo = world.committed(&[]);
    let run = repo.run("sh", "-c 'cargo test 2>&1'").out;
    let run = String::from_iter(run.lines().map(|line| format!("[job 1] {line}\n")));
    repo.put("../log", &run.repeat(megabytes * 1_000_000 / run.len()));
    Job::new(repo, "suite --from-log ../log", 1, |_| {})
}

/// Measures the jobs that `wants` picks by one of the words in their descriptions.
pub fn table(wants: &dyn Fn(&str) -> bool) {
    println!(
        "\n| Size of the job | Usual | Ten times | Time | Memory | |\n|---|--:|--:|--:|--:|---|"
    );
    for (what, size, make) in [
        ("changed functions", 500, changed_functions as fn(&World, usize) -> Job),
        ("commits, with an entry for each 20", 2000, commits),
        ("records in an entry", 20, records),
        ("remote branches", 30, remote_branches),
        ("members", 10, members),
        ("files under `fix`", 1000, files_under_fix),
        ("MB of log", 10, log),
    ] {
        if !wants("scaling") && !what.split([' ', ',']).any(wants) {
            continue;
        }
        let worlds = [World::local(), World::local()];
        let jobs = [make(&worlds[0], size), make(&worlds[1], 10 * size)];
        let prepare = || jobs.iter().for_each(|job| (job.prepare)(&job.repo));
        let [small, large] = medians(3, &prepare, [&|| jobs[0].run(), &|| jobs[1].run()]);
        prepare();
        let [less, more] = jobs.each_ref().map(|job| peak_memory(&job.repo, &job.args));
        let (time, memory) = (large / small, more / less);
        let verdict = if time.max(memory) <= MOST_GROWTH { "met" } else { "MISSED" };
        println!(
            "| {size} {what} | {small:.2} s, {less:.0} MB | {large:.2} s, {more:.0} MB | {time:.1} | {memory:.1} | {verdict} |"
        );
    }
}
