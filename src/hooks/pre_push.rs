//! The pre-push hook's work: checking the commits that are about to leave, not the working tree.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result};

use super::push_report::PushedRef;
use crate::audit::Committed;
use crate::audit::trunk::Trunk;
use crate::check::{self, CheckArgs, CheckReport, CheckResult};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::os::env_var;
use crate::project::Project;
use crate::project::git::Git;
use crate::store::MANIFEST;
use crate::workspace::{Settings, Workspace};

/// One ref of a push.
pub struct RefUpdate {
    pub local: String,
    pub remote_ref: String,
    /// What the remote has now.
    pub remote: Option<String>,
}

impl RefUpdate {
    /// From a line that git gives the hook. A deletion has nothing to check.
    pub fn parse(line: &str) -> Option<Self> {
        // The local ref is whatever was typed, spaces and all, so the line is split from the right.
        let mut words = line.trim_end().rsplitn(4, ' ');
        let remote = words.next()?;
        let remote_ref = words.next()?;
        let local = words.next()?;
        let present = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
        Some(Self {
            local: present(local)?,
            remote_ref: remote_ref.to_owned(),
            remote: present(remote),
        })
    }
}

pub fn read_updates() -> Result<Vec<RefUpdate>> {
    let stdin = std::io::stdin();
    let listed = if stdin.is_terminal() {
        String::new()
    } else {
        std::io::read_to_string(&stdin).context("cannot read what is being pushed")?
    };
    // pre-commit reads git's list itself, and passes on its first ref in variables.
    if let Some(remote_ref) =
        env_var("PRE_COMMIT_REMOTE_BRANCH").filter(|_| listed.trim().is_empty())
    {
        let local = env_var("PRE_COMMIT_TO_REF")
            .or_else(|| env_var("PRE_COMMIT_LOCAL_BRANCH"))
            .unwrap_or_else(|| "HEAD".into());
        return Ok(vec![RefUpdate { local, remote_ref, remote: env_var("PRE_COMMIT_FROM_REF") }]);
    }
    if stdin.is_terminal() {
        return Err(problem(
            "git's list of what is being pushed did not arrive on standard input",
            "with lefthook, set `use_stdin: true`; by hand, run `cargo keep check --rev HEAD`",
        ));
    }
    Ok(listed.lines().filter_map(RefUpdate::parse).collect())
}

pub fn check_push(
    start: &Path,
    updates: &[RefUpdate],
    settings: Settings<'_>,
) -> Result<Vec<PushedRef>> {
    let git = Git::discover(&start.canonicalize()?)?.ok_or_else(|| {
        problem(
            "this is not a git repository",
            "git runs this command; `cargo keep init --hook` sets that up",
        )
    })?;
    let mut verdicts = Vec::new();
    for update in updates {
        // A tag may name something that is no commit.
        let Some(commit) = git.find_commit(&update.local)? else { continue };
        let replaced =
            update.remote.as_deref().map(|id| git.find_commit(id)).transpose()?.flatten();
        let trunk = Trunk::find(&Project::within(git.clone(), ""), Some(commit.clone()), None)?;
        let is_trunk = |branch: &str| match trunk.names.is_empty() {
            true => matches!(branch, "main" | "master"),
            false => trunk.names.iter().any(|name| name == branch),
        };
        let branch = update.remote_ref.strip_prefix("refs/heads/");
        let before: Vec<CommitId> = replaced.iter().chain(&trunk.merge_base).cloned().collect();
        let dirs = workspaces(&git, before.iter().chain([&commit]))?;
        let projects: Vec<Project> =
            dirs.iter().map(|dir| Project::within(git.clone(), dir)).collect();
        let name = format!("{} ({})", branch.unwrap_or(&update.remote_ref), commit.short());
        // Wherever in the commit they are, since a workspace may have moved.
        let mut pushed = BTreeSet::new();
        for project in &projects {
            pushed.extend(Committed::manifest_at(project, &commit)?.hashes());
        }
        for project in projects {
            if git.file_at(&commit, &project.in_tree("Cargo.toml"))?.is_none() {
                let mut gone = manifest_of(&project, &before)?;
                gone.tests.retain(|_, entry| !entry.heads().iter().all(|head| head.is_retired()));
                let check = CheckReport {
                    workspace: project.workspace,
                    ..CheckReport::new(CheckResult::NothingKept)
                };
                verdicts.push(PushedRef {
                    name: name.clone(),
                    lost: lacking(&gone, &pushed),
                    check,
                    work_in_progress: false,
                });
                continue;
            }
            // A forced push can drop records without any commit that drops them.
            let is_guarded = pushed.is_empty() || branch.is_some_and(is_trunk);
            let lost = if is_guarded {
                lacking(&manifest_of(&project, replaced.as_slice())?, &pushed)
            } else {
                Vec::new()
            };
            // Where no trunk is known, a test is new only if this very ref did not have it.
            let established = manifest_of(
                &project,
                if trunk.tips.is_empty() { replaced.as_slice() } else { &trunk.tips },
            )?;
            let request =
                CheckArgs { revision: Some(commit.as_str().to_owned()), ..CheckArgs::default() };
            let check = check::check(&Workspace::of(project, settings)?, &request)?;
            let only_new_are_red =
                check.blocking().all(|file| !established.tests.contains_key(&file.result.id));
            let work_in_progress =
                branch.is_some_and(|branch| !is_trunk(branch)) && only_new_are_red;
            verdicts.push(PushedRef {
                name: name.clone(),
                lost: if check.changes().is_empty() { lost } else { Vec::new() },
                check,
                work_in_progress,
            });
        }
    }
    Ok(verdicts)
}

/// All that any of `commits` keeps.
fn manifest_of(project: &Project, commits: &[CommitId]) -> Result<Manifest> {
    let mut all = Manifest::default();
    for commit in commits {
        all.merge(&Committed::manifest_at(project, commit)?, &Manifest::default());
    }
    Ok(all)
}

/// The tests of `manifest` that have a record which is not among `held`.
fn lacking(manifest: &Manifest, held: &BTreeSet<Digest>) -> Vec<Id> {
    let mut ids: Vec<Id> = manifest
        .intact_records()
        .filter(|(_, record)| !held.contains(&record.hash))
        .map(|(id, _)| id.clone())
        .collect();
    ids.dedup();
    ids
}

/// The directories that keep tests in any of `commits`, but for vendored crates and fixtures, whose tests are not
/// this project's.
fn workspaces<'a>(
    git: &Git,
    commits: impl Iterator<Item = &'a CommitId>,
) -> Result<BTreeSet<String>> {
    let mut dirs = BTreeSet::new();
    for commit in commits.collect::<BTreeSet<_>>() {
        let listed = git.list_commit(commit, "")?;
        let found = listed
            .iter()
            .filter_map(|entry| entry.path.strip_suffix(MANIFEST))
            .filter(|dir| dir.is_empty() || dir.ends_with('/'));
        let is_foreign = |dir: &&str| {
            let is_vendored = listed
                .iter()
                .any(|entry| entry.path.strip_prefix(*dir) == Some(".cargo-checksum.json"));
            is_vendored || dir.split('/').any(|part| matches!(part, "fixtures" | "testdata"))
        };
        dirs.extend(
            found.filter(|dir| !is_foreign(dir)).map(|dir| dir.trim_end_matches('/').to_owned()),
        );
    }
    Ok(dirs)
}
