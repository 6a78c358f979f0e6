//! The shapes of `fix` and `report`, and of what the MCP server says of a run.

use schemars::JsonSchema;
use serde::Serialize;

use super::RunReport;
use crate::model::id::Id;
use crate::model::repair::{
    Cycle, CycleOutcome, Driver, FailingTest, Journal, RunState, RunSummary,
};
use crate::model::test::{Counts, Status};
use crate::model::verdict::{Outcome, SandboxKind};
use crate::ui::json::{ClusterJson, NoticeJson, PlaceJson};

#[derive(Serialize, JsonSchema)]
pub struct AccountJson<'a> {
    /// Null for a check.
    run: Option<&'a Id>,
    started: Option<&'a str>,
    driver: Option<Driver>,
    agent: Option<&'a str>,
    /// For a check, the same as `verdict`.
    state: StateJson,
    /// Of the run or check that is told of, whatever became of this command.
    verdict: Outcome,
    ending: &'a str,
    /// Whether the change was put into the working tree after a green run.
    applied: bool,
    before: Option<TalliesJson>,
    after: Option<TalliesJson>,
    /// The causes of which no test is red with the change.
    fixed: Vec<ClusterJson<'a>>,
    clusters: Vec<ClusterJson<'a>>,
    red: Vec<RedJson<'a>>,
    cycles: Vec<CycleJson<'a>>,
    flaky: &'a [String],
    left_alone: Vec<ExcuseJson<'a>>,
    notices: Vec<NoticeJson<'a>>,
    not_proven: &'a [String],
    /// The files that the change touches, from the top of the repository.
    files: &'a [String],
    patch: Option<&'a str>,
    sandbox: Option<SandboxKind>,
    environment: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum StateJson {
    Run(RunState),
    Check(Outcome),
}

#[derive(Serialize, JsonSchema)]
pub struct TalliesJson {
    kept: Counts,
    suite: Counts,
}

impl TalliesJson {
    pub fn of(reading: &RunSummary) -> Self {
        Self { kept: reading.kept, suite: reading.suite }
    }
}

#[derive(Serialize, JsonSchema)]
struct ExcuseJson<'a> {
    name: &'a str,
    reason: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct RedJson<'a> {
    name: &'a str,
    id: Option<&'a Id>,
    status: Status,
    message: &'a str,
    #[serde(flatten)]
    place: PlaceJson<'a>,
    /// The file with all that it printed.
    log: Option<String>,
    /// The cycles in which it was handed over.
    tried: Vec<usize>,
    dispute: Option<&'a str>,
}

