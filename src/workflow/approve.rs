//! Approvals: what a person must agree to, and how that is recorded. Retiring and deferring are here;
//! `edits` has the third kind.

use std::path::PathBuf;

use anyhow::Result;

use super::{Workspace, choose_all};
use crate::audit::signature::Key;
use crate::audit::trunk::Trunk;
use crate::audit::{Audit, person, signers};
use crate::model::id::Id;
use crate::model::manifest::{Manifest, SignersChange};
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::model::record::{Action, Content, Record};
use crate::model::report::ActionLog;

/// A person's yes.
pub struct Consent {
    pub reason: String,
    pub key: Option<PathBuf>,
}

pub fn is_agents_shell() -> bool {
    person::agent().is_some()
}

/// Fails in a coding agent's shell, where nobody is there to approve.
pub fn require_a_person(is_interactive: bool) -> Result<()> {
    match person::agent().filter(|_| !is_interactive) {
        None => Ok(()),
        Some(agent) => Err(problem(
            format!("an approval is a person's, and this is the shell of {agent}"),
            "if a kept test is wrong, say so with `cargo keep dispute ID --reason TEXT` and leave \
             it to a reviewer",
        )),
    }
}

/// Kept tests as they stood when a person was asked about them.
pub struct Chosen {
    /// Each with its finding.
    pub tests: Vec<(Id, String)>,
    heads: Vec<Vec<Record>>,
}

impl Workspace<'_> {
    /// The tests that `action` would apply to.
    pub fn choose_for(&self, action: Action, ids: &[String]) -> Result<Chosen> {
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        let mut chosen = Chosen { tests: Vec::new(), heads: Vec::new() };
        for id in choose_all(ids, audit.whole.tests.keys(), "kept test")? {
            let has_changed = audit.changes.iter().any(|change| change.id.as_ref() == Some(&id));
            let (is_deferred, heads) =
                (audit.kept.get(&id).map(|kept| kept.head.record.deferred), audit.heads(&id));
            let refusal = match (action, is_deferred) {
                (Action::Retire, _) if has_changed => None,
                // A deferral would cover whatever came before it, unseen.
                _ if has_changed => Some((
                    "has changed since it was approved",
                    "`cargo keep check` shows the ways out",
                )),
                (_, None) => {
                    Some(("is retired", "`cargo keep add` can keep it again under a new id"))
                }
                (Action::Defer, Some(true)) => {
                    Some(("is deferred already", "`cargo keep defer --undo` ends that"))
                }
                (Action::Undo, Some(false)) => {
                    Some(("is not deferred", "`cargo keep status` shows which tests are"))
                }
                _ => None,
            };
            if let Some((what, help)) = refusal {
                return Err(problem(format!("`{id}` {what}"), help));
            }
            chosen.tests.push((
                id,
                heads.last().map(|head| head.record.finding.clone()).unwrap_or_default(),
            ));
            chosen.heads.push(heads.into_iter().cloned().collect());
        }
        Ok(chosen)
    }

    /// Retires or defers the tests, or ends their deferral.
    pub fn apply(&self, action: Action, chosen: &Chosen, consent: &Consent) -> Result<ActionLog> {
        let trunk = self.trunk()?;
        let (audit, _lock) = self.audit(&trunk)?;
        let (by, mut records, mut done) = (self.author()?, Vec::new(), ActionLog::default());
        for ((id, _), heads) in chosen.tests.iter().zip(&chosen.heads) {
            let heads = unchanged_heads(&audit, id, heads)?;
            let Some(from) = audit.baseline(id).or(heads.last().copied()) else { continue };
            let content = from.record.followed_by(action, &heads, by.clone(), &consent.reason);
            records.push((
                id.clone(),
                Record::seal(id, Content { deferred: action == Action::Defer, ..content }),
            ));
            match action {
                Action::Retire => {
                    done.step("Retired", format!("`{id}`; its entry stays in the manifest"))
                }
                Action::Defer => done.step(
                    "Deferred",
                    format!("`{id}`; it is still pinned and run, and does not block"),
                ),
                _ => done.step("Resumed", format!("`{id}`; it blocks again while it is red")),
            }
        }
        let ids = || chosen.tests.iter().map(|(id, _)| id);
        let manifest = audit.repaired(ids());
        if action == Action::Undo {
            return self.record(manifest, &records).map(|()| done);
        }
        let manifest = self.sign(&audit, &trunk, manifest, &mut records, None, consent)?;
        self.record(manifest, &records)?;
        if action == Action::Retire {
            for id in ids() {
                self.store
                    .test_files(StoreArea::Kept, id)
                    .ok()
                    .flatten()
                    .map(|test_files| self.ledger.add_test_files(&test_files))
                    .transpose()?;
                self.store.remove_test_files(StoreArea::Kept, id)?;
            }
            self.discard_drafts(&audit, &ids().cloned().collect(), &mut done)?;
        }
        Ok(done)
    }

    /// Gives the records, and a change to the signers, one signature, where the project asks for that.
    pub(super) fn sign(
        &self,
        audit: &Audit,
        trunk: &Trunk,
        mut manifest: Manifest,
        records: &mut [(Id, Record)],
        signers_change: Option<SignersChange>,
        consent: &Consent,
    ) -> Result<Manifest> {
        // A list that the trunk does not have yet will be in force by the time this is merged.
        let is_wanted = audit.signers.is_some()
            || consent.key.is_some()
            || signers::own_list(&self.scope(trunk))?.is_some();
        let key =
            if is_wanted { Key::choose(consent.key.as_deref(), &self.project)? } else { None };
        let covers: Vec<_> = records
            .iter()
            .map(|(_, record)| record.hash.clone())
            .chain(signers_change.iter().map(SignersChange::hash))
            .collect();
        let Some(first) = covers.first().cloned() else {
            return Ok(manifest);
        };
        let signature = key.map(|key| key.sign(&self.project, covers)).transpose()?;
        if let Some(signers) = &audit.signers
            && !signers.have_signed(&first, signature.as_ref())?
        {
            let what = if signature.is_some() {
                "the signing key is not one of them"
            } else {
                "no signing key is set"
            };
            return Err(problem(
                format!(
                    "only the keys in the trunk's .keep/allowed_signers can approve, and {what}"
                ),
                "name a listed key with `--key`, or set git's `user.signingKey` to it",
            ));
        }
        records.iter_mut().for_each(|(_, record)| record.signature = signature.clone());
        manifest.signers.extend(signers_change.map(|change| SignersChange { signature, ..change }));
        Ok(manifest)
    }
}

/// An approval is of what the person saw, so it lapses if another command got in between.
pub(super) fn unchanged_heads<'a>(
    audit: &'a Audit,
    id: &Id,
    seen: &[Record],
) -> Result<Vec<&'a Record>> {
    let heads = audit.heads(id);
    if heads.iter().copied().eq(seen) {
        return Ok(heads);
    }
    Err(problem(
        format!("the records of `{id}` changed while you were asked about it"),
        "run the command again",
    ))
}
