//! The client of a supervisor. `supervisor/protocol.rs` says what each request does.

mod gateway;
#[path = "../../../supervisor/protocol.rs"]
pub(super) mod protocol;
mod service;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::channel::{Channel, Received};
use crate::model::path::SandboxPath;
use crate::model::problem::{DISK_FULL, problem};
use crate::os::debug_log;
pub use gateway::{Connection, Gateway, SocketError};
pub use protocol::{
    DIR_STAMP, OpenedFiles, ProcessEnd, ProcessOptions, ProcessOutput, ProcessSpec, TreeEdit,
};
use protocol::{FileRequest, RunMode, SupervisorReply, SupervisorRequest, listing_hash, to_frame};
pub use service::SupervisedService;

/// The time without a reply, which is many heartbeats, after which a supervisor is given up.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const GARBLED: &str = "the supervisor sent something that makes no sense";

impl ProcessOptions {
    pub fn within(timeout: Duration) -> Self {
        Self { timeout, ..Self::default() }
    }
}

/// The stamp of each file and directory below some root, by its path from that root.
pub type Listing = BTreeMap<Vec<u8>, Vec<u8>>;

pub struct Supervisor {
    channel: Channel,
    /// The debug log's name for each unfinished process, by id.
    labels: BTreeMap<usize, String>,
    /// Whether it has answered, and no request is outstanding.
    is_idle: bool,
}

fn texts(paths: &[SandboxPath]) -> Vec<String> {
    paths.iter().map(SandboxPath::to_string).collect()
}

impl Supervisor {
    pub fn new(channel: Channel) -> Self {
        Self { channel, labels: BTreeMap::new(), is_idle: false }
    }

    /// Starts the processes in order, and calls `on_end` with the index and output of each as it ends.
    pub fn run_all(
        &mut self,
        processes: impl IntoIterator<Item = ProcessSpec>,
        mut on_end: impl FnMut(usize, ProcessOutput),
    ) -> Result<()> {
        let mut sent = 0;
        for process in processes {
            self.start(sent, RunMode::Capture, process);
            sent += 1;
        }
        for _ in 0..sent {
            match self.receive(REPLY_TIMEOUT)? {
                SupervisorReply::Finished { id, output } if id < sent => on_end(id, output),
                _ => bail!(GARBLED),
            }
        }
        self.is_idle |= sent > 0;
        Ok(())
    }

    pub fn run(&mut self, process: ProcessSpec) -> Result<ProcessOutput> {
        let mut ended = None;
        self.run_all([process], |_, output| ended = Some(output))?;
        ended.context(GARBLED)
    }

    /// Runs one process, and calls `on_line` with each line of its standard output as it comes.
    pub fn stream(
        &mut self,
        process: &ProcessSpec,
        mut on_line: impl FnMut(&[u8]),
    ) -> Result<ProcessOutput> {
        self.start(0, RunMode::Stream, process.clone());
        loop {
            match self.receive(REPLY_TIMEOUT)? {
                SupervisorReply::Line(line) => on_line(&line),
                SupervisorReply::Finished { output, .. } => {
                    self.is_idle = true;
                    return Ok(output);
                }
                _ => bail!(GARBLED),
            }
        }
    }

    /// Returns a stamp for each file, which changes when it is written to, replaced or removed.
    pub fn stamps(&mut self, paths: &[SandboxPath]) -> Result<Vec<Vec<u8>>> {
        self.ask_for_items(FileRequest::Stamps(texts(paths)))
    }

    /// Reads each file. An unreadable one is empty.
    pub fn read(&mut self, paths: &[SandboxPath]) -> Result<Vec<Vec<u8>>> {
        self.ask_for_items(FileRequest::Read(texts(paths)))
    }

    /// Returns the time since a file was modified, by the sandbox's clock.
    pub fn age(&mut self, path: &SandboxPath) -> Result<Option<Duration>> {
        match self.ask(FileRequest::Age(path.to_string()))? {
            SupervisorReply::Age(age) => Ok(Some(age)),
            SupervisorReply::Done => Ok(None),
            _ => bail!(GARBLED),
        }
    }

    /// Lists the tree at `root`, except the paths that start with `skip_prefix`.
    pub fn list(&mut self, root: &SandboxPath, skip_prefix: &str) -> Result<Listing> {
        Ok(self.list_if_changed(root, skip_prefix, std::iter::empty())?.unwrap_or_default())
    }

    /// Lists a tree as [`Self::list`] does, unless it holds just the `expected` paths and stamps.
    pub(super) fn list_if_changed<'a>(
        &mut self,
        root: &str,
        skip_prefix: &str,
        expected: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Result<Option<Listing>> {
        let skip_prefix = skip_prefix.into();
        let expected = listing_hash(expected);
        match self.ask(FileRequest::List { root: root.into(), skip_prefix, expected })? {
            SupervisorReply::Listing(listing) => Ok(Some(listing.into_iter().collect())),
            SupervisorReply::Done => Ok(None),
            _ => bail!(GARBLED),
        }
    }

