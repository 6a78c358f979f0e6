//! Keeps a directory in a volume equal to one on the host.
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
use crate::sandbox::supervisor::{DIR_STAMP, Listing, Supervisor, TreeEdit};

/// The prefix of cargo's locks and its record of downloads, which each side keeps for itself.
const SKIPPED_PREFIX: &str = ".cargo/.";
/// The number of bytes that are sent before an answer is awaited, and so all that is held in memory.
const BATCH_SIZE: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
struct SentFile {
    /// The stat on the host. A directory has none, since its time changes with its content.
    on_host: Option<FileStat>,
    in_volume: Vec<u8>,
}

pub struct VolumeSync {
    host_dir: PathBuf,
    root: &'static str,
    index_path: PathBuf,
    /// The paths in the volume that are still as we sent them.
    index: BTreeMap<Vec<u8>, SentFile>,
    /// The other paths in the volume.
    foreign: Listing,
}

impl VolumeSync {
    /// Finds what the volume holds, and changes nothing.
    pub fn scan(
        supervisor: &mut Supervisor,
        host_dir: &Path,
        root: &'static str,
        index_path: PathBuf,
    ) -> Result<Self> {
        let mut index: BTreeMap<Vec<u8>, SentFile> = cache::load(&index_path).unwrap_or_default();
        let expected = index.iter().map(|(path, sent)| (&path[..], &sent.in_volume[..]));
        let mut foreign = Listing::new();
        if let Some(found) = supervisor.list_if_changed(root, SKIPPED_PREFIX, expected)? {
            index.retain(|path, sent| found.get(path) == Some(&sent.in_volume));
            foreign.extend(found.into_iter().filter(|(path, _)| !index.contains_key(path)));
        }
        Ok(Self { host_dir: host_dir.to_owned(), root, index_path, index, foreign })
    }

    /// Lists the files that something else wrote.
    pub fn foreign_files(&self) -> Vec<String> {
        let files = self.foreign.iter().filter(|(_, stamp)| !stamp.starts_with(DIR_STAMP));
        files.map(|(path, _)| String::from_utf8_lossy(path).into_owned()).collect()
    }

    pub fn sync(mut self, supervisor: &mut Supervisor) -> Result<()> {
        let wanted = list(&self.host_dir)
            .with_context(|| format!("cannot list {}", self.host_dir.display()))?;
        let on_host = |path: &Vec<u8>| wanted.get(path).map(stamp);
        let stale = self.index.extract_if(.., |path, sent| on_host(path) != Some(sent.on_host));
        let wrong: BTreeSet<_> =
            stale.map(|(path, _)| path).chain(self.foreign.into_keys()).collect();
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

        let root = self.root;
        let mut batch =
            EditBatch { supervisor, root, edits: Vec::new(), size: 0, done: Listing::new() };
        // In order, so that a symlink has gone before any path that used to lie below it is followed.
        wrong.iter().try_for_each(|path| batch.push(path, TreeEdit::Remove))?;
        for (path, found) in &missing {
            batch.copy(path, &self.host_dir.join(std::ffi::OsStr::from_bytes(path)), found)?;
        }
        batch.flush()?;
        for (path, found) in missing {
            let in_volume = batch.done.remove(path).unwrap_or_default();
            self.index.insert(path.clone(), SentFile { on_host: stamp(found), in_volume });
        }
        cache::save(&self.index_path, &self.index)
    }
}

fn stamp(found: &Metadata) -> Option<FileStat> {
    (!found.is_dir()).then(|| FileStat::new(found))
}

/// Lists a tree in order, so that a directory comes before its content.
fn list(root: &Path) -> Result<BTreeMap<Vec<u8>, Metadata>> {
    let mut listing = BTreeMap::new();
    for entry in WalkDir::new(root).min_depth(1) {
        let entry = entry?;
        let path = entry.path().strip_prefix(root)?.as_os_str().as_bytes();
        if !path.starts_with(SKIPPED_PREFIX.as_bytes()) {
            listing.insert(path.to_vec(), std::fs::symlink_metadata(entry.path())?);
        }
    }
    Ok(listing)
}

struct EditBatch<'a> {
    supervisor: &'a mut Supervisor,
    root: &'a str,
    edits: Vec<(Vec<u8>, TreeEdit)>,
    size: usize,
    /// The volume's stamp of each path after its last edit.
    done: Listing,
}

impl EditBatch<'_> {
    fn copy(&mut self, path: &[u8], from: &Path, found: &Metadata) -> Result<()> {
        let unreadable = || format!("cannot read {}", from.display());
        if found.is_dir() {
            return self.push(path, TreeEdit::Directory);
        }
        if found.is_symlink() {
            let target = std::fs::read_link(from).with_context(unreadable)?;
            return self.push(path, TreeEdit::Link(target.as_os_str().as_bytes().to_vec()));
        }
        let file = File::open(from).with_context(unreadable)?;
        let mut edit: fn(_) -> _ =
            if found.mode() & 0o100 == 0 { TreeEdit::File } else { TreeEdit::Executable };
        loop {
            let mut bytes = Vec::new();
            let length =
                (&file).take(BATCH_SIZE as u64).read_to_end(&mut bytes).with_context(unreadable)?;
            self.push(path, edit(bytes))?;
            if length < BATCH_SIZE {
                return Ok(());
            }
            edit = TreeEdit::Append;
        }
    }

    fn push(&mut self, path: &[u8], edit: TreeEdit) -> Result<()> {
        // An edit costs about what writing one block does, however few its bytes.
        self.size += match &edit {
            TreeEdit::File(bytes) | TreeEdit::Executable(bytes) | TreeEdit::Append(bytes) => {
                bytes.len().max(4096)
            }
            _ => 4096,
        };
        self.edits.push((path.to_vec(), edit));
        if self.size >= BATCH_SIZE { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let stamps = self.supervisor.edit(self.root, &self.edits)?;
        self.done.extend(self.edits.drain(..).map(|(path, _)| path).zip(stamps));
        self.size = 0;
        Ok(())
    }
}
