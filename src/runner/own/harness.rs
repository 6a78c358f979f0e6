//! Running a binary that has libtest's harness.
//!
//! All its tests run in one process, as with `cargo test` and as quickly. A result counts only if libtest
//! wrote it to its own log. Any test that has none there, or that failed, then gets a process to itself.
//! A failure is flaky only if the binary then passes under the conditions in which it failed.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::programs::Program;
use super::{Progress, Suite};
use crate::lints::log;
use crate::lints::logfile;
use crate::model::suite::{Ending, OwnResult};
use crate::model::test::TestStatus;
use crate::model::verdict::{Case, Status};
use crate::os::random_token;
use crate::runner::Context;
use crate::runner::judge::{self, Report};
use crate::sandbox::supervisor::{End, Finished, Manner, Process, Supervisor};

/// How the names of the logs start, in the sandbox's home directory.
pub const LOGS: &str = ".keep-log-";
const LOG_OPTION: &str = "--logfile";
/// After this many hangs in one binary, the rest of its tests are not waited for.
const MOST_HANGS: usize = 4;

const IN_COMPANY: &str = "\nit passes alone, but its binary fails each time that it is run whole; \
                          `cargo keep flake` finds what its tests share";
const NO_CULPRIT: &str =
    "\nno test does this alone; `isolate = true` under [suite] gives each its own process";

pub struct Harness<'a> {
    context: &'a Context<'a>,
    tester: &'a mut Supervisor,
    binary: &'a Process,
    home: String,
}

/// A process that has ended, with what its harness logged.
pub struct Record {
    pub finished: Finished,
    pub logged: Vec<(String, TestStatus)>,
}

/// One run of a binary's tests.
struct Attempt {
    endings: BTreeMap<String, Ending>,
    /// The failure of a shared process, where no test's own explains it.
    fault: Option<Case>,
}

impl Attempt {
    fn failures(&self) -> impl Iterator<Item = (&String, &Case)> {
        self.endings.iter().filter_map(|(name, ending)| match ending {
            Ending::Failed(case) => Some((name, case)),
            _ => None,
        })
    }
}

impl Record {
    /// For a process that had one test.
    pub fn ending(&self, name: &str) -> Ending {
        let report = match self.logged.first() {
            Some((_, TestStatus::Skipped)) => return Ending::Skipped,
            Some((_, TestStatus::Passed)) => Report::Passed,
            Some((_, TestStatus::Failed)) => Report::Failed,
            None => Report::Nothing,
        };
        let case = judge::conclude(name, report, &self.finished);
        if case.status == Status::Passed { Ending::Passed } else { Ending::Failed(case) }
    }

    /// How each test failed, for a process that had many. The middle of its output may be lost.
    pub fn failures(&self) -> BTreeMap<String, Case> {
        let mut printed: BTreeMap<_, _> = log::results(&self.finished.stdout)
            .into_iter()
            .map(|test| (test.name, test.failure))
            .collect();
        let failed = self.logged.iter().filter(|(_, logged)| *logged == TestStatus::Failed);
        let explain = |(name, _): &(String, TestStatus)| match printed.remove(name) {
            Some(Some(case)) => (name.clone(), case),
            _ => (name.clone(), Case::synthetic(name, Status::Failed, "the test failed")),
        };
        failed.map(explain).collect()
    }

    /// Whether the process ended as libtest ends it after `tests` results.
    fn is_whole(&self, tests: usize) -> bool {
        let any_failed = self.logged.iter().any(|(_, logged)| *logged == TestStatus::Failed);
        self.logged.len() == tests
            && self.finished.end == End::Exit(if any_failed { 101 } else { 0 })
    }
}

impl<'a> Harness<'a> {
    pub fn new(
        context: &'a Context<'a>,
        tester: &'a mut Supervisor,
        binary: &'a Process,
    ) -> Result<Self> {
        Ok(Self { context, tester, binary, home: context.sandbox.scratch()?.home })
    }

