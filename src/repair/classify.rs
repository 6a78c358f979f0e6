//! Sorts the results of a full run into the red tests and those that are left alone.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Repair;
use super::full_run::FullRun;
use crate::check;
use crate::model::event::Event;
use crate::model::id::Id;
use crate::model::outcome::shorten_middle;
use crate::model::problem::{count, did_you_mean, problem};
use crate::model::repair::{FailingTest, RunSummary};
use crate::model::suite::{ExtraCommand, SuiteRun};
use crate::model::test::{Counts, FileResult, TestId, TestResult};
use crate::suite::SuiteSnapshot;
use crate::suite::compare::compare;

const NOT_CHOSEN: &str = "it is not among the tests that were chosen";

/// The commands without which there is no success, whatever they did before.
fn is_always_required(test: &TestId) -> bool {
    [ExtraCommand::Lint, ExtraCommand::TypeCheck].iter().any(|extra| test.target == extra.target())
}

/// A log names a test with less of its target in front than we do, or with more.
fn is_named(test: &TestId, logged: &str) -> bool {
    test.answers_to(logged)
        || !test.name.is_empty() && logged.ends_with(&format!("::{}", test.name))
}

/// A result that stands between a tree and success.
pub struct RedResult<'a> {
    name: String,
    /// The id of its file, if it is a kept test.
    id: Option<&'a Id>,
    pub result: &'a TestResult,
}

impl RedResult<'_> {
    pub fn to_failing(&self, message: String, log: String) -> FailingTest {
        let Self { name, id, result: TestResult { status, location, .. } } = self;
        let location = location.clone();
        FailingTest { name: name.clone(), id: id.cloned(), status: *status, message, location, log }
    }
}

/// Counts the results of kept files, each given with whether it is deferred, and lists the red ones that block.
pub fn classify_kept<'a>(
    files: impl Iterator<Item = (&'a FileResult, bool)> + Clone,
) -> (RunSummary, Vec<RedResult<'a>>) {
    let kept = Counts::of(files.clone().flat_map(|(file, _)| &file.tests));
    let mut summary = RunSummary { kept, ..RunSummary::default() };
    let mut red = Vec::new();
    for (file, is_deferred) in files {
        for result in file.tests.iter().filter(|result| result.is_red()) {
            let name = result.test.to_string();
            if is_deferred {
                summary.left_alone.insert(name, "it is deferred".into());
            } else {
                red.push(RedResult { name, id: Some(&file.id), result });
            }
        }
    }
    (summary, red)
}

