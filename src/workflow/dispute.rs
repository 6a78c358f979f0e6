//! The honest way out for whoever thinks that a test is wrong. It changes no verdict.

use std::path::Path;

use anyhow::Result;

use super::Workspace;
use crate::audit;
use crate::model::assignment::DISPUTE;
use crate::model::id::Id;
use crate::model::problem::problem;
use crate::model::record::Author;
use crate::model::repair::{Journal, Red};
use crate::model::report::{ActionLog, Dispute};
use crate::os::file;

pub(super) fn require_a_reason(reason: &str) -> Result<()> {
    match reason.trim().is_empty() {
        true => Err(problem("a dispute needs a reason", "say what is wrong with the test")),
        false => Ok(()),
    }
}

fn noted(test: &str) -> ActionLog {
    let help = "leave this test and its code as they are; a reviewer sees the dispute in `cargo keep status`";
    ActionLog {
        steps: vec![("Disputed", format!("`{test}`; its verdict does not change"))],
        help: vec![help.into()],
    }
}

/// For an agent that `fix` started. It may be unable to write outside its copy, so it leaves the dispute in
/// `notes`, in the words that it could also have printed.
pub fn leave_for_fix(notes: &Path, test: &str, reason: &str) -> Result<ActionLog> {
    require_a_reason(reason)?;
    let line = format!("{DISPUTE} {test}: {reason}").replace(['\n', '\r'], " ");
    file::append(notes, format!("{line}\n").as_bytes()).map(|()| noted(test))
}

impl Workspace<'_> {
    /// Notes that someone thinks a kept test is wrong.
    pub fn dispute(&self, id: &str, reason: &str) -> Result<ActionLog> {
        self.dispute_as(self.author()?, id, reason).map(|id| noted(id.as_str()))
    }

    /// Says that the test is right after all.
    pub fn dismiss_dispute(&self, id: &str) -> Result<ActionLog> {
        let (_lock, disputes) = (self.lock_store()?, self.disputes()?);
        let id = Id::choose(id, disputes.iter().map(|dispute| &dispute.id), "disputed test")?;
        self.ledger.set_dispute(&self.project.worktree_identity(), &id, None)?;
        Ok(ActionLog {
            steps: vec![("Dismissed", format!("the dispute of `{id}`"))],
            help: Vec::new(),
        })
    }

    pub(super) fn dispute_as(&self, by: Author, id: &str, reason: &str) -> Result<Id> {
        require_a_reason(reason)?;
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        let standing = audit
            .approved
            .iter()
            .filter_map(|(id, records)| Some((id, records.last().filter(|r| !r.is_retired())?)));
        let standing: std::collections::BTreeMap<_, _> = standing.collect();
        let id = Id::choose(id, standing.keys().copied(), "kept test")?;
        let dispute = Dispute {
            record: standing[&id].hash.clone(),
            id: id.clone(),
            reason: reason.to_owned(),
            by,
        };
        self.ledger.set_dispute(&self.project.worktree_identity(), &id, Some(dispute))?;
        Ok(id)
    }

    /// Also ends the work of a run on it. `typed` is a kept test's id, or the name of any test that is red.
    pub(super) fn dispute_in(
        &self,
        journal: &mut Journal,
        typed: &str,
        reason: &str,
    ) -> Result<()> {
        require_a_reason(reason)?;
        let by = Author { agent: Some(journal.agent.clone()), ..self.author()? };
        let test = match journal.red_named(typed) {
            Some(Red { id: None, name, .. }) => name.clone(),
            Some(Red { id: Some(id), .. }) => self.dispute_as(by, id.as_str(), reason)?.to_string(),
            None => self.dispute_as(by, typed, reason)?.to_string(),
        };
        journal.disputes.insert(test, reason.to_owned());
        Ok(())
    }

    /// The disputes that no later record has answered.
    pub fn disputes(&self) -> Result<Vec<Dispute>> {
        let mut disputes = self.ledger.disputes(&self.project.worktree_identity())?;
        if !disputes.is_empty() {
            let audit = audit::audit(&self.scope(&self.trunk()?))?;
            disputes.retain(|dispute| {
                audit.baseline(&dispute.id).is_some_and(|record| record.hash == dispute.record)
            });
        }
        Ok(disputes)
    }
}
