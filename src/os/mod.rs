//! The machine itself: files, locks, our directories, signals. It knows nothing of tests or projects.

pub mod cache;
pub mod child;
pub mod debug_log;
pub mod file;
pub mod file_stat;
pub mod home;
pub mod interrupt;
pub mod lock;
pub mod temporary;
pub mod text;
pub mod user_file;

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};

/// Returns 32 hex digits that nobody can guess.
pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    Ok(crate::model::digest::hex(&bytes))
}

/// Reads an environment variable. An empty one counts as unset.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Lets other threads go before this one. Only Linux gives each thread a priority of its own.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// Joins a scoped thread, and passes on its panic.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Maps `items` in order, on two threads if there are enough to pay for one more.
pub fn map_in_halves<T: Sync, R: Send>(items: &[T], map: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let map_all = |items: &[T]| Vec::from_iter(items.iter().map(&map));
    if items.len() < 200 {
        return map_all(items);
    }
    let (first, second) = items.split_at(items.len() / 2);
    std::thread::scope(|threads| {
        let second = threads.spawn(|| map_all(second));
        let mut mapped = map_all(first);
        mapped.extend(joined(second));
        mapped
    })
}

/// Locks a mutex, even if a thread panicked while it held it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a tar header with no owner or time, so that the same files always give the same archive.
pub fn tar_header(kind: tar::EntryType, mode: u32, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header
}
