//! Expiry of build output that cargo would wrongly take to be fresh.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::files::walk;
use crate::system;

/// rustc checks this directory by content, and it holds most of a cache's files.
const INCREMENTAL: &str = "incremental";

/// Dates to 1970 each file in `cache` that is not older than all of `changed`.
///
/// Cargo takes output to be fresh unless a source is newer. That fails after the clock steps back, and where
/// file times are coarse. Output from 1970 is older than any source.
pub fn expire(cache: &Path, changed: &[String]) -> io::Result<()> {
    let modified = |metadata: &fs::Metadata| (metadata.mtime(), metadata.mtime_nsec());
    let sources = changed.iter().flat_map(fs::symlink_metadata);
    if let Some(cutoff) = sources.map(|metadata| modified(&metadata)).min() {
        for (path, metadata) in walk(cache, |path, is_dir| !is_dir || !path.ends_with(INCREMENTAL))
        {
            if metadata.is_file() && modified(&metadata) >= cutoff {
                system::date_to_1970(&path)?;
            }
        }
    }
    Ok(())
}
