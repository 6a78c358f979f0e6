//! The host-toolchain environment: an empty image, with the user's toolchain and system directories mounted
//! read-only. There is nothing to pull, and `-sys` crates find the libraries that they find outside.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::models::{Mount, MountType};
use bollard::query_parameters::CreateImageOptionsBuilder;
use futures_util::{FutureExt, TryStreamExt};
use tokio::sync::OnceCell;
use walkdir::WalkDir;

use super::container::{COPY, ContainerSpec, DOWNLOADS, Launcher, TARGET, VENDOR, paths};
use super::engine::{CHECKOUT_LABEL, Engine, engine_error, logged};

use super::skeleton::{self, SYSTEM_DIRS, link_in_image};
use super::user_programs::UserPrograms;
use crate::model::digest::Digest;
use crate::model::outcome::{Environment, SandboxKind};
use crate::os::file;
use crate::os::file_stat::FileStat;
use crate::sandbox::service::ServiceImages;
use crate::sandbox::{
    Channel, Compiler, Role, Sandbox, SandboxConfig, SandboxInfo, USER, supervisor_build, text,
};

/// The toolchain's mount point. It is shallow because rustc resolves each part of each path in it many times.
const TOOLCHAIN: &str = "/rust";
const TOOLS: &str = "/keep/tools";
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
const SUPERVISOR: &str = "/keep/supervisor";
/// The system settings that are mounted, since they are too large to go into the image.
const SYSTEM_SETTINGS: &[&str] =
    &["/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs", "/etc/pki/ca-trust/extracted"];
/// The directories from which nothing on the user's PATH is mounted. The container has its own, and under
/// WSL `/mnt` holds dozens of directories of Windows programs.
const NEVER_MOUNTED: &[&str] =
    &["/dev", "/etc", "/keep", "/mnt", "/proc", TOOLCHAIN, "/tmp", "/var/tmp"];
const HOSTS: &[u8] = b"127.0.0.1 localhost\n::1 localhost\n";
const NOBODY: u32 = 65534;

pub struct HostToolchainSandbox {
    launcher: Launcher,
    config: SandboxConfig,
    info: SandboxInfo,
    user: (u32, u32),
    /// The image's files, as a tar archive.
    skeleton: Vec<u8>,
    programs: UserPrograms,
    image_made: Arc<OnceCell<()>>,
}

impl HostToolchainSandbox {
    pub fn open(engine: Engine, config: SandboxConfig) -> Result<Self> {
        let compiler = Compiler::on_host(&config.home, &config.rustc)?;
        let user = container_user(&engine, &config);
        let skeleton = skeleton::archive(user).context("cannot lay out an image")?;
        let programs = user_programs(&config);
        let is_system = SYSTEM_DIRS.iter().any(|dir| config.sysroot.starts_with(dir));
        let sysroot = if is_system { text(&config.sysroot) } else { TOOLCHAIN.to_owned() };
        let tool = |host: &Path| match host.strip_prefix(&config.sysroot) {
            Ok(inside) => format!("{sysroot}/{}", inside.display()),
            Err(_) => text(host),
        };
        // The linker's cache is rewritten whenever a system library is installed or removed.
        let libraries = FileStat::of(Path::new("/etc/ld.so.cache"));
        let info = SandboxInfo {
            environment: Environment {
                kind: SandboxKind::Docker,
                detail: format!("host toolchain {}", compiler.release),
            },
            identity: Digest::of_json(&(
                "host",
                &compiler.version,
                text(&config.sysroot),
                libraries,
                Digest::of(&skeleton),
                programs.mounts.iter().map(|path| text(path)).collect::<Vec<_>>(),
            )),
            build_name: format!("docker-{}", user.0),
            compiler,
            paths: paths(sysroot.clone(), tool(&config.cargo), tool(&config.rustc)),
        };
        let launcher = Launcher::new(engine, &config)?;
        Ok(Self { launcher, config, info, user, skeleton, programs, image_made: Arc::default() })
    }

    fn mounts(&self, role: Role) -> Result<Vec<Mount>> {
        let config = &self.config;
        let target = config.checkout.cache.join("build").join(&self.info.build_name);
        for dir in [&config.copy, &config.vendor, &target, &target.join("tmp")] {
            file::make_dir(dir)?;
            let shared = std::fs::set_permissions(dir, std::fs::Permissions::from_mode(0o775));
            shared.with_context(|| format!("cannot share {}", dir.display()))?;
        }
        let mut mounts = vec![
            bind(&config.copy, COPY, true),
            bind(&target, TARGET, config.may_write_to_build_cache(role)),
            bind(&config.vendor, VENDOR, false),
            bind(&supervisor_build::on_host(config, &self.info.compiler)?, SUPERVISOR, false),
            bind(&self.hosts_file()?, "/etc/hosts", false),
        ];
        if self.info.paths.sysroot == TOOLCHAIN {
            mounts.push(bind(&config.sysroot, TOOLCHAIN, false));
        }
        // Not all of cargo's home, which holds credentials. They are made here because the first download
        // may come after the container has started.
        for name in ["registry", "git"] {
            let dir = config.cargo_home.join(name);
            if file::make_dir(&dir).is_ok() {
                mounts.push(bind(&dir, &format!("{DOWNLOADS}/{name}"), false));
            }
        }
        let tools = config.cargo_home.join("bin");
        if tools.is_dir() {
            mounts.push(bind(&tools, TOOLS, false));
        }
        let dirs = SYSTEM_DIRS.iter().filter(|dir| link_in_image(dir).is_none());
        let present = dirs.chain(SYSTEM_SETTINGS).filter(|path| Path::new(path).exists());
        mounts.extend(present.map(|path| bind(Path::new(path), path, false)));
        mounts.extend(self.programs.mounts.iter().map(|path| bind(path, &text(path), false)));
        Ok(mounts)
    }

