//! Runs a binary that has libtest's harness, and takes the results from libtest's log file.
//!
//! All its tests run in one process, as with `cargo test` and as quickly. A test that has no result in the
//! log then gets a process to itself.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use anyhow::Result;

use super::test_binaries::TestBinary;
use super::{Suite, retry_failures};
use crate::lints::ci_log;
use crate::lints::libtest::failure::UNEXPLAINED;
use crate::lints::libtest::logfile;
use crate::model::path::SandboxPath;
use crate::model::test::{Proof, Status, TestResult};
use crate::os::random_token;
use crate::runner::retry::Harness;
use crate::runner::{RunContext, verdict};
use crate::sandbox::supervisor::{ProcessEnd, ProcessOutput, ProcessSpec, Supervisor};

/// The start of each log's name, in the sandbox's home directory.
pub const LOG_PREFIX: &str = ".keep-log-";
const LOG_OPTION: &str = "--logfile";
/// The answer of a libtest that no longer has that option, which is deprecated.
const NO_SUCH_OPTION: &str = "Unrecognized option: 'logfile'";
/// After this many hangs in one binary, the rest of its tests are not waited for.
const MOST_HANGS: usize = 4;
const NO_CULPRIT: &str =
    "\nno test does this alone; `isolate = true` under [suite] gives each its own process";

/// A test binary whose processes are each given a log file.
pub struct LoggedBinary<'a> {
    pub tester: &'a mut Supervisor,
    pub process: &'a ProcessSpec,
    /// The sandbox's home directory.
    pub log_dir: SandboxPath,
}

/// A process that has ended, with the results in its log.
pub struct LoggedProcess {
    pub output: ProcessOutput,
    pub logged: Vec<(String, Status)>,
}

impl LoggedProcess {
    /// The result of a process that had one test.
    pub fn only_result(&self, name: &str) -> TestResult {
        verdict::conclude(name, self.logged.first().map(|(_, status)| *status), &self.output)
    }

    /// The results of a process that had many tests. The middle of its output may be lost.
    pub fn results(&self) -> Vec<TestResult> {
        let mut printed = BTreeMap::new();
        if self.has_failure() {
            let failures =
                ci_log::results(&self.output.stdout).into_iter().filter(TestResult::is_red);
            printed.extend(failures.map(|failure| (failure.test.name.clone(), failure)));
        }
        let result = |(name, status): &(String, Status)| match status {
            Status::Failed => {
                printed.remove(name).unwrap_or_else(|| TestResult::new(name, *status, UNEXPLAINED))
            }
            _ => TestResult::new(name, *status, ""),
        };
        self.logged.iter().map(result).collect()
    }

    fn has_failure(&self) -> bool {
        self.logged.iter().any(|(_, status)| *status == Status::Failed)
    }

    /// Whether the process ended as libtest ends it after `tests` results.
    fn is_complete(&self, tests: usize) -> bool {
        let code = if self.has_failure() { 101 } else { 0 };
        self.logged.len() == tests && self.output.end == ProcessEnd::Exit(code)
    }
}

impl LoggedBinary<'_> {
    /// Describes a process that runs only `name`, and prints as it goes.
    pub fn only(&self, name: &str, with_ignored: bool) -> ProcessSpec {
        let mut process = self.process.clone();
        process
            .command
            .extend(["--exact", name, "--test-threads=1", "--nocapture"].map(String::from));
        if with_ignored {
            process.command.push("--include-ignored".into());
        }
        process
    }

    /// Runs all of `names` in one process. `flags` are the user's, which select those tests.
    pub fn run_together(
        &mut self,
        names: &[String],
        flags: &[String],
        threads: Option<NonZeroUsize>,
    ) -> Result<LoggedProcess> {
        let mut process = self.process.clone();
        process.command.extend_from_slice(flags);
        process.variables.extend(threads.map(|it| ("RUST_TEST_THREADS".into(), it.to_string())));
        // libtest prints a line as each test ends, so silence is a hang.
        let for_one = process.options.timeout;
        process.options.idle_timeout = for_one;
        process.options.timeout =
            for_one.saturating_mul(names.len().try_into().unwrap_or(u32::MAX));
        Ok(self.run(vec![(process, names)])?.remove(0))
    }

    /// Runs each process, which is expected to run the tests named beside it.
    pub fn run(&mut self, processes: Vec<(ProcessSpec, &[String])>) -> Result<Vec<LoggedProcess>> {
        let token = random_token()?;
        let log = |index| self.log_dir.join(&format!("{LOG_PREFIX}{token}-{index}"));
        let logs: Vec<_> = (0..processes.len()).map(log).collect();
        let (mut processes, names): (Vec<_>, Vec<_>) = processes.into_iter().unzip();
        for (process, log) in processes.iter_mut().zip(&logs) {
            process.command.insert(1, format!("{LOG_OPTION}={log}"));
        }
        let mut outputs = BTreeMap::new();
        self.tester.run_all(processes, |index, output| {
            outputs.insert(index, output);
        })?;
        let texts = self.tester.read(&logs)?;
        let with_log = |(index, output): (usize, ProcessOutput)| {
            let logged = logfile::read(&String::from_utf8_lossy(&texts[index]), names[index]);
            let logged = logged.into_iter().map(|(name, status)| (name.to_owned(), status));
            LoggedProcess { output, logged: logged.collect() }
        };
        Ok(outputs.into_iter().map(with_log).collect())
    }
}

