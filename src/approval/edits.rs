//! `accept --keep-edits`: reviewing and approving edits to kept tests.

use std::collections::BTreeSet;

use anyhow::Result;

use super::consent::{Approval, ApprovalArgs, obtain, require_a_person, sign, unchanged_heads};
use super::drafts::{discard_drafts, read_draft};
use super::report::{EditReview, EditsReport, show_edits};
use crate::audit::trunk::Trunk;
use crate::audit::{self, signers};
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::id::{Id, choose_all};
use crate::model::manifest::SignersChange;
use crate::model::notice::{Change, ChangeKind};
use crate::model::path::{self, RelPath};
use crate::model::pin::{BuildLocation, Pin, StoreArea, TestFiles};
use crate::model::problem::{collect_errors, count, problem};
use crate::model::record::{Action, FailsOnBug, Record, RecordContent};
use crate::model::test::{FileResult, Status};
use crate::model::verdict::Environment;
use crate::project::source;
use crate::project::tree::{Snapshot, Tree};
use crate::prove::{self, OnWitness, fails_on_bug};
use crate::runner::{Job, Purpose};
use crate::store::LockedStore;
use crate::support::{SupportCollector, pin_files_read};
use crate::trust::Audit;
use crate::trust::facts::AllowedSigners;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::ui::terminal::Terminal;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct KeepEditsArgs {
    #[command(flatten)]
    approval: ApprovalArgs,
    /// Approve an edit even though it passes on the bug; the record says so
    #[arg(long, requires = "keep_edits")]
    force: bool,
    /// Point the tests of a package that was renamed at its new name
    #[arg(long, value_name = "OLD=NEW", requires = "keep_edits", value_parser = renaming::<String>)]
    rename_package: Vec<(String, String)>,
    /// Point the tests inside a module that was moved at its new file, from its package's directory
    #[arg(long, value_name = "OLD=NEW", requires = "keep_edits", value_parser = renaming::<RelPath>)]
    rename_module: Vec<(RelPath, RelPath)>,
}

fn renaming<T: TryFrom<String, Error: ToString>>(text: &str) -> Result<(T, T), String> {
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW")?;
    let parse = |side: &str| T::try_from(side.to_owned()).map_err(|error| error.to_string());
    Ok((parse(old)?, parse(new)?))
}

/// Edits that wait for a yes.
#[derive(Default)]
pub struct Proposal {
    pub reviews: Vec<EditReview>,
    pub signers: Option<Change>,
    pub environment: Option<Environment>,
    /// In the order of `reviews`.
    edits: Vec<PendingEdit>,
    new_signers: Option<Digest>,
    /// The drafts that were read, whether or not they were changed.
    drafts: BTreeSet<Id>,
}

struct PendingEdit {
    id: Id,
    heads: Vec<Record>,
    baseline: Record,
    /// The files as they were last approved, if they can still be had.
    accepted: Option<TestFiles>,
    test_files: TestFiles,
    pin: Pin,
}

pub fn keep_edits(
    workspace: &Workspace<'_>,
    terminal: &Terminal,
    ids: &[String],
    args: KeepEditsArgs,
) -> Result<EditsReport> {
    require_a_person(terminal)?;
    let proposal = propose_edits(workspace, ids, &args)?;
    show_edits(
        &proposal.reviews,
        proposal.signers.as_ref(),
        proposal.environment.as_ref(),
        terminal,
    );
    let end = ask_and_apply(workspace, terminal, &proposal, args);
    Ok(EditsReport { reviews: proposal.reviews, environment: proposal.environment, end })
}

fn ask_and_apply(
    workspace: &Workspace<'_>,
    terminal: &Terminal,
    proposal: &Proposal,
    args: KeepEditsArgs,
) -> Result<ActionLog> {
    let passing = proposal.reviews.iter().filter(|review| review.teeth == FailsOnBug::Toothless);
    let passing: Vec<&str> = passing.map(|review| review.id.as_str()).collect();
    if !passing.is_empty() && !args.force {
        return Err(problem(
            format!(
                "the edit of `{}` passes on the bug that the test was kept for",
                passing.join("`, `")
            ),
            "make it fail on the bug again; if that is really meant, `--force` approves it and \
             the record says so",
        ));
    }
    let edits = proposal.reviews.len() + usize::from(proposal.signers.is_some());
    let question = format!("Approve {}?", count(edits, "edit"));
    let approval =
        (edits > 0).then(|| obtain(terminal, args.approval, &question, false)).transpose()?;

    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let mut log = match &approval {
        Some(approval) => record_edits(workspace, &store, &audit, proposal, approval)?,
        None => ActionLog::default(),
    };
    discard_drafts(workspace, &store, &audit, &proposal.drafts, &mut log)?;
    if approval.is_none() {
        log.step(StepKind::Unchanged, "no kept test has been edited");
    }
    Ok(log)
}

