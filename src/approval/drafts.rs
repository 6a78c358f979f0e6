//! Drafts: copies of kept tests in their package's `tests/`, where an editor, `cargo test` and an agent can
//! work on them while the pins stay as they are.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::check::{self, CheckArgs};
use crate::model::id::{Id, choose_all};
use crate::model::mode::Mode;
use crate::model::path::{self, RelPath};
use crate::model::pin::{BuildLocation, Pin, TestFileRef, TestFiles};
use crate::model::problem::problem;
use crate::model::test::{FileResult, Status, TestResult};
use crate::os::{file, text};
use crate::project::cargo::layout::Layout;
use crate::project::tree::{FileEdits, changes};
use crate::store::{KeepFiles, LockedStore};
use crate::trust::Audit;
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::Workspace;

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

/// Where a draft's files are, in the tree.
struct Draft {
    test: String,
    /// A test with support files gets a directory, since two tests may hold different versions of one helper.
    dir: Option<String>,
    /// The directory that the test runs from, from its package.
    home: String,
}

impl Draft {
    fn of(id: &Id, pin: &Pin, placement: &BuildLocation, layout: &Layout) -> Option<Self> {
        let name = path::join(&layout.member(&placement.package)?.dir, &format!("tests/keep_{id}"));
        let (test, dir) = match &placement.module {
            // Cargo would find a `main.rs`, and a child module does not compile as a crate of its own.
            Some(_) => (format!("{name}/child.rs"), Some(name)),
            None if pin.files.is_empty() => (format!("{name}.rs"), None),
            None => (format!("{name}/main.rs"), Some(name)),
        };
        Some(Self { test, dir, home: path::parent(pin.placement.path.as_str()).to_owned() })
    }

    fn top(&self) -> &str {
        self.dir.as_ref().unwrap_or(&self.test)
    }

    /// Support files keep their places relative to the test, so that `mod` and `include_str!` find them.
    fn path(&self, part: TestFileRef<'_>) -> Option<String> {
        match part {
            TestFileRef::Test => Some(self.test.clone()),
            TestFileRef::Support(stored) => Some(path::join(
                self.dir.as_ref()?,
                RelPath::between(&self.home, &stored.below("")).ok()?.as_str(),
            )),
        }
    }
}

pub fn edit(workspace: &Workspace<'_>, args: EditArgs) -> Result<ActionLog> {
    let ids = if args.broken { broken(workspace)? } else { args.ids };
    if ids.is_empty() {
        return Ok(ActionLog::of(
            StepKind::Unchanged,
            "no kept test has a compile error of its own",
        ));
    }
    write_drafts(workspace, &ids)
}

/// The kept tests that do not compile in the working tree.
fn broken(workspace: &Workspace<'_>) -> Result<Vec<String>> {
    let report = check::check(workspace, &CheckArgs::default())?;
    if !report.changes().is_empty() {
        return Err(problem(
            "a kept test has changed since it was approved",
            "`cargo keep check` shows the ways out",
        ));
    }
    let is_broken = |result: &&FileResult| {
        let in_the_test = |case: &TestResult| {
            case.location.as_ref().is_some_and(|at| at.path.starts_with(".keep/"))
        };
        result
            .not_run_reason()
            .is_some_and(|case| case.status == Status::NoBuild && in_the_test(case))
    };
    Ok(report
        .files()
        .iter()
        .map(|file| &file.result)
        .filter(is_broken)
        .map(|result| result.id.to_string())
        .collect())
}

fn write_drafts(workspace: &Workspace<'_>, ids: &[String]) -> Result<ActionLog> {
    let layout = workspace.working_tree()?.layout;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let mut drafted = store.drafts()?;
    let mut log = ActionLog::default();
    let mut planned = Vec::new();
    for id in choose_all(ids, audit.ids(), "kept test")? {
        let kept = audit.kept.get(&id).ok_or_else(|| {
            problem(
                format!("`{id}` is retired, or has changed since it was approved"),
                "`cargo keep status` says which",
            )
        })?;
        let pin = &kept.head.record.pin;
        let draft = Draft::of(&id, pin, &pin.placement, &layout).ok_or_else(|| {
            problem(
                format!("the workspace has no package `{}`", pin.placement.package),
                "`cargo keep check` gives the command that points its tests elsewhere",
            )
        })?;
        let shown = path::relative(&workspace.project.workspace, &draft.test);
        match (
            file::join_no_symlinks(&workspace.project.root, draft.top())?
                .symlink_metadata()
                .is_ok(),
            drafted.insert(id.clone()),
        ) {
            (true, false) => {
                log.step(StepKind::Unchanged, format!("{shown}, which is a draft already"))
            }
            (true, true) => {
                return Err(problem(
                    format!("{} is in the way of the draft of `{id}`", draft.top()),
                    "move it",
                ));
            }
            (false, _) => {
                log.step(StepKind::Drafted, shown);
                planned.push((draft, &kept.test_files));
            }
        }
    }
    store.save_drafts(drafted)?;
    for (draft, test_files) in planned {
        let support =
            test_files.files().map(|it| (TestFileRef::Support(it.path), it.mode, it.bytes));
        let files: FileEdits =
            (support.chain([(TestFileRef::Test, Mode::File, &test_files.test[..])]))
                .filter_map(|(part, mode, bytes)| {
                    Some((draft.path(part)?, Some((mode, bytes.to_vec()))))
                })
                .collect();
        changes::write(&workspace.project.root, &files, file::WriteMode::Durable)?;
    }
    log.help.push("edit the drafts; then a reviewer runs `cargo keep accept --keep-edits`".into());
    Ok(log)
}

/// `None` if it has been deleted.
pub fn read_draft(
    workspace: &Workspace<'_>,
    id: &Id,
    pin: &Pin,
    placement: &BuildLocation,
    layout: &Layout,
) -> Result<Option<TestFiles>> {
    let Some(draft) = Draft::of(id, pin, placement, layout) else {
        return Ok(None);
    };
    let Some(test) =
        file::read_if_present(&file::join_no_symlinks(&workspace.project.root, &draft.test)?)?
    else {
        return Ok(None);
    };
    let mut test_files = TestFiles::default();
    test_files.insert(TestFileRef::Test, text::decode(&test, &draft.test)?.into_bytes());
    if let Some(dir) = &draft.dir {
        for name in file::list(&workspace.project.root.join(dir))?
            .into_iter()
            .filter(|name| path::join(dir, name) != draft.test)
        {
            let version = changes::read(&workspace.project.root, &path::join(dir, &name))?;
            let stored = RelPath::try_from(name)
                .and_then(|name| RelPath::between("", &name.below(&draft.home)));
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
    let renamed = store.manifest()?;
    for id in drafted.intersection(ids) {
        let Some(pin) = audit.baseline(id).map(|record| &record.record.pin) else { continue };
        let now = renamed
            .tests
            .get(id)
            .and_then(|entry| entry.heads().pop())
            .map_or(pin, |head| &head.record.pin);
        if let Some((test_files, draft)) = read_draft(workspace, id, pin, &now.placement, &layout)?
            .zip(Draft::of(id, pin, &now.placement, &layout))
        {
            workspace.ledger.add_test_files(&test_files)?;
            file::remove(&file::join_no_symlinks(&workspace.project.root, draft.top())?)?;
            log.step(
                StepKind::Removed,
                format!("the draft {}", path::relative(&workspace.project.workspace, draft.top())),
            );
        }
    }
    store.save_drafts(&drafted - ids)
}
