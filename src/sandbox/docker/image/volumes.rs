//! A checkout's volumes. There is one set at a time, so an image that is replaced leaves no cache behind.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use bollard::models::{Mount, MountType, MountVolumeOptions, VolumeCreateRequest};

use super::TOOLS;
use crate::model::digest::Digest;
use crate::model::path;
use crate::os::home::CheckoutDirs;
use crate::os::{cache, file, random_token};
use crate::sandbox::docker::container::{COPY, TARGET, VENDOR};
use crate::sandbox::docker::engine::{self, CHECKOUT_LABEL, Engine, fault};

const DIRS: [&str; 4] = [TOOLS, COPY, TARGET, VENDOR];

/// What a container is for, which decides where it may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Compile,
    Load,
    Build,
    Test,
}

impl Access {
    fn writable(self) -> &'static [&'static str] {
        match self {
            Self::Compile => &[TOOLS],
            Self::Load => &[COPY, TARGET, VENDOR],
            Self::Build => &[COPY, TARGET],
            Self::Test => &[COPY],
        }
    }
}

pub struct Volumes {
    label: String,
    /// Part of each name, so that our notes on one set are never taken to describe another.
    token: String,
    notes: PathBuf,
}

impl Volumes {
    /// The set that was made for `key`, if all of it is still there; else a new one, given to `prepare`.
    pub fn open(
        engine: &Engine,
        checkout: &CheckoutDirs,
        key: Digest,
        prepare: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let Engine { docker, runtime, .. } = engine;
        let (label, notes) = (&checkout.label, checkout.cache.join("volumes"));
        let set = |token| Self { label: label.clone(), token, notes: notes.clone() };
        let receipt = notes.join("ready");
        if let Some((_, token)) = cache::load(&receipt).filter(|(of, _): &(Digest, _)| *of == key) {
            let (saved, held) = (set(token), runtime.block_on(engine::volumes(docker, label)));
            let held = held.map_err(|error| fault("list its volumes", &error))?;
            if DIRS.iter().all(|dir| held.contains(&saved.name(dir))) {
                return Ok(saved);
            }
        }

        file::remove(&notes)?;
        let new = set(random_token()?[..8].to_owned());
        let replacement = async {
            engine::sweep(docker, label, None).await?;
            engine::remove_volumes(docker, label).await?;
            for dir in DIRS {
                let (name, labels) = (Some(new.name(dir)), Some(new.labels()));
                docker
                    .create_volume(VolumeCreateRequest { name, labels, ..<_>::default() })
                    .await?;
            }
            Ok::<_, bollard::errors::Error>(())
        };
        runtime.block_on(replacement).map_err(|error| fault("make a volume", &error))?;
        prepare(&new)?;
        cache::save(&receipt, &(key, &new.token))?;
        Ok(new)
    }

    /// A file on the host that is removed when this set is replaced.
    pub fn note(&self, name: &str) -> PathBuf {
        self.notes.join(name)
    }

    pub fn mounts(&self, access: Access) -> Vec<Mount> {
        let mount = |dir: &str| Mount {
            typ: Some(MountType::VOLUME),
            source: Some(self.name(dir)),
            target: Some(dir.to_owned()),
            read_only: Some(!access.writable().contains(&dir)),
            volume_options: Some(MountVolumeOptions {
                no_copy: Some(true),
                labels: Some(self.labels()),
                ..MountVolumeOptions::default()
            }),
            ..Mount::default()
        };
        // Podman gives a volume to the first user who mounts it, and the others must go to the loader.
        if access == Access::Compile { vec![mount(TOOLS)] } else { DIRS.map(mount).into() }
    }

    fn name(&self, dir: &str) -> String {
        format!("cargo-keep-{}-{}-{}", self.label, self.token, path::file_name(dir))
    }

    fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(CHECKOUT_LABEL.to_owned(), self.label.clone())])
    }
}
