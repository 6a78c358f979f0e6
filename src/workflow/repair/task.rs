//! What to hand to the agent next.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Repair;
use super::measure::kept_name;
use crate::model::assignment::{RedTest, RepairTask};
use crate::model::path;
use crate::model::repair::{Cycle, Driver, ESCALATE_AFTER, Red};
use crate::model::suite::Cluster;
use crate::model::verdict::shorten;
use crate::project::source::Tokens;
use crate::workflow::causes;

const TESTS_SHOWN: usize = 4;
const LONGEST_TEXT: usize = 6000;
const MOST_FILES: usize = 6;

impl Repair<'_, '_> {
    /// `logs` is the directory from which the agent can reach each test's log.
    pub(super) fn task(
        &self,
        cause: Cluster,
        driver: Option<Driver>,
        logs: String,
    ) -> Result<RepairTask> {
        let (journal, settled) = (&self.journal, self.keep.store.settled()?);
        let mut shown = BTreeSet::new();
        let test = |red: &Red| {
            let kept = red.id.clone().filter(|id| shown.insert(id.clone()));
            let kept = kept.and_then(|id| self.ground.audit.kept.get(&id));
            let kept = kept.map(|it| {
                (it.head.record.finding.clone(), shorten(&it.test_files.source(), LONGEST_TEXT))
            });
            RedTest { red: red.clone(), kept }
        };
        let brief =
            |cycle: &Cycle| Cycle { diff: shorten(&cycle.diff, LONGEST_TEXT), ..cycle.clone() };
        let mut tried: Vec<Cycle> = journal.tries(&cause.tests).map(brief).collect();
        tried.drain(
            ..if tried.len() < ESCALATE_AFTER {
                tried.len()
            } else {
                tried.len().saturating_sub(6)
            },
        );
        let these = journal.red().iter().filter(|red| cause.tests.contains(&red.name));
        Ok(RepairTask {
            cycle: journal.cycles.len() + 1,
            max_cycles: journal.goal.max_cycles,
            driver,
            tests: these.take(TESTS_SHOWN).map(test).collect(),
            others: journal.red().iter().filter(|red| !journal.is_disputed(red)).count()
                - cause.tests.len(),
            logs,
            previous: journal.cycles.last().map(brief),
            tried,
            hints: self.hints(&cause)?,
            disputed: journal.disputes.keys().cloned().collect(),
            intended: settled.intended(),
            answers: settled.answers,
            cause,
        })
    }

    fn hints(&self, cause: &Cluster) -> Result<Vec<String>> {
        let (mut red, mut jobs) = (Vec::new(), Vec::new());
        for (id, case) in
            self.now.kept().filter(|(id, case)| cause.tests.contains(&kept_name(id, case)))
        {
            red.push(case);
            jobs.extend(self.ground.jobs.iter().find(|job| job.id == *id));
        }
        let own = self.now.own().iter().filter(|it| cause.tests.contains(&it.test.to_string()));
        red.extend(own.filter_map(|result| result.failure()));
        causes::hints(&self.keep.project, &self.now.snapshot, self.keep.sandbox_kind(), &red, &jobs)
    }

    /// The product's sources that the failures point at, or that define what the tests call. An agent that
    /// cannot look around starts from these.
    pub(super) fn likely_files(&self, task: &RepairTask) -> Vec<String> {
        let snapshot = &self.now.snapshot;
        let (layout, mut sources) = (&snapshot.layout, Vec::new());
        let places = task.tests.iter().filter_map(|test| Some(&test.red.location.as_ref()?.path));
        let places: BTreeSet<String> =
            places.map(|file| path::join(&layout.workspace, file)).collect();
        sources.extend(task.tests.iter().filter_map(|test| Some(test.kept.as_ref()?.1.clone())));
        sources.extend(
            places
                .iter()
                .filter(|file| !layout.is_product(file))
                .filter_map(|it| snapshot.files.text(it)),
        );
        let words = Tokens::of(sources.iter().map(String::as_str)).words;
        let weigh = |file: &str| {
            let text = snapshot.files.text(file).unwrap_or_default();
            let names = text.split("fn ").skip(1).filter_map(|rest| rest.split(['(', '<']).next());
            let defined = names.filter(|name| words.contains(*name)).collect::<BTreeSet<_>>().len();
            if places.contains(file) { usize::MAX } else { defined }
        };
        let product =
            snapshot.files.below("").filter(|file| path::is_rust(file) && layout.is_product(file));
        let mut weighed: Vec<_> =
            product.map(|file| (weigh(file), file)).filter(|(weight, _)| *weight > 0).collect();
        weighed.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));
        weighed
            .iter()
            .take(MOST_FILES)
            .map(|(_, file)| path::relative(&layout.workspace, file))
            .collect()
    }
}
