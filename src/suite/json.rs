//! The JSON of `suite`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{LogReport, SuiteReport};
use crate::model::outcome::SandboxKind;
use crate::model::record::CommitId;
use crate::model::suite::{LossKind, LostTest};
use crate::model::test::{Counts, Proof, Status, TargetKind, TestId, TestResult, TestTarget};
use crate::ui::json::{ClusterJson, NoticeJson, PlaceJson};
use crate::ui::json_shapes::json_shapes;
use crate::ui::{Report, notices};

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

json_shapes! {
    #[derive(Default)]
    pub struct SuiteJson<'a>(report: &'a SuiteReport) {
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String> = notices::denial(report.outcome(), &report.notices, &report.denied),
        summary: Counts = report.run.counts(),
        /// From a log, only those that failed.
        tests: Vec<OwnTestJson<'a>> = (report.run.results.iter())
            .map(|run| OwnTestJson::new(run.test.to_string(), Some(&run.test.target), run))
            .collect(),
        clusters: Vec<ClusterJson<'a>> = ClusterJson::all(&report.new_clusters, false)
            .chain(ClusterJson::all(&report.old_clusters, true))
            .collect(),
        base: Option<&'a str> = report.base.as_ref().map(CommitId::as_str),
        newly_broken: Vec<String> = names(report.blocking().filter(|_| report.base.is_some())),
        already_failing: Vec<String> = report.already_failing.iter().map(TestId::to_string).collect(),
        flaky: Vec<String> = names(report.run.flaky()),
        weakened: Vec<LossJson<'a>> = report.weakened.iter().map(LossJson::new).collect(),
        notices: Vec<NoticeJson<'a>> = NoticeJson::all(&report.notices, &report.denied),
        sandbox: Option<SandboxKind> = Some(report.run.environment.kind),
        environment: Option<&'a str> = Some(&report.run.environment.detail),
        hints: &'a [String] = &report.hints,
    }

    // A result from a log has no `target`.
    struct OwnTestJson<'a>(name: String, target: Option<&'a TestTarget>, result: &'a TestResult) {
        name: String = name,
        package: Option<&'a str> = target.map(|target| &*target.package).filter(|name| !name.is_empty()),
        kind: Option<TargetKind> = target.map(|target| target.kind),
        status: OwnStatusJson = match result.status {
            _ if result.flaky => OwnStatusJson::Other(AsideJson::Flaky),
            Status::Skipped => OwnStatusJson::Other(AsideJson::Skipped),
            status => OwnStatusJson::Ran(status),
        },
        /// Whether its end is known from more than what a program printed.
        proven: bool = target.is_some() && result.proof != Proof::Printed,
        message: &'a str = &result.message,
        #[serde(flatten)]
        place: PlaceJson<'a> = PlaceJson::of(result.location.as_ref()),
        output: &'a str = &result.output,
    }

    struct LossJson<'a>(loss: &'a LostTest) {
        name: String = loss.test.to_string(),
        change: LossKind = loss.kind,
        #[serde(flatten)]
        place: PlaceJson<'a> = PlaceJson::of(loss.location.as_ref()),
    }
}

fn names<'a>(results: impl Iterator<Item = &'a TestResult>) -> Vec<String> {
    results.map(|result| result.test.to_string()).collect()
}

impl<'a> From<&'a LogReport> for SuiteJson<'a> {
    fn from(report: &'a LogReport) -> Self {
        let tests = report.failures.iter();
        Self {
            summary: report.counts,
            tests: tests
                .map(|(name, result)| OwnTestJson::new(name.clone(), None, result))
                .collect(),
            clusters: ClusterJson::all(&report.clusters, false).collect(),
            flaky: report.flaky.clone(),
            hints: &report.hints,
            ..Self::default()
        }
    }
}
