//! The jobs that `init --ci` writes. Their shell lines are run here, but the services themselves are not.

use crate::support::*;

const WORKFLOW: &str = ".github/workflows/keep.yml";
const INIT: &str = "init --ci --install-from https://example.com/keep.git";

#[test]
fn a_job_needs_a_source_and_a_later_one_replaces_only_that() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.keep("init --ci").exits(2).says("--install-from");
    repo.keep("init --ci --install-from 'https://example.com/a;b'").exits(2);
    assert!(!repo.has(WORKFLOW));
    repo.keep(INIT).exits(0);
    let edited = repo.replace(WORKFLOW, "part: [1]", "part: [1, 2]").read(WORKFLOW);
    repo.keep("init --ci").exits(0).says("Unchanged");
    repo.keep("init --ci --install-from https://example.com/other.git").exits(0);
    assert_eq!(repo.read(WORKFLOW), edited.replace("keep.git", "other.git"));

    repo.put(WORKFLOW, "- run: cargo install --locked cargo-keep@0.1.0\r\n")
        .keep("init --ci")
        .exits(2);
    repo.keep(INIT).exits(0);
    assert_eq!(
        repo.read(WORKFLOW),
        "- run: cargo install --locked --git https://example.com/keep.git cargo-keep\r\n"
    );
}

#[test]
fn the_workflow_passes_actionlint_and_pins_each_action() {
    let world = World::local();
    let repo = world.published(&[]);
    repo.within("src").keep(INIT).exits(0).says("/.keep/ @");
    let workflow = repo.read(WORKFLOW);
    assert!(workflow.contains("branches: [\"main\"]"), "{workflow}");
    let pinned = regex::Regex::new("uses: [a-z/]+@[0-9a-f]{40} ").unwrap();
    assert_eq!(pinned.find_iter(&workflow).count(), workflow.matches("uses: ").count());
    if has_tool("actionlint") {
        repo.run("actionlint", "").exits(0);
    }
}

#[test]
fn each_job_passes_with_nothing_kept_or_no_commit_before_and_fails_on_a_removal() {
    for (service, file) in [("github", WORKFLOW), ("gitlab", ".gitlab/keep.yml")] {
        let world = World::local();
        let repo = world.published(&[]).with("MANIFEST", "Cargo.toml").with("PARTITION", "1/1");
        repo.keep(&INIT.replace("--ci", &format!("--ci {service}"))).exits(0);
        let job = repo.read(file).replace("target/keep-tool/bin/", "");
        let lines = job.lines().map(|line| line.trim_start_matches([' ', '-']));
        let script = Vec::from_iter(
            lines.filter(|line| line.starts_with("base=") || line.starts_with("cargo-keep check")),
        );
        repo.put("../job", &script.join("\n"));
        let run = |before: &str| {
            repo.with("BEFORE", before)
                .with("CI_COMMIT_BEFORE_SHA", before)
                .run("bash", "-e ../job")
        };
        run(&"0".repeat(40)).exits(0).says("Nothing");
        repo.pin("tests/twice.rs").publish();
        run("").exits(1);
        let before = repo.put("src/lib.rs", FIX).publish().git("rev-parse HEAD");
        run(&"1".repeat(40)).exits(0).says("Passed");
        repo.remove(".keep").publish();
        run(&before).exits(1).says("was dropped");
    }
}