    /// A process that runs only `name`, and prints as it goes.
    pub fn only(&self, name: &str, with_ignored: bool) -> Process {
        let mut process = self.binary.clone();
        let flags = ["--exact", name, "--test-threads=1", "--nocapture"];
        process.command.extend(
            flags.into_iter().chain(with_ignored.then_some("--include-ignored")).map(str::to_owned),
        );
        process
    }

    /// Runs each process, which is expected to end the tests named beside it.
    pub fn record(&mut self, processes: Vec<(Process, &[String])>) -> Result<Vec<Record>> {
        let token = random_token()?;
        let logs: Vec<String> = (0..processes.len())
            .map(|index| format!("{}/{LOGS}{token}-{index}", self.home))
            .collect();
        let (processes, names): (Vec<_>, Vec<_>) = processes.into_iter().unzip();
        let logging = processes.into_iter().zip(&logs).map(|(mut process, log)| {
            process.command.insert(1, format!("{LOG_OPTION}={log}"));
            process
        });
        let mut ended = BTreeMap::new();
        self.tester.run_all(logging, |index, finished| drop(ended.insert(index, finished)))?;
        let texts = self.tester.read(&logs)?;
        let record = |(index, finished): (usize, Finished)| {
            let logged = logfile::read(&String::from_utf8_lossy(&texts[index]), names[index]);
            Record {
                finished,
                logged: logged.into_iter().map(|(name, it)| (name.to_owned(), it)).collect(),
            }
        };
        Ok(ended.into_iter().map(record).collect())
    }

    /// `None` if the code under test reads its process's arguments, and fails on ours.
    pub(super) fn run(
        mut self,
        program: &Program,
        suite: &Suite,
        progress: &mut Progress<'_>,
    ) -> Result<Option<Vec<OwnResult>>> {
        let mut first = self.attempt(program, suite, |tests| progress.advance(tests))?;
        let quotes_ours = |case: &Case| {
            [&case.message, &case.output].iter().any(|text| {
                text.contains(LOG_OPTION) && !text.contains("is deprecated") || text.contains(LOGS)
            })
        };
        if first.failures().map(|(_, case)| case).chain(&first.fault).any(quotes_ours) {
            return Ok(None);
        }

        // Alone, a test's output is its own. One that hung in company and again alone has had that run.
        let gets_another = |(_, case): &(&String, &Case)| {
            case.status != Status::NotRun && (case.status != Status::TimedOut || suite.isolate)
        };
        let failed: Vec<String> =
            first.failures().filter(gets_another).map(|(name, _)| name.clone()).collect();
        let mut passed_alone = Vec::new();
        for (name, alone) in self.apart(&failed, &suite.selection.harness, 1, |_| {})? {
            match &alone {
                Ending::Passed => passed_alone.push(name),
                Ending::Failed(case) if case.status != Status::NotRun => {
                    first.endings.insert(name, alone);
                }
                _ => {}
            }
        }
        if !passed_alone.is_empty() || first.fault.is_some() {
            let second = self.attempt(program, suite, |_| {})?;
            // Which of two tests that collide is the one to fail may differ from run to run.
            let fails_alone = |name: &String| {
                !passed_alone.contains(name) && first.failures().any(|(failed, _)| failed == name)
            };
            let recurs =
                second.fault.is_some() || second.failures().any(|(name, _)| !fails_alone(name));
            let settle = |mut case: Case, note: &str| {
                case.message += note;
                if recurs { Ending::Failed(case) } else { Ending::Flaky(case) }
            };
            for name in passed_alone {
                if let Some(Ending::Failed(case)) = first.endings.remove(&name) {
                    first.endings.insert(name, settle(case, if recurs { IN_COMPANY } else { "" }));
                }
            }
            first.endings.extend(first.fault.map(|case| (String::new(), settle(case, NO_CULPRIT))));
        }
        let result = |(name, ending): (String, Ending)| OwnResult {
            test: program.unit.test(&name),
            ending,
            is_proven: true,
        };
        Ok(Some(first.endings.into_iter().map(result).collect()))
    }

