//! Runs a program that may hang, flood its output or leave children behind.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildEnd {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
}

/// A process group that does not outlive this process, however that ends.
struct ProcessGroup {
    leader: Child,
    _guard: interrupt::SignalGuard,
}

impl ProcessGroup {
    /// Starts a group whose leader waits for a pipe from us to close, which happens on SIGKILL too.
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "trap '' TERM; read -r _; kill -KILL 0"]).process_group(0);
        let leader =
            leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let id = Pid::from_child(&leader);
        Ok(Self { leader, _guard: interrupt::SignalGuard::new(move || signal(id, Signal::KILL)) })
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        signal(self.id(), Signal::KILL);
        let _ = self.leader.wait();
    }
}

fn signal(group: Pid, signal: Signal) {
    let _ = kill_process_group(group, signal);
}

/// Runs `command` with both its outputs in `log`. Its whole process group is gone when this returns.
pub fn run_bounded(command: &mut Command, log: &File, limit: Duration) -> io::Result<ChildEnd> {
    let group = ProcessGroup::new()?;
    command.process_group(group.id().as_raw_nonzero().get());
    let mut child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let started = Instant::now();
    let ended = loop {
        match child.try_wait()? {
            Some(status) => break ChildEnd::Exited(status),
            None if started.elapsed() > limit => break ChildEnd::TimedOut,
            None if log.metadata()?.len() > LARGEST_LOG => break ChildEnd::Flooded,
            None => std::thread::sleep(POLL),
        }
    };
    // The arguments may hold a token.
    tracing::debug!("{}: {ended:?} in {:.1?}", command.get_program().display(), started.elapsed());
    if let ChildEnd::Exited(_) = ended {
        return Ok(ended);
    }
    signal(group.id(), Signal::TERM);
    let asked = Instant::now();
    while child.try_wait()?.is_none() && asked.elapsed() < GRACE {
        std::thread::sleep(POLL);
    }
    child.kill()?;
    child.wait().map(|_| ended)
}
