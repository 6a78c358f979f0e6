//! Changes to a tree: on disk, as a patch, and merged with someone else's.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result};

use super::{BTreeMap, FileContent, FileEdits, Files, TreeContent};
use crate::model::mode::Mode;
use crate::model::path::{self, PathFrom, RepoPath};
use crate::model::problem::LARGEST_FILE;
use crate::os::temporary::TempDir;
use crate::os::user_file::{self, Seen};
use crate::os::{file, interrupt};
use crate::project::git::Git;

/// Reads the file or symlink at `path` under `root`. A path behind a symlink counts as absent.
pub fn read(root: &Path, path: &str) -> Result<FileContent> {
    let full = root.join(path);
    let found = fs::symlink_metadata(&full)
        .ok()
        .filter(|_| file::first_symlink_ancestor(root, path).is_none());
    let Some(mode) = found.and_then(|found| Mode::from_bits(found.mode())) else { return Ok(None) };
    let bytes = match mode {
        Mode::Link => fs::read_link(&full)?.into_os_string().into_encoded_bytes(),
        _ => file::read_input(&full, LARGEST_FILE)?,
    };
    Ok(Some((mode, bytes)))
}

/// Makes `changes` to the user's files, all or none. `before` has each file as it was read, and lacks those that
/// did not exist.
pub fn apply(root: &Path, before: &FileEdits, changes: &FileEdits) -> Result<()> {
    let replace = |path: &RepoPath, from: &FileContent, to: &FileContent| {
        let seen = Seen::of(from.as_ref().map(|(_, bytes)| &bytes[..]));
        let to = to.as_ref().map(|(mode, bytes)| (*mode, &bytes[..]));
        user_file::replace(&file::join_no_symlinks(root, path)?, seen, to)?;
        if to.is_none() {
            let mut dirs = path::ancestors(path::parent(path)).filter(|at| !at.is_empty());
            let _ = dirs.try_for_each(|dir| fs::remove_dir(root.join(dir)));
        }
        anyhow::Ok(())
    };
    let mut steps = Vec::from_iter(
        changes.iter().map(|(path, new)| (path, before.get(path).unwrap_or(&None), new)),
    );
    // Removals come first, so that a file can take the place of a directory.
    steps.sort_by_key(|(.., new)| new.is_some());
    interrupt::with_signals_deferred(|| {
        for (done, (path, old, new)) in steps.iter().enumerate() {
            if let Err(error) = replace(path, old, new) {
                let mut undoing =
                    steps[..done].iter().rev().map(|(path, old, new)| replace(path, new, old));
                undoing.try_for_each(|undone| undone).context(HalfApplied)?;
                return Err(error);
            }
        }
        Ok(())
    })
}

#[derive(Debug, thiserror::Error)]
#[error("the change is only half applied")]
pub struct HalfApplied;

/// Writes `files` into a directory of our own, in the place of whatever is at their paths.
pub fn write<Root>(root: &Path, files: &BTreeMap<PathFrom<Root>, FileContent>) -> Result<()> {
    for (path, (mode, bytes)) in
        files.iter().filter_map(|(path, file)| Some((path, file.as_ref()?)))
    {
        create(root, path, *mode, |to| Ok(to.write_all(bytes)?))?;
    }
    Ok(())
}

/// Makes a file or a symlink in a directory of our own, from what `fill` writes.
pub(super) fn create(
    root: &Path,
    path: &str,
    mode: Mode,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let full = file::join_no_symlinks(root, path)?;
    file::remove(&full)?;
    full.parent().map(file::make_dir).transpose()?;
    let context = || format!("cannot write {}", full.display());
    if mode == Mode::Link {
        let mut target = Vec::new();
        fill(&mut target)?;
        return std::os::unix::fs::symlink(OsStr::from_bytes(&target), &full).with_context(context);
    }
    let bits = if mode == Mode::Executable { 0o777 } else { 0o666 };
    fill(
        &mut fs::File::options()
            .write(true)
            .create_new(true)
            .mode(bits)
            .open(&full)
            .with_context(context)?,
    )
}

/// `changes` to `before`, as `git apply` takes them at the top of the tree.
pub fn patch(before: TreeContent<'_>, changes: &FileEdits) -> Result<Vec<u8>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let dir = TempDir::new()?;
    let old = changes.keys().map(|path| Ok((path.clone(), before.version(path)?)));
    for (side, files) in [("a", &old.collect::<Result<FileEdits>>()?), ("b", changes)] {
        file::make_dir(&dir.path().join(side))?;
        write(&dir.path().join(side), files)?;
    }
    Git::diff_dirs(dir.path(), "a", "b")
}

pub enum Rebased {
    Merged(FileEdits),
    /// The files in which the two sets of changes conflict.
    Conflicts(Vec<String>),
}

/// Carries `changes` to `base` over to `now`.
pub fn rebase(changes: &FileEdits, base: &Files, now: &Files) -> Result<Rebased> {
    let mut merged = FileEdits::new();
    let mut clashes = Vec::new();
    for (path, theirs) in changes {
        let base = base.version(path)?;
        let ours = now.version(path)?;
        let stays =
            |other: &RepoPath| now.get(other).is_some() && changes.get(other) != Some(&None);
        let is_in_the_way =
            now.under(path).any(stays) || path.parent().ancestors().any(|dir| stays(&dir));
        let version = match (&base, &ours, theirs) {
            _ if theirs.is_some() && is_in_the_way => None,
            _ if ours == *theirs => continue,
            _ if ours == base => Some(theirs.clone()),
            (Some((was, base)), Some((is, ours)), Some((will_be, theirs)))
                if ![was, is, will_be].contains(&&Mode::Link) =>
            {
                let mode = if will_be == was { *is } else { *will_be };
                Git::merge_texts(ours, base, theirs)?.map(|bytes| Some((mode, bytes)))
            }
            _ => None,
        };
        match version {
            Some(version) => merged.extend([(path.clone(), version)]),
            None => clashes.push(path.to_string()),
        }
    }
    Ok(if clashes.is_empty() { Rebased::Merged(merged) } else { Rebased::Conflicts(clashes) })
}
