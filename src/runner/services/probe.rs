//! Asks a service whether it is ready.

use std::time::Duration;

use anyhow::Result;

use super::addresses::{self, HOST};
use super::{StartedService, describe, program};
use crate::runner::RunContext;
use crate::sandbox::supervisor::{Connection, Gateway, ProcessEnd, SocketError};
use crate::store::config::services::{Probe, Program, Words};

/// A server may take a request while it starts and never answer it, so one is not waited for long.
const HTTP_TIMEOUT: Duration = Duration::from_secs(5);
/// The last try has time enough to say what is wrong, and not only that time is up.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(2);

/// The reason that a probe did not succeed.
pub enum ProbeError {
    NotReady(String),
    Infrastructure(anyhow::Error),
}

impl ProbeError {
    fn of_socket(doing: &str, error: SocketError) -> Self {
        match error {
            SocketError::GatewayLost(error) => Self::Infrastructure(error),
            other => Self::NotReady(format!("{doing}: {other}")),
        }
    }
}

pub fn once(
    context: &RunContext<'_>,
    gateway: &Gateway,
    started: &mut StartedService<'_>,
    time_left: Duration,
) -> Result<(), ProbeError> {
    let port = started.port;
    let timeout = time_left.max(SHORTEST_TIMEOUT);
    let connect = || {
        gateway.open(port).map_err(|error| ProbeError::of_socket(&format!("port {port}"), error))
    };
    match &started.service.ready {
        Probe::Tcp => connect().map(drop),
        Probe::Http(path) => {
            let doing = format!("GET {path}");
            let answer = get(&connect()?, port, path, timeout.min(HTTP_TIMEOUT))
                .map_err(|error| ProbeError::of_socket(&doing, error))?;
            judge(&answer).map_err(|why| ProbeError::NotReady(format!("{doing}: {why}")))
        }
        Probe::Command(Words(words)) => {
            let mut command = addresses::fill_all(words, port);
            if !matches!(started.service.program, Program::Image { .. }) {
                program::locate(context, &mut command);
            }
            let ran = started.running.run_beside(&command, timeout);
            let (end, output) = ran.map_err(ProbeError::Infrastructure)?;
            if end == ProcessEnd::Exit(0) {
                return Ok(());
            }
            let last = output.trim().lines().last().map(|line| format!(": {line}"));
            let why = format!("`{}` {}{}", words[0], describe(&end), last.unwrap_or_default());
            Err(ProbeError::NotReady(why))
        }
    }
}

/// Returns the start of the answer, with at least its first line.
fn get(
    connection: &Connection,
    port: u16,
    path: &str,
    timeout: Duration,
) -> Result<String, SocketError> {
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: {HOST}:{port}\r\nConnection: close\r\n\r\n");
    connection.write(request.as_bytes(), timeout)?;
    let mut answer = Vec::new();
    while !answer.contains(&b'\n') && answer.len() < 256 {
        let bytes = connection.read(timeout)?;
        if bytes.is_empty() {
            break;
        }
        answer.extend(bytes);
    }
    // A server that is hung up on in the middle of its answer may take that badly.
    for _ in 0..16 {
        if !connection.read(Duration::from_millis(200)).is_ok_and(|bytes| !bytes.is_empty()) {
            break;
        }
    }
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

fn judge(answer: &str) -> Result<(), String> {
    let line = answer.lines().next().unwrap_or_default();
    let (version, status) = line.split_once(' ').unwrap_or_default();
    match status.get(..3).and_then(|code| code.parse().ok()) {
        _ if answer.is_empty() => Err("it hung up".into()),
        _ if !version.starts_with("HTTP/") => Err("the answer is not HTTP".into()),
        Some(200..400) => Ok(()),
        _ => Err(status.chars().take(80).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::judge;

    #[test]
    fn only_success_or_a_redirection_is_ready() {
        assert_eq!(judge("HTTP/1.0 204 No Content\r\n\r\n"), Ok(()));
        assert_eq!(judge("HTTP/1.1 302\r\n"), Ok(()));
        assert_eq!(judge("HTTP/1.1 503 Busy\r\n").unwrap_err(), "503 Busy");
        assert!(judge("-ERR 200\r\n").is_err() && judge("").is_err());
    }
}
