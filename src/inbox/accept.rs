//! Keeps the candidates that are marked real. This weakens nothing, so it needs no approval.

use anyhow::Result;

use super::report::{AcceptReport, LeftInInbox};
use super::{list, objection};
use crate::model::candidate::{Candidate, Decision, Mark};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::names::choose_all;
use crate::model::pin::StoreArea;
use crate::model::problem::help_for;
use crate::model::record::{Action, Record, RecordContent};
use crate::trust::Audit;
use crate::workspace::Workspace;

/// Acts on the marks of the candidates `ids`, or all of them.
pub fn accept(workspace: &Workspace<'_>, ids: &[String]) -> Result<AcceptReport> {
    workspace.ledger.require_writable()?;
    list(workspace)?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let mut candidates = store.inbox()?.candidates;
    let chosen =
        choose_all(ids, &Vec::from_iter(candidates.iter().map(Candidate::names)), "candidate")?;
    candidates.retain(|candidate| chosen.contains(&candidate.id));

    let by = workspace.author()?;
    let mut report = AcceptReport::default();
    let mut records = Vec::new();
    let mut decisions = store.settled()?;
    for candidate in &candidates {
        let Candidate { id, test_files, placement, finding, .. } = candidate;
        let trial = candidate.trial.as_ref().filter(|trial| workspace.ledger.saw(trial));
        let mut wait = |reason| report.waiting.push(LeftInInbox { id: id.clone(), reason });
        match (candidate.mark(), trial) {
            (Some(mark @ (Mark::Intended | Mark::Noise)), _) => {
                decisions.decisions.push(Decision {
                    id: id.clone(),
                    sha256: Digest::of(&test_files.test),
                    mark,
                    finding: finding.clone(),
                    note: candidate.note().to_owned(),
                    failures: trial.map(|trial| trial.failures.clone()).unwrap_or_default(),
                    by: by.clone(),
                });
                report.decided.push(id.clone());
            }
            (Some(Mark::Real), Some(trial)) => {
                let pin =
                    test_files.pin(placement.clone(), trial.tests.clone(), trial.writable.clone());
                // An accept that was cut short after it wrote the manifest has only the inbox left to tidy.
                if audit.kept.get(id).is_none_or(|kept| *kept.pin() != pin) {
                    if let Some(reason) = objection(candidate, Mark::Real).or(clash(&audit, id)) {
                        wait(reason);
                        continue;
                    }
                    workspace.ledger.add_test_files(test_files)?;
                    store.save_test_files(StoreArea::Kept, id, test_files)?;
                    let content = RecordContent {
                        action: Action::Accept,
                        parents: Vec::new(),
                        by: by.clone(),
                        reason: candidate.note().to_owned(),
                        finding: finding.clone(),
                        pin,
                        deferred: false,
                        witness: trial.witness.clone(),
                        teeth: None,
                    };
                    records.push((id.clone(), Record::seal(id, content)));
                }
                if trial.witness.is_none() && trial.failures.is_empty() {
                    report.hints.push(format!(
                        "`{id}` was never seen to fail, so nothing shows that it would catch \
                         its bug"
                    ));
                }
                report.unseen += usize::from(candidate.marking.is_none());
                report.kept.push(id.clone());
            }
            (Some(Mark::Rewrite), _) => {
                wait(format!("it is to be rewritten: {}", candidate.note()))
            }
            _ => wait("nobody has marked it".into()),
        }
    }
    if !store.drafts()?.is_empty() {
        let hint = "drafts are waiting; `cargo keep approve` reviews them";
        report.hints.push(hint.into());
    }
    if !records.is_empty() {
        if audit.manifest.tests.is_empty()
            && let Err(error) = workspace.require_unpublished_store()
        {
            report.hints.push(format!("{error}; {}", help_for(&error).unwrap_or_default()));
        }
        workspace.record(&store, audit.manifest, &records)?;
    }
    if !report.decided.is_empty() {
        store.save_settled(decisions)?;
    }
    report.kept.iter().chain(&report.decided).try_for_each(|id| store.remove_candidate(id))?;
    Ok(report)
}

/// A pull may have brought a test with this id since the candidate was added.
fn clash(audit: &Audit, id: &Id) -> Option<String> {
    let is_taken = audit.ids().iter().any(|kept| kept.collides_with(id));
    let command = format!("cargo keep add .keep/inbox/{id}.rs --id NEW");
    is_taken.then(|| format!("a kept test has this id; add it again with `{command}`"))
}