impl<'a> RedJson<'a> {
    pub fn new(red: &'a FailingTest, run: Option<&'a RunReport>) -> Self {
        let tries = run.iter().flat_map(|run| run.journal.tries(std::slice::from_ref(&red.name)));
        Self {
            name: &red.name,
            id: red.id.as_ref(),
            status: red.status,
            message: &red.message,
            place: PlaceJson::of(red.location.as_ref()),
            log: run.map(|run| format!("{}/{}", run.dir, red.log)),
            tried: tries.map(|cycle| cycle.number).collect(),
            dispute: run.and_then(|run| run.journal.dispute_of(red)),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct CycleJson<'a> {
    number: usize,
    task: &'a str,
    red: &'a [String],
    hypothesis: &'a str,
    files: &'a [String],
    diff: &'a str,
    outcome: CycleOutcome,
    turned_green: &'a [String],
    remarks: &'a [String],
}

impl<'a> CycleJson<'a> {
    fn new(cycle: &'a Cycle) -> Self {
        let Cycle { number, task, red, hypothesis, files, diff, outcome, turned_green, remarks } =
            cycle;
        Self {
            number: *number,
            task: &task.summary,
            red,
            hypothesis,
            files,
            diff,
            outcome: *outcome,
            turned_green,
            remarks,
        }
    }
}

impl<'a> AccountJson<'a> {
    pub fn of_check(outcome: Outcome, ending: &'a str, reading: &'a RunSummary) -> Self {
        Self::new(StateJson::Check(outcome), outcome, ending, Some(reading), None)
    }

    pub fn of_run(run: &'a RunReport) -> Self {
        let journal = &run.journal;
        let fixed =
            journal.causes_fixed().flat_map(|it| ClusterJson::all(std::slice::from_ref(it), false));
        let state = journal.state;
        let ending = journal.ending();
        Self {
            run: Some(&journal.id),
            started: Some(&journal.started),
            driver: Some(journal.driver),
            agent: Some(&journal.agent),
            applied: state == RunState::Fixed,
            before: journal.before.as_ref().map(TalliesJson::of),
            fixed: fixed.collect(),
            cycles: journal.cycles.iter().map(CycleJson::new).collect(),
            files: &journal.files,
            patch: run.patch.as_deref(),
            ..Self::new(
                StateJson::Run(state),
                state.outcome(),
                ending,
                journal.now.as_ref(),
                Some(run),
            )
        }
    }

    fn new(
        state: StateJson,
        verdict: Outcome,
        ending: &'a str,
        now: Option<&'a RunSummary>,
        run: Option<&'a RunReport>,
    ) -> Self {
        let environment = now.and_then(|now| now.environment.as_ref());
        let excuses = now.into_iter().flat_map(|now| &now.left_alone);
        Self {
            run: None,
            started: None,
            driver: None,
            agent: None,
            state,
            verdict,
            ending,
            applied: false,
            before: None,
            after: now.map(TalliesJson::of),
            fixed: Vec::new(),
            clusters: now
                .into_iter()
                .flat_map(|now| ClusterJson::all(&now.clusters, false))
                .collect(),
            red: now
                .into_iter()
                .flat_map(|now| &now.red)
                .map(|red| RedJson::new(red, run))
                .collect(),
            cycles: Vec::new(),
            flaky: now.map_or(&[], |now| &now.flaky),
            left_alone: excuses.map(|(name, reason)| ExcuseJson { name, reason }).collect(),
            notices: NoticeJson::all(now.map_or(&[], |now| &now.notices), &[]),
            not_proven: now.map_or(&[], |now| &now.unproven),
            files: &[],
            patch: None,
            sandbox: environment.map(|environment| environment.kind),
            environment: environment.map(ToString::to_string),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RepairedJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
    #[serde(flatten)]
    pub account: AccountJson<'a>,
}

/// What `fix --dry-run` found.
#[derive(Serialize, JsonSchema)]
pub struct DiagnosedJson<'a> {
    before: TalliesJson,
    clusters: Vec<ClusterJson<'a>>,
    red: Vec<RedJson<'a>>,
    flaky: &'a [String],
    left_alone: Vec<ExcuseJson<'a>>,
    not_proven: &'a [String],
    sandbox: Option<SandboxKind>,
}

impl<'a> DiagnosedJson<'a> {
    pub fn new(run: &'a RunReport, reading: &'a RunSummary) -> Self {
        let AccountJson { clusters, red, flaky, left_alone, not_proven, sandbox, .. } =
            AccountJson::of_run(run);
        Self {
            before: TalliesJson::of(reading),
            clusters,
            red,
            flaky,
            left_alone,
            not_proven,
            sandbox,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RunsJson<'a> {
    /// Newest first.
    pub runs: Vec<ListedRunJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ListedRunJson<'a> {
    run: &'a Id,
    started: &'a str,
    driver: Driver,
    state: RunState,
    cycles: usize,
    red: usize,
}

impl<'a> ListedRunJson<'a> {
    pub fn new(journal: &'a Journal) -> Self {
        let Journal { id, started, driver, state, cycles, .. } = journal;
        Self {
            run: id,
            started,
            driver: *driver,
            state: *state,
            cycles: cycles.len(),
            red: journal.red().len(),
        }
    }
}
