//! Tries nearby inputs on the tests that the change has turned green, once for each version of the fix.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::notices::{CodeChange, failures_of, product_items};
use crate::lints::suspect::SourceChange;
use crate::model::digest::Digest;
use crate::model::id::Id;
use crate::model::notice::Notice;
use crate::model::test::{Failure, FileResult};
use crate::nearby::{self, FixedJob, MOST_UNASKED};
use crate::os::cache;
use crate::prove::OldCodeRunner;
use crate::trust::Audit;

#[derive(Default, Serialize, Deserialize)]
struct Remembered {
    /// The digest of the base, and of the green tests that once failed with a panic or an error.
    tests: Option<Digest>,
    /// Those of them that may show a sign.
    open: BTreeSet<Id>,
    /// The digest of the changed sources that `signs` are about.
    sources: Option<Digest>,
    /// The items that differed from the base when inputs were last tried, among which is the fix.
    fix: BTreeSet<Digest>,
    signs: Vec<Notice>,
}

/// `seen_red` has the tests that were red here, with how they failed.
pub fn notices(
    runner: OldCodeRunner<'_>,
    change: &mut CodeChange,
    audit: &Audit,
    results: &[FileResult],
    seen_red: &BTreeMap<&Id, Vec<Failure>>,
) -> Result<Vec<Notice>> {
    let Some(before) = change.before.take().filter(|_| !change.sources.is_empty()) else {
        return Ok(Vec::new());
    };
    let failures = |id: &Id| failures_of(&audit.kept[id], seen_red.get(id));
    let green = results.iter().filter(|result| result.tests.iter().all(|it| it.has_passed()));
    let ids =
        Vec::from_iter(green.map(|it| &it.id).filter(|id| nearby::may_show_a_sign(failures(id))));
    if ids.is_empty() {
        return Ok(Vec::new());
    }

    let path = runner.workspace.checkout.runs.join("nearby-signs");
    let mut known: Remembered = cache::load(&path).unwrap_or_default();
    let heads = Vec::from_iter(
        ids.iter().map(|id| (&audit.kept[*id].head.hash, seen_red.contains_key(id))),
    );
    let tests = Some(Digest::of_json(&(&before.head, heads)));
    if known.tests != tests {
        known = Remembered { tests, ..Remembered::default() };
        for id in ids {
            let project = &runner.workspace.project;
            if seen_red.contains_key(id) || change.was_red_at_base(project, id, &audit.kept[id])? {
                known.open.insert(id.clone());
            }
        }
    }
    let sources = Vec::from_iter(change.sources.iter().map(|file| (&file.path, &file.after)));
    let sources = Some(Digest::of_json(&sources));
    if known.sources == sources {
        return Ok(known.signs);
    }
    let fix = if known.open.is_empty() { BTreeSet::new() } else { changed_items(&change.sources) };
    // Further work on other code has turned nothing green.
    if known.signs.is_empty() && !known.fix.is_empty() && known.fix.is_subset(&fix) {
        return cache::save(&path, &Remembered { sources, ..known }).map(|()| Vec::new());
    }

    let fixed = |id: &Id| FixedJob::kept(id, &audit.kept[id], failures(id));
    let fixed = Vec::from_iter(known.open.iter().take(MOST_UNASKED).map(fixed));
    known = Remembered { sources, fix, signs: Vec::new(), ..known };
    for test in nearby::examine(runner, &before, &Vec::from_iter(&fixed))? {
        if !test.may_show_a_sign {
            known.open.remove(&test.table.id);
        }
        known.signs.extend(test.signs);
    }
    cache::save(&path, &known).map(|()| known.signs)
}

/// Hashes each function, constant and other such item of the product that is new or altered.
fn changed_items(sources: &[SourceChange]) -> BTreeSet<Digest> {
    let items = |text: &Option<String>| {
        BTreeSet::from_iter(text.iter().flat_map(|it| product_items(it)).map(Digest::of))
    };
    sources.iter().flat_map(|file| &items(&file.after) - &items(&file.before)).collect()
}
