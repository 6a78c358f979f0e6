//! The JSON of `fix` and `report`, and of a run in the MCP server's replies.

use schemars::JsonSchema;
use serde::Serialize;

use super::RunReport;
use super::report::ReportSubject;
use crate::model::id::Id;
use crate::model::outcome::{Outcome, SandboxKind};
use crate::model::repair::{
    Cycle, CycleOutcome, Driver, FailingTest, Journal, RunState, RunSummary,
};
use crate::model::test::{Counts, Status};
use crate::ui::json::{ClusterJson, NearbyTablesJson, NoticeJson, PlaceJson};
use crate::ui::json_shapes::json_shapes;

json_shapes! {
    pub struct AccountJson<'a>(subject: ReportSubject<'a>) {
        /// Null for a check.
        run: Option<&'a Id> = subject.journal().map(|journal| &journal.id),
        started: Option<&'a str> = subject.journal().map(|journal| &*journal.started),
        driver: Option<Driver> = subject.journal().map(|journal| journal.driver),
        agent: Option<&'a str> = subject.journal().map(|journal| &*journal.agent),
        /// For a check, the same as `verdict`.
        state: StateJson = subject.state().map_or(StateJson::Check(subject.outcome), StateJson::Run),
        /// Of the run or check that is told of, whatever became of this command.
        verdict: Outcome = subject.outcome,
        ending: &'a str = subject.ending,
        /// Whether the change was put into the working tree after a green run.
        applied: bool = subject.state() == Some(RunState::Fixed),
        before: Option<TalliesJson> = subject.before().map(TalliesJson::new),
        after: Option<TalliesJson> = subject.after.map(TalliesJson::new),
        /// The causes of which no test is red with the change.
        fixed: Vec<ClusterJson<'a>> = (subject.journal().into_iter().flat_map(Journal::causes_fixed))
            .flat_map(|cause| ClusterJson::all(std::slice::from_ref(cause), false))
            .collect(),
        clusters: Vec<ClusterJson<'a>> = ClusterJson::all(&subject.summary().clusters, false).collect(),
        red: Vec<RedJson<'a>> = failing_tests(subject),
        cycles: Vec<CycleJson<'a>> = (subject.journal().iter())
            .flat_map(|journal| journal.cycles.iter().map(CycleJson::new))
            .collect(),
        flaky: &'a [String] = &subject.summary().flaky,
        left_alone: Vec<ExcuseJson<'a>> = excuses(subject.summary()),
        notices: Vec<NoticeJson<'a>> = NoticeJson::all(&subject.summary().notices, &[]),
        #[serde(flatten)]
        nearby: NearbyTablesJson<'a> = NearbyTablesJson::new(subject.run.map_or(&[], |run| &run.nearby)),
        not_proven: &'a [String] = &subject.summary().unproven,
        /// The files that the change touches, from the top of the repository.
        files: &'a [String] = subject.journal().map_or(&[], |journal| &journal.files),
        patch: Option<&'a str> = subject.run.and_then(|run| run.patch.as_deref()),
        sandbox: Option<SandboxKind> = subject.environment().map(|sandbox| sandbox.kind),
        environment: Option<String> = subject.environment().map(ToString::to_string),
    }

    pub struct TalliesJson(summary: &RunSummary) {
        kept: Counts = summary.kept,
        suite: Counts = summary.suite,
    }

    pub struct RedJson<'a>(red: &'a FailingTest, run: Option<&'a RunReport>) {
        name: &'a str = &red.name,
        id: Option<&'a Id> = red.id.as_ref(),
        status: Status = red.status,
        message: &'a str = &red.message,
        #[serde(flatten)]
        place: PlaceJson<'a> = PlaceJson::of(red.location.as_ref()),
        /// The file with all that it printed.
        log: Option<String> = run.map(|run| format!("{}/{}", run.dir, red.log)),
        /// The cycles in which it was handed over.
        tried: Vec<usize> = (run.iter())
            .flat_map(|run| run.journal.tries(std::slice::from_ref(&red.name)))
            .map(|cycle| cycle.number)
            .collect(),
        dispute: Option<&'a str> = run.and_then(|run| run.journal.dispute_of(red)),
    }

    struct CycleJson<'a>(cycle: &'a Cycle) {
        number: usize = cycle.number,
        task: &'a str = &cycle.task.summary,
        red: &'a [String] = &cycle.red,
        hypothesis: &'a str = &cycle.hypothesis,
        files: &'a [String] = &cycle.files,
        diff: &'a str = &cycle.diff,
        outcome: CycleOutcome = cycle.outcome,
        turned_green: &'a [String] = &cycle.turned_green,
        remarks: &'a [String] = &cycle.remarks,
    }

    pub struct RepairedJson<'a>(subject: ReportSubject<'a>) {
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a str> = (subject.outcome == Outcome::Error).then_some(subject.ending),
        #[serde(flatten)]
        account: AccountJson<'a> = AccountJson::new(subject),
    }

    /// What `fix --dry-run` found.
    pub struct DiagnosedJson<'a>(subject: ReportSubject<'a>) {
        before: TalliesJson = TalliesJson::new(subject.summary()),
        clusters: Vec<ClusterJson<'a>> = ClusterJson::all(&subject.summary().clusters, false).collect(),
        red: Vec<RedJson<'a>> = failing_tests(subject),
        flaky: &'a [String] = &subject.summary().flaky,
        left_alone: Vec<ExcuseJson<'a>> = excuses(subject.summary()),
        not_proven: &'a [String] = &subject.summary().unproven,
        sandbox: Option<SandboxKind> = subject.environment().map(|sandbox| sandbox.kind),
    }

    pub struct RunsJson<'a>(runs: &'a [RunReport]) {
        /// Newest first.
        runs: Vec<ListedRunJson<'a>> = runs.iter().map(|run| ListedRunJson::new(&run.journal)).collect(),
    }

    pub struct ListedRunJson<'a>(journal: &'a Journal) {
        run: &'a Id = &journal.id,
        started: &'a str = &journal.started,
        driver: Driver = journal.driver,
        state: RunState = journal.state,
        cycles: usize = journal.cycles.len(),
        red: usize = journal.red().len(),
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "State2")]
enum StateJson {
    Run(RunState),
    Check(Outcome),
}

#[derive(Serialize, JsonSchema)]
struct ExcuseJson<'a> {
    name: &'a str,
    reason: &'a str,
}

fn excuses(summary: &RunSummary) -> Vec<ExcuseJson<'_>> {
    summary.left_alone.iter().map(|(name, reason)| ExcuseJson { name, reason }).collect()
}

fn failing_tests(subject: ReportSubject<'_>) -> Vec<RedJson<'_>> {
    subject.summary().red.iter().map(|red| RedJson::new(red, subject.run)).collect()
}
