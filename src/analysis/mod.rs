//! Reading Rust source, diffs and logs. Every function here is pure.

pub mod build_change;
pub mod checks;
pub mod cluster;
pub mod diff;
pub mod dockerfile;
mod doctest;
pub mod hints;
pub mod junit;
pub mod libtest;
pub mod log;
pub mod needs;
mod outline;
pub mod sharing;
pub mod source;
pub mod suspect;
mod syntax;
#[cfg(test)]
mod tests;
mod trace;
