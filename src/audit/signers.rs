//! Reads the versions of `.keep/allowed_signers`, which lists the keys that may approve.

use std::collections::BTreeSet;

use anyhow::Result;

use super::AuditScope;
use super::committed::{Committed, file_at};
use super::trunk::Trunk;
use crate::model::manifest::{Manifest, SignersChange};
use crate::model::record::CommitId;
use crate::os::text;
use crate::store::SIGNERS;
use crate::trust::facts::{AllowedSigners, SignerFacts};

/// The list that is in force, which is the trunk's.
pub(super) struct SignersInForce {
    list: AllowedSigners,
    /// The commits whose approvals need no signature.
    pub reviewed: Vec<CommitId>,
}

fn parse(bytes: Vec<u8>) -> Result<AllowedSigners> {
    Ok(AllowedSigners::new(&text::decode(&bytes, SIGNERS)?))
}

fn list_at(scope: &AuditScope<'_>, commit: &CommitId) -> Result<Option<AllowedSigners>> {
    file_at(scope.project, commit, SIGNERS)?.map(parse).transpose()
}

/// Reads the list in the checked tree.
pub fn own_list(scope: &AuditScope<'_>) -> Result<Option<AllowedSigners>> {
    scope.files.find(SIGNERS)?.into_bytes().map(parse).transpose()
}

pub(super) fn in_force(scope: &AuditScope<'_>) -> Result<Option<SignersInForce>> {
    for tip in &scope.trunk.tips {
        if let Some(list) = list_at(scope, tip)? {
            return Ok(Some(SignersInForce { list, reviewed: vec![tip.clone()] }));
        }
    }
    if let (Some(git), Some(tip)) = (&scope.project.git, &scope.trunk.tip)
        && scope.trunk.tips.is_empty()
        && let Some(list) = list_at(scope, tip)?
    {
        // With no trunk, the approvals from before the list was committed are taken as reviewed.
        let reviewed = git.last_change(&scope.project.workspace.join(SIGNERS), tip)?;
        return Ok(Some(SignersInForce { list, reviewed: Vec::from_iter(reviewed) }));
    }
    Ok(None)
}

impl SignersInForce {
    pub fn into_facts(self, scope: &AuditScope<'_>, manifest: &Manifest) -> Result<SignerFacts> {
        let checked = own_list(scope)?;
        // A local `main` vouches for nothing.
        let Trunk { tips, tip, merge_base, .. } = scope.trunk;
        let merge_base = if tips.is_empty() { tip } else { merge_base }.as_ref();
        let at_merge_base = merge_base.map_or(Ok(None), |base| list_at(scope, base))?;
        let mut changes_on_trunk = BTreeSet::new();
        if checked.as_ref() != Some(&self.list) && !manifest.signers.is_empty() {
            for commit in &self.reviewed {
                let changes = Committed::manifest_at(scope.project, commit)?.signers;
                changes_on_trunk.extend(changes.iter().map(SignersChange::hash));
            }
        }
        Ok(SignerFacts { trusted: self.list, checked, at_merge_base, changes_on_trunk })
    }
}
