//! One supervised process, with a deadline and capped output.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::io::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::frame::Frame;
use crate::manner::Manner;
use crate::system;

/// How much of the start, and again of the end, of each stream is kept.
const KEPT: usize = 16 << 10;
const LONGEST_LINE: usize = 4 << 20;
/// How long output may still arrive after the end. A child that left the group can hold a pipe for ever.
const GRACE: Duration = Duration::from_millis(200);

pub struct Job {
    id: Vec<u8>,
    pub lanes: usize,
    streams: bool,
    is_service: bool,
    pub manner: Manner,
    command: Command,
}

impl Job {
    pub fn parse(request: Frame) -> Option<Self> {
        let number =
            |index: usize| std::str::from_utf8(request.get(index)?).ok()?.parse::<usize>().ok();
        let variables = request.get(6..6 + number(5)?)?;
        let (program, args) = request[6 + variables.len()..].split_first()?;
        let mut command = Command::new(OsStr::from_bytes(program));
        command
            .args(args.iter().map(|arg| OsStr::from_bytes(arg)))
            .current_dir(OsStr::from_bytes(&request[4]));
        for variable in variables {
            let equals = variable.iter().position(|byte| *byte == b'=')?;
            command.env(
                OsStr::from_bytes(&variable[..equals]),
                OsStr::from_bytes(&variable[equals + 1..]),
            );
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (manner, is_service) = (parse_manner(&request[3])?, request[2] == b"service");
        system::in_own_group(&mut command, is_service, manner.one_cpu);
        Some(Self {
            id: request[1].clone(),
            lanes: if is_service { usize::MAX } else { number(2).unwrap_or(1).max(1) },
            streams: request[2] == b"stream",
            is_service,
            manner,
            command,
        })
    }

    pub fn unstarted(&self, error: &io::Error) -> Frame {
        self.done("unstarted", error.to_string(), Duration::ZERO, [Vec::new(), Vec::new()])
    }

    fn done(
        &self,
        how: &str,
        detail: String,
        took: Duration,
        [stdout, stderr]: [Vec<u8>; 2],
    ) -> Frame {
        let micros = took.as_micros().to_string();
        vec![
            "done".into(),
            self.id.clone(),
            how.into(),
            detail.into(),
            micros.into(),
            stdout,
            stderr,
        ]
    }
}

fn parse_manner(field: &[u8]) -> Option<Manner> {
    let mut numbers = std::str::from_utf8(field).ok()?.split(' ').map(str::parse::<u64>);
    let mut next = || numbers.next()?.ok();
    Some(Manner {
        timeout: Duration::from_millis(next()?),
        silence: Duration::from_millis(next()?),
        slice: Duration::from_millis(next()?),
        pause: Duration::from_millis(next()?),
        one_cpu: next()? == 1,
        lingers: next()? == 1,
    })
}

pub struct Process {
    pub job: Job,
    pub pid: i32,
    started: Instant,
    last_heard: Instant,
    /// For one that is starved: whether it is stopped, and when that next changes.
    stopped: bool,
    next_turn: Instant,
    timed_out: bool,
    ended: Option<(Instant, ExitStatus)>,
    outputs: [Output; 2],
}

impl Process {
    #[allow(clippy::result_large_err)]
    pub fn start(mut job: Job) -> Result<Self, (Job, io::Error)> {
        let mut child = match job.command.spawn() {
            Ok(child) => child,
            Err(error) => return Err((job, error)),
        };
        let outputs = [Output::new(child.stdout.take()), Output::new(child.stderr.take())];
        let now = Instant::now();
        Ok(Self {
            next_turn: now + job.manner.slice,
            job,
            pid: child.id() as i32,
            started: now,
            last_heard: now,
            stopped: false,
            timed_out: false,
            ended: None,
            outputs,
        })
    }

    pub fn kill(&self) {
        system::kill(-self.pid);
    }

