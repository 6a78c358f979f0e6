//! Tells whether a tree still has a kept test, and the fixtures that are part of it, as they were accepted.

use std::path::Path;

use super::index::TestIndex;
use super::locate::{Located, locate};
use crate::lints::diff;
use crate::model::id::Id;
use crate::model::notice::{ChangeKind, PinChange};
use crate::model::outcome::shorten_middle;
use crate::model::path::RepoPath;
use crate::model::pin::{BuildLocation, TestFiles};
use crate::project::tree::Files;

/// A fixture may have many thousands of lines. `approve` shows them all.
const LONGEST_DIFF: usize = 6000;

/// A fixture that was edited or deleted.
pub struct ChangedFixture<'a> {
    pub file: RepoPath,
    pub accepted: &'a [u8],
    pub now: Option<Vec<u8>>,
}

pub enum Verified {
    /// These are the changes to it, of which there may be none.
    Changes(Vec<PinChange>),
    /// A file does not parse. Only the compiler can say more.
    Unreadable,
}

pub fn verify(
    index: &TestIndex<'_>,
    id: &Id,
    placement: &BuildLocation,
    test_files: &TestFiles,
) -> Verified {
    let Some(pinned) = &placement.in_place else { return Verified::Changes(Vec::new()) };
    let snapshot = index.snapshot;
    let text = test_files.source();
    let located = locate(index, placement, &text);
    let site = located.site();
    let dir = site.map_or_else(
        || snapshot.layout.dir_of(&placement.package),
        |it| it.krate.package.dir.clone(),
    );
    let change = |file: &RepoPath, kind, what: &str, [old, new]: [Option<&[u8]>; 2]| {
        let path = file.in_workspace(&snapshot.layout.workspace);
        PinChange {
            id: Some(id.clone()),
            kind,
            message: what.replace("{path}", &path),
            diff: (old != new)
                .then(|| shorten_middle(&diff::unified(&path, old, new), LONGEST_DIFF)),
            path,
            cosmetic: false,
        }
    };
    let problem = match located {
        Located::Unreadable(_) => return Verified::Unreadable,
        Located::Held(_) => None,
        Located::Edited(_) => Some((ChangeKind::Edited, "was edited".to_owned())),
        Located::Hidden(_, condition) => {
            Some((ChangeKind::Edited, format!("is now hidden by `{condition}`")))
        }
        Located::Gone => {
            Some((ChangeKind::Deleted, "was deleted, or is no longer compiled".to_owned()))
        }
    };
    let mut changes = Vec::from_iter(problem.map(|(kind, what)| {
        let file = site.map_or_else(|| placement.path.under(&dir), |site| site.file().clone());
        let now = site.map(|site| format!("{}\n", site.source()));
        let what = format!("`{}` in {{path}} {what}", pinned.name);
        change(&file, kind, &what, [Some(text.as_bytes()), now.as_ref().map(String::as_bytes)])
    }));
    for ChangedFixture { file, accepted, now } in
        changed_fixtures(&snapshot.files, &dir, placement, test_files)
    {
        let (kind, what) = match now {
            Some(_) => (ChangeKind::Edited, "its fixture {path} was edited"),
            None => (ChangeKind::Deleted, "its fixture {path} was deleted"),
        };
        changes.push(change(&file, kind, what, [Some(accepted), now.as_deref()]));
    }
    Verified::Changes(changes)
}

/// Compares the fixtures of a test with those of the package at `dir`.
pub fn changed_fixtures<'a>(
    files: &Files,
    dir: &RepoPath,
    placement: &BuildLocation,
    test_files: &'a TestFiles,
) -> Vec<ChangedFixture<'a>> {
    let fixtures = placement.in_place.iter().flat_map(|pinned| &pinned.fixtures);
    let changed = fixtures.filter_map(|fixture| {
        let accepted = test_files.support.get(fixture)?;
        let file = fixture.under(dir);
        let now = files.version(&file).ok().flatten().map(|(_, bytes)| bytes);
        let is_held = match &now {
            Some(now) => holds(&file, accepted, now),
            None => has_moved(files, &file, accepted),
        };
        (!is_held).then_some(ChangedFixture { file, accepted, now })
    });
    changed.collect()
}

/// Whether `now` has every line that was accepted, in order. A snapshot may have no others.
fn holds(file: &RepoPath, accepted: &[u8], now: &[u8]) -> bool {
    let Some((accepted, now)) = lines(file, accepted).zip(lines(file, now)) else {
        return accepted == now;
    };
    let mut rest = now.iter();
    accepted == now
        || !file.ends_with(".snap") && accepted.iter().all(|line| rest.any(|it| it == line))
}

/// The lines of a text file, without the header of a snapshot, which says only where it is from.
fn lines<'a>(file: &RepoPath, bytes: &'a [u8]) -> Option<Vec<&'a str>> {
    let lines =
        str::from_utf8(bytes).ok()?.lines().map(|line| line.trim_end().trim_end_matches(','));
    let mut lines = Vec::from_iter(lines);
    let header = lines.iter().skip(1).position(|line| *line == "---");
    Some(lines.split_off(header.filter(|_| file.ends_with(".snap")).map_or(0, |end| end + 2)))
}

/// Whether another file with the same extension has the accepted content.
fn has_moved(files: &Files, file: &RepoPath, accepted: &[u8]) -> bool {
    let extension = |file: &RepoPath| Path::new(file.as_str()).extension().map(ToOwned::to_owned);
    let is_same = |now: Vec<u8>| {
        now == accepted || lines(file, &now).is_some_and(|now| Some(now) == lines(file, accepted))
    };
    let mut others =
        files.iter().map(|(other, _)| other).filter(|other| extension(other) == extension(file));
    others.any(|other| files.read(other).ok().flatten().is_some_and(is_same))
}
