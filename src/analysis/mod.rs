//! Reading Rust source, diffs and logs. Every function here is pure.

pub mod build_change;
pub mod checks;
pub mod ci;
pub mod cluster;
pub mod diff;
pub mod dockerfile;
mod doctest;
pub mod evidence;
#[cfg(test)]
mod fuzz;
pub mod hints;
pub mod junit;
pub mod libtest;
pub mod log;
pub mod logfile;
pub mod needs;
mod outline;
pub mod sharing;
pub mod shell;
pub mod source;
pub mod spelling;
pub mod suspect;
mod syntax;
pub mod test_args;
#[cfg(test)]
mod tests;
mod trace;
pub mod weakening;
