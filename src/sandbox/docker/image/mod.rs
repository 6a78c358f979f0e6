//! The image environment: the toolchain is the image's, and files live in volumes, so the engine need not
//! see our file system.

mod build;
mod login;
pub mod pull;
mod reference;
mod toolchain;
mod volume_sync;
mod volumes;

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use anyhow::Result;
use futures_util::FutureExt;

use super::container::{ContainerSpec, Launcher};
use super::engine::Engine;
use crate::sandbox::layout::{COPY, TARGET, VENDOR, paths};

use crate::model::digest::Digest;
use crate::model::event::Observer;
use crate::model::outcome::{Environment, SandboxKind};
use crate::model::problem::problem;
use crate::os::cache;
use crate::os::file_stat::FileStat;
use crate::sandbox::service::ServiceImages;
use crate::sandbox::supervisor::Supervisor;
use crate::sandbox::supervisor_build::{SOURCES, rustc_args};
use crate::sandbox::{Channel, Compiler, ImageSource, Role, Sandbox, SandboxConfig, SandboxInfo};
use toolchain::ImageToolchain;
use volume_sync::VolumeSync;
use volumes::{VolumeAccess, Volumes};

const TOOLS: &str = "/keep/tools";
/// The owner of new volumes. Like any user of ours it has no capabilities, and it runs nothing of the project's.
const OWNER: &str = "0:0";

/// An image that the engine holds.
pub struct Image {
    pub id: String,
    /// The name that messages give it.
    title: String,
    /// The image's own `USER` and `PATH`.
    user: String,
    path: String,
}

impl Image {
    fn spec(&self, user: &str, command: &[&str]) -> ContainerSpec {
        ContainerSpec {
            role: Role::Build,
            image: self.id.clone(),
            command: command.iter().map(|word| (*word).to_owned()).collect(),
            user: user.to_owned(),
            ..ContainerSpec::default()
        }
    }
}

pub struct ImageSandbox {
    launcher: Launcher,
    config: SandboxConfig,
    info: SandboxInfo,
    image: Image,
    toolchain: ImageToolchain,
    volumes: OnceCell<Volumes>,
    /// The last scan of the copy, until a sync uses it.
    scanned: RefCell<Option<VolumeSync>>,
}

impl ImageSandbox {
    pub fn open(engine: Engine, config: SandboxConfig, observer: &dyn Observer) -> Result<Self> {
        let label = &config.checkout.label;
        let image = match &config.image {
            Some(ImageSource::Built(recipe)) => {
                build::find_or_build(&engine, recipe, label, observer)?
            }
            Some(ImageSource::Named(name)) => pull::find_or_pull(&engine, name, observer)?,
            None => {
                let release = Compiler::on_host(&config.home, &config.rustc)?.release;
                pull::find_or_pull(&engine, &official(&release)?, observer)?
            }
        };
        let launcher = Launcher::new(engine, &config)?;
        let toolchain = ImageToolchain::of(&launcher, &image, &config.home, observer)?;
        let ImageToolchain { sysroot, cargo, rustc, .. } = &toolchain;
        let info = SandboxInfo {
            environment: Environment::new(SandboxKind::Docker, image.title.clone()),
            identity: Digest::of_json(&("image", &image.id, &toolchain.user)),
            build_name: "image".into(),
            compiler: toolchain.compiler.clone(),
            paths: paths(sysroot.clone(), cargo.clone(), rustc.clone()),
        };
        let volumes = OnceCell::new();
        Ok(Self { launcher, config, info, image, toolchain, volumes, scanned: RefCell::default() })
    }

    fn volumes(&self) -> Result<&Volumes> {
        if let Some(volumes) = self.volumes.get() {
            return Ok(volumes);
        }
        let args = rustc_args(&self.info.compiler);
        let key = Digest::of_json(&(&self.info.identity, SOURCES, &args));
        let volumes = Volumes::open(&self.launcher.engine, &self.config.checkout, key, |new| {
            self.toolchain.compile_supervisor(&self.launcher, &self.image, new, &args)?;
            let shared = vec![COPY.into(), TARGET.into(), format!("{TARGET}/tmp")];
            Supervisor::new(self.launch(new, Role::Build, VolumeAccess::Load)?).share_dirs(shared)
        })?;
        Ok(self.volumes.get_or_init(|| volumes))
    }

