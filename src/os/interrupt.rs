//! Cleans up on Ctrl-C, SIGTERM and SIGHUP, which skip `Drop`.
//!
//! Nothing depends on this for safety: writes are atomic and children end when our pipes close. It
//! only makes the end prompt and clean.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::locked;

type Cleanups = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

static CLEANUPS: Mutex<Cleanups> = Mutex::new(BTreeMap::new());
static NEXT: AtomicU64 = AtomicU64::new(0);
static EXPECTED: AtomicBool = AtomicBool::new(false);

/// Installs a handler that calls `announce` with the name of the signal, runs the cleanups and dies of it.
pub fn watch(announce: fn(&str)) -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP]).context("cannot watch for signals")?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            // The lock is held to the end. The main thread stops at its next `SignalGuard`, and so does not
            // report the containers that vanish under it as a fault.
            let mut cleanups = locked(&CLEANUPS);
            if !EXPECTED.load(Ordering::Relaxed) {
                announce(signal_hook::low_level::signal_name(signal).unwrap_or("a signal"));
            }
            std::mem::take(&mut *cleanups).into_values().rev().for_each(|cleanup| cleanup());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// Declares that a signal is now the normal way for the command to end, so that it is not announced.
pub fn expect() {
    EXPECTED.store(true, Ordering::Relaxed);
}

/// Lets `work` finish before a signal takes effect. It must not make or drop a [`SignalGuard`].
pub fn with_signals_deferred<T>(work: impl FnOnce() -> T) -> T {
    let _held = locked(&CLEANUPS);
    work()
}

/// A cleanup that runs if a signal arrives before this is dropped.
pub struct SignalGuard(u64);

impl SignalGuard {
    pub fn new(cleanup: impl FnOnce() + Send + 'static) -> Self {
        let key = NEXT.fetch_add(1, Ordering::Relaxed);
        locked(&CLEANUPS).insert(key, Box::new(cleanup));
        Self(key)
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        locked(&CLEANUPS).remove(&self.0);
    }
}
