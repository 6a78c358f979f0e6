//! Running one test under one changed condition, from a clean state each time.

mod conditions;

use std::time::Duration;

use anyhow::Result;

use super::harness::{Harness, LOGS};
use super::programs::{self, Program};
use crate::model::flake::Condition;
use crate::model::problem::problem;
use crate::model::suite::{Selection, TargetKind, TestId, TestTarget};
use crate::model::verdict::{Case, Environment, SandboxKind};
use crate::project::tree::Snapshot;
use crate::runner::job::Prepared;
use crate::runner::plan::{self, Member};
use crate::runner::session::Session;
use crate::runner::{Job, Runner, execute, explain, proof};
use crate::sandbox::CacheAccess;
use crate::sandbox::supervisor::{DIR_STAMP, Listing, Supervisor};
use crate::store::config::Config;

/// Where the test is to be found.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Own(&'a Selection),
    /// A kept test or a candidate, in a binary of its own.
    Pinned(&'a Job),
}

/// What one try showed.
#[derive(Default)]
pub struct Observation {
    /// None, if the test never got its turn; several, if it ran as several processes.
    pub cases: Vec<Case>,
    /// The siblings that had ended before it did.
    pub preceded_by: Vec<String>,
    pub setting: Option<String>,
}

pub struct Lab<'a, 's> {
    session: &'a mut Session<'s>,
    subject: Subject<'a>,
    pinned: Option<&'a Prepared<'a>>,
    tester: Supervisor,
    programs: Vec<Program>,
    /// The workspace in the copy, as it was after the build.
    as_built: Listing,
    /// What the latest try left.
    left_behind: Vec<String>,
    /// Why some tests are not among the programs.
    pub unbuilt: Vec<Case>,
}

impl Runner<'_> {
    /// Builds the subject, and lets `work` experiment on it.
    pub fn examine<T>(
        &self,
        kind: SandboxKind,
        snapshot: &Snapshot,
        config: &Config,
        subject: Subject<'_>,
        work: impl FnOnce(&mut Lab<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        let access = match subject {
            Subject::Own(_) => CacheAccess::Write,
            Subject::Pinned(_) => CacheAccess::Read,
        };
        let context = self.context(kind, snapshot, config, access)?;
        let pinned = match subject {
            Subject::Pinned(job) => Some(
                Prepared::new(job, snapshot, &context.sandbox.info().compiler)
                    .map_err(|case| unbuilt(&case))?,
            ),
            Subject::Own(_) => None,
        };
        let mut session = Session::start(&context)?;
        let (tester, programs, unbuilt) = prepare(&mut session, subject, pinned.as_ref())?;
        let mut lab = Lab {
            session: &mut session,
            subject,
            pinned: pinned.as_ref(),
            tester,
            programs,
            as_built: Listing::new(),
            left_behind: Vec::new(),
            unbuilt,
        };
        lab.as_built = lab.workspace()?;
        let found = work(&mut lab)?;
        lab.session.services.check()?;
        Ok(found)
    }
}

fn unbuilt(case: &Case) -> anyhow::Error {
    problem(
        format!("the test cannot be run: {}\n{}", case.message, case.output).trim_end(),
        "make it compile first",
    )
}

