//! The shapes of `--json`. Programs depend on them, so they are apart from the types that we work with, and
//! a field is never removed or given another meaning.

pub mod own;
pub mod repair;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::candidate::{Candidate, Mark, OnBase, Standing};
use crate::model::id::Id;
use crate::model::notice::{self, ChangeKind, NoticeKind};
use crate::model::record::{FailsOnBug, Record};
use crate::model::report::{self, Health, State};
use crate::model::verdict::{Case, SandboxKind, Status};

#[derive(Serialize, JsonSchema)]
pub struct Failed {
    pub error: String,
    pub help: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Steps<'a> {
    steps: Vec<Step<'a>>,
    help: &'a [String],
}

#[derive(Serialize, JsonSchema)]
struct Step<'a> {
    action: String,
    message: &'a str,
}

impl<'a> From<&'a report::ActionLog> for Steps<'a> {
    fn from(done: &'a report::ActionLog) -> Self {
        let steps =
            done.steps.iter().map(|(verb, message)| Step { action: verb.to_lowercase(), message });
        Self { steps: steps.collect(), help: &done.help }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Test<'a> {
    id: &'a Id,
    name: &'a str,
    status: Status,
    message: &'a str,
    path: Option<&'a str>,
    line: Option<usize>,
    output: &'a str,
    seconds: f64,
    deferred: bool,
}

impl<'a> Test<'a> {
    pub fn new(id: &'a Id, case: &'a Case, deferred: bool) -> Self {
        let Case { name, status, message, location, output, seconds, .. } = case;
        let (path, line) = location.as_ref().map(|at| (at.path.as_str(), at.line)).unzip();
        Self { id, name, status: *status, message, path, line, output, seconds: *seconds, deferred }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Check<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    pins: usize,
    tests: Vec<Test<'a>>,
    summary: Summary,
    changed: Vec<Changed<'a>>,
    notices: Vec<Notice<'a>>,
    approvals: Vec<Approval<'a>>,
    sandbox: Option<SandboxKind>,
    environment: Option<&'a str>,
    cached: bool,
    hints: &'a [String],
}

#[derive(Serialize, JsonSchema)]
struct Summary {
    passed: usize,
    failed: usize,
    deferred: usize,
    not_applicable: usize,
    filtered_out: usize,
}

#[derive(Serialize, JsonSchema)]
struct Changed<'a> {
    id: Option<&'a Id>,
    path: &'a str,
    change: ChangeKind,
    message: &'a str,
    cosmetic: bool,
    diff: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Notice<'a> {
    kind: NoticeKind,
    rule: &'a str,
    path: &'a str,
    line: Option<usize>,
    message: &'a str,
    denied: bool,
}

impl<'a> Notice<'a> {
    fn all(notices: &'a [notice::Notice], denied: &[NoticeKind]) -> Vec<Self> {
        let wire = |notice: &'a notice::Notice| Self {
            kind: notice.kind,
            rule: &notice.rule,
            path: &notice.path,
            line: notice.line,
            message: &notice.message,
            denied: denied.contains(&notice.kind),
        };
        notices.iter().map(wire).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Approval<'a> {
    id: &'a Id,
    action: &'static str,
    by: &'a str,
    at: &'a str,
    agent: Option<&'a str>,
    reason: &'a str,
    teeth: Option<&'static str>,
    signed: bool,
}

impl<'a> Approval<'a> {
    pub fn new(id: &'a Id, Record { record, signature, .. }: &'a Record) -> Self {
        Self {
            id,
            action: record.action.name(),
            by: &record.by.name,
            at: &record.by.at,
            agent: record.by.agent.as_deref(),
            reason: &record.reason,
            teeth: record.teeth.as_ref().map(FailsOnBug::name),
            signed: signature.is_some(),
        }
    }
}

