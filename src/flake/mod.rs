//! Finding out by experiment why a test is unreliable.

mod experiments;
pub mod json;
mod report;

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use crate::lints::flake_cause::FlakeEvidence;
use crate::model::flake::{Cause, Condition};
use crate::model::pin::StoreArea;
use crate::model::problem::{nearest, problem};
use crate::model::test::TestId;
use crate::os::text::shell_word;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::{ExperimentRunner, ExperimentSubject, Job};
use crate::suite::plan::{self, SuiteChoice};
use crate::workspace::Workspace;
use experiments::Experiments;
use report::FlakeReport;

/// Find out why a test is unreliable, by changing one condition at a time
#[derive(clap::Args)]
pub struct FlakeArgs {
    /// One of the project's tests, or a kept test or candidate as ID or ID::NAME
    name: String,
    /// How long the experiments may take, once the test is built
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    budget: NonZeroU32,
    /// Try only this condition, to reproduce a failure
    #[arg(long, value_name = "CONDITION", value_parser = conditions())]
    under: Option<Condition>,
    /// A sibling to run it with [default: every test of its binary]
    #[arg(long, value_name = "NAME")]
    with: Vec<String>,
    /// Take the project's own test, where a kept one has the same name
    #[arg(long)]
    own: bool,
    /// Look only in this package
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Features to switch on, besides those in the config
    #[arg(short = 'F', long, value_name = "LIST")]
    features: Vec<String>,
}

fn conditions() -> impl TypedValueParser<Value = Condition> {
    PossibleValuesParser::new(Condition::VARIANTS.iter().map(|condition| condition.name())).try_map(
        |name| Condition::VARIANTS.iter().copied().find(|it| it.name() == name).ok_or("unknown"),
    )
}

pub fn flake(workspace: &Workspace<'_>, args: &FlakeArgs) -> Result<FlakeReport> {
    let config = workspace.config()?;
    let pinned = if args.own { None } else { find_pinned(workspace, &args.name)? };
    let choice = SuiteChoice {
        packages: args.package.clone(),
        features: args.features.clone(),
        ..SuiteChoice::default()
    };
    let selection = plan::selection(&config.suite, &choice)?;
    let (subject, typed) = match &pinned {
        Some((job, name)) => (ExperimentSubject::Pinned(job), name),
        None => (ExperimentSubject::Own(&selection), &args.name),
    };
    let runner = workspace.runner()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    let report = workspace.in_sandbox(|kind| {
        runner.examine(kind, &snapshot, &config, subject, |runner| {
            let test = choose(runner, typed)?;
            let source = match subject {
                ExperimentSubject::Pinned(job) => job.test_files.source(),
                ExperimentSubject::Own(_) => snapshot.source(&test.target.root).unwrap_or_default(),
            };
            let is_shadowed =
                pinned.is_none() && find_pinned(workspace, &test.to_string())?.is_some();
            let case = FlakyTest { args, test, source, is_shadowed, snapshot: &snapshot };
            case.diagnose(runner, Duration::from_secs(config.timeout.get().into()), workspace)
        })
    })?;
    if report.conclusion.cause == Cause::NotFlaky && args.under.is_none() {
        workspace.runs().update(|seen| seen.flaky.retain(|name| *name != report.test))?;
    }
    Ok(report)
}

/// The kept test or candidate that `typed` names, and the test in it, if that is known.
fn find_pinned(workspace: &Workspace<'_>, typed: &str) -> Result<Option<(Job, String)>> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let kept = audit.kept.iter().map(|(id, kept)| {
        let record = &kept.head.content;
        (
            Job::kept(id, &record.pin, kept.test_files.clone()),
            record.pin.tests.clone(),
            record.witness.iter().flat_map(|it| it.failures.clone()).next(),
        )
    });
    let candidates = store.inbox()?.candidates.into_iter().map(|candidate| {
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
        if names.iter().any(|name| name == typed) {
            by_name.push((job, typed.to_owned()));
        }
    }
    Ok(by_name.pop().filter(|_| by_name.is_empty()))
}

/// An empty name stands for the only test that there is.
fn choose(runner: &ExperimentRunner<'_, '_>, typed: &str) -> Result<TestId> {
    let tests = runner.tests();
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
                runner.build_failures().first(),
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

struct FlakyTest<'a> {
    args: &'a FlakeArgs,
    test: TestId,
    source: String,
    /// A kept test has the same name.
    is_shadowed: bool,
    snapshot: &'a Snapshot,
}

impl FlakyTest<'_> {
    fn diagnose(
        &self,
        runner: &mut ExperimentRunner<'_, '_>,
        timeout: Duration,
        workspace: &Workspace<'_>,
    ) -> Result<FlakeReport> {
        let started = Instant::now();
        let environment = runner.environment();
        let args = self.args;
        let mut siblings = runner.siblings(&self.test)?;
        if !args.with.is_empty() {
            let named = args.with.iter().map(|typed| {
                let sibling = choose(runner, &format!("{}", self.test.target.test(typed)))
                    .or_else(|_| choose(runner, typed))?;
                let apart = || {
                    problem(
                        format!("`{sibling}` is not a sibling of `{}`", self.test),
                        "name another test of the same binary",
                    )
                };
                if sibling.target == self.test.target && sibling != self.test {
                    Ok(sibling.name)
                } else {
                    Err(apart())
                }
            });
            siblings = named.collect::<Result<_>>()?;
        }
        if let Some(condition) = args.under.filter(|it| it.needs_siblings() && siblings.is_empty())
        {
            return Err(problem(
                format!("`{}` has no siblings", self.test),
                format!("choose another condition than `{}`", condition.name()),
            ));
        }
        let mut experiments = Experiments::new(
            runner,
            &self.test,
            siblings,
            Duration::from_secs(args.budget.get().into()),
            timeout,
            workspace.frontend,
        );
        experiments.run(args.under)?;

        let failures = experiments.tallies.iter().flat_map(|tally| &tally.failures);
        let place = failures
            .filter_map(|case| case.location.as_ref())
            .find_map(|at| self.snapshot.source(&at.path));
        let waits_on_time = place
            .iter()
            .chain([&self.source])
            .any(|text| ["sleep(", "timeout("].iter().any(|sign| text.contains(sign)));
        let conclusion = FlakeEvidence {
            tallies: &experiments.tallies,
            passed_only_at_first: experiments.passed_only_at_first(),
            waits_on_time,
        }
        .conclusion();
        Ok(FlakeReport {
            test: self.test.to_string(),
            reproduce: conclusion
                .shown_by
                .map(|condition| self.command(condition, &experiments.culprits)),
            tallies: experiments.tallies,
            siblings: experiments.culprits,
            left_behind: experiments.left_behind,
            conclusion,
            environment,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    fn command(&self, condition: Condition, culprits: &[String]) -> String {
        let mut words = vec![self.test.to_string(), "--under".into(), condition.name().into()];
        let FlakeArgs { package: packages, features, .. } = self.args;
        let culprits = if condition.needs_siblings() { culprits } else { &[] };
        for (option, values) in
            [("--with", culprits), ("--package", packages), ("--features", features)]
        {
            words.extend(values.iter().flat_map(|value| [option.to_owned(), value.clone()]));
        }
        if self.is_shadowed {
            words.push("--own".into());
        }
        words
            .iter()
            .fold("cargo keep flake".into(), |line, word| format!("{line} {}", shell_word(word)))
    }
}
