//! A test whose accepted helpers no longer build runs with the project's, which nobody approved. Its pass counts
//! once it has been seen to fail on its bug with those.

use std::collections::BTreeMap;

use anyhow::Result;

use super::bug::{Subject, on_bugs};
use super::old_code::OldCodeRunner;
use crate::audit::trunk::Trunk;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::path::{self, RepoPath};
use crate::model::problem::count;
use crate::model::record::FailsOnBug;
use crate::model::test::{FileResult, Status};
use crate::os::cache;
use crate::project::tree::Snapshot;
use crate::runner::Job;
use crate::trust::Audit;

/// Fails each pass in `results` that its new helpers would give on the bug too, and returns a notice for each
/// file with tests about which nothing can be shown.
pub fn confirm_new_helpers(
    runner: OldCodeRunner<'_>,
    trunk: &Trunk,
    audit: &Audit,
    results: &mut [FileResult],
) -> Result<Vec<Notice>> {
    let cache_path = runner.workspace.checkout.runs.join("proven-helpers");
    let Snapshot { files, layout, .. } = runner.today.snapshot;
    // A proof holds until the helpers change, or anything that they might read or have become.
    let key = |result: &FileResult| {
        let kept = &audit.kept[&result.id];
        let dir = layout.dir_of(&kept.pin().placement.package);
        let had_helpers =
            Vec::from_iter(kept.test_files.helpers().map(|(path, _)| path.under(&dir)));
        let inputs = files.iter().filter(|(file, _)| {
            had_helpers.contains(file)
                || file.is_within(&dir) && !(path::is_rust(file) && layout.is_product(file))
        });
        let inputs = Vec::from_iter(inputs.map(|(file, entry)| (file, &entry.id)));
        Digest::of_json(&(&kept.head.hash, &result.new_helpers, inputs))
    };
    let mut doubtful =
        Vec::from_iter(results.iter_mut().filter(|it| it.new_helpers.is_some() && !it.is_red()));
    if doubtful.is_empty() {
        return Ok(Vec::new());
    }
    let mut proven: BTreeMap<Id, Digest> = cache::load(&cache_path).unwrap_or_default();
    doubtful.retain(|result| proven.get(&result.id) != Some(&key(result)));
    let subjects = Vec::from_iter(doubtful.iter().map(|result| {
        let kept = &audit.kept[&result.id];
        let accepted = Job::kept(&result.id, kept.pin(), kept.test_files.clone());
        let job = Job { uses_project_helpers: true, ..accepted.clone() };
        Subject { job, record: &kept.head.content, accepted: Some(accepted) }
    }));
    let outcomes = on_bugs(runner, trunk, &subjects)?;
    let approve = |ids: &[Id]| {
        let ids = Vec::from_iter(ids.iter().map(Id::as_str)).join(" ");
        format!("for a reviewer, to approve them: cargo keep approve {ids}")
    };
    let mut unproven = BTreeMap::<_, (&str, Vec<Id>)>::new();
    for result in doubtful {
        let id = result.id.clone();
        match &outcomes[&id].verdict {
            FailsOnBug::Proven => drop(proven.insert(id, key(result))),
            FailsOnBug::Toothless => {
                let fact = "its helpers have changed so that it passes with its bug put back";
                for test in &mut result.tests {
                    test.status = Status::Tampered;
                    test.message = format!("{fact}\n{}", approve(std::slice::from_ref(&id)));
                }
            }
            FailsOnBug::Unproven { why } => {
                let placement = &audit.kept[&id].pin().placement;
                let file = placement.path.under(&layout.dir_of(&placement.package));
                unproven.entry(file).or_insert((why, Vec::new())).1.push(id);
            }
        }
    }
    cache::save(&cache_path, &proven)?;
    let notice = |(file, (why, ids)): (RepoPath, (&str, Vec<Id>))| {
        let message = format!(
            "{} here ran with the project's helpers, since the accepted ones no longer build, and \
             could not be tried on a bug with those\n`{}`: {why}\n{}",
            count(ids.len(), "kept test"),
            ids[0],
            approve(&ids)
        );
        Notice::new(
            NoticeKind::SupportChanged,
            "unproven",
            file.in_workspace(&layout.workspace),
            message,
        )
    };
    Ok(unproven.into_iter().map(notice).collect())
}
