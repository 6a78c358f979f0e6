//! Reads reflogs through git, so that it does not matter how refs are stored. Any entry may have expired.

use anyhow::Result;

use super::Git;
use super::queries::commit_id;
use crate::model::digest::Digest;
use crate::model::record::CommitId;

/// The number of HEAD's latest moves that are looked at.
const MOST_MOVES: &str = "--max-count=500";

pub struct ReflogEntry {
    pub commit: CommitId,
    /// The time, in seconds since 1970.
    pub time: i64,
    subject: String,
    /// The digest of the line that a reflog file would have for it, were it the first.
    pub digest: Digest,
}

impl ReflogEntry {
    pub fn creates_the_branch(&self) -> bool {
        self.subject.starts_with("branch: Created")
    }
}

impl Git {
    /// Lists the entries of the ref `name`, newest first.
    pub fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        let mut args = vec![
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--date=raw",
            "--format=%H%x09%gn <%ge>%x09%gD%x09%gs",
        ];
        args.extend((name == "HEAD").then_some(MOST_MOVES).into_iter().chain([name, "--"]));
        let parse = |line: &str| {
            let [commit, who, selector, subject] = Vec::from_iter(line.splitn(4, '\t'))[..] else {
                return None;
            };
            let date = selector.rsplit_once("@{")?.1.strip_suffix('}')?;
            Some(ReflogEntry {
                commit: commit_id(commit)?,
                time: date.split(' ').next()?.parse().ok()?,
                subject: subject.to_owned(),
                digest: Digest::of(format!(
                    "{} {commit} {who} {date}\t{subject}",
                    "0".repeat(commit.len())
                )),
            })
        };
        Ok(self.answer(&args)?.unwrap_or_default().lines().filter_map(parse).collect())
    }

    /// Lists the commits from which HEAD was lately switched to another branch or commit.
    pub fn commits_left(&self) -> Result<Vec<CommitId>> {
        let moves = self.reflog("HEAD")?;
        let switches =
            moves.windows(2).filter(|pair| pair[0].subject.starts_with("checkout: moving from"));
        Ok(switches.map(|pair| pair[1].commit.clone()).collect())
    }
}
