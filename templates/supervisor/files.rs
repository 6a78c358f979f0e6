//! Reading and writing files, for a `cargo keep` that cannot see the sandbox's file system.

use std::ffi::OsStr;
use std::fs::{self, Metadata, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::cache;
use crate::frame::{self, Frame};

/// - `stamp PATH...`: for each, text that differs once the file has been written to or replaced.
/// - `read PATH...`: the bytes of each; none for one that cannot be read.
/// - `age PATH`: the milliseconds since it was modified; nothing for one that is missing.
/// - `clear FOLDER KEEP`: removes all else in the directory.
/// - `share FOLDER...`: makes each if it is missing, and lets every user write there.
/// - `survey ROOT SPARED TALLY`: nothing if the tally holds; else `differs`, then each `PATH STAMP`.
/// - `edit ROOT`, then each `VERB PATH BYTES`: the stamp that each leaves.
/// - `expire CACHE CHANGED...`: see `cache.rs`.
pub fn answer(request: Frame) -> Option<Frame> {
    let items = request.get(2..)?;
    let paths = items.iter().map(|item| as_path(item));
    let outcome = match (&request[0][..], items) {
        (b"stamp", _) => Ok(paths.map(stamp_at).collect()),
        (b"read", _) => Ok(paths.map(|path| fs::read(path).unwrap_or_default()).collect()),
        (b"age", [path]) => Ok(age(as_path(path)).into_iter().collect()),
        (b"clear", [dir, keep]) => clear(as_path(dir), as_path(keep)),
        (b"share", _) => paths.map(|path| writing(path, share(path))).collect(),
        (b"survey", [root, spared, tally]) => Ok(survey(as_path(root), spared, tally)),
        (b"edit", [root, steps @ ..]) => (steps.chunks_exact(3))
            .map(|step| (step, as_path(root).join(as_path(&step[1]))))
            .map(|(step, path)| writing(&path, edit(&step[0], &path, &step[2])))
            .collect(),
        (b"expire", [root, ..]) => {
            writing(as_path(root), cache::expire(as_path(root), paths.skip(1)))
                .map(|_| Frame::new())
        }
        _ => return None,
    };
    let (kind, items) = match outcome {
        Ok(items) => ("data", items),
        Err(why) => ("failed", vec![why.into_bytes()]),
    };
    Some(vec![kind.into(), request[1].clone()].into_iter().chain(items).collect())
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The stamp that a write left, or why it failed.
fn writing(path: &Path, outcome: io::Result<()>) -> Result<Vec<u8>, String> {
    match outcome {
        Ok(()) => Ok(stamp_at(path)),
        Err(error) => Err(format!("cannot write {} in the sandbox: {}", path.display(), error)),
    }
}

fn stamp_at(path: &Path) -> Vec<u8> {
    fs::symlink_metadata(path).map(|found| stamp(&found)).unwrap_or_default()
}

fn stamp(found: &Metadata) -> Vec<u8> {
    if found.is_dir() {
        return [frame::DIR_STAMP, found.mode().to_string().as_bytes()].concat();
    }
    format!("{} {} {}.{}", found.ino(), found.size(), found.ctime(), found.ctime_nsec()).into()
}

fn age(path: &Path) -> Option<Vec<u8>> {
    let age = fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default();
    Some(age.as_millis().to_string().into())
}

pub fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn clear(dir: &Path, keep: &Path) -> Result<Frame, String> {
    let unwanted = entries(dir).map(|entry| entry.path()).filter(|path| path != keep);
    unwanted.map(|path| writing(&path, remove(&path))).collect()
}

fn share(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    fs::set_permissions(dir, Permissions::from_mode(0o777))
}

fn survey(root: &Path, spared: &[u8], tally: &[u8]) -> Frame {
    let (mut listing, mut pending) = (Vec::new(), vec![Vec::new()]);
    while let Some(dir) = pending.pop() {
        for entry in entries(&root.join(as_path(&dir))) {
            let path = [&dir[..], entry.file_name().as_bytes()].concat();
            if let (Ok(found), false) = (entry.metadata(), path.starts_with(spared)) {
                if found.is_dir() {
                    pending.push([&path[..], b"/"].concat());
                }
                listing.push(path);
                listing.push(stamp(&found));
            }
        }
    }
    let pairs = listing.chunks_exact(2).map(|pair| (&pair[0][..], &pair[1][..]));
    if frame::tally(pairs).as_bytes() == tally {
        return Vec::new();
    }
    listing.insert(0, "differs".into());
    listing
}

fn edit(verb: &[u8], path: &Path, bytes: &[u8]) -> io::Result<()> {
    match verb {
        b"remove" => remove(path),
        b"folder" => fs::create_dir(path),
        b"link" => std::os::unix::fs::symlink(as_path(bytes), path),
        b"append" => OpenOptions::new().append(true).open(path)?.write_all(bytes),
        _ => {
            let mut file = OpenOptions::new().write(true).create_new(true).open(path)?;
            let mode = if verb == b"program" { 0o755 } else { 0o644 };
            file.set_permissions(Permissions::from_mode(mode))?;
            file.write_all(bytes)
        }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_removable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// A test may have taken away its own right to a directory.
fn make_removable(dir: &Path) {
    let _ = fs::set_permissions(dir, Permissions::from_mode(0o755));
    let inside = entries(dir).filter(|entry| matches!(entry.file_type(), Ok(it) if it.is_dir()));
    inside.for_each(|entry| make_removable(&entry.path()));
}
