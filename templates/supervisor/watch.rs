//! Which files below a directory are opened, as Linux's inotify reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::io::AsRawFd;
use std::path::{Path, PathBuf};

use crate::files::entries;
use crate::frame::Frame;
use crate::system;

const IN_OPEN: u32 = 0x20;
const IN_Q_OVERFLOW: u32 = 0x4000;
const IN_ISDIR: u32 = 0x4000_0000;
/// An event is four numbers: the watch, the mask, a cookie, and the length of the name that follows.
const HEADER: usize = 16;

#[derive(Default)]
pub struct Watch {
    events: Option<File>,
    directories: BTreeMap<u32, PathBuf>,
    /// A directory's path ends in `/`.
    opened: BTreeSet<Vec<u8>>,
    /// Every directory is watched, and no event was lost.
    is_complete: bool,
}

impl Watch {
    /// Leaves out `.git`, and directories that are made later.
    pub fn start(root: &Path) -> Self {
        let mut all = vec![root.to_owned()];
        let mut next = 0;
        while let Some(directory) = all.get(next) {
            let inside = entries(directory).filter(|entry| entry.file_name() != ".git");
            let inside = inside.filter(|entry| matches!(entry.file_type(), Ok(it) if it.is_dir()));
            let inside: Vec<PathBuf> = inside.map(|entry| entry.path()).collect();
            all.extend(inside);
            next += 1;
        }
        let events = system::inotify();
        let watch = |directory: PathBuf| {
            Some((system::add_watch(events.as_ref()?, &directory, IN_OPEN)?, directory))
        };
        let directories: BTreeMap<_, _> = all.into_iter().filter_map(watch).collect();
        Self {
            is_complete: directories.len() == next,
            events,
            directories,
            opened: BTreeSet::new(),
        }
    }

    pub fn awaited(&self) -> Option<i32> {
        self.events.as_ref().map(File::as_raw_fd)
    }

    /// Empties the kernel's queue, which holds only so many events.
    pub fn tend(&mut self) {
        let mut buffer = [0; 1 << 14];
        while let Some(Ok(length @ 1..)) = self.events.as_mut().map(|it| it.read(&mut buffer)) {
            let mut rest = &buffer[..length];
            while rest.len() >= HEADER {
                let number =
                    |at: usize| u32::from_ne_bytes([0, 1, 2, 3].map(|byte| rest[at + byte]));
                let (event, next) = rest.split_at(HEADER + number(12) as usize);
                let name = event[HEADER..].split(|byte| *byte == 0).next().unwrap_or_default();
                self.note(number(0), number(4), name);
                rest = next;
            }
        }
    }

    fn note(&mut self, watch: u32, mask: u32, name: &[u8]) {
        self.is_complete &= mask & IN_Q_OVERFLOW == 0;
        if let Some(directory) = self.directories.get(&watch).filter(|_| !name.is_empty()) {
            let path = directory.join(OsStr::from_bytes(name));
            let end: &[u8] = if mask & IN_ISDIR == 0 { b"" } else { b"/" };
            self.opened.insert([path.as_os_str().as_bytes(), end].concat());
        }
    }

    /// `complete` or `partial`, then each path that was opened since the last call.
    pub fn take(&mut self) -> Frame {
        self.tend();
        let extent = if self.is_complete { "complete" } else { "partial" };
        Some(extent.into()).into_iter().chain(std::mem::take(&mut self.opened)).collect()
    }
}
