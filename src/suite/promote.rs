//! Copies a kept test into the project's own suite.

use anyhow::{Context, Result};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use crate::in_place::TestIndex;
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::path::{self, RepoPath};
use crate::model::pin::{BuildLocation, TestFileRef, as_stored};
use crate::model::problem::problem;
use crate::os::{file, text};
use crate::project::cargo::layout::Package;
use crate::project::tree::{FileEdits, changes};
use crate::ui::action_log::{ActionLog, StepKind};
use crate::workspace::{TestPlace, Workspace};

/// Copy a kept test into the project's own suite, and leave its pin in place
#[derive(clap::Args)]
pub struct PromoteArgs {
    /// The kept test
    id: String,
}

/// The pin stays, and no file of the project is replaced.
pub fn promote(workspace: &Workspace<'_>, PromoteArgs { id }: &PromoteArgs) -> Result<ActionLog> {
    let snapshot = workspace.working_tree()?;
    let store = workspace.lock()?;
    let audit = workspace.audit(&store)?;
    let id = names::choose(id, &audit.names(audit.ids()), "kept test")?.id;
    let kept = audit.kept.get(&id).ok_or_else(|| {
        let message = format!("`{id}` is retired, or has changed since it was approved");
        problem(message, "`cargo keep status` says which")
    })?;
    let placement = &kept.pin().placement;
    if placement.in_place.is_some() {
        let index = TestIndex::new(&snapshot);
        let place = TestPlace::of(&index, &id, placement, &kept.test_files.source());
        let fact = format!("`{id}` is in the suite already, as {place}");
        return Ok(ActionLog::of(StepKind::Unchanged, fact));
    }
    let package = snapshot.layout.member(&placement.package).ok_or_else(|| {
        let help = "`cargo keep check` gives the command that points its tests elsewhere";
        problem(format!("the workspace has no package `{}`", placement.package), help)
    })?;
    let root = &workspace.project.root;
    let read = |file: &str| file::read_if_present(&file::join_no_symlinks(root, file)?);
    let mut before = FileEdits::new();
    let mut read_text = |file: &RepoPath| {
        let bytes = read(file)?.with_context(|| format!("there is no {file}"))?;
        let text = text::decode(&bytes, file);
        before.insert(file.clone(), Some((Mode::File, bytes)));
        text
    };

    // The pinned child module keeps its name in the copy, so the project's own needs another.
    let module_name = format!("test_{}", id.as_str().replace('-', "_"));
    let mut test = placement.path.under(&package.dir);
    let mut writes = FileEdits::new();
    if let Some(module) = placement.module.as_ref().map(|module| module.under(&package.dir)) {
        test = module.parent().join(&format!("{module_name}.rs"));
        let source = read_text(&module)?;
        if !source.contains(&format!("mod {module_name};")) {
            let declaration =
                format!("\n#[cfg(test)]\n#[path = \"{module_name}.rs\"]\nmod {module_name};\n");
            let source = format!("{}\n{declaration}", source.trim_end());
            writes.insert(module, Some((Mode::File, source.into_bytes())));
        }
    } else if let Some(manifest) = declared(&read_text(&package.manifest())?, package, placement)? {
        writes.insert(package.manifest(), Some((Mode::File, manifest.into_bytes())));
    }
    let support = kept.test_files.files().map(|file| {
        (file.path.under(&package.dir), TestFileRef::Support(file.path), file.mode, file.bytes)
    });
    let own = (test, TestFileRef::Test, Mode::File, &kept.test_files.test[..]);
    for (file, part, mode, bytes) in support.chain([own]) {
        let present = match mode {
            Mode::Link => changes::read(root, &file)?.map(|(_, target)| target),
            _ => read(&file)?,
        };
        if path::is_outside(&file) {
            let message = format!("{file} lies outside the project");
            return Err(problem(message, "copy the test by hand"));
        }
        let Some(present) = present else {
            writes.insert(file, Some((mode, bytes.to_vec())));
            continue;
        };
        if as_stored(part, present) != bytes {
            let message = format!("{file} exists and differs from the one kept with `{id}`");
            return Err(problem(message, "move it away, or merge the two by hand"));
        }
    }

    let mut log = ActionLog::default();
    for file in writes.keys() {
        // With the slash, the file itself must not be a link either.
        file::join_no_symlinks(root, &format!("{file}/"))?;
        log.step(StepKind::Wrote, file.in_workspace(&workspace.project.workspace));
    }
    changes::apply(root, &before, &writes)?;
    let fact = format!("`{id}` into the suite of {}; its pin stays", package.name);
    log.step(StepKind::Promoted, fact);
    Ok(log)
}

/// The manifest with a `[[test]]` table, if cargo would not find the file or would lack its features.
fn declared(
    manifest: &str,
    package: &Package,
    placement: &BuildLocation,
) -> Result<Option<String>> {
    let mut document: DocumentMut = manifest.parse()?;
    let name = placement.target.as_str();
    let usual = [format!("tests/{name}.rs"), format!("tests/{name}/main.rs")];
    let is_found = package.discovers_tests
        && usual.iter().any(|path| path == placement.path.as_str())
        && placement.features.is_empty();
    let file = placement.path.under(&package.dir);
    if is_found || package.tests.iter().any(|(target, _)| target.path == file) {
        return Ok(None);
    }
    let mut table = Table::from_iter([("name", name), ("path", &placement.path.with_dots())]);
    if !placement.features.is_empty() {
        table["required-features"] = value(Array::from_iter(&placement.features));
    }
    if package.discovers_tests && package.edition == "2015" {
        // In that edition the first `[[test]]` would switch off the search for the others.
        document["package"]["autotests"] = value(true);
    }
    match document.entry("test").or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
        Item::ArrayOfTables(tests) => tests.push(table),
        inline => {
            let tests = inline.as_array_mut().context("`test` in the manifest is not a list")?;
            tests.push(table.into_inline_table());
        }
    }
    Ok(Some(document.to_string()))
}
