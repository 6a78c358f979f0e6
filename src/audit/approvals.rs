//! Finds the places that hold each approval. The cheapest is tried first, and the search for a record
//! ends at the first place that settles it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::committed::{hashes_at, held_by};
use super::{AuditScope, signature, signers};
use crate::model::record::Record;
use crate::trust::facts::{ApprovalFacts, Facts};

pub fn gather(scope: &AuditScope<'_>, facts: &mut Facts) -> Result<()> {
    let AuditScope { project, ledger, trunk, .. } = scope;
    let mut found = ApprovalFacts { base_is_given: trunk.is_given, ..ApprovalFacts::default() };
    let mut pending: Vec<&Record> = facts.records().map(|(_, record)| record).collect();
    pending.retain(|record| !record.is_first_accept());

    let in_force = signers::in_force(scope)?;
    if in_force.is_none() {
        let approved_here = pending.extract_if(.., |record| ledger.has(&record.hash));
        found.in_ledger = approved_here.map(|record| record.hash.clone()).collect();
    }
    if !pending.is_empty() {
        let reviewed = in_force.as_ref().map_or(&trunk.tips, |in_force| &in_force.reviewed);
        found.on_trunk = hashes_at(project, reviewed)?;
        pending.retain(|record| !found.on_trunk.contains(&record.hash));
    }

    if let Some(in_force) = in_force {
        let lists = in_force.into_facts(scope, &facts.manifest)?;
        // One signature may cover many records, and verifying it starts two programs.
        let mut signatures: BTreeSet<_> =
            pending.iter().flat_map(|record| &record.signature).collect();
        if lists.checked.as_ref() != Some(&lists.trusted) {
            let changes = facts.manifest.signers.iter();
            let new = changes.filter(|change| !lists.changes_on_trunk.contains(&change.hash()));
            signatures.extend(new.flat_map(|change| &change.signature));
        }
        for signature in signatures {
            if signature::verify(signature, &lists.trusted)? {
                found.valid_signatures.insert(signature.clone());
            }
        }
        facts.signers = Some(lists);
    } else if !pending.is_empty() && !trunk.is_given {
        let visible = if trunk.has_remote { &trunk.remote_branches } else { trunk.tip.as_slice() };
        found.published =
            held_by(project, visible, &pending.iter().map(|it| it.hash.clone()).collect())?;
    }
    facts.approvals = found;
    Ok(())
}
