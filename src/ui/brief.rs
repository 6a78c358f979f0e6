//! The Markdown brief for whoever fixes the code.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::template::render_own;
use super::terminal::Terminal;
use super::{Report, check, fields, wire};
use crate::model::assignment::Assignment;
use crate::model::candidate::Decision;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::problem;
use crate::model::report::{Brief, BriefTest};
use crate::model::verdict::{Case, shorten_middle};

/// What a template can use. `docs/commands.md` lists it, and users' templates depend on it.
#[derive(Serialize)]
struct Variables<'a> {
    tests: Vec<Test<'a>>,
    intended: Vec<Intended<'a>>,
    hints: &'a [String],
}

#[derive(Serialize)]
struct Test<'a> {
    id: &'a str,
    path: String,
    package: &'a str,
    finding: &'a str,
    source: &'a str,
    dispute: Option<&'a str>,
    failures: Vec<Failure<'a>>,
}

#[derive(Serialize)]
struct Failure<'a> {
    name: &'a str,
    status: &'static str,
    message: String,
}

#[derive(Serialize)]
struct Intended<'a> {
    id: &'a str,
    text: String,
}

pub struct Prompt(pub String);

pub fn render(brief: &Brief) -> Result<Prompt> {
    let variables = Variables {
        tests: brief.red.iter().map(test).collect(),
        intended: brief.intended.iter().map(intended).collect(),
        hints: &brief.hints,
    };
    let template = brief.template.as_deref().unwrap_or(include_str!("../../templates/prompt.md"));
    let rendered = super::template::render("the prompt template", template, &variables);
    let rendered = rendered.map_err(|error| {
        problem(
            format!("cannot fill in the template: {error}"),
            "`cargo keep prompt --print-template` shows one that works",
        )
    })?;
    Ok(Prompt(rendered))
}

/// What an agent is told.
pub fn assignment(assignment: Assignment<'_>) -> Result<String> {
    Ok(match assignment {
        Assignment::Repair(task) => {
            render_own("fix.md", include_str!("../../templates/agents/fix.md"), task)
        }
        Assignment::Write(task) => {
            render_own("review.md", include_str!("../../templates/agents/review.md"), task)
        }
    }?)
}

impl Prompt {
    pub fn built_in_template() -> Self {
        Self(include_str!("../../templates/prompt.md").to_owned())
    }
}

fn test(test: &BriefTest) -> Test<'_> {
    let message = |case: &Case| {
        case.compiler_output()
            .map_or_else(|| check::placed_message(case), |output| shorten_middle(output, 4000))
    };
    Test {
        id: test.id.as_str(),
        path: StoreArea::Kept.path(&test.id, TestFileRef::Test),
        package: &test.package,
        finding: &test.finding,
        source: &test.source,
        dispute: test.dispute.as_deref(),
        failures: test
            .cases
            .iter()
            .map(|case| Failure {
                name: &case.name,
                status: case.status.words(),
                message: message(case),
            })
            .collect(),
    }
}

fn intended(decision: &Decision) -> Intended<'_> {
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
    Intended { id: decision.id.as_str(), text: lines.join("\n") }
}

impl Report for Prompt {
    fn show(&self, terminal: &Terminal) {
        terminal.verbatim(&self.0);
    }

    fn json(&self) -> Value {
        fields(wire::Prompt { prompt: &self.0 })
    }
}
