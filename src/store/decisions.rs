//! `.keep/decisions.json`: findings that were marked intended or noise, and answers to questions.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{KeepFiles, Store, json};
use crate::model::candidate::{Answer, Candidate, Decision, Mark};
use crate::model::manifest::SCHEMA_VERSION;

pub const PATH: &str = ".keep/decisions.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decisions {
    schema_version: u32,
    pub decisions: Vec<Decision>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
}

impl Decisions {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        json::parse(bytes, PATH)
    }

    pub fn intended(&self) -> Vec<Decision> {
        self.decisions.iter().filter(|decision| decision.mark == Mark::Intended).cloned().collect()
    }

    pub fn answer_to(&self, candidate: &Candidate) -> Option<String> {
        let question = candidate.question()?;
        self.answers.iter().find(|held| held.question == question).map(|held| held.answer.clone())
    }
}

/// Sorted by `key`, with the last of those that share one.
fn keep_latest<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    items.reverse();
    items.sort_by_key(&key);
    items.dedup_by_key(|item| key(item));
}

impl Store {
    pub fn settled(&self) -> Result<Decisions> {
        Ok(self.read(PATH)?.as_deref().map(Decisions::parse).transpose()?.unwrap_or_default())
    }

    /// Of two decisions on one test, or two answers to one question, the later stands.
    pub fn save_settled(&self, mut settled: Decisions) -> Result<()> {
        keep_latest(&mut settled.decisions, |it| (it.id.clone(), it.sha256.clone()));
        keep_latest(&mut settled.answers, |it| it.question.clone());
        self.write(PATH, &json::render(&Decisions { schema_version: SCHEMA_VERSION, ..settled }))
    }
}
