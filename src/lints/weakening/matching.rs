//! Which test on one side is which on the other.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::entry::{Entry, identity};
use super::likeness::{Features, best_pairs};
use super::retired::Retired;
use crate::lints::trace::{Claim, Term, Trace};

/// Beyond this many pairs, only tests of one name are compared.
const MOST_PAIRS: usize = 1_000_000;
/// How many of a test's checks are looked for in another.
const SAMPLE: usize = 50;

pub struct Matches<'e> {
    olds: &'e [Entry<'e>],
    news: &'e [Entry<'e>],
    counterparts: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'e> Matches<'e> {
    pub fn find(olds: &'e [Entry<'e>], news: &'e [Entry<'e>], retired: &Retired) -> Self {
        let mut matches = Matches {
            olds,
            news,
            counterparts: vec![None; olds.len()],
            is_taken: vec![false; news.len()],
        };
        // An ignored test is the counterpart only when no running one is.
        for ignored in [false, true] {
            matches.by(ignored, |it| it.family.is_none().then(|| identity(it.test)));
            matches.by(ignored, |it| Some((identity(it.test), it.print?)));
            matches.by(ignored, |it| Some((it.family.as_ref()?, it.print?)));
            matches.by(ignored, |it| Some((&it.leaf, it.print?)));
            matches.by(ignored, |it| it.print);
            if !ignored {
                matches.by_likeness(false, retired);
            }
        }
        matches.by_likeness(true, retired);
        for ignored in [false, true] {
            matches.by(ignored, |it| Some(identity(it.test)).filter(|_| it.print.is_none()));
            matches.by(ignored, |it| it.family.as_ref());
            // With no source to go by, the name is all that there is.
            matches.by(ignored, |it| {
                Some(&it.leaf).filter(|leaf| it.print.is_none() && !leaf.is_empty())
            });
        }
        matches
    }

    fn open(&self, ignored: bool) -> (Vec<usize>, Vec<usize>) {
        let olds = (0..self.olds.len()).filter(|&at| self.counterparts[at].is_none());
        let news = (0..self.news.len())
            .filter(|&at| !self.is_taken[at] && self.news[at].is_ignored == ignored);
        (olds.collect(), news.collect())
    }

    fn pair(&mut self, old: usize, new: usize) {
        (self.counterparts[old], self.is_taken[new]) = (Some(new), true);
    }

    /// Pairs tests with equal keys, in order.
    fn by<K: Hash + Eq>(&mut self, ignored: bool, key: impl Fn(&'e Entry<'e>) -> Option<K>) {
        let (olds, news) = self.open(ignored);
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for new in news {
            key(&self.news[new])
                .into_iter()
                .for_each(|key| waiting.entry(key).or_default().push_back(new));
        }
        for old in olds {
            if let Some(new) =
                key(&self.olds[old]).and_then(|key| waiting.get_mut(&key)?.pop_front())
            {
                self.pair(old, new);
            }
        }
    }

    fn by_likeness(&mut self, ignored: bool, retired: &Retired) {
        let (olds, news) = self.open(ignored);
        let described = |entries: &'e [Entry<'e>], positions: Vec<usize>, retired| -> Vec<_> {
            let describe = |at: usize| {
                entries[at].trace.as_ref().map(|it| (at, it, Features::of(terms(it), retired)))
            };
            positions.into_iter().filter_map(describe).collect()
        };
        let (olds, news) =
            (described(self.olds, olds, Some(retired)), described(self.news, news, None));
        let is_crowded = olds.len() * news.len() > MOST_PAIRS;
        let mut scored = Vec::new();
        for (old, before, had) in &olds {
            for (new, after, has) in &news {
                let (a, b) = (&self.olds[*old], &self.news[*new]);
                let is_namesake = a.leaf == b.leaf;
                if is_crowded && !is_namesake {
                    continue;
                }
                let is_sibling = a.family.is_some() && a.family == b.family;
                let likeness = had.likeness(has);
                let still_checks =
                    after.assertions().next().is_some() || before.assertions().next().is_none();
                let kept = if likeness < 0.2 { 0.0 } else { kept(before, after, retired) };
                let is_same =
                    if is_namesake { likeness >= 0.3 } else { still_checks && likeness >= 0.75 };
                if is_same || kept >= 0.5 {
                    scored.push((
                        likeness
                            + kept
                            + f64::from(u8::from(is_namesake) + u8::from(is_sibling)) / 4.0,
                        *old,
                        *new,
                    ));
                }
            }
        }
        best_pairs(scored).into_iter().for_each(|(old, new)| self.pair(old, new));
    }

    /// Each old test with its counterpart.
    pub fn each(&self) -> impl Iterator<Item = (&'e Entry<'e>, Option<&'e Entry<'e>>)> {
        self.olds
            .iter()
            .zip(&self.counterparts)
            .map(|(old, new)| (old, new.map(|new| &self.news[new])))
    }

    /// The claims that a running test always makes and did not before, with that test.
    pub fn gained(&self) -> HashMap<&'e Claim, &'e Entry<'e>> {
        let pasts: HashMap<usize, &Entry> = self
            .olds
            .iter()
            .zip(&self.counterparts)
            .filter_map(|(old, new)| Some(((*new)?, old)))
            .collect();
        let mut gained = HashMap::new();
        for (at, new) in
            self.news.iter().enumerate().filter(|(_, it)| !it.is_ignored && !it.is_compiled_only)
        {
            let Some(trace) = new.trace.as_ref().filter(|it| it.should_panic.is_none()) else {
                continue;
            };
            let past = pasts.get(&at).and_then(|old| old.trace.as_ref());
            let had: HashSet<&Claim> =
                past.iter().flat_map(|it| &it.checks).map(|check| &check.claim).collect();
            let fresh = trace
                .checks
                .iter()
                .filter(|it| !had.contains(&it.claim) && !it.is_caught && it.exits.is_empty());
            gained.extend(fresh.map(|check| (&check.claim, new)));
        }
        gained
    }
}

fn terms(trace: &Trace) -> impl Iterator<Item = &Term> {
    let claims =
        trace.checks.iter().flat_map(|check| [&check.claim.subject, &check.claim.expected]);
    claims.chain(trace.calls.iter().map(|call| &call.term))
}

/// The share of the old test's checks whose subject the new one still checks.
fn kept(before: &Trace, after: &Trace, retired: &Retired) -> f64 {
    let has_assertions = before.assertions().next().is_some();
    let olds: Vec<_> = if has_assertions {
        before.assertions().take(SAMPLE).collect()
    } else {
        before.checks.iter().take(SAMPLE).collect()
    };
    let is_kept = |old: &Claim| {
        // With no input to go by, as in `cart.total()`, what is expected has to agree too.
        let is_telling = !old.subject.literals().is_empty();
        let mut news = after.checks.iter().take(SAMPLE * SAMPLE).map(|check| &check.claim);
        news.any(|new| {
            let is_as_strict = !has_assertions || new.is_assertion() || old.is_success();
            is_as_strict
                && retired.same(&old.subject, &new.subject)
                && (is_telling || retired.same(&old.expected, &new.expected))
        })
    };
    olds.iter().filter(|old| is_kept(&old.claim)).count() as f64 / olds.len().max(1) as f64
}
