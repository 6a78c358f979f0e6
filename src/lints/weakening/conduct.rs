//! How a test treats errors, panics and time.

use std::collections::HashSet;

use super::retired::Retired;
use super::rule::{Finding, Rule};
use crate::lints::trace::{Check, Event, Relation, Site, Term, Trace};

pub fn compare(before: &Trace, after: &Trace, site: &Site, retired: &Retired) -> Vec<Finding> {
    let shared = |finding: Finding| {
        let helper = finding.site.clone();
        finding.shared(Some(&helper))
    };
    let events = [
        swallowed(before, after, retired),
        timeout(before, after),
        sleep(before, after),
        retry(before, after),
    ];
    events.into_iter().flatten().map(shared).chain(should_panic(before, after, site)).collect()
}

fn should_panic(before: &Trace, after: &Trace, site: &Site) -> Option<Finding> {
    let (rule, what) = match (before.should_panic.as_deref(), after.should_panic.as_deref()) {
        (None, Some(_)) => (Rule::ShouldPanicAdded, "is now expected to fail".to_owned()),
        (Some(_), None) if after.assertions().count() <= before.assertions().count() => {
            (Rule::AssertionRemoved, "is no longer expected to panic".to_owned())
        }
        (Some(was), Some("")) if !was.is_empty() => {
            (Rule::AssertionLoosened, format!("takes any panic in place of {was:?}"))
        }
        (Some(was), Some(is)) if !is.contains(was) => {
            let rule =
                if was.contains(is) { Rule::AssertionLoosened } else { Rule::ExpectedChanged };
            (rule, format!("expects a panic with {is:?} in place of {was:?}"))
        }
        _ => return None,
    };
    Some(rule.at(site, what))
}

fn swallowed(before: &Trace, after: &Trace, retired: &Retired) -> Option<Finding> {
    let demands_success = |check: &&Check| {
        check.claim.is_success()
            || check.claim.relation == Relation::Is
                && check.claim.expected.is_named(&["Ok", "Some"])
    };
    let is_new = |event: &&Event| {
        let is_it = |term: &Term| retired.same(term, &event.term);
        let demands = |trace: &Trace| {
            trace
                .checks
                .iter()
                .filter(demands_success)
                .filter(|it| is_it(&it.claim.subject))
                .count()
        };
        let drops = |trace: &Trace| trace.swallowed.iter().filter(|it| is_it(&it.term)).count();
        drops(after) > drops(before) && demands(after) < demands(before)
    };
    let mut seen = HashSet::new();
    let event = after.swallowed.iter().filter(|it| seen.insert(&it.term)).take(200).find(is_new)?;
    Some(Rule::ErrorSwallowed.at(&event.site, format!("now ignores a failure of `{}`", event.term)))
}

/// Each wait once, however often a loop or a helper comes to it.
fn distinct(events: &[Event]) -> Vec<&Event> {
    let mut seen = HashSet::new();
    events.iter().filter(|event| seen.insert((&event.site, &event.term))).collect()
}

fn timeout(before: &Trace, after: &Trace) -> Option<Finding> {
    let only_in = |one: &'_ Trace, other: &Trace| -> Vec<(f64, Event)> {
        let mut others: Vec<Option<f64>> =
            distinct(&other.timeouts).iter().map(|it| it.term.number()).collect();
        let mut own = distinct(&one.timeouts);
        own.retain(|event| {
            others
                .iter()
                .position(|it| *it == event.term.number())
                .map(|at| others.swap_remove(at))
                .is_none()
        });
        let mut own: Vec<_> = own
            .into_iter()
            .filter_map(|event| Some((event.term.number()?, event.clone())))
            .collect();
        own.sort_by(|a, b| a.0.total_cmp(&b.0));
        own
    };
    let is_comparable = |old: &Event, new: &Event| old.term.is_duration() == new.term.is_duration();
    let mut pairs = only_in(before, after).into_iter().zip(only_in(after, before));
    let ((_, old), (_, new)) =
        pairs.find(|((was, old), (is, new))| is > was && is_comparable(old, new))?;
    Some(
        Rule::TimeoutRaised
            .at(&new.site, format!("allows `{}` in place of `{}`", new.term, old.term)),
    )
}

fn slept(sleeps: &[&Event]) -> f64 {
    sleeps.iter().map(|sleep| sleep.term.number().unwrap_or(0.0)).sum()
}

fn sleep(before: &Trace, after: &Trace) -> Option<Finding> {
    let (olds, mut news) = (distinct(&before.sleeps), distinct(&after.sleeps));
    // A new part at the end of a test may sleep for its own sake.
    let had: HashSet<&Term> = before.assertions().map(|check| &check.claim.subject).collect();
    let ends = before.assertions().count();
    let last_kept = after
        .checks
        .iter()
        .enumerate()
        .filter(|(_, it)| it.claim.is_assertion() && had.contains(&it.claim.subject))
        .take(ends)
        .last();
    if let Some((last, _)) = last_kept.filter(|_| after.assertions().count() > ends) {
        news.retain(|sleep| sleep.after <= last);
    }
    let unknown = |sleeps: &[&Event]| sleeps.iter().filter(|it| it.term.number().is_none()).count();
    let is_longer = if unknown(&olds) + unknown(&news) == 0 {
        slept(&news) > slept(&olds)
    } else {
        news.len() > olds.len()
    };
    let fresh = news.iter().find(|new| olds.iter().all(|old| old.term != new.term)).or(news.last());
    let event = fresh.filter(|_| is_longer)?;
    let what = if news.len() > olds.len() { "now sleeps for" } else { "now sleeps longer, for" };
    Some(Rule::SleepAdded.at(&event.site, format!("{what} `{}`", event.term)))
}

fn retry(before: &Trace, after: &Trace) -> Option<Finding> {
    // Polling in place of a fixed sleep is the cure for a flaky test.
    if slept(&distinct(&after.sleeps)) < slept(&distinct(&before.sleeps)) {
        return None;
    }
    let whole = Term::unit();
    let repeated: HashSet<Option<&str>> =
        before.retried.iter().map(|it| it.term.callee()).collect();
    let checked: HashSet<&Term> =
        before.checks.iter().filter_map(|it| it.claim.subject.own_call()).chain([&whole]).collect();
    let event = after
        .retried
        .iter()
        .find(|it| checked.contains(&it.term) && !repeated.contains(&it.term.callee()))?;
    let what = if event.term == whole {
        "is now run again when it fails".into()
    } else {
        format!("now tries `{}` more than once", event.term)
    };
    Some(Rule::RetryAdded.at(&event.site, what))
}
