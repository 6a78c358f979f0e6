//! The prompt that asks an agent for tests.

use anyhow::Result;
use serde::Serialize;

use crate::model::candidate::{Answer, Decision};
use crate::ui::template::render_own;

/// What an agent is to write tests for.
#[derive(Clone, Serialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Topic {
    Change { diff: String, is_cut: bool },
    Finding { text: String },
    Answer { id: String, question: String, answer: String },
    Rewrite { id: String, path: String, source: String, note: String },
}

#[derive(Serialize)]
pub struct WritingTask {
    pub topics: Vec<Topic>,
    /// The directories in which tests may be written.
    pub dirs: Vec<String>,
    /// The findings that are kept or wait in the inbox.
    pub known: Vec<String>,
    pub decisions: Vec<Decision>,
    pub answers: Vec<Answer>,
    /// What was wrong with the files of the last round: each path, and the trouble with it.
    pub corrections: Vec<(String, String)>,
    /// It is a person who passes it on, and brings the tests back.
    pub is_pasted: bool,
}

impl WritingTask {
    pub fn prompt(&self) -> Result<String> {
        Ok(render_own("review.md", include_str!("../../templates/agents/review.md"), self)?)
    }
}
