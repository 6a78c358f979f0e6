//! `cargo keep add`: bringing tests into the inbox.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::arnx;
use super::candidate_run::{self, CandidateRunner};
use super::history::add_history;
use super::import_findings::submission_of;
use super::in_place::{InPlaceRequest, add_in_place};
use super::report::{AddReport, Finding};
use super::select::is_selector;
use super::submission::{Intake, Placed, Submission, read_source};
use crate::in_place::TestIndex;
use crate::model::candidate::{Candidate, Mark, Marking};
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::path;
use crate::model::problem::{LARGEST_FILE, SavedMeanwhile, collect_errors, problem};
use crate::model::record::CommitId;
use crate::os::user_file::{self, Seen};
use crate::project::tree::Tree;
use crate::runner::{Job, KeptRun, causes};
use crate::store::{DIR, findings};
use crate::workspace::Workspace;

/// Run the new tests of this change, and see which of them catch a bug
#[derive(clap::Args, Default)]
pub struct AddArgs {
    /// A test, which stays in its file: NAME, FILE::NAME or FILE:LINE; or a standalone test file, which is copied
    /// [default: the tests that this change adds or alters]
    #[arg(value_name = "TEST")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: PlacementArgs,
    /// Also run it on this commit, to tell a regression from an old bug or a fixed one [default: for a test that
    /// stays in its file, where the change starts]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Find the regression tests of past fixes, in the last N commits [default: 200]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "200")]
    #[arg(conflicts_with_all = ["files", "base", "take", "findings", "from_arnx", "id", "with", "module"])]
    history: Option<usize>,
    /// Remove the original of a copied file once it is in the inbox
    #[arg(long = "move", requires = "files")]
    take: bool,
    /// Add the findings in this JSON file, or `-` for standard input; `cargo keep schema findings` has the format
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from_arnx", "id", "take", "module"])]
    findings: Option<PathBuf>,
    /// Import the Rust tests of the repository's .arnx/ directory, after checking their hashes
    #[arg(long, conflicts_with_all = ["files", "id", "take", "module"])]
    from_arnx: bool,
}

/// The options that say how one test is placed and built.
#[derive(clap::Args, Clone, Default)]
pub struct PlacementArgs {
    /// The name to keep it under [default: the test's name, or the file's stem]
    #[arg(long)]
    pub id: Option<Id>,
    /// The package to run it in [default: the one that holds it, or that it uses]
    #[arg(short, long, value_name = "NAME")]
    pub package: Option<String>,
    /// Features to switch on, separated by commas or spaces
    #[arg(short = 'F', long, value_name = "LIST")]
    pub features: Vec<String>,
    /// A file or directory to keep with it, besides those that it is seen to need
    #[arg(long, value_name = "PATH")]
    pub with: Vec<PathBuf>,
    /// Compile it as a child of this source file, so that `use super::*` reaches private items
    #[arg(long, value_name = "FILE")]
    pub module: Option<PathBuf>,
    /// Keep it only for platforms that match, such as `unix` or `cfg(target_os = "linux")`
    #[arg(long, value_name = "CFG", value_parser = platform)]
    pub platform: Option<String>,
}

/// Parses a target triple as it is, and anything else as a `cfg(...)` expression.
fn platform(text: &str) -> Result<String, cargo_platform::ParseError> {
    let is_triple = text.contains('-') && !text.contains(['"', '(']);
    let text = if is_triple || text.starts_with("cfg(") { text } else { &format!("cfg({text})") };
    Ok(text.parse::<cargo_platform::Platform>()?.to_string())
}

/// The options that hold for all the submissions of one command.
#[derive(Default)]
pub struct AddOptions {
    pub base: Option<CommitId>,
    pub are_accepted_elsewhere: bool,
    pub must_be_seen: bool,
    /// The only candidates that may be replaced by a new version, if an agent is submitting.
    pub may_replace: Option<Vec<Id>>,
}

