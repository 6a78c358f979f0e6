//! The JSON of `check`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{CheckReport, CheckResult};
use crate::model::id::Id;
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::outcome::SandboxKind;
use crate::ui::json::{ApprovalJson, NoticeJson, TestJson};
use crate::ui::json_shapes::json_shapes;

json_shapes! {
    pub struct CheckJson<'a>(report: &'a CheckReport) {
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String> = report.denial(),
        pins: usize = report.pins,
        tests: Vec<TestJson<'a>> = (report.tests())
            .map(|(file, result)| TestJson::new(&file.result.id, result, file.deferred))
            .collect(),
        summary: SummaryJson = report.counts(),
        changed: Vec<ChangedJson<'a>> = report.changes().iter().map(ChangedJson::new).collect(),
        notices: Vec<NoticeJson<'a>> = NoticeJson::all(&report.notices, &report.denied),
        approvals: Vec<ApprovalJson<'a>> = (report.approvals.iter())
            .map(|approval| ApprovalJson::new(&approval.id, &approval.record))
            .collect(),
        sandbox: Option<SandboxKind> = report.environment().map(|sandbox| sandbox.kind),
        environment: Option<&'a str> = report.environment().map(|sandbox| &*sandbox.detail),
        cached: bool = matches!(report.result, CheckResult::Ran { cached: true, .. }),
        hints: &'a [String] = &report.hints,
    }

    struct ChangedJson<'a>(change: &'a PinChange) {
        id: Option<&'a Id> = change.id.as_ref(),
        path: &'a str = &change.path,
        change: ChangeKind = change.kind,
        message: &'a str = &change.message,
        cosmetic: bool = change.cosmetic,
        diff: Option<&'a str> = change.diff.as_deref(),
    }
}

// The text reports read their counts from this too.
#[derive(Default, Serialize, JsonSchema)]
pub struct SummaryJson {
    pub passed: usize,
    pub failed: usize,
    pub deferred: usize,
    pub not_applicable: usize,
    pub filtered_out: usize,
}
