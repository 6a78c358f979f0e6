//! Our directories outside the repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;

use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::problem::problem;

#[derive(Clone, Debug)]
pub struct UserDirs {
    /// The ledger and the records of runs.
    pub state: PathBuf,
    /// Mirrors and builds. Losing it costs time only.
    pub cache: PathBuf,
    /// The user's own settings.
    pub config: PathBuf,
}

impl UserDirs {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = std::env::var_os("CARGO_KEEP_HOME").filter(|dir| !dir.is_empty()) {
            return Ok(Self::at(&std::path::absolute(dir)?));
        }
        let base = etcetera::choose_base_strategy().map_err(|_| {
            problem(
                "cannot find your home folder",
                "set CARGO_KEEP_HOME to a folder for the ledger and caches",
            )
        })?;
        Ok(Self {
            state: real(&base.state_dir().unwrap_or_else(|| base.data_dir()).join("cargo-keep")),
            cache: real(&base.cache_dir().join("cargo-keep")),
            config: base.config_dir().join("cargo-keep/config.toml"),
        })
    }

    pub fn at(dir: &Path) -> Self {
        Self {
            state: real(&dir.join("state")),
            cache: real(&dir.join("cache")),
            config: dir.join("config.toml"),
        }
    }

    /// The directories that are private to the workspace at `root`.
    pub fn checkout(&self, root: &Path) -> CheckoutDirs {
        let name = Id::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        let digest = Digest::of(root.as_os_str().as_encoded_bytes());
        self.checkout_named(&format!("{name}-{}", digest.short()))
    }

    pub fn checkout_named(&self, name: &str) -> CheckoutDirs {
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

    /// Holds the cache of each checkout.
    pub fn checkouts(&self) -> PathBuf {
        self.cache.join("checkouts")
    }

    /// Holds what all checkouts share, such as the compiled supervisor.
    pub fn tools(&self) -> PathBuf {
        self.cache.join("tools")
    }
}

/// `path` with no link or `..` in it, whether or not it exists yet. Cargo reports paths in that form, and
/// ours are compared with those.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        (Some(parent), None) => real(parent).parent().map_or_else(|| real(parent), Path::to_owned),
        (None, _) => path.to_owned(),
    })
}

#[derive(Clone, Debug)]
pub struct CheckoutDirs {
    /// Marks the containers, volumes and images that belong to this cache.
    pub label: String,
    pub cache: PathBuf,
    /// Apart from the cache, so that a CI job which restores the cache does not restore passes.
    pub runs: PathBuf,
    /// The journals of repairs. They hold patches, so `clean` leaves them.
    pub repairs: PathBuf,
    pub scratch_lock: PathBuf,
    pub cache_lock: PathBuf,
    pub store_lock: PathBuf,
}