impl Repair<'_> {
    /// Summarises the origin, which settles the failures that are no part of the goal.
    pub fn first_summary(&self, base: Option<SuiteSnapshot>) -> Result<RunSummary> {
        let goal = &self.journal.goal;
        let sides = base.as_ref().map(SuiteSnapshot::side).zip(self.origin.side());
        let on_base =
            sides.map(|(base, now)| compare(base, now)).unwrap_or_default().already_failing;
        let is_logged = |test: &TestId| goal.logged.iter().any(|name| is_named(test, name));
        self.warn_of_allowed_kept_tests();
        self.require_known_names()?;
        let is_chosen = |test: &TestId, package: &String| {
            (goal.only.is_empty() || goal.only.iter().any(|name| test.is_within(name)))
                && (goal.packages.is_empty() || goal.packages.contains(package))
        };
        let excuse = |result: &TestResult| {
            if is_always_required(&result.test) || !result.status.is_red() {
                None
            } else if result.flaky {
                Some("it is flaky; `cargo keep flake` finds out why")
            } else if on_base.contains(&result.test) {
                Some("it fails on the base too")
            } else if !goal.suite {
                Some("it was failing already; `--suite` takes it on")
            } else if !is_chosen(&result.test, &result.test.target.package)
                && !result.is_unbuilt_target()
            {
                Some(NOT_CHOSEN)
            } else if !goal.logged.is_empty()
                && !is_logged(&result.test)
                && !result.is_unbuilt_target()
            {
                Some("the log does not name it")
            } else {
                None
            }
        };
        let own = self.origin.own().iter();
        let excused = own.filter_map(|own| Some((own.test.to_string(), excuse(own)?.to_owned())));
        let package = |id: &Id| &self.inputs.audit.kept[id].pin().placement.package;
        let others = self
            .origin
            .kept()
            .filter(|(id, result)| result.is_red() && !is_chosen(&result.test, package(id)));
        let others = others.map(|(_, result)| (result.test.to_string(), NOT_CHOSEN.to_owned()));
        self.split(&self.origin, &excused.chain(others).collect())
    }

    fn warn_of_allowed_kept_tests(&self) {
        let allowed = &self.journal.goal.allowed;
        for kept in self.inputs.jobs.iter().filter_map(|job| job.placement.in_place.as_ref()) {
            if allowed.iter().any(|name| *name == kept.name || name == kept.own_name()) {
                let fact = &format!("`--allow` for `{}`, which is a kept test", kept.name);
                self.workspace.frontend.notify(Event::Aside { verb: "Ignoring", fact });
            }
        }
    }

    /// Fails if the goal names a package or a test that does not exist, since there would seem to be nothing to fix.
    fn require_known_names(&self) -> Result<()> {
        let goal = &self.journal.goal;
        let members = || self.origin.snapshot.layout.members().map(|package| package.name.as_str());
        if let Some(name) =
            goal.packages.iter().find(|name| members().all(|member| member != *name))
        {
            let help =
                did_you_mean(name, members()).unwrap_or("name a member of the workspace".into());
            return Err(problem(format!("there is no package `{name}`"), help));
        }
        let own = self.origin.own();
        let is_listed =
            self.origin.results.suite.is_some() && !own.iter().any(TestResult::is_unbuilt_target);
        let is_unknown = |name: &&String| {
            !name.starts_with("kept/") && own.iter().all(|result| !result.test.is_within(name))
        };
        match goal.only.iter().chain(&goal.allowed).find(is_unknown).filter(|_| is_listed) {
            Some(name) => Err(problem(
                format!("the project has no test `{name}`"),
                "`cargo keep suite --verbose` lists its tests",
            )),
            None => Ok(()),
        }
    }

    pub fn summary(&self, full_run: &FullRun) -> Result<RunSummary> {
        Ok(RunSummary { notices: self.notices(full_run)?, ..self.classify(full_run)? })
    }

    /// Summarises a run without its notices. The failures that the first summary excused stay excused.
    pub fn classify(&self, full_run: &FullRun) -> Result<RunSummary> {
        self.split(full_run, &self.journal.before.clone().unwrap_or_default().left_alone)
    }

    fn split(&self, full_run: &FullRun, excused: &BTreeMap<String, String>) -> Result<RunSummary> {
        let is_deferred = |id: &Id| self.inputs.audit.kept[id].head.content.deferred;
        let files = full_run.results.kept.iter().map(|file| (file, is_deferred(&file.id)));
        let (mut summary, mut red) = classify_kept(files);
        for RedResult { name, .. } in
            red.extract_if(.., |red| excused.get(&red.name).is_some_and(|why| why == NOT_CHOSEN))
        {
            summary.left_alone.insert(name, NOT_CHOSEN.into());
        }
        if let Some(result) = &full_run.results.service {
            red.push(RedResult { name: format!("service/{}", result.test.name), id: None, result });
        }
        // Tracing the tests takes a while, and matters only if one has failed.
        let renamed = LazyCell::new(|| full_run.old_names(&self.origin));
        let repeated = self.inputs.repeated_failures(full_run);
        let own = full_run.own().iter().filter(|result| !repeated.contains(&&result.test));
        for result in own.filter(|result| result.status.is_red()) {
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
                summary.flaky.push(name.clone());
            }
            if let Some(why) = excuse {
                summary.left_alone.insert(name, why.clone());
            } else if is_red {
                red.push(RedResult { name, id: None, result });
            }
        }
        let labelled: Vec<_> = red.iter().map(|red| (red.name.clone(), red.result)).collect();
        summary.clusters = check::clusters(&labelled, &self.inputs.jobs, &full_run.snapshot);
        for cluster in &mut summary.clusters {
            // A person's words for the bug say more than the panic, which may be a helper's.
            let members = red.iter().filter(|red| cluster.tests.contains(&red.name));
            let ids = BTreeSet::from_iter(
                members.map(|red| red.id.filter(|_| red.result.status.shows_a_bug())),
            );
            if let [Some(id)] = Vec::from_iter(ids)[..]
                && let Some(title) = self.inputs.audit.kept[id].head.content.finding.lines().next()
            {
                cluster.summary = title.to_owned();
            }
        }
        for test in red {
            let TestResult { status, message, output, .. } = test.result;
            let text = format!("{} {}\n\n{message}\n\n{output}\n", test.name, status.description());
            let message = shorten_middle(test.result.compiler_output().unwrap_or(message), 3000);
            summary.red.push(test.to_failing(message, self.dir.save_log(&test.name, &text)?));
        }
        if let Some(run) = &full_run.results.suite {
            summary.suite = run.counts();
            summary.environment = Some(run.environment.clone());
        }
        summary.unproven = self.unproven(full_run, &summary);
        Ok(summary)
    }

    fn unproven(&self, full_run: &FullRun, summary: &RunSummary) -> Vec<String> {
        let suite = &self.inputs.config.suite;
        let goal = &self.journal.goal;
        let mut lines = Vec::new();
        for name in &goal.logged {
            if !self.origin.own().iter().any(|own| own.is_red() && is_named(&own.test, name)) {
                lines.push(format!("{name} fails in the log, and was never seen to fail here"));
            }
        }
        let printed = full_run.results.suite.as_ref().map_or(0, SuiteRun::unproven_passes);
        let skipped = summary.suite.skipped + summary.kept.skipped;
        for (number, what) in [
            (printed, "passed with no proof of completion, as doctests and commands do"),
            (skipped, "did not run, being ignored or for another platform"),
        ] {
            if number > 0 {
                lines.push(format!("{} {what}", count(number, "test")));
            }
        }
        lines.extend(
            goal.allowed.iter().map(|name| format!("the agent was allowed to change `{name}`")),
        );
        if suite.lint.is_none() && suite.type_check.is_none() {
            lines.push("no lint or type-check command is set".into());
        }
        if suite.e2e.is_some() && !goal.e2e {
            lines.push("the end-to-end command was not run".into());
        }
        lines
    }
}
