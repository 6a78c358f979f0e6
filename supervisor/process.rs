//! One supervised process, with a deadline and capped output.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::io::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::protocol::{
    ProcessEnd, ProcessOptions, ProcessOutput, ProcessSpec, RunMode, SupervisorReply,
};
use crate::system;

/// The number of bytes kept from the start of each stream, and again from its end.
const KEPT: usize = 16 << 10;
const LONGEST_LINE: usize = 4 << 20;
/// The time that output may still arrive after the end. A child that left the group can hold a pipe for ever.
const GRACE: Duration = Duration::from_millis(200);

pub struct QueuedProcess {
    pub id: usize,
    pub mode: RunMode,
    pub spec: ProcessSpec,
}

impl QueuedProcess {
    pub fn max_parallel(&self) -> usize {
        match self.mode {
            RunMode::Capture => self.spec.max_parallel.max(1),
            RunMode::Stream => 1,
            RunMode::Service => usize::MAX,
        }
    }

    pub fn unstarted(&self, error: &io::Error) -> SupervisorReply {
        let end = ProcessEnd::Unstarted(error.to_string());
        let output =
            ProcessOutput { end, took: Duration::ZERO, stdout: "".into(), stderr: "".into() };
        SupervisorReply::Finished { id: self.id, output }
    }
}

pub struct RunningProcess {
    id: usize,
    mode: RunMode,
    pub options: ProcessOptions,
    pub max_parallel: usize,
    pub pid: i32,
    started: Instant,
    last_output: Instant,
    is_paused: bool,
    /// The time at which the process is next paused or resumed, if its options ask for pauses.
    next_switch: Instant,
    timed_out: bool,
    ended: Option<(Instant, ExitStatus)>,
    outputs: [CappedOutput; 2],
}

impl RunningProcess {
    pub fn start(queued: &QueuedProcess) -> io::Result<Self> {
        let spec = &queued.spec;
        let (program, args) = spec.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(args).current_dir(&spec.dir).envs(spec.variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        system::in_own_group(&mut command, queued.mode == RunMode::Service, spec.options.one_cpu);
        let mut child = command.spawn()?;
        let now = Instant::now();
        Ok(Self {
            id: queued.id,
            mode: queued.mode,
            options: spec.options,
            max_parallel: queued.max_parallel(),
            pid: child.id() as i32,
            started: now,
            last_output: now,
            is_paused: false,
            next_switch: now + spec.options.run_slice,
            timed_out: false,
            ended: None,
            outputs: [
                CappedOutput::new(child.stdout.take()),
                CappedOutput::new(child.stderr.take()),
            ],
        })
    }

    pub fn kill(&self) {
        system::kill(-self.pid);
    }

    pub fn pipes(&self) -> Vec<i32> {
        self.outputs.iter().filter_map(|output| output.pipe.as_ref()).map(File::as_raw_fd).collect()
    }

    /// Returns the time until the next `poll` is due.
    pub fn poll_timeout(&self) -> Duration {
        // Only a service is expected to close its pipes and carry on.
        let is_ending = self.pipes().is_empty() && self.mode != RunMode::Service;
        let usual = Duration::from_millis(if is_ending { 0 } else { 20 });
        let until_switch = self.next_switch.saturating_duration_since(Instant::now());
        if self.takes_pauses() { usual.min(until_switch) } else { usual }
    }

    fn takes_pauses(&self) -> bool {
        self.ended.is_none() && !self.options.pause.is_zero()
    }

    pub fn note_end(&mut self, pid: i32, status: ExitStatus) {
        if pid == self.pid && self.ended.is_none() {
            self.ended = Some((Instant::now(), status));
            if !self.options.keep_children {
                self.kill();
            }
        }
    }

    /// Reads those of its pipes that are `ready`, and adds a reply for each whole line that it streams.
    pub fn read(&mut self, ready: &[i32], replies: &mut Vec<SupervisorReply>) {
        if self.pipes().iter().any(|pipe| ready.contains(pipe)) {
            self.last_output = Instant::now();
        }
        let [stdout, stderr] = &mut self.outputs;
        stdout.read(ready);
        stderr.read(ready);
        stderr.trim();
        if self.mode != RunMode::Stream {
            return stdout.trim();
        }
        while let Some(end) = stdout.bytes.iter().position(|byte| *byte == b'\n') {
            replies.push(SupervisorReply::Line(stdout.bytes.drain(..=end).collect()));
        }
        if stdout.bytes.len() > LONGEST_LINE {
            stdout.bytes.clear();
        }
    }

    /// Pauses, resumes or kills the process if that is due. Returns its `Finished` once it is over.
    pub fn poll(&mut self) -> Option<SupervisorReply> {
        let ProcessOptions { timeout, idle_timeout, run_slice, pause, .. } = self.options;
        if self.takes_pauses() && Instant::now() >= self.next_switch {
            self.is_paused = !self.is_paused;
            system::stop_or_continue(-self.pid, self.is_paused);
            self.next_switch = Instant::now() + if self.is_paused { pause } else { run_slice };
        }
        let is_idle = !idle_timeout.is_zero() && self.last_output.elapsed() > idle_timeout;
        if self.ended.is_none() && (is_idle || self.started.elapsed() > timeout) {
            self.timed_out = true;
            self.kill();
            system::kill(self.pid);
        }
        let (at, status) =
            self.ended.filter(|(at, _)| self.pipes().is_empty() || at.elapsed() > GRACE)?;
        let end = match status.code() {
            _ if self.timed_out => ProcessEnd::Timeout,
            Some(code) => ProcessEnd::Exit(code),
            None => ProcessEnd::Signal(status.signal().unwrap_or(0)),
        };
        let [stdout, stderr] = [self.outputs[0].text(), self.outputs[1].text()];
        let output = ProcessOutput { end, took: at - self.started, stdout, stderr };
        Some(SupervisorReply::Finished { id: self.id, output })
    }
}

/// One output stream of a process, of which only the start and the end are kept.
struct CappedOutput {
    pipe: Option<File>,
    bytes: Vec<u8>,
    dropped: usize,
}

impl CappedOutput {
    fn new(pipe: Option<impl IntoRawFd>) -> Self {
        // SAFETY: the descriptor is given up by its owner in the same expression.
        let pipe = pipe.map(|pipe| unsafe { File::from_raw_fd(pipe.into_raw_fd()) });
        Self { pipe, bytes: Vec::new(), dropped: 0 }
    }

    fn read(&mut self, ready: &[i32]) {
        if let Some(pipe) = self.pipe.as_mut().filter(|pipe| ready.contains(&pipe.as_raw_fd())) {
            let mut chunk = [0; 1 << 16];
            match pipe.read(&mut chunk) {
                Ok(0) | Err(_) => self.pipe = None,
                Ok(length) => self.bytes.extend_from_slice(&chunk[..length]),
            }
        }
    }

    fn trim(&mut self) {
        let excess = self.bytes.len().saturating_sub(2 * KEPT);
        if excess > 0 {
            self.bytes.copy_within(KEPT + excess.., KEPT);
            self.bytes.truncate(2 * KEPT);
            self.dropped += excess;
        }
    }

    fn text(&self) -> String {
        if self.dropped == 0 {
            return String::from_utf8_lossy(&self.bytes).into_owned();
        }
        let [start, end] = [&self.bytes[..KEPT], &self.bytes[KEPT..]].map(String::from_utf8_lossy);
        format!("{}\n[{} bytes left out]\n{}", start, self.dropped, end)
    }
}
