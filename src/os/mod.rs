//! The machine itself: files, locks, our directories, signals. It knows nothing of tests or cargo.

pub mod cache;
pub mod child;
pub mod file;
pub mod file_stat;
pub mod home;
pub mod interrupt;
pub mod lock;
pub mod text;

use anyhow::{Result, anyhow};

/// 32 hex digits that nobody can guess.
pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    Ok(crate::model::digest::hex(&bytes))
}

/// An environment variable, where empty means unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The result of a scoped thread, with its panic passed on.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
