//! Pairs a test's old assertions with its new ones, and reports those that got weaker.

use std::collections::{HashMap, HashSet, VecDeque};

use super::compare_assertions::{broken_rule, is_lossy, is_view_of, is_whole_of, strictness};
use super::renames::Renames;
use super::rule::WeakeningRule::*;
use super::rule::{RuleMatch, WeakeningRule};
use super::similarity::{TermFeatures, best_pairs, is_subset, literals};
use crate::lints::symbolic::{
    Relation, SourceLine, Term, TestClaim, Trace, TraceEvent, TracedCheck,
};

/// The most edited checks of one test that are compared with each other.
const MAX_EDITED: usize = 400;

/// Compares two traces of the test at `site`. `is_elsewhere` is true of a claim that another test
/// has taken over.
pub fn compare(
    before: &Trace,
    after: &Trace,
    site: &SourceLine,
    is_elsewhere: &dyn Fn(&TestClaim) -> bool,
    renames: &Renames,
) -> Vec<RuleMatch> {
    let mut waiting: HashMap<&TestClaim, VecDeque<&TracedCheck>> = HashMap::new();
    after.checks.iter().for_each(|check| waiting.entry(&check.claim).or_default().push_back(check));
    let mut findings = Vec::new();
    let mut olds = Vec::new();
    let bare = before.assertions().next().is_none();
    for old in &before.checks {
        match waiting.get_mut(&old.claim).map(VecDeque::pop_front) {
            Some(Some(new)) if old.claim.is_assertion() || bare => {
                findings.extend(skippable(old, new, after))
            }
            // A helper that is called less often repeats itself less often.
            Some(None) if old.is_in_helper || has_no_state(&old.claim.subject) => {}
            Some(Some(_)) => {}
            _ if old.claim.is_assertion() && old.claim.relation != Relation::Trivial => {
                olds.push(old)
            }
            _ => {}
        }
    }
    let left: HashSet<*const TracedCheck> =
        waiting.into_values().flatten().map(std::ptr::from_ref).collect();
    let edited_checks = after.assertions().filter(|new| left.contains(&std::ptr::from_ref(*new)));
    let news: Vec<&TracedCheck> = edited_checks.take(MAX_EDITED).collect();
    let succeeding: HashSet<_> =
        after.claims().filter(|claim| claim.is_success()).map(|claim| &claim.subject).collect();
    olds.retain(|old| {
        !(is_elsewhere(&old.claim)
            || old.claim.is_success() && succeeding.contains(&old.claim.subject))
    });
    olds.truncate(MAX_EDITED);
    olds.retain(|old| !is_split_up(&old.claim, &news));

    let pairs: HashMap<usize, usize> = pair(&olds, &news, renames).into_iter().collect();
    let had: HashSet<_> = before.calls.iter().map(|call| call.term.callee()).collect();
    let has_new_calls = after.calls.iter().any(|call| !had.contains(&call.term.callee()));
    for (at, old) in olds.iter().enumerate() {
        let covers = |new: &&&TracedCheck| is_covered(&old.claim, &new.claim, renames);
        let paired = pairs.get(&at).map(|new| news[*new]);
        let broken = paired.and_then(|new| broken_rule(&old.claim, &new.claim, renames));
        match (paired, broken) {
            (Some(new), Some(rule)) => findings.push(edited(rule, old, new, renames)),
            _ => match paired.or_else(|| news.iter().find(covers).copied()) {
                Some(new) => findings.extend(skippable(old, new, after)),
                None if after.is_partial || is_reported_otherwise(old, before, after) => {}
                // A new call, or a new check that nothing was paired with, may stand for this one.
                None => findings.push(
                    AssertionRemoved
                        .at(site)
                        .shared(helper(old))
                        .only_sure_if(pairs.len() == news.len() && !has_new_calls),
                ),
            },
        }
    }
    // A test with no assertions checks by unwrapping, or only that nothing panics.
    if bare && after.is_empty && !before.calls.is_empty() {
        findings.push(AssertionRemoved.at(site));
    }
    findings
}

/// Whether it is one function called on literals, so that a second check of it says nothing new.
fn has_no_state(subject: &Term) -> bool {
    let is_a_function = subject.callee().is_some() && !subject.syntax().is_method;
    is_a_function
        && !subject.parts().is_empty()
        && subject.parts().iter().all(|part| part.literal().is_some())
}

