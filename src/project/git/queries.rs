//! The questions that we ask git about refs, history and the working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Git, command, run};
use crate::model::path::RepoPath;
use crate::model::problem::problem;
use crate::model::record::CommitId;

pub struct Ref {
    /// The full name, such as `refs/remotes/origin/main`.
    pub name: String,
    pub commit: CommitId,
    /// The ref that a symbolic ref points to.
    pub target: Option<String>,
}

/// A commit on a line of first parents.
#[derive(Clone)]
pub struct HistoryCommit {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub subject: String,
}

pub(super) fn commit_id(text: &str) -> Option<CommitId> {
    text.to_owned().try_into().ok()
}

impl Git {
    /// The commit that `revision` names, if this clone has it.
    pub fn find_commit(&self, revision: &str) -> Result<Option<CommitId>> {
        if revision.starts_with('-') {
            return Ok(None);
        }
        let name = format!("{revision}^{{commit}}");
        // The open reader saves a process, but dies of some revisions, such as `@{upstream}` where there is none.
        let found = match revision
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/_".contains(&byte))
        {
            true => self.copy_object(&name, "commit", &mut std::io::sink())?,
            false => self.answer(&["rev-parse", "--verify", "--quiet", &name])?,
        };
        Ok(found.as_deref().and_then(commit_id))
    }

    pub fn commit(&self, revision: &str) -> Result<CommitId> {
        self.find_commit(revision)?.ok_or_else(|| {
            let help = if self.is_shallow() {
                super::UNSHALLOW
            } else {
                "check its spelling, or fetch it"
            };
            problem(format!("`{revision}` is not a commit in this clone"), help)
        })
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.find_commit("HEAD")
    }

    /// The full name of the current branch. `None` on a detached HEAD.
    pub fn branch(&self) -> Result<Option<String>> {
        self.answer(&["symbolic-ref", "--quiet", "HEAD"])
    }

