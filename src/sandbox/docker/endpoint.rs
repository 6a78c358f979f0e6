//! The addresses at which an engine may be listening.

use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::model::digest::Digest;
use crate::model::problem::problem;
use crate::os::env_var;

/// Lists the endpoint that the user chose, as the docker CLI finds it, or else the usual sockets, in order.
pub fn candidates() -> Result<Vec<String>> {
    if let Some(host) = env_var("DOCKER_HOST") {
        let wants_tls = env_var("DOCKER_TLS_VERIFY").or_else(|| env_var("DOCKER_TLS")).is_some();
        return Ok(vec![address(&host, wants_tls)]);
    }
    let current = || user_config()["currentContext"].as_str().map(str::to_owned);
    let context = env_var("DOCKER_CONTEXT").or_else(current).unwrap_or_default();
    if !matches!(context.as_str(), "" | "default") {
        let why = format!("the Docker context `{context}` does not exist");
        let missing = || problem(why, "choose another with `docker context use`");
        return Ok(vec![context_host(&context).ok_or_else(missing)?]);
    }
    let under = |base: Option<PathBuf>, paths: &[&str]| -> Vec<PathBuf> {
        base.iter().flat_map(|base| paths.iter().map(|path| base.join(path))).collect()
    };
    let runtime = env_var("XDG_RUNTIME_DIR")
        .unwrap_or_else(|| format!("/run/user/{}", rustix::process::getuid().as_raw()));
    let in_home =
        [".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock"];
    let podman_machine = [
        under(env_var("TMPDIR").map(PathBuf::from), &["podman/podman-machine-default-api.sock"]),
        under(std::env::home_dir(), &[".local/share/containers/podman/machine/podman.sock"]),
    ];
    let sockets = [
        vec!["/var/run/docker.sock".into()],
        under(Some(runtime.clone().into()), &["docker.sock"]),
        under(std::env::home_dir(), &in_home),
        under(Some(runtime.into()), &["podman/podman.sock"]),
        vec!["/run/podman/podman.sock".into()],
        // Elsewhere the temporary directory is shared, and anyone could listen there.
        if cfg!(target_os = "macos") { podman_machine.concat() } else { Vec::new() },
    ];
    Ok(sockets.concat().iter().map(|socket| format!("unix://{}", socket.display())).collect())
}

/// Reads the docker CLI's `config.json`. It is null if there is none.
pub fn user_config() -> Value {
    config_dir().and_then(|dir| read_json(&dir.join("config.json"))).unwrap_or_default()
}

fn config_dir() -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".docker"));
    env_var("DOCKER_CONFIG").map(PathBuf::from).or_else(usual)
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn context_host(name: &str) -> Option<String> {
    let contexts = config_dir()?.join("contexts");
    let id = Digest::of(name);
    let meta = read_json(&contexts.join(format!("meta/{id}/meta.json")))?;
    let endpoint = &meta["Endpoints"]["docker"];
    let wants_tls =
        endpoint["SkipTLSVerify"] == true || contexts.join(format!("tls/{id}/docker")).exists();
    Some(address(endpoint["Host"].as_str()?, wants_tls))
}

/// Turns a host, as the docker CLI takes it, into a URL whose scheme gives the protocol.
fn address(host: &str, wants_tls: bool) -> String {
    match host.split_once("://").unwrap_or(("tcp", host)) {
        ("tcp" | "http", rest) if wants_tls => format!("https://{rest}"),
        ("tcp", rest) if !rest.contains(':') => {
            format!("tcp://{}:2375", rest.trim_end_matches('/'))
        }
        (scheme, rest) => format!("{scheme}://{rest}"),
    }
}

pub fn socket(endpoint: &str) -> Option<&Path> {
    endpoint.strip_prefix("unix://").map(Path::new)
}

/// Says why an endpoint cannot be used, in words that tell a stopped daemon from a denied one.
pub fn unusable_reason(endpoint: &str) -> Option<String> {
    let tunnel = |what: &str, host: &str| {
        format!(
            "{what} is not supported; forward the engine's socket with `ssh -NL \
             ~/engine.sock:/var/run/docker.sock {host}` and set \
             DOCKER_HOST=unix://$HOME/engine.sock"
        )
    };
    if endpoint.starts_with("https://") {
        return Some(tunnel("TLS", "HOST"));
    }
    if endpoint.starts_with("ssh://") {
        return Some(tunnel("ssh://", endpoint));
    }
    let error = UnixStream::connect(socket(endpoint)?).err()?;
    Some(match error.kind() {
        ErrorKind::NotFound => "there is no socket, so no daemon is running there".into(),
        ErrorKind::ConnectionRefused => "the socket is there, but the daemon is stopped".into(),
        ErrorKind::PermissionDenied => {
            "permission denied; join the `docker` group, or use rootless Docker".into()
        }
        _ => error.to_string(),
    })
}
