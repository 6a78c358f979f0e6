//! Having an agent write candidates: for a change, for a finding, or for what a person said in triage.

mod follow_up;
mod writing;

use anyhow::Result;

use super::Workspace;
use super::add::Terms;
use crate::model::assignment::{Topic, WritingTask};
use crate::model::candidate::Candidate;
use crate::model::path;
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::model::verdict::shorten;
use crate::project::tree::{FileEdits, Snapshot, Tree, changes};
use crate::store::config::Config;

const LONGEST_DIFF: usize = 120_000;
const MOST_FILES: usize = 12;

pub struct ReviewRequest {
    pub base: Option<String>,
    pub finding: Option<String>,
}

/// A task, with what is needed to take in the tests that come of it.
pub struct Commission {
    pub task: WritingTask,
    snapshot: Snapshot,
    terms: Terms,
    /// The sources that it is about, from the workspace root.
    files: Vec<String>,
    rewrites: Vec<Candidate>,
}

impl Workspace<'_> {
    pub fn commission(&self, request: &ReviewRequest) -> Result<Commission> {
        let base = request.base.as_deref().map(|base| self.fork_point(base)).transpose()?;
        let mut commission = self.blank_commission()?;
        if let Some(text) = &request.finding {
            if text.trim().is_empty() {
                return Err(problem("the finding is empty", "say what is wrong, in words"));
            }
            commission
                .task
                .topics
                .push(Topic::Finding { text: shorten(text.trim(), LONGEST_DIFF) });
            commission.terms.base = base;
            return Ok(commission);
        }
        let (base, then) = self.base_of_review(base, &commission.snapshot)?;
        let change = commission.snapshot.changes_from(&then)?;
        let diff =
            String::from_utf8_lossy(&changes::patch((&then.files).into(), &readable(&change))?)
                .into_owned();
        let shown = shorten(&diff, LONGEST_DIFF);
        commission.task.topics.push(Topic::Change { is_cut: shown != diff, diff: shown });
        let sources =
            change.iter().filter(|(file, version)| path::is_rust(file) && version.is_some());
        commission.files = sources
            .take(MOST_FILES)
            .map(|(file, _)| path::relative(&self.project.workspace, file))
            .collect();
        commission.terms.base = base;
        Ok(commission)
    }

    /// By default the change is all that the trunk lacks, or else the last commit.
    fn base_of_review(
        &self,
        given: Option<CommitId>,
        now: &Snapshot,
    ) -> Result<(Option<CommitId>, Snapshot)> {
        let choices = match given {
            Some(base) => vec![Some(base)],
            None => {
                let parent = self.project.git.as_ref().map(|git| git.find_commit("HEAD~1"));
                vec![self.trunk()?.merge_base, parent.transpose()?.flatten(), None]
            }
        };
        let config = Config::load(&self.store)?;
        for base in choices {
            let then = self.snapshot(&Tree::Patched(base.clone(), FileEdits::new()), &config)?;
            if !now.differences(&then).is_empty() {
                return Ok((base, then));
            }
        }
        Err(problem(
            "nothing has changed since the base",
            "name an earlier commit with `--base`, or pass `--finding TEXT`",
        ))
    }

    fn blank_commission(&self) -> Result<Commission> {
        let snapshot = self.snapshot(&Tree::Working, &Config::load(&self.store)?)?;
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        let (settled, waiting) = (self.store.settled()?, self.store.inbox()?.candidates);
        let kept = audit.kept.iter().map(|(id, kept)| (id, &kept.head.record.finding));
        let known = kept.chain(waiting.iter().map(|candidate| (&candidate.id, &candidate.finding)));
        let dir = |dir: &str| path::relative(&self.project.workspace, &path::join(dir, "tests"));
        let task = WritingTask {
            topics: Vec::new(),
            dirs: snapshot.layout.members().map(|package| dir(&package.dir)).collect(),
            known: known
                .map(|(id, words)| shorten(&format!("{id}: {}", words.replace('\n', " ")), 200))
                .collect(),
            decisions: settled.decisions,
            answers: settled.answers,
            corrections: Vec::new(),
            is_pasted: false,
        };
        Ok(Commission {
            task,
            snapshot,
            terms: Terms::default(),
            files: Vec::new(),
            rewrites: Vec::new(),
        })
    }
}

/// Without the files that are no use to a reader.
fn readable(change: &FileEdits) -> FileEdits {
    let mut change = change.clone();
    change.retain(|file, version| {
        path::file_name(file) != "Cargo.lock"
            && version.as_ref().is_none_or(|(_, bytes)| !bytes.contains(&0))
    });
    change
}
