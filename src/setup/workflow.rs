//! `init --ci`: the job that checks the kept tests on GitHub or GitLab.

use anyhow::Result;

use crate::audit::trunk::local_trunk;
use crate::model::problem::problem;
use crate::os::{file, text, user_file};
use crate::project::git::Git;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

/// The variable in a job that names the repository of cargo-keep.
const SOURCE: &str = "KEEP_SOURCE: ";
/// Release 0.1.0 wrote its source after this.
const OLD_INSTALL: &str = "run: cargo install --locked ";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum CiService {
    Github,
    Gitlab,
}

pub fn write(
    workspace: &Workspace<'_>,
    git: &Git,
    service: CiService,
    source: Option<&str>,
    log: &mut ActionLog,
) -> Result<()> {
    let (name, template) = match service {
        CiService::Github => {
            (".github/workflows/keep.yml", include_str!("../../templates/ci/github.yml"))
        }
        CiService::Gitlab => (".gitlab/keep.yml", include_str!("../../templates/ci/gitlab.yml")),
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-./:@_~".contains(c);
    if let Some(url) = source.filter(|url| !url.chars().all(is_plain) || !url.contains("://")) {
        return Err(problem(
            format!("{url:?} is not a plain URL"),
            "pass one like https://example.com/cargo-keep.git",
        ));
    }
    let branch = main_branch(workspace, git)?;
    let path = file::join_no_symlinks(git.root(), name)?;
    let bytes = file::read_if_present(&path)?;
    let old = bytes.as_deref().map(|bytes| text::decode(bytes, name)).transpose()?;
    // A JSON string is a YAML string too. Nothing can quote an expression, so none is let in.
    let quoted = |text: &str| serde_json::Value::from(text.replace("${{", "$ {{")).to_string();
    let new = match (&old, source) {
        (Some(old), Some(url)) => with_source(old, url).ok_or_else(|| {
            problem(
                format!("{name} has no line that says where cargo-keep comes from"),
                "delete it, and run this again",
            )
        })?,
        (None, Some(url)) => template
            .replace("@SOURCE@", url)
            .replace("@BRANCH@", &quoted(&branch))
            .replace("@MANIFEST@", &quoted(&workspace.project.workspace.join("Cargo.toml"))),
        (Some(old), None) if !old.contains(" cargo-keep@") => old.clone(),
        (_, None) => {
            let message =
                "cargo-keep is not in a registry, so the job must install it from a git repository";
            return Err(problem(message, "name that repository with `--install-from URL`"));
        }
    };
    if old.as_ref() == Some(&new) {
        log.step(StepKind::Unchanged, format!("{name}; delete it to have it written anew"));
    } else {
        user_file::replace_text(&path, bytes.as_deref(), &new)?;
        log.step(StepKind::Wrote, name);
    }
    let store = format!("/{}/", workspace.project.workspace.join(".keep").replace(' ', "\\ "));
    let mut owned = vec![store, format!("/{name}"), "CODEOWNERS".into()];
    if service == CiService::Gitlab {
        log.help.push(format!("add this to .gitlab-ci.yml:\n  include:\n    - local: {name}"));
        owned.push("/.gitlab-ci.yml".into());
    }
    let lines =
        String::from_iter(owned.iter().map(|path| format!("\n  {path} @your-org/reviewers")));
    log.help.push(format!(
        "add these lines to CODEOWNERS with your own team, and require code-owner review on `{branch}`:{lines}"
    ));
    Ok(())
}

fn main_branch(workspace: &Workspace<'_>, git: &Git) -> Result<String> {
    let current = git.branch()?.map(|name| name.replace("refs/heads/", ""));
    let local = local_trunk(git)?.map(|(name, _)| name.to_owned()).or(current);
    Ok(workspace.trunk()?.names.into_iter().next().or(local).unwrap_or_else(|| "main".into()))
}

/// Changes where `job` installs from, and nothing else that the user may have edited.
fn with_source(job: &str, url: &str) -> Option<String> {
    let (key, value) = if job.contains(SOURCE) {
        (SOURCE, url.to_owned())
    } else {
        (OLD_INSTALL, format!("--git {url} cargo-keep"))
    };
    let (head, rest) = job.split_once(key)?;
    Some([head, key, &value, rest.trim_start_matches(|c| c != '\r' && c != '\n')].concat())
}
