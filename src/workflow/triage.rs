//! The inbox as a person meets it, and the marks that they make.

use anyhow::Result;

use super::Workspace;
use super::add::Options;
use crate::lints::hints;
use crate::model::candidate::{Answer, Candidate, Mark, Marking};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::problem;
use crate::model::report::{Finding, Hint, InboxReport};
use crate::model::verdict::FileResult;
use crate::project::cargo::layout::Layout;
use crate::project::source;
use crate::project::tree::Tree;
use crate::store::config::Config;
use crate::store::decisions::Decisions;

pub(super) fn finding(
    candidate: Candidate,
    result: Option<FileResult>,
    layout: &Layout,
    settled: &Decisions,
) -> Finding {
    let crates: Vec<String> =
        layout.members().filter_map(|package| Some(package.lib.as_ref()?.name.clone())).collect();
    let found = hints::hints(&candidate.test_files.source(), &crates);
    let hints = found
        .into_iter()
        .map(|hint| Hint { rule: hint.rule, line: hint.line, message: hint.message })
        .collect();
    Finding { answer: settled.answer_to(&candidate), candidate, hints, result }
}

impl Workspace<'_> {
    /// Every candidate, each with a trial that this machine made of its present bytes. Files that were dropped
    /// in, edited, or brought by a pull request are run first.
    pub fn inbox(&self) -> Result<InboxReport> {
        let read = || self.lock_store().and_then(|_lock| self.store.inbox());
        let is_tried = |candidate: &Candidate| {
            candidate.trial.as_ref().is_some_and(|trial| self.ledger.saw(trial))
        };
        let (inbox, mut report) = (read()?, InboxReport::default());
        if inbox.candidates.is_empty() && inbox.dropped.is_empty() {
            return Ok(report);
        }
        let needs_a_run = !inbox.dropped.is_empty() || !inbox.candidates.iter().all(is_tried);
        let runner = needs_a_run.then(|| self.runner()).transpose()?;
        let config = Config::load(&self.store)?;
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        if let Some(runner) = runner {
            let (inbox, mut taken) = (read()?, self.taken()?);
            let mut untried: Vec<Candidate> =
                inbox.candidates.into_iter().filter(|candidate| !is_tried(candidate)).collect();
            let mut picked_up = Vec::new();
            for path in inbox.dropped {
                let file = self.project.workspace_root().join(&path);
                let source = if file.is_symlink() {
                    Err(anyhow::anyhow!("{path} is a link"))
                } else {
                    self.source(&file)
                };
                match source.and_then(|source| {
                    self.candidate(&source, &Options::default(), &snapshot, &mut taken)
                }) {
                    Ok(Ok(candidate)) => {
                        picked_up.extend(
                            (path != StoreArea::Inbox.path(&candidate.id, TestFileRef::Test))
                                .then_some(path),
                        );
                        untried.push(candidate);
                    }
                    Ok(Err(id)) => {
                        report.refused.push(format!("{path} is kept already, as `{id}`"))
                    }
                    Err(error) => report.refused.push(format!("{error:#}")),
                }
            }
            for candidate in &mut untried {
                let words = source::finding(&candidate.test_files.source());
                candidate.finding =
                    if words.is_empty() { std::mem::take(&mut candidate.finding) } else { words };
                // A mark that came with someone else's trial is their word, not this person's.
                candidate.marking.take_if(|marking| marking.mark == Mark::Real);
            }
            self.try_out(&runner, &snapshot, &config, &mut untried, None, &[])?;
            let _lock = self.lock_store()?;
            untried.iter().try_for_each(|candidate| self.store.save_candidate(candidate))?;
            picked_up.iter().try_for_each(|path| self.store.remove(path))?;
        }
        let settled = self.store.settled()?;
        report.findings = read()?
            .candidates
            .into_iter()
            .map(|candidate| finding(candidate, None, &snapshot.layout, &settled))
            .collect();
        Ok(report)
    }

    /// Notes the answer to the question of `candidate`, which is then not asked again.
    pub fn answer(&self, candidate: &Candidate, answer: &str) -> Result<()> {
        let question = candidate.question().ok_or_else(|| {
            problem(
                format!("`{}` asks no question", candidate.id),
                "`--mark ID=rewrite --note TEXT` says what it should check",
            )
        })?;
        let (id, answer, by) = (candidate.id.clone(), answer.to_owned(), self.author()?);
        let _lock = self.lock_store()?;
        let mut settled = self.store.settled()?;
        settled.answers.push(Answer { id, question, answer, by, pending: true });
        self.store.save_settled(settled)
    }

    /// Marks the candidate, provided that it is still the one that was `shown`.
    pub fn mark(&self, id: &Id, shown: &Digest, mark: Mark, note: &str) -> Result<()> {
        let _lock = self.lock_store()?;
        let candidate = self.store.candidate(id)?.filter(|candidate| candidate.digest() == *shown);
        let mut candidate = candidate.ok_or_else(|| {
            problem(
                format!("`{id}` changed while it was being triaged"),
                "run `cargo keep triage` again",
            )
        })?;
        candidate.marking = Some(Marking { of: shown.clone(), mark, note: note.to_owned() });
        self.store.save_candidate(&candidate)
    }
}

/// Why `mark` makes no sense for the candidate, if it does not.
pub fn objection(candidate: &Candidate, mark: Mark) -> Option<String> {
    let has_run = candidate.trial.as_ref().is_some_and(|trial| !trial.tests.is_empty());
    (mark == Mark::Real && !has_run)
        .then(|| format!("`{}` has not run here, so there are no test names to pin", candidate.id))
}
