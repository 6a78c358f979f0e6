//! Runs edited tests on the working tree and on their witnesses.

use anyhow::Result;

use super::find::PendingEdit;
use super::report::EditReview;
use crate::model::outcome::Environment;
use crate::model::pin::{StoreArea, TestFiles};
use crate::model::problem::{collect_errors, problem};
use crate::model::record::{FailsOnBug, Witness};
use crate::model::test::{FileResult, Status};
use crate::project::tree::Snapshot;
use crate::prove::{OnWitness, fails_on_bug, on_witnesses};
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

    let edited = edits.iter().map(|edit| edit.on_witness(&edit.test_files));
    let mut there = on_witnesses(workspace, runner, config, edited.collect())?;
    // The bug may lie in something that the witness does not hold, such as a dependency outside the
    // repository. An edit is blamed for passing only if the accepted test does not pass there too.
    let originals = edits
        .iter()
        .filter(|edit| fails_on_bug(edit.witness(), &there[&edit.id]) == FailsOnBug::Toothless)
        .filter_map(|edit| Some(edit.on_witness(edit.accepted.as_ref()?)));
    let originals = on_witnesses(workspace, runner, config, originals.collect())?;
    for edit in edits.iter() {
        let was_forced = edit.baseline.content.teeth == Some(FailsOnBug::Toothless);
        if let Some(OnWitness::Ran(original)) = originals.get(&edit.id)
            && !original.is_red()
            && !was_forced
        {
            let why = "the accepted test passes on its witness too";
            there.insert(edit.id.clone(), OnWitness::NotRun(why.into()));
        }
    }

    let review = |(edit, here): (&PendingEdit, FileResult)| EditReview {
        id: edit.id.clone(),
        diff: edit.diff(),
        remarks: edit.remarks(),
        here,
        fails_on_bug: fails_on_bug(edit.witness(), &there[&edit.id]),
        on_witness: match &there[&edit.id] {
            OnWitness::Ran(result) => result.failures(),
            OnWitness::NotRun(_) => Vec::new(),
        },
    };
    Ok((edits.iter().zip(here.files).map(review).collect(), Some(here.environment)))
}

impl PendingEdit {
    fn witness(&self) -> Option<&Witness> {
        self.baseline.content.witness.as_ref()
    }

    /// The job that runs `test_files` on the witness, where a package or module still has its old name.
    fn on_witness(&self, test_files: &TestFiles) -> (Job, Option<&Witness>) {
        let placement = &self.baseline.content.pin.placement;
        (Job::unpinned(&self.id, StoreArea::Kept, placement, test_files), self.witness())
    }

    fn pin_as_run(&mut self, snapshot: &Snapshot, result: &FileResult) -> Result<()> {
        let id = &self.id;
        match result.not_run_reason() {
            Some(result) if result.status == Status::NotApplicable => {}
            Some(result) => {
                let said = if result.output.is_empty() { &result.message } else { &result.output };
                return Err(problem(
                    format!("the edited `{id}` cannot be run:\n{said}"),
                    format!("correct it, or restore it with `cargo keep accept --again {id}`"),
                ));
            }
            None => {
                let placement = self.pin.placement.clone();
                let writable = pin_files_read(snapshot, &placement, &mut self.test_files, result)?;
                self.pin = self.test_files.pin(placement, result.names(), writable);
            }
        }
        Ok(())
    }
}
