//! Two runs of the project's own tests, side by side.

use std::collections::{BTreeMap, BTreeSet};

use crate::lints::weakening;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::path::WorkspacePath;
use crate::model::suite::{LossKind, LostTest, SuiteRun};
use crate::model::test::TestId;
use crate::project::source::text_scan;
use crate::project::tree::Snapshot;

#[derive(Clone, Copy)]
pub struct SuiteSide<'a> {
    pub snapshot: &'a Snapshot,
    pub run: &'a SuiteRun,
}

#[derive(Default)]
pub struct SuiteDifference {
    pub lost: Vec<LostTest>,
    pub weaker: Vec<weakening::Weakening>,
    /// The tests that failed before too, by their names now.
    pub already_failing: BTreeSet<TestId>,
    /// The name that each moved test had, by the one that it has.
    pub was_called: BTreeMap<TestId, TestId>,
}

pub fn compare(before: SuiteSide<'_>, now: SuiteSide<'_>) -> SuiteDifference {
    let trees = [before.snapshot, now.snapshot];
    let changed = changed_files(before.snapshot, now.snapshot);
    let mut difference = of_listed(trees, [&before.run.listed(), &now.run.listed()], &changed);
    forget_red_losses(&mut difference, before.snapshot, now);
    let failed: BTreeSet<&TestId> = before.run.failures().map(|failure| &failure.test).collect();
    // A tree in which nothing can be run is not excused by a base in which nothing could.
    let anything_ran = now.run.results.iter().any(|result| !result.is_unbuilt_target());
    let was_failing = |test: &&TestId| {
        anything_ran && failed.contains(difference.was_called.get(test).unwrap_or(test))
    };
    difference.already_failing =
        now.run.failures().map(|failure| &failure.test).filter(was_failing).cloned().collect();
    difference
}

/// What does not build, or fails as a whole, is red already, and nothing is known of its tests.
pub fn forget_red_losses(difference: &mut SuiteDifference, then: &Snapshot, now: SuiteSide<'_>) {
    let changed = changed_files(then, now.snapshot);
    let is_accounted_for = |test: &TestId| {
        let leaf = test.name.rsplit("::").next().unwrap_or_default();
        let is_in = |file: &WorkspacePath| {
            now.snapshot.source(file).is_some_and(|text| text_scan::tests(&text).contains(&leaf))
        };
        let may_be_there = || {
            test.target.root.is_empty()
                || now.snapshot.source(&test.target.root).is_some()
                || changed.iter().any(is_in)
        };
        // A program that failed as a whole may have gone on to name its tests.
        let mut targets = now.run.results.iter().map(|result| &result.test.target);
        let has_parts = test.is_whole_target() && targets.any(|target| *target == test.target);
        has_parts
            || now.run.could_not_list(&test.target) && may_be_there()
            || now.run.failures().any(|failure| failure.test == *test)
    };
    difference.lost.retain(|loss| !is_accounted_for(&loss.test));
}

/// Compares the tests that are listed for two trees, each with whether it is ignored.
pub fn of_listed(
    [then, now]: [&Snapshot; 2],
    [old_tests, new_tests]: [&[(TestId, bool)]; 2],
    changed: &[WorkspacePath],
) -> SuiteDifference {
    let found = weakening::compare(
        weakening::ListedSuite {
            tests: old_tests,
            source: &|file| then.source(&WorkspacePath::new(file)),
        },
        weakening::ListedSuite {
            tests: new_tests,
            source: &|file| now.source(&WorkspacePath::new(file)),
        },
        &Vec::from_iter(changed.iter().map(WorkspacePath::to_string)),
    );
    SuiteDifference {
        lost: found.lost,
        weaker: found.weaker,
        already_failing: BTreeSet::new(),
        was_called: found.moved.into_iter().map(|(old, new)| (new, old)).collect(),
    }
}

/// The notice for a loss that is among `removals`, which have their reasons.
pub fn recorded(loss: &LostTest, removals: &BTreeMap<String, String>) -> Option<Notice> {
    let (_, reason) = removals.iter().find(|(name, _)| loss.test.is_within(name))?;
    let notice = as_notice(loss);
    Some(Notice { message: format!("{}, on purpose: {reason}", notice.message), ..notice })
}

pub fn as_notice(loss: &LostTest) -> Notice {
    let rule = match loss.kind {
        LossKind::Gone => "test-gone",
        LossKind::Ignored => "test-ignored",
        LossKind::NotBuilt => "test-not-built",
    };
    let message = format!("`{}` {}", loss.test, loss.kind.description());
    match &loss.location {
        Some(at) => {
            Notice::new(NoticeKind::TestWeakened, rule, at.path.clone(), message).at_line(at.line)
        }
        None => Notice::new(NoticeKind::TestWeakened, rule, loss.test.target.root.clone(), message),
    }
}

pub fn changed_files(then: &Snapshot, now: &Snapshot) -> Vec<WorkspacePath> {
    now.differences(then).iter().map(|file| file.in_workspace(&now.layout.workspace)).collect()
}
