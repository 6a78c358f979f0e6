//! The hooks that decide whether an agent may use a tool, and whether it may stop. They guide an agent that
//! means no harm. Only the pins stop one that does.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::check::{self, CheckArgs};
use crate::lints::shell;
use crate::model::id::Id;
use crate::model::notice::PinChange;
use crate::model::outcome::Outcome;
use crate::model::path;
use crate::model::problem::problem;
use crate::store::DIR;
use crate::workspace::Workspace;

const WAY_OUT: &str = "fix the code; if a kept test is wrong, run `cargo keep dispute ID --reason \
                       TEXT` and leave it to a person";

/// Programs that alter every file that they are given.
const WRITERS: &[&str] = &[
    "rm", "mv", "tee", "truncate", "touch", "chmod", "unlink", "rmdir", "shred", "patch", "rustfmt",
];
/// Programs that alter the last file that they are given.
const COPIERS: &[&str] = &["cp", "ln", "install", "rsync"];

/// No system call takes a longer path.
const LONGEST_PATH: usize = 4096;

/// Whether `file`, from `dir`, is in a `.keep/`. A test for the inbox is a candidate, and is welcome.
fn is_guarded(dir: &Path, file: &str) -> bool {
    let full = dir.join(file);
    if full.as_os_str().len() > LONGEST_PATH {
        return false;
    }
    let resolve = |dir: &Path| Some(dir.canonicalize().ok()?.join(full.strip_prefix(dir).ok()?));
    let real = full.ancestors().find_map(resolve);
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

pub fn allow_edit(dir: &Path, file: &str) -> Result<()> {
    if is_guarded(dir, file) {
        let message = format!("{file} is in {DIR}/, which only a reviewer changes");
        return Err(problem(message, WAY_OUT));
    }
    Ok(())
}

/// Refuses an edit that would make any of these changes to tests that are kept in place.
pub fn allow_changes(changes: &[PinChange]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let changes = Vec::from_iter(changes.iter().map(|change| change.message.as_str())).join("; ");
    let message = format!("only a reviewer changes a kept test, and after this edit: {changes}");
    let help = "the code around it may be edited; to move it, first write it in its new place";
    Err(problem(message, format!("{WAY_OUT}\n{help}")))
}

pub fn allow_command(dir: &Path, line: &str) -> Result<()> {
    for command in shell::commands(line) {
        let mut words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        words.iter_mut().take(1).for_each(|program| *program = path::file_name(program));
        if let Some(name) = reviewers_command(&words) {
            return Err(problem(format!("`cargo keep {name}` is for a person"), WAY_OUT));
        }
        let dir = dir.join(&command.dir);
        let mut written =
            written_by(&words).into_iter().chain(command.outputs.iter().map(String::as_str));
        // Where a path starts with `~` or a variable, only the rest of it is known.
        let from = |file: &str| if file.starts_with(['~', '$']) { Path::new("/") } else { &dir };
        written.try_for_each(|file| allow_edit(from(file), file))?;
    }
    Ok(())
}

/// Lists the files that a command is sure to alter. When in doubt, a file is left out.
fn written_by<'w>(words: &[&'w str]) -> Vec<&'w str> {
    let (flags, operands): (Vec<&str>, Vec<&str>) =
        words.iter().partition(|word| word.starts_with('-'));
    let only_reads = |flag: &&str| {
        ["--check", "--dry-run", "--cached", "--emit", "--help"]
            .iter()
            .any(|it| flag.starts_with(it))
    };
    // In a group of short flags, `-i` can only follow those that take no value.
    let is_in_place = |flag: &&str| {
        flag.starts_with("--in-place")
            || flag[1..].trim_start_matches(|c| "0aElnprsuwz".contains(c)).starts_with('i')
    };
    match operands[..] {
        _ if flags.iter().any(only_reads) => Vec::new(),
        ["git", "rm" | "mv", ref files @ ..] => files.to_vec(),
        ["sed" | "perl", _script, ref files @ ..] if flags.iter().any(is_in_place) => {
            files.to_vec()
        }
        [program, ref files @ ..] if WRITERS.contains(&program) => files.to_vec(),
        [program, _, .., last] if COPIERS.contains(&program) && !flags.contains(&"-t") => {
            vec![last]
        }
        _ => Vec::new(),
    }
}

fn reviewers_command<'w>(words: &[&'w str]) -> Option<&'w str> {
    let (program, args) = words.split_first()?;
    let subcommand = args.iter().find(|arg| !arg.starts_with(['+', '-']));
    if !matches!((*program, subcommand), ("cargo-keep", _) | ("cargo", Some(&"keep"))) {
        return None;
    }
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
        other => ["approve", "discard", "retire"].contains(&other),
    };
    is_refused.then_some(if *name == "triage" { "triage --mark" } else { name })
}

/// Says why the agent should not stop yet. A test that was red before it began is not its doing.
pub fn objection_to_stopping(workspace: &Workspace<'_>) -> Result<Option<anyhow::Error>> {
    let report = check::check(workspace, &CheckArgs::default())?;
    if report.outcome() == Outcome::TestsChanged {
        let help = format!("{}, then {WAY_OUT}", report.way_back());
        let message = format!("a kept test has changed: {}", report.changes_in_words());
        return Ok(Some(problem(message, help)));
    }
    let disputed = workspace.disputes(&workspace.lock()?)?;
    let mut red: BTreeSet<&Id> = report.blocking().map(|file| &file.result.id).collect();
    red.retain(|id| disputed.iter().all(|dispute| dispute.id != **id));
    let seen_breaking = workspace.runs().take_broken();
    let mut broken = red.clone();
    broken.retain(|id| seen_breaking.contains(id));
    let head = workspace.head()?;
    let mut commits = Vec::from_iter(head.into_iter().chain(workspace.trunk()?.merge_base));
    commits.dedup();
    for commit in commits {
        if broken == red {
            break;
        }
        let args = CheckArgs { revision: Some(commit.as_str().into()), ..CheckArgs::default() };
        let then = check::check(workspace, &args)?;
        let green = then.files().iter().filter(|file| !file.result.is_red());
        broken.extend(green.filter_map(|file| red.get(&file.result.id).copied()));
    }
    let names = Vec::from_iter(broken.iter().map(|id| id.as_str())).join(" ");
    let message = format!("these kept tests passed before and fail now: {names}");
    let help = format!("`cargo keep check {names}` shows how; {WAY_OUT}");
    Ok((!broken.is_empty()).then(|| problem(message, help)))
}
