//! Prepares the next task for the agent.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::Repair;
use crate::in_place::TestIndex;
use crate::model::candidate::{Answer, Decision};
use crate::model::outcome::shorten;
use crate::model::path::{self, RepoPath};
use crate::model::repair::{Cycle, Driver, ESCALATE_AFTER, FailingTest};
use crate::model::suite::Cluster;
use crate::model::test::TestResult;
use crate::project::source::Tokens;
use crate::runner::causes;
use crate::ui::template::render_own;
use crate::workspace::TestPlace;

const TESTS_SHOWN: usize = 4;
const LONGEST_TEXT: usize = 6000;
const MOST_FILES: usize = 6;
const MOST_TRIES: usize = 6;

/// One cycle of a repair.
#[derive(Serialize)]
pub struct RepairTask {
    pub cycle: usize,
    pub max_cycles: usize,
    /// The driver, or `None` for a brief that a person passes on.
    pub driver: Option<Driver>,
    pub cause: Cluster,
    /// The signs that a green change is a lazy fix. With any, no test is red.
    pub doubts: Vec<String>,
    /// The first few of the cause's tests.
    pub tests: Vec<RedTest>,
    /// The number of tests that are red for other causes.
    pub others: usize,
    /// The directory of the logs, as the agent reaches it.
    pub logs: String,
    pub previous: Option<Cycle>,
    /// The earlier cycles on these tests. It is empty until it is time to escalate.
    pub tried: Vec<Cycle>,
    /// The ways in which the sandbox may be the cause.
    pub hints: Vec<String>,
    pub disputed: Vec<String>,
    /// The project's own tests that may be edited.
    pub allowed: Vec<String>,
    pub intended: Vec<Decision>,
    pub answers: Vec<Answer>,
}

#[derive(Serialize)]
pub struct RedTest {
    #[serde(flatten)]
    pub red: FailingTest,
    /// The finding and source of a kept file, given only with its first test.
    pub kept: Option<(String, String)>,
    /// The place of a kept test, given with its source.
    pub place: Option<TestPlace>,
}

impl RepairTask {
    pub fn prompt(&self) -> Result<String> {
        Ok(render_own("fix.md", include_str!("../../templates/agents/fix.md"), self)?)
    }
}

impl Repair<'_> {
    /// `logs` is the directory from which the agent can reach each test's log.
    pub fn task(&self, cause: Cluster, driver: Option<Driver>, logs: String) -> Result<RepairTask> {
        let journal = &self.journal;
        let decisions = self.workspace.store.settled()?;
        let mut shown = BTreeSet::new();
        let index = TestIndex::new(&self.now.snapshot);
        let test = |red: &FailingTest| {
            let kept = red.id.clone().filter(|id| shown.insert(id.clone()));
            let kept = kept.and_then(|id| self.inputs.audit.kept.get(&id));
            let place = red.id.as_ref().zip(kept).map(|(id, kept)| {
                TestPlace::of(&index, id, &kept.pin().placement, &kept.test_files.source())
            });
            let source = kept.map(|kept| shorten(&kept.test_files.source(), LONGEST_TEXT));
            let kept = kept.map(|kept| kept.head.content.finding.clone()).zip(source);
            RedTest { red: red.clone(), kept, place }
        };
        let brief =
            |cycle: &Cycle| Cycle { diff: shorten(&cycle.diff, LONGEST_TEXT), ..cycle.clone() };
        let mut tried: Vec<Cycle> = journal.tries(&cause.tests).map(brief).collect();
        let shown_tries = if tried.len() < ESCALATE_AFTER { 0 } else { MOST_TRIES };
        tried.drain(..tried.len().saturating_sub(shown_tries));
        let these = journal.red().iter().filter(|red| cause.tests.contains(&red.name));
        Ok(RepairTask {
            cycle: journal.cycles.len() + 1,
            max_cycles: journal.goal.max_cycles,
            driver,
            doubts: journal.doubts().iter().map(|notice| notice.message.clone()).collect(),
            tests: these.take(TESTS_SHOWN).map(test).collect(),
            others: journal.undisputed().count() - cause.tests.len(),
            logs,
            previous: journal.cycles.last().map(brief),
            tried,
            hints: self.hints(&cause)?,
            disputed: journal.disputes.keys().cloned().collect(),
            allowed: journal.goal.allowed.clone(),
            intended: decisions.intended(),
            answers: decisions.answers,
            cause,
        })
    }

    fn hints(&self, cause: &Cluster) -> Result<Vec<String>> {
        let mut red = Vec::new();
        let mut jobs = Vec::new();
        let is_in_cause =
            |result: &TestResult| result.is_red() && cause.tests.contains(&result.test.to_string());
        for (id, result) in self.now.kept().filter(|(_, result)| is_in_cause(result)) {
            red.push(result);
            jobs.extend(self.inputs.jobs.iter().find(|job| job.id == *id));
        }
        red.extend(self.now.own().iter().filter(|result| is_in_cause(result)));
        let is_contained = self.workspace.is_contained();
        causes::hints(&self.workspace.project, &self.now.snapshot, is_contained, &red, &jobs)
    }

    /// The product's sources that the failures point at, or that define what the tests call. An agent that
    /// cannot look around starts from these.
    pub fn likely_files(&self, task: &RepairTask) -> Vec<String> {
        let snapshot = &self.now.snapshot;
        let layout = &snapshot.layout;
        let places = task.tests.iter().filter_map(|test| Some(&test.red.location.as_ref()?.path));
        let places: BTreeSet<RepoPath> = places.map(|file| layout.workspace.join(file)).collect();
        let kept = task.tests.iter().filter_map(|test| Some(test.kept.as_ref()?.1.clone()));
        let own = places.iter().filter(|file| !layout.is_product(file));
        let sources = Vec::from_iter(kept.chain(own.filter_map(|file| snapshot.files.text(file))));
        let words = Tokens::of(sources.iter().map(String::as_str)).words;
        let weigh = |file: &RepoPath| {
            let text = snapshot.files.text(file).unwrap_or_default();
            let names = text.split("fn ").skip(1).filter_map(|rest| rest.split(['(', '<']).next());
            let defined = names.filter(|name| words.contains(*name)).collect::<BTreeSet<_>>().len();
            if places.contains(file) { usize::MAX } else { defined }
        };
        let product = snapshot
            .files
            .under(&RepoPath::default())
            .filter(|file| path::is_rust(file) && layout.is_product(file));
        let mut weighed: Vec<_> =
            product.map(|file| (weigh(file), file)).filter(|(weight, _)| *weight > 0).collect();
        weighed.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));
        weighed.truncate(MOST_FILES);
        weighed.iter().map(|(_, file)| file.in_workspace(&layout.workspace).into()).collect()
    }
}
