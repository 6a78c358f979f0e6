//! A pin fixes the bytes of a test, the names in it, and the place where it is built.

use std::collections::{BTreeMap, BTreeSet};

use super::digest::Digest;
use super::id::Id;
use super::mode::Mode;
use super::path::{self, PackagePath, WorkspacePath};
use super::record::CommitId;

/// The place of a test in the copy of the project, and the way in which it is built there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildLocation {
    pub package: String,
    /// The test file's path from the package's directory.
    pub path: PackagePath,
    /// The name of its test target or, with `module`, of its module.
    pub target: String,
    /// The source file whose child module the test is, so that it reaches private items. The path is
    /// from the package's directory.
    pub module: Option<PackagePath>,
    pub features: Vec<String>,
    /// A `cfg(...)` expression or target triple, outside of which the test does not apply.
    pub platform: Option<String>,
    /// The test's place in the project's own file at `path`. A copied file has none.
    pub in_place: Option<InPlace>,
}

impl BuildLocation {
    /// Whether the test is compiled as a part of the product, and so sees its private items.
    pub fn is_in_product(&self) -> bool {
        let is_inline = |test: &InPlace| {
            test.form != TestForm::Doctest && !self.path.as_str().starts_with("tests/")
        };
        self.module.is_some() || self.in_place.as_ref().is_some_and(is_inline)
    }
}

/// The way in which a test that is kept in place is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestForm {
    Function,
    MacroCall,
    Doctest,
    /// The `main` of a target with `harness = false`.
    Harness,
}

/// A test that stays in the project's own file, as it was when it was accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InPlace {
    pub form: TestForm,
    /// Its module path and name, such as `parser::tests::trailing_comma`.
    pub name: String,
    /// Each `cfg(...)` on it or around it, and each macro call around it.
    pub conditions: Vec<String>,
    /// The tests that are not this one, though they are like it: `path::name` for one with such a text, and
    /// `path::name#hash` for one that had its file and name.
    pub twins: Vec<String>,
    /// The pinned files that are part of the test, so that an edit to one is an edit to it.
    pub fixtures: Vec<PackagePath>,
    /// The commit that fixed its bug, if it was found in history.
    pub fixed_by: Option<CommitId>,
}

impl InPlace {
    /// Its name without its module path.
    pub fn own_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub sha256: Digest,
    /// Helpers, fixtures and snapshots.
    pub files: BTreeMap<PackagePath, Digest>,
    /// The paths in `files` that the test itself writes to. A run that alters any other one fails.
    pub writable: Vec<PackagePath>,
    /// The tests that ran at accept. One that was ignored then stays out.
    pub tests: Vec<String>,
    pub placement: BuildLocation,
}

impl Pin {
    /// Each pinned file, the test first.
    pub fn parts(&self) -> impl Iterator<Item = (TestFileRef<'_>, &Digest)> {
        let support = self.files.iter().map(|(path, digest)| (TestFileRef::Support(path), digest));
        std::iter::once((TestFileRef::Test, &self.sha256)).chain(support)
    }
}

/// One file of a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestFileRef<'a> {
    Test,
    Support(&'a PackagePath),
}

/// The two directories of `.keep/` that hold tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreArea {
    Kept,
    Inbox,
}

impl StoreArea {
    pub fn dir(self) -> &'static str {
        match self {
            StoreArea::Kept => ".keep/tests",
            StoreArea::Inbox => ".keep/inbox",
        }
    }

    pub fn path(self, id: &Id, part: TestFileRef<'_>) -> WorkspacePath {
        WorkspacePath::new(match part {
            TestFileRef::Test => format!("{}/{id}.rs", self.dir()),
            TestFileRef::Support(path) => format!("{}/{id}/{path}", self.dir()),
        })
    }
}

/// The support file that gives the mode of each other one, unless that is its [`usual_mode`]. A line is
/// the mode in octal, a space and the path. Being pinned like the rest, it needs no field in a record.
const MODES: &str = "__modes__";

/// The directory of the support files that hold the helpers of a test that is kept in place. Each is one of the
/// project's files with only the items that the test uses.
const HELPERS: &str = "__helpers__/";

/// A helper, fixture or snapshot as it is put into a tree.
#[derive(Clone, Copy, PartialEq)]
pub struct SupportFile<'a> {
    pub path: &'a PackagePath,
    pub mode: Mode,
    pub bytes: &'a [u8],
}

fn usual_mode(path: &PackagePath, bytes: &[u8]) -> Mode {
    let is_program = bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF");
    if is_program && !path::is_rust(path.as_str()) { Mode::Executable } else { Mode::File }
}

/// The bytes of a test and of what it needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestFiles {
    pub test: Vec<u8>,
    pub support: BTreeMap<PackagePath, Vec<u8>>,
}

impl TestFiles {
    pub fn insert(&mut self, part: TestFileRef<'_>, bytes: Vec<u8>) {
        let bytes = as_stored(part, bytes);
        match part {
            TestFileRef::Test => self.test = bytes,
            TestFileRef::Support(path) => {
                self.support.insert(path.clone(), bytes);
            }
        }
    }

