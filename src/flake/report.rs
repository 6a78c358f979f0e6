//! The result of `flake`.

use serde_json::Value;

use super::json::FlakeJson;
use crate::model::flake::{Cause, Conclusion, ConditionRuns};
use crate::model::outcome::{Environment, Outcome};
use crate::model::test::Status;
use crate::ui::failures::explain_failure;
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::text::prefixed;
use crate::ui::{Report, fields};

const MOST_NAMED: usize = 8;

pub struct FlakeReport {
    pub test: String,
    pub tallies: Vec<ConditionRuns>,
    /// The smallest set of siblings that was found to matter.
    pub siblings: Vec<String>,
    /// The files and processes that one run leaves.
    pub left_behind: Vec<String>,
    pub conclusion: Conclusion,
    pub reproduce: Option<String>,
    pub environment: Environment,
    pub seconds: f64,
}

impl FlakeReport {
    pub fn has_runs(&self) -> bool {
        self.tallies.iter().any(|tally| tally.runs() > 0)
    }
}

impl Report for FlakeReport {
    fn outcome(&self) -> Outcome {
        match self.tallies.iter().any(|tally| !tally.failures.is_empty()) {
            true => Outcome::Fail,
            false if !self.has_runs() => Outcome::Error,
            false => Outcome::Pass,
        }
    }

    fn show(&self, terminal: &Terminal) {
        let Self { test, environment, seconds, conclusion, .. } = self;
        terminal.good("Examined", format!("{test} {environment} for {seconds:.0}s"));
        for tally in &self.tallies {
            let condition = tally.condition.description();
            let share = format!("{}/{}", tally.failures.len(), tally.runs());
            match (tally.passed, tally.failures.len()) {
                (0, 0) => terminal.neutral("Untried", condition),
                (_, 0) => terminal.good(&share, format!("failed {condition}")),
                _ => terminal
                    .bad(&share, format!("failed {condition}{}", prefixed(": ", &kinds(tally)))),
            }
        }
        let siblings = if self.siblings.len() == 1 { "Culprit" } else { "Culprits" };
        for (verb, names) in [(siblings, &self.siblings), ("Leaves", &self.left_behind)] {
            if names.len() > MOST_NAMED {
                let named = names[..MOST_NAMED].join(", ");
                terminal.neutral(verb, format!("{named} and {} more", names.len() - MOST_NAMED));
            } else if !names.is_empty() {
                terminal.neutral(verb, names.join(", "));
            }
        }
        let is_sound = self.outcome() == Outcome::Pass && conclusion.cause == Cause::NotFlaky;
        let fact = format!("{}: {}", conclusion.cause.name(), conclusion.evidence);
        terminal.status("Cause", if is_sound { Tone::Good } else { Tone::Warning }, fact);
        let shown = self.tallies.iter().find(|tally| Some(tally.condition) == conclusion.shown_by);
        if let Some(failure) = shown.and_then(|tally| tally.failures.first()) {
            explain_failure(failure, terminal);
        }
        self.reproduce.iter().for_each(|command| terminal.neutral("Reproduce", command));
        conclusion.remedy.iter().for_each(|remedy| terminal.help(remedy));
    }

    fn json(&self) -> Value {
        fields(FlakeJson::new(self))
    }
}

/// Counts the failures of each kind.
fn kinds(tally: &ConditionRuns) -> String {
    let statuses = [Status::Failed, Status::TimedOut, Status::Crashed, Status::LeftEarly];
    let counts = statuses.into_iter().map(|status| tally.failed_with(status));
    let kinds = counts.zip(["assertion", "timeout", "signal", "exit code"]);
    Vec::from_iter(kinds.filter(|(n, _)| *n > 0).map(|(n, kind)| format!("{n} by {kind}")))
        .join(", ")
}
