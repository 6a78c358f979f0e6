//! One container that runs a supervisor: its isolation, its limits and its life.

use std::collections::HashMap;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::engine::{self, CHECKOUT_LABEL, Engine, RUN_LABEL, engine_error};
use super::network::Network;
use crate::model::problem::problem;
use crate::os::{interrupt, locked, random_token};
use crate::sandbox::channel::{Channel, Transport};
use crate::sandbox::layout::{self, HOME};
use crate::sandbox::{PROCESS_LIMIT, RUN_AGAIN, Role, SandboxConfig};

/// The time that cleaning up waits for an engine that may be gone.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct ContainerSpec {
    pub role: Role,
    pub image: String,
    pub command: Vec<String>,
    /// The user, as `UID:GID`.
    pub user: String,
    pub variables: Vec<String>,
    pub mounts: Vec<Mount>,
    /// Directories to cover with an empty one.
    pub hidden: Vec<String>,
}

/// Starts the containers of one run, and removes those that earlier runs left.
pub struct Launcher {
    pub engine: Engine,
    pub network: Network,
    label: String,
    /// The memory limit for tests and for each service, in MiB.
    memory: u32,
    run: String,
    stale_removal: Mutex<Option<JoinHandle<()>>>,
}

impl Launcher {
    pub fn new(engine: Engine, config: &SandboxConfig) -> Result<Self> {
        Ok(Self {
            engine,
            network: Network::default(),
            label: config.checkout.label.clone(),
            memory: config.memory,
            run: random_token()?,
            stale_removal: Mutex::new(None),
        })
    }

    /// Starts a supervisor without waiting for it. `image_ready` is awaited before the container is made.
    pub fn launch(
        &self,
        spec: ContainerSpec,
        image_ready: BoxFuture<'static, Result<()>>,
    ) -> Result<Channel> {
        let Engine { docker, runtime, .. } = &self.engine;
        locked(&self.stale_removal).get_or_insert_with(|| {
            let docker = docker.clone();
            let label = self.label.clone();
            let run = self.run.clone();
            runtime.spawn(async move {
                drop(engine::remove_containers(&docker, &label, Some(&run)).await)
            })
        });

        let name = self.new_name()?;
        let (requests, unsent) = unbounded_channel();
        let (received, replies) = mpsc::sync_channel(1024);
        let role = spec.role;
        let mut body = self.body(spec);
        let permit = match role {
            Role::Gateway => self.network.create(&name, &mut body),
            _ => self.network.join(&mut body),
        };
        let docker = docker.clone();
        let task_name = name.clone();
        let starting = runtime.spawn(async move {
            let started = async {
                let _permit = permit.await;
                image_ready.await?;
                start(&docker, &task_name, body, unsent, received.clone()).await
            };
            if let Err(error) = started.await {
                let _ = received.send(Err(error));
            }
        });
        let container = Container::new(&self.engine, &name, starting);
        Ok(Channel::new(replies, Box::new(ContainerTransport { requests, container })))
    }

    pub fn new_name(&self) -> Result<String> {
        Ok(format!("cargo-keep-{}-{}", self.label, &random_token()?[..8]))
    }

