//! Places to run programs: Docker, or this machine with or without isolation. A sandbox makes a copy visible, starts supervisors
//! and carries their bytes. It does not know what a test is, and the paths that it gives out are its own.

mod channel;
mod child;
mod compiler;
pub mod docker;
mod host;
mod layout;
mod local;
#[cfg_attr(not(target_os = "linux"), path = "native/unsupported.rs")]
pub mod native;
pub mod service;
pub mod supervisor;
mod supervisor_build;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::digest::Digest;
use crate::model::event::Observer;
use crate::model::outcome::{Environment, NativeLevel, SandboxKind};
use crate::model::path::SandboxPath;
use crate::model::problem::problem;
use crate::os::home::{CheckoutDirs, UserDirs};
pub use channel::Channel;
pub use compiler::Compiler;

/// The name of the user that tests run as, where the sandbox has a choice.
const USER: &str = "keep";

/// The help for a failure of the engine or of a supervisor.
const RUN_AGAIN: &str = "run it again; `cargo keep doctor` checks the sandbox";

/// The limit on processes and threads.
const PROCESS_LIMIT: u32 = 4096;
/// Compilers and linkers need far more than tests do.
const MIN_BUILD_MEMORY_MIB: u32 = 16 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// The supervisor may write to the build cache.
    Build,
    /// The supervisor sees the build cache as [`CacheAccess`] says.
    #[default]
    Test,
    /// The supervisor runs nothing. Every supervisor and service that starts after it shares its loopback.
    Gateway,
}

impl Role {
    /// The memory limit in MiB, given that for tests.
    fn memory_limit(self, for_tests: u32) -> u32 {
        if self == Self::Build { for_tests.max(MIN_BUILD_MEMORY_MIB) } else { for_tests }
    }
}

/// The level of the native sandbox that works here, if any does.
pub struct NativeSupport {
    pub level: Option<NativeLevel>,
    pub why: String,
}

impl NativeSupport {
    pub fn require(&self) -> Result<NativeLevel> {
        self.level.ok_or_else(|| self.absence())
    }

    fn absence(&self) -> anyhow::Error {
        let help = "use Docker, or pass `--sandbox local` to run with no isolation";
        problem(format!("there is no native sandbox here: {}", self.why), help)
    }
}

/// The settings of a sandbox. Its paths are absolute paths on the host.
#[derive(Clone)]
pub struct SandboxConfig {
    pub home: UserDirs,
    pub checkout: CheckoutDirs,
    /// The copy of the tree.
    pub copy: PathBuf,
    /// The vendored dependencies, for a sandbox that cannot read them where cargo put them.
    pub vendor: PathBuf,
    pub cargo_home: PathBuf,
    pub sysroot: PathBuf,
    pub rustc: PathBuf,
    pub cargo: PathBuf,
    /// Directories that must stay out of sight even if they lie in a system directory.
    pub private: Vec<PathBuf>,
    /// The memory limit for tests, in MiB.
    pub memory: u32,
    pub image: Option<ImageSource>,
    pub cache_access: CacheAccess,
}

/// The access that tests have to the build cache.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheAccess {
    Read,
    /// Many of a project's own tests write beside their binary.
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

/// The inputs of an image build.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The Dockerfile's path, as the config gives it.
    pub name: String,
    pub text: String,
    /// The absolute path of a tar file of the Dockerfile and the files that it reads.
    pub archive: PathBuf,
    /// The digest of the archive's content.
    pub digest: Digest,
}

/// Absolute paths as the programs in a sandbox see them. They are the same for both roles.
pub struct SandboxPaths {
    pub copy: SandboxPath,
    pub target: SandboxPath,
    /// The parent of cargo's `registry` and `git` directories.
    pub downloads: SandboxPath,
    pub vendor: SandboxPath,
    pub sysroot: String,
    pub cargo: String,
    pub rustc: String,
}

pub struct SandboxInfo {
    pub environment: Environment,
    /// A hash of everything about the sandbox that could affect a result.
    pub identity: Digest,
    /// The name of the build cache.
    pub build_name: String,
    pub compiler: Compiler,
    pub paths: SandboxPaths,
}

/// Directories that start empty in each run, as the programs in a sandbox see them.
pub struct ScratchDirs {
    pub home: SandboxPath,
    pub temporary: SandboxPath,
}

pub trait Sandbox {
    fn info(&self) -> &SandboxInfo;

    fn scratch(&self) -> Result<ScratchDirs> {
        Ok(ScratchDirs { home: layout::HOME.into(), temporary: "/tmp".into() })
    }

    /// Whether its programs can read dependencies in these host directories.
    fn can_read(&self, _sources: &[PathBuf]) -> bool {
        true
    }

    /// Starts a supervisor without waiting for it. The caller must hold the cache lock.
    fn start(&self, role: Role) -> Result<Channel>;

    /// Returns the means to run services from images, if the sandbox has an engine.
    fn images(&self) -> Option<&dyn service::ServiceImages> {
        None
    }

    /// Lists the files that builds and tests have written, by their paths from the root of the copy, where the
    /// host's copy does not show them. The next `sync` undoes those writes.
    fn written(&self, _builder: &mut supervisor::Supervisor) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Updates the sandbox's copy and vendor directories from the host's, if it does not share them.
    fn sync(&self, _builder: &mut supervisor::Supervisor) -> Result<()> {
        Ok(())
    }
}

/// Opens a sandbox. It starts nothing once an image is known, since a run with a cached result goes no further.
pub fn open(
    kind: SandboxKind,
    config: SandboxConfig,
    observer: &dyn Observer,
) -> Result<Box<dyn Sandbox>> {
    match kind {
        SandboxKind::Local => Ok(Box::new(local::LocalSandbox::open(config, "local")?)),
        SandboxKind::Native => native::open(config),
        SandboxKind::Docker => docker::open(config, observer),
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
