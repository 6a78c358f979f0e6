//! Where an engine may be listening.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::os::variable;

/// The endpoint that the user chose, as the docker CLI finds it; else the usual sockets, in order.
pub fn candidates() -> Result<Vec<String>> {
    if let Some(host) = variable("DOCKER_HOST") {
        return Ok(vec![host]);
    }
    let current = || {
        read_json(&config_folder()?.join("config.json"))?["currentContext"]
            .as_str()
            .map(str::to_owned)
    };
    if let Some(context) = variable("DOCKER_CONTEXT")
        .or_else(current)
        .filter(|name| !matches!(name.as_str(), "" | "default"))
    {
        return context_host(&context).map(|host| vec![host]).ok_or_else(|| {
            problem(
                format!("the Docker context `{context}` does not exist"),
                "choose another with `docker context use`",
            )
        });
    }
    let below = |base: Option<PathBuf>, paths: &[&str]| -> Vec<PathBuf> {
        base.iter().flat_map(|base| paths.iter().map(|path| base.join(path))).collect()
    };
    let runtime = variable("XDG_RUNTIME_DIR")
        .unwrap_or_else(|| format!("/run/user/{}", rustix::process::getuid().as_raw()));
    let in_home =
        [".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock"];
    let sockets = [
        vec!["/var/run/docker.sock".into()],
        below(Some(runtime.clone().into()), &["docker.sock"]),
        below(std::env::home_dir(), &in_home),
        below(Some(runtime.into()), &["podman/podman.sock"]),
        vec!["/run/podman/podman.sock".into()],
    ];
    Ok(sockets.concat().iter().map(|socket| format!("unix://{}", socket.display())).collect())
}

pub fn config_folder() -> Option<PathBuf> {
    variable("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")))
}

pub fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn context_host(name: &str) -> Option<String> {
    let meta =
        read_json(&config_folder()?.join(format!("contexts/meta/{}/meta.json", Digest::of(name))))?;
    meta["Endpoints"]["docker"]["Host"].as_str().map(str::to_owned)
}

pub fn socket(endpoint: &str) -> Option<&Path> {
    endpoint.strip_prefix("unix://").map(Path::new)
}

/// Why a socket cannot be used, in words that tell a stopped daemon from a denied one.
pub fn fault(socket: &Path) -> Option<String> {
    let error = UnixStream::connect(socket).err()?;
    Some(match error.kind() {
        ErrorKind::NotFound => "there is no socket, so no daemon is running there".into(),
        ErrorKind::ConnectionRefused => "the socket is there, but the daemon is stopped".into(),
        ErrorKind::PermissionDenied => {
            "permission denied; join the `docker` group, or use rootless Docker".into()
        }
        _ => error.to_string(),
    })
}
