//! Finding out by experiment why a test is unreliable.

mod inquiry;

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Workspace;
use super::suite::plan::{self, Choice};
use crate::lints::flake_cause::Evidence;
use crate::model::flake::{Cause, Condition, FlakeReport};
use crate::model::pin::StoreArea;
use crate::model::problem::{nearest, problem};
use crate::model::suite::TestId;
use crate::os::text::shell_word;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::{Job, Lab, Subject};
use crate::store::config::Config;
use crate::store::runs::Runs;
use inquiry::Inquiry;

pub struct FlakeRequest {
    pub name: String,
    /// For the experiments. The build comes on top.
    pub budget: Duration,
    /// The one condition to set against running alone.
    pub under: Option<Condition>,
    /// The siblings to use, in place of all.
    pub with: Vec<String>,
    /// Look only among the project's own tests.
    pub own: bool,
    pub choice: Choice,
}

impl Workspace<'_> {
    pub fn flake(&self, request: &FlakeRequest) -> Result<FlakeReport> {
        let config = Config::load(&self.store)?;
        let pinned = if request.own { None } else { self.find_pinned(&request.name)? };
        let selection = plan::selection(&config.suite, &request.choice)?;
        let (subject, typed) = match &pinned {
            Some((job, name)) => (Subject::Pinned(job), name),
            None => (Subject::Own(&selection), &request.name),
        };
        let runner = self.runner()?;
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        let report = self.in_sandbox(|kind| {
            runner.examine(kind, &snapshot, &config, subject, |lab| {
                let test = choose(lab, typed)?;
                let source = match subject {
                    Subject::Pinned(job) => job.test_files.source(),
                    Subject::Own(_) => snapshot.source(&test.unit.root).unwrap_or_default(),
                };
                let is_shadowed =
                    pinned.is_none() && self.find_pinned(&test.to_string())?.is_some();
                let case = Case { request, test, source, is_shadowed, snapshot: &snapshot };
                case.look_into(lab, Duration::from_secs(config.timeout.get().into()), self)
            })
        })?;
        if report.conclusion.cause == Cause::NotFlaky && request.under.is_none() {
            Runs::new(&self.checkout)
                .update(|seen| seen.flaky.retain(|name| *name != report.test))?;
        }
        Ok(report)
    }

    /// The kept test or candidate that `typed` names, and the test in it, if that is known.
    fn find_pinned(&self, typed: &str) -> Result<Option<(Job, String)>> {
        let (audit, _lock) = self.audit(&self.trunk()?)?;
        let kept = audit.kept.iter().map(|(id, kept)| {
            let record = &kept.head.record;
            (
                Job::kept(id, &record.pin, kept.test_files.clone()),
                record.pin.tests.clone(),
                record.witness.iter().flat_map(|it| it.failures.clone()).next(),
            )
        });
        let candidates = self.store.inbox()?.candidates.into_iter().map(|candidate| {
            let job = Job::unpinned(
                &candidate.id,
                StoreArea::Inbox,
                &candidate.placement,
                &candidate.test_files,
            );
            let (names, failures) =
                candidate.trial.map(|trial| (trial.tests, trial.failures)).unwrap_or_default();
            (job, names, failures.into_iter().next())
        });
        let (first, rest) = typed.split_once("::").unwrap_or((typed, ""));
        let mut by_name = Vec::new();
        for (job, names, failure) in candidates.chain(kept) {
            if job.id.as_str().eq_ignore_ascii_case(first)
                && (rest.is_empty()
                    || names.is_empty()
                    || names.iter().any(|name| name.ends_with(rest)))
            {
                let name = if rest.is_empty() {
                    failure.map(|failure| failure.test).unwrap_or_default()
                } else {
                    rest.into()
                };
                return Ok(Some((job, name)));
            }
            by_name.extend(names.iter().any(|name| name == typed).then(|| (job, typed.to_owned())));
        }
        Ok(by_name.pop().filter(|_| by_name.is_empty()))
    }
}

