//! `cargo keep prove`: whether a test still fails on its bug.

mod report;
mod witness;

use anyhow::Result;

use crate::check::{self, CheckArgs, CheckedFile};
use crate::model::id::{Id, choose_all};
use crate::runner::Job;
use crate::workspace::Workspace;
pub use report::ProofsJson;
use report::{Proof, ProveReport};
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
        Some(Proof {
            id: id.clone(),
            fails_on_bug: fails_on_bug(witness, there.get(id)?),
            is_green_here: !file.result.is_red(),
            deferred: file.deferred,
        })
    };
    let proofs = here.files().iter().filter_map(proof).collect();
    Ok(ProveReport { proofs, environment: here.environment().cloned() })
}
