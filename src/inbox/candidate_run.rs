//! Runs candidates, and finds the witness of each bug that they show.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::candidate::{Candidate, CandidateStatus, OnBase, TRIAL_RUNS, Trial};
use crate::model::path::RepoPath;
use crate::model::pin::StoreArea;
use crate::model::record::{CommitId, Witness};
use crate::model::test::{Failure, FileResult};
use crate::project::tree::{FileEdits, Snapshot, Tree};
use crate::runner::{Job, KeptRun, Purpose, Runner};
use crate::store::config::Config;
use crate::support::{SupportCollector, pin_files_read};
use crate::ui::text::first_line;
use crate::workspace::{Workspace, patches};

/// Uncommitted changes larger than this are not copied into the ledger, and give no witness.
const LARGEST_PATCH: usize = 64 << 20;

pub fn job(candidate: &Candidate) -> Job {
    Job::unpinned(&candidate.id, StoreArea::Inbox, &candidate.placement, &candidate.test_files)
}

/// A runner, and the working tree in which it tries candidates.
pub struct CandidateRunner<'a> {
    pub workspace: &'a Workspace<'a>,
    pub runner: Runner<'a>,
    pub config: &'a Config,
    pub snapshot: &'a Snapshot,
}

impl CandidateRunner<'_> {
    /// Gives each candidate its trial. `origins` are the files that they were read from.
    pub fn run(
        &self,
        candidates: &mut [Candidate],
        base: Option<&CommitId>,
        origins: &[&RepoPath],
    ) -> Result<Option<KeptRun>> {
        if candidates.is_empty() {
            return Ok(None);
        }
        let run = self.run_in(self.snapshot, candidates.iter(), TRIAL_RUNS)?;
        let mut trials = Vec::new();
        for (candidate, result) in candidates.iter_mut().zip(&run.files) {
            let Candidate { placement, test_files, .. } = candidate;
            let writable = pin_files_read(self.snapshot, placement, test_files, result)?;
            let status = CandidateStatus::of(result);
            let (tests, failures) = match result.not_run_reason() {
                Some(reason) => (Vec::new(), vec![reason.failure()]),
                None => (result.names(), result.failures()),
            };
            let of = candidate.digest();
            trials.push(Trial { of, status, base: None, tests, failures, writable, witness: None });
        }
        if let Some(base) = base {
            let has_run = |trial: &Trial| !trial.tests.is_empty();
            for (trial, there) in self.run_on_commit(base, candidates, &mut trials, has_run)? {
                trial.base = Some(compare(trial.status, &there));
                if trial.base == Some(OnBase::Fixed) {
                    trial.witness = Some(witness(base, &there));
                }
            }
        }
        if trials.iter().any(lacks_witness) {
            let uncommitted = self.uncommitted(candidates, origins)?;
            self.find_witnesses(candidates, &mut trials, &uncommitted)?;
        }
        for (candidate, trial) in candidates.iter_mut().zip(trials) {
            self.workspace.ledger.add_trial(&trial)?;
            candidate.trial = Some(trial);
        }
        Ok(Some(run))
    }

    fn run_in<'c>(
        &self,
        snapshot: &Snapshot,
        candidates: impl IntoIterator<Item = &'c Candidate>,
        times: usize,
    ) -> Result<KeptRun> {
        let jobs: Vec<Job> = candidates.into_iter().map(job).collect();
        self.workspace.run_tests(&self.runner, snapshot, self.config, &jobs, Purpose::Trial(times))
    }

    /// Runs the candidates whose trials are `wanted` on `commit`, and pairs those trials with the results.
    fn run_on_commit<'t>(
        &self,
        commit: &CommitId,
        candidates: &[Candidate],
        trials: &'t mut [Trial],
        wanted: fn(&Trial) -> bool,
    ) -> Result<Vec<(&'t mut Trial, FileResult)>> {
        let (chosen, trials): (Vec<_>, Vec<_>) =
            candidates.iter().zip(trials).filter(|(_, trial)| wanted(trial)).unzip();
        if chosen.is_empty() {
            return Ok(Vec::new());
        }
        let snapshot = self.workspace.snapshot(&Tree::Commit(commit.clone()), self.config)?;
        Ok(trials.into_iter().zip(self.run_in(&snapshot, chosen, 1)?.files).collect())
    }

    /// A commit of the trunk is the best witness, since a branch's commits get squashed. Then comes any
    /// commit, and then the working tree, whose uncommitted files go into the ledger.
    fn find_witnesses(
        &self,
        candidates: &[Candidate],
        trials: &mut [Trial],
        uncommitted: &[RepoPath],
    ) -> Result<()> {
        let Self { workspace, snapshot, .. } = self;
        let head = &snapshot.head;
        let mut commits =
            Vec::from_iter(workspace.trunk()?.merge_base.into_iter().chain(head.clone()));
        commits.dedup();
        commits.retain(|commit| !uncommitted.is_empty() || Some(commit) != head.as_ref());
        for commit in &commits {
            // An old commit that cannot be run, say for a toolchain that is gone, is just no witness.
            let results = self.run_on_commit(commit, candidates, trials, lacks_witness);
            for (trial, there) in results.unwrap_or_default() {
                if fail_alike(&trial.failures, &there.failures()) {
                    trial.witness = Some(witness(commit, &there));
                }
            }
        }
        if !trials.iter().any(lacks_witness) {
            return Ok(());
        }
        let mut changes = FileEdits::new();
        let mut size = 0;
        for path in uncommitted {
            let version = snapshot.files.version(path)?;
            size += version.as_ref().map_or(0, |(_, bytes)| bytes.len());
            if size > LARGEST_PATCH {
                return Ok(());
            }
            changes.insert(path.clone(), version);
        }
        let patch = patches::store(&changes, &workspace.ledger.blobs())?;
        let key = (!patch.is_empty()).then(|| workspace.ledger.add_patch(&patch)).transpose()?;
        for trial in trials.iter_mut().filter(|trial| lacks_witness(trial)) {
            let failures = trial.failures.clone();
            trial.witness = Some(Witness { commit: head.clone(), changes: key.clone(), failures });
        }
        Ok(())
    }

    /// Lists the paths at which the working tree differs from HEAD, except the candidates' own files.
    fn uncommitted(
        &self,
        candidates: &[Candidate],
        origins: &[&RepoPath],
    ) -> Result<Vec<RepoPath>> {
        let Self { workspace, snapshot, config, .. } = self;
        let Some(head) = snapshot.head.clone() else {
            return Ok(snapshot.files.under(&"".into()).cloned().collect());
        };
        let mut own = BTreeSet::new();
        for Candidate { placement, test_files, .. } in candidates {
            let dir = snapshot.layout.dir_of(&placement.package);
            let files = test_files.support.keys().chain([&placement.path]);
            own.extend(files.map(|path| path.under(&dir)));
        }
        let mut paths = snapshot.differences(&workspace.snapshot(&Tree::Commit(head), config)?);
        // Each candidate's files are pinned and placed, so only another candidate could tell that they are missing.
        paths.retain(|path| !own.contains(path));
        paths.retain(|path| !origins.contains(&path) || snapshot.layout.is_product(path));
        Ok(paths)
    }
}

fn lacks_witness(trial: &Trial) -> bool {
    trial.status == CandidateStatus::Confirmed && trial.witness.is_none()
}

fn witness(commit: &CommitId, result: &FileResult) -> Witness {
    Witness { commit: Some(commit.clone()), changes: None, failures: result.failures() }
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
    let hint = format!(
        "`{}` also read {}{more}, which may be the product's and so is not pinned; add it again \
         with `--with PATH` for any file that holds what it expects",
        candidate.id,
        unpinned.join(", ")
    );
    (!unpinned.is_empty()).then_some(hint)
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
        let line = first_line(&failure.message);
        let opening: String = line.chars().filter(|c| !c.is_numeric()).take(40).collect();
        (failure.test.clone(), failure.status, failure.line, opening)
    };
    here.iter().map(shape).eq(there.iter().map(shape))
}
