//! What a person said in triage, as a task for an agent.

use anyhow::Result;

use crate::model::assignment::Topic;
use crate::model::candidate::Mark;
use crate::model::path;
use crate::model::problem::count;
use crate::model::report::AcceptReport;
use crate::workflow::Workspace;
use crate::workflow::agent::{Agent, Briefing};

use super::writing::place_of_rewrite;

impl Workspace<'_> {
    /// Turns the answers and rewrite notes among `ids`, or all of them, into new candidates. Without an agent
    /// they wait.
    pub fn follow_up(
        &self,
        ids: &[String],
        agent: Option<Agent>,
        briefing: Briefing<'_>,
        report: &mut AcceptReport,
    ) -> Result<()> {
        let named: Vec<_> = report
            .kept
            .iter()
            .chain(&report.decided)
            .chain(report.waiting.iter().map(|it| &it.0))
            .collect();
        let is_chosen = |id| ids.is_empty() || named.contains(&&id);
        let mut answers = self.store.settled()?.answers;
        answers.retain(|answer| answer.pending && is_chosen(answer.id.clone()));
        let mut rewrites = self.store.inbox()?.candidates;
        rewrites.retain(|it| it.mark() == Some(Mark::Rewrite) && is_chosen(it.id.clone()));
        let waiting = count(answers.len() + rewrites.len(), "note");
        let agent = match agent {
            _ if answers.is_empty() && rewrites.is_empty() => return Ok(()),
            Some(agent) => agent,
            None => {
                report.hints.push(format!(
                    "`cargo keep accept --agent NAME` turns {waiting} from triage into new \
                     candidates"
                ));
                return Ok(());
            }
        };
        let mut commission = self.blank_commission()?;
        for it in &answers {
            let (id, question, answer) =
                (it.id.to_string(), it.question.clone(), it.answer.clone());
            commission.task.topics.push(Topic::Answer { id, question, answer });
        }
        for it in &rewrites {
            let path = path::relative(
                &self.project.workspace,
                &place_of_rewrite(it, &commission.snapshot),
            );
            let (id, source, note) =
                (it.id.to_string(), it.test_files.source(), it.note().to_owned());
            commission.task.topics.push(Topic::Rewrite { id, path, source, note });
        }
        (commission.rewrites, commission.terms.must_be_seen) = (rewrites, true);
        let written = self.review(commission, &agent, briefing)?;
        report
            .waiting
            .retain(|(id, _)| written.added.findings.iter().all(|new| new.candidate.id != *id));
        let has_tests = !written.added.findings.is_empty();
        report.followed_up = Some(written);
        if !has_tests {
            report.hints.push(format!(
                "the next `accept` tries again with {waiting}, unless you pass `--no-answers`"
            ));
        } else if !answers.is_empty() {
            let _lock = self.lock_store()?;
            let mut settled = self.store.settled()?;
            settled
                .answers
                .iter_mut()
                .filter(|it| answers.contains(it))
                .for_each(|it| it.pending = false);
            self.store.save_settled(settled)?;
        }
        Ok(())
    }
}
