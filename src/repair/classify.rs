//! From the results of a full run to what is red, what is left alone, and why.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use anyhow::Result;

use super::Repair;
use super::full_run::{FullRun, kept_name};
use crate::lints::cluster;
use crate::model::id::Id;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::count;
use crate::model::repair::{Reading, Red};
use crate::model::suite::{Counts, Ending, OwnResult, TargetKind, TestId};
use crate::model::verdict::{Case, Status, shorten_middle};
use crate::suite::{SuiteSnapshot, compare};

/// The commands without which there is no success, whatever they did before.
fn is_always_required(test: &TestId) -> bool {
    test.unit.kind == TargetKind::Command
        && ["lint", "type-check"].contains(&test.unit.name.as_str())
}

/// A log names a test with less of its target in front than we do, or with more.
fn is_named(test: &TestId, logged: &str) -> bool {
    test.answers_to(logged)
        || !test.name.is_empty() && logged.ends_with(&format!("::{}", test.name))
}

impl Repair<'_> {
    /// Of the origin. It settles which failures are no part of the goal.
    pub fn first_reading(&self, base: Option<SuiteSnapshot>) -> Result<Reading> {
        let goal = &self.journal.goal;
        let own = self.origin.own();
        let compared = base
            .as_ref()
            .zip(self.origin.side())
            .map(|(base, now)| compare::compare(base.side(), now));
        let on_base = compared.map(|difference| difference.already_failing).unwrap_or_default();
        let is_logged = |it: &OwnResult| goal.logged.iter().any(|name| is_named(&it.test, name));
        let excuse = |result: &OwnResult| match &result.ending {
            _ if is_always_required(&result.test) => None,
            Ending::Flaky(_) => Some("it is flaky; `cargo keep flake` finds out why"),
            Ending::Failed(_) if on_base.contains(&result.test) => Some("it fails on the base too"),
            Ending::Failed(_) if !goal.suite => {
                Some("it was failing already; `--suite` takes it on")
            }
            Ending::Failed(_)
                if !goal.logged.is_empty() && !is_logged(result) && !result.is_unbuilt_unit() =>
            {
                Some("the log does not name it")
            }
            _ => None,
        };
        let excused =
            own.iter().filter_map(|it| Some((it.test.to_string(), excuse(it)?.to_owned())));
        self.read(&self.origin, &excused.collect())
    }

    pub fn reading(&self, full_run: &FullRun) -> Result<Reading> {
        Ok(Reading { notices: self.notices(full_run)?, ..self.counted(full_run)? })
    }

    /// With no notices.
    pub fn counted(&self, full_run: &FullRun) -> Result<Reading> {
        self.read(full_run, &self.journal.before.clone().unwrap_or_default().left_alone)
    }

    fn read(&self, full_run: &FullRun, excused: &BTreeMap<String, String>) -> Result<Reading> {
        let mut reading = Reading::default();
        let mut red = Vec::<(String, Option<&Id>, &Case)>::new();
        red.extend(
            full_run
                .results
                .service
                .iter()
                .map(|case| (format!("service/{}", case.name), None, case)),
        );
        for (id, case) in full_run.kept() {
            let is_deferred = self.inputs.audit.kept[id].head.record.deferred;
            count_status(&mut reading.kept, case.status);
            match case.status.is_red() {
                true if is_deferred => {
                    drop(reading.left_alone.insert(kept_name(id, case), "it is deferred".into()))
                }
                true => red.push((kept_name(id, case), Some(id), case)),
                false => {}
            }
        }
        // Tracing the tests takes a while, and matters only if one has failed.
        let renamed = LazyCell::new(|| {
            let sides = self.origin.side().zip(full_run.side());
            sides.map(|(then, now)| compare::compare(then, now).was_called).unwrap_or_default()
        });
        for result in full_run.own() {
            let (Ending::Failed(case) | Ending::Flaky(case)) = &result.ending else { continue };
            let name = result.test.to_string();
            let is_flaky = result.failure().is_none();
            let was_called = renamed.get(&result.test).unwrap_or(&result.test);
            let at_first =
                self.origin.own().iter().find(|it| it.test == *was_called).map(|it| &it.ending);
            // An excuse is for the failure that there was, and not for a worse one under the same name.
            let excuse = excused.get(&was_called.to_string()).filter(|_| match at_first {
                Some(Ending::Flaky(_)) => is_flaky,
                Some(Ending::Failed(old)) if result.is_unbuilt_unit() => {
                    old.message == case.message
                }
                _ => true,
            });
            // To fail only at times is not to be fixed.
            let is_red = !is_flaky
                || matches!(at_first, Some(Ending::Failed(_)))
                || full_run.results.still_flaky.contains(&result.test);
            if is_flaky {
                reading.flaky.push(name.clone());
            }
            match excuse {
                Some(why) => drop(reading.left_alone.insert(name, why.clone())),
                None if is_red => red.push((name, None, case)),
                None => {}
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

    fn red(&self, name: String, id: Option<&Id>, case: &Case) -> Result<Red> {
        let text =
            format!("{name} {}\n\n{}\n\n{}\n", case.status.words(), case.message, case.output);
        let log = self.dir.save_log(&name, &text)?;
        let message = shorten_middle(case.compiler_output().unwrap_or(&case.message), 3000);
        Ok(Red {
            name,
            id: id.cloned(),
            status: case.status,
            message,
            location: case.location.clone(),
            log,
        })
    }

    fn unproven(&self, full_run: &FullRun, reading: &Reading) -> Vec<String> {
        let suite = &self.inputs.config.suite;
        let goal = &self.journal.goal;
        let unseen = goal.logged.iter().filter(|name| {
            !self.origin.own().iter().any(|it| it.failure().is_some() && is_named(&it.test, name))
        });
        let mut lines: Vec<String> = unseen
            .map(|name| format!("{name} fails in the log, and was never seen to fail here"))
            .collect();
        let printed =
            full_run.own().iter().filter(|it| it.ending == Ending::Passed && !it.is_proven).count();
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

pub fn count_status(counts: &mut Counts, status: Status) {
    *match status {
        Status::Passed => &mut counts.passed,
        Status::NotApplicable => &mut counts.skipped,
        Status::NotRun => &mut counts.not_run,
        _ => &mut counts.failed,
    } += 1;
}
