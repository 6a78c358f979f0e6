//! Records are never dropped: not those of any ancestor, and not those just made in this worktree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Scope;
use super::committed::{hashes_at, in_history};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::record::{CommitId, Record};
use crate::os::cache;
use crate::project::Project;
use crate::project::git::Git;
use crate::store::MANIFEST;
use crate::store::ledger::Branch;

#[derive(Default)]
pub struct Owed {
    /// Each with a clause that says where it is known from.
    pub dropped: Vec<(Id, Record, &'static str)>,
    pub notices: Vec<Notice>,
}

/// For each record, the id of a version of the manifest that holds it.
type Holders = BTreeMap<Digest, String>;

const TIPS_REMEMBERED: usize = 8;

pub fn owed(scope: &Scope<'_>, manifest: &Manifest) -> Result<Owed> {
    let (mut owed, mut held) = (Owed::default(), manifest.hashes());
    if let Some((git, tip)) = scope.project.git.as_ref().zip(scope.trunk.tip.as_ref()) {
        let mut holders = in_ancestors(scope, git, tip)?;
        if !manifest.tests.is_empty() {
            holders.extend(left_behind(scope, git, tip)?);
        }
        let versions: BTreeSet<&String> = holders
            .iter()
            .filter(|(hash, _)| !held.contains(hash))
            .map(|(_, version)| version)
            .collect();
        for version in versions {
            for (id, record) in
                in_history(&git.blob(version)?.unwrap_or_default())?.intact_records()
            {
                if held.insert(record.hash.clone()) {
                    owed.dropped.push((id.clone(), record.clone(), "an earlier commit holds"));
                }
            }
        }
    }
    if scope.is_working_tree {
        made_here(scope, &held, &mut owed)?;
    }
    Ok(owed)
}

/// Walking all history is slow in a large repository, so each walk starts from where an earlier one ended.
fn in_ancestors(scope: &Scope<'_>, git: &Git, tip: &CommitId) -> Result<Holders> {
    // Release 0.1.0 saved its walks as `history`, and those passed over newer formats.
    let saved_path = scope.checkout.runs.join("ancestors");
    // A shallow clone may have been deepened since.
    let mut saved: Vec<(CommitId, Holders)> =
        cache::load(&saved_path).filter(|_| !git.is_shallow()).unwrap_or_default();
    if let Some(at) = saved.iter().position(|(known, _)| known == tip) {
        return Ok(saved.swap_remove(at).1);
    }
    let mut start = None;
    for (known, holders) in &saved {
        if git.is_ancestor(known, tip)? {
            start = Some((known, holders.clone()));
            break;
        }
    }
    let (known, holders) = start.unzip();
    let mut holders = holders.unwrap_or_default();
    for version in git.versions_of(&scope.project.in_tree(MANIFEST), tip, known)? {
        add_version(git, &version, &mut holders)?;
    }
    if !git.is_shallow() {
        saved.insert(0, (tip.clone(), holders.clone()));
        saved.truncate(TIPS_REMEMBERED);
        cache::save(&saved_path, &saved)?;
    }
    Ok(holders)
}

fn add_version(git: &Git, version: &str, holders: &mut Holders) -> Result<()> {
    let hashes = in_history(&git.blob(version)?.unwrap_or_default())?.hashes();
    holders.extend(hashes.into_iter().map(|hash| (hash, version.to_owned())));
    Ok(())
}

/// A workspace that moves takes its records along. Otherwise moving it would be a way to start afresh.
fn left_behind(scope: &Scope<'_>, git: &Git, tip: &CommitId) -> Result<Holders> {
    let mut holders = Holders::new();
    let Some(base) = &scope.trunk.merge_base else {
        return Ok(holders);
    };
    if git.file_at(base, &scope.project.in_tree(MANIFEST))?.is_some() {
        return Ok(holders);
    }
    for other in git.list_commit(base, "")?.iter().filter(|listed| listed.path.ends_with(MANIFEST))
    {
        let is_there = match scope.is_working_tree {
            true => git.root().join(&other.path).exists(),
            false => git.file_at(tip, &other.path)?.is_some(),
        };
        if !is_there {
            add_version(git, &other.id, &mut holders)?;
        }
    }
    Ok(holders)
}

/// What the ledger files a new record under.
pub fn branch_of(project: &Project) -> Result<Branch> {
    let Some(git) = &project.git else {
        return Ok(Branch::default());
    };
    let detached =
        || anyhow::Ok(git.head()?.map(|head| head.as_str().to_owned()).unwrap_or_default());
    let name = git.branch()?.map_or_else(detached, Ok)?;
    Ok(Branch { origin: git.origin_of(&name), name })
}

fn made_here(scope: &Scope<'_>, held: &BTreeSet<Digest>, owed: &mut Owed) -> Result<()> {
    let mut missing = scope.ledger.made_in(&scope.project.worktree_identity())?;
    missing.retain(|made| !held.contains(&made.hash));
    if missing.is_empty() {
        return Ok(());
    }
    // A branch that was deleted took its records along, also if its name has been used again since.
    let origin_now = |name: &str| scope.project.git.as_ref().and_then(|git| git.origin_of(name));
    missing.retain(|made| {
        made.branch.origin.is_none() || made.branch.origin == origin_now(&made.branch.name)
    });
    let here = branch_of(scope.project)?.name;
    // An uncommitted record follows a switch to another branch, and may be dropped there.
    let mut settled = BTreeMap::new();
    for name in missing
        .iter()
        .map(|made| &made.branch.name)
        .filter(|name| **name != here)
        .collect::<BTreeSet<_>>()
    {
        let tip = scope
            .project
            .git
            .as_ref()
            .filter(|_| name.starts_with("refs/"))
            .map(|git| git.find_commit(name));
        let tip = tip.transpose()?.flatten();
        settled.insert(name.clone(), tip.map(|tip| hashes_at(scope.project, &[tip])).transpose()?);
    }
    missing.retain(|made| match settled.get(&made.branch.name) {
        Some(on_its_branch) => {
            on_its_branch.as_ref().is_some_and(|hashes| !hashes.contains(&made.hash))
        }
        None => true,
    });
    let mut others = Vec::new();
    if let Some(git) = scope.project.git.as_ref().filter(|_| !missing.is_empty()) {
        others.extend(
            git.refs(&["refs/heads", "refs/remotes"])?.into_iter().map(|found| found.commit),
        );
        others.extend(git.stashes()?);
    }
    let elsewhere = hashes_at(scope.project, &others)?;
    for made in missing {
        let mut notice = |rule: &str, what: &str| {
            let message = format!("a record of `{}` was made on {what}", made.id);
            owed.notices.push(Notice {
                kind: NoticeKind::PinElsewhere,
                rule: rule.into(),
                path: MANIFEST.into(),
                line: None,
                message,
            });
        };
        match (made.branch.name == here, elsewhere.contains(&made.hash)) {
            (true, true) => notice(
                "held-elsewhere",
                "this branch, and now only another branch, a remote or a stash has it",
            ),
            (true, false) => {
                let record = scope.ledger.record(&made.hash)?;
                owed.dropped
                    .extend(record.map(|record| (made.id, record, "was made in this worktree")));
            }
            (false, false) => {
                let branch = made.branch.name.trim_start_matches("refs/heads/");
                notice(
                    "held-nowhere",
                    &format!(
                        "branch {branch}, and now only the ledger has it; restore or retire it there"
                    ),
                );
            }
            (false, true) => {}
        }
    }
    owed.notices.dedup();
    Ok(())
}
