//! Tests that are kept in the project's own files: finding them in a tree, and putting their accepted text, or
//! older product code, into one. It only reads trees, and runs nothing.
//!
//! A test's helpers are the items that only tests have and that it reaches by name. Its support is those and the
//! files that it reads.

mod accepted_helpers;
mod capture;
pub mod changed;
mod conditions;
pub mod edit;
pub mod graft;
mod helpers;
mod index;
mod locate;
mod modules;
pub mod old_product;
pub mod restore;
pub mod revert;
#[cfg(test)]
mod tests;
pub mod verify;

pub use capture::capture;
pub use index::{Crate, Site, TestIndex};
pub use locate::{Located, locate};
