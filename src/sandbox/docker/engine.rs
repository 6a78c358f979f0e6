//! A connection to a container engine, and the calls to it that several modules make.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::container::AttachContainerResults;
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptionsBuilder, CreateContainerOptionsBuilder, ListContainersOptionsBuilder,
    ListImagesOptionsBuilder, ListVolumesOptionsBuilder, RemoveContainerOptionsBuilder,
    RemoveImageOptions, RemoveVolumeOptions,
};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use super::endpoint;
use crate::model::digest::Digest;
use crate::model::path;
use crate::model::problem::{NoEngine, problem};
use crate::os::file_stat::FileStat;
use crate::os::home::UserDirs;
use crate::os::{cache, debug_log};

/// The label on all that we make. Its value names the checkout's cache.
pub const CHECKOUT_LABEL: &str = "cargo-keep.checkout";
/// The label on containers. Its value names one run.
pub const RUN_LABEL: &str = "cargo-keep.run";

/// The time limit of one call, which is bollard's default for every other kind of endpoint.
const CALL_SECONDS: u64 = 120;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EngineInfo {
    pub version: String,
    pub is_podman: bool,
    /// Container root is the user who runs the engine.
    pub rootless: bool,
    /// Container users are remapped to ids that own nothing of ours.
    pub remaps_users: bool,
    pub selinux: bool,
    /// The engine runs on this machine and not in a VM, so it can mount our directories.
    pub shares_files: bool,
}

#[derive(Clone)]
pub struct Engine {
    pub(super) docker: Docker,
    pub(super) runtime: Arc<Runtime>,
    pub endpoint: String,
    pub info: EngineInfo,
}

impl Engine {
    pub fn connect(home: &UserDirs) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = Arc::new(runtime.context("cannot start a thread")?);
        let mut tried = Vec::new();
        for endpoint in endpoint::candidates()? {
            let connect = logged("connect", ping(&endpoint, home));
            let answer = async { tokio::time::timeout(Duration::from_secs(15), connect).await };
            match runtime.block_on(answer).unwrap_or_else(|_| Err("it does not answer".into())) {
                Ok((docker, info)) => return Ok(Self { docker, runtime, endpoint, info }),
                Err(why) => tried.push(format!("{endpoint}: {why}")),
            }
        }
        Err(NoEngine { tried }.into())
    }

    /// Runs `work` to its end. Returns `None` if that takes longer than `timeout`.
    pub(super) fn block_on_within<T>(
        &self,
        timeout: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(timeout, work).await }).ok()
    }

    /// Runs `work` to its end. `doing` completes "the container engine could not".
    pub(super) fn perform<T>(
        &self,
        doing: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T> {
        self.runtime.block_on(work).map_err(|error| engine_error(doing, &error))
    }

    /// Removes the containers, volumes and images of one checkout, and counts them.
    pub fn remove_all(&self, label: &str) -> Result<usize> {
        let docker = &self.docker;
        let removal = async {
            let containers = remove_containers(docker, label, None).await?;
            let volumes = remove_volumes(docker, label).await?;
            Ok(containers + volumes + remove_images(docker, label, None).await?)
        };
        self.perform("remove what it holds for this project", removal)
    }
}

/// Makes a call to the engine, and records it in the debug log. Every call goes through this.
pub(super) async fn logged<T, E>(
    what: &str,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let started = Instant::now();
    let result = call.await;
    debug_log::log_call(&format!("engine: {what}"), started, result.is_ok());
    result
}

pub(super) async fn create_container(
    docker: &Docker,
    name: &str,
    body: ContainerCreateBody,
) -> Result<(), Error> {
    let options = CreateContainerOptionsBuilder::new().name(name).build();
    logged(&format!("create {name}"), docker.create_container(Some(options), body)).await.map(drop)
}

pub(super) async fn attach(
    docker: &Docker,
    name: &str,
    with_stdin: bool,
) -> Result<AttachContainerResults, Error> {
    let options = AttachContainerOptionsBuilder::new().stream(true).stdout(true).stderr(true);
    let options = options.stdin(with_stdin).build();
    logged(&format!("attach to {name}"), docker.attach_container(name, Some(options))).await
}

pub(super) async fn start_container(docker: &Docker, name: &str) -> Result<(), Error> {
    logged(&format!("start {name}"), docker.start_container(name, None)).await
}

