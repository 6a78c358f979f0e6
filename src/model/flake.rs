//! Experiments on a test that is unreliable, and what they showed.

use schemars::JsonSchema;
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::test::{Status, TestResult};

/// One thing that differs from running the test by itself on a clean file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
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
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Alone => "alone",
            Self::Twice => "a second time on one file system",
            Self::AfterSiblings => "after its siblings in one process",
            Self::Concurrent => "as several processes at once",
            Self::BesideSiblings => "beside its siblings in one process",
            Self::Starved => "starved of CPU",
            Self::OneCpu => "on one CPU",
            Self::TimeZone => "in another time zone",
            Self::Locale => "in another locale",
            Self::Folder => "in another working directory",
            Self::Environment => "with other variables",
            Self::AfterSiblingProcesses => "after its siblings, in separate processes",
            Self::BesideSiblingProcesses => "beside its siblings, in separate processes",
        }
    }

    pub fn needs_siblings(self) -> bool {
        matches!(self, Self::AfterSiblings | Self::BesideSiblings) || self.is_control()
    }

    pub fn is_control(self) -> bool {
        matches!(self, Self::AfterSiblingProcesses | Self::BesideSiblingProcesses)
    }
}

/// The results of the runs under one condition.
#[derive(Clone, Debug, PartialEq)]
pub struct ConditionRuns {
    pub condition: Condition,
    pub passed: usize,
    pub failures: Vec<TestResult>,
    /// The setting, such as `TZ=SST11`, under which it first ended otherwise than alone.
    pub setting: Option<String>,
}

impl ConditionRuns {
    pub fn new(condition: Condition) -> Self {
        Self { condition, passed: 0, failures: Vec::new(), setting: None }
    }

    pub fn runs(&self) -> usize {
        self.passed + self.failures.len()
    }

    pub fn failed_with(&self, status: Status) -> usize {
        self.failures.iter().filter(|result| result.status == status).count()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    pub cause: Cause,
    /// The observation, in one sentence.
    pub evidence: String,
    pub remedy: Option<&'static str>,
    /// The condition under which it fails most surely.
    pub shown_by: Option<Condition>,
    /// The failure rate that its runs alone rule out with 95% confidence, if it never failed.
    pub rules_out: Option<f64>,
}
