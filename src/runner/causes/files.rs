//! The files of the working tree that the copy lacks.

use anyhow::Result;

use super::{FailureEvidence, MOST_NAMED};
use crate::model::path::{self, RepoPath};
use crate::os::{file, text};
use crate::project::Project;
use crate::project::tree::Snapshot;
use crate::runner::Job;

pub const NOT_FOUND: &[&str] =
    &["No such file", "NotFound", "file not found", "couldn't read", "does not exist"];

pub fn ignored(
    project: &Project,
    snapshot: &Snapshot,
    evidence: &FailureEvidence,
    jobs: &[&Job],
) -> Result<Option<String>> {
    let Some(git) = &project.git else { return Ok(None) };
    let mut ignored = git.list_ignored()?;
    ignored.retain(|file| {
        let is_copied =
            snapshot.files.get(file).is_some() || snapshot.files.under(file).next().is_some();
        let is_ours_or_cargos =
            path::file_name(file) == "target" || file.split('/').any(|part| part == ".keep");
        let is_pinned = jobs.iter().any(|job| {
            let dir = snapshot.layout.dir_of(&job.placement.package);
            job.test_files.files().any(|pinned| pinned.path.under(&dir) == *file)
        });
        file.is_within(&project.workspace) && !is_copied && !is_ours_or_cargos && !is_pinned
    });
    let lacks_a_file = evidence.says(NOT_FOUND);
    // A library that reads a `.env` names the variable that it lacks, and not the file.
    let sets_what_is_missing = |name: &str| {
        let settings = file::read_input(&project.root.join(name), 1 << 20).unwrap_or_default();
        let settings = text::decode_lossily(&settings);
        let keys =
            settings.lines().filter_map(|line| line.split_once('=')?.0.split(' ').next_back());
        evidence.says(&["NotPresent"])
            || keys.filter(|key| !key.is_empty()).any(|key| {
                evidence.says_word(key) || evidence.sources.contains(&format!("\"{key}\""))
            })
    };
    let is_named = |file: &RepoPath| {
        let name = path::file_name(file);
        lacks_a_file && evidence.said.contains(name)
            || ['"', '/'].iter().any(|start| evidence.sources.contains(&format!("{start}{name}\"")))
            || name.starts_with(".env") && sets_what_is_missing(file)
    };
    // A failure to open a file often does not name it.
    if !lacks_a_file || ignored.iter().any(is_named) {
        ignored.retain(is_named);
    } else {
        ignored.retain(|file| !path::file_name(file).starts_with('.'));
    }
    let quoted = |file: &RepoPath| format!("{:?}", file.in_workspace(&project.workspace));
    let listed: Vec<String> = ignored.iter().take(MOST_NAMED).map(quoted).collect();
    Ok((!listed.is_empty()).then(|| {
        format!(
            "files that git ignores are not copied; if this needs them, put `include = [{}]` in \
             .keep/config.toml",
            listed.join(", ")
        )
    }))
}

pub fn empty_dirs(project: &Project, snapshot: &Snapshot) -> Result<Option<String>> {
    let Some(git) = &project.git else { return Ok(None) };
    let untracked = git.list_untracked_dirs()?;
    let is_empty = |dir: &&RepoPath| {
        snapshot.files.under(dir).next().is_none()
            && !["target", ".keep"].iter().any(|own| dir.is_within(&project.workspace.join(own)))
    };
    let empty: Vec<&str> =
        untracked.iter().filter(is_empty).map(RepoPath::as_str).take(MOST_NAMED).collect();
    Ok((!empty.is_empty()).then(|| {
        format!(
            "an empty directory is not copied, as git does not hold one; if this needs {}, put a \
             `.gitkeep` there",
            empty.join(" or ")
        )
    }))
}
