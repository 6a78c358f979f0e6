//! Tests whose results are known only from what a program prints: doctests, and custom harnesses.

use std::time::Duration;

use anyhow::Result;

use super::test_binaries::{self, TestBinary};
use super::{Harness, retry_failures};
use crate::lints::{ci_log, libtest};
use crate::model::outcome::{shorten, shorten_middle};
use crate::model::path;
use crate::model::suite::Selection;
use crate::model::test::{Status, TargetKind, TestResult, TestTarget};
use crate::runner::session::Session;
use crate::runner::{RunContext, cargo, environment, remap_paths, verdict};
use crate::sandbox::supervisor::{
    ProcessEnd, ProcessOptions, ProcessOutput, ProcessSpec, Supervisor,
};

const MOST_OUTPUT: usize = 16 << 20;
const LONGEST_OUTPUT: usize = 64 << 10;
/// Doctests compile between their lines, so they get this many times a test's timeout to print the next.
const IDLE_TIMEOUT_FACTOR: u32 = 5;

/// A program that is run as a whole, since it has no way to run one test.
struct PrintedHarness<F>(F);

impl<F: FnMut() -> Result<Vec<TestResult>>> Harness for PrintedHarness<F> {
    type Output = TestResult;

    fn run_all(&mut self) -> Result<Vec<TestResult>> {
        (self.0)()
    }

    fn run_alone(&mut self, _: &[&TestResult]) -> Result<Vec<TestResult>> {
        Ok(Vec::new())
    }

    fn is_doubtful(&self, failure: &TestResult) -> bool {
        failure.status != Status::NoBuild
    }
}

pub fn run_with_retry(mut run: impl FnMut() -> Result<Vec<TestResult>>) -> Result<Vec<TestResult>> {
    let first = run()?;
    retry_failures(&mut PrintedHarness(run), first)
}

/// Runs a test binary as cargo does, with no arguments of ours.
pub fn run_binary(
    context: &RunContext<'_>,
    tester: &mut Supervisor,
    binary: &TestBinary,
    selection: &Selection,
) -> Result<Vec<TestResult>> {
    let mut process = ProcessSpec { options: options(context), ..binary.process.clone() };
    process.command.extend_from_slice(&selection.harness);
    run_with_retry(|| {
        let output = capture(tester, &process)?;
        let mut results = ci_log::results(&output.stdout);
        for result in &mut results {
            result.test.target = binary.target.clone();
            // A harness that imitates libtest leaves a panic's message on standard error.
            if result.is_red() && result.location.is_none() {
                add_stderr(result, &output.stderr);
            }
        }
        // A plain `main` is one test. One that imitates libtest may have had none to run.
        let has_counts =
            libtest::summary(&output.stdout).is_some_and(|line| line.contains(" passed"));
        let is_plain = results.is_empty() && !has_counts;
        results.extend(result_of_program(&binary.target, &output, &results, is_plain));
        Ok(results)
    })
}

fn add_stderr(result: &mut TestResult, stderr: &str) {
    let about_it = stderr.split("\nthread '").find(|report| report.contains(&result.message));
    let panic = about_it.map_or(stderr.to_owned(), |report| format!("thread '{report}"));
    if let Some(panic) = libtest::failure::panic_of(&result.test.name, &panic)
        && (about_it.is_some() || result.output.is_empty())
    {
        (result.message, result.location) = (panic.message, panic.location);
    }
    result.output = shorten_middle(format!("{}\n{stderr}", result.output).trim(), LONGEST_OUTPUT);
}

/// Runs the doctests where builds run, since cargo must be able to write to its cache.
pub fn run_doctests(session: &mut Session<'_>, selection: &Selection) -> Result<Vec<TestResult>> {
    let context = session.context;
    let layout = &session.context.snapshot.layout;
    if !layout.members().any(|package| package.has_doctests) {
        return Ok(Vec::new());
    }
    let mut packages = test_binaries::packages(context, selection);
    // With `--doc`, cargo does not heed `doctest = false`.
    let opted_out: Vec<_> =
        layout.members().filter(|package| package.lib.is_some() && !package.has_doctests).collect();
    if !opted_out.is_empty() {
        let mut chosen = selected_packages(session, &packages)?;
        chosen.retain(|name| layout.member(name).is_some_and(|package| package.has_doctests));
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        packages.retain(|arg| !Selection::chooses_packages(arg));
        packages.extend(chosen.iter().map(|name| format!("--package={name}")));
    }
    let process = doctest_process(context, packages, &selection.harness);
    let all = TestTarget::named(TargetKind::Doc, "doctests");
    let target_of = |test: &str| {
        let file = remap_paths::in_tree(context, test.split(" - ").next()?);
        let package = layout.owner(&file)?;
        let lib = package.lib.as_ref()?;
        Some(TestTarget {
            package: package.name.clone(),
            kind: TargetKind::Doc,
            name: lib.name.clone(),
            root: lib.path.in_workspace(&layout.workspace),
        })
    };
    run_with_retry(|| {
        let output = capture(&mut session.builder, &process)?;
        let mut results = ci_log::results(&output.stdout);
        for result in &mut results {
            result.test.target = target_of(&result.test.name).unwrap_or_else(|| all.clone());
        }
        if !output.stderr.contains("error: no library targets found") {
            results.extend(result_of_program(&all, &output, &results, false));
        }
        Ok(results)
    })
}

