//! Runs one test under one changed condition, from a clean state each time.

mod conditions;

use std::time::Duration;

use anyhow::Result;

use super::build_output::not_built;
use super::kept::job::PlacedTest;
use super::kept::plan::{self, PlannedTest};
use super::kept::{round, sentinel};
use super::session::Session;
use super::suite::logfile::{LOG_PREFIX, LoggedBinary};
use super::suite::test_binaries::{self, TestBinaries, TestBinary};
use super::{Job, RunContext, RunError, Runner, list, remap_paths};
use crate::model::flake::Condition;
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::problem::problem;
use crate::model::suite::Selection;
use crate::model::test::{TargetKind, TestId, TestResult, TestTarget};
use crate::project::tree::Snapshot;
use crate::sandbox::CacheAccess;
use crate::sandbox::supervisor::{DIR_STAMP, Listing};
use crate::store::config::Config;

/// The place in which the test is to be found.
#[derive(Clone, Copy)]
pub enum ExperimentSubject<'a> {
    Own(&'a Selection),
    /// A kept test or a candidate, in a binary of its own.
    Pinned(&'a Job),
}

enum PlacedSubject<'a> {
    Own(&'a Selection),
    Kept(Box<PlacedTest<'a>>),
}

/// The results of one try.
#[derive(Default)]
pub struct Observation {
    /// There is none if the test never got its turn, and several if it ran as several processes.
    pub results: Vec<TestResult>,
    /// The siblings that had ended before it did.
    pub preceded_by: Vec<String>,
    pub setting: Option<String>,
}

pub struct ExperimentRunner<'a, 's> {
    session: &'a mut Session<'s>,
    subject: PlacedSubject<'a>,
    binaries: TestBinaries,
    /// The workspace in the copy, as it was after the build.
    as_built: Listing,
    left_behind: Vec<String>,
}

impl Runner<'_> {
    /// Builds the subject, and lets `work` experiment on it.
    pub fn examine<T>(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        subject: ExperimentSubject<'_>,
        work: impl FnOnce(&mut ExperimentRunner<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        let access = match subject {
            ExperimentSubject::Own(_) => CacheAccess::Write,
            ExperimentSubject::Pinned(_) => CacheAccess::Read,
        };
        let context = self.context(kind, snapshot, config, access)?;
        let subject = match subject {
            ExperimentSubject::Own(selection) => PlacedSubject::Own(selection),
            ExperimentSubject::Pinned(job) => {
                let test = PlacedTest::new(job, &context);
                PlacedSubject::Kept(test.map_err(|error| cannot_run(&context, error))?.into())
            }
        };
        let mut session = Session::start(&context)?;
        let mut experiments = ExperimentRunner {
            binaries: build(&mut session, &subject)?,
            session: &mut session,
            subject,
            as_built: Listing::new(),
            left_behind: Vec::new(),
        };
        experiments.as_built = experiments.workspace()?;
        let found = work(&mut experiments)?;
        experiments.session.services.check()?;
        Ok(found)
    }
}

fn cannot_run(context: &RunContext<'_>, error: RunError) -> anyhow::Error {
    let mut failure = match error.into_test_result() {
        Ok(failure) => failure,
        Err(error) => return error,
    };
    remap_paths::for_own(context, &mut failure);
    problem(
        format!("the test cannot be run: {}\n{}", failure.message, failure.output).trim_end(),
        "make it compile first",
    )
}

fn build(session: &mut Session<'_>, subject: &PlacedSubject<'_>) -> Result<TestBinaries> {
    let built = match subject {
        PlacedSubject::Own(selection) => build_own(session, selection),
        PlacedSubject::Kept(test) => build_kept(session, test),
    };
    built.map_err(|error| cannot_run(session.context, error))
}

fn build_own(session: &mut Session<'_>, selection: &Selection) -> Result<TestBinaries, RunError> {
    let binaries = test_binaries::build(session, selection, None)?;
    match binaries.failures.first() {
        Some(failure) if binaries.ready.is_empty() => Err(failure.clone().into()),
        _ => Ok(binaries),
    }
}

fn build_kept(session: &mut Session<'_>, test: &PlacedTest<'_>) -> Result<TestBinaries, RunError> {
    let context = session.context;
    let batch = plan::plan(&[PlannedTest::isolated(test)], &context.snapshot.files).remove(0);
    round::materialize(session, &batch)?;
    let mut tester = session.tester()?;
    let built = round::compile(session, &batch.builds[0])?;
    let failure = || not_built(built.all_errors(), &built.stderr);
    let artifact = built.artifacts.values().next().ok_or_else(failure)?;
    session.start_services()?;
    let resolution = session.resolution().ok_or_else(failure)?;
    let process = list::process(context, test.package, resolution, &built, artifact);
    let mut names = list::list(&mut tester, &process, &[])?;
    names.retain(|name| !name.ends_with(sentinel::SENTINEL));
    let target = TestTarget::named(TargetKind::Test, test.job.id.as_str());
    let binary = TestBinary { target, process, has_harness: true, names, ran_early: None.into() };
    Ok(TestBinaries { ready: vec![binary], failures: Vec::new(), tester })
}

impl ExperimentRunner<'_, '_> {
    pub fn environment(&self) -> Environment {
        self.session.context.sandbox.info().environment.clone()
    }

    pub fn tests(&self) -> Vec<TestId> {
        self.binaries
            .ready
            .iter()
            .flat_map(|binary| binary.names.iter().map(|name| binary.target.test(name)))
            .collect()
    }

    /// The other tests of its binary, less those that are ignored.
    pub fn siblings(&mut self, test: &TestId) -> Result<Vec<String>> {
        let Some(binary) = self.binaries.ready.iter().find(|binary| binary.target == test.target)
        else {
            return Ok(Vec::new());
        };
        let ignored = list::ignored(&mut self.binaries.tester, &binary.process)?;
        Ok(binary
            .names
            .iter()
            .filter(|name| **name != test.name && !ignored.contains(name))
            .cloned()
            .collect())
    }

    /// The reasons why some tests are in no binary.
    pub fn build_failures(&self) -> &[TestResult] {
        &self.binaries.failures
    }

    /// The files and processes that the latest try left.
    pub fn left_behind(&self) -> &[String] {
        &self.left_behind
    }

    /// `variant` picks among the condition's settings and orders. Each process may take `limit`.
    pub fn try_once(
        &mut self,
        test: &TestId,
        condition: Condition,
        variant: usize,
        siblings: &[String],
        limit: Duration,
    ) -> Result<Observation> {
        let context = self.session.context;
        let binary = self.binaries.ready.iter().find(|binary| binary.target == test.target);
        let mut binary =
            binary.ok_or_else(|| anyhow::anyhow!("{test} is no longer built"))?.process.clone();
        binary.options.timeout = limit;
        binary.options.keep_children = true;
        let scratch = context.sandbox.scratch()?;
        let harness = LoggedBinary {
            tester: &mut self.binaries.tester,
            process: &binary,
            log_dir: scratch.home,
        };
        let setup = conditions::Experiment {
            harness,
            name: &test.name,
            variant,
            siblings,
            temporary: &scratch.temporary,
        };
        let mut observation = setup.observe(condition)?;
        for result in &mut observation.results {
            match &self.subject {
                PlacedSubject::Kept(test) => {
                    self.session.edited.trace(context, &PlannedTest::isolated(test), result);
                    remap_paths::for_kept(context, test, result);
                }
                PlacedSubject::Own(_) => remap_paths::for_own(context, result),
            }
        }
        self.tidy_up()?;
        Ok(observation)
    }

    fn workspace(&mut self) -> Result<Listing> {
        let context = self.session.context;
        self.binaries.tester.list(&context.workspace_in_sandbox(), ".git/")
    }

    fn tidy_up(&mut self) -> Result<()> {
        let context = self.session.context;
        let scratch = context.sandbox.scratch()?;
        let target = context.sandbox.info().paths.target.join("tmp");
        let mut left: Vec<String> = self
            .binaries
            .tester
            .kill_leftovers()?
            .iter()
            .map(|name| format!("the process `{name}`"))
            .collect();
        let files = |listing: Listing, dir: &str| -> Vec<String> {
            let shown = |(path, stamp): (Vec<u8>, Vec<u8>)| {
                format!(
                    "{dir}{}{}",
                    String::from_utf8_lossy(&path),
                    if stamp.starts_with(DIR_STAMP) { "/" } else { "" }
                )
            };
            listing.into_iter().map(shown).collect()
        };
        for (dir, shown) in [
            (&scratch.temporary, "$TMPDIR/"),
            (&scratch.home, "$HOME/"),
            (&target, "$CARGO_TARGET_TMPDIR/"),
        ] {
            left.extend(files(self.binaries.tester.list(dir, LOG_PREFIX)?, shown));
            self.binaries.tester.clear(dir, "")?;
        }
        let mut now = self.workspace()?;
        if now != self.as_built {
            now.retain(|path, stamp| self.as_built.get(path) != Some(stamp));
            left.extend(files(now, ""));
            // Putting the copy back also takes away what a build script wrote there.
            self.binaries = build(self.session, &self.subject)?;
            self.as_built = self.workspace()?;
        }
        self.left_behind = left;
        Ok(())
    }
}
