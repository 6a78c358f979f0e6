//! A run of the repair loop: what was red, what an agent did about it, and what came of that.
//!
//! The types that derive `Serialize` are given to `templates/agents/fix.md`, which uses their field names.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::{Id, best_matches};
use super::nearby;
use super::notice::Notice;
use super::outcome::{Environment, Outcome};
use super::record::CommitId;
use super::suite::{Cluster, ClusterKind};
use super::test::{Counts, Location, Status};

/// A test that is still red after this many cycles gets a brief that asks for another approach.
pub const ESCALATE_AFTER: usize = 3;
/// The file with the brief for the next cycle, in the directory of an MCP run.
pub const BRIEF: &str = "brief.md";
pub const USUAL_CYCLES: usize = 5;
pub const MOST_CYCLES: usize = 30;

/// The failures that a run is to repair.
#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// The project's own failing tests, as well as the kept ones.
    pub suite: bool,
    /// The commit whose own failures are left alone.
    pub base: Option<CommitId>,
    /// The failures that a log names. With any, the project's other failures are left alone.
    pub logged: Vec<String>,
    /// The only tests to repair, as [`TestId`](super::test::TestId) prints them or their targets. Empty means all.
    pub only: Vec<String>,
    /// The only packages whose tests are repaired. Empty means all.
    pub packages: Vec<String>,
    /// The project's own tests that the agent may edit or remove.
    pub allowed: Vec<String>,
    pub e2e: bool,
    pub max_cycles: usize,
}

/// Who makes the edits, and so where they are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Driver {
    /// An agent that we start, in a scratch copy.
    Fix,
    /// An agent that calls us, in the working tree.
    Mcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RunState {
    Running,
    Paused,
    /// It was running, and whoever ran it is gone. This is never stored.
    Interrupted,
    /// One full run was green, and the change is in the working tree.
    Fixed,
    /// One full run was green, but a person has to look at the change.
    Held,
    /// It ran out of cycles, or all that is left is disputed.
    Red,
    Aborted,
}

impl RunState {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Paused | Self::Interrupted)
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Fixed => Outcome::Pass,
            Self::Red => Outcome::Fail,
            _ => Outcome::Error,
        }
    }
}

/// A test, a command or a service that is not as it should be.
#[derive(Clone, Debug, Serialize)]
pub struct FailingTest {
    pub name: String,
    /// The id, if it is a kept test.
    pub id: Option<Id>,
    pub status: Status,
    pub message: String,
    pub location: Option<Location>,
    /// The file with all that it printed, from the run's directory.
    pub log: String,
}

