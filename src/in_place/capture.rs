//! Takes what a pin holds from a test in a tree: its text, its helpers and its place.

use std::collections::BTreeSet;

use anyhow::Result;

use super::conditions::Configuration;
use super::index::{Site, TestIndex};
use super::locate::{AcceptedText, namesake_name, twin_name};
use super::{conditions, helpers};
use crate::model::path::{PackagePath, RepoPath};
use crate::model::pin::{BuildLocation, InPlace, TestFiles, TestForm};
use crate::model::problem::problem;

/// `features` are those that the user asked for. The files that the test reads are not looked for here.
pub fn capture(
    index: &TestIndex<'_>,
    site: Site<'_>,
    features: &[String],
) -> Result<(TestFiles, BuildLocation)> {
    let package = site.krate.package;
    let relative = |file: &RepoPath| {
        PackagePath::between(&package.dir, file).map_err(|why| problem(why, "rename the file"))
    };
    let form = site.form().unwrap_or(TestForm::Function);
    let mut test_files =
        TestFiles { test: format!("{}\n", site.source()).into(), ..TestFiles::default() };
    if form != TestForm::Doctest {
        let found = helpers::find(index, site, site.code(), &BTreeSet::new()).items;
        for of_file in found.chunk_by(|a, b| a.file() == b.file()) {
            let sources = Vec::from_iter(of_file.iter().map(Site::source));
            test_files.insert_helpers(&relative(of_file[0].file())?, sources.join("\n\n") + "\n");
        }
    }

    let conditions = Vec::from_iter(BTreeSet::from_iter(site.conditions().cloned()));
    let mut features = [features, site.krate.required_features].concat();
    // A default feature that a statement depends on stays on, whatever the defaults become.
    let configuration = Configuration::new(package, &features);
    let is_on = |name: &&String| {
        site.code().words.contains("feature")
            && configuration.holds(&format!("cfg(feature = {name:?})"))
    };
    features.extend(site.code().strings.iter().filter(is_on).cloned());
    conditions::add_needed_features(package, &conditions, &mut features);
    let accepted = AcceptedText::new(site.source(), form);
    let as_twin = |other: Site<'_>| {
        let is_namesake =
            other.item.name == site.item.name && twin_name(&other) == twin_name(&site);
        match is_namesake {
            true => Some(namesake_name(&other)),
            false => (accepted.is_held_by(&other, &features)
                || accepted.may_have_become(&other, site.file()))
            .then(|| twin_name(&other)),
        }
    };
    let others = index.tests().filter(|other| other.key() != site.key());
    let twins = BTreeSet::from_iter(others.filter_map(as_twin));
    let placement = BuildLocation {
        package: package.name.clone(),
        path: relative(site.file())?,
        target: site.krate.target.name.clone(),
        module: None,
        platform: conditions::platform_of(&conditions),
        in_place: Some(InPlace {
            form,
            name: site.name(),
            conditions,
            twins: twins.into_iter().collect(),
            fixtures: Vec::new(),
            fixed_by: None,
        }),
        features,
    };
    Ok((test_files, placement))
}
