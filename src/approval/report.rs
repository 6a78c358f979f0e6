//! Edits as a reviewer is shown them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::model::id::Id;
use crate::model::notice::Change;
use crate::model::record::FailsOnBug;
use crate::model::test::{Failure, FileResult};
use crate::model::verdict::{Environment, Outcome, SandboxKind};
use crate::ui::action_log::ActionLog;
use crate::ui::failures::placed_message;
use crate::ui::json::TestJson;
use crate::ui::terminal::Terminal;
use crate::ui::{Report, fields, merged, text};

/// An edit, with what a reviewer needs in order to judge it.
pub struct EditReview {
    pub id: Id,
    pub diff: String,
    /// Differences that no diff shows, such as a test name that is gone.
    pub remarks: Vec<String>,
    pub here: FileResult,
    pub teeth: FailsOnBug,
    pub on_witness: Vec<Failure>,
}

pub fn show_edits(
    reviews: &[EditReview],
    signers: Option<&Change>,
    environment: Option<&Environment>,
    terminal: &Terminal,
) {
    for change in signers.iter() {
        terminal.warning("Edited", &change.path);
        change.diff.iter().for_each(|diff| terminal.diff(diff));
    }
    for review in reviews {
        terminal.warning("Edited", review.id.as_str());
        terminal.diff(&review.diff);
        review.remarks.iter().for_each(|remark| terminal.warning("Note", remark));
        match review.here.tests.iter().find(|case| case.status.is_red()) {
            Some(case) => {
                terminal.bad("Here", format!("red: {}", text::first_line(&placed_message(case))))
            }
            None => terminal.good("Here", "green"),
        }
        match &review.teeth {
            FailsOnBug::Proven => terminal.good("On the bug", "red, so it keeps its teeth"),
            FailsOnBug::Toothless => terminal.bad(
                "On the bug",
                "it passes where it used to fail, so it would not catch the bug again",
            ),
            FailsOnBug::Unproven { why } => {
                terminal.warning("On the bug", format!("unproven: {why}"))
            }
        }
    }
    environment.inspect(|environment| terminal.good("Ran", &environment.to_string()));
}

/// The result of a review. The edits themselves were shown before the question.
pub struct EditsReport {
    pub reviews: Vec<EditReview>,
    pub environment: Option<Environment>,
    pub end: anyhow::Result<ActionLog>,
}

impl EditsReport {
    fn end(&self) -> &dyn Report {
        match &self.end {
            Ok(log) => log,
            Err(error) => error,
        }
    }
}

impl Report for EditsReport {
    fn outcome(&self) -> Outcome {
        self.end().outcome()
    }

    fn show(&self, terminal: &Terminal) {
        self.end().show(terminal);
    }

    fn json(&self) -> Value {
        let edits = self.reviews.iter().map(|review| EditJson {
            id: &review.id,
            diff: &review.diff,
            remarks: &review.remarks,
            tests: review
                .here
                .tests
                .iter()
                .map(|case| TestJson::new(&review.id, case, false))
                .collect(),
            teeth: review.teeth.name(),
            why: review.teeth.why(),
        });
        merged(
            self.end().json(),
            fields(EditsJson {
                edits: edits.collect(),
                sandbox: self.environment.as_ref().map(|environment| environment.kind),
            }),
        )
    }
}

#[derive(Serialize, JsonSchema)]
pub struct EditsJson<'a> {
    pub edits: Vec<EditJson<'a>>,
    pub sandbox: Option<SandboxKind>,
}

#[derive(Serialize, JsonSchema)]
pub struct EditJson<'a> {
    pub id: &'a Id,
    pub diff: &'a str,
    pub remarks: &'a [String],
    pub tests: Vec<TestJson<'a>>,
    pub teeth: &'static str,
    pub why: Option<&'a str>,
}
