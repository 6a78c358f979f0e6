//! The JSON Schema of `--json`.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::wire::{self, own, repair};

/// For each command, the shapes that its fields can have besides that of an error.
macro_rules! shapes {
    ($generator:ident: $($commands:literal => $($shape:ty),+;)+) => {
        [$(($commands, vec![$($generator.subschema_for::<$shape>()),+])),+]
    };
}

pub fn of_output() -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let failed = generator.subschema_for::<wire::Failed>();
    let shapes = shapes! { generator:
        "status" => wire::Overview;
        "add" => wire::Added;
        "triage" => wire::Inbox, wire::Steps;
        "accept" => wire::Accepted, wire::Edits, wire::Steps;
        "check" => wire::Check;
        "prompt" => wire::Prompt, wire::Check;
        "show" => wire::Shown, wire::ShownCandidate;
        "prove" => wire::Proofs, wire::Check;
        "suite" => own::Suite, wire::Steps;
        "flake" => own::Flake;
        "review" => wire::Written, wire::Prompt;
        "fix" => repair::Repaired, repair::Diagnosed, wire::Prompt, wire::Steps, wire::Check;
        "report" => repair::Account, repair::Runs, wire::Steps;
        "doctor" => wire::Diagnoses;
        "hook" => wire::Push, wire::Steps;
        "completions schema" => wire::Document;
        "edit retire defer promote dispute mcp init resolve clean demo" => wire::Steps;
    };
    let cases = shapes.map(|(commands, mut shapes)| {
        shapes.push(failed.clone());
        let commands: Vec<&str> = commands.split(' ').collect();
        json!({ "if": { "properties": { "command": { "enum": commands } } }, "then": { "anyOf": shapes } })
    });
    let mut schema = generator.into_root_schema_for::<super::Envelope<'_>>();
    schema.insert("title".into(), "cargo keep --json".into());
    schema.insert("allOf".into(), cases.to_vec().into());
    schema.into()
}
