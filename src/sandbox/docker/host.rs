//! The host-toolchain environment: an empty image, with the [`HostView`] mounted in it. There is nothing to pull.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::models::{Mount, MountType};
use bollard::query_parameters::CreateImageOptionsBuilder;
use futures_util::{FutureExt, TryStreamExt};
use tokio::sync::OnceCell;
use walkdir::WalkDir;

use super::container::{ContainerSpec, Launcher};
use super::engine::{CHECKOUT_LABEL, Engine, engine_error, logged};
use crate::model::digest::Digest;
use crate::model::outcome::{Environment, SandboxKind};
use crate::sandbox::host::{Bind, HostView, NOBODY, SUPERVISOR, skeleton};
use crate::sandbox::service::ServiceImages;
use crate::sandbox::{Channel, Compiler, Role, Sandbox, SandboxConfig, SandboxInfo};

pub struct HostToolchainSandbox {
    launcher: Launcher,
    view: HostView,
    info: SandboxInfo,
    user: (u32, u32),
    /// The image's files, as a tar archive.
    skeleton: Vec<u8>,
    image_made: Arc<OnceCell<()>>,
}

impl HostToolchainSandbox {
    pub fn open(engine: Engine, config: SandboxConfig) -> Result<Self> {
        let compiler = Compiler::on_host(&config.home, &config.rustc)?;
        let user = container_user(&engine, &config);
        let skeleton = skeleton::archive(user).context("cannot lay out an image")?;
        let launcher = Launcher::new(engine, &config)?;
        let view = HostView::new(config);
        let detail = format!("host toolchain {}", compiler.release);
        let info = SandboxInfo {
            environment: Environment::new(SandboxKind::Docker, detail),
            identity: view.identity(&compiler, ("host", Digest::of(&skeleton))),
            build_name: format!("docker-{}", user.0),
            compiler,
            paths: view.paths(),
        };
        Ok(Self { launcher, view, info, user, skeleton, image_made: Arc::default() })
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
        let label = self.view.config.checkout.label.clone();
        let image = format!("cargo-keep-host:{label}-{}", &Digest::of(&skeleton).short()[..8]);
        let spec = ContainerSpec {
            role,
            image: image.clone(),
            command: vec![SUPERVISOR.into()],
            user: format!("{}:{}", self.user.0, self.user.1),
            variables: self.view.variables().map(|(name, value)| format!("{name}={value}")).into(),
            mounts: self.view.binds(&self.info, role)?.into_iter().map(mount).collect(),
            hidden: self.view.hidden(),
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

fn mount(bind: Bind) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(bind.host),
        target: Some(bind.inside),
        read_only: Some(!bind.is_writable),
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
