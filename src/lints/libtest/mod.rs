//! The formats of libtest, the standard test harness.

pub mod failure;
pub mod logfile;

/// The names in the output of `--list --format terse`, in the order in which they would run.
pub fn listed(stdout: &str) -> impl Iterator<Item = &str> {
    stdout.lines().filter_map(|line| line.strip_suffix(": test"))
}

/// The first summary in `stdout`, from its verdict up to its counts of filtered tests.
pub fn summary(stdout: &str) -> Option<&str> {
    let (_, rest) = stdout.split_once("test result: ")?;
    rest.lines().next()?.split("; 0 measured").next()
}
