//! Changes to a tree: on disk, as a patch, and merged with someone else's.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::{BTreeMap, FileContent, FileEdits, Files, TreeContent};
use crate::model::mode::Mode;
use crate::model::path::{self, PathFrom, RepoPath};
use crate::os::file;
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
        _ => file::read(&full)?,
    };
    Ok(Some((mode, bytes)))
}

/// Removals come first, so that a file can take the place of a directory.
pub fn write<Root>(
    root: &Path,
    changes: &BTreeMap<PathFrom<Root>, FileContent>,
    kind: file::WriteMode,
) -> Result<()> {
    for (path, _) in changes.iter().filter(|(_, version)| version.is_none()) {
        if read(root, path)?.is_some() {
            file::remove(&root.join(path.as_str()))?;
            let mut dirs = path::ancestors(path::parent(path)).filter(|at| !at.is_empty());
            let _ = dirs.try_for_each(|dir| fs::remove_dir(root.join(dir)));
        }
    }
    changes.iter().try_for_each(|(path, version)| match version {
        Some((mode, bytes)) => write_one(&file::join_no_symlinks(root, path)?, *mode, bytes, kind),
        None => Ok(()),
    })
}

fn write_one(full: &Path, mode: Mode, bytes: &[u8], kind: file::WriteMode) -> Result<()> {
    let context = || format!("cannot write {}", full.display());
    if mode == Mode::Link {
        full.parent().map(file::make_dir).transpose()?;
        let _ = fs::remove_file(full);
        return std::os::unix::fs::symlink(OsStr::from_bytes(bytes), full).with_context(context);
    }
    let before = fs::symlink_metadata(full)
        .ok()
        .filter(|metadata| Mode::from_bits(metadata.mode()) == Some(mode));
    file::write(
        full,
        bytes,
        if mode == Mode::Executable { file::WriteMode::Script } else { kind },
    )?;
    before
        .map_or(Ok(()), |before| fs::set_permissions(full, before.permissions()))
        .with_context(context)
}

/// `changes` to `before`, as `git apply` takes them at the top of the tree.
pub fn patch(before: TreeContent<'_>, changes: &FileEdits) -> Result<Vec<u8>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let dir = tempfile::tempdir().context("cannot make a temporary folder")?;
    let old = changes.keys().map(|path| Ok((path.clone(), before.version(path)?)));
    for (side, files) in [("a", &old.collect::<Result<FileEdits>>()?), ("b", changes)] {
        file::make_dir(&dir.path().join(side))?;
        write(&dir.path().join(side), files, file::WriteMode::Cache)?;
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
