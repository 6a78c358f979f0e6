//! The supervisor: runs processes inside a sandbox on behalf of `cargo keep`.
//!
//! It is compiled by the sandbox's own rustc, so it uses only std and must build on Rust 1.60. It has one
//! thread, so it keeps working when a test has used up every process slot. It ends, and takes all that
//! it started with it, when its input closes.
//!
//! | Request | Reply |
//! |---|---|
//! | `run ID LANE MANNER FOLDER N NAME=VALUE{N} PROGRAM ARG...` | `line ID TEXT` for each line of a `stream`, then `done ID HOW DETAIL MICROS STDOUT STDERR` |
//! | a word from `files.rs`, then `ID ITEM...` | `data ID ITEM...`, or `failed ID WHY` |
//! | a word from `sockets.rs`, then `ID SOCKET BYTES` | `data ID BYTES`, or `failed ID WHY` |
//! | `strays ID` | `data ID NAME...` for each process that lingers, all of which are then ended |
//! | `watch ID ROOT` | `data ID`, once it notes which files below ROOT are opened |
//! | `opened ID` | `data ID EXTENT PATH...`, as `Watch::take` gives them |
//! | `stop` | The `done` of each running process, which it kills |
//! | `quit` | `bye`, once nothing is left running |
//!
//! LANE is how many processes may run while this one does, or `stream`, which is one; or `service`, which is
//! any number, with all output in STDOUT. HOW is `exit`, `signal`, `timeout` or `unstarted`. MANNER is the
//! fields of `manner::Manner` as numbers, times in milliseconds. `alive` is sent every few seconds.

mod cache;
mod files;
mod frame;
mod manner;
mod process;
mod sockets;
mod system;
mod watch;

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use frame::Frame;
use process::{Job, Process};
use sockets::Sockets;
use watch::Watch;

const HEARTBEAT: Duration = Duration::from_secs(5);

struct Supervisor {
    input: std::fs::File,
    output: std::fs::File,
    unread: Vec<u8>,
    waiting: VecDeque<Job>,
    running: Vec<Process>,
    /// The groups of processes that have ended, and whose children were left running on request.
    lingering: Vec<i32>,
    sockets: Sockets,
    watch: Watch,
    last_sent: Instant,
}

fn main() {
    system::prepare();
    let mut supervisor = Supervisor {
        input: system::standard_stream(0),
        output: system::standard_stream(1),
        unread: Vec::new(),
        waiting: VecDeque::new(),
        running: Vec::new(),
        lingering: Vec::new(),
        sockets: Sockets::default(),
        watch: Watch::default(),
        last_sent: Instant::now(),
    };
    // An error means that `cargo keep` is gone, which is one more way to be told to stop.
    let _ = supervisor.serve();
    supervisor.running.iter().for_each(Process::kill);
    supervisor.end_strays();
    let _ = supervisor.send(&[b"bye"]);
}

impl Supervisor {
    fn serve(&mut self) -> io::Result<()> {
        loop {
            self.start_what_fits()?;
            let patience = self.running.iter().map(Process::patience).min().unwrap_or(HEARTBEAT);
            let mut pipes = vec![0];
            pipes.extend(self.running.iter().flat_map(Process::pipes));
            pipes.extend(self.sockets.awaited());
            pipes.extend(self.watch.awaited());
            let most =
                if self.sockets.have_unsent() { Duration::from_millis(1) } else { HEARTBEAT };
            let ready = system::wait_for_input(&pipes, patience.min(most));
            if ready.contains(&0) && !self.take_requests()? {
                return Ok(());
            }
            self.tend(&ready)?;
            self.watch.tend();
            self.sockets.tend().iter().try_for_each(|reply| self.send(reply))?;
            if self.last_sent.elapsed() >= HEARTBEAT {
                self.send(&[b"alive"])?;
            }
        }
    }

    /// False once there will be no more.
    fn take_requests(&mut self) -> io::Result<bool> {
        let mut chunk = [0; 1 << 16];
        let length = self.input.read(&mut chunk)?;
        self.unread.extend_from_slice(&chunk[..length]);
        while let Some(request) = frame::take(&mut self.unread) {
            match request.first().map(Vec::as_slice) {
                Some(b"run") => {
                    self.waiting.push_back(Job::parse(request).ok_or(io::ErrorKind::InvalidData)?)
                }
                Some(b"strays") => {
                    let names = system::names_of_children();
                    self.end_strays();
                    self.send_data(names)?
                }
                Some(b"watch") => {
                    let root = request.get(2).ok_or(io::ErrorKind::InvalidData)?;
                    self.watch = Watch::start(files::as_path(root));
                    self.send_data(Frame::new())?
                }
                Some(b"opened") => {
                    let opened = self.watch.take();
                    self.send_data(opened)?
                }
                Some(b"connect" | b"send" | b"receive" | b"close") => {
                    self.sockets.take(request).ok_or(io::ErrorKind::InvalidData)?
                }
                Some(b"stop") => self.running.iter().for_each(Process::kill),
                Some(b"quit") => return Ok(false),
                _ => self.send(&files::answer(request).ok_or(io::ErrorKind::InvalidData)?)?,
            }
        }
        Ok(length > 0)
    }

    fn start_what_fits(&mut self) -> io::Result<()> {
        while let Some(job) = self.waiting.pop_front() {
            let lanes =
                self.running.iter().map(|process| process.job.lanes).fold(job.lanes, usize::min);
            if self.running.len() >= lanes {
                self.waiting.push_front(job);
                break;
            }
            match Process::start(job) {
                Ok(process) => self.running.push(process),
                // Another test may be holding every process slot. They come free when it is ended.
                Err((job, error))
                    if error.kind() == io::ErrorKind::WouldBlock && !self.running.is_empty() =>
                {
                    self.waiting.push_front(job);
                    break;
                }
                Err((job, error)) => self.send(&job.unstarted(&error))?,
            }
        }
        Ok(())
    }

    fn tend(&mut self, ready: &[i32]) -> io::Result<()> {
        while let Some((pid, status)) = system::reap() {
            self.running.iter_mut().for_each(|process| process.note_end(pid, status));
        }
        let mut replies: Vec<Frame> = Vec::new();
        let mut spares = false;
        for mut process in std::mem::take(&mut self.running) {
            process.read(ready, &mut replies);
            match process.result() {
                Some(result) => {
                    spares = process.job.manner.lingers;
                    self.lingering.extend(Some(process.pid).filter(|_| spares));
                    replies.push(result)
                }
                None => self.running.push(process),
            }
        }
        if self.running.is_empty() && !replies.is_empty() && !spares {
            self.end_strays();
        }
        replies.iter().try_for_each(|reply| self.send(reply))
    }

    fn end_strays(&mut self) {
        self.lingering.drain(..).for_each(|group| system::kill(-group));
        system::end_all_descendants();
    }

    fn send_data(&mut self, items: Frame) -> io::Result<()> {
        self.send(&[vec![b"data".to_vec(), b"0".to_vec()], items].concat())
    }

    fn send<F: AsRef<[u8]>>(&mut self, fields: &[F]) -> io::Result<()> {
        self.last_sent = Instant::now();
        self.output.write_all(&frame::encode(fields))
    }
}
