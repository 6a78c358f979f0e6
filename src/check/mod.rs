//! `cargo keep check`: verify the pins, then run the kept tests.

mod args;
mod github;
pub mod json;
mod junit;
pub mod notices;
mod prompt;
mod report;
mod terminal;

use std::time::Instant;

use anyhow::Result;

use crate::audit::trunk::{Trunk, merge_request_base};
use crate::audit::{self, Committed, Scope};
use crate::model::event::Event;
use crate::model::id::{Id, choose_all};
use crate::model::problem::{nearest, problem};
use crate::model::test::FileResult;
use crate::os::{env_var, file};
use crate::project::tree::Tree;
use crate::runner::{Job, KeptRun, Purpose, causes};
use crate::store::KeepFiles;
use crate::store::config::{Config, PATH};
use crate::store::runs::{LatestResult, RunHistory, SeenRed};
use crate::support::product_copies;
use crate::trust::Audit;
use crate::workspace::{Invocation, Workspace};
pub use args::CheckArgs;
pub use prompt::{PromptArgs, prompt};
pub use report::{CheckReport, CheckResult, CheckedFile, NothingRan};
pub use terminal::show;

/// Checks, and writes the result to the JUnit file and the job summary where those are asked for.
pub fn run(invocation: &Invocation, args: &CheckArgs) -> Result<CheckReport> {
    let report = invocation.workspace().and_then(|workspace| check(&workspace, args));
    // Written also without a verdict, so that a file from an earlier run is never taken for this one's.
    if let Some(path) = &args.junit {
        file::write(path, junit::render(report.as_ref())?.as_bytes(), file::WriteMode::Cache)?;
    }
    let report = report?;
    if invocation.terminal.is_in_actions() {
        github::annotate(&report, invocation.terminal);
        if let Some(path) = env_var("GITHUB_STEP_SUMMARY") {
            file::append(path.as_ref(), github::summary(&report).as_bytes())?;
        }
    }
    Ok(report)
}

pub fn check(workspace: &Workspace<'_>, args: &CheckArgs) -> Result<CheckReport> {
    let started = Instant::now();
    let commit = args.revision.as_deref().map(|revision| workspace.commit(revision)).transpose()?;
    let committed = workspace
        .project
        .git
        .as_ref()
        .zip(commit.as_ref())
        .map(|(git, commit)| Committed::new(&workspace.project, git, commit));
    let committed = committed.transpose()?;
    let files: &dyn KeepFiles = committed.as_ref().map_or(&workspace.store, |committed| committed);

    let base = args
        .base
        .clone()
        .map_or_else(|| merge_request_base(&workspace.project), |base| Ok(Some(base)));
    let (trunk, no_base) = match base
        .and_then(|base| Trunk::find(&workspace.project, commit.clone(), base.as_deref()))
    {
        Ok(trunk) => (trunk, None),
        // An edited test is still an edited test, and that outranks a base that cannot be found.
        Err(error) => (
            Trunk { is_given: true, ..Trunk::find(&workspace.project, commit.clone(), None)? },
            Some(error),
        ),
    };
    let audit = {
        let store = workspace.lock()?;
        audit::audit(&Scope {
            files,
            is_working_tree: commit.is_none(),
            ..workspace.scope(&store, &trunk)
        })?
    };
    let mut report = CheckReport {
        workspace: workspace.project.workspace.clone(),
        pins: audit.kept.len(),
        notices: audit.notices.clone(),
        approvals: audit.approvals.clone(),
        denied: args.deny.kinds(),
        ..CheckReport::new(CheckResult::PinsOnly)
    };
    if !audit.changes.is_empty() {
        return Ok(CheckReport { result: CheckResult::Refused(audit.changes), ..report });
    }
    no_base.map_or(Ok(()), Err)?;
    if audit.kept.is_empty() {
        if commit.is_none()
            && workspace.store.inbox().is_ok_and(|inbox| !inbox.candidates.is_empty())
        {
            report
                .hints
                .push("the inbox has candidates; `cargo keep triage` is the next step".into());
        }
        return Ok(CheckReport { result: CheckResult::NothingKept, ..report });
    }
    let jobs = select(&audit, args)?;
    let count = |job: &Job| job.tests.as_ref().map_or(0, Vec::len);
    let all: usize = audit.kept.values().map(|kept| kept.pin().tests.len()).sum();
    report.filtered_out = all - jobs.iter().map(count).sum::<usize>();
    let mut config = Config::load(files)?;
    config.timeout = args.timeout.unwrap_or(config.timeout);
    if args.pins_only || jobs.is_empty() {
        return Ok(report);
    }
    workspace.frontend.notify(Event::PinsChecked(report.pins));

    let runner = workspace.runner()?;
    let snapshot =
        workspace.snapshot(&commit.clone().map_or(Tree::Working, Tree::Commit), &config)?;
    // Reading the change takes little next to a build, and the run mostly waits.
    let (run, change) = std::thread::scope(|scope| {
        let project = &workspace.project;
        let checkout = &workspace.checkout;
        let base = trunk.merge_base.as_ref();
        let own_config = files.read(PATH);
        let snapshot = &snapshot;
        let config = &config;
        let jobs = &jobs;
        let change = scope.spawn(move || {
            notices::Change::read(project, checkout, base, snapshot, (config, own_config?), jobs)
        });
        let run = workspace.run_tests(
            &runner,
            snapshot,
            config,
            jobs,
            Purpose::Verdict { use_cache: !args.no_cache },
        );
        (run, crate::os::joined(change))
    });
    let run = run?;
    let seen =
        workspace.runs().update(|seen| remember(seen, &jobs, &run, &trunk, commit.is_none()))?;
    let as_pinned = |job: &Job| seen.red.get(&job.id).filter(|red| red.of == job.digest());
    let reds = jobs.iter().filter_map(|job| Some((&job.id, as_pinned(job)?.result.failures())));
    report.notices.extend(change?.notices(
        &workspace.project,
        &audit,
        &run.files,
        &reds.collect(),
    )?);
    report.notices.extend(product_copies::notices(&jobs, &snapshot));
    report.hints = causes::hints_for_run(&workspace.project, &snapshot, &run, &jobs)?;
    let checked = |result: FileResult| CheckedFile {
        deferred: audit.kept[&result.id].head.content.deferred,
        result,
    };
    report.result = CheckResult::Ran {
        files: run.files.into_iter().map(checked).collect(),
        environment: run.environment,
        cached: run.cached,
        seconds: started.elapsed().as_secs_f64(),
    };
    refuse_failures_of_our_making(&report)?;
    Ok(report)
}

