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
use crate::sandbox::docker::engine::{self, CHECKOUT_LABEL, Engine, logged};
use crate::sandbox::layout::{COPY, TARGET, VENDOR};

const DIRS: [&str; 4] = [TOOLS, COPY, TARGET, VENDOR];

/// The purpose of a container, which decides where it may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VolumeAccess {
    Compile,
    Load,
    Build,
    Test,
}

impl VolumeAccess {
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
    /// A random part of each name, so that the records of one set are never taken to describe another.
    token: String,
    records: PathBuf,
}

impl Volumes {
    /// Opens the set that was made for `key`, if all of it is still there. Otherwise makes one and calls `prepare`.
    pub fn open(
        engine: &Engine,
        checkout: &CheckoutDirs,
        key: Digest,
        prepare: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let docker = &engine.docker;
        let label = &checkout.label;
        let records = checkout.cache.join("volumes");
        let set = |token| Self { label: label.clone(), token, records: records.clone() };
        let ready_path = records.join("ready");
        if let Some((_, token)) =
            cache::load(&ready_path).filter(|(saved_key, _): &(Digest, _)| *saved_key == key)
        {
            let saved = set(token);
            let existing =
                engine.perform("list its volumes", engine::list_volumes(docker, label))?;
            if DIRS.iter().all(|dir| existing.contains(&saved.name(dir))) {
                return Ok(saved);
            }
        }

        file::remove(&records)?;
        let new = set(random_token()?[..8].to_owned());
        engine.perform("make a volume", async {
            engine::remove_containers(docker, label, None).await?;
            engine::remove_volumes(docker, label).await?;
            for dir in DIRS {
                let labels = Some(new.labels());
                let request =
                    VolumeCreateRequest { name: Some(new.name(dir)), labels, ..<_>::default() };
                logged("create volume", docker.create_volume(request)).await?;
            }
            Ok(())
        })?;
        prepare(&new)?;
        cache::save(&ready_path, &(key, &new.token))?;
        Ok(new)
    }

    /// Names a file on the host that is removed when this set is replaced.
    pub fn record_path(&self, name: &str) -> PathBuf {
        self.records.join(name)
    }

    pub fn mounts(&self, access: VolumeAccess) -> Vec<Mount> {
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
        if access == VolumeAccess::Compile { vec![mount(TOOLS)] } else { DIRS.map(mount).into() }
    }

    fn name(&self, dir: &str) -> String {
        format!("cargo-keep-{}-{}-{}", self.label, self.token, path::file_name(dir))
    }

    fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(CHECKOUT_LABEL.to_owned(), self.label.clone())])
    }
}
