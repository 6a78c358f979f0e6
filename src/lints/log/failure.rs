//! Why one test failed, from what it printed.

use super::compiler;
use crate::lints::libtest;
use crate::model::path;
use crate::model::verdict::{Case, Location, Status, shorten, shorten_middle};

const LONGEST_MESSAGE: usize = 4000;
const LONGEST_OUTPUT: usize = 64 << 10;
const SHOULD_PANIC_NOTES: [&str; 3] = [
    "note: test did not panic as expected",
    "note: panic did not contain expected string",
    "note: expected panic with string value",
];

/// The case for a test that is known to have failed, and printed `output`.
pub fn failed(name: &str, output: &str) -> Case {
    let output = both_ends(output);
    let (status, message, location) = reason(name, &output);
    let shown = output.lines().filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    Case {
        location: location.map(|at| Location { path: portable(&at.path), ..at }),
        output: shown.collect::<Vec<_>>().join("\n").trim().to_owned(),
        ..Case::synthetic(name, status, shorten_middle(message.trim_end(), LONGEST_MESSAGE))
    }
}

/// The case for a process that was ended by `signal`, such as `SIGABRT`.
pub fn crashed(name: &str, signal: &str, output: &str) -> Case {
    let message = match output.lines().rfind(|line| is_fatal(line)) {
        Some(said) => format!("{} ({signal})", shorten(said, LONGEST_MESSAGE)),
        None => format!("ended by {signal}"),
    };
    Case { status: Status::Crashed, message, ..failed(name, output) }
}

pub fn left_early(name: &str, code: &str, output: &str) -> Case {
    let message = format!("the process exited with {code} before the test was over");
    Case { status: Status::LeftEarly, message, ..failed(name, output) }
}

pub fn is_fatal(line: &str) -> bool {
    line.starts_with("fatal runtime error") || line.starts_with("memory allocation of")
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
    let note_at = SHOULD_PANIC_NOTES.iter().find_map(|note| output.rfind(note));
    let panic = libtest::panic_of(name, output);
    if let Some(note) = note_at.and_then(|at| output[at..].strip_prefix("note: ")) {
        let note = note.split("\n\n").next().unwrap_or(note);
        let said = note.strip_prefix("test did not panic as expected at ").and_then(place);
        return (Status::Failed, note.to_owned(), said.or(panic.and_then(|panic| panic.location)));
    }
    let ending = output.lines().find(|line| line.starts_with("Test executable failed"));
    if let Some(signal) = ending.and_then(signal_in) {
        let said = output.lines().rfind(|line| is_fatal(line)).unwrap_or("crashed");
        return (Status::Crashed, format!("{said} ({signal})"), None);
    }
    if let Some(panic) = panic {
        return (Status::Failed, panic.message, panic.location);
    }
    let returned = output.rfind("\nError: ").map(|at| at + 1).or(output.find("Error: "));
    let from_rustdoc = || output.lines().find(|line| line.starts_with("Test "));
    let message = returned.map(|at| &output[at..]).or_else(from_rustdoc);
    (Status::Failed, message.unwrap_or("the test failed").to_owned(), None)
}

/// Reads `path:line:column`.
pub fn place(text: &str) -> Option<Location> {
    let mut parts = text.trim().rsplitn(3, ':').skip(1);
    let line = parts.next()?.parse().ok()?;
    Some(Location { path: portable(parts.next()?), line })
}

/// The start and the end of a flood. The panic is at the end, and its message may be the flood.
fn both_ends(output: &str) -> String {
    if output.len() <= LONGEST_OUTPUT {
        return output.to_owned();
    }
    let half = LONGEST_OUTPUT / 2;
    let head = &output[..output.floor_char_boundary(half)];
    let tail = output.ceil_char_boundary(output.len() - half);
    let panic = output.rfind("\nthread '").filter(|at| (head.len()..tail).contains(at));
    let tail =
        panic.map_or(&output[tail..], |at| &output[at..output.floor_char_boundary(at + half)]);
    format!("{head}\n…\n{tail}")
}
