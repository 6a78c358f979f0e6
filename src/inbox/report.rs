//! The results of `add`, `triage` and `accept`, and their JSON.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::in_place::TestIndex;
use crate::lints::hints::{self, TestHint};
use crate::model::candidate::{Candidate, CandidateStatus, Mark, OnBase};
use crate::model::id::Id;
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::path::WorkspacePath;
use crate::model::report::Dispute;
use crate::model::test::{Failure, FileResult, Status};
use crate::store::decisions::Decisions;
use crate::ui::json::DisputeJson;
use crate::workspace::TestPlace;

/// A candidate, with what a person needs in order to judge it.
#[derive(Clone)]
pub struct Finding {
    pub candidate: Candidate,
    /// The project's file that it is in, or the place at which a copied file is built.
    pub path: WorkspacePath,
    /// The line of that file at which a test in place starts.
    pub line: Option<usize>,
    pub hints: Vec<TestHint>,
    /// The result of the run that has just been made, which says more than the inbox keeps.
    pub result: Option<FileResult>,
    /// The answer to its question.
    pub answer: Option<String>,
}

impl Finding {
    pub fn new(
        candidate: Candidate,
        result: Option<FileResult>,
        index: &TestIndex<'_>,
        decisions: &Decisions,
    ) -> Self {
        let layout = &index.snapshot.layout;
        let crates =
            layout.members().filter_map(|package| Some(package.lib.as_ref()?.name.clone()));
        let Candidate { placement, test_files, .. } = &candidate;
        // The hints judge a whole file, with its imports and helpers.
        let hints = match placement.in_place {
            None => hints::hints(&test_files.source(), &Vec::from_iter(crates)),
            Some(_) => Vec::new(),
        };
        let path = placement
            .path
            .under(&layout.dir_of(&placement.package))
            .in_workspace(&layout.workspace);
        let line = TestPlace::of(index, &candidate.id, placement, &test_files.source()).line;
        Self { answer: decisions.answer_to(&candidate), candidate, path, line, hints, result }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WaitingJson::of(self).serialize(serializer)
    }
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Added")]
pub struct AddReport {
    #[serde(rename = "candidates")]
    #[schemars(with = "Vec<WaitingJson<'static>>")]
    pub findings: Vec<Finding>,
    pub already_kept: Vec<Id>,
    #[serde(rename = "sandbox", serialize_with = "sandbox_kind")]
    #[schemars(with = "Option<SandboxKind>")]
    pub environment: Option<Environment>,
    pub hints: Vec<String>,
    /// The name of the code that the tests in place were also run on.
    #[serde(skip)]
    pub base: Option<String>,
    /// Whether the candidates were only tried, and are not in the inbox.
    #[serde(skip)]
    pub is_dry_run: bool,
}

fn sandbox_kind<S: Serializer>(ran: &Option<Environment>, to: S) -> Result<S::Ok, S::Error> {
    ran.as_ref().map(|environment| environment.kind).serialize(to)
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Written")]
pub struct ReviewReport {
    #[serde(flatten)]
    pub added: AddReport,
    /// The agent's files that stayed behind.
    pub dropped: Vec<DroppedFile>,
    // The file that holds the agent's output.
    pub log: String,
}

#[derive(PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Dropped")]
pub struct DroppedFile {
    pub path: String,
    pub reason: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Reason")]
pub struct LeftInInbox {
    pub id: Id,
    pub reason: String,
}

#[derive(Default)]
pub struct InboxReport {
    pub findings: Vec<Finding>,
    pub disputes: Vec<Dispute>,
    /// Files in the inbox that cannot be candidates, each with the reason.
    pub refused: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Accepted")]
pub struct AcceptReport {
    pub kept: Vec<Id>,
    // The number of kept candidates that had only the default mark.
    pub unseen: usize,
    pub decided: Vec<Id>,
    pub waiting: Vec<LeftInInbox>,
    /// What an agent made of answers and rewrite notes.
    pub followed_up: Option<ReviewReport>,
    #[serde(rename = "help")]
    pub hints: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct WaitingJson<'a> {
    id: &'a Id,
    name: String,
    path: &'a str,
    status: Option<CandidateStatus>,
    base: Option<OnBase>,
    finding: &'a str,
    package: &'a str,
    mark: Option<Mark>,
    mark_is_default: bool,
    note: &'a str,
    question: Option<String>,
    answer: Option<&'a str>,
    files: Vec<&'a str>,
    failures: Vec<FailureJson<'a>>,
    hints: Vec<HintJson<'a>>,
}

impl<'a> WaitingJson<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        let hint = |hint: &'a TestHint| HintJson {
            rule: hint.rule,
            line: hint.line,
            message: &hint.message,
        };
        let candidate = &finding.candidate;
        let trial = candidate.trial.as_ref();
        let failure = |Failure { test, status, message, .. }: &'a Failure| FailureJson {
            name: test,
            status: *status,
            message,
        };
        Self {
            id: &candidate.id,
            name: candidate.name(),
            path: &finding.path,
            status: trial.map(|trial| trial.status),
            base: trial.and_then(|trial| trial.base),
            finding: &candidate.finding,
            package: &candidate.placement.package,
            mark: candidate.mark(),
            mark_is_default: candidate.marking.is_none() && candidate.mark().is_some(),
            note: candidate.note(),
            files: candidate.test_files.files().map(|file| file.path.as_str()).collect(),
            failures: trial.iter().flat_map(|trial| &trial.failures).map(failure).collect(),
            hints: finding.hints.iter().map(hint).collect(),
            question: candidate.question(),
            answer: finding.answer.as_deref(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct FailureJson<'a> {
    name: &'a str,
    status: Status,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct HintJson<'a> {
    rule: &'a str,
    line: usize,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct InboxJson<'a> {
    pub candidates: Vec<WaitingJson<'a>>,
    pub disputes: Vec<DisputeJson<'a>>,
    pub refused: &'a [String],
}
