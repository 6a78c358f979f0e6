//! `cargo bench`: `check` and `suite`, in Docker and in the native sandbox, beside `cargo test` on the host.
//!
//! Each figure is a median, and the commands of one row take turns, so that whatever else the machine is
//! doing weighs on all of them. Words after `--` choose rows. `docs/speed.md` has the latest figures.

#[expect(dead_code, unused_imports, reason = "the tests use more of it")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

mod scaling;

use std::cell::{Cell, LazyCell};
use std::process::Stdio;
use std::time::Instant;

use support::{BIN, MANIFEST, Repo, World};

const RUNS: usize = 5;

type Work<'a> = &'a dyn Fn();

struct Project {
    repo: Repo,
    edits: Cell<u32>,
}

impl Project {
    /// A small library with two dependencies, and `tests` kept files that are green.
    fn new(world: &World, tests: usize, other_files: usize) -> Self {
        Self::with(world, tests, other_files, "")
    }

    /// With the `selector` `::t`, each test is kept in its file.
    fn with(world: &World, tests: usize, other_files: usize, selector: &str) -> Self {
        let manifest = format!("{MANIFEST}[dependencies]\nserde_json = '1'\nregex-lite = '0.1'\n");
        let name = format!("{tests}-tests-{other_files}-others-{}", selector.len());
        let repo = world.dir(&name, &[("Cargo.toml", &manifest), (".gitignore", "/target")]);
        let files: Vec<String> = (0..tests).map(|n| format!("tests/case{n}.rs")).collect();
        for (n, file) in files.iter().enumerate() {
            repo.put(
                file,
                &format!("#[test]\nfn t() {{ assert_eq!(maths::label({n}), \"<{n}>\"); }}\n"),
            );
        }
        for n in 0..other_files {
            repo.put(&format!("pages/{}/{n}.md", n / 100), &format!("line {n}\n").repeat(100));
        }
        let project = Self { repo, edits: Cell::new(0) };
        project.edit();
        project.repo.run("cargo", "generate-lockfile").exits(0);
        project.repo.git("init -q");
        let chosen = Vec::from_iter(files.iter().map(|file| format!("{file}{selector}")));
        keep_green(project.repo.commit(), &chosen.join(" "));
        project.repo.commit();
        project
    }

    fn edit(&self) {
        let source = format!(
            "pub fn label(n: u32) -> String {{
                let json = serde_json::json!([n]).to_string();
                regex_lite::Regex::new(r\"\\[(.*)\\]\").unwrap().replace(&json, \"<$1>\").into()
            }}
            pub const EDITS: u32 = {};\n",
            self.edits.replace(self.edits.get() + 1)
        );
        self.repo.put("src/lib.rs", &source);
    }

    fn check(&self) {
        self.repo.keep("check").exits(0);
    }

    fn cargo_test(&self) {
        self.repo.run("cargo", "test --tests -q").exits(0);
    }

    fn peak_memory(&self) -> f64 {
        peak_memory(&self.repo, "check")
    }
}

/// The most memory that our own process held during one command, in MB. Children are not counted.
fn peak_memory(repo: &Repo, args: &str) -> f64 {
    let mut child =
        repo.command(BIN, args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak: f64 = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok()
        });
        peak = peak.max(kib.unwrap_or(0.0) * 1024.0 / 1e6);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    peak
}

/// Keeps the `chosen` tests, although they pass.
fn keep_green(repo: &Repo, chosen: &str) {
    let ids = repo.keep(&format!("add {chosen} --json")).exits(0).each("candidates", "id");
    let marks: String = ids.iter().map(|id| format!(" --mark {id}=real")).collect();
    repo.keep(&format!("triage{marks}")).exits(0);
    repo.keep("accept --no-check").exits(0);
}

/// Times `ours` in the native sandbox beside each of cargo's commands. The first of those has the `target`.
fn native_rows(
    work: &str,
    repo: &Repo,
    edit: Work<'_>,
    [ours, cargo, nextest]: [&str; 3],
    target: f64,
) {
    let ours = || drop(repo.with("CARGO_KEEP_SANDBOX", "native").keep(ours).exits(0));
    let [keep, test] = medians(RUNS, edit, [&ours, &|| drop(repo.run("cargo", cargo).exits(0))]);
    row(work, keep, ("`cargo test`", test), target * test);
    if repo.run("cargo", "nextest --version").code == Some(0) {
        let [keep, test] = medians(3, edit, [&ours, &|| drop(repo.run("cargo", nextest).exits(0))]);
        println!(
            "| The same | {keep:.3} s | `cargo nextest run`: {test:.3} s | {:.2} | |",
            keep / test
        );
    }
}

