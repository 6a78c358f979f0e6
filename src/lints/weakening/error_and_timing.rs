//! The rules about swallowed errors, `should_panic`, timeouts, sleeps and retries.

use std::collections::HashSet;

use super::renames::Renames;
use super::rule::RuleMatch;
use super::rule::WeakeningRule::*;
use crate::lints::symbolic::{Relation, SourceLine, Term, TestClaim, Trace, TraceEvent};

pub fn compare(
    before: &Trace,
    after: &Trace,
    site: &SourceLine,
    renames: &Renames,
) -> Vec<RuleMatch> {
    let shared = |found: RuleMatch| RuleMatch { helper: Some(found.site.clone()), ..found };
    let events = [
        swallowed(before, after, renames),
        timeout(before, after),
        sleep(before, after),
        retry(before, after),
    ];
    events.into_iter().flatten().map(shared).chain(should_panic(before, after, site)).collect()
}

fn should_panic(before: &Trace, after: &Trace, site: &SourceLine) -> Option<RuleMatch> {
    let rule = match (before.should_panic.as_deref(), after.should_panic.as_deref()) {
        (Some(_), None) if after.assertions().count() <= before.assertions().count() => {
            ExpectedChanged
        }
        (Some(was), Some(is)) if is.contains(was) => return None,
        (Some(was), Some(is)) if was.contains(is) => AssertionLoosened,
        (_, Some(_)) => ExpectedChanged,
        (_, None) => return None,
    };
    Some(rule.at(site))
}

fn swallowed(before: &Trace, after: &Trace, renames: &Renames) -> Option<RuleMatch> {
    let demands_success = |claim: &&TestClaim| {
        claim.is_success()
            || claim.relation == Relation::Is && claim.expected.is_named(&["Ok", "Some"])
    };
    let is_new = |event: &&TraceEvent| {
        let is_it = |term: &Term| renames.same(term, &event.term);
        let demands = |trace: &Trace| {
            trace.claims().filter(demands_success).filter(|claim| is_it(&claim.subject)).count()
        };
        let drops =
            |trace: &Trace| trace.swallowed.iter().filter(|event| is_it(&event.term)).count();
        drops(after) > drops(before) && demands(after) < demands(before)
    };
    let mut seen = HashSet::new();
    let event =
        after.swallowed.iter().filter(|event| seen.insert(&event.term)).take(200).find(is_new)?;
    Some(ErrorSwallowed.at(&event.site))
}

/// Each wait once, however often a loop or a helper comes to it.
fn distinct(events: &[TraceEvent]) -> Vec<&TraceEvent> {
    let mut seen = HashSet::new();
    events.iter().filter(|event| seen.insert((&event.site, &event.term))).collect()
}

fn timeout(before: &Trace, after: &Trace) -> Option<RuleMatch> {
    /// The timeouts of `one` for which `other` has no equal, shortest first.
    fn only_in<'t>(one: &'t Trace, other: &Trace) -> Vec<(f64, &'t TraceEvent)> {
        let mut others: Vec<_> =
            distinct(&other.timeouts).iter().map(|event| event.term.number()).collect();
        let mut own = Vec::new();
        for event in distinct(&one.timeouts) {
            let length = event.term.number();
            if let Some(position) = others.iter().position(|other| *other == length) {
                others.swap_remove(position);
            } else if let Some(length) = length {
                own.push((length, event));
            }
        }
        own.sort_by(|a, b| a.0.total_cmp(&b.0));
        own
    }
    let is_comparable =
        |old: &TraceEvent, new: &TraceEvent| old.term.is_duration() == new.term.is_duration();
    let mut pairs = only_in(before, after).into_iter().zip(only_in(after, before));
    let (_, (_, new)) =
        pairs.find(|((was, old), (is, new))| is > was && is_comparable(old, new))?;
    Some(TimeoutRaised.at(&new.site))
}

fn slept(sleeps: &[&TraceEvent]) -> f64 {
    sleeps.iter().map(|sleep| sleep.term.number().unwrap_or(0.0)).sum()
}

fn sleep(before: &Trace, after: &Trace) -> Option<RuleMatch> {
    let (olds, mut news) = (distinct(&before.sleeps), distinct(&after.sleeps));
    // A new part at the end of a test may sleep for its own sake.
    let had: HashSet<&Term> = before.assertions().map(|check| &check.claim.subject).collect();
    let ends = before.assertions().count();
    let is_kept = |claim: &TestClaim| claim.is_assertion() && had.contains(&claim.subject);
    let last_kept =
        after.claims().enumerate().filter(|(_, claim)| is_kept(claim)).take(ends).last();
    if let Some((last, _)) = last_kept.filter(|_| after.assertions().count() > ends) {
        news.retain(|sleep| sleep.after <= last);
    }
    let unknown = |sleeps: &[&TraceEvent]| {
        sleeps.iter().filter(|sleep| sleep.term.number().is_none()).count()
    };
    let is_longer = if unknown(&olds) + unknown(&news) == 0 {
        slept(&news) > slept(&olds)
    } else {
        news.len() > olds.len()
    };
    let fresh = news.iter().find(|new| olds.iter().all(|old| old.term != new.term)).or(news.last());
    fresh.filter(|_| is_longer).map(|event| SleepAdded.at(&event.site))
}

fn retry(before: &Trace, after: &Trace) -> Option<RuleMatch> {
    // Polling in place of a fixed sleep is the cure for a flaky test.
    if slept(&distinct(&after.sleeps)) < slept(&distinct(&before.sleeps)) {
        return None;
    }
    let whole = Term::unit();
    let repeated: HashSet<Option<&str>> =
        before.retried.iter().map(|event| event.term.callee()).collect();
    let checked: HashSet<&Term> =
        before.claims().filter_map(|claim| claim.subject.product_call()).chain([&whole]).collect();
    let mut retried = after.retried.iter().filter(|event| checked.contains(&event.term));
    let event = retried.find(|event| !repeated.contains(&event.term.callee()))?;
    Some(RetryAdded.at(&event.site))
}
