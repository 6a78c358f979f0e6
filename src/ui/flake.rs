//! The result of `flake`, in words.

use serde_json::Value;

use super::terminal::{Terminal, Tone};
use super::{Report, check, fields, wire};
use crate::model::flake::{Cause, FlakeReport, Tally};
use crate::model::verdict::Outcome;

const MOST_NAMED: usize = 8;

impl Report for FlakeReport {
    fn outcome(&self) -> Outcome {
        FlakeReport::outcome(self)
    }

    fn show(&self, terminal: &Terminal) {
        let Self { test, environment, seconds, conclusion, .. } = self;
        terminal.status("Examined", Tone::Good, &format!("{test} {environment} for {seconds:.0}s"));
        for tally in &self.tallies {
            let (verb, tone) = match (tally.passed, tally.failures.len()) {
                (0, 0) => ("Untried".to_owned(), Tone::Neutral),
                (passed, 0) => (format!("{passed} passed"), Tone::Good),
                (_, failed) => (format!("{failed} failed"), Tone::Bad),
            };
            terminal.status(
                &verb,
                tone,
                &format!("{}{}", tally.condition.words(), failures_in_words(tally)),
            );
        }
        for (verb, names) in [("Siblings", &self.siblings), ("Leaves", &self.left_behind)] {
            if !names.is_empty() {
                let more = names
                    .len()
                    .checked_sub(MOST_NAMED + 1)
                    .map(|more| format!(" and {} more", more + 1));
                let named = names[..names.len().min(MOST_NAMED)].join(", ");
                terminal.status(
                    verb,
                    Tone::Neutral,
                    &format!("{named}{}", more.unwrap_or_default()),
                );
            }
        }
        let tone = if self.outcome() == Outcome::Pass && conclusion.cause == Cause::NotFlaky {
            Tone::Good
        } else {
            Tone::Warning
        };
        terminal.status(
            "Cause",
            tone,
            &format!("{}: {}", conclusion.cause.name(), conclusion.evidence),
        );
        let shown = self.tallies.iter().find(|tally| Some(tally.condition) == conclusion.shown_by);
        shown
            .and_then(|tally| tally.failures.first())
            .inspect(|case| check::explain_case(case, terminal));
        self.reproduce
            .iter()
            .for_each(|command| terminal.status("Reproduce", Tone::Neutral, command));
        conclusion.remedy.iter().for_each(|remedy| terminal.help(remedy));
    }

    fn json(&self) -> Value {
        fields(wire::own::Flake::from(self))
    }
}

fn failures_in_words(tally: &Tally) -> String {
    let kinds = tally.kinds().into_iter().zip(["assertion", "timeout", "signal", "exit code"]);
    let kinds: Vec<String> =
        kinds.filter(|(n, _)| *n > 0).map(|(n, kind)| format!("{n} by {kind}")).collect();
    if kinds.is_empty() {
        String::new()
    } else {
        format!(" (of {} runs; {})", tally.runs(), kinds.join(", "))
    }
}
