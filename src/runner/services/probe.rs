//! Asking a service whether it is ready.

use std::time::Duration;

use anyhow::Result;

use super::addresses::{self, HOST};
use super::{Started, describe, program};
use crate::runner::Context;
use crate::sandbox::supervisor::{Connection, End, Gateway};
use crate::store::config::services::{Probe, Program, Words};

/// A server may take a request while it starts and never answer it, so one is not waited for long.
const HTTP_PATIENCE: Duration = Duration::from_secs(5);
/// The last try has time enough to say what is wrong, and not only that time is up.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

/// The inner error is why it is not ready.
pub fn once(
    context: &Context<'_>,
    gateway: &Gateway,
    started: &mut Started<'_>,
    time_left: Duration,
) -> Result<Result<(), String>> {
    let (port, patience) = (started.port, time_left.max(LEAST_PATIENCE));
    let at_port = |why| format!("port {port}: {why}");
    Ok(match &started.service.ready {
        Probe::Tcp => gateway.connect(port)?.map(drop).map_err(at_port),
        Probe::Http(path) => match gateway.connect(port)? {
            Ok(connection) => get(&connection, port, path, patience.min(HTTP_PATIENCE))?
                .map_err(|why| format!("GET {path}: {why}")),
            Err(why) => Err(at_port(why)),
        },
        Probe::Command(Words(words)) => {
            let mut command = addresses::fill_all(words, port);
            if !matches!(started.service.program, Program::Image { .. }) {
                program::locate(context, &mut command);
            }
            match started.running.run_beside(&command, patience)? {
                (End::Exit(0), _) => Ok(()),
                (end, output) => {
                    let last = output.trim().lines().last().map(|line| format!(": {line}"));
                    Err(format!("`{}` {}{}", words[0], describe(&end), last.unwrap_or_default()))
                }
            }
        }
    })
}

fn get(
    connection: &Connection,
    port: u16,
    path: &str,
    patience: Duration,
) -> Result<Result<(), String>> {
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: {HOST}:{port}\r\nConnection: close\r\n\r\n");
    if let Err(why) = connection.send(request.as_bytes(), patience)? {
        return Ok(Err(why));
    }
    let mut answer = Vec::new();
    while !answer.contains(&b'\n') && answer.len() < 256 {
        match connection.receive(patience)? {
            Ok(bytes) if bytes.is_empty() => break,
            Ok(bytes) => answer.extend(bytes),
            Err(why) => return Ok(Err(why)),
        }
    }
    // A server that is hung up on in the middle of its answer may take that badly.
    for _ in 0..16 {
        if !connection.receive(Duration::from_millis(200))?.is_ok_and(|bytes| !bytes.is_empty()) {
            break;
        }
    }
    Ok(judge(&String::from_utf8_lossy(&answer)))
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
