//! The project's own tests.

use serde::{Deserialize, Serialize};

use super::verdict::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnitKind {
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
pub struct Unit {
    pub package: String,
    pub kind: UnitKind,
    pub name: String,
    /// Its root source file, from the workspace root. A command has none.
    pub root: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestName {
    pub unit: Unit,
    /// As the harness lists it. It is empty for a unit that does not list its tests.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LossKind {
    Gone,
    Ignored,
    /// Its source is still there.
    NotBuilt,
}

/// A test that ran on the base, and has no counterpart that runs here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub test: TestName,
    pub kind: LossKind,
    /// Here if it is still here, else on the base.
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
