//! Finds out what has become of the records that were made in this worktree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::AuditScope;
use super::committed::hashes_at;
use crate::model::digest::Digest;
use crate::model::record::CommitId;
use crate::project::Project;
use crate::store::ledger::{Branch, LocalRecord};
use crate::trust::facts::{Facts, LocalRecordFacts, MadeOnBranch};

/// Returns the current branch, under which the ledger files a new record.
pub fn branch_of(project: &Project) -> Result<Branch> {
    let Some(git) = &project.git else { return Ok(Branch::default()) };
    let name = match git.branch()? {
        Some(name) => name,
        None => git.head()?.map(|head| head.as_str().to_owned()).unwrap_or_default(),
    };
    Ok(Branch { origin: git.origin_of(&name), name })
}

/// Adds the facts about each local record whose hash is not in `known`.
pub fn gather(scope: &AuditScope<'_>, known: &BTreeSet<Digest>, facts: &mut Facts) -> Result<()> {
    let AuditScope { project, ledger, .. } = scope;
    let mut missing = ledger.local_records(&project.worktree_identity())?;
    missing.retain(|local| !known.contains(&local.hash));
    if missing.is_empty() {
        return Ok(());
    }
    let current = branch_of(project)?.name;
    let mut branches = BTreeMap::new();
    let mut on_any_ref = None;
    for LocalRecord { id, hash, branch } in missing {
        if !branches.contains_key(&branch) {
            branches.insert(branch.clone(), look_up(project, &branch, &current)?);
        }
        let (made_on, on_its_branch) = &branches[&branch];
        // Reading the manifest of every ref is slow, so it is the last resort.
        if on_any_ref.is_none() && *made_on != MadeOnBranch::Gone && !on_its_branch.contains(&hash)
        {
            on_any_ref = Some(hashes_at(project, &ref_tips(project)?)?);
        }
        let is_held_elsewhere =
            on_any_ref.iter().chain([on_its_branch]).any(|held| held.contains(&hash));
        if *made_on == MadeOnBranch::Current
            && !is_held_elsewhere
            && let Some(record) = ledger.record(&hash)?
        {
            facts.ledger_copies.insert(&id, record);
        }
        let made_on = made_on.clone();
        facts.local.push(LocalRecordFacts { id, hash, made_on, is_held_elsewhere });
    }
    Ok(())
}

/// Compares `branch` with the current one. For another branch, it also returns the hashes at its tip.
fn look_up(
    project: &Project,
    branch: &Branch,
    current: &str,
) -> Result<(MadeOnBranch, BTreeSet<Digest>)> {
    let git = project.git.as_ref();
    // The name of a deleted branch may have been used again since.
    if branch.origin.is_some() && branch.origin != git.and_then(|git| git.origin_of(&branch.name)) {
        return Ok((MadeOnBranch::Gone, BTreeSet::new()));
    }
    if branch.name == current {
        return Ok((MadeOnBranch::Current, BTreeSet::new()));
    }
    if let Some(git) = git
        && branch.name.starts_with("refs/")
        && let Some(tip) = git.find_commit(&branch.name)?
    {
        let name = branch.name.trim_start_matches("refs/heads/");
        return Ok((MadeOnBranch::Other(name.to_owned()), hashes_at(project, [&tip])?));
    }
    Ok((MadeOnBranch::Gone, BTreeSet::new()))
}

/// Lists the tips of all branches, remote branches and stashes.
fn ref_tips(project: &Project) -> Result<Vec<CommitId>> {
    let Some(git) = &project.git else { return Ok(Vec::new()) };
    let branches = git.refs(&["refs/heads", "refs/remotes"])?;
    Ok(branches.into_iter().map(|branch| branch.commit).chain(git.stashes()?).collect())
}
