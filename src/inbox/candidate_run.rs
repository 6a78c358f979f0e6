//! Runs candidates, and finds the witness of each bug that they show.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::in_place::TestIndex;
use crate::model::candidate::{Candidate, CandidateStatus, OnBase, TRIAL_RUNS, Trial};
use crate::model::path::RepoPath;
use crate::model::pin::StoreArea;
use crate::model::record::{CommitId, Witness};
use crate::model::test::{Failure, FileResult};
use crate::project::tree::{FileEdits, Snapshot, Tree};
use crate::prove::{LentPass, OldCodeRunner};
use crate::runner::{Job, KeptRun, Purpose, Runner};
use crate::store::config::Config;
use crate::support::{SupportCollector, pin_files_read};
use crate::ui::text::first_line;
use crate::workspace::{Workspace, patches};

/// The most that a witness's uncommitted files take in the ledger. The largest are left out until the rest fit.
const LARGEST_PATCH: u64 = 64 << 20;

pub fn job(candidate: &Candidate) -> Job {
    let Candidate { id, placement, test_files, trial, .. } = candidate;
    // Unless it fails here, only its failure on older code speaks for it.
    let repeats_failure = trial.as_ref().is_none_or(|it| it.status == CandidateStatus::Passes);
    Job { repeats_failure, ..Job::unpinned(id, StoreArea::Inbox, placement, test_files) }
}

/// A runner, and the working tree in which it tries candidates.
pub struct CandidateRunner<'a> {
    pub workspace: &'a Workspace<'a>,
    pub runner: Runner<'a>,
    pub config: &'a Config,
    pub snapshot: &'a Snapshot,
}