    /// Runs every test once, as the suite asks: in one process, or each in its own.
    fn attempt(
        &mut self,
        program: &Program,
        suite: &Suite,
        mut done: impl FnMut(usize),
    ) -> Result<Attempt> {
        let (names, flags) = (&program.names, &suite.selection.harness);
        let together = (!suite.isolate && !names.is_empty())
            .then(|| self.together(names, flags))
            .transpose()?;
        let mut endings: BTreeMap<String, Ending> = BTreeMap::new();
        if let Some(record) = &together {
            endings.extend(record.logged.iter().map(|(name, logged)| {
                (
                    name.clone(),
                    if *logged == TestStatus::Skipped { Ending::Skipped } else { Ending::Passed },
                )
            }));
            endings.extend(
                record.failures().into_iter().map(|(name, case)| (name, Ending::Failed(case))),
            );
            done(endings.len());
        }
        let unreported: Vec<String> =
            names.iter().filter(|name| !endings.contains_key(*name)).cloned().collect();
        let threads =
            flags.iter().find_map(|flag| flag.strip_prefix("--test-threads=")?.parse().ok());
        let apart =
            self.apart(&unreported, flags, threads.unwrap_or(self.context.limits.jobs), done)?;
        let has_culprit = apart
            .values()
            .any(|ending| matches!(ending, Ending::Failed(case) if case.status != Status::Failed));
        endings.extend(apart);
        let unexplained = together.filter(|record| !record.is_whole(names.len()) && !has_culprit);
        let fault = unexplained.map(|record| {
            let report =
                if record.logged.len() == names.len() { Report::Passed } else { Report::Nothing };
            judge::conclude("", report, &record.finished)
        });
        Ok(Attempt { endings, fault })
    }

    fn together(&mut self, names: &[String], flags: &[String]) -> Result<Record> {
        let (mut process, limits) = (self.binary.clone(), &self.context.limits);
        process.command.extend_from_slice(flags);
        let jobs =
            self.context.config.jobs.map(|jobs| ("RUST_TEST_THREADS".into(), jobs.to_string()));
        process.variables.extend(jobs);
        // libtest prints a line as each test ends, so silence is a hang.
        let idle_timeout = Duration::from_secs(limits.timeout.into());
        process.options = Manner {
            idle_timeout,
            ..Manner::within(
                idle_timeout.saturating_mul(names.len().try_into().unwrap_or(u32::MAX)),
            )
        };
        Ok(self.record(vec![(process, names)])?.remove(0))
    }

    fn apart(
        &mut self,
        names: &[String],
        flags: &[String],
        max_parallel: usize,
        mut done: impl FnMut(usize),
    ) -> Result<BTreeMap<String, Ending>> {
        let with_ignored =
            flags.iter().any(|flag| flag == "--ignored" || flag == "--include-ignored");
        let (mut endings, mut hangs) = (BTreeMap::new(), 0);
        for some in names.chunks(max_parallel.max(1) * 8) {
            if hangs >= MOST_HANGS {
                let why = format!("it was given up after {hangs} tests of its binary hung");
                endings.extend(some.iter().map(|name| {
                    (name.clone(), Ending::Failed(Case::synthetic(name, Status::NotRun, &why)))
                }));
                continue;
            }
            let processes = some
                .chunks(1)
                .map(|one| (Process { max_parallel, ..self.only(&one[0], with_ignored) }, one))
                .collect();
            for (name, record) in some.iter().zip(self.record(processes)?) {
                hangs += usize::from(record.finished.end == End::Timeout);
                endings.insert(name.clone(), record.ending(name));
            }
            done(some.len());
        }
        Ok(endings)
    }
}
