//! Finds the files that are kept with a test: helpers, included files, fixtures and snapshots.

mod guessed;
pub mod product_copies;
mod unpinned;

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::in_place::TestIndex;
use crate::in_place::old_product::without_tests;
use crate::model::mode::Mode;
use crate::model::path::{self, PackagePath, RepoPath, WorkspacePath};
use crate::model::pin::{BuildLocation, InPlace, TestFiles};
use crate::model::problem::LARGEST_FILE;
use crate::model::problem::problem;
use crate::model::test::FileResult;
use crate::os::file;
use crate::project::cargo::config::may_bless;
use crate::project::cargo::layout::Package;
use crate::project::file_role::may_be_for_tests;
use crate::project::source::file_deps::FileDep;
use crate::project::source::{Tokens, module_tree};
use crate::project::tree::Snapshot;
pub use unpinned::unpinned_inputs;

/// A directory with more files than this is taken to be a corpus that the project maintains, not a fixture.
const LARGEST_DIR: usize = 500;
/// Files that a test may read but that belong to the project, wherever they lie.
const NEVER_FIXTURES: &[&str] = &["readme", "changelog", "license", "rust-toolchain"];

pub struct SupportCollector<'a> {
    pub snapshot: &'a Snapshot,
    pub package: &'a Package,
    pub placement: &'a BuildLocation,
    /// The directory on disk that the test came from. Its helpers are looked for there first.
    pub origin: Option<&'a Path>,
}

impl<'a> SupportCollector<'a> {
    /// Makes a collector for a test whose files are all in the tree, unless its package is gone.
    pub fn in_tree(snapshot: &'a Snapshot, placement: &'a BuildLocation) -> Option<Self> {
        let package = snapshot.layout.member(&placement.package)?;
        Some(Self { snapshot, package, placement, origin: None })
    }

    /// Adds to `test_files`. What it holds already stays as it is.
    pub fn complete(&self, test_files: &mut TestFiles) -> Result<()> {
        self.add_compiled(test_files, self.test(), test_files.source())?;
        let helpers = test_files
            .helpers()
            .map(|(path, text)| (path.under(&self.package.dir), text.to_owned()));
        for (file, text) in Vec::from_iter(helpers) {
            self.add_compiled(test_files, file, text)?;
        }
        self.add_guessed(test_files)
    }

    /// Adds those of the files that a run `read` which are surely the test's. Any other may be the product's,
    /// and a fix may be a change to it.
    pub fn add_read(&self, test_files: &mut TestFiles, read: &[RepoPath]) -> Result<()> {
        let strings = Tokens::of(test_files.sources().iter().map(String::as_str)).strings;
        let named: BTreeSet<&str> = strings.iter().flat_map(|text| text.split('/')).collect();
        let is_named_by_test_alone = |file: &RepoPath| {
            let inside = file.relative_to(&self.package.dir);
            let mut parts = inside.split('/').filter(|part| *part != "..");
            let is_quoted = |part: &str| {
                ['"', '/'].iter().any(|start| self.is_in_product(&format!("{start}{part}")))
            };
            parts.clone().any(|part| named.contains(part))
                && !parts.any(is_quoted)
                && self.is_fixture(file)
        };
        let is_data = |file: &&RepoPath| {
            self.snapshot.layout.is_test_data(file)
                || self.stored(file).is_some() && is_named_by_test_alone(file)
        };
        let data: BTreeSet<&RepoPath> =
            BTreeSet::from_iter(read).into_iter().filter(is_data).collect();
        if data.len() > LARGEST_DIR {
            return Ok(());
        }
        for path in data {
            match &path.strip_suffix('/').map(RepoPath::new) {
                // Cargo lists `tests/` too, when a test runs it.
                Some(dir) if self.test().is_within(dir) => {}
                Some(dir) => self.add_dir(test_files, dir)?,
                None => self.add(test_files, path).map(drop)?,
            }
        }
        self.add_expectations(test_files)
    }

