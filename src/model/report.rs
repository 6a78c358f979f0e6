//! What each command has to say, before it is put into words or JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::id::Id;
use super::notice::{Change, Notice, NoticeKind};
use super::record::{Author, FailsOnBug, Record};
use super::verdict::{Case, Environment, Failure, FileResult, Outcome, Status};

#[derive(Clone, Debug)]
pub struct Approval {
    pub id: Id,
    pub record: Record,
}

pub struct CheckedFile {
    pub result: FileResult,
    pub deferred: bool,
}

#[derive(Default)]
pub struct CheckReport {
    /// The workspace's directory in the repository. Paths in the report start from there.
    pub workspace: String,
    /// The kept tests whose pins hold.
    pub pins: usize,
    pub changes: Vec<Change>,
    pub files: Vec<CheckedFile>,
    /// Tests that a selection left out.
    pub filtered_out: usize,
    pub notices: Vec<Notice>,
    pub denied: Vec<NoticeKind>,
    pub approvals: Vec<Approval>,
    /// Absent if nothing was run.
    pub environment: Option<Environment>,
    pub cached: bool,
    pub seconds: f64,
    pub hints: Vec<String>,
}

#[derive(Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub deferred: usize,
    pub not_applicable: usize,
}

impl CheckReport {
    pub fn cases(&self) -> impl Iterator<Item = (&CheckedFile, &Case)> {
        self.files.iter().flat_map(|file| file.result.cases.iter().map(move |case| (file, case)))
    }

    /// The files that make the check fail.
    pub fn blocking(&self) -> impl Iterator<Item = &CheckedFile> {
        self.files.iter().filter(|file| !file.deferred && file.result.is_red())
    }

    /// Each change, on one line.
    pub fn changes_in_words(&self) -> String {
        self.changes.iter().map(|change| change.message.as_str()).collect::<Vec<_>>().join("; ")
    }

    /// The command that undoes the changes.
    pub fn restoring_command(&self) -> String {
        let ids = self.changes.iter().filter_map(|change| change.id.as_ref()).map(Id::as_str);
        format!("cargo keep accept --again {}", ids.collect::<Vec<_>>().join(" "))
    }

    pub fn is_denied(&self, notice: &Notice) -> bool {
        self.denied.contains(&notice.kind)
    }

    pub fn outcome(&self) -> Outcome {
        if !self.changes.is_empty() {
            Outcome::TestsChanged
        } else if self.blocking().next().is_some() {
            Outcome::Fail
        } else if self.notices.iter().any(|notice| self.is_denied(notice)) {
            Outcome::Error
        } else if self.pins == 0 {
            Outcome::NothingAccepted
        } else {
            Outcome::Pass
        }
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for (file, case) in self.cases() {
            *match case.status {
                Status::Passed => &mut tally.passed,
                Status::NotApplicable => &mut tally.not_applicable,
                _ if file.deferred => &mut tally.deferred,
                _ => &mut tally.failed,
            } += 1;
        }
        tally
    }
}

/// Something for the reader of a candidate to weigh.
pub struct Hint {
    pub rule: &'static str,
    pub line: usize,
    pub message: String,
}

/// A candidate as a person meets it.
pub struct Finding {
    pub candidate: Candidate,
    pub hints: Vec<Hint>,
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

/// An agent's, or anyone's, statement that a kept test is wrong. It changes no verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispute {
    pub id: Id,
    /// The test's newest record at the time. A newer one answers the dispute.
    pub record: super::digest::Digest,
    pub reason: String,
    pub by: Author,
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

/// An edit, with what a reviewer needs in order to judge it.
pub struct EditReview {
    pub id: Id,
    pub diff: String,
    /// Differences that no diff shows, such as a test name that is gone.
    pub remarks: Vec<String>,
    pub here: FileResult,
    pub teeth: FailsOnBug,
    pub on_witness: Vec<Failure>,
}

pub struct Proof {
    pub id: Id,
    pub teeth: FailsOnBug,
    pub is_green_here: bool,
    pub deferred: bool,
}

#[derive(Default)]
pub struct ProveReport {
    pub proofs: Vec<Proof>,
    pub environment: Option<Environment>,
}

impl ProveReport {
    pub fn outcome(&self) -> Outcome {
        let falls_short = |proof: &Proof| {
            proof.teeth == FailsOnBug::Toothless || !proof.is_green_here && !proof.deferred
        };
        if self.proofs.iter().any(falls_short) { Outcome::Fail } else { Outcome::Pass }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Green,
    Red,
    /// It has not been run on the tree as it is now.
    Unchecked,
    Deferred,
    Changed,
    Retired,
}

pub struct StatusReport {
    pub tests: Vec<(Id, State, String)>,
    pub inbox: Vec<Candidate>,
    pub dropped_in: usize,
    pub drafts: Vec<Id>,
    pub disputes: Vec<Dispute>,
    /// The project's own tests that have failed and then passed.
    pub flaky: Vec<String>,
    /// The one command to run next, and why.
    pub next: (String, &'static str),
}

pub enum ShowReport {
    Kept {
        id: Id,
        state: State,
        records: Vec<Record>,
        source: Option<String>,
        latest: Option<FileResult>,
    },
    Candidate(Box<Finding>),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    Warning,
    Problem,
}

pub struct Diagnosis {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    pub help: Option<String>,
}

/// What the brief for whoever fixes the code is made from.
pub struct Brief {
    pub red: Vec<BriefTest>,
    /// The ways in which the sandbox may be the cause.
    pub hints: Vec<String>,
    pub intended: Vec<super::candidate::Decision>,
    pub template: Option<String>,
}

pub struct BriefTest {
    pub id: Id,
    pub finding: String,
    pub package: String,
    pub source: String,
    pub dispute: Option<String>,
    pub cases: Vec<Case>,
}

/// The report of a command that simply does things.
#[derive(Default)]
pub struct ActionLog {
    /// A verb, and what it was done to.
    pub steps: Vec<(&'static str, String)>,
    pub help: Vec<String>,
}

impl ActionLog {
    pub fn step(&mut self, verb: &'static str, fact: impl Into<String>) {
        self.steps.push((verb, fact.into()));
    }
}

/// The verdict on one ref of a push, for one workspace.
pub struct PushedRef {
    pub name: String,
    pub check: CheckReport,
    /// It is red, but only in tests that are new on a branch.
    pub work_in_progress: bool,
    /// Tests that the remote keeps and the pushed commit knows nothing of.
    pub lost: Vec<Id>,
}

impl PushedRef {
    pub fn outcome(&self) -> Outcome {
        match self.check.outcome() {
            _ if !self.lost.is_empty() => Outcome::TestsChanged,
            Outcome::Fail if self.work_in_progress => Outcome::Pass,
            Outcome::NothingAccepted => Outcome::Pass,
            other => other,
        }
    }
}