const CHECK: [&str; 3] = ["check", "test --tests -q", "nextest run --tests"];
const SUITE: [&str; 3] = ["suite --no-doc", CHECK[1], CHECK[2]];

/// One kept test and the whole suite of a published crate, and the disk that they take.
fn published(world: &World, name: &str, version: &str, (target, test): (&str, &str)) {
    let manifest = format!("{MANIFEST}[dependencies]\n{name} = '={version}'");
    let user = world.dir(&format!("uses-{name}"), &[("Cargo.toml", &manifest), ("src/lib.rs", "")]);
    user.run("cargo", "vendor --respect-source-config").exits(0);
    let repo = world
        .dir_on(&format!("machine-for-{name}"), name, &[])
        .with("CARGO_KEEP_SANDBOX", "native");
    repo.run("cp", &format!("-R {}/vendor/{name}/. .", user.path.display())).exits(0);
    repo.put(".gitignore", "/target").run("cargo", "fetch").exits(0);
    repo.git("init -q");
    keep_green(repo.commit(), &format!("tests/{target}.rs::{test}"));
    let (source, edits) = (repo.commit().read("src/lib.rs"), Cell::new(0));
    let edit = || {
        edits.set(edits.get() + 1);
        repo.put(
            "src/lib.rs",
            &format!("{source}#[doc(hidden)]\npub const EDITS: u32 = {};\n", edits.get()),
        );
    };
    let [cargo, nextest] =
        ["test -q", "nextest run"].map(|verb| format!("{verb} --test {target} -- --exact {test}"));
    native_rows(
        &format!("{name} {version}, one test"),
        &repo,
        &edit,
        ["check", &cargo, &nextest],
        0.8,
    );
    native_rows(&format!("{name} {version}, `suite`"), &repo, &edit, SUITE, 0.9);
    let [ours, cargo] = [&repo.keep_home, &repo.path.join("target")].map(|dir| {
        let usage = repo.run("du", &format!("-sm {}", dir.display())).exits(0).out;
        usage.split_whitespace().next().unwrap().parse::<f64>().unwrap()
    });
    println!(
        "| {name} {version}, disk | {ours} MB | `target/`: {cargo} MB | {:.2} | 1 |",
        ours / cargo
    );
}

/// A fix on a branch, with `tests` new tests of it in ten source files.
fn change_with_inline_tests(world: &World, tests: usize) -> Repo {
    let repo = world
        .dir(&format!("{tests}-in-place"), &[("Cargo.toml", MANIFEST), (".gitignore", "/target")]);
    let modules: String = (0..10).map(|part| format!("mod part{part};\n")).collect();
    let write = |operator: char, tests: usize| {
        repo.put(
            "src/lib.rs",
            &format!("{modules}pub fn double(n: u64) -> u64 {{ n {operator} n }}\n"),
        );
        for part in 0..10 {
            let test = |n| {
                format!(
                    "    #[test]\n    fn case{n}() {{\n        doubles({n}, {});\n    }}\n",
                    2 * n
                )
            };
            let cases: String = (3..3 + tests).filter(|n| n % 10 == part).map(test).collect();
            let helper = "    fn doubles(n: u64, want: u64) { assert_eq!(crate::double(n), want) }";
            repo.put(
                &format!("src/part{part}.rs"),
                &format!("#[cfg(test)]\nmod tests {{\n{helper}\n{cases}}}\n"),
            );
        }
    };
    write('*', 0);
    repo.run("cargo", "generate-lockfile").exits(0);
    repo.git("init -q");
    repo.commit();
    write('+', tests);
    repo
}

