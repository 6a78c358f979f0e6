//! Our directories outside the repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;

use super::file;
use super::lock::Lock;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::problem;

pub const IN_TARGET: &str = "target/cargo-keep";

#[derive(Clone, Debug)]
pub struct UserDirs {
    /// The directory of the ledger, the records of runs and the debug logs. All three paths are absolute.
    pub state: PathBuf,
    /// The directory of mirrors and builds. Losing it costs time only.
    pub cache: PathBuf,
    /// The file of the user's own settings.
    pub config: PathBuf,
}

impl UserDirs {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = std::env::var_os("CARGO_KEEP_HOME").filter(|dir| !dir.is_empty()) {
            return Ok(Self::at(&std::path::absolute(dir)?));
        }
        let base = etcetera::choose_base_strategy().map_err(|_| {
            problem(
                "cannot find your home directory",
                "set CARGO_KEEP_HOME to a directory for the ledger and caches",
            )
        })?;
        let state = base.state_dir().unwrap_or_else(|| base.data_dir());
        Ok(Self {
            state: resolve_links(&state.join("cargo-keep")),
            cache: resolve_links(&base.cache_dir().join("cargo-keep")),
            config: base.config_dir().join("cargo-keep/config.toml"),
        })
    }

    pub fn at(dir: &Path) -> Self {
        Self {
            state: resolve_links(&dir.join("state")),
            cache: resolve_links(&dir.join("cache")),
            config: dir.join("config.toml"),
        }
    }

    /// Whether we are denied writes here, as in a coding agent's sandbox. Only trying tells, since `access` knows
    /// nothing of Landlock.
    pub fn is_read_only(&self) -> bool {
        use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        [&self.state, &self.cache].iter().any(|dir| {
            let tried = std::fs::create_dir_all(dir).and_then(|()| tempfile::tempfile_in(dir));
            tried.is_err_and(|error| matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem))
        })
    }

    /// The directories that stand in for read-only ones, for the workspace at `root`. Whoever can edit the project
    /// can write to them, so no other run may trust what they hold.
    pub fn in_target(&self, root: &Path) -> Self {
        Self { config: self.config.clone(), ..Self::at(&root.join(IN_TARGET)) }
    }

    /// The directories that are private to the workspace at `root`.
    pub fn checkout(&self, root: &Path) -> CheckoutDirs {
        let name = Id::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        let digest = Digest::of(root.as_os_str().as_encoded_bytes());
        self.checkout_named(&format!("{name}-{}", digest.short()))
    }

    fn checkout_named(&self, name: &str) -> CheckoutDirs {
        let cache = self.checkouts().join(name);
        CheckoutDirs {
            label: Digest::of(cache.as_os_str().as_encoded_bytes()).short().to_owned(),
            cache,
            runs: self.state.join("runs").join(name),
            repairs: self.state.join("repairs").join(name),
            scratch_lock: self.state.join(format!("locks/{name}.scratch")),
            cache_lock: self.state.join(format!("locks/{name}.cache")),
            store_lock: self.state.join(format!("locks/{name}.store")),
        }
    }

    /// Lists the checkouts that have a cache or run records here.
    pub fn all_checkouts(&self) -> Vec<CheckoutDirs> {
        let dirs = file::entries(&self.checkouts()).chain(file::entries(&self.state.join("runs")));
        let names =
            BTreeSet::from_iter(dirs.filter_map(|dir| Some(dir.file_name()?.to_str()?.to_owned())));
        names.iter().map(|name| self.checkout_named(name)).collect()
    }

    /// The directory that holds the cache of each checkout.
    pub fn checkouts(&self) -> PathBuf {
        self.cache.join("checkouts")
    }

    /// The directory of the walks through the history of manifests. No CI job restores it, since verdicts rest on it.
    pub fn walks(&self) -> PathBuf {
        self.state.join("walks")
    }

    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }

    /// The directory of files that all checkouts share, such as the compiled supervisor.
    pub fn tools(&self) -> PathBuf {
        self.cache.join("tools")
    }
}

/// Removes symlinks and `..` from `path`, whether or not it exists yet. Cargo reports paths in that form, and
/// ours are compared with those.
fn resolve_links(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve_links(parent).join(name),
        (Some(parent), None) => {
            resolve_links(parent).parent().map_or_else(|| resolve_links(parent), Path::to_owned)
        }
        (None, _) => path.to_owned(),
    })
}

/// One checkout's directories and lock files, as absolute paths.
#[derive(Clone, Debug)]
pub struct CheckoutDirs {
    /// The label on the containers, volumes and images that belong to this cache.
    pub label: String,
    pub cache: PathBuf,
    /// The records of runs. They are outside the cache, so that a CI job which restores it restores no passes.
    pub runs: PathBuf,
    /// The journals of repairs. They hold patches, so `clean` leaves them.
    pub repairs: PathBuf,
    pub scratch_lock: PathBuf,
    pub cache_lock: PathBuf,
    pub store_lock: PathBuf,
}

impl CheckoutDirs {
    /// The directory in which an agent works. Its lock is `scratch_lock`.
    pub fn scratch(&self) -> PathBuf {
        self.cache.join("scratch")
    }

    /// Removes the cache, whose lock the caller holds. It returns false if an agent's copy had to stay.
    pub fn remove_cache(&self) -> Result<bool> {
        if let Some(_lock) = Lock::try_take(&self.scratch_lock)? {
            return file::remove(&self.cache).map(|()| true);
        }
        let mut unused = file::entries(&self.cache).filter(|path| *path != self.scratch());
        unused.try_for_each(|path| file::remove(&path)).map(|()| false)
    }
}
