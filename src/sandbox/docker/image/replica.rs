//! Keeping a directory in a volume equal to one on the host.
//!
//! The index has two stamps for each file that was sent: the host's and the volume's. A file is right only
//! while both still hold, so a write by a build, a test or an interrupted sync is found like any change.
//!
//! The supervisor writes the files, where an archive would be unpacked by the engine. So they belong to its
//! user, and their time is the engine's now, whatever our own clock says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::os::cache;
use crate::os::file_stat::FileStat;
use crate::sandbox::supervisor::{DIR_STAMP, Edit, Listing, Supervisor};

/// Cargo's locks and its record of downloads, which each side keeps for itself.
const SPARED: &str = ".cargo/.";
/// The bytes that are sent before an answer is awaited, and so all that is held in memory.
const BATCH: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Sent {
    /// A directory has none, since its time changes with its content.
    here: Option<FileStat>,
    there: Vec<u8>,
}

pub struct Replica {
    original: PathBuf,
    root: &'static str,
    index_path: PathBuf,
    /// What is in the volume as we sent it.
    index: BTreeMap<Vec<u8>, Sent>,
    /// All else that is there.
    foreign: Listing,
}

impl Replica {
    /// Finds what the volume holds, and changes nothing.
    pub fn survey(
        supervisor: &mut Supervisor,
        original: &Path,
        root: &'static str,
        index_path: PathBuf,
    ) -> Result<Self> {
        let mut index: BTreeMap<Vec<u8>, Sent> = cache::load(&index_path).unwrap_or_default();
        let expected = index.iter().map(|(path, sent)| (&path[..], &sent.there[..]));
        let mut foreign = Listing::new();
        if let Some(found) = supervisor.survey(root, SPARED, expected)? {
            index.retain(|path, sent| found.get(path) == Some(&sent.there));
            foreign.extend(found.into_iter().filter(|(path, _)| !index.contains_key(path)));
        }
        Ok(Self { original: original.to_owned(), root, index_path, index, foreign })
    }

    /// The files that something else wrote.
    pub fn strays(&self) -> Vec<String> {
        let files = self.foreign.iter().filter(|(_, stamp)| !stamp.starts_with(DIR_STAMP));
        files.map(|(path, _)| String::from_utf8_lossy(path).into_owned()).collect()
    }

    pub fn put_right(mut self, supervisor: &mut Supervisor) -> Result<()> {
        let wanted = list(&self.original)
            .with_context(|| format!("cannot list {}", self.original.display()))?;
        let stale = self
            .index
            .extract_if(.., |path, sent| wanted.get(path).map(stamp) != Some(sent.here))
            .map(|(path, _)| path);
        let wrong: BTreeSet<Vec<u8>> = stale.chain(self.foreign.into_keys()).collect();
        for path in &wrong {
            // A directory takes its content with it. `0` is the character after `/`.
            let inside = [path, &b"/"[..]].concat()..[path, &b"0"[..]].concat();
            self.index.extract_if(inside, |_, _| true).for_each(drop);
        }
        let missing: Vec<_> =
            wanted.iter().filter(|(path, _)| !self.index.contains_key(*path)).collect();
        if wrong.is_empty() && missing.is_empty() {
            return Ok(());
        }

        let mut batch =
            Batch { supervisor, root: self.root, edits: Vec::new(), size: 0, done: Listing::new() };
        // In order, so that a link has gone before any path that used to lie below it is followed.
        wrong.iter().try_for_each(|path| batch.push(path, Edit::Remove))?;
        for (path, found) in &missing {
            batch.copy(path, &self.original.join(std::ffi::OsStr::from_bytes(path)), found)?;
        }
        batch.flush()?;
        for (path, found) in missing {
            let there = batch.done.remove(path).unwrap_or_default();
            self.index.insert(path.clone(), Sent { here: stamp(found), there });
        }
        cache::save(&self.index_path, &self.index)
    }
}

fn stamp(found: &Metadata) -> Option<FileStat> {
    (!found.is_dir()).then(|| FileStat::new(found))
}

/// In order, so that a directory comes before its content.
fn list(root: &Path) -> Result<BTreeMap<Vec<u8>, Metadata>> {
    let mut listing = BTreeMap::new();
    for entry in WalkDir::new(root).min_depth(1) {
        let entry = entry?;
        let path = entry.path().strip_prefix(root)?.as_os_str().as_bytes();
        if !path.starts_with(SPARED.as_bytes()) {
            listing.insert(path.to_vec(), std::fs::symlink_metadata(entry.path())?);
        }
    }
    Ok(listing)
}

struct Batch<'a> {
    supervisor: &'a mut Supervisor,
    root: &'a str,
    edits: Vec<(Vec<u8>, Edit)>,
    size: usize,
    /// The volume's stamp of each path after its last edit.
    done: Listing,
}

impl Batch<'_> {
    fn copy(&mut self, path: &[u8], from: &Path, found: &Metadata) -> Result<()> {
        let unreadable = || format!("cannot read {}", from.display());
        if found.is_dir() {
            return self.push(path, Edit::Folder);
        }
        if found.is_symlink() {
            let target = std::fs::read_link(from).with_context(unreadable)?;
            return self.push(path, Edit::Link(target.as_os_str().as_bytes().to_vec()));
        }
        let file = File::open(from).with_context(unreadable)?;
        let next = || {
            let mut bytes = Vec::new();
            (&file).take(BATCH as u64).read_to_end(&mut bytes).with_context(unreadable)?;
            anyhow::Ok(bytes)
        };
        let bytes = next()?;
        let mut has_more = bytes.len() == BATCH;
        let is_program = found.mode() & 0o100 != 0;
        self.push(path, if is_program { Edit::Program(bytes) } else { Edit::File(bytes) })?;
        while has_more {
            let bytes = next()?;
            has_more = bytes.len() == BATCH;
            self.push(path, Edit::Append(bytes))?;
        }
        Ok(())
    }

    fn push(&mut self, path: &[u8], edit: Edit) -> Result<()> {
        // An edit costs about what writing one block does, however few its bytes.
        self.size += edit.bytes().len().max(4096);
        self.edits.push((path.to_vec(), edit));
        if self.size >= BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let stamps = self.supervisor.edit(self.root, &self.edits)?;
        self.done.extend(self.edits.drain(..).map(|(path, _)| path).zip(stamps));
        self.size = 0;
        Ok(())
    }
}
