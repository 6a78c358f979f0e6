//! The change whose tests `add` looks at, when it is not told which.

use anyhow::Result;

use crate::audit::trunk::{Trunk, local_trunk, merge_request_base};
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
        let name = match target.as_ref().or(trunk.names.first()) {
            Some(name) => name.as_str(),
            None => local_trunk(git)?.map_or("HEAD", |(name, _)| name),
        };
        let commit = trunk.merge_base.unwrap_or(head.clone());
        let base = at(commit, name)?;
        let is_code = |file: &RepoPath| path::is_rust(file) || now.layout.is_test_data(file);
        if now.differences(&base.snapshot).iter().any(is_code) {
            return Ok(Some(base));
        }
        git.find_commit("HEAD^")?.map_or(Ok(base), |parent| at(parent, "HEAD^")).map(Some)
    }
}
