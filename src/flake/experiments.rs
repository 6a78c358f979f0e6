//! Chooses the next experiment. Every condition is tried in turn, and one that seems to matter is pursued.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use strum::VariantArray;

use crate::lints::flake_cause::{differs, may_differ};
use crate::model::event::{Event, Observer};
use crate::model::flake::{Condition, ConditionRuns};
use crate::model::test::{Status, TestId, TestResult};
use crate::runner::{ExperimentRunner, Observation};

/// The number of rounds after which each condition has had each of its settings.
const LEAST_ROUNDS: usize = 4;
/// With no failure, this many runs alone rule out a rate of 1%.
const ENOUGH_ALONE: usize = 300;
const ENOUGH_ROUNDS: usize = 12;
const PURSUIT: usize = 6;
/// The number of times that a smaller set of siblings is tried before it counts as harmless.
const TRIES_OF_A_SET: usize = 8;
const SHORTEST_LIMIT: Duration = Duration::from_secs(2);

pub struct Experiments<'a, 'l, 's> {
    runner: &'a mut ExperimentRunner<'l, 's>,
    test: &'a TestId,
    siblings: Vec<String>,
    observer: &'a dyn Observer,
    budget: Duration,
    deadline: Instant,
    timeout: Duration,
    /// The longest pass alone.
    usual: Option<Duration>,
    /// Runs that were ended at a limit of ours before anything was known of how long it takes.
    cut_short: Vec<TestResult>,
    spent: BTreeMap<Condition, Duration>,
    /// The variant under which each condition last ended otherwise than the test mostly does alone.
    telling: BTreeMap<Condition, usize>,
    passed_first: bool,
    /// The first is for the runs alone.
    pub tallies: Vec<ConditionRuns>,
    /// The smallest set of siblings that was seen to matter.
    pub culprits: Vec<String>,
    pub left_behind: Vec<String>,
}

