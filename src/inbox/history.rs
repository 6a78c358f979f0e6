//! `add --history`: finds the regression tests of past fixes, by trying each test without the commit that brought it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::add::{PlacementArgs, report_run, save_candidates};
use super::candidate_run::{CandidateRunner, job};
use super::in_place::InPlaceIntake;
use super::report::AddReport;
use crate::in_place::changed::{changed_data, changed_tests};
use crate::in_place::revert::{changed_product, without_fix};
use crate::in_place::{Site, TestIndex, capture, locate};
use crate::model::candidate::{Candidate, CandidateStatus, OnBase};
use crate::model::digest::Digest;
use crate::model::event::Event;
use crate::model::path::{self, RepoPath};
use crate::model::problem::{NoEngine, count, problem};
use crate::model::record::{CommitId, Witness};
use crate::model::test::FileResult;
use crate::os::cache;
use crate::project::git::HistoryCommit;
use crate::project::tree::{Snapshot, Tree};
use crate::prove::{LentPass, OldCodeRunner, retry_unbuilt};
use crate::runner::Job;
use crate::workspace::Workspace;

/// The state of a walk through history.
struct HistoryWalk<'a> {
    runner: OldCodeRunner<'a>,
    options: &'a PlacementArgs,
    intake: InPlaceIntake<'a>,
    /// The result of each test that was tried without a commit, which lets an interrupted walk go on.
    tried: BTreeMap<Digest, FileResult>,
    /// The places of the tests that have been seen to catch a bug.
    caught: BTreeSet<(&'a RepoPath, usize)>,
    found: Vec<(Candidate, Witness)>,
}

pub fn add_history(
    workspace: &Workspace<'_>,
    limit: usize,
    options: &PlacementArgs,
) -> Result<AddReport> {
    let Some((git, head)) = workspace.project.git.as_ref().zip(workspace.head()?) else {
        return Err(problem(
            "the project has no git history",
            "name a test: `cargo keep add NAME`",
        ));
    };
    let config = &workspace.config()?;
    let runner = workspace.runner()?;
    let snapshot = &workspace.snapshot(&Tree::Working, config)?;
    let runner = CandidateRunner { workspace, runner, config, snapshot };
    let today = &TestIndex::new(snapshot);
    let cache_path = workspace.checkout.runs.join("history-trials");
    let tree = snapshot.files.digest();
    let saved: Option<(Digest, _)> = cache::load(&cache_path);
    let mut walk = HistoryWalk {
        runner: OldCodeRunner { workspace, runner: &runner.runner, config, today },
        options,
        intake: InPlaceIntake::new(workspace, today)?,
        tried: saved.filter(|(of, _)| *of == tree).map(|(_, tried)| tried).unwrap_or_default(),
        caught: BTreeSet::new(),
        found: Vec::new(),
    };
    let commits = git.first_parents(&head, Some(limit), &RepoPath::default())?;
    let mut unbuilt = 0;
    for (position, commit) in (1..).zip(&commits) {
        let Some(parent) = &commit.parent else { continue };
        if !git.changed_between(parent, &commit.id)?.iter().any(|file| path::is_rust(file)) {
            continue;
        }
        let progress =
            format!("{position} of {}: {} {}", commits.len(), commit.id.short(), commit.subject);
        let known = walk.tried.len();
        match walk.try_commit(commit, parent, &progress) {
            Ok(has_run) => unbuilt += usize::from(!has_run),
            Err(error) if error.is::<NoEngine>() => return Err(error),
            Err(error) => {
                let fact = format!("{}: {error:#}", commit.id.short());
                workspace.frontend.notify(Event::Aside { verb: "Skipped", fact: &fact });
                unbuilt += 1;
            }
        }
        if walk.tried.len() > known {
            cache::save(&cache_path, &(&tree, &walk.tried))?;
        }
    }

    let (mut candidates, witnesses): (Vec<_>, Vec<_>) = walk.found.into_iter().unzip();
    let run = runner.run_here(&mut candidates)?;
    for (trial, witness) in candidates.iter_mut().filter_map(|it| it.trial.as_mut()).zip(witnesses)
    {
        (trial.base, trial.witness) = (Some(OnBase::Fixed), Some(witness));
        workspace.ledger.add_trial(trial)?;
    }
    // A test that fails today fails without any commit.
    candidates.retain(|it| {
        it.trial.as_ref().is_some_and(|trial| trial.status == CandidateStatus::Passes)
    });
    save_candidates(workspace, &mut candidates, false)?;
    let mut report =
        AddReport { base: Some("the code before its fix".into()), ..AddReport::default() };
    let mut searched = format!("looked at {}", count(commits.len(), "commit"));
    if unbuilt > 0 {
        searched += &format!("; the tests of {unbuilt} could not be built without their change");
    }
    if git.is_shallow() && commits.len() < limit {
        searched += "; this clone is shallow, and `git fetch --unshallow` brings the rest";
    }
    report.hints.push(searched);
    report_run(&runner, candidates, run, report)
}

