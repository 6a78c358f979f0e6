//! The nouns that every other part shares. Nothing here does I/O.

pub mod candidate;
pub mod digest;
pub mod event;
pub mod flake;
pub mod id;
pub mod manifest;
pub mod mode;
pub mod names;
pub mod nearby;
pub mod notice;
pub mod outcome;
pub mod path;
pub mod pin;
pub mod problem;
pub mod record;
pub mod repair;
pub mod report;
pub mod suite;
pub mod test;
