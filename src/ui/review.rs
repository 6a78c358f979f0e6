//! Edits for a reviewer, and the results of `prove`.

use serde_json::Value;

use super::terminal::{Terminal, Tone};
use super::{Report, check, fields, text, wire};
use crate::model::notice::Change;
use crate::model::record::FailsOnBug;
use crate::model::report::{ActionLog, EditReview, ProveReport};
use crate::model::verdict::{Environment, Outcome};

pub fn show_edits(
    reviews: &[EditReview],
    signers: Option<&Change>,
    environment: Option<&Environment>,
    terminal: &Terminal,
) {
    for change in signers.iter() {
        terminal.status("Edited", Tone::Warning, &change.path);
        change.diff.iter().for_each(|diff| terminal.diff(diff));
    }
    for review in reviews {
        terminal.status("Edited", Tone::Warning, review.id.as_str());
        terminal.diff(&review.diff);
        review.remarks.iter().for_each(|remark| terminal.status("Note", Tone::Warning, remark));
        match review.here.cases.iter().find(|case| case.status.is_red()) {
            Some(case) => terminal.status(
                "Here",
                Tone::Bad,
                &format!("red: {}", text::first_line(&check::placed_message(case))),
            ),
            None => terminal.status("Here", Tone::Good, "green"),
        }
        match &review.teeth {
            FailsOnBug::Proven => {
                terminal.status("On the bug", Tone::Good, "red, so it keeps its teeth")
            }
            FailsOnBug::Toothless => terminal.status(
                "On the bug",
                Tone::Bad,
                "it passes where it used to fail, so it would not catch the bug again",
            ),
            FailsOnBug::Unproven { why } => {
                terminal.status("On the bug", Tone::Warning, &format!("unproven: {why}"))
            }
        }
    }
    environment.inspect(|environment| terminal.status("Ran", Tone::Good, &environment.to_string()));
}

/// What came of a review. The edits themselves were shown before the question.
pub struct Reviewed {
    pub reviews: Vec<EditReview>,
    pub environment: Option<Environment>,
    pub end: anyhow::Result<ActionLog>,
}

impl Report for Reviewed {
    fn outcome(&self) -> Outcome {
        self.end.outcome()
    }

    fn show(&self, terminal: &Terminal) {
        self.end.show(terminal);
    }

    fn json(&self) -> Value {
        let edits = self.reviews.iter().map(|review| wire::Edit {
            id: &review.id,
            diff: &review.diff,
            remarks: &review.remarks,
            tests: review
                .here
                .cases
                .iter()
                .map(|case| wire::Test::new(&review.id, case, false))
                .collect(),
            teeth: review.teeth.name(),
            why: review.teeth.why(),
        });
        super::merged(
            self.end.json(),
            fields(wire::Edits {
                edits: edits.collect(),
                sandbox: self.environment.as_ref().map(|environment| environment.kind),
            }),
        )
    }
}

impl Report for ProveReport {
    fn outcome(&self) -> Outcome {
        ProveReport::outcome(self)
    }

    fn show(&self, terminal: &Terminal) {
        for proof in &self.proofs {
            let (id, here) =
                (&proof.id, if proof.is_green_here { "green here" } else { "red here" });
            match &proof.teeth {
                FailsOnBug::Proven if proof.is_green_here => terminal.status(
                    "Proven",
                    Tone::Good,
                    &format!("{id} is red on its witness and green here"),
                ),
                FailsOnBug::Proven => terminal.status(
                    "Red",
                    Tone::Bad,
                    &format!("{id} is red on its witness, and still red here"),
                ),
                FailsOnBug::Toothless => terminal.status(
                    "Toothless",
                    Tone::Bad,
                    &format!("{id} passes on its witness, and is {here}"),
                ),
                FailsOnBug::Unproven { why } => terminal.status(
                    "Unproven",
                    Tone::Warning,
                    &format!("{id} is {here}, but {why}"),
                ),
            }
        }
        self.environment
            .iter()
            .for_each(|environment| terminal.status("Ran", Tone::Good, &environment.to_string()));
        if self.proofs.iter().any(|proof| proof.teeth == FailsOnBug::Toothless) {
            terminal.help(
                "a toothless test would not catch its bug again; sharpen it with `cargo keep edit \
                 ID`",
            );
        }
    }

    fn json(&self) -> Value {
        let proofs = self.proofs.iter().map(|proof| wire::Proof {
            id: &proof.id,
            status: proof.teeth.name(),
            why: proof.teeth.why(),
            green_here: proof.is_green_here,
        });
        fields(wire::Proofs {
            proofs: proofs.collect(),
            sandbox: self.environment.as_ref().map(|environment| environment.kind),
        })
    }
}
