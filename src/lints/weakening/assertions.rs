//! What became of each of a test's assertions.

use std::collections::{HashMap, HashSet, VecDeque};

use super::judge::{is_lossy, is_view_of, is_whole_of, judge, rank};
use super::likeness::{Features, best_pairs, is_subset, literals};
use super::retired::Retired;
use super::rule::{Finding, Rule};
use crate::lints::trace::{Check, Claim, Event, Relation, Site, Term, Trace};
use crate::project::source::syntax::Value;

/// How many edited checks of one test are compared with each other.
const MOST_EDITED: usize = 400;

/// `site` is the test's own. `is_elsewhere` tells of a claim that another test has taken over.
pub fn compare(
    before: &Trace,
    after: &Trace,
    site: &Site,
    is_elsewhere: &dyn Fn(&Claim) -> bool,
    retired: &Retired,
) -> Vec<Finding> {
    let mut waiting: HashMap<&Claim, VecDeque<&Check>> = HashMap::new();
    after.checks.iter().for_each(|check| waiting.entry(&check.claim).or_default().push_back(check));
    let (mut findings, mut olds) = (Vec::new(), Vec::new());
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
    let left: HashSet<*const Check> =
        waiting.into_values().flatten().map(std::ptr::from_ref).collect();
    let news: Vec<&Check> = after
        .assertions()
        .filter(|it| left.contains(&std::ptr::from_ref(*it)))
        .take(MOST_EDITED)
        .collect();
    let succeeding: HashSet<_> = after
        .checks
        .iter()
        .filter(|it| it.claim.is_success())
        .map(|it| &it.claim.subject)
        .collect();
    olds.retain(|old| {
        !(is_elsewhere(&old.claim)
            || old.claim.is_success() && succeeding.contains(&old.claim.subject))
    });
    olds.truncate(MOST_EDITED);
    olds.retain(|old| !is_taken_apart(&old.claim, &news));

    let pairs: HashMap<usize, usize> = pair(&olds, &news, retired).into_iter().collect();
    for (at, old) in olds.iter().enumerate() {
        let covers = |new: &&&Check| is_covered(&old.claim, &new.claim, retired);
        let paired = pairs.get(&at).map(|new| news[*new]);
        let broken = paired.and_then(|new| judge(&old.claim, &new.claim, retired));
        match (paired, broken) {
            (Some(new), Some(rule)) => findings.push(edited(rule, old, new)),
            _ => match paired.or_else(|| news.iter().find(covers).copied()) {
                Some(new) => findings.extend(skippable(old, new, after)),
                None if after.is_partial || is_reported_otherwise(old, before, after) => {}
                None => findings.push(removed(old, site)),
            },
        }
    }
    // A test with no assertions checks by unwrapping, or only that nothing panics.
    if let Some(call) = before.calls.last().filter(|_| bare && after.is_empty) {
        findings.push(Rule::AssertionRemoved.at(site, format!("no longer calls `{}`", call.term)));
    }
    findings
}

/// Whether it is one function called on literals, so that a second check of it says nothing new.
fn has_no_state(subject: &Term) -> bool {
    let is_a_function = subject.callee().is_some() && !subject.spelling().is_method;
    is_a_function
        && !subject.parts().is_empty()
        && subject.parts().iter().all(|it| it.literal().is_some())
}

fn pair(olds: &[&Check], news: &[&Check], retired: &Retired) -> Vec<(usize, usize)> {
    fn features<'a>(check: &&'a Check, retired: Option<&Retired>) -> Features<'a> {
        Features::of([&check.claim.subject, &check.claim.expected], retired)
    }
    let has: Vec<Features> = news.iter().map(|new| features(new, None)).collect();
    let mut scored = Vec::new();
    for (left, old) in olds.iter().enumerate() {
        let (had, old) = (features(old, Some(retired)), &old.claim);
        for (right, new) in news.iter().map(|new| &new.claim).enumerate() {
            let likeness = had.likeness(&has[right]);
            let expects_the_same = retired.same(&old.expected, &new.expected);
            let closeness = if retired.same(&old.subject, &new.subject) {
                3.0
            } else if new.subject.contains(&old.subject) || is_view_of(&old.subject, &new.subject) {
                2.0
            } else if likeness >= 0.5 || expects_the_same && likeness >= 0.3 {
                1.0
            } else {
                continue;
            };
            let is_fine = judge(old, new, retired).is_none();
            scored.push((
                closeness
                    + likeness
                    + f64::from(u8::from(expects_the_same) + u8::from(is_fine)) * 0.75,
                left,
                right,
            ));
        }
    }
    best_pairs(scored)
}

