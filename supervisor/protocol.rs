//! The messages between `cargo keep` and the supervisor. Both sides compile this module.

#[macro_use]
#[path = "encoding.rs"]
mod encoding;

use std::time::Duration;

pub use encoding::{Encoded, take_frame, to_frame};

/// The prefix of a directory's stamp. A stamp is text that changes when its file is written or replaced.
pub const DIR_STAMP: &[u8] = b"folder ";

encoded_enums! {
    pub enum SupervisorRequest {
        /// Queues a process. The reply is `Finished`, once it has ended.
        Run { id: usize, mode: RunMode, process: ProcessSpec },
        /// Kills the running processes, each of which then sends its `Finished`.
        KillRunning,
        /// Kills the children that finished processes left. The reply is `Items`, with their names.
        KillLeftovers,
        /// Starts to record which files below a directory are opened. The reply is `Done`.
        Watch(String),
        /// Asks which files were opened since the last such request. The reply is `Opened`.
        TakeOpened,
        File(FileRequest),
        /// Acts on the connection with the number `socket`. The reply is `Socket`.
        Socket { id: u64, socket: u64, request: SocketRequest },
        /// Ends the supervisor. The reply is `Bye`, once nothing is left running.
        Quit,
    }

    /// A request about the sandbox's files. The reply to one that writes may be `WriteFailed`.
    pub enum FileRequest {
        /// Asks for the stamp of each path, as `Items`. A missing file's stamp is empty.
        Stamps(Vec<String>),
        /// Asks for the content of each file, as `Items`. An unreadable file is empty.
        Read(Vec<String>),
        /// Asks how long ago a file was modified. The reply is `Age`, or `Done` if it is missing.
        Age(String),
        /// Lists a tree. The reply is `Listing`, or `Done` if its [`listing_hash`] is the `expected` one.
        List { root: String, skip_prefix: String, expected: u64 },
        /// Applies edits in order. The reply is `Items`, with the stamp that each left.
        Edit { root: String, edits: Vec<(Vec<u8>, TreeEdit)> },
        /// Empties a directory, except for one path. The reply is `Done`.
        Clear { dir: String, except: String },
        /// Creates each directory if it is missing, and lets every user write to it. The reply is `Done`.
        Share(Vec<String>),
        /// Makes a build cache older than each of the changed files. The reply is `Done`.
        Expire { cache: String, changed: Vec<String> },
    }

    /// One step in writing a tree. A step that creates something fails if the path exists.
    pub enum TreeEdit {
        Remove,
        /// Removes all in the path's directory whose names start with its last part.
        RemoveByPrefix,
        Directory,
        Link(Vec<u8>),
        File(Vec<u8>),
        Executable(Vec<u8>),
        Append(Vec<u8>),
    }

    pub enum SocketRequest {
        /// Connects to a port on the sandbox's loopback.
        Connect(u16),
        /// Writes all of the bytes. No bytes shuts down the writing half.
        Send(Vec<u8>),
        /// Waits for bytes. The reply has none at the end of the stream.
        Receive,
        /// Closes the connection, with no reply.
        Close,
    }

    pub enum SupervisorReply {
        Done,
        Items(Vec<Vec<u8>>),
        Age(Duration),
        /// The path and stamp of each file and directory.
        Listing(Vec<(Vec<u8>, Vec<u8>)>),
        Opened(OpenedFiles),
        WriteFailed { message: String, is_disk_full: bool },
        /// A line of standard output, in [`RunMode::Stream`].
        Line(Vec<u8>),
        Finished { id: usize, output: ProcessOutput },
        Socket { id: u64, reply: SocketReply },
        /// A sign of life, sent after a few seconds with no other reply.
        Heartbeat,
        Bye,
    }

    pub enum SocketReply {
        Bytes(Vec<u8>),
        Refused,
        Failed(String),
    }

    #[derive(Copy)]
    pub enum RunMode {
        /// The output is sent when the process ends.
        Capture,
        /// The process runs alone, and its standard output is sent line by line.
        Stream,
        /// The process runs beside any number of others, with its standard error merged into its output.
        Service,
    }

    pub enum ProcessEnd {
        Exit(i32),
        Signal(i32),
        Timeout,
        Unstarted(String),
    }
}

encoded_structs! {
    pub struct ProcessSpec {
        /// The program, then its arguments.
        pub command: Vec<String>,
        /// The working directory, as an absolute path in the sandbox.
        pub dir: String,
        /// The environment variables to add to the sandbox's own.
        pub variables: Vec<(String, String)>,
        pub options: ProcessOptions,
        /// The number of processes that may run while this one does, itself included.
        pub max_parallel: usize,
    }

    #[derive(Copy, Default)]
    pub struct ProcessOptions {
        pub timeout: Duration,
        /// The time without output after which the process is killed. Zero means no limit.
        pub idle_timeout: Duration,
        /// The time that the process runs between two pauses.
        pub run_slice: Duration,
        /// The length of each pause. Zero means that the process is never paused.
        pub pause: Duration,
        pub one_cpu: bool,
        /// Whether its children are left running when it ends, until `KillLeftovers`.
        pub keep_children: bool,
    }

    /// The result of a process. The middle of long output is left out.
    pub struct ProcessOutput {
        pub end: ProcessEnd,
        pub took: Duration,
        pub stdout: String,
        pub stderr: String,
    }

    #[derive(Default)]
    pub struct OpenedFiles {
        /// The absolute paths in the sandbox, in order. A directory's ends in `/`.
        pub paths: Vec<String>,
        /// False if the system has no inotify, or one of its limits was reached.
        pub is_complete: bool,
    }
}

/// Hashes paths with their stamps, in any order, so that two listings can be compared without being sent.
pub fn listing_hash<'a>(listing: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> u64 {
    let mut sum = 0u64;
    for (path, stamp) in listing {
        // FNV-1a with the high bits folded down, since std's hasher may differ between the two compilers.
        let mut hash = 0xcbf2_9ce4_8422_2325u64;
        for byte in &[stamp, b"/", path].concat() {
            hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
            hash ^= hash >> 29;
        }
        sum = sum.wrapping_add(hash);
    }
    sum
}