    /// Lists what a run read, without the other cases in a directory to which the test's own fixtures belong. Those
    /// are not about its bug, and stay free to change.
    pub fn own_reads(&self, result: &FileResult) -> Vec<RepoPath> {
        let fixtures = self.placement.in_place.iter().flat_map(|test| &test.fixtures);
        let fixtures = Vec::from_iter(fixtures.map(|file| file.under(&self.package.dir)));
        let listed = result.read.iter().filter_map(|dir| dir.strip_suffix('/')).map(RepoPath::new);
        let of_cases = |dir: &RepoPath| {
            !self.test().is_within(dir) && fixtures.iter().any(|it| it.is_within(dir))
        };
        let dirs = BTreeSet::from_iter(listed.filter(of_cases));
        // A case is the files that share a name, or a directory, at the top of such a directory.
        let case_of = |file: &RepoPath| {
            let dir = dirs.iter().find(|dir| file.is_within(dir))?;
            Some(dir.join(file.relative_to(dir).split(['/', '.']).next()?))
        };
        let own = BTreeSet::from_iter(fixtures.iter().filter_map(case_of));
        // A test that fails may not have come to them yet.
        let unread = fixtures.iter().filter(|file| result.is_red() && case_of(file).is_some());
        let files = result.read.iter().chain(unread);
        files.filter(|file| case_of(file).is_none_or(|case| own.contains(&case))).cloned().collect()
    }

    /// Lists the data files that a run `read` and that `test_files` does not hold.
    pub fn unpinned(&self, test_files: &TestFiles, read: &[RepoPath]) -> Vec<WorkspacePath> {
        let Snapshot { files, layout, .. } = self.snapshot;
        let pinned =
            test_files.files().map(|file| files.resolve_links(&file.path.under(&self.package.dir)));
        let pinned: BTreeSet<RepoPath> = pinned.collect();
        let is_unpinned = |file: &&RepoPath| {
            files.is_file(file)
                && self.stored(file).is_some()
                && !pinned.contains(&files.resolve_links(file))
        };
        let unpinned: BTreeSet<&RepoPath> = read.iter().filter(is_unpinned).collect();
        unpinned.into_iter().map(|file| file.in_workspace(&layout.workspace)).collect()
    }

    /// Adds a file or directory that the user named.
    pub fn add_given(
        &self,
        test_files: &mut TestFiles,
        given: &Path,
        in_tree: &RepoPath,
    ) -> Result<()> {
        let beside_test = || {
            Some(given.canonicalize().ok()?.strip_prefix(self.origin?).ok()?.to_str()?.to_owned())
        };
        let place = match path::is_outside(in_tree) {
            true => self
                .dir()
                .join(&beside_test().unwrap_or_else(|| path::file_name(in_tree).to_owned())),
            false => in_tree.to_owned(),
        };
        let inside =
            if given.is_dir() { file::list(&given.canonicalize()?)? } else { vec![String::new()] };
        for name in inside {
            let target = place.join(&name);
            if target == self.test() {
                continue;
            }
            let stored = self.stored(&target).ok_or_else(|| {
                problem(
                    format!("{target} is part of the code under test, which is never pinned"),
                    "leave it out of `--with`",
                )
            })?;
            let source = if name.is_empty() { given.to_owned() } else { given.join(name) };
            // What is in the tree can be kept as a link. From elsewhere, only the content is of use.
            if path::is_outside(in_tree)
                || self.add(test_files, &target)?.is_none() && !source.is_dir()
            {
                let bytes = file::read_input(&source, LARGEST_FILE)?;
                test_files.insert_file(&stored, mode_on_disk(&source), bytes);
            }
        }
        Ok(())
    }

    fn test(&self) -> RepoPath {
        self.placement.path.under(&self.package.dir)
    }

    fn dir(&self) -> RepoPath {
        self.test().parent()
    }

