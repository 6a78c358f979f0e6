//! From the results of a full run to what is red, what is left alone, and why.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use anyhow::Result;

use super::Repair;
use super::full_run::FullRun;
use crate::lints::cluster;
use crate::model::id::Id;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::count;
use crate::model::repair::{FailingTest, RunSummary};
use crate::model::suite::{ExtraCommand, SuiteRun};
use crate::model::test::{Counts, TestId, TestResult};
use crate::model::verdict::shorten_middle;
use crate::suite::{SuiteSnapshot, compare};

/// The commands without which there is no success, whatever they did before.
fn is_always_required(test: &TestId) -> bool {
    [ExtraCommand::Lint, ExtraCommand::TypeCheck].iter().any(|extra| test.target == extra.target())
}

/// A log names a test with less of its target in front than we do, or with more.
fn is_named(test: &TestId, logged: &str) -> bool {
    test.answers_to(logged)
        || !test.name.is_empty() && logged.ends_with(&format!("::{}", test.name))
}

impl Repair<'_> {
    /// Of the origin. It settles which failures are no part of the goal.
    pub fn first_reading(&self, base: Option<SuiteSnapshot>) -> Result<RunSummary> {
        let goal = &self.journal.goal;
        let own = self.origin.own();
        let compared = base
            .as_ref()
            .zip(self.origin.side())
            .map(|(base, now)| compare::compare(base.side(), now));
        let on_base = compared.map(|difference| difference.already_failing).unwrap_or_default();
        let is_logged = |it: &TestResult| goal.logged.iter().any(|name| is_named(&it.test, name));
        let excuse = |result: &TestResult| {
            if is_always_required(&result.test) || !result.status.is_red() {
                None
            } else if result.flaky {
                Some("it is flaky; `cargo keep flake` finds out why")
            } else if on_base.contains(&result.test) {
                Some("it fails on the base too")
            } else if !goal.suite {
                Some("it was failing already; `--suite` takes it on")
            } else if !goal.logged.is_empty() && !is_logged(result) && !result.is_unbuilt_target() {
                Some("the log does not name it")
            } else {
                None
            }
        };
        let excused =
            own.iter().filter_map(|it| Some((it.test.to_string(), excuse(it)?.to_owned())));
        self.read(&self.origin, &excused.collect())
    }

    pub fn reading(&self, full_run: &FullRun) -> Result<RunSummary> {
        Ok(RunSummary { notices: self.notices(full_run)?, ..self.counted(full_run)? })
    }

    /// With no notices.
    pub fn counted(&self, full_run: &FullRun) -> Result<RunSummary> {
        self.read(full_run, &self.journal.before.clone().unwrap_or_default().left_alone)
    }

    fn read(&self, full_run: &FullRun, excused: &BTreeMap<String, String>) -> Result<RunSummary> {
        let mut reading = RunSummary::default();
        let mut red = Vec::<(String, Option<&Id>, &TestResult)>::new();
        red.extend(
            full_run
                .results
                .service
                .iter()
                .map(|case| (format!("service/{}", case.test.name), None, case)),
        );
        reading.kept = Counts::of(full_run.kept().map(|(_, result)| result));
        for (id, result) in full_run.kept().filter(|(_, result)| result.is_red()) {
            if self.inputs.audit.kept[id].head.content.deferred {
                reading.left_alone.insert(result.test.to_string(), "it is deferred".into());
            } else {
                red.push((result.test.to_string(), Some(id), result));
            }
        }
        // Tracing the tests takes a while, and matters only if one has failed.
        let renamed = LazyCell::new(|| {
            let sides = self.origin.side().zip(full_run.side());
            sides.map(|(then, now)| compare::compare(then, now).was_called).unwrap_or_default()
        });
        for result in full_run.own().iter().filter(|result| result.status.is_red()) {
            let name = result.test.to_string();
            let old_id = renamed.get(&result.test).unwrap_or(&result.test);
            let at_first = self.origin.own().iter().find(|old| old.test == *old_id);
            // An excuse is for the failure that there was, and not for a worse one under the same name.
            let excuse = excused.get(&old_id.to_string()).filter(|_| match at_first {
                Some(old) if old.flaky => result.flaky,
                Some(old) if old.is_red() && result.is_unbuilt_target() => {
                    old.message == result.message
                }
                _ => true,
            });
            // A test that failed, and now fails only at times, is not fixed.
            let is_red = !result.flaky
                || at_first.is_some_and(TestResult::is_red)
                || full_run.results.still_flaky.contains(&result.test);
            if result.flaky {
                reading.flaky.push(name.clone());
            }
            if let Some(why) = excuse {
                reading.left_alone.insert(name, why.clone());
            } else if is_red {
                red.push((name, None, result));
            }
        }
        let labelled: Vec<_> = red.iter().map(|(name, _, case)| (name.clone(), *case)).collect();
        reading.clusters = cluster::cluster(&labelled, &|path| {
            let mut jobs = self.inputs.jobs.iter();
            let kept = jobs.find(|job| StoreArea::Kept.path(&job.id, TestFileRef::Test) == path);
            kept.map(|job| job.test_files.source()).or_else(|| full_run.snapshot.source(path))
        });
        reading.red = red
            .into_iter()
            .map(|(name, id, case)| self.red(name, id, case))
            .collect::<Result<_>>()?;
        if let Some(run) = &full_run.results.suite {
            (reading.suite, reading.environment) = (run.counts(), Some(run.environment.clone()));
        }
        reading.unproven = self.unproven(full_run, &reading);
        Ok(reading)
    }

    fn red(&self, name: String, id: Option<&Id>, case: &TestResult) -> Result<FailingTest> {
        let text = format!(
            "{name} {}\n\n{}\n\n{}\n",
            case.status.description(),
            case.message,
            case.output
        );
        let log = self.dir.save_log(&name, &text)?;
        let message = shorten_middle(case.compiler_output().unwrap_or(&case.message), 3000);
        Ok(FailingTest {
            name,
            id: id.cloned(),
            status: case.status,
            message,
            location: case.location.clone(),
            log,
        })
    }

    fn unproven(&self, full_run: &FullRun, reading: &RunSummary) -> Vec<String> {
        let suite = &self.inputs.config.suite;
        let goal = &self.journal.goal;
        let unseen = goal.logged.iter().filter(|name| {
            !self.origin.own().iter().any(|it| it.is_red() && is_named(&it.test, name))
        });
        let mut lines: Vec<String> = unseen
            .map(|name| format!("{name} fails in the log, and was never seen to fail here"))
            .collect();
        let printed = full_run.results.suite.as_ref().map_or(0, SuiteRun::unproven_passes);
        for (number, what) in [
            (printed, "passed with no proof of completion, as doctests and commands do"),
            (
                reading.suite.skipped + reading.kept.skipped,
                "did not run, being ignored or for another platform",
            ),
        ] {
            if number > 0 {
                lines.push(format!("{} {what}", count(number, "test")));
            }
        }
        for (is_so, what) in [
            (
                suite.lint.is_none() && suite.type_check.is_none(),
                "no lint or type-check command is set",
            ),
            (suite.e2e.is_some() && !goal.e2e, "the end-to-end command was not run"),
        ] {
            if is_so {
                lines.push(what.to_owned());
            }
        }
        lines
    }
}