impl CandidateRunner<'_> {
    /// Gives each candidate a trial of the working tree. [`Self::run_on_past`] completes it.
    pub fn run_here(&self, candidates: &mut [Candidate]) -> Result<Option<KeptRun>> {
        if candidates.is_empty() {
            return Ok(None);
        }
        let Self { workspace, runner, snapshot, config } = self;
        let jobs = Vec::from_iter(candidates.iter().map(job));
        let run =
            workspace.run_tests(runner, snapshot, config, &jobs, Purpose::Trial(TRIAL_RUNS))?;
        for (candidate, result) in candidates.iter_mut().zip(&run.files) {
            let Candidate { placement, test_files, .. } = candidate;
            let writable = pin_files_read(snapshot, placement, test_files, result)?;
            let status = CandidateStatus::of(result);
            let (tests, failures) = match result.not_run_reason() {
                Some(reason) => (Vec::new(), vec![reason.failure()]),
                None => (result.names(), result.failures()),
            };
            let of = candidate.digest();
            candidate.trial =
                Some(Trial { of, status, base: None, tests, failures, writable, witness: None });
        }
        Ok(Some(run))
    }

    /// Runs the candidates on `base`, and finds their witnesses. `origins` are the files that they were copied from.
    pub fn run_on_past(
        &self,
        candidates: &mut [Candidate],
        base: Option<&Snapshot>,
        origins: &[&RepoPath],
    ) -> Result<()> {
        if let Some(base) = base {
            let merge_base = self.workspace.trunk()?.merge_base;
            for (trial, there) in self.run_on(base, candidates, |trial| !trial.tests.is_empty())? {
                let on_base = CandidateStatus::of(&there);
                trial.base = compare(trial.status, on_base);
                let is_best_witness =
                    base.head == merge_base && fail_alike(&trial.failures, &there.failures());
                let fails_only_there = trial.status == CandidateStatus::Passes
                    && matches!(on_base, CandidateStatus::Confirmed | CandidateStatus::Flaky);
                if fails_only_there || lacks_witness(trial) && is_best_witness {
                    trial.witness = Some(witness(base, &there));
                }
            }
        }
        if trials(candidates).any(|trial| lacks_witness(trial)) {
            let uncommitted = self.uncommitted(candidates, origins)?;
            self.find_witnesses(
                candidates,
                &uncommitted,
                base.and_then(|base| base.head.as_ref()),
            )?;
        }
        trials(candidates).try_for_each(|trial| self.workspace.ledger.add_trial(trial))
    }

    /// Runs the candidates whose trials are `wanted` on `old`, and pairs those trials with the results.
    fn run_on<'t>(
        &self,
        old: &Snapshot,
        candidates: &'t mut [Candidate],
        wanted: fn(&Trial) -> bool,
    ) -> Result<Vec<(&'t mut Trial, FileResult)>> {
        let Self { workspace, runner, snapshot, config } = self;
        let chosen = candidates.iter_mut().filter(|it| it.trial.as_ref().is_some_and(wanted));
        let (jobs, trials): (Vec<_>, Vec<_>) =
            chosen.filter_map(|it| Some((job(it), it.trial.as_mut()?))).unzip();
        let runner = OldCodeRunner { workspace, runner, config, today: &TestIndex::new(snapshot) };
        Ok(trials.into_iter().zip(runner.run(old, &jobs, LentPass::Counts)?).collect())
    }

    /// A commit of the trunk is the best witness, since a branch's commits get squashed. Then comes any
    /// commit, and then the working tree, whose uncommitted files go into the ledger.
    fn find_witnesses(
        &self,
        candidates: &mut [Candidate],
        uncommitted: &[RepoPath],
        base: Option<&CommitId>,
    ) -> Result<()> {
        let Self { workspace, snapshot, config, .. } = self;
        let head = &snapshot.head;
        let merge_base = workspace.trunk()?.merge_base;
        let tried = merge_base.clone().filter(|commit| Some(commit) == base);
        let mut commits = Vec::from_iter(merge_base.into_iter().chain(head.clone()));
        commits.retain(|commit| Some(commit) != tried.as_ref());
        commits.dedup();
        commits.retain(|commit| !uncommitted.is_empty() || Some(commit) != head.as_ref());
        // An old commit that cannot be run, say for a toolchain that is gone, is just no witness.
        for old in commits.into_iter().flat_map(|it| workspace.snapshot(&Tree::Commit(it), config))
        {
            for (trial, there) in self.run_on(&old, candidates, lacks_witness).unwrap_or_default() {
                if fail_alike(&trial.failures, &there.failures()) {
                    trial.witness = Some(witness(&old, &there));
                }
            }
        }
        if !trials(candidates).any(|trial| lacks_witness(trial)) {
            return Ok(());
        }
        let files = &snapshot.files;
        let mut paths = Vec::from_iter(uncommitted.iter().filter(|path| !files.is_bulky(path)));
        paths.sort_by_key(|path| files.size_on_disk(path));
        let mut size = 0;
        paths.retain(|path| {
            size += files.size_on_disk(path);
            size <= LARGEST_PATCH
        });
        let changes = paths.into_iter().map(|path| Ok((path.clone(), files.version(path)?)));
        let changes = changes.collect::<Result<FileEdits>>()?;
        let patch = patches::store(&changes, &workspace.ledger.blobs())?;
        let key = (!patch.is_empty()).then(|| workspace.ledger.add_patch(&patch)).transpose()?;
        for trial in trials(candidates).filter(|trial| lacks_witness(trial)) {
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
            let files = test_files
                .support
                .keys()
                .chain(placement.in_place.is_none().then_some(&placement.path));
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

fn trials(candidates: &mut [Candidate]) -> impl Iterator<Item = &mut Trial> {
    candidates.iter_mut().filter_map(|candidate| candidate.trial.as_mut())
}

fn witness(tree: &Snapshot, result: &FileResult) -> Witness {
    Witness { commit: tree.head.clone(), changes: None, failures: result.failures() }
}

/// Names the files that a candidate's trial read, and that are not pinned with it.
pub fn unpinned_hint(
    snapshot: &Snapshot,
    candidate: &Candidate,
    result: &FileResult,
) -> Option<String> {
    const MOST_NAMED: usize = 8;
    let collector = SupportCollector::in_tree(snapshot, &candidate.placement)?;
    let mut unpinned = collector.unpinned(&candidate.test_files, &collector.own_reads(result));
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

/// Nothing is concluded from a difference that chance may have made.
fn compare(here: CandidateStatus, there: CandidateStatus) -> Option<OnBase> {
    use CandidateStatus::{Confirmed, Flaky, NoBuild, NotApplicable, Passes};
    match (here, there) {
        (_, NoBuild | NotApplicable) => Some(OnBase::NewCode),
        (Passes, Confirmed) => Some(OnBase::Fixed),
        (Passes, Passes) => Some(OnBase::Passes),
        (Passes, Flaky) | (Flaky, Passes) => None,
        (_, Passes) => Some(OnBase::Regression),
        (_, Confirmed | Flaky) => Some(OnBase::AlreadyFailing),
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
