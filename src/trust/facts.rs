//! The facts from which pins are judged. They are plain data, which `audit` gathers.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::Manifest;
use crate::model::path::WorkspacePath;
use crate::model::record::{Record, Signature};
use crate::store::FileLookup;

/// A `.keep/` and everything that it is judged against.
#[derive(Default)]
pub struct Facts {
    /// The manifest of the checked tree.
    pub manifest: Manifest,
    /// The files that any record pins.
    pub files: BTreeMap<WorkspacePath, FileLookup>,
    /// Intact records from the manifests of ancestor commits, including all that `manifest` lacks.
    pub committed: Manifest,
    /// Records that were made in this worktree, including all that `manifest` lacks.
    pub local: Vec<LocalRecordFacts>,
    /// The ledger's copies of records that `manifest` has altered or lost.
    pub ledger_copies: Manifest,
    pub approvals: ApprovalFacts,
    /// The signer lists, if the project requires signatures.
    pub signers: Option<SignerFacts>,
    /// The hashes of the records at the merge base.
    pub at_merge_base: BTreeSet<Digest>,
}

impl Facts {
    /// Lists every record that may be judged, some more than once.
    pub fn records(&self) -> impl Iterator<Item = (&Id, &Record)> {
        self.manifest.records().chain(self.committed.records()).chain(self.ledger_copies.records())
    }
}

/// A record that was made in this worktree, and what has become of it.
pub struct LocalRecordFacts {
    pub id: Id,
    pub hash: Digest,
    pub made_on: MadeOnBranch,
    /// Whether the tip of a branch or a remote branch, or a stash, has it.
    pub is_held_elsewhere: bool,
}

/// The branch on which a record was made, seen from the current one.
#[derive(Clone, PartialEq)]
pub enum MadeOnBranch {
    Current,
    Other(String),
    /// The branch was deleted, or HEAD was detached at another commit.
    Gone,
    /// The record followed a switch, and was committed only on a branch that is gone.
    Abandoned,
}

/// The places that hold each approval, by its hash. A record that is missing here is not approved, so
/// leaving a fact out can only lead to a refusal.
#[derive(Default)]
pub struct ApprovalFacts {
    pub in_ledger: BTreeSet<Digest>,
    pub on_trunk: BTreeSet<Digest>,
    /// The records on a remote branch or, in a repository with no remote, in the checked commit.
    pub published: BTreeSet<Digest>,
    /// The signatures that one of the trusted keys has made.
    pub valid_signatures: BTreeSet<Signature>,
    /// Whether `--base` or CI named the trunk, so that the change is under review.
    pub base_is_given: bool,
}

impl ApprovalFacts {
    /// Whether `signature` is valid and covers `hash`.
    pub fn is_signed(&self, hash: &Digest, signature: Option<&Signature>) -> bool {
        signature.is_some_and(|signature| {
            signature.covers.contains(hash) && self.valid_signatures.contains(signature)
        })
    }
}

/// The versions of `.keep/allowed_signers`. `None` means that there is no file.
pub struct SignerFacts {
    /// The trunk's list, which is the one in force.
    pub trusted: AllowedSigners,
    pub checked: Option<AllowedSigners>,
    pub at_merge_base: Option<AllowedSigners>,
    /// The hashes of the changes to the list that the trunk already has.
    pub changes_on_trunk: BTreeSet<Digest>,
}

/// The text of `.keep/allowed_signers`, without comments, blank lines or carriage returns.
#[derive(Clone, PartialEq)]
pub struct AllowedSigners(String);

impl AllowedSigners {
    pub fn new(text: &str) -> Self {
        let lines =
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        Self(lines.map(|line| format!("{line}\n")).collect())
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.0)
    }
}
