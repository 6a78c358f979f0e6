//! Compares the suite with its latest green run, when no base is given.

use anyhow::Result;

use super::compare::{self, SuiteSide};
use super::old_tests::OldTests;
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::notice::Notice;
use crate::model::path::{self, RepoPath};
use crate::model::suite::SuiteRun;
use crate::project::tree::{Snapshot, Tree};
use crate::runner::Suite;
use crate::store::config::Config;
use crate::store::runs::GreenSuite;
use crate::workspace::Workspace;

/// Makes the key of a green run. Each branch has its own, since switching to another is not an edit.
fn selection(workspace: &Workspace<'_>, suite: &Suite) -> Result<Digest> {
    let branch = workspace.project.git.as_ref().map(|git| git.branch()).transpose()?;
    Ok(Digest::of_json(&(suite, branch)))
}

pub fn notices(
    workspace: &Workspace<'_>,
    now: SuiteSide<'_>,
    config: &Config,
    suite: &Suite,
) -> Result<Vec<Notice>> {
    let Some(green) = workspace.runs().last_green(&selection(workspace, suite)?)? else {
        return Ok(Vec::new());
    };
    let as_file = |bytes: Vec<u8>| (Mode::File, bytes);
    let changes = green.changed.into_iter().map(|(file, bytes)| (file, bytes.map(as_file)));
    // Its commit may have been rebased away and collected since.
    let Ok(then) = workspace.snapshot(&Tree::Patched(green.head, changes.collect()), config) else {
        return Ok(Vec::new());
    };
    let difference = compare::of_sources(&then, &green.tests, now);
    let mut notices = Vec::from_iter(difference.lost.iter().map(compare::as_notice));
    if !difference.weaker.is_empty() {
        notices.extend(
            OldTests::find(&then, now.snapshot, &config.suite, None)?.notices(difference.weaker),
        );
    }
    for notice in &mut notices {
        notice.message.insert_str(0, "since the last green run: ");
    }
    Ok(notices)
}

pub fn remember(
    workspace: &Workspace<'_>,
    snapshot: &Snapshot,
    run: &SuiteRun,
    config: &Config,
    suite: &Suite,
) -> Result<()> {
    let committed = workspace.committed(snapshot, config)?;
    let bears_on_tests =
        |file: &RepoPath| path::is_rust(file) || file.ends_with(".toml") || file.ends_with(".snap");
    let with_bytes = |file: RepoPath| snapshot.files.read(&file).map(|bytes| (file, bytes));
    let changed = snapshot.differences(&committed).into_iter().filter(bears_on_tests);
    let changed = changed.map(with_bytes).collect::<Result<_>>()?;
    let green = GreenSuite { head: snapshot.head.clone(), changed, tests: run.listed() };
    workspace.runs().save_green(&selection(workspace, suite)?, &green)
}
