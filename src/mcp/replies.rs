//! The replies of the tools. Each reply is small, says what to do next, and points to files for the rest.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::check::NothingRan;
use crate::inbox::report::AddReport;
use crate::model::id::Id;
use crate::model::outcome::{shorten, shorten_middle};
use crate::model::problem::{help_for, problem};
use crate::model::repair::{BRIEF, RunState};
use crate::repair::RunReport;
use crate::repair::json::{ListedRunJson, RedJson, TalliesJson};
use crate::status::{KeptState, StatusReport};
use crate::ui::action_log::{ActionLog, Step};
use crate::workspace::TestPlace;

const MOST_LISTED: usize = 20;
const LONGEST_QUOTE: usize = 6000;

fn few<T: serde::Serialize>(items: impl IntoIterator<Item = T>) -> Value {
    json!(items.into_iter().take(MOST_LISTED).collect::<Vec<_>>())
}

/// Reads one of a run's files, for a client that may not read outside its workspace.
fn quoted(path: &str) -> Option<String> {
    Some(shorten_middle(&std::fs::read_to_string(path).ok()?, LONGEST_QUOTE))
}

pub fn still_waiting(progress: &str) -> Value {
    json!({ "state": "still waiting", "progress": progress, "next": "call wait" })
}

pub fn steps(state: &str, log: &ActionLog) -> Value {
    let sentence = |step: &Step| {
        // The verb is the step's name in JSON, since the word at the terminal may change.
        let mut verb = json!(step.action).as_str().unwrap_or_default().to_owned();
        verb[..1].make_ascii_uppercase();
        format!("{verb} {}", step.message)
    };
    json!({ "state": state, "messages": few(log.steps.iter().map(sentence)) })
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
        "counts": journal.now.as_ref().map(TalliesJson::new),
        "sandbox": journal.now.as_ref().and_then(|now| Some(now.environment.as_ref()?.kind)),
        "red": journal.red().len(),
        "task": task.map(|task| {
            let brief = format!("{}/{BRIEF}", report.dir);
            json!({ "cause": task.summary, "tests": few(&task.tests), "brief": brief, "brief_text": quoted(&brief) })
        }),
        "left_alone": few(journal.now.iter().flat_map(|now| now.left_alone.keys())),
        "last_cycle": last,
        "notices": few(journal.now.iter().flat_map(|now| &now.notices).map(|notice| format!("{}: {}", notice.heading(), notice.message))),
        "next": next,
    })
}

pub fn runs(runs: &[RunReport]) -> Value {
    json!({ "runs": few(runs.iter().map(|run| ListedRunJson::new(&run.journal))) })
}

pub fn failure(report: &RunReport, typed: &str, places: &BTreeMap<Id, TestPlace>) -> Result<Value> {
    let red = report.journal.red_named(typed).ok_or_else(|| {
        let names = few(report.journal.red().iter().map(|red| &red.name));
        problem(format!("no red test is called `{typed}`"), format!("these are red: {names}"))
    })?;
    let mut reply = json!(RedJson::new(red, Some(report)));
    reply["log_text"] = json!(reply["log"].as_str().and_then(quoted));
    reply["kept"] = json!(red.id.as_ref().and_then(|id| places.get(id)));
    Ok(reply)
}

pub fn status(
    status: &StatusReport,
    current: Option<&RunReport>,
    places: &BTreeMap<Id, TestPlace>,
) -> Value {
    let worst_first = [
        KeptState::Changed,
        KeptState::Red,
        KeptState::Deferred,
        KeptState::Unchecked,
        KeptState::Green,
    ];
    let tests =
        worst_first.into_iter().flat_map(|state| status.in_state(state)).filter_map(|test| {
            let TestPlace { name, path, .. } = places.get(&test.id)?;
            Some(json!({ "id": test.id, "state": test.state, "name": name, "path": path }))
        });
    let in_state = |state| status.in_state(state).map(|test| &test.id);
    json!({
        "kept": status.tests.len() - in_state(KeptState::Retired).count(),
        "green": in_state(KeptState::Green).count(),
        "unchecked": in_state(KeptState::Unchecked).count(),
        "red": few(in_state(KeptState::Red)),
        "changed": few(in_state(KeptState::Changed)),
        "deferred": few(in_state(KeptState::Deferred)),
        "tests": few(tests),
        "disputed": few(status.disputes.iter().map(|dispute| &dispute.id)),
        "inbox": status.inbox.len() + status.dropped_in,
        "run": current.map(run),
    })
}

pub fn submitted(report: &AddReport) -> Value {
    let Some(finding) = report.findings.first() else {
        return json!({ "id": report.already_kept.first(), "status": "already-kept" });
    };
    let candidate = &finding.candidate;
    let trial = candidate.trial.as_ref();
    let mut results = finding.result.iter().flat_map(|result| &result.tests);
    let message = results.find(|result| result.status.is_red()).map(|result| {
        match result.status.shows_a_bug() {
            true => shorten(&result.message, 1000),
            false => shorten(&format!("{}\n{}", result.message, result.output), 3000),
        }
    });
    json!({
        "id": candidate.id,
        "status": trial.map(|trial| trial.status),
        "base": trial.and_then(|trial| trial.base),
        "message": message,
        "hints": few(finding.hints.iter().map(|hint| format!("line {}: {}", hint.line, hint.message))),
        "path": format!(".keep/inbox/{}.rs", candidate.id),
        "next": "a person reads it with `cargo keep triage`; to correct it, submit it again with this id",
    })
}

pub fn error(error: anyhow::Error) -> String {
    let error = for_client(error);
    let help = help_for(&error).map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    format!("{error:#}{help}")
}

/// Rewords a refusal of the pins in terms of the tools, and passes on any other error.
fn for_client(error: anyhow::Error) -> anyhow::Error {
    let Some(NothingRan(check)) = error.downcast_ref() else { return error };
    if check.changes().is_empty() {
        return problem("no test is kept", "pass `suite: true` to repair the project's own tests");
    }
    let changes = check.changes().iter().take(MOST_LISTED).map(|change| change.message.as_str());
    let message = format!("nothing was run, since {}", Vec::from_iter(changes).join("; "));
    problem(message, format!("{}; call dispute if a test is wrong", check.way_back()))
}