/// Describes the process of `cargo test --doc`, with these arguments for cargo and for the harness.
pub fn doctest_process(
    context: &RunContext<'_>,
    cargo: Vec<String>,
    harness: &[String],
) -> ProcessSpec {
    let words = ["test", "--doc", "--no-fail-fast"].map(str::to_owned).into_iter().chain(cargo);
    let arguments: Vec<String> = words.chain(["--".into()]).chain(harness.to_vec()).collect();
    let mut process =
        ProcessSpec { options: options(context), ..cargo::process(context, &arguments) };
    let rustdoc = path::join(path::parent(&context.sandbox.info().paths.rustc), "rustdoc");
    process.variables.push(("RUSTDOC".into(), format!("/{}", rustdoc.trim_start_matches('/'))));
    process.variables.extend(environment::of_services(context));
    process.variables.extend(environment::fixed());
    process
}

/// Judges a custom harness as one test, which passes if it exits with 0.
pub fn as_one_test(target: &TestTarget, output: &ProcessOutput) -> TestResult {
    let whole = result_of_program(target, output, &[], true);
    let mut whole =
        whole.unwrap_or_else(|| TestResult::new("", Status::NotRun, "it did not report"));
    let case = ci_log::results(&output.stdout).into_iter().find(TestResult::is_red);
    if let Some(case) = case.filter(|_| whole.status == Status::Failed) {
        whole.message = format!("{}: {}", case.test.name, case.message);
    }
    whole
}

/// The names of the packages that cargo selects with these `options`.
fn selected_packages(session: &mut Session<'_>, options: &[String]) -> Result<Vec<String>> {
    let mut arguments = ["tree", "--depth=0", "--prefix=none"].map(str::to_owned).to_vec();
    let is_relevant =
        |it: &&String| Selection::chooses_packages(it) || it.starts_with("--manifest");
    arguments.extend(options.iter().filter(is_relevant).cloned());
    let output = capture(&mut session.builder, &cargo::process(session.context, &arguments))?;
    anyhow::ensure!(output.end == ProcessEnd::Exit(0), "`cargo tree` failed: {}", output.stderr);
    Ok(output.stdout.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect())
}

pub fn options(context: &RunContext<'_>) -> ProcessOptions {
    let seconds = |seconds: u32| Duration::from_secs(seconds.into());
    ProcessOptions {
        idle_timeout: seconds(context.limits.timeout) * IDLE_TIMEOUT_FACTOR,
        ..ProcessOptions::within(seconds(context.limits.build_timeout))
    }
}

/// Keeps far more of the output than the supervisor would.
pub fn capture(supervisor: &mut Supervisor, process: &ProcessSpec) -> Result<ProcessOutput> {
    let mut stdout = Vec::new();
    let output = supervisor.stream(process, |line| {
        stdout.extend_from_slice(line);
        // The middle goes, since the results are at the end.
        if stdout.len() > MOST_OUTPUT {
            stdout.drain(MOST_OUTPUT / 4..MOST_OUTPUT / 2);
        }
    })?;
    Ok(ProcessOutput {
        stdout: String::from_utf8_lossy(&stdout).into_owned() + &output.stdout,
        ..output
    })
}

/// The result of the program itself, if it went wrong in a way that none of `results` accounts for, or if
/// it `is_a_test` in its own right.
pub fn result_of_program(
    target: &TestTarget,
    output: &ProcessOutput,
    results: &[TestResult],
    is_a_test: bool,
) -> Option<TestResult> {
    let result = match output.end {
        ProcessEnd::Exit(0) if is_a_test => TestResult::new("", Status::Passed, ""),
        ProcessEnd::Exit(0) => return None,
        ProcessEnd::Exit(_) if results.iter().any(TestResult::is_red) => return None,
        ProcessEnd::Exit(code) => {
            let mut failure = verdict::conclude("main", Some(Status::Failed), output);
            let printed = errors_first(&failure.output);
            if failure.location.is_none() {
                let error = printed.lines().find(|line| line.starts_with("error"));
                failure.message =
                    error.map_or(format!("it exited with {code}"), |line| shorten(line, 300));
            }
            TestResult { output: shorten_middle(&printed, LONGEST_OUTPUT), ..failure }
        }
        _ => verdict::conclude("main", None, output),
    };
    Some(TestResult { test: target.test(""), ..result })
}

/// A compiler's warnings can be many screens long, and they are not why it failed.
fn errors_first(output: &str) -> String {
    let mut blocks: Vec<&str> = output.split("\n\n").collect();
    let has = |block: &str, word| block.lines().any(|line| line.starts_with(word));
    blocks.sort_by_key(|block| has(block, "warning") && !has(block, "error"));
    blocks.join("\n\n")
}