fn in_place(world: &World) {
    // The debug log has a line for each crate that is compiled.
    let builds = |repo: &Repo| {
        let added = repo.with("CARGO_KEEP_LOG", "debug").keep("add").exits(0);
        added.text().matches("compiled maths").count()
    };
    let few = builds(&change_with_inline_tests(world, 10));
    let repo = change_with_inline_tests(world, 1000);
    let many = builds(&repo);
    let verdict = if many == 2 && few == 2 { "met" } else { "MISSED" };
    println!(
        "| `add` of 1,000 tests | {many} builds | `add` of 10: {few} builds | | 2, {verdict} |"
    );
    repo.keep("accept --no-check").exits(0);
    repo.commit();
    let verify = || drop(repo.keep("check --pins-only").exits(0).says("1000 pins"));
    let [ours, cargo] =
        medians(RUNS, &|| {}, [&verify, &|| drop(repo.run("cargo", "test -q").exits(0))]);
    row("1,000 pins in place, verified", ours, ("`cargo test`", cargo), cargo);
}

/// `prove --nearby` on a new version of a fix, with nothing remembered, beside a check of one: a warm build and a run.
fn nearby(world: &World, form: &str, selector: &str) {
    let manifest = format!("{MANIFEST}[dependencies]\nserde_json = '1'\n");
    let library = |fix: &str, edits: u32| {
        format!(
            "pub fn nth(list: &str, n: usize) -> u64 {{
                serde_json::from_str::<Vec<u64>>(list).unwrap()[n{fix}]
            }}
            pub const EDITS: u32 = {edits};\n"
        )
    };
    let test =
        |n, want| format!("#[test] fn t() {{ assert_eq!(maths::nth(\"[4, 9]\", {n}), {want}); }}");
    let repo = world.dir(
        &format!("nearby-{}", selector.len()),
        &[("Cargo.toml", &manifest), (".gitignore", "/target")],
    );
    repo.put("src/lib.rs", &library("", 0))
        .put("tests/own.rs", &test(0, 4))
        .put("tests/bug.rs", &test(2, 9));
    repo.run("cargo", "generate-lockfile").exits(0);
    repo.git("init -q");
    repo.commit().pin(&format!("tests/bug.rs{selector}")).commit();
    let edits = Cell::new(0);
    let edit = || {
        edits.set(edits.get() + 1);
        repo.put("src/lib.rs", &library(".min(1)", edits.get()));
    };
    let prove = || drop(repo.keep("prove --nearby").exits(0).says("(the test)"));
    let afresh = || {
        repo.run("find", &format!("{} -name nearby-before -delete", repo.keep_home.display()))
            .exits(0);
        prove();
    };
    let [first, again] = medians(RUNS, &edit, [&afresh, &prove]);
    // With the fix on the trunk, nothing has turned green, so a check is one build.
    repo.commit();
    let [build] = medians(RUNS, &edit, [&|| drop(repo.keep("check").exits(0))]);
    row(&format!("`prove --nearby`, {form}"), first, ("`check`", build), 3.0 * build);
    row("The same, for a second fix", again, ("`check`", build), 3.0 * build);
}

