//! Failures that the sandbox may have caused, and that therefore say nothing about the code.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use crate::model::outcome::{Environment, NativeLevel, SandboxKind};
use crate::model::test::{Status, TestResult};
use crate::runner::Job;

const NO_VERDICT: &str = "no verdict: ";
/// What a test prints, or has in its source, if it needs the loopback interface.
const NETWORK: &[&str] = &[
    "Operation not permitted",
    "Network is unreachable",
    "Cannot assign requested address",
    "TcpListener",
    "UdpSocket",
    "127.0.0.1",
];

/// Takes the verdict from a failure of `job` that may be no more than a refusal.
pub fn excuse(environment: &Environment, job: &Job, result: &mut TestResult) {
    if result.status.shows_a_bug()
        && let Some(why) = reason(environment, &job.test_files.sources(), result)
    {
        result.status = Status::NotRun;
        result.message = format!("{NO_VERDICT}{why}\n{}", result.message);
    }
}

pub fn is_excused(result: &TestResult) -> bool {
    result.status == Status::NotRun && result.message.starts_with(NO_VERDICT)
}

/// Says what a failed test with these `sources` may have been refused.
pub fn reason(
    environment: &Environment,
    sources: &[String],
    result: &TestResult,
) -> Option<&'static str> {
    let says = |word: &str| result.message.contains(word) || result.output.contains(word);
    let mentions = |word: &&str| says(word) || sources.iter().any(|source| source.contains(word));
    if NETWORK.iter().any(mentions) && forbids_loopback(environment) {
        Some("the sandbox around `cargo keep` forbids the loopback interface")
    } else if environment.level == Some(NativeLevel::Landlock) && says("Permission denied") {
        Some("Landlock may have refused it a file; it can write to `temp_dir()`, and not to /tmp")
    } else {
        None
    }
}

/// Tests inherit what is forbidden to us, unless an engine starts them.
fn forbids_loopback(environment: &Environment) -> bool {
    let connect = |listener: TcpListener| TcpStream::connect(listener.local_addr()?);
    environment.kind != SandboxKind::Docker
        && TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(connect).is_err_and(|error| {
            error.kind() == ErrorKind::PermissionDenied || !environment.is_contained()
        })
}
