//! `cargo keep check`: verify the pins, then run the kept tests.

mod args;
mod github;
pub mod json;
mod junit;
mod nearby_signs;
pub mod notices;
mod prompt;
mod report;
mod terminal;

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;

use crate::audit::trunk::{Trunk, merge_request_base};
use crate::audit::{self, AuditScope, Committed};
use crate::in_place::TestIndex;
use crate::in_place::graft::Graft;
use crate::lints::cluster;
use crate::model::event::Event;
use crate::model::id::Id;
use crate::model::names;
use crate::model::path::WorkspacePath;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::{did_you_mean, problem};
use crate::model::suite::Cluster;
use crate::model::test::{FileResult, TestResult};
use crate::os::{env_var, file, joined, lower_thread_priority};
use crate::project::tree::{Snapshot, Tree};
use crate::prove::{OldCodeRunner, confirm_new_helpers};
use crate::runner::{Job, KeptRun, Purpose, causes};
use crate::store::KeepFiles;
use crate::store::config::{Config, PATH};
use crate::store::runs::{LatestResult, RunHistory, SeenRed};
use crate::support::product_copies;
use crate::trust::Audit;
use crate::ui::failures::full_name;
use crate::workspace::{Invocation, Workspace};
pub use args::CheckArgs;
use notices::CodeChange;
pub use prompt::{PromptArgs, prompt};
pub use report::{CheckReport, CheckResult, CheckedFile, NothingRan};
pub use terminal::show;

/// This many failures with one cause are shown as one.
const MANY_FAILURES: usize = 3;

