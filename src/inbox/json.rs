//! The JSON of `add`, `triage` and `accept`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{AddReport, Finding, ReviewReport};
use crate::lints::hints::TestHint;
use crate::model::candidate::{Candidate, CandidateStatus, Mark, OnBase};
use crate::model::id::Id;
use crate::model::test::Status;
use crate::model::verdict::SandboxKind;
use crate::ui::json::DisputeJson;

#[derive(Serialize, JsonSchema)]
pub struct WaitingJson<'a> {
    id: &'a Id,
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
        Self {
            hints: finding.hints.iter().map(hint).collect(),
            answer: finding.answer.as_deref(),
            ..Self::new(&finding.candidate)
        }
    }

    pub fn new(candidate: &'a Candidate) -> Self {
        let trial = candidate.trial.as_ref();
        let failures = trial.into_iter().flat_map(|trial| &trial.failures);
        Self {
            id: &candidate.id,
            status: trial.map(|trial| trial.status),
            base: trial.and_then(|trial| trial.base),
            finding: &candidate.finding,
            package: &candidate.placement.package,
            mark: candidate.mark(),
            mark_is_default: candidate.marking.is_none() && candidate.mark().is_some(),
            note: candidate.note(),
            files: candidate.test_files.files().map(|file| file.path.as_str()).collect(),
            failures: failures
                .map(|failure| FailureJson {
                    name: &failure.test,
                    status: failure.status,
                    message: &failure.message,
                })
                .collect(),
            hints: Vec::new(),
            question: candidate.question(),
            answer: None,
        }
    }

    pub fn all(findings: &'a [Finding]) -> Vec<Self> {
        findings.iter().map(Self::of).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct FailureJson<'a> {
    name: &'a str,
    status: Status,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct HintJson<'a> {
    rule: &'a str,
    line: usize,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct AddedJson<'a> {
    pub candidates: Vec<WaitingJson<'a>>,
    pub already_kept: &'a [Id],
    pub sandbox: Option<SandboxKind>,
    pub hints: &'a [String],
}

impl<'a> From<&'a AddReport> for AddedJson<'a> {
    fn from(report: &'a AddReport) -> Self {
        Self {
            candidates: WaitingJson::all(&report.findings),
            already_kept: &report.already_kept,
            sandbox: report.environment.as_ref().map(|environment| environment.kind),
            hints: &report.hints,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct WrittenJson<'a> {
    #[serde(flatten)]
    added: AddedJson<'a>,
    /// The agent's files that stayed behind.
    dropped: Vec<DroppedJson<'a>>,
    log: &'a str,
}

impl<'a> From<&'a ReviewReport> for WrittenJson<'a> {
    fn from(report: &'a ReviewReport) -> Self {
        let dropped = report.dropped.iter().map(|(path, reason)| DroppedJson { path, reason });
        Self { added: (&report.added).into(), dropped: dropped.collect(), log: &report.log }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct DroppedJson<'a> {
    path: &'a str,
    reason: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct InboxJson<'a> {
    pub candidates: Vec<WaitingJson<'a>>,
    pub disputes: Vec<DisputeJson<'a>>,
    pub refused: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct AcceptedJson<'a> {
    pub kept: &'a [Id],
    pub unseen: usize,
    pub decided: &'a [Id],
    pub waiting: Vec<ReasonJson<'a>>,
    /// What an agent made of answers and rewrite notes.
    pub followed_up: Option<WrittenJson<'a>>,
    pub help: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct ReasonJson<'a> {
    pub id: &'a Id,
    pub reason: &'a str,
}
