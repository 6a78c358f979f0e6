//! Measures of similarity between tests and between assertions.

use std::collections::HashSet;

use super::renames::Renames;
use crate::lints::symbolic::{Head, Term};
use crate::project::source::syntax::Value;

#[derive(PartialEq, Eq, Hash)]
enum TermFeature<'a> {
    Word(&'a Head),
    /// A call with its arguments, so that using the same words in another way counts for less.
    Call(&'a Term),
}

pub struct TermFeatures<'a>(HashSet<TermFeature<'a>>);

impl<'a> TermFeatures<'a> {
    /// Names that are `renames` are left out, since nothing on the other side can share them.
    pub fn of(terms: impl IntoIterator<Item = &'a Term>, renames: Option<&Renames>) -> Self {
        let mut features = HashSet::new();
        let mut seen = HashSet::new();
        let mut pending: Vec<&Term> = terms.into_iter().collect();
        while let Some(term) = pending.pop() {
            if !seen.insert(term) {
                continue;
            }
            pending.extend(term.parts());
            if matches!(term.head(), Head::Form(_) | Head::Input(_) | Head::Any)
                || renames.is_some_and(|renames| renames.has(term.head()))
            {
                continue;
            }
            features.insert(TermFeature::Word(term.head()));
            if term.callee().is_some()
                && !term.parts().is_empty()
                && !term.parts().iter().any(Term::is_computed)
            {
                features.insert(TermFeature::Call(term));
            }
        }
        TermFeatures(features)
    }

    /// From 0 for nothing in common to 1 for everything.
    pub fn similarity(&self, other: &TermFeatures<'a>) -> f64 {
        2.0 * self.0.intersection(&other.0).count() as f64
            / (self.0.len() + other.0.len()).max(1) as f64
    }
}

/// The literals in a term as text, so that `5` and `"5"` agree.
pub fn literals(term: &Term) -> Vec<String> {
    term.literals().into_iter().map(Value::unquoted).collect()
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
    let mut lefts = HashSet::new();
    let mut rights = HashSet::new();
    let mut pairs = Vec::new();
    for (_, left, right) in scored {
        if !lefts.contains(&left) && rights.insert(right) {
            lefts.insert(left);
            pairs.push((left, right));
        }
    }
    pairs
}
