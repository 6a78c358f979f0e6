//! `cargo keep schema`: the JSON Schemas of our files and of `--json`.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::approval::EditsJson;
use crate::check::json::CheckJson;
use crate::flake::LogComparison;
use crate::flake::json::FlakeJson;
use crate::hooks::PushJson;
use crate::inbox::report::{AcceptReport, AddReport, InboxJson, ReviewReport};
use crate::nearby::NearbyJson;
use crate::prove::ProofsJson;
use crate::repair::json::{AccountJson, DiagnosedJson, RepairedJson, RunsJson};
use crate::report::ChangeJson;
use crate::setup::DoctorReport;
use crate::status::{OverviewJson, ShownCandidateJson, ShownJson};
use crate::store::schemas;
use crate::suite::json::SuiteJson;
use crate::ui::action_log::ActionLog;
use crate::ui::json::{DocumentJson, FailedJson, PromptJson};
use crate::ui::{Document, Envelope};

/// Lists, for each command, the shapes that its output can have besides that of an error.
macro_rules! shapes {
    ($generator:ident: $($commands:literal => $($shape:ty),+;)+) => {
        [$(($commands, vec![$($generator.subschema_for::<$shape>()),+])),+]
    };
}

fn of_output() -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let failed = generator.subschema_for::<FailedJson>();
    let shapes = shapes! { generator:
        "status" => OverviewJson;
        "add" => AddReport;
        "triage" => InboxJson, ActionLog;
        "accept" => AcceptReport, EditsJson, ActionLog;
        "approve" => EditsJson;
        "check" => CheckJson;
        "prompt" => PromptJson, CheckJson;
        "show" => ShownJson, ShownCandidateJson;
        "prove" => ProofsJson, NearbyJson, AddReport, CheckJson;
        "suite" => SuiteJson, ActionLog;
        "flake" => FlakeJson, LogComparison;
        "review" => ReviewReport, PromptJson;
        "fix" => RepairedJson, DiagnosedJson, PromptJson, ActionLog, CheckJson;
        "report" => AccountJson, ChangeJson, RunsJson, ActionLog;
        "doctor" => DoctorReport;
        "hook" => PushJson, ActionLog;
        "completions schema" => DocumentJson;
        "restore discard edit retire defer promote dispute mcp init resolve clean demo" => ActionLog;
    };
    let tests = shapes.map(|(commands, mut shapes)| {
        shapes.push(failed.clone());
        let commands: Vec<&str> = commands.split(' ').collect();
        json!({ "if": { "properties": { "command": { "enum": commands } } }, "then": { "anyOf": shapes } })
    });
    let mut schema = generator.into_root_schema_for::<Envelope<'_>>();
    schema.insert("title".into(), "cargo keep --json".into());
    schema.insert("allOf".into(), tests.to_vec().into());
    schema.into()
}

/// Print the JSON Schema of a file or of `--json`
#[derive(clap::Args)]
pub struct SchemaArgs {
    /// What to describe
    #[arg(ignore_case = true)]
    subject: SchemaSubject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaSubject {
    Manifest,
    Config,
    Findings,
    Output,
}

pub fn run(args: &SchemaArgs) -> Document {
    let schema = match args.subject {
        SchemaSubject::Manifest => schemas::of_manifest(),
        SchemaSubject::Config => schemas::of_config(),
        SchemaSubject::Findings => schemas::of_findings(),
        SchemaSubject::Output => of_output(),
    };
    // The definitions are named without the suffix that tells our JSON types from the working ones.
    Document(format!("{schema:#}\n").replace("Json\"", "\""))
}