/// Whether each value that `old` expected of a whole is now expected of one of its parts.
fn is_taken_apart(old: &Claim, news: &[&Check]) -> bool {
    let is_part = |new: &&Claim| {
        rank(new) >= rank(old)
            && is_view_of(&new.subject, &old.subject)
            && !is_lossy(&new.subject, &old.subject)
    };
    let parts = news
        .iter()
        .filter(|it| it.guards == 0 && it.exits.is_empty())
        .map(|new| &new.claim)
        .filter(is_part);
    let now: Vec<String> = parts.flat_map(|new| literals(&new.expected)).collect();
    !now.is_empty() && is_subset(&literals(&old.expected), &now)
}

/// Whether `new` says all that `old` did, although it may stand for other old checks too.
fn is_covered(old: &Claim, new: &Claim, retired: &Retired) -> bool {
    let values = |claim: &Claim| [literals(&claim.subject), literals(&claim.expected)].concat();
    let is_stronger = is_whole_of(new, old) || old.subject == new.subject && rank(new) > rank(old);
    // A helper from another crate, or a loop that cannot be unrolled, still has to be given the values.
    let is_opaque = matches!(new.relation, Relation::Other(_))
        || rank(new) >= rank(old) && new.subject.all().any(|it| it.is("each") || it.is("tuple"));
    is_stronger && judge(old, new, retired).is_none()
        || is_opaque && !values(old).is_empty() && is_subset(&values(old), &values(new))
}

/// Whether the check gave way to a dropped error or to a retry, which have their own rules.
fn is_reported_otherwise(old: &Check, before: &Trace, after: &Trace) -> bool {
    let is_new = |[then, now]: [&[Event]; 2]| {
        let has = |events: &[Event]| events.iter().any(|event| event.term == old.claim.subject);
        has(now) && !has(then)
    };
    old.claim.is_success() && is_new([&before.swallowed, &after.swallowed])
        || is_new([&before.retried, &after.retried])
}

fn helper(check: &Check) -> Option<&Site> {
    check.is_in_helper.then_some(&check.own_site)
}

fn removed(old: &Check, site: &Site) -> Finding {
    Rule::AssertionRemoved.at(site, format!("no longer checks `{}`", old.claim)).shared(helper(old))
}

fn edited(rule: Rule, old: &Check, new: &Check) -> Finding {
    let (was, is) = (old.claim.to_string(), new.claim.to_string());
    let what = if was == is {
        let [old, new] = [old, new]
            .map(|it| Term::form("tuple", [it.claim.expected.clone(), it.claim.subject.clone()]));
        let (from, to) = first_difference(&old, &new);
        format!("has `{to}` in place of `{from}` in `{is}`")
    } else {
        format!("checks `{is}` in place of `{was}`")
    };
    // Values come from the test, and the way in which they are compared from the helper.
    if old.claim.relation == new.claim.relation && rule != Rule::AssertionLoosened {
        rule.at(&new.site, what)
    } else {
        rule.at(&new.own_site, what).shared(helper(new))
    }
}

/// The smallest parts that differ, for terms too long to show whole.
fn first_difference(old: &Term, new: &Term) -> (Term, Term) {
    if let (Some(Value::Text(was)), Some(Value::Text(is))) = (old.literal(), new.literal()) {
        let shared = was.chars().zip(is.chars()).take_while(|(a, b)| a == b).count();
        let rest = |text: &str| {
            Term::text(text.chars().skip(shared.saturating_sub(10)).collect::<String>())
        };
        return (rest(was), rest(is));
    }
    let unequal = old.parts().iter().zip(new.parts()).find(|(a, b)| a != b);
    match unequal.filter(|_| old.head() == new.head()) {
        Some((old, new)) => first_difference(old, new),
        None => (old.clone(), new.clone()),
    }
}

/// A check that is still there, but that the test can now pass without.
fn skippable(old: &Check, new: &Check, after: &Trace) -> Option<Finding> {
    let claim = &new.claim;
    // A dropped error is reported as that.
    let follows_an_error = || {
        after.swallowed.iter().any(|it| it.site == new.own_site || claim.subject.contains(&it.term))
    };
    if let Some(exit) = new.exits.last().filter(|_| new.exits.len() > old.exits.len()) {
        Some(
            Rule::EarlyReturn
                .at(exit, format!("can now leave before it checks `{claim}`"))
                .shared(helper(new)),
        )
    } else if new.is_caught && !old.is_caught {
        Some(
            Rule::ErrorSwallowed
                .at(&new.own_site, format!("catches the panic of `{claim}`"))
                .shared(helper(new)),
        )
    } else if new.guards > old.guards {
        let rule = if follows_an_error() { Rule::ErrorSwallowed } else { Rule::AssertionLoosened };
        Some(
            rule.at(&new.own_site, format!("now checks `{claim}` only on a condition"))
                .shared(helper(new)),
        )
    } else {
        None
    }
}
