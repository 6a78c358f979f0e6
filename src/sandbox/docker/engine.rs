//! A connection to an engine, and the removal of what we made there.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{
    ListContainersOptionsBuilder, ListImagesOptionsBuilder, ListVolumesOptionsBuilder,
    RemoveContainerOptionsBuilder, RemoveImageOptions, RemoveVolumeOptions,
};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use super::endpoint;
use crate::model::digest::Digest;
use crate::model::path;
use crate::model::problem::{NoEngine, problem};
use crate::os::cache;
use crate::os::file_stat::FileStat;
use crate::os::home::UserDirs;

/// On all that we make. Its value names the checkout's cache.
pub const CHECKOUT_LABEL: &str = "cargo-keep.checkout";
/// On containers. Its value names one run.
pub const RUN_LABEL: &str = "cargo-keep.run";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EngineFacts {
    pub version: String,
    /// Container root is the user who runs the engine.
    pub rootless: bool,
    /// Container users are remapped to ids that own nothing of ours.
    pub remaps_users: bool,
    pub selinux: bool,
    /// It runs on this machine and not in a VM, so it can mount our directories.
    pub shares_files: bool,
}

#[derive(Clone)]
pub struct Engine {
    pub(super) docker: Docker,
    pub(super) runtime: Arc<Runtime>,
    pub endpoint: String,
    pub info: EngineFacts,
}

impl Engine {
    pub fn connect(home: &UserDirs) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = Arc::new(runtime.context("cannot start a thread")?);
        let mut tried = Vec::new();
        for endpoint in endpoint::candidates()? {
            let greeting = async {
                tokio::time::timeout(Duration::from_secs(15), greet(&endpoint, home)).await
            };
            match runtime.block_on(greeting).unwrap_or_else(|_| Err("it does not answer".into())) {
                Ok((docker, info)) => return Ok(Self { docker, runtime, endpoint, info }),
                Err(why) => tried.push(format!("{endpoint}: {why}")),
            }
        }
        Err(NoEngine { tried }.into())
    }

    /// Removes the containers, volumes and images of one checkout, and counts them.
    pub fn remove_all(&self, label: &str) -> Result<usize> {
        let docker = &self.docker;
        let removal = async {
            let removed = sweep(docker, label, None).await? + remove_volumes(docker, label).await?;
            Ok::<_, Error>(removed + remove_images(docker, label, None).await?)
        };
        self.runtime
            .block_on(removal)
            .map_err(|error| fault("remove what it holds for this project", &error))
    }
}

async fn greet(endpoint: &str, home: &UserDirs) -> Result<(Docker, EngineFacts), String> {
    let socket = endpoint::socket(endpoint);
    if let Some(fault) = endpoint::fault(endpoint) {
        return Err(fault);
    }
    let docker = Docker::connect_with_host(endpoint).map_err(|error| error.to_string())?;
    // Asking is slow, and the answer holds for as long as the daemon keeps its socket.
    let key = socket.map(|socket| Digest::of_json(&(endpoint, FileStat::of(socket))));
    let saved = key.map(|key| home.tools().join(format!("engine-{}", key.short())));
    if let Some(info) = saved.as_deref().and_then(cache::load) {
        docker.ping().await.map_err(|error| error.to_string())?;
        return Ok((docker, info));
    }
    let info = docker.info().await.map_err(|error| error.to_string())?;
    let has =
        |name: &str| info.security_options.iter().flatten().any(|option| option.contains(name));
    let same_machine = info.name.as_deref() == rustix::system::uname().nodename().to_str().ok();
    let info = EngineFacts {
        version: info.server_version.clone().unwrap_or_default(),
        rootless: has("name=rootless"),
        remaps_users: has("name=userns"),
        selinux: has("name=selinux"),
        shares_files: cfg!(target_os = "linux") && socket.is_some() && same_machine,
    };
    // If this fails, so will the next write to the cache, with a better account of why.
    let _ = saved.map(|path| cache::save(&path, &info));
    Ok((docker, info))
}

