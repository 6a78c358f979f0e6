//! The host-toolchain environment: an empty image, with the user's toolchain and system folders mounted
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

use super::container::{COPY, DOWNLOADS, HOME, Launcher, Spec, TARGET, VENDOR};
use super::engine::{CHECKOUT_LABEL, Engine, fault};
use super::service::Starter;
use crate::model::digest::Digest;
use crate::model::verdict::{Environment, SandboxKind};
use crate::os::file;
use crate::os::stamp::Stamp;
use crate::sandbox::service::Images;
use crate::sandbox::supervisor::Supervisor;
use crate::sandbox::{Channel, Compiler, Facts, Paths, Role, Sandbox, Setup, program, text};

/// Shallow, because rustc resolves every part of every path in it, hundreds of times over.
const TOOLCHAIN: &str = "/rust";
const TOOLS: &str = "/keep/tools";
const SUPERVISOR: &str = "/keep/supervisor";
/// Each is mounted, or is a link in the image where it is one on the host.
const SYSTEM_FOLDERS: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];
/// Mounted even where they are links. Every program that starts opens several files in them, and on some
/// storage drivers each reading of a link in the image is a call to a daemon.
const LIBRARY_FOLDERS: &[&str] = &["/lib", "/lib64"];
const SYSTEM_SETTINGS: &[&str] = &["/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs"];
const HOSTS: &[u8] = b"127.0.0.1 localhost\n::1 localhost\n";
const NOBODY: u32 = 65534;

pub struct HostToolchain {
    launcher: Launcher,
    setup: Setup,
    facts: Facts,
    user: (u32, u32),
    image_made: Arc<OnceCell<()>>,
}

impl HostToolchain {
    pub fn open(engine: Engine, setup: Setup) -> Result<Self> {
        let compiler = Compiler::on_host(&setup.home, &setup.rustc)?;
        let user = container_user(&engine, &setup);
        let is_system = SYSTEM_FOLDERS.iter().any(|folder| setup.sysroot.starts_with(folder));
        let sysroot = if is_system { text(&setup.sysroot) } else { TOOLCHAIN.to_owned() };
        let tool = |host: &Path| match host.strip_prefix(&setup.sysroot) {
            Ok(inside) => format!("{sysroot}/{}", inside.display()),
            Err(_) => text(host),
        };
        // The linker's cache is rewritten whenever a system library is installed or removed.
        let libraries = Stamp::of(Path::new("/etc/ld.so.cache"));
        let facts = Facts {
            environment: Environment {
                kind: SandboxKind::Docker,
                detail: format!("host toolchain {}", compiler.release),
            },
            identity: Digest::of_json(&(
                "host",
                &compiler.version,
                text(&setup.sysroot),
                libraries,
                user,
            )),
            build_name: format!("docker-{}", user.0),
            compiler,
            paths: Paths {
                copy: COPY.into(),
                target: TARGET.into(),
                downloads: DOWNLOADS.into(),
                vendor: VENDOR.into(),
                cargo: tool(&setup.cargo),
                rustc: tool(&setup.rustc),
                sysroot,
            },
        };
        let launcher = Launcher::new(engine, &setup.checkout.label)?;
        Ok(Self { launcher, setup, facts, user, image_made: Arc::default() })
    }

    fn mounts(&self, role: Role) -> Result<Vec<Mount>> {
        let setup = &self.setup;
        let target = setup.checkout.cache.join("build").join(&self.facts.build_name);
        for folder in [&setup.copy, &setup.vendor, &target, &target.join("tmp")] {
            file::make_folder(folder)?;
            let shared = std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o775));
            shared.with_context(|| format!("cannot share {}", folder.display()))?;
        }
        let mut mounts = vec![
            bind(&setup.copy, COPY, true),
            bind(&target, TARGET, role == Role::Build),
            bind(&setup.vendor, VENDOR, false),
            bind(&program::on_host(setup, &self.facts.compiler)?, SUPERVISOR, false),
            bind(&self.hosts_file()?, "/etc/hosts", false),
        ];
        if self.facts.paths.sysroot == TOOLCHAIN {
            mounts.push(bind(&setup.sysroot, TOOLCHAIN, false));
        }
        // Not all of cargo's home, which holds credentials. They are made here because the first download
        // may come after the container has started.
        for name in ["registry", "git"]
            .iter()
            .filter(|name| file::make_folder(&setup.cargo_home.join(name)).is_ok())
        {
            mounts.push(bind(&setup.cargo_home.join(name), &format!("{DOWNLOADS}/{name}"), false));
        }
        let tools = setup.cargo_home.join("bin");
        if setup.with_tools && tools.is_dir() {
            mounts.push(bind(&tools, TOOLS, false));
        }
        let folders = SYSTEM_FOLDERS.iter().filter(|folder| link_in_image(folder).is_none());
        let present = folders.chain(SYSTEM_SETTINGS).filter(|path| Path::new(path).exists());
        mounts.extend(present.map(|path| bind(Path::new(path), path, false)));
        Ok(mounts)
    }

    /// It is mounted, because the engine covers an image's own with an empty one.
    fn hosts_file(&self) -> Result<PathBuf> {
        let path = self.setup.checkout.cache.join("hosts");
        if !std::fs::read(&path).is_ok_and(|held| held == HOSTS) {
            file::write(&path, HOSTS, file::Kind::Cache)?;
        }
        file::share(&path)?;
        Ok(path)
    }

    /// Private folders that a system mount would show, such as a cargo home in `/usr/local`.
    fn hidden(&self) -> Vec<String> {
        let real = self.setup.private.iter().filter_map(|folder| folder.canonicalize().ok());
        let is_shown = |folder: &PathBuf| {
            SYSTEM_FOLDERS
                .iter()
                .any(|system| folder.starts_with(system) && folder != Path::new(system))
        };
        let shown: Vec<PathBuf> = real
            .filter(is_shown)
            .filter(|folder| !self.setup.sysroot.starts_with(folder))
            .collect();
        let outermost = shown.iter().filter(|folder| {
            !shown.iter().any(|other| other != *folder && folder.starts_with(other))
        });
        outermost.map(|folder| text(folder)).collect()
    }
}

