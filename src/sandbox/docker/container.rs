//! One container that runs a supervisor: its isolation, its limits and its life.

use std::collections::HashMap;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
};
use bollard::query_parameters::{AttachContainerOptionsBuilder, CreateContainerOptionsBuilder};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::engine::{self, CHECKOUT_LABEL, Engine, RUN_LABEL, fault};
use super::network::Network;
use crate::model::problem::problem;
use crate::os::{interrupt, random_token};
use crate::sandbox::Role;
use crate::sandbox::channel::{Channel, Link};

/// Where things are in every container.
pub const COPY: &str = "/keep/copy";
pub const TARGET: &str = "/keep/target";
pub const DOWNLOADS: &str = "/keep/downloads";
pub const VENDOR: &str = "/keep/vendor";
pub const HOME: &str = "/keep/home";

const PROCESS_LIMIT: i64 = 4096;
/// Compilers and linkers need far more than tests do.
const LEAST_BUILD_MEMORY_MIB: u32 = 16 << 10;

pub struct Spec {
    pub role: Role,
    pub image: String,
    pub command: Vec<String>,
    /// `UID:GID`.
    pub user: String,
    pub variables: Vec<String>,
    pub mounts: Vec<Mount>,
    /// Directories to cover with an empty one.
    pub hidden: Vec<String>,
    /// MiB for tests.
    pub memory: u32,
}

/// Starts the containers of one run, and sweeps up those that earlier runs left.
pub struct Launcher {
    pub engine: Engine,
    pub network: Network,
    label: String,
    run: String,
    sweeping: Mutex<Option<JoinHandle<()>>>,
}

impl Launcher {
    pub fn new(engine: Engine, label: &str) -> Result<Self> {
        Ok(Self {
            engine,
            network: Network::default(),
            label: label.to_owned(),
            run: random_token()?,
            sweeping: Mutex::new(None),
        })
    }

    /// Returns at once. `image_ready` is awaited before the container is made.
    pub fn launch(
        &self,
        spec: Spec,
        image_ready: BoxFuture<'static, Result<()>>,
    ) -> Result<Channel> {
        let Engine { docker, runtime, .. } = &self.engine;
        self.sweeping.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| {
            let (docker, label, run) = (docker.clone(), self.label.clone(), self.run.clone());
            runtime.spawn(async move { drop(engine::sweep(&docker, &label, Some(&run)).await) })
        });

        let name = self.new_name()?;
        let (requests, unsent) = unbounded_channel();
        let (received, replies) = mpsc::sync_channel(1024);
        let (role, mut body) = (spec.role, self.body(spec));
        let turn = match role {
            Role::Gateway => self.network.found(&name, &mut body),
            _ => self.network.join(&mut body),
        };
        let (docker, named) = (docker.clone(), name.clone());
        let starting = runtime.spawn(async move {
            let started = async {
                let _turn = turn.await;
                image_ready.await?;
                start(&docker, &named, body, unsent, received.clone()).await
            };
            if let Err(error) = started.await {
                let _ = received.send(Err(error));
            }
        });
        let container = Container::new(&self.engine, &name, starting);
        let on_signal = container.clone();
        let guard = interrupt::Guard::new(move || on_signal.remove());
        Ok(Channel {
            replies,
            link: Box::new(ContainerLink { requests, container, clean: false, _guard: guard }),
        })
    }

    pub fn new_name(&self) -> Result<String> {
        Ok(format!("cargo-keep-{}-{}", self.label, &random_token()?[..8]))
    }

    pub fn body(&self, spec: Spec) -> ContainerCreateBody {
        let info = &self.engine.info;
        let mounts_host = spec.mounts.iter().any(|mount| mount.typ == Some(MountType::BIND));
        let memory = match spec.role {
            Role::Build => spec.memory.max(LEAST_BUILD_MEMORY_MIB),
            Role::Test | Role::Gateway => spec.memory,
        };
        let mut scratch = vec!["/tmp".to_owned(), HOME.to_owned()];
        // Cargo compiles this path into tests as CARGO_TARGET_TMPDIR.
        scratch.extend((spec.role == Role::Test).then(|| format!("{TARGET}/tmp")));
        let scratch = scratch.into_iter().map(|dir| (dir, "rw,exec,mode=1777".to_owned()));
        let hidden = spec.hidden.into_iter().map(|dir| (dir, "ro".to_owned()));
        // Relabelling would alter the host's own directories, and fails on those that the user does not own.
        let security = ["no-new-privileges"]
            .into_iter()
            .chain((mounts_host && info.selinux).then_some("label=disable"));
        let mut variables = vec![format!("HOME={HOME}"), "LANG=C.UTF-8".into()];
        variables.extend(spec.variables);
        ContainerCreateBody {
            image: Some(spec.image),
            entrypoint: Some(spec.command),
            cmd: Some(Vec::new()),
            user: Some(spec.user),
            env: Some(variables),
            hostname: Some("localhost".into()),
            working_dir: Some("/".into()),
            labels: Some(HashMap::from([
                (CHECKOUT_LABEL.into(), self.label.clone()),
                (RUN_LABEL.into(), self.run.clone()),
            ])),
            // Its input closes when our connection does, however we die, and then it ends by itself.
            open_stdin: Some(true),
            stdin_once: Some(true),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            // Loopback is still there. Skipping the engine's network set-up halves the time to start.
            // It also leaves /etc/hosts empty, which only a mount from the host can make up for.
            network_disabled: Some(mounts_host),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..<_>::default() }),
            host_config: Some(HostConfig {
                network_mode: Some("none".into()),
                auto_remove: Some(true),
                readonly_rootfs: Some(true),
                cap_drop: Some(vec!["ALL".into()]),
                security_opt: Some(security.map(str::to_owned).collect()),
                userns_mode: (mounts_host && info.remaps_users).then(|| "host".into()),
                memory: Some(i64::from(memory) << 20),
                memory_swap: Some(i64::from(memory) << 20),
                pids_limit: Some(PROCESS_LIMIT),
                mounts: Some(spec.mounts),
                tmpfs: Some(scratch.chain(hidden).collect()),
                log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        }
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let sweeping = self.sweeping.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        let tidying = async {
            if let Some(sweeping) = sweeping {
                let _ = sweeping.await;
            }
            // An engine may have refused to remove the gateway while others were still on its network.
            if self.network.mode().is_some() {
                let _ = engine::sweep(&self.engine.docker, &self.label, None).await;
            }
        };
        let _ =
            self.engine.runtime.block_on(async { tokio::time::timeout(PATIENCE, tidying).await });
    }
}