fn pair(olds: &[&TracedCheck], news: &[&TracedCheck], renames: &Renames) -> Vec<(usize, usize)> {
    fn features<'a>(check: &&'a TracedCheck, renames: Option<&Renames>) -> TermFeatures<'a> {
        TermFeatures::of([&check.claim.subject, &check.claim.expected], renames)
    }
    let has: Vec<TermFeatures> = news.iter().map(|new| features(new, None)).collect();
    let mut scored = Vec::new();
    for (left, old) in olds.iter().enumerate() {
        let had = features(old, Some(renames));
        let old = &old.claim;
        for (right, new) in news.iter().map(|new| &new.claim).enumerate() {
            let similarity = had.similarity(&has[right]);
            let expects_the_same = renames.same(&old.expected, &new.expected);
            let closeness = if renames.same(&old.subject, &new.subject) {
                3.0
            } else if new.subject.contains(&old.subject) || is_view_of(&old.subject, &new.subject) {
                2.0
            } else if similarity >= 0.5 || expects_the_same && similarity >= 0.3 {
                1.0
            } else {
                continue;
            };
            let is_fine = broken_rule(old, new, renames).is_none();
            let bonus = f64::from(u8::from(expects_the_same) + u8::from(is_fine)) * 0.75;
            scored.push((closeness + similarity + bonus, left, right));
        }
    }
    best_pairs(scored)
}

/// Whether each value that `old` expected of a whole is now expected of one of its parts.
fn is_split_up(old: &TestClaim, news: &[&TracedCheck]) -> bool {
    let is_part = |new: &&TestClaim| {
        strictness(new) >= strictness(old)
            && is_view_of(&new.subject, &old.subject)
            && !is_lossy(&new.subject, &old.subject)
    };
    let unconditional = news.iter().filter(|new| new.guards == 0 && new.exits.is_empty());
    let parts = unconditional.map(|new| &new.claim).filter(is_part);
    let now: Vec<String> = parts.flat_map(|new| literals(&new.expected)).collect();
    !now.is_empty() && is_subset(&literals(&old.expected), &now)
}

/// Whether `new` says all that `old` did, although it may stand for other old checks too.
fn is_covered(old: &TestClaim, new: &TestClaim, renames: &Renames) -> bool {
    let values = |claim: &TestClaim| [literals(&claim.subject), literals(&claim.expected)].concat();
    let is_stronger =
        is_whole_of(new, old) || old.subject == new.subject && strictness(new) > strictness(old);
    // A helper from another crate, or a loop that cannot be unrolled, still has to be given the values.
    let is_opaque = matches!(new.relation, Relation::Other(_))
        || strictness(new) >= strictness(old)
            && new.subject.all().any(|part| part.is("each") || part.is("tuple"));
    is_stronger && broken_rule(old, new, renames).is_none()
        || is_opaque && !values(old).is_empty() && is_subset(&values(old), &values(new))
}

/// Whether the check gave way to a dropped error or to a retry, which have their own rules.
fn is_reported_otherwise(old: &TracedCheck, before: &Trace, after: &Trace) -> bool {
    let is_new = |[then, now]: [&[TraceEvent]; 2]| {
        let has =
            |events: &[TraceEvent]| events.iter().any(|event| event.term == old.claim.subject);
        has(now) && !has(then)
    };
    old.claim.is_success() && is_new([&before.swallowed, &after.swallowed])
        || is_new([&before.retried, &after.retried])
}

fn helper(check: &TracedCheck) -> Option<&SourceLine> {
    check.is_in_helper.then_some(&check.own_site)
}

fn edited(
    rule: WeakeningRule,
    old: &TracedCheck,
    new: &TracedCheck,
    renames: &Renames,
) -> RuleMatch {
    // Values come from the test, and the way in which they are compared from the helper.
    let found = if old.claim.relation == new.claim.relation && rule != AssertionLoosened {
        rule.at(&new.site)
    } else {
        rule.at(&new.own_site).shared(helper(new))
    };
    let [was, is] = [old, new].map(|check| &check.claim.subject);
    found.only_sure_if(renames.same(was, is) || is.contains(was))
}

/// A check that is still there, but that the test can now pass without.
fn skippable(old: &TracedCheck, new: &TracedCheck, after: &Trace) -> Option<RuleMatch> {
    let claim = &new.claim;
    // A dropped error is reported as that.
    let explains =
        |event: &TraceEvent| event.site == new.own_site || claim.subject.contains(&event.term);
    let finding = if let Some(exit) = new.exits.last().filter(|_| new.exits.len() > old.exits.len())
    {
        EarlyReturn.at(exit)
    } else if new.is_caught && !old.is_caught {
        ErrorSwallowed.at(&new.own_site)
    } else if new.guards > old.guards {
        let rule =
            if after.swallowed.iter().any(explains) { ErrorSwallowed } else { AssertionLoosened };
        // The condition may always hold here, as one for another platform does.
        rule.at(&new.own_site).only_sure_if(rule == ErrorSwallowed)
    } else {
        return None;
    };
    Some(finding.shared(helper(new)))
}
