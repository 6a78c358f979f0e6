//! File operations, for a `cargo keep` that cannot see the sandbox's file system.

use std::ffi::OsStr;
use std::fs::{self, Metadata, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::cache;
use crate::protocol::{DIR_STAMP, FileRequest, SupervisorReply, TreeEdit, listing_hash};

const ENOSPC: i32 = 28;

pub fn handle(request: FileRequest) -> SupervisorReply {
    try_handle(request).unwrap_or_else(|(path, error)| SupervisorReply::WriteFailed {
        message: format!("cannot write {} in the sandbox: {}", path.display(), error),
        is_disk_full: error.raw_os_error() == Some(ENOSPC),
    })
}

fn try_handle(request: FileRequest) -> Result<SupervisorReply, (PathBuf, io::Error)> {
    match request {
        FileRequest::Stamps(paths) => {
            return Ok(SupervisorReply::Items(paths.iter().map(stamp_at).collect()));
        }
        FileRequest::Read(paths) => {
            let contents = paths.iter().map(|path| fs::read(path).unwrap_or_default());
            return Ok(SupervisorReply::Items(contents.collect()));
        }
        FileRequest::Age(path) => {
            if let Ok(modified) = fs::metadata(path).and_then(|metadata| metadata.modified()) {
                return Ok(SupervisorReply::Age(modified.elapsed().unwrap_or_default()));
            }
        }
        FileRequest::List { root, skip_prefix, expected } => {
            let listing = list(root.as_ref(), skip_prefix.as_bytes());
            if listing_hash(listing.iter().map(|(path, stamp)| (&path[..], &stamp[..]))) != expected
            {
                return Ok(SupervisorReply::Listing(listing));
            }
        }
        FileRequest::Edit { root, edits } => {
            let mut stamps = Vec::new();
            for (path, edit) in edits {
                let path = Path::new(&root).join(OsStr::from_bytes(&path));
                apply(&path, edit).map_err(|error| (path.clone(), error))?;
                stamps.push(stamp_at(path));
            }
            return Ok(SupervisorReply::Items(stamps));
        }
        FileRequest::Clear { dir, except } => {
            let paths = entries(dir.as_ref()).map(|entry| entry.path());
            for path in paths.filter(|path| path != Path::new(&except)) {
                remove(&path).map_err(|error| (path, error))?;
            }
        }
        FileRequest::Share(dirs) => {
            for dir in dirs {
                let shared = fs::create_dir_all(&dir).and_then(|()| set_mode(dir.as_ref(), 0o777));
                shared.map_err(|error| (dir.into(), error))?;
            }
        }
        FileRequest::Expire { cache, changed } => {
            cache::expire(cache.as_ref(), &changed).map_err(|error| (cache.into(), error))?;
        }
    }
    Ok(SupervisorReply::Done)
}

fn stamp_at(path: impl AsRef<Path>) -> Vec<u8> {
    fs::symlink_metadata(path).map(|metadata| stamp(&metadata)).unwrap_or_default()
}

fn stamp(file: &Metadata) -> Vec<u8> {
    if file.is_dir() {
        return [DIR_STAMP, file.mode().to_string().as_bytes()].concat();
    }
    format!("{} {} {}.{}", file.ino(), file.size(), file.ctime(), file.ctime_nsec()).into()
}

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// Finds all that is below `root`, without following symlinks. `include` is given each path and whether it
/// is a directory. A directory that it rejects is not entered.
pub fn walk(root: &Path, include: impl Fn(&Path, bool) -> bool) -> Vec<(PathBuf, Metadata)> {
    let mut found = Vec::new();
    let mut pending = vec![root.to_owned()];
    while let Some(dir) = pending.pop() {
        for entry in entries(&dir) {
            let path = entry.path();
            if include(&path, is_dir(&entry)) {
                if is_dir(&entry) {
                    pending.push(path.clone());
                }
                found.extend(entry.metadata().map(|metadata| (path, metadata)));
            }
        }
    }
    found
}

fn is_dir(entry: &fs::DirEntry) -> bool {
    matches!(entry.file_type(), Ok(kind) if kind.is_dir())
}

fn list(root: &Path, skip_prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let root_length = root.join("").as_os_str().len();
    let relative = |path: &Path| path.as_os_str().as_bytes()[root_length..].to_vec();
    let found = walk(root, |path, _| !relative(path).starts_with(skip_prefix));
    found.iter().map(|(path, metadata)| (relative(path), stamp(metadata))).collect()
}

fn apply(path: &Path, edit: TreeEdit) -> io::Result<()> {
    let create = |mode: u32, bytes: &[u8]| {
        let mut file = OpenOptions::new().write(true).create_new(true).open(path)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.write_all(bytes)
    };
    match edit {
        TreeEdit::Remove => remove(path),
        TreeEdit::RemoveByPrefix => {
            let found = entries(path.parent().unwrap_or(path)).map(|entry| entry.path());
            let prefix = path.as_os_str().as_bytes();
            found
                .filter(|it| it.as_os_str().as_bytes().starts_with(prefix))
                .try_for_each(|it| remove(&it))
        }
        TreeEdit::Directory => fs::create_dir(path),
        TreeEdit::Link(target) => std::os::unix::fs::symlink(OsStr::from_bytes(&target), path),
        TreeEdit::File(bytes) => create(0o644, &bytes),
        TreeEdit::Executable(bytes) => create(0o755, &bytes),
        TreeEdit::Append(bytes) => OpenOptions::new().append(true).open(path)?.write_all(&bytes),
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_removable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Restores the permissions of a tree, since a test may have taken away its own right to a directory.
fn make_removable(dir: &Path) {
    let _ = set_mode(dir, 0o755);
    entries(dir).filter(is_dir).for_each(|entry| make_removable(&entry.path()));
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
