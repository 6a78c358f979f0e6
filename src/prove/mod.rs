//! `cargo keep prove`: whether a test still fails on its bug.

pub mod report;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::check::{self, CheckArgs, CheckedFile};
use crate::model::id::{Id, choose_all};
use crate::model::problem::{ServiceFailure, TreeProblem};
use crate::model::record::{CommitId, FailsOnBug, Witness};
use crate::model::test::FileResult;
use crate::project::tree::Tree;
use crate::runner::{Job, Purpose, Runner};
use crate::store::config::Config;
use crate::ui::text::first_line;
use crate::workspace::{Workspace, patches};
use report::{Proof, ProveReport};

/// Run kept tests on the code that had their bugs, to show that they would catch them again
#[derive(clap::Args)]
pub struct ProveArgs {
    /// The kept tests [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

/// The result of a test on its witness.
pub enum OnWitness {
    Ran(FileResult),
    /// It could not be run there, for this reason.
    NotRun(String),
}

/// Runs each job on its witness, with one build for all that share one.
pub fn on_witnesses(
    workspace: &Workspace<'_>,
    runner: &Runner<'_>,
    config: &Config,
    jobs: Vec<(Job, Option<&Witness>)>,
) -> Result<BTreeMap<Id, OnWitness>> {
    let mut results = BTreeMap::new();
    let mut groups = BTreeMap::<_, (&Witness, Vec<Job>)>::new();
    for (job, witness) in jobs {
        match witness {
            Some(witness) => groups
                .entry((&witness.commit, &witness.changes))
                .or_insert((witness, Vec::new()))
                .1
                .push(job),
            None => {
                let why = "it has no witness, since it was never seen to fail";
                results.insert(job.id, OnWitness::NotRun(why.into()));
            }
        }
    }
    for (witness, jobs) in groups.into_values() {
        let run = tree_of(workspace, witness).and_then(|tree| {
            let snapshot = workspace.snapshot(&tree, config)?;
            workspace.run_tests(runner, &snapshot, config, &jobs, Purpose::Trial(1))
        });
        match run {
            Ok(run) => results
                .extend(run.files.into_iter().map(|file| (file.id.clone(), on_witness(file)))),
            Err(error) => {
                let why = reason_not_run(error)?;
                results
                    .extend(jobs.into_iter().map(|job| (job.id, OnWitness::NotRun(why.clone()))));
            }
        }
    }
    Ok(results)
}

fn on_witness(result: FileResult) -> OnWitness {
    match result.not_run_reason().map(|case| first_line(&case.message)) {
        Some(why) => OnWitness::NotRun(format!("it cannot be run on its witness: {why}")),
        None => OnWitness::Ran(result),
    }
}

/// Turns an error that is the witness's fault into words, and passes on any other.
fn reason_not_run(error: anyhow::Error) -> Result<String> {
    if error.is::<WitnessMissing>() {
        Ok(error.to_string())
    } else if error.is::<TreeProblem>() {
        Ok(format!("its witness cannot be built: {error:#}"))
    } else if error.is::<ServiceFailure>() {
        Ok(format!("on its witness, {}", first_line(&error.to_string())))
    } else {
        Err(error)
    }
}

#[derive(Debug, thiserror::Error)]
enum WitnessMissing {
    #[error("its witness, commit {}, is not in this clone", .0.short())]
    Commit(CommitId),
    #[error("its witness is uncommitted work on another machine")]
    Changes,
}

fn tree_of(workspace: &Workspace<'_>, witness: &Witness) -> Result<Tree> {
    if let Some(commit) = &witness.commit
        && workspace
            .project
            .git
            .as_ref()
            .map(|git| git.find_commit(commit.as_str()))
            .transpose()?
            .flatten()
            .is_none()
    {
        return Err(WitnessMissing::Commit(commit.clone()).into());
    }
    let patch = witness
        .changes
        .as_ref()
        .map_or(Ok(Some(BTreeMap::new())), |key| workspace.ledger.patch(key))?;
    let changes = patch.and_then(|patch| patches::restore(patch, &workspace.ledger.blobs()));
    Ok(Tree::Patched(witness.commit.clone(), changes.ok_or(WitnessMissing::Changes)?))
}

pub fn prove(workspace: &Workspace<'_>, ProveArgs { ids }: &ProveArgs) -> Result<ProveReport> {
    let args = CheckArgs { ids: ids.clone(), ..CheckArgs::default() };
    let here = check::check(workspace, &args)?.require_pins()?;
    let audit = workspace.audit(&workspace.lock()?)?;
    let chosen = choose_all(ids, audit.kept.keys(), "kept test")?;
    let job = |id: &Id| {
        let kept = &audit.kept[id];
        (
            Job::kept(id, &kept.head.record.pin, kept.test_files.clone()),
            kept.head.record.witness.as_ref(),
        )
    };
    let there = on_witnesses(
        workspace,
        &workspace.runner()?,
        &workspace.config()?,
        chosen.iter().map(job).collect(),
    )?;
    let proof = |file: &CheckedFile| {
        let id = &file.result.id;
        let teeth = fails_on_bug(audit.kept.get(id)?.head.record.witness.as_ref(), there.get(id)?);
        Some(Proof {
            id: id.clone(),
            teeth,
            is_green_here: !file.result.is_red(),
            deferred: file.deferred,
        })
    };
    Ok(ProveReport {
        proofs: here.files().iter().filter_map(proof).collect(),
        environment: here.environment().cloned(),
    })
}

/// A file is proven if it fails on its witness, and no test in it that once failed there now passes.
pub fn fails_on_bug(witness: Option<&Witness>, there: &OnWitness) -> FailsOnBug {
    let result = match there {
        OnWitness::Ran(result) => result,
        OnWitness::NotRun(why) => return FailsOnBug::Unproven { why: why.clone() },
    };
    let once_failed = |name: &str| {
        witness.is_some_and(|witness| witness.failures.iter().any(|failure| failure.test == name))
    };
    let now_passes =
        result.tests.iter().any(|case| !case.status.is_red() && once_failed(&case.test.name));
    if result.is_red() && !now_passes { FailsOnBug::Proven } else { FailsOnBug::Toothless }
}
