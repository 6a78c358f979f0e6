//! Paths as text, separated by `/`, as git and the manifest write them. The root is `""`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stands for `..` in a stored path, so that a helper from above its package is stored below
/// `.keep/tests/<id>/` like any other.
const PARENT: &str = "__parent__";

/// A package-relative path that cannot leave the directory in which it is stored.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct RelPath(String);

impl RelPath {
    /// The stored form of `path`, seen from the package in `dir`.
    pub fn between(dir: &str, path: &str) -> Result<Self, String> {
        let relative = relative(dir, path);
        let parts = relative.split('/').map(|part| if part == ".." { PARENT } else { part });
        parts.collect::<Vec<_>>().join("/").try_into()
    }

    /// Where it lies in a tree whose package is in `dir`.
    pub fn below(&self, dir: &str) -> String {
        let parts = self.0.split('/').map(|part| if part == PARENT { ".." } else { part });
        join(dir, &parts.collect::<Vec<_>>().join("/"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RelPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain =
            |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
        if text.split('/').all(plain) && !text.contains(|c: char| c == '\\' || c.is_control()) {
            Ok(Self(text))
        } else {
            Err(format!("{text:?} is not a plain relative path inside its folder"))
        }
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// `path` below `dir`, with `.` and `..` resolved as text. It may start with `..`, never with `/`.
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

/// The way from the directory `from` to `to`.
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

/// `dir`, then each directory above it, ending with the root.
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

/// Whether the names along `path` say that it is there for tests.
pub fn is_for_tests(path: &str) -> bool {
    const WORDS: &[&str] = &[
        "test",
        "tests",
        "testdata",
        "testsuite",
        "fixture",
        "fixtures",
        "snapshot",
        "snapshots",
        "golden",
        "goldens",
        "expected",
        "corpus",
    ];
    let lower = path.to_lowercase();
    lower.split(|c: char| !c.is_alphanumeric()).any(|word| WORDS.contains(&word))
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
        let stored = RelPath::between("crates/calc", "data/five.txt").unwrap();
        assert_eq!(stored.as_str(), "__parent__/__parent__/data/five.txt");
        assert_eq!(stored.below("crates/calc"), "data/five.txt");
        for bad in ["../x", "/x", "a//b", "a/./b", "", "a\\b", ".git/config"] {
            assert!(RelPath::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_name_that_only_starts_alike_is_not_within() {
        assert!(is_within("src/lib.rs", "src") && is_within("src", "src") && is_within("x", ""));
        assert!(!is_within("src2/lib.rs", "src") && !is_within("../x", ""));
    }
}
