//! `init --hook`, and what `doctor` says about the pre-push hook. A hook that is there already is never moved,
//! since many find out what to do from their own path.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::hooks::lefthook::LefthookConfig;
use crate::model::mode::Mode;
use crate::model::problem::problem;
use crate::os::user_file::{self, Seen};
use crate::os::{file, text};
use crate::project::git::Git;
use crate::ui::action_log::{ActionLog, StepKind};

const BEGIN: &str = "# BEGIN cargo-keep";
const END: &str = "# END cargo-keep\n";
/// The mark of release 0.1.0's hook, which ran the earlier one as `pre-push.before-keep`.
const OLD_MARK: &str = "# Installed by `cargo keep init --hook`";
const OLD_LINES: usize = 22;
const EMPTY_SCRIPT: &str = "#!/bin/sh\n";

/// husky regenerates the directory that git is pointed at, and runs the user's hooks from the one above.
fn hook_path(git: &Git) -> Result<PathBuf> {
    let dir = git.hooks_dir()?;
    let is_husky = dir.ends_with(".husky/_");
    Ok(if is_husky { dir.with_file_name("pre-push") } else { dir.join("pre-push") })
}

/// husky runs its hooks with `sh`, whatever their first lines and permissions are.
fn is_run_by_husky(path: &Path) -> bool {
    path.parent().is_some_and(|dir| dir.ends_with(".husky") && dir.join("_/h").exists())
}

fn is_enabled(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.mode() & 0o100 != 0 || is_run_by_husky(path))
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

fn calls_us(script: &str) -> bool {
    let mut code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.any(|line| line.contains("cargo-keep hook") || line.contains("\"$keep\" hook pre-push"))
}

/// Reads the hook at `path`, if lines of shell can be put at its top with no effect on the rest.
fn extensible_script(path: &Path) -> Option<String> {
    let script = std::fs::read_to_string(path).ok()?;
    let shebang = script.split('\n').next()?.strip_prefix("#!").unwrap_or_default();
    let mut words = shebang.split([' ', '\t', '/']);
    let is_shell = words.any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word));
    // Some scripts start as shell, only to give their own text to another interpreter.
    let restarts =
        |line: &str| line.contains("exec") && line.replace("name \"$0\"", "").contains(" \"$0\"");
    let is_extensible = (is_shell || is_run_by_husky(path)) && !script.lines().any(restarts);
    (is_extensible && is_enabled(path) && !path.is_symlink()).then_some(script)
}

pub fn install(git: &Git, log: &mut ActionLog) -> Result<()> {
    let path = hook_path(git)?;
    let shown = path.strip_prefix(git.root()).unwrap_or(&path).display().to_string();
    let seen = Seen::at(&path)?;
    let present = read(&path);
    // One that the user has added to is theirs now.
    let is_old = present.contains(OLD_MARK) && present.lines().count() == OLD_LINES;
    if !is_old && !present.contains(BEGIN) && calls_us(&present) {
        log.step(StepKind::Unchanged, shown + ", which calls cargo-keep already");
        return Ok(());
    }
    let source = if is_old { path.with_extension("before-keep") } else { path.clone() };
    let source_seen = Seen::at(&source)?;
    let script = if source_seen == Seen::ABSENT {
        Some(EMPTY_SCRIPT.into())
    } else {
        extensible_script(&source)
    };
    let Some(script) = script else {
        log.step(
            StepKind::Skipped,
            format!("{shown}, since adding to it could stop it from working"),
        );
        let first = if is_old { "move pre-push.before-keep back to pre-push, then " } else { "" };
        log.help.push(format!(
            "{first}have it run this with the standard input that git gives it, and fail if this fails:\n  \
             cargo-keep hook pre-push"
        ));
        return Ok(());
    };
    let new = with_block(&script, &block(git, &path)?);
    if new == present {
        log.step(StepKind::Unchanged, shown);
        return Ok(());
    }
    user_file::replace(&path, seen, Some((Mode::Executable, new.as_bytes())))?;
    if is_old {
        user_file::replace(&source, source_seen, None)?;
    }
    let is_alone = script == EMPTY_SCRIPT || script.contains(BEGIN);
    log.step(
        StepKind::Wrote,
        shown + if is_alone { "" } else { "; what it had still runs, after the check" },
    );
    if let Some(manager) = ["lefthook", "pre-commit"].into_iter().find(|name| script.contains(name))
    {
        log.help.push(format!(
            "{manager} may write this hook anew; docs/ci.md has an entry for its config"
        ));
    }
    Ok(())
}

/// Only a hook that cannot be committed is told where this program is.
fn block(git: &Git, hook: &Path) -> Result<String> {
    let program = std::env::current_exe().context("cannot tell where cargo-keep is")?;
    let common = git.common_dir().canonicalize()?;
    let dir = hook.parent().unwrap_or(hook);
    file::make_dir(dir)?;
    let is_private = dir.canonicalize()?.starts_with(common);
    let installed =
        if is_private { text::shell_word(&program.to_string_lossy()) + " " } else { String::new() };
    Ok(include_str!("../../templates/pre-push").replace("@INSTALLED@", &installed))
}

/// Puts `block` in the place of an earlier one, or else right after the shebang.
fn with_block(script: &str, block: &str) -> String {
    let earlier =
        script.split_once(BEGIN).and_then(|(head, rest)| Some((head, rest.split_once(END)?.1)));
    let shebang = script
        .split_inclusive('\n')
        .next()
        .filter(|line| line.starts_with("#!"))
        .unwrap_or_default();
    let (head, tail) = earlier.unwrap_or(script.split_at(shebang.len()));
    let line_end = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
    [head, line_end, block, tail].concat()
}

pub fn examine(git: &Git) -> Result<String> {
    let path = hook_path(git)?;
    let script = read(&path);
    if calls_us(&script) && is_enabled(&path) {
        return Ok(format!("{} checks what is pushed", path.display()));
    }
    if script.contains("lefthook")
        && let Some(config) = LefthookConfig::calling_us(git)
    {
        config.require_input()?;
        config.require_script()?;
        return Ok(format!("set up in {}", config.name));
    }
    const PRE_COMMIT: &str = ".pre-commit-config.yaml";
    if script.contains("pre-commit") && read(&git.root().join(PRE_COMMIT)).contains("cargo-keep") {
        return Ok(format!("set up in {PRE_COMMIT}"));
    }
    Err(problem("no pre-push hook runs the kept tests", "install it with `cargo keep init --hook`"))
}
