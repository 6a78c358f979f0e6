//! The report of a command that only lists what it did.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::terminal::{Terminal, Tone};
use super::{Report, fields};

/// The kind of a step. Its name in JSON is a contract, while the word at the terminal may change.
#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    Answered,
    Approved,
    Deferred,
    Dismissed,
    Disputed,
    Drafted,
    Finished,
    Found,
    Holding,
    Marked,
    Merged,
    Promoted,
    Removed,
    Restored,
    Resumed,
    Retired,
    Skipped,
    Unchanged,
    Wrote,
}

#[derive(Serialize, JsonSchema)]
pub struct Step {
    #[schemars(with = "String")]
    pub action: StepKind,
    pub message: String,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Steps")]
pub struct ActionLog {
    pub steps: Vec<Step>,
    pub help: Vec<String>,
}

impl ActionLog {
    pub fn of(action: StepKind, message: impl Into<String>) -> Self {
        Self { steps: vec![Step { action, message: message.into() }], help: Vec::new() }
    }

    pub fn step(&mut self, action: StepKind, message: impl Into<String>) {
        self.steps.push(Step { action, message: message.into() });
    }

    pub fn with_help(mut self, help: &str) -> Self {
        self.help.push(help.to_owned());
        self
    }
}

impl Report for ActionLog {
    fn show(&self, terminal: &Terminal) {
        for Step { action, message } in &self.steps {
            let is_idle = matches!(action, StepKind::Unchanged | StepKind::Skipped);
            let tone = if is_idle { Tone::Neutral } else { Tone::Good };
            terminal.status(&action.to_string(), tone, message);
        }
        self.help.iter().for_each(|help| terminal.help(help));
    }

    fn json(&self) -> Value {
        fields(self)
    }
}
