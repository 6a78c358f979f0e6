//! A service under a supervisor of its own, since one that runs tests kills whatever they leave running.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::protocol::{RunMode, SupervisorReply, SupervisorRequest};
use super::{
    GARBLED, ProcessEnd, ProcessOptions, ProcessOutput, ProcessSpec, REPLY_TIMEOUT, Supervisor,
};
use crate::sandbox::channel::Received;
use crate::sandbox::service::ServiceHandle;

/// The id of the service's own process. The commands that run beside it take the following ids.
const SERVICE: usize = 0;

pub struct SupervisedService {
    supervisor: Supervisor,
    process: ProcessSpec,
    output: Option<ProcessOutput>,
    last_id: usize,
}

impl SupervisedService {
    pub fn start(mut supervisor: Supervisor, process: ProcessSpec) -> Self {
        supervisor.start(SERVICE, RunMode::Service, process.clone());
        Self { supervisor, process, output: None, last_id: SERVICE }
    }

    /// Waits for the process `wanted` to end. Returns `None` if the service ends, or time runs out, first.
    fn wait(&mut self, wanted: usize, timeout: Duration) -> Result<Option<ProcessOutput>> {
        let deadline = Instant::now() + timeout;
        while self.output.is_none() {
            match self.supervisor.next_reply(deadline.saturating_duration_since(Instant::now()))? {
                Received::Reply(SupervisorReply::Finished { id: SERVICE, output }) => {
                    self.output = Some(output);
                }
                Received::Reply(SupervisorReply::Finished { id, output }) if id == wanted => {
                    return Ok(Some(output));
                }
                Received::Reply(SupervisorReply::Finished { .. } | SupervisorReply::Heartbeat) => {}
                Received::Reply(_) => bail!(GARBLED),
                Received::TimedOut => break,
                Received::Closed => bail!("its supervisor was ended"),
            }
        }
        Ok(None)
    }
}

impl ServiceHandle for SupervisedService {
    fn end(&mut self, timeout: Duration) -> Result<Option<ProcessEnd>> {
        self.wait(SERVICE, timeout)?;
        Ok(self.output.as_ref().map(|output| output.end.clone()))
    }

    fn run_beside(
        &mut self,
        command: &[String],
        timeout: Duration,
    ) -> Result<(ProcessEnd, String)> {
        self.last_id += 1;
        let options = ProcessOptions::within(timeout);
        let process = ProcessSpec { command: command.to_vec(), options, ..self.process.clone() };
        self.supervisor.start(self.last_id, RunMode::Service, process);
        let output = self.wait(self.last_id, timeout + REPLY_TIMEOUT)?;
        let timed_out = (ProcessEnd::Timeout, String::new());
        Ok(output.map_or(timed_out, |output| (output.end, output.stdout)))
    }

    fn log(&mut self) -> String {
        // A supervisor sends a process's output only when it ends.
        self.supervisor.send(&SupervisorRequest::KillRunning);
        let _ = self.wait(SERVICE, REPLY_TIMEOUT);
        self.output.as_ref().map(|output| output.stdout.clone()).unwrap_or_default()
    }
}
