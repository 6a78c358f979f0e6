//! What became of tests, and of a whole command.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::Id;
use super::path::RelPath;

/// How a command ended. The discriminant is its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass = 0,
    Fail = 1,
    Error = 2,
    NothingAccepted = 3,
    TestsChanged = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Crashed,
    TimedOut,
    /// The process ended, or claimed success, without proof that the test reached its end.
    LeftEarly,
    NoBuild,
    /// A pinned name is not in the binary, or the test's package or module is gone.
    Missing,
    /// The build or the run changed a pinned file in the copy.
    Tampered,
    NotRun,
    NotApplicable,
}

impl Status {
    pub fn is_red(self) -> bool {
        !matches!(self, Status::Passed | Status::NotApplicable)
    }

    /// Whether the test ran and went wrong, which is what shows a bug.
    pub fn shows_a_bug(self) -> bool {
        matches!(self, Status::Failed | Status::Crashed | Status::TimedOut | Status::LeftEarly)
    }

    pub fn words(self) -> &'static str {
        match self {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::Crashed => "crashed",
            Status::TimedOut => "timed out",
            Status::LeftEarly => "left early",
            Status::NoBuild => "not built",
            Status::Missing => "missing",
            Status::Tampered => "tampered",
            Status::NotRun => "not run",
            Status::NotApplicable => "not applicable",
        }
    }
}

/// A line in a file, by its path from the workspace root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub path: String,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// One run of one `#[test]` function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub status: Status,
    pub message: String,
    /// Where it panicked or did not compile, which may be in the product.
    pub location: Option<Location>,
    /// What it printed, if it is red.
    pub output: String,
    pub seconds: f64,
    /// The lines of the test's own checks that it reached, the latest one last.
    pub reached: Vec<usize>,
}

impl Case {
    /// A case that was decided without running it.
    pub fn synthetic(name: &str, status: Status, message: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            status,
            message: message.into(),
            location: None,
            output: String::new(),
            seconds: 0.0,
            reached: Vec::new(),
        }
    }

    /// What the compiler said, if that is why it did not run.
    pub fn compiler_output(&self) -> Option<&str> {
        (self.status == Status::NoBuild && !self.output.is_empty()).then_some(&self.output)
    }

    pub fn failure(&self) -> Failure {
        Failure {
            test: self.name.clone(),
            status: self.status,
            message: shorten(&self.message, 600),
            line: self.reached.last().copied(),
        }
    }
}

/// How a test failed, briefly enough to be committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub test: String,
    pub status: Status,
    pub message: String,
    /// The line of the last check that it reached in the test file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

/// What became of one test file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileResult {
    pub id: Id,
    pub cases: Vec<Case>,
    /// The files that the compiler or a test read, by their paths in the tree, and the directories that a
    /// test listed, which end in `/`. Only a trial asks.
    pub read: Vec<String>,
    /// Its own support files that were altered while it ran.
    pub altered: Vec<RelPath>,
}

impl FileResult {
    pub fn is_red(&self) -> bool {
        self.cases.iter().any(|case| case.status.is_red())
    }

    /// The first case, if the file as a whole could not be run.
    pub fn obstacle(&self) -> Option<&Case> {
        self.cases.iter().find(|case| case.status != Status::Passed && !case.status.shows_a_bug())
    }

    /// The distinct test names, in the order in which they ran.
    pub fn names(&self) -> Vec<String> {
        let mut seen = std::collections::BTreeSet::new();
        let names = self.cases.iter().map(|case| &case.name);
        names.filter(|name| seen.insert(*name)).cloned().collect()
    }

    /// The first failure of each test that went wrong.
    pub fn failures(&self) -> Vec<Failure> {
        let first =
            |name: &String| self.cases.iter().find(|c| c.name == *name && c.status.shows_a_bug());
        self.names().iter().filter_map(first).map(Case::failure).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxKind {
    Docker,
    Local,
}

/// Where tests ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub kind: SandboxKind,
    /// Such as "host toolchain 1.95.0" or "image rust:1.95".
    pub detail: String,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            SandboxKind::Docker => write!(f, "in Docker ({})", self.detail),
            SandboxKind::Local => {
                write!(f, "in the local sandbox, with no container ({})", self.detail)
            }
        }
    }
}

/// At most `limit` characters of `text`, from its start and its end. The cause of a failure may be at either.
pub fn shorten_middle(text: &str, limit: usize) -> String {
    let head = text.char_indices().nth(limit / 2).map(|(at, _)| at);
    let tail = text.char_indices().nth_back(limit / 2).map(|(at, _)| at);
    match head.zip(tail) {
        Some((head, tail)) if head < tail => format!("{}\n…\n{}", &text[..head], &text[tail..]),
        _ => text.to_owned(),
    }
}

/// At most `limit` characters of `text`, with a mark where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}
