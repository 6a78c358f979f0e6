//! Explains why a test failed, from the text that it printed.

use crate::model::path::WorkspacePath;
use crate::model::test::Location;

/// The message of a failure that nothing explains.
pub const UNEXPLAINED: &str = "the test failed";

/// The output of one test.
#[derive(Clone, Copy)]
pub enum TestOutput<'a> {
    Separate {
        stdout: &'a str,
        stderr: &'a str,
    },
    /// Both streams in one text, as libtest captures them and as a CI log has them.
    Merged(&'a str),
}

/// The message and location of a panic.
#[derive(Debug, PartialEq, Eq)]
pub struct PanicReport {
    pub location: Option<Location>,
    pub message: String,
}

/// The panic that most likely failed `test`: the last on its own thread, else the first on any.
pub fn panic_of(test: &str, stderr: &str) -> Option<PanicReport> {
    let is_panic = |text: &&str| text.lines().take(1).any(|line| line.contains(" panicked at "));
    let mut reports =
        stderr.match_indices("thread '").map(|(at, _)| &stderr[at..]).filter(is_panic);
    let own = reports.clone().filter(|report| report.starts_with(&format!("thread '{test}'")));
    let (_, rest) = own.last().or_else(|| reports.next())?.split_once(" panicked at ")?;
    let ends = [
        "\nnote: run with `RUST_BACKTRACE",
        "\nstack backtrace:",
        "\nthread '",
        "\nfatal runtime error",
    ];
    let rest = ends.iter().fold(rest, |rest, end| rest.split(end).next().unwrap_or(rest));
    // Before Rust 1.73 the message came first, in quotes.
    let (place, message) = match rest.strip_prefix('\'').and_then(|rest| rest.rsplit_once("', ")) {
        Some((message, place)) => (place.lines().next().unwrap_or(place), message),
        None => rest.split_once(":\n").unwrap_or((rest.trim_end_matches(':'), "")),
    };
    Some(PanicReport { location: parse_location(place), message: message.trim_end().to_owned() })
}

/// Parses `path:line:column`.
pub fn parse_location(text: &str) -> Option<Location> {
    let mut parts = text.rsplitn(3, ':').skip(1);
    Some(Location { line: parts.next()?.parse().ok()?, path: WorkspacePath::new(parts.next()?) })
}

/// libtest's note that a `#[should_panic]` test did not panic as it should.
pub fn should_panic_note(stdout: &str) -> Option<&str> {
    const NOTES: [&str; 3] = [
        "note: test did not panic as expected",
        "note: panic did not contain expected string",
        "note: expected panic with string value",
    ];
    let start = NOTES.iter().find_map(|note| stdout.rfind(note))?;
    stdout[start..].strip_prefix("note: ")?.split("\n\n").next()
}

/// The reason why `test` failed: a `should_panic` note, its panic, or the error that it returned.
pub fn failure_message(test: &str, output: TestOutput<'_>) -> Option<String> {
    let (stdout, stderr, error_start) = match output {
        TestOutput::Separate { stdout, stderr } => {
            (stdout, stderr, stderr.rfind("Error: ").filter(|_| !stderr.contains(" panicked at ")))
        }
        TestOutput::Merged(text) => {
            (text, text, text.rfind("\nError: ").map(|at| at + 1).or(text.find("Error: ")))
        }
    };
    let note = should_panic_note(stdout).map(|note| note.trim_end().to_owned());
    note.or_else(|| Some(panic_of(test, stderr)?.message))
        .or_else(|| Some(stderr[error_start?..].trim_end().to_owned()))
}

/// The last line in which the Rust runtime says why it aborts the process.
pub fn fatal_line(output: &str) -> Option<&str> {
    let starts = ["fatal runtime error", "memory allocation of"];
    output.lines().rfind(|line| starts.iter().any(|start| line.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(stderr: &str, path: &str, line: usize, message: &str) {
        let location = Some(Location { path: WorkspacePath::new(path), line });
        assert_eq!(panic_of("t", stderr), Some(PanicReport { location, message: message.into() }));
    }

    #[test]
    fn a_panic_is_read_in_the_new_form_and_the_old() {
        check(
            "\nthread 't' (7) panicked at tests/x.rs:2:10:\nno\n  left: 6\nnote: run with `RUST_BACKTRACE=1`\n",
            "tests/x.rs",
            2,
            "no\n  left: 6",
        );
        check(
            "thread 'main' panicked at 'it's off', src/a b.rs:3:1\nnote: run with `RUST_BACKTRACE=1`",
            "src/a b.rs",
            3,
            "it's off",
        );
    }

    #[test]
    fn a_failure_is_explained_alike_from_separate_and_merged_output() {
        let panic = "thread 't' panicked at a.rs:1:1:\nboom\n";
        let note = "note: panic did not contain expected string\n\nfailures:\n";
        for (stdout, stderr, expected) in [
            (note, panic, Some("panic did not contain expected string")),
            ("Error: printed\n", panic, Some("boom")),
            ("printed\n", "Error: NotFound\n", Some("Error: NotFound")),
            ("note: do not panic\n", "", None),
        ] {
            let merged = format!("{stdout}{stderr}");
            for output in [TestOutput::Separate { stdout, stderr }, TestOutput::Merged(&merged)] {
                assert_eq!(failure_message("t", output).as_deref(), expected, "{merged}");
            }
        }
    }

    #[test]
    fn the_panic_on_the_tests_own_thread_is_preferred() {
        check(
            "thread 'w' panicked at a.rs:1:1:\nfirst\n\nthread 't' panicked at b.rs:2:1:\nsecond\n",
            "b.rs",
            2,
            "second",
        );
    }
}
