//! Keeping what was marked real, and restoring what was accepted. Neither weakens anything, so neither
//! needs an approval.

use anyhow::Result;

use super::{Workspace, choose_all, triage};
use crate::audit::{self, Audit};
use crate::model::candidate::{Candidate, Decision, Mark};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::model::record::{Action, Content, Record};
use crate::model::report::{AcceptReport, ActionLog};

impl Workspace<'_> {
    /// Settles the candidates `ids`, or all of them.
    pub fn accept(&self, ids: &[String]) -> Result<AcceptReport> {
        self.inbox()?;
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        let mut candidates = self.store.inbox()?.candidates;
        let chosen =
            choose_all(ids, candidates.iter().map(|candidate| &candidate.id), "candidate")?;
        candidates.retain(|candidate| chosen.contains(&candidate.id));

        let (by, mut report) = (self.author()?, AcceptReport::default());
        let (mut records, mut settled) = (Vec::new(), self.store.settled()?);
        for candidate in &candidates {
            let Candidate { id, test_files, placement, finding, .. } = candidate;
            let trial = candidate.trial.as_ref().filter(|trial| self.ledger.saw(trial));
            match (candidate.mark(), trial) {
                (Some(mark @ (Mark::Intended | Mark::Noise)), _) => {
                    settled.decisions.push(Decision {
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
                    let pin = test_files.pin(
                        placement.clone(),
                        trial.tests.clone(),
                        trial.writable.clone(),
                    );
                    // An accept that was cut short after it wrote the manifest has only the inbox left to tidy.
                    if audit.kept.get(id).is_none_or(|kept| kept.head.record.pin != pin) {
                        if let Some(why) =
                            triage::objection(candidate, Mark::Real).or_else(|| clash(&audit, id))
                        {
                            report.waiting.push((id.clone(), why));
                            continue;
                        }
                        self.ledger.add_test_files(test_files)?;
                        self.store.save_test_files(StoreArea::Kept, id, test_files)?;
                        let content = Content {
                            action: Action::Accept,
                            after: Vec::new(),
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
                             its bug; `add --base REV` gives a test a witness"
                        ));
                    }
                    report.unseen += usize::from(candidate.marking.is_none());
                    report.kept.push(id.clone());
                }
                (Some(Mark::Rewrite), _) => report
                    .waiting
                    .push((id.clone(), format!("it is to be rewritten: {}", candidate.note()))),
                _ if candidate.must_be_seen => report
                    .waiting
                    .push((id.clone(), "an agent wrote it, and nobody has looked".into())),
                _ => report.waiting.push((id.clone(), "it has no mark".into())),
            }
        }
        if !self.store.drafts()?.is_empty() {
            report
                .hints
                .push("drafts are waiting; `cargo keep accept --keep-edits` reviews them".into());
        }
        if !records.is_empty() {
            self.record(audit.manifest, &records)?;
        }
        if !report.decided.is_empty() {
            self.store.save_settled(settled)?;
        }
        report
            .kept
            .iter()
            .chain(&report.decided)
            .try_for_each(|id| self.store.remove_candidate(id))?;
        Ok(report)
    }

    /// Puts back the files and records of `ids` as they were last approved, and gives the ids that run again.
    pub fn restore(&self, ids: &[String]) -> Result<(ActionLog, Vec<Id>)> {
        let trunk = self.trunk()?;
        let (audit, _lock) = self.audit(&trunk)?;
        let ids = choose_all(ids, audit.ids(), "kept test")?;
        let (mut done, mut records, mut test_filess) =
            (ActionLog::default(), Vec::new(), Vec::new());
        for id in &ids {
            let heads = audit.heads(id);
            let approved = audit.approved.get(id).map_or(&[][..], Vec::as_slice);
            let Some(baseline) = approved.last() else {
                if !heads.is_empty() {
                    return Err(problem(
                        format!("no record of `{id}` counts, so there is nothing to go back to"),
                        "approve it with `cargo keep accept --keep-edits`, or retire it",
                    ));
                }
                done.step("Removed", format!("the entry of `{id}`, which was never accepted"));
                continue;
            };
            if approved.iter().any(|other| other.record.pin != baseline.record.pin) {
                let help = "put the version that you want in place, then join them with `cargo \
                            keep accept --keep-edits`";
                return Err(problem(
                    format!("two versions of `{id}` were approved, on two sides of a merge"),
                    help,
                ));
            }
            // Records that do not count cannot be dropped either, once they are committed. They are undone.
            let is_settled = heads == [baseline];
            if !is_settled {
                let content = baseline.record.followed_by(
                    Action::Undo,
                    &heads,
                    self.author()?,
                    "restored as it was last approved",
                );
                records
                    .push((id.clone(), Record::seal(id, Content { deferred: false, ..content })));
            }
            if is_settled && baseline.is_retired() {
                done.step("Restored", format!("the records of `{id}`, which stays retired"));
                done.help
                    .push("to keep a retired test again, add its file; it gets another id".into());
            } else {
                test_filess.push((
                    id.clone(),
                    audit::accepted_test_files(&self.scope(&trunk), id, &baseline.record.pin)?,
                ));
                done.step("Restored", format!("`{id}` as it was accepted"));
            }
        }
        for (id, test_files) in &test_filess {
            // What is overwritten may be someone's work, so the ledger keeps it.
            if let Ok(Some(edited)) = self.store.test_files(StoreArea::Kept, id) {
                self.ledger.add_test_files(&edited)?;
            }
            self.store.save_test_files(StoreArea::Kept, id, test_files)?;
        }
        self.record(audit.repaired(&ids), &records)?;
        self.discard_drafts(&audit, &ids, &mut done)?;
        Ok((done, test_filess.into_iter().map(|(id, _)| id).collect()))
    }
}

/// A pull may have brought a test with this id since the candidate was added.
fn clash(audit: &Audit, id: &Id) -> Option<String> {
    let is_taken = audit.ids().iter().any(|held| held.collides_with(id));
    is_taken.then(|| {
        format!(
            "a kept test has this id; add it again with `cargo keep add .keep/inbox/{id}.rs --id \
             NEW`"
        )
    })
}
