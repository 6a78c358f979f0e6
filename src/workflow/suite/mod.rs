//! Running the project's own tests, and telling what a change did to them.

pub(super) mod compare;
pub mod configure;
mod green;
pub mod plan;
pub(super) mod unlisted;

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::{Workspace, causes};
use crate::audit::Committed;
use crate::lints::{cluster, log};
use crate::model::notice::{NOT_ANALYSED, Notice, NoticeKind};
use crate::model::problem::problem;
use crate::model::record::CommitId;
use crate::model::suite::{Cluster, Compared, Counts, Ending, LogReport, SuiteReport, SuiteRun};
use crate::model::verdict::{Case, Status};
use crate::os::text;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::{Runner, Suite};
use crate::store::config::{self, Config};
use crate::store::runs::Runs;
use plan::Choice;

#[derive(Default)]
pub struct SuiteRequest {
    pub choice: Choice,
    pub base: Option<String>,
    pub timeout: Option<NonZeroU32>,
    /// Tests whose loss is meant.
    pub allow: Vec<String>,
    pub deny: Vec<NoticeKind>,
}

/// A tree, and what became of its own tests.
pub(super) struct Examined {
    pub snapshot: Snapshot,
    pub run: SuiteRun,
}

impl Examined {
    pub fn side(&self) -> compare::Side<'_> {
        compare::Side { snapshot: &self.snapshot, run: &self.run }
    }
}

