//! Pairs the tests before a change with the tests after it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::renames::Renames;
use super::similarity::{TermFeatures, best_pairs};
use super::test_source::{TracedTest, identity};
use crate::lints::symbolic::{Term, TestClaim, Trace};

/// Beyond this many pairs, only tests of one name are compared.
const MAX_PAIRS: usize = 1_000_000;
/// The number of a test's checks that are looked for in another test.
const SAMPLE: usize = 50;

pub struct TestMatches<'e> {
    olds: &'e [TracedTest<'e>],
    news: &'e [TracedTest<'e>],
    counterparts: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'e> TestMatches<'e> {
    pub fn find(olds: &'e [TracedTest<'e>], news: &'e [TracedTest<'e>], renames: &Renames) -> Self {
        let counterparts = vec![None; olds.len()];
        let mut matches = Self { olds, news, counterparts, is_taken: vec![false; news.len()] };
        // An ignored test is the counterpart only when no running one is.
        for ignored in [false, true] {
            matches.by(ignored, |test| test.family.is_none().then(|| identity(test.test)));
            matches.by(ignored, |test| Some((identity(test.test), test.fingerprint?)));
            matches.by(ignored, |test| Some((test.family.as_ref()?, test.fingerprint?)));
            matches.by(ignored, |test| Some((&test.leaf, test.fingerprint?)));
            matches.by(ignored, |test| test.fingerprint);
            if !ignored {
                matches.by_similarity(false, renames);
            }
        }
        matches.by_similarity(true, renames);
        for ignored in [false, true] {
            matches.by(ignored, |test| {
                Some(identity(test.test)).filter(|_| test.fingerprint.is_none())
            });
            matches.by(ignored, |test| test.family.as_ref());
            // With no source to go by, the name is all that there is. A macro may number tests by their lines.
            matches.by(ignored, |test| {
                Some(&test.leaf).filter(|leaf| test.fingerprint.is_none() && !leaf.is_empty())
            });
            matches.by(ignored, |test| {
                let unnumbered = test.test.name.replace(char::is_numeric, "");
                test.fingerprint.is_none().then_some((&test.test.target.name, unnumbered))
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
        self.counterparts[old] = Some(new);
        self.is_taken[new] = true;
    }

    /// Pairs tests with equal keys, in order.
    fn by<K: Hash + Eq>(&mut self, ignored: bool, key: impl Fn(&'e TracedTest<'e>) -> Option<K>) {
        let (olds, news) = self.open(ignored);
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for new in news {
            if let Some(key) = key(&self.news[new]) {
                waiting.entry(key).or_default().push_back(new);
            }
        }
        for old in olds {
            if let Some(new) =
                key(&self.olds[old]).and_then(|key| waiting.get_mut(&key)?.pop_front())
            {
                self.pair(old, new);
            }
        }
    }

    fn by_similarity(&mut self, ignored: bool, renames: &Renames) {
        let (olds, news) = self.open(ignored);
        let described = |entries: &'e [TracedTest<'e>], positions: Vec<usize>, renames| -> Vec<_> {
            let describe = |at: usize| {
                let trace = entries[at].trace.as_ref()?;
                Some((at, trace, TermFeatures::of(terms(trace), renames)))
            };
            positions.into_iter().filter_map(describe).collect()
        };
        let (olds, news) =
            (described(self.olds, olds, Some(renames)), described(self.news, news, None));
        let is_too_many = olds.len() * news.len() > MAX_PAIRS;
        let mut scored = Vec::new();
        for (old, before, had) in &olds {
            for (new, after, has) in &news {
                let (a, b) = (&self.olds[*old], &self.news[*new]);
                let is_same_name = a.leaf == b.leaf;
                if is_too_many && !is_same_name {
                    continue;
                }
                let is_sibling = a.family.is_some() && a.family == b.family;
                let similarity = had.similarity(has);
                let still_checks =
                    after.assertions().next().is_some() || before.assertions().next().is_none();
                let kept = if similarity < 0.2 { 0.0 } else { kept(before, after, renames) };
                let is_same = if is_same_name {
                    similarity >= 0.3
                } else {
                    still_checks && similarity >= 0.75
                };
                if is_same || kept >= 0.5 {
                    let bonus = f64::from(u8::from(is_same_name) + u8::from(is_sibling)) / 4.0;
                    scored.push((similarity + kept + bonus, *old, *new));
                }
            }
        }
        best_pairs(scored).into_iter().for_each(|(old, new)| self.pair(old, new));
    }

    /// Each old test with its counterpart.
    pub fn each(&self) -> impl Iterator<Item = (&'e TracedTest<'e>, Option<&'e TracedTest<'e>>)> {
        self.olds.iter().zip(self.counterparts.iter().map(|new| Some(&self.news[(*new)?])))
    }

    /// The claims that a running test always makes and did not before, with that test.
    pub fn gained(&self) -> HashMap<&'e TestClaim, &'e TracedTest<'e>> {
        let pairs = self.counterparts.iter().zip(self.olds);
        let previous: HashMap<_, _> = pairs.filter_map(|(new, old)| Some(((*new)?, old))).collect();
        let mut gained = HashMap::new();
        for (at, new) in self.news.iter().enumerate() {
            let Some(trace) = &new.trace else { continue };
            if new.is_ignored || new.is_compiled_only || trace.should_panic.is_some() {
                continue;
            }
            let past = previous.get(&at).and_then(|old| old.trace.as_ref());
            let had: HashSet<&TestClaim> = past.into_iter().flat_map(Trace::claims).collect();
            let fresh = trace.checks.iter().filter(|check| {
                !had.contains(&check.claim) && !check.is_caught && check.exits.is_empty()
            });
            gained.extend(fresh.map(|check| (&check.claim, new)));
        }
        gained
    }
}

fn terms(trace: &Trace) -> impl Iterator<Item = &Term> {
    let claims = trace.claims().flat_map(|claim| [&claim.subject, &claim.expected]);
    claims.chain(trace.calls.iter().map(|call| &call.term))
}

/// The share of the old test's checks whose subject the new one still checks.
fn kept(before: &Trace, after: &Trace, renames: &Renames) -> f64 {
    let has_assertions = before.assertions().next().is_some();
    let olds = before.claims().filter(|claim| !has_assertions || claim.is_assertion());
    let olds: Vec<_> = olds.take(SAMPLE).collect();
    let is_kept = |old: &TestClaim| {
        // With no input to go by, as in `cart.total()`, what is expected has to agree too.
        let has_input = !old.subject.literals().is_empty();
        let mut news = after.claims().take(SAMPLE * SAMPLE);
        news.any(|new| {
            let is_as_strict = !has_assertions || new.is_assertion() || old.is_success();
            is_as_strict
                && renames.same(&old.subject, &new.subject)
                && (has_input || renames.same(&old.expected, &new.expected))
        })
    };
    olds.iter().filter(|old| is_kept(old)).count() as f64 / olds.len().max(1) as f64
}
