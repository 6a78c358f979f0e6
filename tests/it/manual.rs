//! What is published beside the program: schemas, the reference, the README, the package and old formats.
//!
//! `CARGO_KEEP_TEST_BLESS=1 cargo test manual::` writes the generated files anew.

use std::path::Path;

use crate::support::*;

fn ours(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap_or_default()
}

#[track_caller]
fn is_current(path: &str, text: &str) {
    if std::env::var_os("CARGO_KEEP_TEST_BLESS").is_some() {
        std::fs::write(Path::new(ROOT).join(path), text).unwrap();
    }
    assert!(
        ours(path) == text,
        "{path} is out of date; the top of this file says how to make it again"
    );
}

fn commands(repo: &Repo) -> Vec<String> {
    let help = repo.keep("--help").exits(0).out;
    let listed =
        help.split("\nOptions:").next().unwrap().lines().filter_map(|line| line.strip_prefix("  "));
    listed
        .filter_map(|line| line.split(' ').next())
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_schemas_are_those_of_the_types() {
    let world = World::local();
    let repo = world.dir("empty", &[]);
    for name in ["manifest", "config", "findings", "output"] {
        is_current(
            &format!("schemas/{name}.json"),
            &repo.keep(&format!("schema {name}")).exits(0).out,
        );
    }
    for command in commands(&repo) {
        let bare = serde_json::json!({ "schema_version": 1, "command": command, "result": "pass", "exit_code": 0 });
        assert!(conforms(&bare, "output").is_err(), "the schema says nothing of `{command}`");
    }
}

#[test]
fn the_reference_is_what_help_prints() {
    let world = World::local();
    let repo = world.dir("empty", &[]);
    let block = |help: &str| {
        format!(
            "```text\n{}\n```\n",
            help.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
        )
    };
    let mut page = format!(
        "# Reference\n\nThis page is made from `--help`.\n\n{}",
        block(&repo.keep("--help").out)
    );
    for command in commands(&repo) {
        let help = repo.keep(&format!("{command} -h")).exits(0).out;
        page += &format!(
            "\n## {command}\n\n{}",
            block(help.split("Options for every command:").next().unwrap())
        );
    }
    is_current("docs/reference.md", &page);
}

#[test]
fn completions_complete() {
    let world = World::local();
    let repo = world.dir("empty", &[]);
    let script = "COMP_WORDS=(cargo-keep fix --dry); COMP_CWORD=2; _cargo__keep cargo-keep --dry fix; echo $COMPREPLY";
    repo.put("try", &format!("{}\n{script}", repo.keep("completions bash").exits(0).out));
    assert_eq!(repo.run("bash", "try").exits(0).out, "--dry-run\n");
}

#[test]
fn the_man_page_has_every_command() {
    let world = World::local();
    let repo = world.dir("empty", &[]);
    let page = repo.keep("completions man").exits(0).out;
    assert!(
        commands(&repo)
            .iter()
            .all(|name| page.contains(&format!("CARGO KEEP {}", name.to_uppercase())))
    );
}

/// Each line of the README's console blocks that is not a command must be printed by the command before it.
#[test]
fn the_readme_walk_through_prints_what_it_shows() {
    let world = World::either();
    let files = [
        ("Cargo.toml", &*ours("templates/demo/manifest.toml")),
        ("src/lib.rs", &ours("templates/demo/buggy.rs")),
    ];
    let repo = world.dir("checkout", &files);
    repo.git("init -q");
    let (readme, mut ran) = (ours("README.md"), 0);
    let blocks =
        |kind| readme.split(kind).skip(1).map(|rest: &str| rest.split("```").next().unwrap());
    repo.commit().put("src/lib.rs", blocks("```rust\n").next().unwrap());
    for step in blocks("```console\n").flat_map(|block| block.split("$ ").skip(1)) {
        let (command, shown) = step.split_once('\n').unwrap();
        let printed = repo.run("sh", &format!("-c {}", shlex::try_quote(command).unwrap())).text();
        // The sandbox, the toolchain and the time differ from one machine to the next.
        let lasting = |text: &str| -> Vec<String> {
            text.lines().map(|line| line.split(" in ").next().unwrap().trim().to_owned()).collect()
        };
        assert_eq!(lasting(&printed), lasting(shown), "{command}\n{printed}");
        ran += 1;
    }
    assert!(ran >= 5);
    repo.keep("check").exits(1);
}

#[test]
fn the_package_holds_every_file_that_the_program_is_built_from() {
    let output = std::process::Command::new(env!("CARGO"))
        .args(["package", "--list", "--allow-dirty", "--offline"])
        .current_dir(ROOT)
        .output();
    let listed = Reply::new("cargo package".into(), output.unwrap()).exits(0).out;
    let all = ["src", "templates"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(Path::new(ROOT).join(folder)));
    for file in all.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let path = file.path().strip_prefix(ROOT).unwrap().to_str().unwrap();
        assert!(listed.lines().any(|line| line == path), "{path} is not packaged");
    }
}

#[test]
fn the_release_workflow_is_valid_and_makes_the_files_that_binstall_looks_for() {
    let manifest: toml::Table = ours("Cargo.toml").parse().unwrap();
    let url = manifest["package"]["metadata"]["binstall"]["pkg-url"].as_str().unwrap();
    let name = url.rsplit('/').next().unwrap().replace("{ target }", "$TARGET");
    assert!(ours(".github/workflows/release.yml").contains(&name));
    if has_tool("actionlint") {
        World::local()
            .dir("empty", &[])
            .run("actionlint", &format!("{ROOT}/.github/workflows/release.yml"))
            .exits(0);
    }
}

/// The fixture is never edited. A new format gets a directory of its own beside it.
#[test]
fn what_format_1_stored_opens_whole() {
    let world = World::local();
    let repo = world.dir("project", &[("Cargo.toml", MANIFEST), ("src/lib.rs", FIX)]);
    repo.run("cp", &format!("-R {ROOT}/tests/fixtures/format-1/keep .keep")).exits(0);
    repo.git("init -q");
    let check = repo.commit().keep("check --json").exits(0);
    assert_eq!(check.each("tests", "id"), ["helped", "later", "twice"]);
    assert_eq!(check.each("tests", "deferred"), ["false", "true", "false"]);
    assert_eq!(
        repo.keep("show twice --json").each("records", "action"),
        ["accept", "edit", "defer", "undo"]
    );
    assert_eq!(repo.keep("show gone --json").json()["state"], "retired");
    assert_eq!(repo.keep("triage --json").each("candidates", "answer"), ["never"]);
    repo.keep("review --finding x --print-prompt").exits(0).says("squares are meant");

    repo.keep("fix --dry-run").exits(0);
    let repairs = std::fs::read_dir(repo.keep_home.join("state/repairs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    repo.put(
        &format!("{}/run/journal.json", repairs.display()),
        &ours("tests/fixtures/format-1/journal.json"),
    );
    assert_eq!(repo.keep("report --json").exits(0).each("cycles", "outcome"), ["undone", "green"]);
}
