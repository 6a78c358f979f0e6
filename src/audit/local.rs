//! Finds out what has become of the records that were made in this worktree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::AuditScope;
use super::committed::held_by;
use crate::model::digest::Digest;
use crate::model::record::{CommitId, Record};
use crate::project::Project;
use crate::store::ledger::{Branch, LocalRecord};
use crate::trust::facts::{Facts, LocalRecordFacts, MadeOnBranch};

/// The name under which a record is filed once its branch is known to be gone. No ref can have it.
const GONE: &str = "(gone)";
/// The same, for a record that followed a switch to another branch and was abandoned there.
const ABANDONED: &str = "(abandoned)";
/// For this long after it was made, such a record draws a notice, in case it was not meant to go.
const NOTICE_SECONDS: i64 = 24 * 3600;

/// Returns the current branch, under which the ledger files a new record.
pub fn branch_of(project: &Project) -> Result<Branch> {
    let Some(git) = &project.git else { return Ok(Branch::default()) };
    Ok(match git.branch()? {
        Some(name) => Branch { origin: git.reflog(&name)?.pop().map(|first| first.digest), name },
        None => Branch {
            name: git.head()?.map(|head| head.as_str().to_owned()).unwrap_or_default(),
            origin: None,
        },
    })
}

/// Adds the facts about each local record whose hash is not in `known`.
pub fn gather(scope: &AuditScope<'_>, known: &BTreeSet<Digest>, facts: &mut Facts) -> Result<()> {
    let AuditScope { project, ledger, .. } = scope;
    let worktree = project.worktree_identity();
    // A record that has been filed again counts where it was filed last.
    let filed = BTreeMap::from_iter(
        ledger.local_records(&worktree)?.into_iter().map(|it| (it.hash.clone(), it)),
    );
    let mut by_branch = BTreeMap::<Branch, Vec<LocalRecord>>::new();
    for local in
        filed.into_values().filter(|it| !known.contains(&it.hash) && it.branch.name != GONE)
    {
        by_branch.entry(local.branch.clone()).or_default().push(local);
    }
    if by_branch.is_empty() {
        return Ok(());
    }
    let current = branch_of(project)?.name;
    for (branch, missing) in by_branch {
        let hashes = BTreeSet::from_iter(missing.iter().map(|local| local.hash.clone()));
        let records = hashes
            .iter()
            .filter_map(|hash| ledger.record(hash).transpose())
            .collect::<Result<Vec<_>>>()?;
        if branch.name == ABANDONED {
            facts.local.extend(recently_abandoned(&missing, &records));
            continue;
        }
        let (made_on, tip) = look_up(project, &branch, &current, &records)?;
        let mut unheld = &hashes - &held_by(project, &tip, &hashes)?;
        let mut gone = BTreeSet::new();
        if made_on == MadeOnBranch::Gone {
            gone.extend(hashes.iter().filter(|_| branch.name == current).cloned());
        } else if !unheld.is_empty() {
            // Reading the manifest of every ref is slow, so it is the last resort.
            unheld = &unheld - &held_by(project, &ref_tips(project)?, &unheld)?;
            gone = left_on_another_branch(project, &branch, &unheld)?;
        }
        let (gone, missing): (Vec<_>, Vec<_>) =
            missing.into_iter().partition(|local| gone.contains(&local.hash));
        let is_abandoned = made_on != MadeOnBranch::Gone;
        facts.local.extend(recently_abandoned(&gone, &records).filter(|_| is_abandoned));
        if !gone.is_empty() && ledger.require_writable().is_ok() {
            // The reflog that shows this will expire.
            let branch =
                Branch { name: if is_abandoned { ABANDONED } else { GONE }.into(), origin: None };
            ledger.add_local_records(
                &worktree,
                gone.into_iter().map(|it| LocalRecord { branch: branch.clone(), ..it }).collect(),
            )?;
        }
        for LocalRecord { id, hash, .. } in missing {
            let is_held_elsewhere = !unheld.contains(&hash);
            if made_on == MadeOnBranch::Current
                && !is_held_elsewhere
                && let Some(record) = records.iter().find(|record| record.hash == hash)
            {
                facts.ledger_copies.insert(&id, record.clone());
            }
            facts.local.push(LocalRecordFacts {
                id,
                hash,
                made_on: made_on.clone(),
                is_held_elsewhere,
            });
        }
    }
    Ok(())
}

/// The time at which `record` was made, in seconds since 1970.
fn made_at(record: &Record) -> i64 {
    record.content.by.at.parse().map_or(i64::MAX, jiff::Timestamp::as_second)
}

fn recently_abandoned<'a>(
    all: &'a [LocalRecord],
    records: &'a [Record],
) -> impl Iterator<Item = LocalRecordFacts> + 'a {
    let since = jiff::Timestamp::now().as_second() - NOTICE_SECONDS;
    let recent = all.iter().filter(move |local| {
        records.iter().any(|record| record.hash == local.hash && made_at(record) > since)
    });
    recent.map(|LocalRecord { id, hash, .. }| LocalRecordFacts {
        id: id.clone(),
        hash: hash.clone(),
        made_on: MadeOnBranch::Abandoned,
        is_held_elsewhere: false,
    })
}

/// Compares `branch`, on which `records` were made, with the current one. For another branch, it also gives the tip.
fn look_up(
    project: &Project,
    branch: &Branch,
    current: &str,
    records: &[Record],
) -> Result<(MadeOnBranch, Option<CommitId>)> {
    let git = project.git.as_ref().filter(|_| branch.name.starts_with("refs/"));
    // The name of a deleted branch may have been used again. Only an entry that creates it shows that, since the
    // oldest entry also changes when others expire.
    let first =
        git.map(|git| git.reflog(&branch.name)).transpose()?.and_then(|mut entries| entries.pop());
    if let Some(created) = first.filter(|first| first.creates_the_branch()) {
        let is_older = |record: &Record| made_at(record) < created.time;
        if branch
            .origin
            .as_ref()
            .map_or_else(|| records.iter().all(is_older), |origin| *origin != created.digest)
        {
            return Ok((MadeOnBranch::Gone, None));
        }
    }
    if branch.name == current {
        return Ok((MadeOnBranch::Current, None));
    }
    Ok(match git.map(|git| git.find_commit(&branch.name)).transpose()?.flatten() {
        Some(tip) => (
            MadeOnBranch::Other(branch.name.trim_start_matches("refs/heads/").to_owned()),
            Some(tip),
        ),
        None => (MadeOnBranch::Gone, None),
    })
}

/// Returns those of `hashes` that followed a switch to another branch and were committed there, never on `branch`.
fn left_on_another_branch(
    project: &Project,
    branch: &Branch,
    hashes: &BTreeSet<Digest>,
) -> Result<BTreeSet<Digest>> {
    let Some(git) = project.git.as_ref().filter(|_| !hashes.is_empty()) else {
        return Ok(BTreeSet::new());
    };
    let committed = held_by(project, &git.commits_left()?, hashes)?;
    let own = if branch.name.starts_with("refs/") { git.reflog(&branch.name)? } else { Vec::new() };
    Ok(&committed - &held_by(project, own.iter().map(|entry| &entry.commit), &committed)?)
}

/// Lists the tips of all branches, remote branches and stashes, and the commits that a colocated jj holds on to.
fn ref_tips(project: &Project) -> Result<Vec<CommitId>> {
    let Some(git) = &project.git else { return Ok(Vec::new()) };
    let branches = git.refs(&["refs/heads", "refs/remotes", "refs/jj/keep"])?;
    Ok(branches.into_iter().map(|branch| branch.commit).chain(git.stashes()?).collect())
}
