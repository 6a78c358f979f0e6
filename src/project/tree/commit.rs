//! The files of a commit, as a checkout gives them.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::files::{BlobSource, Files, TreeEntry};
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::path::{self, RepoPath};
use crate::model::problem::{problem, tree_problem};
use crate::model::record::CommitId;
use crate::project::Project;
use crate::project::git::{Git, may_convert};

pub(super) fn add(files: &mut Files, project: &Project, commit: &CommitId) -> Result<()> {
    let git = project.git.as_ref().ok_or_else(|| {
        problem(
            format!("{} is not in a git repository", project.root.display()),
            "leave out the revision",
        )
    })?;
    add_from(files, git, commit, &RepoPath::default())
}

fn add_from(files: &mut Files, git: &Git, commit: &CommitId, dir: &RepoPath) -> Result<()> {
    let uses_lfs = git.common_dir().join("lfs/objects").is_dir();
    let mut regular = Vec::new();
    let mut has_conversions = false;
    let all = git.list_commit(commit, &RepoPath::default())?;
    for listed in &all {
        let path = dir.join(&listed.path);
        let Some(mode) = listed.mode else {
            add_submodule(files, &listed.id, &path)?;
            continue;
        };
        if !files.wants(&path) {
            continue;
        }
        if path::file_name(&path) == ".gitattributes" {
            let attributes = git.blob(&listed.id)?.unwrap_or_default();
            has_conversions |= may_convert(&String::from_utf8_lossy(&attributes));
        }
        let stored = if uses_lfs { lfs_object(git, &listed.id) } else { None };
        if mode != Mode::Link && stored.is_none() {
            regular.push(listed.path.as_str());
        }
        let source = stored.unwrap_or(BlobSource::Git(git.clone()));
        files.insert(path, TreeEntry { mode, id: listed.id.clone(), source });
    }
    if has_conversions {
        let converted = git.converted(commit, &regular)?;
        let checked_out = Arc::new(converted.dir);
        for name in converted.paths {
            let on_disk = checked_out.path().join(&name);
            let hash = || {
                let opened = std::fs::File::open(&on_disk)?;
                files.format.blob_id(opened.metadata()?.len(), opened)
            };
            let id = hash().with_context(|| format!("cannot check out {name}"))?;
            if let Some(entry) = files.entries.get_mut(&dir.join(&name)) {
                entry.id = id;
                entry.source = BlobSource::CheckedOut(checked_out.clone(), name);
            }
        }
    }
    Ok(())
}

/// A submodule that is not checked out stays empty, as it is in the working tree.
fn add_submodule(files: &mut Files, commit: &str, dir: &RepoPath) -> Result<()> {
    let on_disk = files.on_disk(dir);
    let Some(git) = Git::discover(&on_disk)?.filter(|git| git.root() == on_disk) else {
        return Ok(());
    };
    let commit = git.find_commit(commit)?.ok_or_else(|| {
        tree_problem(
            format!("the submodule {dir} lacks commit {commit}"),
            "run `git submodule foreach git fetch`",
        )
    })?;
    add_from(files, &git, &commit, dir)
}

/// The downloaded content behind a git-lfs pointer.
fn lfs_object(git: &Git, blob: &str) -> Option<BlobSource> {
    let pointer = String::from_utf8(git.blob(blob).ok()??).ok()?;
    let rest = pointer.strip_prefix("version https://git-lfs")?;
    let id = rest.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    let id = Digest::try_from(id.to_owned()).ok()?;
    let id = id.as_str();
    let object = git.common_dir().join(format!("lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]));
    object.is_file().then(|| BlobSource::Lfs(Arc::new(object)))
}
