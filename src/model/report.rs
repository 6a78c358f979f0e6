//! Approvals and disputes, as reports list them.

use super::id::Id;
use super::record::{Author, Record};

#[derive(Clone, Debug)]
pub struct NewApproval {
    pub id: Id,
    pub record: Record,
}

/// An agent's, or anyone's, statement that a kept test is wrong. It changes no verdict.
#[derive(Clone, Debug)]
pub struct Dispute {
    pub id: Id,
    /// The test's newest record at the time. A newer one answers the dispute.
    pub record: super::digest::Digest,
    pub reason: String,
    pub by: Author,
}
