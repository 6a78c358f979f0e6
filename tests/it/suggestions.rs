//! Each command that a `help:` or `Next` line suggests works in the state that printed it.

use crate::support::*;

/// Gives a project, in a state in which the command makes suggestions.
type Scene = (fn(&World) -> Repo, &'static str);

fn with(repo: Repo, steps: impl FnOnce(&Repo)) -> Repo {
    steps(&repo);
    repo
}

fn with_candidate(world: &World) -> Repo {
    with(world.committed(&[]), |repo| drop(repo.keep("add tests/twice.rs")))
}

const SCENES: &[Scene] = &[
    (|world| world.committed(&[]), "status"),
    (|world| world.committed(&[]), "check"),
    (|world| world.committed(&[]), "accept"),
    (|world| world.committed(&[]), "doctor"),
    (|world| world.committed(&[]), "add tests/twice.rs"),
    (
        |world| {
            with(world.committed(&[]), |repo| {
                _ = repo.put("src/lib.rs", FIX).put("tests/new.rs", TEST)
            })
        },
        "prove --change",
    ),
    (with_candidate, "triage"),
    (with_candidate, "triage --mark twice=real"),
    (with_candidate, "accept"),
    (with_candidate, "show nothing"),
    (World::red, "check"),
    (World::red, "fix --agent true --max-iterations 1"),
    (World::red, "edit twice"),
    (|world| with(world.red(), |repo| drop(repo.keep("dispute twice --reason why"))), "status"),
    (
        |world| with(world.green(), |repo| drop(repo.keep("defer twice --yes --reason why"))),
        "check",
    ),
    (|world| with(world.green(), |repo| _ = repo.put(KEPT, &format!("{TEST}// More.\n"))), "check"),
    (|world| with(world.green(), |repo| _ = repo.remove(KEPT)), "check"),
    (|world| with(world.green(), |repo| _ = repo.remove(".keep")), "check"),
    (
        |world| with(world.green(), |repo| _ = repo.put(KEPT, "#[test] fn t() { nope() }")),
        "approve",
    ),
    (
        |world| {
            with(world.green(), |repo| _ = repo.put("src/lib.rs", &FIX.replace("double", "twice")))
        },
        "check",
    ),
    (
        |world| {
            with(world.green(), |repo| {
                _ = repo.put("Cargo.toml", &named("sums", "[lib]\nname = 'maths'"))
            })
        },
        "check",
    ),
];

/// Finds the commands in code spans and at the ends of lines, and fills in their placeholders.
fn suggested(printed: &str) -> Vec<String> {
    let command =
        regex::Regex::new(r"(?m)`cargo keep ([^`]+)`|(?:: |^ *)cargo keep (.+)$").unwrap();
    let filled = |line: &str| {
        let placeholders = [
            (" [--note TEXT]", ""),
            ("ID", "twice"),
            ("MARK", "real"),
            ("TEXT", "why"),
            ("NEW", "sums"),
            ("NAME", "seven"),
            ("COMMAND", "true"),
        ];
        let line = placeholders
            .iter()
            .fold(line.to_owned(), |line, (name, value)| line.replace(name, value));
        // A person would answer at a terminal.
        if line.starts_with("approve") || line.starts_with("retire") {
            line + " --yes"
        } else {
            line
        }
    };
    command.captures_iter(printed).map(|found| filled(found.extract::<1>().1[0])).collect()
}

fn try_scenes(scenes: impl Iterator<Item = &'static Scene>) {
    for (prepare, command) in scenes {
        for nth in 0.. {
            let world = World::local();
            let repo = prepare(&world);
            let printed = repo.keep(command).text();
            let all = suggested(&printed);
            let line =
                all.get(nth).unwrap_or_else(|| panic!("`{command}` suggests nothing:\n{printed}"));
            let reply = repo.keep(line);
            assert!(
                matches!(reply.code, Some(0 | 1)),
                "`{command}` printed:\n{printed}\nand `{line}` then:\n{}",
                reply.text()
            );
            if nth + 1 == all.len() {
                break;
            }
        }
    }
}

#[test]
fn suggestions_before_a_test_is_kept_work() {
    try_scenes(SCENES.iter().take(10));
}

#[test]
fn suggestions_about_kept_tests_work() {
    try_scenes(SCENES.iter().skip(10));
}
