//! `cargo keep prompt`: the Markdown brief for whoever fixes the code.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::args::CheckArgs;
use super::latest;
use crate::model::candidate::Decision;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::problem;
use crate::model::test::TestResult;
use crate::model::verdict::shorten_middle;
use crate::os::{file, text};
use crate::runner::{Job, causes};
use crate::store::KeepFiles;
use crate::ui::failures::placed_message;
use crate::ui::{Prompt, template};
use crate::workspace::Invocation;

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
    hints: &'a [String],
}

#[derive(Serialize)]
struct PromptTest<'a> {
    id: &'a str,
    path: String,
    package: &'a str,
    finding: &'a str,
    source: String,
    dispute: Option<&'a str>,
    failures: Vec<PromptFailure<'a>>,
}

#[derive(Serialize)]
struct PromptFailure<'a> {
    name: &'a str,
    status: &'static str,
    message: String,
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
    let mut tests = Vec::new();
    let mut jobs = Vec::new();
    let mut all_red = Vec::new();
    for (id, kept) in audit.kept.iter().filter(|(_, kept)| !kept.head.content.deferred) {
        let Some(latest) = latest(&audit, &seen, id).filter(|latest| latest.result.is_red()) else {
            continue;
        };
        let red = latest.result.tests.iter().filter(|case| case.status.is_red());
        tests.push(PromptTest {
            id: id.as_str(),
            path: StoreArea::Kept.path(id, TestFileRef::Test),
            package: &kept.pin().placement.package,
            finding: &kept.head.content.finding,
            source: kept.test_files.source(),
            dispute: disputes
                .iter()
                .find(|dispute| dispute.id == *id)
                .map(|dispute| &*dispute.reason),
            failures: red.clone().map(failure).collect(),
        });
        jobs.push(Job::kept(id, kept.pin(), kept.test_files.clone()));
        all_red.extend(red);
    }
    let own_template = match &args.template {
        Some(path) => Some(text::decode(&file::read(path)?, &path.display().to_string())?),
        None => workspace
            .store
            .read(TEMPLATE)?
            .map(|bytes| text::decode(&bytes, TEMPLATE))
            .transpose()?,
    };
    let decisions = workspace.store.settled()?.intended();
    let snapshot = workspace.working_tree()?;
    let jobs = Vec::from_iter(&jobs);
    let hints =
        causes::hints(&workspace.project, &snapshot, workspace.sandbox_kind(), &all_red, &jobs)?;
    let variables = PromptVariables {
        tests,
        intended: decisions.iter().map(intended).collect(),
        hints: &hints,
    };
    let source = own_template.as_deref().unwrap_or(BUILT_IN_TEMPLATE);
    template::render("the prompt template", source, &variables).map(Prompt).map_err(|error| {
        problem(
            format!("cannot fill in the template: {error}"),
            "`cargo keep prompt --print-template` shows one that works",
        )
    })
}

fn failure(case: &TestResult) -> PromptFailure<'_> {
    let compiler_output = case.compiler_output().map(|output| shorten_middle(output, 4000));
    let message = compiler_output.unwrap_or_else(|| placed_message(case));
    PromptFailure { name: &case.test.name, status: case.status.description(), message }
}

fn intended(decision: &Decision) -> IntendedBehaviour<'_> {
    let observed = decision
        .failures
        .iter()
        .map(|failure| format!("The rejected test `{}` said: {}", failure.test, failure.message));
    let note = Some(&decision.note)
        .filter(|note| !note.is_empty())
        .map(|note| format!("Why it is right: {note}"));
    let lines: Vec<String> = [format!("{}: {}", decision.id, decision.finding)]
        .into_iter()
        .chain(observed)
        .chain(note)
        .collect();
    IntendedBehaviour { id: decision.id.as_str(), text: lines.join("\n") }
}
