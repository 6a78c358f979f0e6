//! The copy of the tree in which tests are built and run, and the freshness of what is built from it.

pub mod dependencies;
pub mod freshness;
pub mod mirror;
pub mod overlay;
pub mod synthetic_git;
pub mod untracked_inputs;
pub mod vendored;