impl<'a, 'l, 's> Experiments<'a, 'l, 's> {
    pub fn new(
        runner: &'a mut ExperimentRunner<'l, 's>,
        test: &'a TestId,
        siblings: Vec<String>,
        budget: Duration,
        timeout: Duration,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            runner,
            test,
            siblings,
            observer,
            budget,
            deadline: Instant::now() + budget,
            timeout,
            usual: None,
            cut_short: Vec::new(),
            spent: BTreeMap::new(),
            telling: BTreeMap::new(),
            passed_first: false,
            tallies: Vec::new(),
            culprits: Vec::new(),
            left_behind: Vec::new(),
        }
    }

    pub fn passed_only_at_first(&self) -> bool {
        self.passed_first
            && self.tallies.iter().map(|tally| tally.passed).sum::<usize>() == 1
            && self.tallies[0].runs() > PURSUIT
    }

    pub fn run(&mut self, only: Option<Condition>) -> Result<()> {
        let applies = |next: &Condition| match only {
            Some(only) => *next == only || *next == Condition::Alone,
            None => !next.is_control() && (!next.needs_siblings() || !self.siblings.is_empty()),
        };
        let conditions: Vec<Condition> =
            Condition::VARIANTS.iter().copied().filter(applies).collect();
        self.tallies = conditions.iter().copied().map(ConditionRuns::new).collect();
        self.record(Condition::Alone, 0)?;
        self.left_behind = self.runner.left_behind().to_vec();
        self.passed_first = self.tallies[0].passed == 1;

        // A quarter of the time is kept for narrowing, once there is something to narrow.
        let reserve = self.budget / 4;
        for round in 0.. {
            for &condition in &conditions {
                let share = self.budget / conditions.len() as u32 * 2;
                if condition == Condition::Alone || self.spent_on(condition) < share {
                    self.record(condition, round)?;
                }
            }
            conditions[1..].iter().try_for_each(|&condition| self.resample(condition))?;
            self.repeat_alone(round)?;
            let alone = &self.tallies[0];
            let is_shown = self.tallies[1..].iter().any(|tally| differs(tally, alone))
                || only == Some(Condition::Alone) && !alone.failures.is_empty();
            let is_open = self.tallies[1..].iter().any(|tally| may_differ(tally, alone))
                && round < ENOUGH_ROUNDS;
            let is_steady = self.tallies.iter().all(|tally| tally.failures.is_empty())
                || self.tallies.iter().all(|tally| tally.passed == 0);
            let enough = if is_steady { ENOUGH_ROUNDS } else { ENOUGH_ROUNDS * 5 };
            let is_done = match is_shown {
                true => round + 1 >= LEAST_ROUNDS && !is_open || self.time_left() < reserve,
                false => round + 1 >= enough && alone.runs() >= ENOUGH_ALONE,
            };
            if is_done || self.time_left().is_zero() {
                break;
            }
        }
        if only.is_none() {
            self.examine_siblings()?;
        }
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn spent_on(&self, condition: Condition) -> Duration {
        self.spent.get(&condition).copied().unwrap_or_default()
    }

    fn tally(&self, condition: Condition) -> Option<&ConditionRuns> {
        self.tallies.iter().find(|tally| tally.condition == condition)
    }

    /// Runs alone are what all else is compared with, so they get a third of the time.
    fn repeat_alone(&mut self, round: usize) -> Result<()> {
        let wanted = (round + 1) * ENOUGH_ALONE / ENOUGH_ROUNDS;
        let share = (self.spent.values().sum::<Duration>() - self.spent_on(Condition::Alone)) / 2;
        for _ in self.tallies[0].runs()..wanted {
            if self.tallies.len() > 1 && self.spent_on(Condition::Alone) > share {
                break;
            }
            self.record(Condition::Alone, 0)?;
        }
        Ok(())
    }

    fn resample(&mut self, condition: Condition) -> Result<()> {
        for _ in 0..PURSUIT {
            let is_open =
                self.tally(condition).is_some_and(|tally| may_differ(tally, &self.tallies[0]));
            let Some(&variant) = self.telling.get(&condition).filter(|_| is_open) else { break };
            self.record(condition, variant)?;
            self.record(Condition::Alone, 0)?;
        }
        Ok(())
    }

    /// A hang must not take the whole budget, so a process gets many times what the test usually takes.
    fn limit(&self, condition: Condition) -> Duration {
        let limit = match self.usual {
            _ if condition.needs_siblings() || condition == Condition::Starved => self.budget / 6,
            Some(usual) => usual * 20,
            None => self.budget / 2,
        };
        limit.max(SHORTEST_LIMIT).min(self.timeout).min(self.time_left())
    }

    /// One try, less any run that was ended too soon for that to be called a hang.
    fn observe(
        &mut self,
        condition: Condition,
        variant: usize,
        siblings: &[String],
    ) -> Result<Observation> {
        let limit = self.limit(condition);
        let started = Instant::now();
        if limit.is_zero() {
            return Ok(Observation::default());
        }
        let left = self.time_left().as_secs();
        self.observer
            .notify(Event::Preparing(&format!("a run {}; {left} s left", condition.description())));
        let mut seen = self.runner.try_once(self.test, condition, variant, siblings, limit)?;
        *self.spent.entry(condition).or_default() += started.elapsed();
        let slowdown = if condition == Condition::Starved { 200 } else { 10 };
        let is_a_hang = match self.usual {
            // Its siblings may have taken the time.
            _ if condition.needs_siblings() && siblings.len() > TRIES_OF_A_SET => false,
            Some(usual) => limit >= SHORTEST_LIMIT.min(self.timeout) && limit > usual * slowdown,
            None => false,
        } || limit == self.timeout
            && condition != Condition::Starved
            && !condition.needs_siblings();
        let doubtful =
            seen.results.extract_if(.., |result| result.status == Status::TimedOut && !is_a_hang);
        self.cut_short
            .extend(doubtful.filter(|_| condition == Condition::Alone && self.usual.is_none()));
        Ok(seen)
    }

    fn is_telling(&self, seen: &Observation) -> bool {
        let mostly_fails = self.tallies[0].failures.len() > self.tallies[0].passed;
        seen.results.iter().any(|result| result.status.is_red() != mostly_fails)
    }

    fn record(&mut self, condition: Condition, variant: usize) -> Result<()> {
        let siblings =
            if self.culprits.is_empty() { &self.siblings } else { &self.culprits }.clone();
        let mut seen = self.observe(condition, variant, &siblings)?;
        let is_telling = self.is_telling(&seen);
        if is_telling {
            self.telling.insert(condition, variant);
        }
        let pass = seen.results.iter().find(|result| !result.status.is_red());
        if let Some(pass) = pass.filter(|_| condition == Condition::Alone) {
            let took = pass.seconds;
            self.usual = self.usual.max(Some(Duration::from_secs_f64(took)));
            seen.results
                .extend(self.cut_short.extract_if(.., |result| result.seconds > took * 10.0));
        }
        if self.tally(condition).is_none() {
            self.tallies.push(ConditionRuns::new(condition));
        }
        for tally in self.tallies.iter_mut().filter(|tally| tally.condition == condition) {
            tally.passed += seen.results.iter().filter(|result| !result.status.is_red()).count();
            tally.failures.extend(seen.results.drain(..).filter(|result| result.status.is_red()));
            tally.setting = seen.setting.take().filter(|_| is_telling).or(tally.setting.take());
        }
        Ok(())
    }

    /// Finds the siblings that matter, and whether they still do from other processes.
    fn examine_siblings(&mut self) -> Result<()> {
        let pairs = [
            (Condition::AfterSiblings, Condition::AfterSiblingProcesses),
            (Condition::BesideSiblings, Condition::BesideSiblingProcesses),
        ];
        let matters = |(condition, _): &(Condition, Condition)| {
            self.tally(*condition).is_some_and(|tally| differs(tally, &self.tallies[0]))
        };
        let Some((condition, control)) = pairs.into_iter().find(matters) else { return Ok(()) };
        self.culprits = self.narrow(condition)?;
        self.culprits.sort();
        (0..TRIES_OF_A_SET).try_for_each(|variant| self.record(control, variant))?;
        (0..2).try_for_each(|_| self.resample(control))
    }

    /// Leaves out ever smaller parts of the set, for as long as the rest still has the effect.
    fn narrow(&mut self, condition: Condition) -> Result<Vec<String>> {
        let mut set = self.siblings.clone();
        let mut parts = 2;
        while set.len() > 1 && self.time_left() > self.budget / 12 {
            let size = set.len().div_ceil(parts);
            let without =
                |start: usize| [&set[..start], &set[set.len().min(start + size)..]].concat();
            let mut subsets = (0..set.len()).step_by(size).map(without);
            match subsets.find_map(|rest| self.with_effect(condition, rest).transpose()) {
                Some(smaller) => {
                    set = smaller?;
                    parts = (parts - 1).max(2);
                }
                None if size == 1 => break,
                None => parts *= 2,
            }
        }
        Ok(set)
    }

    /// Gives the siblings in `set` that can have had a part in it, if the test is seen to end otherwise than alone.
    fn with_effect(
        &mut self,
        condition: Condition,
        set: Vec<String>,
    ) -> Result<Option<Vec<String>>> {
        for variant in 0..TRIES_OF_A_SET {
            let seen = self.observe(condition, variant, &set)?;
            if self.is_telling(&seen) {
                let only_earlier =
                    condition == Condition::AfterSiblings && !seen.preceded_by.is_empty();
                return Ok(Some(if only_earlier { seen.preceded_by } else { set }));
            }
        }
        Ok(None)
    }
}
