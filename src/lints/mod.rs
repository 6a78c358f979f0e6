//! Heuristics over Rust source, diffs and logs. Nothing here does I/O: files come in through
//! closures that the caller supplies.

pub mod build_change;
pub mod ci_config;
pub mod ci_log;
pub mod cluster;
pub mod diff;
pub mod dockerfile;
pub mod flake_cause;
#[cfg(test)]
mod fuzz;
pub mod hints;
pub mod junit;
pub mod libtest;
pub mod shell;
pub mod suspect;
mod symbolic;
pub mod test_args;
#[cfg(test)]
mod tests;
pub mod weakening;