    /// The path under which `file` would be stored, unless it must not be pinned.
    fn stored(&self, file: &RepoPath) -> Option<PackagePath> {
        let files = &self.snapshot.files;
        let layout = &self.snapshot.layout;
        let real = files.resolve_links(file);
        // The helpers of a child module lie among the product's sources, but are not in the tree.
        let is_new_beside_module = self.placement.module.is_some() && files.get(&real).is_none();
        let is_product =
            (layout.is_product(file) || layout.is_product(&real)) && !is_new_beside_module;
        let is_reserved = file.split('/').any(|part| matches!(part, ".." | ".keep" | ".cargo"));
        PackagePath::between(&self.package.dir, file)
            .ok()
            .filter(|_| !is_product && !is_reserved && *file != self.test())
    }

    /// Pins the file that will be at `file` in the copy, and gives its bytes. A link is pinned as a link,
    /// together with what it leads to, unless it is a Rust source.
    fn add(&self, test_files: &mut TestFiles, file: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Some(stored) = self.stored(file) else {
            return Ok(None);
        };
        if let Some(bytes) = test_files.support.get(&stored) {
            return Ok(Some(bytes.clone()));
        }
        let files = &self.snapshot.files;
        let unfollowed = files.resolve_parent_links(file);
        // `.keep/` holds a link as a file, so nothing can be stored below one.
        let is_above = |upper: &PackagePath, lower: &PackagePath| {
            path::is_within(lower.as_str(), upper.as_str())
        };
        if test_files.support.keys().any(|held| is_above(held, &stored)) {
            return if unfollowed == *file { Ok(None) } else { self.add(test_files, &unfollowed) };
        }
        if test_files.support.keys().any(|held| is_above(&stored, held)) {
            return Ok(None);
        }
        if files.is_link(&unfollowed) && !path::is_rust(file) {
            let written = files.version(&unfollowed)?.map(|(_, bytes)| bytes).unwrap_or_default();
            let mut written = String::from_utf8_lossy(&written).into_owned();
            let target = files.resolve_relative(&unfollowed.parent(), &written);
            if path::is_outside(&target) {
                return Ok(None);
            }
            // An absolute path would hold in this checkout only.
            if written.starts_with('/') {
                written = target.relative_to(&unfollowed.parent());
            }
            test_files.insert_file(&stored, Mode::Link, written.into_bytes());
            if self.is_fixture(&target) {
                self.add(test_files, &target)?;
            }
        } else {
            let in_tree = || files.version(&files.resolve_links(file));
            let read = |real: PathBuf| {
                Ok(Some((mode_on_disk(&real), file::read_input(&real, LARGEST_FILE)?)))
            };
            let Some((mode, bytes)) = self.beside_origin(file).map_or_else(in_tree, read)? else {
                return Ok(None);
            };
            test_files.insert_file(&stored, mode, bytes);
        }
        Ok(test_files.support.get(&stored).cloned())
    }

    /// Reads a file from inside the test's own directory only, so that it cannot have the user's other files copied.
    fn beside_origin(&self, file: &RepoPath) -> Option<PathBuf> {
        let origin = self.origin?;
        let real = origin.join(file.relative_to(&self.dir())).canonicalize().ok()?;
        (real.starts_with(origin) && real.is_file()).then_some(real)
    }