    fn launch(&self, volumes: &Volumes, role: Role, access: VolumeAccess) -> Result<Channel> {
        let user = if access == VolumeAccess::Load { OWNER } else { &self.toolchain.user };
        let spec = ContainerSpec {
            role,
            variables: vec![format!("PATH={}/bin:{}", self.toolchain.sysroot, self.image.path)],
            mounts: volumes.mounts(access),

            ..self.image.spec(user, &[&format!("{TOOLS}/{}/supervisor", toolchain::DIR)])
        };
        self.launcher.launch(spec, async { Ok(()) }.boxed())
    }

    fn scan_copy(&self, builder: &mut Supervisor) -> Result<VolumeSync> {
        VolumeSync::scan(builder, &self.config.copy, COPY, self.volumes()?.record_path("copy"))
    }

    /// Syncs the vendor volume if the host's directory has changed. No build or test can write to that volume.
    fn sync_vendor(&self) -> Result<()> {
        // Cargo replaces the whole of a crate's directory, so the files inside need not be listed.
        let dirs = walkdir::WalkDir::new(&self.config.vendor).min_depth(2).max_depth(2);
        let stamps: Vec<_> = (dirs.sort_by_file_name().into_iter().flatten())
            .map(|entry| (crate::sandbox::text(entry.path()), FileStat::of(entry.path())))
            .collect();
        let volumes = self.volumes()?;
        let state = Digest::of_json(&stamps);
        let loaded = volumes.record_path("vendor-loaded");
        if stamps.is_empty() || cache::load(&loaded).as_ref() == Some(&state) {
            return Ok(());
        }
        let mut loader = Supervisor::new(self.launch(volumes, Role::Build, VolumeAccess::Load)?);
        VolumeSync::scan(&mut loader, &self.config.vendor, VENDOR, volumes.record_path("vendor"))?
            .sync(&mut loader)?;
        cache::save(&loaded, &state)
    }
}

impl Sandbox for ImageSandbox {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn can_read(&self, _: &[PathBuf]) -> bool {
        false
    }

    fn start(&self, role: Role) -> Result<Channel> {
        let may_write = self.config.may_write_to_build_cache(role);
        let access = if may_write { VolumeAccess::Build } else { VolumeAccess::Test };
        self.launch(self.volumes()?, role, access)
    }

    fn images(&self) -> Option<&dyn ServiceImages> {
        Some(&self.launcher)
    }

    fn written(&self, builder: &mut Supervisor) -> Result<Vec<String>> {
        Ok(self.scanned.borrow_mut().insert(self.scan_copy(builder)?).foreign_files())
    }

    fn sync(&self, builder: &mut Supervisor) -> Result<()> {
        self.sync_vendor()?;
        self.scanned.take().map_or_else(|| self.scan_copy(builder), Ok)?.sync(builder)
    }
}

/// Names the official image of a release. Another nightly cannot replace the user's, so none is guessed.
fn official(release: &str) -> Result<String> {
    if release.contains('-') {
        return Err(problem(
            format!(
                "this engine cannot mount your toolchain, and there is no official image of Rust \
                 {release}"
            ),
            "set `image` or `dockerfile` in .keep/config.toml, or use a stable toolchain, as in \
             `cargo +stable keep check`",
        ));
    }
    Ok(format!("rust:{release}"))
}

#[cfg(test)]
mod tests {
    use super::official;

    #[test]
    fn only_a_stable_release_has_a_default_image() {
        assert_eq!(official("1.95.0").unwrap(), "rust:1.95.0");
        assert!(official("1.97.0-nightly").is_err() && official("1.96.0-beta.3").is_err());
    }
}
