//! A service from an image, which runs its own entry point and needs none of our files.
//!
//! No supervisor can watch over it there. Instead it lives in the gateway's process namespace, which the
//! kernel empties when the gateway ends, and the gateway ends when this process does.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::WaitContainerOptionsBuilder;
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::sync::watch;

use super::container::{Container, ContainerSpec, Launcher};
use super::engine::{self, Engine, engine_error, logged};
use crate::model::event::Observer;
use crate::os::locked;
use crate::sandbox::service::{ServiceHandle, ServiceImages};
use crate::sandbox::supervisor::ProcessEnd;

/// The capabilities that an entry point needs to start as root, prepare its directories and become another
/// user. An engine grants more by default, and there is no file of the host's to use them on.
const CAPABILITIES: &[&str] =
    &["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID"];
const LOG_KEPT: usize = 16 << 10;
/// The time that output may still arrive after the end.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
enum ServiceState {
    Starting,
    Running,
    Ended(ProcessEnd),
    /// The engine lost track of it, or we lost the engine.
    Lost(String),
}

impl ServiceState {
    fn is_over(&self) -> bool {
        matches!(self, Self::Ended(_) | Self::Lost(_))
    }
}

#[derive(Clone, Default)]
struct OutputTail(Arc<Mutex<Vec<u8>>>);

impl OutputTail {
    async fn follow(self, mut output: impl Stream<Item = Result<LogOutput, Error>> + Unpin) {
        while let Some(Ok(chunk)) = output.next().await {
            let mut kept = locked(&self.0);
            kept.extend(chunk.into_bytes());
            let excess = kept.len().saturating_sub(LOG_KEPT);
            kept.drain(..excess);
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&locked(&self.0)).into_owned()
    }
}

struct ServiceContainer {
    _container: Container,
    engine: Engine,
    name: String,
    state: watch::Receiver<ServiceState>,
    log: OutputTail,
}

impl ServiceImages for Launcher {
    fn find(&self, name: &str, observer: &dyn Observer) -> Result<String> {
        Ok(super::image::pull::find_or_pull(&self.engine, name, observer)?.id)
    }

    fn start(
        &self,
        id: &str,
        command: Option<Vec<String>>,
        variables: &[(String, String)],
    ) -> Result<Box<dyn ServiceHandle>> {
        let mut body = service_body(self, id);
        body.cmd = command;
        body.env = Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect());
        let permit = self.network.join(&mut body);
        let engine = self.engine.clone();
        let name = self.new_name()?;
        let log = OutputTail::default();
        let (report, state) = watch::channel(ServiceState::Starting);
        let start = start(engine.docker.clone(), name.clone(), body, log.clone(), report.clone());
        let starting = engine.runtime.spawn(async move {
            permit.await;
            if let Err(error) = start.await {
                report.send_replace(ServiceState::Ended(ProcessEnd::Unstarted(error.to_string())));
            }
        });
        let _container = Container::new(&engine, &name, starting);
        Ok(Box::new(ServiceContainer { _container, engine, name, state, log }))
    }
}

/// Combines the labels and limits of a test's container with the image's own program, user and files.
fn service_body(launcher: &Launcher, id: &str) -> ContainerCreateBody {
    let mut body = launcher.body(ContainerSpec { image: id.to_owned(), ..<_>::default() });
    (body.entrypoint, body.user, body.working_dir) = (None, None, None);
    (body.open_stdin, body.stdin_once, body.attach_stdin) = (None, None, None);
    let host = body.host_config.get_or_insert_default();
    host.readonly_rootfs = None;
    host.tmpfs = None;
    host.cap_add = Some(CAPABILITIES.iter().map(|name| (*name).to_owned()).collect());
    host.pid_mode = launcher.network.mode().cloned();
    body
}

async fn start(
    docker: Docker,
    name: String,
    body: ContainerCreateBody,
    log: OutputTail,
    report: watch::Sender<ServiceState>,
) -> Result<(), Error> {
    engine::create_container(&docker, &name, body).await?;
    // Asked for first, since the exit code is removed with the container.
    let waiter = docker.clone();
    let task_name = name.clone();
    let exit = tokio::spawn(async move {
        let options = WaitContainerOptionsBuilder::new().condition("next-exit").build();
        let mut exits = waiter.wait_container(&task_name, Some(options));
        match logged(&format!("wait for {task_name}"), exits.try_next()).await.transpose() {
            Some(Ok(_)) => ServiceState::Ended(ProcessEnd::Exit(0)),
            Some(Err(Error::DockerContainerWaitError { code, .. })) => {
                ServiceState::Ended(ProcessEnd::Exit(i32::try_from(code).unwrap_or(i32::MAX)))
            }
            Some(Err(error)) => ServiceState::Lost(error.to_string()),
            None => ServiceState::Lost("it hung up".into()),
        }
    });
    let attached = engine::attach(&docker, &name, false).await?;
    engine::start_container(&docker, &name).await?;
    report.send_replace(ServiceState::Running);

    let following = tokio::spawn(log.follow(attached.output));
    tokio::spawn(async move {
        let state = exit.await.unwrap_or_else(|error| ServiceState::Lost(error.to_string()));
        let _ = tokio::time::timeout(GRACE, following).await;
        report.send_replace(state);
    });
    Ok(())
}

async fn execute(
    docker: &Docker,
    name: &str,
    command: &[String],
    log: OutputTail,
) -> Result<ProcessEnd, Error> {
    let config = ExecConfig {
        cmd: Some(command.to_vec()),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..ExecConfig::default()
    };
    let id = logged("create exec", docker.create_exec(name, config)).await?.id;
    if let StartExecResults::Attached { output, .. } =
        logged("start exec", docker.start_exec(&id, None)).await?
    {
        log.follow(output).await;
    }
    loop {
        let found = logged("inspect exec", docker.inspect_exec(&id)).await?;
        if let Some(code) = found.exit_code.filter(|_| found.running != Some(true)) {
            return Ok(ProcessEnd::Exit(i32::try_from(code).unwrap_or(i32::MAX)));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl ServiceHandle for ServiceContainer {
    fn end(&mut self, timeout: Duration) -> Result<Option<ProcessEnd>> {
        self.engine.block_on_within(timeout, self.state.wait_for(ServiceState::is_over));
        match &*self.state.borrow() {
            ServiceState::Starting | ServiceState::Running => Ok(None),
            ServiceState::Ended(end) => Ok(Some(end.clone())),
            ServiceState::Lost(why) => Err(engine_error("watch a service", why)),
        }
    }

    fn run_beside(
        &mut self,
        command: &[String],
        timeout: Duration,
    ) -> Result<(ProcessEnd, String)> {
        let Self { engine, name, state, .. } = self;
        let output = OutputTail::default();
        let work = async {
            let _ = state.wait_for(|state| *state != ServiceState::Starting).await;
            tokio::select! {
                // A container that has just ended refuses, and `end` will say why.
                end = execute(&engine.docker, name, command, output.clone()) => {
                    end.unwrap_or_else(|error| ProcessEnd::Unstarted(error.to_string()))
                }
                _ = state.wait_for(ServiceState::is_over) => ProcessEnd::Timeout,
            }
        };
        let end = engine.block_on_within(timeout, work);
        Ok((end.unwrap_or(ProcessEnd::Timeout), output.text()))
    }

    fn log(&mut self) -> String {
        self.log.text()
    }
}
