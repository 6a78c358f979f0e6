//! The terminal, prompts, progress, templates and the JSON envelope. It knows no feature.

pub mod action_log;
pub mod ask;
pub mod failures;
pub mod json;
pub mod json_shapes;
pub mod notices;
pub mod records;
pub mod source;
pub mod template;
pub mod terminal;
pub mod text;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::model::outcome::Outcome;
use crate::model::problem::help_for;
use json::{DocumentJson, FailedJson, PromptJson};
use terminal::Terminal;

pub const JSON_SCHEMA_VERSION: u32 = 1;

/// The result of a command, which can be shown as text or as JSON.
pub trait Report {
    fn outcome(&self) -> Outcome {
        Outcome::Pass
    }

    fn show(&self, terminal: &Terminal);

    /// A JSON object, whose fields are added to the envelope.
    fn json(&self) -> Value;
}

pub type Reply = Result<Box<dyn Report>>;

pub fn reply(report: impl Report + 'static) -> Reply {
    Ok(Box::new(report))
}

/// What `--json` prints. Later versions may add fields.
#[derive(Serialize, schemars::JsonSchema)]
pub struct Envelope<'a> {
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

pub fn in_envelope(command: &str, result: Outcome, fields: Value) -> String {
    let schema_version = JSON_SCHEMA_VERSION;
    let envelope = Envelope { schema_version, command, result, exit_code: result as u8, fields };
    let json = serde_json::to_string_pretty(&envelope).expect("our types have only string keys");
    format!("{}\n", text::escape_json(&json))
}

pub fn fields(wire: impl Serialize) -> Value {
    serde_json::to_value(wire).expect("our types have only string keys")
}

pub fn merged(mut first: Value, second: Value) -> Value {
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
        fields(FailedJson { error: format!("{self:#}"), help: help_for(self) })
    }
}

/// Text in a format of its own, such as a man page.
pub struct Document(pub String);

impl Report for Document {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.0);
    }

    fn json(&self) -> Value {
        fields(DocumentJson { text: &self.0 })
    }
}

/// Markdown that is meant for a coding agent.
pub struct Prompt(pub String);

impl Report for Prompt {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.0);
    }

    fn json(&self) -> Value {
        fields(PromptJson { prompt: &self.0 })
    }
}