impl<'a> From<&'a report::CheckReport> for Check<'a> {
    fn from(report: &'a report::CheckReport) -> Self {
        let report::Tally { passed, failed, deferred, not_applicable } = report.tally();
        let changed = report.changes.iter().map(|change| Changed {
            id: change.id.as_ref(),
            path: &change.path,
            change: change.kind,
            message: &change.message,
            cosmetic: change.cosmetic,
            diff: change.diff.as_deref(),
        });
        Self {
            error: super::notices::denial(report.outcome(), &report.notices, &report.denied),
            pins: report.pins,
            tests: report
                .cases()
                .map(|(file, case)| Test::new(&file.result.id, case, file.deferred))
                .collect(),
            summary: Summary {
                passed,
                failed,
                deferred,
                not_applicable,
                filtered_out: report.filtered_out,
            },
            changed: changed.collect(),
            notices: Notice::all(&report.notices, &report.denied),
            approvals: report
                .approvals
                .iter()
                .map(|approval| Approval::new(&approval.id, &approval.record))
                .collect(),
            sandbox: report.environment.as_ref().map(|environment| environment.kind),
            environment: report.environment.as_ref().map(|environment| environment.detail.as_str()),
            cached: report.cached,
            hints: &report.hints,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Waiting<'a> {
    id: &'a Id,
    status: Option<Standing>,
    base: Option<OnBase>,
    finding: &'a str,
    package: &'a str,
    mark: Option<Mark>,
    mark_is_default: bool,
    note: &'a str,
    question: Option<String>,
    answer: Option<&'a str>,
    files: Vec<&'a str>,
    failures: Vec<Failure<'a>>,
    hints: Vec<Hint<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Failure<'a> {
    name: &'a str,
    status: Status,
    message: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Hint<'a> {
    rule: &'a str,
    line: usize,
    message: &'a str,
}

impl<'a> Waiting<'a> {
    pub fn of(finding: &'a report::Finding) -> Self {
        let hint = |hint: &'a report::Hint| Hint {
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
                .map(|failure| Failure {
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

    pub fn all(findings: &'a [report::Finding]) -> Vec<Self> {
        findings.iter().map(Self::of).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Added<'a> {
    pub candidates: Vec<Waiting<'a>>,
    pub already_kept: &'a [Id],
    pub sandbox: Option<SandboxKind>,
    pub hints: &'a [String],
}

impl<'a> From<&'a report::AddReport> for Added<'a> {
    fn from(report: &'a report::AddReport) -> Self {
        Self {
            candidates: Waiting::all(&report.findings),
            already_kept: &report.already_kept,
            sandbox: report.environment.as_ref().map(|environment| environment.kind),
            hints: &report.hints,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Written<'a> {
    #[serde(flatten)]
    added: Added<'a>,
    /// The agent's files that stayed behind.
    dropped: Vec<Dropped<'a>>,
    log: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct Dropped<'a> {
    path: &'a str,
    reason: &'a str,
}

impl<'a> From<&'a report::ReviewReport> for Written<'a> {
    fn from(report: &'a report::ReviewReport) -> Self {
        let dropped = report.dropped.iter().map(|(path, reason)| Dropped { path, reason });
        Self { added: (&report.added).into(), dropped: dropped.collect(), log: &report.log }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Dispute<'a> {
    id: &'a Id,
    reason: &'a str,
    by: &'a str,
    agent: Option<&'a str>,
}

impl<'a> Dispute<'a> {
    pub fn all(disputes: &'a [report::Dispute]) -> Vec<Self> {
        disputes
            .iter()
            .map(|d| Self {
                id: &d.id,
                reason: &d.reason,
                by: &d.by.name,
                agent: d.by.agent.as_deref(),
            })
            .collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Inbox<'a> {
    pub candidates: Vec<Waiting<'a>>,
    pub disputes: Vec<Dispute<'a>>,
    pub refused: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct Accepted<'a> {
    pub kept: &'a [Id],
    pub unseen: usize,
    pub decided: &'a [Id],
    pub waiting: Vec<Reason<'a>>,
    /// What an agent made of answers and rewrite notes.
    pub followed_up: Option<Written<'a>>,
    pub help: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct Reason<'a> {
    pub id: &'a Id,
    pub reason: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct Edits<'a> {
    pub edits: Vec<Edit<'a>>,
    pub sandbox: Option<SandboxKind>,
}

#[derive(Serialize, JsonSchema)]
pub struct Edit<'a> {
    pub id: &'a Id,
    pub diff: &'a str,
    pub remarks: &'a [String],
    pub tests: Vec<Test<'a>>,
    pub teeth: &'static str,
    pub why: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct Proofs<'a> {
    pub proofs: Vec<Proof<'a>>,
    pub sandbox: Option<SandboxKind>,
}

#[derive(Serialize, JsonSchema)]
pub struct Proof<'a> {
    pub id: &'a Id,
    pub status: &'static str,
    pub why: Option<&'a str>,
    pub green_here: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Overview<'a> {
    pub tests: Vec<Listed<'a>>,
    pub candidates: Vec<Waiting<'a>>,
    pub drafts: &'a [Id],
    pub disputes: Vec<Dispute<'a>>,
    pub flaky: &'a [String],
    pub next: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed<'a> {
    pub id: &'a Id,
    pub state: State,
    pub finding: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct Shown<'a> {
    #[serde(flatten)]
    pub test: Listed<'a>,
    pub package: Option<&'a str>,
    pub sha256: Option<&'a str>,
    pub witness: Option<&'a str>,
    pub source: Option<&'a str>,
    pub records: Vec<Approval<'a>>,
    pub tests: Vec<Test<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownCandidate<'a> {
    #[serde(flatten)]
    pub candidate: Waiting<'a>,
    pub state: &'static str,
    pub source: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnoses<'a> {
    pub checks: Vec<Diagnosis<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis<'a> {
    pub name: &'a str,
    pub status: Health,
    pub message: &'a str,
    pub help: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct Push<'a> {
    pub refs: Vec<PushedRef<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct PushedRef<'a> {
    pub name: &'a str,
    pub lost: &'a [Id],
    #[serde(flatten)]
    pub check: Check<'a>,
}

#[derive(Serialize, JsonSchema)]
pub struct Prompt<'a> {
    pub prompt: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct Document<'a> {
    pub text: &'a str,
}
