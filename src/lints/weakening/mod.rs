//! Whether a project's own tests ask less than they did. `docs/weakening.md` has the rules.

mod assertions;
mod conduct;
mod entry;
mod judge;
mod likeness;
mod matching;
mod retired;
mod rule;
mod snapshots;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};

use entry::{Entry, Tree};
use matching::Matches;
use retired::Retired;
use rule::{Finding, Rule};

use super::trace::{Claim, Site};
use crate::model::notice::{NOT_ANALYSED, UNPARSED};
use crate::model::suite::{LossKind, LostTest, TestId};
use crate::project::source::syntax::{Source, with_sources};

#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// Each test, and whether it is ignored.
    pub tests: &'a [(TestId, bool)],
    pub source: Source<'a>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Comparison {
    pub lost: Vec<LostTest>,
    /// The old name and the new. Tests that were merged share their new one.
    pub moved: Vec<(TestId, TestId)>,
    pub weaker: Vec<Weaker>,
}

#[derive(Debug, PartialEq)]
pub struct Weaker {
    /// By their names now. An edit to a helper touches several, and a snapshot file may name none.
    pub tests: Vec<TestId>,
    pub rule: &'static str,
    pub path: String,
    pub line: usize,
    /// It starts with the tests.
    pub message: String,
}

/// `changed` holds each file that was edited, added or deleted, by its path from the workspace root.
pub fn compare(before: Side<'_>, after: Side<'_>, changed: &[String]) -> Comparison {
    let (old_tests, new_tests) = (before.tests, after.tests);
    with_sources([before.source, after.source], |[old_source, new_source]| {
        let changes: HashSet<&str> = changed.iter().map(String::as_str).collect();
        let (mut then, mut now) = (Tree::new(old_source), Tree::new(new_source));
        let listed: HashSet<_> = new_tests
            .iter()
            .map(|(test, is_ignored)| (entry::identity(test), *is_ignored))
            .collect();
        let mut untouched = HashSet::new();
        let mut olds = Vec::new();
        for (test, _) in old_tests.iter().filter(|(_, is_ignored)| !is_ignored) {
            if listed.contains(&(entry::identity(test), false)) && !then.is_touched(test, &changes)
            {
                untouched.insert(entry::identity(test));
            } else {
                olds.push(then.entry(test, false));
            }
        }
        let mut comparison = Comparison::default();
        if !olds.is_empty() {
            let rest =
                new_tests.iter().filter(|(test, _)| !untouched.contains(&entry::identity(test)));
            let news: Vec<Entry> =
                rest.map(|(test, is_ignored)| now.entry(test, *is_ignored)).collect();
            let retired = Retired::read(changed, old_source, new_source);
            comparison = settle(&olds, &news, &retired, &mut now);
        }
        comparison.weaker.extend(snapshots::changed(changed, old_source, new_source, new_tests));
        let unread: BTreeSet<&String> = then.unread().chain(now.unread()).collect();
        let unread = unread.into_iter().filter(|file| changes.contains(file.as_str()));
        comparison.weaker.extend(unread.map(|file| Weaker {
            tests: Vec::new(),
            rule: NOT_ANALYSED,
            path: file.clone(),
            line: 1,
            message: format!("{UNPARSED}, so a test in it may have been weakened unseen"),
        }));
        comparison
    })
}

fn settle(
    olds: &[Entry<'_>],
    news: &[Entry<'_>],
    retired: &Retired,
    now: &mut Tree<'_>,
) -> Comparison {
    let matches = Matches::find(olds, news, retired);
    let gained = matches.gained();
    let (mut comparison, mut findings) = (Comparison::default(), Vec::new());
    for (old, counterpart) in matches.each() {
        let running = counterpart
            .filter(|new| !new.is_ignored && (old.is_compiled_only || !new.is_compiled_only));
        match (running.or_else(|| host(old, &gained)), counterpart) {
            (Some(new), _) if entry::identity(old.test) != entry::identity(new.test) => {
                comparison.moved.push((old.test.clone(), new.test.clone()));
            }
            (Some(_), _) => {}
            (None, Some(new)) => comparison.lost.push(new.loss(old.test, LossKind::Ignored)),
            (None, None) => comparison.lost.push(match now.remains(old) {
                Some(site) => LostTest {
                    location: Some(site.location()),
                    ..old.loss(old.test, LossKind::NotBuilt)
                },
                None => old.loss(old.test, LossKind::Gone),
            }),
        }
        if let Some(new) = running {
            findings.extend(grade(old, new, &gained, retired).into_iter().map(|it| (new.test, it)));
        }
    }
    Comparison { weaker: report(findings), ..comparison }
}

/// The test that has taken over everything that `old` checked.
fn host<'e>(old: &Entry<'_>, gained: &HashMap<&Claim, &'e Entry<'e>>) -> Option<&'e Entry<'e>> {
    let mut hosts = old.trace.as_ref()?.assertions().map(|check| gained.get(&check.claim).copied());
    hosts.next()?.filter(|_| hosts.all(|host| host.is_some()))
}

/// The first finding of each rule.
fn grade(
    old: &Entry<'_>,
    new: &Entry<'_>,
    gained: &HashMap<&Claim, &Entry<'_>>,
    retired: &Retired,
) -> Vec<Finding> {
    let (Some(before), Some(after), Some(site)) = (&old.trace, &new.trace, &new.site) else {
        return Vec::new();
    };
    let is_elsewhere = |claim: &Claim| gained.get(claim).is_some_and(|host| host.test != new.test);
    let mut all = conduct::compare(before, after, site, retired);
    all.extend(assertions::compare(before, after, site, &is_elsewhere, retired));
    all.sort_by_key(|finding| finding.rule);
    let first = |same: &[Finding]| match same {
        [only] => only.clone(),
        _ => Finding {
            what: format!("{} (and {} more like it)", same[0].what, same.len() - 1),
            ..same[0].clone()
        },
    };
    all.chunk_by(|a, b| a.rule == b.rule).map(first).collect()
}

/// One edit to a helper is one report, however many tests call it.
fn report(findings: Vec<(&TestId, Finding)>) -> Vec<Weaker> {
    let mut groups: Vec<(Vec<TestId>, Finding)> = Vec::new();
    let mut positions: HashMap<(Rule, Site), usize> = HashMap::new();
    for (test, finding) in findings {
        let origin = finding.helper.clone().map(|helper| (finding.rule, helper));
        let position =
            origin.map_or(groups.len(), |origin| *positions.entry(origin).or_insert(groups.len()));
        match groups.get_mut(position) {
            Some((tests, _)) => tests.push(test.clone()),
            None => groups.push((vec![test.clone()], finding)),
        }
    }
    groups.into_iter().map(|(tests, finding)| finding.about(tests)).collect()
}
