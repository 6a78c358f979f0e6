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
    pub fails_on_bug: FailsOnBug,
    pub is_green_here: bool,
    pub deferred: bool,
}

pub struct ProveReport {
    pub proofs: Vec<Proof>,
    pub environment: Option<Environment>,
}

impl Report for ProveReport {
    fn outcome(&self) -> Outcome {
        let falls_short = |proof: &Proof| {
            proof.fails_on_bug == FailsOnBug::Toothless || !proof.is_green_here && !proof.deferred
        };
        if self.proofs.iter().any(falls_short) { Outcome::Fail } else { Outcome::Pass }
    }

    fn show(&self, terminal: &Terminal) {
        for proof in &self.proofs {
            let id = &proof.id;
            let here = if proof.is_green_here { "green here" } else { "red here" };
            match &proof.fails_on_bug {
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
        terminal.ran(self.environment.as_ref());
        if self.proofs.iter().any(|proof| proof.fails_on_bug == FailsOnBug::Toothless) {
            terminal.help(
                "a toothless test would not catch its bug again; sharpen it with `cargo keep edit \
                 ID`",
            );
        }
    }

    fn json(&self) -> Value {
        let proofs = self.proofs.iter().map(|proof| ProofJson {
            id: &proof.id,
            status: proof.fails_on_bug.name(),
            why: proof.fails_on_bug.why(),
            green_here: proof.is_green_here,
        });
        let sandbox = self.environment.as_ref().map(|environment| environment.kind);
        fields(ProofsJson { proofs: proofs.collect(), sandbox })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ProofsJson<'a> {
    proofs: Vec<ProofJson<'a>>,
    sandbox: Option<SandboxKind>,
}

#[derive(Serialize, JsonSchema)]
struct ProofJson<'a> {
    id: &'a Id,
    status: &'static str,
    why: Option<&'a str>,
    green_here: bool,
}
