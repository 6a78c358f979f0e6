//! Format 1. Its stored names, their order and the fields that are skipped when empty never change.

mod hashes;
pub mod inbox;
pub mod journal;
pub mod ledger;
pub mod manifest;
pub mod runs;

use super::frozen::{Frozen, frozen_enums, frozen_structs};
