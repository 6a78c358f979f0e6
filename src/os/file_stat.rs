//! Tells that a file has not changed without reading it, the way git does.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const COARSE_TICK: Duration = Duration::from_secs(2);
const FINE_TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStat {
    size: u64,
    inode: u64,
    mode: u32,
    modified: (i64, i64),
    /// Unlike the modification time, this cannot be set back.
    changed: (i64, i64),
}

impl FileStat {
    pub fn new(metadata: &Metadata) -> Self {
        Self {
            size: metadata.size(),
            inode: metadata.ino(),
            mode: metadata.mode(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Reads the stat of `path`, following symlinks.
    pub fn of(path: &Path) -> Option<Self> {
        std::fs::metadata(path).ok().as_ref().map(Self::new)
    }

    /// On a file system that counts whole seconds, waits until the stat [is settled](Self::is_settled).
    pub fn wait_out_a_coarse_tick(&self) {
        let (seconds, nanos) = self.changed;
        let changed = UNIX_EPOCH + Duration::from_secs(seconds.unsigned_abs());
        if nanos == 0
            && let Ok(age) = changed.elapsed()
        {
            std::thread::sleep(COARSE_TICK.saturating_sub(age));
        }
    }

    /// Whether a later write is sure to alter the stat. File times advance in ticks, and two writes
    /// within one tick look the same.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        let (seconds, nanos) = self.changed;
        let tick = if nanos == 0 { COARSE_TICK } else { FINE_TICK };
        let changed = Duration::new(seconds.unsigned_abs(), u32::try_from(nanos).unwrap_or(0));
        now.duration_since(UNIX_EPOCH).is_ok_and(|now| now > changed + tick)
    }
}
