//! Tells code under test from test code and test data, by a file's path.
//!
//! Paths leave doubt, and callers differ in which mistake is the safe one. So there is a strict test for
//! each role, and a loose one for callers that would rather take too much. Whether a function is a test is
//! in `source/syntax/test_attribute.rs`.

use super::cargo::layout::{Layout, Package, Target};
use crate::model::path::{self, RepoPath};

/// The directories of a package in which cargo looks for targets that are not the product.
pub const TEST_TARGET_DIRS: [&str; 3] = ["tests", "benches", "examples"];

impl Package {
    /// Whether `file` is among the Rust sources of a target or of the build script.
    pub fn has_source(&self, file: &RepoPath) -> bool {
        let holds = |target: &Target| match &target.path.parent() {
            // Sources that lie beside the manifest share their directory with everything else.
            dir if *dir == self.dir => {
                file.is_within(dir) && !may_be_for_tests(&file.relative_to(dir))
            }
            dir if may_be_for_tests(&dir.relative_to(&self.dir)) => *file == target.path,
            dir => file.is_within(dir),
        };
        let in_build_script = |script: &RepoPath| {
            script == file || script.parent() != self.dir && file.is_within(&script.parent())
        };
        path::is_rust(file)
            && (self.targets().any(holds) || self.build_script.iter().any(in_build_script))
    }
}

impl Layout {
    /// Whether `file` is code under test or says how that is built. Such a file is never pinned: a pinned
    /// copy would stand in for the code that the check is about.
    pub fn is_product(&self, file: &RepoPath) -> bool {
        self.manifests.contains(file)
            || *file == self.workspace.join("Cargo.lock")
            || self.packages.iter().any(|package| package.has_source(file))
    }

    /// Whether `file` is a Rust source of the product, or lies where a test, bench or example would.
    pub fn is_compiled(&self, file: &RepoPath) -> bool {
        let Some(owner) = self.owner(file).filter(|_| path::is_rust(file)) else { return false };
        owner.has_source(file)
            || TEST_TARGET_DIRS.iter().any(|dir| file.is_within(&owner.dir.join(dir)))
    }

    /// Whether only tests use a file or directory, going by its path in the package that owns it. A word such as
    /// `test` or `snapshot` somewhere in the path is not enough: products have those too.
    pub fn is_test_data(&self, file: &RepoPath) -> bool {
        const AT_THE_TOP: &[&str] =
            &["test", "tests", "testsuite", "snapshots", "golden", "goldens", "goldenfiles"];
        const ANYWHERE: &[&str] =
            &["testdata", "testfiles", "testcases", "fixtures", "testfixtures"];
        let inside =
            self.owner(file).map_or(file.to_string(), |owner| file.relative_to(&owner.dir));
        let mut parts = inside.split('/').map(|part| part.to_lowercase().replace(['-', '_'], ""));
        parts.clone().next().is_some_and(|top| AT_THE_TOP.contains(&&*top))
            || parts.any(|part| ANYWHERE.contains(&&*part))
            || file.ends_with(".snap")
            || file.contains("proptest-regressions")
    }
}

/// Whether a Rust file may be the product's, as one that `#[path]` or a symlink reaches from anywhere.
pub fn may_be_product(file: &str) -> bool {
    let is_other =
        |part| TEST_TARGET_DIRS.contains(&part) || matches!(part, "build.rs" | "build" | "fuzz");
    !file.split('/').any(is_other)
}

/// Whether the names along `path` say that it is there for tests.
pub fn may_be_for_tests(path: &str) -> bool {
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

    use crate::project::tree::Snapshot;

    #[test]
    fn each_role_is_told_by_the_path() {
        let files = [("Cargo.toml", "package.name = 'app'"), ("src/lib.rs", "")];
        let files = files.map(|(path, text)| (path.into(), text.into())).into();
        let layout = Snapshot::in_memory("", &files).layout;
        for (file, expected) in [
            ("Cargo.toml", "product"),
            ("src/snapshot.rs", "product compiled"),
            ("src/snapshot.txt", ""),
            ("src/fixtures/a.json", "data"),
            ("tests/it.rs", "compiled data"),
            ("examples/demo.rs", "compiled"),
        ] {
            let path = &file.into();
            let holds =
                [layout.is_product(path), layout.is_compiled(path), layout.is_test_data(path)];
            let roles = ["product", "compiled", "data"].into_iter().zip(holds);
            let roles = Vec::from_iter(roles.filter(|(_, holds)| *holds).map(|(role, _)| role));
            assert_eq!(roles.join(" "), expected, "{file}");
        }
    }
}
