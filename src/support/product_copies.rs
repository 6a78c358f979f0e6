//! A pinned copy of the code under test passes whatever becomes of the real code. `add` refuses to make
//! one, and `check` points out those that are kept already.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::model::notice::{Notice, NoticeKind};
use crate::model::path::RepoPath;
use crate::model::pin::{StoreArea, TestFileRef};
use crate::model::problem::problem;
use crate::project::cargo::layout::Package;
use crate::project::source::module_tree::ModuleFilter;
use crate::project::source::{Tokens, text_scan};
use crate::project::tree::Snapshot;
use crate::runner::Job;

const RECIPE: &str = "keep a test of it where that is written, with `cargo keep add NAME`";

/// Fails if `file` is compiled into a library, a binary, an example or a build script.
pub fn refuse(file: &RepoPath, snapshot: &Snapshot) -> Result<()> {
    let Snapshot { files, layout, .. } = snapshot;
    let real = files.resolve_links(file);
    let Some(package) = layout.owner(&real) else { return Ok(()) };
    let reaches = |root| files.module_reaches(root, &real, ModuleFilter::Product);
    let mut roots = package.targets().map(|target| &target.path).chain(&package.build_script);
    let is_product = package.has_source(&real) && roots.any(reaches);
    if !is_product && !package.examples.iter().any(|example| example.path == real) {
        return Ok(());
    }
    let shown = file.in_workspace(&layout.workspace);
    Err(problem(
        format!(
            "{shown} is code under test, and a pinned copy of it would pass whatever became of \
             the real one"
        ),
        RECIPE,
    ))
}

/// A product source, as far as a copy of it can be told.
struct Original {
    path: RepoPath,
    signatures: BTreeSet<String>,
    tests: Vec<String>,
}

pub fn notices(jobs: &[Job], snapshot: &Snapshot) -> Vec<Notice> {
    let mut by_package: BTreeMap<&str, Vec<Original>> = BTreeMap::new();
    let mut notices = Vec::new();
    for job in jobs.iter().filter(|job| job.placement.in_place.is_none()) {
        let source = job.test_files.source();
        let signatures = text_scan::signatures(&source);
        let package = snapshot.layout.member(&job.placement.package);
        let Some(package) = package.filter(|_| !signatures.is_empty()) else { continue };
        let originals =
            by_package.entry(&package.name).or_insert_with(|| originals(package, snapshot));
        let has_the_same_test = |original: &Original| {
            text_scan::tests(&source)
                .iter()
                .any(|name| original.tests.iter().any(|test| test == name))
        };
        let copied = originals.iter().find(|original| {
            signatures.intersection(&original.signatures).count() * 2 > signatures.len()
                && (has_the_same_test(original) || !uses_the_product(job, package))
        });
        if let Some(original) = copied {
            let shown = original.path.in_workspace(&snapshot.layout.workspace);
            notices.push(Notice {
                kind: NoticeKind::ProductPinned,
                rule: "copy-of-source".into(),
                path: StoreArea::Kept.path(&job.id, TestFileRef::Test),
                line: None,
                message: format!(
                    "`{0}` holds its own copy of the code in {shown}, so it passes whatever \
                     becomes of that code\n{1}; then `cargo keep retire {0} --reason TEXT`",
                    job.id, RECIPE
                ),
            });
        }
    }
    notices
}

fn originals(package: &Package, snapshot: &Snapshot) -> Vec<Original> {
    let read = |file: &RepoPath| {
        let text = snapshot.files.text(file)?;
        let tests = text_scan::tests(&text).into_iter().map(str::to_owned).collect();
        Some(Original { path: file.to_owned(), signatures: text_scan::signatures(&text), tests })
    };
    let sources = snapshot.files.under(&package.dir).filter(|file| package.has_source(file));
    sources.filter_map(read).collect()
}

fn uses_the_product(job: &Job, package: &Package) -> bool {
    let tokens = Tokens::of(job.test_files.sources().iter().map(String::as_str));
    job.placement.module.is_some()
        || package.lib.iter().any(|lib| tokens.words.contains(&lib.name))
        || !package.bins.is_empty() && tokens.has_any(&["Command"])
}
