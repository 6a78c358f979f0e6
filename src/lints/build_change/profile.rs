//! Changes to the settings of the test profile that affect what code does.

use std::collections::BTreeSet;

use super::{BuildChange, BuildComparison};
use crate::model::path::RepoPath;
use crate::project::cargo::profile::TestProfile;
use crate::project::cargo::value::canonical_text;

/// Each key with its default in the dev profile and in the release profile.
const KEYS: &[(&str, &str, &str)] = &[
    ("overflow-checks", "true", "false"),
    ("debug-assertions", "true", "false"),
    ("panic", "unwind", "unwind"),
];

pub fn changes(sides: &BuildComparison) -> Vec<BuildChange> {
    let before = TestProfile::read(&sides.before);
    let after = TestProfile::read(&sides.after);
    let specs: BTreeSet<_> = before.package_specs().chain(after.package_specs()).collect();
    let specs = specs.into_iter().filter(|spec| {
        let name = spec.split(['@', ':']).next().unwrap_or(spec);
        let is_unused_local = sides.after.local(name).is_some() && sides.after.role(name).is_none();
        *spec == "*" || !(is_unused_local || sides.is_unrelated(name))
    });
    let mut found = Vec::new();
    for spec in [None].into_iter().chain(specs.map(Some)) {
        for &(key, dev, release) in KEYS {
            if spec.is_some() && before.get(spec, key).or(after.get(spec, key)).is_none() {
                continue;
            }
            let [(old, old_path), (now, path)] = [&before, &after].map(|profile| {
                match profile.get(spec, key).or_else(|| profile.get(None, key)) {
                    Some((value, path)) => (canonical_text(value), Some(RepoPath::new(path))),
                    None => (if profile.is_release { release } else { dev }.to_owned(), None),
                }
            });
            if old == now {
                continue;
            }
            let scope = match spec {
                None => String::new(),
                Some("*") => " for dependencies".to_owned(),
                Some(spec) => format!(" for `{spec}`"),
            };
            found.push(BuildChange {
                rule: "profile-changed",
                path: sides.changed_file(path.into_iter().chain(old_path)),
                message: format!(
                    "`{key}`{scope} changed from `{old}` to `{now}` in test builds, \
                     so the same code can behave differently"
                ),
            });
        }
    }
    found
}
