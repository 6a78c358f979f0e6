//! The notice for a pin that lacks a file which its test needs, as one from an earlier release may.

use std::collections::BTreeSet;

use super::SupportCollector;
use crate::model::notice::{Notice, NoticeKind};
use crate::model::path::{self, RepoPath};
use crate::project::tree::Snapshot;
use crate::runner::Job;

/// The changed files that a test takes its expected values from, and that its pin does not hold.
pub fn unpinned_inputs(then: &Snapshot, now: &Snapshot, jobs: &[Job]) -> Vec<Notice> {
    let mut changed = now.differences(then);
    changed.retain(|file| !path::is_rust(file) && now.layout.is_test_data(file));
    let mut notices = Vec::new();
    for job in jobs.iter().filter(|_| !changed.is_empty()) {
        // The base has those that the change removed.
        let mut needed = BTreeSet::new();
        for collector in
            [then, now].iter().filter_map(|side| SupportCollector::in_tree(side, &job.placement))
        {
            let mut test_files = job.test_files.clone();
            // This fails only on a file that is too large to pin.
            let _ = collector.complete(&mut test_files);
            let new =
                test_files.files().filter(|file| !job.test_files.support.contains_key(file.path));
            needed.extend(new.map(|file| file.path.under(&collector.package.dir)));
        }
        // One more input in a directory of them takes nothing away.
        let matters = |file: &&RepoPath| then.files.is_file(file) || file.ends_with(".snap");
        for file in changed.iter().filter(|file| needed.contains(*file)).filter(matters) {
            notices.push(Notice {
                kind: NoticeKind::BuildChanged,
                rule: "unpinned-input".into(),
                path: file.in_workspace(&now.layout.workspace),
                line: None,
                message: format!(
                    "`{0}` depends on this file, which has changed and is not pinned; for a \
                     reviewer, to pin it: cargo keep approve {0}",
                    job.id
                ),
            });
        }
    }
    notices
}
