//! Runs tests on older product code.

use anyhow::Result;

use crate::in_place::old_product::{Lend, with_todays_tests};
use crate::in_place::{TestIndex, locate};
use crate::model::test::{FileResult, Status};
use crate::project::tree::Snapshot;
use crate::runner::{Job, Purpose, Runner};
use crate::store::config::Config;
use crate::workspace::Workspace;

/// The meaning of a pass that took some of today's items.
#[derive(Clone, Copy, PartialEq)]
pub enum LentPass {
    Counts,
    /// The test counts as not built. After a rename, the fixed function is among the items that old code lacks.
    SaysNothing,
}

#[derive(Clone, Copy)]
pub struct OldCodeRunner<'a> {
    pub workspace: &'a Workspace<'a>,
    pub runner: &'a Runner<'a>,
    pub config: &'a Config,
    /// The tree that the test code is taken from.
    pub today: &'a TestIndex<'a>,
}

impl OldCodeRunner<'_> {
    /// Runs each job once, and gives the results in their order. A copied file brings its own test code.
    pub fn run(&self, old: &Snapshot, jobs: &[Job], lent: LentPass) -> Result<Vec<FileResult>> {
        let (copied, in_place): (Vec<_>, Vec<_>) =
            jobs.iter().cloned().partition(|job| job.placement.in_place.is_none());
        let mut results = self.run_as_it_is(old, &copied)?;
        results.extend(self.run_with_todays_tests(old, &in_place, lent)?);
        results.sort_by_cached_key(|result| jobs.iter().position(|job| job.id == result.id));
        Ok(results)
    }

    /// Runs the jobs with today's test code, and those that do not build like that with today's new items too.
    pub fn run_with_todays_tests(
        &self,
        old: &Snapshot,
        jobs: &[Job],
        lent_pass: LentPass,
    ) -> Result<Vec<FileResult>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let as_today = |job: &Job| {
            let site = locate(self.today, &job.placement, &job.test_files.source()).site();
            Job { must_be_at: site.map(|site| (site.file().clone(), site.name())), ..job.clone() }
        };
        let jobs = &Vec::from_iter(jobs.iter().map(as_today));
        let plain = with_todays_tests(old, self.today, Lend::Nothing)?;
        retry_unbuilt(jobs, self.run_as_it_is(&plain, jobs)?, |unbuilt| {
            let lent = with_todays_tests(old, self.today, Lend::NewItems)?;
            let has_more = !lent.differences(&plain).is_empty();
            let mut results = self.run_as_it_is(&lent, if has_more { unbuilt } else { &[] })?;
            results.retain(|result| result.is_red() || lent_pass == LentPass::Counts);
            Ok(results)
        })
    }

    fn run_as_it_is(&self, tree: &Snapshot, jobs: &[Job]) -> Result<Vec<FileResult>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let purpose =
            if jobs[0].variation.is_some() { Purpose::Variants } else { Purpose::Trial(1) };
        Ok(self.workspace.run_tests(self.runner, tree, self.config, jobs, purpose)?.files)
    }
}

/// Has `retry` run those of `jobs` that could not be run, and takes each result of that which did run.
pub fn retry_unbuilt(
    jobs: &[Job],
    mut results: Vec<FileResult>,
    retry: impl FnOnce(&[Job]) -> Result<Vec<FileResult>>,
) -> Result<Vec<FileResult>> {
    let is_unbuilt = |result: &FileResult| {
        result
            .not_run_reason()
            .is_some_and(|it| matches!(it.status, Status::NoBuild | Status::Missing))
    };
    let unbuilt = jobs.iter().zip(&results).filter(|(_, result)| is_unbuilt(result));
    let unbuilt = Vec::from_iter(unbuilt.map(|(job, _)| job.clone()));
    let retried = if unbuilt.is_empty() { Vec::new() } else { retry(&unbuilt)? };
    for again in retried.into_iter().filter(|again| again.not_run_reason().is_none()) {
        if let Some(result) = results.iter_mut().find(|result| result.id == again.id) {
            *result = again;
        }
    }
    Ok(results)
}
