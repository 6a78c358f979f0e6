//! `cargo keep prove`: whether a test still fails on its bug.

mod witness;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::check::{self, CheckArgs, CheckedFile};
use crate::model::id::{Id, choose_all};
use crate::model::outcome::{Environment, Outcome, SandboxKind};
use crate::model::record::FailsOnBug;
use crate::runner::Job;
use crate::ui::terminal::Terminal;
use crate::ui::{Report, fields};
use crate::workspace::Workspace;
pub use witness::{OnWitness, fails_on_bug, on_witnesses};

/// Run kept tests on the code that had their bugs, to show that they would catch them again
#[derive(clap::Args)]
pub struct ProveArgs {
    /// The kept tests [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

pub fn prove(workspace: &Workspace<'_>, ProveArgs { ids }: &ProveArgs) -> Result<ProveReport> {
    let args = CheckArgs { ids: ids.clone(), ..CheckArgs::default() };
    let here = check::check(workspace, &args)?.require_pins()?;
    let audit = workspace.audit(&workspace.lock()?)?;
    let chosen = choose_all(ids, audit.kept.keys(), "kept test")?;
    let job = |id: &Id| {
        let kept = &audit.kept[id];
        let record = &kept.head.content;
        (Job::kept(id, &record.pin, kept.test_files.clone()), record.witness.as_ref())
    };
    let jobs = chosen.iter().map(job).collect();
    let there = on_witnesses(workspace, &workspace.runner()?, &workspace.config()?, jobs)?;
    let proof = |file: &CheckedFile| {
        let id = &file.result.id;
        let witness = audit.kept.get(id)?.head.content.witness.as_ref();
        Some(TestProof {
            id: id.clone(),
            fails_on_bug: fails_on_bug(witness, there.get(id)?),
            is_green_here: !file.result.is_red(),
            deferred: file.deferred,
        })
    };
    let proofs = here.files().iter().filter_map(proof).collect();
    Ok(ProveReport { proofs, environment: here.environment().cloned() })
}

pub struct TestProof {
    pub id: Id,
    pub fails_on_bug: FailsOnBug,
    pub is_green_here: bool,
    pub deferred: bool,
}

pub struct ProveReport {
    pub proofs: Vec<TestProof>,
    pub environment: Option<Environment>,
}

impl Report for ProveReport {
    fn outcome(&self) -> Outcome {
        let falls_short = |proof: &TestProof| {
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
