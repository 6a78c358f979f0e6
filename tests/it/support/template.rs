use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::World;

/// The parts of a machine that are keyed by the path or the identity of a worktree, or that tell of past runs.
const NOT_COPIED: &[&str] =
    &["keep/cache", "keep/state/runs", "keep/state/locks", "keep/state/logs", "ledger/worktrees"];

/// A set-up that is made once for each process, in the local sandbox, and that [`World::copy`] copies.
///
/// A copy has the projects, the remote, and the ledger's records and bytes. It is another worktree, so no record
/// was made in it (rule 5), no test has been seen red in it, and its build cache is empty. A test that depends on
/// one of those must make its own pin, as [`World::pinned`] does.
pub struct Template {
    set_up: fn(&World),
    entries: OnceLock<Vec<Entry>>,
}

/// It is held in memory, so that nothing is left on disk when the process ends.
struct Entry {
    path: PathBuf,
    permissions: Permissions,
    /// A directory has none.
    bytes: Option<Vec<u8>>,
}

impl Template {
    /// `set_up` must make no symlink, and write the world's path into no file.
    pub const fn new(set_up: fn(&World)) -> Self {
        Self { set_up, entries: OnceLock::new() }
    }

    pub(super) fn write_to(&self, root: &Path) {
        for entry in self.entries.get_or_init(|| self.make()) {
            let path = root.join(&entry.path);
            match &entry.bytes {
                Some(bytes) => fs::write(&path, bytes).unwrap(),
                None => fs::create_dir_all(&path).unwrap(),
            }
            fs::set_permissions(path, entry.permissions.clone()).unwrap();
        }
    }

    fn make(&self) -> Vec<Entry> {
        let world = World::local();
        (self.set_up)(&world);
        let read = |found: walkdir::DirEntry| {
            assert!(!found.path_is_symlink(), "{} is a symlink", found.path().display());
            Entry {
                path: found.path().strip_prefix(world.path()).unwrap().to_owned(),
                permissions: fs::metadata(found.path()).unwrap().permissions(),
                bytes: found.file_type().is_file().then(|| fs::read(found.path()).unwrap()),
            }
        };
        walkdir::WalkDir::new(world.path())
            .min_depth(1)
            .into_iter()
            .filter_entry(|found| !NOT_COPIED.iter().any(|dir| found.path().ends_with(dir)))
            .map(|found| read(found.unwrap()))
            .collect()
    }
}
