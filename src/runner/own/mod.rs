//! The project's own tests, in the same copy and sandbox as kept ones. Their sources are not touched.

mod command;
mod harness;
mod lab;
mod printed;
mod programs;

use anyhow::Result;
use serde::Serialize;

use super::session::Session;
use super::{Context, Runner, explain, freshness, passes};
use crate::model::event::Event;
use crate::model::suite::{Ending, OwnResult, Selection, SuiteRun, TestTarget};
use crate::model::verdict::{Case, SandboxKind};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::sandbox::CacheAccess;
use crate::store::config::Config;
pub use lab::{Lab, Observation, Subject};

/// What a suite is made of.
#[derive(Clone, Default, Serialize)]
pub struct Suite {
    pub selection: Selection,
    /// One process for each test.
    pub isolate: bool,
    pub doctests: bool,
    /// Takes the place of cargo's tests, and writes JUnit.
    pub command: Option<String>,
    /// Further commands by their names, each of which passes or fails as a whole.
    pub extras: Vec<(&'static str, String)>,
    /// The binaries to run before the others, in this order.
    #[serde(skip)]
    pub first: Vec<TestTarget>,
}

impl Runner<'_> {
    /// With `recall`, a tree that has been run like this before is answered from the record, red or green.
    pub fn suite(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        suite: &Suite,
        recall: bool,
    ) -> Result<SuiteRun> {
        let context = self.context(kind, snapshot, config, CacheAccess::Write)?;
        let record = passes::place_of_suite(&context, suite);
        if let Some(run) = cache::load(&record).filter(|_| recall) {
            return Ok(run);
        }
        let environment = context.sandbox.info().environment.clone();
        let mut session = Session::start(&context)?;
        self.observer.notify(Event::Preparing(&format!("the suite {environment}")));
        if suite.command.is_some() || !suite.extras.is_empty() {
            freshness::before_commands(&context, &mut session.builder)?;
        }
        let mut results = match &suite.command {
            Some(line) => command::with_report(&mut session, line)?,
            None => through_cargo(&mut session, suite)?,
        };
        for (name, line) in &suite.extras {
            results.extend(command::as_a_whole(&mut session, name, line)?);
        }
        session.services.check()?;
        for result in &mut results {
            if let Ending::Failed(case) | Ending::Flaky(case) = &mut result.ending {
                explain::localise_own(&context, case);
            }
        }
        let run = SuiteRun { results, environment };
        if !session.mirror.raced {
            passes::record_suite(&record, &run)?;
        }
        Ok(run)
    }
}

fn through_cargo(session: &mut Session<'_>, suite: &Suite) -> Result<Vec<OwnResult>> {
    let programs::Programs { mut ready, mut failures, tester } =
        programs::build(session, &suite.selection)?;
    let Some(mut tester) = tester else { return Ok(failures) };
    let context = session.context;
    let mut progress =
        Progress { context, done: 0, of: ready.iter().map(|it| it.names.len()).sum() };
    ready.sort_by_key(|it| {
        suite.first.iter().position(|unit| *unit == it.unit).unwrap_or(usize::MAX)
    });
    let mut results = Vec::new();
    for program in &ready {
        let mut logged = None;
        if program.has_harness {
            let harness = harness::Harness::new(context, &mut tester, &program.process)?;
            logged = harness.run(program, suite, &mut progress)?;
        }
        results.extend(match logged {
            Some(results) => results,
            None => printed::as_cargo_does(context, &mut tester, program, &suite.selection)?,
        });
    }
    results.sort_by(|a, b| a.test.unit.cmp(&b.test.unit));
    let nothing_links = ready.is_empty() && !failures.is_empty();
    if suite.doctests && suite.selection.targets.is_empty() && !nothing_links {
        results.extend(printed::doctests(session, &suite.selection)?);
    }
    failures.extend(results);
    Ok(failures)
}

struct Progress<'a> {
    context: &'a Context<'a>,
    done: usize,
    of: usize,
}

impl Progress<'_> {
    fn advance(&mut self, tests: usize) {
        self.done = self.of.min(self.done + tests);
        self.context.observer.notify(Event::Tested { done: self.done, of: self.of });
    }
}

/// The failure of a unit as a whole.
fn failure_of(unit: &TestTarget, case: Case) -> OwnResult {
    OwnResult { test: unit.test(""), ending: Ending::Failed(case), is_proven: true }
}
