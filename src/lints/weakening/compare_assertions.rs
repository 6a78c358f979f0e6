//! Decides whether one claim is weaker than another, or different from it.

use super::renames::Renames;
use super::rule::WeakeningRule;
use super::rule::WeakeningRule::*;
use super::similarity::{is_subsequence, is_subset, literals};
use crate::lints::symbolic::Relation::*;
use crate::lints::symbolic::{Head, Term, TestClaim};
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
pub fn broken_rule(old: &TestClaim, new: &TestClaim, renames: &Renames) -> Option<WeakeningRule> {
    let (was, is) = (&old.expected, &new.expected);
    let changed = || differs(was, is, renames).then_some(ExpectedChanged);
    let loosened_if = |is_looser: bool| is_looser.then_some(AssertionLoosened);
    if old.relation == Trivial {
        return None;
    }
    if is_whole_of(new, old) {
        let Head::Field(name) = old.subject.head() else { return None };
        return (old.relation == Is && differs(was, is.field(name)?, renames))
            .then_some(ExpectedChanged);
    }
    if new.relation != Either && is_view_of(&new.subject, &old.subject) {
        let lost_some = strictness(new) < strictness(old)
            || changed().is_some()
            || is.as_bool().is_some() && was.as_bool().is_none();
        let is_vague =
            old.is_success() || old.relation == IsNot && strictness(new) > strictness(old);
        return loosened_if(!is_vague && (lost_some || is_lossy(&new.subject, &old.subject)));
    }
    match (&old.relation, &new.relation) {
        (Either, Either) => loosened_if(is.parts().len() > was.parts().len()).or_else(changed),
        (_, Trivial | Either) => Some(AssertionLoosened),
        (Other(a), Other(b)) => {
            let searches = |term: &Term| term.all().any(|part| part.callee() == Some("contains"));
            let is_flipped =
                a != b && [a, b].iter().all(|name| *name == "success" || *name == "failure");
            let loosened = loosened_if(searches(is) && !searches(was));
            if is_flipped { Some(ExpectedChanged) } else { loosened.or_else(changed) }
        }
        (Other(_), _) | (_, Other(_)) => changed().filter(|_| {
            !was.literals().is_empty()
                && !is.literals().is_empty()
                && !is_subset(&literals(was), &literals(&new.subject))
        }),
        (Is, Is) => loosened_if(admits_more(was, is, renames))
            .or_else(|| changed().filter(|_| !was.is("|"))),
        (IsNot, IsNot) | (Lacks, Lacks) => changed(),
        (Is, IsNot) | (IsNot, Is) | (Has(_), Lacks) | (Lacks, Has(_)) if was == is => {
            Some(ExpectedChanged)
        }
        (Near(a), Near(b)) => {
            loosened_if(b.number() > a.number() && a.number().is_some()).or_else(changed)
        }
        (Near(_), Is) => changed(),
        (Below { .. }, Below { .. }) | (Above { .. }, Above { .. }) => {
            let is_timeout = is.is_duration() && matches!(new.relation, Below { .. });
            let rule = if is_timeout { TimeoutRaised } else { AssertionLoosened };
            match (bound_width(old), bound_width(new)) {
                (Some(before), Some(after)) => (after > before).then_some(rule),
                _ if was == is && old.relation != new.relation && admits_equal(new) => Some(rule),
                _ => changed(),
            }
        }
        (Below { .. }, Above { .. }) | (Above { .. }, Below { .. }) => {
            (was != &new.subject).then_some(ExpectedChanged)
        }
        (Has(a), Has(b)) => match (was.literal(), is.literal()) {
            _ if a != b && b == "contains" && a != "contains_key" => Some(AssertionLoosened),
            (Some(Value::Text(was)), Some(Value::Text(is))) if is.contains(was.as_str()) => None,
            (Some(Value::Text(was)), Some(Value::Text(is))) if was.contains(is.as_str()) => {
                Some(AssertionLoosened)
            }
            _ => changed(),
        },
        _ => loosened_if(strictness(new) < strictness(old)),
    }
}

/// A rank that is higher for a claim that accepts fewer values.
pub fn strictness(claim: &TestClaim) -> u8 {
    match claim.relation {
        Is if !has_gaps(&claim.expected) => 5,
        Near(_) => 4,
        Is if claim.expected.parts().iter().all(|part| part.is_any()) => 2,
        Is | Other(_) | Below { .. } | Above { .. } | Has(_) => 3,
        IsNot | Lacks | Succeeds => 2,
        Either => 1,
        Trivial => 0,
    }
}

fn has_gaps(pattern: &Term) -> bool {
    pattern.all().any(|part| part.is_any() || part.is("|")) && !pattern.is_computed()
        || pattern.is("..=")
}

/// Whether `new` pins down the whole value of which `old` looked at a part.
pub fn is_whole_of(new: &TestClaim, old: &TestClaim) -> bool {
    strictness(new) == 5
        && new.expected.as_bool().is_none()
        && is_view_of(&old.subject, &new.subject)
}

