//! Finds out by experiment why a test is unreliable.

mod experiments;
pub mod json;
mod logs;
mod report;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use crate::check::{kept_jobs, latest};
use crate::in_place::TestIndex;
use crate::in_place::graft::Graft;
use crate::lints::flake_cause::FlakeEvidence;
use crate::model::candidate::Candidate;
use crate::model::flake::{Cause, Condition};
use crate::model::id::best_matches;
use crate::model::pin::{StoreArea, TestForm};
use crate::model::problem::{did_you_mean, problem};
use crate::model::test::TestId;
use crate::os::text::shell_word;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::causes::refusal;
use crate::runner::{ExperimentRunner, ExperimentSubject, Job};
use crate::suite::plan::{self, SuiteChoice};
use crate::ui::{Reply, reply};
use crate::workspace::{Invocation, Workspace};
use experiments::Experiments;
pub use logs::LogComparison;
use report::FlakeReport;

/// Find out why a test is unreliable, by changing one condition at a time
#[derive(clap::Args)]
pub struct FlakeArgs {
    /// One of the project's tests, or a kept test or candidate as ID or ID::NAME
    #[arg(required_unless_present = "logs", default_value = "", hide_default_value = true)]
    name: String,
    /// Run nothing, and say how the logs of a passing and a failing CI run differ
    #[arg(long, num_args = 2, value_names = ["PASSING", "FAILING"], conflicts_with = "name")]
    logs: Vec<PathBuf>,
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
    let all = || Condition::VARIANTS.iter().copied();
    PossibleValuesParser::new(all().map(Condition::name))
        .try_map(move |name| all().find(|condition| condition.name() == name).ok_or("unknown"))
}

pub fn run(invocation: &Invocation, args: &FlakeArgs) -> Reply {
    match &args.logs[..] {
        [.., passing, failing] => reply(logs::compare(passing, failing)?),
        _ => reply(flake(&invocation.workspace()?, args)?),
    }
}

