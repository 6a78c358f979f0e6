//! What the tools answer. Each reply is small, says what to do next, and points to files for the rest.

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::problem::problem;
use crate::model::repair::{BRIEF, RunReport, RunState};
use crate::model::report::{ActionLog, AddReport, CheckReport, State, StatusReport};
use crate::model::verdict::shorten;
use crate::ui::wire;

const MOST_LISTED: usize = 20;

fn few<T: serde::Serialize>(items: impl IntoIterator<Item = T>) -> Value {
    json!(items.into_iter().take(MOST_LISTED).collect::<Vec<_>>())
}

pub fn still_waiting(progress: &str) -> Value {
    json!({ "state": "still waiting", "progress": progress, "next": "call wait" })
}

pub fn done(state: &str, done: &ActionLog) -> Value {
    json!({ "state": state, "messages": few(done.steps.iter().map(|(verb, fact)| format!("{verb} {fact}"))) })
}

pub fn run(report: &RunReport) -> Value {
    let journal = &report.journal;
    let task = journal.task().filter(|_| journal.state.is_open());
    let last = journal.cycles.last().map(|cycle| {
        let remarks = few(cycle.remarks.iter().map(|remark| shorten(remark, 400)));
        json!({ "outcome": cycle.outcome, "turned_green": few(&cycle.turned_green), "remarks": remarks })
    });
    let next = match journal.state {
        RunState::Running if journal.was_just_rejected() => {
            "take back the edits that last_cycle.remarks names, fix the code, and call signal"
        }
        RunState::Running if task.is_none() => {
            "the working tree has not been run as it is now; call signal"
        }
        RunState::Running => "read the brief, edit the code, and call signal",
        RunState::Paused | RunState::Interrupted => "call start_run to continue",
        RunState::Fixed => "tell the user what you changed",
        RunState::Held => {
            "tell the user of the notices; if one is right, fix the cause and continue this run \
             with start_run"
        }
        RunState::Red | RunState::Aborted => "tell the user what is still red, and what you tried",
    };
    json!({
        "run": journal.id,
        "state": journal.state,
        "ending": journal.ending,
        "cycles": journal.cycles.len(),
        "max_cycles": journal.goal.max_cycles,
        "counts": journal.now.as_ref().map(wire::repair::Tallies::of),
        "sandbox": journal.now.as_ref().and_then(|now| Some(now.environment.as_ref()?.kind)),
        "red": journal.red().len(),
        "task": task.map(|task| {
            json!({ "cause": task.summary, "tests": few(&task.tests), "brief": format!("{}/{BRIEF}", report.dir) })
        }),
        "left_alone": few(journal.now.iter().flat_map(|now| now.left_alone.keys())),
        "last_cycle": last,
        "notices": few(journal.now.iter().flat_map(|now| &now.notices).map(|it| format!("{}: {}", it.heading(), it.message))),
        "next": next,
    })
}

pub fn runs(runs: &[RunReport]) -> Value {
    json!({ "runs": few(runs.iter().map(|run| wire::repair::ListedRun::new(&run.journal))) })
}

pub fn failure(report: &RunReport, typed: &str) -> Result<Value> {
    let red = report.journal.red_named(typed).ok_or_else(|| {
        let names = few(report.journal.red().iter().map(|red| &red.name));
        problem(format!("no red test is called `{typed}`"), format!("these are red: {names}"))
    })?;
    Ok(json!(wire::repair::Red::new(red, Some(report))))
}

pub fn status(status: &StatusReport, current: Option<&RunReport>) -> Value {
    let those =
        |wanted: State| status.tests.iter().filter(move |it| it.1 == wanted).map(|it| &it.0);
    json!({
        "kept": status.tests.len() - those(State::Retired).count(),
        "green": those(State::Green).count(),
        "unchecked": those(State::Unchecked).count(),
        "red": few(those(State::Red)),
        "changed": few(those(State::Changed)),
        "deferred": few(those(State::Deferred)),
        "disputed": few(status.disputes.iter().map(|dispute| &dispute.id)),
        "inbox": status.inbox.len() + status.dropped_in,
        "run": current.map(run),
    })
}

pub fn submitted(report: &AddReport) -> Value {
    let Some(finding) = report.findings.first() else {
        return json!({ "id": report.already_kept.first(), "status": "already-kept" });
    };
    let (candidate, trial) = (&finding.candidate, finding.candidate.trial.as_ref());
    let cases = finding.result.iter().flat_map(|result| &result.cases);
    let words =
        cases.filter(|case| case.status.is_red()).map(|case| match case.status.shows_a_bug() {
            true => shorten(&case.message, 1000),
            false => shorten(&format!("{}\n{}", case.message, case.output), 3000),
        });
    json!({
        "id": candidate.id,
        "status": trial.map(|trial| trial.status),
        "base": trial.and_then(|trial| trial.base),
        "message": words.into_iter().next(),
        "hints": few(finding.hints.iter().map(|hint| format!("line {}: {}", hint.line, hint.message))),
        "path": format!(".keep/inbox/{}.rs", candidate.id),
        "next": "a person reads it with `cargo keep triage`; to correct it, submit it again with this id",
    })
}

pub fn refusal(check: &CheckReport) -> anyhow::Error {
    if check.changes.is_empty() {
        return problem("no test is kept", "pass `suite: true` to repair the project's own tests");
    }
    let changes: Vec<&str> =
        check.changes.iter().take(MOST_LISTED).map(|it| it.message.as_str()).collect();
    problem(
        format!("nothing was run, since {}", changes.join("; ")),
        format!("restore it with `{}`; call dispute if a test is wrong", check.restoring_command()),
    )
}