    pub fn insert_file(&mut self, path: &PackagePath, mode: Mode, bytes: Vec<u8>) {
        if mode != usual_mode(path, &bytes) && !path::is_rust(path.as_str()) {
            let name = MODES.to_owned().try_into().expect("it is a plain name");
            let list = self.support.entry(name).or_default();
            let line = format!("{:o} {path}\n", mode as u32);
            // Sorted, so that the same files make the same pin in whatever order they were found.
            let lines = list.split_inclusive(|byte| *byte == b'\n').chain([line.as_bytes()]);
            *list = Vec::from_iter(BTreeSet::from_iter(lines)).concat();
        }
        self.insert(TestFileRef::Support(path), bytes);
    }

    /// The support files, each with its mode.
    pub fn files(&self) -> impl Iterator<Item = SupportFile<'_>> {
        let list = self.support.iter().find(|(path, _)| path.as_str() == MODES);
        let list = list.and_then(|(_, bytes)| str::from_utf8(bytes).ok()).unwrap_or_default();
        let modes: BTreeMap<&str, Mode> = (list.lines())
            .filter_map(|line| {
                let (bits, path) = line.split_once(' ')?;
                Some((path, Mode::from_bits(u32::from_str_radix(bits, 8).ok()?)?))
            })
            .collect();
        let is_placed = |path: &str| path != MODES && !path.starts_with(HELPERS);
        self.support.iter().filter(move |(path, _)| is_placed(path.as_str())).map(
            move |(path, bytes)| {
                let mode =
                    modes.get(path.as_str()).copied().unwrap_or_else(|| usual_mode(path, bytes));
                SupportFile { path, mode, bytes }
            },
        )
    }

    /// Adds the helpers that a test kept in place has in the project's file at `path`.
    pub fn insert_helpers(&mut self, path: &PackagePath, source: String) {
        let stored = format!("{HELPERS}{path}").try_into().expect("both parts are plain");
        self.support.insert(stored, source.into_bytes());
    }

    /// The project's files in which a test kept in place had helpers, each with the text of those.
    pub fn helpers(&self) -> impl Iterator<Item = (PackagePath, &str)> {
        self.support.iter().filter_map(|(path, bytes)| {
            let path = path.as_str().strip_prefix(HELPERS)?.to_owned().try_into().ok()?;
            Some((path, str::from_utf8(bytes).ok()?))
        })
    }

    pub fn get(&self, part: TestFileRef<'_>) -> Option<&[u8]> {
        match part {
            TestFileRef::Test => Some(&self.test),
            TestFileRef::Support(path) => self.support.get(path).map(Vec::as_slice),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = (TestFileRef<'_>, &[u8])> {
        let support =
            self.support.iter().map(|(path, bytes)| (TestFileRef::Support(path), &bytes[..]));
        std::iter::once((TestFileRef::Test, &self.test[..])).chain(support)
    }

    pub fn source(&self) -> String {
        String::from_utf8_lossy(&self.test).into_owned()
    }

    /// The test's source, then that of each helper written in Rust.
    pub fn sources(&self) -> Vec<String> {
        let helpers = self.support.iter().filter(|(path, _)| path::is_rust(path.as_str()));
        let helpers = helpers.map(|(_, bytes)| String::from_utf8_lossy(bytes).into_owned());
        std::iter::once(self.source()).chain(helpers).collect()
    }

    pub fn pin(
        &self,
        placement: BuildLocation,
        tests: Vec<String>,
        writable: Vec<PackagePath>,
    ) -> Pin {
        let files = self.support.iter().map(|(path, bytes)| (path.clone(), Digest::of(bytes)));
        Pin { sha256: Digest::of(&self.test), files: files.collect(), writable, tests, placement }
    }

    /// Hashes these bytes together with their location.
    pub fn digest(&self, placement: &BuildLocation) -> Digest {
        self.pin(placement.clone(), Vec::new(), Vec::new()).hash()
    }
}

/// Normalises a Rust source as rustc does, to LF line endings and no byte-order mark. Other files stay as
/// they are.
pub fn as_stored(part: TestFileRef<'_>, bytes: Vec<u8>) -> Vec<u8> {
    if matches!(part, TestFileRef::Support(path) if !path::is_rust(path.as_str())) {
        return bytes;
    }
    let mut text = &bytes[..];
    while let Some(rest) = text.strip_prefix(b"\xEF\xBB\xBF") {
        text = rest;
    }
    let mut stored = Vec::with_capacity(text.len());
    for &byte in text {
        while byte == b'\n' && stored.last() == Some(&b'\r') {
            stored.pop();
        }
        stored.push(byte);
    }
    stored
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rust_sources_lose_their_carriage_returns() {
        let fixture = PackagePath::try_from("tests/want.txt".to_owned()).unwrap();
        assert_eq!(as_stored(TestFileRef::Test, b"\xEF\xBB\xBFa\r\nb\r".to_vec()), b"a\nb\r");
        assert_eq!(as_stored(TestFileRef::Support(&fixture), b"a\r\n".to_vec()), b"a\r\n");
    }
}
