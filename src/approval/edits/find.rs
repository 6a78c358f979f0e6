//! Finds the edits to kept tests, in `.keep/tests/` and in drafts, and says what each one changes.

use std::collections::BTreeSet;

use anyhow::Result;

use super::KeepEditsArgs;
use crate::approval::drafts::read_draft;
use crate::audit::trunk::Trunk;
use crate::audit::{self, signers};
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::id::{Id, choose_all};
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::path;
use crate::model::pin::{BuildLocation, Pin, StoreArea, TestFiles};
use crate::model::problem::{collect_errors, problem};
use crate::model::record::Record;
use crate::project::tree::Snapshot;
use crate::support::SupportCollector;
use crate::trust::Audit;
use crate::workspace::Workspace;

/// The changes that wait for an approval.
pub struct Proposal {
    pub edits: Vec<PendingEdit>,
    /// The change to `allowed_signers`, if there is one.
    pub signers: Option<PinChange>,
    pub new_signers: Option<Digest>,
    /// The drafts that were read, whether or not they were changed.
    pub drafts: BTreeSet<Id>,
}

pub struct PendingEdit {
    pub id: Id,
    pub heads: Vec<Record>,
    pub baseline: Record,
    /// The files as they were last approved, if this clone has them.
    pub accepted: Option<TestFiles>,
    pub test_files: TestFiles,
    pub pin: Pin,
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
    let find = |id: &Id| -> Result<Option<PendingEdit>> {
        let has_changed = audit.changes.iter().any(|change| change.id.as_ref() == Some(id));
        if !has_changed && !audit.kept.contains_key(id) {
            return Ok(None);
        }
        let in_place = store.test_files(StoreArea::Kept, id)?.ok_or_else(|| gone(id))?;
        let baseline = baseline(&audit, id, &in_place).ok_or_else(|| gone(id))?.clone();
        let old = &baseline.content.pin;
        let accepted = audit::accepted_test_files(&scope, id, old).ok();
        let placement = renamed(&old.placement, args);
        let read = || read_draft(workspace, id, old, &placement, &snapshot.layout);
        let draft = if drafted.contains(id) { read()? } else { None };
        if draft.is_some() {
            drafts.insert(id.clone());
        }
        let mut test_files = match draft.filter(|draft| Some(draft) != accepted.as_ref()) {
            Some(draft) if Some(&in_place) != accepted.as_ref() && draft != in_place => {
                let message = format!("`{id}` was edited both in its draft and in .keep/tests/");
                return Err(problem(message, "delete the draft, or make the two the same"));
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
        let heads = audit.heads(id).into_iter().cloned().collect();
        Ok(Some(PendingEdit { id: id.clone(), heads, baseline, accepted, test_files, pin }))
    };
    let edits = collect_errors(choose_all(ids, audit.ids(), "kept test")?.iter().map(find))?;
    Ok(Proposal { edits: edits.into_iter().flatten().collect(), signers, new_signers, drafts })
}

fn gone(id: &Id) -> anyhow::Error {
    let restore = format!("`cargo keep accept --again {id}` restores it");
    let help =
        format!("{restore}, and `cargo keep retire {id} --reason TEXT` approves its removal");
    problem(format!("`{id}` is gone, or its record is, so there is no edit to keep"), help)
}

/// The record that an edit is compared with. After a merge it is the side whose files are not in place, so
/// that the reviewer sees what is given up.
fn baseline<'a>(audit: &'a Audit, id: &Id, in_place: &TestFiles) -> Option<&'a Record> {
    let differs = |record: &&Record| Digest::of(&in_place.test) != record.content.pin.sha256;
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
        let new = &self.test_files;
        let removed = old.parts().filter(|(part, _)| new.get(*part).is_none());
        let parts = new.parts().chain(removed).map(|(part, _)| part);
        let diff_of = |part| {
            diff::unified(&StoreArea::Kept.path(&self.id, part), old.get(part), new.get(part))
        };
        parts.filter(|part| old.get(*part) != new.get(*part)).map(diff_of).collect()
    }

    /// The differences that no diff shows, such as a test name that is gone.
    pub fn remarks(&self) -> Vec<String> {
        let old = &self.baseline.content.pin;
        let new = &self.pin;
        let mut remarks = Vec::new();
        for name in old.tests.iter().filter(|name| !new.tests.contains(name)) {
            remarks.push(format!("the test `{name}` no longer runs"));
        }
        let from = &old.placement;
        let to = &new.placement;
        if from.package != to.package {
            remarks.push(format!("it moves from package `{}` to `{}`", from.package, to.package));
        }
        if let (Some(from), Some(to)) = (&from.module, &to.module)
            && from != to
        {
            remarks.push(format!("it moves from module {from} to {to}"));
        }
        for file in new.writable.iter().filter(|file| !old.writable.contains(file)) {
            remarks.push(format!("it may write to {file}"));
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
