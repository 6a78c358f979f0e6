//! A record is one step in the life of a kept test. `store::format` defines its hash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::id::Id;
use super::pin::Pin;
use super::test::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Accept,
    Edit,
    Defer,
    Undo,
    Retire,
}

impl Action {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it can weaken a test, and so takes a person's approval.
    pub fn is_approval(self) -> bool {
        matches!(self, Action::Edit | Action::Defer | Action::Retire)
    }
}

/// The author of a record, and the time at which it was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Author {
    pub name: String,
    pub at: String,
    /// The coding agent in whose shell it was made.
    pub agent: Option<String>,
}

/// The code on which a test was seen to fail, and how it failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    /// The commit, unless the project had none.
    pub commit: Option<CommitId>,
    /// Uncommitted changes on top of the commit, held by the ledger of the machine that saw them.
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
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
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
        self.into()
    }

    pub fn why(&self) -> Option<&str> {
        if let FailsOnBug::Unproven { why } = self { Some(why) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordContent {
    pub action: Action,
    /// The hashes of the records that this one follows: none for an accept, several for a join.
    pub parents: Vec<Digest>,
    pub by: Author,
    pub reason: String,
    pub finding: String,
    pub pin: Pin,
    /// Whether the test may be red. Later records inherit this, so an edit does not end a deferral.
    pub deferred: bool,
    pub witness: Option<Witness>,
    pub teeth: Option<FailsOnBug>,
}

/// An SSH signature over the hashes of everything that one approval covered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signature {
    pub covers: Vec<Digest>,
    /// The armoured signature's base64, on one line.
    pub sshsig: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub hash: Digest,
    pub content: RecordContent,
    pub signature: Option<Signature>,
}

impl Record {
    pub fn seal(id: &Id, content: RecordContent) -> Self {
        Self { hash: content.hash(id), content, signature: None }
    }

    /// Whether it is as it was made, and was made for this test.
    pub fn is_intact(&self, id: &Id) -> bool {
        self.hash == self.content.hash(id)
    }

    pub fn pin(&self) -> &Pin {
        &self.content.pin
    }

    pub fn action(&self) -> Action {
        self.content.action
    }

    /// Whether it adds a new test that must pass.
    pub fn is_first_accept(&self) -> bool {
        self.action() == Action::Accept && self.content.parents.is_empty() && !self.content.deferred
    }

    pub fn is_retired(&self) -> bool {
        self.content.action == Action::Retire
    }
}

impl RecordContent {
    /// The content of a record that follows `heads`. It inherits the pin, finding, deferral and witness.
    pub fn followed_by(&self, action: Action, heads: &[&Record], by: Author, reason: &str) -> Self {
        Self {
            action,
            parents: heads.iter().map(|head| head.hash.clone()).collect(),
            by,
            reason: reason.to_owned(),
            teeth: None,
            ..self.clone()
        }
    }
}
