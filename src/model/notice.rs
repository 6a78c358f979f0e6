//! The notices and pin changes that a check reports besides the results of tests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::id::Id;
use super::path::WorkspacePath;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NoticeKind {
    BuildChanged,
    SuspectFix,
    UnverifiedApproval,
    /// A record made in this worktree is not in it, and rule 5 does not demand it.
    PinElsewhere,
    /// One of the project's own tests checks less than it did.
    TestWeakened,
    /// A kept test holds its own copy of the code that it is meant to guard.
    ProductPinned,
    /// The helpers of a test that is kept in place have changed, and nothing shows that it still catches its bug.
    SupportChanged,
}

/// The rule of a notice that says that a changed file could not be read, so the others say nothing of it.
pub const NOT_ANALYSED: &str = "not-analysed";
/// The start of the message of that notice.
pub const UNPARSED: &str = "this file has changed and could not be analysed, for its depth, its syntax or the size of its crate";
/// The rule of a notice that says that a test, as it was before the change, fails on the new code.
pub const OLD_TEST_FAILS: &str = "old-test-fails";

impl NoticeKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Something that cannot be prevented but should be seen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub rule: String,
    pub path: WorkspacePath,
    pub line: Option<usize>,
    /// A sentence, then any details on further lines, then any diff.
    pub message: String,
}

impl Notice {
    pub fn new(
        kind: NoticeKind,
        rule: &str,
        path: impl Into<WorkspacePath>,
        message: String,
    ) -> Self {
        Self { kind, rule: rule.to_owned(), path: path.into(), line: None, message }
    }

    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Whether `other` comes from the same rule at the same place.
    pub fn repeats(&self, other: &Notice) -> bool {
        self.rule == other.rule && self.path == other.path && self.line == other.line
    }

    /// Gives its kind, rule and place on one line.
    pub fn heading(&self) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{} ({}) in {}{line}", self.kind.name(), self.rule, self.path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Edited,
    Deleted,
    /// A link or a directory stands where the file was.
    NotAFile,
    RecordAltered,
    RecordDropped,
    /// The newest record is an approval that does not count.
    Unapproved,
    /// A merge left two newest records.
    Diverged,
    SignersChanged,
}

/// A kept test or its pin is not as it was approved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinChange {
    /// The test, or `None` for a change to `allowed_signers`.
    pub id: Option<Id>,
    pub path: WorkspacePath,
    pub kind: ChangeKind,
    pub message: String,
    pub diff: Option<String>,
    /// Only formatting or comments differ.
    pub cosmetic: bool,
}
