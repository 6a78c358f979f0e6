//! One run of the project's own tests, and the ways in which two runs differ.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outcome::Environment;
use super::test::{Counts, Location, Proof, Status, TargetKind, TestId, TestResult, TestTarget};

/// One run of a tree's own tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteRun {
    pub results: Vec<TestResult>,
    pub environment: Environment,
}

impl SuiteRun {
    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.results.iter().filter(|result| result.is_red())
    }

    pub fn flaky(&self) -> impl Iterator<Item = &TestResult> {
        self.results.iter().filter(|result| result.flaky)
    }

    pub fn has_unbuilt_target(&self) -> bool {
        self.results.iter().any(TestResult::is_unbuilt_target)
    }

    pub fn counts(&self) -> Counts {
        Counts::of(&self.results)
    }

    /// The number of tests whose pass is known only from what a program printed.
    pub fn unproven_passes(&self) -> usize {
        let passes = self.results.iter().filter(|result| result.has_passed());
        passes.filter(|result| result.proof == Proof::Printed).count()
    }

    /// Lists each test with whether it is ignored. A target that does not name its tests counts as one.
    pub fn listed(&self) -> Vec<(TestId, bool)> {
        let is_a_test = |result: &&TestResult| {
            let is_custom_harness = result.proof == Proof::Printed
                && !matches!(result.test.target.kind, TargetKind::Doc | TargetKind::Command);
            !result.test.is_whole_target() || result.has_passed() || is_custom_harness
        };
        let tests = self.results.iter().filter(is_a_test);
        tests.map(|result| (result.test.clone(), result.status == Status::Skipped)).collect()
    }

    /// Whether a failure kept the tests of `target` from being listed, so that nothing is known of them.
    pub fn could_not_list(&self, target: &TestTarget) -> bool {
        let hides_target = |failed: &TestResult| match failed.test.target.kind {
            _ if failed.test.target == *target => true,
            TargetKind::Lib | TargetKind::Bin => failed.is_unbuilt_target(),
            TargetKind::Command => failed.is_unbuilt_target() || target.kind == TargetKind::Command,
            TargetKind::Doc => target.kind == TargetKind::Doc,
            _ => false,
        };
        let is_listed =
            |result: &TestResult| result.test.target == *target && !result.test.is_whole_target();
        self.failures().filter(|failed| failed.test.is_whole_target()).any(hides_target)
            && !self.results.iter().any(is_listed)
    }
}

/// The options that choose which of cargo's tests run, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Selection {
    /// Options that choose packages, features and the profile.
    pub cargo: Vec<String>,
    /// Options that choose targets. As with cargo, any of these leaves the doctests out.
    pub targets: Vec<String>,
    /// Arguments for the test binaries.
    pub harness: Vec<String>,
}

impl Selection {
    /// Whether one of [`Self::cargo`] chooses packages.
    pub fn chooses_packages(option: &str) -> bool {
        let name = option.split('=').next().unwrap_or(option);
        ["--workspace", "--all", "--package", "--exclude"].contains(&name)
    }
}

/// A command from `[suite]` that runs after the tests, and passes or fails as a whole.
#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ExtraCommand {
    Lint,
    TypeCheck,
    #[serde(rename = "e2e")]
    #[strum(serialize = "e2e")]
    EndToEnd,
}

impl ExtraCommand {
    pub fn target(self) -> TestTarget {
        TestTarget::named(TargetKind::Command, self.into())
    }
}

/// A test that ran on the base, and has no counterpart that runs here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostTest {
    pub test: TestId,
    pub kind: LossKind,
    /// Its place in this tree if it is still here, else its place on the base.
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LossKind {
    Gone,
    Ignored,
    /// Its source is still there.
    NotBuilt,
}

impl LossKind {
    pub fn description(self) -> &'static str {
        match self {
            Self::Gone => "is gone",
            Self::Ignored => "is now ignored",
            Self::NotBuilt => "is no longer built or selected",
        }
    }
}

/// A group of failures that seem to have one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cluster {
    pub kind: ClusterKind,
    /// One line, with whatever differs between the tests left out.
    pub summary: String,
    /// The place that they have in common.
    pub location: Option<Location>,
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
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