pub fn add(workspace: &Workspace<'_>, mut args: AddArgs) -> Result<AddReport> {
    if args.options.id.is_some() && args.files.len() > 1 {
        let message = "`--id` names one test, and several files were given";
        return Err(problem(message, "add them one at a time"));
    }
    let features = args.options.features.iter().flat_map(|list| list.split([',', ' ']));
    args.options.features = features.filter(|name| !name.is_empty()).map(str::to_owned).collect();
    if let Some(limit) = args.history {
        return add_history(workspace, limit, &args.options);
    }
    let is_import = args.from_arnx || args.findings.is_some();
    let mut selectors = Vec::new();
    if !args.take && args.options.module.is_none() && !args.files.is_empty() {
        let snapshot = workspace.working_tree()?;
        let index = TestIndex::new(&snapshot);
        let named =
            args.files.extract_if(.., |typed| is_selector(&workspace.project, &index, typed));
        selectors.extend(named.map(|typed| typed.to_string_lossy().into_owned()));
    }
    let request = InPlaceRequest {
        selectors: &selectors,
        options: &args.options,
        base: args.base.as_deref(),
        saves: true,
    };
    if args.files.is_empty() && !is_import {
        return add_in_place(workspace, &request);
    }
    let mut report = add_files(workspace, &args)?;
    if !selectors.is_empty() {
        let in_place = add_in_place(workspace, &request)?;
        report.findings.extend(in_place.findings);
        report.already_kept.extend(in_place.already_kept);
        report.hints.extend(in_place.hints);
        report = AddReport {
            base: in_place.base,
            environment: report.environment.or(in_place.environment),
            ..report
        };
    }
    Ok(report)
}

fn add_files(workspace: &Workspace<'_>, args: &AddArgs) -> Result<AddReport> {
    let base = args.base.as_deref().map(|base| workspace.commit(base)).transpose()?;
    // They are looked at before they are read, so that a save in between also spares them.
    let seen = |file: &PathBuf| {
        file.metadata()
            .ok()
            .filter(|it| args.take && it.len() <= LARGEST_FILE)
            .and_then(|_| Seen::at(file).ok())
    };
    let seen = Vec::from_iter(args.files.iter().map(seen));
    let sources = match args.from_arnx {
        true => arnx::sources(&workspace.project)?,
        false => collect_errors(args.files.iter().map(|file| read_source(workspace, file)))?,
    };
    let inbox = workspace.project.workspace.join(DIR);
    let mut originals = Vec::new();
    if args.take {
        let layout = workspace.working_tree()?.layout;
        if let Some(product) = sources.iter().find(|source| layout.is_product(&source.path)) {
            let message = format!("{} lies among the sources of the code under test", product.path);
            return Err(problem(message, "leave out `--move`"));
        }
        for ((file, seen), source) in args.files.iter().zip(seen).zip(&sources) {
            originals.extend(
                seen.filter(|_| !path::is_within(&source.path, &inbox))
                    .map(|seen| (file, seen, source.text.clone())),
            );
        }
    }
    let submission = |source| Submission { source, options: args.options.clone() };
    let mut submissions: Vec<Submission> = sources.into_iter().map(submission).collect();
    if let Some(path) = &args.findings {
        let reported = findings::read(path)?.into_iter();
        let imported = reported.map(|reported| submission_of(workspace, reported, &args.options));
        submissions.extend(collect_errors(imported)?);
    }
    let options = AddOptions { base, are_accepted_elsewhere: args.from_arnx, ..Default::default() };
    let mut report = add_to_inbox(workspace, &submissions, &options)?;
    for (original, seen, text) in originals {
        let is_its_copy = |it: &&Finding| it.candidate.test_files.source().lines().eq(text.lines());
        let has_not_run =
            |it: &Finding| it.candidate.trial.as_ref().is_none_or(|trial| trial.tests.is_empty());
        if report.findings.iter().find(is_its_copy).is_some_and(has_not_run) {
            report.hints.push(format!(
                "{} stays where it is, since it has to be corrected",
                original.display()
            ));
            continue;
        }
        match user_file::replace(original, seen, None) {
            Err(error) if error.is::<SavedMeanwhile>() && original.exists() => {
                report.hints.push(format!("{error}; add it again to run the new version"))
            }
            Err(error) if !error.is::<SavedMeanwhile>() => return Err(error),
            _ => {}
        }
    }
    Ok(report)
}