/// Finds the edits, and runs each here and on its witness. It writes nothing to the project.
fn propose_edits(
    workspace: &Workspace<'_>,
    ids: &[String],
    args: &KeepEditsArgs,
) -> Result<Proposal> {
    let runner = workspace.runner()?;
    let config = workspace.config()?;
    let trunk = workspace.trunk()?;
    let snapshot = workspace.snapshot(&Tree::Working, &config)?;
    let mut proposal = find_edits(workspace, ids, args, &trunk, &snapshot)?;
    if proposal.edits.is_empty() {
        return Ok(proposal);
    }
    let job = |edit: &PendingEdit, placement: &BuildLocation, test_files: &TestFiles| {
        Job::unpinned(&edit.id, StoreArea::Kept, placement, test_files)
    };
    let jobs: Vec<Job> = proposal
        .edits
        .iter()
        .map(|edit| job(edit, &edit.pin.placement, &edit.test_files))
        .collect();
    let here = workspace.run_tests(&runner, &snapshot, &config, &jobs, Purpose::Trial(1))?;
    collect_errors(
        proposal
            .edits
            .iter_mut()
            .zip(&here.files)
            .map(|(edit, result)| edit.pin_as_run(&snapshot, result)),
    )?;

    // On the witness, a package or module still has its old name.
    let on_witness = |edit: &'_ PendingEdit, test_files: &TestFiles| {
        job(edit, &edit.baseline.record.pin.placement, test_files)
    };
    let edited = proposal
        .edits
        .iter()
        .map(|edit| (on_witness(edit, &edit.test_files), edit.baseline.record.witness.as_ref()));
    let mut there = prove::on_witnesses(workspace, &runner, &config, edited.collect())?;
    // The bug may lie in something that the witness does not hold, such as a dependency outside the
    // repository. An edit is blamed for passing only if the accepted test does not pass there too.
    let passing = proposal.edits.iter().filter(|edit| {
        fails_on_bug(edit.baseline.record.witness.as_ref(), &there[&edit.id])
            == FailsOnBug::Toothless
    });
    let originals = passing.filter_map(|edit| {
        Some((on_witness(edit, edit.accepted.as_ref()?), edit.baseline.record.witness.as_ref()))
    });
    for (id, result) in prove::on_witnesses(workspace, &runner, &config, originals.collect())? {
        let was_forced = proposal
            .edits
            .iter()
            .any(|edit| edit.id == id && edit.baseline.record.teeth == Some(FailsOnBug::Toothless));
        if matches!(result, OnWitness::Ran(result) if !result.is_red()) && !was_forced {
            there.insert(
                id,
                OnWitness::NotRun("the accepted test passes on its witness too".into()),
            );
        }
    }

    let review = |(edit, here): (&PendingEdit, FileResult)| EditReview {
        id: edit.id.clone(),
        diff: edit.diff(),
        remarks: edit.remarks(),
        here,
        teeth: fails_on_bug(edit.baseline.record.witness.as_ref(), &there[&edit.id]),
        on_witness: match &there[&edit.id] {
            OnWitness::Ran(result) => result.failures(),
            OnWitness::NotRun(_) => Vec::new(),
        },
    };
    proposal.reviews = proposal.edits.iter().zip(here.files).map(review).collect();
    proposal.environment = Some(here.environment);
    Ok(proposal)
}