fn labelled(label: &str) -> HashMap<&'static str, Vec<String>> {
    HashMap::from([("label", vec![format!("{CHECKOUT_LABEL}={label}")])])
}

pub(super) async fn volumes(docker: &Docker, label: &str) -> Result<Vec<String>, Error> {
    let options = ListVolumesOptionsBuilder::new().filters(&labelled(label)).build();
    let found = docker.list_volumes(Some(options)).await?.volumes.unwrap_or_default();
    Ok(found.into_iter().map(|volume| volume.name).collect())
}

pub(super) async fn remove_volumes(docker: &Docker, label: &str) -> Result<usize, Error> {
    let names = volumes(docker, label).await?;
    for name in &names {
        until_gone(|| docker.remove_volume(name, None::<RemoveVolumeOptions>)).await?;
    }
    Ok(names.len())
}

/// Removes the tags that we gave, but for `spared`, and with them each image that has no other. The label
/// alone proves nothing: it stays on an image that the user tags, or builds upon.
pub(super) async fn remove_images(
    docker: &Docker,
    label: &str,
    spared: Option<&str>,
) -> Result<usize, Error> {
    let options = ListImagesOptionsBuilder::new().filters(&labelled(label)).build();
    let images = docker.list_images(Some(options)).await?;
    let is_ours = |tag: &&String| {
        // Podman puts a registry in front.
        let tag = path::file_name(tag);
        tag.starts_with("cargo-keep-") && tag.contains(&format!(":{label}-")) && Some(tag) != spared
    };
    let tags: BTreeSet<_> = images.iter().flat_map(|it| &it.repo_tags).filter(is_ours).collect();
    for tag in &tags {
        docker.remove_image(tag, None::<RemoveImageOptions>, None).await?;
    }
    Ok(tags.len())
}

/// Removes a checkout's containers, but for those of the run `spared`.
pub(super) async fn sweep(
    docker: &Docker,
    label: &str,
    spared: Option<&str>,
) -> Result<usize, Error> {
    let options = ListContainersOptionsBuilder::new().all(true).filters(&labelled(label)).build();
    let mut attempts = 0;
    let mut found = loop {
        match docker.list_containers(Some(options.clone())).await {
            // A container that ends under Podman passes through a state that bollard cannot read.
            Err(Error::JsonDataError { .. }) if attempts < 200 => attempts += 1,
            other => break other?,
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    found.retain(|container| {
        spared.is_none()
            || container.labels.as_ref().and_then(|l| l.get(RUN_LABEL)).map(String::as_str)
                != spared
    });
    for id in found.iter().filter_map(|container| container.id.as_deref()) {
        remove_container(docker, id).await?;
    }
    Ok(found.len())
}

/// Returns once it is gone, also if the engine had begun to remove it already.
pub(super) async fn remove_container(docker: &Docker, id: &str) -> Result<(), Error> {
    let options = || RemoveContainerOptionsBuilder::new().force(true).v(true).build();
    until_gone(|| docker.remove_container(id, Some(options()))).await
}

/// A conflict means that a container is on its way out, and passes.
async fn until_gone<F: Future<Output = Result<(), Error>>>(
    remove: impl Fn() -> F,
) -> Result<(), Error> {
    let mut attempts = 0;
    loop {
        match remove().await {
            Err(error) if status(&error) == Some(404) => return Ok(()),
            Err(error) if status(&error) == Some(409) && attempts < 1000 => attempts += 1,
            other => return other,
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(super) fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

pub(super) fn fault(doing: &str, error: &dyn std::fmt::Display) -> anyhow::Error {
    let error = error.to_string();
    let help = if error.contains("bind source path does not exist") {
        "this engine cannot see your files; set `image = \"rust\"` in .keep/config.toml"
    } else if error.contains("no space left") {
        crate::model::problem::DISK_FULL
    } else {
        "run it again; `cargo keep doctor` checks the engine"
    };
    problem(format!("the container engine could not {doing}: {error}"), help)
}
