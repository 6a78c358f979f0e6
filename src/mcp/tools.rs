//! The tools and their arguments. Clients depend on these. None can triage, accept, retire or defer.

use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::model::id::Id;
use crate::model::problem::{find_typo, problem};

/// The argument, taken by every tool, that names the worktree in which the client works.
pub const CWD: &str = "cwd";

/// Defines each tool by its name, whether it only reads, its variant of `Call`, its arguments and its description.
macro_rules! tools {
    ($($name:literal, $reads:literal, $variant:ident($arguments:ty), $description:literal;)+) => {
        pub enum Call {
            $($variant($arguments)),+
        }

        pub fn all() -> Vec<Tool> {
            vec![$(
                with_cwd(Tool::new($name, $description, JsonObject::new()).with_input_schema::<$arguments>())
                    .annotate(ToolAnnotations::new().read_only($reads).destructive(false).open_world(false))
            ),+]
        }

        /// Returns `None` if there is no such tool.
        pub fn parse(name: &str, arguments: JsonObject) -> Option<Result<Call>> {
            if let Err(error) = require_no_typo(all().iter().find(|tool| tool.name == name)?, &arguments) {
                return Some(Err(error));
            }
            let call = match name {
                $($name => serde_json::from_value(arguments.into()).map(Call::$variant),)+
                _ => return None,
            };
            Some(call.map_err(|error| {
                problem(format!("`{name}` cannot take these arguments: {error}"), "see the tool's input schema")
            }))
        }
    };
}

fn with_cwd(mut tool: Tool) -> Tool {
    let description = "Your working directory, if you have moved to another git worktree. Later calls stay there.";
    let properties = Arc::make_mut(&mut tool.input_schema).entry("properties").or_insert(json!({}));
    properties[CWD] = json!({ "type": "string", "description": description });
    tool
}

fn require_no_typo(tool: &Tool, arguments: &JsonObject) -> Result<()> {
    let known =
        tool.input_schema.get("properties").and_then(|it| it.as_object()).unwrap_or(arguments);
    let [given, known] =
        [arguments, known].map(|object| Vec::from_iter(object.keys().map(String::as_str)));
    let Some((typed, meant)) = find_typo(&given, &known) else { return Ok(()) };
    Err(problem(
        format!("`{}` has no argument `{typed}`", tool.name),
        format!("did you mean `{meant}`?"),
    ))
}

tools! {
    "status", true, Status(Nothing), "Where the kept tests and the current run stand. It runs nothing.";
    "submit_candidate", false, Submit(Submit),
        "Put a Rust test that shows a bug in the inbox, and run it 3 times. A person decides whether it is kept.";
    "start_run", false, Start(Start),
        "Start a repair, or continue the one that is open. It runs the tests, and gives the cause to work on and a brief.";
    "wait", true, Wait(Wait), "Wait for the result of a call that answered \"still waiting\".";
    "failure", true, Failure(ShowFailure), "One red test of the run in detail, with its log.";
    "signal", false, Signal(Signal),
        "Say that your edits to the working tree are ready. It runs everything, and uses up one cycle.";
    "dispute", false, Dispute(DisputeTest),
        "Say that a test is wrong. This ends work on it and leaves it to a person; its verdict does not change.";
    "pause", false, Pause(Nothing), "Let go of the run. You or another client can continue it with start_run.";
    "abort", false, Abort(Abort), "End the run for good. The working tree stays as it is.";
    "list_runs", true, Runs(Nothing), "The newest runs of this checkout.";
}

#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

#[derive(Deserialize, JsonSchema)]
pub struct Submit {
    /// The text of a Rust test file.
    pub source: String,
    /// The bug, in words.
    #[serde(default)]
    pub finding: String,
    /// A name for it, such as `discount_over_100`.
    #[schemars(with = "Option<String>")]
    pub id: Option<Id>,
    /// What a person must decide, if the right behaviour is not clear.
    #[serde(default)]
    pub question: String,
    /// The package to run it in.
    pub package: Option<String>,
    /// Features to switch on.
    #[serde(default)]
    pub features: Vec<String>,
    /// The source file whose private items it uses, from the workspace root.
    pub module: Option<String>,
    /// A commit to run it on too.
    pub base: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Start {
    /// The start of the id of a run to continue.
    pub run: Option<String>,
    /// Repair the project's own failing tests, as well as the kept ones.
    #[serde(default)]
    pub suite: bool,
    /// Leave alone the project's tests that fail on this commit too.
    pub base: Option<String>,
    /// Also run the end-to-end command.
    #[serde(default)]
    pub e2e: bool,
    /// How many signals the run may take. The default is 5.
    #[schemars(range(min = 1, max = 30))]
    pub max_iterations: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Wait {
    /// How long to wait. The default, and the most, is 50.
    pub seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Failure")]
pub struct ShowFailure {
    /// The test's name as the run gives it, or a kept test's id.
    pub test: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Signal {
    /// What you take the cause to be, and what you changed. It goes into the journal.
    pub hypothesis: String,
    /// `rerun` runs everything on the working tree. `restart` also forgets the results of earlier trees and runs
    /// those again, for when something outside the repository has changed.
    #[serde(default)]
    pub kind: SignalKind,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum SignalKind {
    #[default]
    Rerun,
    Restart,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Dispute")]
pub struct DisputeTest {
    /// A kept test's id, or the name of a red test in the run.
    pub test: String,
    /// Why the test is wrong.
    pub reason: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Abort {
    /// It must be true.
    #[serde(default)]
    pub confirm: bool,
}
