//! Whether a test still fails on its bug.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Workspace, choose_all};
use crate::model::id::Id;
use crate::model::problem::{Problem, ServiceFailure};
use crate::model::record::{FailsOnBug, Witness};
use crate::model::report::{CheckReport, Proof, ProveReport};
use crate::model::verdict::{FileResult, Outcome};
use crate::project::tree::Tree;
use crate::runner::{Job, Purpose, Runner};
use crate::store::config::Config;
use crate::workflow::check::CheckRequest;

/// What came of running a test on its witness, or why that could not be done.
pub(super) type OnWitness = Result<FileResult, String>;

impl Workspace<'_> {
    /// Runs each job on its witness, with one build for all that share one.
    pub(super) fn on_witnesses(
        &self,
        runner: &Runner<'_>,
        config: &Config,
        jobs: Vec<(Job, Option<&Witness>)>,
    ) -> Result<BTreeMap<Id, OnWitness>> {
        let (mut results, mut groups) =
            (BTreeMap::new(), BTreeMap::<_, (&Witness, Vec<Job>)>::new());
        for (job, witness) in jobs {
            match witness {
                Some(witness) => groups
                    .entry((&witness.commit, &witness.changes))
                    .or_insert((witness, Vec::new()))
                    .1
                    .push(job),
                None => drop(results.insert(
                    job.id,
                    Err("it has no witness, since it was never seen to fail".to_owned()),
                )),
            }
        }
        for (witness, jobs) in groups.into_values() {
            let run = |tree| {
                self.run(runner, &self.snapshot(&tree, config)?, config, &jobs, Purpose::Trial(1))
            };
            let ran = match self.tree_of(witness)?.map(run) {
                Ok(Err(error))
                    if error
                        .downcast_ref()
                        .is_some_and(|problem: &Problem| problem.is_of_the_tree) =>
                {
                    Err(format!("its witness cannot be built: {error:#}"))
                }
                Ok(Err(error)) if error.is::<ServiceFailure>() => {
                    let first = error.to_string().lines().next().map(str::to_owned);
                    Err(format!("on its witness, {}", first.unwrap_or_default()))
                }
                Ok(run) => Ok(run?.files),
                Err(why) => Err(why),
            };
            let files = ran.unwrap_or_else(|why| {
                results.extend(jobs.iter().map(|job| (job.id.clone(), Err(why.clone()))));
                Vec::new()
            });
            for result in files {
                let why = result.obstacle().map(|case| {
                    format!(
                        "it cannot be run on its witness: {}",
                        case.message.lines().next().unwrap_or_default()
                    )
                });
                results.insert(result.id.clone(), why.map_or(Ok(result), Err));
            }
        }
        Ok(results)
    }

    fn tree_of(&self, witness: &Witness) -> Result<Result<Tree, String>> {
        if let Some(commit) = &witness.commit
            && self
                .project
                .git
                .as_ref()
                .map(|git| git.find_commit(commit.as_str()))
                .transpose()?
                .flatten()
                .is_none()
        {
            return Ok(Err(format!(
                "its witness, commit {}, is not in this clone",
                commit.short()
            )));
        }
        let patch = witness
            .changes
            .as_ref()
            .map_or(Ok(Some(BTreeMap::new())), |key| self.ledger.patch(key))?;
        let changes = patch.and_then(|patch| super::patches::restore(patch, &self.ledger.blobs()));
        let tree = changes.map(|changes| Tree::Patched(witness.commit.clone(), changes));
        Ok(tree.ok_or_else(|| "its witness is uncommitted work on another machine".to_owned()))
    }

    /// The inner error is a check that did not get as far as running anything.
    pub fn prove(&self, ids: &[String]) -> Result<Result<ProveReport, CheckReport>> {
        let here = self.check(&CheckRequest { ids: ids.to_vec(), ..CheckRequest::default() })?;
        if matches!(here.outcome(), Outcome::TestsChanged | Outcome::NothingAccepted) {
            return Ok(Err(here));
        }
        let (audit, _) = self.audit(&self.trunk()?)?;
        let chosen = choose_all(ids, audit.kept.keys(), "kept test")?;
        let job = |id: &Id| {
            let kept = &audit.kept[id];
            (
                Job::kept(id, &kept.head.record.pin, kept.test_files.clone()),
                kept.head.record.witness.as_ref(),
            )
        };
        let there = self.on_witnesses(
            &self.runner()?,
            &Config::load(&self.store)?,
            chosen.iter().map(job).collect(),
        )?;
        let proof = |file: &crate::model::report::CheckedFile| {
            let id = &file.result.id;
            let teeth = teeth(audit.kept.get(id)?.head.record.witness.as_ref(), there.get(id)?);
            Some(Proof {
                id: id.clone(),
                teeth,
                is_green_here: !file.result.is_red(),
                deferred: file.deferred,
            })
        };
        Ok(Ok(ProveReport {
            proofs: here.files.iter().filter_map(proof).collect(),
            environment: here.environment,
        }))
    }
}

/// A file has teeth if it fails on the bug, and no test in it that once failed there now passes.
pub(super) fn teeth(witness: Option<&Witness>, there: &OnWitness) -> FailsOnBug {
    let result = match there {
        Ok(result) => result,
        Err(why) => return FailsOnBug::Unproven { why: why.clone() },
    };
    let once_failed = |name: &str| {
        witness.is_some_and(|witness| witness.failures.iter().any(|failure| failure.test == name))
    };
    let is_blunted =
        result.cases.iter().any(|case| !case.status.is_red() && once_failed(&case.name));
    if result.is_red() && !is_blunted { FailsOnBug::Proven } else { FailsOnBug::Toothless }
}