fn find_edits(
    workspace: &Workspace<'_>,
    ids: &[String],
    args: &KeepEditsArgs,
    trunk: &Trunk,
    snapshot: &Snapshot,
) -> Result<Proposal> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let scope = workspace.scope(&store, trunk);
    let mut proposal = Proposal::default();
    proposal.signers = audit
        .changes
        .iter()
        .find(|change| change.kind == ChangeKind::SignersChanged && ids.is_empty())
        .cloned();
    proposal.new_signers = signers::own_list(&scope)?.map(|list| list.digest());
    let drafted = store.drafts()?;
    let mut find = |id: &Id| -> Result<Option<PendingEdit>> {
        let has_changed = audit.changes.iter().any(|change| change.id.as_ref() == Some(id));
        if !has_changed && !audit.kept.contains_key(id) {
            return Ok(None);
        }
        let in_place = store.test_files(StoreArea::Kept, id)?;
        let (Some(in_place), Some(baseline)) =
            (in_place.clone(), baseline(&audit, id, in_place.as_ref()))
        else {
            let help = format!(
                "`cargo keep accept --again {id}` restores it, and `cargo keep retire {id} \
                 --reason TEXT` approves its removal"
            );
            return Err(problem(
                format!("`{id}` is gone, or its record is, so there is no edit to keep"),
                help,
            ));
        };
        let old = &baseline.record.pin;
        let accepted = audit::accepted_test_files(&scope, id, old).ok();
        let placement = args.repoint(&old.placement);
        let draft = if drafted.contains(id) {
            read_draft(workspace, id, old, &placement, &snapshot.layout)?
        } else {
            None
        };
        if draft.is_some() {
            proposal.drafts.insert(id.clone());
        }
        let mut test_files = match draft.filter(|draft| Some(draft) != accepted.as_ref()) {
            Some(draft) if Some(&in_place) != accepted.as_ref() && draft != in_place => {
                return Err(problem(
                    format!("`{id}` was edited both in its draft and in .keep/tests/"),
                    "delete the draft, or make the two the same",
                ));
            }
            draft => draft.unwrap_or(in_place),
        };
        let is_as_accepted = |test_files: &TestFiles| {
            !has_changed && Some(test_files) == accepted.as_ref() && placement == old.placement
        };
        // A test that is named is also brought up to date with the files that it needs now.
        if is_as_accepted(&test_files) && ids.is_empty() {
            return Ok(None);
        }
        if let Some(collector) = SupportCollector::in_tree(snapshot, &placement) {
            collector.complete(&mut test_files)?;
        }
        if is_as_accepted(&test_files) {
            return Ok(None);
        }
        let pin = test_files.pin(placement, old.tests.clone(), old.writable.clone());
        Ok(Some(PendingEdit {
            id: id.clone(),
            heads: audit.heads(id).into_iter().cloned().collect(),
            baseline: baseline.clone(),
            accepted,
            test_files,
            pin,
        }))
    };
    let edits = collect_errors(choose_all(ids, audit.ids(), "kept test")?.iter().map(&mut find))?;
    proposal.edits = edits.into_iter().flatten().collect();
    Ok(proposal)
}

