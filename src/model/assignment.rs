//! What an agent is asked to do, before it is put into words.

use serde::Serialize;

use super::candidate::{Answer, Decision};
use super::repair::{Cycle, Driver, Red};
use super::suite::Cluster;

/// Starts the line in which an agent says what it takes the cause to be.
pub const HYPOTHESIS: &str = "HYPOTHESIS:";
/// Starts the line in which an agent that cannot run commands disputes a test.
pub const DISPUTE: &str = "DISPUTE";

/// One cycle of a repair.
#[derive(Serialize)]
pub struct RepairTask {
    pub cycle: usize,
    pub max_cycles: usize,
    /// Absent for a brief that a person passes on.
    pub driver: Option<Driver>,
    pub cause: Cluster,
    /// The first few of the cause's tests.
    pub tests: Vec<RedTest>,
    /// How many tests are red for other causes.
    pub others: usize,
    /// The directory of the logs, as the agent reaches it.
    pub logs: String,
    pub previous: Option<Cycle>,
    /// Empty until it is time to escalate.
    pub tried: Vec<Cycle>,
    /// The ways in which the sandbox may be the cause.
    pub hints: Vec<String>,
    pub disputed: Vec<String>,
    pub intended: Vec<Decision>,
    pub answers: Vec<Answer>,
}

#[derive(Serialize)]
pub struct RedTest {
    #[serde(flatten)]
    pub red: Red,
    /// With the first test of a kept file: its finding and its source.
    pub kept: Option<(String, String)>,
}

/// What an agent is to write tests for.
#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Topic {
    Change { diff: String, is_cut: bool },
    Finding { text: String },
    Answer { id: String, question: String, answer: String },
    Rewrite { id: String, path: String, source: String, note: String },
}

#[derive(Serialize)]
pub struct WritingTask {
    pub topics: Vec<Topic>,
    /// The directories in which tests may be written.
    pub dirs: Vec<String>,
    /// The findings that are kept or wait in the inbox.
    pub known: Vec<String>,
    pub decisions: Vec<Decision>,
    pub answers: Vec<Answer>,
    /// What was wrong with the files of the last round: each path, and the trouble with it.
    pub corrections: Vec<(String, String)>,
    /// It is a person who passes it on, and brings the tests back.
    pub is_pasted: bool,
}

pub enum Assignment<'a> {
    Repair(&'a RepairTask),
    Write(&'a WritingTask),
}
