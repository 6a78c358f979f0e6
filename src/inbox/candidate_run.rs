//! Running candidates, and finding the witness of each bug that they show.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::candidate::{Candidate, CandidateStatus, OnBase, TRIAL_RUNS, Trial};
use crate::model::pin::StoreArea;
use crate::model::record::{CommitId, Witness};
use crate::model::test::{Failure, FileResult};
use crate::project::tree::{FileEdits, Snapshot, Tree};
use crate::runner::{Job, KeptRun, Purpose, Runner};
use crate::store::config::Config;
use crate::support::{SupportCollector, pin_files_read};
use crate::workspace::{Workspace, patches};

/// Uncommitted changes larger than this are not copied into the ledger, and give no witness.
const LARGEST_PATCH: usize = 64 << 20;

pub fn job(candidate: &Candidate) -> Job {
    Job::unpinned(&candidate.id, StoreArea::Inbox, &candidate.placement, &candidate.test_files)
}

/// Gives each candidate its trial. `origins` are the files that they were read from.
pub fn run_candidates(
    workspace: &Workspace<'_>,
    runner: &Runner<'_>,
    snapshot: &Snapshot,
    config: &Config,
    candidates: &mut [Candidate],
    base: Option<&CommitId>,
    origins: &[&str],
) -> Result<Option<KeptRun>> {
    if candidates.is_empty() {
        return Ok(None);
    }
    let run = workspace.run_tests(
        runner,
        snapshot,
        config,
        &candidates.iter().map(job).collect::<Vec<_>>(),
        Purpose::Trial(TRIAL_RUNS),
    )?;
    let mut trials = Vec::new();
    for (candidate, result) in candidates.iter_mut().zip(&run.files) {
        let writable =
            pin_files_read(snapshot, &candidate.placement, &mut candidate.test_files, result)?;
        let status = CandidateStatus::of(result);
        let (tests, failures) = match result.not_run_reason() {
            Some(obstacle) => (Vec::new(), vec![obstacle.failure()]),
            None => (result.names(), result.failures()),
        };
        trials.push(Trial {
            of: candidate.digest(),
            status,
            base: None,
            tests,
            failures,
            writable,
            witness: None,
        });
    }

    let on_commit = |commit: &CommitId, chosen: &[usize]| -> Result<Vec<FileResult>> {
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let jobs: Vec<Job> = chosen.iter().map(|&index| job(&candidates[index])).collect();
        Ok(workspace
            .run_tests(
                runner,
                &workspace.snapshot(&Tree::Commit(commit.clone()), config)?,
                config,
                &jobs,
                Purpose::Trial(1),
            )?
            .files)
    };
    let those = |trials: &[Trial], wanted: fn(&Trial) -> bool| {
        (0..trials.len()).filter(|&index| wanted(&trials[index])).collect::<Vec<_>>()
    };
    let witness = |commit: &CommitId, failures| {
        Some(Witness { commit: Some(commit.clone()), changes: None, failures })
    };
    if let Some(base) = base {
        let chosen = those(&trials, |trial| !trial.tests.is_empty());
        for (&index, there) in chosen.iter().zip(on_commit(base, &chosen)?) {
            let trial = &mut trials[index];
            trial.base = Some(compare(trial.status, &there));
            if trial.base == Some(OnBase::Fixed) {
                trial.witness = witness(base, there.failures());
            }
        }
    }

    let lacks_witness: fn(&Trial) -> bool =
        |trial| trial.status == CandidateStatus::Confirmed && trial.witness.is_none();
    if trials.iter().any(lacks_witness) {
        let uncommitted = uncommitted(workspace, snapshot, config, candidates, origins)?;
        // A commit of the trunk is best, since a branch's commits get squashed; then any commit.
        let mut commits: Vec<CommitId> =
            workspace.trunk()?.merge_base.into_iter().chain(snapshot.head.clone()).collect();
        commits.dedup();
        commits.retain(|commit| !uncommitted.is_empty() || Some(commit) != snapshot.head.as_ref());
        for commit in &commits {
            let chosen = those(&trials, lacks_witness);
            // An old commit that cannot be run, say for a toolchain that is gone, is just no witness.
            for (&index, there) in chosen.iter().zip(on_commit(commit, &chosen).unwrap_or_default())
            {
                if fail_alike(&trials[index].failures, &there.failures()) {
                    trials[index].witness = witness(commit, there.failures());
                }
            }
        }
        if trials.iter().any(lacks_witness)
            && let Some(here) = witness_here(workspace, snapshot, &uncommitted)?
        {
            let lacking = trials.iter_mut().filter(|trial| lacks_witness(trial));
            lacking.for_each(|trial| {
                trial.witness = Some(Witness { failures: trial.failures.clone(), ..here.clone() })
            });
        }
    }
    for (candidate, trial) in candidates.iter_mut().zip(trials) {
        workspace.ledger.add_trial(&trial)?;
        candidate.trial = Some(trial);
    }
    Ok(Some(run))
}

