//! Whether one claim asks less than another, or something else.

use super::likeness::{is_subsequence, is_subset, literals};
use super::retired::Retired;
use super::rule::Rule;
use crate::lints::trace::{Claim, Head, Relation, Term};
use crate::project::source::syntax::Value;

/// Calls that give one answer for many values.
const LOSSY: &[&str] = &[
    "abs",
    "ceil",
    "clamp",
    "count",
    "floor",
    "len",
    "max",
    "min",
    "round",
    "signum",
    "take",
    "to_ascii_lowercase",
    "to_lowercase",
    "to_uppercase",
    "trim",
    "trim_end",
    "trim_start",
];
const OUTCOMES: &[&str] = &["Ok", "Some", "Err", "None"];

/// The rule that is broken if `new` stands in place of `old`.
pub fn judge(old: &Claim, new: &Claim, retired: &Retired) -> Option<Rule> {
    let (was, is) = (&old.expected, &new.expected);
    let changed = || {
        differs(was, is, retired).then_some(if is.is("snapshot") {
            Rule::SnapshotChanged
        } else {
            Rule::ExpectedChanged
        })
    };
    let loosened_if = |is_looser: bool| is_looser.then_some(Rule::AssertionLoosened);
    if old.relation == Relation::Trivial {
        return None;
    }
    if is_whole_of(new, old) {
        let field = if let Head::Field(name) = old.subject.head() { is.field(name) } else { None };
        let is_other =
            old.relation == Relation::Is && field.is_some_and(|field| differs(was, field, retired));
        return is_other.then_some(Rule::ExpectedChanged);
    }
    if new.relation != Relation::Either && is_view_of(&new.subject, &old.subject) {
        let lost_some = rank(new) < rank(old)
            || changed().is_some()
            || is.as_bool().is_some() && was.as_bool().is_none();
        let is_vague = old.is_success() || old.relation == Relation::IsNot && rank(new) > rank(old);
        return loosened_if(!is_vague && (lost_some || is_lossy(&new.subject, &old.subject)));
    }
    let verdict = match (&old.relation, &new.relation) {
        (Relation::Either, Relation::Either) => {
            loosened_if(is.parts().len() > was.parts().len()).or_else(changed)
        }
        (_, Relation::Trivial | Relation::Either) => Some(Rule::AssertionLoosened),
        (Relation::Other(a), Relation::Other(b)) => {
            let searches = |term: &Term| term.all().any(|it| it.callee() == Some("contains"));
            let is_flipped = a != b && [a, b].iter().all(|it| *it == "success" || *it == "failure");
            is_flipped
                .then_some(Rule::ExpectedChanged)
                .or(loosened_if(searches(is) && !searches(was)))
                .or_else(changed)
        }
        (Relation::Other(_), _) | (_, Relation::Other(_)) => changed().filter(|_| {
            !was.literals().is_empty()
                && !is.literals().is_empty()
                && !is_subset(&literals(was), &literals(&new.subject))
        }),
        (Relation::Is, Relation::Is) => loosened_if(admits_more(was, is, retired))
            .or_else(|| changed().filter(|_| !was.is("|"))),
        (Relation::IsNot, Relation::IsNot) | (Relation::Lacks, Relation::Lacks) => changed(),
        (Relation::Is, Relation::IsNot)
        | (Relation::IsNot, Relation::Is)
        | (Relation::Has(_), Relation::Lacks)
        | (Relation::Lacks, Relation::Has(_))
            if was == is =>
        {
            Some(Rule::ExpectedChanged)
        }
        (Relation::Near(a), Relation::Near(b)) => {
            loosened_if(b.number() > a.number() && a.number().is_some()).or_else(changed)
        }
        (Relation::Near(_), Relation::Is) => changed(),
        (Relation::Below { .. }, Relation::Below { .. })
        | (Relation::Above { .. }, Relation::Above { .. }) => {
            let rule = if is.is_duration() && matches!(new.relation, Relation::Below { .. }) {
                Rule::TimeoutRaised
            } else {
                Rule::AssertionLoosened
            };
            match (reach(old), reach(new)) {
                (Some(before), Some(after)) => (after > before).then_some(rule),
                _ => (was == is && old.relation != new.relation && admits_equal(new))
                    .then_some(rule)
                    .or_else(changed),
            }
        }
        (Relation::Below { .. }, Relation::Above { .. })
        | (Relation::Above { .. }, Relation::Below { .. }) => {
            (was != &new.subject).then_some(Rule::ExpectedChanged)
        }
        (Relation::Has(a), Relation::Has(b)) => match (was.literal(), is.literal()) {
            _ if a != b && b == "contains" && a != "contains_key" => Some(Rule::AssertionLoosened),
            (Some(Value::Text(was)), Some(Value::Text(is))) if is.contains(was.as_str()) => None,
            (Some(Value::Text(was)), Some(Value::Text(is))) if was.contains(is.as_str()) => {
                Some(Rule::AssertionLoosened)
            }
            _ => changed(),
        },
        _ => loosened_if(rank(new) < rank(old)),
    };
    verdict.or_else(|| has_other_input(&old.subject, &new.subject).then_some(Rule::InputChanged))
}

