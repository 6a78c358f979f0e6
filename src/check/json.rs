//! The JSON of `check`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{CheckCounts, CheckReport, CheckResult};
use crate::model::id::Id;
use crate::model::notice::ChangeKind;
use crate::model::verdict::SandboxKind;
use crate::ui::json::{ApprovalJson, NoticeJson, TestJson};
use crate::ui::notices;

#[derive(Serialize, JsonSchema)]
pub struct CheckJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    pins: usize,
    tests: Vec<TestJson<'a>>,
    summary: SummaryJson,
    changed: Vec<ChangedJson<'a>>,
    notices: Vec<NoticeJson<'a>>,
    approvals: Vec<ApprovalJson<'a>>,
    sandbox: Option<SandboxKind>,
    environment: Option<&'a str>,
    cached: bool,
    hints: &'a [String],
}

impl<'a> From<&'a CheckReport> for CheckJson<'a> {
    fn from(report: &'a CheckReport) -> Self {
        let CheckCounts { passed, failed, deferred, not_applicable } = report.counts();
        let changed = report.changes().iter().map(|change| ChangedJson {
            id: change.id.as_ref(),
            path: &change.path,
            change: change.kind,
            message: &change.message,
            cosmetic: change.cosmetic,
            diff: change.diff.as_deref(),
        });
        Self {
            error: notices::denial(report.outcome(), &report.notices, &report.denied),
            pins: report.pins,
            tests: report
                .tests()
                .map(|(file, case)| TestJson::new(&file.result.id, case, file.deferred))
                .collect(),
            summary: SummaryJson {
                passed,
                failed,
                deferred,
                not_applicable,
                filtered_out: report.filtered_out,
            },
            changed: changed.collect(),
            notices: NoticeJson::all(&report.notices, &report.denied),
            approvals: report
                .approvals
                .iter()
                .map(|approval| ApprovalJson::new(&approval.id, &approval.record))
                .collect(),
            sandbox: report.environment().map(|environment| environment.kind),
            environment: report.environment().map(|environment| environment.detail.as_str()),
            cached: matches!(report.result, CheckResult::Ran { cached: true, .. }),
            hints: &report.hints,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SummaryJson {
    passed: usize,
    failed: usize,
    deferred: usize,
    not_applicable: usize,
    filtered_out: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct ChangedJson<'a> {
    id: Option<&'a Id>,
    path: &'a str,
    change: ChangeKind,
    message: &'a str,
    cosmetic: bool,
    diff: Option<&'a str>,
}
