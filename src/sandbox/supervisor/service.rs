//! A service under a supervisor of its own, since one that runs tests ends whatever they leave running.

use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::{End, Finished, GARBLED, Process, SILENCE, Supervisor, frame, parse_done};
use crate::sandbox::service::Running;

/// The id of the service's own process. Those of the commands beside it follow.
const SERVICE: usize = 0;
const LANE: &str = "service";

pub struct Supervised {
    supervisor: Supervisor,
    process: Process,
    finished: Option<Finished>,
    last_id: usize,
}

impl Supervised {
    pub fn start(mut supervisor: Supervisor, process: Process) -> Self {
        supervisor.request(SERVICE, LANE, &process);
        Self { supervisor, process, finished: None, last_id: SERVICE }
    }

    /// Waits for the process `wanted` or the service to end, and gives the former if it was not the service.
    fn wait(&mut self, wanted: usize, patience: Duration) -> Result<Option<Finished>> {
        let (deadline, supervisor) = (Instant::now() + patience, &mut self.supervisor);
        while self.finished.is_none() {
            match frame::take(&mut supervisor.unread) {
                Some(reply) if reply == [b"alive"] => {}
                Some(reply) => match parse_done(reply).context(GARBLED)? {
                    (SERVICE, finished) => self.finished = Some(finished),
                    (id, finished) if id == wanted => return Ok(Some(finished)),
                    _ => {}
                },
                None => {
                    let left = deadline.saturating_duration_since(Instant::now());
                    match supervisor.channel.replies.recv_timeout(left) {
                        Ok(bytes) => supervisor.unread.extend(bytes?),
                        Err(RecvTimeoutError::Timeout) => break,
                        Err(RecvTimeoutError::Disconnected) => bail!("its supervisor was ended"),
                    }
                }
            }
        }
        Ok(None)
    }
}

impl Running for Supervised {
    fn end(&mut self, patience: Duration) -> Result<Option<End>> {
        self.wait(SERVICE, patience)?;
        Ok(self.finished.as_ref().map(|finished| finished.end.clone()))
    }

    fn run_beside(&mut self, command: &[String], patience: Duration) -> Result<(End, String)> {
        self.last_id += 1;
        let process = Process {
            command: command.to_vec(),
            manner: super::Manner::within(patience),
            ..self.process.clone()
        };
        self.supervisor.request(self.last_id, LANE, &process);
        let finished = self.wait(self.last_id, patience + SILENCE)?;
        Ok(finished.map_or((End::Timeout, String::new()), |it| (it.end, it.stdout)))
    }

    fn log(&mut self) -> String {
        // A supervisor hands over output only with the end.
        self.supervisor.send(&["stop"]);
        let _ = self.wait(SERVICE, SILENCE);
        self.finished.as_ref().map(|finished| finished.stdout.clone()).unwrap_or_default()
    }
}