fn flake(workspace: &Workspace<'_>, args: &FlakeArgs) -> Result<FlakeReport> {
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
    let index = TestIndex::new(&snapshot);
    let graft =
        pinned.as_ref().and_then(|(job, _)| Graft::new(&index, &job.placement, &job.test_files));
    if graft.as_ref().is_some_and(|it| matches!(it.form, TestForm::Doctest | TestForm::Harness)) {
        let message = format!("`{}` is a doctest or has a custom harness", args.name);
        return Err(problem(message, "only tests that libtest runs can be examined"));
    }
    // The binary of a test in place has all the other tests of its crate too.
    let is_subject = |test: &TestId| {
        graft.as_ref().is_none_or(|graft| {
            test.name.strip_prefix(&graft.prefix()).is_some_and(|name| graft.makes(name))
        })
    };
    let report = workspace.in_sandbox(|kind| {
        runner.examine(kind, &snapshot, &config, subject, |runner| {
            let test = choose(runner, typed, &is_subject)?;
            let source = match subject {
                ExperimentSubject::Pinned(job) => job.test_files.source(),
                ExperimentSubject::Own(_) => snapshot.source(&test.target.root).unwrap_or_default(),
            };
            let is_shadowed =
                pinned.is_none() && find_pinned(workspace, &test.to_string())?.is_some();
            let flaky = FlakyTest { args, test, source, is_shadowed, snapshot: &snapshot };
            flaky.diagnose(runner, Duration::from_secs(config.timeout.get().into()), workspace)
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
    let seen = workspace.runs().history()?;
    let kept = audit.kept.values().zip(kept_jobs(&audit)).map(|(kept, mut job)| {
        job.uses_project_helpers =
            latest(&audit, &seen, &job.id).is_some_and(|run| run.result.new_helpers.is_some());
        let witness = kept.head.content.witness.clone();
        (job, (kept.pin().tests.clone(), witness.map_or(Vec::new(), |witness| witness.failures)))
    });
    let candidates = store.inbox()?.candidates.into_iter().map(|candidate| {
        let Candidate { id, placement, test_files, trial, .. } = candidate;
        let job = Job::unpinned(&id, StoreArea::Inbox, &placement, &test_files);
        (job, trial.map(|trial| (trial.tests, trial.failures)).unwrap_or_default())
    });
    let typed = typed.strip_prefix("kept/").unwrap_or(typed);
    let (first, rest) = typed.split_once("::").unwrap_or((typed, ""));
    let mut by_name = Vec::new();
    for (job, (names, failures)) in candidates.chain(kept) {
        let is_named = |name: &String| {
            name.ends_with(rest)
                || job.placement.in_place.is_some() && rest.ends_with(&format!("::{name}"))
        };
        let may_hold_it = names.is_empty() || names.iter().any(is_named);
        if job.id.as_str().eq_ignore_ascii_case(first) && may_hold_it {
            let failed = failures.first().filter(|_| rest.is_empty());
            return Ok(Some((job, failed.map_or(rest, |failure| &failure.test).to_owned())));
        }
        if names.iter().any(|name| name == typed)
            || job.placement.in_place.as_ref().is_some_and(|it| it.name == typed)
        {
            by_name.push((job, typed.to_owned()));
        }
    }
    Ok(by_name.pop().filter(|_| by_name.is_empty()))
}

/// Chooses among the tests that are `eligible`. An empty name stands for the only one that there is.
fn choose(
    runner: &ExperimentRunner<'_, '_>,
    typed: &str,
    eligible: &dyn Fn(&TestId) -> bool,
) -> Result<TestId> {
    let mut tests = runner.tests();
    tests.retain(eligible);
    let matching = best_matches(tests.iter(), |test| {
        let name = test.to_string();
        [name == typed, test.answers_to(typed), name.to_lowercase().contains(&typed.to_lowercase())]
    });
    if let [only] = matching[..] {
        return Ok(only.clone());
    } else if !matching.is_empty() {
        let listed: String = matching.iter().take(12).map(|test| format!("\n  {test}")).collect();
        let message = format!("`{typed}` could be any of {} tests:{listed}", matching.len());
        return Err(problem(message, "name one in full"));
    }
    let last = |name: &str| name.rsplit("::").next().unwrap_or_default().to_owned();
    let names: Vec<String> = tests.iter().map(|test| last(&test.name)).collect();
    let help = match runner.build_failures().first() {
        Some(result) => format!("it may be among those that do not build: {}", result.message),
        None => did_you_mean(&last(typed), names.iter().map(String::as_str)).unwrap_or(
            "`cargo keep suite --verbose` lists the tests; doctests and custom harnesses cannot \
             be examined"
                .into(),
        ),
    };
    Err(problem(format!("there is no test `{typed}`"), help))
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
        let Self { args, test, .. } = self;
        let all_siblings = runner.siblings(test)?;
        let mut siblings = if args.with.is_empty() { all_siblings } else { Vec::new() };
        for typed in &args.with {
            let in_target = test.target.test(typed).to_string();
            let named = |typed| choose(runner, typed, &|_| true);
            let sibling = named(&in_target).or_else(|_| named(typed))?;
            if sibling.target != test.target || sibling == *test {
                let message = format!("`{sibling}` is not a sibling of `{test}`");
                return Err(problem(message, "name another test of the same binary"));
            }
            siblings.push(sibling.name);
        }
        if let Some(under) =
            args.under.filter(|under| under.needs_siblings() && siblings.is_empty())
        {
            let help = format!("choose another condition than `{}`", under.name());
            return Err(problem(format!("`{test}` has no siblings"), help));
        }
        let budget = Duration::from_secs(args.budget.get().into());
        let mut experiments =
            Experiments::new(runner, test, siblings, budget, timeout, workspace.frontend);
        experiments.run(args.under)?;

        let failures = experiments.tallies.iter().flat_map(|tally| &tally.failures);
        if experiments.tallies.iter().all(|tally| tally.passed == 0) {
            let mut failures = Vec::from_iter(failures.clone().cloned());
            let sources = std::slice::from_ref(&self.source);
            failures.iter_mut().for_each(|it| refusal::excuse(&environment, sources, it));
            refusal::require_a_verdict(failures.iter())?;
        }
        let mut places = failures.filter_map(|result| result.location.as_ref());
        let source = places.find_map(|at| self.snapshot.source(&at.path)).unwrap_or_default();
        let waits = |text: &str| text.contains("sleep(") || text.contains("timeout(");
        let evidence = FlakeEvidence {
            tallies: &experiments.tallies,
            passed_only_at_first: experiments.passed_only_at_first(),
            waits_on_time: waits(&source) || waits(&self.source),
        };
        let conclusion = evidence.conclusion();
        Ok(FlakeReport {
            test: test.to_string(),
            reproduce: conclusion.shown_by.map(|under| self.command(under, &experiments.culprits)),
            tallies: experiments.tallies,
            siblings: experiments.culprits,
            left_behind: experiments.left_behind,
            conclusion,
            environment,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    fn command(&self, condition: Condition, culprits: &[String]) -> String {
        let test = shell_word(&self.test.to_string());
        let mut line = format!("cargo keep flake {test} --under {}", condition.name());
        let FlakeArgs { package, features, .. } = self.args;
        let with = if condition.needs_siblings() { culprits } else { &[] };
        for (option, values) in [("with", with), ("package", package), ("features", features)] {
            line.extend(values.iter().map(|value| format!(" --{option} {}", shell_word(value))));
        }
        if self.is_shadowed { line + " --own" } else { line }
    }
}
