//! Inputs of a build that cargo does not track, and the signs in source text that there may be some.
//!
//! A proc macro or a careless build script can read any file, and cargo will not rebuild when that file
//! changes: green on a warm cache, red on a cold one. A sign that misleads costs a rebuild and no more.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::mirror::{ChangedPaths, Mirror};
use crate::model::path::{self, MirrorPath, RepoPath};
use crate::project::cargo::layout::Package;
use crate::project::cargo::resolve::Resolution;
use crate::project::file_role::TEST_TARGET_DIRS;
use crate::project::tree::Snapshot;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct InputHints {
    pub uses_git: bool,
    /// Whether it may look for a program or a library in the build directory.
    pub finds_programs: bool,
    /// Whether it names a path above some directory.
    reads_parent_dirs: bool,
    /// Whether it names the `src` directory.
    names_sources: bool,
}

impl InputHints {
    pub fn are_read_from(path: &str) -> bool {
        path::is_rust(path) || path.ends_with("/Cargo.lock")
    }

    pub fn of(path: &str, text: &str) -> Self {
        const GIT_CRATES: [&str; 7] = [
            "= \"git2\"",
            "= \"gix\"",
            "= \"git-",
            "= \"vergen",
            "= \"built\"",
            "= \"shadow-rs\"",
            "= \"rustc_tools_util\"",
        ];
        if path::is_rust(path) {
            return Self::of_rust(text);
        }
        Self { uses_git: GIT_CRATES.iter().any(|name| text.contains(name)), ..Self::default() }
    }

    pub fn of_rust(text: &str) -> Self {
        let has = |hints: &[&str]| hints.iter().any(|hint| text.contains(hint));
        let build_directory = ["target/debug", "\"debug\")", "_TARGET_DIR", "_TARGET_TMPDIR"];
        let helpers =
            ["current_exe", "cargo_bin", "get_test_bin", "trycmd", "libloading", "dlopen"];
        Self {
            uses_git: has(&["\"git\"", "\"git ", "\".git/", "\".git\"", "/.git/"]),
            finds_programs: has(&build_directory)
                || has(&helpers)
                || has(&["CARGO_BIN_EXE_"]) && has(&["with_file_name", ".parent()", ".pop()"]),
            reads_parent_dirs: has(&[
                "\"../",
                "/../",
                "\"..\"",
                ".parent()",
                ".ancestors()",
                ".pop()",
            ]),
            names_sources: has(&["\"src/", "\"src\"", "/src/", "\"./src", "/src\""]),
        }
    }
}

/// The files to touch, by their paths in the copy, so that cargo rebuilds what may have gone stale.
pub fn stale(
    mirror: &Mirror,
    changed_paths: &ChangedPaths,
    snapshot: &Snapshot,
    resolution: &Resolution,
    placed_tests: &[&RepoPath],
) -> BTreeSet<MirrorPath> {
    let Snapshot { files, layout, .. } = snapshot;
    let owner = |file: &RepoPath| layout.owner(file).map(|package| &package.dir);
    let has_hint = |package: &Package, hint: fn(InputHints) -> bool| {
        let hinted = mirror.hints().filter(|(_, hints)| hint(*hints));
        hinted.into_iter().any(|(path, _)| owner(&files.to_repo_path(path)) == Some(&package.dir))
    };
    let changed: Vec<RepoPath> =
        changed_paths.changed.iter().map(|path| files.to_repo_path(path)).collect();

    // A link that now points at an older file looks unchanged to cargo, whoever reads through it.
    let relinked = changed.iter().any(|file| files.is_link(file));
    let (compiled, data): (Vec<&RepoPath>, Vec<&RepoPath>) = changed
        .iter()
        .filter(|file| !file.ends_with("Cargo.lock"))
        .partition(|file| layout.is_compiled(file));

    let mut touched = BTreeSet::new();
    for package in &layout.packages {
        let is_own = |file: &&RepoPath| {
            owner(file).is_none_or(|dir| *dir == package.dir || *dir == layout.workspace)
        };
        // A macro or a build script may make a module of each source that it finds in a directory.
        let may_be_listed = |file: RepoPath| {
            let dir = &file.parent().relative_to(&package.dir);
            let is_a_target = TEST_TARGET_DIRS.contains(&dir.as_str());
            path::is_rust(&file) && !is_a_target && owner(&file) == Some(&package.dir)
        };
        let has_other_files = changed_paths
            .added_or_removed
            .iter()
            .map(|file| files.to_repo_path(file))
            .any(may_be_listed);
        let sees_data = || {
            has_other_files
                || data.iter().any(is_own)
                || !data.is_empty() && has_hint(package, |hints| hints.reads_parent_dirs)
        };
        let uses_macros =
            resolution.packages.get(&package.name).is_some_and(|resolved| resolved.uses_macros);
        if let Some(script) = &package.build_script {
            let script_path = files.to_mirror_path(&files.resolve_links(script));
            let reads_sources =
                || mirror.hints().any(|(path, hints)| *path == script_path && hints.names_sources);
            // What a build script wrote into the tree has been taken away, so it has to run again.
            if relinked
                || !changed_paths.restored.is_empty()
                || sees_data()
                || compiled.iter().any(is_own) && reads_sources()
            {
                tracing::debug!(
                    "rerunning {script}: it may read a changed file that cargo does not track"
                );
                touched.insert(script);
            }
        }
        if relinked || uses_macros && (sees_data() || !changed_paths.restored.is_empty()) {
            tracing::debug!(
                "rebuilding {}: a symlink, or a file that a macro may read, changed",
                package.name
            );
            touched.extend(package.targets().map(|target| &target.path));
            // Also the project's own tests, since the next run that builds them will not see this change.
            let own = files.under(&package.dir.join("tests")).filter(|file| path::is_rust(file));
            touched.extend(own.chain(package.tests.iter().map(|(test, _)| &test.path)));
            touched.extend(placed_tests.iter().filter(|test| owner(test) == Some(&package.dir)));
        }
    }
    touched
        .into_iter()
        .flat_map(|file| {
            [files.to_mirror_path(file), files.to_mirror_path(&files.resolve_links(file))]
        })
        .collect()
}
