//! Runs the project's own tests, in the same copy and sandbox as kept ones. Their sources are not touched.

mod command;
mod early;
pub(super) mod logfile;
pub(super) mod printed;
pub(super) mod test_binaries;

use anyhow::Result;
use serde::Serialize;

use super::causes::refusal;
use super::copy::freshness;
use super::retry::{self, Harness, Retried};
use super::session::Session;
use super::{Runner, remap_paths, result_cache};
use crate::model::event::Event;
use crate::model::outcome::SandboxKind;
use crate::model::suite::{ExtraCommand, Selection, SuiteRun};
use crate::model::test::{TestResult, TestTarget};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::sandbox::CacheAccess;
use crate::store::config::Config;
use test_binaries::TestBinaries;

const PASSES_ONLY_ALONE: &str = "\nit passes alone, but its binary fails each time that it is run \
                                 whole; `cargo keep flake` finds what its tests share";

/// The tests and commands that make up a suite. Its JSON keys the record of the last green run.
#[derive(Clone, Default, Serialize)]
pub struct Suite {
    pub selection: Selection,
    /// Whether each test gets its own process.
    pub isolate: bool,
    pub doctests: bool,
    /// A command that takes the place of cargo's tests, and writes JUnit.
    pub command: Option<String>,
    pub extras: Vec<(ExtraCommand, String)>,
    /// The binaries to run before the others, in this order.
    #[serde(skip)]
    pub first: Vec<TestTarget>,
}

impl Runner<'_> {
    /// Runs the suite. With `use_cache`, a tree that has been run like this before gets that result, red or green.
    pub fn suite(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        suite: &Suite,
        use_cache: bool,
    ) -> Result<SuiteRun> {
        let context = self.context(kind, snapshot, config, CacheAccess::Write)?;
        let cache_path = result_cache::path_of_suite(&context, suite);
        if use_cache && let Some(run) = cache::load(&cache_path) {
            return Ok(run);
        }
        let environment = context.sandbox.info().environment.clone();
        let mut session = Session::start(&context)?;
        self.observer.notify(Event::Preparing(&format!("the suite {environment}")));
        if suite.command.is_some() || !suite.extras.is_empty() {
            freshness::before_commands(&context, &mut session.builder)?;
        }
        let mut results = match &suite.command {
            Some(line) => command::run_with_report(&mut session, line)?,
            None => run_cargo_tests(&mut session, suite)?,
        };
        for (extra, line) in &suite.extras {
            results.extend(command::run_extra(&mut session, *extra, line)?);
        }
        session.services.check()?;
        for result in results.iter_mut().filter(|result| result.status.is_red()) {
            remap_paths::for_own(&context, result);
            refusal::excuse(&environment, &[], result);
        }
        let run = SuiteRun { results, environment };
        if !session.mirror.raced {
            result_cache::save_suite(&cache_path, &run)?;
        }
        Ok(run)
    }
}

fn run_cargo_tests(session: &mut Session<'_>, suite: &Suite) -> Result<Vec<TestResult>> {
    let context = session.context;
    let TestBinaries { mut ready, mut failures, mut tester } =
        match test_binaries::build(session, &suite.selection, Some(suite)) {
            Ok(binaries) => binaries,
            Err(error) => return Ok(vec![test_binaries::build_failure(error.into_test_result()?)]),
        };
    let total = ready.iter().map(|binary| binary.names.len()).sum();
    let mut done = 0;
    let mut advance = |tests: usize| {
        done = usize::min(done + tests, total);
        context.observer.notify(Event::Tested { done, of: total });
    };
    ready.sort_by_key(|binary| {
        suite.first.iter().position(|target| *target == binary.target).unwrap_or(usize::MAX)
    });
    let mut results = Vec::new();
    for binary in &ready {
        if binary.has_harness
            && let Some(logged) = logfile::run(context, &mut tester, binary, suite, &mut advance)?
        {
            results.extend(logged);
        } else {
            results.extend(printed::run_binary(context, &mut tester, binary, &suite.selection)?);
        }
    }
    results.sort_by(|a, b| a.test.target.cmp(&b.test.target));
    let nothing_links = ready.is_empty() && !failures.is_empty();
    if suite.doctests && suite.selection.targets.is_empty() && !nothing_links {
        results.extend(printed::run_doctests(session, &suite.selection)?);
    }
    failures.extend(results);
    Ok(failures)
}

/// Retries the failures among `first`. A flaky test is green, and one that fails beside others is red.
fn retry_failures(
    harness: &mut impl Harness<Output = TestResult>,
    first: Vec<TestResult>,
) -> Result<Vec<TestResult>> {
    let conclude = |(mut result, meaning): (TestResult, _)| {
        match meaning {
            Retried::Final => {}
            Retried::Flaky => result.flaky = true,
            Retried::PassesOnlyAlone(_) => result.message += PASSES_ONLY_ALONE,
        }
        result
    };
    Ok(retry::retry(harness, first)?.into_iter().map(conclude).collect())
}
