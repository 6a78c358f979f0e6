//! Decides which denied lints may not stop a kept test.
//!
//! A pinned file cannot be edited to please a lint that the project turns on, and nor can what we add to it.
//! Every other lint stands: one on the product, one that the test itself denies, and one that is denied by
//! default, such as the only thing that ends an endless constant.

use cargo_metadata::diagnostic::Diagnostic;

use super::plan::{Binary, CrateRoot};
use super::sentinel;
use crate::runner::build_output::CompileError;
use crate::runner::{RunContext, remap_paths};

#[derive(Clone, Copy, PartialEq)]
pub enum Lint {
    /// The lint points at a marker that we put before an assertion.
    OnMarker,
    OnSource,
}

impl Lint {
    /// `None` for an error that is no lint, or is one that rustc denies by default.
    pub fn of(error: &Diagnostic) -> Option<Self> {
        // A lint has its name where another error has a number.
        error.code.as_ref().filter(|code| !code.code.starts_with('E'))?;
        if error.children.iter().any(|note| note.message.ends_with("on by default")) {
            return None;
        }
        let mut lines =
            error.spans.iter().filter(|span| span.is_primary).flat_map(|span| &span.text);
        let is_marker = lines.any(|line| {
            let skipped = line.highlight_start.saturating_sub(1);
            sentinel::starts_with_mark(&line.text.chars().skip(skipped).collect::<String>())
        });
        Some(if is_marker { Self::OnMarker } else { Self::OnSource })
    }
}

/// Whether `error`, from the build of `binary`, is a lint that may be allowed.
pub fn may_allow(context: &RunContext<'_>, binary: &Binary<'_>, error: &CompileError) -> bool {
    let (Some(Lint::OnSource), Some(at)) = (error.lint, &error.location) else {
        return error.lint.is_some();
    };
    // Taking a test out, or putting an older one back, can leave any of the project's items unused.
    if matches!(binary.root, CrateRoot::InPlace(_)) {
        return !binary.members.iter().any(|member| member.test.denies_lints);
    }
    let file = remap_paths::in_tree(context, &at.path);
    let is_appended = |source: &str| at.line > source.lines().count();
    let mut tests = binary.members.iter().map(|member| member.test);
    match tests.find(|test| test.paths().any(|path| *path == file)) {
        Some(test) => !test.denies_lints || test.path == file && is_appended(&test.source.marked),
        None => context.snapshot.files.text(&file).is_none_or(|source| is_appended(&source)),
    }
}
