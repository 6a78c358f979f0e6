//! Rewrites paths inside the copy as paths to the user's own files.

use super::RunContext;
use super::kept::job::PlacedTest;
use crate::model::path::{RepoPath, WorkspacePath};
use crate::model::pin::TestFileRef;
use crate::model::test::{Location, TestResult};

/// The path in the tree of a file that rustc named.
pub fn in_tree(context: &RunContext<'_>, named: &str) -> RepoPath {
    let files = &context.snapshot.files;
    let copy = &*context.sandbox.info().paths.copy;
    match named.strip_prefix(copy).filter(|rooted| rooted.starts_with('/')) {
        Some(rooted) => files.resolve_absolute(rooted),
        None => files.resolve_relative(&context.snapshot.layout.workspace, named),
    }
}

/// Rewrites every path in `result`, and gives it a place in the kept file if it can.
pub fn for_kept(context: &RunContext<'_>, test: &PlacedTest<'_>, result: &mut TestResult) {
    if !result.status.is_red() {
        return;
    }
    let workspace = &context.snapshot.layout.workspace;
    let job = test.job;
    let support = test.support.iter().map(|(path, file)| (path, TestFileRef::Support(file.path)));
    let pinned: Vec<(WorkspacePath, WorkspacePath)> = support
        .chain([(&test.path, TestFileRef::Test)])
        .filter(|_| test.graft.is_none())
        .map(|(path, part)| (path.in_workspace(workspace), job.area.path(&job.id, part)))
        .collect();
    let rewrite = |text: &str| {
        let text = without_the_copy(context, text);
        pinned.iter().fold(text, |text, (placed, kept)| replace_path(&text, placed, kept))
    };
    result.message = rewrite(&result.message);
    result.output = rewrite(&result.output);
    let last_check = result
        .reached
        .last()
        .map(|&line| Location { path: job.area.path(&job.id, TestFileRef::Test), line });
    let in_project = |at: Location| {
        if at.path.starts_with(job.area.dir()) {
            return Some(at);
        }
        let file = in_tree(context, &at.path);
        let from_workspace = file.in_workspace(workspace);
        let kept = pinned
            .iter()
            .find(|(placed, _)| *placed == from_workspace)
            .map(|(_, kept)| kept.clone());
        // A panic in a dependency or in std has a path that means nothing outside the sandbox.
        let path = kept.or(context.snapshot.files.is_file(&file).then_some(from_workspace))?;
        Some(Location { path, line: at.line })
    };
    result.location = result.location.take().and_then(in_project).or(last_check);
}

/// Rewrites every path in the result of one of the project's own tests.
pub fn for_own(context: &RunContext<'_>, result: &mut TestResult) {
    result.message = without_the_copy(context, &result.message);
    result.output = without_the_copy(context, &result.output);
    if let Some(at) = &mut result.location {
        let file = in_tree(context, &at.path);
        if context.snapshot.files.is_file(&file) {
            at.path = file.in_workspace(&context.snapshot.layout.workspace);
        }
    }
}

fn without_the_copy(context: &RunContext<'_>, text: &str) -> String {
    let workspace = context.workspace_in_sandbox();
    text.replace(&format!("{workspace}/"), "").replace(&*context.sandbox.info().paths.copy, "")
}

/// Replaces `old` where it stands as a whole path and is followed by a line number.
fn replace_path(text: &str, old: &str, new: &str) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, _) in text.match_indices(&format!("{old}:")) {
        if !text[..at].ends_with(|c: char| c.is_alphanumeric() || "/._-".contains(c)) {
            replaced += &text[copied..at];
            replaced += new;
            copied = at + old.len();
        }
    }
    replaced + &text[copied..]
}