/// The paths at which the working tree differs from HEAD, but for the candidates' own files.
fn uncommitted(
    workspace: &Workspace<'_>,
    snapshot: &Snapshot,
    config: &Config,
    candidates: &[Candidate],
    origins: &[&str],
) -> Result<Vec<String>> {
    let Some(head) = &snapshot.head else {
        return Ok(snapshot.files.below("").map(str::to_owned).collect());
    };
    let placed = |candidate: &Candidate| {
        let dir =
            snapshot.layout.member(&candidate.placement.package).map_or("", |package| &package.dir);
        candidate
            .test_files
            .support
            .keys()
            .chain([&candidate.placement.path])
            .map(|path| path.below(dir))
            .collect::<Vec<_>>()
    };
    let own: BTreeSet<String> = candidates.iter().flat_map(placed).collect();
    let mut paths = snapshot.differences(&workspace.snapshot(&Tree::Commit(head.clone()), config)?);
    // Each candidate's files are pinned and placed, so only another candidate could tell that they are missing.
    paths.retain(|path| {
        !own.contains(path)
            && (!origins.contains(&path.as_str()) || snapshot.layout.is_product(path))
    });
    Ok(paths)
}

/// The working tree as a witness. What no commit holds goes into the ledger.
fn witness_here(
    workspace: &Workspace<'_>,
    snapshot: &Snapshot,
    uncommitted: &[String],
) -> Result<Option<Witness>> {
    let mut changes = FileEdits::new();
    let mut size = 0;
    for path in uncommitted {
        let version = snapshot.files.version(path)?;
        size += version.as_ref().map_or(0, |(_, bytes)| bytes.len());
        if size > LARGEST_PATCH {
            return Ok(None);
        }
        changes.insert(path.clone(), version);
    }
    let patch = patches::store(&changes, &workspace.ledger.blobs())?;
    let changes = (!patch.is_empty()).then(|| workspace.ledger.add_patch(&patch)).transpose()?;
    Ok(Some(Witness { commit: snapshot.head.clone(), changes, failures: Vec::new() }))
}

/// Names the files that a candidate's trial read, and that are not pinned with it.
pub fn unpinned_hint(
    snapshot: &Snapshot,
    candidate: &Candidate,
    result: &FileResult,
) -> Option<String> {
    const MOST_NAMED: usize = 8;
    let collector = SupportCollector::in_tree(snapshot, &candidate.placement)?;
    let mut unpinned = collector.unpinned(&candidate.test_files, &result.read);
    let more = unpinned.split_off(MOST_NAMED.min(unpinned.len())).len();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!unpinned.is_empty()).then(|| {
        format!(
            "`{}` also read {}{more}, which may be the product's and so is not pinned; add it again \
             with `--with PATH` for any file that holds what it expects",
            candidate.id,
            unpinned.join(", ")
        )
    })
}

fn compare(here: CandidateStatus, there: &FileResult) -> OnBase {
    match (here == CandidateStatus::Passes, there.is_red()) {
        _ if there.not_run_reason().is_some() => OnBase::NewCode,
        (false, false) => OnBase::Regression,
        (false, true) => OnBase::AlreadyFailing,
        (true, true) => OnBase::Fixed,
        (true, false) => OnBase::Passes,
    }
}

/// A test may fail on an older commit for another reason, such as a function that was still `todo!()`.
fn fail_alike(here: &[Failure], there: &[Failure]) -> bool {
    let shape = |failure: &Failure| {
        let opening: String = failure
            .message
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .filter(|c| !c.is_numeric())
            .take(40)
            .collect();
        (failure.test.clone(), failure.status, failure.line, opening)
    };
    here.iter().map(shape).eq(there.iter().map(shape))
}
