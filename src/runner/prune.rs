//! Keeps the caches of all checkouts within their limit, and removes what is left of checkouts that are gone.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Runner;
use crate::model::event::Event;
use crate::os::file;
use crate::os::home::CheckoutDirs;
use crate::os::lock::Lock;

/// Measuring takes a walk over every cache, so it is not done on every run.
const INTERVAL: Duration = Duration::from_secs(600);
/// The time after which the run records and journals of a checkout that is gone are removed, and any shared tool is built anew.
const LONG_UNUSED: Duration = Duration::from_secs(90 * 24 * 3600);
/// The file among a checkout's run records that holds its path, and is touched by each run.
const USED: &str = "used";

fn is_gone(checkout: &CheckoutDirs) -> bool {
    let root = std::fs::read(checkout.runs.join(USED));
    root.is_ok_and(|root| {
        Path::new(OsStr::from_bytes(&root)).try_exists().is_ok_and(|exists| !exists)
    })
}

impl Runner<'_> {
    /// Removes caches, the longest unused first, until the rest fit in `limit` bytes. Those that other commands are
    /// using are spared, and our own goes last. It returns the checkouts whose caches were removed.
    pub fn prune(&self, limit: u64) -> Result<Vec<CheckoutDirs>> {
        let Self { home, checkout: own, .. } = *self;
        let root = self.project.workspace_root();
        let used = own.runs.join(USED);
        let touch = || File::options().write(true).open(&used)?.set_modified(SystemTime::now());
        touch()
            .or_else(|_| file::write(&used, root.as_os_str().as_bytes(), file::WriteMode::Cache))?;
        // The name holds the limit, so that a new one takes effect at once.
        let measured = home.tools().join(format!("measured-{limit}"));
        if file::age(&measured).is_some_and(|age| age < INTERVAL) {
            return Ok(Vec::new());
        }
        file::write(&measured, b"", file::WriteMode::Cache)?;
        let is_old = |path: &Path| file::age(path).is_some_and(|age| age > LONG_UNUSED);
        file::entries(&home.tools())
            .filter(|tool| is_old(tool))
            .try_for_each(|tool| file::remove(&tool))?;

        let mut checkouts = home.all_checkouts();
        checkouts.sort_by_cached_key(|it| {
            let age = file::age(&it.runs.join(USED)).unwrap_or(Duration::MAX);
            (it.cache == own.cache, !is_gone(it), std::cmp::Reverse(age))
        });
        let sizes = Vec::from_iter(checkouts.iter().map(|checkout| file::size_of(&checkout.cache)));
        let mut total: u64 = sizes.iter().sum();
        let mut removed = Vec::new();
        for (checkout, size) in checkouts.into_iter().zip(sizes) {
            if checkout.cache == own.cache {
                if size <= limit {
                    break;
                }
                let fact = format!(
                    "this project's build cache, since its {} MiB are over the limit of {}\nto keep it, raise `cache-limit` in {}",
                    size >> 20,
                    limit >> 20,
                    home.config.display()
                );
                self.observer.notify(Event::Aside { verb: "Removing", fact: &fact });
                checkout.remove_cache()?;
            } else if (total > limit || is_gone(&checkout))
                && let Some(_lock) = Lock::try_take(&checkout.cache_lock)?
            {
                if checkout.remove_cache()?
                    && is_gone(&checkout)
                    && is_old(&checkout.runs.join(USED))
                {
                    let CheckoutDirs {
                        runs, repairs, scratch_lock, cache_lock, store_lock, ..
                    } = &checkout;
                    [runs, repairs, scratch_lock, cache_lock, store_lock]
                        .into_iter()
                        .try_for_each(|it| file::remove(it))?;
                }
            } else {
                continue;
            }
            total -= size;
            removed.extend((size > 0).then_some(checkout));
        }
        Ok(removed)
    }
}