/// Checks, and writes the result to the JUnit file and the job summary where those are asked for.
pub fn run(invocation: &Invocation, args: &CheckArgs) -> Result<CheckReport> {
    if !args.pins_only {
        invocation.prepare_to_run();
    }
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
    let project = &workspace.project;
    let committed = Committed::open(project, commit.as_ref())?;
    let files: &dyn KeepFiles = committed.as_ref().map_or(&workspace.store, |committed| committed);
    let is_working_tree = commit.is_none();

    let find_trunk = |base: Option<&str>| Trunk::find(project, commit.clone(), base);
    let found = match &args.base {
        Some(base) => find_trunk(Some(base)),
        None => merge_request_base(project).and_then(|base| find_trunk(base.as_deref())),
    };
    let (trunk, no_base) = match found {
        Ok(trunk) => (trunk, None),
        // An edited test is still an edited test, and that outranks a base that cannot be found.
        Err(error) => (Trunk { is_given: true, ..find_trunk(None)? }, Some(error)),
    };
    let (audit, audited_tree) = {
        let store = workspace.lock()?;
        let scope = AuditScope { files, is_working_tree, ..workspace.scope(&store, &trunk) };
        audit::audit_with_tree(&scope, !args.pins_only)?
    };
    let mut report = CheckReport {
        workspace: workspace.project.workspace.clone(),
        pins: audit.kept.len(),
        notices: audit.notices.clone(),
        approvals: audit.approvals.clone(),
        denied: args.deny.kinds(),
        shows_output: args.no_capture,
        ..CheckReport::new(CheckResult::PinsOnly)
    };
    if !audit.changes.is_empty() {
        return Ok(CheckReport { result: CheckResult::Refused(audit.changes), ..report });
    }
    no_base.map_or(Ok(()), Err)?;
    if audit.kept.is_empty() {
        if is_working_tree
            && workspace.store.inbox().is_ok_and(|inbox| !inbox.candidates.is_empty())
        {
            let hint = "the inbox has candidates; `cargo keep triage` is the next step";
            report.hints.push(hint.into());
        }
        return Ok(CheckReport { result: CheckResult::NothingKept, ..report });
    }
    let chosen = select(&audit, args)?;
    let all_tests: usize = audit.kept.values().map(|kept| kept.pin().tests.len()).sum();
    report.filtered_out = all_tests - chosen.values().map(Vec::len).sum::<usize>();
    let mut config = Config::load(files)?;
    config.timeout = args.timeout.unwrap_or(config.timeout);
    config.backtrace = env_var("RUST_BACKTRACE");
    config.shows_output = args.no_capture;
    let to_run =
        chosen.into_iter().filter(|(id, _)| !args.pins_only || audit.unreadable.contains(id));
    let job = |(id, tests): (Id, Vec<String>)| Job {
        tests: Some(tests),
        ..Job::kept(&id, audit.kept[&id].pin(), audit.kept[&id].test_files.clone())
    };
    let jobs = Vec::from_iter(to_run.map(job));
    if jobs.is_empty() {
        return Ok(report);
    }
    workspace.frontend.notify(Event::PinsChecked(report.pins));

    let runner = workspace.runner()?;
    // The user may have gone on working while another command held the cache.
    let snapshot = match audited_tree.filter(|_| !runner.has_waited()) {
        Some(snapshot) => snapshot,
        None => workspace.snapshot(&commit.map_or(Tree::Working, Tree::Commit), &config)?,
    };
    let checkout = &workspace.checkout;
    let base = trunk.merge_base.as_ref();
    let mut seen = workspace.runs().history()?;
    seen.red.retain(|_, red| {
        !is_working_tree || red.green_since.is_none() || red.green_since.as_ref() == base
    });
    let as_pinned = |job: &Job| seen.red.get(&job.id).filter(|red| red.of == job.digest());
    let reds = jobs.iter().filter_map(|job| Some((&job.id, as_pinned(job)?.result.failures())));
    let reds = reds.collect();
    // Reading the change takes little next to a build, and the run mostly waits.
    let (run, change) = std::thread::scope(|scope| {
        let config_bytes = files.read(PATH);
        let change = scope.spawn(|| {
            lower_thread_priority();
            let mut change = CodeChange::read(
                project,
                checkout,
                base,
                &snapshot,
                (&config, config_bytes?),
                &jobs,
            )?;
            change.find_suspects(project, checkout, (&audit, &jobs), &reds).map(|()| change)
        });
        let purpose = Purpose::Verdict { use_cache: !args.no_cache && !args.no_capture };
        (workspace.run_tests(&runner, &snapshot, &config, &jobs, purpose), joined(change))
    });
    let mut run = run?;
    let today = &TestIndex::new(&snapshot);
    let on_old_code = OldCodeRunner { workspace, runner: &runner, config: &config, today };
    report.notices.extend(confirm_new_helpers(on_old_code, &trunk, &audit, &mut run.files)?);
    let working_trunk = is_working_tree.then_some(&trunk);
    let mut broken = Vec::new();
    workspace.runs().update(|seen| broken = remember(seen, &audit, &jobs, &run, working_trunk))?;
    workspace.runs().note_broken(broken);
    let mut change = change?;
    report.notices.extend(change.notices(&audit, &run.files, &reds));
    report.notices.extend(product_copies::notices(&jobs, &snapshot));
    report.hints = causes::hints_for_run(project, &snapshot, &run, &jobs)?;
    // The verdict does not depend on these runs.
    match nearby_signs::notices(on_old_code, &mut change, &audit, &run.files, &reds) {
        Ok(signs) => report.notices.extend(signs),
        Err(error) => report.hints.push(format!("nearby inputs could not be tried: {error:#}")),
    }
    report.hints.extend(extended_hint(today, &jobs, &run.files));
    let blocking = run.files.iter().filter(|file| !audit.kept[&file.id].head.content.deferred);
    let bugs = blocking.flat_map(|file| {
        file.tests
            .iter()
            .filter(|it| it.status.shows_a_bug())
            .map(|it| (full_name(&file.id, it), it))
    });
    let bugs = Vec::from_iter(bugs);
    if bugs.len() >= MANY_FAILURES {
        report.clusters = clusters(&bugs, &jobs, &snapshot);
        report.clusters.retain(|cluster| cluster.tests.len() >= MANY_FAILURES);
    }
    let checked = |result: FileResult| CheckedFile {
        deferred: audit.kept[&result.id].head.content.deferred,
        is_in_place: audit.kept[&result.id].pin().placement.in_place.is_some(),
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

/// Groups named failures by their causes. Some of them may be of `jobs`.
pub fn clusters(
    failures: &[(String, &TestResult)],
    jobs: &[Job],
    snapshot: &Snapshot,
) -> Vec<Cluster> {
    cluster::cluster(failures, &|path| {
        let path = WorkspacePath::new(path);
        let kept = jobs.iter().find(|job| StoreArea::Kept.path(&job.id, TestFileRef::Test) == path);
        kept.map(|job| job.test_files.source()).or_else(|| snapshot.source(&path))
    })
}

/// Points out the red tests that `cargo test` runs in another version, and so may pass.
fn extended_hint(index: &TestIndex<'_>, jobs: &[Job], results: &[FileResult]) -> Option<String> {
    let differs = |job: &&Job| {
        let graft = Graft::new(index, &job.placement, &job.test_files);
        graft.is_some_and(|it| it.differs_from_project(index, &job.placement, &job.test_files))
    };
    let red = jobs.iter().zip(results).filter(|(_, result)| result.is_red()).map(|(job, _)| job);
    let ids = Vec::from_iter(red.filter(differs).map(|job| job.id.as_str())).join(" ");
    let hint = format!(
        "the accepted version ran, and the test, its helpers or its fixtures have been edited since; if that edit \
         is meant, a reviewer can approve it: cargo keep approve {ids}"
    );
    (!ids.is_empty()).then_some(hint)
}

/// A check that is red only for how or where we start a test says nothing about the code.
fn refuse_failures_of_our_making(report: &CheckReport) -> Result<()> {
    if let Some((id, TestResult { test, output, .. })) = report.failures().next()
        && report.failures().all(|(_, result)| causes::is_of_our_arguments(result))
    {
        let reason = "it reads an argument that is meant for the test harness";
        let message = format!("`{id}::{}` has no verdict, since {reason}:\n{output}", test.name);
        return Err(problem(message, causes::ARGUMENTS));
    }
    causes::refusal::require_a_verdict(report.failures().map(|(_, result)| result))
}

/// Gives the names of the tests to run, for each id that has any.
fn select(audit: &Audit, args: &CheckArgs) -> Result<BTreeMap<Id, Vec<String>>> {
    let packages = || audit.kept.values().map(|kept| kept.pin().placement.package.as_str());
    if let Some(unknown) = args.packages.iter().find(|name| packages().all(|kept| kept != *name)) {
        let help = did_you_mean(unknown, packages())
            .unwrap_or("`cargo keep status` lists the kept tests".into());
        return Err(problem(format!("no test is kept for a package `{unknown}`"), help));
    }
    let known = audit.names(audit.kept.keys());
    let named = args
        .ids
        .iter()
        .map(|typed| names::choose(typed, &known, "kept test"))
        .collect::<Result<Vec<_>>>()?;
    let mut chosen = BTreeMap::new();
    for (id, pin) in audit.kept.iter().map(|(id, kept)| (id, kept.pin())) {
        let is_named = |test: Option<&String>| {
            named.is_empty()
                || named.iter().any(|it| {
                    it.id == *id
                        && (test.is_none() || it.test.is_none() || it.test.as_ref() == test)
                })
        };
        if is_named(None)
            && (args.packages.is_empty() || args.packages.contains(&pin.placement.package))
            && args.partition.is_none_or(|partition| partition.holds(id))
        {
            chosen.insert(
                id.clone(),
                pin.tests.iter().filter(|test| is_named(Some(test))).cloned().collect(),
            );
        }
    }
    Ok(chosen)
}

/// Makes a job of each kept test, in the order of their ids.
pub fn kept_jobs(audit: &Audit) -> impl Iterator<Item = Job> {
    audit.kept.iter().map(|(id, kept)| Job::kept(id, kept.pin(), kept.test_files.clone()))
}

/// The latest result of the test as it is pinned now.
pub fn latest<'a>(audit: &Audit, seen: &'a RunHistory, id: &Id) -> Option<&'a LatestResult> {
    let kept = audit.kept.get(id)?;
    seen.latest.get(id).filter(|latest| latest.of == kept.test_files.digest(&kept.pin().placement))
}

