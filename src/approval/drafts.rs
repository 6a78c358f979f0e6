//! Drafts: copies of kept tests in their package's `tests/`, where an editor, `cargo test` and an agent can
//! work on them while the pins stay as they are.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::check::{self, CheckArgs, CheckedFile};
use crate::in_place::TestIndex;
use crate::model::id::Id;
use crate::model::mode::Mode;
use crate::model::names::choose_all;
use crate::model::path::{self, PackagePath, RepoPath};
use crate::model::pin::{BuildLocation, Pin, TestFileRef, TestFiles};
use crate::model::problem::problem;
use crate::model::test::{Status, TestResult};
use crate::os::user_file::{self, Seen};
use crate::os::{file, text};
use crate::project::cargo::layout::Layout;
use crate::project::tree::{FileEdits, changes};
use crate::store::{KeepFiles, LockedStore};
use crate::trust::Audit;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::{TestPlace, Workspace};

/// Put drafts of kept tests into their package's tests/, while the pins stay as they are
#[derive(clap::Args)]
pub struct EditArgs {
    /// The kept tests
    #[arg(value_name = "ID", required_unless_present = "broken")]
    ids: Vec<String>,
    /// Every kept test that does not compile any more
    #[arg(long, conflicts_with = "ids")]
    broken: bool,
}

const EDIT_IN_PLACE: &str = "edit it in its file; then a reviewer runs `cargo keep approve`";

/// The paths of a draft's files.
struct Draft {
    test: RepoPath,
    /// A test with support files gets a directory, since two tests may hold different versions of one helper.
    dir: Option<RepoPath>,
    /// The directory that the kept test is placed in, relative to its package.
    placed_in: String,
}

impl Draft {
    fn of(id: &Id, pin: &Pin, placement: &BuildLocation, layout: &Layout) -> Option<Self> {
        let tests = layout.member(&placement.package)?.dir.join("tests");
        let dir = tests.join(&format!("keep_{id}"));
        let (test, dir) = match &placement.module {
            // Cargo would find a `main.rs`, and a child module does not compile as a crate of its own.
            Some(_) => (dir.join("child.rs"), Some(dir)),
            None if pin.files.is_empty() => (tests.join(&format!("keep_{id}.rs")), None),
            None => (dir.join("main.rs"), Some(dir)),
        };
        Some(Self { test, dir, placed_in: path::parent(pin.placement.path.as_str()).to_owned() })
    }

    /// The file or directory that holds all of the draft.
    fn top(&self) -> &RepoPath {
        self.dir.as_ref().unwrap_or(&self.test)
    }

    /// Support files keep their places relative to the test, so that `mod` and `include_str!` find them.
    fn support_path(&self, stored: &PackagePath) -> Option<RepoPath> {
        let inside =
            PackagePath::from_dots(&path::relative(&self.placed_in, &stored.with_dots())).ok()?;
        Some(self.dir.as_ref()?.join(inside.as_str()))
    }
}

pub fn edit(workspace: &Workspace<'_>, args: EditArgs) -> Result<ActionLog> {
    let mut log = ActionLog::default();
    let ids = if args.broken { broken(workspace, &mut log)? } else { args.ids };
    if !ids.is_empty() {
        write_drafts(workspace, &ids, &mut log)?;
    } else if log.steps.is_empty() {
        log.step(StepKind::Unchanged, "no kept test has a compile error of its own");
    }
    Ok(log)
}

/// Lists the copied tests that do not compile in the working tree, and logs the tests in place that do not.
fn broken(workspace: &Workspace<'_>, log: &mut ActionLog) -> Result<Vec<String>> {
    let report = check::check(workspace, &CheckArgs::default())?;
    if !report.changes().is_empty() {
        let help = "`cargo keep check` shows the ways out";
        return Err(problem("a kept test has changed since it was approved", help));
    }
    let mut ids = Vec::new();
    for CheckedFile { result, is_in_place, .. } in report.files() {
        let (id, reason) = (&result.id, result.not_run_reason());
        if *is_in_place && reason.is_some_and(|reason| reason.status == Status::NoBuild) {
            let fact =
                format!("`{id}`, which does not build and is kept in place; {EDIT_IN_PLACE}");
            log.step(StepKind::Skipped, fact);
        } else if reason.is_some_and(TestResult::has_own_compile_error) {
            ids.push(id.to_string());
        }
    }
    Ok(ids)
}

