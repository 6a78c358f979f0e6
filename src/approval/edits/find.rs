//! Finds the edits to kept tests, in the project, in `.keep/tests/` and in drafts, and says what each one changes.

use std::collections::BTreeSet;

use anyhow::Result;

use super::KeepEditsArgs;
use crate::approval::drafts::read_draft;
use crate::audit::trunk::Trunk;
use crate::audit::{self, signers};
use crate::in_place::{Located, TestIndex, capture, locate};
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::names::choose_all;
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::path;
use crate::model::pin::{BuildLocation, Pin, StoreArea, SupportFile, TestFiles};
use crate::model::problem::{collect_errors, problem};
use crate::model::record::Record;
use crate::project::source::shape::Code;
use crate::project::tree::Snapshot;
use crate::support::SupportCollector;
use crate::trust::{Audit, Unverified};
use crate::ui::records::record_in_words;
use crate::workspace::Workspace;

/// The changes that wait for an approval.
pub struct Proposal {
    pub edits: Vec<PendingEdit>,
    /// The change to `allowed_signers`, if there is one.
    pub signers: Option<PinChange>,
    pub new_signers: Option<Digest>,
    /// The drafts that were read, whether or not they were changed.
    pub drafts: BTreeSet<Id>,
    /// The retirements that cannot be verified here, and so can be countersigned.
    pub retirements: Vec<(Id, Record)>,
}

pub struct PendingEdit {
    pub id: Id,
    pub heads: Vec<Record>,
    pub baseline: Record,
    /// The files as they were last approved, if this clone has them.
    pub accepted: Option<TestFiles>,
    pub test_files: TestFiles,
    pub pin: Pin,
    /// The approvals since `baseline` that cannot be verified here, which this one countersigns.
    pub unverified: Vec<Record>,
    /// The findings of its records that were edited by hand.
    written_findings: Vec<String>,
}

