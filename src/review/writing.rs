//! The rounds in which an agent writes tests, and what is taken from its copy.

use anyhow::Result;

use super::ReviewTask;
use crate::agent::{self, Agent};
use crate::inbox::report::{DroppedFile, Finding, ReviewReport};
use crate::inbox::{PlacementArgs, Submission, TestSource, add_to_inbox};
use crate::model::candidate::{Candidate, CandidateStatus};
use crate::model::mode::Mode;
use crate::model::outcome::shorten;
use crate::model::path::{self, RepoPath};
use crate::model::pin::{BuildLocation, StoreArea};
use crate::model::problem::problem;
use crate::os::text;
use crate::project::source;
use crate::project::tree::{FileEdits, Scratch, Snapshot, TreeContent, changes};
use crate::workspace::Workspace;

/// The number of times that tests which do not compile go back to the agent.
const CORRECTIONS: usize = 2;

pub(super) fn write_tests(
    workspace: &Workspace<'_>,
    mut review: ReviewTask,
    agent: &Agent,
) -> Result<ReviewReport> {
    let scratch = Scratch::open(&workspace.project, &workspace.checkout, workspace.frontend)?;
    let store = agent::visible_store(workspace)?;
    let log = workspace.journals().spare("review").path().join("agent.log");
    let mut report = ReviewReport { log: log.display().to_string(), ..ReviewReport::default() };
    let mut written = FileEdits::new();
    for round in 0..=CORRECTIONS {
        let content = TreeContent { files: &review.snapshot.files, store: &store };
        scratch.materialize(content)?;
        changes::write(&scratch.root(), &written)?;
        let (title, files) = match round {
            0 => ("writing tests", review.files.clone()),
            _ => (
                "correcting tests",
                review.task.corrections.iter().map(|(path, _)| path.clone()).collect(),
            ),
        };
        let prompt = review.task.prompt()?;
        let turn = agent::take_turn(workspace, agent, &scratch, (title, &prompt), &files, &log)?;
        let before = std::mem::replace(&mut written, scratch.changes(content)?);
        let dropped = &mut report.dropped;
        let submissions = collect_new_tests(workspace, &review, &scratch, &mut written, dropped);
        if let Some(error) = turn.agent_error.filter(|_| submissions.is_empty() && round == 0) {
            return Err(problem(error, format!("all that it printed is in {}", report.log)));
        }
        if written == before {
            break;
        }
        let added = report.added.findings.iter().map(|finding| &finding.candidate);
        let own = review.rewrites.iter().chain(added).map(|candidate| candidate.id.clone());
        review.add_options.may_replace = Some(own.collect());
        report.added = add_to_inbox(workspace, &submissions, &review.add_options)?;
        let correction = |Submission { source, .. }: &Submission| {
            let errors = build_errors(&report.added.findings, source)?;
            Some((source.path.in_workspace(&workspace.project.workspace).into(), errors))
        };
        review.task.corrections = submissions.iter().filter_map(correction).collect();
        if review.task.corrections.is_empty() {
            break;
        }
    }
    Ok(report)
}

/// Leaves in `written` only new files for tests, and gives those that are candidates.
fn collect_new_tests(
    workspace: &Workspace<'_>,
    review: &ReviewTask,
    scratch: &Scratch,
    written: &mut FileEdits,
    dropped: &mut Vec<DroppedFile>,
) -> Vec<Submission> {
    let snapshot = &review.snapshot;
    let mut submissions = Vec::new();
    let members = snapshot.layout.members().map(|package| package.dir.join("tests"));
    let dirs: Vec<RepoPath> =
        members.chain([workspace.project.workspace.join(StoreArea::Inbox.dir())]).collect();
    written.retain(|file, version| {
        let rewrite = review.rewrites.iter().find(|old| place_of_rewrite(old, snapshot) == *file);
        let is_new = rewrite.is_some() || snapshot.files.get(file).is_none();
        let dir = dirs.iter().find(|dir| file.is_within(dir)).filter(|_| is_new);
        let (Some((Mode::File | Mode::Executable, bytes)), Some(dir)) = (&*version, dir) else {
            let reason =
                if is_new { "only test files come back" } else { "only new files come back" };
            let entry = DroppedFile {
                path: file.in_workspace(&workspace.project.workspace).into(),
                reason,
            };
            if !dropped.contains(&entry) {
                dropped.push(entry);
            }
            return false;
        };
        if path::is_rust(file)
            && !file.relative_to(dir).trim_end_matches("/main.rs").contains('/')
            && let Ok(text) = text::decode(bytes, file)
            && source::may_have_tests(std::slice::from_ref(&text))
        {
            let dir_on_disk = scratch.root().join(path::parent(file)).canonicalize().ok();
            let source = TestSource { text, path: file.clone(), dir_on_disk };
            let options = rewrite.map(|old| options_of(workspace, old, snapshot));
            submissions.push(Submission { source, options: options.unwrap_or_default() });
        }
        true
    });
    submissions
}

/// Makes the options that put a new version in the place of `old`.
fn options_of(workspace: &Workspace<'_>, old: &Candidate, snapshot: &Snapshot) -> PlacementArgs {
    let BuildLocation { package, features, platform, .. } = old.placement.clone();
    let module = module_of_rewrite(old, snapshot).map(|file| workspace.project.root.join(file));
    let id = Some(old.id.clone());
    PlacementArgs { id, package: Some(package), features, with: Vec::new(), module, platform }
}

/// The source file whose private items the candidate sees, as its new version must too.
pub fn module_of_rewrite(candidate: &Candidate, snapshot: &Snapshot) -> Option<RepoPath> {
    let placement = &candidate.placement;
    let file = placement.module.as_ref().unwrap_or(&placement.path);
    placement.is_in_product().then(|| file.under(&snapshot.layout.dir_of(&placement.package)))
}

pub fn place_of_rewrite(candidate: &Candidate, snapshot: &Snapshot) -> RepoPath {
    snapshot.layout.dir_of(&candidate.placement.package).join(&format!("tests/{}.rs", candidate.id))
}

/// Finds the compiler's errors for `source`, if it did not build.
fn build_errors(findings: &[Finding], source: &TestSource) -> Option<String> {
    let text = source.text.replace("\r\n", "\n");
    let finding = findings.iter().find(|finding| finding.candidate.test_files.source() == text)?;
    finding.candidate.trial.as_ref().filter(|trial| trial.status == CandidateStatus::NoBuild)?;
    let result = finding.result.as_ref()?.not_run_reason()?;
    Some(shorten(if result.output.is_empty() { &result.message } else { &result.output }, 6000))
}
