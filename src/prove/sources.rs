//! The ways to get code that has a kept test's bug, the best first.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::audit::Committed;
use crate::audit::trunk::Trunk;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::record::{CommitId, RecordContent};
use crate::project::Project;
use crate::project::git::HistoryCommit;
use crate::store::MANIFEST;

/// A commit, with any uncommitted changes that the ledger holds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PastTree {
    pub commit: Option<CommitId>,
    pub changes: Option<Digest>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum BugSource {
    /// Today's code, without the change between these two. That change is only likely to be the fix.
    Reverted { buggy: PastTree, fixed: CommitId },
    /// The tree on which the test was seen to fail.
    Witness(PastTree),
    /// The parent of the commit that brought the record to the trunk, which a squash merge leaves in place.
    BeforeRecord(PastTree),
}

impl PastTree {
    pub fn of(commit: &CommitId) -> Self {
        Self { commit: Some(commit.clone()), changes: None }
    }
}

/// The commits of the trunk that changed the manifest.
pub struct ManifestHistory<'a> {
    project: &'a Project,
    head: Option<CommitId>,
    /// The oldest comes first.
    commits: Vec<HistoryCommit>,
    ids_at: BTreeMap<CommitId, BTreeSet<Id>>,
}

impl<'a> ManifestHistory<'a> {
    pub fn read(project: &'a Project, trunk: &Trunk) -> Result<Self> {
        let path = project.workspace.join(MANIFEST);
        let mut commits = match project.git.as_ref().zip(trunk.merge_base.as_ref()) {
            Some((git, base)) => git.first_parents(base, None, &path)?,
            None => Vec::new(),
        };
        commits.reverse();
        Ok(Self { project, head: trunk.tip.clone(), commits, ids_at: BTreeMap::new() })
    }

    pub fn sources(&mut self, id: &Id, record: &RecordContent) -> Result<Vec<BugSource>> {
        let witness = record.witness.as_ref();
        let witness =
            witness.map(|it| PastTree { commit: it.commit.clone(), changes: it.changes.clone() });
        let fixed_by = record.pin.placement.in_place.as_ref().and_then(|it| it.fixed_by.clone());
        let arrival = if fixed_by.is_some() { None } else { self.arrival(id)? };
        let before = arrival.as_ref().and_then(|it| it.parent.as_ref()).map(PastTree::of);
        let fixed = fixed_by.or(arrival.map(|it| it.id)).or(self.head.clone());
        let reverted = |buggy: &PastTree| {
            Some(BugSource::Reverted { buggy: buggy.clone(), fixed: fixed.clone()? })
        };
        let before = before.filter(|before| Some(before) != witness.as_ref());
        let mut sources = Vec::from_iter(before.iter().chain(&witness).filter_map(reverted));
        sources.extend(witness.map(BugSource::Witness));
        sources.extend(before.map(BugSource::BeforeRecord));
        Ok(sources)
    }

    /// Finds the first commit that has a record of `id`. Records are never dropped, so all later ones have it.
    fn arrival(&mut self, id: &Id) -> Result<Option<HistoryCommit>> {
        let mut range = 0..self.commits.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            let commit = &self.commits[middle].id;
            if !self.ids_at.contains_key(commit) {
                let ids = Committed::manifest_at(self.project, commit)?.tests.into_keys();
                self.ids_at.insert(commit.clone(), ids.collect());
            }
            range = if self.ids_at[commit].contains(id) {
                range.start..middle
            } else {
                middle + 1..range.end
            };
        }
        Ok(self.commits.get(range.start).cloned())
    }
}
