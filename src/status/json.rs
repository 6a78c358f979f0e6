//! The JSON of `status` and `show`.

use schemars::JsonSchema;
use serde::Serialize;

use super::report::KeptState;
use crate::inbox::json::WaitingJson;
use crate::model::id::Id;
use crate::ui::json::{ApprovalJson, DisputeJson, TestJson};

#[derive(Serialize, JsonSchema)]
pub struct OverviewJson<'a> {
    pub tests: Vec<ListedJson<'a>>,
    pub candidates: Vec<WaitingJson<'a>>,
    pub drafts: &'a [Id],
    pub disputes: Vec<DisputeJson<'a>>,
    pub flaky: &'a [String],
    pub next: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct ListedJson<'a> {
    pub id: &'a Id,
    pub state: KeptState,
    pub finding: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownJson<'a> {
    #[serde(flatten)]
    pub test: ListedJson<'a>,
    pub package: Option<&'a str>,
    pub sha256: Option<&'a str>,
    pub witness: Option<&'a str>,
    pub source: Option<&'a str>,
    pub records: Vec<ApprovalJson<'a>>,
    pub tests: Vec<TestJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownCandidateJson<'a> {
    #[serde(flatten)]
    pub candidate: WaitingJson<'a>,
    pub state: &'static str,
    pub source: String,
}
