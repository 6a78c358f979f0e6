//! The shapes of `suite` and `flake`.

use schemars::JsonSchema;
use serde::Serialize;

use super::Notice;
use crate::model::flake::{Cause, FlakeReport};
use crate::model::suite::{
    self, ClusterKind, Counts, Ending, LogReport, LossKind, SuiteReport, TargetKind,
};
use crate::model::verdict::{Case, Location, SandboxKind, Status};
use crate::ui::notices;

#[derive(Serialize, JsonSchema)]
pub struct Suite<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    summary: Counts,
    /// From a log, only those that failed.
    tests: Vec<OwnTest<'a>>,
    clusters: Vec<Cluster<'a>>,
    base: Option<&'a str>,
    newly_broken: Vec<String>,
    already_failing: Vec<String>,
    flaky: Vec<String>,
    weakened: Vec<LostTest<'a>>,
    notices: Vec<Notice<'a>>,
    sandbox: Option<SandboxKind>,
    environment: Option<&'a str>,
    hints: &'a [String],
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum OwnStatus {
    Ran(Status),
    Other(Aside),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Aside {
    Skipped,
    Flaky,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Place<'a> {
    path: Option<&'a str>,
    line: Option<usize>,
}

impl<'a> Place<'a> {
    pub(super) fn of(location: Option<&'a Location>) -> Self {
        let (path, line) = location.map(|at| (at.path.as_str(), at.line)).unzip();
        Self { path, line }
    }
}

#[derive(Serialize, JsonSchema)]
struct OwnTest<'a> {
    name: String,
    package: Option<&'a str>,
    kind: Option<TargetKind>,
    status: OwnStatus,
    /// Whether its end is known from more than what a program printed.
    proven: bool,
    message: &'a str,
    #[serde(flatten)]
    place: Place<'a>,
    output: &'a str,
}

impl<'a> OwnTest<'a> {
    fn new(name: String, status: OwnStatus, case: Option<&'a Case>) -> Self {
        let (message, output) = case.map_or(("", ""), |case| (&case.message, &case.output));
        let place = Place::of(case.and_then(|case| case.location.as_ref()));
        Self { name, package: None, kind: None, status, proven: false, message, place, output }
    }

    fn of(result: &'a suite::OwnResult) -> Self {
        let (status, case) = match &result.ending {
            Ending::Passed => (OwnStatus::Ran(Status::Passed), None),
            Ending::Skipped => (OwnStatus::Other(Aside::Skipped), None),
            Ending::Failed(case) => (OwnStatus::Ran(case.status), Some(case)),
            Ending::Flaky(case) => (OwnStatus::Other(Aside::Flaky), Some(case)),
        };
        let unit = &result.test.unit;
        Self {
            package: Some(unit.package.as_str()).filter(|name| !name.is_empty()),
            kind: Some(unit.kind),
            proven: result.is_proven,
            ..Self::new(result.test.to_string(), status, case)
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Cluster<'a> {
    kind: ClusterKind,
    summary: &'a str,
    #[serde(flatten)]
    place: Place<'a>,
    tests: &'a [String],
    already_failing: bool,
}

impl<'a> Cluster<'a> {
    pub fn all(
        clusters: &'a [suite::Cluster],
        already_failing: bool,
    ) -> impl Iterator<Item = Self> {
        clusters.iter().map(move |suite::Cluster { kind, summary, location, tests }| Self {
            kind: *kind,
            summary,
            place: Place::of(location.as_ref()),
            tests,
            already_failing,
        })
    }
}

#[derive(Serialize, JsonSchema)]
struct LostTest<'a> {
    name: String,
    change: LossKind,
    #[serde(flatten)]
    place: Place<'a>,
}

impl<'a> From<&'a SuiteReport> for Suite<'a> {
    fn from(report: &'a SuiteReport) -> Self {
        let (results, [blocking, old]) = (&report.run.results, &report.clusters);
        let flaky = results.iter().filter(|result| matches!(result.ending, Ending::Flaky(_)));
        let already_failing = report.base.iter().flat_map(|base| &base.already_failing);
        let loss = |loss: &'a suite::LostTest| LostTest {
            name: loss.test.to_string(),
            change: loss.kind,
            place: Place::of(loss.location.as_ref()),
        };
        Self {
            error: notices::denial(report.outcome(), &report.notices, &report.denied),
            summary: report.counts(),
            tests: results.iter().map(OwnTest::of).collect(),
            clusters: Cluster::all(blocking, false).chain(Cluster::all(old, true)).collect(),
            base: report.base.as_ref().map(|base| base.commit.as_str()),
            newly_broken: report
                .blocking()
                .filter(|_| report.base.is_some())
                .map(|it| it.test.to_string())
                .collect(),
            already_failing: already_failing.map(ToString::to_string).collect(),
            flaky: flaky.map(|result| result.test.to_string()).collect(),
            weakened: report.weakened.iter().map(loss).collect(),
            notices: Notice::all(&report.notices, &report.denied),
            sandbox: Some(report.run.environment.kind),
            environment: Some(&report.run.environment.detail),
            hints: &report.hints,
        }
    }
}

impl<'a> From<&'a LogReport> for Suite<'a> {
    fn from(report: &'a LogReport) -> Self {
        let test = |(name, case): &'a (String, Case)| {
            OwnTest::new(name.clone(), OwnStatus::Ran(case.status), Some(case))
        };
        Self {
            error: None,
            summary: report.counts,
            tests: report.failures.iter().map(test).collect(),
            clusters: Cluster::all(&report.clusters, false).collect(),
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

#[derive(Serialize, JsonSchema)]
pub struct Flake<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    test: &'a str,
    cause: Cause,
    evidence: &'a str,
    remedy: Option<&'a str>,
    reproduce: Option<&'a str>,
    /// The failure rate, from 0 to 1, above which the test would have failed, with 95% confidence.
    rules_out: Option<f64>,
    conditions: Vec<Condition<'a>>,
    siblings: &'a [String],
    left_behind: &'a [String],
    sandbox: SandboxKind,
}

#[derive(Serialize, JsonSchema)]
struct Condition<'a> {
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

impl<'a> From<&'a FlakeReport> for Flake<'a> {
    fn from(report: &'a FlakeReport) -> Self {
        let conditions = report.tallies.iter().map(|tally| {
            let [assertion, timeout, signal, exit_code] = tally.kinds();
            Condition {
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
