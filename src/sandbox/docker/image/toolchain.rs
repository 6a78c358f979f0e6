//! The Rust toolchain inside an image.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tar::EntryType;

use super::volumes::{VolumeAccess, Volumes};
use super::{Image, TOOLS};
use crate::model::digest::Digest;
use crate::model::event::{Event, Observer};
use crate::model::problem::problem;
use crate::os::home::UserDirs;
use crate::os::{cache, tar_header};
use crate::sandbox::docker::container::{ContainerSpec, Launcher};
use crate::sandbox::docker::oneshot::{self, OneshotOutcome, Upload};
use crate::sandbox::{Compiler, supervisor_build};

const NOBODY: &str = "65534:65534";

/// An image's toolchain. Its paths are in the image, and bypass rustup's proxies, which would try to
/// download what a toolchain file names.
#[derive(Serialize, Deserialize)]
pub struct ImageToolchain {
    pub sysroot: String,
    pub rustc: String,
    pub cargo: String,
    pub compiler: Compiler,
    /// The user who builds and tests: `nobody`, unless only the image's own user can reach the toolchain.
    pub user: String,
}

impl ImageToolchain {
    /// Finds the toolchain, once for each image.
    pub fn of(
        launcher: &Launcher,
        image: &Image,
        home: &UserDirs,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let key = Digest::of_json(&(&image.id, launcher.engine.info.rootless));
        cache::get_or_compute(&home.tools().join(format!("image-{}", key.short())), || {
            observer.notify(Event::Preparing(&image.title));
            Self::find(launcher, image)
        })
    }

    fn find(launcher: &Launcher, image: &Image) -> Result<Self> {
        let ask =
            |user: &str, command: &[&str]| oneshot::run(launcher, image.spec(user, command), None);
        let lacks = |tool: &str, why: &str| {
            problem(
                format!("the {} has no `{tool}` that works: {why}", image.title),
                "use an image with cargo, rustc and a linker on its PATH, such as `rust`",
            )
        };
        let printed = ask(&image.user, &["rustc", "--print=sysroot", "--print=cfg"])?
            .stdout_or(|why| lacks("rustc", why))?;
        let (sysroot, cfg) =
            printed.split_once('\n').ok_or_else(|| lacks("rustc", "it names no sysroot"))?;

        let rustc = format!("{sysroot}/bin/rustc");
        let (user, version) = match ask(NOBODY, &[&rustc, "-vV"])? {
            version @ OneshotOutcome::Succeeded(_) => (NOBODY, version),
            OneshotOutcome::Failed(_) => (image.user.as_str(), ask(&image.user, &[&rustc, "-vV"])?),
        };
        let compiler = Compiler::parse(&version.stdout_or(|why| lacks("rustc", why))?, cfg)?;

        let mut cargo = format!("{sysroot}/bin/cargo");
        if let OneshotOutcome::Failed(_) = ask(user, &[&cargo, "-V"])? {
            // Some distributions install the two apart.
            cargo = "cargo".to_owned();
            ask(user, &[&cargo, "-V"])?.stdout_or(|why| lacks("cargo", why))?;
        }
        Ok(Self { sysroot: sysroot.to_owned(), rustc, cargo, compiler, user: user.to_owned() })
    }

    /// Compiles the supervisor into the tools volume, which no later container can write to.
    pub fn compile_supervisor(
        &self,
        launcher: &Launcher,
        image: &Image,
        volumes: &Volumes,
        args: &[&str],
    ) -> Result<()> {
        let command = [&[self.rustc.as_str()], args].concat();
        let spec = ContainerSpec {
            mounts: volumes.mounts(VolumeAccess::Compile),
            ..image.spec(&self.user, &command)
        };
        let archive = sources().context("cannot pack the test supervisor")?;
        let upload = Upload { volume: TOOLS, archive, working_dir: format!("{TOOLS}/{DIR}") };
        let failed = |why: &str| {
            problem(
                format!("cannot compile the test supervisor in the {}:\n{why}", image.title),
                "check that the engine's disk has room, and that `cargo build` works in that image",
            )
        };
        oneshot::run(launcher, spec, Some(upload))?.stdout_or(failed).map(drop)
    }
}

/// The directory in the tools volume in which the supervisor is compiled.
pub const DIR: &str = "build";

fn sources() -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut tar_header(EntryType::Directory, 0o777, 0), DIR, std::io::empty())?;
    for (name, text) in supervisor_build::SOURCES {
        let mut header = tar_header(EntryType::Regular, 0o644, text.len());
        archive.append_data(&mut header, format!("{DIR}/{name}"), text.as_bytes())?;
    }
    archive.into_inner()
}
