//! One command in a container of its own, for the steps that come before there is a supervisor.

use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::query_parameters::UploadToContainerOptionsBuilder;
use futures_util::TryStreamExt;

use super::container::{Container, ContainerSpec, Launcher};
use super::engine::{self, engine_error, logged, status};

/// This is long enough to compile the supervisor under emulation.
const TIMEOUT: Duration = Duration::from_secs(300);
const OUTPUT_KEPT: usize = 64 << 10;

pub struct Upload {
    /// The mount point of the volume that takes the archive.
    pub volume: &'static str,
    pub archive: Vec<u8>,
    pub working_dir: String,
}

pub enum OneshotOutcome {
    /// The command succeeded, with this standard output.
    Succeeded(String),
    /// The command failed for this reason, and the engine did not.
    Failed(String),
}

impl OneshotOutcome {
    pub fn stdout_or(self, error: impl FnOnce(&str) -> anyhow::Error) -> Result<String> {
        match self {
            Self::Succeeded(stdout) => Ok(stdout),
            Self::Failed(why) => Err(error(why.trim())),
        }
    }
}

pub fn run(
    launcher: &Launcher,
    spec: ContainerSpec,
    upload: Option<Upload>,
) -> Result<OneshotOutcome> {
    let mut body = launcher.body(spec);
    // Rustup finds its toolchains from the home directory that the image gives its user.
    body.env = None;
    (body.open_stdin, body.stdin_once, body.attach_stdin) = (None, None, None);
    if let Some(upload) = &upload {
        body.working_dir = Some(upload.working_dir.clone());
    }
    let host = body.host_config.get_or_insert_default();
    // Its exit code would be removed with it.
    host.auto_remove = None;
    // Rustup fails if it cannot make its own directories. Nothing of the project's runs here.
    host.readonly_rootfs = None;

    let engine = &launcher.engine;
    let name = launcher.new_name()?;
    let docker = engine.docker.clone();
    let task_name = name.clone();
    let (report, created) = tokio::sync::oneshot::channel();
    let creating = engine.runtime.spawn(async move {
        let _ = report.send(engine::create_container(&docker, &task_name, body).await);
    });
    let container = Container::new(engine, &name, creating);

    let work = async {
        created.await.map_err(std::io::Error::other)??;
        finish(&engine.docker, &name, upload).await
    };
    let outcome = engine.block_on_within(TIMEOUT, work);
    drop(container);
    let timed_out = OneshotOutcome::Failed(format!("it did not end in {} s", TIMEOUT.as_secs()));
    let outcome = outcome.unwrap_or(Ok(timed_out));
    outcome.map_err(|error| engine_error("run a command in the image", &error))
}

async fn finish(
    docker: &Docker,
    name: &str,
    upload: Option<Upload>,
) -> Result<OneshotOutcome, Error> {
    if let Some(Upload { volume, archive, .. }) = upload {
        let options = UploadToContainerOptionsBuilder::new().path(volume).build();
        let body = bollard::body_full(archive.into());
        logged("upload", docker.upload_to_container(name, Some(options), body)).await?;
    }
    let mut attached = engine::attach(docker, name, false).await?;
    match engine::start_container(docker, name).await {
        // This is how an engine says that the program is missing, or is not the user's to run.
        Err(error) if status(&error).is_some() => {
            return Ok(OneshotOutcome::Failed(error.to_string()));
        }
        other => other?,
    }
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    while let Some(output) = attached.output.try_next().await? {
        let is_stderr = matches!(output, LogOutput::StdErr { .. });
        let kept = if is_stderr { &mut stderr } else { &mut stdout };
        if kept.len() < OUTPUT_KEPT {
            kept.extend(output.into_bytes());
        }
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match logged(&format!("wait for {name}"), docker.wait_container(name, None).try_next()).await {
        Err(Error::DockerContainerWaitError { code, .. }) => {
            Ok(OneshotOutcome::Failed(format!("{}(exit code {code})", text(&stderr))))
        }
        other => other.map(|_| OneshotOutcome::Succeeded(text(&stdout))),
    }
}
