//! `cargo keep prove`: whether a test still fails on its bug.

mod bug;
mod change;
mod new_helpers;
mod old_code;
mod sources;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::audit::trunk::Trunk;
use crate::check::{self, CheckArgs, CheckedFile};
use crate::in_place::TestIndex;
use crate::model::id::Id;
use crate::model::outcome::{Environment, Outcome, SandboxKind};
use crate::model::record::FailsOnBug;
use crate::nearby;
use crate::project::tree::Tree;
use crate::runner::Job;
use crate::trust::Audit;
use crate::ui::terminal::Terminal;
use crate::ui::{Reply, Report, fields, reply};
use crate::workspace::{Invocation, Workspace};
pub use bug::{Subject, on_bugs, reason_not_run, try_each_source};
pub use new_helpers::confirm_new_helpers;
pub use old_code::{LentPass, OldCodeRunner, retry_unbuilt};

/// Put the bugs of kept tests back, to show that the tests would catch them again
#[derive(clap::Args)]
pub struct ProveArgs {
    /// The kept tests [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Instead, show which tests of this change fail without it; this needs no set-up and writes nothing
    #[arg(long, conflicts_with = "ids")]
    change: bool,
    /// The branch or commit that the change starts from [default: as for `add`]
    #[arg(long, value_name = "REV", requires = "change")]
    base: Option<String>,
    /// Instead, vary each test's literals, and show what its asserted expressions give before and after the fix
    #[arg(long, conflicts_with = "change")]
    nearby: bool,
}

pub fn run(invocation: &Invocation, args: &ProveArgs) -> Reply {
    if args.change {
        reply(change::prove_change(invocation, args.base.as_deref())?)
    } else if args.nearby {
        reply(nearby::run(invocation, &args.ids)?)
    } else {
        reply(prove(&invocation.workspace()?, &args.ids)?)
    }
}

fn prove(workspace: &Workspace<'_>, ids: &[String]) -> Result<ProveReport> {
    let args = CheckArgs { ids: ids.to_vec(), ..CheckArgs::default() };
    let here = check::check(workspace, &args)?.require_pins()?;
    let audit = workspace.audit(&workspace.lock()?)?;
    let config = &workspace.config()?;
    let runner = &workspace.runner()?;
    let snapshot = workspace.snapshot(&Tree::Working, config)?;
    let runner = OldCodeRunner { workspace, runner, config, today: &TestIndex::new(&snapshot) };
    let proofs = prove_checked(runner, &workspace.trunk()?, &audit, &Vec::from_iter(here.files()))?;
    Ok(ProveReport { proofs, environment: here.environment().cloned() })
}

/// Tries the kept tests that a check has just run on their bugs.
pub fn prove_checked(
    runner: OldCodeRunner<'_>,
    trunk: &Trunk,
    audit: &Audit,
    files: &[&CheckedFile],
) -> Result<Vec<TestProof>> {
    let subject = |CheckedFile { result, .. }: &CheckedFile| {
        let kept = audit.kept.get(&result.id)?;
        let accepted = Job::kept(&result.id, kept.pin(), kept.test_files.clone());
        let job = Job { uses_project_helpers: result.new_helpers.is_some(), ..accepted.clone() };
        let accepted = job.uses_project_helpers.then_some(accepted);
        Some(Subject { job, record: &kept.head.content, accepted })
    };
    let subjects = Vec::from_iter(files.iter().copied().filter_map(subject));
    let mut outcomes = on_bugs(runner, trunk, &subjects)?;
    let proof = |file: &CheckedFile| {
        Some(TestProof {
            id: file.result.id.clone(),
            fails_on_bug: outcomes.remove(&file.result.id)?.verdict,
            is_green_here: !file.result.is_red(),
            deferred: file.deferred,
        })
    };
    Ok(files.iter().copied().filter_map(proof).collect())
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
                    terminal.good("Proven", format!("{id} fails on its bug, and passes here"))
                }
                FailsOnBug::Proven => {
                    terminal.bad("Red", format!("{id} fails on its bug, and still fails here"))
                }
                FailsOnBug::Toothless => {
                    terminal.bad("Toothless", format!("{id} passes on its bug, and is {here}"))
                }
                FailsOnBug::Unproven { why } => {
                    terminal.warning("Unproven", format!("{id} is {here}, but {why}"))
                }
            }
        }
        terminal.ran(self.environment.as_ref());
        if self.proofs.iter().any(|proof| proof.fails_on_bug == FailsOnBug::Toothless) {
            terminal.help(
                "a toothless test would not catch its bug again; sharpen it in its file, or a \
                 copied one with `cargo keep edit ID`",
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
