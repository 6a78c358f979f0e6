//! Runs kept test files and candidates. Each test has its own process, and a sentinel proves its end.

mod build;
pub(super) mod denied_lints;
mod examples;
mod execute;
pub(super) mod in_place;
mod isolation;
pub(super) mod job;
pub(super) mod plan;
pub(super) mod round;
mod run_by_tests;
pub(super) mod sentinel;
mod unification;
mod unneeded;
mod variation;

use std::collections::BTreeSet;

use anyhow::Result;

use super::Runner;
use super::copy::freshness;
use super::result_cache::CacheKey;
use super::session::Session;
use crate::model::candidate::TRIAL_RUNS;
use crate::model::digest::Digest;
use crate::model::event::Event;
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::test::{FileResult, Status, TestResult};
use crate::project::tree::Snapshot;
use crate::sandbox::CacheAccess;
use crate::store::config::Config;
pub use execute::FIRST_ARGUMENT;
use in_place::EditedFiles;
use isolation::IsolationHistory;
pub use job::Job;
use job::PlacedTest;
pub use variation::{VariantRun, Variation};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A verdict, as quickly as possible. With `use_cache`, a tree that has passed is not run again.
    Verdict { use_cache: bool },
    /// A trial: one test at a time, this many times, with no retry and no cached result.
    Trial(usize),
    /// The runs of each job's [`Variation`], of which only the output counts.
    Variants,
}

pub struct KeptRun {
    /// The results, in the order of the jobs.
    pub files: Vec<FileResult>,
    pub environment: Environment,
    pub cached: bool,
    /// The digest of the tree's content.
    pub tree: Digest,
    pub hints: BTreeSet<String>,
}

impl KeptRun {
    pub fn failures(&self) -> Vec<&TestResult> {
        self.files.iter().flat_map(|file| &file.tests).filter(|result| result.is_red()).collect()
    }
}

impl Runner<'_> {
    pub fn run(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        jobs: &[Job],
        purpose: Purpose,
    ) -> Result<KeptRun> {
        let mut history = IsolationHistory::load(self.checkout);
        let mut context = self.context(kind, snapshot, config, CacheAccess::Read)?;
        context.failed_last = history.failed_last();
        context.is_trial = !matches!(purpose, Purpose::Verdict { .. });
        let environment = context.sandbox.info().environment.clone();
        let tree = snapshot.files.digest();
        let key = CacheKey::new(&context, &tree, jobs);
        if purpose == (Purpose::Verdict { use_cache: true })
            && let Some(files) = key.load(&context)
        {
            return Ok(KeptRun { files, environment, cached: true, tree, hints: BTreeSet::new() });
        }

        let mut session = Session::start(&context)?;
        self.observer.notify(Event::Starting { files: jobs.len(), environment: &environment });
        let mut files = Vec::new();
        let mut tests = Vec::new();
        for job in jobs {
            match PlacedTest::new(job, &context) {
                Ok(test) => tests.push(test),
                Err(error) => files.push(job.synthetic(&error.into_test_result()?)),
            }
        }
        for test in &tests {
            if let Some(why) = &test.unshareable {
                let detail = format!("`{}` gets a binary of its own: {why}", test.job.id);
                self.observer.notify(Event::Detail(&detail));
            }
        }
        session.edited = EditedFiles::for_run(&tests, &snapshot.layout);
        files.extend(match purpose {
            Purpose::Verdict { .. } => {
                isolation::run_with_retry(&mut session, &tests, &mut history)?
            }
            Purpose::Trial(times) => isolation::repeat(&mut session, &tests, times, &mut history)?,
            Purpose::Variants => isolation::run_once(&mut session, &tests, &history)?,
        });
        files.sort_by_cached_key(|file| jobs.iter().position(|job| job.id == file.id));
        anyhow::ensure!(
            files.iter().map(|file| &file.id).eq(jobs.iter().map(|job| &job.id)),
            "a test was lost on its way through the run"
        );

        let may_lack_features = |test: &&PlacedTest<'_>| {
            let mut own = files.iter().filter(|file| file.id == test.job.id);
            purpose != Purpose::Variants
                && own.any(|file| match file.not_run_reason() {
                    Some(reason) => matches!(reason.status, Status::NoBuild | Status::Missing),
                    None => {
                        purpose == Purpose::Trial(TRIAL_RUNS)
                            && !file.is_red()
                            && test.graft.is_none()
                    }
                })
        };
        unification::note_features(&mut session, tests.iter().filter(may_lack_features))?;

        if !session.binaries.is_empty() {
            freshness::remove_unused_binaries(&context, &mut session.builder, &session.binaries)?;
        }
        history.save(self.checkout)?;
        if let Purpose::Verdict { .. } = purpose {
            key.save(&session, &files)?;
        }
        // A file that was saved while it was being copied makes these the results of no known tree.
        let tree = if session.mirror.raced { Digest::of("") } else { tree };
        Ok(KeptRun { files, environment, cached: false, tree, hints: session.hints })
    }
}