/// Whether `view` is a field, an item or a method's result of `whole`.
pub fn is_view_of(view: &Term, whole: &Term) -> bool {
    whole.is_computed() && receiver_chain(view).skip(1).any(|part| part == whole)
}

pub fn is_lossy(view: &Term, whole: &Term) -> bool {
    let mut steps = receiver_chain(view).take_while(|part| *part != whole);
    steps.any(|step| step.is("%") || step.callee().is_some_and(|name| LOSSY.contains(&name)))
}

fn receiver_chain(term: &Term) -> impl Iterator<Item = &Term> {
    std::iter::successors(Some(term), |term| term.parts().first())
}

fn admits_equal(claim: &TestClaim) -> bool {
    matches!(claim.relation, Below { or_equal: true } | Above { or_equal: true })
}

/// A number that grows as a bound lets more through.
fn bound_width(claim: &TestClaim) -> Option<(f64, bool)> {
    let sign = if matches!(claim.relation, Below { .. }) { 1.0 } else { -1.0 };
    let limit = claim.expected.number()? * sign;
    // `< 5` and `<= 4` are one bound.
    let is_whole = matches!(claim.expected.literal(), Some(Value::Integer(_)));
    let or_equal = admits_equal(claim);
    Some(if is_whole && !or_equal { (limit - 1.0, true) } else { (limit, or_equal) })
}

/// Whether the pattern `new` is `old` with something left open.
fn admits_more(old: &Term, new: &Term, renames: &Renames) -> bool {
    if new.is("|") {
        return new.parts().len() > if old.is("|") { old.parts().len() } else { 1 };
    }
    let is_fixed = |part: &&Term| {
        let is_open = matches!(part.head(), Head::Any | Head::Label(_) | Head::Form(_));
        !is_open && !part.is_named(&["Ok", "Some"]) && !renames.has(part.head())
    };
    let fixed = |term: &Term| term.all().filter(is_fixed).count();
    has_gaps(new)
        && !old.is("|")
        && is_failure(old) == is_failure(new)
        && (fixed(new) < fixed(old) || new.is("..=") && !old.is("..="))
}

fn is_failure(term: &Term) -> bool {
    term.is_named(&["Err", "None"])
}

/// The content of an expected value, without its structure.
#[derive(Default)]
struct ExpectedContent<'a> {
    literals: Vec<String>,
    names: Vec<&'a Head>,
    lengths: Vec<usize>,
    has_labels: bool,
}

impl<'a> ExpectedContent<'a> {
    fn add(&mut self, term: &'a Term, renames: Option<&Renames>) {
        let is_renamed = renames.is_some_and(|renames| renames.has(term.head()));
        match term.head() {
            Head::Label(_) => {
                self.has_labels = true;
                if is_renamed {
                    return;
                }
            }
            Head::Value(_) => self.literals.extend(literals(term)),
            Head::Name(_) if !is_renamed && !term.is_named(&["Ok", "Some"]) => {
                self.names.push(term.head())
            }
            Head::Form("list") => self.lengths.push(term.parts().len()),
            _ => {}
        }
        term.parts().iter().for_each(|part| self.add(part, renames));
    }
}

/// Whether a value was replaced, as opposed to renamed, wrapped or given another field.
fn differs(old: &Term, new: &Term, renames: &Renames) -> bool {
    if renames.same(old, new) || old.number().is_some() && old.number() == new.number() {
        return false;
    }
    if is_failure(old) != is_failure(new) {
        return true;
    }
    let (mut was, mut is) = (ExpectedContent::default(), ExpectedContent::default());
    was.add(old, Some(renames));
    is.add(new, None);
    let is_struct = was.has_labels || is.has_labels;
    if is_struct && was.literals != is.literals && shares_a_changed_field(old, new, renames) {
        return true;
    }
    let is_kept = if is_struct { is_subset::<String> } else { is_subsequence };
    // An empty text and an empty list are held alike.
    let was_empty = old.is("list") && old.parts().is_empty();
    let is_resized = was.lengths.len() == is.lengths.len() && was.lengths != is.lengths
        || was_empty && !is.literals.is_empty();
    let is_outcome = |head: &Head| matches!(head, Head::Name(name) if OUTCOMES.contains(&&**name));
    let [had, has] = [&mut was.names, &mut is.names].map(|names| {
        names.retain(|head| !(is_failure(old) && is_outcome(head)));
        &names[..]
    });
    let is_replaced = !is_subsequence(had, has)
        && (!is_subsequence(has, had) || was.literals.is_empty() && !is.literals.is_empty());
    !is_kept(&was.literals, &is.literals) || is_resized || is_replaced
}

fn shares_a_changed_field(old: &Term, new: &Term, renames: &Renames) -> bool {
    let is_changed = |part: &Term| match (part.head(), part.parts()) {
        (Head::Label(name), [was]) => new.field(name).is_some_and(|is| differs(was, is, renames)),
        _ => false,
    };
    old.parts().iter().any(is_changed)
}
