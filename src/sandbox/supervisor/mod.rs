//! Our side of the conversation with a supervisor. `templates/supervisor/main.rs` has the protocol.

#[path = "../../../templates/supervisor/frame.rs"]
mod frame;
mod gateway;
#[path = "../../../templates/supervisor/manner.rs"]
mod manner;
mod service;

use std::collections::BTreeMap;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Channel;
use crate::model::problem::{DISK_FULL, problem};
pub use frame::DIR_STAMP;
use frame::Frame;
pub use gateway::{Connection, Gateway};
pub use manner::Manner;
pub use service::Supervised;

/// Many missed heartbeats.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Process {
    /// The program, then its arguments.
    pub command: Vec<String>,
    pub dir: String,
    pub variables: Vec<(String, String)>,
    pub manner: Manner,
    /// How many processes may run while this one does, itself included.
    pub lanes: usize,
}

impl Manner {
    pub fn within(timeout: Duration) -> Self {
        Self { timeout, ..Self::default() }
    }

    fn field(&self) -> String {
        let times =
            [self.timeout, self.silence, self.slice, self.pause].map(|time| time.as_millis());
        let numbers = times.into_iter().chain([self.one_cpu, self.lingers].map(u128::from));
        numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Exit(i32),
    Signal(i32),
    Timeout,
    Unstarted(String),
}

/// The middle of long output is left out.
#[derive(Clone, Debug)]
pub struct Finished {
    pub end: End,
    pub took: Duration,
    pub stdout: String,
    pub stderr: String,
}

/// What [`Supervisor::watch`] saw.
pub struct Opened {
    /// A directory's path ends in `/`.
    pub paths: Vec<String>,
    /// False where the system has no inotify, or one of its limits was reached.
    pub is_complete: bool,
}

/// The stamp of each file and directory below some root, by its path from there.
pub type Listing = BTreeMap<Vec<u8>, Vec<u8>>;

/// One step in writing a tree. Those that create something fail if the path is taken.
pub enum Edit {
    Remove,
    Folder,
    Link(Vec<u8>),
    File(Vec<u8>),
    Program(Vec<u8>),
    Append(Vec<u8>),
}

impl Edit {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Remove | Self::Folder => &[],
            Self::Link(bytes) | Self::File(bytes) | Self::Program(bytes) | Self::Append(bytes) => {
                bytes
            }
        }
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::Remove => "remove",
            Self::Folder => "folder",
            Self::Link(_) => "link",
            Self::File(_) => "file",
            Self::Program(_) => "program",
            Self::Append(_) => "append",
        }
    }
}

pub struct Supervisor {
    channel: Channel,
    unread: Vec<u8>,
    /// It has answered, and owes us nothing.
    idle: bool,
}

impl Supervisor {
    pub fn new(channel: Channel) -> Self {
        Self { channel, unread: Vec::new(), idle: false }
    }

    /// Starts them in order, and calls `each` with the index and result of each as it ends.
    pub fn run_all(
        &mut self,
        processes: impl IntoIterator<Item = Process>,
        mut each: impl FnMut(usize, Finished),
    ) -> Result<()> {
        let mut sent = 0;
        for process in processes {
            self.request(sent, &process.lanes.to_string(), &process);
            sent += 1;
        }
        for _ in 0..sent {
            let (index, finished) = parse_done(self.receive(SILENCE)?)
                .filter(|(index, _)| *index < sent)
                .context(GARBLED)?;
            each(index, finished);
        }
        self.idle |= sent > 0;
        Ok(())
    }

    pub fn run(&mut self, process: Process) -> Result<Finished> {
        let mut ended = None;
        self.run_all([process], |_, finished| ended = Some(finished))?;
        ended.context(GARBLED)
    }