    pub fn refs(&self, prefixes: &[&str]) -> Result<Vec<Ref>> {
        let args =
            [&["for-each-ref", "--format=%(objectname) %(refname) %(symref)"], prefixes].concat();
        let parse = |line: &str| {
            let mut words = line.split_whitespace();
            let commit = commit_id(words.next()?)?;
            Some(Ref {
                commit,
                name: words.next()?.to_owned(),
                target: words.next().map(str::to_owned),
            })
        };
        Ok(self.text(&args)?.lines().filter_map(parse).collect())
    }

    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.text(&["remote"])?.lines().map(str::to_owned).collect())
    }

    /// Every stash, and the commit of untracked files that hangs on it.
    pub fn stashes(&self) -> Result<Vec<CommitId>> {
        let listed =
            self.answer(&["rev-list", "--walk-reflogs", "--parents", "refs/stash", "--"])?;
        let listed = listed.unwrap_or_default();
        // A line is the stash and its parents, of which the third has the untracked files.
        let wanted = listed.lines().flat_map(|line| line.split(' ').step_by(3).take(2));
        Ok(wanted.filter_map(commit_id).collect())
    }

    /// The newest commit that `commit` shares with any of `others`.
    pub fn merge_base(&self, commit: &CommitId, others: &[CommitId]) -> Result<Option<CommitId>> {
        if others.contains(commit) {
            return Ok(Some(commit.clone()));
        }
        let args =
            ["merge-base", commit.as_str()].into_iter().chain(others.iter().map(CommitId::as_str));
        Ok(self.answer(&args.collect::<Vec<_>>())?.as_deref().and_then(commit_id))
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        Ok(self.answer(&["merge-base", "--is-ancestor", older.as_str(), newer.as_str()])?.is_some())
    }

    /// Whether a shallow clone lacks some of the commits between `base` and `tip`.
    pub fn is_cut_between(&self, base: &CommitId, tip: &CommitId) -> Result<bool> {
        let cuts = std::fs::read_to_string(self.common_dir().join("shallow")).unwrap_or_default();
        let between = self.text(&["rev-list", tip.as_str(), "--not", base.as_str(), "--"])?;
        Ok(between.lines().any(|commit| cuts.contains(commit)))
    }

    /// The id of each version of `path` in `tip` and its ancestors, newest first, leaving out those of `known`.
    pub fn versions_of(
        &self,
        path: &RepoPath,
        tip: &CommitId,
        known: Option<&CommitId>,
    ) -> Result<Vec<String>> {
        // Without `--full-history`, git skips a side of a merge whose changes the merge threw away.
        let mut args = vec!["--literal-pathspecs", "rev-list", "--full-history", tip.as_str()];
        args.extend(known.into_iter().flat_map(|known| ["--not", known.as_str()]));
        args.extend(["--", path.as_str()]);
        let names: Vec<String> =
            self.text(&args)?.lines().map(|commit| format!("{commit}:{path}\n")).collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let args = ["cat-file", "--batch-check=%(objectname) %(objecttype)"];
        let found = self.bytes(&args, Some(names.concat().as_bytes()))?;
        let found = String::from_utf8_lossy(&found);
        let mut seen = BTreeSet::new();
        let ids = found.lines().filter_map(|line| line.strip_suffix(" blob"));
        Ok(ids.filter(|id| seen.insert(*id)).map(str::to_owned).collect())
    }

    /// Lists `tip` and its first parents, the newest first. Unless `path` is the root, only those that changed it.
    pub fn first_parents(
        &self,
        tip: &CommitId,
        limit: Option<usize>,
        path: &RepoPath,
    ) -> Result<Vec<HistoryCommit>> {
        let limit = limit.map(|limit| format!("--max-count={}", limit.min(i32::MAX as usize)));
        let mut args =
            vec!["--literal-pathspecs", "rev-list", "--first-parent", "--format=%P%x09%s"];
        args.extend(limit.as_deref().into_iter().chain([tip.as_str(), "--"]));
        args.extend(Some(path.as_str()).filter(|path| !path.is_empty()));
        let text = self.text(&args)?;
        let parse = |lines: &[&str]| {
            let details = lines.get(1).copied().unwrap_or_default();
            let (parents, subject) = details.split_once('\t').unwrap_or((details, ""));
            Some(HistoryCommit {
                id: commit_id(lines[0].strip_prefix("commit ")?)?,
                parent: parents.split(' ').next().and_then(commit_id),
                subject: subject.to_owned(),
            })
        };
        Ok(Vec::from_iter(text.lines()).chunks(2).filter_map(parse).collect())
    }

    /// The newest commit up to `tip` that changed `path`.
    pub fn last_change(&self, path: &RepoPath, tip: &CommitId) -> Result<Option<CommitId>> {
        let args = ["--literal-pathspecs", "rev-list", "-1", tip.as_str(), "--", path];
        Ok(commit_id(&self.text(&args)?))
    }

    pub fn changed_between(&self, a: &CommitId, b: &CommitId) -> Result<Vec<String>> {
        self.fields(&["diff-tree", "-r", "-z", "--name-only", a.as_str(), b.as_str(), "--"])
    }

    /// The files at or below `dir` that are tracked, or untracked and not ignored. Untracked files
    /// in `skipped` are left out. A submodule or nested repository is one entry.
    pub fn list_working(&self, dir: &str, skipped: &[&str]) -> Result<Vec<String>> {
        let escape = |c: char| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]);
        let exclude = |path: &&str| {
            format!("--exclude=/{}", String::from_iter(path.chars().flat_map(escape)))
        };
        let excludes = Vec::from_iter(skipped.iter().map(exclude));
        let mut args = vec!["--literal-pathspecs", "ls-files", "-z", "-co", "--exclude-standard"];
        args.extend(excludes.iter().map(String::as_str));
        args.extend(["--", if dir.is_empty() { "." } else { dir }]);
        self.fields(&args)
    }

    /// Whether the index has something in `dir`, or a link or a submodule in the place of its parent.
    pub fn supplies(&self, dir: &RepoPath) -> Result<bool> {
        let parent = dir.parent();
        let tracked = self.fields(&["--literal-pathspecs", "ls-files", "-z", "--", &parent])?;
        Ok(tracked.iter().any(|path| *path == *parent || path.starts_with(dir.as_str())))
    }

    /// Lists the ignored files, with a directory that is ignored whole as one entry.
    pub fn list_ignored(&self) -> Result<Vec<RepoPath>> {
        let listed =
            self.fields(&["ls-files", "-z", "-oi", "--exclude-standard", "--directory"])?;
        Ok(listed.iter().map(|path| RepoPath::new(path.trim_end_matches('/'))).collect())
    }

    /// Lists the directories that are not ignored and hold no tracked file, empty ones included.
    pub fn list_untracked_dirs(&self) -> Result<Vec<RepoPath>> {
        let listed = self.fields(&["ls-files", "-z", "-o", "--exclude-standard", "--directory"])?;
        Ok(listed.iter().filter_map(|path| path.strip_suffix('/')).map(RepoPath::new).collect())
    }

    /// Lists the tracked files that a sparse checkout leaves out of the working tree.
    pub fn list_sparse(&self) -> Result<Vec<RepoPath>> {
        if self.answer(&["config", "--bool", "core.sparseCheckout"])?.as_deref() != Some("true") {
            return Ok(Vec::new());
        }
        let listed = self.fields(&["ls-files", "-z", "-t"])?;
        Ok(listed.iter().filter_map(|entry| entry.strip_prefix("S ")).map(RepoPath::new).collect())
    }

    pub fn is_ignored(&self, path: &RepoPath) -> Result<bool> {
        Ok(self.answer(&["check-ignore", "--quiet", "--", path])?.is_some())
    }

    /// The directories in the working tree that have `file` in them.
    pub fn dirs_holding(&self, file: &str) -> Result<Vec<PathBuf>> {
        let pattern = format!(":(glob)**/{file}");
        let found =
            self.fields(&["ls-files", "-z", "-co", "--exclude-standard", "--", &pattern])?;
        let dirs = found.iter().filter_map(|path| path.strip_suffix(file));
        Ok(dirs.map(|dir| self.root().join(dir).components().collect()).collect())
    }

    /// The index that a fresh checkout of `commit` would have, written to `to`.
    pub fn write_index(&self, commit: &CommitId, to: &Path) -> Result<()> {
        let args =
            ["-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", commit.as_str()];
        run(command(self.root()).env("GIT_INDEX_FILE", to), &args, None).map(drop)
    }

    /// A pack, with its index, of every commit and tag that leads to `commit` or has a tag, and of the
    /// files of `commit` alone.
    pub fn write_pack(&self, commit: &CommitId, to: &Path) -> Result<()> {
        let mut objects = Vec::new();
        for args in [
            &["rev-list", commit.as_str(), "--tags", "--"][..],
            &["rev-list", "--objects", "--missing=allow-any", "-1", commit.as_str(), "--"],
            &["for-each-ref", "--format=%(objectname)", "refs/tags"],
        ] {
            objects.extend(self.bytes(args, None)?);
        }
        let pack =
            std::fs::File::create(to).with_context(|| format!("cannot write {}", to.display()))?;
        let args = ["pack-objects", "--stdout", "--quiet", "--window=0", "--compression=1"];
        run(command(self.root()).stdout(pack), &args, Some(&objects))?;
        self.bytes(&["index-pack", crate::project::as_text(to)?], None).map(drop)
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.answer(&["config", "--get", key])
    }

    /// The directory in which git looks for hooks, which `core.hooksPath` may have moved.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        Ok(self.root().join(self.text(&["rev-parse", "--git-path", "hooks"])?))
    }
}
