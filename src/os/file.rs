//! Reads, writes and removes files, with errors that name them and no writes through symlinks.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::temporary;
use crate::model::problem::{nearest, problem};

/// Suggests the existing path that `typed` is most likely a typo for, mending one part at a time.
pub fn did_you_mean_path(typed: &Path) -> Option<String> {
    let mut mended = PathBuf::new();
    for part in typed {
        let dir = Path::new(".").join(&mended);
        if dir.join(part).exists() {
            mended.push(part);
        } else {
            let names = Vec::from_iter(
                entries(&dir).filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())),
            );
            mended.push(nearest(part.to_str()?, names.iter().map(String::as_str))?);
        }
    }
    (mended != typed).then(|| format!("did you mean {}?", mended.display()))
}

/// The error for a file that a person named and that cannot be read. `help` serves where no other file is like it.
pub fn unreadable(path: &Path, error: &io::Error, help: &str) -> anyhow::Error {
    if !is_absent(error) {
        return problem(format!("cannot read {}: {error}", path.display()), help);
    }
    problem(
        format!("there is no file {}", path.display()),
        did_you_mean_path(path).unwrap_or(help.into()),
    )
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads at most the last `limit` bytes.
pub fn read_end(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|mut file| {
        file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
        file.take(limit).read_to_end(&mut bytes)
    });
    read.map(|_| bytes).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Reads a file that the user named, where `-` is standard input. It may be a pipe, so its size is found by reading.
pub fn read_input(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let name = path.display();
    let read = if path == Path::new("-") {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)
    } else {
        fs::File::open(path).and_then(|file| match file.metadata()?.len() {
            size if size > limit => Ok(usize::MAX),
            size => {
                bytes.reserve_exact(size as usize);
                file.take(limit + 1).read_to_end(&mut bytes)
            }
        })
    };
    match read {
        Ok(size) if size as u64 <= limit => Ok(bytes),
        Ok(_) => Err(problem(
            format!("{name} is larger than {} MiB, the limit for it", limit >> 20),
            "cut it down to the part that matters",
        )),
        Err(error) => Err(unreadable(path, &error, "name a file that can be read")),
    }
}

pub fn make_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    /// The file is someone's work, so it is on the disk before it takes the old file's place.
    Durable,
    /// The file is durable, and executable too.
    Script,
    /// The file can be made again, so it is not worth waiting for the disk.
    Cache,
}

/// Replaces a file of our own in one step, so that a reader or a crash sees the old bytes or the new.
pub fn write(path: &Path, bytes: &[u8], kind: WriteMode) -> Result<()> {
    write_if(path, bytes, kind, || Ok(()))
}

/// `may_replace` is asked at the last moment.
pub(super) fn write_if(
    path: &Path,
    bytes: &[u8],
    kind: WriteMode,
    may_replace: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    make_dir(dir)?;
    let mode = if kind == WriteMode::Script { 0o777 } else { 0o666 };
    let prepare = || -> io::Result<_> {
        let mut file = temporary::file_in(dir, mode)?;
        file.as_file_mut().write_all(bytes)?;
        if kind != WriteMode::Cache {
            file.as_file().sync_data()?;
        }
        Ok(file)
    };
    let context = || format!("cannot write {}", path.display());
    let file = prepare().with_context(context)?;
    may_replace()?;
    file.persist(path).map(drop).map_err(|failed| failed.error).with_context(context)
}

/// Adds to the end of a file that others add to as well.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let opened = fs::File::options().create(true).append(true).open(path);
    let written = opened.and_then(|mut file| file.write_all(bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Finds the first directory between `root` and `relative` that is a symlink.
pub fn first_symlink_ancestor(root: &Path, relative: &str) -> Option<PathBuf> {
    let dirs = relative.match_indices('/').map(|(end, _)| root.join(&relative[..end]));
    dirs.into_iter().find(|dir| dir.is_symlink())
}

/// Joins `relative` to `root`, provided that no symlink would send a write somewhere else.
pub fn join_no_symlinks(root: &Path, relative: &str) -> Result<PathBuf> {
    match first_symlink_ancestor(root, relative) {
        None => Ok(root.join(relative)),
        Some(link) => Err(problem(
            format!("{} is a symlink, and nothing is written through a symlink", link.display()),
            "replace it with a real directory",
        )),
    }
}

/// Removes a file, a symlink or a whole directory, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let attempt = || match fs::symlink_metadata(path) {
        Err(error) if is_absent(&error) => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    };
    if attempt().is_ok() {
        return Ok(());
    }
    make_removable(path);
    attempt().with_context(|| format!("cannot remove {}", path.display()))
}

/// Restores the permissions of a tree, since a test may leave directories that even their owner cannot enter.
fn make_removable(path: &Path) {
    if fs::symlink_metadata(path).is_ok_and(|found| found.is_dir()) {
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.for_each(|entry| make_removable(&entry.path()));
    }
}

/// Lets every user read all that is below `root`.
pub fn share(root: &Path) -> Result<()> {
    for entry in WalkDir::new(root).into_iter().flatten().filter(|entry| !entry.path_is_symlink()) {
        let mode = fs::metadata(entry.path())?.permissions().mode();
        let shared = mode | if mode & 0o100 == 0 { 0o044 } else { 0o055 };
        if shared != mode {
            let changed = fs::set_permissions(entry.path(), fs::Permissions::from_mode(shared));
            changed.with_context(|| format!("cannot share {}", entry.path().display()))?;
        }
    }
    Ok(())
}

/// Whether the disk that holds `path` has next to no room left.
pub fn disk_is_full(path: &Path) -> bool {
    rustix::fs::statvfs(path)
        .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < 8 << 20)
}

/// Lists everything below `root` that is not a directory, by its path from there, sorted.
pub fn list(root: &Path) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if !fs::symlink_metadata(root).is_ok_and(|root| root.is_dir()) {
        return Ok(found);
    }
    for entry in WalkDir::new(root).min_depth(1) {
        let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
        if !entry.file_type().is_dir() {
            found.extend(entry.path().strip_prefix(root)?.to_str().map(str::to_owned));
        }
    }
    found.sort();
    Ok(found)
}

/// The time since `path` was last written, if it exists.
pub fn age(path: &Path) -> Option<Duration> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// Lists what is directly in `dir`, or nothing if that cannot be read.
pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes all that is in `dir`, except the `kept` entries that were written last.
pub fn keep_newest(dir: &Path, kept: usize) -> Result<()> {
    let mut all = Vec::from_iter(entries(dir));
    all.sort_by_cached_key(|path| {
        std::cmp::Reverse(path.metadata().and_then(|it| it.modified()).ok())
    });
    all.iter().skip(kept).try_for_each(|old| remove(old))
}

/// Adds up the sizes of the files below `root`, in bytes.
pub fn size_of(root: &Path) -> u64 {
    let files =
        WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum()
}