    /// Runs one process and hands over each line of its standard output as it comes.
    pub fn stream(&mut self, process: &Process, mut line: impl FnMut(&[u8])) -> Result<Finished> {
        self.request(0, "stream", process);
        loop {
            let reply = self.receive(SILENCE)?;
            match &reply[..] {
                [kind, _, text] if kind == b"line" => line(text),
                _ => {
                    self.idle = true;
                    return Ok(parse_done(reply).context(GARBLED)?.1);
                }
            }
        }
    }

    /// For each file, a value that differs once it has been written to, replaced or removed.
    pub fn stamps(&mut self, paths: &[String]) -> Result<Vec<Vec<u8>>> {
        self.ask("stamp", paths)
    }

    /// The bytes of each file; none for one that cannot be read.
    pub fn read(&mut self, paths: &[String]) -> Result<Vec<Vec<u8>>> {
        self.ask("read", paths)
    }

    /// How long ago a file was modified, by the sandbox's clock.
    pub fn age(&mut self, path: &str) -> Result<Option<Duration>> {
        let millis = self.ask("age", &[path])?.concat();
        Ok(String::from_utf8_lossy(&millis).parse().ok().map(Duration::from_millis))
    }

    /// What is below `root`, but for paths that start with `spared`.
    pub fn list(&mut self, root: &str, spared: &str) -> Result<Listing> {
        Ok(self.survey(root, spared, std::iter::empty())?.unwrap_or_default())
    }

    /// Ends the processes that linger, and gives their names.
    pub fn end_strays(&mut self) -> Result<Vec<String>> {
        let names = self.ask("strays", &[""; 0])?;
        Ok(names.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect())
    }

    /// Removes all that is in `dir` but `keep`.
    pub fn clear(&mut self, dir: &str, keep: &str) -> Result<()> {
        self.ask("clear", &[dir, keep]).map(drop)
    }

    /// Makes sure that cargo finds everything in `cache` older than each of the `changed` files.
    pub fn expire(&mut self, cache: &str, changed: &[String]) -> Result<()> {
        self.ask("expire", &[&[cache.to_owned()], changed].concat()).map(drop)
    }

    /// Removes each of these files, by its path from `root`, if it is there.
    pub fn remove(&mut self, root: &str, paths: impl Iterator<Item = String>) -> Result<()> {
        let edits: Vec<_> = paths.map(|path| (path.into_bytes(), Edit::Remove)).collect();
        if edits.is_empty() { Ok(()) } else { self.edit(root, &edits).map(drop) }
    }

    /// Starts to note which files below `root` are opened.
    pub fn watch(&mut self, root: &str) -> Result<()> {
        self.ask("watch", &[root]).map(drop)
    }

    /// The files that were opened since the last call.
    pub fn opened(&mut self) -> Result<Opened> {
        let items = self.ask("opened", &[""; 0])?;
        let (extent, paths) = items.split_first().context(GARBLED)?;
        let paths = paths.iter().map(|path| String::from_utf8_lossy(path).into_owned());
        Ok(Opened { paths: paths.collect(), is_complete: extent == b"complete" })
    }

    /// Makes each directory if it is missing, and lets every user write there.
    pub(super) fn share_dirs(&mut self, dirs: &[&str]) -> Result<()> {
        self.ask("share", dirs).map(drop)
    }

    /// What is below `root`, but for paths that start with `spared`. Nothing, if it is as `expected`.
    pub(super) fn survey<'a>(
        &mut self,
        root: &str,
        spared: &str,
        expected: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Result<Option<Listing>> {
        let mut items = self.ask("survey", &[root, spared, &frame::tally(expected)])?.into_iter();
        let differs = items.next().is_some();
        Ok(differs.then(|| std::iter::from_fn(|| items.next().zip(items.next())).collect()))
    }