/// Records exactly what was proposed, whatever has happened to the files since.
fn record_edits(
    workspace: &Workspace<'_>,
    store: &LockedStore,
    audit: &Audit,
    proposal: &Proposal,
    approval: &Approval,
) -> Result<ActionLog> {
    let by = workspace.author()?;
    let mut records = Vec::new();
    let mut log = ActionLog::default();
    for (edit, review) in proposal.edits.iter().zip(&proposal.reviews) {
        let heads = unchanged_heads(audit, &edit.id, &edit.heads)?;
        let mut content =
            edit.baseline.record.followed_by(Action::Edit, &heads, by.clone(), approval.reason());
        content.deferred = audit
            .approved
            .get(&edit.id)
            .is_some_and(|all| !all.is_empty() && all.iter().all(|record| record.record.deferred));
        content.finding = Some(source::leading_doc_comment(&edit.test_files.source()))
            .filter(|words| !words.is_empty())
            .unwrap_or(content.finding);
        if let Some(witness) = &mut content.witness {
            // The lines at which it failed are lines of the old text.
            witness.failures.iter_mut().for_each(|failure| failure.line = None);
            if review.teeth == FailsOnBug::Proven {
                witness.failures = review.on_witness.clone();
            }
        }
        let content =
            RecordContent { pin: edit.pin.clone(), teeth: Some(review.teeth.clone()), ..content };
        records.push((edit.id.clone(), Record::seal(&edit.id, content)));
        log.step(StepKind::Approved, format!("the edit of `{}`", edit.id));
    }
    let signers_change = proposal.signers.as_ref().map(|change| {
        log.step(StepKind::Approved, format!("the change to {}", change.path));
        let from = audit.signers.as_ref().map(AllowedSigners::digest);
        SignersChange {
            from,
            to: proposal.new_signers.clone(),
            by,
            reason: approval.reason().to_owned(),
            signature: None,
        }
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

/// What an edit is measured against. Of two sides of a merge, it is the one that the files are not, so that
/// the reviewer sees what is given up.
fn baseline<'a>(audit: &'a Audit, id: &Id, in_place: Option<&TestFiles>) -> Option<&'a Record> {
    let differs = |record: &&Record| {
        in_place.is_some_and(|test_files| Digest::of(&test_files.test) != record.record.pin.sha256)
    };
    let approved = audit.approved.get(id)?;
    approved.iter().rfind(differs).or(approved.last()).or(audit.heads(id).pop())
}

impl KeepEditsArgs {
    fn repoint(&self, old: &BuildLocation) -> BuildLocation {
        let mut placement = old.clone();
        if let Some((_, name)) = self.rename_package.iter().find(|(from, _)| *from == old.package) {
            placement.package = name.clone();
        }
        if let Some((_, module)) =
            self.rename_module.iter().find(|(from, _)| Some(from) == old.module.as_ref())
        {
            let beside =
                path::join(path::parent(module.as_str()), path::file_name(old.path.as_str()));
            placement.path = beside.try_into().unwrap_or(placement.path);
            placement.module = Some(module.clone());
        }
        placement
    }
}

impl PendingEdit {
    fn pin_as_run(&mut self, snapshot: &Snapshot, result: &FileResult) -> Result<()> {
        let placement = self.pin.placement.clone();
        match result.not_run_reason() {
            Some(case) if case.status == Status::NotApplicable => {}
            Some(case) => {
                let said = if case.output.is_empty() { &case.message } else { &case.output };
                let help = format!(
                    "correct it, or restore it with `cargo keep accept --again {}`",
                    self.id
                );
                return Err(problem(
                    format!("the edited `{}` cannot be run:\n{said}", self.id),
                    help,
                ));
            }
            None => {
                let writable = pin_files_read(snapshot, &placement, &mut self.test_files, result)?;
                self.pin = self.test_files.pin(placement, result.names(), writable);
            }
        }
        Ok(())
    }

    fn diff(&self) -> String {
        let empty = TestFiles::default();
        let accepted = self.accepted.as_ref().unwrap_or(&empty);
        let gone = accepted.parts().filter(|(part, _)| self.test_files.get(*part).is_none());
        let parts = self
            .test_files
            .parts()
            .chain(gone)
            .map(|(part, _)| part)
            .filter(|part| accepted.get(*part) != self.test_files.get(*part));
        parts
            .map(|part| {
                diff::unified(
                    &StoreArea::Kept.path(&self.id, part),
                    accepted.get(part),
                    self.test_files.get(part),
                )
            })
            .collect()
    }

    fn remarks(&self) -> Vec<String> {
        let old = &self.baseline.record.pin;
        let new = &self.pin;
        let names: BTreeSet<&String> = new.tests.iter().collect();
        let mut remarks: Vec<String> = old
            .tests
            .iter()
            .filter(|name| !names.contains(name))
            .map(|name| format!("the test `{name}` no longer runs"))
            .collect();
        if old.placement.package != new.placement.package {
            remarks.push(format!(
                "it moves from package `{}` to `{}`",
                old.placement.package, new.placement.package
            ));
        }
        if let Some((from, to)) = old
            .placement
            .module
            .as_ref()
            .zip(new.placement.module.as_ref())
            .filter(|(from, to)| from != to)
        {
            remarks.push(format!("it moves from module {from} to {to}"));
        }
        remarks.extend(
            new.writable
                .iter()
                .filter(|file| !old.writable.contains(file))
                .map(|file| format!("it may write to {file}")),
        );
        if self.heads.len() > 1 {
            remarks.push("this joins the records from two sides of a merge".to_owned());
        }
        if self.accepted.is_none() {
            remarks.push(
                "the accepted text is not in this clone, so all of the new one is shown".to_owned(),
            );
        }
        remarks
    }
}
