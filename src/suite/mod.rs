//! `cargo keep suite`: running the project's own tests, and telling what a change did to them.

pub mod compare;
mod configure;
mod from_log;
mod hold_services;
pub mod json;
mod last_green;
pub mod old_tests;
pub mod plan;
mod promote;
mod report;
pub mod source_only_diff;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::audit::Committed;
use crate::check::clusters;
use crate::model::notice::{NOT_ANALYSED, Notice, NoticeKind};
use crate::model::outcome::Outcome;
use crate::model::record::CommitId;
use crate::model::suite::SuiteRun;
use crate::model::test::TestResult;
use crate::os::joined;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::{Runner, causes};
use crate::store::config::suite::SuiteConfig;
use crate::store::config::{self, Config};
use crate::ui::notices::DenyArgs;
use crate::ui::{Reply, Report, reply};
use crate::workspace::{Invocation, Workspace};
pub use from_log::{read_log, read_results};
use last_green::LastGreen;
use old_tests::OldTests;
use plan::SuiteChoice;
pub use promote::{PromoteArgs, promote};
use report::SuiteReport;

/// Run the project's own tests, group failures by cause, and see if they got weaker
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("mode").conflicts_with_all(["base", "e2e", "lint", "args"]))]
pub struct SuiteArgs {
    /// Compare with where this branch left REV: only what is newly broken fails, and a lost test is exit 4
    #[arg(long, visible_alias = "baseline", value_name = "REV")]
    base: Option<String>,
    /// Let this test, module or target be lost, with a notice
    #[arg(long, value_name = "NAME", requires = "base")]
    allow: Vec<String>,
    #[command(flatten)]
    choice: SuiteChoice,
    /// How long one test may run [default: `timeout` in the config, else 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    #[command(flatten)]
    deny: DenyArgs,
    /// Read a log of `cargo test` or nextest, or a JUnit report, and run nothing; `-` is standard input
    #[arg(long, value_name = "FILE", group = "mode")]
    from_log: Option<PathBuf>,
    /// Fill in [suite] in the config from the manifests and the CI workflows, and run nothing
    #[arg(long, group = "mode")]
    configure: bool,
    /// With `--configure`, start from the defaults and not from what is set
    #[arg(long, requires = "configure")]
    reset: bool,
    /// Start the services, run no tests, and wait for Ctrl-C
    #[arg(long, group = "mode")]
    hold: bool,
}

/// A tree, and what became of its own tests.
pub struct SuiteSnapshot {
    pub snapshot: Snapshot,
    pub run: SuiteRun,
}

impl SuiteSnapshot {
    pub fn side(&self) -> compare::SuiteSide<'_> {
        compare::SuiteSide { snapshot: &self.snapshot, run: &self.run }
    }
}

pub fn run(invocation: &Invocation, args: &SuiteArgs) -> Reply {
    let workspace = &invocation.workspace()?;
    if let Some(log) = &args.from_log {
        reply(read_log(workspace, log)?)
    } else if args.configure {
        reply(configure::configure(workspace, invocation.terminal, args.reset)?)
    } else if args.hold {
        match hold_services::hold(workspace, invocation.terminal)? {}
    } else {
        invocation.prepare_to_run();
        reply(suite(workspace, args)?)
    }
}

