//! The supervisor's main loop. It has one thread, so it keeps working when a test has used every process slot.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use crate::limits::Limits;
use crate::process::{QueuedProcess, RunningProcess};
use crate::protocol::{SupervisorReply, SupervisorRequest, take_frame, to_frame};
use crate::sockets::Sockets;
use crate::watch::OpenWatcher;
use crate::{files, system};

const HEARTBEAT: Duration = Duration::from_secs(5);
const STDIN: i32 = 0;

struct EventLoop {
    input: File,
    output: File,
    unread: Vec<u8>,
    queue: VecDeque<QueuedProcess>,
    running: Vec<RunningProcess>,
    /// The groups of processes that have ended, and whose children were left running on request.
    leftover_groups: Vec<i32>,
    sockets: Sockets,
    watcher: OpenWatcher,
    limits: Option<Limits>,
    last_sent: Instant,
}

pub fn run() {
    system::prepare();
    let mut event_loop = EventLoop {
        input: system::standard_stream(STDIN),
        output: system::standard_stream(1),
        unread: Vec::new(),
        queue: VecDeque::new(),
        running: Vec::new(),
        leftover_groups: Vec::new(),
        sockets: Sockets::default(),
        watcher: OpenWatcher::default(),
        limits: Limits::from_args(),
        last_sent: Instant::now(),
    };
    // An error means that `cargo keep` is gone, which is one more way to be told to stop.
    let _ = event_loop.serve();
    event_loop.running.iter().for_each(RunningProcess::kill);
    event_loop.kill_leftovers();
    let _ = event_loop.send(&SupervisorReply::Bye);
}

impl EventLoop {
    fn serve(&mut self) -> io::Result<()> {
        loop {
            self.start_queued()?;
            let mut pipes = vec![STDIN];
            pipes.extend(self.running.iter().flat_map(RunningProcess::pipes));
            pipes.extend(self.sockets.descriptors());
            pipes.extend(self.watcher.descriptor());
            let longest =
                if self.sockets.have_unsent() { Duration::from_millis(1) } else { HEARTBEAT };
            let timeouts = self.running.iter().map(RunningProcess::poll_timeout);
            let ready = system::wait_for_input(&pipes, timeouts.fold(longest, Duration::min));
            if ready.contains(&STDIN) && !self.handle_requests()? {
                return Ok(());
            }
            self.poll_processes(&ready)?;
            self.limits.iter_mut().for_each(Limits::enforce);
            self.watcher.poll();
            self.sockets.poll().iter().try_for_each(|reply| self.send(reply))?;
            if self.last_sent.elapsed() >= HEARTBEAT {
                self.send(&SupervisorReply::Heartbeat)?;
            }
        }
    }

    /// Handles the requests that have arrived. Returns false once there will be no more.
    fn handle_requests(&mut self) -> io::Result<bool> {
        let mut chunk = [0; 1 << 16];
        let length = self.input.read(&mut chunk)?;
        self.unread.extend_from_slice(&chunk[..length]);
        while let Some(request) = take_frame(&mut self.unread)? {
            match request {
                SupervisorRequest::Run { id, mode, process } => {
                    self.queue.push_back(QueuedProcess { id, mode, spec: process })
                }
                SupervisorRequest::KillRunning => {
                    self.running.iter().for_each(RunningProcess::kill)
                }
                SupervisorRequest::KillLeftovers => {
                    let names = system::names_of_children();
                    self.kill_leftovers();
                    self.send(&SupervisorReply::Items(names))?
                }
                SupervisorRequest::Watch(root) => {
                    self.watcher = OpenWatcher::start(root.as_ref());
                    self.send(&SupervisorReply::Done)?
                }
                SupervisorRequest::TakeOpened => {
                    let opened = self.watcher.take();
                    self.send(&SupervisorReply::Opened(opened))?
                }
                SupervisorRequest::File(request) => self.send(&files::handle(request))?,
                SupervisorRequest::Socket { id, socket, request } => {
                    self.sockets.handle(id, socket, request)
                }
                SupervisorRequest::Quit => return Ok(false),
            }
        }
        Ok(length > 0)
    }

    /// Starts queued processes in order, for as long as every limit on parallel processes allows.
    fn start_queued(&mut self) -> io::Result<()> {
        while let Some(next) = self.queue.front() {
            let limits = self.running.iter().map(|process| process.max_parallel);
            if self.running.len() >= limits.fold(next.max_parallel(), usize::min) {
                break;
            }
            match RunningProcess::start(next) {
                Ok(process) => self.running.push(process),
                // Another test may be holding every process slot. They come free when it is ended.
                Err(error) if error.kind() == ErrorKind::WouldBlock && !self.running.is_empty() => {
                    break;
                }
                Err(error) => self.send(&next.unstarted(&error))?,
            }
            self.queue.pop_front();
        }
        Ok(())
    }

    fn poll_processes(&mut self, ready: &[i32]) -> io::Result<()> {
        while let Some((pid, status)) = system::reap() {
            self.running.iter_mut().for_each(|process| process.note_end(pid, status));
        }
        let mut replies = Vec::new();
        let mut keeps_children = false;
        for mut process in std::mem::take(&mut self.running) {
            process.read(ready, &mut replies);
            if let Some(finished) = process.poll() {
                keeps_children = process.options.keep_children;
                if keeps_children {
                    self.leftover_groups.push(process.pid);
                }
                replies.push(finished);
            } else {
                self.running.push(process);
            }
        }
        if self.running.is_empty() && !replies.is_empty() && !keeps_children {
            self.kill_leftovers();
        }
        replies.iter().try_for_each(|reply| self.send(reply))
    }

    fn kill_leftovers(&mut self) {
        self.leftover_groups.drain(..).for_each(|group| system::kill(-group));
        system::kill_all_descendants();
    }

    fn send(&mut self, reply: &SupervisorReply) -> io::Result<()> {
        self.last_sent = Instant::now();
        self.output.write_all(&to_frame(reply))
    }
}
