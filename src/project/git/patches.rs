//! git as a tool for differences and merges, outside any repository.

use std::path::Path;

use anyhow::Result;

use super::{Git, finish, succeeded, without_settings};
use crate::os::file;
use crate::os::temporary::TempDir;

impl Git {
    /// A patch from one directory in `parent` to another, whose names stand in front of its paths.
    pub fn diff_dirs(parent: &Path, old: &str, new: &str) -> Result<Vec<u8>> {
        let options = ["--no-index", "--no-prefix", "--no-renames", "--no-ext-diff", "--binary"];
        let args = [&["diff"], &options[..], &["--", old, new]].concat();
        let mut git = without_settings(parent);
        // Were `parent` inside a repository, that one's settings would count.
        git.env("GIT_CEILING_DIRECTORIES", parent.parent().unwrap_or(parent));
        let output = finish(git.args(["-c", "core.quotePath=false"]).args(&args), None)?;
        if output.status.code() == Some(1) { Ok(output.stdout) } else { succeeded(output, &args) }
    }

    /// `None` if the two sides changed the same lines, or are not text.
    pub fn merge_texts(ours: &[u8], base: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
        let dir = TempDir::new()?;
        let names = ["ours", "base", "theirs"];
        for (name, bytes) in names.iter().zip([ours, base, theirs]) {
            file::write(&dir.path().join(name), bytes, file::WriteMode::Cache)?;
        }
        let output =
            finish(without_settings(dir.path()).args(["merge-file", "-p"]).args(names), None)?;
        Ok(output.status.success().then_some(output.stdout))
    }
}