/// One full run of the kept tests and the suite.
#[derive(Clone, Debug, Default)]
pub struct RunSummary {
    pub kept: Counts,
    pub suite: Counts,
    /// The failures that stand between this tree and success.
    pub red: Vec<FailingTest>,
    /// The clusters of `red`, largest first.
    pub clusters: Vec<Cluster>,
    pub flaky: Vec<String>,
    /// Failures that are no part of the goal, each with the reason.
    pub left_alone: BTreeMap<String, String>,
    pub notices: Vec<Notice>,
    /// The things that a green here does not show.
    pub unproven: Vec<String>,
    pub environment: Option<Environment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CycleOutcome {
    Green,
    /// The change stays, and some of what was red is not.
    Progress,
    /// The change stays, and has turned nothing green.
    NoProgress,
    NoChange,
    /// The change broke a rule, and was taken back.
    Undone,
    /// The same, in the working tree, where only its author can take it back.
    Refused,
}

impl CycleOutcome {
    pub fn description(self) -> &'static str {
        match self {
            Self::Green => "all that was to be fixed is green",
            Self::Progress => "some tests turned green",
            Self::NoProgress => "no test turned green",
            Self::NoChange => "nothing was changed",
            Self::Undone => "the change was undone",
            Self::Refused => "the change was refused",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Cycle {
    pub number: usize,
    /// The cause that was handed over, and its tests.
    pub task: Cluster,
    /// The tests that were red when it began.
    pub red: Vec<String>,
    /// The cause, in the agent's words. Everything else here was observed.
    pub hypothesis: String,
    pub files: Vec<String>,
    /// The diff, cut short if it is long.
    pub diff: String,
    pub outcome: CycleOutcome,
    pub turned_green: Vec<String>,
    /// The reasons for rejecting it, and what went wrong with the agent.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Journal {
    pub id: Id,
    pub started: String,
    pub driver: Driver,
    pub agent: String,
    pub goal: Goal,
    pub state: RunState,
    /// The reason that it ended as it did.
    pub ending: String,
    /// The commit that the working tree stood on.
    pub head: Option<CommitId>,
    pub before: Option<RunSummary>,
    /// The summary of the newest change that was not rejected.
    pub now: Option<RunSummary>,
    pub cycles: Vec<Cycle>,
    /// The reason for each, by the id of a kept test or the name of any other.
    pub disputes: BTreeMap<String, String>,
    /// The files that the change touches.
    pub files: Vec<String>,
}

impl Journal {
    pub fn red(&self) -> &[FailingTest] {
        self.now.as_ref().map_or(&[], |now| &now.red)
    }

    /// Finds a red test by its name, by a kept test's id, or by the end of its name.
    pub fn red_named(&self, typed: &str) -> Option<&FailingTest> {
        let rules = |red: &FailingTest| {
            let is_id = red.id.as_ref().is_some_and(|id| id.as_str() == typed);
            [
                red.name == typed,
                is_id,
                ["::", "/"].iter().any(|before| red.name.ends_with(&format!("{before}{typed}"))),
            ]
        };
        best_matches(self.red().iter(), rules).first().copied()
    }

    pub fn dispute_of(&self, red: &FailingTest) -> Option<&str> {
        self.disputes.get(red.id.as_ref().map_or(red.name.as_str(), Id::as_str)).map(String::as_str)
    }

    /// Lists the red tests that are not disputed.
    pub fn undisputed(&self) -> impl Iterator<Item = &FailingTest> {
        self.red().iter().filter(|red| self.dispute_of(red).is_none())
    }

    pub fn was_just_rejected(&self) -> bool {
        matches!(self.last_outcome(), Some(CycleOutcome::Undone | CycleOutcome::Refused))
    }

    pub fn last_outcome(&self) -> Option<CycleOutcome> {
        self.cycles.last().map(|cycle| cycle.outcome)
    }

    pub fn ending(&self) -> &str {
        match self.state {
            RunState::Running => "it has not ended yet",
            RunState::Interrupted => "it was cut short, and can be resumed",
            _ => &self.ending,
        }
    }

    /// The cycles in which any of `tests` was handed over.
    pub fn tries<'a>(&'a self, tests: &'a [String]) -> impl Iterator<Item = &'a Cycle> {
        self.cycles.iter().filter(|cycle| cycle.task.tests.iter().any(|test| tests.contains(test)))
    }

    /// The signs of a lazy fix that go back to the agent. It gets one more turn for them after its first green.
    pub fn doubts(&self) -> Vec<&Notice> {
        let greens =
            self.cycles.iter().filter(|cycle| cycle.outcome == CycleOutcome::Green).count();
        let is_due = greens == 1
            && self.last_outcome() == Some(CycleOutcome::Green)
            && self.cycles.len() < self.goal.max_cycles;
        let notices = self.now.iter().flat_map(|now| &now.notices);
        notices
            .filter(|it| is_due && [nearby::CHANGED, nearby::PANICS].contains(&&*it.rule))
            .collect()
    }

    /// The largest cluster that is not disputed. One that has had its escalation gives way to the others. With nothing
    /// red, the task is any doubt about the fix.
    pub fn task(&self) -> Option<Cluster> {
        if let Some(doubt) = self.doubts().first() {
            let summary = doubt.message.lines().take(1).collect();
            return Some(Cluster {
                kind: ClusterKind::Other,
                summary,
                location: None,
                tests: Vec::new(),
            });
        }
        let open: BTreeSet<&String> = self.undisputed().map(|red| &red.name).collect();
        let mut clusters = self.now.as_ref()?.clusters.clone();
        clusters.iter_mut().for_each(|cluster| cluster.tests.retain(|test| open.contains(test)));
        clusters.into_iter().filter(|cluster| !cluster.tests.is_empty()).min_by_key(|cluster| {
            let rounds = self.tries(&cluster.tests).count() / (ESCALATE_AFTER + 1);
            (rounds, std::cmp::Reverse(cluster.tests.len()))
        })
    }

    /// The causes that were there at the start, and of whose tests none is red now.
    pub fn causes_fixed(&self) -> impl Iterator<Item = &Cluster> {
        let is_gone = |test: &String| self.red().iter().all(|red| red.name != *test);
        let clusters = self.before.iter().flat_map(|before| &before.clusters);
        clusters.filter(move |cluster| cluster.tests.iter().all(is_gone))
    }
}
