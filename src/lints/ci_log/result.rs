//! Builds the [`TestResult`] of a failed test from its output in a log.

use super::compiler;
use crate::lints::libtest::failure::{self, TestOutput, UNEXPLAINED, fatal_line};
use crate::model::outcome::{shorten, shorten_middle};
use crate::model::path::{self, WorkspacePath};
use crate::model::test::{Location, Status, TestResult};

const MAX_MESSAGE_LEN: usize = 4000;
const MAX_OUTPUT_LEN: usize = 64 << 10;

/// The result of a test that is known to have failed, and printed `output`.
pub fn failed(name: &str, output: &str) -> TestResult {
    let output = truncate_middle(output);
    let (status, message, location) = reason(name, &output);
    let shown = output.lines().filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    TestResult {
        location: location
            .map(|at| Location { path: WorkspacePath::new(portable(&at.path)), ..at }),
        output: shown.collect::<Vec<_>>().join("\n").trim().to_owned(),
        ..TestResult::new(name, status, shorten_middle(message.trim_end(), MAX_MESSAGE_LEN))
    }
}

/// The result of a process that was ended by `signal`, such as `SIGABRT`.
pub fn crashed(name: &str, signal: &str, output: &str) -> TestResult {
    let message = match fatal_line(output) {
        Some(said) => format!("{} ({signal})", shorten(said, MAX_MESSAGE_LEN)),
        None => format!("ended by {signal}"),
    };
    TestResult { status: Status::Crashed, message, ..failed(name, output) }
}

pub fn left_early(name: &str, code: &str, output: &str) -> TestResult {
    let message = format!("the process exited with {code} before the test was over");
    TestResult { status: Status::LeftEarly, message, ..failed(name, output) }
}

/// The name of the signal in words such as `(signal: 6, SIGABRT: process abort signal)`.
pub fn signal_in(text: &str) -> Option<&str> {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.find(|word| word.len() > 3 && word.starts_with("SIG") || word.starts_with("STATUS_"))
}

/// A path as rustc prints it on any platform, in the form that it has on Linux.
pub fn portable(written: &str) -> String {
    let written = written.replace('\\', "/");
    if written.starts_with('/') { written } else { path::join("", &written) }
}

fn reason(name: &str, output: &str) -> (Status, String, Option<Location>) {
    if output.contains("Couldn't compile the test.") {
        let lines: Vec<&str> = output.lines().collect();
        return match compiler::errors(&lines).into_iter().next() {
            Some(error) => (Status::NoBuild, error.headline.to_owned(), error.location),
            None => (Status::NoBuild, "the doctest does not compile".into(), None),
        };
    }
    let note = failure::should_panic_note(output);
    let ending = output.lines().find(|line| line.starts_with("Test executable failed"));
    if let Some(signal) = ending.and_then(signal_in).filter(|_| note.is_none()) {
        let said = fatal_line(output).unwrap_or("crashed");
        return (Status::Crashed, format!("{said} ({signal})"), None);
    }
    let noted = note
        .and_then(|note| parse_location(note.strip_prefix("test did not panic as expected at ")?));
    let location = noted.or_else(|| failure::panic_of(name, output)?.location);
    let from_rustdoc = output.lines().find(|line| line.starts_with("Test "));
    let message = failure::failure_message(name, TestOutput::Merged(output));
    let message = message.unwrap_or_else(|| from_rustdoc.unwrap_or(UNEXPLAINED).to_owned());
    (Status::Failed, message, location)
}

/// Parses `path:line:column`, with the path made [`portable`].
pub fn parse_location(text: &str) -> Option<Location> {
    failure::parse_location(text.trim())
        .map(|at| Location { path: WorkspacePath::new(portable(&at.path)), ..at })
}

/// The start and the end of a flood. The panic is at the end, and its message may be the flood.
fn truncate_middle(output: &str) -> String {
    if output.len() <= MAX_OUTPUT_LEN {
        return output.to_owned();
    }
    let half = MAX_OUTPUT_LEN / 2;
    let head = &output[..output.floor_char_boundary(half)];
    let tail = output.ceil_char_boundary(output.len() - half);
    let panic = output.rfind("\nthread '").filter(|at| (head.len()..tail).contains(at));
    let tail =
        panic.map_or(&output[tail..], |at| &output[at..output.floor_char_boundary(at + half)]);
    format!("{head}\n…\n{tail}")
}
