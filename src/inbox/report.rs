//! The results of `add`, `triage` and `accept`.

use crate::lints::hints::TestHint;
use crate::model::candidate::Candidate;
use crate::model::id::Id;
use crate::model::report::Dispute;
use crate::model::test::FileResult;
use crate::model::verdict::Environment;

/// A candidate as a person meets it.
pub struct Finding {
    pub candidate: Candidate,
    pub hints: Vec<TestHint>,
    /// From the run that has just been made, which says more than the inbox keeps.
    pub result: Option<FileResult>,
    /// To its question.
    pub answer: Option<String>,
}

#[derive(Default)]
pub struct AddReport {
    pub findings: Vec<Finding>,
    /// Files whose bytes are kept already, each with the id that they have.
    pub already_kept: Vec<Id>,
    pub environment: Option<Environment>,
    pub hints: Vec<String>,
}

/// What came back from an agent that was asked for tests.
#[derive(Default)]
pub struct ReviewReport {
    pub added: AddReport,
    /// The files that stayed behind, each with the reason.
    pub dropped: Vec<(String, String)>,
    /// The file with what the agent printed.
    pub log: String,
}

#[derive(Default)]
pub struct InboxReport {
    pub findings: Vec<Finding>,
    pub disputes: Vec<Dispute>,
    /// Files in the inbox that cannot be candidates, each with the reason.
    pub refused: Vec<String>,
}

#[derive(Default)]
pub struct AcceptReport {
    pub kept: Vec<Id>,
    /// How many of those had only the default mark.
    pub unseen: usize,
    pub decided: Vec<Id>,
    /// Each with the reason why it stays in the inbox.
    pub waiting: Vec<(Id, String)>,
    /// The tests that an agent made of answers and rewrite notes.
    pub followed_up: Option<ReviewReport>,
    pub hints: Vec<String>,
}
