//! The parts of this machine that a sandbox shows: the user's toolchain, programs and system directories, all
//! read-only. There is nothing to install, and `-sys` crates find the libraries that they find outside.

pub mod skeleton;
mod user_programs;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::layout::{self, COPY, DOWNLOADS, TARGET, VENDOR};
use super::{
    Compiler, Role, SandboxConfig, SandboxInfo, SandboxPaths, USER, supervisor_build, text,
};
use crate::model::digest::Digest;
use crate::os::file;
use crate::os::file_stat::FileStat;
use skeleton::{SYSTEM_DIRS, link_in_image};
use user_programs::UserPrograms;

pub const SUPERVISOR: &str = "/keep/supervisor";
pub const NOBODY: u32 = 65534;
/// The toolchain's mount point. It is shallow because rustc resolves each part of each path in it many times.
const TOOLCHAIN: &str = "/rust";
const TOOLS: &str = "/keep/tools";
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
/// The system settings that are mounted, since they are too large to go into the skeleton.
const SYSTEM_SETTINGS: &[&str] =
    &["/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/pki/ca-trust/extracted"];
/// The directories from which nothing on the user's PATH is mounted. The sandbox has its own, and under
/// WSL `/mnt` holds dozens of directories of Windows programs.
const NEVER_MOUNTED: &[&str] =
    &["/dev", "/etc", "/keep", "/mnt", "/proc", TOOLCHAIN, "/tmp", "/var/tmp"];
const HOSTS: &[u8] = b"127.0.0.1 localhost\n::1 localhost\n";

/// A file or directory of the host, and its path in a sandbox that has a file system of its own.
#[derive(Serialize, Deserialize)]
pub struct Bind {
    pub host: String,
    pub inside: String,
    pub is_writable: bool,
}

pub struct HostView {
    pub config: SandboxConfig,
    programs: UserPrograms,
}

impl HostView {
    pub fn new(config: SandboxConfig) -> Self {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let private = config.private.iter().chain([&config.sysroot, &config.home.cache]);
        let private: Vec<PathBuf> = private.filter_map(|dir| dir.canonicalize().ok()).collect();
        let private = private.iter().filter(|dir| Some(*dir) != home.as_ref());
        let hidden: Vec<&Path> =
            private.map(PathBuf::as_path).chain(NEVER_MOUNTED.iter().map(Path::new)).collect();
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        Self { programs: UserPrograms::find(&search_path, &hidden, home.as_deref()), config }
    }

    pub fn paths(&self) -> SandboxPaths {
        let config = &self.config;
        let is_system = SYSTEM_DIRS.iter().any(|dir| config.sysroot.starts_with(dir));
        let sysroot = if is_system { text(&config.sysroot) } else { TOOLCHAIN.to_owned() };
        let tool = |host: &Path| match host.strip_prefix(&config.sysroot) {
            Ok(inside) => format!("{sysroot}/{}", inside.display()),
            Err(_) => text(host),
        };
        layout::paths(sysroot.clone(), tool(&config.cargo), tool(&config.rustc))
    }

    /// Hashes all that could affect a result, with what is particular to the `sandbox`.
    pub fn identity(&self, compiler: &Compiler, sandbox: impl Serialize) -> Digest {
        // The linker's cache is rewritten whenever a system library is installed or removed.
        let libraries = FileStat::of(Path::new("/etc/ld.so.cache"));
        let programs = Vec::from_iter(self.programs.mounts.iter().map(|path| text(path)));
        let sysroot = text(&self.config.sysroot);
        Digest::of_json(&(sandbox, &compiler.version, sysroot, libraries, programs))
    }

    /// Lists what a supervisor in `role` sees, and makes the directories that are missing.
    pub fn binds(&self, info: &SandboxInfo, role: Role) -> Result<Vec<Bind>> {
        let config = &self.config;
        let target = config.checkout.cache.join("build").join(&info.build_name);
        for dir in [&config.copy, &config.vendor, &target, &target.join("tmp")] {
            file::make_dir(dir)?;
            let shared = std::fs::set_permissions(dir, std::fs::Permissions::from_mode(0o775));
            shared.with_context(|| format!("cannot share {}", dir.display()))?;
        }
        let bind = |host: &Path, inside: &str, is_writable| Bind {
            host: text(host),
            inside: inside.to_owned(),
            is_writable,
        };
        let mut binds = vec![
            bind(&config.copy, COPY, true),
            bind(&target, TARGET, config.may_write_to_build_cache(role)),
            bind(&config.vendor, VENDOR, false),
            bind(&supervisor_build::on_host(config, &info.compiler)?, SUPERVISOR, false),
            bind(&self.hosts_file()?, "/etc/hosts", false),
        ];
        if self.paths().sysroot == TOOLCHAIN {
            binds.push(bind(&config.sysroot, TOOLCHAIN, false));
        }
        // Not all of cargo's home, which holds credentials. They are made here because the first download
        // may come after the sandbox has started.
        for name in ["registry", "git"] {
            let dir = config.cargo_home.join(name);
            if file::make_dir(&dir).is_ok() {
                binds.push(bind(&dir, &format!("{DOWNLOADS}/{name}"), false));
            }
        }
        let tools = config.cargo_home.join("bin");
        if tools.is_dir() {
            binds.push(bind(&tools, TOOLS, false));
        }
        let dirs = SYSTEM_DIRS.iter().filter(|dir| link_in_image(dir).is_none());
        let present = dirs.chain(SYSTEM_SETTINGS).filter(|path| Path::new(path).exists());
        binds.extend(present.map(|path| bind(Path::new(path), path, false)));
        binds.extend(self.programs.mounts.iter().map(|path| bind(path, &text(path), false)));
        Ok(binds)
    }

    /// The environment variables that go with [`Self::binds`].
    pub fn variables(&self) -> [(&'static str, String); 3] {
        let own_path = self.programs.path.iter().map(|dir| text(dir));
        let own_path = own_path.filter(|dir| !SYSTEM_PATH.split(':').any(|system| system == dir));
        let own_path: String = own_path.map(|dir| format!(":{dir}")).collect();
        let path = format!("{}/bin:{SYSTEM_PATH}:{TOOLS}{own_path}", self.paths().sysroot);
        [("PATH", path), ("USER", USER.into()), ("LOGNAME", USER.into())]
    }

    /// Writes a hosts file to mount, because an engine covers an image's own with an empty one.
    fn hosts_file(&self) -> Result<PathBuf> {
        let path = self.config.checkout.cache.join("hosts");
        if !std::fs::read(&path).is_ok_and(|bytes| bytes == HOSTS) {
            file::write(&path, HOSTS, file::WriteMode::Cache)?;
        }
        file::share(&path)?;
        Ok(path)
    }

    /// Lists the private directories that a system mount would show, such as a cargo home in `/usr/local`.
    pub fn hidden(&self) -> Vec<String> {
        let real = self.config.private.iter().filter_map(|dir| dir.canonicalize().ok());
        let is_shown = |dir: &PathBuf| {
            SYSTEM_DIRS.iter().any(|system| dir.starts_with(system) && dir != Path::new(system))
        };
        let shown: Vec<PathBuf> =
            real.filter(is_shown).filter(|dir| !self.config.sysroot.starts_with(dir)).collect();
        let is_nested =
            |dir: &PathBuf| shown.iter().any(|other| other != dir && dir.starts_with(other));
        shown.iter().filter(|dir| !is_nested(dir)).map(|dir| text(dir)).collect()
    }
}