/// How long tidying up waits for an engine that may be gone.
const PATIENCE: Duration = Duration::from_secs(15);

/// Attaches before it starts, so that no output is lost however soon the container ends.
async fn start(
    docker: &Docker,
    name: &str,
    body: ContainerCreateBody,
    mut unsent: UnboundedReceiver<Vec<u8>>,
    received: SyncSender<Result<Vec<u8>>>,
) -> Result<()> {
    let options = CreateContainerOptionsBuilder::new().name(name).build();
    docker
        .create_container(Some(options), body)
        .await
        .map_err(|error| fault("create a container", &error))?;
    let options = AttachContainerOptionsBuilder::new()
        .stream(true)
        .stdin(true)
        .stdout(true)
        .stderr(true)
        .build();
    let mut attached = docker
        .attach_container(name, Some(options))
        .await
        .map_err(|error| fault("attach to a container", &error))?;
    docker.start_container(name, None).await.map_err(|error| fault("start a container", &error))?;

    tokio::spawn(async move {
        while let Some(bytes) = unsent.recv().await {
            attached.input.write_all(&bytes).await?;
        }
        attached.input.shutdown().await
    });
    tokio::spawn(async move {
        let mut complaint = String::new();
        let deliver = |reply| tokio::task::block_in_place(|| received.send(reply).is_ok());
        while let Some(Ok(output)) = attached.output.next().await {
            match output {
                LogOutput::StdErr { message } if complaint.len() < 4096 => {
                    complaint += &String::from_utf8_lossy(&message)
                }
                LogOutput::StdErr { .. } => {}
                other => {
                    if !deliver(Ok(other.into_bytes().into())) {
                        return;
                    }
                }
            }
        }
        let message = format!(
            "the container engine went away, or the container was stopped, in the middle of the \
             run\n{complaint}"
        );
        deliver(Err(problem(
            message.trim_end(),
            "run it again; `cargo keep doctor` checks the engine",
        )));
    });
    Ok(())
}

#[derive(Clone)]
pub struct Container {
    engine: Engine,
    name: String,
    starting: Arc<Mutex<Option<JoinHandle<()>>>>,
}

impl Container {
    pub fn new(engine: &Engine, name: &str, starting: JoinHandle<()>) -> Self {
        let starting = Arc::new(Mutex::new(Some(starting)));
        Self { engine: engine.clone(), name: name.to_owned(), starting }
    }

    pub fn remove(&self) {
        let mut starting = self.starting.lock().unwrap_or_else(PoisonError::into_inner);
        let removal = async {
            // One that is still being made would appear after it was removed.
            if let Some(starting) = starting.take() {
                let _ = starting.await;
            }
            engine::remove_container(&self.engine.docker, &self.name).await
        };
        let _ =
            self.engine.runtime.block_on(async { tokio::time::timeout(PATIENCE, removal).await });
    }
}

struct ContainerLink {
    requests: UnboundedSender<Vec<u8>>,
    container: Container,
    clean: bool,
    _guard: interrupt::Guard,
}

impl Link for ContainerLink {
    fn send(&mut self, bytes: Vec<u8>) {
        let _ = self.requests.send(bytes);
    }

    fn ended_cleanly(&mut self) {
        self.clean = true;
    }
}

impl Drop for ContainerLink {
    fn drop(&mut self) {
        if !self.clean {
            self.container.remove();
        }
    }
}
