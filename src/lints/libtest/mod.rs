//! The formats of libtest, the standard test harness.

pub mod failure;
pub mod logfile;

use crate::model::test::TestStatus;
use crate::model::verdict::Case;

/// One test in the output or the report of a harness.
#[derive(Debug, PartialEq)]
pub struct ReportedTest {
    pub name: String,
    pub status: TestStatus,
    /// The explanation, which is there exactly if the test failed.
    pub failure: Option<Case>,
}

impl ReportedTest {
    /// Calls `explain` only if the test failed.
    pub fn new(name: &str, status: TestStatus, explain: impl FnOnce() -> Case) -> Self {
        Self {
            name: name.to_owned(),
            status,
            failure: (status == TestStatus::Failed).then(explain),
        }
    }
}

/// The names in the output of `--list --format terse`, in the order in which they would run.
pub fn listed(stdout: &str) -> impl Iterator<Item = &str> {
    stdout.lines().filter_map(|line| line.strip_suffix(": test"))
}

/// The first summary in `stdout`, from its verdict up to its counts of filtered tests.
pub fn summary(stdout: &str) -> Option<&str> {
    let (_, rest) = stdout.split_once("test result: ")?;
    rest.lines().next()?.split("; 0 measured").next()
}
