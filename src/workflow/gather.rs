//! Finding what a test needs, so that it is kept with it: helpers, included files, fixtures and snapshots.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::analysis::needs::{self, Include};
use crate::analysis::source::Tokens;
use crate::model::path::{self, RelPath};
use crate::model::pin::{Bundle, Part, Placement};
use crate::model::problem::problem;
use crate::os::file;
use crate::project::cargo::layout::Package;
use crate::project::tree::Snapshot;
use crate::store::{LARGEST_FILE, too_large};

/// A folder with more files than this is taken to be a corpus that the project maintains, not a fixture.
const LARGEST_FOLDER: usize = 500;
/// Files that a test may read but that belong to the project, wherever they lie.
const NEVER_FIXTURES: &[&str] = &["readme", "changelog", "license", "rust-toolchain"];

pub struct Gatherer<'a> {
    pub snapshot: &'a Snapshot,
    pub package: &'a Package,
    pub placement: &'a Placement,
    /// The folder on disk that the test came from. Its helpers are looked for there first.
    pub origin: Option<&'a Path>,
}

impl Gatherer<'_> {
    /// Adds to `bundle`. What it holds already stays as it is.
    pub fn complete(&self, bundle: &mut Bundle) -> Result<()> {
        self.add_compiled(bundle)?;
        self.add_snapshots(bundle)?;
        let sources = bundle.sources();
        self.add_named(bundle, &Tokens::of(sources.iter().map(String::as_str)).strings)
    }

    /// Adds those of `files` in the tree that may be pinned.
    pub fn add_from_tree(&self, bundle: &mut Bundle, files: &[String]) -> Result<()> {
        files.iter().try_for_each(|file| self.add(bundle, file).map(drop))
    }

    /// Adds a file or folder that the user named.
    pub fn add_given(&self, bundle: &mut Bundle, given: &Path, in_tree: &str) -> Result<()> {
        let beside_test = || {
            Some(given.canonicalize().ok()?.strip_prefix(self.origin?).ok()?.to_str()?.to_owned())
        };
        let place = match path::is_outside(in_tree) {
            true => path::join(
                &self.folder(),
                &beside_test().unwrap_or_else(|| path::file_name(in_tree).to_owned()),
            ),
            false => in_tree.to_owned(),
        };
        let inside =
            if given.is_dir() { file::list(&given.canonicalize()?)? } else { vec![String::new()] };
        for name in inside {
            let target = path::join(&place, &name);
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
            bundle.insert(Part::Support(&stored), within_limit(file::read(&source)?, &target)?);
        }
        Ok(())
    }

    fn test(&self) -> String {
        self.placement.path.below(&self.package.folder)
    }

    fn folder(&self) -> String {
        path::parent(&self.test()).to_owned()
    }

    /// How `file` would be stored, unless it must not be pinned.
    fn stored(&self, file: &str) -> Option<RelPath> {
        let (files, layout) = (&self.snapshot.files, &self.snapshot.layout);
        let real = files.real(file);
        // The helpers of a child module lie among the product's sources, but are not in the tree.
        let is_new_beside_module = self.placement.module.is_some() && files.get(&real).is_none();
        let is_product =
            (layout.is_product(file) || layout.is_product(&real)) && !is_new_beside_module;
        let is_reserved = file.split('/').any(|part| matches!(part, ".." | ".keep" | ".cargo"));
        RelPath::between(&self.package.folder, file)
            .ok()
            .filter(|_| !is_product && !is_reserved && file != self.test())
    }

    /// Pins the file that will be at `file` in the copy, and gives its bytes.
    fn add(&self, bundle: &mut Bundle, file: &str) -> Result<Option<Vec<u8>>> {
        let Some(stored) = self.stored(file) else {
            return Ok(None);
        };
        if !bundle.support.contains_key(&stored) {
            let Some(bytes) = self
                .beside_origin(file)
                .map_or_else(|| self.snapshot.files.read(file), |bytes| Ok(Some(bytes)))?
            else {
                return Ok(None);
            };
            bundle.insert(Part::Support(&stored), within_limit(bytes, file)?);
        }
        Ok(bundle.support.get(&stored).cloned())
    }

    /// Only from inside that folder, so that a test cannot have the user's other files copied for it.
    fn beside_origin(&self, file: &str) -> Option<Vec<u8>> {
        let origin = self.origin?;
        let real = origin.join(path::relative(&self.folder(), file)).canonicalize().ok()?;
        real.starts_with(origin).then(|| std::fs::read(real).ok())?
    }

    fn add_compiled(&self, bundle: &mut Bundle) -> Result<()> {
        let (mut pending, mut seen) =
            (vec![(self.test(), bundle.test.clone(), true)], BTreeSet::new());
        while let Some((file, bytes, owns_folder)) = pending.pop() {
            if !seen.insert(file.clone()) {
                continue;
            }
            let nested = if owns_folder || path::file_name(&file) == "mod.rs" {
                ""
            } else {
                path::stem(&file)
            };
            let found = needs::needs(&String::from_utf8_lossy(&bytes), nested);
            for module in found.modules {
                for candidate in
                    module.candidates.iter().map(|written| path::join(path::parent(&file), written))
                {
                    // Of `a.rs` and `a/mod.rs`, the one that is pinned stands, whichever the project has now.
                    let twin_is_held = |held: &RelPath| {
                        module.candidates.iter().any(|other| {
                            let other = path::join(path::parent(&file), other);
                            other != candidate && other == held.below(&self.package.folder)
                        })
                    };
                    if !bundle.support.keys().any(twin_is_held) && self.is_fixture(&candidate) {
                        pending.extend(
                            self.add(bundle, &candidate)?
                                .map(|bytes| (candidate, bytes, module.by_path)),
                        );
                    }
                }
            }
            for include in found.includes {
                let included = match include {
                    Include::FromFile(written) => {
                        self.snapshot.files.locate(path::parent(&file), &written)
                    }
                    Include::FromPackage(written) => path::join(&self.package.folder, &written),
                };
                if self.is_fixture(&included) {
                    let bytes = self.add(bundle, &included)?.filter(|_| path::is_rust(&included));
                    pending.extend(bytes.map(|bytes| (included, bytes, true)));
                }
            }
        }
        Ok(())
    }

    /// insta names a snapshot after the test's target.
    fn add_snapshots(&self, bundle: &mut Bundle) -> Result<()> {
        let folder = path::join(&self.folder(), "snapshots");
        let mut names: BTreeSet<String> =
            self.snapshot.files.below(&folder).map(|file| path::relative(&folder, file)).collect();
        names.extend(
            self.origin
                .map(|origin| file::list(&origin.join("snapshots")))
                .transpose()?
                .unwrap_or_default(),
        );
        let prefix = format!("{}__", self.placement.target.replace('-', "_"));
        let is_own = |name: &&String| {
            (name.starts_with(&prefix)
                || name.contains(&format!("__{prefix}")) && self.placement.module.is_some())
                && !name.contains(".new")
        };
        names
            .iter()
            .filter(is_own)
            .try_for_each(|name| self.add(bundle, &path::join(&folder, name)).map(drop))
    }

    /// Files that are read at run time can only be guessed at, from the strings in the source. A path is
    /// often put together from several, so each folder that one names is a start for the others.
    fn add_named(&self, bundle: &mut Bundle, strings: &BTreeSet<String>) -> Result<()> {
        let files = &self.snapshot.files;
        let pieces: Vec<(&str, bool)> =
            strings.iter().filter_map(|text| fixed_part(text)).collect();
        let mut folders = vec![self.package.folder.clone(), self.folder()];
        let mut next = 0;
        while let Some(folder) = folders.get(next).cloned() {
            let mut leads_on = false;
            for (piece, is_pattern) in &pieces {
                let named = path::join(&folder, piece);
                let inside = files.below(&files.real(&named)).count();
                let is_file = files.is_file(&named)
                    || next == 0
                        && self.beside_origin(&named).is_some()
                        && path::is_for_tests(&named);
                // Above the package, a stray ".." would lead to everything.
                if !is_file
                    && (inside == 0
                        || named == folder
                        || next > 1 && !path::is_within(&named, &folder))
                {
                    continue;
                }
                leads_on = true;
                if is_file && self.is_fixture(&named) {
                    self.add(bundle, &named)?;
                } else if !is_file && *is_pattern {
                    self.add_folder(bundle, &named)?;
                } else if !is_file && !folders.contains(&named) {
                    folders.push(named);
                }
            }
            // With a pattern for a file's name about, any file in the folder may be the one that is read.
            let has_name_pattern =
                strings.iter().any(|text| text.starts_with('{') && text.contains('.'));
            if next > 1 && (!leads_on || has_name_pattern) {
                self.add_folder(bundle, &folder)?;
            }
            next += 1;
        }
        Ok(())
    }

    fn add_folder(&self, bundle: &mut Bundle, folder: &str) -> Result<()> {
        let (files, real) = (&self.snapshot.files, self.snapshot.files.real(folder));
        let inside: Vec<String> = files
            .below(&real)
            .map(|file| path::join(folder, &path::relative(&real, file)))
            .collect();
        let holds_the_test = path::is_within(&self.test(), folder);
        if inside.len() > LARGEST_FOLDER
            || !path::is_for_tests(&path::relative(&self.package.folder, folder))
        {
            return Ok(());
        }
        // The folder that holds the tests holds other tests too.
        inside
            .iter()
            .filter(|file| !(holds_the_test && path::is_rust(file)))
            .try_for_each(|file| self.add(bundle, file).map(drop))
    }

    /// A file that the product reads too is code under test: the fix may be a change to it.
    fn is_fixture(&self, file: &str) -> bool {
        if path::is_for_tests(&path::relative(&self.package.folder, file)) {
            return true;
        }
        let (files, name) = (&self.snapshot.files, path::file_name(file));
        let mut sources = files
            .iter()
            .map(|(path, _)| path)
            .filter(|path| path::is_rust(path) && self.snapshot.layout.is_product(path));
        // Unit tests stand at the end of a file, and are no part of the product.
        let mentions_it = |text: String| {
            text.split("#[cfg(test)]").take(1).any(|code| code.contains(&format!("{name}\"")))
        };
        !NEVER_FIXTURES.iter().any(|word| name.to_lowercase().starts_with(word))
            && !sources.any(|source| files.text(source).is_some_and(&mentions_it))
    }
}

/// The part of a string that can be taken as a path, and whether a placeholder or wildcard follows it.
fn fixed_part(text: &str) -> Option<(&str, bool)> {
    // As in `format!("{}/tests/want.txt", root)`.
    let text = text
        .strip_prefix('{')
        .and_then(|rest| rest.split_once("}/"))
        .map_or(text, |(_, rest)| rest);
    let (fixed, is_pattern) = match text.find(['{', '*']) {
        Some(at) => (path::parent(&text[..at]), true),
        None => (text, false),
    };
    let is_plausible =
        fixed.len() < 300 && !fixed.contains('\n') && !path::join("", fixed).is_empty();
    is_plausible.then_some((fixed, is_pattern))
}

fn within_limit(bytes: Vec<u8>, name: &str) -> Result<Vec<u8>> {
    if bytes.len() as u64 > LARGEST_FILE { Err(too_large(name)) } else { Ok(bytes) }
}
