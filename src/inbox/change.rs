//! The change whose tests `add` looks at, when it is not told which.

use anyhow::Result;

use crate::audit::trunk::{Trunk, merge_request_base};
use crate::model::path::{self, RepoPath};
use crate::model::record::CommitId;
use crate::project::tree::{Snapshot, Tree};
use crate::store::config::Config;
use crate::workspace::Workspace;

/// The code before a change.
pub struct Base {
    pub snapshot: Snapshot,
    /// What the user would call it.
    pub name: String,
}

impl Base {
    /// Takes `revision`, else the point where this branch left the trunk. If no code differs from that, the change
    /// is the last commit. Before the first commit there is no base.
    pub fn find(
        workspace: &Workspace<'_>,
        config: &Config,
        now: &Snapshot,
        revision: Option<&str>,
    ) -> Result<Option<Self>> {
        let at = |commit: CommitId, name: &str| {
            let snapshot = workspace.snapshot(&Tree::Commit(commit), config)?;
            anyhow::Ok(Self { snapshot, name: name.to_owned() })
        };
        if let Some(revision) = revision {
            return at(workspace.fork_point(revision)?, revision).map(Some);
        }
        let project = &workspace.project;
        let (Some(git), Some(head)) = (&project.git, &now.head) else { return Ok(None) };
        let target = merge_request_base(project)?;
        let trunk = Trunk::find(project, None, target.as_deref())?;
        let mut start = trunk.merge_base.zip(target.or(trunk.names.first().cloned()));
        // With no remote, the trunk is the local branch of its usual name.
        for name in ["main", "master"] {
            if start.is_none() && git.find_commit(&format!("refs/heads/{name}"))?.is_some() {
                start =
                    Some((workspace.fork_point(&format!("refs/heads/{name}"))?, name.to_owned()));
            }
        }
        let (commit, name) = start.unwrap_or((head.clone(), "HEAD".into()));
        let base = at(commit, &name)?;
        let is_code = |file: &RepoPath| path::is_rust(file) || now.layout.is_test_data(file);
        if now.differences(&base.snapshot).iter().any(is_code) {
            return Ok(Some(base));
        }
        git.find_commit("HEAD^")?.map_or(Ok(base), |parent| at(parent, "HEAD^")).map(Some)
    }
}