    /// Writes a hosts file to mount, because the engine covers an image's own with an empty one.
    fn hosts_file(&self) -> Result<PathBuf> {
        let path = self.config.checkout.cache.join("hosts");
        if !std::fs::read(&path).is_ok_and(|bytes| bytes == HOSTS) {
            file::write(&path, HOSTS, file::WriteMode::Cache)?;
        }
        file::share(&path)?;
        Ok(path)
    }

    /// Lists the private directories that a system mount would show, such as a cargo home in `/usr/local`.
    fn hidden(&self) -> Vec<String> {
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

impl Sandbox for HostToolchainSandbox {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn can_read(&self, sources: &[PathBuf]) -> bool {
        // Some crates are published with files that only their owner may read.
        let is_shared = |entry: walkdir::DirEntry| {
            std::fs::symlink_metadata(entry.path())
                .is_ok_and(|metadata| readable_by_nobody(&metadata))
        };
        self.user.0 != NOBODY || sources.iter().flat_map(WalkDir::new).flatten().all(is_shared)
    }

    fn start(&self, role: Role) -> Result<Channel> {
        let skeleton = self.skeleton.clone();
        let label = self.config.checkout.label.clone();
        let image = format!("cargo-keep-host:{label}-{}", &Digest::of(&skeleton).short()[..8]);
        let own_path = self.programs.path.iter().map(|dir| text(dir));
        let own_path = own_path.filter(|dir| !SYSTEM_PATH.split(':').any(|system| system == dir));
        let own_path: String = own_path.map(|dir| format!(":{dir}")).collect();
        let spec = ContainerSpec {
            role,
            image: image.clone(),
            command: vec![SUPERVISOR.into()],
            user: format!("{}:{}", self.user.0, self.user.1),
            variables: vec![
                format!("PATH={}/bin:{SYSTEM_PATH}:{TOOLS}{own_path}", self.info.paths.sysroot),
                format!("USER={USER}"),
                format!("LOGNAME={USER}"),
            ],
            mounts: self.mounts(role)?,
            hidden: self.hidden(),
        };
        let docker = self.launcher.engine.docker.clone();
        let made = self.image_made.clone();
        let image_ready = async move {
            made.get_or_try_init(|| import(&docker, &image, &label, skeleton)).await.copied()
        };
        self.launcher.launch(spec, image_ready.boxed())
    }

    fn images(&self) -> Option<&dyn ServiceImages> {
        Some(&self.launcher)
    }
}

fn user_programs(config: &SandboxConfig) -> UserPrograms {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let private = config.private.iter().chain([&config.sysroot, &config.home.cache]);
    let private: Vec<PathBuf> = private.filter_map(|dir| dir.canonicalize().ok()).collect();
    let private = private.iter().filter(|dir| Some(*dir) != home.as_ref());
    let hidden: Vec<&Path> =
        private.map(PathBuf::as_path).chain(NEVER_MOUNTED.iter().map(Path::new)).collect();
    UserPrograms::find(&std::env::var_os("PATH").unwrap_or_default(), &hidden, home.as_deref())
}

/// Chooses a user who can write to our directories, leaves files that we can remove, and is not the host's root.
fn container_user(engine: &Engine, config: &SandboxConfig) -> (u32, u32) {
    let uid = rustix::process::geteuid();
    let gid = rustix::process::getegid();
    let toolchain_is_shared =
        std::fs::metadata(&config.rustc).is_ok_and(|metadata| readable_by_nobody(&metadata));
    if engine.info.rootless {
        (0, 0)
    } else if uid.is_root() && toolchain_is_shared {
        // Our directories are writable by their group.
        (NOBODY, gid.as_raw())
    } else {
        (uid.as_raw(), gid.as_raw())
    }
}

fn readable_by_nobody(metadata: &std::fs::Metadata) -> bool {
    let in_our_group = metadata.gid() == rustix::process::getegid().as_raw();
    metadata.mode() & if in_our_group { 0o040 } else { 0o004 } != 0
}

fn bind(host: &Path, inside: &str, writable: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(text(host)),
        target: Some(inside.to_owned()),
        read_only: Some(!writable),
        ..Mount::default()
    }
}

async fn import(docker: &Docker, image: &str, label: &str, skeleton: Vec<u8>) -> Result<()> {
    if logged("inspect image", docker.inspect_image(image)).await.is_ok() {
        return Ok(());
    }
    let changes = vec![format!("LABEL {CHECKOUT_LABEL}={label}")];
    let options =
        CreateImageOptionsBuilder::new().from_src("-").repo(image).changes(changes).build();
    let progress =
        docker.create_image(Some(options), Some(bollard::body_full(skeleton.into())), None);
    let imported = logged("import image", progress.try_collect::<Vec<_>>()).await;
    imported.map(drop).map_err(|error| engine_error("import an empty image", &error))
}
