//! Rules 3 and 4: a record, or a change to the list of signers, is valid only if it was approved.

use std::collections::BTreeMap;

use super::facts::{AllowedSigners, Facts};
use super::{Unverified, change, notice};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::ManifestEntry;
use crate::model::notice::{ChangeKind, Notice, NoticeKind, PinChange};
use crate::model::record::{Action, Record};
use crate::store::{MANIFEST, SIGNERS};

/// The reason that a record is valid.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verification {
    /// It weakens nothing, so it needs no approval.
    Harmless,
    Verified,
    /// It cannot be verified here, but a reviewer can see it.
    Unverified,
}

pub struct EntryStatus {
    /// The newest valid records, oldest first.
    pub approved: Vec<Record>,
    pub change: Option<PinChange>,
    pub notices: Vec<Notice>,
    pub unverified: Option<Unverified>,
}

pub fn of_entry(facts: &Facts, id: &Id, entry: &ManifestEntry) -> EntryStatus {
    let mut valid: BTreeMap<&Digest, Verification> = BTreeMap::new();
    for record in entry.ordered() {
        let before = match &record.content.parents[..] {
            _ if record.action() != Action::Undo => Vec::new(),
            [parent] if valid.contains_key(parent) => Vec::from_iter(entry.get(parent)),
            _ => {
                let ancestors = entry.ancestors([record]);
                newest(entry, |hash| ancestors.contains(hash) && valid.contains_key(hash))
            }
        };
        if is_harmless(record, &before) {
            valid.insert(&record.hash, Verification::Harmless);
        } else if let Some(verification) = verify(facts, record) {
            valid.insert(&record.hash, verification);
        }
    }

    // An approval covers its predecessors, so only the newest record has to be valid.
    let violation = match entry.heads()[..] {
        [head] if valid.contains_key(&head.hash) => None,
        [head] => {
            let reason = match facts.signers {
                Some(_) => "is not signed by a key in the trunk's .keep/allowed_signers",
                None => "was not approved on this machine, and no remote branch has it",
            };
            Some((
                ChangeKind::Unapproved,
                format!("its `{}` record {reason}", head.action().name()),
            ))
        }
        _ => Some((
            ChangeKind::Diverged,
            "it has two newest records, from two sides of a merge".into(),
        )),
    };
    let mut unverified =
        newest(entry, |hash| valid.get(hash).is_some_and(|how| *how != Verification::Harmless));
    unverified.retain(|record| valid[&record.hash] == Verification::Unverified);
    // A branch can bring a first accept of its own, so one counts only if nothing else does.
    let trusted = newest(entry, |hash| {
        valid
            .get(hash)
            .is_some_and(|how| *how == Verification::Verified || facts.at_merge_base.contains(hash))
    });
    let first = || entry.ordered().into_iter().find(|record| record.is_first_accept());
    let since = trusted.last().copied().filter(|it| !unverified.contains(it)).or_else(first);
    let since = since.filter(|_| !unverified.is_empty()).map(|since| {
        let known = entry.ancestors([since]);
        let mut approvals = entry.ordered();
        approvals.retain(|it| {
            valid.get(&it.hash) == Some(&Verification::Unverified) && !known.contains(&it.hash)
        });
        Unverified { approvals: approvals.into_iter().cloned().collect(), since: since.clone() }
    });
    EntryStatus {
        unverified: since,
        approved: newest(entry, |hash| valid.contains_key(hash)).into_iter().cloned().collect(),
        change: violation.map(|(kind, message)| change(Some(id), MANIFEST, kind, message)),
        notices: unverified.into_iter().map(|record| unverified_notice(id, record)).collect(),
    }
}

fn verify(facts: &Facts, Record { hash, signature, .. }: &Record) -> Option<Verification> {
    let approvals = &facts.approvals;
    if approvals.on_trunk.contains(hash) {
        Some(Verification::Verified)
    } else if facts.signers.is_some() {
        approvals.is_signed(hash, signature.as_ref()).then_some(Verification::Verified)
    } else if approvals.in_ledger.contains(hash) {
        Some(Verification::Verified)
    } else {
        let is_visible = approvals.base_is_given || approvals.published.contains(hash);
        is_visible.then_some(Verification::Unverified)
    }
}

fn unverified_notice(id: &Id, record: &Record) -> Notice {
    let action = record.action().name();
    let message = format!(
        "the {action} of `{id}` says that {} approved it ({:?}), which cannot be verified here; \
         a reviewer countersigns it with `cargo keep approve`",
        record.content.by.name, record.content.reason
    );
    notice(NoticeKind::UnverifiedApproval, action, message)
}

/// Whether `record` only adds a test, or switches on again exactly what was last approved.
fn is_harmless(record: &Record, approved_before: &[&Record]) -> bool {
    let content = &record.content;
    let is_plain_undo = content.action == Action::Undo
        && !content.deferred
        && approved_before.iter().all(|before| *before.pin() == content.pin)
        && approved_before.iter().any(|before| before.content.witness == content.witness);
    record.is_first_accept() || is_plain_undo
}

/// Returns the chosen records that no other chosen one follows.
fn newest(entry: &ManifestEntry, is_chosen: impl Fn(&Digest) -> bool) -> Vec<&Record> {
    let mut chosen = entry.ordered();
    chosen.retain(|record| is_chosen(&record.hash));
    let followed = entry.ancestors(chosen.iter().copied());
    chosen.retain(|record| !followed.contains(&record.hash));
    chosen
}

/// Reports a change to `.keep/allowed_signers` that no trusted key has signed.
pub fn unapproved_signers(facts: &Facts) -> Option<PinChange> {
    let lists = facts.signers.as_ref()?;
    // A branch that is merely behind the trunk has not changed the list.
    if lists.checked.as_ref() == Some(&lists.trusted) || lists.checked == lists.at_merge_base {
        return None;
    }
    let is_approved = facts.manifest.signers.iter().any(|approval| {
        approval.from == Some(lists.trusted.digest())
            && approval.to == lists.checked.as_ref().map(AllowedSigners::digest)
            // An approval that the trunk has was used already, and must not serve a second time.
            && !lists.changes_on_trunk.contains(&approval.hash())
            && facts.approvals.is_signed(&approval.hash(), approval.signature.as_ref())
    });
    let message =
        format!("{SIGNERS} differs from the trunk's, and none of the trunk's keys has signed that");
    (!is_approved).then(|| change(None, SIGNERS, ChangeKind::SignersChanged, message))
}
