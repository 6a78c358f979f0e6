//! The Rust toolchain inside an image.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::volumes::{Access, Volumes};
use super::{Image, TOOLS};
use crate::model::digest::Digest;
use crate::model::event::{Event, Observer};
use crate::model::problem::problem;
use crate::os::cache;
use crate::os::home::UserDirs;
use crate::sandbox::docker::container::{Launcher, Spec};
use crate::sandbox::docker::errand::{self, Upload};
use crate::sandbox::{Compiler, program};

const NOBODY: &str = "65534:65534";

/// Its paths lead past rustup's proxies, which would try to download what a toolchain file names.
#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub sysroot: String,
    pub rustc: String,
    pub cargo: String,
    pub compiler: Compiler,
    /// Who builds and tests: nobody, unless only the image's own user can reach the toolchain.
    pub user: String,
}

impl Toolchain {
    /// Asks once for each image.
    pub fn of(
        launcher: &Launcher,
        image: &Image,
        home: &UserDirs,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let key = Digest::of_json(&(&image.id, launcher.engine.info.rootless));
        cache::remembered(&home.tools().join(format!("image-{}", key.short())), || {
            observer.notify(Event::Preparing(&image.title));
            Self::find(launcher, image)
        })
    }

    fn find(launcher: &Launcher, image: &Image) -> Result<Self> {
        let ask =
            |user: &str, command: &[&str]| errand::run(launcher, image.spec(user, command), None);
        let lacks = |tool: &str, why: String| {
            problem(
                format!("the {} has no `{tool}` that works: {}", image.title, why.trim()),
                "use an image with cargo, rustc and a linker on its PATH, such as `rust`",
            )
        };
        let printed = ask(&image.user, &["rustc", "--print=sysroot", "--print=cfg"])?
            .map_err(|why| lacks("rustc", why))?;
        let (sysroot, cfg) =
            printed.split_once('\n').ok_or_else(|| lacks("rustc", "it names no sysroot".into()))?;

        let rustc = format!("{sysroot}/bin/rustc");
        let (user, version) = match ask(NOBODY, &[&rustc, "-vV"])? {
            Ok(version) => (NOBODY, Ok(version)),
            Err(_) => (image.user.as_str(), ask(&image.user, &[&rustc, "-vV"])?),
        };
        let compiler = Compiler::parse(&version.map_err(|why| lacks("rustc", why))?, cfg)?;

        let mut cargo = format!("{sysroot}/bin/cargo");
        if ask(user, &[&cargo, "-V"])?.is_err() {
            // Some distributions install the two apart.
            cargo = "cargo".to_owned();
            ask(user, &[&cargo, "-V"])?.map_err(|why| lacks("cargo", why))?;
        }
        Ok(Self { sysroot: sysroot.to_owned(), rustc, cargo, compiler, user: user.to_owned() })
    }

    /// Leaves it in the tools volume, which no later container can write to.
    pub fn compile_supervisor(
        &self,
        launcher: &Launcher,
        image: &Image,
        volumes: &Volumes,
    ) -> Result<()> {
        let command = [&[self.rustc.as_str()], program::RUSTC_ARGS].concat();
        let spec =
            Spec { mounts: volumes.mounts(Access::Compile), ..image.spec(&self.user, &command) };
        let archive = sources().context("cannot pack the test supervisor")?;
        let upload = Upload { volume: TOOLS, archive, work_in: format!("{TOOLS}/{DIR}") };
        errand::run(launcher, spec, Some(upload))?.map(drop).map_err(|why| {
            problem(
                format!(
                    "cannot compile the test supervisor in the {}:\n{}",
                    image.title,
                    why.trim()
                ),
                "check that the engine's disk has room, and that `cargo build` works in that image",
            )
        })
    }
}

/// The directory in the tools volume in which the supervisor is compiled.
pub const DIR: &str = "build";

fn sources() -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |kind, mode, path: String, text: &str| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes())
    };
    add(tar::EntryType::Directory, 0o777, DIR.to_owned(), "")?;
    for (name, text) in program::SOURCES {
        add(tar::EntryType::Regular, 0o644, format!("{DIR}/{name}"), text)?;
    }
    archive.into_inner()
}
