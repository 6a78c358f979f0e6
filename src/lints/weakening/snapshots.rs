//! Detects edits to snapshot files.

use super::Weakening;
use super::rule::WeakeningRule;
use crate::lints::symbolic::SourceLine;
use crate::model::path;
use crate::model::test::TestId;
use crate::project::source::syntax::ReadFile;

const EXTENSIONS: &[&str] = &["snap", "golden", "expected", "stderr", "stdout"];
const DIRS: &[&str] = &["snapshots", "golden", "goldens", "expected"];

pub fn changed(
    changed: &[String],
    before: ReadFile<'_>,
    after: ReadFile<'_>,
    tests: &[(TestId, bool)],
) -> Vec<Weakening> {
    let edit = |file: &String| {
        let (old, new) = (before(file)?, after(file)?);
        let ((_, old), (skipped, new)) = (content(&old), content(&new));
        let same = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let site = SourceLine { path: file.as_str().into(), line: skipped + same + 1 };
        let what = format!("has another snapshot in `{}`", path::file_name(file));
        (old != new)
            .then(|| WeakeningRule::SnapshotChanged.at(&site, what).about(owner(file, tests)))
    };
    changed.iter().filter(|file| is_snapshot(file)).filter_map(edit).collect()
}

pub fn is_snapshot(file: &str) -> bool {
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_in_dir = || path::parent(file).split('/').any(|dir| DIRS.contains(&dir));
    let is_ours = file.split('/').any(|dir| dir == ".keep");
    !is_ours
        && (EXTENSIONS.contains(&extension)
            || is_in_dir() && !["rs", "new", "md"].contains(&extension))
}

/// The length of insta's header, which says where the snapshot was taken, and the lines after it.
fn content(text: &str) -> (usize, Vec<&str>) {
    let mut lines: Vec<&str> = text.trim_end().lines().collect();
    let has_header = lines.first() == Some(&"---");
    let end = lines.iter().skip(1).position(|line| *line == "---").filter(|_| has_header);
    let header = end.map_or(0, |end| end + 2);
    (header, lines.split_off(header))
}

/// insta names a file `crate__module__test-2.snap`, and drops a leading `test_`.
fn owner(file: &str, tests: &[(TestId, bool)]) -> Vec<TestId> {
    let stem = path::stem(file).split(['-', '@']).next().unwrap_or_default();
    let is_owner = |test: &&TestId| {
        let name = format!("{}::{}", test.target.name.replace('-', "_"), test.name);
        [name.replace("::test_", "::"), name].iter().any(|name| name.replace("::", "__") == stem)
    };
    tests.iter().map(|(test, _)| test).find(is_owner).cloned().into_iter().collect()
}
