//! `cargo keep prompt`: the Markdown brief for whoever fixes the code.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::args::CheckArgs;
use super::latest;
use crate::in_place::TestIndex;
use crate::model::candidate::{Answer, Decision};
use crate::model::id::Id;
use crate::model::outcome::shorten_middle;
use crate::model::problem::problem;
use crate::model::report::Dispute;
use crate::model::test::TestResult;
use crate::os::{file, text};
use crate::runner::{Job, causes};
use crate::store::KeepFiles;
use crate::trust::Kept;
use crate::ui::failures::{other_output, placed_message};
use crate::ui::json_shapes::json_shapes;
use crate::ui::{Prompt, template};
use crate::workspace::{Invocation, TestPlace};

const TEMPLATE: &str = ".keep/prompt.md";

const BUILT_IN_TEMPLATE: &str = include_str!("../../templates/prompt.md");

/// Print a Markdown brief, from the latest run, for whoever fixes the code
#[derive(clap::Args)]
pub struct PromptArgs {
    /// A template to use [default: .keep/prompt.md if there is one, else the built-in]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Print the built-in template, as a start for your own
    #[arg(long, conflicts_with = "template")]
    print_template: bool,
}

/// The variables of a template. `docs/commands.md` lists them, and users' templates depend on them.
#[derive(Serialize)]
struct PromptVariables<'a> {
    tests: Vec<PromptTest<'a>>,
    intended: Vec<IntendedBehaviour<'a>>,
    answers: &'a [Answer],
    hints: &'a [String],
}

json_shapes! {
    struct PromptTest<'a>(id: &'a Id, kept: &'a Kept, index: &TestIndex<'_>, red: &[&'a TestResult], dispute: Option<&'a Dispute>, note: &'a str) {
        id: &'a str = id.as_str(),
        #[serde(flatten)]
        place: TestPlace = TestPlace::of(index, id, &kept.pin().placement, &kept.test_files.source()),
        package: &'a str = &kept.pin().placement.package,
        finding: &'a str = &kept.head.content.finding,
        note: &'a str = note,
        source: String = kept.test_files.source(),
        dispute: Option<&'a str> = dispute.map(|dispute| &*dispute.reason),
        failures: Vec<PromptFailure<'a>> = red.iter().copied().map(PromptFailure::new).collect(),
    }

    struct PromptFailure<'a>(result: &'a TestResult) {
        name: &'a str = &result.test.name,
        status: &'static str = result.status.description(),
        message: String = (result.compiler_output())
            .map_or_else(|| placed_message(result), |output| shorten_middle(output, 4000)),
        output: Option<String> = (other_output(result).filter(|_| result.compiler_output().is_none()))
            .map(|output| shorten_middle(&output, 2000)),
    }
}

#[derive(Serialize)]
struct IntendedBehaviour<'a> {
    id: &'a str,
    text: String,
}

/// Fills in the template from the latest run, which is made now if a test has had none.
pub fn prompt(invocation: &Invocation, args: &PromptArgs) -> Result<Prompt> {
    if args.print_template {
        return Ok(Prompt(BUILT_IN_TEMPLATE.to_owned()));
    }
    let workspace = &invocation.workspace()?;
    let audit = workspace.audit(&workspace.lock()?)?;
    let mut seen = workspace.runs().history()?;
    if !audit.changes.is_empty()
        || audit.kept.is_empty()
        || audit.kept.keys().any(|id| latest(&audit, &seen, id).is_none())
    {
        super::check(workspace, &CheckArgs::default())?.require_pins()?;
        seen = workspace.runs().history()?;
    }
    let disputes = workspace.disputes(&workspace.lock()?)?;
    let snapshot = workspace.working_tree()?;
    let index = TestIndex::new(&snapshot);
    let mut tests = Vec::new();
    let mut jobs = Vec::new();
    let mut red_results = Vec::new();
    for (id, kept) in audit.kept.iter().filter(|(_, kept)| !kept.head.content.deferred) {
        let Some(latest) = latest(&audit, &seen, id).filter(|latest| latest.result.is_red()) else {
            continue;
        };
        let red = Vec::from_iter(latest.result.tests.iter().filter(|test| test.status.is_red()));
        let dispute = disputes.iter().find(|dispute| dispute.id == *id);
        let first = audit.restored.tests.get(id).and_then(|entry| entry.0.first());
        let note = first.map_or("", |accepted| &accepted.content.reason);
        tests.push(PromptTest::new(id, kept, &index, &red, dispute, note));
        jobs.push(Job::kept(id, kept.pin(), kept.test_files.clone()));
        red_results.extend(red);
    }
    let (name, bytes) = match &args.template {
        Some(path) => (path.display().to_string(), Some(file::read_input(path, 1 << 20)?)),
        None => (TEMPLATE.to_owned(), workspace.store.read(TEMPLATE)?),
    };
    let own_template = bytes.map(|bytes| text::decode(&bytes, &name)).transpose()?;
    let settled = workspace.store.settled()?;
    let decisions = settled.intended();
    let is_contained = workspace.is_contained();
    let jobs = Vec::from_iter(&jobs);
    let hints = &causes::hints(&workspace.project, &snapshot, is_contained, &red_results, &jobs)?;
    let intended = decisions.iter().map(intended).collect();
    let source = own_template.as_deref().unwrap_or(BUILT_IN_TEMPLATE);
    let help = "`cargo keep prompt --print-template` shows one that works";
    template::render(
        "the prompt template",
        source,
        &PromptVariables { tests, intended, answers: &settled.answers, hints },
    )
    .map(Prompt)
    .map_err(|error| problem(format!("cannot fill in the template {name}: {error}"), help))
}

fn intended(decision: &Decision) -> IntendedBehaviour<'_> {
    let mut text = format!("{}: {}", decision.id, decision.finding);
    for failure in &decision.failures {
        text += &format!("\nThe rejected test `{}` said: {}", failure.test, failure.message);
    }
    if !decision.note.is_empty() {
        text += &format!("\nWhy it is right: {}", decision.note);
    }
    IntendedBehaviour { id: decision.id.as_str(), text }
}
