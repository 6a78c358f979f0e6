//! The features that other members of a workspace turn on.
//!
//! `cargo test` in a workspace builds each package with every feature that any member asks for. A kept test
//! is built with its own package's, so that no other member can change what it means.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::job::PlacedTest;
use crate::runner::cargo;
use crate::runner::session::Session;

/// Features, by the name and version of their package.
type Features = BTreeMap<(String, String), BTreeSet<String>>;

/// Adds a hint for each package of `tests` that a build of the whole workspace gives more features.
pub fn note_features<'a>(
    session: &mut Session<'_>,
    tests: impl Iterator<Item = &'a PlacedTest<'a>>,
) -> Result<()> {
    let builds: BTreeMap<_, _> =
        tests.map(|test| ((&test.package.name, &test.job.placement.features), test)).collect();
    let is_alone = session.context.snapshot.layout.members().count() < 2;
    if is_alone || session.dependencies.is_none() {
        return Ok(());
    }
    for ((package, chosen), test) in builds {
        let manifest = session.context.in_sandbox(&test.package.manifest());
        let mut options = vec![format!("--package={package}")];
        options.extend(chosen.iter().map(|feature| format!("--features={feature}")));
        let alone = features(session, &manifest, options)?;
        let together = features(session, &manifest, vec!["--workspace".into()])?;
        let mut more = Vec::new();
        for (id @ (name, _), own) in &alone {
            let owner = if name == package { String::new() } else { format!("{name}/") };
            let extra = together.get(id).into_iter().flat_map(|all| all.difference(own));
            more.extend(extra.map(|feature| format!("{owner}{feature}")));
        }
        if !more.is_empty() {
            session.hints.insert(format!(
                "`cargo test --workspace` builds `{package}` with more features, which other \
                 members turn on; if the test needs them, add it with `--features {}`",
                more.join(",")
            ));
        }
    }
    Ok(())
}

/// The features of the packages that `options` select, and of their direct dependencies.
fn features(session: &mut Session<'_>, manifest: &str, options: Vec<String>) -> Result<Features> {
    let words = ["tree", "--depth=1", "--edges=normal,dev", "--prefix=none", "--format={f} {p}"];
    let mut arguments: Vec<String> = words.map(str::to_owned).into();
    arguments.push(format!("--manifest-path={manifest}"));
    arguments.extend(options);
    let mut features = Features::new();
    session.builder.stream(&cargo::process(session.context, &arguments), |line| {
        let line = String::from_utf8_lossy(line);
        if let [list, name, version, ..] = line.trim_end().split(' ').collect::<Vec<_>>()[..] {
            let named = list.split(',').filter(|name| !name.is_empty()).map(str::to_owned);
            features.entry((name.to_owned(), version.to_owned())).or_default().extend(named);
        }
    })?;
    Ok(features)
}
