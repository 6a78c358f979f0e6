//! `.keep/allowed_signers`: who may approve, as the trunk says.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Result;

use super::committed::Committed;
use super::{Scope, signature};
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::manifest::Manifest;
use crate::model::notice::{Change, ChangeKind};
use crate::model::record::{CommitId, Signature};
use crate::os::text;
use crate::store::{Found, SIGNERS};

pub struct Signers {
    /// The trunk's file.
    list: String,
    /// The commits whose approvals need no signature.
    pub(super) reviewed: Vec<CommitId>,
    /// One signature may cover many records, and checking it starts two programs.
    checked: RefCell<BTreeMap<Digest, bool>>,
}

/// The lines that mean something, however the file was saved.
fn normalise(bytes: &[u8]) -> Result<String> {
    let text = text::decode(bytes, SIGNERS)?;
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(lines.map(|line| format!("{line}\n")).collect())
}

fn list_at(scope: &Scope<'_>, commit: &CommitId) -> Result<Option<String>> {
    let bytes = scope
        .project
        .git
        .as_ref()
        .map(|git| git.file_at(commit, &scope.project.in_tree(SIGNERS)))
        .transpose()?;
    bytes.flatten().as_deref().map(normalise).transpose()
}

/// The list in the checked tree.
pub fn own_list(scope: &Scope<'_>) -> Result<Option<String>> {
    match scope.files.find(SIGNERS)? {
        Found::File(bytes) => normalise(&bytes).map(Some),
        Found::Nothing | Found::NotAFile => Ok(None),
    }
}

impl Signers {
    pub(super) fn in_force(scope: &Scope<'_>) -> Result<Option<Self>> {
        let Some(git) = &scope.project.git else {
            return Ok(None);
        };
        let has_trunk = !scope.trunk.tips.is_empty();
        for tip in if has_trunk { &scope.trunk.tips } else { scope.trunk.tip.as_slice() } {
            let Some(list) = list_at(scope, tip)? else { continue };
            // With no trunk, what stood when the list was committed is taken as reviewed.
            let reviewed = if has_trunk {
                Some(tip.clone())
            } else {
                git.last_change(&scope.project.in_tree(SIGNERS), tip)?
            };
            return Ok(Some(Self {
                list,
                reviewed: reviewed.into_iter().collect(),
                checked: RefCell::default(),
            }));
        }
        Ok(None)
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.list)
    }

    pub fn have_signed(&self, hash: &Digest, signature: Option<&Signature>) -> Result<bool> {
        let Some(signature) = signature.filter(|signature| signature.covers.contains(hash)) else {
            return Ok(false);
        };
        let key = Digest::of_json(signature);
        let known = self.checked.borrow().get(&key).copied();
        let is_good = known.map_or_else(|| signature::verify(signature, &self.list), Ok)?;
        self.checked.borrow_mut().insert(key, is_good);
        Ok(is_good)
    }

    /// A branch that is merely behind the trunk has not changed the list.
    pub(super) fn unapproved_change(
        &self,
        scope: &Scope<'_>,
        manifest: &Manifest,
    ) -> Result<Option<Change>> {
        let own = own_list(scope)?;
        let at_merge_base =
            scope.trunk.merge_base.as_ref().map(|base| list_at(scope, base)).transpose()?.flatten();
        if own.as_ref() == Some(&self.list) || own == at_merge_base {
            return Ok(None);
        }
        let (from, to) = (Some(self.digest()), own.as_ref().map(Digest::of));
        for approval in
            manifest.signers.iter().filter(|approval| approval.from == from && approval.to == to)
        {
            // One that the trunk has was used already, and must not serve a second time.
            let mut is_spent = false;
            for commit in &self.reviewed {
                is_spent |= Committed::manifest_at(scope.project, commit)?
                    .signers
                    .iter()
                    .any(|held| held.hash() == approval.hash());
            }
            if !is_spent && self.have_signed(&approval.hash(), approval.signature.as_ref())? {
                return Ok(None);
            }
        }
        Ok(Some(Change {
            id: None,
            path: SIGNERS.into(),
            kind: ChangeKind::SignersChanged,
            message: format!(
                "{SIGNERS} differs from the trunk's, and none of the trunk's keys has signed that"
            ),
            diff: Some(diff::unified(
                SIGNERS,
                Some(self.list.as_bytes()),
                own.as_ref().map(String::as_bytes),
            )),
            cosmetic: false,
        }))
    }
}