pub fn find_edits(
    workspace: &Workspace<'_>,
    ids: &[String],
    args: &KeepEditsArgs,
    trunk: &Trunk,
    snapshot: &Snapshot,
) -> Result<Proposal> {
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let scope = workspace.scope(&store, trunk);
    let signers = audit.changes.iter().find(|change| change.kind == ChangeKind::SignersChanged);
    let signers = signers.filter(|_| ids.is_empty()).cloned();
    let new_signers = signers::own_list(&scope)?.map(|list| list.digest());
    let drafted = store.drafts()?;
    let mut drafts = BTreeSet::new();
    let index = TestIndex::new(snapshot);
    let written_findings = |id: &Id| {
        let edited = audit
            .manifest
            .tests
            .get(id)
            .into_iter()
            .flat_map(|entry| &entry.0)
            .filter(|record| !record.is_intact(id));
        Vec::from_iter(edited.map(|record| record.content.finding.clone()))
    };
    let find = |id: &Id| -> Result<Option<PendingEdit>> {
        let has_changed = audit.changes.iter().any(|change| change.id.as_ref() == Some(id));
        if !has_changed && !audit.kept.contains_key(id) {
            return Ok(None);
        }
        let stored = store.test_files(StoreArea::Kept, id)?.ok_or_else(|| gone(id))?;
        let baseline = baseline(&audit, id, &stored).ok_or_else(|| gone(id))?.clone();
        let old = &baseline.content.pin;
        let accepted = audit::accepted_test_files(&scope, id, old).ok();
        let heads = audit.heads(id).into_iter().cloned().collect();
        if old.placement.in_place.is_some() {
            // A test that is named is brought up to date even if it has only moved, grown or got new helpers.
            if !has_changed && ids.is_empty() {
                return Ok(None);
            }
            let (test_files, placement) =
                recapture(&index, id, old, accepted.as_ref().unwrap_or(&stored))?;
            let pin = test_files.pin(placement, old.tests.clone(), old.writable.clone());
            let edit = PendingEdit {
                id: id.clone(),
                heads,
                baseline: baseline.clone(),
                accepted,
                test_files,
                pin,
                unverified: Vec::new(),
                written_findings: written_findings(id),
            };
            return Ok(Some(edit).filter(|edit| has_changed || edit.pin != *old));
        }
        let placement = renamed(&old.placement, args);
        let read = || read_draft(workspace, id, old, &placement, &snapshot.layout);
        let draft = if drafted.contains(id) { read()? } else { None };
        if draft.is_some() {
            drafts.insert(id.clone());
        }
        let mut test_files = match draft.filter(|draft| Some(draft) != accepted.as_ref()) {
            Some(draft) if Some(&stored) != accepted.as_ref() && draft != stored => {
                let message = format!("`{id}` was edited both in its draft and in .keep/tests/");
                return Err(problem(message, "delete the draft, or make the two the same"));
            }
            draft => draft.unwrap_or(stored),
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
            heads,
            baseline,
            accepted,
            test_files,
            pin,
            unverified: Vec::new(),
            written_findings: written_findings(id),
        }))
    };
    let chosen = choose_all(ids, &audit.names(audit.ids()), "kept test")?;
    let found = collect_errors(chosen.iter().map(find))?;
    // Approving one's own edit must not approve someone else's along with it.
    let countersigns = !ids.is_empty() || signers.is_none() && found.iter().all(Option::is_none);
    let mut edits = Vec::new();
    let mut retirements = Vec::new();
    for (id, edit) in chosen.iter().zip(found) {
        let Some(Unverified { approvals, since }) =
            audit.unverified.get(id).filter(|_| countersigns || edit.is_some())
        else {
            edits.extend(edit);
            continue;
        };
        // What the reviewer reads and proves is all that has happened since the last record that is trusted.
        let kept = audit.kept.get(id).map(|kept| (kept.test_files.clone(), kept.pin().clone()));
        match edit.map(|edit| (edit.test_files, edit.pin)).or(kept) {
            Some((test_files, pin)) => edits.push(PendingEdit {
                id: id.clone(),
                heads: audit.heads(id).into_iter().cloned().collect(),
                baseline: since.clone(),
                accepted: audit::accepted_test_files(&scope, id, since.pin()).ok(),
                test_files,
                pin,
                unverified: approvals.clone(),
                written_findings: written_findings(id),
            }),
            None => retirements.extend(audit.baseline(id).map(|head| (id.clone(), head.clone()))),
        }
    }
    Ok(Proposal { edits, signers, new_signers, drafts, retirements })
}

/// Reads a test that is kept in place as the project has it now, with the files that were pinned with it.
fn recapture(
    index: &TestIndex<'_>,
    id: &Id,
    old: &Pin,
    accepted: &TestFiles,
) -> Result<(TestFiles, BuildLocation)> {
    let site = match locate(index, &old.placement, &accepted.source()) {
        Located::Unreadable(file) => {
            let message = format!("{file} does not parse, so `{id}` cannot be found in it");
            return Err(problem(
                message,
                "correct that first; `cargo check --tests` shows the error",
            ));
        }
        located => located.site().ok_or_else(|| gone(id))?,
    };
    let package = site.krate.package;
    let mut features = old.placement.features.clone();
    features.retain(|feature| feature.contains('/') || package.has_feature(feature));
    let (mut test_files, mut placement) = capture(index, site, &features)?;
    placement.platform = placement.platform.or(old.placement.platform.clone());
    if let Some((new, old)) = placement.in_place.as_mut().zip(old.placement.in_place.clone()) {
        (new.fixtures, new.fixed_by) = (old.fixtures, old.fixed_by);
    }
    for file in accepted.files() {
        if let Some((mode, bytes)) = index.snapshot.files.version(&file.path.under(&package.dir))? {
            test_files.insert_file(file.path, mode, bytes);
        }
    }
    SupportCollector { snapshot: index.snapshot, package, placement: &placement, origin: None }
        .complete(&mut test_files)?;
    Ok((test_files, placement))
}

fn gone(id: &Id) -> anyhow::Error {
    let restore = format!("`cargo keep restore {id}` restores it");
    let help =
        format!("{restore}, and `cargo keep retire {id} --reason TEXT` approves its removal");
    problem(format!("`{id}` is gone, or its record is, so there is no edit to keep"), help)
}

