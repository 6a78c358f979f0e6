//! Tests whose results are known only from what a program prints: doctests, and custom harnesses.

use std::time::Duration;

use anyhow::Result;

use super::programs::{self, Program};
use crate::lints::libtest::{self, ReportedTest};
use crate::lints::log;
use crate::model::path;
use crate::model::suite::{Ending, OwnResult, Selection, TargetKind, TestId, TestTarget};
use crate::model::test::TestStatus;
use crate::model::verdict::{Case, Status, shorten, shorten_middle};
use crate::runner::judge::{self, Report};
use crate::runner::session::Session;
use crate::runner::{Context, build, environment, explain};
use crate::sandbox::supervisor::{End, Finished, Manner, Process, Supervisor};

const MOST_OUTPUT: usize = 16 << 20;
const LONGEST_OUTPUT: usize = 64 << 10;
/// These compile between their lines, so they get this many times a test's timeout to print the next.
const PATIENCE: u32 = 5;

/// Runs a test binary with no arguments of ours.
pub fn as_cargo_does(
    context: &Context<'_>,
    tester: &mut Supervisor,
    program: &Program,
    selection: &Selection,
) -> Result<Vec<OwnResult>> {
    let mut process = Process { options: options(context), ..program.process.clone() };
    process.command.extend_from_slice(&selection.harness);
    twice(|| {
        let finished = capture(tester, &process)?;
        let mut results = results(log::results(&finished.stdout), |name| program.unit.test(name));
        // A harness that imitates libtest leaves a panic's message on standard error.
        for result in &mut results {
            if let Ending::Failed(case) = &mut result.ending
                && case.location.is_none()
            {
                add_stderr(case, &finished.stderr);
            }
        }
        // A plain `main` is one test. One that imitates libtest may have had none to run.
        let is_plain = results.is_empty() && !finished.stdout.contains("test result: ");
        results.extend(whole(&program.unit, &finished, &results, is_plain));
        Ok(results)
    })
}

fn add_stderr(case: &mut Case, stderr: &str) {
    let about_it = stderr.split("\nthread '").find(|report| report.contains(&case.message));
    let panic = about_it.map_or(stderr.to_owned(), |report| format!("thread '{report}"));
    if let Some(panic) = libtest::failure::panic_of(&case.name, &panic)
        && (about_it.is_some() || case.output.is_empty())
    {
        (case.message, case.location) = (panic.message, panic.location);
    }
    case.output = shorten_middle(format!("{}\n{stderr}", case.output).trim(), LONGEST_OUTPUT);
}

/// They run where builds do, since cargo must be able to write to its cache.
pub fn doctests(session: &mut Session<'_>, selection: &Selection) -> Result<Vec<OwnResult>> {
    let (context, layout) = (session.context, &session.context.snapshot.layout);
    if !layout.members().any(|package| package.has_doctests) {
        return Ok(Vec::new());
    }
    let mut packages = programs::packages(context, selection);
    // With `--doc`, cargo does not heed `doctest = false`.
    let opted_out: Vec<_> =
        layout.members().filter(|it| it.lib.is_some() && !it.has_doctests).collect();
    if !opted_out.is_empty() {
        let mut chosen = selected_packages(session, &packages)?;
        chosen.retain(|name| layout.member(name).is_some_and(|package| package.has_doctests));
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        packages.retain(|arg| !Selection::chooses_packages(arg));
        packages.extend(chosen.iter().map(|name| format!("--package={name}")));
    }
    let words = ["test", "--doc", "--no-fail-fast"].map(str::to_owned).into_iter().chain(packages);
    let arguments: Vec<String> =
        words.chain(["--".into()]).chain(selection.harness.clone()).collect();
    let mut process = Process { options: options(context), ..build::cargo(context, &arguments) };
    let rustdoc = path::join(path::parent(&context.sandbox.info().paths.rustc), "rustdoc");
    process.variables.push(("RUSTDOC".into(), format!("/{}", rustdoc.trim_start_matches('/'))));
    process.variables.extend(environment::of_services(context));
    process.variables.extend(environment::fixed());

    let all = TestTarget::named(TargetKind::Doc, "doctests");
    let name = |name: &str| {
        let file = explain::in_tree(context, name.split(" - ").next().unwrap_or(name));
        let unit = layout.owner(&file).and_then(|package| {
            let lib = package.lib.as_ref()?;
            let root = path::relative(&layout.workspace, &lib.path);
            Some(TestTarget {
                package: package.name.clone(),
                kind: TargetKind::Doc,
                name: lib.name.clone(),
                root,
            })
        });
        unit.as_ref().unwrap_or(&all).test(name)
    };
    twice(|| {
        let finished = capture(&mut session.builder, &process)?;
        let mut results = results(log::results(&finished.stdout), name);
        if !finished.stderr.contains("error: no library targets found") {
            results.extend(whole(&all, &finished, &results, false));
        }
        Ok(results)
    })
}

