//! Reviewing and approving edits to kept tests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::approve::{Consent, unchanged_heads};
use super::gather::Gatherer;
use super::teeth::teeth;
use super::{Workspace, choose_all, trial};
use crate::audit::trunk::Trunk;
use crate::audit::{self, Audit, signers};
use crate::lints::diff;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::manifest::SignersChange;
use crate::model::notice::{Change, ChangeKind};
use crate::model::path::{self, RelPath};
use crate::model::pin::{Pin, Placement, StoreArea, TestFiles};
use crate::model::problem::{collect_errors, problem};
use crate::model::record::{Action, Content, FailsOnBug, Record};
use crate::model::report::{ActionLog, EditReview};
use crate::model::verdict::{Environment, FileResult, Status};
use crate::project::source;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::{Job, Purpose};
use crate::store::config::Config;

#[derive(Default)]
pub struct EditRequest {
    pub ids: Vec<String>,
    /// Old and new names.
    pub packages: Vec<(String, String)>,
    /// Old and new paths, from their package.
    pub modules: Vec<(RelPath, RelPath)>,
}

/// Edits that wait for a yes.
#[derive(Default)]
pub struct Proposal {
    pub reviews: Vec<EditReview>,
    pub signers: Option<Change>,
    pub environment: Option<Environment>,
    /// In the order of `reviews`.
    edits: Vec<Edit>,
    new_signers: Option<Digest>,
    /// The drafts that were read, whether or not they were changed.
    drafts: BTreeMap<Id, TestFiles>,
}

struct Edit {
    id: Id,
    heads: Vec<Record>,
    baseline: Record,
    /// The files as they were last approved, if they can still be had.
    accepted: Option<TestFiles>,
    test_files: TestFiles,
    pin: Pin,
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        self.reviews.is_empty() && self.signers.is_none()
    }
}

