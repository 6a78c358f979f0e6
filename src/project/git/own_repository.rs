//! Repositories in directories of our own, which are made whatever the user's settings are.

use std::path::Path;

use anyhow::Result;

use super::{Git, fields, run, without_settings, zero_terminated};
use crate::os::file;
use crate::os::temporary::TempDir;

/// With the last two, new objects go into one pack as they are, which is far quicker than a file for each.
const SETTINGS: [&str; 4] = [
    "user.name=cargo keep",
    "user.email=cargo-keep@example.invalid",
    "core.bigFileThreshold=1",
    "core.compression=0",
];

fn git(dir: &Path, args: &[&str], input: Option<&[u8]>) -> Result<Vec<u8>> {
    run(
        without_settings(dir).args(SETTINGS.iter().flat_map(|setting| ["-c", setting])),
        args,
        input,
    )
}

impl Git {
    /// Makes `dir` a repository whose one commit has `files`. Of an earlier one there, only the index and the objects
    /// stay, so that no file which is unchanged is read again.
    pub fn recreate(dir: &Path, files: &[&str], message: &str) -> Result<()> {
        let create = |spared: &[&str]| {
            let mut old = file::entries(&dir.join(".git"));
            old.try_for_each(|path| {
                if spared.iter().any(|name| path.ends_with(name)) {
                    Ok(())
                } else {
                    file::remove(&path)
                }
            })?;
            git(dir, &["init", "-q"], None)?;
            let paths = [git(dir, &["ls-files", "-z"], None)?, zero_terminated(files)].concat();
            git(
                dir,
                &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
                Some(&paths),
            )?;
            git(dir, &["commit", "-q", "--allow-empty", "-m", message], None).map(drop)
        };
        create(&["index", "objects"]).or_else(|_| create(&[]))
    }

    /// Lists the files in `dir` that neither its ignore files nor `patterns` match. Its own repository is not read.
    pub fn list_unignored(dir: &Path, patterns: &[String]) -> Result<Vec<String>> {
        let empty = TempDir::new()?;
        git(empty.path(), &["init", "-q", "--template="], None)?;
        let mut list = without_settings(dir);
        list.env("GIT_DIR", empty.path().join(".git")).env("GIT_WORK_TREE", dir);
        let excludes =
            Vec::from_iter(patterns.iter().map(|pattern| format!("--exclude={pattern}")));
        let args = ["ls-files", "-z", "-o", "--exclude-standard"]
            .into_iter()
            .chain(excludes.iter().map(String::as_str));
        Ok(fields(&run(&mut list, &Vec::from_iter(args), None)?))
    }
}
