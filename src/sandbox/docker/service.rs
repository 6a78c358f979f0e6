//! A service from an image, which runs as its makers meant and need hold nothing of ours.
//!
//! No supervisor can watch over it there. Instead it lives in the gateway's process namespace, which the
//! kernel empties when the gateway ends, as that does when we are gone.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{
    AttachContainerOptionsBuilder, CreateContainerOptionsBuilder, WaitContainerOptionsBuilder,
};
use futures_util::{Stream, StreamExt};
use tokio::sync::watch;
use tokio::time::timeout;

use super::container::{Container, Launcher, Spec};
use super::engine::{Engine, fault};
use crate::model::event::Observer;
use crate::os::interrupt;
use crate::sandbox::Role;
use crate::sandbox::service::{Images, Running};
use crate::sandbox::supervisor::End;

/// What an entry point needs that starts as root, prepares its directories and becomes another user. It is a
/// part of what an engine grants by default, and there is no file of the host's to use it on.
const CAPABILITIES: &[&str] =
    &["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID"];
const LOG_KEPT: usize = 16 << 10;
/// How long output may still arrive after the end.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
enum State {
    Starting,
    Running,
    Ended(End),
    /// The engine lost track of it, or we lost the engine.
    Lost(String),
}

impl State {
    fn is_over(&self) -> bool {
        matches!(self, Self::Ended(_) | Self::Lost(_))
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    async fn follow(self, mut output: impl Stream<Item = Result<LogOutput, Error>> + Unpin) {
        while let Some(Ok(chunk)) = output.next().await {
            let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            kept.extend(chunk.into_bytes());
            let excess = kept.len().saturating_sub(LOG_KEPT);
            kept.drain(..excess);
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().unwrap_or_else(PoisonError::into_inner)).into_owned()
    }
}

struct FromImage {
    engine: Engine,
    name: String,
    container: Container,
    state: watch::Receiver<State>,
    log: Log,
    _guard: interrupt::Guard,
}

/// The engine's side of [`Images`]. `memory` is in MiB, for each service.
pub struct Starter<'a> {
    pub launcher: &'a Launcher,
    pub memory: u32,
}

impl Images for Starter<'_> {
    fn find(&self, name: &str, observer: &dyn Observer) -> Result<String> {
        super::image::id_of(&self.launcher.engine, name, observer)
    }

    fn start(
        &self,
        id: &str,
        command: Option<Vec<String>>,
        variables: &[(String, String)],
    ) -> Result<Box<dyn Running>> {
        let (launcher, mut body) = (self.launcher, self.body(id));
        body.cmd = command;
        body.env = Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect());
        let turn = launcher.network.join(&mut body);

        let (engine, name, log) = (launcher.engine.clone(), launcher.new_name()?, Log::default());
        let (report, state) = watch::channel(State::Starting);
        let (docker, named, followed) = (engine.docker.clone(), name.clone(), log.clone());
        let starting = engine.runtime.spawn(async move {
            turn.await;
            if let Err(error) = start(docker, named, body, followed, report.clone()).await {
                report.send_replace(State::Ended(End::Unstarted(error.to_string())));
            }
        });
        let container = Container::new(&engine, &name, starting);
        let on_signal = container.clone();
        let _guard = interrupt::Guard::new(move || on_signal.remove());
        Ok(Box::new(FromImage { engine, name, container, state, log, _guard }))
    }
}

impl Starter<'_> {
    /// The labels and limits of a test's container, around the image's own program, user and files.
    fn body(&self, id: &str) -> ContainerCreateBody {
        let mut body = self.launcher.body(Spec {
            role: Role::Test,
            image: id.to_owned(),
            command: Vec::new(),
            user: String::new(),
            variables: Vec::new(),
            mounts: Vec::new(),
            hidden: Vec::new(),
            memory: self.memory,
        });
        (body.entrypoint, body.user, body.working_dir) = (None, None, None);
        (body.open_stdin, body.stdin_once, body.attach_stdin) = (None, None, None);
        let host = body.host_config.get_or_insert_default();
        (host.readonly_rootfs, host.tmpfs) = (None, None);
        host.cap_add = Some(CAPABILITIES.iter().map(|name| (*name).to_owned()).collect());
        host.pid_mode = self.launcher.network.mode().cloned();
        body
    }
}

