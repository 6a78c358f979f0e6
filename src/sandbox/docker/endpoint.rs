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
    let context = current_context();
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

fn current_context() -> String {
    let configured = || user_config()["currentContext"].as_str().map(str::to_owned);
    env_var("DOCKER_CONTEXT").or_else(configured).unwrap_or_default()
}

fn context_certificates(name: &str) -> Option<PathBuf> {
    Some(config_dir()?.join(format!("contexts/tls/{}/docker", Digest::of(name))))
}

/// The directory that holds `ca.pem`, `cert.pem` and `key.pem`, as the docker CLI finds it.
pub fn certificates() -> PathBuf {
    let dir = match env_var("DOCKER_HOST") {
        Some(_) => env_var("DOCKER_CERT_PATH").map(PathBuf::from).or_else(config_dir),
        None => context_certificates(&current_context()),
    };
    dir.unwrap_or_default()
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
    let wants_tls = endpoint["SkipTLSVerify"] == true || context_certificates(name)?.exists();
    Some(address(endpoint["Host"].as_str()?, wants_tls))
}

/// Turns a host, as the docker CLI takes it, into a URL whose scheme gives the protocol.
fn address(host: &str, wants_tls: bool) -> String {
    match host.split_once("://").unwrap_or(("tcp", host)) {
        ("tcp", rest) if !rest.contains(':') => {
            let port = if wants_tls { 2376 } else { 2375 };
            address(&format!("tcp://{}:{port}", rest.trim_end_matches('/')), wants_tls)
        }
        ("tcp" | "http", rest) if wants_tls => format!("https://{rest}"),
        (scheme, rest) => format!("{scheme}://{rest}"),
    }
}

pub fn socket(endpoint: &str) -> Option<&Path> {
    endpoint.strip_prefix("unix://").map(Path::new)
}

/// Says why an endpoint cannot be used, in words that tell a stopped daemon from a denied one.
pub fn unusable_reason(endpoint: &str) -> Option<String> {
    if endpoint.starts_with("ssh://") {
        return Some(format!(
            "ssh:// is not supported; forward the engine's socket with `ssh -NL \
             ~/engine.sock:/var/run/docker.sock {endpoint}` and set DOCKER_HOST=unix://$HOME/engine.sock"
        ));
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
