//! Reading Rust source, diffs and logs. Every function here is pure.

pub mod build_change;
pub mod ci;
pub mod cluster;
pub mod diff;
pub mod dockerfile;
pub mod flake_cause;
#[cfg(test)]
mod fuzz;
pub mod hints;
pub mod junit;
pub mod libtest;
pub mod log;
pub mod logfile;
pub mod shell;
pub mod suspect;
pub mod test_args;
#[cfg(test)]
mod tests;
mod trace;
pub mod weakening;