fn prepare(
    session: &mut Session<'_>,
    subject: Subject<'_>,
    pinned: Option<&Prepared<'_>>,
) -> Result<(Supervisor, Vec<Program>, Vec<Case>)> {
    let context = session.context;
    let fail = |mut case: Case| {
        explain::localise_own(context, &mut case);
        unbuilt(&case)
    };
    let test = match (subject, pinned) {
        (Subject::Own(selection), _) => {
            let built = programs::build(session, selection)?;
            let cases: Vec<Case> =
                built.failures.iter().filter_map(|it| it.failure().cloned()).collect();
            return match built.tester {
                Some(tester) if !built.ready.is_empty() || cases.is_empty() => {
                    Ok((tester, built.ready, cases))
                }
                _ => Err(fail(
                    cases.into_iter().next().unwrap_or_else(|| explain::not_built(&[], "")),
                )),
            };
        }
        (Subject::Pinned(_), test) => {
            test.ok_or_else(|| anyhow::anyhow!("the test was not prepared"))?
        }
    };
    let wave =
        plan::plan(&[Member { test, apart: true, exclusive: true }], &context.snapshot.files)
            .remove(0);
    session.lay_out(&wave)?.map_err(|complaint| fail(explain::not_built(&[], &complaint)))?;
    let mut tester = session.tester()?;
    let built = session.build(&wave.builds[0])?;
    let errors: Vec<_> = built.all_errors().collect();
    let not_built = || fail(explain::not_built(&errors, &built.stderr));
    let artifact = built.artifacts.values().next().ok_or_else(not_built)?;
    session.start_services()?.map_err(|case| fail(*case))?;
    let resolution = session.resolution().ok_or_else(not_built)?;
    let process = execute::process(context, test.package, resolution, &built, artifact);
    let mut names = execute::list(&mut tester, &process, &[])?.map_err(|case| fail(*case))?;
    names.retain(|name| !name.ends_with(proof::SENTINEL));
    let unit = TestTarget::named(TargetKind::Test, test.job.id.as_str());
    Ok((tester, vec![Program { unit, process, has_harness: true, names }], Vec::new()))
}

impl Lab<'_, '_> {
    pub fn environment(&self) -> Environment {
        self.session.context.sandbox.info().environment.clone()
    }

    pub fn tests(&self) -> Vec<TestId> {
        self.programs
            .iter()
            .flat_map(|program| program.names.iter().map(|name| program.unit.test(name)))
            .collect()
    }

    /// The other tests of its binary, less those that are ignored.
    pub fn siblings(&mut self, test: &TestId) -> Result<Vec<String>> {
        let Some(program) = self.programs.iter().find(|program| program.unit == test.unit) else {
            return Ok(Vec::new());
        };
        let ignored = execute::list(&mut self.tester, &program.process, &["--ignored".into()])?
            .unwrap_or_default();
        Ok(program
            .names
            .iter()
            .filter(|name| **name != test.name && !ignored.contains(name))
            .cloned()
            .collect())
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
        let program = self.programs.iter().find(|program| program.unit == test.unit);
        let mut binary =
            program.ok_or_else(|| anyhow::anyhow!("{test} is no longer built"))?.process.clone();
        binary.options.timeout = limit;
        binary.options.keep_children = true;
        let scratch = context.sandbox.scratch()?;
        let harness = Harness::new(context, &mut self.tester, &binary)?;
        let setup = conditions::Setup {
            harness,
            binary: &binary,
            name: &test.name,
            variant,
            siblings,
            temporary: &scratch.temporary,
        };
        let mut observation = setup.observe(condition)?;
        for case in &mut observation.cases {
            match self.pinned {
                Some(test) => explain::localise(context, test, case),
                None => explain::localise_own(context, case),
            }
        }
        self.tidy_up()?;
        Ok(observation)
    }

    fn workspace(&mut self) -> Result<Listing> {
        let context = self.session.context;
        self.tester.list(&context.in_sandbox(&context.snapshot.layout.workspace), ".git/")
    }

    fn tidy_up(&mut self) -> Result<()> {
        let context = self.session.context;
        let (scratch, target) =
            (context.sandbox.scratch()?, format!("{}/tmp", context.sandbox.info().paths.target));
        let mut left: Vec<String> = self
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
            left.extend(files(self.tester.list(dir, LOGS)?, shown));
            self.tester.clear(dir, "")?;
        }
        let mut now = self.workspace()?;
        if now != self.as_built {
            now.retain(|path, stamp| self.as_built.get(path) != Some(stamp));
            left.extend(files(now, ""));
            // Putting the copy back also takes away what a build script wrote there.
            let (tester, programs, _) = prepare(self.session, self.subject, self.pinned)?;
            (self.tester, self.programs) = (tester, programs);
            self.as_built = self.workspace()?;
        }
        self.left_behind = left;
        Ok(())
    }
}
