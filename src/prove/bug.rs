//! Puts the bug of a kept test back, to see whether the test fails on it.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;

use super::old_code::{LentPass, OldCodeRunner, retry_unbuilt};
use super::sources::{BugSource, ManifestHistory, PastTree};
use crate::audit::trunk::Trunk;
use crate::in_place::TestIndex;
use crate::in_place::revert::without_fix;
use crate::model::id::Id;
use crate::model::problem::{ServiceFailure, TreeProblem};
use crate::model::record::{CommitId, FailsOnBug, RecordContent};
use crate::model::test::{Failure, FileResult};
use crate::project::tree::{Snapshot, Tree};
use crate::runner::Job;
use crate::ui::text::first_line;
use crate::workspace::patches;

/// A test that is to be tried on its bug.
pub struct Subject<'a> {
    pub job: Job,
    pub record: &'a RecordContent,
    /// The test as it was accepted, if `job` is another version of it.
    pub accepted: Option<Job>,
}

pub struct OnBug {
    pub verdict: FailsOnBug,
    pub failures: Vec<Failure>,
}

/// Tries each subject on one source of its bug after another, with one build for all that share a source.
pub fn on_bugs(
    runner: OldCodeRunner<'_>,
    trunk: &Trunk,
    subjects: &[Subject<'_>],
) -> Result<BTreeMap<Id, OnBug>> {
    let no_witness = || unproven("it was never seen to fail, so its bug is not known");
    let mut outcomes =
        BTreeMap::from_iter(subjects.iter().map(|it| (it.job.id.clone(), no_witness())));
    let records = Vec::from_iter(subjects.iter().map(|it| (&it.job.id, it.record)));
    try_each_source(runner, trunk, &records, |source, tree, due| {
        let due = Vec::from_iter(due.iter().map(|at| &subjects[*at]));
        let tried = match tree.map(|tree| try_source(runner, source, tree, &due)) {
            Ok(Ok(tried)) => Ok(tried),
            Ok(Err(error)) => Err(reason_not_run(error)?),
            Err(why) => Err(why),
        };
        let tried = tried.unwrap_or_else(|why| due.iter().map(|_| unproven(&why)).collect());
        let settle = |(subject, outcome): (&&Subject<'_>, OnBug)| {
            let is_final = outcome.verdict.why().is_none();
            // Of all the reasons for no proof, the witness's is the one that a user can act on.
            if is_final || matches!(source, BugSource::Witness(_)) {
                outcomes.insert(subject.job.id.clone(), outcome);
            }
            is_final
        };
        Ok(due.iter().zip(tried).map(settle).collect())
    })?;
    Ok(outcomes)
}

/// Goes through the trees that may have the bugs of `records`. `try_tree` is given each tree, or the reason why it
/// cannot be made, with the positions of the records that it is for. It says for each whether that is settled.
pub fn try_each_source(
    runner: OldCodeRunner<'_>,
    trunk: &Trunk,
    records: &[(&Id, &RecordContent)],
    mut try_tree: impl FnMut(&BugSource, Result<&Snapshot, String>, &[usize]) -> Result<Vec<bool>>,
) -> Result<()> {
    let mut history = ManifestHistory::read(&runner.workspace.project, trunk)?;
    let sources =
        records.iter().map(|(id, record)| history.sources(id, record).map(VecDeque::from));
    let mut open: Vec<_> = sources.collect::<Result<_>>()?;
    // A source that is earlier in the order of `BugSource` is earlier in each record's list.
    while let Some(source) = open.iter().filter_map(VecDeque::front).min().cloned() {
        let due = Vec::from_iter((0..open.len()).filter(|at| open[*at].front() == Some(&source)));
        let settled = match tree_of(runner, &source) {
            Ok(tree) => try_tree(&source, Ok(&tree), &due)?,
            Err(error) => try_tree(&source, Err(reason_not_run(error)?), &due)?,
        };
        for (at, is_settled) in due.into_iter().zip(settled) {
            let rest = &mut open[at];
            rest.drain(..if is_settled { rest.len() } else { 1 });
        }
    }
    Ok(())
}

fn unproven(why: &str) -> OnBug {
    OnBug { verdict: FailsOnBug::Unproven { why: why.to_owned() }, failures: Vec::new() }
}

fn tree_of(runner: OldCodeRunner<'_>, source: &BugSource) -> Result<Snapshot> {
    match source {
        BugSource::Witness(tree) | BugSource::BeforeRecord(tree) => snapshot_of(runner, tree),
        BugSource::Reverted { buggy, fixed } => {
            let fixed = snapshot_of(runner, &PastTree::of(fixed))?;
            let reverted = without_fix(runner.today, &snapshot_of(runner, buggy)?, &fixed)?;
            Ok(reverted.ok_or_else(|| MissingTree("its fix cannot be reverted".into()))?)
        }
    }
}

fn try_source(
    runner: OldCodeRunner<'_>,
    source: &BugSource,
    tree: &Snapshot,
    subjects: &[&Subject<'_>],
) -> Result<Vec<OnBug>> {
    let run = |jobs: &[Job]| match source {
        BugSource::Reverted { .. } => runner.run_with_todays_tests(tree, jobs, LentPass::Counts),
        // A copied file that has followed a rename needs the new name too.
        _ => retry_unbuilt(jobs, runner.run(tree, jobs, LentPass::SaysNothing)?, |unbuilt| {
            let copied = unbuilt.iter().filter(|job| job.placement.in_place.is_none()).cloned();
            runner.run_with_todays_tests(tree, &Vec::from_iter(copied), LentPass::SaysNothing)
        }),
    };
    let results = run(&Vec::from_iter(subjects.iter().map(|subject| subject.job.clone())))?;
    let mut outcomes =
        Vec::from_iter(subjects.iter().zip(&results).map(|(subject, it)| judge(subject, it)));

    // A pass counts against a test only if this tree is known to have the bug. The accepted test can tell.
    let passed =
        subjects.iter().zip(&mut outcomes).filter(|(_, it)| it.verdict == FailsOnBug::Toothless);
    let passed = Vec::from_iter(passed);
    let controls =
        run(&Vec::from_iter(passed.iter().filter_map(|(subject, _)| subject.accepted.clone())))?;
    for (subject, outcome) in passed {
        let control = controls.iter().find(|result| result.id == subject.job.id);
        let was_forced = subject.record.teeth == Some(FailsOnBug::Toothless);
        let has_the_bug = match (source, control.and_then(fails_as_accepted)) {
            (BugSource::Witness(_), fails) => fails != Some(false) || was_forced,
            // It was not kept for a bug, so there is none that it has to catch.
            _ if subject.record.witness.is_none() => false,
            (BugSource::BeforeRecord(_), fails) => fails == Some(true),
            (BugSource::Reverted { .. }, Some(false)) => false,
            // If it fails there, that may be for whatever made someone edit it.
            (BugSource::Reverted { buggy, fixed }, _) => is_the_fix(runner, subject, buggy, fixed)?,
        };
        if !has_the_bug {
            *outcome =
                unproven("even the accepted test now passes on the code on which it first failed");
        }
    }
    Ok(outcomes)
}

/// Whether a test fails, or `None` if it could not be run with its accepted helpers.
fn fails_as_accepted(result: &FileResult) -> Option<bool> {
    (result.not_run_reason().is_none() && result.new_helpers.is_none()).then(|| result.is_red())
}

/// Whether the accepted test went from red to green in this change.
fn is_the_fix(
    runner: OldCodeRunner<'_>,
    subject: &Subject<'_>,
    buggy: &PastTree,
    fixed: &CommitId,
) -> Result<bool> {
    let Some(accepted) = &subject.accepted else { return Ok(false) };
    if accepted.placement.in_place.as_ref().is_some_and(|it| it.fixed_by.as_ref() == Some(fixed)) {
        return Ok(true);
    }
    let fixed = snapshot_of(runner, &PastTree::of(fixed))?;
    let then = OldCodeRunner { today: &TestIndex::new(&fixed), ..runner };
    let fails_on = |tree: &Snapshot| {
        anyhow::Ok(
            then.run(tree, std::slice::from_ref(accepted), LentPass::Counts)?
                .first()
                .and_then(fails_as_accepted),
        )
    };
    Ok(fails_on(&fixed)? == Some(false) && fails_on(&snapshot_of(runner, buggy)?)? == Some(true))
}

/// A test is proven if it fails, and none of its parts that once failed on the bug now passes.
fn judge(subject: &Subject<'_>, result: &FileResult) -> OnBug {
    if let Some(reason) = result.not_run_reason() {
        return unproven(&format!(
            "it cannot be run on the code on which it first failed: {}",
            first_line(&reason.message)
        ));
    }
    let failed_once = subject.record.witness.iter().flat_map(|witness| &witness.failures);
    let passes =
        |name: &str| result.tests.iter().any(|it| it.test.name == name && !it.status.is_red());
    let is_proven =
        result.is_red() && !failed_once.into_iter().any(|failure| passes(&failure.test));
    let verdict = if is_proven { FailsOnBug::Proven } else { FailsOnBug::Toothless };
    OnBug { verdict, failures: result.failures() }
}

/// Describes an error that is the old tree's fault, and passes on any other.
pub fn reason_not_run(error: anyhow::Error) -> Result<String> {
    if error.is::<MissingTree>() {
        Ok(error.to_string())
    } else if error.is::<TreeProblem>() {
        Ok(format!("the code on which it first failed cannot be built: {error:#}"))
    } else if error.is::<ServiceFailure>() {
        Ok(format!("on the code on which it first failed, {}", first_line(&error.to_string())))
    } else {
        Err(error)
    }
}

/// The reason why this machine cannot recreate a tree.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct MissingTree(String);

fn snapshot_of(
    OldCodeRunner { workspace, config, .. }: OldCodeRunner<'_>,
    tree: &PastTree,
) -> Result<Snapshot> {
    let missing = |why: &str| Err(MissingTree(why.to_owned()).into());
    if let Some(commit) = &tree.commit {
        let found = workspace.project.git.as_ref().map(|git| git.find_commit(commit.as_str()));
        if found.transpose()?.flatten().is_none() {
            let commit = commit.short();
            return missing(&format!(
                "it first failed on commit {commit}, which is not in this clone"
            ));
        }
    }
    let patch = match &tree.changes {
        Some(key) => workspace.ledger.patch(key)?,
        None => Some(BTreeMap::new()),
    };
    match patch.and_then(|patch| patches::restore(patch, &workspace.ledger.blobs())) {
        Some(changes) => workspace.snapshot(&Tree::Patched(tree.commit.clone(), changes), config),
        None => missing("it first failed on uncommitted code, which is on another machine"),
    }
}
