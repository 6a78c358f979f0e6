//! The one model of a test, kept or the project's own: its id, and its result.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::digest::Digest;
use super::id::Id;
use super::outcome::shorten;
use super::path::{PackagePath, RepoPath, WorkspacePath};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    pub target: TestTarget,
    /// The name as the harness lists it. It is empty where the id stands for the target as a whole.
    pub name: String,
}

/// A group of tests that are built together: a test binary, a library's doctests, a command or a kept file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestTarget {
    pub package: String,
    pub kind: TargetKind,
    pub name: String,
    /// The root source file. It is empty if the target is not one of cargo's.
    pub root: WorkspacePath,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "UnitKind")]
pub enum TargetKind {
    Lib,
    Bin,
    Test,
    Example,
    Bench,
    Doc,
    /// A command from the config.
    Command,
    /// A kept test file or a candidate. The target's name is its id.
    #[schemars(skip)]
    Kept,
}

impl TestTarget {
    /// Makes a target that is not one of cargo's, such as a command or the build as a whole.
    pub fn named(kind: TargetKind, name: &str) -> Self {
        Self { package: String::new(), kind, name: name.to_owned(), root: WorkspacePath::default() }
    }

    pub fn kept(id: &Id) -> Self {
        Self::named(TargetKind::Kept, id.as_str())
    }

    pub fn test(&self, name: &str) -> TestId {
        TestId { target: self.clone(), name: name.to_owned() }
    }
}

impl TestId {
    /// Whether `typed` names the test, or a target or a module that it is in.
    pub fn is_within(&self, typed: &str) -> bool {
        let separator = if self.target.kind == TargetKind::Doc { " " } else { "::" };
        self.answers_to(typed) || self.to_string().starts_with(&format!("{typed}{separator}"))
    }

    pub fn is_whole_target(&self) -> bool {
        self.name.is_empty()
    }

    /// Whether `typed` is the whole name, or the end of it from one `::` or `/` on.
    pub fn answers_to(&self, typed: &str) -> bool {
        self.to_string()
            .strip_suffix(typed)
            .is_some_and(|start| start.is_empty() || start.ends_with("::") || start.ends_with('/'))
    }
}

impl fmt::Display for TestId {
    /// Writes `target::module::test`, with the package in front where that is not the workspace's root.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TestTarget { package, kind, name: target, root } = &self.target;
        let dirs = ["src/", "tests/", "examples/", "benches/"];
        let is_at_root = !root.contains('/') || dirs.iter().any(|dir| root.starts_with(dir));
        match kind {
            TargetKind::Doc if !self.is_whole_target() => return f.write_str(&self.name),
            TargetKind::Lib | TargetKind::Doc => {}
            _ if !is_at_root => write!(f, "{package}/")?,
            _ => {}
        }
        let prefix = match kind {
            TargetKind::Bin => "bin/",
            TargetKind::Example => "example/",
            TargetKind::Bench => "bench/",
            TargetKind::Kept => "kept/",
            TargetKind::Lib | TargetKind::Test | TargetKind::Doc | TargetKind::Command => "",
        };
        let separator = if self.is_whole_target() { "" } else { "::" };
        write!(f, "{prefix}{target}{separator}{}", self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Crashed,
    #[strum(serialize = "timed out")]
    TimedOut,
    /// The process ended, or claimed success, without proof that the test reached its end.
    #[strum(serialize = "left early")]
    LeftEarly,
    #[strum(serialize = "not built")]
    NoBuild,
    /// A pinned name is not in the binary, or the test's package or module is gone.
    Missing,
    /// The build or the run changed a pinned file in the copy.
    Tampered,
    #[strum(serialize = "not run")]
    NotRun,
    #[strum(serialize = "not applicable")]
    NotApplicable,
    /// The test is ignored. A kept test never is, since it runs whatever its attributes say.
    #[schemars(skip)]
    Skipped,
}

impl Status {
    pub fn is_red(self) -> bool {
        !matches!(self, Status::Passed | Status::NotApplicable | Status::Skipped)
    }

    /// Whether the test ran and went wrong, which is what shows a bug.
    pub fn shows_a_bug(self) -> bool {
        matches!(self, Status::Failed | Status::Crashed | Status::TimedOut | Status::LeftEarly)
    }

    pub fn description(self) -> &'static str {
        self.into()
    }
}

/// The evidence that a result rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proof {
    /// A test of ours ran after it in the same process, and answered with a random token.
    Sentinel,
    /// libtest wrote the result to its log file.
    HarnessLog,
    /// A program printed the result, which the code under test could have done too.
    Printed,
    /// The target did not compile or could not list its tests, so none of them ran.
    Build,
}

