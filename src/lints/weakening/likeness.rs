//! How much two pieces of a test have in common.

use std::collections::HashSet;

use super::retired::Retired;
use crate::lints::trace::{Head, Term};
use crate::project::source::syntax::Value;

#[derive(PartialEq, Eq, Hash)]
enum Feature<'a> {
    Word(&'a Head),
    /// A call with its arguments, so that using the same words in another way counts for less.
    Call(&'a Term),
}

pub struct Features<'a>(HashSet<Feature<'a>>);

impl<'a> Features<'a> {
    /// Names that are `retired` are left out, since nothing on the other side can share them.
    pub fn of(terms: impl IntoIterator<Item = &'a Term>, retired: Option<&Retired>) -> Self {
        let (mut features, mut seen) = (HashSet::new(), HashSet::new());
        let mut pending: Vec<&Term> = terms.into_iter().collect();
        while let Some(term) = pending.pop() {
            if !seen.insert(term) {
                continue;
            }
            pending.extend(term.parts());
            if matches!(term.head(), Head::Form(_) | Head::Input(_) | Head::Any)
                || retired.is_some_and(|it| it.has(term.head()))
            {
                continue;
            }
            features.insert(Feature::Word(term.head()));
            if term.callee().is_some()
                && !term.parts().is_empty()
                && !term.parts().iter().any(Term::is_computed)
            {
                features.insert(Feature::Call(term));
            }
        }
        Features(features)
    }

    /// From 0 for nothing in common to 1 for everything.
    pub fn likeness(&self, other: &Features<'a>) -> f64 {
        2.0 * self.0.intersection(&other.0).count() as f64
            / (self.0.len() + other.0.len()).max(1) as f64
    }
}

/// The literals in a term as text, so that `5` and `"5"` agree.
pub fn literals(term: &Term) -> Vec<String> {
    let text = |value: &Value| {
        if let Value::Text(text) = value { text.clone() } else { value.to_string() }
    };
    term.literals().into_iter().map(text).collect()
}

pub fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|found| found == wanted))
}

pub fn is_subset<T: Eq + std::hash::Hash>(part: &[T], whole: &[T]) -> bool {
    let whole: HashSet<&T> = whole.iter().collect();
    part.iter().all(|wanted| whole.contains(wanted))
}

/// Pairs each position on the left with at most one on the right, the best scores first.
pub fn best_pairs(mut scored: Vec<(f64, usize, usize)>) -> Vec<(usize, usize)> {
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
    let (mut lefts, mut rights, mut pairs) = (HashSet::new(), HashSet::new(), Vec::new());
    for (_, left, right) in scored {
        if !lefts.contains(&left) && rights.insert(right) {
            lefts.insert(left);
            pairs.push((left, right));
        }
    }
    pairs
}