fn suite(workspace: &Workspace<'_>, args: &SuiteArgs) -> Result<SuiteReport> {
    let started = Instant::now();
    let base = args.base.as_deref().map(|base| workspace.fork_point(base)).transpose()?;
    let mut config = workspace.config()?;
    config.timeout = args.timeout.unwrap_or(config.timeout);
    let runner = workspace.runner()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    let suite = plan::plan(&config.suite, &snapshot, &args.choice)?;
    // The base goes first, so that the build cache is left as the working tree needs it.
    let examine = |base| examine_base(workspace, &runner, base, &config, &args.choice);
    let before = base.as_ref().map(examine).transpose()?;
    let mut old_tests = None;
    if let Some((before, _)) = &before {
        let mut chosen = config.suite.clone();
        chosen.features.extend(args.choice.features.clone());
        chosen.args.extend(args.choice.args.clone());
        let found = OldTests::find(&before.snapshot, &snapshot, &chosen, Some(&before.run))?;
        old_tests.insert(found).run(workspace, &runner, &config)?;
    }
    let green = if base.is_none() { LastGreen::load(workspace, &config, &suite)? } else { None };
    // Most runs list the tests that the last one did, so the sources are compared while this one is built.
    let (run, guess) = std::thread::scope(|scope| {
        let guess =
            green.as_ref().map(|green| scope.spawn(|| green.compare(&snapshot, &green.tests)));
        (workspace.run_suite(&runner, &snapshot, &config, &suite, false), guess.map(joined))
    });
    let run = run?;
    let now = compare::SuiteSide { snapshot: &snapshot, run: &run };

    let failures: Vec<&TestResult> = run.failures().collect();
    let mut hints = causes::hints(
        &workspace.project,
        &snapshot,
        run.environment.is_contained(),
        &failures,
        &[],
    )?;
    let mut weakened = Vec::new();
    let mut already_failing = BTreeSet::new();
    let mut notices = Vec::new();
    if let (Some((before, of_config)), Some(commit), Some(old_tests)) = (&before, &base, old_tests)
    {
        let difference = compare::compare(before.side(), now);
        let removals = new_removals(workspace, commit, &config)?;
        for loss in difference.lost {
            let is_allowed = args.allow.iter().any(|name| loss.test.is_within(name));
            match compare::recorded(&loss, &removals) {
                Some(notice) => notices.push(notice),
                None if is_allowed => notices.push(compare::as_notice(&loss)),
                None => weakened.push(loss),
            }
        }
        hints.extend(old_tests.hint());
        notices.extend(old_tests.notices(difference.weaker).into_iter().chain(of_config.clone()));
        if before.run.has_unbuilt_target() {
            let base = commit.short();
            hints.push(format!(
                "some of {base} does not build, so those tests could not be compared"
            ));
        }
        already_failing = difference.already_failing;
    } else if let Some((green, guess)) = green.zip(guess) {
        notices = green.notices(now, guess, &config)?;
    }
    note_flaky(workspace, &run)?;
    let [new_clusters, old_clusters] = [false, true].map(|is_old| {
        let these =
            failures.iter().filter(|result| already_failing.contains(&result.test) == is_old);
        clusters(
            &Vec::from_iter(these.map(|result| (result.test.to_string(), *result))),
            &[],
            &snapshot,
        )
    });
    let report = SuiteReport {
        run,
        base,
        already_failing,
        new_clusters,
        old_clusters,
        weakened,
        notices,
        denied: args.deny.kinds(),
        hints,
        seconds: started.elapsed().as_secs_f64(),
    };
    if report.weakened.is_empty() {
        // A test that is refused on the base too may still have been broken since.
        let refused = report.run.failures().filter(|it| causes::refusal::is_excused(&it.message));
        causes::refusal::require_a_verdict(report.blocking().chain(refused))?;
    }
    // A notice that was denied must come back in the next run.
    if report.outcome() == Outcome::Pass {
        last_green::remember(workspace, &snapshot, &report.run, &config, &suite)?;
    }
    Ok(report)
}

/// Lists the removals that the change records. One that the base has was used there, and must not serve again.
pub fn new_removals(
    workspace: &Workspace<'_>,
    base: &CommitId,
    config: &Config,
) -> Result<BTreeMap<String, String>> {
    let committed = Committed::open(&workspace.project, Some(base))?;
    let old =
        committed.and_then(|files| Config::load(&files).ok()).unwrap_or_default().suite.removed;
    let mut removals = config.suite.removed.clone();
    removals.retain(|name, reason| old.get(name) != Some(reason));
    Ok(removals)
}

/// The base's own config selects its tests, so that one which a change deselects is seen to be lost.
/// The notice is for a change of command, whose effect cannot be seen that way.
pub fn examine_base(
    workspace: &Workspace<'_>,
    runner: &Runner<'_>,
    base: &CommitId,
    config: &Config,
    choice: &SuiteChoice,
) -> Result<(SuiteSnapshot, Option<Notice>)> {
    let committed = Committed::open(&workspace.project, Some(base))?;
    let notice = |rule: &str, what: String| {
        let message = format!("{what}, and both sides were run with the new one");
        Notice::new(NoticeKind::TestWeakened, rule, config::PATH, message)
    };
    let (then, notice) = match committed.map(|files| Config::load(&files)).transpose() {
        Ok(then) => {
            let then = then.unwrap_or_default();
            let has_changed = then.suite.command != config.suite.command;
            let what = "the suite's command has changed";
            (then, has_changed.then(|| notice("command-changed", what.into())))
        }
        Err(error) => {
            let what = format!("the base's config cannot be read ({error:#})");
            (config.clone(), Some(notice(NOT_ANALYSED, what)))
        }
    };
    let mut config = config.clone();
    let SuiteConfig { features, args, doctests, .. } = then.suite;
    config.suite = SuiteConfig { features, args, doctests, ..config.suite };
    if !then.services.is_empty() {
        config.services = then.services;
    }
    let snapshot = workspace.snapshot(&Tree::Commit(base.clone()), &config)?;
    let suite = plan::plan(&config.suite, &snapshot, choice)?;
    let run = workspace.run_suite(runner, &snapshot, &config, &suite, true);
    let run = run.with_context(|| format!("cannot run the suite of the base, {}", base.short()))?;
    Ok((SuiteSnapshot { snapshot, run }, notice))
}

pub fn note_flaky(workspace: &Workspace<'_>, run: &SuiteRun) -> Result<()> {
    let flaky = run.flaky().map(|result| result.test.to_string());
    workspace.runs().update(|history| history.flaky.extend(flaky)).map(drop)
}
