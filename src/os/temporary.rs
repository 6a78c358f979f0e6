//! Temporary files and directories. Each is locked while it is in use, so any later command can tell one that a
//! killed process left, and remove it.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::{Builder, NamedTempFile};

use super::file;

const FILE_PREFIX: &str = ".keep-tmp";
const RANDOM_LETTERS: usize = 6;
/// It is short because tests bind sockets below it, and the path of a socket is limited.
const DIR_PREFIX: &str = "keep-";
/// The sticky bit is set once the lock is held. So no directory is swept before that, nor one that is not ours.
const LOCKED_DIR_MODE: u32 = 0o1700;

pub struct TempDir {
    dir: tempfile::TempDir,
    _lock: File,
}

impl TempDir {
    pub fn new() -> Result<Self> {
        let make = || -> io::Result<Self> {
            let dir = Builder::new().prefix(DIR_PREFIX).tempdir()?;
            let lock = File::open(dir.path())?;
            if lock.try_lock().is_ok() {
                lock.set_permissions(Permissions::from_mode(LOCKED_DIR_MODE))?;
            }
            Ok(Self { dir, _lock: lock })
        };
        make().context("cannot make a temporary directory")
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

pub(super) fn file_in(dir: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let file = Builder::new()
        .prefix(FILE_PREFIX)
        .rand_bytes(RANDOM_LETTERS)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(dir)?;
    // Where nothing can be locked, nothing is swept either.
    let _ = file.as_file().try_lock();
    Ok(file)
}

/// Whether the last part of `path` is the name of a half-written file.
pub fn is_half_written(path: &str) -> bool {
    let suffix = path.rsplit('/').next().and_then(|name| name.strip_prefix(FILE_PREFIX));
    suffix.is_some_and(|it| {
        it.len() == RANDOM_LETTERS && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// Removes a temporary file or directory, unless its process is still running.
pub fn sweep(path: &Path) {
    if !path.is_symlink() && File::open(path).is_ok_and(|opened| opened.try_lock().is_ok()) {
        let _ = file::remove(path);
    }
}

/// Sweeps the half-written files that lie directly in `dir`.
pub fn sweep_files_in(dir: &Path) {
    file::entries(dir)
        .filter(|path| is_half_written(&path.to_string_lossy()))
        .for_each(|path| sweep(&path));
}

/// Sweeps this user's temporary directories.
pub fn sweep_dirs() {
    let ours = (rustix::process::geteuid().as_raw(), LOCKED_DIR_MODE);
    for path in file::entries(&std::env::temp_dir()) {
        if path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(DIR_PREFIX.as_bytes()))
            && path
                .symlink_metadata()
                .is_ok_and(|found| (found.uid(), found.mode() & 0o1777) == ours)
        {
            sweep(&path);
        }
    }
}
