//! `.keep/decisions.json`: findings that were marked intended or noise, and answers to questions.

use anyhow::Result;

use super::{LockedStore, Store, format, load};
use crate::model::candidate::{Answer, Candidate, Decision, Mark};

pub const PATH: &str = ".keep/decisions.json";

#[derive(Default)]
pub struct Decisions {
    pub decisions: Vec<Decision>,
    pub answers: Vec<Answer>,
}

impl Decisions {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(format::parse(bytes, PATH)?)
    }

    pub fn intended(&self) -> Vec<Decision> {
        self.decisions.iter().filter(|decision| decision.mark == Mark::Intended).cloned().collect()
    }

    pub fn answer_to(&self, candidate: &Candidate) -> Option<String> {
        let question = candidate.question()?;
        Some(self.answers.iter().find(|given| given.question == question)?.answer.clone())
    }
}

/// Sorts `items` by `key`, and keeps only the last item with each key.
fn keep_latest<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    items.reverse();
    items.sort_by_key(&key);
    items.dedup_by_key(|item| key(item));
}

impl Store {
    pub fn settled(&self) -> Result<Decisions> {
        Ok(load(self, PATH)?.unwrap_or_default())
    }
}

impl LockedStore {
    /// Saves `all`. A later decision on a test, or answer to a question, replaces an earlier one.
    pub fn save_settled(&self, mut all: Decisions) -> Result<()> {
        keep_latest(&mut all.decisions, |decision| (decision.id.clone(), decision.sha256.clone()));
        keep_latest(&mut all.answers, |answer| answer.question.clone());
        self.write(PATH, &format::render(&all))
    }
}
