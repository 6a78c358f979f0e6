//! Reports as words, JSON, JUnit and Markdown, and the questions that a person is asked.
//! It knows nothing of how a result came about.

pub mod account;
pub mod ask;
pub mod brief;
mod check;
mod findings;
mod flake;
pub mod github;
pub mod junit;
mod notices;
mod overview;
pub mod repair;
pub mod review;
pub mod schema;
mod suite;
mod template;
pub mod terminal;
mod text;
pub mod triage;
pub mod wire;

use serde::Serialize;
use serde_json::Value;

use crate::model::problem::help_for;
use crate::model::report::ActionLog;
use crate::model::verdict::Outcome;
use terminal::{Terminal, Tone};

pub const JSON_SCHEMA_VERSION: u32 = 1;

/// What a command gives back.
pub trait Report {
    fn outcome(&self) -> Outcome {
        Outcome::Pass
    }

    fn show(&self, terminal: &Terminal);

    /// An object, whose fields follow those that every command has.
    fn json(&self) -> Value;
}

/// What `--json` prints. Later versions may add fields.
#[derive(Serialize, schemars::JsonSchema)]
struct Envelope<'a> {
    schema_version: u32,
    command: &'a str,
    result: Outcome,
    exit_code: u8,
    #[serde(flatten)]
    #[schemars(skip)]
    fields: Value,
}

/// Prints `report` in the form that was asked for.
pub fn deliver(terminal: &Terminal, command: &str, report: &dyn Report) {
    if !terminal.is_json() {
        return report.show(terminal);
    }
    terminal.verbatim(&in_envelope(command, report.outcome(), report.json()));
}

fn in_envelope(command: &str, result: Outcome, fields: Value) -> String {
    let envelope = Envelope {
        schema_version: JSON_SCHEMA_VERSION,
        command,
        result,
        exit_code: result as u8,
        fields,
    };
    let json = serde_json::to_string_pretty(&envelope).expect("our types have only string keys");
    format!("{}\n", text::disarm_json(&json))
}

fn fields(wire: impl Serialize) -> Value {
    serde_json::to_value(wire).expect("our types have only string keys")
}

fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

impl Report for anyhow::Error {
    fn outcome(&self) -> Outcome {
        Outcome::Error
    }

    fn show(&self, terminal: &Terminal) {
        terminal.error(&format!("{self:#}"), help_for(self).as_deref());
    }

    fn json(&self) -> Value {
        fields(wire::Failed { error: format!("{self:#}"), help: help_for(self) })
    }
}

impl Report for ActionLog {
    fn show(&self, terminal: &Terminal) {
        for (verb, fact) in &self.steps {
            terminal.status(
                verb,
                if matches!(*verb, "Unchanged" | "Skipped") { Tone::Neutral } else { Tone::Good },
                fact,
            );
        }
        self.help.iter().for_each(|help| terminal.help(help));
    }

    fn json(&self) -> Value {
        fields(wire::Steps::from(self))
    }
}

/// Text in a format of its own, such as a man page.
pub struct Document(pub String);

impl Report for Document {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.0);
    }

    fn json(&self) -> Value {
        fields(wire::Document { text: &self.0 })
    }
}

/// Either of two reports.
impl<A: Report, B: Report> Report for Result<A, B> {
    fn outcome(&self) -> Outcome {
        self.as_ref().map_or_else(B::outcome, A::outcome)
    }

    fn show(&self, terminal: &Terminal) {
        self.as_ref().map_or_else(|b| b.show(terminal), |a| a.show(terminal));
    }

    fn json(&self) -> Value {
        self.as_ref().map_or_else(B::json, A::json)
    }
}

/// What a command did, and the check that it made afterwards. Red is expected there, so it does not set the
/// exit code.
pub struct ThenChecked<R> {
    pub first: R,
    pub check: Option<crate::model::report::CheckReport>,
}

impl<R: Report> Report for ThenChecked<R> {
    fn outcome(&self) -> Outcome {
        match self.check.as_ref().map(Report::outcome) {
            Some(Outcome::TestsChanged) => Outcome::TestsChanged,
            _ => self.first.outcome(),
        }
    }

    fn show(&self, terminal: &Terminal) {
        self.first.show(terminal);
        if let Some(report) = &self.check {
            check::show(
                report,
                terminal,
                "red is expected until the bug is fixed; `cargo keep prompt` prints a brief for \
                 whoever fixes it",
            );
        }
    }

    fn json(&self) -> Value {
        merged(self.first.json(), self.check.as_ref().map(Report::json).unwrap_or_default())
    }
}