async fn ping(endpoint: &str, home: &UserDirs) -> Result<(Docker, EngineInfo), String> {
    let socket = endpoint::socket(endpoint);
    if let Some(why) = endpoint::unusable_reason(endpoint) {
        return Err(why);
    }
    let docker = if endpoint.starts_with("https://") {
        let [key, cert, ca] =
            ["key.pem", "cert.pem", "ca.pem"].map(|name| endpoint::certificates().join(name));
        Docker::connect_with_ssl(
            endpoint,
            &key,
            &cert,
            &ca,
            CALL_SECONDS,
            bollard::API_DEFAULT_VERSION,
        )
    } else {
        Docker::connect_with_host(endpoint)
    };
    // The cause of a failed handshake is at the end of the chain.
    let describe = |error: Error| format!("{:#}", anyhow::Error::from(error));
    let docker = docker.map_err(describe)?;
    // Asking is slow, and the answer holds for as long as the daemon keeps its socket.
    let key = socket.map(|socket| Digest::of_json(&(endpoint, FileStat::of(socket))));
    let saved = key.map(|key| home.tools().join(format!("engine-{}", key.short())));
    if let Some(info) = saved.as_deref().and_then(cache::load) {
        logged("ping", docker.ping()).await.map_err(describe)?;
        return Ok((docker, info));
    }
    let info = logged("info", docker.info()).await.map_err(describe)?;
    let has =
        |name: &str| info.security_options.iter().flatten().any(|option| option.contains(name));
    let same_machine = info.name.as_deref() == rustix::system::uname().nodename().to_str().ok();
    // The Docker snap has a /usr of its own, and NixOS has no linker there.
    let is_snap = info.docker_root_dir.as_ref().is_some_and(|dir| dir.starts_with("/var/snap/"));
    let has_our_usr = !is_snap && !Path::new("/etc/NIXOS").exists();
    let parts = logged("version", docker.version()).await.ok().and_then(|it| it.components);
    let info = EngineInfo {
        is_podman: parts.iter().flatten().any(|part| part.name.contains("Podman")),
        version: info.server_version.clone().unwrap_or_default(),
        rootless: has("name=rootless"),
        remaps_users: has("name=userns"),
        selinux: has("name=selinux"),
        shares_files: cfg!(target_os = "linux") && socket.is_some() && same_machine && has_our_usr,
    };
    // If this fails, so will the next write to the cache, with a better account of why.
    let _ = saved.map(|path| cache::save(&path, &info));
    Ok((docker, info))
}

fn labelled(label: &str) -> HashMap<&'static str, Vec<String>> {
    HashMap::from([("label", vec![format!("{CHECKOUT_LABEL}={label}")])])
}

pub(super) async fn list_volumes(docker: &Docker, label: &str) -> Result<Vec<String>, Error> {
    let options = ListVolumesOptionsBuilder::new().filters(&labelled(label)).build();
    let found = logged("list volumes", docker.list_volumes(Some(options))).await?;
    Ok(found.volumes.into_iter().flatten().map(|volume| volume.name).collect())
}

pub(super) async fn remove_volumes(docker: &Docker, label: &str) -> Result<usize, Error> {
    let names = list_volumes(docker, label).await?;
    for name in &names {
        let removal = until_gone(|| docker.remove_volume(name, None::<RemoveVolumeOptions>));
        logged(&format!("remove volume {name}"), removal).await?;
    }
    Ok(names.len())
}

/// Removes the tags that we gave, other than `except`, and with them each image that has no other. The label
/// alone proves nothing: it stays on an image that the user tags, or builds upon.
pub(super) async fn remove_images(
    docker: &Docker,
    label: &str,
    except: Option<&str>,
) -> Result<usize, Error> {
    let options = ListImagesOptionsBuilder::new().filters(&labelled(label)).build();
    let images = logged("list images", docker.list_images(Some(options))).await?;
    let is_ours = |tag: &&String| {
        // Podman puts a registry in front.
        let tag = path::file_name(tag);
        tag.starts_with("cargo-keep-") && tag.contains(&format!(":{label}-")) && Some(tag) != except
    };
    let tags: BTreeSet<_> =
        images.iter().flat_map(|image| &image.repo_tags).filter(is_ours).collect();
    for tag in &tags {
        logged("remove image", docker.remove_image(tag, None::<RemoveImageOptions>, None)).await?;
    }
    Ok(tags.len())
}

/// Removes a checkout's containers, other than those of the run `except`.
pub(super) async fn remove_containers(
    docker: &Docker,
    label: &str,
    except: Option<&str>,
) -> Result<usize, Error> {
    let options = ListContainersOptionsBuilder::new().all(true).filters(&labelled(label)).build();
    let mut attempts = 0;
    let mut found = loop {
        match logged("list containers", docker.list_containers(Some(options.clone()))).await {
            // A container that ends under Podman passes through a state that bollard cannot read.
            Err(Error::JsonDataError { .. }) if attempts < 200 => attempts += 1,
            other => break other?,
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    found.retain(|container| {
        let run = container.labels.as_ref().and_then(|labels| labels.get(RUN_LABEL));
        except.is_none() || run.map(String::as_str) != except
    });
    for id in found.iter().filter_map(|container| container.id.as_deref()) {
        remove_container(docker, id).await?;
    }
    Ok(found.len())
}

/// Removes a container and waits until it is gone, even if the engine had begun to remove it already.
pub(super) async fn remove_container(docker: &Docker, id: &str) -> Result<(), Error> {
    let options = || RemoveContainerOptionsBuilder::new().force(true).v(true).build();
    logged(&format!("remove {id}"), until_gone(|| docker.remove_container(id, Some(options()))))
        .await
}

/// Retries a removal while it conflicts, which means that a container is still being removed.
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

pub(super) fn engine_error(doing: &str, error: &dyn std::fmt::Display) -> anyhow::Error {
    let error = error.to_string();
    let help = if error.contains("bind source path does not exist") {
        "this engine cannot see your files; set `image = \"rust\"` in .keep/config.toml"
    } else if error.contains("no space left") {
        crate::model::problem::DISK_FULL
    } else {
        crate::sandbox::RUN_AGAIN
    };
    problem(format!("the container engine could not {doing}: {error}"), help)
}