/// A check that is red only for how we start a test says nothing about the code.
fn refuse_failures_of_our_making(report: &CheckReport) -> Result<()> {
    let red = report.tests().filter(|(file, case)| !file.deferred && case.status.is_red());
    let red: Vec<_> = red.collect();
    match red.first() {
        Some((file, case)) if red.iter().all(|(_, case)| causes::is_of_our_arguments(case)) => {
            Err(problem(
                format!(
                    "`{}::{}` has no verdict, since it reads an argument that is meant for the \
                     test harness:\n{}",
                    file.result.id, case.test.name, case.output
                ),
                causes::ARGUMENTS,
            ))
        }
        _ => Ok(()),
    }
}

fn select(audit: &Audit, args: &CheckArgs) -> Result<Vec<Job>> {
    let packages = || audit.kept.values().map(|kept| kept.pin().placement.package.as_str());
    if let Some(unknown) =
        args.packages.iter().find(|name| !packages().any(|package| package == *name))
    {
        let help = nearest(unknown, packages())
            .map_or("`cargo keep status` lists the kept tests".into(), |near| {
                format!("did you mean `{near}`?")
            });
        return Err(problem(format!("no test is kept for a package `{unknown}`"), help));
    }
    let ids = choose_all(&args.ids, audit.kept.keys(), "kept test")?;
    let jobs = ids.iter().map(|id| {
        Job::kept(id, &audit.kept[id].head.content.pin, audit.kept[id].test_files.clone())
    });
    let is_chosen = |job: &Job| {
        (args.packages.is_empty() || args.packages.contains(&job.placement.package))
            && args.partition.is_none_or(|partition| partition.holds(&job.id))
    };
    Ok(jobs.filter(is_chosen).collect())
}

/// The latest result of the test as it is pinned now.
pub fn latest<'a>(audit: &Audit, seen: &'a RunHistory, id: &Id) -> Option<&'a LatestResult> {
    let kept = audit.kept.get(id)?;
    seen.latest.get(id).filter(|latest| latest.of == kept.test_files.digest(&kept.pin().placement))
}

fn remember(
    seen: &mut RunHistory,
    jobs: &[Job],
    run: &KeptRun,
    trunk: &Trunk,
    is_working_tree: bool,
) {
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
                LatestResult { of, tree: run.tree.clone(), result: result.clone() },
            );
        }
    }
}
