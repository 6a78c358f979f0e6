//! Which records count.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::committed::hashes_at;
use super::signers::Signers;
use super::{Scope, change};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Entry;
use crate::model::notice::{Change, ChangeKind, Notice, NoticeKind};
use crate::model::record::{Action, CommitId, Record};
use crate::store::MANIFEST;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Basis {
    /// It weakens nothing, so it needs nobody's word.
    Harmless,
    Verified,
    Unverified,
}

pub struct Standing {
    /// The newest records that count, oldest first.
    pub approved: Vec<Record>,
    pub change: Option<Change>,
    pub notices: Vec<Notice>,
}

/// Reads other commits only when an approval calls for it, and then once.
pub struct Judge<'a> {
    scope: &'a Scope<'a>,
    signers: Option<&'a Signers>,
    on_trunk: OnceCell<BTreeSet<Digest>>,
    published: OnceCell<BTreeSet<Digest>>,
}

impl<'a> Judge<'a> {
    pub fn new(scope: &'a Scope<'a>, signers: Option<&'a Signers>) -> Self {
        Self { scope, signers, on_trunk: OnceCell::new(), published: OnceCell::new() }
    }

    pub fn entry(&self, id: &Id, entry: &Entry) -> Result<Standing> {
        let mut counted: BTreeMap<&Digest, Basis> = BTreeMap::new();
        for record in entry.ordered() {
            let ancestors = entry.ancestors(record);
            let before =
                newest(entry, |hash| ancestors.contains(hash) && counted.contains_key(hash));
            let basis = if is_harmless(record, &before) {
                Some(Basis::Harmless)
            } else {
                self.approval(record)?
            };
            counted.extend(basis.map(|basis| (&record.hash, basis)));
        }

        // An approval covers its predecessors, so only the newest record has to count.
        let change = match entry.heads()[..] {
            [head] if counted.contains_key(&head.hash) => None,
            [head] => Some(change(id, ChangeKind::Unapproved, self.why_not(head))),
            _ => Some(change(
                id,
                ChangeKind::Diverged,
                "it has two newest records, from two sides of a merge".into(),
            )),
        };
        let vouched =
            newest(entry, |hash| counted.get(hash).is_some_and(|basis| *basis != Basis::Harmless));
        let unverified =
            vouched.into_iter().filter(|record| counted[&record.hash] == Basis::Unverified);
        let notice = |Record { record, .. }: &Record| Notice {
            kind: NoticeKind::UnverifiedApproval,
            rule: record.action.name().into(),
            path: MANIFEST.into(),
            line: None,
            message: format!(
                "the {} of `{id}` says that {} approved it ({:?}), which cannot be verified here; review it",
                record.action.name(),
                record.by.name,
                record.reason
            ),
        };
        Ok(Standing {
            approved: newest(entry, |hash| counted.contains_key(hash))
                .into_iter()
                .cloned()
                .collect(),
            change,
            notices: unverified.map(notice).collect(),
        })
    }

    fn approval(&self, record: &Record) -> Result<Option<Basis>> {
        let Scope { trunk, ledger, .. } = self.scope;
        if self.signers.is_none() && ledger.has(&record.hash) {
            return Ok(Some(Basis::Verified));
        }
        let reviewed = self.signers.map_or(&trunk.tips, |signers| &signers.reviewed);
        if self.holds(&self.on_trunk, reviewed, record)? {
            return Ok(Some(Basis::Verified));
        }
        if let Some(signers) = self.signers {
            return Ok(signers
                .have_signed(&record.hash, record.signature.as_ref())?
                .then_some(Basis::Verified));
        }
        let visible = if trunk.has_remote { &trunk.remote_branches } else { trunk.tip.as_slice() };
        Ok((trunk.is_given || self.holds(&self.published, visible, record)?)
            .then_some(Basis::Unverified))
    }

    fn holds(
        &self,
        known: &OnceCell<BTreeSet<Digest>>,
        commits: &[CommitId],
        record: &Record,
    ) -> Result<bool> {
        if known.get().is_none() {
            let _ = known.set(hashes_at(self.scope.project, commits)?);
        }
        Ok(known.get().is_some_and(|hashes| hashes.contains(&record.hash)))
    }

    fn why_not(&self, head: &Record) -> String {
        let action = head.record.action.name();
        match self.signers {
            Some(_) => format!(
                "its `{action}` record is not signed by a key in the trunk's .keep/allowed_signers"
            ),
            None => format!(
                "its `{action}` record was not approved on this machine, and no remote branch has it"
            ),
        }
    }
}

/// A first accept adds a test. An undo brings back, and switches on, exactly what was last approved.
fn is_harmless(record: &Record, approved_before: &[&Record]) -> bool {
    let content = &record.record;
    match content.action {
        _ if content.deferred => false,
        Action::Accept => content.after.is_empty(),
        Action::Undo => {
            approved_before.iter().all(|before| before.record.pin == content.pin)
                && approved_before.iter().any(|before| before.record.witness == content.witness)
        }
        Action::Edit | Action::Defer | Action::Retire => false,
    }
}

/// Those of the chosen records that no other chosen one follows.
fn newest(entry: &Entry, is_chosen: impl Fn(&Digest) -> bool) -> Vec<&Record> {
    let mut chosen: Vec<&Record> =
        entry.ordered().into_iter().filter(|record| is_chosen(&record.hash)).collect();
    let followed: BTreeSet<&Digest> =
        chosen.iter().flat_map(|record| entry.ancestors(record)).collect();
    chosen.retain(|record| !followed.contains(&record.hash));
    chosen
}
