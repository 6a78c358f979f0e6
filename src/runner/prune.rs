//! Keeps the caches of all checkouts within their limit.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::os::file;
use crate::os::home::{CheckoutDirs, UserDirs};
use crate::os::lock::Lock;

/// Measuring takes a walk over every cache, so it is not done on every run.
const INTERVAL: Duration = Duration::from_secs(600);

fn modified(path: &std::path::Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

/// Removes caches, the longest unused first, until the rest fit in `limit` bytes. One that is in use is
/// spared, but for `own`, whose lock the caller holds and which goes last. Gives those that were removed.
pub fn prune(home: &UserDirs, own: &CheckoutDirs, limit: u64) -> Result<Vec<CheckoutDirs>> {
    file::write(&own.cache.join("used"), b"", file::WriteMode::Cache)?;
    // The name holds the limit, so that a new one takes effect at once.
    let measured = home.tools().join(format!("measured-{limit}"));
    if modified(&measured).and_then(|time| time.elapsed().ok()).is_some_and(|age| age < INTERVAL) {
        return Ok(Vec::new());
    }
    file::write(&measured, b"", file::WriteMode::Cache)?;

    let names = std::fs::read_dir(home.checkouts())
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut caches: Vec<(CheckoutDirs, u64)> = names
        .map(|name| home.checkout_named(&name))
        .map(|c| (file::size_of(&c.cache), c))
        .map(|(size, c)| (c, size))
        .collect();
    caches.sort_by_cached_key(|(checkout, _)| {
        (checkout.cache == own.cache, modified(&checkout.cache.join("used")))
    });
    let mut total: u64 = caches.iter().map(|(_, size)| size).sum();
    let mut removed = Vec::new();
    for (checkout, size) in caches {
        if total <= limit {
            break;
        }
        let lock = Lock::try_take(&checkout.cache_lock)?;
        if lock.is_some() || checkout.cache == own.cache {
            file::remove(&checkout.cache)?;
            total -= size;
            removed.push(checkout);
        }
    }
    Ok(removed)
}