/// The record that an edit is compared with. After a merge it is the side whose files are not in place, so
/// that the reviewer sees what is given up.
fn baseline<'a>(audit: &'a Audit, id: &Id, stored: &TestFiles) -> Option<&'a Record> {
    let differs = |record: &&Record| Digest::of(&stored.test) != record.content.pin.sha256;
    let approved = audit.approved.get(id)?;
    approved.iter().rfind(differs).or(approved.last()).or(audit.heads(id).pop())
}

/// Applies `--rename-package` and `--rename-module` to a placement.
fn renamed(old: &BuildLocation, args: &KeepEditsArgs) -> BuildLocation {
    let mut placement = old.clone();
    if let Some((_, name)) = args.rename_package.iter().find(|(from, _)| *from == old.package) {
        placement.package = name.clone();
    }
    let moved = args.rename_module.iter().find(|(from, _)| Some(from) == old.module.as_ref());
    if let Some((_, module)) = moved {
        let beside = path::join(path::parent(module.as_str()), path::file_name(old.path.as_str()));
        placement.path = beside.try_into().unwrap_or(placement.path);
        placement.module = Some(module.clone());
    }
    placement
}

impl PendingEdit {
    pub fn diff(&self) -> String {
        let empty = TestFiles::default();
        let old = self.accepted.as_ref().unwrap_or(&empty);
        diff::of_test(&self.id, &self.pin.placement, old, &self.test_files)
    }

    /// The old and new spelling of each name that changed, if that is all that the edit does.
    pub fn renames(&self) -> Option<BTreeSet<(String, String)>> {
        let old = self.accepted.as_ref()?;
        let new = &self.test_files;
        let is_data = |file: &SupportFile<'_>| !path::is_rust(file.path.as_str());
        let [old_code, new_code] = [old, new].map(|files| Code::of(&files.sources().concat()));
        let renames = new_code.renames_from(&old_code).filter(|renames| !renames.is_empty())?;
        old.files().filter(is_data).eq(new.files().filter(is_data)).then_some(renames)
    }

    /// The differences that no diff shows, such as a test name that is gone.
    pub fn remarks(&self) -> Vec<String> {
        let old = &self.baseline.content.pin;
        let new = &self.pin;
        let countersigned = |record| format!("this countersigns the {}", record_in_words(record));
        let mut remarks = Vec::from_iter(self.unverified.iter().map(countersigned));
        for name in old.tests.iter().filter(|name| !new.tests.contains(name)) {
            remarks.push(format!("the test `{name}` no longer runs"));
        }
        let from = &old.placement;
        let to = &new.placement;
        if from.package != to.package {
            remarks.push(format!("it moves from package `{}` to `{}`", from.package, to.package));
        }
        if let (Some(old), Some(new)) = (&from.in_place, &to.in_place) {
            if (&from.path, &old.name) != (&to.path, &new.name) {
                remarks.push(format!(
                    "it was `{}` in {}, and is `{}` in {}",
                    old.name, from.path, new.name, to.path
                ));
            }
            let added = new.conditions.iter().filter(|it| !old.conditions.contains(it));
            remarks.extend(added.map(|condition| format!("it is now under `{condition}`")));
        }
        if let (Some(from), Some(to)) = (&from.module, &to.module)
            && from != to
        {
            remarks.push(format!("it moves from module {from} to {to}"));
        }
        for file in new.writable.iter().filter(|file| !old.writable.contains(file)) {
            remarks.push(format!("it may write to {file}"));
        }
        let finding = &self.baseline.content.finding;
        for altered in self.written_findings.iter().filter(|it| *it != finding) {
            let now = format!(
                "its finding was altered in the manifest, which an approval does not keep\n- {finding}\n+ {altered}"
            );
            remarks.push(now);
        }
        if self.heads.len() > 1 {
            remarks.push("this joins the records from two sides of a merge".into());
        }
        if self.accepted.is_none() {
            let remark = "the accepted text is not in this clone, so all of the new one is shown";
            remarks.push(remark.into());
        }
        remarks
    }
}