/// Records a run, and gives the tests that have just failed after a pass. `trunk` is `None` for a commit, of which only
/// the failures are kept.
fn remember(
    seen: &mut RunHistory,
    audit: &Audit,
    jobs: &[Job],
    run: &KeptRun,
    trunk: Option<&Trunk>,
) -> Vec<Id> {
    let mut broken = Vec::new();
    for (job, result) in jobs.iter().zip(&run.files) {
        let of = job.digest();
        if !result.failures().is_empty() {
            let red = SeenRed { of: of.clone(), result: result.clone(), green_since: None };
            seen.red.insert(job.id.clone(), red);
        }
        // A pass of some of a file's tests says nothing about the others.
        let is_whole = job.tests.as_ref() == Some(&audit.kept[&job.id].pin().tests);
        let Some(trunk) = trunk.filter(|_| is_whole || result.is_red()) else { continue };
        if let Some(red) = seen.red.get_mut(&job.id).filter(|_| !result.is_red()) {
            red.green_since = red.green_since.take().or(trunk.merge_base.clone());
            if red.green_since != trunk.merge_base {
                seen.red.remove(&job.id);
            }
        }
        let latest = LatestResult { of, tree: run.tree.clone(), result: result.clone() };
        let earlier = seen.latest.insert(job.id.clone(), latest);
        if result.is_red() && earlier.is_some_and(|earlier| !earlier.result.is_red()) {
            broken.push(job.id.clone());
        }
    }
    broken
}
