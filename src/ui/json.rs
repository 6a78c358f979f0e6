//! The JSON shapes that several commands share. Each feature has its own beside them, also named `...Json`.
//!
//! Programs depend on these, and on every report that derives `JsonSchema`, so a field is never removed
//! or given another meaning.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::id::Id;
use crate::model::nearby::{NearbyRow, NearbyTable};
use crate::model::notice::{Notice, NoticeKind};
use crate::model::record::{FailsOnBug, Record};
use crate::model::report::Dispute;
use crate::model::suite::{Cluster, ClusterKind};
use crate::model::test::{Location, Status, TestResult};

#[derive(Serialize, JsonSchema)]
pub struct FailedJson {
    pub error: String,
    pub help: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TestJson<'a> {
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

impl<'a> TestJson<'a> {
    pub fn new(id: &'a Id, result: &'a TestResult, deferred: bool) -> Self {
        let TestResult { test, status, message, location, output, seconds, .. } = result;
        let name = &test.name;
        let PlaceJson { path, line } = PlaceJson::of(location.as_ref());
        Self { id, name, status: *status, message, path, line, output, seconds: *seconds, deferred }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct NoticeJson<'a> {
    kind: NoticeKind,
    rule: &'a str,
    path: &'a str,
    line: Option<usize>,
    message: &'a str,
    denied: bool,
}

impl<'a> NoticeJson<'a> {
    pub fn all(notices: &'a [Notice], denied: &[NoticeKind]) -> Vec<Self> {
        let wire = |notice: &'a Notice| Self {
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
pub struct ApprovalJson<'a> {
    id: &'a Id,
    action: &'static str,
    by: &'a str,
    at: &'a str,
    agent: Option<&'a str>,
    reason: &'a str,
    teeth: Option<&'static str>,
    signed: bool,
}

impl<'a> ApprovalJson<'a> {
    pub fn new(id: &'a Id, Record { content: record, signature, .. }: &'a Record) -> Self {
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

#[derive(Serialize, JsonSchema)]
pub struct DisputeJson<'a> {
    id: &'a Id,
    reason: &'a str,
    by: &'a str,
    agent: Option<&'a str>,
}

impl<'a> DisputeJson<'a> {
    pub fn all(disputes: &'a [Dispute]) -> Vec<Self> {
        let json = |Dispute { id, reason, by, .. }: &'a Dispute| Self {
            id,
            reason,
            by: &by.name,
            agent: by.agent.as_deref(),
        };
        disputes.iter().map(json).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PromptJson<'a> {
    pub prompt: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct DocumentJson<'a> {
    pub text: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct PlaceJson<'a> {
    path: Option<&'a str>,
    line: Option<usize>,
}

impl<'a> PlaceJson<'a> {
    pub fn of(location: Option<&'a Location>) -> Self {
        let (path, line) = location.map(|at| (at.path.as_str(), at.line)).unzip();
        Self { path, line }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ClusterJson<'a> {
    kind: ClusterKind,
    summary: &'a str,
    #[serde(flatten)]
    place: PlaceJson<'a>,
    tests: &'a [String],
    already_failing: bool,
}

impl<'a> ClusterJson<'a> {
    pub fn all(clusters: &'a [Cluster], already_failing: bool) -> impl Iterator<Item = Self> {
        clusters.iter().map(move |Cluster { kind, summary, location, tests }| Self {
            kind: *kind,
            summary,
            place: PlaceJson::of(location.as_ref()),
            tests,
            already_failing,
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct NearbyTablesJson<'a> {
    /// The rows of all tests.
    nearby: Vec<NearbyRowJson<'a>>,
    nearby_tests: Vec<NearbyTestJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct NearbyRowJson<'a> {
    id: &'a Id,
    input: &'a str,
    before: &'a str,
    after: &'a str,
    shown: bool,
}

#[derive(Serialize, JsonSchema)]
struct NearbyTestJson<'a> {
    id: &'a Id,
    /// The test's own input that shows its bug.
    own: Option<NearbyRowJson<'a>>,
    /// Why rows are missing.
    remark: Option<&'a str>,
}

impl<'a> NearbyTablesJson<'a> {
    pub fn new(tables: &'a [NearbyTable]) -> Self {
        let row = |id, NearbyRow { input, before, after, shown }: &'a NearbyRow| NearbyRowJson {
            id,
            input,
            before,
            after,
            shown: *shown,
        };
        let test = |NearbyTable { id, own, remark, .. }: &'a NearbyTable| NearbyTestJson {
            id,
            own: own.as_ref().map(|own| row(id, own)),
            remark: remark.as_deref(),
        };
        let rows =
            tables.iter().flat_map(|table| table.rows.iter().map(move |it| row(&table.id, it)));
        Self { nearby: rows.collect(), nearby_tests: tables.iter().map(test).collect() }
    }
}