/// An empty name stands for the only test that there is.
fn choose(lab: &Lab<'_, '_>, typed: &str) -> Result<TestId> {
    let tests = lab.tests();
    let rules: [&dyn Fn(&TestId) -> bool; 3] =
        [&|test| test.to_string() == typed, &|test| test.answers_to(typed), &|test| {
            test.to_string().to_lowercase().contains(&typed.to_lowercase())
        }];
    let matching = rules
        .iter()
        .map(|rule| tests.iter().filter(|test| rule(test)).collect::<Vec<_>>())
        .find(|found| !found.is_empty());
    match matching.as_deref() {
        Some([only]) => Ok((*only).clone()),
        Some(several) => {
            let listed: String =
                several.iter().take(12).map(|test| format!("\n  {test}")).collect();
            Err(problem(
                format!("`{typed}` could be any of {} tests:{listed}", several.len()),
                "name one in full",
            ))
        }
        None => {
            let last = |name: &str| name.rsplit("::").next().unwrap_or_default().to_owned();
            let names: Vec<String> = tests.iter().map(|test| last(&test.name)).collect();
            let help = match (
                nearest(&last(typed), names.iter().map(String::as_str)),
                lab.unbuilt.first(),
            ) {
                (_, Some(case)) => {
                    format!("it may be among those that do not build: {}", case.message)
                }
                (Some(name), None) => format!("did you mean `{name}`?"),
                (None, None) => "`cargo keep suite --verbose` lists the tests; doctests and \
                                 custom harnesses cannot be examined"
                    .into(),
            };
            Err(problem(format!("there is no test `{typed}`"), help))
        }
    }
}

struct Case<'a> {
    request: &'a FlakeRequest,
    test: TestId,
    source: String,
    /// A kept test has the same name.
    is_shadowed: bool,
    snapshot: &'a Snapshot,
}

impl Case<'_> {
    fn look_into(
        &self,
        lab: &mut Lab<'_, '_>,
        timeout: Duration,
        keep: &Workspace<'_>,
    ) -> Result<FlakeReport> {
        let (started, environment, request) = (Instant::now(), lab.environment(), self.request);
        let mut siblings = lab.siblings(&self.test)?;
        if !request.with.is_empty() {
            let named = request.with.iter().map(|typed| {
                let sibling = choose(lab, &format!("{}", self.test.unit.test(typed)))
                    .or_else(|_| choose(lab, typed))?;
                let apart = || {
                    problem(
                        format!("`{sibling}` is not a sibling of `{}`", self.test),
                        "name another test of the same binary",
                    )
                };
                if sibling.unit == self.test.unit && sibling != self.test {
                    Ok(sibling.name)
                } else {
                    Err(apart())
                }
            });
            siblings = named.collect::<Result<_>>()?;
        }
        if let Some(condition) =
            request.under.filter(|it| it.needs_siblings() && siblings.is_empty())
        {
            return Err(problem(
                format!("`{}` has no siblings", self.test),
                format!("choose another condition than `{}`", condition.name()),
            ));
        }
        let mut inquiry =
            Inquiry::new(lab, &self.test, siblings, request.budget, timeout, keep.frontend);
        inquiry.conduct(request.under)?;

        let failures = inquiry.tallies.iter().flat_map(|tally| &tally.failures);
        let place = failures
            .filter_map(|case| case.location.as_ref())
            .find_map(|at| self.snapshot.source(&at.path));
        let waits_on_time = place
            .iter()
            .chain([&self.source])
            .any(|text| ["sleep(", "timeout("].iter().any(|sign| text.contains(sign)));
        let conclusion = Evidence {
            tallies: &inquiry.tallies,
            passed_only_at_first: inquiry.passed_only_at_first(),
            waits_on_time,
        }
        .conclusion();
        Ok(FlakeReport {
            test: self.test.to_string(),
            reproduce: conclusion
                .shown_by
                .map(|condition| self.command(condition, &inquiry.culprits)),
            tallies: inquiry.tallies,
            siblings: inquiry.culprits,
            left_behind: inquiry.left_behind,
            conclusion,
            environment,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    fn command(&self, condition: Condition, culprits: &[String]) -> String {
        let mut words = vec![self.test.to_string(), "--under".into(), condition.name().into()];
        let Choice { packages, features, .. } = &self.request.choice;
        let culprits = if condition.needs_siblings() { culprits } else { &[] };
        for (option, values) in
            [("--with", culprits), ("--package", packages), ("--features", features)]
        {
            words.extend(values.iter().flat_map(|value| [option.to_owned(), value.clone()]));
        }
        words.extend(self.is_shadowed.then(|| "--own".into()));
        words
            .iter()
            .fold("cargo keep flake".into(), |line, word| format!("{line} {}", shell_word(word)))
    }
}