    /// Kills the children that finished processes left running, and returns their names.
    pub fn kill_leftovers(&mut self) -> Result<Vec<String>> {
        let names = self.ask_for_items(SupervisorRequest::KillLeftovers)?;
        Ok(names.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect())
    }

    /// Empties `dir`, except for one path.
    pub fn clear(&mut self, dir: &SandboxPath, except: &str) -> Result<()> {
        self.perform(FileRequest::Clear { dir: dir.to_string(), except: except.into() })
    }

    /// Makes sure that cargo finds everything in `cache` older than each of the `changed` files.
    pub fn expire(&mut self, cache: &SandboxPath, changed: &[SandboxPath]) -> Result<()> {
        self.perform(FileRequest::Expire { cache: cache.to_string(), changed: texts(changed) })
    }

    /// Removes each of these files, by its path from `root`, if it is there.
    pub fn remove(
        &mut self,
        root: &SandboxPath,
        paths: impl Iterator<Item = String>,
    ) -> Result<()> {
        let edits: Vec<_> = paths.map(|path| (path.into_bytes(), TreeEdit::Remove)).collect();
        if edits.is_empty() { Ok(()) } else { self.edit(root, &edits).map(drop) }
    }

    /// Applies the edits in order below `root`, and returns the stamp that each left.
    pub fn edit(&mut self, root: &str, edits: &[(Vec<u8>, TreeEdit)]) -> Result<Vec<Vec<u8>>> {
        self.ask_for_items(FileRequest::Edit { root: root.into(), edits: edits.into() })
    }

    /// Creates each directory if it is missing, and lets every user write to it.
    pub(super) fn share_dirs(&mut self, dirs: Vec<String>) -> Result<()> {
        self.perform(FileRequest::Share(dirs))
    }

    /// Starts to record which files below `root` are opened.
    pub fn watch(&mut self, root: &SandboxPath) -> Result<()> {
        self.perform(SupervisorRequest::Watch(root.to_string()))
    }

    /// Returns the files that were opened since the last call.
    pub fn opened(&mut self) -> Result<OpenedFiles> {
        let SupervisorReply::Opened(opened) = self.ask(SupervisorRequest::TakeOpened)? else {
            bail!(GARBLED)
        };
        Ok(opened)
    }

    fn perform(&mut self, request: impl Into<SupervisorRequest>) -> Result<()> {
        let SupervisorReply::Done = self.ask(request)? else { bail!(GARBLED) };
        Ok(())
    }

    fn ask_for_items(&mut self, request: impl Into<SupervisorRequest>) -> Result<Vec<Vec<u8>>> {
        let SupervisorReply::Items(items) = self.ask(request)? else { bail!(GARBLED) };
        Ok(items)
    }

    fn ask(&mut self, request: impl Into<SupervisorRequest>) -> Result<SupervisorReply> {
        self.send(&request.into());
        let reply = self.receive(REPLY_TIMEOUT)?;
        if let SupervisorReply::WriteFailed { message, is_disk_full } = reply {
            let help = if is_disk_full { DISK_FULL } else { "run `cargo keep clean`" };
            return Err(problem(message, help));
        }
        self.is_idle = true;
        Ok(reply)
    }

    fn start(&mut self, id: usize, mode: RunMode, process: ProcessSpec) {
        let label = debug_log::command_label(&process.command);
        if mode != RunMode::Capture {
            tracing::debug!("sandbox: {label}: starting");
        }
        self.labels.insert(id, label);
        self.send(&SupervisorRequest::Run { id, mode, process });
    }

    fn send(&mut self, request: &SupervisorRequest) {
        self.is_idle = false;
        self.channel.transport.send(to_frame(request));
    }

    /// Waits for the next reply that is not a heartbeat.
    fn receive(&mut self, timeout: Duration) -> Result<SupervisorReply> {
        let why = loop {
            match self.next_reply(timeout)? {
                Received::Reply(SupervisorReply::Heartbeat) => {}
                Received::Reply(reply) => return Ok(reply),
                Received::TimedOut => break "the sandbox stopped answering",
                Received::Closed => break "the sandbox ended in the middle of the run",
            }
        };
        Err(problem(why, super::RUN_AGAIN))
    }

    fn next_reply(&mut self, timeout: Duration) -> Result<Received> {
        let received = self.channel.replies.next(timeout)?;
        if let Received::Reply(SupervisorReply::Finished { id, output }) = &received
            && let Some(label) = self.labels.remove(id)
        {
            tracing::debug!("sandbox: {label}: {:?} in {:.1?}", output.end, output.took);
        }
        Ok(received)
    }
}

impl From<FileRequest> for SupervisorRequest {
    fn from(request: FileRequest) -> Self {
        Self::File(request)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if self.is_idle {
            self.send(&SupervisorRequest::Quit);
            if let Ok(SupervisorReply::Bye) = self.receive(Duration::from_secs(10)) {
                self.channel.transport.ended_cleanly();
            }
        }
    }
}
