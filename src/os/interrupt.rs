//! Tidying up on Ctrl-C, SIGTERM and SIGHUP, which skip `Drop`.
//!
//! Nothing depends on this for safety: writes are atomic and children end when our pipes close. It
//! only makes the end prompt and clean.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

type Cleanups = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

static CLEANUPS: Mutex<Cleanups> = Mutex::new(BTreeMap::new());
static NEXT: AtomicU64 = AtomicU64::new(0);
static EXPECTED: AtomicBool = AtomicBool::new(false);

fn cleanups() -> MutexGuard<'static, Cleanups> {
    CLEANUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// On a signal, calls `announce` with its name, runs the cleanups and dies of that signal.
pub fn watch(announce: fn(&str)) -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP]).context("cannot watch for signals")?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            // The lock is held to the end. The main thread stops at its next `Guard`, and so does not
            // report the containers that vanish under it as a fault.
            let mut cleanups = cleanups();
            if !EXPECTED.load(Ordering::Relaxed) {
                announce(signal_hook::low_level::signal_name(signal).unwrap_or("a signal"));
            }
            std::mem::take(&mut *cleanups).into_values().rev().for_each(|cleanup| cleanup());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// From here on a signal is how the command is meant to end, and is not announced.
pub fn expect() {
    EXPECTED.store(true, Ordering::Relaxed);
}

/// Lets `work` finish before a signal takes effect. It must not make or drop a [`Guard`].
pub fn with_signals_deferred<T>(work: impl FnOnce() -> T) -> T {
    let _held = cleanups();
    work()
}

/// A cleanup that runs if a signal arrives before this is dropped.
pub struct Guard(u64);

impl Guard {
    pub fn new(cleanup: impl FnOnce() + Send + 'static) -> Self {
        let key = NEXT.fetch_add(1, Ordering::Relaxed);
        cleanups().insert(key, Box::new(cleanup));
        Self(key)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        cleanups().remove(&self.0);
    }
}
