//! A supervisor that is a child of this process, and is reached through its pipes.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use anyhow::{Context, Result};

use super::RUN_AGAIN;
use super::channel::{Channel, Transport};
use crate::model::problem::problem;
use crate::os::{interrupt, locked};

pub fn spawn(command: &mut Command) -> Result<Child> {
    // In a group of its own it outlives a Ctrl-C for long enough to end the tests.
    command.process_group(0).current_dir("/").env("LANG", "C.UTF-8");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))
}

pub fn connect(mut child: Child) -> Result<Channel> {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, mut stdout), stderr) = pipes.context("the supervisor has no pipes")?;

    let (requests, unsent) = mpsc::channel::<Vec<u8>>();
    std::thread::spawn(move || unsent.into_iter().try_for_each(|bytes| stdin.write_all(&bytes)));
    let (received, replies) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let mut chunk = vec![0; 1 << 16];
        while let Ok(length @ 1..) = stdout.read(&mut chunk) {
            if received.send(Ok(chunk[..length].to_vec())).is_err() {
                return;
            }
        }
        let said = std::io::read_to_string(stderr).unwrap_or_default();
        if !said.is_empty() {
            let message = format!("the sandbox failed: {}", said.trim_end());
            let _ = received.send(Err(problem(message, RUN_AGAIN)));
        }
    });
    let supervisor = Arc::new(Mutex::new((Some(requests), child)));
    let on_signal = supervisor.clone();
    let _guard = interrupt::SignalGuard::new(move || end(&on_signal));
    Ok(Channel::new(replies, Box::new(PipeTransport { supervisor, has_ended: false, _guard })))
}

/// The input of a supervisor, until it is closed, and its process.
type ChildSupervisor = Mutex<(Option<mpsc::Sender<Vec<u8>>>, Child)>;

fn end(supervisor: &ChildSupervisor) {
    let (requests, child) = &mut *locked(supervisor);
    *requests = None;
    let _ = child.wait();
}

struct PipeTransport {
    supervisor: Arc<ChildSupervisor>,
    has_ended: bool,
    _guard: interrupt::SignalGuard,
}

impl Transport for PipeTransport {
    fn send(&mut self, bytes: Vec<u8>) {
        if let Some(requests) = &locked(&self.supervisor).0 {
            let _ = requests.send(bytes);
        }
    }

    fn ended_cleanly(&mut self) {
        self.has_ended = true;
    }
}

impl Drop for PipeTransport {
    fn drop(&mut self) {
        // The kernel takes some milliseconds to remove namespaces, which nothing need wait for.
        let supervisor = self.supervisor.clone();
        let in_background = || std::thread::Builder::new().spawn(move || end(&supervisor)).is_ok();
        if !(self.has_ended && in_background()) {
            end(&self.supervisor);
        }
    }
}
