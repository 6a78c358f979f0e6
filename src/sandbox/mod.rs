//! Places to run programs: Docker, or this machine. A sandbox makes a copy visible, starts supervisors
//! and carries their bytes. It does not know what a test is, and the paths that it gives out are its own.

mod channel;
mod compiler;
pub mod docker;
mod local;
mod program;
pub mod service;
pub mod supervisor;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::digest::Digest;
use crate::model::event::Observer;
use crate::model::verdict::{Environment, SandboxKind};
use crate::os::home::{CheckoutDirs, UserDirs};
pub use channel::Channel;
pub use compiler::Compiler;

/// The name of the user that tests run as, where the sandbox has a choice.
const USER: &str = "keep";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// May write to the build cache.
    Build,
    /// Sees the build cache as [`CacheAccess`] says.
    Test,
    /// Runs nothing. Every supervisor and service that is started after it shares its loopback.
    Gateway,
}

/// The host's side of a sandbox.
#[derive(Clone)]
pub struct SandboxConfig {
    pub home: UserDirs,
    pub checkout: CheckoutDirs,
    /// The copy of the tree.
    pub copy: PathBuf,
    /// Dependencies, for a sandbox that cannot read them where cargo put them.
    pub vendor: PathBuf,
    pub cargo_home: PathBuf,
    pub sysroot: PathBuf,
    pub rustc: PathBuf,
    pub cargo: PathBuf,
    /// Directories that must stay out of sight even if they lie in a system directory.
    pub private: Vec<PathBuf>,
    /// MiB for tests.
    pub memory: u32,
    pub image: Option<ImageSource>,
    pub cache_access: CacheAccess,
}

/// What tests may do with the build cache.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheAccess {
    Read,
    /// For the project's own tests, many of which write beside their binary.
    Write,
}

impl SandboxConfig {
    fn may_write_to_build_cache(&self, role: Role) -> bool {
        role == Role::Build || role == Role::Test && self.cache_access == CacheAccess::Write
    }
}

#[derive(Clone, Debug)]
pub enum ImageSource {
    Named(String),
    Built(Recipe),
}

#[derive(Clone, Debug)]
pub struct Recipe {
    /// The Dockerfile's path, as the config gives it.
    pub name: String,
    pub text: String,
    /// A tar file of the Dockerfile and the files that it reads.
    pub archive: PathBuf,
    /// Of all that is in the archive.
    pub digest: Digest,
}

/// Paths as the programs in a sandbox see them. They are the same for both roles.
pub struct Paths {
    pub copy: String,
    pub target: String,
    /// Holds cargo's `registry` and `git` directories.
    pub downloads: String,
    pub vendor: String,
    pub sysroot: String,
    pub cargo: String,
    pub rustc: String,
}

pub struct SandboxInfo {
    pub environment: Environment,
    /// Differs whenever anything about the sandbox that could bear on a result does.
    pub identity: Digest,
    /// Names the build cache.
    pub build_name: String,
    pub compiler: Compiler,
    pub paths: Paths,
}

/// Directories that start empty in each run, as the programs in a sandbox see them.
pub struct Scratch {
    pub home: String,
    pub temporary: String,
}

pub trait Sandbox {
    fn info(&self) -> &SandboxInfo;

    fn scratch(&self) -> Result<Scratch> {
        Ok(docker::scratch())
    }

    /// Whether its programs can read dependencies in these host directories.
    fn can_read(&self, sources: &[PathBuf]) -> bool;

    /// Starts a supervisor without waiting for it. Not before the caller holds the cache lock.
    fn start(&self, role: Role) -> Result<Channel>;

    /// None, where there is no engine to run an image.
    fn images(&self) -> Option<Box<dyn service::Images + '_>> {
        None
    }

    /// The files that builds and tests have written, by their paths from the root of the copy, where the
    /// host's copy does not show them. The next `sync` undoes those writes.
    fn written(&self, _builder: &mut supervisor::Supervisor) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Makes what the sandbox sees equal to the host's copy and vendor directories.
    fn sync(&self, builder: &mut supervisor::Supervisor) -> Result<()>;
}

/// Cheap, and starts nothing once an image is known: a run that is answered from the record gets no further.
pub fn open(
    kind: SandboxKind,
    setup: SandboxConfig,
    observer: &dyn Observer,
) -> Result<Box<dyn Sandbox>> {
    match kind {
        SandboxKind::Local => Ok(Box::new(local::Local::open(setup)?)),
        SandboxKind::Docker => docker::open(setup, observer),
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
