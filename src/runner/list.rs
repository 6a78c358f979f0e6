//! Starts a test binary as cargo would, and asks it for the names of its tests.

use std::time::Duration;

use cargo_metadata::Artifact;

use super::build_output::BuildOutput;
use super::{RunContext, RunError, environment, verdict};
use crate::lints::libtest;
use crate::model::test::{Proof, Status, TestResult};
use crate::project::cargo::layout::Package;
use crate::project::cargo::resolve::Resolution;
use crate::sandbox::supervisor::{ProcessEnd, ProcessOptions, ProcessSpec, Supervisor};

/// Describes the process of a test binary, with no arguments yet.
pub fn process(
    context: &RunContext<'_>,
    package: &Package,
    resolution: &Resolution,
    built: &BuildOutput,
    artifact: &Artifact,
) -> ProcessSpec {
    ProcessSpec {
        command: artifact.executable.iter().map(ToString::to_string).collect(),
        dir: context.in_sandbox(&package.dir).into(),
        variables: environment::for_test(context, package, resolution, built, artifact),
        options: ProcessOptions::within(Duration::from_secs(context.limits.timeout.into())),
        max_parallel: 1,
    }
}

pub(super) fn list(
    tester: &mut Supervisor,
    binary: &ProcessSpec,
    flags: &[String],
) -> Result<Vec<String>, RunError> {
    let mut process = binary.clone();
    process.command.extend(["--list".into(), "--format=terse".into()]);
    process.command.extend_from_slice(flags);
    let mut names = Vec::new();
    let output = tester.stream(&process, |line| {
        names.extend(libtest::listed(&String::from_utf8_lossy(line)).map(str::to_owned))
    })?;
    if output.end == ProcessEnd::Exit(0) {
        return Ok(names);
    }
    let ended = verdict::conclude("", None, &output);
    let why = ended.output.lines().next_back().unwrap_or(&ended.message);
    let message = format!("the test binary cannot start, or list its tests: {why}");
    Err(TestResult { status: Status::NotRun, proof: Proof::Build, message, ..ended }.into())
}

/// Does as [`list`], and gives no names for a binary that cannot list its tests.
pub fn list_or_none(
    tester: &mut Supervisor,
    binary: &ProcessSpec,
    flags: &[String],
) -> anyhow::Result<Vec<String>> {
    list(tester, binary, flags).or_else(|error| error.into_test_result().map(|_| Vec::new()))
}

pub fn ignored(tester: &mut Supervisor, binary: &ProcessSpec) -> anyhow::Result<Vec<String>> {
    list_or_none(tester, binary, &["--ignored".into()])
}

/// Whether a binary that cannot list its tests may be damaged. A missing library is no damage.
pub fn is_damaged(failure: &TestResult) -> bool {
    !failure.output.contains("cannot open shared object file")
}
