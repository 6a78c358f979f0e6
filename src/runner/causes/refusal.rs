//! Failures that the sandbox may have caused, and that therefore say nothing about the code.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use crate::model::outcome::{Environment, NativeLevel, SandboxKind};
use crate::model::test::{Status, TestResult};
use crate::runner::Job;

const DENIED: &[&str] = &["Permission denied", "PermissionDenied"];
/// What a test prints, or has in its source, if it needs the loopback interface.
const NETWORK: &[&str] = &[
    "Operation not permitted",
    "Permission denied",
    "PermissionDenied",
    "Network is unreachable",
    "Cannot assign requested address",
    "TcpListener",
    "UdpSocket",
    "127.0.0.1",
];

/// Takes the verdict from a failure that may be no more than a refusal.
pub fn excuse(environment: &Environment, job: &Job, result: &mut TestResult) {
    if !result.status.shows_a_bug() {
        return;
    }
    let says = |word: &&str| result.message.contains(word) || result.output.contains(word);
    let uses = |word: &&str| job.test_files.sources().iter().any(|source| source.contains(word));
    let why = if NETWORK.iter().any(|it| says(it) || uses(it)) && forbids_loopback(environment) {
        "the sandbox around `cargo keep` forbids the loopback interface; run this test outside it"
    } else if environment.level == Some(NativeLevel::Landlock) && DENIED.iter().any(says) {
        "Landlock may have refused it a file, such as one in /tmp; use `temp_dir()`, Docker or \
         `--sandbox local`"
    } else {
        return;
    };
    result.status = Status::NotRun;
    result.message = format!("no verdict: {why}\n{}", result.message);
}

/// Tests inherit what is forbidden to us, unless an engine starts them.
fn forbids_loopback(environment: &Environment) -> bool {
    let connect = |listener: TcpListener| TcpStream::connect(listener.local_addr()?);
    environment.kind != SandboxKind::Docker
        && TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(connect).is_err_and(|error| {
            error.kind() == ErrorKind::PermissionDenied || !environment.is_contained()
        })
}
