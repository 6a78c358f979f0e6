//! The JSON of `flake`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::FlakeReport;
use crate::model::flake::Cause;
use crate::model::verdict::SandboxKind;

#[derive(Serialize, JsonSchema)]
pub struct FlakeJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    test: &'a str,
    cause: Cause,
    evidence: &'a str,
    remedy: Option<&'a str>,
    reproduce: Option<&'a str>,
    /// The failure rate, from 0 to 1, above which the test would have failed, with 95% confidence.
    rules_out: Option<f64>,
    conditions: Vec<ConditionJson<'a>>,
    siblings: &'a [String],
    left_behind: &'a [String],
    sandbox: SandboxKind,
}

impl<'a> From<&'a FlakeReport> for FlakeJson<'a> {
    fn from(report: &'a FlakeReport) -> Self {
        let conditions = report.tallies.iter().map(|tally| {
            let [assertion, timeout, signal, exit_code] = tally.kinds();
            ConditionJson {
                name: tally.condition.name(),
                setting: tally.setting.as_deref(),
                passed: tally.passed,
                failed: tally.failures.len(),
                assertion,
                timeout,
                signal,
                exit_code,
                message: tally.failures.first().map(|case| case.message.as_str()),
            }
        });
        let conclusion = &report.conclusion;
        Self {
            error: (!report.has_runs()).then_some(&conclusion.evidence),
            test: &report.test,
            cause: conclusion.cause,
            evidence: &conclusion.evidence,
            remedy: conclusion.remedy,
            reproduce: report.reproduce.as_deref(),
            rules_out: conclusion.rules_out,
            conditions: conditions.collect(),
            siblings: &report.siblings,
            left_behind: &report.left_behind,
            sandbox: report.environment.kind,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ConditionJson<'a> {
    name: &'a str,
    setting: Option<&'a str>,
    passed: usize,
    failed: usize,
    assertion: usize,
    timeout: usize,
    signal: usize,
    exit_code: usize,
    /// Of its first failure.
    message: Option<&'a str>,
}