/// Runs the tests of `binary`. It returns `None` if libtest refuses our arguments, or the code under test
/// reads them and fails.
pub(super) fn run(
    context: &RunContext<'_>,
    tester: &mut Supervisor,
    binary: &TestBinary,
    suite: &Suite,
    on_progress: &mut dyn FnMut(usize),
) -> Result<Option<Vec<TestResult>>> {
    let log_dir = context.sandbox.scratch()?.home;
    let logged = LoggedBinary { tester, process: &binary.process, log_dir };
    let mut harness = LogfileHarness { context, logged, binary, suite };
    let first = harness.run_once(on_progress)?;
    let quotes_our_arguments = |text: &String| {
        text.contains(LOG_OPTION) && !text.contains("is deprecated")
            || text.contains(LOG_PREFIX)
            || text.contains(NO_SUCH_OPTION)
    };
    if first.iter().flat_map(|result| [&result.message, &result.output]).any(quotes_our_arguments) {
        return Ok(None);
    }
    let had_fault = first.iter().any(|result| result.test.is_whole_target());
    let mut results = retry_failures(&mut harness, first)?;
    // A process that died only in the retry has already counted against the tests that were retried.
    results.retain(|result| had_fault || !result.test.is_whole_target());
    results.sort_by(|a, b| a.test.name.cmp(&b.test.name));
    Ok(Some(results))
}

struct LogfileHarness<'a> {
    context: &'a RunContext<'a>,
    logged: LoggedBinary<'a>,
    binary: &'a TestBinary,
    suite: &'a Suite,
}

impl Harness for LogfileHarness<'_> {
    type Output = TestResult;

    fn run_all(&mut self) -> Result<Vec<TestResult>> {
        self.run_once(&mut |_| {})
    }

    fn run_alone(&mut self, failed: &[&TestResult]) -> Result<Vec<TestResult>> {
        let tests =
            failed.iter().map(|failure| &failure.test).filter(|test| !test.is_whole_target());
        let names: Vec<String> = tests.map(|test| test.name.clone()).collect();
        self.run_separately(&names, 1, &mut |_| {}).map(|results| self.in_target(results))
    }

    /// In a shared process, a test that hangs has already hung a second time in its own.
    fn is_doubtful(&self, failure: &TestResult) -> bool {
        match failure.status {
            _ if failure.test.is_whole_target() => true,
            Status::NotRun => false,
            Status::TimedOut => self.suite.isolate,
            _ => true,
        }
    }
}

impl LogfileHarness<'_> {
    /// Runs every test once, as the suite asks: in one process, or each in its own.
    fn run_once(&mut self, on_progress: &mut dyn FnMut(usize)) -> Result<Vec<TestResult>> {
        let names = &self.binary.names;
        let is_shared = !self.suite.isolate && !names.is_empty();
        let shared = if is_shared { Some(self.run_in_one_process()?) } else { None };
        let mut results = shared.as_ref().map(LoggedProcess::results).unwrap_or_default();
        on_progress(results.len());

        let reported: BTreeSet<&String> = results.iter().map(|result| &result.test.name).collect();
        let rest: Vec<_> = names.iter().filter(|name| !reported.contains(name)).cloned().collect();
        let mut flags = self.suite.selection.harness.iter();
        let threads = flags.find_map(|flag| flag.strip_prefix("--test-threads=")?.parse().ok());
        let separate =
            self.run_separately(&rest, threads.unwrap_or(self.context.limits.jobs), on_progress)?;
        let has_culprit =
            separate.iter().any(|result| result.is_red() && result.status != Status::Failed);
        results.extend(separate);
        if let Some(shared) =
            shared.filter(|shared| !shared.is_complete(names.len()) && !has_culprit)
        {
            let reported = (shared.logged.len() == names.len()).then_some(Status::Passed);
            let mut failure = verdict::conclude("", reported, &shared.output);
            failure.message += NO_CULPRIT;
            // A process that logged a failure and still exited with 0 has not passed.
            if failure.has_passed() {
                failure.status = Status::Failed;
            }
            results.push(failure);
        }
        Ok(self.in_target(results))
    }

    fn in_target(&self, results: Vec<TestResult>) -> Vec<TestResult> {
        let target = &self.binary.target;
        results.into_iter().map(|result| result.in_target(target, Proof::HarnessLog)).collect()
    }

    fn run_in_one_process(&mut self) -> Result<LoggedProcess> {
        let threads = self.context.config.jobs;
        let run =
            || self.logged.run_together(&self.binary.names, &self.suite.selection.harness, threads);
        self.binary.ran_early.take().map_or_else(run, Ok)
    }

    fn run_separately(
        &mut self,
        names: &[String],
        max_parallel: usize,
        on_progress: &mut dyn FnMut(usize),
    ) -> Result<Vec<TestResult>> {
        let mut flags = self.suite.selection.harness.iter();
        let with_ignored = flags.any(|flag| flag == "--ignored" || flag == "--include-ignored");
        let mut results = Vec::new();
        let mut hangs = 0;
        for chunk in names.chunks(max_parallel.max(1) * 8) {
            if hangs >= MOST_HANGS {
                let why = format!("it was given up after {hangs} tests of its binary hung");
                results
                    .extend(chunk.iter().map(|name| TestResult::new(name, Status::NotRun, &why)));
                continue;
            }
            let process =
                |name| ProcessSpec { max_parallel, ..self.logged.only(name, with_ignored) };
            let processes = chunk.chunks(1).map(|one| (process(&one[0]), one)).collect();
            for (name, process) in chunk.iter().zip(self.logged.run(processes)?) {
                hangs += usize::from(process.output.end == ProcessEnd::Timeout);
                results.push(process.only_result(name));
            }
            on_progress(chunk.len());
        }
        Ok(results)
    }
}
