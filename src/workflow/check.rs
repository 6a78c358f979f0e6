//! Verify the pins, then run the kept tests.

use std::num::NonZeroU32;
use std::time::Instant;

use anyhow::Result;

use super::{Workspace, causes, choose_all, notices, product_copies};
use crate::audit::trunk::{Trunk, merge_request_base};
use crate::audit::{self, Audit, Committed, Scope};
use crate::model::digest::Digest;
use crate::model::event::Event;
use crate::model::id::Id;
use crate::model::notice::NoticeKind;
use crate::model::problem::{nearest, problem};
use crate::model::record::CommitId;
use crate::model::report::{CheckReport, CheckedFile};
use crate::project::tree::Tree;
use crate::runner::{Job, Purpose, Run};
use crate::store::KeepFiles;
use crate::store::config::Config;
use crate::store::runs::{Latest, RunHistory, Runs, SeenRed};

#[derive(Default)]
pub struct CheckRequest {
    pub ids: Vec<String>,
    pub packages: Vec<String>,
    pub partition: Option<Partition>,
    /// A commit to check in place of the working tree.
    pub revision: Option<String>,
    pub base: Option<String>,
    pub pins_only: bool,
    pub no_cache: bool,
    pub timeout: Option<NonZeroU32>,
    pub deny: Vec<NoticeKind>,
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    pub index: u64,
    pub count: u64,
}

impl Partition {
    /// A test's part depends on its id alone, so adding one test moves no other.
    fn holds(self, id: &Id) -> bool {
        u64::from_str_radix(Digest::of(id.as_str()).short(), 16)
            .is_ok_and(|hash| hash % self.count + 1 == self.index)
    }
}

impl Workspace<'_> {
    pub fn check(&self, request: &CheckRequest) -> Result<CheckReport> {
        let started = Instant::now();
        let commit =
            request.revision.as_deref().map(|revision| self.commit(revision)).transpose()?;
        let committed = self
            .project
            .git
            .as_ref()
            .zip(commit.as_ref())
            .map(|(git, commit)| Committed::new(&self.project, git, commit));
        let committed = committed.transpose()?;
        let files: &dyn KeepFiles = committed.as_ref().map_or(&self.store, |committed| committed);

        let base = request
            .base
            .clone()
            .map_or_else(|| merge_request_base(&self.project), |base| Ok(Some(base)));
        let (trunk, no_base) = match base
            .and_then(|base| Trunk::find(&self.project, commit.clone(), base.as_deref()))
        {
            Ok(trunk) => (trunk, None),
            // An edited test is still an edited test, and that outranks a base that cannot be found.
            Err(error) => (
                Trunk { is_given: true, ..Trunk::find(&self.project, commit.clone(), None)? },
                Some(error),
            ),
        };
        let audit = {
            let _lock = self.lock_store()?;
            audit::audit(&Scope { files, is_working_tree: commit.is_none(), ..self.scope(&trunk) })?
        };
        let mut report = CheckReport {
            workspace: self.project.workspace.clone(),
            pins: audit.kept.len(),
            changes: audit.changes.clone(),
            notices: audit.notices.clone(),
            approvals: audit.approvals.clone(),
            denied: request.deny.clone(),
            ..CheckReport::default()
        };
        if !report.changes.is_empty() {
            return Ok(report);
        }
        no_base.map_or(Ok(()), Err)?;
        if audit.kept.is_empty() {
            let waiting = commit.is_none()
                && self.store.inbox().is_ok_and(|inbox| !inbox.candidates.is_empty());
            report.hints.extend(
                waiting.then(|| {
                    "the inbox has candidates; `cargo keep triage` is the next step".into()
                }),
            );
            return Ok(report);
        }
        let jobs = select(&audit, request)?;
        let count = |job: &Job| job.tests.as_ref().map_or(0, Vec::len);
        let all: usize = audit.kept.values().map(|kept| kept.head.record.pin.tests.len()).sum();
        report.filtered_out = all - jobs.iter().map(count).sum::<usize>();
        let mut config = Config::load(files)?;
        config.timeout = request.timeout.unwrap_or(config.timeout);
        if request.pins_only || jobs.is_empty() {
            return Ok(report);
        }
        self.frontend.notify(Event::PinsChecked(report.pins));

        let runner = self.runner()?;
        let snapshot =
            self.snapshot(&commit.clone().map_or(Tree::Working, Tree::Commit), &config)?;
        // Reading the change takes little next to a build, and the run mostly waits.
        let (run, change) = std::thread::scope(|scope| {
            let (project, checkout, base) =
                (&self.project, &self.checkout, trunk.merge_base.as_ref());
            let own_config = files.read(crate::store::config::PATH);
            let (snapshot, config, jobs) = (&snapshot, &config, &jobs);
            let change = scope.spawn(move || {
                notices::Change::read(
                    project,
                    checkout,
                    base,
                    snapshot,
                    (config, own_config?),
                    jobs,
                )
            });
            let run = self.run(
                &runner,
                snapshot,
                config,
                jobs,
                Purpose::Verdict { recall: !request.no_cache },
            );
            (run, crate::os::joined(change))
        });
        let run = run?;
        let seen = Runs::new(&self.checkout)
            .update(|seen| remember(seen, &jobs, &run, &trunk, commit.is_none()))?;
        let as_pinned = |job: &Job| seen.red.get(&job.id).filter(|red| red.of == job.digest());
        let reds = jobs.iter().filter_map(|job| Some((&job.id, as_pinned(job)?.result.failures())));
        report.notices.extend(change?.notices(
            &self.project,
            &audit,
            &run.files,
            &reds.collect(),
        )?);
        report.notices.extend(product_copies::notices(&jobs, &snapshot));
        report.hints = causes::hints_for_run(&self.project, &snapshot, &run, &jobs)?;
        let checked = |result: crate::model::verdict::FileResult| CheckedFile {
            deferred: audit.kept[&result.id].head.record.deferred,
            result,
        };
        report.files = run.files.into_iter().map(checked).collect();
        report.environment = Some(run.environment);
        report.cached = run.cached;
        report.seconds = started.elapsed().as_secs_f64();
        refuse_failures_of_our_making(&report)?;
        Ok(report)
    }

    pub(super) fn commit(&self, revision: &str) -> Result<CommitId> {
        let git = self.project.git.as_ref().ok_or_else(|| {
            problem(
                format!(
                    "there is no `{revision}`: {} is not in a git repository",
                    self.project.root.display()
                ),
                "leave out the revision",
            )
        })?;
        git.commit(revision)
    }
}