/// Runs each submission, and puts it in the inbox.
pub fn add_to_inbox(
    workspace: &Workspace<'_>,
    submissions: &[Submission],
    options: &AddOptions,
) -> Result<AddReport> {
    let config = &workspace.config()?;
    let runner = workspace.runner()?;
    let snapshot = &workspace.snapshot(&Tree::Working, config)?;
    let runner = CandidateRunner { workspace, runner, config, snapshot };
    let mut intake = Intake::new(workspace, snapshot)?;
    let mut report = AddReport::default();
    if let Some(own) = &options.may_replace {
        for Candidate { id, test_files, .. } in workspace.store.inbox()?.candidates {
            let text = test_files.source();
            if !own.contains(&id) && submissions.iter().all(|new| new.source.text != text) {
                intake.reserved.push(id);
            }
        }
    }
    let placed = collect_errors(submissions.iter().map(|submission| intake.place(submission)))?;
    let mut candidates = Vec::new();
    for (placed, submission) in placed.into_iter().zip(submissions) {
        match placed {
            Placed::Kept(id) => report.already_kept.push(id),
            Placed::New(candidate) => {
                let stem = path::stem(&submission.source.path);
                let id = &candidate.id;
                if submission.options.id.is_none() && *id != Id::slug(stem) {
                    report
                        .hints
                        .push(format!("{stem}.rs has the id `{id}`; `--id` chooses another"));
                }
                candidates.push(Candidate { must_be_seen: options.must_be_seen, ..*candidate });
            }
        }
    }
    let origins: Vec<_> = submissions.iter().map(|new| &new.source.path).collect();
    let run = runner.run_here(&mut candidates)?;
    let base = options.base.clone().map(|base| workspace.snapshot(&Tree::Commit(base), config));
    runner.run_on_past(&mut candidates, base.transpose()?.as_ref(), &origins)?;
    save_candidates(workspace, &mut candidates, options.are_accepted_elsewhere)?;
    report_run(&runner, candidates, run, report)
}

/// Puts candidates in the inbox, each with any mark that its text has had before.
pub(super) fn save_candidates(
    workspace: &Workspace<'_>,
    candidates: &mut [Candidate],
    are_accepted_elsewhere: bool,
) -> Result<()> {
    let store = workspace.lock()?;
    let decisions = store.settled()?;
    for candidate in candidates {
        let sha256 = Digest::of(&candidate.test_files.test);
        let of = candidate.digest();
        // The version that is replaced may be the only copy, so the ledger keeps it.
        let before = store.candidate(&candidate.id)?;
        before.iter().try_for_each(|before| workspace.ledger.add_test_files(&before.test_files))?;
        let unchanged = before.and_then(|before| before.marking).filter(|marking| marking.of == of);
        let decided = decisions.decisions.iter().find(|decision| decision.sha256 == sha256);
        let mark = decided.map(|decision| (decision.mark, decision.note.clone()));
        // Someone accepted an imported test already, and its bug is most likely fixed.
        let mark = mark.or(are_accepted_elsewhere.then(|| (Mark::Real, String::new())));
        candidate.marking = unchanged.or(mark.map(|(mark, note)| Marking { of, mark, note }));
        store.save_candidate(candidate)?;
    }
    Ok(())
}

/// Adds the candidates, and the hints from their run, to `report`.
pub(super) fn report_run(
    CandidateRunner { workspace, snapshot, .. }: &CandidateRunner<'_>,
    candidates: Vec<Candidate>,
    run: Option<KeptRun>,
    mut report: AddReport,
) -> Result<AddReport> {
    let Some(mut run) = run else { return Ok(report) };
    let ids = BTreeSet::from_iter(candidates.iter().map(|candidate| &candidate.id));
    run.files.retain(|result| ids.contains(&result.id));
    let decisions = workspace.store.settled()?;
    let jobs: Vec<Job> = candidates.iter().map(candidate_run::job).collect();
    report.hints.extend(causes::hints_for_run(&workspace.project, snapshot, &run, &jobs)?);
    let index = TestIndex::new(snapshot);
    for (candidate, result) in candidates.into_iter().zip(run.files) {
        report.hints.extend(candidate_run::unpinned_hint(snapshot, &candidate, &result));
        report.findings.push(Finding::new(candidate, Some(result), &index, &decisions));
    }
    report.environment = Some(run.environment);
    Ok(report)
}