fn write_drafts(workspace: &Workspace<'_>, ids: &[String], log: &mut ActionLog) -> Result<()> {
    let snapshot = workspace.working_tree()?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let root = &workspace.project.root;
    let mut drafted = store.drafts()?;
    let mut planned = Vec::new();
    for id in choose_all(ids, &audit.names(audit.ids()), "kept test")? {
        let Some(kept) = audit.kept.get(&id) else {
            let message = format!("`{id}` is retired, or has changed since it was approved");
            return Err(problem(message, "`cargo keep status` says which"));
        };
        let placement = &kept.pin().placement;
        if placement.in_place.is_some() {
            let index = TestIndex::new(&snapshot);
            let place = TestPlace::of(&index, &id, placement, &kept.test_files.source());
            let message = format!("`{id}` needs no draft, since it is kept in place, as {place}");
            return Err(problem(message, EDIT_IN_PLACE));
        }
        let Some(draft) = Draft::of(&id, kept.pin(), placement, &snapshot.layout) else {
            let message = format!("the workspace has no package `{}`", placement.package);
            let help = "`cargo keep check` gives the command that points its tests elsewhere";
            return Err(problem(message, help));
        };
        let shown = draft.test.in_workspace(&workspace.project.workspace);
        let exists = file::join_no_symlinks(root, draft.top())?.symlink_metadata().is_ok();
        let was_drafted = !drafted.insert(id.clone());
        // The test file is written last, so a draft without one is what a killed command left.
        if !exists || was_drafted && !root.join(&draft.test).exists() {
            log.step(StepKind::Drafted, shown);
            planned.push((draft, &kept.test_files));
        } else if was_drafted {
            log.step(StepKind::Unchanged, format!("{shown}, which is a draft already"));
        } else {
            let message = format!("{} is in the way of the draft of `{id}`", draft.top());
            return Err(problem(message, "move it"));
        }
    }
    store.save_drafts(drafted)?;
    for (draft, test_files) in planned {
        let support = test_files.files().filter_map(|file| {
            Some((draft.support_path(file.path)?, Some((file.mode, file.bytes.to_vec()))))
        });
        let mut files: FileEdits = support.collect();
        files.retain(|path, _| root.join(path).symlink_metadata().is_err());
        changes::apply(root, &FileEdits::new(), &files)?;
        user_file::replace(
            &root.join(&draft.test),
            Seen::ABSENT,
            Some((Mode::File, &test_files.test)),
        )?;
    }
    log.help.push("edit the drafts; then a reviewer runs `cargo keep approve`".into());
    Ok(())
}

/// Reads the draft of `id`. Returns `None` if it has been deleted.
pub fn read_draft(
    workspace: &Workspace<'_>,
    id: &Id,
    pin: &Pin,
    placement: &BuildLocation,
    layout: &Layout,
) -> Result<Option<TestFiles>> {
    let root = &workspace.project.root;
    let Some(draft) = Draft::of(id, pin, placement, layout) else { return Ok(None) };
    let test = file::read_if_present(&file::join_no_symlinks(root, &draft.test)?)?;
    let Some(test) = test else { return Ok(None) };
    let mut test_files = TestFiles::default();
    test_files.insert(TestFileRef::Test, text::decode(&test, &draft.test)?.into_bytes());
    if let Some(dir) = &draft.dir {
        let names = file::list(&root.join(dir))?;
        for name in names.into_iter().filter(|name| dir.join(name) != draft.test) {
            let version = changes::read(root, &dir.join(&name))?;
            let stored = PackagePath::try_from(name).and_then(|name| {
                PackagePath::from_dots(&path::join(&draft.placed_in, &name.with_dots()))
            });
            if let Some((stored, (mode, bytes))) = stored.ok().zip(version)
                && !(mode == Mode::Link && path::is_rust(stored.as_str()))
            {
                test_files.insert_file(&stored, mode, bytes);
            }
        }
    }
    Ok(Some(test_files))
}

/// Removes the drafts of `ids`. The ledger keeps their bytes.
pub fn discard_drafts(
    workspace: &Workspace<'_>,
    store: &LockedStore,
    audit: &Audit,
    ids: &BTreeSet<Id>,
    log: &mut ActionLog,
) -> Result<()> {
    let drafted = store.drafts()?;
    if drafted.is_disjoint(ids) {
        return Ok(());
    }
    let layout = workspace.working_tree()?.layout;
    let manifest = store.manifest()?;
    for id in drafted.intersection(ids) {
        let Some(pin) = audit.baseline(id).map(|record| &record.content.pin) else { continue };
        // The record that was just added may have moved the test to another package or module.
        let newest = manifest.tests.get(id).and_then(|entry| entry.heads().pop());
        let placement = &newest.map_or(pin, |head| &head.content.pin).placement;
        let Some(draft) = Draft::of(id, pin, placement, &layout) else { continue };
        let root = &workspace.project.root;
        let mut before = FileEdits::new();
        let inside =
            file::list(&root.join(draft.top()))?.into_iter().map(|name| draft.top().join(&name));
        for path in inside.chain([draft.test.clone()]) {
            let Some(file) = changes::read(root, &path)? else { continue };
            workspace.ledger.blobs().add(&file.1)?;
            before.insert(path, Some(file));
        }
        if !before.is_empty() {
            changes::apply(
                root,
                &before,
                &before.keys().map(|path| (path.clone(), None)).collect(),
            )?;
            let shown = draft.top().in_workspace(&workspace.project.workspace);
            log.step(StepKind::Removed, format!("the draft {shown}"));
        }
    }
    store.save_drafts(&drafted - ids)
}