impl<'a> HistoryWalk<'a> {
    /// Tries the tests that `commit` changed, and says whether any of them could be run, if there were some.
    fn try_commit(
        &mut self,
        commit: &HistoryCommit,
        parent: &CommitId,
        progress: &str,
    ) -> Result<bool> {
        let OldCodeRunner { workspace, config, today, .. } = self.runner;
        let at = |commit: &CommitId| workspace.snapshot(&Tree::Commit(commit.clone()), config);
        let (buggy, fixed) = (at(parent)?, at(&commit.id)?);
        if changed_product(&buggy, &fixed).is_empty() {
            return Ok(true);
        }
        let [before, after] = &[&buggy, &fixed].map(TestIndex::new);
        let mut data = changed_data(before, after);
        data.retain(|file| today.snapshot.files.is_file(file));
        let mut tests: BTreeMap<_, Site<'a>> = BTreeMap::new();
        for changed in changed_tests(before, after) {
            let (test_files, placement) = capture(after, changed.site, &[])?;
            let is_open = |site: &Site<'a>| {
                let is_chosen =
                    self.options.package.as_ref().is_none_or(|it| *it == site.krate.package.name);
                let is_taken =
                    self.caught.contains(&site.key()) || self.intake.kept_as(*site, &[]).is_some();
                is_chosen && !is_taken && !site.item.is_ignored
            };
            let site = locate(today, &placement, &test_files.source()).site().filter(is_open);
            tests.extend(site.map(|site| (site.key(), site)));
        }
        if tests.is_empty() {
            return Ok(true);
        }
        workspace.frontend.notify(Event::Aside { verb: "Trying", fact: progress });
        let candidates =
            tests.values().map(|site| self.intake.candidate(*site, self.options, &data));
        let candidates = candidates.collect::<Result<Vec<_>>>()?;
        let key = |job: &Job| Digest::of_json(&(&commit.id, job.digest()));
        let untried = Vec::from_iter(
            candidates.iter().map(job).filter(|job| !self.tried.contains_key(&key(job))),
        );
        let results = self.run_without(&buggy, &fixed, &untried)?;
        self.tried.extend(untried.iter().map(key).zip(results));

        let mut has_run = false;
        for (place, mut candidate) in tests.into_keys().zip(candidates) {
            let result = &self.tried[&key(&job(&candidate))];
            has_run |= result.not_run_reason().is_none();
            if CandidateStatus::of(result) != CandidateStatus::Confirmed {
                self.intake.release(&candidate.id);
                continue;
            }
            self.caught.insert(place);
            candidate.finding.clone_from(&commit.subject);
            candidate
                .placement
                .in_place
                .iter_mut()
                .for_each(|it| it.fixed_by = Some(commit.id.clone()));
            let witness = Witness {
                commit: Some(parent.clone()),
                changes: None,
                failures: result.failures(),
            };
            self.found.push((candidate, witness));
        }
        Ok(has_run)
    }

    /// Runs the jobs on today's code with the change reverted, and on the code before it where that cannot be done.
    fn run_without(
        &self,
        buggy: &Snapshot,
        fixed: &Snapshot,
        jobs: &[Job],
    ) -> Result<Vec<FileResult>> {
        let Some(reverted) = without_fix(self.runner.today, buggy, fixed)? else {
            return self.runner.run(buggy, jobs, LentPass::Counts);
        };
        let results = self.runner.run(&reverted, jobs, LentPass::Counts)?;
        retry_unbuilt(jobs, results, |unbuilt| self.runner.run(buggy, unbuilt, LentPass::Counts))
    }
}
