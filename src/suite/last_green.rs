//! Compares the suite with its latest green run, when no base is given.

use anyhow::Result;

use super::compare::{self, SuiteDifference, SuiteSide};
use super::old_tests::OldTests;
use crate::model::digest::Digest;
use crate::model::mode::Mode;
use crate::model::notice::Notice;
use crate::model::path::{self, RepoPath};
use crate::model::suite::SuiteRun;
use crate::model::test::TestId;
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

pub struct LastGreen {
    tree: Snapshot,
    /// Each test, and whether it was ignored.
    pub tests: Vec<(TestId, bool)>,
}

impl LastGreen {
    pub fn load(workspace: &Workspace<'_>, config: &Config, suite: &Suite) -> Result<Option<Self>> {
        let Some(green) = workspace.runs().last_green(&selection(workspace, suite)?)? else {
            return Ok(None);
        };
        let as_file = |bytes: Vec<u8>| (Mode::File, bytes);
        let changes = green.changed.into_iter().map(|(file, bytes)| (file, bytes.map(as_file)));
        // Its commit may have been rebased away and collected since.
        let tree = workspace.snapshot(&Tree::Patched(green.head, changes.collect()), config).ok();
        Ok(tree.map(|tree| Self { tree, tests: green.tests }))
    }

    /// Compares it with the tree `now`, which lists `tests`.
    pub fn compare(&self, now: &Snapshot, tests: &[(TestId, bool)]) -> SuiteDifference {
        compare::of_listed(
            [&self.tree, now],
            [&self.tests, tests],
            &compare::changed_files(&self.tree, now),
        )
    }

    /// `guess` is the comparison that holds if the same tests are listed.
    pub fn notices(
        &self,
        now: SuiteSide<'_>,
        guess: SuiteDifference,
        config: &Config,
    ) -> Result<Vec<Notice>> {
        let listed = now.run.listed();
        let mut difference =
            if listed == self.tests { guess } else { self.compare(now.snapshot, &listed) };
        compare::forget_red_losses(&mut difference, &self.tree, now);
        let mut notices = Vec::from_iter(difference.lost.iter().map(compare::as_notice));
        if !difference.weaker.is_empty() {
            let old_tests = OldTests::find(&self.tree, now.snapshot, &config.suite, None)?;
            notices.extend(old_tests.notices(difference.weaker));
        }
        for notice in &mut notices {
            notice.message.insert_str(0, "since the last green run: ");
        }
        Ok(notices)
    }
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