async fn start(
    docker: Docker,
    name: String,
    body: ContainerCreateBody,
    log: Log,
    report: watch::Sender<State>,
) -> Result<(), Error> {
    let options = CreateContainerOptionsBuilder::new().name(&name).build();
    docker.create_container(Some(options), body).await?;
    // Asked for first, since the exit code is removed with the container.
    let (waiter, named) = (docker.clone(), name.clone());
    let exit = tokio::spawn(async move {
        let options = WaitContainerOptionsBuilder::new().condition("next-exit").build();
        match waiter.wait_container(&named, Some(options)).next().await {
            Some(Ok(_)) => State::Ended(End::Exit(0)),
            Some(Err(Error::DockerContainerWaitError { code, .. })) => {
                State::Ended(End::Exit(i32::try_from(code).unwrap_or(i32::MAX)))
            }
            Some(Err(error)) => State::Lost(error.to_string()),
            None => State::Lost("it hung up".into()),
        }
    });
    let options = AttachContainerOptionsBuilder::new().stream(true).stdout(true).stderr(true);
    let attached = docker.attach_container(&name, Some(options.build())).await?;
    docker.start_container(&name, None).await?;
    report.send_replace(State::Running);

    let following = tokio::spawn(log.follow(attached.output));
    tokio::spawn(async move {
        let state = exit.await.unwrap_or_else(|error| State::Lost(error.to_string()));
        let _ = timeout(GRACE, following).await;
        report.send_replace(state);
    });
    Ok(())
}

async fn execute(docker: &Docker, name: &str, command: &[String], log: Log) -> Result<End, Error> {
    let config = ExecConfig {
        cmd: Some(command.to_vec()),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..ExecConfig::default()
    };
    let id = docker.create_exec(name, config).await?.id;
    if let StartExecResults::Attached { output, .. } = docker.start_exec(&id, None).await? {
        log.follow(output).await;
    }
    loop {
        let found = docker.inspect_exec(&id).await?;
        if let Some(code) = found.exit_code.filter(|_| found.running != Some(true)) {
            return Ok(End::Exit(i32::try_from(code).unwrap_or(i32::MAX)));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

impl Running for FromImage {
    fn end(&mut self, patience: Duration) -> Result<Option<End>> {
        let over = async { drop(timeout(patience, self.state.wait_for(State::is_over)).await) };
        self.engine.runtime.block_on(over);
        match &*self.state.borrow() {
            State::Starting | State::Running => Ok(None),
            State::Ended(end) => Ok(Some(end.clone())),
            State::Lost(why) => Err(fault("watch a service", why)),
        }
    }

    fn run_beside(&mut self, command: &[String], patience: Duration) -> Result<(End, String)> {
        let (Self { engine, name, state, .. }, output) = (self, Log::default());
        let work = async {
            let _ = state.wait_for(|state| *state != State::Starting).await;
            tokio::select! {
                // A container that has just ended refuses, and `end` will say why.
                end = execute(&engine.docker, name, command, output.clone()) => {
                    end.unwrap_or_else(|error| End::Unstarted(error.to_string()))
                }
                _ = state.wait_for(State::is_over) => End::Timeout,
            }
        };
        let end = engine.runtime.block_on(async { timeout(patience, work).await });
        Ok((end.unwrap_or(End::Timeout), output.text()))
    }

    fn log(&mut self) -> String {
        self.log.text()
    }
}

impl Drop for FromImage {
    fn drop(&mut self) {
        self.container.remove();
    }
}
