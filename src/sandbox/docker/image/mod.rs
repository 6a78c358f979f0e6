//! The image environment: the toolchain is the image's, and files live in volumes, so the engine need not
//! see our file system.

mod build;
mod login;
mod pull;
mod reference;
mod replica;
mod toolchain;
mod volumes;

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use anyhow::Result;
use futures_util::FutureExt;

use super::container::{COPY, DOWNLOADS, Launcher, Spec, TARGET, VENDOR};
use super::engine::Engine;
use super::service::Starter;
use crate::model::digest::Digest;
use crate::model::event::Observer;
use crate::model::problem::problem;
use crate::model::verdict::{Environment, SandboxKind};
use crate::os::cache;
use crate::os::file_stat::FileStat;
use crate::sandbox::service::Images;
use crate::sandbox::supervisor::Supervisor;
use crate::sandbox::{
    Channel, Compiler, ImageSource, Paths, Role, Sandbox, SandboxConfig, SandboxInfo, program,
};
use replica::Replica;
use toolchain::Toolchain;
use volumes::{Access, Volumes};

const TOOLS: &str = "/keep/tools";
/// Owns new volumes. Like any user of ours it has no capabilities, and it runs nothing of the project's.
const OWNER: &str = "0:0";

/// An image that the engine holds.
struct Image {
    id: String,
    /// How messages name it.
    title: String,
    /// Its own `USER` and `PATH`.
    user: String,
    path: String,
}

impl Image {
    fn spec(&self, user: &str, command: &[&str]) -> Spec {
        Spec {
            role: Role::Build,
            image: self.id.clone(),
            command: command.iter().map(|word| (*word).to_owned()).collect(),
            user: user.to_owned(),
            variables: Vec::new(),
            mounts: Vec::new(),
            hidden: Vec::new(),
            memory: 0,
        }
    }
}

pub struct InImage {
    launcher: Launcher,
    setup: SandboxConfig,
    info: SandboxInfo,
    image: Image,
    toolchain: Toolchain,
    volumes: OnceCell<Volumes>,
    /// The copy as it was last found, until it is put right.
    surveyed: RefCell<Option<Replica>>,
}

impl InImage {
    pub fn open(engine: Engine, setup: SandboxConfig, observer: &dyn Observer) -> Result<Self> {
        let label = &setup.checkout.label;
        let image = match &setup.image {
            Some(ImageSource::Built(recipe)) => build::built(&engine, recipe, label, observer)?,
            Some(ImageSource::Named(name)) => pull::named(&engine, name, observer)?,
            None => {
                let release = Compiler::on_host(&setup.home, &setup.rustc)?.release;
                pull::named(&engine, &official(&release)?, observer)?
            }
        };
        let launcher = Launcher::new(engine, label)?;
        let toolchain = Toolchain::of(&launcher, &image, &setup.home, observer)?;
        let info = SandboxInfo {
            environment: Environment { kind: SandboxKind::Docker, detail: image.title.clone() },
            identity: Digest::of_json(&("image", &image.id, &toolchain.user)),
            build_name: "image".into(),
            compiler: toolchain.compiler.clone(),
            paths: Paths {
                copy: COPY.into(),
                target: TARGET.into(),
                downloads: DOWNLOADS.into(),
                vendor: VENDOR.into(),
                sysroot: toolchain.sysroot.clone(),
                cargo: toolchain.cargo.clone(),
                rustc: toolchain.rustc.clone(),
            },
        };
        let (volumes, surveyed) = Default::default();
        Ok(Self { launcher, setup, info, image, toolchain, volumes, surveyed })
    }

    fn volumes(&self) -> Result<&Volumes> {
        if let Some(volumes) = self.volumes.get() {
            return Ok(volumes);
        }
        let key = Digest::of_json(&(&self.info.identity, program::SOURCES, program::RUSTC_ARGS));
        let volumes = Volumes::open(&self.launcher.engine, &self.setup.checkout, key, |new| {
            self.toolchain.compile_supervisor(&self.launcher, &self.image, new)?;
            let shared = [COPY, TARGET, &format!("{TARGET}/tmp")];
            Supervisor::new(self.launch(new, Role::Build, Access::Load)?).share_dirs(&shared)
        })?;
        Ok(self.volumes.get_or_init(|| volumes))
    }

    fn launch(&self, volumes: &Volumes, role: Role, access: Access) -> Result<Channel> {
        let user = if access == Access::Load { OWNER } else { &self.toolchain.user };
        let spec = Spec {
            role,
            variables: vec![format!("PATH={}/bin:{}", self.toolchain.sysroot, self.image.path)],
            mounts: volumes.mounts(access),
            memory: self.setup.memory,
            ..self.image.spec(user, &[&format!("{TOOLS}/{}/supervisor", toolchain::DIR)])
        };
        self.launcher.launch(spec, async { Ok(()) }.boxed())
    }

    fn survey_copy(&self, builder: &mut Supervisor) -> Result<Replica> {
        Replica::survey(builder, &self.setup.copy, COPY, self.volumes()?.note("copy"))
    }

    /// No build or test can write to this volume, so it is looked at only when the host's directory has changed.
    fn sync_vendor(&self) -> Result<()> {
        // Cargo replaces the whole of a crate's directory, so the files inside need not be listed.
        let dirs = walkdir::WalkDir::new(&self.setup.vendor).min_depth(2).max_depth(2);
        let stamps: Vec<_> = (dirs.sort_by_file_name().into_iter().flatten())
            .map(|entry| (crate::sandbox::text(entry.path()), FileStat::of(entry.path())))
            .collect();
        let (volumes, state) = (self.volumes()?, Digest::of_json(&stamps));
        let loaded = volumes.note("vendor-loaded");
        if stamps.is_empty() || cache::load(&loaded).as_ref() == Some(&state) {
            return Ok(());
        }
        let mut loader = Supervisor::new(self.launch(volumes, Role::Build, Access::Load)?);
        Replica::survey(&mut loader, &self.setup.vendor, VENDOR, volumes.note("vendor"))?
            .put_right(&mut loader)?;
        cache::save(&loaded, &state)
    }
}

impl Sandbox for InImage {
    fn info(&self) -> &SandboxInfo {
        &self.info
    }

    fn can_read(&self, _: &[PathBuf]) -> bool {
        false
    }

    fn start(&self, role: Role) -> Result<Channel> {
        let access =
            if self.setup.may_write_to_build_cache(role) { Access::Build } else { Access::Test };
        self.launch(self.volumes()?, role, access)
    }

    fn images(&self) -> Option<Box<dyn Images + '_>> {
        Some(Box::new(Starter { launcher: &self.launcher, memory: self.setup.memory }))
    }

    fn written(&self, builder: &mut Supervisor) -> Result<Vec<String>> {
        Ok(self.surveyed.borrow_mut().insert(self.survey_copy(builder)?).strays())
    }

    fn sync(&self, builder: &mut Supervisor) -> Result<()> {
        self.sync_vendor()?;
        self.surveyed.take().map_or_else(|| self.survey_copy(builder), Ok)?.put_right(builder)
    }
}

/// The id of an image, which is pulled if the engine does not have it.
pub(super) fn id_of(engine: &Engine, name: &str, observer: &dyn Observer) -> Result<String> {
    pull::named(engine, name, observer).map(|image| image.id)
}

/// The official image of a release. Some other nightly is no stand-in for the user's, so none is guessed.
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
