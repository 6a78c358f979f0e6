//! Keeping cargo from taking what is stale in its build cache for fresh.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::files::entries;
use crate::system;

/// rustc checks what is in this directory by content, and it holds most of a cache's files.
const INCREMENTAL: &str = "incremental";

/// Dates to 1970 each file in `cache` that is not older than all of `changed`.
///
/// Cargo takes output to be fresh unless a source is newer. That fails after the clock steps back, and where
/// file times are coarse. Output from 1970 is older than any source.
pub fn expire<'a>(cache: &Path, changed: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let time = |found: &fs::Metadata| (found.mtime(), found.mtime_nsec());
    let times = changed.filter_map(|path| fs::symlink_metadata(path).ok());
    let cutoff = match times.map(|found| time(&found)).min() {
        Some(cutoff) => cutoff,
        None => return Ok(()),
    };
    let mut pending = vec![cache.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in entries(&directory) {
            let found = entry.metadata()?;
            if found.is_dir() && entry.file_name() != INCREMENTAL {
                pending.push(entry.path());
            } else if found.is_file() && time(&found) >= cutoff {
                system::date_to_1970(&entry.path())?;
            }
        }
    }
    Ok(())
}
