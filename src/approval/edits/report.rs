//! The report of `approve`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::model::id::Id;
use crate::model::notice::PinChange;
use crate::model::outcome::{Environment, Outcome, SandboxKind};
use crate::model::record::FailsOnBug;
use crate::model::test::{Failure, FileResult};
use crate::ui::failures::placed_message;
use crate::ui::json::TestJson;
use crate::ui::terminal::Terminal;
use crate::ui::{Report, fields, merged, text};

/// An edit, with what a reviewer needs in order to judge it.
pub struct EditReview {
    pub id: Id,
    pub diff: String,
    /// The names that it changes, if it does nothing else.
    pub renames: Option<BTreeSet<(String, String)>>,
    pub remarks: Vec<String>,
    pub here: FileResult,
    pub fails_on_bug: FailsOnBug,
    pub on_witness: Vec<Failure>,
}

pub fn show_edits(
    reviews: &[EditReview],
    signers: Option<&PinChange>,
    environment: Option<&Environment>,
    terminal: &Terminal,
) {
    if let Some(change) = signers {
        terminal.warning("Edited", &change.path);
        change.diff.iter().for_each(|diff| terminal.diff(diff));
    }
    let mut shown = BTreeSet::new();
    for review in reviews {
        match review.renames.as_ref().filter(|renames| renames.is_subset(&shown)) {
            Some(renames) => {
                let renames =
                    Vec::from_iter(renames.iter().map(|(old, new)| format!("`{old}` to `{new}`")));
                terminal.warning(
                    "Edited",
                    format!("{}, only by the same rename: {}", review.id, renames.join(", ")),
                );
            }
            None => {
                terminal.warning("Edited", review.id.as_str());
                terminal.diff(&review.diff);
                shown.extend(review.renames.iter().flatten().cloned());
            }
        }
        review.remarks.iter().for_each(|remark| terminal.warning("Note", remark));
        match review.here.tests.iter().find(|result| result.status.is_red()).map(placed_message) {
            Some(message) => {
                terminal.bad("Here", format!("it fails: {}", text::first_line(&message)))
            }
            None => terminal.good("Here", "it passes"),
        }
        match &review.fails_on_bug {
            FailsOnBug::Proven => {
                terminal.good("On the bug", "it still fails, so it would catch the bug again")
            }
            FailsOnBug::Toothless => {
                let fact = "it passes where it used to fail, so it would not catch the bug again";
                terminal.bad("On the bug", fact)
            }
            FailsOnBug::Unproven { why } => {
                terminal.warning("On the bug", format!("unproven: {why}"))
            }
        }
    }
    terminal.ran(environment);
}

/// The result of a review. The edits themselves were shown before the question.
pub struct EditsReport {
    pub reviews: Vec<EditReview>,
    pub environment: Option<Environment>,
    /// The steps that followed, or the error that refused the edits.
    pub end: Box<dyn Report>,
}

impl Report for EditsReport {
    fn outcome(&self) -> Outcome {
        self.end.outcome()
    }

    fn show(&self, terminal: &Terminal) {
        self.end.show(terminal);
    }

    fn json(&self) -> Value {
        let edits = self.reviews.iter().map(|review| {
            let EditReview { id, diff, remarks, here, fails_on_bug: teeth, .. } = review;
            let tests = here.tests.iter().map(|result| TestJson::new(id, result, false)).collect();
            EditJson { id, diff, remarks, tests, teeth: teeth.name(), why: teeth.why() }
        });
        let sandbox = self.environment.as_ref().map(|environment| environment.kind);
        merged(self.end.json(), fields(EditsJson { edits: edits.collect(), sandbox }))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct EditsJson<'a> {
    edits: Vec<EditJson<'a>>,
    sandbox: Option<SandboxKind>,
}

#[derive(Serialize, JsonSchema)]
struct EditJson<'a> {
    id: &'a Id,
    diff: &'a str,
    remarks: &'a [String],
    tests: Vec<TestJson<'a>>,
    teeth: &'static str,
    why: Option<&'a str>,
}