    /// Applies them in order below `root`, and gives the stamp that each left.
    pub fn edit(&mut self, root: &str, edits: &[(Vec<u8>, Edit)]) -> Result<Vec<Vec<u8>>> {
        let steps =
            edits.iter().flat_map(|(path, edit)| [edit.verb().as_bytes(), path, edit.bytes()]);
        self.ask("edit", &[root.as_bytes()].into_iter().chain(steps).collect::<Vec<_>>())
    }

    fn ask(&mut self, what: &str, items: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>> {
        let fields: Vec<&[u8]> =
            [what.as_bytes(), b"0"].into_iter().chain(items.iter().map(AsRef::as_ref)).collect();
        self.send(&fields);
        let mut reply = self.receive(SILENCE)?;
        if let [kind, _, complaint] = &reply[..]
            && kind == b"failed"
        {
            let complaint = String::from_utf8_lossy(complaint);
            let is_full = complaint.contains("No space left");
            return Err(problem(
                complaint,
                if is_full { DISK_FULL } else { "run `cargo keep clean`" },
            ));
        }
        if reply.len() < 2 || reply[0] != b"data" {
            bail!(GARBLED);
        }
        self.idle = true;
        Ok(reply.split_off(2))
    }

    fn request(&mut self, id: usize, lane: &str, process: &Process) {
        let Process { command, dir, variables, manner, .. } = process;
        let mut fields =
            vec!["run".into(), id.to_string(), lane.into(), manner.field(), dir.clone()];
        fields.push(variables.len().to_string());
        fields.extend(variables.iter().map(|(name, value)| format!("{name}={value}")));
        fields.extend_from_slice(command);
        self.send(&fields);
    }

    fn send(&mut self, fields: &[impl AsRef<[u8]>]) {
        self.idle = false;
        self.channel.link.send(frame::encode(fields));
    }

    fn receive(&mut self, patience: Duration) -> Result<Frame> {
        loop {
            match frame::take(&mut self.unread) {
                Some(reply) if reply.first().is_some_and(|kind| kind == b"alive") => continue,
                Some(reply) => return Ok(reply),
                None => {}
            }
            let why = match self.channel.replies.recv_timeout(patience) {
                Ok(bytes) => {
                    self.unread.extend(bytes?);
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => "the sandbox stopped answering",
                Err(RecvTimeoutError::Disconnected) => "the sandbox ended in the middle of the run",
            };
            return Err(problem(why, "run it again; `cargo keep doctor` checks the engine"));
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if self.idle {
            self.send(&["quit"]);
            if self.receive(Duration::from_secs(10)).is_ok_and(|reply| reply == [b"bye"]) {
                self.channel.link.ended_cleanly();
            }
        }
    }
}

const GARBLED: &str = "the supervisor sent something that makes no sense";

fn parse_done(reply: Frame) -> Option<(usize, Finished)> {
    let fields: [Vec<u8>; 7] = reply.try_into().ok()?;
    let [kind, id, how, detail, micros, stdout, stderr] =
        fields.map(|field| String::from_utf8_lossy(&field).into_owned());
    let end = match (kind.as_str(), how.as_str()) {
        ("done", "exit") => End::Exit(detail.parse().ok()?),
        ("done", "signal") => End::Signal(detail.parse().ok()?),
        ("done", "timeout") => End::Timeout,
        ("done", "unstarted") => End::Unstarted(detail),
        _ => return None,
    };
    Some((
        id.parse().ok()?,
        Finished { end, took: Duration::from_micros(micros.parse().ok()?), stdout, stderr },
    ))
}

#[cfg(test)]
mod tests {
    use super::frame;

    #[test]
    fn frames_survive_being_cut_anywhere() {
        let fields = vec![b"run".to_vec(), Vec::new(), vec![0, 255, b'\n']];
        let (mut buffer, mut taken) = (Vec::new(), Vec::new());
        for byte in frame::encode(&fields).repeat(2) {
            buffer.push(byte);
            taken.extend(frame::take(&mut buffer));
        }
        assert_eq!(taken, [fields.clone(), fields]);
    }
}
