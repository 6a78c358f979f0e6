//! The pre-push hook's work: checking the commits that are about to leave, not the working tree.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::check::CheckRequest;
use super::{Keep, Settings};
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::model::report::PushedRef;
use crate::project::Project;
use crate::project::git::Git;
use crate::store::MANIFEST;
use crate::trust::Committed;
use crate::trust::trunk::Trunk;

/// One ref of a push.
pub struct Update {
    pub local: String,
    pub remote_ref: String,
    /// What the remote has now.
    pub remote: Option<String>,
}

impl Update {
    /// From a line that git gives the hook. A deletion has nothing to check.
    pub fn parse(line: &str) -> Option<Self> {
        // The local ref is whatever was typed, spaces and all, so the line is split from the right.
        let mut words = line.trim_end().rsplitn(4, ' ');
        let (remote, remote_ref, local) = (words.next()?, words.next()?, words.next()?);
        let present = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
        Some(Self {
            local: present(local)?,
            remote_ref: remote_ref.to_owned(),
            remote: present(remote),
        })
    }
}

pub fn check_push(
    start: &Path,
    updates: &[Update],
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
        for workspace in
            workspaces(&git, [&commit].into_iter().chain(&replaced).chain(&trunk.merge_base))?
        {
            let project = Project::within(git.clone(), &workspace);
            let ids_at = |commits: &[CommitId]| -> Result<BTreeSet<Id>> {
                let manifests: Vec<_> = commits
                    .iter()
                    .map(|commit| Committed::manifest_at(&project, commit))
                    .collect::<Result<_>>()?;
                Ok(manifests.into_iter().flat_map(|manifest| manifest.tests.into_keys()).collect())
            };
            // A workspace that was moved or removed whole is judged where its records went.
            if git.file_at(&commit, &project.in_tree("Cargo.toml"))?.is_none() {
                continue;
            }
            let (pushed, on_trunk) = (ids_at(std::slice::from_ref(&commit))?, ids_at(&trunk.tips)?);
            // A forced push can drop records without any commit that drops them.
            let is_wipe = pushed.is_empty() || branch.is_some_and(is_trunk);
            let lost: Vec<Id> = if is_wipe {
                ids_at(replaced.as_slice())?.difference(&pushed).cloned().collect()
            } else {
                Vec::new()
            };
            let request = CheckRequest {
                revision: Some(commit.as_str().to_owned()),
                ..CheckRequest::default()
            };
            let check = Keep::of(project, settings)?.check(&request)?;
            let only_new_are_red = check.blocking().all(|file| !on_trunk.contains(&file.result.id));
            let work_in_progress =
                branch.is_some_and(|branch| !is_trunk(branch)) && only_new_are_red;
            let name = format!("{} ({})", branch.unwrap_or(&update.remote_ref), commit.short());
            verdicts.push(PushedRef {
                name,
                lost: if check.changes.is_empty() { lost } else { Vec::new() },
                check,
                work_in_progress,
            });
        }
    }
    Ok(verdicts)
}

/// The folders that keep tests in any of `commits`.
fn workspaces<'a>(
    git: &Git,
    commits: impl Iterator<Item = &'a CommitId>,
) -> Result<BTreeSet<String>> {
    let mut folders = BTreeSet::new();
    for commit in commits.collect::<BTreeSet<_>>() {
        let listed = git.list_commit(commit, "")?;
        let found = listed
            .iter()
            .filter_map(|entry| entry.path.strip_suffix(MANIFEST))
            .filter(|folder| folder.is_empty() || folder.ends_with('/'));
        folders.extend(found.map(|folder| folder.trim_end_matches('/').to_owned()));
    }
    Ok(folders)
}
