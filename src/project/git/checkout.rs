//! The files that a checkout converts, as a commit's `.gitattributes` ask.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Git, command, zero_terminated};
use crate::model::problem::tree_problem;
use crate::model::record::CommitId;
use crate::os::temporary::TempDir;
use crate::project::as_text;

/// The attributes that make a file differ from its blob.
const CONVERSIONS: [&str; 4] = ["eol", "ident", "working-tree-encoding", "filter"];

/// Some files of a commit, checked out.
pub struct Converted {
    /// Holds each of `paths`.
    pub dir: TempDir,
    pub paths: BTreeSet<String>,
}

/// Whether a `.gitattributes` file with this text may convert anything.
pub fn may_convert(attributes: &str) -> bool {
    let converts = |word: &str| {
        let (name, value) = word.split_once('=').unwrap_or((word, "set"));
        is_conversion(name, value)
    };
    attributes.split_whitespace().any(converts)
}

/// git-lfs is left out, since its filter would download what is missing.
fn is_conversion(attribute: &str, value: &str) -> bool {
    CONVERSIONS.contains(&attribute) && !["unspecified", "unset", "lf", "lfs"].contains(&value)
}

impl Git {
    /// Checks out those of `paths` that `commit` has converted. The user's choice of line endings does not
    /// apply, so the result is the same in every clone.
    pub fn converted(&self, commit: &CommitId, paths: &[&str]) -> Result<Converted> {
        let dir = TempDir::new()?;
        let index_dir = TempDir::new()?;
        let index = index_dir.path().join("index");
        self.write_index(commit, &index)?;
        let run = |args: &[&str], paths: &[&str]| {
            // A filter may be a script in the work tree. Before git 2.41, that tree's attributes apply too.
            let mut git = command(self.root());
            git.env("GIT_INDEX_FILE", &index).env("GIT_ATTR_SOURCE", commit.as_str());
            for setting in ["autocrlf=false", "eol=lf", "attributesFile=/dev/null"] {
                git.args(["-c", &format!("core.{setting}")]);
            }
            super::run(&mut git, args, Some(&zero_terminated(paths)))
        };

        let ask = [&["check-attr", "--cached", "-z", "--stdin"][..], &CONVERSIONS].concat();
        let answers = run(&ask, paths)?;
        let answers = String::from_utf8_lossy(&answers);
        let fields: Vec<&str> = answers.split('\0').collect();
        let converted = fields.chunks_exact(3).filter(|answer| is_conversion(answer[1], answer[2]));
        let paths: BTreeSet<String> = converted.map(|answer| answer[0].to_owned()).collect();
        let prefix = format!("--prefix={}/", as_text(dir.path())?);
        let check_out = ["checkout-index", &prefix, "-z", "--stdin"];
        run(&check_out, &Vec::from_iter(paths.iter().map(String::as_str))).map_err(|error| {
            tree_problem(
                format!("cannot check out the files of commit {}: {error}", commit.short()),
                "make the filters that its .gitattributes name work for `git checkout`",
            )
        })?;
        Ok(Converted { dir, paths })
    }
}