impl Workspace<'_> {
    pub fn suite(&self, request: &SuiteRequest) -> Result<SuiteReport> {
        let started = Instant::now();
        let base = request.base.as_deref().map(|base| self.fork_point(base)).transpose()?;
        let mut config = Config::load(&self.store)?;
        config.timeout = request.timeout.unwrap_or(config.timeout);
        let runner = self.runner()?;
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        let suite = plan::plan(&config.suite, &snapshot, &request.choice)?;
        // The base goes first, so that the build cache is left as the working tree needs it.
        let before = base
            .as_ref()
            .map(|base| self.examine_base(&runner, base, &config, &request.choice))
            .transpose()?;
        let run = self.run_suite(&runner, &snapshot, &config, &suite, false)?;
        let now = Examined { snapshot, run };

        let failures: Vec<&Case> = now.run.failures().map(|(_, case)| case).collect();
        let mut hints =
            causes::hints(&self.project, &now.snapshot, now.run.environment.kind, &failures, &[])?;
        let (mut weakened, mut compared, mut notices) = (Vec::new(), None, Vec::new());
        if let Some(((before, of_config), commit)) = before.zip(base) {
            let difference = compare::compare(before.side(), now.side());
            let is_allowed = |loss: &_| compare::is_allowed(loss, &request.allow);
            let allowed: Vec<_>;
            (allowed, weakened) = difference.lost.into_iter().partition(is_allowed);
            notices.extend(
                allowed.iter().map(compare::as_notice).chain(difference.weaker).chain(of_config),
            );
            if before.run.results.iter().any(|result| result.is_unbuilt_unit()) {
                hints.push(format!(
                    "some of {} does not build, so those tests could not be compared",
                    commit.short()
                ));
            }
            compared = Some(Compared { commit, already_failing: difference.already_failing });
        } else {
            notices = self.since_last_green(&now, &config, &suite)?;
        }
        self.note_flaky(&now.run)?;
        let mut report = SuiteReport {
            clusters: Default::default(),
            run: now.run,
            base: compared,
            weakened,
            notices,
            denied: request.deny.clone(),
            hints,
            seconds: started.elapsed().as_secs_f64(),
        };
        report.clusters = [false, true].map(|is_old| {
            let these =
                report.run.failures().filter(|(test, _)| report.was_failing(test) == is_old);
            clusters(these.map(|(test, case)| (test.to_string(), case)), &now.snapshot)
        });
        // A notice that was denied must come back in the next run.
        if report.outcome() == crate::model::verdict::Outcome::Pass {
            self.remember_green(&now.snapshot, &report.run, &config, &suite)?;
        }
        Ok(report)
    }

    /// Where the working tree's history left `base`. What the trunk has gained since is not lost here.
    pub(super) fn fork_point(&self, base: &str) -> Result<CommitId> {
        let base = self.commit(base)?;
        let Some(git) = &self.project.git else { return Ok(base) };
        let fork = git
            .head()?
            .map(|head| git.merge_base(&head, std::slice::from_ref(&base)))
            .transpose()?;
        Ok(fork.flatten().unwrap_or(base))
    }

    /// The base's own config selects its tests, so that one which a change deselects is seen to be lost.
    /// The notice is for a change of command, whose effect cannot be seen that way.
    pub(super) fn examine_base(
        &self,
        runner: &Runner<'_>,
        base: &CommitId,
        config: &Config,
        choice: &Choice,
    ) -> Result<(Examined, Option<Notice>)> {
        let committed = self
            .project
            .git
            .as_ref()
            .map(|git| Committed::new(&self.project, git, base))
            .transpose()?;
        let notice = |rule: &str, what: String| Notice {
            kind: NoticeKind::TestWeakened,
            rule: rule.into(),
            path: config::PATH.into(),
            line: None,
            message: format!("{what}, and both sides were run with the new one"),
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
        (config.suite.features, config.suite.args, config.suite.doctests) =
            (then.suite.features, then.suite.args, then.suite.doctests);
        if !then.services.is_empty() {
            config.services = then.services;
        }
        let snapshot = self.snapshot(&Tree::Commit(base.clone()), &config)?;
        let suite = plan::plan(&config.suite, &snapshot, choice)?;
        let run = self.run_suite(runner, &snapshot, &config, &suite, true);
        let run = run.map_err(|error| {
            error.context(format!("cannot run the suite of the base, {}", base.short()))
        })?;
        Ok((Examined { snapshot, run }, notice))
    }

    pub(super) fn run_suite(
        &self,
        runner: &Runner<'_>,
        snapshot: &Snapshot,
        config: &Config,
        suite: &Suite,
        recall: bool,
    ) -> Result<SuiteRun> {
        let run = self.in_sandbox(|kind| runner.suite(kind, snapshot, config, suite, recall))?;
        self.prune(runner).map(|()| run)
    }

    pub(super) fn note_flaky(&self, run: &SuiteRun) -> Result<()> {
        let flaky = run.results.iter().filter(|result| matches!(result.ending, Ending::Flaky(_)));
        Runs::new(&self.checkout)
            .update(|seen| seen.flaky.extend(flaky.map(|result| result.test.to_string())))
            .map(drop)
    }

    /// The failures in a log of `cargo test` or nextest. `-` is standard input.
    pub fn read_log(&self, path: &Path) -> Result<LogReport> {
        let name = path.display().to_string();
        let log =
            log::read(&text::decode_lossily(&crate::os::file::read_input(path, LARGEST_LOG)?));
        if !log.is_recognised {
            return Err(problem(
                format!("{name} has no results of `cargo test` or nextest in it"),
                "save both standard output and standard error, as with `cargo test > test.log 2>&1`",
            ));
        }
        if log.is_cut_short && log.failures.is_empty() {
            return Err(problem(
                format!("{name} ends before its run does, and shows no failure up to there"),
                "save the whole log",
            ));
        }
        let snapshot = self.snapshot(&Tree::Working, &Config::load(&self.store)?)?;
        let not_run = log.failures.iter().filter(|(_, case)| case.status == Status::NotRun).count();
        let failed = log.failures.len() - not_run;
        let cut = log
            .is_cut_short
            .then(|| "the log ends before its run does, so there may be more".to_owned());
        Ok(LogReport {
            counts: Counts {
                passed: log.passed,
                failed,
                flaky: log.flaky.len(),
                skipped: log.skipped,
                not_run,
            },
            clusters: clusters(
                log.failures.iter().map(|(name, case)| (name.clone(), case)),
                &snapshot,
            ),
            failures: log.failures,
            flaky: log.flaky,
            hints: cut.into_iter().collect(),
        })
    }
}

const LARGEST_LOG: u64 = 256 << 20;

pub(super) fn clusters<'a>(
    failures: impl Iterator<Item = (String, &'a Case)>,
    snapshot: &Snapshot,
) -> Vec<Cluster> {
    cluster::cluster(&failures.collect::<Vec<_>>(), &|path| snapshot.source(path))
}
