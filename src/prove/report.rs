//! The result of `prove`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::model::id::Id;
use crate::model::record::FailsOnBug;
use crate::model::verdict::{Environment, Outcome, SandboxKind};
use crate::ui::terminal::Terminal;
use crate::ui::{Report, fields};

pub struct Proof {
    pub id: Id,
    pub teeth: FailsOnBug,
    pub is_green_here: bool,
    pub deferred: bool,
}

#[derive(Default)]
pub struct ProveReport {
    pub proofs: Vec<Proof>,
    pub environment: Option<Environment>,
}

impl Report for ProveReport {
    fn outcome(&self) -> Outcome {
        let falls_short = |proof: &Proof| {
            proof.teeth == FailsOnBug::Toothless || !proof.is_green_here && !proof.deferred
        };
        if self.proofs.iter().any(falls_short) { Outcome::Fail } else { Outcome::Pass }
    }

    fn show(&self, terminal: &Terminal) {
        for proof in &self.proofs {
            let id = &proof.id;
            let here = if proof.is_green_here { "green here" } else { "red here" };
            match &proof.teeth {
                FailsOnBug::Proven if proof.is_green_here => {
                    terminal.good("Proven", format!("{id} is red on its witness and green here"))
                }
                FailsOnBug::Proven => {
                    terminal.bad("Red", format!("{id} is red on its witness, and still red here"))
                }
                FailsOnBug::Toothless => {
                    terminal.bad("Toothless", format!("{id} passes on its witness, and is {here}"))
                }
                FailsOnBug::Unproven { why } => {
                    terminal.warning("Unproven", format!("{id} is {here}, but {why}"))
                }
            }
        }
        self.environment
            .iter()
            .for_each(|environment| terminal.good("Ran", &environment.to_string()));
        if self.proofs.iter().any(|proof| proof.teeth == FailsOnBug::Toothless) {
            terminal.help(
                "a toothless test would not catch its bug again; sharpen it with `cargo keep edit \
                 ID`",
            );
        }
    }

    fn json(&self) -> Value {
        let proofs = self.proofs.iter().map(|proof| ProofJson {
            id: &proof.id,
            status: proof.teeth.name(),
            why: proof.teeth.why(),
            green_here: proof.is_green_here,
        });
        fields(ProofsJson {
            proofs: proofs.collect(),
            sandbox: self.environment.as_ref().map(|environment| environment.kind),
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ProofsJson<'a> {
    pub proofs: Vec<ProofJson<'a>>,
    pub sandbox: Option<SandboxKind>,
}

#[derive(Serialize, JsonSchema)]
pub struct ProofJson<'a> {
    pub id: &'a Id,
    pub status: &'static str,
    pub why: Option<&'a str>,
    pub green_here: bool,
}
