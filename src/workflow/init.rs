//! Writing the optional files: the config, the pre-push hook and the CI workflow. `equip` has those for agents.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Workspace;
use crate::model::problem::problem;
use crate::model::report::ActionLog;
use crate::os::file;
use crate::project::git::Git;
use crate::store::{KeepFiles, config};

const HOOK_MARK: &str = "Installed by `cargo keep init --hook`";
const WORKFLOW: &str = ".github/workflows/keep.yml";

#[derive(Default)]
pub struct InitRequest {
    pub hook: bool,
    pub ci: bool,
    pub agents: bool,
    /// The git repository from which CI installs this program, in place of the registry.
    pub ci_git: Option<String>,
}

/// husky regenerates the directory that git is pointed at, and runs the user's hooks from the one above.
pub(super) fn hook_path(git: &Git) -> Result<PathBuf> {
    let dir = git.hooks_dir()?;
    Ok(if dir.ends_with(".husky/_") {
        dir.with_file_name("pre-push")
    } else {
        dir.join("pre-push")
    })
}

impl Workspace<'_> {
    /// Leaves alone whatever is there already, so running it twice changes nothing.
    pub fn init(&self, request: &InitRequest) -> Result<ActionLog> {
        let (_lock, mut done) = (self.lock_store()?, ActionLog::default());
        let git = || {
            self.project.git.as_ref().ok_or_else(|| {
                problem(
                    format!("{} is not in a git repository", self.project.root.display()),
                    "run `git init` first",
                )
            })
        };
        if request.agents {
            self.equip(&mut done)?;
        }
        if request.hook {
            install_hook(git()?, &mut done)?;
        }
        if request.ci {
            self.write_workflow(git()?, request.ci_git.as_deref(), &mut done)?;
        }
        if self.store.read(config::PATH)?.is_some() {
            done.step("Unchanged", config::PATH);
        } else {
            self.store.write(config::PATH, include_bytes!("../../templates/config.toml"))?;
            done.step("Wrote", config::PATH);
        }
        Ok(done)
    }

    fn write_workflow(
        &self,
        git: &Git,
        from_git: Option<&str>,
        done: &mut ActionLog,
    ) -> Result<()> {
        // A JSON string is a YAML string too. Nothing can quote an expression, so none is let in.
        let quoted = |text: &str| serde_json::Value::from(text.replace("${{", "$ {{")).to_string();
        let current =
            git.branch()?.and_then(|branch| branch.strip_prefix("refs/heads/").map(str::to_owned));
        let local = git.refs(&["refs/heads/main", "refs/heads/master"])?.into_iter().next();
        let local = local.map(|found| found.name.replace("refs/heads/", ""));
        let branch = self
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
            .replace("@MANIFEST@", &quoted(&self.project.in_tree("Cargo.toml")));
        let path = file::join_no_symlinks(git.root(), WORKFLOW)?;
        if path.symlink_metadata().is_ok() {
            done.step("Unchanged", format!("{WORKFLOW}; delete it to have it written anew"));
        } else {
            file::write(&path, workflow.as_bytes(), file::Kind::Durable)?;
            done.step("Wrote", WORKFLOW);
            let other = "it installs cargo-keep from the registry; `--install-from URL` takes it \
                         from a git repository";
            done.help.extend(from_git.is_none().then(|| other.to_owned()));
        }
        let owned = [
            format!("/{}/", self.project.in_tree(".keep").replace(' ', "\\ ")),
            format!("/{WORKFLOW}"),
            "CODEOWNERS".into(),
        ];
        let lines: String =
            owned.iter().map(|path| format!("\n  {path} @your-org/reviewers")).collect();
        done.help.push(format!(
            "add these lines to CODEOWNERS with your own team, and require code-owner review on \
             `{branch}`:{lines}"
        ));
        Ok(())
    }
}

fn install_hook(git: &Git, done: &mut ActionLog) -> Result<()> {
    let path = hook_path(git)?;
    let earlier = path.with_extension("before-keep");
    let shown = |path: &Path| path.strip_prefix(git.root()).unwrap_or(path).display().to_string();
    let present =
        file::read_if_present(&path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if present
        .as_ref()
        .is_some_and(|text| !text.contains(HOOK_MARK) && text.contains("cargo-keep hook"))
    {
        done.step("Unchanged", format!("{}, which calls cargo-keep already", shown(&path)));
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
        done.step(
            "Moved",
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
    let verb = if present.as_ref() == Some(&script) { "Unchanged" } else { "Wrote" };
    file::write(&path, script.as_bytes(), file::Kind::Script)?;
    done.step(verb, shown(&path));
    Ok(())
}
