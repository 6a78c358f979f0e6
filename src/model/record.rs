//! One step in the life of a kept test.
//!
//! A record's hash is taken over the JSON of [`Content`], so the order of the fields here and what
//! is skipped when empty are part of the stored format.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::Serialize;

use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::pin::Pin;
use crate::model::verdict::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Accept,
    Edit,
    Defer,
    Undo,
    Retire,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Action::Accept => "accept",
            Action::Edit => "edit",
            Action::Defer => "defer",
            Action::Undo => "undo",
            Action::Retire => "retire",
        }
    }
}

/// Who made a record, and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Author {
    pub name: String,
    pub at: String,
    /// The coding agent in whose shell it was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

/// The code on which a test was seen to fail, and how it failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    /// Absent where the project had no commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// Uncommitted changes on top of the commit, held by the ledger of the machine that saw them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Digest>,
    pub failures: Vec<Failure>,
}

/// A full git object id. Being hex, it cannot be taken for an option.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl CommitId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl TryFrom<String> for CommitId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|b| b.is_ascii_hexdigit()) {
            Ok(Self(text))
        } else {
            Err(format!("{text:?} is not a full commit id"))
        }
    }
}

/// Whether a test still fails on its bug.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", tag = "result", deny_unknown_fields)]
pub enum FailsOnBug {
    Proven,
    /// It passes on the bug. In a record, this means that `--force` was given.
    Toothless,
    Unproven {
        why: String,
    },
}

impl FailsOnBug {
    pub fn name(&self) -> &'static str {
        match self {
            FailsOnBug::Proven => "proven",
            FailsOnBug::Toothless => "toothless",
            FailsOnBug::Unproven { .. } => "unproven",
        }
    }

    pub fn why(&self) -> Option<&str> {
        if let FailsOnBug::Unproven { why } = self { Some(why) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Content {
    pub action: Action,
    /// The hashes of the records that this one follows: none for an accept, several for a join.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Digest>,
    pub by: Author,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub finding: String,
    pub pin: Pin,
    /// Carried from record to record, so that an edit leaves a deferred test deferred.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teeth: Option<FailsOnBug>,
}

/// An SSH signature over the hashes of everything that one approval covered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub covers: Vec<Digest>,
    /// The armoured signature's base64, on one line.
    pub sshsig: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub hash: Digest,
    pub record: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

impl Record {
    pub fn seal(id: &Id, content: Content) -> Self {
        Self { hash: Digest::of_json(&(id, &content)), record: content, signature: None }
    }

    /// Whether it is as it was made, and was made for this test.
    pub fn is_intact(&self, id: &Id) -> bool {
        self.hash == Digest::of_json(&(id, &self.record))
    }

    pub fn is_retired(&self) -> bool {
        self.record.action == Action::Retire
    }
}

impl Content {
    /// A record that follows `heads` and says what this one says, until the caller alters it.
    pub fn followed_by(&self, action: Action, heads: &[&Record], by: Author, reason: &str) -> Self {
        Self {
            action,
            after: heads.iter().map(|head| head.hash.clone()).collect(),
            by,
            reason: reason.to_owned(),
            teeth: None,
            ..self.clone()
        }
    }
}
