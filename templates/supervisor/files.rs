//! Questions about files, for a `cargo keep` that cannot see the sandbox's file system.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::frame::Frame;

/// - `stamp PATH...`: for each, text that differs once the file has been written to or replaced.
/// - `read PATH...`: the bytes of each; none for one that cannot be read.
/// - `clear FOLDER KEEP...`: removes all else in the folder. The items are what went wrong.
pub fn answer(request: Frame) -> Option<Frame> {
    let paths: Vec<&Path> =
        request.get(2..)?.iter().map(|path| Path::new(OsStr::from_bytes(path))).collect();
    let mut reply = vec!["data".into(), request[1].clone()];
    match &request[0][..] {
        b"stamp" => reply.extend(paths.iter().map(|path| stamp(path).into_bytes())),
        b"read" => reply.extend(paths.iter().map(|path| fs::read(path).unwrap_or_default())),
        b"clear" => {
            let (folder, keep) = paths.split_first()?;
            let inside =
                fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            reply.extend(
                inside
                    .filter(|path| !keep.contains(&path.as_path()))
                    .filter_map(|path| remove(&path)),
            );
        }
        _ => return None,
    }
    Some(reply)
}

fn stamp(path: &Path) -> String {
    match fs::symlink_metadata(path) {
        Ok(found) => {
            format!("{} {} {}.{}", found.ino(), found.size(), found.ctime(), found.ctime_nsec())
        }
        Err(_) => String::new(),
    }
}

fn remove(path: &Path) -> Option<Vec<u8>> {
    let is_folder = fs::symlink_metadata(path).ok()?.is_dir();
    let removed = if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.err().map(|error| format!("cannot remove {}: {}", path.display(), error).into_bytes())
}
