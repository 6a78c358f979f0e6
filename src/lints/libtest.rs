//! What a test binary prints.

use crate::model::verdict::Location;

/// The names in the output of `--list --format terse`, in the order in which they would run.
pub fn listed(stdout: &str) -> impl Iterator<Item = &str> {
    stdout.lines().filter_map(|line| line.strip_suffix(": test"))
}

/// The first summary in `stdout`, from its verdict up to its counts of filtered tests.
pub fn summary(stdout: &str) -> Option<&str> {
    let (_, rest) = stdout.split_once("test result: ")?;
    rest.lines().next()?.split("; 0 measured").next()
}

#[derive(Debug, PartialEq, Eq)]
pub struct Panic {
    pub location: Option<Location>,
    pub message: String,
}

/// The panic that most likely failed `test`: the last on its own thread, else the first on any.
pub fn panic_of(test: &str, stderr: &str) -> Option<Panic> {
    let starts: Vec<usize> = stderr.match_indices("thread '").map(|(at, _)| at).collect();
    let reports = starts
        .iter()
        .map(|&at| &stderr[at..])
        .filter(|report| report.lines().next().is_some_and(|l| l.contains(" panicked at ")));
    let reports: Vec<&str> = reports.collect();
    let own = reports.iter().rfind(|report| report.starts_with(&format!("thread '{test}'")));
    let (_, rest) = own.or(reports.first())?.split_once(" panicked at ")?;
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
    let mut parts = place.rsplitn(3, ':').skip(1);
    let location = parts.next().and_then(|line| {
        Some(Location { line: line.parse().ok()?, path: parts.next()?.to_owned() })
    });
    Some(Panic { location, message: message.trim_end().to_owned() })
}

/// Why a test failed without a panic of its own: it returned an error, or did not panic as it should.
pub fn complaint(stdout: &str, stderr: &str) -> Option<String> {
    let note =
        stdout.split_once("\nnote: ").map(|(_, rest)| rest.split("\n\n").next().unwrap_or(rest));
    let note = note.filter(|note| note.contains("panic"));
    let returned = stderr
        .rfind("Error: ")
        .map(|at| &stderr[at..])
        .filter(|_| !stderr.contains(" panicked at "));
    note.or(returned).map(|text| text.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(stderr: &str, path: &str, line: usize, message: &str) {
        let location = Some(Location { path: path.into(), line });
        assert_eq!(panic_of("t", stderr), Some(Panic { location, message: message.into() }));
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
    fn the_panic_on_the_tests_own_thread_is_preferred() {
        check(
            "thread 'w' panicked at a.rs:1:1:\nfirst\n\nthread 't' panicked at b.rs:2:1:\nsecond\n",
            "b.rs",
            2,
            "second",
        );
    }
}
