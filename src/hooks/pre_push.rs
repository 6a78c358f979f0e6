//! The pre-push hook's work: checking the commits that are about to leave, not the working tree.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Read};

use anyhow::{Context, Result};

use super::lefthook::LefthookConfig;
use super::push_report::PushedRef;
use crate::audit::Committed;
use crate::audit::trunk::Trunk;
use crate::check::{self, CheckArgs, CheckReport, CheckResult};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::path::RepoPath;
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::os::env_var;
use crate::project::Project;
use crate::project::git::Git;
use crate::store::MANIFEST;
use crate::workspace::{Invocation, Workspace};

/// One ref of a push.
struct RefUpdate {
    local: String,
    remote_ref: String,
    /// The object that the remote has now.
    remote: Option<String>,
}

/// Parses a line that git gives the hook. A deletion has nothing to check.
fn parse_update(line: &str) -> Option<RefUpdate> {
    // The local ref is whatever was typed, spaces and all, so the line is split from the right.
    let mut words = line.trim_end().rsplitn(4, ' ');
    let present = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
    let remote = present(words.next()?);
    let remote_ref = words.next()?.to_owned();
    Some(RefUpdate { local: present(words.next()?)?, remote_ref, remote })
}

fn read_updates(git: &Git) -> Result<Vec<RefUpdate>> {
    let mut stdin = std::io::stdin();
    let mut listed = String::new();
    if !stdin.is_terminal() {
        stdin.read_to_string(&mut listed).context("cannot read what is being pushed")?;
    }
    // pre-commit reads git's list itself, and passes on its first ref in environment variables.
    if let Some(remote_ref) =
        env_var("PRE_COMMIT_REMOTE_BRANCH").filter(|_| listed.trim().is_empty())
    {
        let local = env_var("PRE_COMMIT_TO_REF").or(env_var("PRE_COMMIT_LOCAL_BRANCH"));
        let local = local.unwrap_or_else(|| "HEAD".into());
        return Ok(vec![RefUpdate { local, remote_ref, remote: env_var("PRE_COMMIT_FROM_REF") }]);
    }
    // Git's own list is empty when there is nothing to push.
    if listed.is_empty()
        && let Some(config) = LefthookConfig::calling_us(git)
    {
        config.require_input()?;
    }
    if stdin.is_terminal() {
        return Err(problem(
            "git's list of what is being pushed did not arrive on standard input",
            "to check a commit by hand, run `cargo keep check --rev HEAD`",
        ));
    }
    Ok(listed.lines().filter_map(parse_update).collect())
}

pub fn check_push(invocation: &Invocation) -> Result<Vec<PushedRef>> {
    let Some(git) = Git::discover(&invocation.start.canonicalize()?)? else {
        let help = "git runs this command; `cargo keep init --hook` sets that up";
        return Err(problem("this is not a git repository", help));
    };
    let mut verdicts = Vec::new();
    for update in read_updates(&git)? {
        // A tag may name something that is no commit.
        let Some(commit) = git.find_commit(&update.local)? else { continue };
        let replaced = update.remote.map_or(Ok(None), |id| git.find_commit(&id))?;
        let trunk =
            Trunk::find(&Project::within(git.clone(), "".into()), Some(commit.clone()), None)?;
        let is_trunk = |branch: &str| match trunk.names.is_empty() {
            true => matches!(branch, "main" | "master"),
            false => trunk.names.iter().any(|name| name == branch),
        };
        let branch = update.remote_ref.strip_prefix("refs/heads/");
        let before: Vec<CommitId> = replaced.iter().chain(&trunk.merge_base).cloned().collect();
        let dirs = workspaces(&git, before.iter().chain([&commit]).collect())?;
        let projects: Vec<_> =
            dirs.into_iter().map(|dir| Project::within(git.clone(), dir)).collect();
        let name = format!("{} ({})", branch.unwrap_or(&update.remote_ref), commit.short());
        // The records count wherever in the commit they are, since a workspace may have moved.
        let mut pushed = BTreeSet::new();
        for project in &projects {
            pushed.extend(Committed::manifest_at(project, &commit)?.hashes());
        }
        for project in projects {
            let name = name.clone();
            if git.file_at(&commit, &project.workspace.join("Cargo.toml"))?.is_none() {
                let mut gone = manifest_of(&project, &before)?;
                gone.tests.retain(|_, entry| !entry.heads().iter().all(|head| head.is_retired()));
                let mut check = CheckReport::new(CheckResult::NothingKept);
                check.workspace = project.workspace;
                let lost = lacking(&gone, &pushed);
                verdicts.push(PushedRef { name, lost, check, work_in_progress: false });
                continue;
            }
            // A forced push can drop records without any commit that drops them.
            let is_guarded = pushed.is_empty() || branch.is_some_and(is_trunk);
            let guarded = if is_guarded { replaced.as_slice() } else { &[] };
            let lost = lacking(&manifest_of(&project, guarded)?, &pushed);
            // Where no trunk is known, a test is new only if this very ref did not have it.
            let tips = if trunk.tips.is_empty() { replaced.as_slice() } else { &trunk.tips };
            let known = manifest_of(&project, tips)?.tests;
            let args = CheckArgs { revision: Some(commit.as_str().into()), ..CheckArgs::default() };
            let check = check::check(&Workspace::of(project, invocation.settings)?, &args)?;
            let work_in_progress = branch.is_some_and(|branch| !is_trunk(branch))
                && check.blocking().all(|file| !known.contains_key(&file.result.id));
            let lost = if check.changes().is_empty() { lost } else { Vec::new() };
            verdicts.push(PushedRef { name, lost, check, work_in_progress });
        }
    }
    Ok(verdicts)
}

/// Merges the manifests of `commits`.
fn manifest_of(project: &Project, commits: &[CommitId]) -> Result<Manifest> {
    let mut all = Manifest::default();
    for commit in commits {
        all.merge(&Committed::manifest_at(project, commit)?, &Manifest::default());
    }
    Ok(all)
}

/// Lists the tests of `manifest` that have a record which is not among `pushed`.
fn lacking(manifest: &Manifest, pushed: &BTreeSet<Digest>) -> Vec<Id> {
    let lost = manifest.intact_records().filter(|(_, record)| !pushed.contains(&record.hash));
    lost.map(|(id, _)| id.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Lists the directories that keep tests in any of `commits`, except vendored crates and fixtures, whose
/// tests are not this project's.
fn workspaces(git: &Git, commits: BTreeSet<&CommitId>) -> Result<BTreeSet<RepoPath>> {
    let mut dirs = BTreeSet::new();
    for commit in commits {
        let listed = git.list_commit(commit, &"".into())?;
        for dir in listed.iter().filter_map(|entry| entry.path.strip_suffix(MANIFEST)) {
            let checksum = format!("{dir}.cargo-checksum.json");
            let is_foreign = listed.iter().any(|entry| *entry.path == checksum)
                || dir.split('/').any(|part| matches!(part, "fixtures" | "testdata"));
            if (dir.is_empty() || dir.ends_with('/')) && !is_foreign {
                dirs.insert(RepoPath::new(dir.trim_end_matches('/')));
            }
        }
    }
    Ok(dirs)
}