impl Workspace<'_> {
    /// Finds the edits, and runs each here and on its witness. It writes nothing to the project.
    pub fn propose_edits(&self, request: &EditRequest) -> Result<Proposal> {
        let (runner, config, trunk) = (self.runner()?, Config::load(&self.store)?, self.trunk()?);
        let snapshot = self.snapshot(&Tree::Working, &config)?;
        let mut proposal = self.find_edits(request, &trunk, &snapshot)?;
        if proposal.edits.is_empty() {
            return Ok(proposal);
        }
        let job = |edit: &Edit, placement: &Placement, test_files: &TestFiles| {
            Job::unpinned(&edit.id, StoreArea::Kept, placement, test_files)
        };
        let jobs: Vec<Job> = proposal
            .edits
            .iter()
            .map(|edit| job(edit, &edit.pin.placement, &edit.test_files))
            .collect();
        let here = self.run(&runner, &snapshot, &config, &jobs, Purpose::Trial(1))?;
        collect_errors(
            proposal
                .edits
                .iter_mut()
                .zip(&here.files)
                .map(|(edit, result)| edit.pin_as_run(&snapshot, result)),
        )?;

        // On the witness, a package or module still has its old name.
        let on_witness = |edit: &'_ Edit, test_files: &TestFiles| {
            job(edit, &edit.baseline.record.pin.placement, test_files)
        };
        let edited = proposal.edits.iter().map(|edit| {
            (on_witness(edit, &edit.test_files), edit.baseline.record.witness.as_ref())
        });
        let mut there = self.on_witnesses(&runner, &config, edited.collect())?;
        // The bug may lie in something that the witness does not hold, such as a dependency outside the
        // repository. An edit is blamed for passing only if the accepted test does not pass there too.
        let passing = proposal.edits.iter().filter(|edit| {
            teeth(edit.baseline.record.witness.as_ref(), &there[&edit.id]) == FailsOnBug::Toothless
        });
        let originals = passing.filter_map(|edit| {
            Some((on_witness(edit, edit.accepted.as_ref()?), edit.baseline.record.witness.as_ref()))
        });
        for (id, result) in self.on_witnesses(&runner, &config, originals.collect())? {
            let was_forced = proposal.edits.iter().any(|edit| {
                edit.id == id && edit.baseline.record.teeth == Some(FailsOnBug::Toothless)
            });
            if result.is_ok_and(|result| !result.is_red()) && !was_forced {
                there.insert(id, Err("the accepted test passes on its witness too".into()));
            }
        }

        let review = |(edit, here): (&Edit, FileResult)| EditReview {
            id: edit.id.clone(),
            diff: edit.diff(),
            remarks: edit.remarks(),
            here,
            teeth: teeth(edit.baseline.record.witness.as_ref(), &there[&edit.id]),
            on_witness: there[&edit.id].as_ref().map(FileResult::failures).unwrap_or_default(),
        };
        proposal.reviews = proposal.edits.iter().zip(here.files).map(review).collect();
        proposal.environment = Some(here.environment);
        Ok(proposal)
    }

    fn find_edits(
        &self,
        request: &EditRequest,
        trunk: &Trunk,
        snapshot: &Snapshot,
    ) -> Result<Proposal> {
        let (audit, _lock) = self.audit(trunk)?;
        let (scope, mut proposal) = (self.scope(trunk), Proposal::default());
        proposal.signers = audit
            .changes
            .iter()
            .find(|change| change.kind == ChangeKind::SignersChanged && request.ids.is_empty())
            .cloned();
        proposal.new_signers = signers::own_list(&scope)?.map(Digest::of);
        let drafted = self.store.drafts()?;
        let mut find = |id: &Id| -> Result<Option<Edit>> {
            let has_changed = audit.changes.iter().any(|change| change.id.as_ref() == Some(id));
            if !has_changed && !audit.kept.contains_key(id) {
                return Ok(None);
            }
            let in_place = self.store.test_files(StoreArea::Kept, id)?;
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
            let placement = request.repoint(&old.placement);
            let draft = if drafted.contains(id) {
                self.read_draft(id, old, &placement, &snapshot.layout)?
            } else {
                None
            };
            proposal.drafts.extend(draft.clone().map(|draft| (id.clone(), draft)));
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
            if is_as_accepted(&test_files) && request.ids.is_empty() {
                return Ok(None);
            }
            if let Some(gatherer) = Gatherer::in_tree(snapshot, &placement) {
                gatherer.complete(&mut test_files)?;
            }
            if is_as_accepted(&test_files) {
                return Ok(None);
            }
            let pin = test_files.pin(placement, old.tests.clone(), old.writable.clone());
            Ok(Some(Edit {
                id: id.clone(),
                heads: audit.heads(id).into_iter().cloned().collect(),
                baseline: baseline.clone(),
                accepted,
                test_files,
                pin,
            }))
        };
        let edits = collect_errors(
            choose_all(&request.ids, audit.ids(), "kept test")?.iter().map(&mut find),
        )?;
        proposal.edits = edits.into_iter().flatten().collect();
        Ok(proposal)
    }

    /// Records exactly what was proposed, whatever has happened to the files since.
    pub fn approve_edits(&self, proposal: &Proposal, consent: &Consent) -> Result<ActionLog> {
        let trunk = self.trunk()?;
        let (audit, _lock) = self.audit(&trunk)?;
        let (by, mut records, mut done) = (self.author()?, Vec::new(), ActionLog::default());
        for (edit, review) in proposal.edits.iter().zip(&proposal.reviews) {
            let heads = unchanged_heads(&audit, &edit.id, &edit.heads)?;
            let mut content =
                edit.baseline.record.followed_by(Action::Edit, &heads, by.clone(), &consent.reason);
            content.deferred = audit.approved.get(&edit.id).is_some_and(|all| {
                !all.is_empty() && all.iter().all(|record| record.record.deferred)
            });
            content.finding = Some(source::finding(&edit.test_files.source()))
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
                Content { pin: edit.pin.clone(), teeth: Some(review.teeth.clone()), ..content };
            records.push((edit.id.clone(), Record::seal(&edit.id, content)));
            done.step("Approved", format!("the edit of `{}`", edit.id));
        }
        let signers_change = proposal.signers.as_ref().map(|change| {
            done.step("Approved", format!("the change to {}", change.path));
            let from = audit.signers.as_ref().map(signers::Signers::digest);
            SignersChange {
                from,
                to: proposal.new_signers.clone(),
                by,
                reason: consent.reason.clone(),
                signature: None,
            }
        });
        if !proposal.is_empty() {
            let manifest = audit.repaired(proposal.edits.iter().map(|edit| &edit.id));
            let manifest =
                self.sign(&audit, &trunk, manifest, &mut records, signers_change, consent)?;
            for edit in &proposal.edits {
                self.ledger.add_test_files(&edit.test_files)?;
                self.store.save_test_files(StoreArea::Kept, &edit.id, &edit.test_files)?;
            }
            self.record(manifest, &records)?;
        }
        self.discard_drafts(&audit, &proposal.drafts.keys().cloned().collect(), &mut done)?;
        Ok(done)
    }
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

impl EditRequest {
    fn repoint(&self, old: &Placement) -> Placement {
        let mut placement = old.clone();
        if let Some((_, name)) = self.packages.iter().find(|(from, _)| *from == old.package) {
            placement.package = name.clone();
        }
        if let Some((_, module)) =
            self.modules.iter().find(|(from, _)| Some(from) == old.module.as_ref())
        {
            let beside =
                path::join(path::parent(module.as_str()), path::file_name(old.path.as_str()));
            placement.path = beside.try_into().unwrap_or(placement.path);
            placement.module = Some(module.clone());
        }
        placement
    }
}

impl Edit {
    fn pin_as_run(&mut self, snapshot: &Snapshot, result: &FileResult) -> Result<()> {
        let placement = self.pin.placement.clone();
        match result.obstacle() {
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
                let writable = trial::absorb(snapshot, &placement, &mut self.test_files, result)?;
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
        let (old, new) = (&self.baseline.record.pin, &self.pin);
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
        remarks.extend(
            (self.heads.len() > 1)
                .then(|| "this joins the records from two sides of a merge".to_owned()),
        );
        remarks.extend(self.accepted.is_none().then(|| {
            "the accepted text is not in this clone, so all of the new one is shown".to_owned()
        }));
        remarks
    }
}