/// A line in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// For a file outside the project, this is the absolute path that was printed.
    pub path: WorkspacePath,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// The result of one run of one test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub test: TestId,
    pub status: Status,
    pub proof: Proof,
    /// Whether it passed when it was run again. The other fields still describe the failure.
    pub flaky: bool,
    pub message: String,
    /// The place of the panic or the compile error, which may be in the product.
    pub location: Option<Location>,
    /// The test's output, if it failed.
    pub output: String,
    pub seconds: f64,
    /// The lines of the test's own assertions that it reached, the latest one last.
    pub reached: Vec<usize>,
}

impl TestResult {
    /// Makes a result with the weakest proof, and no target until [`Self::in_target`] gives it one.
    pub fn new(name: &str, status: Status, message: impl Into<String>) -> Self {
        Self {
            test: TestTarget::named(TargetKind::Command, "").test(name),
            status,
            proof: Proof::Printed,
            flaky: false,
            message: message.into(),
            location: None,
            output: String::new(),
            seconds: 0.0,
            reached: Vec::new(),
        }
    }

    /// Makes the result of a whole target that did not get as far as running a test.
    pub fn of_build(status: Status, message: impl Into<String>) -> Self {
        Self { proof: Proof::Build, ..Self::new("", status, message) }
    }

    pub fn in_target(self, target: &TestTarget, proof: Proof) -> Self {
        Self { test: target.test(&self.test.name), proof, ..self }
    }

    pub fn has_passed(&self) -> bool {
        self.status == Status::Passed
    }

    /// Whether it makes the run fail, which a flaky test does not.
    pub fn is_red(&self) -> bool {
        self.status.is_red() && !self.flaky
    }

    pub fn is_unbuilt_target(&self) -> bool {
        self.test.is_whole_target() && self.status == Status::NoBuild
    }

    /// Whether the compiler found an error in the kept file or candidate itself, and not in the product.
    pub fn has_own_compile_error(&self) -> bool {
        self.status == Status::NoBuild
            && self.location.as_ref().is_some_and(|at| at.path.starts_with(".keep/"))
    }

    /// Gives the compiler's errors, if they are why the test did not run.
    pub fn compiler_output(&self) -> Option<&str> {
        (self.status == Status::NoBuild && !self.output.is_empty()).then_some(&self.output)
    }

    pub fn failure(&self) -> Failure {
        Failure {
            test: self.test.name.clone(),
            status: self.status,
            message: shorten(&self.message, 600),
            line: self.reached.last().copied(),
        }
    }
}

/// A summary of a failed test, short enough to be committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub test: String,
    pub status: Status,
    pub message: String,
    /// The line of the last assertion that it reached in the test file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// The results of the tests in one kept file or candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileResult {
    pub id: Id,
    /// A test that was run several times is here once for each run.
    pub tests: Vec<TestResult>,
    /// The files that the compiler or a test read, and the directories that a test listed, which end in
    /// `/`. Only a trial fills this in.
    pub read: Vec<RepoPath>,
    /// The support files that were altered while it ran.
    pub altered: Vec<PackagePath>,
    /// The digest of the project's helpers, if it ran with those because the accepted ones no longer build.
    pub new_helpers: Option<Digest>,
}

impl FileResult {
    pub fn is_red(&self) -> bool {
        self.tests.iter().any(TestResult::is_red)
    }

    /// Finds the first result that says why a test could not be run.
    pub fn not_run_reason(&self) -> Option<&TestResult> {
        self.tests.iter().find(|result| !result.has_passed() && !result.status.shows_a_bug())
    }

    /// Lists the distinct test names, in the order in which they ran.
    pub fn names(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let names = self.tests.iter().map(|result| &result.test.name);
        names.filter(|name| seen.insert(*name)).cloned().collect()
    }

    /// Lists the first failure of each test that went wrong.
    pub fn failures(&self) -> Vec<Failure> {
        let failed = self.tests.iter().filter(|result| result.status.shows_a_bug());
        let first_failure = |name: &String| failed.clone().find(|result| result.test.name == *name);
        self.names().iter().filter_map(first_failure).map(TestResult::failure).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub flaky: usize,
    pub skipped: usize,
    pub not_run: usize,
}

impl Counts {
    pub fn of<'a>(results: impl IntoIterator<Item = &'a TestResult>) -> Self {
        let mut counts = Self::default();
        for result in results {
            *match result.status {
                _ if result.flaky => &mut counts.flaky,
                Status::Passed => &mut counts.passed,
                Status::Skipped | Status::NotApplicable => &mut counts.skipped,
                Status::NotRun => &mut counts.not_run,
                _ => &mut counts.failed,
            } += 1;
        }
        counts
    }
}
