//! Runs edited tests on the working tree and on their bugs.

use anyhow::Result;

use super::find::PendingEdit;
use super::report::EditReview;
use crate::audit::trunk::Trunk;
use crate::in_place::TestIndex;
use crate::model::outcome::Environment;
use crate::model::pin::StoreArea;
use crate::model::problem::{collect_errors, problem};
use crate::model::test::{FileResult, Status};
use crate::project::tree::Snapshot;
use crate::prove::{OldCodeRunner, Subject, on_bugs};
use crate::runner::{Job, Purpose, Runner};
use crate::store::config::Config;
use crate::support::pin_files_read;
use crate::workspace::Workspace;

/// Runs each edit, brings its pin up to date with what it read, and returns the reviews in the order of
/// `edits`. It writes nothing to the project.
pub fn review_edits(
    workspace: &Workspace<'_>,
    runner: &Runner<'_>,
    config: &Config,
    snapshot: &Snapshot,
    trunk: &Trunk,
    edits: &mut [PendingEdit],
) -> Result<(Vec<EditReview>, Option<Environment>)> {
    if edits.is_empty() {
        return Ok((Vec::new(), None));
    }
    let job = |edit: &PendingEdit| {
        Job::unpinned(&edit.id, StoreArea::Kept, &edit.pin.placement, &edit.test_files)
    };
    let jobs: Vec<Job> = edits.iter().map(job).collect();
    let here = workspace.run_tests(runner, snapshot, config, &jobs, Purpose::Trial(1))?;
    let results = edits.iter_mut().zip(&here.files);
    collect_errors(results.map(|(edit, result)| edit.pin_as_run(snapshot, result)))?;

    let runner = OldCodeRunner { workspace, runner, config, today: &TestIndex::new(snapshot) };
    let mut on_bug =
        on_bugs(runner, trunk, &Vec::from_iter(edits.iter().map(PendingEdit::subject)))?;
    let review = |(edit, here): (&PendingEdit, FileResult)| {
        let on_bug = on_bug.remove(&edit.id)?;
        Some(EditReview {
            id: edit.id.clone(),
            diff: edit.diff(),
            renames: edit.renames(),
            remarks: edit.remarks(),
            here,
            fails_on_bug: on_bug.verdict,
            on_witness: on_bug.failures,
        })
    };
    Ok((edits.iter().zip(here.files).filter_map(review).collect(), Some(here.environment)))
}

impl PendingEdit {
    fn subject(&self) -> Subject<'_> {
        let record = &self.baseline.content;
        let job =
            |placement, test_files| Job::unpinned(&self.id, StoreArea::Kept, placement, test_files);
        let old = &record.pin.placement;
        // On older code, a copied file's package or module still has its old name.
        let new = if old.in_place.is_some() { &self.pin.placement } else { old };
        let accepted = self.accepted.as_ref().map(|accepted| job(old, accepted));
        Subject { job: job(new, &self.test_files), record, accepted }
    }

    fn pin_as_run(&mut self, snapshot: &Snapshot, result: &FileResult) -> Result<()> {
        let id = &self.id;
        match result.not_run_reason() {
            Some(result) if result.status == Status::NotApplicable => {}
            Some(result) => {
                let said = if result.output.is_empty() { &result.message } else { &result.output };
                return Err(problem(
                    format!("the edited `{id}` cannot be run:\n{said}"),
                    format!(
                        "correct it, or restore it with `cargo keep restore {id}`; `cargo keep \
                         retire {id} --reason TEXT` stops keeping it"
                    ),
                ));
            }
            None => {
                let mut placement = self.pin.placement.clone();
                let writable =
                    pin_files_read(snapshot, &mut placement, &mut self.test_files, result)?;
                self.pin = self.test_files.pin(placement, result.names(), writable);
            }
        }
        Ok(())
    }
}
