//! Detects changes that weaken a project's own tests. `docs/weakening.md` has the rules.

mod assertions;
mod compare_assertions;
mod error_and_timing;
mod matching;
mod renames;
mod rule;
mod similarity;
mod test_source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};

use super::symbolic::{SourceLine, TestClaim};
use crate::model::notice::{NOT_ANALYSED, UNPARSED};
use crate::model::path::WorkspacePath;
use crate::model::suite::{LossKind, LostTest};
use crate::model::test::{Location, TestId};
use crate::project::source::syntax::{ReadFile, with_file_readers};
use matching::TestMatches;
use renames::Renames;
use rule::{RuleMatch, WeakeningRule};
use test_source::{SourceTree, TracedTest, identity};

#[derive(Clone, Copy)]
pub struct ListedSuite<'a> {
    /// Each test, and whether it is ignored.
    pub tests: &'a [(TestId, bool)],
    pub source: ReadFile<'a>,
}

#[derive(Debug, Default, PartialEq)]
pub struct SuiteComparison {
    pub lost: Vec<LostTest>,
    /// The old name and the new. Tests that were merged share their new one.
    pub moved: Vec<(TestId, TestId)>,
    pub weaker: Vec<Weakening>,
}

#[derive(Debug, PartialEq)]
pub struct Weakening {
    /// The places of the tests before the change. A helper may affect several.
    pub old_tests: Vec<Location>,
    pub rule: &'static str,
    pub place: Location,
    /// The message, which starts with the names of the tests.
    pub message: String,
    /// Whether they ask less. If not, they may only ask something else, and running the old tests says more.
    pub is_sure: bool,
}

/// Compares two versions of a suite. `changed` holds each file that was edited, added or deleted,
/// by its path from the workspace root.
pub fn compare(
    before: ListedSuite<'_>,
    after: ListedSuite<'_>,
    changed: &[String],
) -> SuiteComparison {
    let (old_tests, new_tests) = (before.tests, after.tests);
    with_file_readers([before.source, after.source], |[old_source, new_source]| {
        let changes: HashSet<&str> = changed.iter().map(String::as_str).collect();
        let (mut then, mut now) = (SourceTree::new(old_source), SourceTree::new(new_source));
        let listed: HashSet<_> =
            new_tests.iter().map(|(test, is_ignored)| (identity(test), *is_ignored)).collect();
        let mut untouched = HashSet::new();
        let mut olds = Vec::new();
        for (test, _) in old_tests.iter().filter(|(_, is_ignored)| !is_ignored) {
            if listed.contains(&(identity(test), false)) && !then.is_touched(test, &changes) {
                untouched.insert(identity(test));
            } else {
                olds.push(then.test_source(test, false));
            }
        }
        let mut comparison = SuiteComparison::default();
        if !olds.is_empty() {
            let rest = new_tests.iter().filter(|(test, _)| !untouched.contains(&identity(test)));
            let news: Vec<TracedTest> =
                rest.map(|(test, is_ignored)| now.test_source(test, *is_ignored)).collect();
            let renames = Renames::read(changed, old_source, new_source);
            comparison = classify_matches(&olds, &news, &renames, &mut now);
        }
        let unread: BTreeSet<&String> = then.indexes.unread().chain(now.indexes.unread()).collect();
        let unread = unread.into_iter().filter(|file| changes.contains(file.as_str()));
        comparison.weaker.extend(unread.map(|file| Weakening {
            old_tests: Vec::new(),
            rule: NOT_ANALYSED,
            place: Location { path: WorkspacePath::new(file), line: 1 },
            is_sure: true,
            message: format!("{UNPARSED}, so a test in it may have been weakened unseen"),
        }));
        comparison
    })
}

fn classify_matches(
    olds: &[TracedTest<'_>],
    news: &[TracedTest<'_>],
    renames: &Renames,
    now: &mut SourceTree<'_>,
) -> SuiteComparison {
    let matches = TestMatches::find(olds, news, renames);
    let gained = matches.gained();
    let mut comparison = SuiteComparison::default();
    let mut findings = Vec::new();
    for (old, counterpart) in matches.each() {
        let running = counterpart
            .filter(|new| !new.is_ignored && (old.is_compiled_only || !new.is_compiled_only));
        match (running.or_else(|| absorber(old, &gained)), counterpart) {
            (Some(new), _) if identity(old.test) != identity(new.test) => {
                comparison.moved.push((old.test.clone(), new.test.clone()));
            }
            (Some(_), _) => {}
            (None, _) => {
                let (kind, site) = match counterpart {
                    Some(new) => (LossKind::Ignored, new.site.clone()),
                    None if let Some(site) = now.remaining_source(old) => {
                        (LossKind::NotBuilt, Some(site))
                    }
                    None => (LossKind::Gone, old.site.clone()),
                };
                let location = site.map(|site| site.location());
                comparison.lost.push(LostTest { test: old.test.clone(), kind, location });
            }
        }
        if let Some(new) = running {
            findings.extend(
                std::iter::repeat([old, new]).zip(rule_matches(old, new, &gained, renames)),
            );
        }
    }
    SuiteComparison { weaker: report(findings), ..comparison }
}

/// The test that has taken over everything that `old` checked.
fn absorber<'e>(
    old: &TracedTest<'_>,
    gained: &HashMap<&TestClaim, &'e TracedTest<'e>>,
) -> Option<&'e TracedTest<'e>> {
    let mut absorbers =
        old.trace.as_ref()?.assertions().map(|check| gained.get(&check.claim).copied());
    absorbers.next()?.filter(|_| absorbers.all(|absorber| absorber.is_some()))
}

/// The first match of each rule.
fn rule_matches(
    old: &TracedTest<'_>,
    new: &TracedTest<'_>,
    gained: &HashMap<&TestClaim, &TracedTest<'_>>,
    renames: &Renames,
) -> Vec<RuleMatch> {
    let (Some(before), Some(after), Some(site)) = (&old.trace, &new.trace, &new.site) else {
        return Vec::new();
    };
    let is_elsewhere =
        |claim: &TestClaim| gained.get(claim).is_some_and(|absorber| absorber.test != new.test);
    let mut all = error_and_timing::compare(before, after, site, renames);
    all.extend(assertions::compare(before, after, site, &is_elsewhere, renames));
    all.sort_by_key(|finding| (finding.rule, !finding.is_sure));
    all.dedup_by_key(|finding| finding.rule);
    all
}

/// One edit to a helper is one report, however many tests call it.
fn report(findings: Vec<([&TracedTest<'_>; 2], RuleMatch)>) -> Vec<Weakening> {
    let mut groups: Vec<(Vec<_>, RuleMatch)> = Vec::new();
    let mut positions: HashMap<(WeakeningRule, SourceLine), usize> = HashMap::new();
    for (test, finding) in findings {
        let origin = finding.helper.clone().map(|helper| (finding.rule, helper));
        let position =
            origin.map_or(groups.len(), |origin| *positions.entry(origin).or_insert(groups.len()));
        match groups.get_mut(position) {
            Some((tests, _)) => tests.push(test),
            None => groups.push((vec![test], finding)),
        }
    }
    groups.into_iter().map(|(tests, finding)| finding.about(&tests)).collect()
}