    pub fn pipes(&self) -> Vec<i32> {
        self.outputs.iter().filter_map(|output| output.pipe.as_ref()).map(File::as_raw_fd).collect()
    }

    /// How long it can be left alone. Unless it is a service, its pipes closing says that it is about to end.
    pub fn patience(&self) -> Duration {
        let is_ending = self.pipes().is_empty() && !self.job.is_service;
        let usual = Duration::from_millis(if is_ending { 0 } else { 20 });
        match self.is_starved() {
            true => usual.min(self.next_turn.saturating_duration_since(Instant::now())),
            false => usual,
        }
    }

    fn is_starved(&self) -> bool {
        self.ended.is_none() && !self.job.manner.pause.is_zero()
    }

    fn take_turns(&mut self) {
        if self.is_starved() && Instant::now() >= self.next_turn {
            self.stopped = !self.stopped;
            system::stop_or_continue(-self.pid, self.stopped);
            let Manner { slice, pause, .. } = self.job.manner;
            self.next_turn = Instant::now() + if self.stopped { pause } else { slice };
        }
    }

    fn is_overdue(&self) -> bool {
        let Manner { timeout, silence, .. } = self.job.manner;
        self.started.elapsed() > timeout
            || !silence.is_zero() && self.last_heard.elapsed() > silence
    }

    pub fn note_end(&mut self, pid: i32, status: ExitStatus) {
        if pid == self.pid && self.ended.is_none() {
            self.ended = Some((Instant::now(), status));
            if !self.job.manner.lingers {
                self.kill();
            }
        }
    }

    pub fn read(&mut self, ready: &[i32], replies: &mut Vec<Frame>) {
        if self.pipes().iter().any(|pipe| ready.contains(pipe)) {
            self.last_heard = Instant::now();
        }
        let [stdout, stderr] = &mut self.outputs;
        stdout.read(ready);
        stderr.read(ready);
        stderr.trim();
        if !self.job.streams {
            return stdout.trim();
        }
        while let Some(end) = stdout.bytes.iter().position(|byte| *byte == b'\n') {
            replies.push(vec![
                "line".into(),
                self.job.id.clone(),
                stdout.bytes.drain(..=end).collect(),
            ]);
        }
        if stdout.bytes.len() > LONGEST_LINE {
            stdout.bytes.clear();
        }
    }

    /// Its `done` frame, once it is over.
    pub fn result(&mut self) -> Option<Frame> {
        self.take_turns();
        if self.ended.is_none() && self.is_overdue() {
            self.timed_out = true;
            self.kill();
            system::kill(self.pid);
        }
        let (at, status) =
            self.ended.filter(|(at, _)| self.pipes().is_empty() || at.elapsed() > GRACE)?;
        let (how, detail) = match status.code() {
            _ if self.timed_out => ("timeout", 0),
            Some(code) => ("exit", code),
            None => ("signal", status.signal().unwrap_or(0)),
        };
        let outputs = [self.outputs[0].kept(), self.outputs[1].kept()];
        Some(self.job.done(how, detail.to_string(), at - self.started, outputs))
    }
}

struct Output {
    pipe: Option<File>,
    bytes: Vec<u8>,
    dropped: usize,
}

impl Output {
    fn new(pipe: Option<impl IntoRawFd>) -> Self {
        // SAFETY: the descriptor is given up by its owner in the same expression.
        Self {
            pipe: pipe.map(|pipe| unsafe { File::from_raw_fd(pipe.into_raw_fd()) }),
            bytes: Vec::new(),
            dropped: 0,
        }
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

    fn kept(&self) -> Vec<u8> {
        if self.dropped == 0 {
            return self.bytes.clone();
        }
        let gap = format!("\n[{} bytes left out]\n", self.dropped);
        [&self.bytes[..KEPT], gap.as_bytes(), &self.bytes[KEPT..]].concat()
    }
}