    pub fn body(&self, spec: ContainerSpec) -> ContainerCreateBody {
        let info = &self.engine.info;
        let mounts_host = spec.mounts.iter().any(|mount| mount.typ == Some(MountType::BIND));
        let memory = spec.role.memory_limit(self.memory);
        let scratch = layout::scratch_dirs(spec.role).into_iter();
        // Podman would otherwise fill a tmpfs with the files that it covers.
        let empty = if info.is_podman { ",notmpcopyup" } else { "" };
        let scratch = scratch.map(|dir| (dir, format!("rw,exec,mode=1777{empty}")));
        let hidden = spec.hidden.into_iter().map(|dir| (dir, format!("ro{empty}")));
        let mut security = vec!["no-new-privileges".to_owned()];
        // Relabelling would alter the host's own directories, and fails on those that the user does not own.
        if mounts_host && info.selinux {
            security.push("label=disable".into());
        }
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
                security_opt: Some(security),
                userns_mode: (mounts_host && info.remaps_users).then(|| "host".into()),
                memory: Some(i64::from(memory) << 20),
                memory_swap: Some(i64::from(memory) << 20),
                pids_limit: Some(PROCESS_LIMIT.into()),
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
        let stale_removal = locked(&self.stale_removal).take();
        let cleanup = async {
            if let Some(stale_removal) = stale_removal {
                let _ = stale_removal.await;
            }
            // An engine may have refused to remove the gateway while others were still on its network.
            if self.network.mode().is_some() {
                let _ = engine::remove_containers(&self.engine.docker, &self.label, None).await;
            }
        };
        self.engine.block_on_within(CLEANUP_TIMEOUT, cleanup);
    }
}

/// Starts a container. It attaches first, so that no output is lost however soon the container ends.
async fn start(
    docker: &Docker,
    name: &str,
    body: ContainerCreateBody,
    mut unsent: UnboundedReceiver<Vec<u8>>,
    received: SyncSender<Result<Vec<u8>>>,
) -> Result<()> {
    let failed = |doing| move |error| engine_error(doing, &error);
    engine::create_container(docker, name, body).await.map_err(failed("create a container"))?;
    let mut attached =
        engine::attach(docker, name, true).await.map_err(failed("attach to a container"))?;
    engine::start_container(docker, name).await.map_err(failed("start a container"))?;

    tokio::spawn(async move {
        while let Some(bytes) = unsent.recv().await {
            attached.input.write_all(&bytes).await?;
        }
        attached.input.shutdown().await
    });
    tokio::spawn(async move {
        let mut stderr = String::new();
        let deliver = |reply| tokio::task::block_in_place(|| received.send(reply).is_ok());
        while let Some(Ok(output)) = attached.output.next().await {
            match output {
                LogOutput::StdErr { message } if stderr.len() < 4096 => {
                    stderr += &String::from_utf8_lossy(&message)
                }
                LogOutput::StdErr { .. } => {}
                other if deliver(Ok(other.as_ref().to_vec())) => {}
                _ => return,
            }
        }
        let message = format!(
            "the container engine went away, or the container was stopped, in the middle of the \
             run\n{stderr}"
        );
        deliver(Err(problem(message.trim_end(), RUN_AGAIN)));
    });
    Ok(())
}

/// A container that is removed when this is dropped, or when a signal arrives.
pub struct Container {
    remove: Option<Arc<dyn Fn() + Send + Sync>>,
    _guard: interrupt::SignalGuard,
}

impl Container {
    pub fn new(engine: &Engine, name: &str, starting: JoinHandle<()>) -> Self {
        let engine = engine.clone();
        let name = name.to_owned();
        let starting = Mutex::new(Some(starting));
        let remove = Arc::new(move || {
            let mut starting = locked(&starting);
            engine.block_on_within(CLEANUP_TIMEOUT, async {
                // One that is still being made would appear after it was removed.
                if let Some(starting) = starting.take() {
                    let _ = starting.await;
                }
                engine::remove_container(&engine.docker, &name).await
            });
        });
        Self { remove: Some(remove.clone()), _guard: interrupt::SignalGuard::new(move || remove()) }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let Some(remove) = &self.remove {
            remove();
        }
    }
}

struct ContainerTransport {
    // Dropped first, so that the container's input stays open until it is removed.
    container: Container,
    requests: UnboundedSender<Vec<u8>>,
}

impl Transport for ContainerTransport {
    fn send(&mut self, bytes: Vec<u8>) {
        let _ = self.requests.send(bytes);
    }

    fn ended_cleanly(&mut self) {
        self.container.remove = None;
    }
}
