//! Paths as text, separated by `/`, as git and the manifest write them.
//!
//! A path's type says which directory it starts from, so one kind cannot be passed for another. Each
//! dereferences to `str`, and the free functions here work on the text of any kind.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A path from the root of a tree, which is the top of the repository or, without one, the workspace.
/// One that leads to a path dependency outside the tree starts with `..`.
pub type RepoPath = PathFrom<RepoRoot>;
/// A path from the directory of the workspace's root manifest. Reports and `.keep/` use these.
pub type WorkspacePath = PathFrom<WorkspaceRoot>;
/// A path from the root of a copy, which is the host's absolute path without its first `/`. That keeps
/// relative paths between the tree and what lies outside it working.
pub type MirrorPath = PathFrom<MirrorRoot>;
/// An absolute path, as the programs in a sandbox see it.
pub type SandboxPath = PathFrom<SandboxRoot>;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoRoot;
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkspaceRoot;
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MirrorRoot;
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SandboxRoot;

/// A path from the directory that `Root` stands for. The default is that directory itself.
#[derive(
    Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
#[schemars(bound = "", inline)]
pub struct PathFrom<Root>(String, #[serde(skip)] PhantomData<Root>);

impl<Root> PathFrom<Root> {
    /// Declares that `text` starts from `Root`. Call it where a path enters the program.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into(), PhantomData)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Appends a relative path. `.` and `..` are resolved as text, except in a [`SandboxPath`].
    pub fn join(&self, relative: &str) -> Self {
        let is_absolute = self.0.starts_with('/');
        Self::new(if is_absolute { format!("{self}/{relative}") } else { join(&self.0, relative) })
    }

    pub fn parent(&self) -> Self {
        Self::new(parent(&self.0))
    }

    /// Lists this path, then each directory above it, ending with the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        ancestors(&self.0).map(Self::new)
    }

    /// Whether this is `dir` or lies under it.
    pub fn is_within(&self, dir: &Self) -> bool {
        is_within(&self.0, &dir.0)
    }

    /// The relative path that leads here from `dir`.
    pub fn relative_to(&self, dir: &Self) -> String {
        relative(&dir.0, &self.0)
    }
}

impl RepoPath {
    pub fn in_workspace(&self, workspace: &RepoPath) -> WorkspacePath {
        WorkspacePath::new(self.relative_to(workspace))
    }
}

impl<Root> Deref for PathFrom<Root> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<Root> Borrow<str> for PathFrom<Root> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<Root> AsRef<str> for PathFrom<Root> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl<Root> AsRef<std::path::Path> for PathFrom<Root> {
    fn as_ref(&self) -> &std::path::Path {
        self.0.as_ref()
    }
}

impl<Root> From<&'static str> for PathFrom<Root> {
    fn from(literal: &'static str) -> Self {
        Self::new(literal)
    }
}

impl<Root> From<PathFrom<Root>> for String {
    fn from(path: PathFrom<Root>) -> Self {
        path.0
    }
}

impl<Root> fmt::Display for PathFrom<Root> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<Root> fmt::Debug for PathFrom<Root> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

/// The stand-in for `..` in a [`PackagePath`], so that a helper from above its package is stored under
/// `.keep/tests/<id>/` like any other.
const PARENT: &str = "__parent__";

/// A package-relative path that cannot leave the directory in which it is stored.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(rename = "RelPath")]
pub struct PackagePath(String);

impl PackagePath {
    /// Converts `path` to its stored form, seen from the directory of a package.
    pub fn between(package: &RepoPath, path: &RepoPath) -> Result<Self, String> {
        Self::from_dots(&path.relative_to(package))
    }

    /// Converts a relative path that may start with `..`.
    pub fn from_dots(relative: &str) -> Result<Self, String> {
        let parts = relative.split('/').map(|part| if part == ".." { PARENT } else { part });
        parts.collect::<Vec<_>>().join("/").try_into()
    }

    /// The place of this file in a tree, given the directory of its package.
    pub fn under(&self, package: &RepoPath) -> RepoPath {
        package.join(&self.with_dots())
    }

    /// The relative path as one would write it, with `..` for each step up.
    pub fn with_dots(&self) -> String {
        let parts = self.0.split('/').map(|part| if part == PARENT { ".." } else { part });
        join("", &parts.collect::<Vec<_>>().join("/"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PackagePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain =
            |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
        if text.split('/').all(plain) && !text.contains(|c: char| c == '\\' || c.is_control()) {
            Ok(Self(text))
        } else {
            Err(format!("{text:?} is not a plain relative path inside its directory"))
        }
    }
}

impl fmt::Display for PackagePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// Appends `path` to `dir`, and resolves `.` and `..` as text. The result may start with `..`, never with `/`.
pub fn join(dir: &str, path: &str) -> String {
    let mut joined: Vec<&str> = Vec::new();
    for part in parts(dir).chain(parts(path)) {
        if part == ".." && joined.last().is_some_and(|last| *last != "..") {
            joined.pop();
        } else {
            joined.push(part);
        }
    }
    joined.join("/")
}

/// The relative path from the directory `from` to `to`.
pub fn relative(from: &str, to: &str) -> String {
    let shared = parts(from).zip(parts(to)).take_while(|(a, b)| a == b).count();
    let up = parts(from).skip(shared).map(|_| "..");
    up.chain(parts(to).skip(shared)).collect::<Vec<_>>().join("/")
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Lists `dir`, then each directory above it, ending with the root.
pub fn ancestors(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |at| (!at.is_empty()).then(|| parent(at)))
}

/// Whether `path` lies above the root.
pub fn is_outside(path: &str) -> bool {
    path == ".." || path.starts_with("../")
}

/// Whether `path` is `dir` or lies below it.
pub fn is_within(path: &str, dir: &str) -> bool {
    if dir.is_empty() {
        return !is_outside(path);
    }
    path.strip_prefix(dir).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn is_rust(path: &str) -> bool {
    path.ends_with(".rs")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn join_and_relative_undo_each_other() {
        let cases = [
            ("a/b", "../c", "a/c"),
            ("", "x", "x"),
            ("a", "../../x", "../x"),
            ("a", "b/c", "a/b/c"),
        ];
        for (dir, way, path) in cases {
            assert_eq!(join(dir, way), path);
            assert_eq!(relative(dir, path), way);
        }
    }

    #[test]
    fn a_stored_path_never_holds_dots_but_can_point_above_its_package() {
        let package = RepoPath::new("crates/calc");
        let file = RepoPath::new("data/five.txt");
        let stored = PackagePath::between(&package, &file).unwrap();
        assert_eq!(stored.as_str(), "__parent__/__parent__/data/five.txt");
        assert_eq!(stored.under(&package), file);
        for bad in ["../x", "/x", "a//b", "a/./b", "", "a\\b", ".git/config"] {
            assert!(PackagePath::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_name_that_only_starts_alike_is_not_within() {
        assert!(is_within("src/lib.rs", "src") && is_within("src", "src") && is_within("x", ""));
        assert!(!is_within("src2/lib.rs", "src") && !is_within("../x", ""));
    }
}