/// How few values a claim lets through.
pub fn rank(claim: &Claim) -> u8 {
    match claim.relation {
        Relation::Is if !has_gaps(&claim.expected) => 5,
        Relation::Near(_) => 4,
        Relation::Is if claim.expected.parts().iter().all(|it| *it.head() == Head::Any) => 2,
        Relation::Is
        | Relation::Other(_)
        | Relation::Below { .. }
        | Relation::Above { .. }
        | Relation::Has(_) => 3,
        Relation::IsNot | Relation::Lacks | Relation::Succeeds => 2,
        Relation::Either => 1,
        Relation::Trivial => 0,
    }
}

fn has_gaps(pattern: &Term) -> bool {
    pattern.all().any(|part| *part.head() == Head::Any || part.is("|")) && !pattern.is_computed()
        || pattern.is("..=")
}

/// Whether `new` pins down the whole value of which `old` looked at a part.
pub fn is_whole_of(new: &Claim, old: &Claim) -> bool {
    rank(new) == 5 && new.expected.as_bool().is_none() && is_view_of(&old.subject, &new.subject)
}

/// Whether `view` is a field, an item or a method's result of `whole`.
pub fn is_view_of(view: &Term, whole: &Term) -> bool {
    whole.is_computed() && spine(view).skip(1).any(|part| part == whole)
}

pub fn is_lossy(view: &Term, whole: &Term) -> bool {
    let mut steps = spine(view).take_while(|part| *part != whole);
    steps.any(|step| step.is("%") || step.callee().is_some_and(|name| LOSSY.contains(&name)))
}

fn spine(term: &Term) -> impl Iterator<Item = &Term> {
    std::iter::successors(Some(term), |term| term.parts().first())
}

fn admits_equal(claim: &Claim) -> bool {
    matches!(
        claim.relation,
        Relation::Below { or_equal: true } | Relation::Above { or_equal: true }
    )
}

/// A number that grows as a bound lets more through.
fn reach(claim: &Claim) -> Option<(f64, bool)> {
    let sign = if matches!(claim.relation, Relation::Below { .. }) { 1.0 } else { -1.0 };
    let limit = claim.expected.number()? * sign;
    // `< 5` and `<= 4` are one bound.
    let is_whole = matches!(claim.expected.literal(), Some(Value::Whole(_)));
    Some(if is_whole && !admits_equal(claim) {
        (limit - 1.0, true)
    } else {
        (limit, admits_equal(claim))
    })
}

