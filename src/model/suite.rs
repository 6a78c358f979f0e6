//! The project's own tests.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verdict::{Case, Environment, Location, Status};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum TargetKind {
    Lib,
    Bin,
    Test,
    Example,
    Bench,
    Doc,
    /// A command from the config.
    Command,
}

/// What holds tests: one test binary, a library's doctests, or a command.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestTarget {
    pub package: String,
    pub kind: TargetKind,
    pub name: String,
    /// Its root source file, from the workspace root. A command has none.
    pub root: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    pub unit: TestTarget,
    /// As the harness lists it. It is empty for a unit that does not list its tests.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LossKind {
    Gone,
    Ignored,
    /// Its source is still there.
    NotBuilt,
}

/// A test that ran on the base, and has no counterpart that runs here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostTest {
    pub test: TestId,
    pub kind: LossKind,
    /// Here if it is still here, else on the base.
    pub location: Option<Location>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum ClusterKind {
    CompileError,
    Panic,
    MissingVariable,
    MissingFile,
    ConnectionRefused,
    Assertion,
    Timeout,
    Crash,
    Other,
}

/// Failures that seem to have one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    pub kind: ClusterKind,
    /// One line, with whatever differs between the tests left out.
    pub summary: String,
    /// The place that they have in common.
    pub location: Option<Location>,
    pub tests: Vec<String>,
}

impl fmt::Display for TestId {
    /// Like `target::module::test`, with the package in front where that is not the workspace's root.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (TestTarget { package, kind, name: target, root }, name) = (&self.unit, &self.name);
        let dirs = ["src/", "tests/", "examples/", "benches/"];
        let is_at_root = !root.contains('/') || dirs.iter().any(|dir| root.starts_with(dir));
        match kind {
            TargetKind::Doc if !name.is_empty() => return f.write_str(name),
            TargetKind::Lib | TargetKind::Doc | TargetKind::Command => {}
            _ if !is_at_root => write!(f, "{package}/")?,
            _ => {}
        }
        match kind {
            TargetKind::Bin => f.write_str("bin/")?,
            TargetKind::Example => f.write_str("example/")?,
            TargetKind::Bench => f.write_str("bench/")?,
            TargetKind::Lib | TargetKind::Test | TargetKind::Doc | TargetKind::Command => {}
        }
        f.write_str(target)?;
        if name.is_empty() { Ok(()) } else { write!(f, "::{name}") }
    }
}

impl TestId {
    /// Whether `typed` is its whole name, or the end of that from one `::` on.
    pub fn answers_to(&self, typed: &str) -> bool {
        self.to_string()
            .strip_suffix(typed)
            .is_some_and(|start| start.is_empty() || start.ends_with("::") || start.ends_with('/'))
    }
}

impl LossKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Gone => "is gone",
            Self::Ignored => "is now ignored",
            Self::NotBuilt => "is no longer built or selected",
        }
    }
}

impl TestTarget {
    /// What is not one of cargo's targets: a command, or the build as a whole.
    pub fn named(kind: TargetKind, name: &str) -> Self {
        Self { package: String::new(), kind, name: name.to_owned(), root: String::new() }
    }

    pub fn test(&self, name: &str) -> TestId {
        TestId { unit: self.clone(), name: name.to_owned() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Passed,
    Skipped,
    Failed(Case),
    /// It failed like this, and then passed.
    Flaky(Case),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnResult {
    pub test: TestId,
    pub ending: Ending,
    /// Its result came from the harness's own record, and not from what the process printed.
    pub is_proven: bool,
}

impl OwnResult {
    pub fn failure(&self) -> Option<&Case> {
        match &self.ending {
            Ending::Failed(case) => Some(case),
            _ => None,
        }
    }

    fn is_custom_harness(&self) -> bool {
        !self.is_proven && !matches!(self.test.unit.kind, TargetKind::Doc | TargetKind::Command)
    }

    pub fn is_unbuilt_unit(&self) -> bool {
        self.test.name.is_empty()
            && self.failure().is_some_and(|case| case.status == Status::NoBuild)
    }
}

/// One run of a tree's own tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteRun {
    pub results: Vec<OwnResult>,
    pub environment: Environment,
}

impl SuiteRun {
    pub fn failures(&self) -> impl Iterator<Item = (&TestId, &Case)> {
        self.results.iter().filter_map(|result| Some((&result.test, result.failure()?)))
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for result in &self.results {
            *match &result.ending {
                Ending::Passed => &mut counts.passed,
                Ending::Skipped => &mut counts.skipped,
                Ending::Flaky(_) => &mut counts.flaky,
                Ending::Failed(case) if case.status == Status::NotRun => &mut counts.not_run,
                Ending::Failed(_) => &mut counts.failed,
            } += 1;
        }
        counts
    }

    /// Each test, and whether it is ignored.
    pub fn listed(&self) -> Vec<(TestId, bool)> {
        let tests = self.results.iter().filter(|it| {
            !it.test.name.is_empty() || it.ending == Ending::Passed || it.is_custom_harness()
        });
        tests.map(|result| (result.test.clone(), result.ending == Ending::Skipped)).collect()
    }

    /// Whether a failure kept the tests of `unit` from being listed, so that nothing is known of them.
    pub fn is_blind_to(&self, unit: &TestTarget) -> bool {
        let mut whole =
            self.results.iter().filter(|it| it.test.name.is_empty() && it.failure().is_some());
        let is_listed =
            || self.results.iter().any(|it| it.test.unit == *unit && !it.test.name.is_empty());
        whole.any(|failed| match failed.test.unit.kind {
            _ if failed.test.unit == *unit => true,
            TargetKind::Doc => unit.kind == TargetKind::Doc,
            TargetKind::Lib | TargetKind::Bin | TargetKind::Command if failed.is_unbuilt_unit() => {
                true
            }
            TargetKind::Command => unit.kind == TargetKind::Command,
            _ => false,
        }) && !is_listed()
    }
}

/// Which of cargo's tests run, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Selection {
    /// Options that choose packages, features and the profile.
    pub cargo: Vec<String>,
    /// Options that choose targets. As with cargo, any of these leaves the doctests out.
    pub targets: Vec<String>,
    /// For the test binaries.
    pub harness: Vec<String>,
}

impl Selection {
    /// Whether one of [`Self::cargo`] chooses packages.
    pub fn chooses_packages(option: &str) -> bool {
        let name = option.split('=').next().unwrap_or(option);
        ["--workspace", "--all", "--package", "--exclude"].contains(&name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub flaky: usize,
    pub skipped: usize,
    pub not_run: usize,
}
