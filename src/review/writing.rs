//! The rounds in which an agent writes tests, and what is taken from its copy.

use anyhow::Result;

use super::ReviewTask;
use crate::agent::{self, Agent};
use crate::inbox::report::ReviewReport;
use crate::inbox::{PlacementArgs, Submission, TestSource, add_to_inbox};
use crate::model::candidate::{Candidate, CandidateStatus};
use crate::model::mode::Mode;
use crate::model::path;
use crate::model::pin::StoreArea;
use crate::model::problem::problem;
use crate::model::verdict::shorten;
use crate::os::{file, text};
use crate::project::source;
use crate::project::tree::{Content, FileEdits, Scratch, Snapshot, changes};
use crate::workspace::Workspace;

/// How often what does not compile goes back to the agent.
const CORRECTIONS: usize = 2;

pub fn write_tests(
    workspace: &Workspace<'_>,
    mut review_task: ReviewTask,
    agent: &Agent,
) -> Result<ReviewReport> {
    let scratch = Scratch::open(&workspace.project, &workspace.checkout)?;
    let store = agent::visible_store(workspace)?;
    let log = workspace.journals().spare("review").path().join("agent.log");
    let mut report = ReviewReport { log: log.display().to_string(), ..ReviewReport::default() };
    let mut written = FileEdits::new();
    for round in 0..=CORRECTIONS {
        let content = Content { files: &review_task.snapshot.files, store: &store };
        scratch.lay_out(content)?;
        changes::write(&scratch.root(), &written, file::WriteMode::Cache)?;
        let (title, files) = match round {
            0 => ("writing tests", review_task.files.clone()),
            _ => (
                "correcting tests",
                review_task.task.corrections.iter().map(|it| it.0.clone()).collect(),
            ),
        };
        let prompt = review_task.task.prompt()?;
        let turn = agent::take_turn(workspace, agent, &scratch, (title, &prompt), &files, &log)?;
        let before = written;
        let dropped = &mut report.dropped;
        written = scratch.changes(content)?;
        let submissions =
            collect_new_tests(workspace, &review_task, &scratch, &mut written, dropped);
        if let Some(agent_error) = turn.agent_error.filter(|_| submissions.is_empty() && round == 0)
        {
            return Err(problem(agent_error, format!("all that it printed is in {}", report.log)));
        }
        if written == before {
            break;
        }
        let own =
            review_task.rewrites.iter().chain(report.added.findings.iter().map(|it| &it.candidate));
        review_task.admit_options.may_replace =
            Some(own.map(|candidate| candidate.id.clone()).collect());
        report.added = add_to_inbox(workspace, &submissions, &review_task.admit_options)?;
        review_task.task.corrections =
            corrections(&report, &submissions, &workspace.project.workspace);
        if review_task.task.corrections.is_empty() {
            break;
        }
    }
    Ok(report)
}

/// Leaves in `written` only new files for tests, and gives those that are candidates.
fn collect_new_tests(
    workspace: &Workspace<'_>,
    review_task: &ReviewTask,
    scratch: &Scratch,
    written: &mut FileEdits,
    dropped: &mut Vec<(String, String)>,
) -> Vec<Submission> {
    let snapshot = &review_task.snapshot;
    let mut submissions = Vec::new();
    let members = snapshot.layout.members().map(|package| path::join(&package.dir, "tests"));
    let dirs: Vec<String> =
        members.chain([workspace.project.in_tree(StoreArea::Inbox.dir())]).collect();
    written.retain(|file, version| {
        let rewrite =
            review_task.rewrites.iter().find(|it| place_of_rewrite(it, snapshot) == *file);
        let dir = dirs.iter().find(|dir| path::is_within(file, dir));
        let why = match (&*version, dir) {
            _ if rewrite.is_none() && snapshot.files.get(file).is_some() => {
                "only new files come back"
            }
            (Some((Mode::File | Mode::Executable, bytes)), Some(dir)) => {
                let inside = path::relative(dir, file);
                let is_root =
                    path::is_rust(file) && !inside.trim_end_matches("/main.rs").contains('/');
                let text = text::decode(bytes, file).ok().filter(|_| is_root);
                let text = text.filter(|text| source::may_have_tests(std::slice::from_ref(text)));
                submissions.extend(text.map(|text| {
                    let dir_on_disk = scratch.root().join(path::parent(file)).canonicalize().ok();
                    let options =
                        rewrite.map(|it| options_of(workspace, it, snapshot)).unwrap_or_default();
                    Submission {
                        source: TestSource { text, path: file.clone(), dir_on_disk },
                        options,
                    }
                }));
                return true;
            }
            _ => "only test files come back",
        };
        let entry = (path::relative(&workspace.project.workspace, file), why.to_owned());
        if !dropped.contains(&entry) {
            dropped.push(entry);
        }
        false
    });
    submissions
}

/// Those that put a new version in the place of `candidate`.
fn options_of(
    workspace: &Workspace<'_>,
    candidate: &Candidate,
    snapshot: &Snapshot,
) -> PlacementArgs {
    let placement = &candidate.placement;
    let dir = package_dir(candidate, snapshot);
    PlacementArgs {
        id: Some(candidate.id.clone()),
        package: Some(placement.package.clone()),
        features: placement.features.clone(),
        with: Vec::new(),
        module: placement
            .module
            .as_ref()
            .map(|module| workspace.project.root.join(module.below(dir))),
        platform: placement.platform.clone(),
    }
}

fn package_dir<'s>(candidate: &Candidate, snapshot: &'s Snapshot) -> &'s str {
    snapshot.layout.member(&candidate.placement.package).map_or("", |package| &package.dir)
}

pub fn place_of_rewrite(candidate: &Candidate, snapshot: &Snapshot) -> String {
    path::join(package_dir(candidate, snapshot), &format!("tests/{}.rs", candidate.id))
}

/// The compiler's words for each file that did not build.
fn corrections(
    report: &ReviewReport,
    submissions: &[Submission],
    workspace: &str,
) -> Vec<(String, String)> {
    let of_submission = |submission: &Submission| {
        let mut findings = report.added.findings.iter();
        let finding = findings.find(|it| {
            it.candidate.test_files.source() == submission.source.text.replace("\r\n", "\n")
        })?;
        finding
            .candidate
            .trial
            .as_ref()
            .filter(|trial| trial.status == CandidateStatus::NoBuild)?;
        let case = finding.result.as_ref()?.not_run_reason()?;
        let words = if case.output.is_empty() { &case.message } else { &case.output };
        Some((path::relative(workspace, &submission.source.path), shorten(words, 6000)))
    };
    submissions.iter().filter_map(of_submission).collect()
}