/// Whether the pattern `new` is `old` with something left open.
fn admits_more(old: &Term, new: &Term, retired: &Retired) -> bool {
    if new.is("|") {
        return new.parts().len() > if old.is("|") { old.parts().len() } else { 1 };
    }
    let fixed = |term: &Term| {
        let is_open =
            |part: &Term| matches!(part.head(), Head::Any | Head::Label(_) | Head::Form(_));
        term.all()
            .filter(|part| {
                !is_open(part) && !part.is_named(&["Ok", "Some"]) && !retired.has(part.head())
            })
            .count()
    };
    has_gaps(new)
        && !old.is("|")
        && is_failure(old) == is_failure(new)
        && (fixed(new) < fixed(old) || new.is("..=") && !old.is("..="))
}

fn is_failure(term: &Term) -> bool {
    term.is_named(&["Err", "None"])
}

/// What an expected value says, apart from how it is built.
#[derive(Default)]
struct Content<'a> {
    literals: Vec<String>,
    names: Vec<&'a Head>,
    lengths: Vec<usize>,
    has_labels: bool,
}

impl<'a> Content<'a> {
    fn add(&mut self, term: &'a Term, retired: Option<&Retired>) {
        let is_retired = retired.is_some_and(|it| it.has(term.head()));
        match term.head() {
            Head::Label(_) if is_retired => return self.has_labels = true,
            Head::Label(_) => self.has_labels = true,
            Head::Value(_) => self.literals.extend(literals(term)),
            Head::Name(_) if !is_retired && !term.is_named(&["Ok", "Some"]) => {
                self.names.push(term.head())
            }
            Head::Form("list") => self.lengths.push(term.parts().len()),
            _ => {}
        }
        term.parts().iter().for_each(|part| self.add(part, retired));
    }
}

/// Whether a value was replaced, as opposed to renamed, wrapped or given another field.
fn differs(old: &Term, new: &Term, retired: &Retired) -> bool {
    if retired.same(old, new) || old.number().is_some() && old.number() == new.number() {
        return false;
    }
    if is_failure(old) != is_failure(new) {
        return true;
    }
    let (mut was, mut is) = (Content::default(), Content::default());
    was.add(old, Some(retired));
    is.add(new, None);
    let is_struct = was.has_labels || is.has_labels;
    if is_struct && was.literals != is.literals && shares_a_changed_field(old, new, retired) {
        return true;
    }
    let keeps_literals = if is_struct {
        is_subset(&was.literals, &is.literals)
    } else {
        is_subsequence(&was.literals, &is.literals)
    };
    // An empty text and an empty list are held alike.
    let was_empty = old.is("list") && old.parts().is_empty();
    let is_resized = was.lengths.len() == is.lengths.len() && was.lengths != is.lengths
        || was_empty && !is.literals.is_empty();
    let plain = |names: &[&'_ Head]| -> Vec<Head> {
        let is_outcome = |head: &Head| matches!(head, Head::Name(name) if is_failure(old) && OUTCOMES.contains(&name.as_str()));
        names.iter().copied().filter(|it| !is_outcome(it)).cloned().collect()
    };
    let (had, has) = (plain(&was.names), plain(&is.names));
    let is_replaced = !is_subsequence(&had, &has)
        && (!is_subsequence(&has, &had) || was.literals.is_empty() && !is.literals.is_empty());
    !keeps_literals || is_resized || is_replaced
}

fn shares_a_changed_field(old: &Term, new: &Term, retired: &Retired) -> bool {
    let is_changed = |part: &Term| match (part.head(), part.parts()) {
        (Head::Label(name), [was]) => new.field(name).is_some_and(|is| differs(was, is, retired)),
        _ => false,
    };
    old.parts().iter().any(is_changed)
}

/// Whether the values that were handed to the call under test were replaced.
fn has_other_input(old: &Term, new: &Term) -> bool {
    let input = |subject: &Term| {
        let given = |call: &Term| {
            call.parts()
                .iter()
                .filter(|it| !it.is_computed())
                .flat_map(literals)
                .collect::<Vec<_>>()
        };
        spine(subject)
            .filter(|it| it.callee().is_some() && !it.is_duration())
            .map(given)
            .find(|given| !given.is_empty())
            .unwrap_or_default()
    };
    !is_subset(&input(old), &literals(new)) && !is_subset(&input(new), &literals(old))
}
