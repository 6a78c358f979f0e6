//! Experiments on a test that is unreliable, and what they showed.

use schemars::JsonSchema;
use serde::Serialize;

use super::test::{Status, TestResult};

/// One thing that differs from running the test by itself on a clean file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Alone,
    Twice,
    AfterSiblings,
    Concurrent,
    BesideSiblings,
    Starved,
    OneCpu,
    TimeZone,
    Locale,
    Folder,
    Environment,
    /// The last two tell what siblings share in memory from what they share on the machine.
    AfterSiblingProcesses,
    BesideSiblingProcesses,
}

impl Condition {
    pub const ALL: [Self; 13] = [
        Self::Alone,
        Self::Twice,
        Self::AfterSiblings,
        Self::Concurrent,
        Self::BesideSiblings,
        Self::Starved,
        Self::OneCpu,
        Self::TimeZone,
        Self::Locale,
        Self::Folder,
        Self::Environment,
        Self::AfterSiblingProcesses,
        Self::BesideSiblingProcesses,
    ];

    pub fn name(self) -> &'static str {
        self.texts().0
    }

    pub fn description(self) -> &'static str {
        self.texts().1
    }

    fn texts(self) -> (&'static str, &'static str) {
        match self {
            Self::Alone => ("alone", "alone"),
            Self::Twice => ("twice", "a second time on one file system"),
            Self::AfterSiblings => ("after-siblings", "after its siblings in one process"),
            Self::Concurrent => ("concurrent", "as several processes at once"),
            Self::BesideSiblings => ("beside-siblings", "beside its siblings in one process"),
            Self::Starved => ("starved", "starved of CPU"),
            Self::OneCpu => ("one-cpu", "on one CPU"),
            Self::TimeZone => ("time-zone", "in another time zone"),
            Self::Locale => ("locale", "in another locale"),
            Self::Folder => ("folder", "in another working folder"),
            Self::Environment => ("environment", "with other variables"),
            Self::AfterSiblingProcesses => {
                ("after-sibling-processes", "after its siblings, in separate processes")
            }
            Self::BesideSiblingProcesses => {
                ("beside-sibling-processes", "beside its siblings, in separate processes")
            }
        }
    }

    pub fn needs_siblings(self) -> bool {
        matches!(self, Self::AfterSiblings | Self::BesideSiblings) || self.is_control()
    }

    pub fn is_control(self) -> bool {
        matches!(self, Self::AfterSiblingProcesses | Self::BesideSiblingProcesses)
    }
}

/// What the runs under one condition came to.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub condition: Condition,
    pub passed: usize,
    pub failures: Vec<TestResult>,
    /// The setting, such as `TZ=SST11`, under which it first ended otherwise than alone.
    pub setting: Option<String>,
}

impl Tally {
    pub fn new(condition: Condition) -> Self {
        Self { condition, passed: 0, failures: Vec::new(), setting: None }
    }

    pub fn runs(&self) -> usize {
        self.passed + self.failures.len()
    }

    /// The failures by assertion, timeout, signal and exit code.
    pub fn kinds(&self) -> [usize; 4] {
        [Status::Failed, Status::TimedOut, Status::Crashed, Status::LeftEarly]
            .map(|status| self.failures.iter().filter(|case| case.status == status).count())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    HostResource,
    Lifecycle,
    GlobalState,
    LoadSensitive,
    Platform,
    ProductRace,
    Provider,
    Infrastructure,
    Undetermined,
    NotFlaky,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::HostResource => "host-resource",
            Self::Lifecycle => "lifecycle",
            Self::GlobalState => "global-state",
            Self::LoadSensitive => "load-sensitive",
            Self::Platform => "platform",
            Self::ProductRace => "product-race",
            Self::Provider => "provider",
            Self::Infrastructure => "infrastructure",
            Self::Undetermined => "undetermined",
            Self::NotFlaky => "not-flaky",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    pub cause: Cause,
    /// What was seen, in one sentence.
    pub evidence: String,
    pub remedy: Option<&'static str>,
    /// The condition under which it fails most surely.
    pub shown_by: Option<Condition>,
    /// For a test that never failed: the rate that its runs alone rule out, with 95% confidence.
    pub rules_out: Option<f64>,
}
