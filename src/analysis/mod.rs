//! Reading Rust source, diffs and logs. Every function here is pure.

pub mod build_change;
pub mod checks;
pub mod diff;
pub mod dockerfile;
pub mod hints;
pub mod libtest;
pub mod needs;
pub mod sharing;
pub mod source;
pub mod suspect;
