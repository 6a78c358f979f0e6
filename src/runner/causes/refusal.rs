//! Failures that the sandbox may have caused, and that therefore say nothing about the code.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use anyhow::Result;

use crate::model::outcome::{Environment, NativeLevel, SandboxKind};
use crate::model::problem::problem;
use crate::model::test::TestResult;

const NO_VERDICT: &str = "no verdict, since ";
/// What the system says when it refuses a socket, and a file.
const SOCKET_ERRORS: &[&str] =
    &["Operation not permitted", "Network is unreachable", "Cannot assign requested address"];
const FILE_ERRORS: &[&str] = &["(os error 13)", "Os { code: 13,", ": Permission denied"];
/// The calls by which a test needs the loopback interface, though it may not print their error.
const SOCKET_CALLS: &[&str] = &["TcpListener::bind", "UdpSocket::bind", "TcpStream::connect"];

/// Says so in the message of a failure that may be no more than a refusal. `sources` are those of the test.
pub fn excuse(environment: &Environment, sources: &[String], result: &mut TestResult) {
    let says = |text: &&str| result.message.contains(text) || result.output.contains(text);
    let calls = |call: &&str| sources.iter().any(|source| source.contains(call));
    let needs_sockets = SOCKET_ERRORS.iter().any(says) || SOCKET_CALLS.iter().any(calls);
    let why = if needs_sockets && forbids_loopback(environment) {
        "the sandbox around `cargo keep` forbids the loopback interface"
    } else if environment.level == Some(NativeLevel::Landlock) && FILE_ERRORS.iter().any(says) {
        "Landlock may have refused it a file (under /tmp, only `temp_dir()` is open)"
    } else {
        return;
    };
    result.message = format!("{NO_VERDICT}{why}\n{}", result.message);
}

pub fn is_excused(message: &str) -> bool {
    message.starts_with(NO_VERDICT)
}

/// Fails if there are `failures`, and each is excused.
pub fn require_a_verdict<'a>(mut failures: impl Iterator<Item = &'a TestResult>) -> Result<()> {
    let has_excuse = |failure: &TestResult| is_excused(&failure.message);
    match failures.next().filter(|first| has_excuse(first) && failures.all(has_excuse)) {
        Some(TestResult { test, message, .. }) => Err(problem(
            format!("`{test}` has {message}"),
            "run it in Docker, or outside an agent's sandbox; `--sandbox local` closes nothing",
        )),
        None => Ok(()),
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