impl Sandbox for HostToolchain {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn can_read(&self, sources: &[PathBuf]) -> bool {
        // Some crates are published with files that only their owner may read.
        let is_shared = |entry: walkdir::DirEntry| {
            std::fs::symlink_metadata(entry.path()).is_ok_and(|found| readable_by_nobody(&found))
        };
        self.user.0 != NOBODY || sources.iter().flat_map(WalkDir::new).flatten().all(is_shared)
    }

    fn start(&self, role: Role) -> Result<Channel> {
        let skeleton = skeleton(self.user).context("cannot lay out an image")?;
        let label = self.setup.checkout.label.clone();
        let image = format!("cargo-keep-host:{label}-{}", &Digest::of(&skeleton).short()[..8]);
        let spec = Spec {
            role,
            image: image.clone(),
            command: vec![SUPERVISOR.into()],
            user: format!("{}:{}", self.user.0, self.user.1),
            variables: vec![format!(
                "PATH={}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:{TOOLS}",
                self.facts.paths.sysroot
            )],
            mounts: self.mounts(role)?,
            hidden: self.hidden(),
            memory: self.setup.memory,
        };
        let (docker, made) = (self.launcher.engine.docker.clone(), self.image_made.clone());
        let image_ready = async move {
            made.get_or_try_init(|| import(&docker, &image, &label, skeleton)).await.copied()
        };
        self.launcher.launch(spec, image_ready.boxed())
    }

    fn images(&self) -> Option<Box<dyn Images + '_>> {
        Some(Box::new(Starter { launcher: &self.launcher, memory: self.setup.memory }))
    }

    fn sync(&self, _: &mut Supervisor) -> Result<()> {
        Ok(())
    }
}

/// Someone who can write to our folders, leaves files that we can remove, and is not the host's root.
fn container_user(engine: &Engine, setup: &Setup) -> (u32, u32) {
    let (uid, gid) = (rustix::process::geteuid(), rustix::process::getegid());
    let toolchain_is_shared =
        std::fs::metadata(&setup.rustc).is_ok_and(|found| readable_by_nobody(&found));
    match () {
        () if engine.facts.rootless => (0, 0),
        // Our folders are writable by their group.
        () if uid.is_root() && toolchain_is_shared => (NOBODY, gid.as_raw()),
        () => (uid.as_raw(), gid.as_raw()),
    }
}

fn readable_by_nobody(found: &std::fs::Metadata) -> bool {
    let in_our_group = found.gid() == rustix::process::getegid().as_raw();
    found.mode() & if in_our_group { 0o040 } else { 0o004 } != 0
}

fn link_in_image(folder: &str) -> Option<PathBuf> {
    std::fs::read_link(folder).ok().filter(|_| !LIBRARY_FOLDERS.contains(&folder))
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

/// The image's files: the host's top-level links, and a name for the user.
fn skeleton((uid, gid): (u32, u32)) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let header = |kind, mode, size| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header
    };
    for folder in SYSTEM_FOLDERS {
        if let Some(target) = link_in_image(folder) {
            archive.append_link(
                &mut header(tar::EntryType::Symlink, 0o777, 0),
                &folder[1..],
                target,
            )?;
        }
    }
    // What `/lib/..` leads to on a host where `/lib` is a link into `/usr`.
    for name in ["include", "libexec", "share"] {
        archive.append_link(
            &mut header(tar::EntryType::Symlink, 0o777, 0),
            name,
            format!("usr/{name}"),
        )?;
    }
    for folder in ["etc", "var", "keep"] {
        archive.append_data(
            &mut header(tar::EntryType::Directory, 0o755, 0),
            folder,
            std::io::empty(),
        )?;
    }
    archive.append_link(&mut header(tar::EntryType::Symlink, 0o777, 0), "var/tmp", "/tmp")?;
    let files = [
        ("etc/passwd", format!("keep:x:{uid}:{gid}::{HOME}:/bin/sh\n")),
        ("etc/group", format!("keep:x:{gid}:\n")),
        ("etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
    ];
    for (path, text) in files {
        archive.append_data(
            &mut header(tar::EntryType::Regular, 0o644, text.len() as u64),
            path,
            text.as_bytes(),
        )?;
    }
    archive.into_inner()
}

async fn import(docker: &Docker, image: &str, label: &str, skeleton: Vec<u8>) -> Result<()> {
    if docker.inspect_image(image).await.is_ok() {
        return Ok(());
    }
    let changes = vec![format!("LABEL {CHECKOUT_LABEL}={label}")];
    let options =
        CreateImageOptionsBuilder::new().from_src("-").repo(image).changes(changes).build();
    let progress =
        docker.create_image(Some(options), Some(bollard::body_full(skeleton.into())), None);
    progress
        .try_collect::<Vec<_>>()
        .await
        .map(drop)
        .map_err(|error| fault("import an empty image", &error))
}
