//! Running a program that may hang, flood its output or leave children behind.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::interrupt;

const LARGEST_LOG: u64 = 256 << 20;
const GRACE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ended {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
}

/// A process group that does not outlive this process, however that ends.
struct Group {
    leader: Child,
    _guard: interrupt::Guard,
}

impl Group {
    /// Its leader waits for a pipe from us to close, which happens on SIGKILL too.
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "trap '' TERM; read -r _; kill -KILL 0"]).process_group(0);
        let leader =
            leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = Pid::from_child(&leader);
        Ok(Self { leader, _guard: interrupt::Guard::new(move || signal(id, Signal::KILL)) })
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        signal(self.id(), Signal::KILL);
        let _ = self.leader.wait();
    }
}

fn signal(group: Pid, signal: Signal) {
    let _ = kill_process_group(group, signal);
}

/// Runs `command` with both its outputs in `log`. Its whole process group is gone when this returns.
pub fn run_bounded(command: &mut Command, log: &File, limit: Duration) -> io::Result<Ended> {
    let group = Group::new()?;
    command.process_group(group.id().as_raw_nonzero().get());
    let mut child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let started = Instant::now();
    let ended = loop {
        match child.try_wait()? {
            Some(status) => return Ok(Ended::Exited(status)),
            None if started.elapsed() > limit => break Ended::TimedOut,
            None if log.metadata()?.len() > LARGEST_LOG => break Ended::Flooded,
            None => std::thread::sleep(POLL),
        }
    };
    signal(group.id(), Signal::TERM);
    let asked = Instant::now();
    while child.try_wait()?.is_none() && asked.elapsed() < GRACE {
        std::thread::sleep(POLL);
    }
    child.kill()?;
    child.wait().map(|_| ended)
}
