//! Turning what was said inside the copy into words about the user's own files.

use super::built::CompileError;
use super::job::Prepared;
use super::{Context, proof};
use crate::model::path;
use crate::model::pin::TestFileRef;
use crate::model::verdict::{Case, Location, Status, shorten_middle};

const LONGEST_OUTPUT: usize = 64 << 10;

/// The verdict on a file that was not built.
pub fn not_built(errors: &[&CompileError], stderr: &str) -> Case {
    let from_cargo = stderr.find("error").map_or(stderr, |start| &stderr[start..]).trim();
    let Some(first) = errors.first() else {
        let headline = from_cargo
            .lines()
            .next()
            .unwrap_or("cargo did not build it")
            .trim_start_matches("error: ");
        return Case {
            output: from_cargo.to_owned(),
            ..Case::synthetic("", Status::NoBuild, headline)
        };
    };
    let rendered: String = errors.iter().map(|error| error.rendered.as_str()).collect();
    let output = shorten_middle(proof::without_marks(&rendered).trim_end(), LONGEST_OUTPUT);
    Case {
        location: first.location.clone(),
        output,
        ..Case::synthetic("", Status::NoBuild, &first.headline)
    }
}

/// The path in the tree of a file that rustc named.
pub fn in_tree(context: &Context<'_>, named: &str) -> String {
    let (files, copy) = (&context.snapshot.files, &context.sandbox.info().paths.copy);
    match named.strip_prefix(copy).filter(|rooted| rooted.starts_with('/')) {
        Some(rooted) => files.locate("", rooted),
        None => files.locate(&context.snapshot.layout.workspace, named),
    }
}

/// Rewrites every path in `case`, and gives it a place in the kept file if it can.
pub fn localise(context: &Context<'_>, test: &Prepared<'_>, case: &mut Case) {
    if !case.status.is_red() {
        return;
    }
    let (workspace, job) = (&context.snapshot.layout.workspace, test.job);
    let support = test.support.iter().map(|(path, file)| (path, TestFileRef::Support(file.path)));
    let pinned: Vec<(String, String)> = support
        .chain([(&test.path, TestFileRef::Test)])
        .map(|(path, part)| (path::relative(workspace, path), job.area.path(&job.id, part)))
        .collect();
    let rewrite = |text: &str| {
        let text = without_the_copy(context, text);
        pinned.iter().fold(text, |text, (placed, kept)| replace_path(&text, placed, kept))
    };
    case.message = rewrite(&case.message);
    case.output = rewrite(&case.output);
    let last_check = case
        .reached
        .last()
        .map(|&line| Location { path: job.area.path(&job.id, TestFileRef::Test), line });
    let in_project = |at: Location| {
        let file = in_tree(context, &at.path);
        let from_workspace = path::relative(workspace, &file);
        let kept = pinned
            .iter()
            .find(|(placed, _)| *placed == from_workspace)
            .map(|(_, kept)| kept.clone());
        // A panic in a dependency or in std has a path that means nothing outside the sandbox.
        let path = kept.or(context.snapshot.files.is_file(&file).then_some(from_workspace))?;
        Some(Location { path, line: at.line })
    };
    case.location = case.location.take().and_then(in_project).or(last_check);
}

/// Rewrites every path in a case of the project's own.
pub fn localise_own(context: &Context<'_>, case: &mut Case) {
    case.message = without_the_copy(context, &case.message);
    case.output = without_the_copy(context, &case.output);
    if let Some(at) = &mut case.location {
        let file = in_tree(context, &at.path);
        if context.snapshot.files.is_file(&file) {
            at.path = path::relative(&context.snapshot.layout.workspace, &file);
        }
    }
}

fn without_the_copy(context: &Context<'_>, text: &str) -> String {
    let workspace = context.in_sandbox(&context.snapshot.layout.workspace);
    text.replace(&format!("{workspace}/"), "").replace(&context.sandbox.info().paths.copy, "")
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
