//! `approve`: reviewing and approving edits to kept tests.

mod find;
mod report;
mod run;

use anyhow::{Context, Result, anyhow};

use super::consent::{Approval, ApprovalArgs, obtain, require_a_person, sign, unchanged_heads};
use super::drafts::discard_drafts;
use crate::model::manifest::SignersChange;
use crate::model::path::PackagePath;
use crate::model::pin::StoreArea;
use crate::model::problem::{count, problem};
use crate::model::record::{Action, FailsOnBug, Record, RecordContent};
use crate::project::source;
use crate::project::tree::Tree;
use crate::store::LockedStore;
use crate::trust::Audit;
use crate::trust::facts::AllowedSigners;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::records::record_in_words;
use crate::ui::reply;
use crate::ui::terminal::Terminal;
use crate::ui::text::prefixed;
use crate::workspace::Workspace;
use find::{Proposal, find_edits};
pub use report::EditsJson;
use report::{EditReview, EditsReport};

#[derive(clap::Args, Default)]
pub struct KeepEditsArgs {
    #[command(flatten)]
    approval: ApprovalArgs,
    /// Approve an edit even though it passes on the bug; the record says so
    #[arg(long)]
    force: bool,
    /// Point the tests of a package that was renamed at its new name
    #[arg(long, value_name = "OLD=NEW", value_parser = renaming::<String>)]
    rename_package: Vec<(String, String)>,
    /// Point the tests inside a module that was moved at its new file, from its package's directory
    #[arg(long, value_name = "OLD=NEW", value_parser = renaming::<PackagePath>)]
    rename_module: Vec<(PackagePath, PackagePath)>,
}

fn renaming<T: TryFrom<String, Error: std::fmt::Display>>(text: &str) -> Result<(T, T)> {
    let (old, new) = text.split_once('=').context("write it as OLD=NEW")?;
    let parse = |side: &str| T::try_from(side.to_owned()).map_err(|error| anyhow!("{error}"));
    Ok((parse(old)?, parse(new)?))
}

/// Finds the edits, runs and shows them, and records them once a person approves. An edit that passes on its
/// bug is refused without `--force`.
pub fn keep_edits(
    workspace: &Workspace<'_>,
    terminal: &Terminal,
    ids: &[String],
    args: KeepEditsArgs,
) -> Result<EditsReport> {
    require_a_person(terminal)?;
    workspace.ledger.require_writable()?;
    let runner = workspace.runner()?;
    let config = workspace.config()?;
    let trunk = workspace.trunk()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    let mut proposal = find_edits(workspace, ids, &args, &trunk, &snapshot)?;
    let (reviews, environment) =
        run::review_edits(workspace, &runner, &config, &snapshot, &trunk, &mut proposal.edits)?;
    // The runner holds the cache lock, which must not be held while a person reads.
    drop(runner);

    report::show_edits(&reviews, proposal.signers.as_ref(), environment.as_ref(), terminal);
    for (id, record) in &proposal.retirements {
        let finding = prefixed("\n", &record.content.finding);
        terminal.warning(
            "Retired",
            format!("{id}{finding}\nthis countersigns the {}", record_in_words(record)),
        );
    }
    let end = ask_and_apply(workspace, terminal, &proposal, &reviews, args).and_then(reply);
    let end = end.unwrap_or_else(|error| Box::new(error));
    Ok(EditsReport { reviews, environment, end })
}

fn ask_and_apply(
    workspace: &Workspace<'_>,
    terminal: &Terminal,
    proposal: &Proposal,
    reviews: &[EditReview],
    args: KeepEditsArgs,
) -> Result<ActionLog> {
    let passing = reviews.iter().filter(|review| review.fails_on_bug == FailsOnBug::Toothless);
    let passing = passing.map(|review| review.id.as_str()).collect::<Vec<_>>().join("`, `");
    if !passing.is_empty() && !args.force {
        return Err(problem(
            format!("the edit of `{passing}` passes on the bug that the test was kept for"),
            "make it fail on the bug again; if that is really meant, `--force` approves it and \
             the record says so",
        ));
    }
    let edits =
        reviews.len() + proposal.retirements.len() + usize::from(proposal.signers.is_some());
    let question = format!("Approve {}?", count(edits, "edit"));
    let approval =
        (edits > 0).then(|| obtain(terminal, args.approval, &question, false)).transpose()?;

    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let mut log = match &approval {
        Some(approval) => record_edits(workspace, &store, &audit, proposal, reviews, approval)?,
        None => ActionLog::default(),
    };
    discard_drafts(workspace, &store, &audit, &proposal.drafts, &mut log)?;
    if approval.is_none() {
        log.step(StepKind::Unchanged, "no kept test has been edited");
    }
    Ok(log)
}

/// Records exactly what was proposed, whatever has happened to the files since.
fn record_edits(
    workspace: &Workspace<'_>,
    store: &LockedStore,
    audit: &Audit,
    proposal: &Proposal,
    reviews: &[EditReview],
    approval: &Approval,
) -> Result<ActionLog> {
    let by = workspace.author()?;
    let mut records = Vec::new();
    let mut log = ActionLog::default();
    for (edit, review) in proposal.edits.iter().zip(reviews) {
        let heads = unchanged_heads(audit, &edit.id, &edit.heads)?;
        let mut content =
            edit.baseline.content.followed_by(Action::Edit, &heads, by.clone(), &approval.reason);
        let approved = audit.approved.get(&edit.id).filter(|all| !all.is_empty());
        content.deferred = approved.is_some_and(|all| all.iter().all(|old| old.content.deferred));
        let finding = source::leading_doc_comment(&edit.test_files.source());
        if !finding.is_empty() {
            content.finding = finding;
        }
        if let Some(witness) = &mut content.witness {
            // The lines at which it failed are lines of the old text.
            witness.failures.iter_mut().for_each(|failure| failure.line = None);
            if review.fails_on_bug == FailsOnBug::Proven {
                witness.failures = review.on_witness.clone();
            }
        }
        let teeth = Some(review.fails_on_bug.clone());
        let content = RecordContent { pin: edit.pin.clone(), teeth, ..content };
        records.push((edit.id.clone(), Record::seal(&edit.id, content)));
        log.step(StepKind::Approved, format!("the edit of `{}`", edit.id));
    }
    for (id, record) in &proposal.retirements {
        let heads = unchanged_heads(audit, id, std::slice::from_ref(record))?;
        let content =
            record.content.followed_by(Action::Retire, &heads, by.clone(), &approval.reason);
        records.push((id.clone(), Record::seal(id, content)));
        log.step(StepKind::Approved, format!("the retirement of `{id}`"));
    }
    let signers_change = proposal.signers.as_ref().map(|change| {
        log.step(StepKind::Approved, format!("the change to {}", change.path));
        let from = audit.signers.as_ref().map(AllowedSigners::digest);
        let to = proposal.new_signers.clone();
        SignersChange { from, to, by, reason: approval.reason.clone(), signature: None }
    });
    let manifest = audit.repaired(proposal.edits.iter().map(|edit| &edit.id));
    let manifest = sign(workspace, store, audit, manifest, &mut records, signers_change, approval)?;
    for edit in &proposal.edits {
        workspace.ledger.add_test_files(&edit.test_files)?;
        store.save_test_files(StoreArea::Kept, &edit.id, &edit.test_files)?;
    }
    workspace.record(store, manifest, &records)?;
    Ok(log)
}
