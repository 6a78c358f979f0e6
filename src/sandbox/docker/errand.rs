//! One command in a container of its own, for the steps that come before there is a supervisor.

use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::models::ContainerCreateBody;
use bollard::query_parameters::{
    AttachContainerOptionsBuilder, CreateContainerOptionsBuilder, UploadToContainerOptionsBuilder,
};
use futures_util::{StreamExt, TryStreamExt};

use super::container::{Container, Launcher, Spec};
use super::engine::{fault, status};
use crate::os::interrupt;

/// Long enough to compile the supervisor under emulation.
const PATIENCE: Duration = Duration::from_secs(300);
const OUTPUT_KEPT: usize = 64 << 10;

pub struct Upload {
    /// Where the volume that takes the archive is mounted.
    pub volume: &'static str,
    pub archive: Vec<u8>,
    pub work_in: String,
}

/// Gives its standard output. The inner error is why the command failed, where the engine did not.
pub fn run(
    launcher: &Launcher,
    spec: Spec,
    upload: Option<Upload>,
) -> Result<Result<String, String>> {
    let mut body = launcher.body(spec);
    // Rustup finds its toolchains from the home directory that the image gives its user.
    body.env = None;
    (body.open_stdin, body.stdin_once, body.attach_stdin) = (None, None, None);
    if let Some(upload) = &upload {
        body.working_dir = Some(upload.work_in.clone());
    }
    let host = body.host_config.get_or_insert_default();
    // Its exit code would be removed with it.
    host.auto_remove = None;
    // Rustup fails if it cannot make its own directories. Nothing of the project's runs here.
    host.readonly_rootfs = None;

    let (engine, name) = (&launcher.engine, launcher.new_name()?);
    let (docker, named) = (engine.docker.clone(), name.clone());
    let (report, created) = tokio::sync::oneshot::channel();
    let creating =
        engine.runtime.spawn(async move { drop(report.send(create(&docker, &named, body).await)) });
    let container = Container::new(engine, &name, creating);
    let on_signal = container.clone();
    let _guard = interrupt::Guard::new(move || on_signal.remove());
    let work = async {
        created.await.map_err(std::io::Error::other)??;
        finish(&engine.docker, &name, upload).await
    };
    let outcome = engine.runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await });
    container.remove();
    outcome
        .unwrap_or_else(|_| Ok(Err(format!("it did not end in {} s", PATIENCE.as_secs()))))
        .map_err(|error| fault("run a command in the image", &error))
}

async fn create(docker: &Docker, name: &str, body: ContainerCreateBody) -> Result<(), Error> {
    let options = CreateContainerOptionsBuilder::new().name(name).build();
    docker.create_container(Some(options), body).await.map(drop)
}

async fn finish(
    docker: &Docker,
    name: &str,
    upload: Option<Upload>,
) -> Result<Result<String, String>, Error> {
    if let Some(Upload { volume, archive, .. }) = upload {
        let options = UploadToContainerOptionsBuilder::new().path(volume).build();
        docker.upload_to_container(name, Some(options), bollard::body_full(archive.into())).await?;
    }
    let options = AttachContainerOptionsBuilder::new().stream(true).stdout(true).stderr(true);
    let mut attached = docker.attach_container(name, Some(options.build())).await?;
    match docker.start_container(name, None).await {
        // This is how an engine says that the program is missing, or is not the user's to run.
        Err(error) if status(&error).is_some() => return Ok(Err(error.to_string())),
        other => other?,
    }
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    while let Some(output) = attached.output.try_next().await? {
        let is_complaint = matches!(output, LogOutput::StdErr { .. });
        let kept = if is_complaint { &mut stderr } else { &mut stdout };
        if kept.len() < OUTPUT_KEPT {
            kept.extend(output.into_bytes());
        }
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match docker.wait_container(name, None).next().await.transpose() {
        Err(Error::DockerContainerWaitError { code, .. }) => {
            Ok(Err(format!("{}(exit code {code})", text(&stderr))))
        }
        other => other.map(|_| Ok(text(&stdout))),
    }
}
