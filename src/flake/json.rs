//! The JSON of `flake`.

use super::report::FlakeReport;
use crate::model::flake::{Cause, ConditionRuns};
use crate::model::outcome::SandboxKind;
use crate::model::test::Status;
use crate::ui::json_shapes::json_shapes;

json_shapes! {
    pub struct FlakeJson<'a>(report: &'a FlakeReport) {
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a str> = (!report.has_runs()).then_some(&report.conclusion.evidence),
        test: &'a str = &report.test,
        cause: Cause = report.conclusion.cause,
        evidence: &'a str = &report.conclusion.evidence,
        remedy: Option<&'a str> = report.conclusion.remedy,
        reproduce: Option<&'a str> = report.reproduce.as_deref(),
        /// The failure rate, from 0 to 1, above which the test would have failed, with 95% confidence.
        rules_out: Option<f64> = report.conclusion.rules_out,
        conditions: Vec<ConditionJson<'a>> = report.tallies.iter().map(ConditionJson::new).collect(),
        siblings: &'a [String] = &report.siblings,
        left_behind: &'a [String] = &report.left_behind,
        sandbox: SandboxKind = report.environment.kind,
    }

    struct ConditionJson<'a>(runs: &'a ConditionRuns) {
        name: &'a str = runs.condition.name(),
        setting: Option<&'a str> = runs.setting.as_deref(),
        passed: usize = runs.passed,
        failed: usize = runs.failures.len(),
        assertion: usize = runs.failed_with(Status::Failed),
        timeout: usize = runs.failed_with(Status::TimedOut),
        signal: usize = runs.failed_with(Status::Crashed),
        exit_code: usize = runs.failed_with(Status::LeftEarly),
        /// Of its first failure.
        message: Option<&'a str> = runs.failures.first().map(|result| result.message.as_str()),
    }
}
