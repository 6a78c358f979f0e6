//! `cargo keep init`: the config, the pre-push hook and the CI workflow.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::agent_files;
use crate::model::problem::problem;
use crate::os::file;
use crate::project::git::Git;
use crate::store::{KeepFiles, config};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::text::first_line;
use crate::workspace::Workspace;

const HOOK_MARK: &str = "Installed by `cargo keep init --hook`";
const WORKFLOW: &str = ".github/workflows/keep.yml";

/// Write the config, and optionally a hook, a CI workflow or files for agents
#[derive(clap::Args)]
pub struct InitArgs {
    /// Install the pre-push hook; one that is there already keeps working
    #[arg(long)]
    hook: bool,
    /// Write a GitHub workflow, and print the lines for CODEOWNERS
    #[arg(long)]
    ci: bool,
    /// Install a skill, the MCP entry and Claude Code's hooks, beside the settings that are there
    #[arg(long)]
    agents: bool,
    /// Have the workflow install cargo-keep from this git repository [default: from the registry]
    #[arg(long, value_name = "URL", requires = "ci")]
    install_from: Option<String>,
}

/// husky regenerates the directory that git is pointed at, and runs the user's hooks from the one above.
pub fn hook_path(git: &Git) -> Result<PathBuf> {
    let dir = git.hooks_dir()?;
    let is_husky = dir.ends_with(".husky/_");
    Ok(if is_husky { dir.with_file_name("pre-push") } else { dir.join("pre-push") })
}

/// Leaves alone whatever is there already, so running it twice changes nothing.
pub fn init(workspace: &Workspace<'_>, args: &InitArgs) -> Result<ActionLog> {
    let store = workspace.lock()?;
    let mut log = ActionLog::default();
    let git = || {
        workspace.project.git.as_ref().ok_or_else(|| {
            let root = workspace.project.root.display();
            problem(format!("{root} is not in a git repository"), "run `git init` first")
        })
    };
    if args.agents {
        agent_files::install(workspace, &mut log)?;
    }
    if args.hook {
        install_hook(git()?, &mut log)?;
    }
    if args.ci {
        write_workflow(workspace, git()?, args.install_from.as_deref(), &mut log)?;
    }
    if store.read(config::PATH)?.is_some() {
        log.step(StepKind::Unchanged, config::PATH);
    } else {
        store.write(config::PATH, include_bytes!("../../templates/config.toml"))?;
        log.step(StepKind::Wrote, config::PATH);
    }
    Ok(log)
}

fn write_workflow(
    workspace: &Workspace<'_>,
    git: &Git,
    from_git: Option<&str>,
    log: &mut ActionLog,
) -> Result<()> {
    // A JSON string is a YAML string too. Nothing can quote an expression, so none is let in.
    let quoted = |text: &str| serde_json::Value::from(text.replace("${{", "$ {{")).to_string();
    let current =
        git.branch()?.and_then(|branch| branch.strip_prefix("refs/heads/").map(str::to_owned));
    let local = git.refs(&["refs/heads/main", "refs/heads/master"])?.into_iter().next();
    let local = local.map(|found| found.name.replace("refs/heads/", ""));
    let trunk = workspace.trunk()?.names.into_iter().next();
    let branch = trunk.or(local).or(current).unwrap_or_else(|| "main".into());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-./:@_~".contains(c);
    let source = match from_git {
        Some(url) if url.chars().all(is_plain) && url.contains("://") => {
            format!("--git {url} cargo-keep")
        }
        Some(url) => {
            let help = "pass one like https://example.com/cargo-keep.git";
            return Err(problem(format!("{url:?} is not a plain URL"), help));
        }
        None => concat!("cargo-keep@", env!("CARGO_PKG_VERSION")).to_owned(),
    };
    let workflow = include_str!("../../templates/workflow.yml")
        .replace("@SOURCE@", &source)
        .replace("@BRANCH@", &quoted(&branch))
        .replace("@MANIFEST@", &quoted(&workspace.project.workspace.join("Cargo.toml")));
    let path = file::join_no_symlinks(git.root(), WORKFLOW)?;
    if path.symlink_metadata().is_ok() {
        log.step(StepKind::Unchanged, format!("{WORKFLOW}; delete it to have it written anew"));
    } else {
        file::write(&path, workflow.as_bytes(), file::WriteMode::Durable)?;
        log.step(StepKind::Wrote, WORKFLOW);
        let other = "it installs cargo-keep from the registry; `--install-from URL` takes it \
                     from a git repository";
        if from_git.is_none() {
            log.help.push(other.to_owned());
        }
    }
    let store = format!("/{}/", workspace.project.workspace.join(".keep").replace(' ', "\\ "));
    let owned = [store, format!("/{WORKFLOW}"), "CODEOWNERS".into()];
    let lines = owned.map(|path| format!("\n  {path} @your-org/reviewers")).concat();
    log.help.push(format!(
        "add these lines to CODEOWNERS with your own team, and require code-owner review on \
         `{branch}`:{lines}"
    ));
    Ok(())
}

fn install_hook(git: &Git, log: &mut ActionLog) -> Result<()> {
    let path = hook_path(git)?;
    let earlier = path.with_extension("before-keep");
    let shown = |path: &Path| path.strip_prefix(git.root()).unwrap_or(path).display().to_string();
    let read = |path: &Path| {
        let bytes = file::read_if_present(path)?.unwrap_or_default();
        anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let present = read(&path)?;
    if path.symlink_metadata().is_ok() && !present.contains(HOOK_MARK) {
        if present.contains("cargo-keep hook") {
            log.step(StepKind::Unchanged, shown(&path) + ", which calls cargo-keep already");
            return Ok(());
        }
        if earlier.symlink_metadata().is_ok() {
            let message = format!("both {} and {} are other hooks", shown(&path), shown(&earlier));
            return Err(problem(message, "merge them into one, and run this again"));
        }
        std::fs::rename(&path, &earlier)
            .with_context(|| format!("cannot move {}", path.display()))?;
        let message = format!("the existing hook to {}; it still runs, first", shown(&earlier));
        log.step(StepKind::Moved, message);
    }

    // Hook managers tell which hook they are from `$0`, so a shell script is run under its old name.
    let earlier_text = read(&earlier)?;
    let shebang = first_line(&earlier_text).strip_prefix("#!").unwrap_or_default().trim_end();
    let program = shebang.rsplit_once(['/', ' ']).map(|(_, program)| program);
    let shell = program.filter(|program| ["bash", "sh"].contains(program));
    let (test, run_earlier) = match shell {
        _ if path.ends_with(".husky/pre-push") => {
            ("-f", "sh -ec '. \"$0.before-keep\"' \"$0\"".to_owned())
        }
        Some(shell) => ("-x", format!("{shell} -c '. \"$0.before-keep\"' \"$0\"")),
        None => ("-x", "\"$0.before-keep\"".to_owned()),
    };
    let installed = std::env::current_exe().context("cannot tell where cargo-keep is")?;
    let script = include_str!("../../templates/pre-push")
        .replace("@TEST@", test)
        .replace("@EARLIER@", &run_earlier)
        .replace("@INSTALLED@", &shlex::try_quote(&installed.to_string_lossy())?);
    let verb = if present == script { StepKind::Unchanged } else { StepKind::Wrote };
    file::write(&path, script.as_bytes(), file::WriteMode::Script)?;
    log.step(verb, shown(&path));
    Ok(())
}