    fn add_compiled(
        &self,
        test_files: &mut TestFiles,
        file: RepoPath,
        source: String,
    ) -> Result<()> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        module_tree::walk((file.into(), source), "", |dep| {
            let file = match dep {
                FileDep::Module { path, declared, .. } => {
                    // Of `a.rs` and `a/mod.rs`, the one that is pinned stands, whichever the project has now.
                    let mut pinned =
                        test_files.support.keys().map(|held| held.under(&self.package.dir));
                    if pinned
                        .any(|held| *held != **path && declared.candidates.contains(&held.into()))
                    {
                        return Ok(None);
                    }
                    RepoPath::new(path)
                }
                FileDep::Include { dir, written } => {
                    self.snapshot.files.resolve_relative(&RepoPath::new(dir), written)
                }
                FileDep::IncludeFromPackage(written) => self.package.dir.join(written),
            };
            let bytes = if self.is_fixture(&file) { self.add(test_files, &file)? } else { None };
            let is_code = matches!(dep, FileDep::Module { .. }) || path::is_rust(&file);
            Ok(bytes.filter(|_| is_code).map(|bytes| (file.into(), text(&bytes))))
        })
    }

    fn add_dir(&self, test_files: &mut TestFiles, dir: &RepoPath) -> Result<()> {
        // Tests in place share their directories, so each pins only the files that it names or reads.
        if self.placement.in_place.is_some() {
            return Ok(());
        }
        let files = &self.snapshot.files;
        let real = self.snapshot.files.resolve_links(dir);
        let inside: Vec<RepoPath> =
            files.under(&real).map(|file| dir.join(&file.relative_to(&real))).collect();
        let holds_the_test = self.test().is_within(dir);
        let is_for_tests = may_be_for_tests(&dir.relative_to(&self.package.dir));
        if inside.len() > LARGEST_DIR || !is_for_tests && !self.snapshot.layout.is_test_data(dir) {
            return Ok(());
        }
        // The directory that holds the tests holds other tests too.
        inside
            .iter()
            .filter(|file| !(holds_the_test && path::is_rust(file)))
            .try_for_each(|file| self.add(test_files, file).map(drop))
    }

    /// A file that the product reads too is code under test: the fix may be a change to it.
    fn is_fixture(&self, file: &RepoPath) -> bool {
        if self.snapshot.layout.is_test_data(file) {
            return true;
        }
        let name = path::file_name(file);
        !NEVER_FIXTURES.iter().any(|word| name.to_lowercase().starts_with(word))
            && !self.is_in_product(&format!("{name}\""))
    }

    /// Whether `text` stands in the product's sources, outside their tests.
    fn is_in_product(&self, text: &str) -> bool {
        let Snapshot { files, layout, .. } = self.snapshot;
        let index = TestIndex::new(self.snapshot);
        let mut sources =
            files.iter().filter(|(path, _)| path::is_rust(path) && layout.is_product(path));
        sources.any(|(path, _)| {
            let source = files.text(path).filter(|source| source.contains(text));
            source.is_some_and(|source| {
                without_tests(&source).contains(text) && !index.is_test_code(path)
            })
        })
    }
}

fn mode_on_disk(file: &Path) -> Mode {
    file.metadata().ok().and_then(|found| Mode::from_bits(found.mode())).unwrap_or(Mode::File)
}

/// Pins what the compiler and the tests turned out to read, and gives the files that a test may write to.
pub fn pin_files_read(
    snapshot: &Snapshot,
    placement: &mut BuildLocation,
    test_files: &mut TestFiles,
    result: &FileResult,
) -> Result<Vec<PackagePath>> {
    if let Some(collector) = SupportCollector::in_tree(snapshot, placement) {
        collector.add_read(test_files, &collector.own_reads(result))?;
    }
    if let Some(InPlace { fixtures, .. }) = &mut placement.in_place {
        let is_part = |file: &&PackagePath| {
            (fixtures.contains(file) || file.as_str().ends_with(".snap"))
                && !result.altered.contains(file)
        };
        *fixtures = test_files.files().map(|file| file.path).filter(is_part).cloned().collect();
    }
    if let Some((collector, test)) =
        SupportCollector::in_tree(snapshot, placement).zip(placement.in_place.as_ref())
    {
        let fixtures = test.fixtures.iter().map(|file| file.under(&collector.package.dir));
        for file in fixtures.flat_map(|fixture| snapshot.files.of_same_case(&fixture)) {
            collector.add(test_files, &file)?;
        }
    }
    // A test that fails early may write only once the bug is fixed, so its source is asked too.
    let tokens = Tokens::of(test_files.sources().iter().map(String::as_str));
    let may_write =
        tokens.writes_files() && !tokens.has_any(&["tempfile", "tempdir", "temp_dir", "TempDir"]);
    // One with a switch for blessing writes only to make itself pass.
    let may_write = may_write && !tokens.strings.iter().any(|text| may_bless(text));
    let is_writable = |file: &&PackagePath| {
        result.altered.contains(file) || may_write && !path::is_rust(file.as_str())
    };
    Ok(test_files.files().map(|file| file.path).filter(is_writable).cloned().collect())
}
