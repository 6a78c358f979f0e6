//! Changes to kept tests: edits, deferrals and retirements, which a person must approve, and the ways back.
//!
//! Two rules are enforced here, so that no front end can skip them. An approval is a person's: see
//! [`consent::Approval`]. An edit that passes on its bug is refused: see [`keep_edits`].

mod consent;
mod dispute;
mod drafts;
mod edits;
mod resolve;
mod restore;
mod retire;

pub use dispute::{DisputeArgs, dispute, dispute_as, require_a_reason, run_dispute};
pub use drafts::{EditArgs, edit};
pub use edits::{EditsJson, KeepEditsArgs, keep_edits};
pub use resolve::resolve;
pub use restore::restore;
pub use retire::{DeferArgs, RetireArgs, defer, retire};
