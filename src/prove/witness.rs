//! Runs tests on their witnesses, which are the trees on which they were seen to fail.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::id::Id;
use crate::model::problem::{ServiceFailure, TreeProblem};
use crate::model::record::{FailsOnBug, Witness};
use crate::model::test::FileResult;
use crate::project::tree::Tree;
use crate::runner::{Job, Purpose, Runner};
use crate::store::config::Config;
use crate::ui::text::first_line;
use crate::workspace::{Workspace, patches};

/// The result of a test on its witness.
pub enum OnWitness {
    Ran(FileResult),
    /// It could not be run there, for this reason.
    NotRun(String),
}

/// Runs each job on its witness, with one build for all the jobs that share a witness.
pub fn on_witnesses(
    workspace: &Workspace<'_>,
    runner: &Runner<'_>,
    config: &Config,
    jobs: Vec<(Job, Option<&Witness>)>,
) -> Result<BTreeMap<Id, OnWitness>> {
    let mut groups = BTreeMap::<_, (Option<&Witness>, Vec<Job>)>::new();
    for (job, witness) in jobs {
        let tree = witness.map(|witness| (&witness.commit, &witness.changes));
        groups.entry(tree).or_insert((witness, Vec::new())).1.push(job);
    }
    let mut results = BTreeMap::new();
    for (witness, jobs) in groups.into_values() {
        let run_on = |tree: Tree| {
            let snapshot = workspace.snapshot(&tree, config)?;
            workspace.run_tests(runner, &snapshot, config, &jobs, Purpose::Trial(1))
        };
        match tree_of(workspace, witness).and_then(run_on) {
            Ok(run) => {
                results.extend(run.files.into_iter().map(|file| (file.id.clone(), ran(file))))
            }
            Err(error) => {
                let why = reason_not_run(error)?;
                results
                    .extend(jobs.into_iter().map(|job| (job.id, OnWitness::NotRun(why.clone()))));
            }
        }
    }
    Ok(results)
}

fn ran(result: FileResult) -> OnWitness {
    match result.not_run_reason().map(|result| first_line(&result.message)) {
        Some(why) => OnWitness::NotRun(format!("it cannot be run on its witness: {why}")),
        None => OnWitness::Ran(result),
    }
}

/// Describes an error that is the witness's fault, and passes on any other.
fn reason_not_run(error: anyhow::Error) -> Result<String> {
    if error.is::<MissingWitness>() {
        Ok(error.to_string())
    } else if error.is::<TreeProblem>() {
        Ok(format!("its witness cannot be built: {error:#}"))
    } else if error.is::<ServiceFailure>() {
        Ok(format!("on its witness, {}", first_line(&error.to_string())))
    } else {
        Err(error)
    }
}

/// The reason why this machine cannot recreate a witness.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct MissingWitness(String);

fn tree_of(workspace: &Workspace<'_>, witness: Option<&Witness>) -> Result<Tree> {
    let missing = |why: &str| Err(MissingWitness(why.to_owned()).into());
    let Some(witness) = witness else {
        return missing("it has no witness, since it was never seen to fail");
    };
    if let Some(commit) = &witness.commit {
        let found = workspace.project.git.as_ref().map(|git| git.find_commit(commit.as_str()));
        if found.transpose()?.flatten().is_none() {
            let commit = commit.short();
            return missing(&format!("its witness, commit {commit}, is not in this clone"));
        }
    }
    let patch = match &witness.changes {
        Some(key) => workspace.ledger.patch(key)?,
        None => Some(BTreeMap::new()),
    };
    match patch.and_then(|patch| patches::restore(patch, &workspace.ledger.blobs())) {
        Some(changes) => Ok(Tree::Patched(witness.commit.clone(), changes)),
        None => missing("its witness is uncommitted work on another machine"),
    }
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
        result.tests.iter().any(|result| !result.status.is_red() && once_failed(&result.test.name));
    if result.is_red() && !now_passes { FailsOnBug::Proven } else { FailsOnBug::Toothless }
}
