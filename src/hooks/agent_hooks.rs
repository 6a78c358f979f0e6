//! What an agent's hooks ask: may it use this tool, and may it stop? These steer an agent that means no harm.
//! The pins are what stop one that does.

use std::path::Path;

use anyhow::Result;

use crate::check::{self, CheckArgs};
use crate::lints::shell;
use crate::model::id::Id;
use crate::model::path;
use crate::model::problem::problem;
use crate::model::verdict::Outcome;
use crate::store::DIR;
use crate::workspace::Workspace;

const WAY_OUT: &str = "fix the code; if a kept test is wrong, run `cargo keep dispute ID --reason \
                       TEXT` and leave it to a person";

/// Programs that alter every file that they are given.
const WRITERS: &[&str] = &[
    "rm", "mv", "tee", "truncate", "touch", "chmod", "unlink", "rmdir", "shred", "patch", "rustfmt",
];
/// Programs that alter the last one.
const COPIERS: &[&str] = &["cp", "ln", "install", "rsync"];

/// Whether `file`, from `dir`, is in a `.keep/`. A test for the inbox is a candidate, and is welcome.
fn is_guarded(dir: &Path, file: &str) -> bool {
    let full = dir.join(file);
    let real = full
        .ancestors()
        .find_map(|at| Some(at.canonicalize().ok()?.join(full.strip_prefix(at).ok()?)));
    [Some(full), real].into_iter().flatten().any(|full| {
        let written = path::join("", &full.to_string_lossy());
        let full = written.to_lowercase();
        let inside: Vec<&str> = full.split('/').skip_while(|part| *part != DIR).collect();
        match inside[..] {
            [] => false,
            // An empty file of this name is a common way to have git keep a directory.
            [_] => Path::new("/").join(&written).is_dir(),
            [_, "inbox", name] => !path::is_rust(name),
            _ => true,
        }
    })
}

fn refusal_to_write(file: &str) -> anyhow::Error {
    problem(format!("{file} is in {DIR}/, which only a reviewer changes"), WAY_OUT)
}

pub fn allow_edit(dir: &Path, file: &str) -> Result<()> {
    if is_guarded(dir, file) { Err(refusal_to_write(file)) } else { Ok(()) }
}

pub fn allow_command(dir: &Path, line: &str) -> Result<()> {
    let mut dir = dir.to_owned();
    for shell::ShellCommand { words, outputs } in shell::commands(line) {
        let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
        words.iter_mut().take(1).for_each(|program| *program = path::file_name(program));
        if let Some(name) = reviewers_command(&words) {
            return Err(problem(format!("`cargo keep {name}` is for a person"), WAY_OUT));
        }
        let in_place = words.iter().any(|word| {
            word.starts_with("--in-place")
                || word.starts_with('-') && !word.starts_with("--") && word.contains('i')
        });
        let written = match &words[..] {
            ["git", "rm" | "mv", files @ ..] => files,
            ["sed" | "perl", files @ ..] if in_place => files,
            [program, files @ ..] if WRITERS.contains(program) => files,
            [program, .., last] if COPIERS.contains(program) => std::slice::from_ref(last),
            _ => &[],
        };
        let mut written = written
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-'))
            .chain(outputs.iter().map(String::as_str));
        written.try_for_each(|file| allow_edit(&dir, file))?;
        if let ["cd", to] = words[..] {
            dir.push(to);
        }
    }
    Ok(())
}

fn reviewers_command<'w>(words: &[&'w str]) -> Option<&'w str> {
    let args = match words {
        ["cargo-keep", args @ ..] => args,
        ["cargo", args @ ..]
            if args.iter().find(|arg| !arg.starts_with(['+', '-'])) == Some(&"keep") =>
        {
            args
        }
        _ => return None,
    };
    let has = |flags: &[&str]| {
        args.iter().any(|arg| flags.contains(&arg.split('=').next().unwrap_or(arg)))
    };
    let takes_a_value = |arg: &str| ["--color", "--manifest-path", "--sandbox"].contains(&arg);
    let previous = [""].into_iter().chain(args.iter().copied());
    let is_name = |(arg, previous): &(&&str, &str)| {
        !arg.starts_with(['+', '-']) && **arg != "keep" && !takes_a_value(previous)
    };
    let (name, _) = args.iter().zip(previous).find(is_name)?;
    let is_refused = match *name {
        _ if has(&["--help", "-h"]) => false,
        "accept" => !has(&["--again"]),
        "defer" => !has(&["--undo"]),
        "triage" => has(&["--mark", "--answer"]),
        other => other == "retire",
    };
    is_refused.then_some(name)
}

/// Why the agent should not stop yet. A test that was red before it began is not its doing.
pub fn objection_to_stopping(workspace: &Workspace<'_>) -> Result<Option<anyhow::Error>> {
    let seen = workspace.runs().history()?;
    let report = check::check(workspace, &CheckArgs::default())?;
    if report.outcome() == Outcome::TestsChanged {
        let help = format!("restore it with `{}`, then {WAY_OUT}", report.restoring_command());
        return Ok(Some(problem(
            format!("a kept test has changed: {}", report.changes_in_words()),
            help,
        )));
    }
    let disputed = workspace.disputes(&workspace.lock()?)?;
    let red = report.blocking().map(|file| &file.result.id);
    let red: Vec<&Id> =
        red.filter(|id| disputed.iter().all(|dispute| dispute.id != **id)).collect();
    let mut broken: Vec<&Id> = red.clone();
    broken.retain(|id| seen.latest.get(id).is_some_and(|latest| !latest.result.is_red()));
    let head = workspace.head()?;
    let mut commits = Vec::from_iter(head.into_iter().chain(workspace.trunk()?.merge_base));
    commits.dedup();
    for commit in commits {
        if red.iter().all(|id| broken.contains(id)) {
            break;
        }
        let then = check::check(
            workspace,
            &CheckArgs { revision: Some(commit.as_str().into()), ..CheckArgs::default() },
        )?;
        let was_green =
            |id: &&&Id| then.files().iter().any(|it| it.result.id == ***id && !it.result.is_red());
        broken.extend(red.iter().filter(was_green));
    }
    let names: std::collections::BTreeSet<&str> = broken.iter().map(|id| id.as_str()).collect();
    let names = Vec::from_iter(names).join(" ");
    let help = format!("`cargo keep check {names}` shows how; {WAY_OUT}");
    Ok((!broken.is_empty())
        .then(|| problem(format!("these kept tests passed before and fail now: {names}"), help)))
}
