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
    let lines =
        help.split("\nOptions:").next().unwrap().lines().filter_map(|line| line.strip_prefix("  "));
    // An everyday command has a line to itself, and the others follow the titles of their groups.
    let names = |line: &str| match line.starts_with(char::is_lowercase) {
        true => Vec::from_iter(line.split(' ').take(1).map(str::to_owned)),
        false => line[16..].split(' ').map(str::to_owned).collect(),
    };
    lines.flat_map(names).collect()
}

#[test]
fn all_help_fits_80_columns_and_the_commands_fit_one_screen() {
    let world = World::local();
    let repo = world.dir("empty", &[]);
    assert!(repo.keep("--help").out.lines().position(|line| line == "Options:").unwrap() < 24);
    for command in commands(&repo).iter().map(String::as_str).chain([""]) {
        let help = repo.keep(&format!("{command} --help")).exits(0).out;
        assert_eq!(help.lines().find(|line| line.chars().count() > 80), None);
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|page| format!("docs/{}", page.unwrap().file_name().display()));
    let link = regex::Regex::new(r"\]\(([^)#]*)#?([^)]*)\)").unwrap();
    for page in pages
        .filter(|page| page.ends_with(".md"))
        .chain(["README.md".into(), "CHANGELOG.md".into()])
    {
        for (_, [file, anchor]) in link.captures_iter(&ours(&page)).map(|found| found.extract()) {
            let target = if file.is_empty() {
                Path::new(&page).into()
            } else {
                Path::new(&page).with_file_name(file)
            };
            let text = ours(target.to_str().unwrap())
                .to_lowercase()
                .replace(|c: char| c.is_ascii_punctuation() && !"#-".contains(c), "");
            let has_anchor = text.lines().any(|line| {
                line.starts_with('#')
                    && line.trim_start_matches(['#', ' ']).replace(' ', "-") == anchor
            });
            assert!(
                Path::new(ROOT).join(&target).exists() && (anchor.is_empty() || has_anchor),
                "{page}: {file}#{anchor}"
            );
        }
    }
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
    let script = "COMP_WORDS=(cargo keep fix --dry); COMP_CWORD=3; _cargo__keep_or_cargo cargo --dry fix; echo $COMPREPLY
                  COMP_WORDS=(cargo bui); COMP_CWORD=1; _cargo__keep_or_cargo cargo bui cargo";
    let of_cargo = "_cargo() { echo cargo; }; complete -F _cargo cargo";
    repo.put(
        "try",
        &format!("{of_cargo}\n{}\n{script}", repo.keep("completions bash").exits(0).out),
    );
    assert_eq!(repo.run("bash", "try").exits(0).out, "--dry-run\ncargo\n");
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

/// Follows the walk-through of `page`: each line of its console blocks that is not a command must be printed by the
/// command before it. It returns the project.
fn follow(world: &World, page: &str) -> Repo {
    let files = [
        ("Cargo.toml", &*ours("templates/demo/manifest.toml")),
        ("src/lib.rs", &ours("templates/demo/buggy.rs")),
    ];
    let repo = world.dir("checkout", &files);
    repo.git("init -q");
    let (readme, mut ran) = (ours(page), 0);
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
    assert!(ran >= 3);
    repo
}

#[test]
fn getting_started_prints_what_it_shows() {
    follow(&World::either(), "docs/getting-started.md").keep("check").exits(0);
}

/// The README's picture is of the steps after its walk-through. `docs/picture.sh` draws it anew.
#[test]
fn the_readme_prints_what_it_shows() {
    let world = World::either();
    let repo = follow(&world, "README.md");
    let mut screen = String::new();
    let mut run = |story: &str, args: &str, code| {
        let printed = repo.keep(&format!("{args} --color always")).exits(code).out;
        screen +=
            &format!("\x1b[2m# {story}\x1b[0m\n\x1b[1m$ cargo keep {args}\x1b[0m\n{printed}\n");
    };
    repo.replace("src/lib.rs", "discount.min(100)", "discount").replace(
        "src/lib.rs",
        ", 0)",
        ", -500)",
    );
    run("The bug comes back, and the test is changed to agree with it.", "check", 4);
    run("Put the test back.", "restore --no-check", 0);
    run("Now the bug shows.", "check", 1);
    if std::env::var_os("CARGO_KEEP_TEST_BLESS").is_some() {
        is_current("docs/picture.svg", &anstyle_svg::Term::new().render_svg(screen.trim_end()));
    }
    // Times and versions differ, so the picture is compared only by what it suggests.
    for line in screen.lines().filter_map(|line| line.split_once(": cargo keep ")) {
        assert!(ours("docs/picture.svg").contains(line.1), "docs/picture.svg is out of date");
    }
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
