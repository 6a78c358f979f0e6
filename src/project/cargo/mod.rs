//! The model of a Cargo project: manifests, cargo's config, the lock file and the toolchain file.
//!
//! Manifests are read here, not through `cargo metadata`, until a build is needed. That keeps a
//! refusal and a cached answer quick, works on a commit without a checkout, and means that no program
//! chosen by the repository's toolchain file runs on the host.

pub mod config;
pub mod dependency;
pub mod features;
pub mod graph;
pub mod layout;
pub mod manifest;
pub mod profile;
pub mod resolve;
#[cfg(test)]
mod tests;
pub mod threads;
pub mod toolchain;
pub mod toolchain_file;
pub mod value;
mod workspace;

use std::path::PathBuf;

use crate::os::env_var;
pub use workspace::workspace_root;

pub fn cargo_home() -> Option<PathBuf> {
    let chosen = env_var("CARGO_HOME").and_then(|home| std::path::absolute(home).ok());
    chosen.or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}
