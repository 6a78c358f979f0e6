//! Changing a kept test: edits, deferrals and retirements, which a person must approve, and the ways back.

mod consent;
mod dispute;
mod drafts;
mod edits;
pub mod report;
mod resolve;
mod restore;
mod retire;

pub use dispute::{DisputeArgs, dispute, dispute_as, require_a_reason, run_dispute};
pub use drafts::{EditArgs, edit};
pub use edits::{KeepEditsArgs, keep_edits};
pub use resolve::resolve;
pub use restore::restore;
pub use retire::{DeferArgs, RetireArgs, defer, retire};