/// The names of the packages that cargo selects with these `options`.
fn selected_packages(session: &mut Session<'_>, options: &[String]) -> Result<Vec<String>> {
    let mut arguments = ["tree", "--depth=0", "--prefix=none"].map(str::to_owned).to_vec();
    let is_relevant =
        |it: &&String| Selection::chooses_packages(it) || it.starts_with("--manifest");
    arguments.extend(options.iter().filter(is_relevant).cloned());
    let finished = capture(&mut session.builder, &build::cargo(session.context, &arguments))?;
    anyhow::ensure!(finished.end == End::Exit(0), "`cargo tree` failed: {}", finished.stderr);
    Ok(finished
        .stdout
        .lines()
        .filter_map(|line| Some(line.split_once(' ')?.0.to_owned()))
        .collect())
}

pub fn options(context: &Context<'_>) -> Manner {
    let seconds = |seconds: u32| Duration::from_secs(seconds.into());
    Manner {
        idle_timeout: seconds(context.limits.timeout) * PATIENCE,
        ..Manner::within(seconds(context.limits.build_timeout))
    }
}

/// Keeps far more of the output than the supervisor would.
fn capture(supervisor: &mut Supervisor, process: &Process) -> Result<Finished> {
    let mut stdout = Vec::new();
    let finished = supervisor.stream(process, |line| {
        stdout.extend_from_slice(line);
        // The middle goes, since the results are at the end.
        if stdout.len() > MOST_OUTPUT {
            stdout.drain(MOST_OUTPUT / 4..MOST_OUTPUT / 2);
        }
    })?;
    Ok(Finished {
        stdout: String::from_utf8_lossy(&stdout).into_owned() + &finished.stdout,
        ..finished
    })
}

pub fn results(
    verdicts: impl IntoIterator<Item = ReportedTest>,
    name: impl Fn(&str) -> TestId,
) -> Vec<OwnResult> {
    let result = |test: ReportedTest| OwnResult {
        test: name(&test.name),
        ending: match test.failure {
            Some(case) => Ending::Failed(case),
            None if test.status == TestStatus::Skipped => Ending::Skipped,
            None => Ending::Passed,
        },
        is_proven: false,
    };
    verdicts.into_iter().map(result).collect()
}

/// The result of the program itself: if it went wrong in a way that none of `results` accounts for, or if
/// it `is_a_test` in its own right.
pub fn whole(
    unit: &TestTarget,
    finished: &Finished,
    results: &[OwnResult],
    is_a_test: bool,
) -> Option<OwnResult> {
    let ending = match finished.end {
        End::Exit(0) if is_a_test => Ending::Passed,
        End::Exit(0) => return None,
        End::Exit(_) if results.iter().any(|result| result.failure().is_some()) => return None,
        End::Exit(code) => {
            let case = judge::conclude("main", Report::Failed, finished);
            let case = Case { output: errors_first(&case.output), ..case };
            let error = case.output.lines().find(|line| line.starts_with("error"));
            let message = match case.location {
                Some(_) => case.message.clone(),
                None => error.map_or(format!("it exited with {code}"), |line| shorten(line, 300)),
            };
            Ending::Failed(Case {
                message,
                output: shorten_middle(&case.output, LONGEST_OUTPUT),
                ..case
            })
        }
        _ => Ending::Failed(judge::conclude("main", Report::Nothing, finished)),
    };
    Some(OwnResult { test: unit.test(""), ending, is_proven: false })
}

/// A compiler's warnings can be many screens long, and they are not why it failed.
fn errors_first(output: &str) -> String {
    let mut blocks: Vec<&str> = output.split("\n\n").collect();
    let has = |block: &str, word| block.lines().any(|line| line.starts_with(word));
    blocks.sort_by_key(|block| has(block, "warning") && !has(block, "error"));
    blocks.join("\n\n")
}

/// Runs it all once more if anything failed that might not fail again.
pub fn twice(mut run: impl FnMut() -> Result<Vec<OwnResult>>) -> Result<Vec<OwnResult>> {
    let mut results = run()?;
    if results.iter().filter_map(OwnResult::failure).all(|case| case.status == Status::NoBuild) {
        return Ok(results);
    }
    let again = run()?;
    // Which of two tests that collide is the one to fail may differ from run to run.
    let failed_first =
        |test: &TestId| results.iter().any(|it| it.test == *test && it.failure().is_some());
    let recurring: Vec<TestTarget> = (again.iter())
        .filter(|it| it.failure().is_some() && !failed_first(&it.test))
        .map(|it| it.test.unit.clone())
        .collect();
    for result in results.iter_mut().filter(|it| !recurring.contains(&it.test.unit)) {
        let mut second = again.iter().filter(|again| again.test == result.test).peekable();
        // A program that ends well has no result of its own.
        let has_run = second.peek().is_some() || result.test.name.is_empty();
        if let Some(case) =
            result.failure().filter(|_| has_run && second.all(|it| it.ending == Ending::Passed))
        {
            result.ending = Ending::Flaky(case.clone());
        }
    }
    // The first run may have ended before it came to these.
    let unseen: Vec<_> =
        again.into_iter().filter(|again| results.iter().all(|it| it.test != again.test)).collect();
    results.extend(unseen);
    Ok(results)
}
