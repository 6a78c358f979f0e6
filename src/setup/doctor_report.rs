//! The result of `doctor`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::model::verdict::Outcome;
use crate::ui::terminal::{Terminal, Tone};
use crate::ui::{Report, fields};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    Warning,
    Problem,
}

pub struct Diagnosis {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    pub help: Option<String>,
}

impl Report for Vec<Diagnosis> {
    fn outcome(&self) -> Outcome {
        if self.iter().any(|found| found.health == Health::Problem) {
            Outcome::Error
        } else {
            Outcome::Pass
        }
    }

    fn show(&self, terminal: &Terminal) {
        for found in self {
            let (verb, tone) = match found.health {
                Health::Ok => ("Ok", Tone::Good),
                Health::Warning => ("Warning", Tone::Warning),
                Health::Problem => ("Problem", Tone::Bad),
            };
            let help =
                found.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
            terminal.status(verb, tone, format!("{}: {}{help}", found.subject, found.detail));
        }
    }

    fn json(&self) -> Value {
        let checks = self.iter().map(|found| DiagnosisJson {
            name: found.subject,
            status: found.health,
            message: &found.detail,
            help: found.help.as_deref(),
        });
        let error = self
            .iter()
            .find(|found| found.health == Health::Problem)
            .map(|found| found.detail.as_str());
        fields(DiagnosesJson { checks: checks.collect(), error })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct DiagnosesJson<'a> {
    pub checks: Vec<DiagnosisJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct DiagnosisJson<'a> {
    pub name: &'a str,
    pub status: Health,
    pub message: &'a str,
    pub help: Option<&'a str>,
}
