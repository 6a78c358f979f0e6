//! Finds the trunk, which is the reviewed history that a change is judged against.

use anyhow::Result;

use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::os::env_var;
use crate::project::Project;
use crate::project::git::{Git, Ref, UNSHALLOW};

#[derive(Default)]
pub struct Trunk {
    /// The commit that is checked, or that the working tree stands on.
    pub tip: Option<CommitId>,
    /// The other side of a merge that the working tree is in the middle of. It will be an ancestor too.
    pub merging: Option<CommitId>,
    /// The tip of each trunk, `origin` first. Empty where there is none.
    pub tips: Vec<CommitId>,
    /// The trunks' branch names, without their remotes.
    pub names: Vec<String>,
    /// Whether it was given by `--base` or by CI.
    pub is_given: bool,
    /// The commit at which the change starts. With no trunk, it is judged by a local `main` or `master`, or is `tip`.
    pub merge_base: Option<CommitId>,
    pub has_remote: bool,
    pub remote_branches: Vec<CommitId>,
}

impl Trunk {
    /// Finds the trunk of `tip`, which defaults to HEAD.
    pub fn find(project: &Project, tip: Option<CommitId>, base: Option<&str>) -> Result<Self> {
        let Some(git) = &project.git else {
            let message = format!("{} is not in a git repository", project.root.display());
            return base
                .map_or(Ok(Self::default()), |_| Err(problem(message, "leave out `--base`")));
        };
        let (tip, merging) = match tip {
            Some(tip) => (Some(tip), None),
            None => (git.head()?, git.find_commit("MERGE_HEAD")?),
        };
        let mut remotes = git.remotes()?;
        remotes.sort_by_key(|remote| remote != "origin");
        let refs = if remotes.is_empty() { Vec::new() } else { git.refs(&["refs/remotes"])? };
        let (names, mut tips): (Vec<_>, Vec<_>) =
            remotes.iter().filter_map(|remote| default_branch(remote, &refs)).unzip();
        if let Some(base) = base {
            tips = vec![git.commit(base)?];
        }
        let merge_base = match &tip {
            Some(tip) if !tips.is_empty() => git.merge_base(tip, &tips)?,
            Some(tip) if let Some(local) = local_trunk(git)? => git.merge_base(tip, &[local.1])?,
            _ => tip.clone(),
        };
        if let Some((base, tip)) = base.zip(tip.as_ref()) {
            require_whole_history(git, base, tip, merge_base.as_ref())?;
        }
        Ok(Self {
            merge_base: merge_base.or(tip.clone()),
            tip,
            merging,
            tips,
            names,
            is_given: base.is_some(),
            has_remote: !remotes.is_empty(),
            remote_branches: refs.into_iter().map(|found| found.commit).collect(),
        })
    }
}

/// Finds the local branch that has a trunk's usual name. It says where a change starts, and vouches for nothing.
pub fn local_trunk(git: &Git) -> Result<Option<(&'static str, CommitId)>> {
    for name in ["main", "master"] {
        if let Some(commit) = git.find_commit(&format!("refs/heads/{name}"))? {
            return Ok(Some((name, commit)));
        }
    }
    Ok(None)
}

fn default_branch(remote: &str, refs: &[Ref]) -> Option<(String, CommitId)> {
    let prefix = format!("refs/remotes/{remote}/");
    let named =
        |branch: &str| refs.iter().find(|found| found.name.strip_prefix(&prefix) == Some(branch));
    let found = ["HEAD", "main", "master"].into_iter().find_map(named)?;
    let name = found.target.as_ref().unwrap_or(&found.name).strip_prefix(&prefix)?;
    Some((name.to_owned(), found.commit.clone()))
}

/// Refuses a clone that lacks commits since the merge base, since those could hold a dropped record.
fn require_whole_history(
    git: &Git,
    base: &str,
    tip: &CommitId,
    merge_base: Option<&CommitId>,
) -> Result<()> {
    match merge_base {
        Some(merge_base) if !git.is_shallow() || !git.is_cut_between(merge_base, tip)? => Ok(()),
        _ if git.is_shallow() => Err(problem(
            format!("this clone is too shallow to hold the history since `{base}`"),
            UNSHALLOW,
        )),
        _ => Err(problem(
            format!("`{base}` shares no history with what is checked"),
            "pass the branch that this change will be merged into",
        )),
    }
}

/// The target of the merge request that a GitHub or GitLab job is running for.
pub fn merge_request_base(project: &Project) -> Result<Option<String>> {
    let branch =
        env_var("GITHUB_BASE_REF").or_else(|| env_var("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"));
    let from_event = || {
        let event: serde_json::Value =
            serde_json::from_slice(&std::fs::read(env_var("GITHUB_EVENT_PATH")?).ok()?).ok()?;
        let base =
            event.pointer("/pull_request/base/sha").or(event.pointer("/merge_group/base_sha"))?;
        base.as_str().map(str::to_owned)
    };
    let candidates = [
        branch.map(|branch| format!("origin/{branch}")),
        env_var("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"),
        from_event(),
        env_var("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
    ];
    let Some(first) = candidates.iter().flatten().next() else { return Ok(None) };
    for candidate in candidates.iter().flatten() {
        if let Some(git) = &project.git
            && git.find_commit(candidate)?.is_some()
        {
            return Ok(Some(candidate.clone()));
        }
    }
    Err(problem(
        format!(
            "this job is for a merge request into `{first}`, which this clone is too shallow or \
             too narrow to hold"
        ),
        format!("fetch that branch with its history: {UNSHALLOW}"),
    ))
}
