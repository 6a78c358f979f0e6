use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use crate::process::{QueuedProcess, RunningProcess};
use crate::protocol::*;
use crate::{files, system};

fn shell(script: &str) -> ProcessSpec {
    ProcessSpec {
        command: vec!["/bin/sh".into(), "-c".into(), script.into()],
        dir: "/".into(),
        variables: vec![("NAME".into(), "a=é".into())],
        options: ProcessOptions { timeout: Duration::from_secs(60), ..Default::default() },
        max_parallel: 1,
    }
}

/// Checks that the messages are decoded as they were sent, when their bytes arrive one at a time.
fn assert_round_trip<T: Encoded + Debug + PartialEq>(messages: &[T]) {
    let mut buffer = Vec::new();
    let mut decoded: Vec<T> = Vec::new();
    for byte in messages.iter().flat_map(to_frame) {
        buffer.push(byte);
        decoded.extend(take_frame::<T>(&mut buffer).unwrap());
    }
    assert_eq!(decoded, messages);
}

#[test]
fn requests_survive_being_cut_anywhere() {
    let edits = vec![(vec![255], TreeEdit::File(vec![0, b'\n'])), (Vec::new(), TreeEdit::Remove)];
    assert_round_trip(&[
        SupervisorRequest::Run { id: 7, mode: RunMode::Stream, process: shell("") },
        SupervisorRequest::File(FileRequest::Edit { root: "/".into(), edits }),
        SupervisorRequest::Socket { id: u64::MAX, socket: 0, request: SocketRequest::Connect(80) },
        SupervisorRequest::Quit,
    ]);
}

#[test]
fn replies_survive_being_cut_anywhere() {
    let took = Duration::from_micros(1);
    let output =
        ProcessOutput { end: ProcessEnd::Exit(-1), took, stdout: "é".into(), stderr: "".into() };
    assert_round_trip(&[
        SupervisorReply::Finished { id: 0, output },
        SupervisorReply::Items(vec![Vec::new(), vec![0]]),
        SupervisorReply::WriteFailed { message: "full".into(), is_disk_full: true },
        SupervisorReply::Heartbeat,
    ]);
}

#[test]
fn an_unknown_variant_is_an_error() {
    assert!(take_frame::<SupervisorRequest>(&mut to_frame(&SupervisorReply::Bye)).is_err());
}

#[test]
fn a_frame_with_bytes_left_over_is_an_error() {
    let mut frame = to_frame(&(SupervisorReply::Bye, true));
    assert!(take_frame::<SupervisorReply>(&mut frame).is_err());
}

#[test]
fn a_list_longer_than_its_frame_is_an_error() {
    let mut frame = to_frame(&("Items".to_owned(), u64::MAX));
    assert!(take_frame::<SupervisorReply>(&mut frame).is_err());
}

fn edit(dir: &tempfile::TempDir, edits: &[(&str, TreeEdit)]) -> SupervisorReply {
    let edits = edits.iter().map(|(path, edit)| (path.as_bytes().to_vec(), edit.clone())).collect();
    files::handle(FileRequest::Edit { root: dir.path().display().to_string(), edits })
}

#[test]
fn a_tree_is_listed_only_once_it_differs() {
    let dir = tempfile::tempdir().unwrap();
    let file = || TreeEdit::File(b"a".to_vec());
    edit(&dir, &[("src", TreeEdit::Directory), ("src/a", file()), (".skipped", file())]);
    let list = |expected| {
        let root = dir.path().display().to_string();
        files::handle(FileRequest::List { root, skip_prefix: ".s".into(), expected })
    };
    let SupervisorReply::Listing(listing) = list(0) else { panic!("no listing") };
    assert_eq!(Vec::from_iter(listing.iter().map(|(path, _)| &path[..])), [&b"src"[..], b"src/a"]);

    let hash = listing_hash(listing.iter().rev().map(|(path, stamp)| (&path[..], &stamp[..])));
    assert_eq!(list(hash), SupervisorReply::Done);
    edit(&dir, &[("src/a", TreeEdit::Append(b"b".to_vec()))]);
    assert!(matches!(list(hash), SupervisorReply::Listing(_)));
}

#[test]
fn a_file_is_not_created_through_a_symlink() {
    let dir = tempfile::tempdir().unwrap();
    let reply = edit(&dir, &[("a", TreeEdit::Link(b"b".to_vec())), ("a", TreeEdit::File(vec![1]))]);
    assert!(matches!(reply, SupervisorReply::WriteFailed { is_disk_full: false, .. }));
    assert!(!dir.path().join("b").exists());
}

#[test]
fn expiry_spares_incremental_state() {
    let dir = tempfile::tempdir().unwrap();
    let paths =
        ["source", "cache/output", "cache/incremental/state"].map(|path| dir.path().join(path));
    fs::create_dir_all(dir.path().join("cache/incremental")).unwrap();
    paths.iter().for_each(|path| fs::write(path, "").unwrap());
    let cache = dir.path().join("cache").display().to_string();
    files::handle(FileRequest::Expire { cache, changed: vec![paths[0].display().to_string()] });
    assert_eq!(paths.map(|path| path.metadata().unwrap().mtime() == 0), [false, true, false]);
}

/// Runs a process as the event loop does. Only one at a time, since reaping collects any child.
fn run(spec: ProcessSpec) -> ProcessOutput {
    static REAPING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _reaping = REAPING.lock();
    let queued = QueuedProcess { id: 0, mode: RunMode::Capture, spec };
    let mut process = RunningProcess::start(&queued).unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while Instant::now() < deadline {
        let ready = system::wait_for_input(&process.pipes(), process.poll_timeout());
        if let Some((pid, status)) = system::reap() {
            process.note_end(pid, status);
        }
        process.read(&ready, &mut Vec::new());
        if let Some(SupervisorReply::Finished { output, .. }) = process.poll() {
            return output;
        }
    }
    panic!("the process did not finish");
}

#[test]
fn a_process_reports_its_exit_code_and_both_streams() {
    let output = run(shell("echo $NAME; echo no >&2; exit 3"));
    assert_eq!(
        (output.end, &*output.stdout, &*output.stderr),
        (ProcessEnd::Exit(3), "a=é\n", "no\n")
    );
}

#[test]
fn the_middle_of_long_output_is_left_out() {
    let stdout = run(shell("echo first; yes | head -n 50000; echo last")).stdout;
    assert!(stdout.starts_with("first\n") && stdout.ends_with("last\n"));
    assert!(stdout.contains("\n[67243 bytes left out]\n"));
}

#[test]
fn an_idle_process_times_out() {
    let mut spec = shell("sleep 30");
    spec.options.idle_timeout = Duration::from_millis(50);
    assert_eq!(run(spec).end, ProcessEnd::Timeout);
}