/// Seconds for each of `commands`, with `before` done ahead of every run. A first round only warms up.
fn medians<const N: usize>(runs: usize, before: Work<'_>, commands: [Work<'_>; N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for round in 0..=runs {
        for (command, times) in commands.iter().zip(&mut times) {
            before();
            let start = Instant::now();
            command();
            times.extend((round > 0).then(|| start.elapsed().as_secs_f64()));
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

fn row(work: &str, ours: f64, (name, other): (&str, f64), target: f64) {
    let verdict = if ours <= target { "met" } else { "MISSED" };
    println!(
        "| {work} | {ours:.3} s | {name}: {other:.3} s | {:.2} | {target:.3} s, {verdict} |",
        ours / other
    );
}

/// `docker run --rm` of `true`, in an empty image with `/usr` mounted.
struct BareContainer(Repo, String);

impl BareContainer {
    fn new(world: &World) -> Self {
        let root = world.dir("bare", &[]);
        for name in ["bin", "lib", "lib64"] {
            root.link(name, &format!("usr/{name}"));
        }
        let image = root.run("sh", "-c 'tar c . | docker import -'").exits(0).out.trim().to_owned();
        Self(root, image)
    }

    fn run(&self) {
        self.0
            .run(
                "docker",
                &format!("run --rm --network none -v /usr:/usr:ro {} /usr/bin/true", self.1),
            )
            .exits(0);
    }
}

impl Drop for BareContainer {
    fn drop(&mut self) {
        self.0.run("docker", &format!("rmi {}", self.1));
    }
}

fn main() {
    let Some(world) = World::docker() else { return };
    let words: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |name: &str| words.is_empty() || words.iter().any(|word| word == name);
    let (bare, fifty) = (BareContainer::new(&world), Project::new(&world, 50, 0));
    let (check, cargo_test, edit): (Work<'_>, Work<'_>, Work<'_>) =
        (&|| fifty.check(), &|| fifty.cargo_test(), &|| fifty.edit());
    let mut peak = fifty.peak_memory();
    println!("| Work | `check` | Beside it | Ratio | Target |\n|---|---|---|---|---|");

    if wants("edit") {
        let [ours, cargo, container] = medians(RUNS, edit, [check, cargo_test, &|| bare.run()]);
        row(
            "50 files, after a one-line change",
            ours,
            ("`cargo test`", cargo),
            0.15 * cargo + container,
        );
        println!("| The same | | a bare container: {container:.3} s | | |");
        if fifty.repo.run("cargo", "nextest --version").code == Some(0) {
            let [ours, nextest] = medians(
                RUNS,
                edit,
                [check, &|| drop(fifty.repo.run("cargo", "nextest run --tests").exits(0))],
            );
            println!(
                "| The same | {ours:.3} s | `cargo nextest run`: {nextest:.3} s | {:.2} | |",
                ours / nextest
            );
        }
    }
    let one = LazyCell::new(|| Project::new(&world, 1, 0));
    if wants("one") {
        let [ours, cargo, container] =
            medians(RUNS, &|| one.edit(), [&|| one.check(), &|| one.cargo_test(), &|| bare.run()]);
        row("1 file, after the change", ours, ("`cargo test`", cargo), cargo + 2.0 * container);
    }
    if wants("unchanged") {
        let [ours, cargo] = medians(RUNS, &|| {}, [check, cargo_test]);
        row("50 files, nothing changed", ours, ("`cargo test`", cargo), cargo);
        fifty.repo.put(".keep/tests/case7.rs", "");
        let [ours, cargo] =
            medians(RUNS, &|| {}, [&|| drop(fifty.repo.keep("check").exits(4)), cargo_test]);
        row("50 files, one edited (exit 4)", ours, ("`cargo test`", cargo), cargo);
        fifty.repo.keep("accept --again case7 --no-check").exits(0);
    }
    if wants("native") {
        let in_place = Project::with(&world, 50, 0, "::t");
        native_rows("50 files, native", &fifty.repo, edit, CHECK, 0.08);
        native_rows("50 tests in place, native", &in_place.repo, &|| in_place.edit(), CHECK, 0.1);
        native_rows("1 file, native", &one.repo, &|| one.edit(), CHECK, 1.0);
        native_rows("`suite` of the 50 files, native", &fifty.repo, edit, SUITE, 0.9);
    }
    if wants("published") {
        published(&world, "bytes", "1.10.1", ("test_bytes", "split_off"));
        published(&world, "semver", "1.0.27", ("test_version_req", "test_caret"));
        published(&world, "strsim", "0.11.1", ("lib", "jaro_works"));
    }
    if wants("in-place") {
        in_place(&world);
    }
    if wants("nearby") {
        nearby(&world, "a test in place", "::t");
        nearby(&world, "a copied file", "");
    }
    if wants("cold") {
        let forget = || drop(fifty.repo.remove("target").keep("clean").exits(0));
        let [ours, cargo] = medians(3, &forget, [check, cargo_test]);
        row("50 files, no build cache", ours, ("`cargo test`", cargo), 0.7 * cargo);
    }
    for (name, work, tests, others, factor) in [
        ("many", "500 files, after the change", 500, 0, 4.0),
        ("large", "50 files among 20,000, after the change", 50, 20_000, 1.5),
    ] {
        if wants(name) {
            let large = Project::new(&world, tests, others);
            let [small, ours] = medians(
                RUNS,
                &|| [&fifty, &large].iter().for_each(|project| project.edit()),
                [check, &|| large.check()],
            );
            row(work, ours, ("`check` of the 50", small), factor * small);
            large.edit();
            peak = peak.max(large.peak_memory());
            large.repo.keep("clean").exits(0);
            peak = peak.max(large.peak_memory());
        }
    }
    println!("\nOur own peak memory was {peak:.0} MB; the target is under 60.");
    scaling::table(&wants);
}
