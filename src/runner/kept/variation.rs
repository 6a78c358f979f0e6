//! Another text for a test, which is built once and run many times for what it prints.

use std::time::Duration;

use serde::Serialize;

use crate::sandbox::supervisor::ProcessSpec;

/// A job with a variation has one result for each run, in their order, with its standard error as the output.
#[derive(Clone, Serialize)]
pub struct Variation {
    /// The text that is compiled in place of the test's.
    pub text: String,
    pub runs: Vec<VariantRun>,
    /// The time that one run may take.
    pub time_limit: Duration,
    /// The time after which no more runs of one build are started.
    pub budget: Duration,
}

#[derive(Clone, Serialize)]
pub struct VariantRun {
    pub test: String,
    pub variables: Vec<(String, String)>,
    /// Whether it is left out in a sandbox that does not protect the machine.
    pub needs_isolation: bool,
}

impl Variation {
    /// The runs that are started between two looks at the budget.
    pub(super) const AT_A_TIME: usize = 16;

    pub(super) fn apply(&self, run: usize, process: &mut ProcessSpec) {
        process.variables.extend(self.runs[run].variables.iter().cloned());
        process.options.timeout = self.time_limit;
    }
}
