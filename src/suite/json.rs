//! The JSON of `suite`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{LogReport, SuiteReport};
use crate::model::suite::{LossKind, LostTest};
use crate::model::test::{Counts, Proof, Status, TargetKind, TestResult};
use crate::model::verdict::SandboxKind;
use crate::ui::json::{ClusterJson, NoticeJson, PlaceJson};
use crate::ui::notices;

#[derive(Serialize, JsonSchema)]
pub struct SuiteJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    summary: Counts,
    /// From a log, only those that failed.
    tests: Vec<OwnTestJson<'a>>,
    clusters: Vec<ClusterJson<'a>>,
    base: Option<&'a str>,
    newly_broken: Vec<String>,
    already_failing: Vec<String>,
    flaky: Vec<String>,
    weakened: Vec<LossJson<'a>>,
    notices: Vec<NoticeJson<'a>>,
    sandbox: Option<SandboxKind>,
    environment: Option<&'a str>,
    hints: &'a [String],
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum OwnStatusJson {
    Ran(Status),
    Other(AsideJson),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum AsideJson {
    Skipped,
    Flaky,
}

#[derive(Serialize, JsonSchema)]
struct OwnTestJson<'a> {
    name: String,
    package: Option<&'a str>,
    kind: Option<TargetKind>,
    status: OwnStatusJson,
    /// Whether its end is known from more than what a program printed.
    proven: bool,
    message: &'a str,
    #[serde(flatten)]
    place: PlaceJson<'a>,
    output: &'a str,
}

impl<'a> OwnTestJson<'a> {
    fn new(name: String, result: &'a TestResult) -> Self {
        let status = match result.status {
            _ if result.flaky => OwnStatusJson::Other(AsideJson::Flaky),
            Status::Skipped => OwnStatusJson::Other(AsideJson::Skipped),
            status => OwnStatusJson::Ran(status),
        };
        let TestResult { message, output, .. } = result;
        let place = PlaceJson::of(result.location.as_ref());
        Self { name, package: None, kind: None, status, proven: false, message, place, output }
    }

    fn of(result: &'a TestResult) -> Self {
        let target = &result.test.target;
        Self {
            package: Some(target.package.as_str()).filter(|name| !name.is_empty()),
            kind: Some(target.kind),
            proven: result.proof != Proof::Printed,
            ..Self::new(result.test.to_string(), result)
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct LossJson<'a> {
    name: String,
    change: LossKind,
    #[serde(flatten)]
    place: PlaceJson<'a>,
}

impl<'a> From<&'a SuiteReport> for SuiteJson<'a> {
    fn from(report: &'a SuiteReport) -> Self {
        let results = &report.run.results;
        let [blocking, old] = &report.clusters;

        let already_failing = report.base.iter().flat_map(|base| &base.already_failing);
        let loss = |loss: &'a LostTest| LossJson {
            name: loss.test.to_string(),
            change: loss.kind,
            place: PlaceJson::of(loss.location.as_ref()),
        };
        Self {
            error: notices::denial(report.outcome(), &report.notices, &report.denied),
            summary: report.counts(),
            tests: results.iter().map(OwnTestJson::of).collect(),
            clusters: ClusterJson::all(blocking, false)
                .chain(ClusterJson::all(old, true))
                .collect(),
            base: report.base.as_ref().map(|base| base.commit.as_str()),
            newly_broken: report
                .blocking()
                .filter(|_| report.base.is_some())
                .map(|it| it.test.to_string())
                .collect(),
            already_failing: already_failing.map(ToString::to_string).collect(),
            flaky: report.run.flaky().map(|result| result.test.to_string()).collect(),
            weakened: report.weakened.iter().map(loss).collect(),
            notices: NoticeJson::all(&report.notices, &report.denied),
            sandbox: Some(report.run.environment.kind),
            environment: Some(&report.run.environment.detail),
            hints: &report.hints,
        }
    }
}

impl<'a> From<&'a LogReport> for SuiteJson<'a> {
    fn from(report: &'a LogReport) -> Self {
        let test =
            |(name, result): &'a (String, TestResult)| OwnTestJson::new(name.clone(), result);
        Self {
            error: None,
            summary: report.counts,
            tests: report.failures.iter().map(test).collect(),
            clusters: ClusterJson::all(&report.clusters, false).collect(),
            base: None,
            newly_broken: Vec::new(),
            already_failing: Vec::new(),
            flaky: report.flaky.clone(),
            weakened: Vec::new(),
            notices: Vec::new(),
            sandbox: None,
            environment: None,
            hints: &report.hints,
        }
    }
}
