//! Changes to code that is not under test but affects the run: build scripts and test-only packages.

use std::collections::BTreeSet;

use super::{BuildChange, BuildComparison};
use crate::model::path::RepoPath;
use crate::project::cargo::graph::PackageRole;
use crate::project::cargo::layout::Package;
use crate::project::source::file_deps::{FileDep, FileDeps};
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::syntax::{canonical, lex, with_deep_stack};
use crate::project::tree::Files;

const BUILD_SCRIPT: &str = "build-script-changed";
/// A bound for a script whose `#[path]` attributes lead in circles through ever longer paths.
const MAX_SCRIPT_FILES: usize = 256;

pub fn changes(sides: &BuildComparison) -> Vec<BuildChange> {
    let mut found = Vec::new();
    for (old, now) in sides.common_packages().filter(|(old, now)| old.dir == now.dir) {
        found.extend(build_script(sides, old, now));
        let name = &now.name;
        // A package counts as code under test only if it is that on both sides.
        let (rule, what) = match sides.before.role(name).max(sides.after.role(name)) {
            Some(PackageRole::BuildTime) => (BUILD_SCRIPT, "a build script runs"),
            Some(PackageRole::TestOnly) => ("test-dependency-changed", "only the tests use"),
            _ => continue,
        };
        let is_own = |path: &&RepoPath| {
            let owner = sides.after.snapshot.layout.owner(path);
            owner.is_some_and(|owner| owner.name == *name) && is_compiled_in(sides, now, path)
        };
        if let Some(path) = sides.changed.iter().filter(is_own).find(|path| differs(sides, path)) {
            let message = format!(
                "`{name}`, which {what}, was changed, so the tests may check something else"
            );
            found.push(BuildChange { rule, path: path.clone(), message });
        }
    }
    found
}

fn is_compiled_in(sides: &BuildComparison, package: &Package, file: &RepoPath) -> bool {
    let inner = file.relative_to(&package.dir);
    let top = inner.split('/').next().unwrap_or(&inner);
    let is_unused = ["tests", "benches", "examples", "Cargo.toml", "Cargo.lock"].contains(&top)
        || top.starts_with('.')
        || top.starts_with("LICENSE")
        || inner.ends_with(".md");
    // The root package holds every file of the repository that is in no other package.
    let is_root = package.dir == sides.after.snapshot.layout.workspace;
    !is_unused && (!is_root || top == "src" || inner.ends_with(".rs"))
}

/// Whether a changed file differs in more than layout and comments.
pub fn differs(sides: &BuildComparison, path: &RepoPath) -> bool {
    match (sides.before.snapshot.files.text(path), sides.after.snapshot.files.text(path)) {
        (Some(old), Some(now)) if path.ends_with(".rs") => with_deep_stack(|| {
            let meaning =
                |text: &str| lex(text).map_or_else(|| text.to_owned(), |tokens| canonical(&tokens));
            meaning(&old) != meaning(&now)
        }),
        (Some(old), Some(now)) => !old.lines().eq(now.lines()),
        _ => true,
    }
}

fn build_script(sides: &BuildComparison, old: &Package, now: &Package) -> Option<BuildChange> {
    let shown = |script: &RepoPath| script.relative_to(&now.dir);
    let (path, what) = match (&old.build_script, &now.build_script) {
        (None, None) => return None,
        (None, Some(script)) => (script.clone(), "is new".to_owned()),
        (Some(script), None) => (script.clone(), "was removed".to_owned()),
        (Some(was), Some(script)) if was != script => {
            (now.manifest(), format!("is now `{}`, not `{}`", shown(script), shown(was)))
        }
        (_, Some(script)) => {
            let parts = script_files(&sides.after.snapshot.files, script.clone());
            let edited =
                parts.into_iter().find(|path| sides.has_changed(path) && differs(sides, path))?;
            (edited, "was changed".to_owned())
        }
    };
    let message =
        format!("the build script of `{}` {what}, and it decides what gets compiled", now.name);
    Some(BuildChange { rule: BUILD_SCRIPT, path, message })
}

/// The files of a build script: its root, and the files that `mod` and `include!` reach.
fn script_files(files: &Files, script: RepoPath) -> BTreeSet<RepoPath> {
    let mut found = BTreeSet::new();
    let mut pending = vec![(script, true)];
    while let Some((path, owns_dir)) = pending.pop().filter(|_| found.len() < MAX_SCRIPT_FILES) {
        let Some(text) = files.text(&path).filter(|_| found.insert(path.clone())) else { continue };
        for dep in FileDeps::of(&text, ModuleDirs::of_file(&path, owns_dir)).files {
            match dep {
                FileDep::Module { path, declared, .. } => {
                    pending.push((RepoPath::new(path), declared.by_path))
                }
                FileDep::Include { dir, written } => {
                    pending.push((RepoPath::new(dir).join(&written), true))
                }
                FileDep::IncludeFromPackage(_) => {}
            }
        }
    }
    found
}
