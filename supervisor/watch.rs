//! A record of which files below a directory are opened, as Linux's inotify reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::io::AsRawFd;
use std::path::{Path, PathBuf};

use crate::files::walk;
use crate::protocol::OpenedFiles;
use crate::system;

const IN_OPEN: u32 = 0x20;
const IN_Q_OVERFLOW: u32 = 0x4000;
const IN_ISDIR: u32 = 0x4000_0000;
/// An event starts with four numbers: the watch, the mask, a cookie, and the length of the name that follows.
const HEADER: usize = 16;

#[derive(Default)]
pub struct OpenWatcher {
    events: Option<File>,
    directories: BTreeMap<u32, PathBuf>,
    opened: BTreeSet<String>,
    /// Whether every directory is watched, and no event was lost.
    is_complete: bool,
}

impl OpenWatcher {
    /// Watches the tree at `root`, except `.git` and directories that are made later.
    pub fn start(root: &Path) -> Self {
        let below = walk(root, |path, is_dir| is_dir && !path.ends_with(".git"));
        let events = system::inotify();
        let watch =
            |dir: &Path| Some((system::add_watch(events.as_ref()?, dir, IN_OPEN)?, dir.to_owned()));
        let all = std::iter::once(root).chain(below.iter().map(|(dir, _)| dir.as_path()));
        let directories: BTreeMap<_, _> = all.filter_map(watch).collect();
        let is_complete = directories.len() == 1 + below.len();
        Self { events, directories, opened: BTreeSet::new(), is_complete }
    }

    pub fn descriptor(&self) -> Option<i32> {
        self.events.as_ref().map(File::as_raw_fd)
    }

    /// Empties the kernel's queue, which holds only so many events.
    pub fn poll(&mut self) {
        let mut buffer = [0; 1 << 14];
        while let Some(Ok(length @ 1..)) = self.events.as_mut().map(|file| file.read(&mut buffer)) {
            let mut rest = &buffer[..length];
            while rest.len() >= HEADER {
                let number =
                    |at: usize| u32::from_ne_bytes([0, 1, 2, 3].map(|byte| rest[at + byte]));
                let (event, next) = rest.split_at(HEADER + number(12) as usize);
                let name = event[HEADER..].split(|byte| *byte == 0).next().unwrap_or_default();
                self.record(number(0), number(4), name);
                rest = next;
            }
        }
    }

    fn record(&mut self, watch: u32, mask: u32, name: &[u8]) {
        self.is_complete &= mask & IN_Q_OVERFLOW == 0;
        if let Some(directory) = self.directories.get(&watch).filter(|_| !name.is_empty()) {
            let path = directory.join(OsStr::from_bytes(name));
            let suffix = if mask & IN_ISDIR == 0 { "" } else { "/" };
            self.opened.insert(format!("{}{}", path.display(), suffix));
        }
    }

    /// Returns the paths that were opened since the last call.
    pub fn take(&mut self) -> OpenedFiles {
        self.poll();
        let paths = std::mem::take(&mut self.opened).into_iter().collect();
        OpenedFiles { paths, is_complete: self.is_complete }
    }
}