/// A check that is red only for how we start a test says nothing about the code.
fn refuse_failures_of_our_making(report: &CheckReport) -> Result<()> {
    let red = report.cases().filter(|(file, case)| !file.deferred && case.status.is_red());
    let red: Vec<_> = red.collect();
    match red.first() {
        Some((file, case)) if red.iter().all(|(_, case)| causes::is_of_our_arguments(case)) => {
            Err(problem(
                format!(
                    "`{}::{}` has no verdict, since it reads an argument that is meant for the \
                     test harness:\n{}",
                    file.result.id, case.name, case.output
                ),
                causes::ARGUMENTS,
            ))
        }
        _ => Ok(()),
    }
}

fn select(audit: &Audit, request: &CheckRequest) -> Result<Vec<Job>> {
    let packages =
        || audit.kept.values().map(|kept| kept.head.record.pin.placement.package.as_str());
    if let Some(unknown) =
        request.packages.iter().find(|name| !packages().any(|package| package == *name))
    {
        let help = nearest(unknown, packages())
            .map_or("`cargo keep status` lists the kept tests".into(), |near| {
                format!("did you mean `{near}`?")
            });
        return Err(problem(format!("no test is kept for a package `{unknown}`"), help));
    }
    let ids = choose_all(&request.ids, audit.kept.keys(), "kept test")?;
    let jobs = ids.iter().map(|id| {
        Job::kept(id, &audit.kept[id].head.record.pin, audit.kept[id].test_files.clone())
    });
    let is_chosen = |job: &Job| {
        (request.packages.is_empty() || request.packages.contains(&job.placement.package))
            && request.partition.is_none_or(|partition| partition.holds(&job.id))
    };
    Ok(jobs.filter(is_chosen).collect())
}

fn remember(seen: &mut RunHistory, jobs: &[Job], run: &Run, trunk: &Trunk, is_working_tree: bool) {
    for (job, result) in jobs.iter().zip(&run.files) {
        let of = job.digest();
        if !result.failures().is_empty() {
            seen.red.insert(
                job.id.clone(),
                SeenRed { of: of.clone(), result: result.clone(), green_since: None },
            );
        } else if let Some(red) =
            seen.red.get_mut(&job.id).filter(|_| !result.is_red() && is_working_tree)
        {
            red.green_since = red.green_since.take().or(trunk.merge_base.clone());
            if red.green_since != trunk.merge_base {
                seen.red.remove(&job.id);
            }
        }
        if is_working_tree {
            seen.latest.insert(
                job.id.clone(),
                Latest { of, tree: run.tree.clone(), result: result.clone() },
            );
        }
    }
}
