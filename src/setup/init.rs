//! `cargo keep init`: the config, the pre-push hook and the CI workflow.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::agent_files;
use crate::model::problem::problem;
use crate::os::file;
use crate::project::git::Git;
use crate::store::{KeepFiles, config};
use crate::ui::action_log::{ActionLog, StepKind};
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
    Ok(if dir.ends_with(".husky/_") {
        dir.with_file_name("pre-push")
    } else {
        dir.join("pre-push")
    })
}

/// Leaves alone whatever is there already, so running it twice changes nothing.
pub fn init(workspace: &Workspace<'_>, args: &InitArgs) -> Result<ActionLog> {
    let store = workspace.lock()?;
    let mut log = ActionLog::default();
    let git = || {
        workspace.project.git.as_ref().ok_or_else(|| {
            problem(
                format!("{} is not in a git repository", workspace.project.root.display()),
                "run `git init` first",
            )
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
    let branch = workspace
        .trunk()?
        .names
        .into_iter()
        .next()
        .or(local)
        .or(current)
        .unwrap_or_else(|| "main".into());
    let is_plain = |url: &&str| {
        url.chars().all(|c| c.is_ascii_alphanumeric() || "+-./:@_~".contains(c))
            && url.contains("://")
    };
    let source = match from_git {
        Some(url) => format!(
            "--git {} cargo-keep",
            Some(url).filter(is_plain).ok_or_else(|| problem(
                format!("{url:?} is not a plain URL"),
                "pass one like https://example.com/cargo-keep.git"
            ))?
        ),
        None => concat!("cargo-keep@", env!("CARGO_PKG_VERSION")).to_owned(),
    };
    let template = include_str!("../../templates/workflow.yml");
    let workflow = template
        .replace("@SOURCE@", &source)
        .replace("@BRANCH@", &quoted(&branch))
        .replace("@MANIFEST@", &quoted(&workspace.project.in_tree("Cargo.toml")));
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
    let owned = [
        format!("/{}/", workspace.project.in_tree(".keep").replace(' ', "\\ ")),
        format!("/{WORKFLOW}"),
        "CODEOWNERS".into(),
    ];
    let lines: String =
        owned.iter().map(|path| format!("\n  {path} @your-org/reviewers")).collect();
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
    let present =
        file::read_if_present(&path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if present
        .as_ref()
        .is_some_and(|text| !text.contains(HOOK_MARK) && text.contains("cargo-keep hook"))
    {
        log.step(StepKind::Unchanged, format!("{}, which calls cargo-keep already", shown(&path)));
        return Ok(());
    }
    if path.symlink_metadata().is_ok()
        && !present.as_ref().is_some_and(|text| text.contains(HOOK_MARK))
    {
        if earlier.symlink_metadata().is_ok() {
            return Err(problem(
                format!("both {} and {} are other hooks", shown(&path), shown(&earlier)),
                "merge them into one, and run this again",
            ));
        }
        std::fs::rename(&path, &earlier)
            .with_context(|| format!("cannot move {}", path.display()))?;
        log.step(
            StepKind::Moved,
            format!("the existing hook to {}; it still runs, first", shown(&earlier)),
        );
    }

    // Hook managers tell which hook they are from `$0`, so a shell script is run under its old name.
    let first_line = file::read_if_present(&earlier)?
        .map(|bytes| String::from_utf8_lossy(&bytes).lines().next().unwrap_or_default().to_owned());
    let shell = first_line.as_deref().and_then(|line| line.strip_prefix("#!")).and_then(|line| {
        ["bash", "sh"].into_iter().find(|shell| {
            line.trim_end().ends_with(&format!("/{shell}"))
                || line.trim_end().ends_with(&format!(" {shell}"))
        })
    });
    let (test, run_earlier) = match shell {
        _ if path.ends_with(".husky/pre-push") => {
            ("-f", "sh -ec '. \"$0.before-keep\"' \"$0\"".to_owned())
        }
        Some(shell) => ("-x", format!("{shell} -c '. \"$0.before-keep\"' \"$0\"")),
        None => ("-x", "\"$0.before-keep\"".to_owned()),
    };
    let installed = std::env::current_exe().context("cannot tell where cargo-keep is")?;
    let template = include_str!("../../templates/pre-push")
        .replace("@TEST@", test)
        .replace("@EARLIER@", &run_earlier);
    let script = template.replace("@INSTALLED@", &shlex::try_quote(&installed.to_string_lossy())?);
    let verb =
        if present.as_ref() == Some(&script) { StepKind::Unchanged } else { StepKind::Wrote };
    file::write(&path, script.as_bytes(), file::WriteMode::Script)?;
    log.step(verb, shown(&path));
    Ok(())
}
